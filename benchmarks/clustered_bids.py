"""The tests of two bids in towns that differ: python benchmarks/clustered_bids.py [DRAWS]

All people are synthetic. Their WTP is log-normal, and 15% of its variance on logs lies between towns.
"""

import sys
import warnings

import numpy as np
import pandas as pd

import pwyw_stats as pw

BIDS = [3.0, 6, 12, 24]
LOG_MEDIAN = 2
# The number of towns, the people in each, and whether a whole town has the same first bid.
DESIGNS = {
    "6 towns of 100": (6, 100, False),
    "12 towns of 200": (12, 200, False),
    "30 towns of 40": (30, 40, False),
    "300 households of 4": (300, 4, False),
    "16 towns of 60, one first bid in each": (16, 60, True),
    "40 towns of 30, one first bid in each": (40, 30, True),
}


def answers(seed: int, n_towns: int, size: int, is_by_town: bool, anchoring: float) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    town = np.arange(n_towns).repeat(size)
    error = rng.normal(0, 0.15**0.5, n_towns)[town] + rng.normal(0, 0.85**0.5, len(town))
    wtp = np.exp(LOG_MEDIAN + 0.8 * error)
    first = rng.choice(BIDS, n_towns)[town] if is_by_town else rng.choice(BIDS, len(town))
    second = np.where(wtp > first, 2 * first, first / 2)
    revised = wtp ** (1 - anchoring) * (0.6 * first) ** anchoring
    return pd.DataFrame({"town": town, "b1": first, "b2": second, "a1": wtp > first, "a2": revised > second})


def outcomes(data: pd.DataFrame) -> list[bool]:
    """Return whether each test rejects at 5%, and whether the interval covers the median."""
    questions = {"bids": ["b1", "b2"], "answers": ["a1", "a2"]}
    fit = pw.dichotomous_choice("~ 1", data, **questions, distribution="lognormal", cluster="town")
    tests = fit.glance()
    median = fit.wtp().loc["median"]
    is_covered = median.conf_low <= np.exp(LOG_MEDIAN) <= median.conf_high
    return [tests.turnbull_p_value < 0.05, tests.consistency_p_value < 0.05, is_covered]


if __name__ == "__main__":
    warnings.simplefilter("ignore", pw.PwywWarning)
    seeds = range(int(sys.argv[1]) if sys.argv[1:] else 300)
    for title, design in DESIGNS.items():
        consistent, anchored = (
            np.mean([outcomes(answers(seed, *design, anchoring)) for seed in seeds], axis=0)
            for anchoring in (0, 0.2)
        )
        print(
            "|", title, *(f"| {100 * share:.0f}" for share in [*consistent, *anchored[1:]]), "|", flush=True
        )
