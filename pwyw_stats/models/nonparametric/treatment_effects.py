"""What each arm of an experiment does to participation, revenue and the amount."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from pwyw_stats.errors import DroppedRowsWarning, FormulaError, NotEstimableError, OptionError
from pwyw_stats.estimation.nonparametric.effects import Assignment, tidy_effects
from pwyw_stats.estimation.nonparametric.randomization import InferenceChoice
from pwyw_stats.inference.estimate import Estimate
from pwyw_stats.messages import listing, require_choice
from pwyw_stats.models.design_columns import DesignColumns
from pwyw_stats.models.nonparametric.analysis import Analysis
from pwyw_stats.models.nonparametric.balance import Balance
from pwyw_stats.models.nonparametric.comparisons import QuantityEffects
from pwyw_stats.models.nonparametric.experiment import (
    Covariates,
    Terms,
    Zeros,
    assign,
    expression,
    read_answers,
)
from pwyw_stats.models.nonparametric.factorial import factorial_terms
from pwyw_stats.models.nonparametric.groups import Groups
from pwyw_stats.models.nonparametric.result import give_warnings, standard_errors_sentence
from pwyw_stats.models.nonparametric.treatment_result import RESERVED_NAMES
from pwyw_stats.models.nonparametric.treatment_result import TreatmentEffects as TreatmentEffects
from pwyw_stats.models.results.diagnostics import Caution
from pwyw_stats.models.samples.amounts import OutcomeScale
from pwyw_stats.models.samples.builder import SampleBuilder
from pwyw_stats.models.samples.file_labels import file_labels
from pwyw_stats.phrases import Phrase, joined
from pwyw_stats.provenance import is_synthetic


def treatment_effects(
    data: pd.DataFrame,
    outcome: str | Sequence[str],
    treatment: str | Sequence[str],
    selection: str | None = None,
    *,
    reference: object = None,
    blocks: str | None = None,
    by: str | None = None,
    covariates: Terms = None,
    balance: Terms = None,
    inference: InferenceChoice = "reliable",
    seed: int = 0,
    selected: object = None,
    zeros: Zeros = None,
    outcome_scale: OutcomeScale | None = None,
    weights: str | None = None,
    cluster: str | Sequence[str] | None = None,
    frequency: str | None = None,
    strata: str | None = None,
) -> TreatmentEffects:
    """Estimate average treatment effects in a randomised experiment.

    With a `selection`, it estimates the effects on participation, revenue per person and the amount among
    payers. Otherwise it estimates the effect on the mean outcome.

    Parameters
    ----------
    data : DataFrame
        One row per person, whether or not they took part.
    outcome : str or list of str
        A column, or an expression such as "log(paid)". Revenue is always in the column's own units. With
        several outcomes, each uses all respondents for whom it is observed.
    treatment : str or list of str
        The column of arms, of which there may be up to 50. Several columns make a factorial design, in which
        each combination of their levels is an arm.
    selection : str, optional
        The column that says who took part, or a condition such as "paid > 0". Without it there is one
        quantity, the "mean" of the outcome, which may then be a rating or a 0/1 answer.
    reference : optional
        The arm that the others are compared with. The default is the first in sorted order. In a factorial
        design, give a level for each treatment, as a list or a dict.
    blocks : str, optional
        The column of blocks or matched pairs within which the arms were assigned.
    by : str, optional
        A column of subgroups, fixed before the treatment. The effects are estimated within each.
    covariates : str or list of str, optional
        Terms fixed before the treatment, such as "age + C(region)". They enter each regression.
    balance : str or list of str, optional
        The terms of the balance table. The default is the covariates.
    inference : {"reliable", "permutation", "wald"}
        "reliable" uses a studentised permutation test where the t test is unreliable. "permutation" always
        uses the permutation test, and "wald" always uses the t test.
    seed : int
        The seed of the random permutations.
    selected : optional
        The answer that means taking part. Not needed for 0/1, true/false or yes/no.
    zeros : {"drop", "unselected"}, optional
        "drop" omits offers of zero from the amount among payers. "unselected" also counts them as not taking
        part. One of the two is required for a log outcome with zeros. Their revenue is zero in both cases.
    outcome_scale : {"level", "log"}, optional
        Whether the outcome column holds levels or logs. Give it if the column's name suggests a log, or if
        a value such as -99 is a real amount.
    weights, frequency, strata : str, optional
        Columns of sampling weights, of the number of people that each row stands for, and of sampling strata.
        Strata within which the arms were assigned are `blocks`.
    cluster : str or list of two str, optional
        The column of cluster labels, or two for two-way clusters.

    Returns
    -------
    TreatmentEffects
        With `tidy()`, `means()`, `contrasts()`, `factorial()`, `subgroup_differences()`, `joint_tests()`,
        `bounds()`, `balance()`, `glance()` and `summary()`. `table` and `treatment_plot` take it.

    See Also
    --------
    lee_bounds, effect_agreement

    Notes
    -----
    Each effect is from least squares on the arms and any covariates, with HC2 standard errors
    (MacKinnon and White 1985) unless there are clusters or blocks. Each block is weighted by its size.
    A treatment can change who pays, so the difference in the amount among payers need not be causal. Report
    the Lee bounds from ``bounds()`` with it. See docs/experiments.md.

    Examples
    --------
    >>> import pwyw_stats as pw
    >>> data = pw.synthetic_respondents()
    >>> data["arm"] = data.index % 2  # a placebo
    >>> effects = pw.treatment_effects(data, "M_Q2_1", "arm", "M_Q2", selected=2)
    >>> effects.tidy()[["quantity", "estimate", "std_error", "p_value"]].round(2)
                  quantity  estimate  std_error  p_value
    0        participation      0.00       0.04     1.00
    1   revenue_per_person  -1034.48    1266.23     0.41
    2  amount_among_payers  -1666.67    1518.79     0.27
    """
    outcomes = _names("outcome", outcome)
    treatments = _names("treatment", treatment)
    require_choice("outcome_scale", outcome_scale, (None, "level", "log"))
    if selection is None and (selected is not None or zeros):
        raise OptionError('selected and zeros need a selection, such as selection="paid > 0".')
    if both := [name for name in treatments if name in (*outcomes, selection)]:
        raise OptionError(f"{both[0]} is both an answer and the treatment. Name the column of assigned arms.")
    groupings = {f"treatment {name}": name for name in treatments}
    design = DesignColumns(weights, cluster, frequency, strata)
    data = design.expanded(data)
    sample = SampleBuilder.from_frame(data, design, **groupings, by=by)
    answers = {
        name: read_answers(data, sample, name, selection, selected, zeros, outcome_scale) for name in outcomes
    }
    if outcome_scale == "log" and (zeros or not all(each.response.is_column for each in answers.values())):
        raise OptionError('outcome_scale="log" is for a plain column of logs, which holds no zero offers.')
    measured = list(dict.fromkeys(name for each in answers.values() for name in each.response.columns))
    if selection is None:
        has_none = np.logical_and.reduce([each.blank for each in answers.values()])
        missing = listing(measured, alternatives=len(outcomes) == 1)
        sample.drop(has_none, Phrase("missing {columns}", columns=missing))
    controls = Covariates.read(data, covariates, "covariates")
    choices = expression(data, selection, "selection").columns if selection else ()
    _refuse_bad_controls(controls, by, blocks, {*treatments, *measured, *choices})
    labels, assignment = assign(
        data, sample, treatments, reference, controls, blocks=blocks, inference=inference, seed=seed
    )

    analysis = Analysis(
        sample, assignment, Groups.read(data, by, sample.used), selection, zeros, outcome_scale
    )
    if by is not None and len(analysis.subgroups.labels) < 2:
        raise sample.not_estimable(Phrase("{by} has only 1 value, but subgroups need two.", by=by))
    parts, cautions = analysis.of_outcomes(answers)
    cells = {}
    if treatments[1:]:
        arms = Groups.read(data, treatments, sample.used)
        cells = {label: arms.cells[arms.labels.index(label)] for label in labels}
        try:
            next(factorial_terms(treatments, list(cells.values())))
        except NotEstimableError as reason:
            cautions.append(Caution(DroppedRowsWarning, reason.message))
    matrix, terms = assignment.covariates, assignment.covariate_names
    if variables := Covariates.read(data, balance, "balance"):
        matrix, terms, _ = variables.matrix(sample)

    jackknifed = any(part.effects[0].replicates is not None for part in parts)
    unclustered = "HC2" if assignment.blocks is None else "design-based"
    description = joined(
        [
            *_methods(outcomes, controls, by, assignment, parts),
            standard_errors_sentence(sample.design_columns, jackknifed, unclustered),
        ]
    )
    counts = {
        "n_blocks": 0 if assignment.blocks is None else int(assignment.blocks.max()) + 1,
        "n_clusters": min(way.n_clusters for way in assignment.design.ways),
    }
    named = [*measured, *treatments, by]
    named += [name for each in (controls, variables) if each for name in each.formula.columns]
    result = TreatmentEffects(
        description=description,
        n_read=len(data),
        dropped=tuple(sample.dropped),
        cautions=tuple(dict.fromkeys(cautions)),
        synthetic=is_synthetic(data),
        file_labels=file_labels(data, named, arms=None if cells else treatments[0]),
        arms=labels[1:],
        reference=labels[0],
        outcomes=outcomes,
        treatments=treatments,
        by=by,
        cells=cells,
        _parts=tuple(parts),
        _balance=Balance.of(assignment, labels[1:], matrix, terms),
        _means_notes=(
            standard_errors_sentence(design, jackknifed=False, unclustered="HC2"),
            *([Phrase("Each block is weighted by its size.")] if assignment.block_names else []),
        ),
        _design_counts={name: count for name, count in counts.items() if count},
    )
    give_warnings(result)
    return result


def effects_table(
    arms: tuple[Any, ...], quantity: str, effects: Sequence[Estimate], level: float
) -> pd.DataFrame:
    """Return a row for each arm, with its effect, standard error, interval and p-value."""
    table = pd.DataFrame({"arm": arms, "quantity": quantity, **tidy_effects(effects, level)._asdict()})
    return table[["arm", "quantity", "estimate", "std_error", "conf_low", "conf_high", "p_value"]].copy()


def _methods(
    outcomes: Sequence[str],
    controls: Covariates | None,
    by: str | None,
    assignment: Assignment,
    parts: list[QuantityEffects],
) -> Iterator[Phrase]:
    """Yield the sentences that say what was estimated, and name the covariates, blocks and tests."""
    yield Phrase(
        "Effects on {outcomes}, relative to {reference}.",
        outcomes=listing(outcomes, len(outcomes)),
        reference=assignment.names[0],
    )
    if controls:
        yield Phrase("The regressions control for {terms}.", terms=controls.formula.text.partition("~ ")[2])
    if by is not None:
        yield Phrase("Effects are estimated separately for each value of {column}.", column=by)
    if assignment.block_names:
        yield Phrase(
            "Arms are compared within blocks of {columns}, each weighted by its size.",
            columns=listing(assignment.block_names),
        )
    tests = {effect.test for part in parts for effect in part.effects}
    if tests == {"permutation"}:
        yield Phrase(
            "Tests and confidence intervals come from a studentised permutation test (seed {seed}).",
            seed=assignment.seed,
        )
    elif "permutation" in tests:
        yield Phrase(
            "Where the t test is unreliable, tests and confidence intervals come from a studentised "
            "permutation test (seed {seed}).",
            seed=assignment.seed,
        )


def _names(option: str, given: object) -> tuple[str, ...]:
    """Return the one name or the several names that an option holds."""
    names = tuple(given) if isinstance(given, list | tuple) else (given,)
    if not names or not all(isinstance(name, str) for name in names) or len(set(names)) < len(names):
        raise OptionError(f"{option} must be the name of a column, or a list of different names.")
    return names


def _refuse_bad_controls(
    controls: Covariates | None, by: str | None, blocks: str | None, post_treatment: set[str]
) -> None:
    """Raise an error if the covariates, subgroups or blocks are themselves treatments or outcomes."""
    if bad_controls := sorted(post_treatment.intersection(controls.columns if controls else ())):
        raise FormulaError(
            f"A covariate must be fixed before the treatment, but {listing(bad_controls)} is not."
        )
    for name in post_treatment:
        if name in (by, blocks):
            raise OptionError(f"Subgroups and blocks must be fixed before the treatment, but {name} is not.")
    if by in RESERVED_NAMES:
        raise OptionError(f"by={by!r} is also the name of a column of the results. Rename it in the data.")
