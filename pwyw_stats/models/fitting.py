"""The steps from data and a family to a fit, and refits under other assumptions. Nothing here warns."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from pwyw_stats.errors import DataError, DroppedRowsWarning, NotEstimableError, OptionError
from pwyw_stats.estimation.estimates import Disagreement, EstimatorResult
from pwyw_stats.estimation.model_arrays import ModelArrays
from pwyw_stats.estimation.resampling.deletion import influential_rows
from pwyw_stats.estimation.resampling.jackknife import for_clusters
from pwyw_stats.estimation.selection.specification import hausman_test
from pwyw_stats.estimation.small_samples import for_few_observations
from pwyw_stats.models.families.heckman import Heckman
from pwyw_stats.models.families.offers import OpenEnded
from pwyw_stats.models.families.two_part import TwoPart
from pwyw_stats.models.family import Family
from pwyw_stats.models.fit import Fit
from pwyw_stats.models.results.diagnostics import Caution, about_a_row, all_cautions, diagnose
from pwyw_stats.models.samples.model_frame import ModelFrame, from_frame
from pwyw_stats.models.samples.sample import Sample, build_sample
from pwyw_stats.phrases import Phrase, joined
from pwyw_stats.progress import working

TWO_PART, TWO_STEP, ML = "Two-part", "Two-step", "ML"
_HAUSMAN_LEVEL = 0.05


def fit_frame(family: Family, data: pd.DataFrame) -> Fit:
    # As a decorator, this would hold the frame until the fit ends.
    with working("Fitting"):
        family, *rivals = family.candidates(data)
        if rivals:
            return _most_likely([family, *rivals], data)
        source = from_frame(family, data)
        # A caller that holds no reference to the frame has its memory back for the estimator.
        del data
        return fit_source(family, source)


@working("Fitting")
def fit_source(family: Family, source: ModelFrame) -> Fit:
    return _fit(family, source, build_sample(source, family))


def _most_likely(families: list[Family], data: pd.DataFrame) -> Fit:
    """Return the fit with the highest likelihood. If there is none, raise the last family's error."""
    rivals: list[tuple[Family, ModelFrame, Sample, EstimatorResult]] = []
    for family in families:
        try:
            source = from_frame(family, data)
            sample = build_sample(source, family)
            rivals.append((family, source, sample, _estimate(sample.arrays, family)))
        except (DataError, NotEstimableError):
            if not rivals and family is families[-1]:
                raise
    logliks = [each.loglik_in_money(source, sample, estimates) for each, source, sample, estimates in rivals]
    return _fit(*rivals[logliks.index(max(logliks))])


def _fit(family: Family, source: ModelFrame, sample: Sample, estimates: EstimatorResult | None = None) -> Fit:
    """Estimate the model unless that is done, and add its small-sample inference, diagnostics and tests."""
    arrays = sample.arrays
    estimates = estimates or _estimate(arrays, family)
    influential = list(influential_rows(arrays, family, estimates, family.is_robust))
    estimates = _for_small_samples(arrays, family, estimates)
    disagreement = _disagreement(arrays, family, estimates)
    estimates = replace(estimates.without_scores(), disagreement=disagreement)
    diagnostics = diagnose(sample, family, estimates)
    cautions = (
        *all_cautions(sample, family, estimates, diagnostics),
        *family.cautions(sample, estimates),
        *(about_a_row(row, source, sample, estimates) for row in influential),
    )
    return _tested(Fit(source, sample, family, estimates, diagnostics, cautions))


def _estimate(arrays: ModelArrays, family: Family) -> EstimatorResult:
    estimates = family.estimate(arrays)
    return estimates.with_sandwich(arrays.design) if family.is_robust else estimates


def _tested(fit: Fit) -> Fit:
    """Add the family's specification tests, and turn to the first answer if they reject the others."""
    tests = fit.family.specification_tests(fit.source, fit.sample, fit.inference)
    if not tests:
        return fit
    cautions = [test.caution for test in tests.values() if test.caution]
    first_answer = None
    if simpler := fit.family.first_answer(tests):
        category, message, advice = cautions[0]
        try:
            first_answer = fit_source(simpler, fit.source)
        except NotEstimableError as reason:
            failure = Phrase("A model of the first answers alone is not estimable.")
            cautions[0] = Caution(category, joined([message, failure, reason.message]), advice)
        else:
            remedy = Phrase(
                "Report the model of the first answers alone. The estimates of willingness to pay and "
                "demand come from that model."
            )
            cautions = [Caution(category, joined([message, remedy]), advice)]
            cautions += [each for each in first_answer.cautions if each.category is not DroppedRowsWarning]
            # Contradictory answers would reject any distribution, so that test is the first answer's too.
            tests = {"consistency": tests["consistency"], **first_answer.tests}
    cautions = list(dict.fromkeys([*fit.cautions, *cautions]))
    return replace(fit, cautions=tuple(cautions), tests=tests, first_answer=first_answer)


def _for_small_samples(arrays: ModelArrays, family: Family, estimates: EstimatorResult) -> EstimatorResult:
    if family.inference == "wald" or not family.is_robust:
        return estimates
    if not arrays.design.is_clustered:
        return for_few_observations(arrays, estimates)
    return for_clusters(arrays, family, estimates)


def _disagreement(arrays: ModelArrays, family: Family, ml: EstimatorResult) -> Disagreement | None:
    rival = family.two_step
    if rival is None or family.inference == "wald":
        return None
    try:
        two_step = rival.estimate(arrays)
        test = hausman_test(arrays, ml, two_step)
        # Unequal spread biases maximum likelihood well before Hausman's test has the power to show it.
        if not (test.p_value < _HAUSMAN_LEVEL or two_step.interactions):
            return None
        two_step = two_step.with_sandwich(arrays.design) if rival.is_robust else two_step
        return Disagreement(test, _for_small_samples(arrays, rival, two_step).without_scores())
    except NotEstimableError:
        return None


def preferred_two_step(fit: Fit) -> Fit | None:
    """Return the two-step fit of the same model, where it should replace maximum likelihood."""
    rival = fit.family.two_step
    return fit_source(rival, fit.source) if rival and fit.estimates.disagreement else None


def has_other_assumptions(fit: Fit) -> bool:
    return isinstance(fit.family, OpenEnded) and fit.family.is_exogenous and fit.family.is_linear


def under_other_assumptions(fit: Fit, rhos: Sequence[float]) -> dict[str, Fit | NotEstimableError]:
    """Fit the two-part model, both Heckman estimators, and maximum likelihood at each of `rhos`.

    They share the fit's sample, and so its probit. The fit itself stands for its own method.
    """
    if not has_other_assumptions(fit):
        raise OptionError(
            "Only a Heckman or least-squares two-part model with exogenous regressors can be refitted under "
            "other assumptions about selection. In place of gamma or truncated amounts, try log(amount)."
        )
    shared = {each.name: getattr(fit.family, each.name) for each in OpenEnded.options()}
    wanted: dict[str, Family] = {
        TWO_PART: TwoPart(**shared),
        TWO_STEP: Heckman(**shared),
        ML: Heckman(method="ml", **shared),
    }
    wanted |= {
        f"ρ = {rho:g}".replace("-", "−"): Heckman(method="ml", rho_fixed=rho, **shared)
        for rho in sorted(rhos)
    }
    fitted_family = (
        replace(fit.family, rho_rule=None, rho_start=None) if isinstance(fit.family, Heckman) else fit.family
    )
    refits: dict[str, Fit | NotEstimableError] = {}
    for name, family in wanted.items():
        try:
            refits[name] = fit if family == fitted_family else _fit(family, fit.source, fit.sample)
        except NotEstimableError as reason:
            refits[name] = reason
    return refits
