"""The section that says, for each run that saw no human's answers, what it is good for."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from pwyw_stats.agreement.accuracy import ERROR, Key
from pwyw_stats.agreement.measure import Measure
from pwyw_stats.agreement.scoring import Scores
from pwyw_stats.errors import NotEstimableError
from pwyw_stats.messages import counted, listing
from pwyw_stats.mixed_samples.calibration import CALIBRATED_NOISE, calibrate, calibrated_noise
from pwyw_stats.mixed_samples.combining import Combination, combine, is_simple_sample
from pwyw_stats.mixed_samples.means import ASSUMPTION, FEWEST_HUMANS
from pwyw_stats.mixed_samples.outcomes import leak
from pwyw_stats.mixed_samples.savings import savings
from pwyw_stats.phrases import Phrase
from pwyw_stats.provenance import SYNTHETIC_NOTICE
from pwyw_stats.reporting.labels import term_label
from pwyw_stats.reporting.report.contents import Bullets, NamedTable, Part, ReportSection
from pwyw_stats.reporting.report.sections.effect_names import EffectNames
from pwyw_stats.reporting.report.sections.grouping import in_order, slug
from pwyw_stats.reporting.report.sections.score_findings import comparison_finding
from pwyw_stats.reporting.report.tabulation import stacked
from pwyw_stats.reporting.report.wording import IN_BRACKETS, TidyRow, about, estimate_in_words, quoted
from pwyw_stats.reporting.tables import numbers
from pwyw_stats.reporting.tables.description import Block, Cell, Description, Group, Row, simple_table
from pwyw_stats.reporting.tables.money import QUANTITIES
from pwyw_stats.runs.run import CALIBRATED, Run, run_table
from pwyw_stats.survey.preparation import Survey
from pwyw_stats.survey.study.description import Study

# Each has a metric, its name in a sentence, and the format of its value.
_NOISE_METRICS = (
    ("wasserstein", "a Wasserstein distance", ".2f"),
    (ERROR, "a mean absolute error", ",.2f"),
    ("q2", "an accuracy on the yes or no", ".0%"),
)


def calibrated_runs(survey: Survey, runs: Sequence[Run], seed: int) -> list[Run]:
    if survey.study.products:
        return []
    calibrated = []
    names = {run.name for run in runs}
    for run in _eligible(runs):
        # The verdict says so where there are too few humans.
        with suppress(NotEstimableError):
            if run.name + CALIBRATED not in names:
                calibrated.append(calibrate(survey, run, seed=seed))
    if CALIBRATED_NOISE not in names and any(run.is_calibrated for run in (*calibrated, *runs)):
        with suppress(NotEstimableError):
            calibrated.append(calibrated_noise(survey, seed))
    return calibrated


def verdicts_section(
    survey: Survey, runs: Sequence[Run], scores: Scores, reps: int, seed: int
) -> ReportSection:
    eligible = _eligible(runs)
    judged = [name for name in survey.study.scenarios if is_simple_sample(survey, name)]
    worth = savings(survey, eligible, judged)
    parts: list[Part] = []
    if refused := [run.name for run in runs if leak(run) and not run.is_calibrated]:
        parts.append(
            f"This section leaves out {counted(len(refused), 'run')} whose prompts contained the answers of "
            f"these respondents: {listing(map(quoted, refused), 3)}."
        )
    names = [run.name for run in runs]
    combined = {}
    for run in eligible:
        points = [
            comparison_finding(scores, [run.name]),
            *_savings_sentences(survey, worth[worth.run == run.name]),
            *_calibration_effects(survey, scores, runs, run),
        ]
        parts.append(Bullets(points, f"{run.name}: comparison with the baselines, and calibration"))
        for name in () if survey.study.products else survey.study.scenarios:
            surveyed = survey.surveyed(name)
            if not surveyed.any() or (~surveyed & run.present).sum() < FEWEST_HUMANS:
                continue
            label = survey.study.scenario_label(name)
            try:
                combination = combine(survey, run, name, reps=reps, seed=seed)
            except NotEstimableError as reason:
                parts.append(f"{label} cannot be combined with the run. {reason.message}")
                continue
            combined[run.name, name] = combination.tidy()
            caption = f"{label}: the humans combined with {run.name}"
            table = _combined_table(survey.study, name, combination, caption)
            parts.append(NamedTable(f"combined_{name}_{slug(run.name, names)}", table, folded=True))
    section = ReportSection(Phrase("Twins: interviews saved"), parts, {"worth": worth})
    for run in runs:
        if run.is_calibrated and not run.file:
            section.numbers[f"calibrated/{slug(run.name, names)}"] = run_table(survey, run)
    if combined:
        section.numbers["combined"] = stacked(combined, "run", "scenario")
    if len(worth):
        section.parts.append(NamedTable("worth", _worth_table(survey.study, worth)))
        section.findings.append(saving_finding(survey.study, worth))
    if len(worth) and worth.clear.any():
        section.parts.append(
            "To save interviews, the simulated answers only need to be correlated with the human answers, "
            "because the remaining interviews correct their bias. A run can therefore save interviews even "
            "if it is not more accurate than the baselines."
        )
    return section


def _eligible(runs: Sequence[Run]) -> list[Run]:
    return [run for run in in_order(runs) if not leak(run) and not run.is_calibrated]


def _savings_sentences(survey: Survey, worth: pd.DataFrame) -> Iterator[str]:
    unjudged = [name for name in survey.study.scenarios if not is_simple_sample(survey, name)]
    for name in unjudged:
        yield (
            f"{survey.study.scenario_label(name)}: The saving of interviews is not estimated. The method "
            "assumes a simple random sample, but this sample has weights, strata or clusters."
        )
    if worth.empty and len(unjudged) < len(survey.study.scenarios):
        yield f"With fewer than {FEWEST_HUMANS} pairs of answers, the saving is not estimable."
    for row in worth.to_dict("records"):
        percent = {"estimate": row["saving"], "conf_low": row["saving_low"], "conf_high": row["saving_high"]}
        saving = estimate_in_words({key: 100 * share for key, share in percent.items()}, 0, "%")
        yield about(
            survey.study.scenario_label(row["scenario"]),
            f"For {_in_a_sentence(survey.study, row['quantity'])}, the share of interviews that the run "
            f"could save is at most {saving}.",
            "" if row["clear"] else "After adjusting for multiple testing, it may be below 1%.",
        )


def _calibration_effects(survey: Survey, scores: Scores, runs: Sequence[Run], run: Run) -> Iterator[str]:
    """Say what calibration changes. Participation rates are over everyone simulated."""
    both = [other for name in (run.name, run.name + CALIBRATED) for other in runs if other.name == name]
    noise = scores.measures.get(CALIBRATED_NOISE)
    if survey.study.products:
        yield "The run is not calibrated, because each respondent answers about several products."
        return
    if len(both) < 2 or not noise:
        yield "There are too few human answers to calibrate the run."
        return
    for name, scenario in survey.study.scenarios.items():
        frames = both[0].answers, both[1].answers, survey.data
        rates = [(frame[scenario.opening].dropna() == scenario.yes).mean() for frame in frames]
        distance, exact = (
            [scores.measures[each.name].get(Key(name, metric), Measure(np.nan)).estimate for each in both]
            for metric in ("wasserstein", "q2_1")
        )
        changes = []
        if scenario.yes_or_no and np.isfinite(rates).all():
            what = "the share who accept the first bid" if scenario.bids else "participation"
            changes.append(f"{what} from {rates[0]:.0%} to {rates[1]:.0%} (humans: {rates[2]:.0%})")
        if np.isfinite(distance).all():
            span = f"{distance[0]:.2f} to {distance[1]:.2f}"
            changes.append(f"the Wasserstein distance of log amounts from {span}")
        if np.isfinite(exact).all():
            changes.append(f"the share of exactly matched amounts from {exact[0]:.0%} to {exact[1]:.0%}")
        if changes:
            yield (
                f"{survey.study.scenario_label(name)}: Calibration adjusts the simulated answers to the "
                f"distribution of the human answers. It changes {listing(changes)}. This does not show that "
                "the run is good, because calibration gives any answers the human distribution."
                + _beside_noise(name, scores.measures[both[1].name], noise)
            )


def _beside_noise(scenario: str, run: dict[Key, Measure], noise: dict[Key, Measure]) -> str:
    """Compare a calibrated run with calibrated random answers, which shows what calibration alone gives."""
    clauses = []
    for metric, label, style in _NOISE_METRICS:
        key = Key(scenario, metric)
        if key in run and np.isfinite(run[key].estimate + noise[key].estimate):
            of_run = f"the calibrated run: {run[key].estimate:{style}}"
            clauses.append(f"{label} of {noise[key].estimate:{style}} ({of_run})")
    return f" For comparison, calibrated random answers have {listing(clauses)}." if clauses else ""


def saving_finding(study: Study, worth: pd.DataFrame) -> str:
    if worth.empty:
        return ""
    if not worth.clear.any():
        return (
            "There is no statistically significant evidence that the simulated answers add information "
            "beyond the respondents' own characteristics, so they should not replace any interviews."
        )
    best = max(worth[worth.clear].to_dict("records"), key=lambda row: row["saving_low"])
    return (
        f"The best supported saving is from the run {quoted(best['run'])}. With it, up to "
        f"{best['saving']:.0%} fewer interviews would give the same precision for "
        f"{_in_a_sentence(study, best['quantity'])} ({study.scenario_label(best['scenario'])})."
    )


def _in_a_sentence(study: Study, quantity: str) -> str:
    if quantity in QUANTITIES:
        return quoted(QUANTITIES[quantity])
    return f"the share of “{study.labels()[quantity]}”"


def _worth_table(study: Study, worth: pd.DataFrame) -> Description:
    labels = study.labels() | QUANTITIES
    by_key = worth.set_index(["run", "scenario", "quantity"]).to_dict("index")
    columns = list(dict.fromkeys(zip(worth.scenario, worth.quantity, strict=True)))
    columns.sort(key=lambda column: list(study.scenarios).index(column[0]))

    def lines(row: TidyRow | None) -> tuple[Cell, Cell]:
        if row is None:
            return Cell(), Cell()
        return (
            numbers.number(100 * row["saving"], 0, "*" if row["clear"] else ""),
            numbers.interval(100 * row["saving_low"], 100 * row["saving_high"], 0),
        )

    rows = []
    for run in worth.run.unique():
        upper, lower = zip(*(lines(by_key.get((run, *column))) for column in columns), strict=True)
        rows += [Row(run, upper), Row("", lower)]
    groups = tuple(
        Group(
            study.scenario_label(name),
            tuple(labels[each] for scenario, each in columns if scenario == name),
        )
        for name in dict.fromkeys(name for name, _ in columns)
    )
    note = (
        f"{IN_BRACKETS} * The saving is at least 1%, even after adjusting for multiple testing. The saving "
        "is the largest share of the interviews that an unlimited number of twins could replace, with no "
        "loss of precision. It counts only what the twins add to a regression on the characteristics that "
        f"they were given. The method makes this assumption: {ASSUMPTION}"
    )
    return Description(
        groups, (Block("", tuple(rows)),), "Interviews that a run could save (%)", notes=(note,)
    )


def _combined_table(study: Study, scenario: str, combination: Combination, caption: str) -> Description:
    labels = study.labels() | QUANTITIES
    for row in combination.effects.to_dict("records"):
        arm = EffectNames.of(study, scenario).arm(row["arm"])
        labels[f"{row['quantity']}, arm {row['arm']}"] = f"{labels[row['quantity']]}, {arm}"
    rows = []
    for row in combination.tidy().to_dict("records"):
        decimals = numbers.decimals_for(row["std_error"], None)
        columns = ("estimate", "std_error", "human_estimate", "human_std_error")
        cells = [numbers.number(row[name], decimals) for name in columns]
        cells.append(numbers.number(row["effective_n"], 0))
        equation = f"{row['equation'].capitalize()}: " if row["equation"] != "money" else ""
        rows.append(Row(equation + term_label(row["term"], labels), tuple(cells)))
    counts = f"{combination.counts}. The method makes this assumption: {combination.assumption}"
    notes = [counts, *(note for note in combination.notes if note != SYNTHETIC_NOTICE)]
    headings = ["Combined", "Std. err.", "Humans alone", "Std. err.", "Effective N"]
    return simple_table(caption, headings, rows, notes)
