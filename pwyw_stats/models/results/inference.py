"""Which tests and intervals a fit gets, so that they hold under weak identification and few clusters."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from pwyw_stats.errors import NotEstimableError
from pwyw_stats.estimation.estimates import EstimatorResult
from pwyw_stats.estimation.model_arrays import ModelArrays
from pwyw_stats.estimation.selection.over_rho import WeakIdentificationSets
from pwyw_stats.inference.intervals import (
    ConfidenceSet,
    TidyEstimate,
    WaldTest,
    critical_t,
    fieller_interval,
    joint_p,
    standard_errors,
    wald_test,
)
from pwyw_stats.linalg.arrays import Floats, Mask
from pwyw_stats.messages import listing
from pwyw_stats.models.options import ModelOptions
from pwyw_stats.models.results.reported import ReportedParameters
from pwyw_stats.models.results.weak_identification import WEAK_VIF, WeakIdentificationTests
from pwyw_stats.phrases import Phrase, joined

# An estimate so many standard errors from zero cannot be printed beside a p-value above 0.05.
_FAR_FROM_ZERO = 4


@dataclass(frozen=True, eq=False)
class Inference:
    """The tests and intervals of one fit.

    `draws` are its bootstrap estimates, and `two_step` is the inference of the two-step estimator where
    that should be reported in place of maximum likelihood.
    """

    arrays: ModelArrays
    family: ModelOptions
    estimates: EstimatorResult
    draws: Floats | None
    weak_identification: Callable[[], WeakIdentificationTests | None]
    two_step: "Inference | None"

    @cached_property
    def parameters(self) -> ReportedParameters:
        return ReportedParameters.select(self.arrays, self.estimates, self.family.error_parameters)

    @property
    def is_plain(self) -> bool:
        """Whether the user asked for plain Wald tests."""
        return self.family.inference == "wald"

    @property
    def reasons_for_doubt(self) -> tuple[str, ...]:
        """The reasons why maximum likelihood's Wald intervals cannot be trusted."""
        return self._robust_tests.reasons if self.estimates.profile and self._robust_tests else ()

    @property
    def tests_rho_by_ratio(self) -> bool:
        """Whether the profile likelihood gives the test and interval of rho."""
        asks_for_wald = self.is_plain or self.family.cov_type == "robust" or self.draws is not None
        # The ratio assumes the normal errors that a disagreement rejects.
        is_rejected = self.family.is_robust and self.estimates.disagreement is not None
        return not (asks_for_wald or is_rejected or self.family.needs_robust_errors)

    @property
    def note(self) -> str:
        """The sentences that explain the p-values, if they do not come from the usual tests."""
        sentences = []
        if self.estimates.interactions:
            sentences.append(
                Phrase(
                    "The variance of the outcome changes with {terms} (Breusch-Pagan test at the 1% "
                    "level), so the coefficient of the inverse Mills ratio is allowed to change too "
                    "(Carlson and Joshi 2024). Lambda, sigma and rho are averages over participants.",
                    terms=listing(self.estimates.interactions),
                )
            )
        if self.family.tests_over_sigma and len(self.arrays.outcome_terms) > 1:
            sentences.append(
                Phrase(
                    "Significance tests use each coefficient divided by the error term's standard deviation."
                )
            )
        if self.family.is_robust and np.isfinite(self.parameters.df).any():
            sentences.append(
                Phrase(
                    "Tests use the t distribution, with fewer degrees of freedom for a coefficient that "
                    "depends on few {units}.",
                    units=Phrase("clusters") if self.arrays.design.is_clustered else Phrase("observations"),
                )
            )
        if self._jackknife_beside_draws is not None:
            sentences.append(
                Phrase(
                    "Because there are few clusters, confidence intervals and p-values come from the "
                    "jackknife wherever it is more conservative than the bootstrap."
                )
            )
        if self.reasons_for_doubt and self._robust_tests:
            sentences.append(
                Phrase(
                    "Confidence intervals and p-values do not come from the standard errors, because "
                    "{reasons}. They allow for every value of rho that {test} does not reject.",
                    reasons=listing(self.reasons_for_doubt),
                    test=self._robust_tests.tester,
                )
            )
        if self._is_contradicted.any():
            sentences.append(
                Phrase(
                    "A standard error is left out where it contradicts the p-value, because it depends on "
                    "the assumption of normal errors."
                )
            )
            if self.arrays.y.ndim == 1:
                sentences.append(Phrase("Report the two-step estimates, which do not need that assumption."))
        return joined(sentences)

    @property
    def statistic_name(self) -> str:
        """The letter z or t; or nothing, if the p-values do not come from such a statistic."""
        if self.reasons_for_doubt or self._jackknife_beside_draws is not None:
            return ""
        return "t" if np.isfinite(self.parameters.df).any() else "z"

    def tidy(self, level: float) -> pd.DataFrame:
        equations, terms = map(list, zip(*self.parameters.names, strict=True))
        table = pd.DataFrame({"equation": equations, "term": terms, **self.tested(level)._asdict()})
        table.insert(4, "statistic", np.where(self._is_contradicted, np.nan, self._statistics))
        return table

    def tested(self, level: float, wanted: Mask | bool = True) -> TidyEstimate:
        """Return the reported parameters with their tests. Only the `wanted` ones are valid."""
        reported = self.parameters
        interval = self._confidence_set(critical_t(level, reported.df), np.zeros(len(reported.df)), wanted)
        p_values = np.where(np.isnan(self._statistics), np.nan, interval.p_value(reported.df))
        return TidyEstimate(reported.values.copy(), self.std_errors, p_values, interval.low, interval.high)

    @property
    def std_errors(self) -> Floats:
        """The standard errors that are shown."""
        return np.where(self._is_contradicted, np.nan, standard_errors(self.parameters.covariance))

    def p_value(self, index: int, null: float) -> float:
        """Return the p-value of the hypothesis that one reported parameter equals `null`."""
        reported = self.parameters
        nulls = reported.values.copy()
        nulls[index] = null
        interval = self._confidence_set(np.ones(len(nulls)), nulls, reported.mask([index]))
        return float(interval.p_value(reported.df)[index])

    def test(self, restrictions: Floats, targets: Floats) -> WaldTest:
        """Test the linear hypothesis that `restrictions` times the reported parameters equals `targets`."""
        reported = self.parameters
        involved = np.count_nonzero(restrictions, axis=0) > 0
        df = float(reported.df[involved].min(initial=np.inf))
        gaps = restrictions[:, involved] @ reported.values[involved] - targets
        gradients = restrictions.copy()
        if involved.any() and set(np.flatnonzero(involved)) <= set(self._tested_over_sigma):
            # These become the gradients of gaps / sigma, times sigma.
            sigma = reported.on_scale("log")[0]
            gradients[:, sigma] = -gaps / reported.values[sigma]
        used = gradients.any(axis=0)
        covariance = gradients[:, used] @ reported.covariance[np.ix_(used, used)] @ gradients[:, used].T
        test = wald_test(gaps, covariance, df)
        if len(gaps) == 1 and involved.sum() == 1:
            null = targets.item() / restrictions[:, involved].item()
            return test._replace(p_value=self.p_value(int(involved.argmax()), null))
        if math.isnan(test.statistic):
            return test
        gradients = self.on_all_values(gradients)
        if len(gaps) == 1:
            return test._replace(p_value=self.delta_method(gaps, gradients, 0.95).p_value.item())

        p_values = [test.p_value]
        if not self.arrays.design.is_clustered and df < np.inf:
            # Different terms rest on different people, so an F test takes the harmonic mean of their df.
            mean_df = 1 / np.mean(1 / reported.df[involved])
            p_values = [fdtrc(len(gaps), mean_df, test.statistic / len(gaps))]
            df = np.inf
        jackknife = self._jackknife_beside_draws
        if jackknife is not None:
            p_values.append(wald_test(gaps, gradients @ jackknife @ gradients.T, df).p_value)
        if over_rho := self._tests_over_rho(gradients):
            if involved[reported.on_scale("correlation")].any():
                raise NotEstimableError("Rho is weakly identified, so it cannot be part of a joint test.")
            if self._replaces_wald_tests:
                p_values.clear()
            p_values.append(joint_p(over_rho.joint_statistic(gradients, targets), len(gaps), df))
        return test._replace(p_value=float(np.max(p_values)))

    def on_all_values(self, gradients: Floats) -> Floats:
        """Turn gradients in the reported parameters into gradients in all of the estimator's values."""
        padded = np.zeros((len(gradients), len(self.estimates.values)))
        padded[:, self.parameters.positions] = gradients
        return padded

    def degrees_of_freedom(self, gradients: Floats, moved: Mask | bool = True) -> Floats:
        """Return the degrees of freedom of each function: the fewest among the terms that are `moved`."""
        df = self.estimates.degrees_of_freedom
        counts = (gradients != 0) & (~np.isnan(df) if moved is True else moved)
        if self.family.is_robust and not self.arrays.design.is_clustered and np.isfinite(df).any():
            # As in Satterthwaite's formula, a term counts by the square of its share of the variance.
            covariance = self.estimates.covariance
            with_terms = _times_covariance(gradients, covariance)
            variances = (with_terms * gradients).sum(axis=1, keepdims=True)
            with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
                df = df / (with_terms**2 / variances / covariance.diagonal()) ** 2
            counts &= ~np.isnan(df)
        return np.asarray(np.where(counts, df, np.inf).min(axis=1))

    def delta_method(
        self, values: Floats, gradients: Floats, level: float, moved: Mask | bool = True, sampling: float = 0
    ) -> TidyEstimate:
        """Test functions of the parameters by the delta method, with a row of `gradients` for each.

        `sampling` is a further variance, from averaging over the people who happened to be sampled.
        """
        estimates = self.estimates
        has_one_cluster = np.isnan(estimates.degrees_of_freedom)
        is_fixed = (estimates.covariance.diagonal() == 0) & ~has_one_cluster
        gradients = np.where(is_fixed, 0, gradients)
        df = self.degrees_of_freedom(gradients, moved)
        if moved is True:
            df[(gradients[:, has_one_cluster] != 0).any(axis=1)] = np.nan
        critical = critical_t(level, df)

        def std_errors_from(covariance: Floats) -> Floats:
            variance = (_times_covariance(gradients, covariance) * gradients).sum(axis=1) + sampling
            return np.sqrt(np.where((variance >= 0) & ~np.isnan(df), variance, np.nan))

        std_errors = std_errors_from(estimates.covariance)
        jackknife = self._jackknife_beside_draws
        with np.errstate(divide="ignore", invalid="ignore"):
            interval = ConfidenceSet.around(values, std_errors, critical)
            if jackknife is not None:
                interval = interval.union(ConfidenceSet.around(values, std_errors_from(jackknife), critical))
        known = std_errors > 0
        over_rho = self._tests_over_rho(gradients) if known.any() else None
        if over_rho:
            intercepts = (values - gradients @ estimates.values)[known]
            limits = np.full((4, len(values)), np.nan)
            limits[:, known] = over_rho.contrasts(gradients[known], critical[known], -intercepts)
            limits[:2, known] += intercepts
            interval = self._made_robust(interval, ConfidenceSet(*limits).holding(values))
        return TidyEstimate.of(values, std_errors, interval, df)

    @cached_property
    def _statistics(self) -> Floats:
        """The z or t statistic of each parameter that is tested, on the scale of its test."""
        reported = self.parameters
        std_errors = standard_errors(reported.covariance)
        statistics = reported.values / std_errors
        if rescaled := self._tested_rho + self._tested_over_sigma:
            zeros = np.zeros(len(statistics))
            interval = self._usual_confidence_set(zeros + 1, zeros)
            statistics[rescaled] = (interval.to_below - interval.to_above)[rescaled]
        return np.where(reported.is_tested & ~np.isnan(std_errors), statistics, np.nan)

    @cached_property
    def _is_contradicted(self) -> Mask:
        """Whether each estimate lies far from zero by its standard error, but not by its test."""
        reported = self.parameters
        # Someone who names the kind of standard error gets every one of them.
        if not self.reasons_for_doubt or self.family.cov_type:
            return reported.mask([])
        is_far = np.abs(reported.values) > _FAR_FROM_ZERO * standard_errors(reported.covariance)
        is_far &= reported.is_tested
        interval = self._confidence_set(np.ones(len(is_far)), np.zeros(len(is_far)), is_far)
        return is_far & (interval.p_value(reported.df) > 0.05)

    @cached_property
    def _robust_tests(self) -> WeakIdentificationTests | None:
        return None if self.is_plain else self.weak_identification()

    @property
    def _replaces_wald_tests(self) -> bool:
        """Whether the tests over rho stand alone. With few clusters, the jackknife's must reject as well."""
        return bool(self.reasons_for_doubt) and self.estimates.jackknife is None

    def _made_robust(self, usual: ConfidenceSet, over_rho: ConfidenceSet) -> ConfidenceSet:
        if self._replaces_wald_tests:
            return ConfidenceSet(*np.where(np.isnan(over_rho.low), usual, over_rho))
        return usual.either(over_rho)

    @property
    def _tested_rho(self) -> list[int]:
        return [
            index for index in self.parameters.on_scale("correlation") if self.parameters.is_tested[index]
        ]

    @property
    def _tested_over_sigma(self) -> list[int]:
        coefficients = self.parameters.of("outcome") + self.parameters.of("follow_up")
        return coefficients if self.family.tests_over_sigma else []

    @property
    def _is_weak(self) -> bool:
        return self.estimates.mills_vif > WEAK_VIF or bool(self.estimates.without_std_error)

    @property
    def _jackknife_beside_draws(self) -> Floats | None:
        """The jackknife covariance, to which a bootstrap of few clusters is widened as it is too narrow."""
        return None if self.draws is None else self.estimates.jackknife

    def _tests_over_rho(self, gradients: Floats) -> WeakIdentificationSets | None:
        """Return the tests over every plausible rho, if functions with these gradients need them."""
        is_needed = bool(self.reasons_for_doubt)
        if self._is_weak and not is_needed:
            sigma_and_rho = self.parameters.positions[self.parameters.on_scale("log", "correlation")]
            is_needed = bool(gradients[:, sigma_and_rho].any())
        robust = self._robust_tests if is_needed else None
        return robust.tests if robust and (robust.reasons or robust.gives_error_terms) else None

    def _confidence_set(self, critical: Floats, null: Floats, wanted: Mask | bool) -> ConfidenceSet:
        """Return the final intervals. Tests over rho are slow, so only `wanted` parameters get them."""
        reported = self.parameters
        n_values = len(self.estimates.values)
        usual = self._usual_confidence_set(critical, null)
        is_sigma_or_rho = reported.mask(reported.on_scale("log", "correlation")) & wanted
        robust = self._robust_tests if self.reasons_for_doubt or is_sigma_or_rho.any() else None
        # The test of each rho can reject the estimate itself, which its interval must still hold.
        values = reported.values.clip(*reported.limits)
        if robust and robust.reasons:
            has_interval = ~np.isnan(usual.low) & wanted
            over_rho = robust.confidence_set(reported, n_values, critical, null, has_interval)
            return self._made_robust(usual, over_rho.holding(values, null))
        if not (robust and robust.gives_error_terms) or (self.draws is not None and not self._is_weak):
            return usual
        if self.draws is None and self.estimates.jackknife is None:
            usual = ConfidenceSet(*np.where(is_sigma_or_rho, np.nan, usual))
        over_rho = robust.confidence_set(reported, n_values, critical, null, is_sigma_or_rho)
        return usual.union(over_rho.holding(values, null))

    def _usual_confidence_set(self, critical: Floats, null: Floats) -> ConfidenceSet:
        """Return Wald intervals, except where the bootstrap or the profile likelihood gives a better one."""
        reported = self.parameters
        std_errors = standard_errors(reported.covariance)
        limits = np.array(self._wald(std_errors, critical, null))
        for index in reported.on_scale("log", "correlation"):
            if self.draws is not None and not np.isnan(std_errors[index]):
                draws = self.draws[:, reported.positions[index]]
                limits[:, [index]] = ConfidenceSet.from_draws(draws, critical[index], null[index])
        profile = self.estimates.profile
        if profile and not self.is_plain and (self.tests_rho_by_ratio or profile.chosen.is_boundary):
            (rho,) = self._tested_rho
            limits[:, [rho]] = profile.confidence_set(critical[rho], null[rho])
        jackknife = self._jackknife_beside_draws
        if jackknife is None:
            return ConfidenceSet(*limits)
        wider = np.where(np.isnan(std_errors), np.nan, standard_errors(jackknife)[reported.positions])
        return ConfidenceSet(*limits).union(self._wald(wider, critical, null))

    def _wald(self, std_errors: Floats, critical: Floats, null: Floats) -> ConfidenceSet:
        """Return Wald intervals, symmetric in log sigma and, as in Stata, in atanh of a robust ML rho."""
        reported = self.parameters
        values, std_errors, null = np.array([reported.values, std_errors, null])
        logged = reported.on_scale("log")
        std_errors[logged] /= values[logged]
        values[logged] = np.log(values[logged])
        null[logged] = np.log(np.maximum(null[logged], 1e-300))
        rho = self._tested_rho if self.family.is_robust else []
        std_errors[rho] /= 1 - values[rho] ** 2
        values[rho], null[rho] = np.arctanh(np.clip([values[rho], null[rho]], -1 + 1e-15, 1 - 1e-15))

        limits = np.array(ConfidenceSet.around(values, std_errors, critical, null))
        limits[:2, logged] = np.exp(limits[:2, logged].clip(-700, 700))
        limits[:2, rho] = np.tanh(limits[:2, rho])
        limits[:2] = limits[:2].clip(*reported.limits)
        for index in self._tested_over_sigma:
            limits[:, index] = self._fieller(index, std_errors[index], critical[index], null[index])
        return ConfidenceSet(*limits)

    def _fieller(self, index: int, std_error: float, critical: float, null: float) -> Floats:
        """Return the fields of a `ConfidenceSet` that tests (coefficient - null) / sigma."""
        reported = self.parameters
        # A follow-up equation has its own sigma, which comes second.
        pair = [index, reported.on_scale("log")[reported.names[index][0] == "follow_up"]]
        coefficient, sigma = reported.values[pair]
        to_logs = np.diag([1, -1 / sigma])
        covariance = to_logs @ reported.covariance[np.ix_(pair, pair)] @ to_logs
        covariance *= std_error**2 / covariance[0, 0]
        gap = coefficient - null
        z = gap / np.sqrt([1, gap] @ covariance @ [1, gap])
        if not np.isfinite(z):
            return np.full(4, np.nan)
        return np.array([*fieller_interval(coefficient, covariance, critical), max(z, 0), max(-z, 0)])


def _times_covariance(gradients: Floats, covariance: Floats) -> Floats:
    """Return the product from the parameters that matter, which are few for one level of a large factor."""
    matters = gradients.any(axis=0) | ~np.isfinite(covariance.diagonal())
    return gradients[:, matters] @ covariance[matters]
