"""Bounds on a treatment's effect on the amount, which need no exclusion restriction."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from pwyw_stats.estimation.nonparametric.effects import Assignment
from pwyw_stats.estimation.nonparametric.lee import Bounds, fit_bounds
from pwyw_stats.inference.intervals import critical_t
from pwyw_stats.linalg.arrays import Floats, Integers, Mask
from pwyw_stats.messages import counted, listing, require_choice
from pwyw_stats.models.design_columns import ClusterNames, DesignColumns
from pwyw_stats.models.nonparametric.experiment import Zeros, assign, expression, read_answers
from pwyw_stats.models.nonparametric.groups import Groups
from pwyw_stats.models.nonparametric.result import Result, give_warnings, standard_errors_sentence
from pwyw_stats.models.samples.builder import SampleBuilder
from pwyw_stats.models.samples.file_labels import file_labels
from pwyw_stats.phrases import Phrase, joined
from pwyw_stats.progress import working
from pwyw_stats.provenance import is_synthetic

# Trimming fewer amounts than this in a cell would make the bounds too narrow.
FEWEST_IN_A_CELL = 5
_COLUMNS = (
    *("arm", "lower_bound", "upper_bound", "conf_low", "conf_high", "p_value"),
    *("participation", "reference_participation", "trimmed_arm", "trim_share"),
)


@dataclass(frozen=True, eq=False, repr=False)
class LeeBounds(Result):
    """The result of `lee_bounds`. It is immutable and can be pickled.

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
    arms, reference
        The treatment arms, and the reference arm with which they are compared.
    """

    arms: tuple[Any, ...]
    reference: Any
    _bounds: tuple[Bounds, ...]
    _sample_counts: dict[str, int]

    def tidy(self, level: float = 0.95) -> pd.DataFrame:
        """Return the lower and upper bound of each arm, each with its own confidence interval.

        Parameters
        ----------
        level : float
            The confidence level of the intervals. `effects` has the interval for the effect itself.

        Returns
        -------
        DataFrame
            `arm`, `term` ("lower" or "upper"), `estimate`, `std_error`, `conf_low` and `conf_high`.
        """
        rows: list[tuple[Any, ...]] = []
        for arm, bounds in zip(self.arms, self._bounds, strict=True):
            critical = float(critical_t(level, bounds.df))
            low, high = bounds.values + np.outer([-critical, critical], bounds.std_errors)
            rows += zip(
                (arm, arm), ("lower", "upper"), bounds.values, bounds.std_errors, low, high, strict=True
            )
        columns = ["arm", "term", "estimate", "std_error", "conf_low", "conf_high"]
        return self._marked(pd.DataFrame(rows, columns=columns))

    def effects(self, level: float = 0.95) -> pd.DataFrame:
        """Return a row for each arm, with the Imbens-Manski confidence interval for its effect.

        Parameters
        ----------
        level : float
            The confidence level of the interval.

        Returns
        -------
        DataFrame
            `arm`, `lower_bound`, `upper_bound`, `conf_low`, `conf_high`, and the `p_value` of no effect; the
            `participation` of the arm and the `reference_participation`; the `trimmed_arm`, which is the
            one with higher participation, and the share that is trimmed from it, `trim_share`.
        """
        return self._marked(bounds_table(self.arms, self.reference, self._bounds, level))

    def glance(self, level: float = 0.95) -> "pd.Series[Any]":
        """Return the counts of rows and, in a study of two arms, the one row of `effects`.

        Parameters
        ----------
        level : float
            The confidence level of the interval for the effect.

        Returns
        -------
        Series
            `n_selected` counts the amounts, and `n_selection_only` the participants without one.
        """
        effects = self.effects(level).to_dict("records")
        row: dict[Any, Any] = effects[0] if len(effects) == 1 else {}
        row |= {"reference": self.reference, **self._sample_counts, **self._counts()}
        return pd.Series(row, dtype=object)

    def _tables(self) -> Iterator[tuple[str, pd.DataFrame]]:
        effects = self.effects()
        yield (
            "Bounds on the effect, with the 95% confidence interval of Imbens and Manski:",
            effects.loc[:, :"p_value"],
        )
        yield "Each bound, with its own 95% confidence interval:", self.tidy()
        yield "Trimming:", effects.filter(regex="arm|participation|trim")


def lee_bounds(
    data: pd.DataFrame,
    outcome: str,
    treatment: str,
    selection: str,
    *,
    reference: object = None,
    blocks: str | None = None,
    by: str | None = None,
    selected: object = None,
    zeros: Zeros = None,
    outcome_scale: Literal["level"] | None = None,
    incomplete: Literal["keep", "drop"] = "keep",
    weights: str | None = None,
    frequency: str | None = None,
    cluster: ClusterNames = None,
    strata: str | None = None,
) -> LeeBounds:
    """Estimate Lee bounds on a treatment effect, under attrition or sample selection.

    The bounds apply to respondents who would take part in either arm. The arm with higher participation is
    trimmed by its excess share, from the top for one bound and from the bottom for the other. The treatment
    must be assigned at random, and must move everyone's participation in the same direction.
    The bounds are those of Lee (2009), and the interval for the effect is that of Imbens and Manski (2004).

    Parameters
    ----------
    data : DataFrame
        One row per person, whether or not they took part.
    outcome : str
        A column, or an expression such as "log(paid)". It is read for participants only.
    treatment : str
        The column of arms, of which there may be up to 50.
    selection : str
        The column that says who took part, or a condition such as "paid > 0".
    reference : optional
        The arm that the others are compared with. The default is the first in sorted order.
    blocks : str, optional
        The column of blocks or matched pairs within which the arms were assigned. Each person is weighted
        by the inverse of their arm's share of the block.
    by : str, optional
        A column of at most 50 groups, fixed before the treatment. Trimming within each tightens the bounds.
    selected : optional
        The answer that means taking part. Not needed for 0/1, true/false or yes/no.
    zeros : {"drop", "unselected"}, optional
        Either value omits offers of zero, which is required for a log outcome. The bounds then apply to
        respondents who would pay more than zero in either arm.
    outcome_scale : {"level"}, optional
        Declares that negative values such as -99 are real amounts, and not codes for no answer.
    incomplete : {"keep", "drop"}
        Whether participants without an amount still count towards their arm's participation.
    weights : str, optional
        A column of sampling weights. Their scale does not matter.
    frequency : str, optional
        A column that says how many people gave each row's answers.
    cluster : str or list of str, optional
        A column of cluster labels, or two columns for two-way clusters.
    strata : str, optional
        A column of the strata within which the sample was drawn. Strata of the assignment are `blocks`.

    Returns
    -------
    LeeBounds
        With `tidy()` for the bounds, `effects()` for the interval of each effect, `glance()` and `summary()`.

    Raises
    ------
    DataError
        If the outcome is undefined for a participant. The message names the rows.
    NotEstimableError
        If there is one arm, or an arm has too few amounts or clusters.

    See Also
    --------
    treatment_effects

    Examples
    --------
    >>> import pwyw_stats as pw
    >>> data = pw.synthetic_respondents()
    >>> data["arm"] = data.index % 2  # a placebo
    >>> bounds = pw.lee_bounds(data, "log(M_Q2_1)", "arm", "M_Q2", selected=2)
    >>> bounds.effects().loc[:, :"p_value"].round(3)
       arm  lower_bound  upper_bound  conf_low  conf_high  p_value
    0    1       -0.052       -0.052     -0.18      0.075     0.42
    """
    design = DesignColumns(weights, cluster, frequency, strata)
    data = design.expanded(data)
    sample = SampleBuilder.from_frame(data, design, treatment=treatment, by=by)
    require_choice("incomplete", incomplete, ("keep", "drop"))
    require_choice("outcome_scale", outcome_scale, (None, "level"))
    selection = expression(data, selection, "selection").code
    answers = read_answers(data, sample, outcome, selection, selected, zeros, outcome_scale)
    if incomplete == "drop":
        answers.drop_blanks(sample)
    labels, assignment = assign(data, sample, treatment, reference, blocks=blocks)
    # Who offers zero is no accident, so they must count in the share that is trimmed under either policy.
    joins = (answers.joins & ~answers.zero)[sample.used]
    y = answers.y[sample.used]
    observed = ~np.isnan(y)
    cells = Groups.read(data, by, sample.used)
    if fault := next(_too_few_amounts(assignment, cells, observed), None):
        raise sample.not_estimable(fault)
    with working("Estimating the bounds"):
        bounds = arm_bounds(assignment, y, joins, cells.codes)

    counts = {
        "n_selected": int(observed.sum()),
        "n_nonselected": int((~joins).sum()),
        "n_selection_only": int((joins & ~observed).sum()),
    }
    if assignment.design.is_clustered:
        counts["n_clusters"] = assignment.design.n_clusters
    description = joined(
        [
            Phrase(
                "Lee bounds on the effect on {outcome}, relative to {reference}, for respondents who would "
                "take part in either arm.",
                outcome=outcome,
                reference=assignment.names[0],
            ),
            "" if by is None else Phrase("The sample is trimmed within each value of {column}.", column=by),
            "" if blocks is None else Phrase("Arms were assigned within blocks of {column}.", column=blocks),
            standard_errors_sentence(sample.design_columns, any(arm.jackknifed for arm in bounds)),
        ]
    )
    cautions = tuple(answers.cautions(sample, "unselected"))
    account = len(data), tuple(sample.dropped), cautions, is_synthetic(data)
    from_file = file_labels(data, (), arms=treatment)
    result = LeeBounds(description, *account, labels[1:], labels[0], bounds, counts, file_labels=from_file)
    give_warnings(result)
    return result


def arm_bounds(assignment: Assignment, y: Floats, joins: Mask, cells: Integers) -> tuple[Bounds, ...]:
    """Bound the effect of each arm against the reference arm."""
    bounds = []
    for arm in range(1, len(assignment.names)):
        treated = assignment.arms == arm
        rows = treated | (assignment.arms == 0)
        design = replace(assignment.design, weights=assignment.weights).domain(rows)
        blocks = None if assignment.blocks is None else assignment.blocks[rows]
        bounds.append(fit_bounds(y[rows], treated[rows], joins[rows], design, cells[rows], blocks))
    return tuple(bounds)


def bounds_table(
    arms: tuple[Any, ...], reference: object, all_bounds: tuple[Bounds, ...], level: float
) -> pd.DataFrame:
    """Return the table that `LeeBounds.effects` describes."""
    rows = []
    for arm, bounds in zip(arms, all_bounds, strict=True):
        trimmed_arm = reference if bounds.trimmed[0] > bounds.trimmed[1] else arm
        trimming = *bounds.rates[::-1], trimmed_arm, bounds.trimmed.max()
        rows.append((arm, *bounds.values, *bounds.interval(level), bounds.p_value, *trimming))
    return pd.DataFrame(rows, columns=_COLUMNS)


def _too_few_amounts(assignment: Assignment, cells: Groups, observed: Mask) -> Iterator[str]:
    """Yield each reason why an arm has too few amounts to be trimmed."""
    for arm, name in enumerate(assignment.names):
        rows = observed & (assignment.arms == arm)
        if rows.sum() < 2:
            yield f"The arm with {name} has {counted(int(rows.sum()), 'amount')}, but at least 2 are needed."
        if assignment.design.count_units(rows) == 1:
            yield f"Every amount in the arm with {name} comes from one cluster."
        counts = np.bincount(cells.codes[rows], minlength=len(cells.labels))
        thin = [cells.named(int(cell)) for cell in np.flatnonzero(counts < FEWEST_IN_A_CELL)]
        if thin and cells.name is not None:
            yield (
                f"The arm with {name} has fewer than {FEWEST_IN_A_CELL} amounts where {listing(thin)}. "
                "Merge such groups with others, or do not trim within groups."
            )
