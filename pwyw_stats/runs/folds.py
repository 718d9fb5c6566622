"""Cross-fitting: nobody is predicted by anything that saw their own answer."""

from numbers import Integral

import numpy as np

from pwyw_stats.errors import OptionError
from pwyw_stats.estimation.arrays import Integers

N_FOLDS = 10


def assign_folds(n: int, seed: int) -> Integers:
    if not (isinstance(seed, Integral) and seed >= 0):
        raise OptionError(f"seed must be a whole number, 0 or more, not {seed!r}.")
    return np.random.default_rng(seed).permutation(n) % N_FOLDS
