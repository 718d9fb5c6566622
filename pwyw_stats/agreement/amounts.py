"""How close simulated amounts come to human ones."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pwyw_stats.agreement.absolute_error import absolute_errors, mean_errors
from pwyw_stats.agreement.measure import Measure
from pwyw_stats.agreement.paired_answers import (
    OF_PAIRS,
    Metrics,
    PairedAnswers,
    distances,
    means,
    modal_share,
    prediction_errors,
    ranks_and_modes,
)
from pwyw_stats.agreement.pairing import paired
from pwyw_stats.display import Display, Displayed
from pwyw_stats.errors import DataError
from pwyw_stats.inference.resampling import Resamples
from pwyw_stats.linalg.arrays import Floats
from pwyw_stats.progress import working
from pwyw_stats.provenance import SYNTHETIC_NOTICE, has_synthetic_column

_ZERO_SHARES = ("human_zero_share", "simulated_zero_share")
_OF_LOGS = ("log_mae", "log_bias", "log_correlation", "human_log_sd", "simulated_log_sd", "spread_ratio")
_DISTANCES = ("wasserstein", "resampling_distance")
_SHARES = ("accuracy", "within_10", "within_25", "failed_share")


@dataclass(frozen=True, repr=False)
class AmountAgreement(Displayed):
    """How close simulated amounts come to human ones, as `amount_agreement` returns it.

    Shares run from 0 to 1.

    Attributes
    ----------
    accuracy, within_10, within_25 : float
        The shares of humans whose simulated amount is exact, within 10% and within 25%. A missing one is
        wrong.
    failed_share : float
        The share of humans with no simulated amount.
    mae : float
        The mean absolute error over all humans with an amount, including zeros. A missing simulated amount
        gets the error that a random human's amount would have.
    baseline_accuracy : float
        The share of humans on their commonest price, which guessing that price would get right.
    rank_correlation, human_modal_share, simulated_modal_share : float
        Spearman's correlation, and each side's share on its commonest price, among people with both amounts.
    log_mae, log_bias, log_correlation : float
        The mean absolute error, mean error and correlation of the logs, among pairs above zero.
    human_log_sd, simulated_log_sd, spread_ratio : float
        Each standard deviation of those logs, and the simulated one over the human one.
    wasserstein : float
        The distance between the distributions of log amounts, among people with both amounts. A zero counts
        as half of the smallest positive human amount.
    human_zero_share, simulated_zero_share : float
        Each side's share of zeros, among people with both amounts.
    n, n_pairs, n_logs : int
        The humans with an amount, the people with both, and those with both above zero.
    human_distinct, simulated_distinct : int
        The number of different amounts, among people with both.
    synthetic : bool
        Whether the amounts are columns of a file that is marked as synthetic.
    """

    accuracy: float
    within_10: float
    within_25: float
    failed_share: float
    mae: float
    baseline_accuracy: float
    rank_correlation: float
    human_modal_share: float
    simulated_modal_share: float
    log_mae: float
    log_bias: float
    log_correlation: float
    human_log_sd: float
    simulated_log_sd: float
    spread_ratio: float
    wasserstein: float
    human_zero_share: float
    simulated_zero_share: float
    n: int
    n_pairs: int
    n_logs: int
    human_distinct: int
    simulated_distinct: int
    synthetic: bool
    _measures: dict[str, Measure] = field(repr=False, compare=False)

    def tidy(self) -> pd.DataFrame:
        """Return each metric with its 95% confidence interval.

        Returns
        -------
        DataFrame
            Indexed by metric: ``estimate``, ``conf_low``, ``conf_high`` and its denominator ``n``.
        """
        rows = {name: (each.estimate, *each.interval, each.n) for name, each in self._measures.items()}
        columns = ["estimate", "conf_low", "conf_high", "n"]
        table = pd.DataFrame.from_dict(rows, orient="index", columns=columns)
        table.attrs["synthetic"] = self.synthetic
        return table

    def _display(self) -> Display:
        return Display(
            f"Simulated amounts against those of {self.n:,} humans",
            [f"Distinct amounts: {self.human_distinct:,} human, {self.simulated_distinct:,} simulated"],
            [("Estimates, with 95% confidence intervals:", self.tidy().reset_index(names="metric"))],
            marks=[SYNTHETIC_NOTICE] if self.synthetic else [],
        )


@working("Comparing the amounts")
def amount_agreement(
    human: ArrayLike, simulated: ArrayLike, *, reps: int = 1000, seed: int = 0
) -> AmountAgreement:
    """Compare each person's amount with their simulated one.

    Parameters
    ----------
    human, simulated : array-like
        An amount per person, or NaN. Two Series are matched by index, and anything else by position. Series
        with different rows need a named index of ids.
    reps, seed : int, default 1000 and 0
        The number of bootstrap samples for the confidence intervals, and their seed.

    Returns
    -------
    AmountAgreement
        With each metric as an attribute, and ``tidy()`` for their intervals.

    Raises
    ------
    DataError
        An amount is negative. Pass amounts, and not their logs or codes for no answer. Or two Series have
        different rows, and only row numbers to match them by.

    See Also
    --------
    score : Every metric of whole runs, beside baselines.

    Examples
    --------
    >>> import pwyw_stats as pw
    >>> agreement = pw.amount_agreement([5, 10, 10, 20, 40], [5, 12, 10, 10, None])  # invented
    >>> agreement.tidy().loc[["accuracy", "within_25", "failed_share"]].round(2)
                  estimate  conf_low  conf_high  n
    accuracy           0.4      0.12       0.77  5
    within_25          0.6      0.23       0.88  5
    failed_share       0.2      0.04       0.62  5
    """
    people, twins = paired(human, simulated)
    if (people < 0).any() or (twins < 0).any():
        raise DataError(
            "Amounts cannot be negative. Use NaN for no answer, and pass amounts, not their logs."
        )
    resamples = Resamples(len(people), reps, seed)
    measures = amount_measures(people, twins, resamples)
    (measures["mae"],) = mean_errors([absolute_errors(people, twins)], resamples)
    both = ~np.isnan(people + twins)
    return AmountAgreement(
        **{name: measure.estimate for name, measure in measures.items()},
        n=measures["accuracy"].n,
        n_pairs=measures["rank_correlation"].n,
        n_logs=measures["log_mae"].n,
        human_distinct=len(np.unique(people[both])),
        simulated_distinct=len(np.unique(twins[both])),
        synthetic=has_synthetic_column(human, simulated),
        _measures=measures,
    )


def amount_measures(human: Floats, simulated: Floats, resamples: Resamples) -> dict[str, Measure]:
    zero = _stand_in_for_zero(human, simulated)
    pairs = PairedAnswers(human, simulated)
    amounts = pairs.human, pairs.simulated
    answered, has_both = pairs.answered, pairs.has_both
    is_positive = (pairs.human > 0) & (pairs.simulated > 0)
    human_logs, simulated_logs = (np.log(np.where(side > 0, side, zero)) for side in amounts)
    gap = np.abs(pairs.simulated - pairs.human)
    hits = [gap <= (bound + 1e-9) * pairs.human for bound in (0, 0.1, 0.25)]
    groups = [
        Metrics(_SHARES, answered, means([*hits, ~has_both], answered)),
        Metrics(["baseline_accuracy"], answered, modal_share(pairs.human, answered)),
        Metrics(OF_PAIRS, has_both, ranks_and_modes(*amounts, has_both)),
        Metrics(_OF_LOGS, is_positive, prediction_errors(human_logs, simulated_logs, is_positive)),
        Metrics(_DISTANCES, has_both, distances(human_logs, simulated_logs, has_both, pairs.sizes)),
        Metrics(_ZERO_SHARES, has_both, means([side == 0 for side in amounts], has_both)),
    ]
    measures = pairs.measures(groups, resamples, "amounts")
    measures["wasserstein"] = _wasserstein(measures["wasserstein"], measures.pop("resampling_distance"))
    return measures | {name: measures[name].as_share(resamples) for name in (*_SHARES, *_ZERO_SHARES)}


def _wasserstein(distance: Measure, resampling_distance: Measure) -> Measure:
    """Lower the interval of the distance, which sampling noise biases upwards."""
    if not distance.has_interval:
        return distance
    low = max(0, distance.estimate - resampling_distance.interval[1])
    high = distance.symmetric(distance.draws - distance.estimate).interval[1]
    return replace(distance, bounds=(low, high))


def _stand_in_for_zero(human: Floats, simulated: Floats) -> float:
    """Return half of the smallest positive human amount, which is free of units and the same for all runs."""
    for amounts in (human, simulated):
        if (amounts > 0).any():
            return float(amounts[amounts > 0].min() / 2)
    return 1.0
