"""Cross-fitted quantile mapping of a run's answers onto the humans' distribution."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pwyw_stats.agreement.pairing import paired, require_same_people
from pwyw_stats.errors import NotEstimableError, OptionError
from pwyw_stats.inference.resampling import N_FOLDS, assign_folds
from pwyw_stats.linalg.arrays import Floats, Integers
from pwyw_stats.mixed_samples.choice_calibration import calibrated_choices
from pwyw_stats.progress import working
from pwyw_stats.runs.run import (
    CALIBRATED,
    Run,
    probability_column,
    require_one_row_each,
    require_runs,
    said_yes,
)
from pwyw_stats.survey.preparation import Survey, has_counts
from pwyw_stats.survey.study.scenarios import Scenario

_NOISE = "Random answers"
CALIBRATED_NOISE = _NOISE + CALIBRATED


@working("Calibrating the amounts")
def calibrate_amounts(human: ArrayLike, simulated: ArrayLike, *, seed: int = 0) -> Floats:
    """Replace each simulated amount by the human amount of the same rank (quantile mapping).

    Parameters
    ----------
    human, simulated : array-like
        A value per person, or NaN. Two Series are matched by index, and anything else by position.
    seed : int, default 0
        The seed for assigning the ten folds, and for breaking ties between equal simulated amounts.

    Returns
    -------
    ndarray
        The calibrated amounts, in the order of `simulated`. A missing amount stays NaN.

    See Also
    --------
    calibrate : Calibrate a whole run.

    Notes
    -----
    Each amount comes from the other nine folds, so it never uses the respondent's own answer. Calibration
    corrects the distribution even of random answers. Do not expect better predictions of individuals.

    Examples
    --------
    >>> import numpy as np
    >>> import pwyw_stats as pw
    >>> rng = np.random.default_rng(0)  # synthetic people, and a biased simulator
    >>> truth = rng.normal(20, 5, 2000)
    >>> simulated = 30 + 0.4 * truth + rng.normal(0, 1, 2000)
    >>> human = np.where(np.arange(2000) < 150, truth, np.nan)
    >>> calibrated = pw.calibrate_amounts(human, simulated)
    >>> print(f"{simulated.mean():.1f} becomes {calibrated.mean():.1f}")
    37.9 becomes 20.3
    """
    if isinstance(human, pd.Series) and isinstance(simulated, pd.Series) and human.index.is_unique:
        require_same_people(human.index, simulated.index)
        # So that the result is in the order of `simulated`.
        human = human.reindex(simulated.index)
    answers, guesses = paired(human, simulated)
    folds = assign_folds(len(answers), seed)
    return _at_ranks(answers, _ranks(guesses, np.random.default_rng([seed, 1])), folds, "the amount")


@working("Calibrating the run")
def calibrate(survey: Survey, run: Run, *, seed: int = 0) -> Run:
    """Adjust a run so that its answers have the same distribution as the humans' answers.

    Parameters
    ----------
    survey : Survey
        The humans, from `prepare`.
    run : Run
        The simulated answers, from `read_run`.
    seed : int, default 0
        The seed for assigning the ten folds and for breaking ties.

    Returns
    -------
    Run
        The calibrated run, whose name ends in "(calibrated)".

    Raises
    ------
    NotEstimableError
        Too few humans answered one of the questions.

    See Also
    --------
    calibrate_amounts, combine

    Notes
    -----
    As few choices as possible change. A twin whose yes or no changes gets the follow-up answer of a random
    human in another fold. A failed answer stays failed. Random answers also match the humans' distribution
    after calibration, so a close match is no evidence for the simulator.

    Examples
    --------
    >>> import pwyw_stats as pw
    >>> survey = pw.prepare(pw.bundled_study(), pw.synthetic_respondents())
    >>> stingy = pw.synthetic_respondents(seed=1).assign(A_Q2_1=lambda frame: frame.A_Q2_1 // 10)
    >>> run = pw.read_run(survey, stingy)
    >>> print(run.answers.A_Q2_1.median(), pw.calibrate(survey, run).answers.A_Q2_1.median())
    500.0 6000.0
    """
    require_runs(survey, run)
    require_one_row_each(survey, "Calibration")
    if has_counts(survey):
        raise OptionError(
            f"Calibration gives each person their own answer, but {survey.study.frequency} makes a row stand "
            "for several. Give each person a row, or use write_report, which does so."
        )
    humans = survey.in_id_order().data
    run = run.for_survey(survey).for_rows(humans.index)
    folds = assign_folds(len(humans), seed)
    answers = run.answers.copy()
    for number, scenario in enumerate(survey.study.scenarios.values()):
        rng = np.random.default_rng([seed, number + 1])
        for question in scenario.answers[:1] or scenario.yes_or_no:
            (no,) = set(survey.study.items[question].choices) - {scenario.yes}
            guessed = said_yes(run.answers[question], scenario.yes)
            stated = run.forecasts.get(probability_column(question), guessed)
            ranks = _ranks(np.where(np.isnan(guessed), np.nan, stated), rng)
            is_yes = _at_ranks(said_yes(humans[question], scenario.yes), ranks, folds, question)
            answers[question] = no + (scenario.yes - no) * is_yes
        if scenario.participation:
            _follow_branches(answers, humans, run, scenario, folds, rng)
        elif scenario.bids:
            _follow_bids(answers, humans, run, scenario, folds, rng)
        elif asked := scenario.choice:
            answers[asked] = calibrated_choices(humans[asked], run.answers[asked], folds, rng)
        elif asked := scenario.quantity:
            ranks = _ranks(run.answers[asked].to_numpy(), rng)
            answers[asked] = _at_ranks(humans[asked].to_numpy(), ranks, folds, asked)
    setup = run.setup._replace(model=run.setup.model + CALIBRATED if run.setup.model else "")
    calibrated = replace(
        run,
        name=run.name + CALIBRATED,
        answers=answers,
        setup=setup,
        forecasts=run.forecasts[[]],
        rejected=(),
        file=None,
        interviews=None,
    )
    return calibrated.for_rows(survey.data.index)


def calibrated_noise(survey: Survey, seed: int) -> Run:
    """Calibrate a run that knows nothing. Its answers all tie, so their ranks are random."""
    humans = survey.data[survey.study.questions]
    same = {
        question: float(scenario.yes)
        for scenario in survey.study.scenarios.values()
        for question in scenario.questions
        if question != scenario.reasons
    }
    answers = humans.where(np.zeros(humans.shape, dtype=bool)).assign(**same)
    run = Run(_NOISE, answers, pd.Series(True, humans.index), survey.ids, humans[[]])
    return calibrate(survey, run, seed=seed)


def _follow_branches(
    answers: pd.DataFrame,
    humans: pd.DataFrame,
    run: Run,
    scenario: Scenario,
    folds: Integers,
    rng: np.random.Generator,
) -> None:
    before, after = _choices(answers, humans, run, scenario.opening)
    moved = ~np.isnan(before) & (before != after)
    takes_part = after == scenario.yes
    if amount := scenario.amount:
        # Only those who end up taking part are ranked, or the others' amounts would use up some ranks.
        offers = np.where(takes_part, run.answers[amount].to_numpy(), np.nan)
        ranks = np.where(takes_part & moved & np.isnan(offers), rng.random(len(moved)), _ranks(offers, rng))
        answers[amount] = _at_ranks(humans[amount].to_numpy(), ranks, folds, amount)
    if scenario.reasons:
        codes, reasons = pd.factorize(humans[scenario.reasons], sort=True)
        ranks = np.where(moved & ~takes_part, rng.random(len(moved)), np.nan)
        drawn = _at_ranks(np.where(codes < 0, np.nan, codes), ranks, folds, scenario.reasons, fewest=1)
        given = pd.Series(drawn, answers.index).map(dict(enumerate(reasons)))
        calibrated = answers[scenario.reasons].astype(object).mask(moved, given)
        answers[scenario.reasons] = calibrated.astype(humans[scenario.reasons].dtype)


def _follow_bids(
    answers: pd.DataFrame,
    humans: pd.DataFrame,
    run: Run,
    scenario: Scenario,
    folds: Integers,
    rng: np.random.Generator,
) -> None:
    """Give each branch the humans' rate of yes to the follow-up. Whoever changed branch has a random rank."""
    first = scenario.opening
    before, after = _choices(answers, humans, run, first)
    for name in scenario.answers[1:]:
        guesses = np.full(len(after), np.nan)
        for code in humans[first][humans[name].notna()].dropna().unique():
            ranks = _ranks(np.where((after == code) & (before == code), run.answers[name], np.nan), rng)
            ranks = np.where((after == code) & (before != code), rng.random(len(after)), ranks)
            known = humans[name].where(humans[first] == code).to_numpy()
            guesses = np.fmax(guesses, _at_ranks(known, ranks, folds, name, fewest=1))
        answers[name] = guesses


def _choices(answers: pd.DataFrame, humans: pd.DataFrame, run: Run, question: str) -> list[Floats]:
    """Return the choices that the follow-up questions depend on, before and after calibration."""
    return [(humans if run.is_guided else frame)[question].to_numpy() for frame in (run.answers, answers)]


def _ranks(values: Floats, rng: np.random.Generator) -> Floats:
    """Return evenly spaced ranks between 0 and 1, with ties in random order and NaN kept."""
    order = np.lexsort([rng.random(len(values)), values])
    known = int(np.count_nonzero(~np.isnan(values)))
    ranks = np.full(len(values), np.nan)
    ranks[order[:known]] = (np.arange(known) + 0.5) / max(known, 1)
    return ranks


def _at_ranks(answers: Floats, ranks: Floats, folds: Integers, what: str, fewest: int = 10) -> Floats:
    """Return the quantile at each person's rank, among the humans' answers in the other folds."""
    mapped = np.full(len(answers), np.nan)
    for fold in range(N_FOLDS):
        people = (folds == fold) & ~np.isnan(ranks)
        training = np.sort(answers[(folds != fold) & ~np.isnan(answers)])
        if people.any() and len(training) < fewest:
            raise NotEstimableError(
                f"Too few humans answered {what} for calibration. "
                f"At least {fewest} answers are needed outside each fold."
            )
        mapped[people] = training[(ranks[people] * len(training)).astype(int)]
    return mapped
