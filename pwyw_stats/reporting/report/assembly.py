"""Which sections a report has, and in what order."""

import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd

from pwyw_stats.agreement.pricing.product_demand import HUMANS
from pwyw_stats.agreement.scoring import Absent, score
from pwyw_stats.errors import StudyError
from pwyw_stats.inference.resampling import Resamples
from pwyw_stats.messages import require_choice
from pwyw_stats.models.fit import Fit
from pwyw_stats.phrases import Phrase
from pwyw_stats.progress import working
from pwyw_stats.reporting.report.contents import FirstScreen, Part, Report, ReportSection, data_notice
from pwyw_stats.reporting.report.drawing import DrawingPool
from pwyw_stats.reporting.report.files import write_folder
from pwyw_stats.reporting.report.first_screen.cautions import model_cautions, refusals
from pwyw_stats.reporting.report.first_screen.levels import levels_screen, study_wtp
from pwyw_stats.reporting.report.first_screen.pilot import pilot_screen
from pwyw_stats.reporting.report.first_screen.treatment import treatment_screen
from pwyw_stats.reporting.report.first_screen.twins import twins_screen
from pwyw_stats.reporting.report.language import in_language
from pwyw_stats.reporting.report.methods import model_methods, money_methods, row_methods, software_sentence
from pwyw_stats.reporting.report.sections.agreement import agreement_section, unmatched_ids
from pwyw_stats.reporting.report.sections.amounts import amounts_section
from pwyw_stats.reporting.report.sections.baselines import baselines_section
from pwyw_stats.reporting.report.sections.bids import bids_section
from pwyw_stats.reporting.report.sections.choices import choices_section, with_shares
from pwyw_stats.reporting.report.sections.effects import effects_section
from pwyw_stats.reporting.report.sections.grouping import in_order
from pwyw_stats.reporting.report.sections.human_models import model_titles, models_section
from pwyw_stats.reporting.report.sections.levels import levels_section
from pwyw_stats.reporting.report.sections.money import money_section
from pwyw_stats.reporting.report.sections.pilot import pilot_sections
from pwyw_stats.reporting.report.sections.products import products_section
from pwyw_stats.reporting.report.sections.repeats import repeats_section
from pwyw_stats.reporting.report.sections.run_labels import with_run_labels
from pwyw_stats.reporting.report.sections.run_models import run_models_section
from pwyw_stats.reporting.report.sections.sample import sample_section
from pwyw_stats.reporting.report.sections.selection import selection_section
from pwyw_stats.reporting.report.sections.verdicts import calibrated_runs, verdicts_section
from pwyw_stats.reporting.report.sections.wtp_agreement import other_people_section, wtp_section
from pwyw_stats.runs.files import read_runs
from pwyw_stats.runs.other_people import OtherPeople
from pwyw_stats.runs.run import Run, by_person, require_runs
from pwyw_stats.survey.preparation import Survey, expanded
from pwyw_stats.survey.study.scenarios import WHAT_TO_ADD
from pwyw_stats.threads import thread_count

_MAX_KEY_ROWS = 4


@working("Writing the report")
def write_report(
    survey: Survey,
    folder: str | os.PathLike[str],
    *,
    runs: Iterable[Run | str | os.PathLike[str]] = (),
    absent: Absent = "wrong",
    reps: int = 1000,
    seed: int = 0,
) -> Path:
    """Write a survey's report to a folder, as `pwyw report` does, and return the path of its page.

    Parameters
    ----------
    survey
        The result of `prepare`. Every model and table of its study is reported.
    folder
        The folder to write to, which is created if needed. An earlier report there is replaced, but never a
        file that someone edited.
    runs
        Simulated runs to compare with the humans: runs, their files, or folders of them.
    absent, reps, seed
        As in `score`, for the runs and the baselines.

    Returns
    -------
    pathlib.Path
        The path of ``report.html``, which opens offline. Beside it are each table as LaTeX, Word and HTML,
        each figure as PDF and PNG, every number as CSV, and the methods as text.

    Examples
    --------
    >>> import pwyw_stats as pw
    >>> survey = pw.prepare(pw.bundled_study(), pw.synthetic_respondents())
    >>> pw.write_report(survey, "out").name
    'report.html'
    """
    study = survey.study
    if not study.models and not study.scenarios:
        raise StudyError(f"{study.path.name} has nothing to report yet. {WHAT_TO_ADD}")
    given = [runs] if isinstance(runs, str | os.PathLike) else list(runs)
    if given:
        require_runs(survey)
    # Bad settings are refused at once, and even where there is no run for them to apply to.
    require_choice("absent", absent, ["wrong", "omit"])
    Resamples(len(survey.data), reps, seed)

    # Without runs to read and score, a worker would hardly have started when the figures are done.
    with DrawingPool(thread_count() - 1 if given else 0) as pool:
        all_runs = [run for run in given if isinstance(run, Run)]
        with working("Reading runs"):
            all_runs += read_runs(survey, (path for path in given if not isinstance(path, Run)))
        report = _assembled(survey, all_runs, absent, reps, seed, pool)
        return write_folder(in_language(report, study.language), Path(folder), pool)


def _assembled(
    survey: Survey, runs: list[Run], absent: Absent, reps: int, seed: int, pool: DrawingPool
) -> Report:
    study = survey.study
    synthetic = survey.synthetic or any(run.synthetic for run in runs)
    # Tables and figures find the humans by their label, so no run may have it.
    runs = [replace(run, name=f"{HUMANS} (a run)") if run.name == HUMANS else run for run in runs]
    # From here on every count is one, so no table or figure can overlook the counts.
    runs = [by_person(survey, run) for run in runs]
    about_rows = row_methods(survey)
    survey = expanded(survey)
    if survey.is_pilot:
        with working("Describing the runs"):
            sections = pilot_sections(survey, runs)
            sections.insert(1, choices_section(survey, runs))
        screen = with_shares(pilot_screen(study, in_order(runs)[0], sections), study, sections[1])
        cautions = [caution for section in sections for caution in section.cautions]
    else:
        begin_drawing = partial(pool.begin, notice=data_notice(synthetic, pilot=False))
        sections, screen, cautions = _human_contents(survey, runs, absent, reps, seed, begin_drawing)
    methods = [paragraph for section in sections for paragraph in section.methods]
    run_files = [run.file for run in runs if run.file]
    return Report(
        title=study.say(study.title),
        source=study.say(study.source),
        synthetic=synthetic,
        first_screen=screen,
        cautions=list(dict.fromkeys(cautions)),
        sections=[with_run_labels(each, runs) for each in sections if each.parts or each.findings],
        methods=[*about_rows, *methods, software_sentence()],
        settings={"absent": absent, "reps": reps, "seed": seed, "language": study.language},
        inputs=[*survey.inputs, *run_files],
        protected=[*survey.protected, *run_files],
        pilot=survey.is_pilot,
    )


def _human_contents(
    survey: Survey,
    runs: list[Run],
    absent: Absent,
    reps: int,
    seed: int,
    begin_drawing: Callable[[list[Part]], None],
) -> tuple[list[ReportSection], FirstScreen, list[str]]:
    """Return the sections, the first screen and the cautions of a study that humans answered."""
    study = survey.study
    others = [run for run in runs if isinstance(run, OtherPeople)]
    runs = [run for run in runs if not isinstance(run, OtherPeople)]
    with working("Describing the humans"):
        fits = {name: survey.attempt(name) for name in study.models}
        money = money_section(survey, fits)
        sections = [
            products_section(survey, runs),
            money,
            models_section(study, fits),
            selection_section(study, fits),
            sample_section(survey, fits),
        ]
    begin_drawing([part for section in sections for part in section.parts])
    twins = FirstScreen()
    compared = pd.DataFrame()
    scores = None
    if runs or others:
        with working("Calibrating the runs"):
            with_calibrated = [*runs, *calibrated_runs(survey, runs, seed)]
        scores = score(survey, [*with_calibrated, *others], absent=absent, reps=reps, seed=seed)
        with working("Comparing the runs"):
            sections += [other_people_section(scores), levels_section(scores), wtp_section(scores)]
            if runs:
                # This section has the most figures.
                amounts = amounts_section(scores)
                begin_drawing(amounts.parts)
                sections += [
                    agreement_section(scores, unmatched_ids(survey, runs), reps, seed),
                    verdicts_section(survey, with_calibrated, scores, reps, seed),
                    repeats_section(survey, runs),
                    bids_section(scores),
                    amounts,
                    run_models_section(scores),
                ]
            twins = twins_screen(scores)
        compared = scores.effects
    elif study.scoring.baselines:
        sections.append(baselines_section(survey, reps, seed))
    with working("Working out effects and choices"):
        effects = effects_section(survey, compared)
        choices = choices_section(survey, runs, scores)
    sections[:0] = [effects, choices]

    wtp = study_wtp(survey, fits)
    levels = levels_screen(survey, wtp)
    treatment = FirstScreen()
    if effects.numbers:
        treatment = treatment_screen(study, effects.numbers["treatment_effects"], compared)
    findings = [finding for section in sections for finding in section.findings]
    n_treatment_rows = _MAX_KEY_ROWS - 1 if levels.rows else _MAX_KEY_ROWS
    finding = list(treatment.finding or levels.finding or findings[:2])
    if twins.verdicts and (treatment.finding or levels.finding):
        finding[0] = Phrase("Among the humans: {text}", text=finding[0])
    screen = FirstScreen(
        finding=finding,
        rows=[*treatment.rows[:n_treatment_rows], *levels.rows][:_MAX_KEY_ROWS],
        verdicts=twins.verdicts,
        picture=treatment.picture or twins.picture or levels.picture,
        notes=[*(treatment if treatment.finding else levels).notes, *twins.notes],
    )
    screen = with_shares(screen, study, choices)
    cautions = [caution for section in sections for caution in section.cautions]

    # The methods describe the models before the money estimates that follow from them.
    titles = model_titles(study, list(fits))
    fitted = {titles[name]: fit for name, fit in fits.items() if isinstance(fit, Fit)}
    methods = model_methods(fitted, study.labels(), study.data.rows)
    if "wtp" not in money.numbers:
        # Scenarios without a model have money estimates too.
        methods += money_methods((each.fit, each.estimates) for each in wtp)
    money.methods[:0] = methods
    return sections, screen, [*refusals(study, fits), *cautions, *model_cautions(study, fits, wtp)]
