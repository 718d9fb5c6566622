"""The inverse Mills ratio and its derivatives."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import erfcx, log_ndtr, ndtr

from pwyw_stats.linalg.arrays import Floats, in_blocks

# An index at which the ratio and all its derivatives are exactly zero in double precision.
CERTAIN_INDEX = 50.0
_FAR_TAIL = -8.0
_LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2


def inverse_mills(index: ArrayLike) -> Floats:
    """Give the inverse Mills ratio, phi(index) / Phi(index), accurate in both tails.

    Parameters
    ----------
    index : array-like
        A probit's linear index.

    Returns
    -------
    ndarray or float
        In the shape of `index`.

    Examples
    --------
    >>> import pwyw_stats as pw
    >>> pw.inverse_mills([-50, 0, 2]).round(4).tolist()
    [50.02, 0.7979, 0.0552]
    """
    values = np.asarray(index, dtype=float)
    flat = values.ravel()
    ratio = np.empty(len(flat))

    def fill(rows: slice) -> None:
        ratio[rows], _ = mills_and_log_cdf(flat[rows])

    in_blocks(fill, len(flat))
    return ratio.reshape(values.shape)[()]


def mills_and_log_cdf(index: Floats) -> tuple[Floats, Floats]:
    """Return the inverse Mills ratio and log Phi(index), which a likelihood needs together."""
    density, cdf = density_and_cdf(index)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        ratio = density / cdf
        log_cdf = np.log(cdf)
        # Far in the lower tail, both the density and the distribution function underflow.
        if (tail := index < _FAR_TAIL).any():
            ratio[tail] = math.sqrt(2 / math.pi) / erfcx(index[tail] * -math.sqrt(0.5))
            log_cdf[tail] = log_ndtr(index[tail])
    return ratio, log_cdf


def density_and_cdf(index: Floats) -> tuple[Floats, Floats]:
    """Return the standard normal density and distribution function."""
    return np.exp(index * index * -0.5 - _LOG_ROOT_TWO_PI), ndtr(index)


def mills_derivatives(index: Floats, mills: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the first three derivatives of the inverse Mills ratio.

    They are also the cumulants of a standard normal cut off below -index: its variance less one,
    its third cumulant and its fourth.
    """
    fall = -mills - index
    first = mills * fall
    fall -= mills
    second = first * fall - mills
    return first, second, second * fall - 2 * first * (first + 1)
