"""Mundlak's (1978) test that the people's intercepts are unrelated to the regressors."""

import numpy as np

from pwyw_stats.estimation.panel.arrays import PanelArrays
from pwyw_stats.estimation.resampling.estimator import Estimator
from pwyw_stats.estimation.resampling.jackknife import added_regressors_test
from pwyw_stats.inference.intervals import WaldTest
from pwyw_stats.linalg.orthonormal import redundant_columns

# A clustered Wald test needs about this many clusters for each restriction.
_CLUSTERS_PER_MEAN = 10


def mundlak_test(arrays: PanelArrays, pooled: Estimator) -> WaldTest | None:
    """Test each person's means of the regressors in the pooled model, with clustered standard errors.

    There is no test if the means add nothing to the regressors, or if the clusters are too few.
    """
    means = arrays.person_means(arrays.x)
    is_redundant = redundant_columns(np.asfortranarray(np.hstack([arrays.x, means])))
    means = means[:, ~is_redundant[arrays.x.shape[1] :]]
    if not 0 < means.shape[1] * _CLUSTERS_PER_MEAN <= arrays.design.n_clusters:
        return None
    return added_regressors_test(arrays, pooled, means, "a person's mean")
