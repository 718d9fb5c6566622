"""The blocks within which arms were assigned: those that are stated, or evident among the covariates."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from pwyw_stats.estimation.nonparametric.effects import Assignment
from pwyw_stats.inference.grouping import crossed, first_rows, group_totals, is_nested, selection, table_of
from pwyw_stats.linalg.arrays import Floats, Integers
from pwyw_stats.messages import listing
from pwyw_stats.models.formulas.columns import Columns, as_column, find_column
from pwyw_stats.models.formulas.design import FormulaDesign
from pwyw_stats.models.samples.builder import SampleBuilder
from pwyw_stats.phrases import Phrase, joined

# Arms were assigned within a covariate's levels if their shares are this unlikely to differ so much,
# or so little.
_TOO_UNEQUAL = 0.05
_TOO_EQUAL = 1e-4
_MOST_NAMED = 6
_FIRST_ROWS = 200


def with_stated_blocks(
    assignment: Assignment, data: pd.DataFrame, sample: SampleBuilder, name: str
) -> Assignment:
    """Take the blocks from a column. Raise an error that names any block that lacks an arm."""
    columns = {name: as_column(find_column(data, name), False)[selection(sample.used)]}
    blocks = pd.factorize(columns[name], sort=True)[0]
    if fault := _lacking_arms(assignment, blocks, columns):
        advice = Phrase("Every block needs every arm. Drop such blocks, or merge them with similar ones.")
        raise sample.not_estimable(joined([fault, advice]))
    return replace(assignment, blocks=blocks, block_names=(name,))


def with_evident_blocks(assignment: Assignment, design: FormulaDesign) -> Assignment:
    """Take as blocks the categorical covariates whose levels the assignment evidently followed.

    A regression on block dummies alone would give most weight to the blocks with the most even split
    (Angrist 1998), and miss the average effect.
    """
    blocks = assignment.block_codes
    names: list[str] = []
    reads = design.columns_by_term[int(design.formula.intercept) :]
    candidates = dict(_categories(assignment.covariates, reads))
    while followed := [key for key, levels in candidates.items() if _follows(assignment, blocks, levels)]:
        blocks = crossed(blocks, candidates.pop(followed[0]))
        names += followed[0]
    if not names:
        return assignment
    # Levels that lack an arm join the block whose split is most like theirs. Their dummies remain covariates.
    counts = table_of(blocks, assignment.arms)
    complete = np.flatnonzero(counts.all(axis=1))
    if len(complete) < 2:
        return assignment
    shares = counts / counts.sum(axis=1, keepdims=True)
    merged = np.array([complete[np.argmax(shares[complete] @ split)] for split in shares])
    merged[complete] = complete
    columns = {name: design.training[name] for name in names}
    fault = _lacking_arms(assignment, blocks, columns)
    consequence = Phrase("The effects of this arm do not apply to the respondents in such blocks.")
    return replace(
        assignment,
        blocks=np.searchsorted(complete, merged)[blocks],
        block_names=tuple(columns),
        blocks_are_covariates=True,
        cautions=(joined([fault, consequence]),) if fault else (),
    )


def _lacking_arms(assignment: Assignment, blocks: Integers, columns: Columns) -> str:
    """Return a sentence that names the blocks without some arm, by their values in `columns`, if any."""
    counts = table_of(blocks, assignment.arms)
    for arm, is_lacking in zip(assignment.names, (counts == 0).T, strict=True):
        if is_lacking.any():
            rows = first_rows(blocks)[is_lacking]
            labels = zip(*(map(_label, column[rows].tolist()) for column in columns.values()), strict=True)
            return Phrase(
                "No respondent has {arm} in the blocks where {column} is {values}.",
                arm=arm,
                column="/".join(columns),
                values=listing(map("/".join, labels), _MOST_NAMED),
            )
    return ""


def _label(value: object) -> str:
    return repr(int(value) if isinstance(value, float) and value.is_integer() else value)


def _categories(
    covariates: Floats, reads: Sequence[tuple[str, ...]]
) -> Iterator[tuple[tuple[str, ...], Integers]]:
    """Yield each set of data columns that has a coefficient for every level, with each row's level."""
    for names in dict.fromkeys(reads):
        columns = [
            column for column, read in zip(covariates.T, reads, strict=True) if set(read) <= set(names)
        ]
        # Rows that differ have different sums, since the multipliers are random.
        multipliers = np.random.default_rng(0).random(len(columns))
        # The first rows are enough to rule out most numbers, which saves over half the time of a long sample.
        for rows in (slice(_FIRST_ROWS), slice(None)):
            sums = sum(column[rows] * factor for column, factor in zip(columns, multipliers, strict=True))
            levels, values = pd.factorize(np.asarray(sums), sort=True)
            if len(values) > len(columns) + 1:
                break
        else:
            yield names, levels


def _follows(assignment: Assignment, blocks: Integers, levels: Integers) -> bool:
    """Test, by Pearson's chi-square, whether arms were assigned within `levels`, given the `blocks`."""
    finer = crossed(blocks, levels)
    share_of_unit = 1 / group_totals(np.ones(len(blocks)), assignment.units)
    observed = table_of(finer, assignment.arms, share_of_unit)
    coarse = table_of(blocks, assignment.arms, share_of_unit)
    parents = blocks[first_rows(finer)]
    expected = (coarse / coarse.sum(axis=1, keepdims=True))[parents] * observed.sum(axis=1, keepdims=True)
    df = (np.bincount(parents) - 1) @ (np.count_nonzero(coarse, axis=1) - 1)
    if not df:
        return False
    p_value = chdtrc(df, np.sum((observed - expected) ** 2 / np.where(expected, expected, 1)))
    # A covariate that varies within assigned clusters is balanced without any blocking.
    splits_units = not is_nested(assignment.units, levels)
    return bool(p_value < _TOO_UNEQUAL or (p_value > 1 - _TOO_EQUAL and df > 2 and not splits_units))
