"""An experiment's further comparisons: main effects and interactions, subgroups, and joint tests."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress

import pandas as pd

from pwyw_stats.agreement.treatments.experiments import human_effects
from pwyw_stats.errors import NotEstimableError
from pwyw_stats.models.nonparametric.analysis import AMOUNT
from pwyw_stats.models.nonparametric.factorial import FactorialTerm, factorial_terms
from pwyw_stats.models.nonparametric.treatment_result import SAME_IN_SUBGROUPS, TreatmentEffects
from pwyw_stats.phrases import Phrase
from pwyw_stats.reporting.labels import level_label
from pwyw_stats.reporting.report.contents import NamedTable, ReportSection
from pwyw_stats.reporting.report.sections.effect_names import EffectNames, by_scenario, named_rows
from pwyw_stats.reporting.report.sections.effect_tables import comparison_table
from pwyw_stats.reporting.report.wording import TidyRow, about, quoted
from pwyw_stats.reporting.tables import numbers
from pwyw_stats.survey.preparation import Survey
from pwyw_stats.survey.study.description import Study
from pwyw_stats.survey.study.treatment import Treatment

_FACTORIAL_METHOD = Phrase(
    "A main effect is the effect of one factor, averaged with equal weights over the levels of the others. "
    "An interaction is the change in one factor's effect when another factor changes."
)


def add_factorial(section: ReportSection, study: Study, results: Mapping[str, TreatmentEffects]) -> None:
    """Add the main effects and interactions of each factorial scenario in which every cell has answers."""
    frames = {}
    labels: dict[tuple[str, str], str] = {}
    for name, result in results.items():
        if not result.cells:
            continue
        # The result's own caution names any empty cell.
        with suppress(NotEstimableError):
            frames[name] = result.factorial()
            terms = factorial_terms(result.treatments, list(result.cells.values()))
            labels |= {(name, term.name): _term_label(study, term) for term in terms}
    if not frames:
        return
    effects = by_scenario(study, frames)
    caption = "Main effects and interactions"
    table = comparison_table(
        study, effects, lambda row: labels[row["scenario"], row["term"]], caption, [_FACTORIAL_METHOD]
    )
    section.parts.append(NamedTable("factorial_effects", table))
    section.numbers["factorial_effects"] = effects
    section.methods.append(_FACTORIAL_METHOD)
    for names, row in named_rows(study, effects[effects.quantity != AMOUNT].dropna(subset="std_error")):
        term = labels[row["scenario"], row["term"]]
        section.findings.append(
            about(names.subject(row), f"The {row['kind']} of {term} is {names.effect(row)}.")
        )


def _term_label(study: Study, term: FactorialTerm) -> str:
    labels = study.labels()
    return " × ".join(
        f"“{labels[f'{factor}={new}']}” vs. “{labels[f'{factor}={old}']}”"
        for factor, (new, old) in term.changes.items()
    )


def add_subgroups(section: ReportSection, survey: Survey, scenarios: Iterable[str]) -> None:
    """Add the effects in each subgroup, their differences, and the test that they are equal."""
    groups: dict[str, dict[str, Treatment]] = defaultdict(dict)
    for name in scenarios:
        treatment = survey.study.treatment_of(name)
        if treatment and treatment.by:
            groups[treatment.by][name] = treatment
    for number, (by, treatments) in enumerate(groups.items(), 1):
        _add_subgroups_by(section, survey, by, treatments, f"_{number}" if number > 1 else "")


def _add_subgroups_by(
    section: ReportSection, survey: Survey, by: str, treatments: Mapping[str, Treatment], suffix: str
) -> None:
    """Add the tables of one column of subgroups, whose file names end in `suffix`."""
    study = survey.study
    labels = study.labels()
    title = labels.get(by, by)
    results = {}
    for name, treatment in treatments.items():
        label = Phrase(
            "{scenario}, by {variable}", scenario=study.scenario_label(name), variable=quoted(title)
        )
        try:
            results[name] = human_effects(survey, treatment, name, by)
        except NotEstimableError as reason:
            section.cautions.append(about(label, Phrase("The effects are not estimable."), reason.message))
            continue
        said = " ".join(section.cautions)
        section.cautions.extend(
            about(label, each.message) for each in results[name].cautions if each.message not in said
        )
    if not results:
        return

    def of_all(table: Callable[[TreatmentEffects], pd.DataFrame]) -> pd.DataFrame:
        frames = {name: table(result).rename(columns={by: "subgroup"}) for name, result in results.items()}
        return by_scenario(study, frames)

    def row_label(row: TidyRow) -> str:
        versus = f" minus {level_label(by, row['versus'], labels)}" if "versus" in row else ""
        arm = EffectNames.of(study, row["scenario"]).arm(row["arm"])
        return f"{level_label(by, row['subgroup'], labels)}{versus}: {arm}"

    effects = of_all(TreatmentEffects.tidy)
    differences = of_all(TreatmentEffects.subgroup_differences)
    tests = of_all(TreatmentEffects.joint_tests)
    tests = tests[tests.hypothesis == SAME_IN_SUBGROUPS].drop(columns="subgroup")
    verdicts = list(_subgroup_findings(study, tests, title))
    for stem, frame, caption in (
        (f"subgroup_effects{suffix}", effects, f"Treatment effects by {quoted(title)}"),
        (
            f"subgroup_differences{suffix}",
            differences,
            f"Differences in the treatment effects by {quoted(title)}",
        ),
    ):
        is_folded = frame is differences
        section.parts.append(
            NamedTable(stem, comparison_table(study, frame, row_label, caption, verdicts), is_folded)
        )
        section.numbers[stem] = frame
    section.numbers[f"subgroup_tests{suffix}"] = tests
    section.findings.extend(verdicts)
    section.methods.append(
        Phrase(
            "We also estimated the effects within each level of {by}, and used a Wald test of their "
            "equality. The subgroups were not assigned at random, so a difference between them need not be "
            "caused by {by}.",
            by=quoted(title),
        )
    )


def _subgroup_findings(study: Study, tests: pd.DataFrame, title: str) -> Iterator[str]:
    for names, row in named_rows(study, tests[tests.quantity != AMOUNT].dropna(subset="p_value")):
        verdict = "is" if row["p_value"] < 0.05 else "is not"
        p = numbers.p_in_words(row["p_value"])
        sentence = f"The difference in the effects by “{title}” {verdict} statistically significant ({p})."
        yield about(names.subject(row), sentence)
