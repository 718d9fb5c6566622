"""What payment cards and bids share: a distribution that the user names, or one that fits the answers."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pwyw_stats import errors
from pwyw_stats.display import p_equals
from pwyw_stats.estimation.box_cox import box_cox_bounds, fit_box_cox
from pwyw_stats.estimation.distributions import BOX_COX, DISTRIBUTIONS, NORMAL, Distribution, DistributionName
from pwyw_stats.estimation.estimates import EstimatorResult
from pwyw_stats.estimation.model_arrays import ModelArrays
from pwyw_stats.estimation.nonparametric.bracket_tests import BracketTests
from pwyw_stats.linalg.arrays import Floats
from pwyw_stats.models.families.bounded import Bounded
from pwyw_stats.models.money.willingness import Highest, WillingnessToPay
from pwyw_stats.models.options import option
from pwyw_stats.models.parameters import BOX_COX_POWER, SIGMA, Parameter
from pwyw_stats.models.results.diagnostics import Caution
from pwyw_stats.models.results.inference import Inference
from pwyw_stats.models.results.specification import SpecificationTest
from pwyw_stats.models.samples.bounds import Answers, distinct_rows
from pwyw_stats.models.samples.model_frame import ModelFrame
from pwyw_stats.models.samples.responses import Responses
from pwyw_stats.models.samples.sample import Sample
from pwyw_stats.phrases import Phrase

_MISFIT_LEVEL = 0.01


@dataclass(frozen=True, kw_only=True)
class Brackets(Bounded):
    distribution: DistributionName | None = option(
        "The distribution of willingness to pay. Default: boxcox.", None
    )

    def faults(self) -> Iterator[str]:
        yield from super().faults()
        if self.panel and self.shape.errors is not NORMAL:
            yield (
                'With panel, distribution must be "boxcox", "normal" or "lognormal", because the random '
                "intercept and the error are both normal."
            )

    @property
    def shape(self) -> Distribution:
        return DISTRIBUTIONS[self.distribution or "boxcox"]

    @property
    def shape_in_words(self) -> Phrase:
        return Phrase("{distribution} willingness to pay", distribution=self.shape.title)

    @property
    def pooled_parameters(self) -> tuple[Parameter, ...]:
        return (SIGMA, BOX_COX_POWER) if self.shape is BOX_COX else (SIGMA,)

    @property
    def tests_over_sigma(self) -> bool:
        return self.selection is None and self.inference != "wald"

    def bounded(self, answers: Answers, bounds: Floats) -> Responses:
        if self.shape is not BOX_COX:
            return super().bounded(answers, bounds)
        answers.refuse(
            bounds[:, 1] < 0,
            'The Box-Cox distribution allows no negative amounts. Use distribution="normal", because the '
            "upper bound is negative",
        )
        return super().bounded(answers, box_cox_bounds(bounds))._replace(amounts=bounds)

    def maximize(self, arrays: ModelArrays, near: EstimatorResult | None) -> EstimatorResult:
        if self.shape is BOX_COX:
            return fit_box_cox(arrays, near)
        return super().maximize(arrays, near)

    def specification_tests(
        self, source: ModelFrame, sample: Sample, inference: Inference, turnbull: BracketTests | None = None
    ) -> dict[str, SpecificationTest]:
        if self.selection:
            return {}
        # A panel fit does not maximize the pooled likelihood, so none of its parameters is counted.
        n_parameters = 0 if self.panel else 1 + len(self.error_parameters)
        tests = super().specification_tests(source, sample, inference)
        turnbull = turnbull or bracket_tests(sample.arrays)
        return tests | self._turnbull_test(source, sample, inference, turnbull, n_parameters)

    def _turnbull_test(
        self,
        source: ModelFrame,
        sample: Sample,
        inference: Inference,
        turnbull: BracketTests,
        n_parameters: int,
    ) -> dict[str, SpecificationTest]:
        # The test needs the distribution alone, without the questions that bids add to it.
        share_above = Bounded.fitted_answers(self, source, sample, inference).share_above
        test = turnbull.shape(share_above, n_parameters)
        if test is None:
            return {}
        message = Phrase(
            "The {distribution} distribution fits the answers poorly: a test against Turnbull's "
            "nonparametric estimate rejects it ({p}). Report Turnbull's lower bound on the mean together "
            "with the model's estimates.",
            distribution=self.shape.title,
            p=p_equals(test.p_value),
        )
        advice = "" if self.shape is BOX_COX else 'Compare the default, distribution="boxcox".'
        caution = Caution(errors.MisfitWarning, message, advice)
        title = "LR test of the distribution against Turnbull's estimate"
        return {"turnbull": SpecificationTest(title, test, caution if test.p_value < _MISFIT_LEVEL else None)}

    def _willingness(self, sample: Sample, unit: str, noun: str, has_spike: bool = False) -> WillingnessToPay:
        bounds = sample.observed_amounts
        amounts = bounds[np.isfinite(bounds)]
        can_be_negative = self.shape.can_be_negative and not has_spike
        clipped = {"mean_nonnegative": (0.0, np.inf)} if can_be_negative else {}
        # Where negative amounts were asked about, a mean that stops at zero answers another question.
        highest = None if can_be_negative and amounts.min() < 0 else Highest(noun, float(amounts.max()))
        return WillingnessToPay(self.shape, unit, clipped, has_spike, highest=highest)


def bracket_tests(arrays: ModelArrays) -> BracketTests:
    return BracketTests(arrays, *distinct_rows(arrays.y.T))
