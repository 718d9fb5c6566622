"""The share who would pay each price, and a lower bound on the mean, with no assumed distribution."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pwyw_stats.errors import (
    DroppedRowsWarning,
    InconsistentAnswersWarning,
    MisfitWarning,
    NotEstimableError,
    OptionError,
)
from pwyw_stats.estimation.nonparametric.survival import Curve, fit_curve, mean_difference
from pwyw_stats.inference.grouping import rows_by_code
from pwyw_stats.inference.intervals import TidyEstimate
from pwyw_stats.linalg.arrays import Floats
from pwyw_stats.models.design_columns import ClusterNames, DesignColumns
from pwyw_stats.models.nonparametric.groups import Groups
from pwyw_stats.models.nonparametric.result import (
    Result,
    dropped_cautions,
    give_warnings,
    standard_errors_sentence,
)
from pwyw_stats.models.nonparametric.stated_bounds import stated_bounds
from pwyw_stats.models.results.diagnostics import Caution
from pwyw_stats.models.samples.builder import SampleBuilder, require_names
from pwyw_stats.models.samples.file_labels import file_labels
from pwyw_stats.models.samples.price_lists import Switching, SwitchingRule
from pwyw_stats.phrases import Phrase, joined
from pwyw_stats.progress import working
from pwyw_stats.provenance import is_synthetic

# A flat curve seems to rise this clearly in one sample of a thousand.
_CLEAR_RISE = 3.09


@dataclass(frozen=True, eq=False, repr=False)
class Turnbull(Result):
    """A nonparametric demand curve, which `turnbull` returns. It is immutable and can be pickled.

    Attributes
    ----------
    description : str
        A statement of what was estimated, and of how the standard errors were computed.
    file_labels : dict
        The labels from the data file, which tables and plots show.
    n_read, dropped
        The number of rows read, and the number dropped for each reason.
    cautions : tuple
        The warnings that were given, each with a ``category`` and a ``message``.
    synthetic : bool
        Whether the data is marked as synthetic.
    by, groups, reference
        The column of groups, its values, and the one that the others are compared with.
    switching : named tuple or None
        For a price list, the rule and the counts of inconsistent lists, as in `RowAccount`.
    """

    by: str | None
    groups: tuple[Any, ...]
    reference: Any
    _curves: tuple[Curve, ...]
    _group_counts: tuple[dict[str, int], ...]
    switching: Switching | None = None

    @property
    def has_exact_amounts(self) -> bool:
        """Whether every positive answer is an exact amount, and not an interval."""
        cells = [curve.distribution for curve in self._curves]
        return all(((each.low == each.high) | (each.high <= 0)).all() for each in cells)

    def tidy(self, level: float = 0.95) -> pd.DataFrame:
        """Return the share who would pay at least each price.

        Parameters
        ----------
        level : float
            The confidence level of the intervals, each of which is for one price.

        Returns
        -------
        DataFrame
            `price`, `estimate`, `std_error`, `conf_low` and `conf_high`, after `group` if there are groups.
            A price of zero has the share who would pay anything.
        """
        tables = []
        for group, curve in zip(self.groups, self._curves, strict=True):
            low, high = curve.intervals(level)
            columns = {"price": curve.prices, "estimate": curve.survival, "std_error": curve.std_errors}
            tables.append(pd.DataFrame({"group": group, **columns, "conf_low": low, "conf_high": high}))
        table = pd.concat(tables, ignore_index=True)
        return self._marked(table.drop(columns="group") if self.by is None else table)

    def glance(self, level: float = 0.95) -> "pd.Series[Any] | pd.DataFrame":
        """Return the lower bound on the mean, the interval that contains the median, and the counts.

        Parameters
        ----------
        level : float
            The confidence level of the intervals.

        Returns
        -------
        Series, or with `by` a DataFrame with a row for each group
            `lower_bound_mean` with its `std_error`, `conf_low` and `conf_high`; `median_low`, `median_high`,
            `loglik` and `n_obs`; and of the whole data `n_read`, `n_dropped`, `dropped` and `synthetic`.
            Groups also have their `difference` from the reference, with its standard error, interval and
            p-value. A price list adds `switching`, `n_inconsistent` and `n_reversed`, of the whole data.
        """
        table = self._means(level)
        return pd.Series(table.iloc[0].to_dict(), dtype=object) if self.by is None else self._marked(table)

    def _means(self, level: float) -> pd.DataFrame:
        rows = []
        switching = self.switching.statistics() if self.switching else {}
        reference = self._curves[self.groups.index(self.reference)]
        for curve, counts in zip(self._curves, self._group_counts, strict=True):
            row = {"lower_bound_mean": curve.mean.value, "std_error": curve.mean_std_error}
            row["conf_low"], row["conf_high"] = curve.mean_interval(level)
            if self.by is not None:
                gap = TidyEstimate() if curve is reference else mean_difference(curve, reference, level)
                row["difference"] = gap.estimate
                for name in ("std_error", "conf_low", "conf_high", "p_value"):
                    row[f"difference_{name}"] = getattr(gap, name)
            row["median_low"], row["median_high"] = curve.distribution.median
            rows.append(row | {"loglik": curve.loglik} | self._counts() | counts | switching)
        return pd.DataFrame(rows, pd.Index(self.groups, name="group"))

    def _tables(self) -> Iterator[tuple[str, pd.DataFrame]]:
        means = self._means(0.95).reset_index(drop=self.by is None)
        yield "Share who would pay at least each price, with 95% confidence intervals:", self.tidy()
        yield "Lower bound on mean willingness to pay:", means.loc[:, :"conf_high"]
        if len(self.groups) > 1:
            differences = means[means.group != self.reference].filter(regex="^(group|difference)")
            differences = differences.rename(columns=lambda name: name.removeprefix("difference_"))
            yield f"Difference from {self.by} = {self.reference!r}:", differences
        median = means.filter(["group", "median_low", "median_high", "n_obs", "loglik"])
        yield "Prices between which the median lies:", median


def turnbull(
    data: pd.DataFrame,
    bids: Sequence[str] | str | None = None,
    answers: Sequence[str] | str | None = None,
    *,
    lower: str | None = None,
    upper: str | None = None,
    prices: Mapping[str, float] | None = None,
    spike: str | None = None,
    yes: object = None,
    switching: SwitchingRule | None = None,
    by: str | None = None,
    reference: object = None,
    weights: str | None = None,
    cluster: ClusterNames = None,
    frequency: str | None = None,
    strata: str | None = None,
) -> Turnbull:
    """Estimate the distribution of willingness to pay without assuming its shape.

    Each answer places willingness to pay in an interval. The mean uses the lower end of each interval, or
    zero if that is higher, so it is a lower bound.
    The estimator is the nonparametric maximum likelihood estimator of Turnbull (1976).

    Parameters
    ----------
    data : DataFrame
        One row per person.
    bids, answers : str or list of str
        The columns of the prices asked and of the yes or no to each, in the order of asking.
    lower, upper : str
        Instead of bids: the columns of an interval, which includes its lower end and excludes its upper end.
        A blank means that there is no limit, and equal ends mean an exact amount.
    prices : dict
        Instead of bids: each yes-or-no column of a price list, with its price, as in `price_list`.
    spike : str, optional
        With bids: the column that says whether someone would pay anything at all.
    yes : optional
        The answer that means yes. Not needed for 0/1, true/false or yes/no.
    switching : str, optional
        With prices: the rule for an inconsistent list, as in `price_list`. The default is "repair".
    by : str, optional
        A column of at most 50 groups, each of which gets its own curve.
    reference : optional
        The group that the others are compared with. The default is the first in sorted order.
    weights : str, optional
        A column of sampling weights. Their scale does not matter.
    cluster : str or list of str, optional
        A column of cluster labels, or two for two-way clusters.
    frequency : str, optional
        A column that says how many people gave each row's answers.
    strata : str, optional
        A column of sampling strata. Any clusters are then the primary sampling units.

    Returns
    -------
    Turnbull
        With `tidy()` for the curve, `glance()` for the mean and median, and `summary()`.

    Raises
    ------
    DataError
        If an answer is impossible, such as a follow-up bid on the wrong side. The message names the rows.
    NotEstimableError
        If significantly more respondents say yes at higher bids, or a group has only one answer or cluster.

    See Also
    --------
    dichotomous_choice, interval_regression, price_list

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> import pwyw_stats as pw
    >>> rng = np.random.default_rng(0)  # synthetic people, whose median is 20
    >>> data = pd.DataFrame({"bid": rng.choice([5, 10, 20, 40], 600), "data_origin": "synthetic"})
    >>> data["yes"] = rng.lognormal(np.log(20), 0.8, 600) >= data.bid
    >>> pw.turnbull(data, bids="bid", answers="yes")
    Turnbull estimate from answers to bid. Standard errors are robust.
    Synthetic data: these results describe no real people.
    600 observations; 600 rows read, 0 dropped
    <BLANKLINE>
    Share who would pay at least each price, with 95% confidence intervals:
    price  estimate  std_error  conf_low  conf_high
        5    0.9559    0.01761    0.9071     0.9796
       10    0.8028    0.03339    0.7298     0.8599
       20    0.5779    0.03980    0.4990     0.6531
       40    0.1607    0.02834    0.1129     0.2237
    <BLANKLINE>
    Lower bound on mean willingness to pay:
    lower_bound_mean  std_error  conf_low  conf_high
               17.79     0.7178     16.47      19.29
    <BLANKLINE>
    Prices between which the median lies:
    median_low  median_high  n_obs  loglik
            20           40    600  -274.0
    """
    design_columns = DesignColumns(weights, cluster, frequency, strata)
    data = design_columns.expanded(data)
    sample = SampleBuilder.from_frame(data, design_columns, by=by)
    require_names(lower=lower, upper=upper, spike=spike)
    if reference is not None and by is None:
        raise OptionError("reference names one of the groups of by, so it needs by.")
    bounds, source, first_answers, lists = stated_bounds(
        data, sample, bids, answers, lower, upper, prices, spike, yes, switching
    )
    sample.drop(np.isnan(bounds[:, 0]), Phrase("no answer"))

    design = sample.design()
    groups = Groups.read(data, by, sample.used)
    base = groups.position(reference)
    used = np.flatnonzero(sample.used)
    low, high = bounds.T.take(used, axis=1)
    curves, counts = [], []
    cautions = dropped_cautions(sample)
    if lists:
        cautions += [Caution(DroppedRowsWarning, sentence) for sentence in lists.sentences()]
        cautions += [Caution(InconsistentAnswersWarning, advice) for advice in lists.advice()]
    with working("Estimating the curve"):
        for position, rows in enumerate(rows_by_code(groups.codes)):
            where = "" if by is None else f" where {groups.named(position)}"
            n_units = design.count_units(rows)
            if n_units < 2:
                unit = "answer" if len(rows) < 2 else "cluster"
                raise sample.not_estimable(f"There is only 1 {unit}{where}, so there is no standard error.")
            if first_answers is not None and _rises(first_answers[:, used[rows]], design.weights[rows]):
                fault = sample.not_estimable(
                    f"More people say yes at higher bids{where}. Either yes and no are swapped, or the bids "
                    "were not assigned at random."
                )
                raise NotEstimableError(fault.message, "Set yes= to the answer that means yes.")
            curves.append(fit_curve(low[rows], high[rows], design.domain(rows)).within(design, rows))
            counts.append({"n_obs": len(rows)} | ({"n_clusters": n_units} if design.is_clustered else {}))
            if first_answers is not None:
                cautions += _about_bids(curves[-1], "" if by is None else groups.named(position))
    cautions += _about_prices(curves, curves[base], groups)

    jackknifed = any(curve.mean.replicates is not None for curve in curves)
    description = joined(
        [
            source,
            "" if by is None else Phrase("Each value of {column} has its own curve.", column=by),
            standard_errors_sentence(sample.design_columns, jackknifed),
        ]
    )
    account = len(data), tuple(sample.dropped), tuple(cautions), is_synthetic(data)
    result = Turnbull(
        description, *account, by, groups.labels, groups.labels[base], tuple(curves), tuple(counts), lists
    )
    result.file_labels.update(file_labels(data, [by]))
    give_warnings(result)
    return result


def _about_prices(curves: list[Curve], base: Curve, groups: Groups) -> Iterator[Caution]:
    """Yield a caution for each group that was asked other prices than the reference group."""
    for position, curve in enumerate(curves):
        if curve.distribution.unseen_gain(base.prices) or base.distribution.unseen_gain(curve.prices):
            yield Caution(
                MisfitWarning,
                Phrase(
                    "The group with {group} was asked different prices from the reference group. This alone "
                    "can change a lower bound, so the confidence interval of the difference is widened.",
                    group=groups.named(position),
                ),
            )


def _rises(first_answers: Floats, weights: Floats) -> bool:
    """Return whether a yes clearly goes with the rank of the first bid."""
    given = np.isfinite(first_answers).all(axis=0)
    bid, accepted = first_answers[:, given]
    weights = weights[given]
    if not given.any() or not np.ptp(bid) or not np.ptp(accepted):
        return False
    rank = np.unique(bid, return_inverse=True)[1]
    scores = weights * (rank - np.average(rank, weights=weights))
    scores *= accepted - np.average(accepted, weights=weights)
    return bool(scores.sum() > _CLEAR_RISE * np.linalg.norm(scores))


def _about_bids(curve: Curve, group: str) -> Iterator[Caution]:
    """Yield a caution if the bids cannot trace a falling curve. `group` is empty if there are no groups."""
    shares = curve.survival[curve.prices > 0]
    if not len(shares) or np.ptp(shares):
        return
    if len(shares) == 1:
        message = Phrase("All respondents were asked the same bid, so the curve has a single point.")
    else:
        message = Phrase("The share who say yes does not fall as the bid rises, so all the bids are pooled.")
    yield Caution(MisfitWarning, joined([group, message], ": "))
