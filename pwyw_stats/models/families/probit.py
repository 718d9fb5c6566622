"""The probit model of a yes or no."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.special import xlogy

from pwyw_stats.errors import SeparationError
from pwyw_stats.estimation.estimates import EstimatorResult
from pwyw_stats.estimation.leave_out import probit_without_each
from pwyw_stats.estimation.model_arrays import ModelArrays
from pwyw_stats.estimation.one_sided import fit_to_the_limit
from pwyw_stats.estimation.probit import probit_in
from pwyw_stats.inference.influence import Influence
from pwyw_stats.linalg.arrays import Floats, Mask
from pwyw_stats.linalg.orthonormal import require_full_rank
from pwyw_stats.models.families.random_intercept import WithRandomIntercept
from pwyw_stats.models.formulas.columns import subset
from pwyw_stats.models.formulas.factors import evaluate
from pwyw_stats.models.money.averaging_sample import AveragingSample
from pwyw_stats.models.money.expectations import (
    Expectation,
    ModelPredictor,
    chance_above,
    latent,
    zero_threshold,
)
from pwyw_stats.models.money.separated import about_separation, where_determined
from pwyw_stats.models.money.wtp import Money
from pwyw_stats.models.options import Code, option
from pwyw_stats.models.parameters import Parameter
from pwyw_stats.models.results.diagnostics import Caution
from pwyw_stats.models.results.inference import Inference
from pwyw_stats.models.samples.builder import keep_complete
from pwyw_stats.models.samples.model_frame import ModelFrame
from pwyw_stats.models.samples.participation import took_part
from pwyw_stats.models.samples.responses import Responses
from pwyw_stats.models.samples.sample import Sample
from pwyw_stats.phrases import Phrase


@dataclass(frozen=True, kw_only=True)
class BinaryProbit(WithRandomIntercept):
    """A yes means that a standard normal latent variable is above zero, and a no that it is below."""

    name = "probit"
    has_amounts = False

    yes: Code = option("The answer that means yes.", None)

    @property
    def title(self) -> str:
        return "Probit"

    @property
    def in_words(self) -> str:
        return self.by_maximum_likelihood(Phrase("a probit model"))

    @property
    def pooled_parameters(self) -> tuple[Parameter, ...]:
        return ()

    def responses(self, source: ModelFrame, asked: Mask) -> Responses:
        response = source.outcome.formula.response
        unusable: list[tuple[str, int]] = []
        observed = keep_complete(asked, source.outcome.response, unusable)
        said_yes = np.full(len(asked), np.nan)
        if observed.any():
            answers = evaluate(response, subset(source.outcome.response, observed))
            said_yes[observed] = took_part(answers, response.code, self.yes, option="yes")
        bounds = np.where(said_yes == 1, [[0.0], [np.inf]], [[-np.inf], [0.0]]).T
        return Responses(bounds, np.array([said_yes, said_yes]).T, observed, unusable)

    def why_no_fit(self, source: ModelFrame, y: Floats, amounts: Floats) -> str | None:
        if len(amounts) and np.ptp(amounts):
            return None
        return Phrase(
            "Everyone who answered has the same value of {column}, so there is no variation to explain.",
            column=source.outcome.formula.response.code,
        )

    def estimate(self, arrays: ModelArrays, near: EstimatorResult | None = None) -> EstimatorResult:
        return fit_to_the_limit(arrays, near, self.with_intercept(_maximize))

    def cautions(self, sample: Sample, estimates: EstimatorResult) -> Iterator[Caution]:
        yield from about_separation(sample, estimates)

    def statistics(self, source: ModelFrame, sample: Sample, estimates: EstimatorResult) -> dict[str, Any]:
        if self.selection or self.panel:
            return {}
        totals = np.bincount(sample.arrays.y[:, 0] == 0, sample.arrays.weights)
        return {"mcfadden_r2": 1 - estimates.loglik / xlogy(totals, totals / totals.sum()).sum()}

    def expectations(self) -> dict[str, Expectation]:
        return {
            "probability": chance_above(zero_threshold),
            "latent": latent("index"),
        }

    def money(self, source: ModelFrame, sample: Sample, inference: Inference) -> Money:
        people = AveragingSample(source, sample, self)
        rests_on = "selection model" if self.selection else "probit model"

        def money_of(inference: Inference) -> Money:
            predictors = {
                kind: ModelPredictor(people, inference, expectation, rests_on)
                for kind, expectation in self.expectations().items()
            }
            return Money(people, predictors, "probability")

        return where_determined(money_of, inference)


def _maximize(arrays: ModelArrays, near: EstimatorResult | None) -> EstimatorResult:
    basis = arrays.outcome_basis
    require_full_rank(basis, arrays.outcome_terms, "outcome")
    said_yes = arrays.y[:, 0] == 0
    probit = probit_in(basis, arrays.x, said_yes, arrays.weights)
    if probit.limit:
        raise SeparationError(Phrase("The regressors predict some answers perfectly."))
    bread = probit.to_terms @ probit.covariance
    return EstimatorResult(
        probit.to_terms @ probit.coefficients,
        bread @ probit.to_terms.T,
        (),
        loglik=probit.loglik,
        influence=lambda: Influence([probit.scores(arrays.weights)], bread),
        leave_out=partial(probit_without_each, probit, said_yes, arrays.weights),
    )
