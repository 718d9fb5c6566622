"""What every estimator returns."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Final, NamedTuple, Self

import numpy as np

from pwyw_stats.estimation.leave_out import LeaveOut
from pwyw_stats.estimation.model_arrays import ModelArrays
from pwyw_stats.estimation.probit import Probit
from pwyw_stats.estimation.selection.profile import Profile
from pwyw_stats.inference.influence import Influence
from pwyw_stats.inference.intervals import WaldTest
from pwyw_stats.inference.sampling import SamplingDesign
from pwyw_stats.linalg.arrays import Floats, Mask
from pwyw_stats.linalg.orthonormal import Basis

SELECTION_ERROR_TERMS: Final = ("lambda", "sigma", "rho")


class OutcomeLimit(NamedTuple):
    """The `rows` of bounded answers that are predicted with certainty, and the `terms` that separate them.

    Adding `step` to the values moves those rows far beyond their bounds, and moves no other row.
    """

    rows: Mask
    terms: Mask
    step: Floats


class Disagreement(NamedTuple):
    """The two-step estimates that should replace those of maximum likelihood, with Hausman's test."""

    test: WaldTest
    two_step: "EstimatorResult"


@dataclass(frozen=True, eq=False)
class EstimatorResult:
    """An estimator's parameters: the selection terms, the outcome terms, and then the `error_terms`.

    The estimator supplies its classical `covariance` and its `influence`, from which the sampling design
    makes the robust covariance. The `values` are complete enough to predict with, so a separating term has
    an arbitrary finite value. The terms `without_error` are at a boundary or fixed.

    `df` has the degrees of freedom of each value, NaN for one that rests on a single cluster. `jackknife`
    is the covariance from leaving out each cluster, if they are few. `interactions` are the outcome terms
    that multiply the Mills ratio, each less the mean given here. `leave_out` gives the values without each
    cluster, if the estimator has a faster way than a refit.
    """

    values: Floats
    covariance: Floats
    error_terms: tuple[str, ...]
    influence: Callable[[], Influence] = field(kw_only=True)
    leave_out: LeaveOut | None = field(default=None, kw_only=True)
    probit: Probit | None = None
    without_std_error: tuple[str, ...] = ()
    loglik: float = np.nan
    profile: Profile | None = None
    rho_raw: float = np.nan
    mills_vif: float = np.nan
    first_stage_f: tuple[float, ...] = ()
    df: Floats | None = None
    jackknife: Floats | None = None
    outcome_limit: OutcomeLimit | None = None
    interactions: Mapping[str, float] = field(default_factory=dict)
    disagreement: Disagreement | None = None

    def with_sandwich(self, design: SamplingDesign) -> Self:
        """Replace the classical covariance by the robust one."""
        return replace(self, covariance=design.sandwich(self.influence()))

    def basis(self, arrays: ModelArrays) -> Basis:
        """Return the regressors whose leverage gives the outcome's degrees of freedom."""
        return arrays.outcome_basis

    def without_scores(self) -> Self:
        """Release the scores, which take as much memory as the data."""
        return replace(self, influence=_released, leave_out=None)

    def __post_init__(self) -> None:
        object.__setattr__(self, "covariance", (self.covariance + self.covariance.T) / 2)
        self.values.flags.writeable = self.covariance.flags.writeable = False

    @property
    def errors(self) -> dict[str, float]:
        """The value of each error parameter."""
        return {term: float(self.values[self.position(term)]) for term in self.error_terms}

    def position(self, term: str) -> int:
        return len(self.values) - len(self.error_terms) + self.error_terms.index(term)

    @property
    def lambda_terms(self) -> list[str]:
        """The coefficients of the Mills ratio's interactions, and then that of the ratio."""
        return [term for term in self.error_terms if term.startswith("lambda")]

    @property
    def separating(self) -> Mask:
        """Whether each value belongs to a term that has no finite estimate."""
        if self.outcome_limit:
            return self.outcome_limit.terms.copy()
        separating = np.zeros(len(self.values), dtype=bool)
        if self.probit:
            separating[: len(self.probit.estimable)] = ~self.probit.estimable
        return separating

    @property
    def degrees_of_freedom(self) -> Floats:
        return np.full(len(self.values), np.inf) if self.df is None else self.df


def _released() -> Influence:
    raise RuntimeError("A finished fit does not keep its scores.")


def starting_values(near: EstimatorResult | None, arrays: ModelArrays) -> Floats | None:
    """Return the values of a nearby fit, if it has the same terms and all are finite."""
    n_terms = len(arrays.selection_terms) + len(arrays.outcome_terms)
    if near is None or len(near.values) != n_terms + len(near.error_terms) or near.separating.any():
        return None
    return near.values
