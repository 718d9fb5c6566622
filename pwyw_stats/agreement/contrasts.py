"""Paired differences between runs, with intervals that hold for a whole family at once."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
import pandas as pd

from pwyw_stats.agreement.accuracy import ACCURACY_METRICS, ERROR, JUDGING_METRICS, TOTALS, Key
from pwyw_stats.agreement.baselines.best import Benchmark, Measures
from pwyw_stats.agreement.measure import Measure
from pwyw_stats.agreement.slopes.refits import COEFFICIENT_METRICS
from pwyw_stats.inference.intervals import ConfidenceSet
from pwyw_stats.runs.run import BASE, SEQUENTIAL, SURVEY_FORMAT, WITHOUT, Run

AGAINST_BASELINE = "baseline"
# Each family changes one field of a run's setup to this reference value.
_REFERENCES = {"condition": SEQUENTIAL, "method": BASE, "format": SURVEY_FORMAT}
FEWEST_PEOPLE = 30
_NEGLIGIBLE = 1e-12
_INFERENCE = ["conf_low", "conf_high", "p_adjusted"]


class _Pair(NamedTuple):
    run: str
    against: str
    key: Key
    other: Measure


def paired_differences(
    runs: Sequence[Run], measures: Measures, benchmarks: Mapping[str, Mapping[Key, Benchmark]]
) -> pd.DataFrame:
    """Compare each run with the best baseline, and with the run that differs from it in one setting."""
    pairs = [
        _Pair(run, best.name, key, best.measure)
        for run in benchmarks
        for key, best in benchmarks[run].items()
    ]
    tests = [_max_t_tests(AGAINST_BASELINE, pairs, measures)]
    # The verdicts are adjusted for each other only, so that they do not depend on what else is tabulated.
    calibrated = {run.name for run in runs if run.is_calibrated}
    is_verdict = [pair.key.metric in JUDGING_METRICS and pair.run not in calibrated for pair in pairs]
    if any(is_verdict):
        verdicts = _max_t_tests(AGAINST_BASELINE, list(compress(pairs, is_verdict)), measures)
        tests[0].loc[is_verdict, _INFERENCE] = verdicts[_INFERENCE].to_numpy()
    for field in _REFERENCES:
        if pairs := list(_against_reference(runs, measures, field)):
            tests.append(_max_t_tests(field, pairs, measures))
    table = pd.concat(tests, ignore_index=True)
    # Saying no more often raises a total with no skill at all, since a no has fewer ways of being wrong.
    skilled = table.run.isin(clear_wins(table).run)
    leads = (table.family == AGAINST_BASELINE) & table.metric.isin(TOTALS) & (table.difference > 0)
    table.loc[leads & ~skilled, _INFERENCE] = np.nan
    return table


def by_question(differences: pd.DataFrame) -> pd.DataFrame:
    """Return one comparison with the best baseline for each run and question.

    Its `lead` is the difference, with the sign that makes it positive when the run is better.
    """
    rows = differences[(differences.family == AGAINST_BASELINE) & differences.metric.isin(JUDGING_METRICS)]
    return rows.assign(lead=rows.difference.mask(rows.metric == ERROR, -rows.difference))


def clear_wins(differences: pd.DataFrame) -> pd.DataFrame:
    """Return the questions on which a run is significantly better than the best baseline."""
    rows = by_question(differences)
    return rows[(rows.p_adjusted < 0.05) & (rows.lead > 0)]


def clear_losses(differences: pd.DataFrame) -> pd.DataFrame:
    """Return the questions on which a run is significantly worse than the best baseline."""
    rows = by_question(differences)
    return rows[(rows.p_adjusted < 0.05) & (rows.lead < 0)]


def _against_reference(runs: Sequence[Run], measures: Measures, field: str) -> Iterator[_Pair]:
    for run in runs:
        # A persona that lacks a section is compared with the whole one.
        whole, lacks, _ = getattr(run.setup, field).partition(WITHOUT)
        wanted = run.setup._replace(**{field: whole if lacks else _REFERENCES[field]})
        if run.setup.model and getattr(run.setup, field) and wanted != run.setup:
            for other in (other for other in runs if other.setup == wanted):
                for key in measures[run.name]:
                    if key.metric in (*ACCURACY_METRICS, ERROR, *COEFFICIENT_METRICS):
                        yield _Pair(run.name, other.name, key, measures[other.name][key])


def _max_t_tests(family: str, pairs: list[_Pair], measures: Measures) -> pd.DataFrame:
    """Test differences against the largest t statistic of each draw (Westfall and Young 1993)."""
    rows = []
    max_t = np.zeros(1)
    for run, against, key, second in pairs:
        first = measures[run][key]
        draws = first.draws - second.draws if first.has_interval and second.has_interval else np.empty(0)
        difference = Measure(first.estimate - second.estimate, draws)
        has_enough = first.n >= FEWEST_PEOPLE or key.metric in COEFFICIENT_METRICS
        usable = draws[~np.isnan(draws)]
        std_error = usable.std() if difference.has_interval and has_enough else np.nan
        if std_error > _NEGLIGIBLE:
            max_t = np.fmax(max_t, np.abs(draws - usable.mean()) / std_error)
        rows.append((family, run, against, *key, first.n, difference.estimate, std_error))
    table = pd.DataFrame(rows, columns=["family", "run", "against", *Key._fields, "n", "difference", "se"])
    std_errors = table.pop("se")
    interval = ConfidenceSet.around(table.difference, std_errors, np.quantile(max_t, 0.95, method="higher"))
    statistics = table.difference.abs() / std_errors.clip(lower=_NEGLIGIBLE)
    n_larger = len(max_t) - np.searchsorted(np.sort(max_t), statistics)
    p_values = np.where(statistics.isna(), np.nan, (1 + n_larger) / (1 + len(max_t)))
    return table.assign(conf_low=interval.low, conf_high=interval.high, p_adjusted=p_values)
