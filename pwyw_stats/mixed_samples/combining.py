"""One scenario's estimates from a survey in which only some people answered it, and a run of them all."""

from dataclasses import asdict, dataclass
from typing import Any

import pandas as pd

from pwyw_stats.display import Display, Displayed
from pwyw_stats.errors import DataError, NotEstimableError, OptionError, PwywError
from pwyw_stats.inference.resampling import Resamples
from pwyw_stats.messages import require_choice
from pwyw_stats.mixed_samples.coefficients import combine_coefficients
from pwyw_stats.mixed_samples.design_based import mean_under_design
from pwyw_stats.mixed_samples.effects import combine_effects
from pwyw_stats.mixed_samples.means import ASSUMPTION, CombinedMean, combine_mean
from pwyw_stats.mixed_samples.outcomes import leak, paired_outcomes
from pwyw_stats.mixed_samples.savings import credit, savings
from pwyw_stats.models.fit import Fit
from pwyw_stats.models.fitting import fit_frame
from pwyw_stats.models.nonparametric.result import standard_errors_sentence
from pwyw_stats.models.options import InferenceRule
from pwyw_stats.models.samples.builder import SampleBuilder, dropped_sentences
from pwyw_stats.progress import working
from pwyw_stats.provenance import SYNTHETIC_NOTICE
from pwyw_stats.runs.run import Run, by_person, require_one_row_each, require_runs, with_answers_of
from pwyw_stats.survey.design import scenario_design
from pwyw_stats.survey.preparation import Survey, expanded

_INTERVAL = ["estimate", "std_error", "conf_low", "conf_high"]
_COLUMNS = ["equation", "term", *_INTERVAL, "human_estimate", "human_std_error", "weight", "effective_n"]


@dataclass(frozen=True, eq=False, repr=False)
class Combination(Displayed):
    """One scenario's estimates from humans and a run together, as `combine` returns them.

    Attributes
    ----------
    means : dict of CombinedMean
        The means of participation, revenue_per_person, mean_amount, mean_rating or first_bid, as they apply.
        For a choice, they are the share of each option, such as "brand=2".
    coefficients : DataFrame
        The coefficients of the scenario's model. The table is empty if none is estimable.
    effects : DataFrame
        The effects of the study's treatment on the means, by ``arm`` and ``quantity``.
    notes : tuple of str
        The reasons for any missing estimates, and what the run adds to a regression on the study's variables.
    assumption : str
        The assumption under which the confidence intervals are valid.
    """

    means: dict[str, CombinedMean]
    coefficients: pd.DataFrame
    effects: pd.DataFrame
    notes: tuple[str, ...]
    assumption: str = ASSUMPTION

    @property
    def participation(self) -> CombinedMean:
        """The share who take part."""
        return self._mean("participation")

    @property
    def revenue_per_person(self) -> CombinedMean:
        """The mean payment, with zero for those who stay out."""
        return self._mean("revenue_per_person")

    @property
    def counts(self) -> str:
        """The numbers of humans and of people, in words."""
        first = next(iter(self.means.values()))
        return f"{first.n_humans:,} humans among {first.n_people:,} people"

    def _mean(self, name: str) -> CombinedMean:
        require_choice("For this scenario, the mean", name, self.means)
        return self.means[name]

    def tidy(self) -> pd.DataFrame:
        """Return every combined estimate beside the estimate from the humans alone.

        Returns
        -------
        DataFrame
            ``equation`` ("money", "effect" or the model's), ``term``, ``estimate``, ``std_error``,
            ``conf_low`` and ``conf_high``; ``human_estimate`` and ``human_std_error``; the run's ``weight``;
            and ``effective_n``, the number of humans who alone would give the same precision.
        """
        rows: list[dict[Any, Any]] = [
            {"equation": "money", "term": name, **asdict(mean)} for name, mean in self.means.items()
        ]
        for row in self.effects.to_dict("records"):
            rows.append({"equation": "effect", "term": f"{row['quantity']}, arm {row['arm']}"} | row)
        return pd.DataFrame([*rows, *self.coefficients.to_dict("records")], columns=_COLUMNS)

    def _display(self) -> Display:
        level = next(iter(self.means.values())).level
        table = self.tidy().drop(columns=["human_std_error", "weight"])
        return Display(
            f"Combined estimates from {self.counts}",
            tables=[(f"Estimates, with {100 * level:g}% confidence intervals:", table)],
            notes=[
                *(note for note in self.notes if note != SYNTHETIC_NOTICE),
                f"The method makes this assumption: {self.assumption}",
            ],
            marks=[note for note in self.notes if note == SYNTHETIC_NOTICE],
        )


def is_simple_sample(survey: Survey, scenario: str) -> bool:
    """Return whether a scenario's people were drawn independently and with equal probabilities."""
    design = scenario_design(survey.study, survey.data, survey.study.scenarios[scenario])
    return not design._replace(frequency=None).names


@working("Combining the answers")
def combine(
    survey: Survey,
    run: Run,
    scenario: str,
    *,
    reps: int = 1000,
    seed: int = 0,
    level: float = 0.95,
    inference: InferenceRule = "reliable",
) -> Combination:
    """Estimate a scenario's means, coefficients and effects from humans and a run together.

    Parameters
    ----------
    survey : Survey
        Everyone's persona, with the scenario's answers blank for those who were not surveyed.
    run : Run
        Simulated answers for all of them, from `read_run`.
    scenario : str
        The scenario's name in the study file.
    reps, seed : int, default 1000 and 0
        The number of bootstrap samples for the coefficients, and the seed of every bootstrap.
    level : float, default 0.95
        The confidence level of the intervals.
    inference : {"reliable", "wald"}, default "reliable"
        For the means, as in `combine_mean`. It does not apply to coefficients or effects.

    Returns
    -------
    Combination
        With ``tidy()``, ``participation`` and ``revenue_per_person``.

    Raises
    ------
    DataError
        The simulator may have seen the answers that it predicts, as in a human-guided run.

    See Also
    --------
    combine_mean : Apply the same method to two columns of numbers.
    plan_study : Find out whether simulation is worth its cost.

    Notes
    -----
    Means and effects follow the study's counts, weights, strata, clusters and blocks. The humans must be a
    random sample of the people simulated, drawn either individually or in whole clusters.

    Examples
    --------
    This run is unrelated to the respondents, so the precision is about that of the 300 humans alone.

    >>> import pwyw_stats as pw
    >>> data = pw.synthetic_respondents()
    >>> data.loc[300:, pw.bundled_study().questions] = None
    >>> survey = pw.prepare(pw.bundled_study(), data)
    >>> run = pw.read_run(survey, pw.synthetic_respondents(seed=1))
    >>> pw.combine(survey, run, "art", reps=20).tidy()[["term", "estimate", "effective_n"]].head(2).round(2)
                     term  estimate  effective_n
    0       participation      0.81       302.37
    1  revenue_per_person   5757.45       301.51
    """
    require_runs(survey, run)
    require_one_row_each(survey, "Combining humans with a run")
    run = by_person(survey, run)
    survey = expanded(survey).in_id_order()
    study = survey.study
    require_choice("scenario", scenario, list(study.scenarios))
    if reason := leak(run):
        raise DataError(f"{run.name} cannot be combined with these humans: {reason}.")
    declared = study.scenarios[scenario]
    run = run.for_survey(survey)
    resamples = Resamples(len(survey.data), reps, seed)
    is_simple = is_simple_sample(survey, scenario)
    outcomes = paired_outcomes(survey, run, declared)
    design = scenario_design(study, survey.data, declared)
    people = SampleBuilder.from_frame(survey.data, design)
    notes = dropped_sentences(people.dropped)
    if is_simple:
        means = {
            name: combine_mean(*pair, level=level, inference=inference, seed=seed)
            for name, pair in outcomes.items()
        }
    elif inference != "reliable":
        raise OptionError(f"inference={inference!r} is for a sample without weights, strata or clusters.")
    else:
        means = {
            name: mean_under_design(human[people.used], guess[people.used], people.design(), level)
            for name, (human, guess) in outcomes.items()
        }
        notes.append(standard_errors_sentence(design, jackknifed=False))

    table = pd.DataFrame()
    if not declared.model:
        notes.append("The scenario has no model, so there are no coefficients to combine.")
    elif not is_simple:
        notes.append("Coefficients are combined only in a sample without weights, strata or clusters.")
    else:
        family = study.family(declared.model)
        simulated: Fit | PwywError
        try:
            simulated = fit_frame(family, with_answers_of(survey, run))
        except PwywError as error:
            simulated = error
        try:
            is_human = survey.data[declared.opening].notna().to_numpy()
            human = fit_frame(family, survey.data)
            with working("Resampling the coefficients"):
                table, of_table = combine_coefficients(human, simulated, is_human, resamples, level)
            notes += of_table
        except NotEstimableError as error:
            notes.append(f"The coefficients are not estimable. {error.message}")
    try:
        effects = combine_effects(survey, run, scenario, level, is_simple)
    except NotEstimableError as error:
        effects = pd.DataFrame()
        notes.append(f"The treatment's effects are not estimable. {error.message}")
    if is_simple:
        notes.append(credit(savings(survey, [run], [scenario])))
    if survey.synthetic or run.synthetic:
        notes.insert(0, SYNTHETIC_NOTICE)
    return Combination(means, table, effects, tuple(notes))
