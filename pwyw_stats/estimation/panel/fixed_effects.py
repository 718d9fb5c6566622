"""Least squares with an intercept for each person, by the within transformation (Wooldridge 2010, 10.5)."""

import math
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np

from pwyw_stats.errors import CollinearityError, NotEstimableError
from pwyw_stats.estimation.amounts import fit_least_squares
from pwyw_stats.estimation.estimates import EstimatorResult
from pwyw_stats.estimation.model_arrays import ModelArrays
from pwyw_stats.estimation.panel.arrays import PanelArrays
from pwyw_stats.inference.influence import Influence
from pwyw_stats.inference.scores import ScoreBlock
from pwyw_stats.linalg.orthonormal import Basis, orthonormal_basis
from pwyw_stats.linalg.regressors import Regressors
from pwyw_stats.messages import listing
from pwyw_stats.phrases import Phrase


@dataclass(frozen=True, eq=False)
class FixedEffectsResult(EstimatorResult):
    """Estimates whose intercept is the mean of the people's own, as in Stata's `xtreg, fe`."""

    r2_within: float = field(kw_only=True)
    residual_df: int = field(kw_only=True)

    def basis(self, arrays: ModelArrays) -> Basis:
        """Return the variation within people, which alone determines the slopes."""
        assert isinstance(arrays, PanelArrays)
        return orthonormal_basis(arrays.demeaned(arrays.x))


def fit_fixed_effects(arrays: PanelArrays) -> FixedEffectsResult:
    """Fit the within estimator to arrays whose first term is the intercept."""
    n_rows, n_terms = arrays.x.shape
    residual_df = n_rows - arrays.n_people - (n_terms - 1)
    if residual_df < 1:
        raise NotEstimableError(
            Phrase("Too few respondents have more than one answer to estimate fixed effects.")
        )
    x = arrays.demeaned(arrays.x)
    x[:, 0] = 1
    is_absorbed = np.ptp(x, axis=0) <= 1e-10 * np.abs(arrays.x).max(axis=0)
    if absorbed := list(compress(arrays.outcome_terms[1:], is_absorbed[1:])):
        raise CollinearityError(
            Phrase(
                "The fixed effects absorb these terms, which never change within a respondent: {terms}.",
                terms=listing(absorbed),
            ),
            "Leave them out, or use panel in place of fixed_effects.",
        )
    y = arrays.demeaned(arrays.y[:, None])[:, 0]
    within = fit_least_squares(replace(arrays, x=x, y=y))
    weights = arrays.weights
    residuals = y - x @ within.values[:-1]
    deviations = y - np.average(y, weights=weights)

    # The people's intercepts use up degrees of freedom.
    inflation = math.sqrt((n_rows - n_terms) / residual_df)
    to_sigma = np.append(np.ones(n_terms), inflation)
    # The mean of the intercepts also varies with who was sampled.
    intercepts = arrays.y - arrays.x @ within.values[:-1] - residuals
    sampled = ScoreBlock(Regressors.of(intercepts), weights / weights.sum())

    def influence() -> Influence:
        scores, loadings = within.influence()
        in_intercept = np.eye(n_terms + 1, 1)
        return Influence([*scores, sampled], np.hstack([to_sigma[:, None] * loadings, in_intercept]))

    return FixedEffectsResult(
        within.values * to_sigma,
        within.covariance * inflation**2 * np.outer(to_sigma, to_sigma),
        within.error_terms,
        loglik=within.loglik,
        influence=influence,
        r2_within=float(1 - (weights @ residuals**2) / (weights @ deviations**2)),
        residual_df=residual_df,
    )
