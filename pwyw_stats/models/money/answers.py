"""The answers that a model explains, beside the distribution that it gives them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import log_ndtr

from pwyw_stats.estimation.nonparametric.bracket_tests import BidQuestion
from pwyw_stats.estimation.selection.profile import LARGEST_RHO
from pwyw_stats.linalg.arrays import Floats
from pwyw_stats.models.formulas.allowlist import Expression
from pwyw_stats.models.money.design_matrices import DesignMatrices
from pwyw_stats.models.money.expectations import selected_and_above
from pwyw_stats.models.money.indexes import RHO, Indexes, indexes_of
from pwyw_stats.models.results.inference import Inference
from pwyw_stats.models.samples.amounts import OutcomeScale
from pwyw_stats.models.samples.sample import Sample

# A selection index beyond this is certainty, which a separated row states as infinity.
_CERTAIN = 30
_MOST_PEOPLE = 5000


@dataclass(frozen=True, eq=False)
class FittedAnswers:
    """The answers in the outcome equation, with their fitted distribution.

    They are on the model's scale, which is the log of `name` if `is_log`. `bounds` has two columns, which are
    equal for an exact amount. `chance_above` takes each person's indexes and a threshold for each, and is
    conditional on taking part.
    """

    name: str
    is_log: bool
    bounds: Floats
    weights: Floats
    at: Indexes
    chance_above: Callable[[Indexes, Floats], Floats]
    questions: tuple[BidQuestion, ...] = ()

    @classmethod
    def of(
        cls,
        sample: Sample,
        inference: Inference,
        name: str,
        is_log: bool,
        chance_above: Callable[[Indexes, Floats], Floats],
    ) -> "FittedAnswers":
        arrays = sample.arrays
        bounds = arrays.y if arrays.y.ndim == 2 else np.column_stack([arrays.y, arrays.y])
        at = indexes_of(inference, DesignMatrices.of(arrays.z[arrays.observed], arrays.x))
        weights = arrays.weights[arrays.observed]
        return cls(name, is_log, bounds, weights / weights.sum(), at, chance_above)

    def share_above(self, thresholds: Floats) -> Floats:
        """Return the fitted share of all the answers above each threshold."""
        at, weights = self._binned
        return np.array([weights @ self.chance_above(at, np.full(len(weights), each)) for each in thresholds])

    @cached_property
    def _binned(self) -> tuple[Indexes, Floats]:
        """The indexes and weights. In a large sample, people with nearly the same indexes count as one.

        With 400,000 rows, this makes `distribution_plot` over ten times faster.
        """
        if len(self.weights) <= _MOST_PEOPLE:
            return self.at, self.weights
        selection = self.at.selection.clip(-_CERTAIN, _CERTAIN)
        location = self.at.location
        spread = min(location.std(), 5 * self.at.sigma) or 1
        cells = np.round(selection * 4) + 1000 * np.round(50 * location / spread)
        bins, _ = pd.factorize(cells)
        weights = np.bincount(bins, self.weights).astype(float)

        def bin_means(index: Floats) -> Floats:
            return np.asarray(np.bincount(bins, self.weights * index) / np.maximum(weights, 1e-300))

        return Indexes(bin_means(selection), bin_means(location), self.at.errors), weights

    def chance_of_yes(self, question: BidQuestion) -> Floats:
        """Return each person's probability of accepting the bid, given their earlier answers."""
        low, bid, high = (
            self.chance_above(self.at, ends)
            for ends in (question.before[:, 0], question.bids, question.before[:, 1])
        )
        return (bid - high) / np.maximum(low - high, 1e-300)


def axis_of(response: Expression, stated: OutcomeScale | None) -> tuple[str, bool]:
    """Return what the left side of a formula measures, and whether the model takes its natural log."""
    if stated == "log":
        return f"exp({response.code})", True
    return response.logged or response.code, bool(response.logged)


def above_if_selected(at: Indexes, thresholds: Floats) -> Floats:
    """Return a participant's probability of an outcome above each threshold, for jointly normal errors."""
    rho = float(np.clip(at.errors[RHO], -LARGEST_RHO, LARGEST_RHO))
    at = replace(at, selection=at.selection.clip(-_CERTAIN, _CERTAIN), errors={**at.errors, RHO: rho})
    log_joint = selected_and_above(at, (thresholds - at.location) / at.sigma)
    return np.asarray(np.exp(log_joint - log_ndtr(at.selection)))
