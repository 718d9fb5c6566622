"""The crossed draws of the permutation test, against the definitions of its statistic and of its size."""

from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import pwyw_stats as pw
from pwyw_stats.inference.permutation import PermutationTest, Reassignment

CONTRAST = np.array([-1, 0.25, 0.75])


def by_definition(shuffle, y, arms, order):
    """Return the contrast and its standard error, one block and one arm at a time."""
    y, weights = y[order], shuffle.weights[order]
    clusters = order if shuffle.clusters is None else shuffle.clusters[order]
    blocks = shuffle.blocks[order]
    shares = np.bincount(blocks, weights) / weights.sum()
    effects, scores = np.zeros(len(shares)), np.zeros(len(y))
    is_small = shuffle.counts.min(axis=1) == 1
    for block, arm in np.ndindex(shuffle.counts.shape):
        cell = (blocks == block) & (arms == arm)
        mean = np.average(y[cell], weights=weights[cell])
        effects[block] += CONTRAST[arm] * mean
        if not is_small[block]:
            factor = shares[block] * CONTRAST[arm] * np.sqrt(cell.sum() / (cell.sum() - 1))
            scores[cell] = factor * weights[cell] / weights[cell].sum() * (y[cell] - mean)
    estimate = shares @ effects
    between = (is_small * shares**2 / (1 - shares)) @ (effects - estimate) ** 2
    return estimate, np.sqrt(np.sum(np.bincount(clusters, scores) ** 2) + between)


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("is_clustered", [False, True])
def test_each_draw_has_the_statistic_of_its_assignment(is_weighted, is_clustered):
    rng = np.random.default_rng(0)
    blocks = np.repeat(np.arange(12), [3] * 6 + [4, 7, 7, 7, 9, 600])
    units = np.arange(len(blocks))
    weights = rng.lognormal(sigma=is_weighted, size=len(units))
    clusters = rng.integers(20, size=len(units)) if is_clustered else units
    shuffle = Reassignment.of(CONTRAST, units % 3, blocks, weights, clusters)
    y = rng.lognormal(size=len(units))
    first, orders = np.argsort(shuffle.blocks + rng.random((2, 60, len(units))))
    assignments = shuffle.arms[first]
    found = np.concatenate(shuffle.estimates(y[None], assignments, orders)).T
    expected = [by_definition(shuffle, y, *pair) for pair in list(product(assignments, orders))[::97]]
    np.testing.assert_allclose(found[::97], expected, rtol=1e-9)


def test_p_values_vary_about_the_exact_one_as_those_of_independent_draws():
    y = np.random.default_rng(0).lognormal(size=12)
    units = np.arange(12)
    arms = 1 * (units >= 8)
    shuffle = Reassignment.of(np.array([-1.0, 1.0]), arms, 0 * units, np.ones(12), units)
    treated = np.array([np.isin(units, some) for some in combinations(units, 4)])
    t = np.array([stats.ttest_ind(y[each], y[~each], equal_var=False).statistic for each in treated])
    tail = min(np.mean(t >= t[-1]), np.mean(t <= t[-1]))
    means = np.array([y[:8].mean(), y[8:].mean()])
    tests = (
        PermutationTest(shuffle, means[1] - means[0], y - means[arms], 0, 3, None, k) for k in range(300)
    )
    z = (np.array([test.p_value for test in tests]) / 2 - tail) / np.sqrt(tail * (1 - tail) / 10_000)
    assert abs(z.mean()) < 0.25
    assert 0.8 < z.std() < 1.2


def trial(n_clusters_with_treated, size):
    rng = np.random.default_rng(1)
    cluster = np.arange(20).repeat(size)
    arm = 1 * (rng.random(len(cluster)) < 0.5) * (cluster < n_clusters_with_treated)
    return pd.DataFrame({"y": 0.5 * arm + rng.normal(size=len(arm)), "arm": arm, "cluster": cluster})


@pytest.mark.parametrize("inference", ["reliable", "permutation"])
def test_shuffles_that_split_clusters_cannot_overrule_the_t_test(inference):
    """Three clusters hold the treated, so the t test has few degrees of freedom, and shuffles have 19."""
    found, by_t = (
        pw.treatment_effects(trial(3, 30), "y", "arm", cluster="cluster", inference=each).contrasts().iloc[0]
        for each in (inference, "wald")
    )
    assert found.test == "permutation"
    assert found.p_value >= by_t.p_value > 2 * stats.t.sf(by_t.estimate / by_t.std_error, 5)
    assert found.conf_low <= by_t.conf_low


@pytest.mark.parametrize(("size", "test"), [(30, "permutation"), (200, "t")])
def test_large_clusters_that_hold_both_arms_need_no_shuffles(size, test):
    """A cluster's share of the fourth moment is 3 / size for normal answers, and the limit is 0.05."""
    assert pw.treatment_effects(trial(20, size), "y", "arm", cluster="cluster").contrasts().test[0] == test
