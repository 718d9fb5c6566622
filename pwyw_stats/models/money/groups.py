"""A group's observed means, with a regression imputation for each participant who stated no amount."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pwyw_stats.inference.estimate import Estimate, adjusted_for_leverage
from pwyw_stats.linalg.arrays import Floats, Integers, Mask
from pwyw_stats.models.money.auxiliary import AuxiliaryMean
from pwyw_stats.models.money.design_matrices import DesignMatrix, weighted
from pwyw_stats.models.money.indexes import without_influence
from pwyw_stats.models.money.means import Means, MoneyKind


@dataclass(frozen=True, eq=False)
class GroupMeans:
    """The means of the `members` of a group, under the weights of `means`."""

    means: Means
    members: Mask

    def estimate(self, kind: MoneyKind) -> Estimate:
        participation = self._participation
        if kind == "participation" or (kind == "revenue_per_person" and not participation.value):
            return participation
        if kind == "revenue_per_person":
            return participation * self._payment
        zero_offers = self.means.people.sample.zero_offers
        if not zero_offers.any():
            return self._payment
        return self._payment / self._among_participants(~zero_offers, lambda: self.means.nonzero_model)

    def share_buying(self, buys: Mask, model: Callable[[], AuxiliaryMean]) -> Estimate:
        """Estimate the share who take part and offer enough. `buys` marks the stated offers that suffice."""
        if not self._participation.value or not buys.any():
            return self._participation.transformed(0, 0)
        share = self._among_participants(buys, model)
        # Whatever the model imputes, those who stated enough do buy.
        least = float(self._answering @ buys.take(self._rows)) if self._imputed.any() else 0
        return self._participation * replace(share, value=min(max(share.value, least), 1))

    @cached_property
    def _participation(self) -> Estimate:
        return self._mean(self.means.people.sample.selected.take(self._rows), self._weights(self.members))

    @cached_property
    def _payment(self) -> Estimate:
        return self._among_participants(self.means.people.paid, lambda: self.means.payment_model)

    def _among_participants(self, values: Floats | Mask, model: Callable[[], AuxiliaryMean]) -> Estimate:
        """Estimate a mean over participants. Those who cannot be imputed are taken to be like the rest."""
        values = values.take(self._rows).astype(float, copy=False)
        if not self._imputed.any():
            return self._mean(values, self._answering)
        regression = model()
        positions, matrix = self._imputed_rows
        values[positions], slopes = regression.predict(matrix)
        mean = self._mean(values, self._answering)
        if self.means.full_sample:
            return mean
        influence = regression.influence.on(matrix.totals(self._answering[positions] * slopes))
        return mean + Estimate(0, mean.design, influence, regression.sample.rows)

    @cached_property
    def _answering(self) -> Floats:
        """The weights of the members who stated an amount or have one imputed."""
        return self._weights(self.means.people.stated | self._imputed)

    @cached_property
    def _imputed_rows(self) -> tuple[Integers, DesignMatrix]:
        """The positions among the members of those who have an amount imputed, and their regressors."""
        people = self.means.people
        positions = np.flatnonzero(self._imputed.take(self._rows))
        return positions, people.all_terms(people.matrices)[self._rows[positions]]

    @cached_property
    def _imputed(self) -> Mask:
        """The participants who stated no amount, and whose amount the model can predict."""
        people = self.means.people
        unstated = self.members & people.sample.selected & ~people.stated & (self.means.weights > 0)
        if not unstated.any():
            return unstated
        return unstated & self.means.imputable

    @cached_property
    def _rows(self) -> Integers:
        return np.flatnonzero(self.members)

    def _weights(self, included: Mask) -> Floats:
        weights = self.means.weights.take(self._rows) * included.take(self._rows)
        return np.asarray(weights / (weights.sum() or np.nan))

    def _mean(self, values: Floats | Mask, weights: Floats) -> Estimate:
        """Estimate a mean from each member's value and weight."""
        design = self.means.people.design
        # Centred on one of the values, a group in which all agree has exactly that mean and no variance.
        centre = float(values[weights.argmax()])
        deviations = weighted(weights, values - centre)
        shift = float(deviations.sum())
        # A jackknife replicate needs only the value.
        if self.means.full_sample:
            return without_influence(centre + shift, design)
        influence = adjusted_for_leverage(deviations - shift * weights, weights, design)
        return Estimate(centre + shift, design, influence, self._rows)
