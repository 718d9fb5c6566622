"""The tables of an experiment's effects."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

import pandas as pd

from pwyw_stats.agreement.treatments.choices import option_codes
from pwyw_stats.agreement.treatments.effects import SAME, TOO_NOISY
from pwyw_stats.agreement.treatments.experiments import NOT_ESTIMABLE, SIDES
from pwyw_stats.messages import listing
from pwyw_stats.models.nonparametric.analysis import AMOUNT, MEAN, PARTICIPATION, REVENUE
from pwyw_stats.phrases import Phrase
from pwyw_stats.reporting.labels import term_label
from pwyw_stats.reporting.report.sections.effect_names import (
    HOLM_NOTE,
    PERCENT_NOTE,
    EffectNames,
    effect_decimals,
    named_rows,
    percent_row,
)
from pwyw_stats.reporting.report.tabulation import block_table
from pwyw_stats.reporting.report.wording import CI_NOTE, IN_BRACKETS, TidyRow, about, quoted
from pwyw_stats.reporting.tables import numbers
from pwyw_stats.reporting.tables.description import Cell, Description, Row
from pwyw_stats.survey.study.description import Study

NOT_CAUSAL = Phrase(
    "A treatment can change who pays, so a difference in the amount among payers is not a causal effect."
)
_P_COLUMNS = {"p_value": "p", "p_adjusted": "Adjusted p"}
_VERDICT_NOTES = (
    f"{IN_BRACKETS} The effects use the respondents who have both a human and a simulated answer. The "
    "difference is the simulated effect minus the human effect, paired by respondent. The ratio is the "
    "simulated effect divided by the human effect, with Fieller's interval.",
    "The margin of agreement is the largest difference that is treated as unimportant. The verdict is “the "
    "same” if the confidence interval of the difference lies within the margin, and the simulated effect is "
    "also shown to be of about the human size. Otherwise it is “different” if the difference is "
    f"statistically significant, and “{TOO_NOISY}” if it is not.",
)


def human_table(
    study: Study, humans: pd.DataFrame, bounds: pd.DataFrame, caption: str, notes: list[str]
) -> Description:
    has_arms = humans.groupby("scenario").arm.nunique().max() > 1
    is_adjusted = has_arms or any(study.scenarios[name].choice for name in humans.scenario)
    p_columns = _P_COLUMNS if is_adjusted else {"p_value": "p"}
    headings = ("Effect", "95% CI", *p_columns.values(), "Mean of the reference arm", "N")
    lee_bounds = bounds.set_index(["scenario", "arm"]).to_dict("index")
    blocks: dict[str, list[Row]] = defaultdict(list)
    for names, row in named_rows(study, humans):
        decimals = effect_decimals(row, row["std_error"])
        further = numbers.number(row["reference_mean"], decimals), numbers.number(row["n"], 0)
        blocks[names.outcome(row)] += _effect_rows(names, row, names.arm(row["arm"]), p_columns, further)
        if names.is_logged(row):
            notes = [*notes, PERCENT_NOTE]
        if row["quantity"] == AMOUNT:
            lee = lee_bounds[row["scenario"], row["arm"]]
            span = " to ".join(numbers.fixed(lee[key], decimals) for key in ("lower_bound", "upper_bound"))
            interval = numbers.interval(lee["conf_low"], lee["conf_high"], decimals)
            lee_cells = (Cell(span), interval, numbers.p_value(lee["p_value"], 3))
            blanks = (Cell(),) * (len(headings) - len(lee_cells))
            blocks[names.outcome(row)].append(Row("Lee's bounds", lee_cells + blanks))
    notes = [*notes, HOLM_NOTE] if is_adjusted else notes
    return block_table(caption, [headings], blocks, list(dict.fromkeys(notes)))


def comparison_table(
    study: Study, effects: pd.DataFrame, label: Callable[[TidyRow], str], caption: str, notes: list[str]
) -> Description:
    """Tabulate main effects and interactions, or effects in subgroups, each under its `label`."""
    blocks: dict[str, list[Row]] = defaultdict(list)
    caveats: list[str] = [NOT_CAUSAL] if (effects.quantity == AMOUNT).any() else []
    for names, row in named_rows(study, effects):
        blocks[names.outcome(row)] += _effect_rows(names, row, label(row), _P_COLUMNS)
    if any(names.is_logged(row) for names, row in named_rows(study, effects)):
        caveats.append(PERCENT_NOTE)
    headings = ("Effect", "95% CI", *_P_COLUMNS.values())
    return block_table(caption, [headings], blocks, [CI_NOTE, HOLM_NOTE, *notes, *caveats])


def _effect_rows(
    names: EffectNames, row: TidyRow, label: str, p_columns: Iterable[str], further: Iterable[Cell] = ()
) -> Iterator[Row]:
    """Yield the row of an effect, and for an effect on a log also its row in percent."""
    decimals = effect_decimals(row, row["std_error"])
    cells = (
        numbers.number(row["estimate"], decimals),
        numbers.interval(row["conf_low"], row["conf_high"], decimals),
        *(numbers.p_value(row[key], 3) for key in p_columns),
        *further,
    )
    yield Row(label, cells)
    if names.is_logged(row):
        yield percent_row(row, len(cells))


def agreement_table(study: Study, compared: pd.DataFrame) -> Description:
    headings = ("Human", "Simulated", "Difference", "Ratio", "Margin", "N", "Verdict")
    order = [
        (name, quantity)
        for name, scenario in study.scenarios.items()
        for quantity in ("", MEAN, PARTICIPATION, REVENUE, AMOUNT, *option_codes(study, scenario))
    ]

    def rank(named: tuple[EffectNames, TidyRow]) -> tuple[int, int]:
        names, row = named
        arms = list(names.arms)
        arm = arms.index(row["arm"]) if row["arm"] in arms else len(arms)
        return order.index((row["scenario"], row["quantity"])), arm

    blocks: dict[str, list[Row]] = defaultdict(list)
    for names, row in sorted(named_rows(study, compared), key=rank):
        blocks[names.outcome(row)] += _agreement_rows(names, row)
    reasons = [
        f"{listing(runs.unique())}: {reason}"
        for reason, runs in compared[compared.verdict == NOT_ESTIMABLE].groupby("reason").run
    ]
    groups = [(heading,) for heading in headings]
    notes = [*_VERDICT_NOTES, *share_gaps(study, compared), *reasons]
    if (compared.quantity == AMOUNT).any():
        notes.append("The human amount is among the humans who pay, and the simulated one among such twins.")
    return block_table("Human and simulated effects", groups, blocks, notes)


def _agreement_rows(names: EffectNames, row: TidyRow) -> list[Row]:
    if row["verdict"] == NOT_ESTIMABLE:
        return [Row(row["run"], (*[Cell()] * 6, numbers.NOT_ESTIMABLE))]
    decimals = effect_decimals(row, row["human_std_error"])
    estimates = (
        *(numbers.number(row[side], decimals) for side in SIDES),
        numbers.number(row["ratio"], 2),
        numbers.number(row["margin"], decimals),
        numbers.number(row["n"], 0),
        Cell("the same" if row["verdict"] == SAME else row["verdict"]),
    )
    intervals = (
        *(numbers.interval(row[f"{side}_conf_low"], row[f"{side}_conf_high"], decimals) for side in SIDES),
        numbers.interval(row["ratio_low"], row["ratio_high"], 2),
    )
    return [Row(names.source_label(row), estimates), Row("", intervals + (Cell(),) * 3)]


def balance_table(study: Study, balance: pd.DataFrame) -> Description:
    labels = study.labels()
    blocks = defaultdict(list)
    for names, row in named_rows(study, balance):
        cells = [numbers.number(row[key], 2) for key in ("mean", "reference_mean", "std_difference")]
        cells += [numbers.p_value(row[key], 3) for key in ("p_value", "p_adjusted")]
        title = f"{study.scenario_label(row['scenario'])}: {names.arm(row['arm'])}"
        blocks[title].append(Row(term_label(row["term"], labels), tuple(cells)))
    headings = ("Mean", "Reference mean", "Standardized difference", "p", "Adjusted p")
    joint = balance.groupby("scenario", sort=False).joint_p_value.first().dropna()
    notes = [HOLM_NOTE, *(joint_balance(study, str(name), p) for name, p in joint.items())]
    return block_table("Balance of the arms", [headings], blocks, notes)


def joint_balance(study: Study, scenario: str, p_value: float) -> str:
    result = Phrase("The joint test that the arms are balanced gives {p}.", p=numbers.p_in_words(p_value))
    return about(study.scenario_label(scenario), result)


def share_gaps(study: Study, compared: pd.DataFrame) -> Iterator[str]:
    """Say, for each choice and run, whether the effects on all shares may be the humans'."""
    if compared.empty:
        return
    for row in (
        compared.dropna(subset="gap_joint_p_value").drop_duplicates(["scenario", "run"]).to_dict("records")
    ):
        yield (
            f"{study.scenario_label(row['scenario'])}: The joint test that the run {quoted(row['run'])} has "
            f"the human effect on every share gives {numbers.p_in_words(row['gap_joint_p_value'])}."
        )
