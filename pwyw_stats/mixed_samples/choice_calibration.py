"""Cross-fitted calibration of a run's choices among unordered options."""

import numpy as np
import pandas as pd

from pwyw_stats.errors import NotEstimableError
from pwyw_stats.inference.resampling import N_FOLDS
from pwyw_stats.linalg.arrays import Floats, Integers

_FEWEST = 10


def calibrated_choices(
    human: "pd.Series[float]", simulated: "pd.Series[float]", folds: Integers, rng: np.random.Generator
) -> Floats:
    """Give a run the shares of the humans in the other folds, and change as few of its choices as possible.

    This is the maximal coupling of the two distributions. An option that the run chooses too often loses a
    random part of its people, who go to the options that it chooses too seldom. The codes need no order.
    """
    choices = simulated.to_numpy(dtype=float)
    # Evenly spaced ranks within each option leave less noise in the shares than independent draws do.
    lots = pd.Series(rng.random(len(choices))).groupby(choices)
    ranks = ((lots.rank() - 0.5) / lots.transform("size")).to_numpy()
    run_shares = simulated.value_counts(normalize=True)
    calibrated = choices.copy()
    for fold in range(N_FOLDS):
        people = np.flatnonzero((folds == fold) & ~np.isnan(choices))
        training = human[folds != fold].dropna()
        if len(people) and len(training) < _FEWEST:
            raise NotEstimableError(
                f"Too few humans answered {human.name} for calibration. "
                f"At least {_FEWEST} answers are needed outside each fold."
            )
        shortfall = training.value_counts(normalize=True).sub(run_shares, fill_value=0).sort_index()
        leaving = (-shortfall / run_shares).reindex(choices[people]).to_numpy()
        moves = ranks[people] < leaving
        wanted = shortfall[shortfall > 0]
        edges = (wanted.cumsum() / wanted.sum()).to_numpy()[:-1]
        destinations = np.searchsorted(edges, ranks[people][moves] / leaving[moves])
        calibrated[people[moves]] = wanted.index.to_numpy()[destinations]
    return calibrated
