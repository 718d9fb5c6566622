"""What a fitted model expects of given people, and how that moves with its parameters."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

import numpy as np
import pandas as pd
from scipy.special import log_ndtr, ndtr

from pwyw_stats.errors import DataError, NotEstimableError
from pwyw_stats.estimation.arrays import Floats, Mask, weighted_cross
from pwyw_stats.estimation.basis import orthonormal_basis
from pwyw_stats.estimation.estimates import Estimates
from pwyw_stats.estimation.mills import inverse_mills
from pwyw_stats.models.formulas.columns import Columns
from pwyw_stats.models.money.currency import Currency, currency_of
from pwyw_stats.models.options import Options
from pwyw_stats.models.samples.sample import Sample
from pwyw_stats.models.samples.source import Source
from pwyw_stats.wording import require_choice

Kind: TypeAlias = Literal[
    "participation", "amount_among_payers", "revenue_per_person", "latent", "conditional", "mills"
]
KINDS: tuple[Kind, ...] = get_args(Kind)
MONEY_KINDS = KINDS[:3]
NEEDS_NO_OUTCOME = ("participation", "mills")


class Rows(NamedTuple):
    """Both design matrices for some people, with NaN where a person lacks a value."""

    z: Floats
    x: Floats

    def together(self, rows: Mask | slice = slice(None)) -> Floats:
        return np.column_stack([np.ones(len(self.z)), self.z, self.x])[rows]


class PayingShare(NamedTuple):
    """The chance that a participant offers more than zero, linear in `Rows.together`.

    A probit would be separated by a handful of zeros. The fit is weighted by expected amounts, so that
    it gets their total right.
    """

    coefficients: Floats
    influence: Floats


class Expected(NamedTuple):
    """A value per person, and its derivatives in the two indexes, lambda and sigma."""

    values: Floats
    slopes: Floats
    rows: Rows

    def gradient(self, weights: Floats) -> Floats:
        """Of the weighted sum of the values, over gamma, beta, lambda, sigma and rho."""
        counted = weights != 0
        slopes = self.slopes[:, counted] * weights[counted]
        on_gamma, on_beta = (
            slope @ np.nan_to_num(matrix[counted]) for slope, matrix in zip(slopes, self.rows, strict=False)
        )
        return np.concatenate([on_gamma, on_beta, slopes[2:].sum(axis=1), [0]])


@dataclass(frozen=True, eq=False)
class Predictor:
    """Revenue here is before zero offers; `paying_share` takes them off."""

    source: Source
    sample: Sample
    options: Options
    estimates: Estimates

    @cached_property
    def currency(self) -> Currency:
        self._require_exogenous()
        if abs(self.estimates.values[-1]) > 1:
            raise NotEstimableError(
                'No distribution has a rho outside [-1, 1]. For money, use rho_rule="clip" or method="ml".'
            )
        problem, response = self.sample.problem, self.source.outcome.formula.response
        return currency_of(
            response,
            problem.y,
            self.sample.amounts[self.sample.used][problem.observed],
            self.options.outcome_scale,
        )

    @property
    def zero_offers(self) -> Mask:
        """Those who take part but whose zero the outcome equation does not describe."""
        return np.asarray(self.sample.selected & (self.sample.amounts == 0) & (self.options.zeros == "drop"))

    @cached_property
    def own_rows(self) -> Rows:
        """For every row read."""
        return self.rows(
            self.source.selection.regressors, self.source.outcome.regressors, len(self.source.index)
        )

    def rows(self, selection: Columns | None, outcome: Columns | None, n_rows: int) -> Rows:
        """An equation without columns is left as NaN."""
        z, x = (
            np.full((n_rows, len(design.terms)), np.nan)
            if columns is None
            else design.matrix_where_complete(columns, n_rows)
            for design, columns in (
                (self.sample.selection_design, selection),
                (self.sample.outcome_design, outcome),
            )
        )
        return Rows(z, x)

    def expected(self, kind: Kind, rows: Rows) -> Expected:
        values, limit = self.estimates.values, self.estimates.first_step.limit
        index = rows.z @ values[: rows.z.shape[1]]
        inputs: list[Any] = [
            limit.apply(rows.z, index) if limit else index,
            rows.x @ values[rows.z.shape[1] : -3],
            values[-3],
            values[-2],
        ]
        slopes = []
        for position, step in enumerate(1e-5 * np.array([1, *[values[-2]] * 3])):
            above, below = list(inputs), list(inputs)
            above[position], below[position] = inputs[position] + step, inputs[position] - step
            slopes.append((self._formula(kind, *above) - self._formula(kind, *below)) / (2 * step))
        return Expected(self._formula(kind, *inputs), np.array(slopes), rows)

    @cached_property
    def paying_share(self) -> PayingShare | None:
        if not self.zero_offers.any():
            return None
        amounts = self.expected("amount_among_payers", self.own_rows).values
        stated = self.sample.selected & ~np.isnan(self.sample.amounts + amounts)
        basis = orthonormal_basis(self.own_rows.together(stated))
        stakes = (self.sample.weights * np.abs(amounts))[stated]
        pays = ~self.zero_offers[stated]
        pull = (basis.columns * stakes[:, None]) @ np.linalg.inv(
            weighted_cross(basis.columns, stakes, basis.columns)
        )
        coefficients = pays @ pull
        influence = np.zeros((len(stated), len(basis.to_terms)))
        influence[stated] = (pull * (pays - basis.columns @ coefficients)[:, None]) @ basis.to_terms.T
        return PayingShare(basis.to_terms @ coefficients, influence)

    def _formula(self, kind: Kind, index: Floats, mean: Floats, slope: float, sigma: float) -> Floats:
        if kind in NEEDS_NO_OUTCOME:
            return ndtr(index) if kind == "participation" else inverse_mills(index)
        if kind == "latent":
            return mean
        if kind == "conditional":
            self._require_exogenous()
            return mean + slope * inverse_mills(index)
        is_log, offset, factor, shift = self.currency
        mean, slope, sigma = (mean - offset) / factor, slope / factor, sigma / factor
        if is_log:
            amount = np.exp(mean + sigma**2 / 2 + log_ndtr(index + slope) - log_ndtr(index)) - shift
        else:
            amount = mean + slope * inverse_mills(index)
        return np.asarray(amount if kind == "amount_among_payers" else amount * ndtr(index))

    def _require_exogenous(self) -> None:
        if self.options.endogenous:
            raise NotEstimableError(
                "An endogenous regressor is correlated with the error, so the model does not give "
                "expected amounts."
            )


def predict(predictor: Predictor, new: pd.DataFrame | None, kind: Kind) -> "pd.Series[float]":
    require_choice("kind", kind, KINDS)
    if new is None:
        rows, index = predictor.own_rows, predictor.source.index
    elif isinstance(new, pd.DataFrame):
        sample = predictor.sample
        outcome = None if kind in NEEDS_NO_OUTCOME else sample.outcome_design.columns_of(new)
        selection = None if kind == "latent" else sample.selection_design.columns_of(new)
        rows = predictor.rows(selection, outcome, len(new))
        index = new.index
    else:
        raise DataError(f"New data must be a pandas DataFrame, not {type(new).__name__}.")
    values = predictor.expected(kind, rows).values
    if kind == "revenue_per_person" and (share := predictor.paying_share):
        values = values * (rows.together() @ share.coefficients).clip(0, 1)
    return pd.Series(values, index, name=kind)
