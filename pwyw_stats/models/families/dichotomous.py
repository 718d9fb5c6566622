"""Yes or no at a bid, with or without a follow-up bid, a spike at zero and protest answers."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pwyw_stats import errors
from pwyw_stats.display import p_equals
from pwyw_stats.estimation.box_cox import box_cox_bounds
from pwyw_stats.estimation.distributions import BOX_COX, NORMAL
from pwyw_stats.estimation.estimates import EstimatorResult
from pwyw_stats.estimation.follow_up import fit_follow_up
from pwyw_stats.estimation.model_arrays import ModelArrays
from pwyw_stats.estimation.nonparametric.bracket_tests import BidQuestion, BracketTests, binomial_loglik
from pwyw_stats.estimation.resampling.jackknife import added_regressors_test
from pwyw_stats.estimation.selection.box_cox import fit_box_cox_ml
from pwyw_stats.estimation.selection.ml import RhoChoice, fit_ml
from pwyw_stats.inference.grouping import is_nested
from pwyw_stats.inference.intervals import WaldTest
from pwyw_stats.linalg.arrays import Floats, Mask
from pwyw_stats.messages import listing
from pwyw_stats.models.families.brackets import Brackets, bracket_tests
from pwyw_stats.models.families.follow_up import (
    FOLLOW_UP_MODELS,
    FollowUp,
    FollowUpModel,
    follow_up_cautions,
    tests_against_same,
)
from pwyw_stats.models.families.selection import SELECTION_HELP, WithSelectionCorrection
from pwyw_stats.models.family import Family
from pwyw_stats.models.formulas.columns import subset
from pwyw_stats.models.formulas.formula import NO_FORMULA, Formula, parse_formula, parse_right_side
from pwyw_stats.models.money.answers import FittedAnswers, above_if_selected
from pwyw_stats.models.money.indexes import Indexes
from pwyw_stats.models.money.utility import utility_table
from pwyw_stats.models.money.willingness import WillingnessToPay
from pwyw_stats.models.money.wtp import Money
from pwyw_stats.models.options import Code, option
from pwyw_stats.models.parameters import RHO, Parameter
from pwyw_stats.models.results.diagnostics import Caution
from pwyw_stats.models.results.inference import Inference
from pwyw_stats.models.results.specification import SpecificationTest
from pwyw_stats.models.samples.bounds import Answers, bid_bounds, paired_names
from pwyw_stats.models.samples.model_frame import ModelFrame
from pwyw_stats.models.samples.responses import Responses
from pwyw_stats.models.samples.sample import Sample
from pwyw_stats.phrases import Phrase

_CONSISTENCY_LEVEL = 0.05
_CLUSTERS_FOR_SHARED_BIDS = 100


@dataclass(frozen=True, kw_only=True)
class DichotomousChoice(WithSelectionCorrection, Brackets):
    name = "dichotomous_choice"
    has_utility = True
    asks_yes_or_no = True
    non_participants_buy = True

    selection: str | None = option(SELECTION_HELP, None)
    bids: tuple[str, ...] = option("A column of bids. Repeat the option for follow-up bids, in order.")
    answers: tuple[str, ...] = option("A column of yes or no answers. Give one for each bid.")
    spike: str | None = option("A column that says whether a respondent would pay anything.", None)
    yes: Code = option("The answer that means yes to a bid.", None)
    follow_up: FollowUp = option(
        "How willingness to pay may change between the first and the second answer.", "same"
    )

    def __post_init__(self) -> None:
        for name, columns in zip(("bids", "answers"), paired_names(self.bids, self.answers), strict=True):
            object.__setattr__(self, name, columns)
        super().__post_init__()

    def faults(self) -> Iterator[str]:
        yield from super().faults()
        if self.spike is not None and not (isinstance(self.spike, str) and self.spike):
            yield "spike must name a column."
        if self.spike and self.shape.is_log:
            yield (
                'A spike needs a distribution that allows zero: use distribution="boxcox", "logistic" or '
                '"normal".'
            )
        if (self.selection or self.follow_up == "bivariate") and self.shape.errors is not NORMAL:
            correlated = "selection" if self.selection else 'follow_up="bivariate"'
            yield f'With {correlated}, distribution must be "boxcox", "normal" or "lognormal".'
        if self.follow_up == "same":
            return
        if len(self.bids) != 2:
            yield f'follow_up="{self.follow_up}" needs two bids and their answers, not {len(self.bids)}.'
        for name in ("spike", "selection", "panel"):
            if getattr(self, name):
                yield (
                    f'follow_up="{self.follow_up}" cannot be combined with {name}. Keep {name}, and give the '
                    "first bid and its answer alone."
                )

    @property
    def title(self) -> str:
        asked = {1: "Single", 2: "Double"}.get(len(self.bids), "Multiple")
        if self._follow_up:
            return f"{asked}-bounded choice with {self._follow_up.words}, {self.shape.title} distribution"
        held = "" if self.rho_fixed is None else " and rho held fixed"
        selection = f" with selection{held}" if self.selection else ""
        spike = " with a spike at zero" if self.spike else ""
        return f"{asked}-bounded choice{selection}, {self.shape.title} distribution{spike}"

    @property
    def in_words(self) -> str:
        models = {
            1: Phrase("a single-bounded dichotomous choice model"),
            2: Phrase("a double-bounded dichotomous choice model"),
        }
        model = models.get(len(self.bids), Phrase("a multiple-bounded dichotomous choice model"))
        features = [self.shape_in_words]
        if self.spike:
            features.append(Phrase("a spike at zero"))
        if self.selection:
            features.append(Phrase("a selection equation for protest answers"))
        if follow_up := self._follow_up:
            features.append(
                Phrase("{feature} as in {source}", feature=follow_up.words, source=follow_up.source)
            )
        return self.by_maximum_likelihood(
            Phrase("{model} (with {features})", model=model, features=listing(features))
        )

    @property
    def error_parameters(self) -> tuple[Parameter, ...]:
        if self.selection:
            return *super().error_parameters, RHO
        return super().error_parameters + (self._follow_up.parameters if self._follow_up else ())

    @property
    def answer_columns(self) -> tuple[str, ...]:
        return *self.bids, *self.answers, *filter(None, [self.spike])

    def formulas(self) -> tuple[Formula, Formula]:
        selection = NO_FORMULA if self.selection is None else parse_formula(self.selection)
        return selection, parse_right_side(self.outcome, self.shape.scale_name)

    def responses(self, source: ModelFrame, asked: Mask) -> Responses:
        answers = Answers(source.outcome.response, asked, source.index, source.real)
        bounds = bid_bounds(answers, self.bids, self.answers, self.yes, self.spike)
        if not self._follow_up:
            return self.bounded(answers, bounds)
        separate = np.vstack([self._bounds_of_answer(answers, number).T for number in range(2)]).T
        answers.refuse(
            (separate == 0).any(axis=1) & (not self.shape.can_be_negative),
            f'follow_up="{self.follow_up}" needs positive bids or distribution="normal", but a bid is zero',
        )
        # These models explain the second answer only together with the first.
        first = self._first_alone.responses(source, asked)
        return first._replace(y=self.shape.logged(separate), amounts=bounds)

    def estimate(self, arrays: ModelArrays, near: EstimatorResult | None = None) -> EstimatorResult:
        if self._follow_up:
            return fit_follow_up(arrays, self._follow_up.likelihood, self.shape, near)
        return super().estimate(arrays, near)

    def maximize(self, arrays: ModelArrays, near: EstimatorResult | None) -> EstimatorResult:
        if self.selection is None:
            return super().maximize(arrays, near)
        fit = fit_box_cox_ml if self.shape is BOX_COX else fit_ml
        return fit(arrays, RhoChoice(self.rho_start, self.rho_fixed, near))

    def cautions(self, sample: Sample, estimates: EstimatorResult) -> Iterator[Caution]:
        yield from super().cautions(sample, estimates)
        if self._follow_up:
            yield from follow_up_cautions(estimates)

    def advice_on_skew(self, sample: Sample) -> str:
        return "Try the default distribution." if self.shape is not BOX_COX else ""

    def money(self, source: ModelFrame, sample: Sample, inference: Inference) -> Money:
        return super().money(source, self._valued(source, sample), inference)

    def fitted_answers(self, source: ModelFrame, sample: Sample, inference: Inference) -> FittedAnswers:
        if self._follow_up:
            return self._first_alone.fitted_answers(source, self._valued(source, sample), inference)
        answers = super().fitted_answers(source, sample, inference)
        if self.selection and self.shape is BOX_COX:
            answers = replace(answers, chance_above=_box_cox_above_if_selected)
        return replace(answers, questions=tuple(self._questions(_given(source, sample))))

    def willingness(self, sample: Sample) -> WillingnessToPay:
        return self._willingness(sample, self.bids[0], Phrase("bid"), has_spike=bool(self.spike))

    def utility(self, source: ModelFrame, sample: Sample, inference: Inference, level: float) -> pd.DataFrame:
        first_bids = _given(source, sample).amounts(self.bids[0])
        return utility_table(inference, self.shape, self.bids[0], first_bids, level)

    def loglik_in_money(self, source: ModelFrame, sample: Sample, estimates: EstimatorResult) -> float:
        return estimates.loglik

    def statistics(self, source: ModelFrame, sample: Sample, estimates: EstimatorResult) -> dict[str, Any]:
        """Add McFadden's R², whose null model has one chance of a yes after each run of earlier answers."""
        statistics = super().statistics(source, self._as_same(sample), estimates)
        # That null model has neither a selection equation nor a random intercept.
        if self.selection or self.panel:
            return statistics
        weights = sample.arrays.weights
        histories = np.zeros(len(weights))
        null = 0.0
        for question in self._questions(_given(source, sample)):
            asked = ~np.isnan(question.accepted)
            null += binomial_loglik(histories[asked], question.accepted[asked], weights[asked])
            histories = 3 * histories + np.nan_to_num(question.accepted, nan=2)
        # The null model is perfect when earlier answers foretell every answer.
        mcfadden_r2 = 1 - estimates.loglik / null if null else np.nan
        return statistics | {"mcfadden_r2": mcfadden_r2}

    def specification_tests(
        self, source: ModelFrame, sample: Sample, inference: Inference, turnbull: BracketTests | None = None
    ) -> dict[str, SpecificationTest]:
        valued = self._valued(source, sample)
        turnbull = turnbull or bracket_tests(_of_answers(valued.arrays))
        if self._follow_up:
            same = replace(self, follow_up="same")
            tests = tests_against_same(self._follow_up, same, self._as_same(sample), inference)
            # The second answers also decide the parameters, so counting none of them is conservative.
            return tests | self._turnbull_test(source, valued, inference, turnbull, 0)
        tests = super().specification_tests(source, sample, inference, turnbull)
        if len(self.bids) == 1:
            return tests
        title = "LR test that first and follow-up answers agree"
        test = None
        if not self._has_few_draws_of_bids(source, sample):
            distinct, ways = _given(source, sample).distinct()
            test = turnbull.consistency(list(self._questions(distinct)), ways)
        if test is None:
            title = "Wald test that WTP does not depend on the first bid"
            test = self._starting_point_test(source, sample)
        if test is None:
            return tests
        message = Phrase(
            "The answers to the follow-up bids are inconsistent with the answers to the first bids ({p}).",
            p=p_equals(test.p_value),
        )
        advice = ""
        if len(self.bids) == 2 and not (self.spike or self.selection or self.panel):
            advice = 'To model the difference, use follow_up="anchored" or "bivariate".'
        caution = Caution(errors.InconsistentAnswersWarning, message, advice)
        is_rejected = test.p_value < _CONSISTENCY_LEVEL
        return {"consistency": SpecificationTest(title, test, caution if is_rejected else None)} | tests

    def first_answer(self, tests: Mapping[str, SpecificationTest]) -> Family | None:
        if self.is_textbook or "consistency" not in tests or not tests["consistency"].caution:
            return None
        return self._first_alone

    def nests(self, other: Family) -> bool:
        other_follow_up = other.follow_up if isinstance(other, DichotomousChoice) else "same"
        return other_follow_up in ("same", self.follow_up) and super().nests(other)

    @property
    def _follow_up(self) -> FollowUpModel | None:
        return FOLLOW_UP_MODELS.get(self.follow_up)

    @property
    def _first_alone(self) -> "DichotomousChoice":
        return replace(self, bids=self.bids[:1], answers=self.answers[:1], follow_up="same")

    def _bounds_of_answer(self, answers: Answers, number: int) -> Floats:
        """Return the bounds that one answer gives by itself, which are both open if it is missing."""
        bounds = bid_bounds(answers, [self.bids[number]], [self.answers[number]], self.yes)
        return np.where(np.isnan(bounds), [-np.inf, np.inf], bounds)

    def _valued(self, source: ModelFrame, sample: Sample) -> Sample:
        """Return the sample that estimates in money describe: with a follow-up model, the first answers."""
        if not self._follow_up:
            return sample
        amounts = self._bounds_of_answer(Answers(source.outcome.response, sample.used, source.index), 0)
        return self._as_same(replace(sample, amounts=amounts, observed_amounts=amounts[sample.used]))

    def _as_same(self, sample: Sample) -> Sample:
        """Return the sample with one pair of bounds for each person, as `follow_up="same"` takes it."""
        if not self._follow_up:
            return sample
        return replace(sample, arrays=replace(sample.arrays, y=self.shape.logged(sample.observed_amounts)))

    def _has_few_draws_of_bids(self, source: ModelFrame, sample: Sample) -> bool:
        """Return whether few clusters have one first bid each. A likelihood ratio then rejects too often."""
        design = sample.arrays.design
        if not 0 < design.n_clusters < _CLUSTERS_FOR_SHARED_BIDS:
            return False
        first_bids, _ = pd.factorize(_given(source, sample).amounts(self.bids[0]))
        has_bid = first_bids >= 0
        return is_nested(design.units[sample.arrays.observed][has_bid], first_bids[has_bid])

    def _starting_point_test(self, source: ModelFrame, sample: Sample) -> WaldTest | None:
        """Test the rank of the first bid as a regressor, where the likelihood ratio does not apply."""
        arrays = replace(_of_answers(sample.arrays), y=box_cox_bounds(sample.observed_amounts))
        ranks = pd.Series(_given(source, sample).amounts(self.bids[0])).rank(pct=True).fillna(0.5)
        box_cox = DichotomousChoice(outcome=self.outcome, bids=self.bids, answers=self.answers)
        return added_regressors_test(arrays, box_cox, ranks.to_numpy()[:, None], self.bids[0])

    def _questions(self, given: Answers) -> Iterator[BidQuestion]:
        low, high = np.full((2, len(given.asked)), [[-np.inf], [np.inf]])
        asked = [(self.spike, self.spike)] if self.spike else []
        for bid, answer in [*asked, *zip(self.bids, self.answers, strict=True)]:
            bids = np.zeros(len(low)) if bid == self.spike else self.shape.logged(given.amounts(bid))
            # Someone who would pay nothing has answered every bid already.
            accepted = np.where(bids < high, given.yes_or_no(answer, self.yes), np.nan)
            yield BidQuestion(bid, bids, accepted, np.array([low, high]).T)
            low, high = np.where(accepted == 1, bids, low), np.where(accepted == 0, bids, high)


def _box_cox_above_if_selected(at: Indexes, amounts: Floats) -> Floats:
    return above_if_selected(at, BOX_COX.given(at.errors).on_its_scale(amounts))


def _given(source: ModelFrame, sample: Sample) -> Answers:
    """Return the answers of the people in the outcome equation."""
    rows = sample.used.copy()
    rows[rows] = sample.arrays.observed
    return Answers(subset(source.outcome.response, rows), rows[rows], source.index[rows])


def _of_answers(arrays: ModelArrays) -> ModelArrays:
    """Return the arrays of the outcome equation alone."""
    if not arrays.selection_terms:
        return arrays
    answered = arrays.resampled(1.0 * arrays.observed)
    return answered.with_terms(
        np.zeros(arrays.z.shape[1], dtype=bool), np.ones(arrays.x.shape[1], dtype=bool)
    )
