"""The section that opens an experiment's report: its effects, and whether the runs reproduce them."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from functools import partial

import pandas as pd

from pwyw_stats.agreement.pricing.product_demand import HUMANS
from pwyw_stats.agreement.treatments.effects import DIFFERENT, SAME, TOO_NOISY
from pwyw_stats.agreement.treatments.experiments import (
    NOT_ESTIMABLE,
    UNCERTAINTY_COLUMNS,
    human_effects,
    human_shares_test,
)
from pwyw_stats.errors import NotEstimableError, PwywError
from pwyw_stats.inference.joint import JointTest
from pwyw_stats.messages import counted, listing
from pwyw_stats.models.nonparametric.analysis import AMOUNT
from pwyw_stats.models.nonparametric.treatment_result import TreatmentEffects
from pwyw_stats.phrases import Phrase, joined
from pwyw_stats.reporting.figures.effects import effects_plot
from pwyw_stats.reporting.labels import term_label
from pwyw_stats.reporting.report.contents import NamedFigure, NamedTable, ReportSection
from pwyw_stats.reporting.report.sections.comparisons import add_factorial, add_subgroups
from pwyw_stats.reporting.report.sections.effect_names import EffectNames, by_scenario, named_rows
from pwyw_stats.reporting.report.sections.effect_tables import (
    NOT_CAUSAL,
    agreement_table,
    balance_table,
    human_table,
    joint_balance,
    share_gaps,
)
from pwyw_stats.reporting.report.tabulation import stacked
from pwyw_stats.reporting.report.wording import (
    CI_NOTE,
    TidyRow,
    about,
    currency_notes,
    quoted,
    split_sentences,
)
from pwyw_stats.reporting.tables import numbers
from pwyw_stats.survey.preparation import Survey
from pwyw_stats.survey.study.description import Study

_LEE_BOUNDS = Phrase("Lee's bounds contain the effect on the respondents who would pay in either arm.")
_BOUNDS_NOTE = joined([NOT_CAUSAL, _LEE_BOUNDS])
_CHOICE_METHOD = Phrase(
    "For a choice, the outcomes are the shares of the options, and Holm's method adjusts for their number. "
    "The joint test that no share changes is a Wald F test. It is a Bonferroni test where the t "
    "approximation is not reliable."
)
_VERDICTS = {
    SAME: "The two effects are the same within the margin of agreement.",
    DIFFERENT: "The difference between the two effects is statistically significant.",
    TOO_NOISY: "The data do not show whether the two effects are the same.",
}


def effects_section(survey: Survey, compared: pd.DataFrame, simulated_by: str = "") -> ReportSection:
    """Report the effect of each scenario's treatment, beside the runs' effects in `compared`.

    `compared` is `Scores.effects`, or empty. In a pilot, `survey` has the answers of run `simulated_by`.
    """
    study = survey.study
    section = ReportSection(Phrase("Treatment effects"))
    treatments = {name: each for name in study.scenarios if (each := study.treatment_of(name))}
    results = {}
    share_tests = {}
    for name, treatment in treatments.items():
        try:
            results[name] = human_effects(survey, treatment, name)
            if study.scenarios[name].choice:
                share_tests[name] = human_shares_test(survey, treatment, name)
        except NotEstimableError as reason:
            refusal = Phrase("The effects are not estimable.")
            section.findings.append(about(study.scenario_label(name), refusal, reason.message))
        except PwywError as error:
            raise type(error)(f"The treatment's effect on {name}: {error}") from None
    if study.treatment and not study.scenarios:
        section.findings.append(
            Phrase("No treatment effect is estimated, because the study has no scenario to name the outcome.")
        )
    section.cautions.extend(section.findings)
    if not results:
        return section

    humans = by_scenario(study, {name: result.tidy() for name, result in results.items()})
    bounds = stacked({name: result.bounds() for name, result in results.items()}, "scenario")
    balance = stacked({name: result.balance() for name, result in results.items()}, "scenario")
    joint = {name: result.glance().get("balance_p_value", math.nan) for name, result in results.items()}
    balance["joint_p_value"] = balance.scenario.map(joint)
    humans["reference"] = [results[name].reference for name in humans.scenario]
    references = {
        name: EffectNames.of(study, name).quoted_arm(each.reference) for name, each in results.items()
    }
    against, *other_references = dict.fromkeys(references.values())
    cautions = list(dict.fromkeys(_cautions(survey, results)))
    about_shares = [_about_shares(study, name, test) for name, test in share_tests.items()]
    notes = [
        f"The effects are estimated by least squares. {CI_NOTE}",
        *_adjustments(study, results),
        *_std_error_notes(study, results),
    ]
    notes += about_shares
    if any(study.scenarios[name].amount for name in results):
        notes += currency_notes(study)
    if other_references:
        against = listing(
            (
                Phrase("{arm} in {scenario}", arm=arm, scenario=quoted(study.scenario_label(name)))
                for name, arm in references.items()
            ),
            50,
        )
    whose = f"in the run {quoted(simulated_by)}" if simulated_by else "among the humans"
    title = f"Treatment effects {whose}, compared with {against}"
    caption = f"{title}, with 95% confidence intervals."
    if len(bounds):
        notes.append(_BOUNDS_NOTE)
        caption += " Grey bars are Lee's bounds."
    if len(compared):
        caption += (
            " Green bars show the margin of agreement around the human effect. The verdict depends on the "
            "confidence interval of the difference between the two effects, which is in the table."
        )
    draw = partial(effects_plot, _plotted(study, humans, compared, simulated_by))
    table = human_table(study, humans, bounds, title, notes + cautions)
    section.parts.append(NamedFigure("treatment_effects", caption, draw))
    section.parts.append(NamedTable("treatment_effects", table))
    if len(compared):
        section.parts.append(NamedTable("effect_agreement", agreement_table(study, compared)))
    if len(balance):
        section.parts.append(NamedTable("treatment_balance", balance_table(study, balance), folded=True))
    for name, p_value in joint.items():
        if p_value < 0.05:
            warning = Phrase("The arms may not be comparable.")
            section.cautions.append(joined([joint_balance(study, name, p_value), warning]))
    unbalanced = balance.term[balance.p_adjusted < 0.05].unique()
    if len(unbalanced):
        terms = listing((quoted(term_label(term, study.labels())) for term in unbalanced), 50)
        section.cautions.append(
            Phrase("The arms differ in {terms} by more than random assignment explains.", terms=terms)
        )
    section.numbers.update(
        treatment_effects=humans, lee_bounds=bounds, treatment_balance=balance, effect_agreement=compared
    )
    if share_tests:
        section.numbers["share_tests"] = pd.DataFrame(
            {"scenario": name, **test._asdict()} for name, test in share_tests.items()
        )
    section.findings.extend(
        [*_findings(study, humans, compared), *about_shares, *share_gaps(study, compared)]
    )
    section.methods.append(joined(_methods(study, results, against, compared)))
    section.cautions.extend(cautions)
    add_factorial(section, study, results)
    add_subgroups(section, survey, results)
    return section


def _std_error_notes(study: Study, results: Mapping[str, TreatmentEffects]) -> list[str]:
    """Return the distinct sentences in which the results describe their blocks, tests and standard errors.

    A sentence that does not hold for all scenarios names those for which it does.
    """
    scenarios = defaultdict(list)
    for name, result in results.items():
        for sentence in split_sentences(result.description)[1:]:
            # The covariates have a sentence of their own, with the study's labels.
            if "terms" not in getattr(sentence, "fields", ()):
                scenarios[sentence].append(study.scenario_label(name))
    return [
        sentence if len(labels) == len(results) else about(listing(labels, 50), sentence)
        for sentence, labels in scenarios.items()
    ]


def _adjustments(study: Study, scenarios: Collection[str]) -> Iterator[str]:
    """Yield a sentence for each set of covariates, with their scenarios if these are not all."""
    labels = study.labels()
    adjusted = defaultdict(list)
    for name in scenarios:
        if covariates := EffectNames.of(study, name).treatment.covariates:
            terms = listing((quoted(term_label(term, labels)) for term in covariates), 50)
            adjusted[terms].append(study.scenario_label(name))
    for terms, titles in adjusted.items():
        sentence = Phrase("The regression controls for {terms}.", terms=terms)
        yield about(listing(titles, 50), sentence) if len(titles) < len(scenarios) else sentence


def _methods(
    study: Study, results: Mapping[str, TreatmentEffects], against: str, compared: pd.DataFrame
) -> Iterator[str]:
    labels = study.labels()
    designs = defaultdict(list)
    for name, result in results.items():
        designs[result.treatments].append(study.scenario_label(name))
    for items, scenarios in designs.items():
        factors = listing(quoted(labels[item]) for item in items)
        scope = listing(scenarios, 50) if len(designs) > 1 else ""
        if items[1:]:
            design = Phrase(
                "The design is factorial in {factors}. Each combination of their levels is an arm.",
                factors=factors,
            )
            yield about(scope, design)
        elif scope:
            yield about(
                scope, Phrase("Each respondent was assigned to one level of {factor}.", factor=factors)
            )
    yield Phrase(
        "Each treatment effect is the difference between an arm and {reference}, estimated by least squares.",
        reference=against,
    )
    yield from _adjustments(study, results)
    yield from _std_error_notes(study, results)
    if any(result.arms[1:] for result in results.values()):
        yield Phrase("Holm's method adjusts the p-values for the number of arms.")
    if any(study.scenarios[name].choice for name in results):
        yield _CHOICE_METHOD
    if any(len(result.balance()) for result in results.values()):
        yield Phrase("The balance of the arms is tested for each variable, and jointly for all of them.")
    if any(len(result.bounds()) for result in results.values()):
        yield _BOUNDS_NOTE
    if len(compared):
        yield Phrase(
            "Human and simulated effects are compared among the respondents who have both answers. The "
            "standard error of the difference allows for the pairing of each respondent with a twin."
        )


def _cautions(survey: Survey, results: Mapping[str, TreatmentEffects]) -> Iterator[str]:
    study = survey.study
    for name, result in results.items():
        yield from (about(study.scenario_label(name), caution.message) for caution in result.cautions)
    for item in (item for result in results.values() for item in result.treatments):
        choices = study.items[item].choices
        if empty := sorted(set(choices) - set(survey.data[item].dropna())):
            levels = listing(quoted(study.say(choices[code])) for code in empty)
            yield Phrase("Nobody is in {arms}, which is left out.", arms=levels)
    for name in results:
        scenario = study.scenarios[name]
        policy = getattr(study.family(scenario.model), "zeros", None) if scenario.model else None
        if policy == "unselected" and scenario.amount and (survey.data[scenario.amount] == 0).any():
            caution = Phrase(
                "An offer of zero counts as taking part in the treatment effects, but not in "
                "the model or in its estimates of willingness to pay."
            )
            yield about(study.scenario_label(name), caution)


def _plotted(study: Study, humans: pd.DataFrame, compared: pd.DataFrame, simulated_by: str) -> pd.DataFrame:
    rows = [row | {"is_human": not simulated_by, "run": simulated_by} for row in humans.to_dict("records")]
    rows += [
        row
        | {"estimate": row["simulated"], "is_human": False}
        | {key: row[f"simulated_{key}"] for key in UNCERTAINTY_COLUMNS}
        for row in compared.to_dict("records")
        if row["verdict"] != NOT_ESTIMABLE
    ]
    for row in rows:
        names = EffectNames.of(study, str(row["scenario"]))
        source = HUMANS if row["is_human"] else f"{row['run']} (simulated)"
        label = names.source_label(row | {"run": source})
        # Rows whose labels name their arm stay together, by treatment.
        place = (names.treatment.item if len(names.arms) > 2 else "", list(names.arms).index(row["arm"]))
        row |= {"panel": names.outcome(row, "\n"), "label": label, "arm": place}
    return pd.DataFrame(rows)


def same_effect(compared: pd.DataFrame, row: TidyRow) -> pd.DataFrame:
    """Return the runs' rows for the scenario, quantity and arm of a human effect."""
    keys = ["scenario", "quantity", "arm"]
    return compared[(compared.reindex(columns=keys) == [row[key] for key in keys]).all(axis=1)]


def _about_shares(study: Study, scenario: str, test: JointTest) -> str:
    subject = f"{study.scenario_label(scenario)}: The joint test that no share changes"
    if math.isnan(test.p_value):
        return f"{subject} is not possible with these answers."
    return f"{subject} gives {numbers.p_in_words(test.p_value)}."


def _findings(study: Study, humans: pd.DataFrame, compared: pd.DataFrame) -> Iterator[str]:
    for names, row in named_rows(study, humans[humans.quantity != AMOUNT]):
        arm, reference = (names.quoted_arm(row[key]) for key in ("arm", "reference"))
        effect = f"Compared with {reference}, the effect of {arm} is {names.effect(row)}."
        about_runs = _about_runs(names, same_effect(compared, row)) if len(compared) else ""
        yield about(names.subject(row), effect, about_runs)


def _about_runs(names: EffectNames, runs: pd.DataFrame) -> str:
    if len(runs) == 1:
        row = runs.to_dict("records")[0]
        if row["verdict"] == NOT_ESTIMABLE:
            return "The simulated effect is not estimable."
        effect = names.size(row | {"std_error": row["human_std_error"]}, row["simulated"])
        return f"The simulated effect is {effect}. {_VERDICTS[row['verdict']]}"
    counts = runs.verdict.value_counts()
    verdicts = [
        f"“{verdict}” for {counted(counts[verdict], 'run')}" for verdict in _VERDICTS if verdict in counts
    ]
    return f"The verdict on the simulated effect is {listing(verdicts)}." if verdicts else ""
