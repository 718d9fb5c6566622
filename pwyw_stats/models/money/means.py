"""Participation, the amount among payers and revenue per person, as means of what was observed.

They need no assumption about the errors or about selection, and so are the same for every estimator.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations_with_replacement, islice, pairwise
from typing import Literal, NamedTuple, TypeAlias, get_args

import numpy as np

from pwyw_stats.errors import NotEstimableError
from pwyw_stats.estimation.mean import fits_clearly_better
from pwyw_stats.inference.estimate import Estimate
from pwyw_stats.linalg.arrays import Floats, Mask, row_blocks
from pwyw_stats.models.formulas.design import Replacement
from pwyw_stats.models.money.auxiliary import (
    AuxiliaryMean,
    AuxiliaryProbit,
    CoefficientInfluence,
    Subsample,
    joint_covariance,
)
from pwyw_stats.models.money.averaging_sample import AveragingSample
from pwyw_stats.models.money.changes import Averaging, Change
from pwyw_stats.models.money.design_matrices import DesignMatrices, DesignMatrix, weighted
from pwyw_stats.models.money.indexes import without_influence
from pwyw_stats.models.samples.amounts import Currency, OutcomeScale, currency_of
from pwyw_stats.phrases import Phrase

MoneyKind: TypeAlias = Literal["participation", "amount_among_payers", "revenue_per_person"]
MONEY_KINDS: tuple[MoneyKind, ...] = get_args(MoneyKind)
# A model in levels is linear down to this share of the mean amount, and exponential below, to stay positive.
_LEVEL_KNEE = 0.1
_EVENTS_PER_TERM = 2
_VARIANCES_AT_ONCE = 100


@dataclass(frozen=True, eq=False)
class Payers(AveragingSample):
    """An averaging sample in which participants state open-ended offers."""

    outcome_scale: OutcomeScale | None
    is_exogenous: bool

    @cached_property
    def currency(self) -> Currency:
        """The unit of the amounts. An outcome that is not money raises NotEstimableError."""
        response = self.source.outcome.formula.response
        return currency_of(response, self.sample.arrays.y, self.sample.observed_amounts, self.outcome_scale)

    @cached_property
    def paid(self) -> Floats:
        """The amounts in money, with NaN for anyone who did not take part or stated no amount."""
        _ = self.currency
        return np.where(self.sample.selected, self.family.in_money(self.sample.amounts), np.nan)

    @cached_property
    def stated(self) -> Mask:
        return ~np.isnan(self.paid)

    @cached_property
    def has_negative_amounts(self) -> bool:
        return bool((self.paid < 0).any())

    @property
    def is_wald(self) -> bool:
        """Whether the user asked for textbook inference, without the jackknife or the t distribution."""
        return self.family.inference == "wald"

    def all_terms(self, matrices: DesignMatrices) -> DesignMatrix:
        """Return the regressors of the mean amount: a constant and the terms of both equations.

        The selection equation's terms belong there, because what changes participation also changes who pays.
        """
        return matrices.cached(self, lambda: self._join(matrices))

    @cached_property
    def _selection_only(self) -> Mask:
        """The terms of the selection equation that the outcome equation lacks."""
        selection_terms, outcome_terms = (design.terms for design in self.formula_designs)
        return np.isin(selection_terms, outcome_terms, invert=True)

    def _join(self, matrices: DesignMatrices) -> DesignMatrix:
        z, x = matrices
        if matrices.original is None:
            others = z.observed(self._selection_only)
            if not any("Intercept" in design.terms for design in self.formula_designs):
                others = np.column_stack([others, np.ones(len(others))])
            joined = x.beside(DesignMatrix.of(others)) if others.shape[1] else x
            return replace(joined, missing=~matrices.complete)

        replacement = _side_by_side(x.replacement, z.replacement.among(self._selection_only), x.width)
        return replace(self.all_terms(matrices.original), missing=~matrices.complete, replacement=replacement)

    def require_exogenous(self) -> None:
        if not self.is_exogenous:
            raise NotEstimableError(
                Phrase(
                    "An endogenous regressor is correlated with the error, so the model does not give "
                    "expected amounts."
                )
            )


def _side_by_side(left: Replacement, right: Replacement, left_width: int) -> Replacement:
    """Return the replacement in a matrix that has the columns of two others."""
    if not right.positions.size:
        return left
    n_rows = max(len(left.values), len(right.values))
    values = [np.broadcast_to(each.values.T, (each.values.shape[1], n_rows)) for each in (left, right)]
    return Replacement(
        np.append(left.positions, left_width + right.positions),
        np.vstack(values).T,
        np.append(left.sources, left.values.shape[1] + right.sources),
        np.append(left.multipliers, right.multipliers),
    )


class _Dependence(NamedTuple):
    """The dependence of predictions on one auxiliary regression, with their `slopes` in its index."""

    matrix: DesignMatrix
    slopes: Floats


@dataclass(frozen=True, eq=False)
class Means:
    """The auxiliary regressions under one set of weights.

    A jackknife replicate gives no weight to one `cluster`, and takes its models from the `full_sample`.
    """

    people: Payers
    weights: Floats
    full_sample: "Means | None" = None
    cluster: int = 0

    def estimate(self, estimator: Callable[["Means"], Estimate], df: float = math.inf) -> Estimate:
        """Apply an estimator to the full sample, and to the jackknife replicates if the design needs them.

        `df` is NaN for an estimate that rests on one sampling unit.
        """
        estimate = estimator(self)
        replicates = np.full(len(self._replicates), np.nan)
        for number, replicate in enumerate(self._replicates):
            with suppress(NotEstimableError):
                replicates[number] = estimator(replicate).value
        if self.people.is_wald and not math.isnan(df):
            df = math.inf
        return replace(estimate, replicates=replicates if self._replicates else None, df=df)

    def df_of_change(self, kind: MoneyKind, change: Change, averaging: Averaging) -> float:
        """Return the fewest degrees of freedom that the average change has in any auxiliary regression."""
        people = self.people

        def df_in(sample: Subsample, before: DesignMatrix, after: DesignMatrix) -> float:
            def compute() -> float:
                contrast = after.total_change_from(before, averaging.difference_weights)
                return sample.leverage.degrees_of_freedom(contrast[None]).item()

            return change.after.cached((sample, averaging.key), compute)

        dfs = []
        if kind != "amount_among_payers" and people.design.is_clustered:
            dfs.append(df_in(self._probit.sample, change.before.z, change.after.z))
        if kind != "participation":
            before, after = map(people.all_terms, (change.before, change.after))
            dfs.append(df_in(self._amount_model(kind).sample, before, after))
        return float(np.min(dfs, initial=np.inf))

    def expected(self, kind: MoneyKind, matrices: DesignMatrices) -> Floats:
        """Return the prediction for each row."""
        if kind == "participation":
            return self._participation(matrices)[0]
        amount = self._amount(kind, matrices)[0]
        return amount if kind == "amount_among_payers" else amount * self._participation(matrices)[0]

    def average(self, kind: MoneyKind, matrices: DesignMatrices, weights: Floats) -> Estimate:
        """Estimate the mean prediction, under weights that sum to one."""
        contributions = weighted(weights, self.expected(kind, matrices))
        return self._total(kind, contributions, weights, lambda: self._gradients(kind, matrices, weights))

    def average_among_payers(self, matrices: DesignMatrices, weights: Floats) -> Estimate:
        """Estimate the payers' mean amount. Each person counts by their probability of taking part."""
        probability = self.expected("participation", matrices)
        weights = weights * np.fmax(probability, 0)
        if not weights.any():
            raise NotEstimableError(
                Phrase(
                    "The model predicts that nobody takes part at these values of the regressors. Check "
                    "their units."
                )
            )
        weights /= weights.sum()
        mean = self.average("amount_among_payers", matrices, weights)
        if self.full_sample:
            return mean
        # The probit's error moves the weights, and so the mean.
        deviations = weighted(weights, self.expected("amount_among_payers", matrices) - mean.value)
        log_slopes = self._participation(matrices)[1] / np.where(probability > 0, probability, 1)
        influence = self._probit.influence.on(matrices.z.totals(weighted(deviations, log_slopes)))
        return mean + Estimate(0, mean.design, influence, self._probit.sample.rows)

    def effect(self, kind: MoneyKind, change: Change, averaging: Averaging) -> Estimate:
        """Estimate the average effect of a change on the predictions."""
        if self.full_sample:
            averaging = replace(averaging, sampling_weights=self.weights)
        weights = averaging.difference_weights

        def gradients() -> Iterable[Floats]:
            # Every level of a category is compared with the same reference level.
            key = self, kind, averaging.key
            before = change.before.cached(key, lambda: self._gradients(kind, change.before, weights))
            return map(np.subtract, self._gradients(kind, change.after, weights), before)

        differences = self.expected(kind, change.after) - self.expected(kind, change.before)
        # For participation the regressors are held fixed, as in Stata's margins and statsmodels.
        sampling_weights = None if kind == "participation" else averaging.weights
        return self._total(kind, weighted(weights, differences), sampling_weights, gradients)

    def _total(
        self,
        kind: MoneyKind,
        contributions: Floats,
        sampling_weights: Floats | None,
        gradients: Callable[[], Iterable[Floats]],
    ) -> Estimate:
        """Estimate the sum of each row's contribution, given its gradients in the auxiliary regressions.

        With `sampling_weights`, which sum to one, the variance also comes from sampling the regressors.
        """
        value = float(contributions.sum())
        # A jackknife replicate needs only the value.
        if self.full_sample:
            return without_influence(value, self.people.design)
        influence = (
            np.zeros_like(contributions)
            if sampling_weights is None
            else contributions - value * sampling_weights
        )
        for regression, gradient in zip(self._influences(kind), gradients(), strict=True):
            np.add.at(influence, regression.sample.rows, regression.on(gradient))
        return Estimate(value, self.people.design, influence)

    def prediction_variances(self, kind: MoneyKind, matrices: DesignMatrices) -> Floats:
        """Return the variance of each row's prediction. No columns may be replaced."""
        variances = np.zeros(len(matrices.complete))
        if self._replicates:
            for rows in row_blocks(len(variances)):
                variances[rows] = self._jackknife_variances(kind, matrices[rows])
            return variances
        dependences = self._dependences(kind, matrices)
        covariance = joint_covariance(self._influences(kind))
        ends = np.cumsum([0, *(dependence.matrix.width for dependence in dependences)])
        blocks = zip((slice(*pair) for pair in pairwise(ends)), dependences, strict=True)
        for (rows, left), (columns, right) in combinations_with_replacement(blocks, 2):
            forms = left.matrix.forms(covariance[rows, columns], right.matrix)
            variances += (1 if left is right else 2) * forms * left.slopes * right.slopes
        return np.maximum(variances, 0)

    @property
    def imputable(self) -> Mask:
        """The people whose amount can be predicted from those of the participants who stated one."""
        sample = self.payment_model.sample if self.full_sample else self._stating
        return sample.spans(sample.matrix)

    @cached_property
    def payment_model(self) -> AuxiliaryMean:
        """The model of a participant's mean payment, including zero offers."""
        if self.full_sample:
            return self.full_sample.payment_model.without(self.cluster)
        return self._fit_amounts(self._stating)

    @cached_property
    def nonzero_model(self) -> AuxiliaryMean:
        """The model of the probability that a participant's offer is not zero."""
        if self.full_sample:
            return self.full_sample.nonzero_model.without(self.cluster)
        return self._stating.fit(1.0 * ~self.people.sample.zero_offers, _LEVEL_KNEE)

    def buying_model(self, buys: Mask) -> AuxiliaryMean:
        """Fit the probability that a participant buys. If few do, only a linear model has an estimate."""
        n_terms = self._stating.regression.basis.regressors.width
        is_rare = np.count_nonzero(buys) < _EVENTS_PER_TERM * n_terms
        return self._stating.fit(1.0 * buys, None if is_rare else _LEVEL_KNEE)

    def _jackknife_variances(self, kind: MoneyKind, matrices: DesignMatrices) -> Floats:
        deviations = np.array([replicate.expected(kind, matrices) for replicate in self._replicates])
        deviations -= self.expected(kind, matrices)
        blocks = row_blocks(deviations.shape[1], _VARIANCES_AT_ONCE)
        covariances = (self.people.design.jackknife_covariance(deviations[:, block]) for block in blocks)
        return np.concatenate([covariance.diagonal() for covariance in covariances])

    def _gradients(self, kind: MoneyKind, matrices: DesignMatrices, weights: Floats) -> list[Floats]:
        """Return the gradient of a weighted sum of predictions in the coefficients of each regression."""
        dependences = self._dependences(kind, matrices)
        return [matrix.totals(weighted(weights, slopes)) for matrix, slopes in dependences]

    def _influences(self, kind: MoneyKind) -> list[CoefficientInfluence]:
        """Return the influence of each regression on which a kind of prediction depends."""
        if kind == "participation":
            return [
                self._probit.influence if self.people.family.is_robust else self._probit.nonrobust_influence
            ]
        of_amount = self._amount_model(kind).influence
        return [of_amount] if kind == "amount_among_payers" else [self._probit.influence, of_amount]

    def _dependences(self, kind: MoneyKind, matrices: DesignMatrices) -> list[_Dependence]:
        if kind == "participation":
            return [_Dependence(matrices.z, self._participation(matrices)[1])]
        amount, slope = self._amount(kind, matrices)
        terms = self.people.all_terms(matrices)
        if kind == "amount_among_payers":
            return [_Dependence(terms, slope)]
        probability, density = self._participation(matrices)
        return [_Dependence(matrices.z, density * amount), _Dependence(terms, probability * slope)]

    def _participation(self, matrices: DesignMatrices) -> Sequence[Floats]:
        return self._predict(self._probit, matrices, matrices.z)

    def _amount(self, kind: MoneyKind, matrices: DesignMatrices) -> Sequence[Floats]:
        self.people.require_exogenous()
        predictions = self._predict(self._amount_model(kind), matrices, self.people.all_terms(matrices))
        if kind == "amount_among_payers":
            return predictions
        # Someone who would never take part brings no revenue, even if their amount is not estimable.
        never = (self._participation(matrices)[0] == 0) & matrices.complete
        return [np.where(never, 0, values) for values in predictions] if never.any() else predictions

    def _predict(
        self, model: AuxiliaryProbit | AuxiliaryMean, matrices: DesignMatrices, matrix: DesignMatrix
    ) -> Sequence[Floats]:
        """Return a model's predictions and their slopes. To save memory, a replicate keeps no slopes."""
        return matrices.cached(
            model, lambda: list(islice(model.predict(matrix), 1 if self.full_sample else 2))
        )

    @cached_property
    def _replicates(self) -> list["Means"]:
        people = self.people
        has_amount = people.sample.selected & ~np.isnan(people.sample.amounts)
        if people.is_wald or not people.design.needs_jackknife(has_amount):
            return []
        replicates = enumerate(people.design.replicates())
        return [Means(people, self.weights * kept, self, cluster) for cluster, kept in replicates]

    @cached_property
    def _probit(self) -> AuxiliaryProbit:
        if self.full_sample:
            return self.full_sample._probit.without(self.cluster)
        return AuxiliaryProbit.of(self.people)

    def _amount_model(self, kind: MoneyKind) -> AuxiliaryMean:
        return self._payers_model if kind == "amount_among_payers" else self.payment_model

    @cached_property
    def _payers_model(self) -> AuxiliaryMean:
        zero_offers = self.people.sample.zero_offers
        if not zero_offers.any():
            return self.payment_model
        if self.full_sample:
            return self.full_sample._payers_model.without(self.cluster)
        return self._fit_amounts(self._subsample(self.people.stated & ~zero_offers))

    def _fit_amounts(self, sample: Subsample) -> AuxiliaryMean:
        """Fit the mean amount, with multiplicative effects if the formula takes a log, and else additive.

        The other form is taken if it fits clearly better, since slopes are only as right as the form.
        """
        people = self.people
        if people.has_negative_amounts:
            return sample.fit(people.paid, None)
        amounts = people.paid[people.stated]
        additive = _LEVEL_KNEE * float(np.average(amounts, weights=self.weights[people.stated]))
        multiplicative = float(amounts.max())
        is_log = people.currency.is_log
        declared = sample.fit(people.paid, multiplicative if is_log else additive)
        with suppress(NotEstimableError):
            rival = sample.fit(people.paid, additive if is_log else multiplicative)
            if fits_clearly_better(rival.model, declared.model):
                return rival
        return declared

    @cached_property
    def _stating(self) -> Subsample:
        """The participants who stated an amount, including zero."""
        return self._subsample(self.people.stated)

    def _subsample(self, rows: Mask) -> Subsample:
        return Subsample.of(self.people, self.people.all_terms(self.people.matrices), rows)
