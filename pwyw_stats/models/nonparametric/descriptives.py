"""Descriptive statistics, overall or by group."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from pwyw_stats.errors import DataError, OptionError
from pwyw_stats.inference.estimate import Estimate
from pwyw_stats.inference.grouping import rows_by_code
from pwyw_stats.linalg.arrays import Floats
from pwyw_stats.models.design_columns import ClusterNames, DesignColumns
from pwyw_stats.models.formulas.columns import as_column, find_column, take_columns
from pwyw_stats.models.nonparametric.groups import MOST_GROUPS, Groups
from pwyw_stats.models.samples.builder import SampleBuilder
from pwyw_stats.models.samples.file_labels import LABELS, file_labels
from pwyw_stats.progress import working
from pwyw_stats.provenance import ORIGIN_COLUMN, is_synthetic

STATISTICS = ["n", "mean", "sd", "min", "median", "max"]


@working("Describing the data")
def describe(
    data: pd.DataFrame,
    columns: Sequence[str] | str | None = None,
    *,
    by: str | None = None,
    weights: str | None = None,
    frequency: str | None = None,
    cluster: ClusterNames = None,
    strata: str | None = None,
) -> pd.DataFrame:
    """Compute summary statistics, which `table` can format for a paper.

    Parameters
    ----------
    data : DataFrame
        A row for each person.
    columns : list of str, optional
        The default is every numeric column. For a categorical column, each level's share is reported.
    by : str, optional
        A column of groups. The statistics are computed within each group.
    weights : str, optional
        A column of weights. Their scale does not matter, as with Stata's analytic weights.
    frequency : str, optional
        A column that says how many people gave each row's answers.
    cluster, strata : str, optional
        Columns of the sampling design, as in `heckman`. With either, each mean gets a `std_error`.

    Returns
    -------
    DataFrame
        A row for each `term` (and `group`): the `n` people who answered, and their `mean`, `sd`, `min`,
        `median` and `max`. A level, such as ``region[North]``, has only `n` and its share as the `mean`.

    Examples
    --------
    >>> import pandas as pd
    >>> import pwyw_stats as pw
    >>> data = pd.DataFrame({"paid": [2, 4, 9, None], "day": ["Sat", "Sun", "Sun", "Sun"]})
    >>> pw.describe(data, ["paid", "day"])[["term", "n", "mean", "median"]]
           term  n  mean  median
    0      paid  3  5.00     4.0
    1  day[Sat]  4  0.25     NaN
    2  day[Sun]  4  0.75     NaN
    """
    design_columns = DesignColumns(weights, cluster, frequency, strata)
    data = design_columns.expanded(data)
    sample = SampleBuilder.from_frame(data, design_columns, by=by)
    if columns is None:
        numeric = data.select_dtypes(["number", "bool"]).columns
        columns = [name for name in numeric if name not in (by, *design_columns.names, ORIGIN_COLUMN)]
    names = [columns] if isinstance(columns, str) else list(dict.fromkeys(columns))
    if not names or not sample.used.any():
        raise OptionError("describe needs at least one column and one row of data.")
    numeric_names = [name for name in names if is_numeric_dtype(find_column(data, name).infer_objects())]
    sample.refuse_codes(take_columns(data, numeric_names, ()))
    terms = dict(term for name in names for term in _terms(name, find_column(data, name)[sample.used]))
    design = sample.design()
    groups = Groups.read(data, by, sample.used)
    records = []
    for label, rows in zip(groups.labels, rows_by_code(groups.codes), strict=True):
        for term, values in terms.items():
            statistics = _statistics(values[rows], design.weights[rows], is_level=term not in names)
            if statistics["n"] and not design.is_simple:
                answered = rows[~np.isnan(values[rows])]
                statistics["std_error"] = Estimate.mean(values[answered], design.domain(answered)).std_error
            records.append({"term": term, "group": label} | statistics)
    keys = ["term"] if by is None else ["term", "group"]
    table = pd.DataFrame(records, columns=[*keys, *STATISTICS, *([] if design.is_simple else ["std_error"])])
    table.attrs.update(synthetic=is_synthetic(data), by=by, weights=weights, dropped=dict(sample.dropped))
    if labels := file_labels(data, [*names, by, weights]):
        table.attrs[LABELS] = labels
    return table


def _terms(name: str, column: "pd.Series[Any]") -> Iterator[tuple[str, Floats]]:
    """Yield a numeric column, or an indicator for each level of any other."""
    values = as_column(column, False)
    if not isinstance(values, pd.Categorical):
        if np.isinf(values).any():
            raise DataError(f"{name} has infinite values, so its mean is undefined.")
        yield name, values
        return
    levels = values.remove_unused_categories()
    if len(levels.categories) > MOST_GROUPS:
        raise DataError(
            f"{name} is not numeric, and has too many levels to list: {len(levels.categories):,}."
        )
    for code, level in enumerate(levels.categories):
        if level is not False or len(levels.categories) == 1:
            yield f"{name}[{level}]", np.where(levels.codes < 0, np.nan, levels.codes == code)


def _statistics(values: Floats, weights: Floats, is_level: bool) -> dict[str, Any]:
    answered = ~np.isnan(values)
    values = values[answered]
    n = len(values)
    if not n:
        return {"n": 0}
    weights = weights[answered]
    mean = np.average(values, weights=weights)
    if is_level:
        return {"n": n, "mean": mean}
    sd = np.sqrt(np.average((values - mean) ** 2, weights=weights) * n / (n - 1)) if n > 1 else np.nan
    order = np.argsort(values)
    # Where exactly half the weight lies on each side, the median is midway.
    middle = np.searchsorted(weights[order].cumsum() / weights.sum(), [0.5 - 1e-10, 0.5 + 1e-10])
    median = values[order[middle]].mean()
    return dict(zip(STATISTICS, (n, mean, sd, values.min(), median, values.max()), strict=True))
