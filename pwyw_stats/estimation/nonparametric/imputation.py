"""Regression imputation of missing amounts, in a form that keeps the error of the regression."""

import numpy as np

from pwyw_stats.inference.grouping import within
from pwyw_stats.linalg.arrays import Floats, Integers, Mask

# A block with fewer amounts than this borrows from its whole arm.
_FEWEST_DONORS = 3


def imputed(y: Floats, covariates: Floats, blocks: Integers, weights: Floats) -> Floats:
    """Replace each NaN of `y` by its prediction from the covariates and the block.

    The other rows' residuals grow by as much as they move those predictions. This leaves the weighted mean
    as it is, and makes the variance of the rows allow for the imputation (Kim and Rao 2009).
    """
    observed = ~np.isnan(y)
    has_donors = np.bincount(blocks, observed)[blocks] >= _FEWEST_DONORS
    filled = np.nan_to_num(y)
    for groups, recipients in ((blocks, has_donors), (np.zeros_like(blocks), ~has_donors)):
        if (recipients & ~observed).any():
            filled += _additions(y, covariates, groups, weights, recipients & ~observed)
    return filled


def _additions(y: Floats, covariates: Floats, groups: Integers, weights: Floats, recipients: Mask) -> Floats:
    """Return the predictions of the recipients, and the growth of the donors' residuals."""
    donors = weights * ~np.isnan(y)
    y = np.nan_to_num(y)
    centred_y, x = np.split(within(np.column_stack([y, covariates]), groups, donors), [1], axis=1)
    scale = np.sqrt(donors @ x**2)
    x = x[:, scale > 0] / scale[scale > 0]
    bread = np.linalg.pinv(x.T @ (x * donors[:, None]), 1e-10, hermitian=True)
    residuals = centred_y[:, 0] - x @ (bread @ ((donors * centred_y[:, 0]) @ x))
    totals = np.bincount(groups, donors)
    odds = np.bincount(groups, weights * recipients) / np.where(totals, totals, 1)
    growth = odds[groups] + x @ (bread @ ((weights * recipients) @ x))
    return np.where(recipients, y - residuals, growth * residuals * (donors > 0))
