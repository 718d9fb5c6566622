"""Tests of several hypotheses at once."""

import math
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy import special

from pwyw_stats.inference.estimate import Estimate, covariance_of
from pwyw_stats.inference.grouping import (
    Grouping,
    crossed,
    first_rows,
    is_nested,
    renumbered,
    rows_by_code,
    table_of,
    within,
)
from pwyw_stats.inference.sampling import SamplingDesign
from pwyw_stats.linalg.arrays import Floats, Integers

_SINGULAR = 1e-9


class JointTest(NamedTuple):
    """The name of a test, its statistic and degrees of freedom, and its p-value. What is unknown is NaN."""

    test: str
    statistic: float
    df: int
    df_denominator: float
    p_value: float


def hotelling_test(estimates: Sequence[Estimate]) -> JointTest:
    """Test that estimates from one sample are all zero.

    The Wald statistic is referred to Hotelling's T-squared distribution (Korn and Graubard 1990), with the
    fewest degrees of freedom of any estimate. The test of one estimate is its t test.
    """
    count = len(estimates)
    covariance = covariance_of(estimates)
    wald, rank = _quadratic_form(np.array([estimate.value for estimate in estimates]), covariance)
    df = float(np.min([estimate.df for estimate in estimates]))
    if count > 1:
        df = min(df, *(way.n_units - 1 for way in estimates[0].design.ways))
    if rank < count or not df >= count:
        return JointTest("F", math.nan, count, math.nan, math.nan)
    if math.isinf(df):
        return JointTest("F", wald, count, df, float(special.chdtrc(count, wald)))
    denominator = df - count + 1
    statistic = wald / count * denominator / df
    return JointTest("F", statistic, count, denominator, float(special.fdtrc(count, denominator, statistic)))


def bonferroni_test(p_values: Floats, df: int) -> JointTest:
    """Test `df` restrictions by the smallest of their p-values, times the number of those p-values."""
    p_value = float(np.minimum(len(p_values) * p_values.min(), 1))
    return JointTest("Bonferroni", math.nan, df, math.nan, p_value)


def balance_test(covariates: Floats, arms: Integers, blocks: Integers, design: SamplingDesign) -> JointTest:
    """Test that the arms are unrelated to every covariate within blocks (Hansen and Bowers 2008).

    The statistic compares each arm's totals of the covariates with what random assignment would give. It uses
    their exact covariance under permutation of people, or of whole clusters. With weights, or with clusters
    that hold several arms, the assignment is unknown, and the covariance comes from the sampling design.
    """
    weights = design.weights
    blocks = renumbered(blocks)
    deviations = within(covariates, blocks, weights)
    is_constant = np.abs(deviations).max(axis=0) <= _SINGULAR * np.abs(covariates).max(axis=0)
    if is_constant.all():
        return JointTest("chi-squared", math.nan, 0, math.nan, math.nan)
    if is_constant.any():
        deviations = deviations[:, ~is_constant]
    units = Grouping(design.units)
    unit_arms, unit_blocks = units.first(arms), units.first(blocks)
    is_assigned_whole = is_nested(units.codes, arms) and is_nested(units.codes, blocks)
    dummies = 1.0 * (arms == np.arange(1, arms.max() + 1)[:, None])
    if is_assigned_whole and design.crossed is None and np.ptp(weights) == 0:
        unit_totals = SamplingDesign.of(weights, design.clusters).totals(deviations)
        covariance = _permutation_covariance(unit_totals, unit_arms, unit_blocks)
        totals = (dummies @ deviations).ravel()
    else:
        loadings = within(dummies.T, blocks, weights).T * weights
        scores = (loadings[:, None] * deviations.T).reshape(-1, len(weights)).T
        covariance = design.covariance(scores)
        totals = scores.sum(axis=0)
    statistic, rank = _quadratic_form(totals, covariance)
    # With as many comparisons as units, the statistic is the same under every assignment.
    n_free = len(unit_arms) - (blocks.max() + 1 if is_assigned_whole else 1)
    p_value = float(special.chdtrc(rank, statistic)) if rank < n_free else math.nan
    return JointTest("chi-squared", statistic, rank, math.nan, p_value)


def _permutation_covariance(values: Floats, arms: Integers, blocks: Integers) -> Floats:
    """Return the covariance under permutation of each arm's totals of `values`, for all arms but the first.

    The values sum to zero in each block. Blocks with the same split into arms are taken together.
    """
    counts = table_of(blocks, arms)
    splits = reduce(crossed, counts.T.astype(np.intp))
    covariance = np.zeros(2 * [arms.max() * values.shape[1]])
    for split, rows in zip(counts[first_rows(splits)], rows_by_code(splits[blocks]), strict=True):
        size = split.sum()
        shares = split[1:] / size
        in_split = values.T.take(rows, axis=1)
        covariance += np.kron(
            np.diag(shares) - np.outer(shares, shares), in_split @ in_split.T * size / max(size - 1, 1)
        )
    return covariance


def _quadratic_form(values: Floats, covariance: Floats) -> tuple[float, int]:
    """Return the squared Mahalanobis length of `values`, and the rank of their covariance."""
    scales = np.sqrt(np.diag(covariance))
    scales = np.where(scales > 0, scales, np.inf)
    eigenvalues, axes = np.linalg.eigh(np.nan_to_num(covariance / np.outer(scales, scales)))
    kept = eigenvalues > _SINGULAR
    rotated = (values / scales) @ axes[:, kept]
    return float(rotated**2 @ (1 / eigenvalues[kept])), int(kept.sum())
