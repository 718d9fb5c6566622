"""The parameters that a fit reports, out of all that its estimator carries."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from pwyw_stats.estimation.arrays import Floats, Integers
from pwyw_stats.estimation.estimates import ERROR_TERMS, Estimates
from pwyw_stats.estimation.problem import Problem
from pwyw_stats.models.options import Options
from pwyw_stats.models.results.inference import critical_value, standard_errors, two_sided_p

_REPORTED = {"twostep": ERROR_TERMS, "ml": ("sigma", "rho"), "twopart": ("sigma",)}


class Parameters(NamedTuple):
    """`names` are (equation, term); `positions` are their places among the estimator's values."""

    names: list[tuple[str, str]]
    positions: Integers
    values: Floats
    covariance: Floats

    @property
    def labels(self) -> pd.MultiIndex:
        return pd.MultiIndex.from_tuples(self.names, names=["equation", "term"])

    def of(self, equation: str) -> list[int]:
        return [place for place, (owner, _) in enumerate(self.names) if owner == equation]


def reported(problem: Problem, options: Options, estimates: Estimates) -> Parameters:
    groups = {"selection": problem.selection_terms, "outcome": problem.outcome_terms, "error": ERROR_TERMS}
    names = [(equation, term) for equation, terms in groups.items() for term in terms]
    values = estimates.values.copy()
    covariance = estimates.covariance.copy()
    unknown = np.flatnonzero(~estimates.first_step.estimable).tolist()
    values[unknown] = np.nan
    if not estimates.rho_is_free:
        # Outside [-1, 1] no bivariate normal has the moments that the two-step error of sigma needs.
        unknown += [-2, -1] if options.method == "twostep" else [-1]
    covariance[unknown] = covariance[:, unknown] = np.nan
    kept = np.flatnonzero(
        [equation != "error" or term in _REPORTED[options.method] for equation, term in names]
    )
    return Parameters([names[place] for place in kept], kept, values[kept], covariance[kept][:, kept])


def tidy(
    parameters: Parameters, options: Options, estimates: Estimates, draws: Floats | None, level: float
) -> pd.DataFrame:
    values = parameters.values
    errors = standard_errors(parameters.covariance)
    critical = critical_value(level)
    statistic, bounds = values / errors, values + np.outer([-critical, critical], errors)
    for place in parameters.of("error"):
        term = parameters.names[place][1]
        if term == "sigma" or (term == "rho" and options.method == "twostep"):
            statistic[place] = np.nan
        if term == "lambda":
            continue
        if draws is not None and not np.isnan(errors[place]):
            tails = [(1 - level) / 2, (1 + level) / 2]
            bounds[:, place] = np.nanquantile(draws[:, parameters.positions[place]], tails)
        elif term == "sigma":
            # Sigma's estimate is skewed to the right, so its interval is symmetric in its log.
            bounds[:, place] = values[place] * np.exp((bounds[:, place] / values[place] - 1).clip(-50, 50))
        elif estimates.profile and not options.estimator.robust:
            bounds[:, place] = estimates.profile.interval(critical)
        else:
            bounds[:, place] = bounds[:, place].clip(-1, 1)
    return pd.DataFrame(
        {
            "equation": [equation for equation, _ in parameters.names],
            "term": [term for _, term in parameters.names],
            "estimate": values.copy(),
            "std_error": errors,
            "statistic": statistic,
            "p_value": two_sided_p(statistic),
            "conf_low": bounds[0],
            "conf_high": bounds[1],
        }
    )
