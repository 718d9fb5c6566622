"""Every metric for every run, from one set of resamples so that runs can be compared in pairs."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd

from pwyw_stats.agreement.accuracy import FOLLOW_UPS, Key, accuracy_measures
from pwyw_stats.agreement.amounts import amount_measures
from pwyw_stats.agreement.baselines.best import benchmarks_of_runs
from pwyw_stats.agreement.baselines.products import baselines_by_product
from pwyw_stats.agreement.choices import choice_measures
from pwyw_stats.agreement.clusters import design_notes, people_resamples
from pwyw_stats.agreement.contrasts import FEWEST_PEOPLE, clear_wins, paired_differences
from pwyw_stats.agreement.distributions import compared_distributions
from pwyw_stats.agreement.forecasts import forecast_measures
from pwyw_stats.agreement.levels import run_levels
from pwyw_stats.agreement.measure import Measure
from pwyw_stats.agreement.pricing.offers import in_money
from pwyw_stats.agreement.pricing.products import products_wtp
from pwyw_stats.agreement.pricing.scenarios import WtpResults, run_wtp, scenario_wtp, wtp_frame
from pwyw_stats.agreement.ratings import rating_measures
from pwyw_stats.agreement.slopes.permutation import share_as_good, shuffled_z, without_strongest
from pwyw_stats.agreement.slopes.refits import Refits, coefficient_measures, reference_measures, refit
from pwyw_stats.agreement.treatments.experiments import run_effects
from pwyw_stats.agreement.treatments.prices import price_effects
from pwyw_stats.display import Display, Displayed
from pwyw_stats.errors import DataError, PwywError, StudyError
from pwyw_stats.inference.resampling import Resamples
from pwyw_stats.messages import listing, require_choice, require_kind
from pwyw_stats.models.fit import Fit
from pwyw_stats.phrases import Phrase
from pwyw_stats.progress import progress, working
from pwyw_stats.provenance import RUN_NOTICE, SYNTHETIC_NOTICE
from pwyw_stats.runs.other_people import NOT_THE_HUMANS, OtherPeople
from pwyw_stats.runs.run import Run, by_person, require_runs, with_answers_of
from pwyw_stats.survey.preparation import Survey, expanded

Absent: TypeAlias = Literal["wrong", "omit"]
CEILING = "Humans, resampled"
# The chance floors of a run that makes its own choices, and of a human-guided one.
FLOORS = {False: "Humans, shuffled", True: "Humans, amounts shuffled"}
BASELINE_SUFFIX = "_baseline"
# The accuracy tally already has these two, and the third is no property of a run.
_REPEATED = ("accuracy", "failed_share", "baseline_accuracy")
_SHOWN = ("estimate", "conf_low", "conf_high", "n")
_WTP_SHOWN = ("human_mean", "simulated_mean", "ratio", "revenue_kept", "equivalent_humans")
_HEADLINES = {
    "total": "Share of respondents for whom every answer matches",
    "csa": "Share of slope coefficients with the same sign as the humans'",
}


@dataclass(frozen=True, eq=False, repr=False)
class Scores(Displayed):
    """Every metric of every run, as `score` returns them.

    Attributes
    ----------
    survey : Survey
        The people who were scored.
    runs : list of Run
        The runs of the humans' twins, and then the baselines.
    measures : dict
        The metrics of `tidy`, by run. The entries "Humans, resampled" and "Humans, shuffled" show the highest
        agreement that can be expected, and the agreement that arises by chance.
    fits : dict
        The model of each run and scenario, or the reason why it is not estimable. The humans' models are
        under "Humans, resampled".
    terms : DataFrame
        Each run's slope coefficients beside the humans', with their signs and statistical significance.
    differences : DataFrame
        The difference between each ``run`` and the run or baseline in ``against``, by ``scenario`` and
        ``metric``. The confidence intervals and ``p_adjusted`` are adjusted for all tests in a ``family``.
    above_chance : list of str
        The runs whose models agree with the humans' better than chance.
    effects : DataFrame
        Each run's treatment effects beside the humans', with a ``verdict``.
    wtp_agreements : dict
        The result of `wtp_agreement` for each run and each scenario with amounts or bids, or the reason why
        it is not estimable.
    other_people : list of Run
        The runs whose people are not the humans. They have only `wtp` and `distributions`.
    """

    survey: Survey
    runs: list[Run]
    measures: dict[str, dict[Key, Measure]]
    fits: dict[str, dict[str, Fit | PwywError]]
    terms: pd.DataFrame
    differences: pd.DataFrame
    above_chance: list[str]
    effects: pd.DataFrame
    wtp_agreements: WtpResults
    other_people: list[OtherPeople]

    @cached_property
    def wtp(self) -> pd.DataFrame:
        """The rows of `wtp_agreement` for each ``run`` and ``scenario``, and why any is ``not_estimable``."""
        return wtp_frame(self.wtp_agreements)

    @cached_property
    def levels(self) -> pd.DataFrame:
        """Each run's means and shares beside the humans', with the ``verdict`` of an equivalence test."""
        return run_levels(self.survey, [*self.runs, *self.other_people], self.wtp)

    @cached_property
    def price_effects(self) -> pd.DataFrame:
        """The effect of a higher bid on the share of yes, for the humans and each run, with a ``verdict``."""
        return price_effects(self.survey, [*self.runs, *self.other_people])

    @cached_property
    def distributions(self) -> pd.DataFrame:
        """Each ``statistic`` of each ``question``, among the humans and in each ``run`` of other people."""
        return compared_distributions(self.survey, self.other_people)

    @property
    def other_people_notes(self) -> list[str]:
        """A sentence on how each run of other people is scored."""
        return [
            Phrase(
                "The respondents in {run} are not matched to the humans by id. Therefore only the "
                "distributions of their answers and their willingness to pay are scored. If they are meant "
                "to be twins, correct the ids in the run's file.",
                run=run.name,
            )
            for run in self.other_people
        ]

    def tidy(self) -> pd.DataFrame:
        """Return a table with a row for each run, scenario and metric.

        Returns
        -------
        DataFrame
            ``run``, ``scenario`` (empty if pooled), ``metric``, ``estimate``, its 95% ``conf_low`` and
            ``conf_high``, the denominator ``n``, ``failed_draws``, and why it is ``not_estimable``.
        """
        rows = [
            (name, *key, each.estimate, *each.interval, each.n, each.failed_draws, each.reason)
            for name, measures in self.measures.items()
            for key, each in measures.items()
        ]
        keys = dict.fromkeys(key for run in self.runs for key in self.measures[run.name])
        blank = (np.nan, np.nan, np.nan, 0, 0, NOT_THE_HUMANS)
        rows += [(run.name, *key, *blank) for run in self.other_people for key in keys]
        return pd.DataFrame(rows, columns=["run", *Key._fields, *_SHOWN, "failed_draws", "not_estimable"])

    def _display(self) -> Display:
        tidy = self.tidy()
        names = [run.name for run in self.runs if not run.is_baseline]
        tables = []
        for metric, meaning in _HEADLINES.items():
            rows = tidy[tidy.metric == metric]
            labels = ["run", "scenario"] if rows.scenario.nunique() > 1 else ["run"]
            tables.append((f"{meaning} ({metric}), with 95% confidence intervals:", rows[[*labels, *_SHOWN]]))
        if len(self.effects):
            effects = self.effects.filter(regex="^(run|scenario|quantity|arm|human|gap|gap_conf_.*|verdict)$")
            tables.append(("The humans' treatment effects, and each run's gap from them:", effects))
        headline = self.wtp[self.wtp.quantity.isin(_WTP_SHOWN)].drop(columns=["std_error", "not_estimable"])
        tables.append(("Willingness to pay, and the price taken from each run (wtp):", headline))
        tables.append(
            (
                "Answers in the runs whose respondents are not the humans' twins (distributions):",
                self.distributions,
            )
        )
        facts = [*self.other_people_notes]
        marks = [RUN_NOTICE] if names or self.other_people else []
        if names:
            wins = set(clear_wins(self.differences).run)
            winners = listing(name for name in names if name in wins)
            facts.append(
                f"Runs that are significantly better than the best baseline on some question: "
                f"{winners or 'none'}."
            )
            if tidy.estimate[tidy.metric == "csa"].notna().any():
                facts.append(
                    f"Runs whose coefficients agree with the humans' better than by chance: "
                    f"{listing(self.above_chance) or 'none'}."
                )
        facts.append("Call tidy() for every metric, and for the reason why any is not estimable.")
        if self.survey.synthetic or any(run.synthetic for run in [*self.runs, *self.other_people]):
            marks.append(SYNTHETIC_NOTICE)
        names += [run.name for run in self.other_people]
        title = f"Scores of {listing([*names, 'the baselines'])}, against {self.survey.size}"
        return Display(title, facts, tables, design_notes(self.survey), marks)


@working("Scoring")
def score(
    survey: Survey, runs: Sequence[Run] = (), *, absent: Absent = "wrong", reps: int = 1000, seed: int = 0
) -> Scores:
    """Score simulated runs, and baselines that need no language model, against the humans.

    Parameters
    ----------
    survey : Survey
        The humans' answers, as `prepare` returns them.
    runs : list of Run, optional
        The simulated answers, as `read_run` returns them. By default, only the baselines are scored.
    absent : {"wrong", "omit"}, default "wrong"
        With "wrong", a respondent who is missing from a run counts as predicted wrongly. With "omit", only
        the respondents who are in every run are scored.
    reps, seed : int, default 1000 and 0
        The number of bootstrap samples for the confidence intervals, and their seed. The seed also sets the
        cross-validation folds of the baselines.

    Returns
    -------
    Scores
        With ``tidy()`` for every metric, ``differences`` for the paired tests, and ``wtp`` for money.

    See Also
    --------
    write_report : The same metrics as tables, plots and a verdict.

    Notes
    -----
    All metrics use the same bootstrap samples of respondents, so that two runs can be compared by a paired
    test. The slopes in each sample come from the models' influence functions. If the study has clusters,
    whole clusters are resampled. Treatment effects also use the study's weights, strata and blocks.

    Examples
    --------
    This run knows nothing about these respondents. The table shows how often it predicts their yes or no:

    >>> import pwyw_stats as pw
    >>> survey = pw.prepare(pw.bundled_study(), pw.synthetic_respondents())
    >>> run = pw.read_run(survey, pw.synthetic_respondents(seed=1), "strangers")
    >>> table = pw.score(survey, [run], reps=20).tidy().set_index("run")
    >>> table.query("scenario == 'art' and metric == 'q2'")[["estimate", "n"]].round(2)
                        estimate    n
    run
    strangers               0.67  522
    Commonest answer        0.79  522
    Nearest respondent      0.67  522
    Best single column      0.77  522
    Regression              0.78  522
    Selection model         0.79  522
    """
    require_kind("runs", runs, Iterable, "a list")
    runs = list(runs)
    others = [run for run in runs if isinstance(run, OtherPeople)]
    runs = [run for run in runs if not isinstance(run, OtherPeople)]
    require_runs(survey, *runs)
    require_choice("absent", absent, ["wrong", "omit"])
    study = survey.study
    if not study.scenarios:
        raise StudyError(f"{study.path.name} has no scenario to score.")
    runs = [by_person(survey, run) for run in runs]
    survey = expanded(survey).only_surveyed().in_id_order()
    if survey.data.empty:
        raise DataError(
            "No human answered any scenario, so there is nothing to score against. "
            "Use write_report to describe the runs as a pilot."
        )
    resamples = people_resamples(survey, reps, seed)
    with working("Fitting the baselines"):
        everyone = [*(run.for_survey(survey) for run in runs), *baselines_by_product(survey, seed)]
    for name, count in Counter(
        [CEILING, *FLOORS.values(), *(run.name for run in [*everyone, *others])]
    ).items():
        if count > 1:
            raise DataError(f"The name {name!r} is taken by another run. Rename one.")
    if absent == "omit":
        is_in_all = np.all([run.present[survey.data.index] for run in everyone], axis=0)
        survey = replace(survey, data=survey.data[is_in_all])
        if survey.data.empty:
            raise DataError('No person is in every run. Use absent="wrong", or score the runs separately.')
        resamples = people_resamples(survey, reps, seed)
    everyone = [run.for_rows(survey.data.index) for run in everyone]

    humans = refit(study, survey.data, resamples)
    fits = {CEILING: humans.fits}
    measures: dict[str, dict[Key, Measure]] = {}
    slopes = {}
    terms = []
    for run in progress(everyone, "Scoring runs"):
        data = with_answers_of(survey, _where_humans_chose(survey, run))
        refits = refit(study, data, resamples, run.is_guided)
        coefficients, run_terms = coefficient_measures(study, humans, refits)
        measures[run.name] = accuracy_measures(survey, run, resamples) | _amounts(survey, run, resamples)
        measures[run.name] |= coefficients | forecast_measures(survey, run, resamples)
        measures[run.name] |= choice_measures(survey, run, resamples)
        fits[run.name] = refits.fits
        if refits.z is not None and not run.is_baseline:
            z = refits.z.iloc[0]
            # A human-guided run copies the selection equation.
            slopes[run] = z[z.index.get_level_values(1) == "outcome"] if run.is_guided else z
        run_terms.insert(0, "run", run.name)
        terms.append(run_terms)
    with working("Comparing with the baselines"):
        benchmarks = benchmarks_of_runs(survey, everyone, measures, resamples)
    for name, of_run in benchmarks.items():
        measures[name] |= {
            Key(key.scenario, key.metric + BASELINE_SUFFIX): best.measure
            for key, best in of_run.items()
            if key.metric in FOLLOW_UPS and study.scenarios[key.scenario].participation
        }
    differences = paired_differences(everyone, measures, benchmarks)
    if study.products and survey.people.nunique() < FEWEST_PEOPLE:
        # Many answers from a few people do not make a large sample.
        differences[["conf_low", "conf_high", "p_adjusted"]] = np.nan

    measures[CEILING] = reference_measures(study, humans, None if humans.z is None else humans.z[1:])
    shuffles = {}
    for guided in sorted({run.is_guided for run in everyone}):
        shuffles[guided] = shuffled_z(humans, resamples, guided)
        measures[FLOORS[guided]] = reference_measures(study, humans, shuffles[guided])
    skilled = set(clear_wins(differences).run)
    above_chance = [
        run.name
        for run, z in slopes.items()
        if _is_above_chance(z, humans, shuffles[run.is_guided], study.scoring.alpha, run.name in skilled)
    ]
    all_terms = pd.concat([part for part in terms if len(part)] or terms, ignore_index=True)
    effects = run_effects(survey, everyone)
    compare_wtp = products_wtp if study.products else scenario_wtp
    wtp = run_wtp(survey, [run for run in [*everyone, *others] if not run.is_baseline], seed, compare_wtp)
    return Scores(
        survey, everyone, measures, fits, all_terms, differences, above_chance, effects, wtp, others
    )


def _is_above_chance(
    z: "pd.Series[float]", humans: Refits, shuffles: pd.DataFrame | None, alpha: float, skilled: bool
) -> bool:
    """Test a run's slopes against permutations of the humans' answers.

    A run that repeats one column gets that slope right. So unless it is `skilled`, which means that it beat a
    baseline, it must beat every permutation, both with and without its strongest regressor.
    """
    if humans.z is None or shuffles is None:
        return False
    p_value = share_as_good(humans.z.iloc[0], z, shuffles, alpha)
    if skilled:
        return p_value < 0.05
    return p_value == 0 and share_as_good(humans.z.iloc[0], without_strongest(z), shuffles, alpha) == 0


def _where_humans_chose(survey: Survey, run: Run) -> Run:
    """Blank the run's choices where the human gave none, so that both models have the same sample."""
    kept = {}
    for scenario in survey.study.scenarios.values():
        both_chose = ~np.isnan(
            survey.data[scenario.opening].to_numpy() + run.answers[scenario.opening].to_numpy()
        )
        for name in (scenario.opening, *scenario.answers[1:]):
            kept[name] = np.where(both_chose, run.answers[name], np.nan)
    return replace(run, answers=run.answers.assign(**kept))


def _amounts(survey: Survey, run: Run, resamples: Resamples) -> dict[Key, Measure]:
    measures: dict[Key, Measure] = {}
    for name, scenario in survey.study.scenarios.items():
        if question := scenario.quantity:
            compare = rating_measures if scenario.rating else amount_measures
            human, simulated = (in_money(survey.study, question, side) for side in (survey.data, run.answers))
            metrics = compare(human, simulated, resamples)
            measures |= {Key(name, metric): metrics[metric] for metric in metrics if metric not in _REPEATED}
    return measures
