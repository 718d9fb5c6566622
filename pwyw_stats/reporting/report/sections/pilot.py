"""The sections of a pilot: runs for personas whom no human answered for, so that nothing can be scored."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pandas as pd

from pwyw_stats.agreement.pricing.offers import in_money
from pwyw_stats.errors import DataError, NotEstimableError, PwywError
from pwyw_stats.messages import counted, listing
from pwyw_stats.models.fit import Fit
from pwyw_stats.phrases import Phrase, joined
from pwyw_stats.reporting.figures.amounts import PriceBands, distributions
from pwyw_stats.reporting.report.contents import Bullets, NamedFigure, NamedTable, Part, ReportSection
from pwyw_stats.reporting.report.methods import model_methods
from pwyw_stats.reporting.report.sections import grouping
from pwyw_stats.reporting.report.sections.bids import acceptance_section
from pwyw_stats.reporting.report.sections.effects import effects_section
from pwyw_stats.reporting.report.sections.human_models import is_of_money, model_titles, tidy_fits
from pwyw_stats.reporting.report.sections.prices import prices_section
from pwyw_stats.reporting.report.sections.products import products_section
from pwyw_stats.reporting.report.sections.repeats import repeats_section
from pwyw_stats.reporting.report.sections.sample import (
    answer_findings,
    answer_rows,
    answer_statistics,
    scale_notes,
)
from pwyw_stats.reporting.report.tabulation import stacked
from pwyw_stats.reporting.report.wording import SIMULATED_RESPONDENTS, axis_unit, currency_notes, quoted
from pwyw_stats.reporting.tables.description import simple_table
from pwyw_stats.reporting.tables.money import quiet_wtp, wtp_table
from pwyw_stats.reporting.tables.regression import table
from pwyw_stats.runs.interviews import all_draws, first_answers, model_sample, unmodelled_sweeps
from pwyw_stats.runs.run import Run
from pwyw_stats.survey.preparation import Survey
from pwyw_stats.survey.study.description import Study
from pwyw_stats.survey.study.routing import was_asked

_LIMITS = Phrase(
    "No human has answered, so this report does not show how humans would answer. The confidence intervals "
    "and the tests reflect only which personas (descriptions of respondents) were sampled. Use a pilot to "
    "try the wording and the analysis. Do not use it to choose a sample size, because simulated answers "
    "usually vary too little."
)
_ALL_INTERVIEWS = Phrase(
    "If a twin was asked more than once, a model uses its answers from every repetition and from every arm "
    "of the scenario's treatment. A model with the price as a regressor also uses the answers at every "
    "price. The standard errors allow for the dependence among one twin's answers, and the estimates are "
    "averages over all of these answers."
)


def pilot_sections(survey: Survey, runs: Sequence[Run]) -> list[ReportSection]:
    """Analyse each run as if its answers were the survey's, and label every result as simulated."""
    if not runs:
        raise DataError(
            "No human answered any scenario. To report on a pilot, give its simulated runs (--runs)."
        )
    runs = grouping.in_order(run.for_survey(survey) for run in runs)
    if guided := [run.name for run in runs if run.is_guided]:
        raise DataError(
            f"{listing(guided, 3)}: a human-guided run needs humans' answers, and there are none."
        )
    if len({run.name for run in runs}) < len(runs):
        raise DataError("Two runs have one name. Rename one.")
    twins = {run.name: first_answers(survey, run) for run in runs}
    draws = {run.name: all_draws(survey, run) for run in runs}
    effects = {run: effects_section(drawn, pd.DataFrame(), simulated_by=run) for run, drawn in draws.items()}
    list_prices = {run: prices_section(drawn, {}, {}, simulated_by=run) for run, drawn in draws.items()}
    return [
        _answers(survey.study, runs, twins),
        _of_each_run(Phrase("Simulated treatment effects"), effects),
        _of_each_run(Phrase("Simulated answers at the list price"), list_prices),
        products_section(survey, runs),
        repeats_section(survey, runs),
        acceptance_section(survey, runs),
        _models(survey, runs),
    ]


def _answers(study: Study, runs: Sequence[Run], twins: dict[str, Survey]) -> ReportSection:
    statistics = {name: answer_statistics(twin) for name, twin in twins.items()}
    tidy = stacked(statistics, "run")
    parts: list[Part] = []
    if gaps := [f"{run.name}: {gap}" for run in runs for gap in _gaps(run, twins[run.name])]:
        parts.append(Bullets(gaps))
    if any(run.interviews is not None for run in runs):
        parts.append(
            "Each twin was asked more than once. The descriptive tables use only its first answer, in the "
            "arm and at the price that the data assign to it. The estimates of effects, demand and models "
            "also use its other answers."
        )
    for name, scenario in study.scenarios.items():
        label = study.scenario_label(name)
        rows = answer_rows(tidy[tidy.scenario == name])
        notes = [*(currency_notes(study) if scenario.amount else []), *scale_notes(study, [name])]
        answers_table = simple_table(f"{label}: simulated answers", list(twins), rows, notes)
        parts.append(NamedTable(f"simulated_answers_{name}", answers_table))
        if scenario.amount:
            amounts = {run: in_money(study, scenario.amount, twin.data) for run, twin in twins.items()}
            bands = PriceBands.covering(np.concatenate(list(amounts.values())))
            draw = partial(distributions, bands, amounts, label, axis_unit(study))
            caption = f"{label}: the percentage of the simulated amounts that fall in each range."
            parts.append(NamedFigure(f"simulated_amounts_{name}", caption, draw))
    findings = []
    noun = Phrase("simulated answers") if study.products else SIMULATED_RESPONDENTS
    for run, answers in statistics.items():
        findings += [_of_run(run, text, len(runs)) for text in answer_findings(study, answers, noun)]
    numbers = {"simulated_answers": tidy}
    return ReportSection(Phrase("Simulated answers"), parts, numbers, findings, cautions=[_LIMITS])


def _gaps(run: Run, twin: Survey) -> Iterator[str]:
    if lacking := int((~run.present).sum()):
        unit = "answer" if twin.study.products else "persona"
        yield f"The run lacks {lacking:,} of the {counted(len(run.present), unit)}."
    if run.extra_ids:
        yield f"Ids that no persona has are left out: {listing(run.extra_ids, 3)}."
    data = twin.data
    study = twin.study
    failed = {name: (data[name].isna() & was_asked(study, name, data)).sum() for name in study.questions}
    if counts := [f"{count:,} to {quoted(study.labels()[name])}" for name, count in failed.items() if count]:
        yield f"These failed answers are left out: {listing(counts, len(counts))}."
    yield from run.rejected


def _of_run(run: str, sentences: str, n_runs: int) -> str:
    """Name the run that some sentences are about, unless it is the only run."""
    return joined([Phrase("Run {run}.", run=quoted(run)), sentences]) if n_runs > 1 else sentences


def _of_each_run(title: str, sections: dict[str, ReportSection]) -> ReportSection:
    """Join the runs' sections into one, in which every part names its run."""
    combined = ReportSection(title)
    frames: dict[str, dict[str, pd.DataFrame]] = defaultdict(dict)
    for run, section in sections.items():
        for part in section.parts:
            if isinstance(part, NamedTable | NamedFigure):
                part = part._replace(name=f"simulated_{part.name}_{grouping.slug(run, sections)}")
            combined.parts.append(f"{run}: {part}" if isinstance(part, str) else part)
        combined.findings.extend(_of_run(run, finding, len(sections)) for finding in section.findings)
        combined.methods.extend(text for text in section.methods if text not in combined.methods)
        combined.cautions.extend(_of_run(run, caution, len(sections)) for caution in section.cautions)
        for stem, frame in section.numbers.items():
            frames[f"simulated_{stem}"][run] = frame
    combined.numbers.update({stem: stacked(by_run, "run") for stem, by_run in frames.items()})
    return combined


def _models(survey: Survey, runs: Sequence[Run]) -> ReportSection:
    study = survey.study
    fits = {
        (run.name, model): _attempt(model_sample(survey, run, model), model)
        for model in study.models
        for run in runs
    }
    is_repeated = any(run.interviews is not None for run in runs)
    parts: list[Part] = [_ALL_INTERVIEWS] if is_repeated and fits else []
    wtp = {}
    described: dict[str, Fit] = {}
    setups = grouping.by_setup(runs)
    for model, title in model_titles(study, list(study.models)).items():
        parts.extend(_about_unmodelled(study, runs, model, title))
        for setup, columns in setups.items():
            by_heading = {heading: fits[run, model] for heading, run in columns.items()}
            caption = f"{title}, fitted to simulated answers" + (f": {setup}" if len(setups) > 1 else "")
            description = table(by_heading, labels=study.labels(), caption=caption).description
            parts.append(NamedTable(f"simulated_{model}_{grouping.slug(setup, setups)}", description))
        attempts = {run.name: fits[run.name, model] for run in runs}
        fitted = {run: fit for run, fit in attempts.items() if isinstance(fit, Fit)}
        # One run is enough to describe the model in the methods.
        for run in list(fitted)[:1]:
            described[Phrase("{model}, in the run {run}", model=title, run=quoted(run))] = fitted[run]
        blocks = {}
        notes = currency_notes(study)
        for run, fit in fitted.items():
            try:
                if is_of_money(study, fit):
                    blocks[run] = quiet_wtp(fit)
                    wtp[run, model] = blocks[run]
            except NotEstimableError as reason:
                notes.append(f"{run}: not estimable. {reason.message}")
        if blocks:
            caption = f"{title}: simulated willingness to pay"
            parts.append(NamedTable(f"simulated_money_{model}", wtp_table(blocks, caption, notes)))
    tidy = tidy_fits(dict(fits.items()), ["run", "model"])
    if wtp:
        tidy["wtp"] = pd.concat(wtp, names=["run", "study_model"]).reset_index()
    numbers = {f"simulated_{stem}": frame for stem, frame in tidy.items()}
    methods = model_methods(
        described, study.labels(), Phrase("simulated answers") if is_repeated else SIMULATED_RESPONDENTS
    )
    if is_repeated and described:
        methods.append(_ALL_INTERVIEWS)
    return ReportSection(Phrase("Models of the simulated answers"), parts, numbers, methods=methods)


def _about_unmodelled(study: Study, runs: Sequence[Run], model: str, title: str) -> Iterator[str]:
    for item in dict.fromkeys(item for run in runs for item in unmodelled_sweeps(study, run, model)):
        price = quoted(study.labels().get(item, item))
        yield (
            f"The model {quoted(title)} does not have {price} as a regressor, so it leaves out the answers "
            "at the additional prices. The demand curves under “Twins asked again” use them."
        )


def _attempt(twin: Survey, model: str) -> Fit | PwywError:
    """Return the fit or its error, so that one run's odd answers do not stop the report on the others."""
    try:
        return twin.attempt(model)
    except PwywError as reason:
        return reason
