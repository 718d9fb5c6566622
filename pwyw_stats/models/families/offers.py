"""What the models of open-ended offers share: zero offers, the scale of the outcome, and money from means."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from pwyw_stats import errors
from pwyw_stats.estimation.estimates import EstimatorResult
from pwyw_stats.linalg.arrays import Floats, Mask
from pwyw_stats.models.families.selection import WithSelection
from pwyw_stats.models.money.answers import FittedAnswers, axis_of
from pwyw_stats.models.money.conditional import CorrectedMean
from pwyw_stats.models.money.expectations import MILLS, Expectation, ModelPredictor, latent
from pwyw_stats.models.money.indexes import Indexes
from pwyw_stats.models.money.means import MONEY_KINDS, Means, Payers
from pwyw_stats.models.money.offers import MeanPredictor, OfferMoney
from pwyw_stats.models.money.prediction import Predictor
from pwyw_stats.models.options import option
from pwyw_stats.models.results.inference import Inference
from pwyw_stats.models.samples.amounts import (
    OutcomeScale,
    amount_name,
    log_slopes,
    outcome_values,
    refuse_zero_offers,
)
from pwyw_stats.models.samples.builder import keep_complete
from pwyw_stats.models.samples.model_frame import ModelFrame
from pwyw_stats.models.samples.responses import Responses
from pwyw_stats.models.samples.sample import Sample, require_finite
from pwyw_stats.phrases import Phrase

Zeros: TypeAlias = Literal["drop", "unselected"]


@dataclass(frozen=True, kw_only=True)
class OpenEnded(WithSelection):
    zeros: Zeros | None = option(
        "What to do with offers of zero. 'drop' leaves them out of the outcome equation, and 'unselected' "
        "counts them as not taking part.",
        None,
    )
    outcome_scale: OutcomeScale | None = option(
        "Whether the outcome column holds amounts or their natural logs.", None
    )

    @abstractmethod
    def conditional_mean(self, at: Indexes) -> Floats:
        """Return the mean of the outcome among participants."""

    @abstractmethod
    def chance_above(self, at: Indexes, thresholds: Floats) -> Floats:
        """Return the chance that a participant's outcome is above their threshold."""

    @property
    def is_exogenous(self) -> bool:
        return True

    @property
    def location_name(self) -> str:
        """The quantity that the outcome equation's coefficients explain."""
        return self.formulas()[1].response.code

    @property
    def is_linear(self) -> bool:
        """Whether its coefficients are those of the outcome's mean, as Heckman's are."""
        return True

    def faults(self) -> Iterator[str]:
        yield from super().faults()
        if self.outcome_scale == "log" and self.zeros:
            yield (
                'zeros cannot be used with a column of logs. Write "log(amount) ~ ..." in the formula '
                "instead."
            )

    def responses(self, source: ModelFrame, asked: Mask) -> Responses:
        response = source.outcome.formula.response
        if self.outcome_scale and not response.is_column:
            raise errors.OptionError(
                "outcome_scale applies only if the outcome is a column. Remove it for an expression such "
                "as log(paid)."
            )
        unusable: list[tuple[str, int]] = []
        observed = keep_complete(asked, source.outcome.response, unusable)
        y, amounts = outcome_values(response, source.outcome.response, source.index, observed)
        zero = observed & (amounts == 0)
        if self.zeros is None:
            zero &= ~self.allows(y)
            refuse_zero_offers(zero, response, source.index)
        elif self.zeros == "drop" and zero.any():
            unusable.append((Phrase("a zero offer"), int(zero.sum())))
        observed = observed & ~zero
        require_finite(y.compress(observed)[:, None], (response.code,), source, observed)
        return Responses(y, amounts, observed, unusable, zero, zero & (self.zeros == "unselected"))

    def allows(self, y: Floats) -> Mask:
        return np.isfinite(y)

    def why_no_fit(self, source: ModelFrame, y: Floats, amounts: Floats) -> str | None:
        name = amount_name(source.outcome.formula.response)
        n_amounts = int(np.count_nonzero(amounts))
        if n_amounts < self.floors.amounts:
            return Phrase(
                "The model needs at least {minimum} participants with a non-zero value of {column}, but "
                "the data has only {number}.",
                minimum=self.floors.amounts,
                column=name,
                number=n_amounts,
            )
        if np.ptp(amounts) <= 1e-12 * abs(amounts[0]):
            return Phrase(
                "Every participant has the same value of {column} ({amount:,.10g}), so there is no "
                "variation to explain.",
                column=name,
                amount=amounts[0],
            )
        return None

    def is_real(self, amounts: Floats) -> Mask:
        return (amounts < 0) & (self.outcome_scale is not None)

    def loglik_in_money(self, source: ModelFrame, sample: Sample, estimates: EstimatorResult) -> float:
        response = source.outcome.formula.response
        slopes = log_slopes(response, sample.arrays.y, sample.observed_amounts, self.outcome_scale)
        return estimates.loglik + float(sample.arrays.observed_weights @ slopes)

    def in_money(self, amounts: Floats) -> Floats:
        return np.exp(amounts) if self.outcome_scale == "log" else amounts

    def fitted_answers(self, source: ModelFrame, sample: Sample, inference: Inference) -> FittedAnswers:
        if not self.is_exogenous:
            raise errors.NotEstimableError(
                "An endogenous regressor is correlated with the error, so the model gives no distribution."
            )
        name, is_log = axis_of(source.outcome.formula.response, self.outcome_scale)
        return FittedAnswers.of(sample, inference, name, is_log, self.chance_above)

    def money(self, source: ModelFrame, sample: Sample, inference: Inference) -> OfferMoney:
        people = Payers(source, sample, self, self.outcome_scale, self.is_exogenous)
        means = Means(people, people.weights)
        scale = source.outcome.formula.response.code

        def conditional(at: Indexes) -> Floats:
            people.require_exogenous()
            return self.conditional_mean(at)

        expectations = {
            "latent": latent(self.location_name),
            "conditional": Expectation(conditional, (True, True), scale),
            "mills": MILLS,
        }
        predictors: dict[str, Predictor] = {kind: MeanPredictor(means, kind) for kind in MONEY_KINDS}
        for kind, expectation in expectations.items():
            predictors[kind] = ModelPredictor(people, inference, expectation, "selection model")
        if inference.estimates.lambda_terms:
            predictors["conditional"] = CorrectedMean(
                people, inference, expectations["conditional"], "selection model"
            )
        return OfferMoney(people, predictors, "revenue_per_person", means)
