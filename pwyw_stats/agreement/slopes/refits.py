"""The scenarios' models fitted to a run, with their z statistics in the same resamples as the humans'."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from pwyw_stats.agreement.accuracy import ALL_SCENARIOS, Key
from pwyw_stats.agreement.measure import Measure
from pwyw_stats.agreement.slopes.coefficients import (
    METRICS,
    agreement_of_z,
    compared_terms,
    slopes_by_scenario,
)
from pwyw_stats.errors import NotEstimableError, PwywError
from pwyw_stats.inference.resampling import Resamples
from pwyw_stats.linalg.arrays import Floats
from pwyw_stats.messages import listing
from pwyw_stats.models.design_columns import DesignColumns
from pwyw_stats.models.families.heckman import Heckman
from pwyw_stats.models.families.offers import OpenEnded
from pwyw_stats.models.fit import Fit
from pwyw_stats.models.fitting import fit_frame
from pwyw_stats.survey.design import model_with_design
from pwyw_stats.survey.study.description import Study

_SCOPES = {"": ("selection", "outcome"), "_outcome": ("outcome",)}
COEFFICIENT_METRICS = tuple(metric + scope for scope in _SCOPES for metric in METRICS)
_NOT_SIMULATED = "Its {} ({}) is not among the questions that a run answers. Add it to the scenario."
_NOT_INDEPENDENT = (
    "The agreement of coefficients is not estimable with products. Its tests assume that every row is a "
    "different respondent."
)


@dataclass(frozen=True, eq=False)
class Refits:
    """Each scenario's fit. `z` has a column for each slope, and a row for the sample and for each draw."""

    fits: dict[str, Fit | PwywError]
    slopes: pd.DataFrame = field(default_factory=pd.DataFrame)
    z: pd.DataFrame | None = None

    @property
    def fitted(self) -> dict[str, Fit]:
        """The fits that succeeded."""
        return {name: fit for name, fit in self.fits.items() if isinstance(fit, Fit)}


def fit_scenario(study: Study, scenario: str, data: pd.DataFrame) -> Fit | PwywError:
    """Fit a scenario's model without weights and with z tests. Open-ended offers get the paper's two-step.

    A model of several products is fitted as declared, with standard errors clustered by person.
    """
    family = study.family(study.scenarios[scenario].model or "")
    selects_by, outcome = (formula.response.columns for formula in family.formulas())
    explained = {*outcome, *family.answer_columns}
    # A model of columns that no run has would agree with the humans' perfectly.
    answered = study.built_on(set(study.questions))
    if answered.isdisjoint(explained):
        return NotEstimableError(_NOT_SIMULATED.format("outcome", listing(sorted(explained))))
    if family.selection and not study.scenarios[scenario].participation and answered.isdisjoint(selects_by):
        return NotEstimableError(_NOT_SIMULATED.format("selection variable", listing(selects_by)))
    try:
        if study.products and data[study.data.id].duplicated().any():
            clustered = model_with_design(study, data, study.scenarios[scenario].model or "")
            return fit_frame(clustered, data)
        if isinstance(family, OpenEnded):
            return fit_frame(Heckman.as_in_the_paper(family), data)
        plain = replace(family, **DesignColumns()._asdict(), cov_type="nonrobust")
        return fit_frame(replace(plain, inference="wald") if family.selection else plain, data)
    except PwywError as reason:
        return reason


def refit(study: Study, data: pd.DataFrame, resamples: Resamples, is_guided: bool = False) -> Refits:
    fits = {
        name: fit_scenario(study, name, data) for name, scenario in study.scenarios.items() if scenario.model
    }
    for name in fits:
        if is_guided and study.scenarios[name].answers[1:]:
            fits[name] = NotEstimableError(
                "A human-guided run's follow-up bids depend on the humans' first answers, "
                "so its model would partly be fitted to human answers."
            )
    refits = Refits(fits)
    if study.products or not fits or len(refits.fitted) < len(fits):
        return refits
    slopes = slopes_by_scenario(fits)
    return Refits(fits, slopes, _z_draws(refits.fitted, slopes, resamples))


def coefficient_measures(
    study: Study, humans: Refits, run: Refits
) -> tuple[dict[Key, Measure], pd.DataFrame]:
    """Return CSA, SSA and Jaccard pooled over the scenarios, and the table of terms behind them."""
    if not humans.fits:
        return {}, pd.DataFrame()
    if humans.z is None or run.z is None or humans.z.columns.empty:
        blamed, whose = (humans, "The humans' ") if humans.z is None else (run, "")
        reasons = [
            f"{whose}{study.scenario_label(name)} model: {fit.message}"
            for name, fit in blamed.fits.items()
            if isinstance(fit, PwywError)
        ]
        reasons = [_NOT_INDEPENDENT] if study.products else reasons
        missing = Measure(np.nan, reason=" ".join(reasons) or "The models have no slopes to compare.")
        return {Key(ALL_SCENARIOS, metric): missing for metric in COEFFICIENT_METRICS}, pd.DataFrame()
    terms = compared_terms(humans.slopes, run.slopes, study.scoring.alpha)
    measures = _agreement(humans.z, run.z.reindex(columns=humans.z.columns).to_numpy(), study.scoring.alpha)
    return {key: measure.centred() for key, measure in measures.items()}, terms


def reference_measures(study: Study, humans: Refits, z: pd.DataFrame | None) -> dict[Key, Measure]:
    """Return the mean agreement of the humans' model with its refits, which are the rows of `z`."""
    if humans.z is None or z is None:
        return {}
    in_sample = humans.z[:1]
    measures = _agreement(pd.concat([in_sample, z]), in_sample.to_numpy(), study.scoring.alpha)
    return {
        key: replace(each, estimate=float(np.nanmean(each.draws))) if each.has_interval else Measure(np.nan)
        for key, each in measures.items()
    }


def _agreement(human: pd.DataFrame, simulated: Floats, alpha: float) -> dict[Key, Measure]:
    # A draw counts only if every scenario's model could be fitted to it.
    unfitted = np.zeros(len(human), dtype=bool)
    scenarios, of_equation = (human.columns.get_level_values(level).to_numpy() for level in (0, 1))
    for side in (human.to_numpy(), simulated):
        for scenario in set(scenarios):
            unfitted |= np.isnan(side[:, scenarios == scenario]).all(axis=1)
    measures = {}
    for suffix, equations in _SCOPES.items():
        columns = np.isin(of_equation, equations)
        first = human.to_numpy()[:, columns]
        second = simulated[:, columns]
        values = agreement_of_z(first, second, alpha)
        values[unfitted] = np.nan
        n_terms = int((~np.isnan(first[0] + second[0])).sum())
        for metric, column in zip(METRICS, values.T, strict=True):
            measures[Key(ALL_SCENARIOS, metric + suffix)] = Measure.from_resamples(column, n_terms)
    return measures


def _z_draws(fits: dict[str, Fit], slopes: pd.DataFrame, resamples: Resamples) -> pd.DataFrame:
    """Return the z statistics of the slopes: in the sample in row 0, and in each resample after it.

    A resample moves each estimate by the sum of its people's influences, which for maximum likelihood is one
    Newton step from the sample's fit (Kline and Santos 2012). The standard errors stay those of the sample.
    """
    scenarios = slopes.index.get_level_values("scenario").to_numpy()
    positions = slopes.position.to_numpy(dtype=int)
    effects = np.zeros((resamples.n_people, len(slopes)))
    for name, fit in fits.items():
        arrays = fit.sample.arrays
        # A finished fit has released its scores.
        influence = fit.family.estimate(arrays, near=fit.estimates).influence()
        of_rows = influence.of_rows(np.arange(len(arrays.selected)), positions[scenarios == name].tolist())
        effects[np.ix_(fit.sample.used, scenarios == name)] = of_rows
    totals = resamples.totals(effects)
    z = slopes.statistic.to_numpy() + (totals - totals[0]) / slopes.std_error.to_numpy()
    return pd.DataFrame(z, columns=slopes.index)
