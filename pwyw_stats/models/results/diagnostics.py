"""Signs that a fit should not be taken at face value."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np

from pwyw_stats import errors
from pwyw_stats.display import Display, Displayed, as_in_r, format_number, p_as_in_r, p_equals
from pwyw_stats.estimation.estimates import Disagreement, EstimatorResult
from pwyw_stats.estimation.resampling.deletion import InfluentialRow
from pwyw_stats.inference.intervals import WaldTest, wald_test
from pwyw_stats.linalg.arrays import Floats, Mask, take_rows
from pwyw_stats.linalg.orthonormal import redundant_columns
from pwyw_stats.messages import listing
from pwyw_stats.models.formulas.columns import row_label
from pwyw_stats.models.options import ModelOptions
from pwyw_stats.models.samples.model_frame import ModelFrame
from pwyw_stats.models.samples.sample import Sample
from pwyw_stats.phrases import Phrase

_HIGH_VIF = _WEAK_F = 10
_HEAPED_SHARE = 0.5
_WEAK_EXCLUSION_P = 0.05


class Caution(NamedTuple):
    """A warning. A report quotes its `message`, which names no argument. Its `advice` says what to type."""

    category: type[errors.PwywWarning]
    message: str
    advice: str = ""

    @property
    def text(self) -> str:
        """The message and the advice, as a Python warning or a summary gives them."""
        return f"{self.message} {self.advice}".strip()


@dataclass(frozen=True, repr=False)
class Diagnostics(Displayed):
    """The statistics that show how well a selection model is identified.

    Attributes
    ----------
    excluded_terms : tuple of str
        The terms of the selection equation whose variables are excluded from the outcome equation.
    exclusion_test : WaldTest or None
        The test that the coefficients of the excluded terms are all zero.
    mills_vif : float
        The variance inflation factor, 1 / (1 - R²), from a regression of the inverse Mills ratio on the
        regressors of the outcome equation.
    separating_terms, n_separated
        The terms that predict participation perfectly, and the number of observations that they predict.
    commonest_amount, commonest_share : float
        The most common amount, and its share of all the amounts.
    first_stage_f : tuple
        Each endogenous term, with the robust F statistic of its instruments.
    """

    excluded_terms: tuple[str, ...]
    exclusion_test: WaldTest | None
    mills_vif: float
    separating_terms: tuple[str, ...]
    n_separated: int
    commonest_amount: float
    commonest_share: float
    first_stage_f: tuple[tuple[str, float], ...]

    def _display(self) -> Display:
        return Display("Diagnostics", list(findings(self)))

    def cautions(self, corrects: bool) -> Iterator[Caution]:
        """Give the warnings that follow from these diagnostics. `Fit.cautions` has every warning of a fit.

        Parameters
        ----------
        corrects : bool
            Whether the model estimates a selection correction.

        Returns
        -------
        iterator
            Each warning has a ``category``, a ``message`` and any ``advice`` on what to type.
        """
        weak = [f"{term} (F = {strength:.1f})" for term, strength in self.first_stage_f if strength < _WEAK_F]
        if weak:
            yield Caution(
                errors.WeakInstrumentsWarning,
                Phrase(
                    "The instruments for {terms} are weak (first-stage F below 10), so the estimates and "
                    "their standard errors are unreliable.",
                    terms=listing(weak),
                ),
            )
        if self.separating_terms:
            yield Caution(
                errors.SeparationWarning,
                Phrase(
                    "The selection equation predicts participation perfectly for {number:,} of the "
                    "observations (quasi-separation), so it has no finite estimate for {terms}. The other "
                    "coefficients of that equation are estimated from the remaining observations.",
                    number=self.n_separated,
                    terms=listing(self.separating_terms),
                ),
            )
        if corrects and self.exclusion_test is None:
            yield Caution(
                errors.ExclusionWarning,
                Phrase(
                    "There is no exclusion restriction, so the correction for selection relies on "
                    "normality alone."
                ),
            )
        elif corrects and self.exclusion_test and self.exclusion_test.p_value > _WEAK_EXCLUSION_P:
            yield Caution(
                errors.ExclusionWarning,
                Phrase(
                    "The exclusion restriction is weak: the effect of {terms} on participation is not "
                    "statistically significant ({p}).",
                    terms=listing(self.excluded_terms),
                    p=p_equals(self.exclusion_test.p_value),
                ),
            )
        if corrects and self.mills_vif > _HIGH_VIF:
            yield Caution(
                errors.MillsCollinearityWarning,
                Phrase(
                    "The inverse Mills ratio is nearly collinear with the regressors of the outcome "
                    "equation, so the correction for selection is imprecise."
                ),
            )
        if self.commonest_share >= _HEAPED_SHARE:
            yield Caution(
                errors.HeapingWarning,
                Phrase(
                    "{share:.0%} of the amounts are exactly {amount:,.10g}. The model's continuous "
                    "distribution fits such data poorly.",
                    share=self.commonest_share,
                    amount=self.commonest_amount,
                ),
            )


def findings(diagnostics: Diagnostics) -> Iterator[str]:
    if test := diagnostics.exclusion_test:
        yield (
            f"Exclusion restriction: {listing(diagnostics.excluded_terms)} "
            f"(chi-squared {as_in_r(test.statistic, 2)} on {test.df} DF, p-value: {p_as_in_r(test.p_value)})"
        )
    else:
        yield "Exclusion restriction: none"
    if np.isfinite(diagnostics.mills_vif):
        yield f"Variance inflation factor of the inverse Mills ratio: {diagnostics.mills_vif:,.1f}"
    for term, strength in diagnostics.first_stage_f:
        yield f"First-stage F of {term}: {strength:,.1f}"
    yield f"Terms that predict participation perfectly: {listing(diagnostics.separating_terms) or 'none'}"
    if np.isfinite(diagnostics.commonest_share):
        share = diagnostics.commonest_share
        yield f"Most common amount: {diagnostics.commonest_amount:,.7g} ({share:.1%} of the amounts)"


def diagnose(sample: Sample, family: ModelOptions, estimates: EstimatorResult) -> Diagnostics:
    arrays = sample.arrays
    probit = estimates.probit
    excluded = _excluded_positions(sample, family, estimates.separating)
    endogenous = compress(arrays.outcome_terms, arrays.instruments.endogenous) if arrays.instruments else ()
    commonest_amount, commonest_share = _commonest(
        sample.observed_amounts if arrays.y.ndim == 1 else arrays.y, family
    )
    exclusion_test = None
    if excluded:
        covariance = estimates.covariance[np.ix_(excluded, excluded)]
        df = estimates.degrees_of_freedom[excluded].min()
        exclusion_test = wald_test(estimates.values[excluded], covariance, df)
    return Diagnostics(
        excluded_terms=tuple(arrays.selection_terms[position] for position in excluded),
        exclusion_test=exclusion_test,
        mills_vif=estimates.mills_vif,
        separating_terms=tuple(compress(arrays.selection_terms, estimates.separating.tolist())),
        n_separated=int(np.count_nonzero(probit.separated)) if probit else 0,
        commonest_amount=commonest_amount,
        commonest_share=commonest_share,
        first_stage_f=tuple(zip(endogenous, estimates.first_stage_f, strict=True)),
    )


def all_cautions(
    sample: Sample, family: ModelOptions, estimates: EstimatorResult, diagnostics: Diagnostics
) -> Iterator[Caution]:
    yield from (Caution(errors.DroppedRowsWarning, sentence) for sentence in sample.rows.sentences())
    yield from diagnostics.cautions(corrects=family.corrects_for_selection)
    yield from _about_clusters(sample, family, estimates)
    if estimates.disagreement:
        yield _about_disagreement(estimates.disagreement)


def _about_disagreement(disagreement: Disagreement) -> Caution:
    test = disagreement.test
    hausman = Phrase(
        "Hausman test: chi-squared({df}) = {statistic:.2f}, {p}",
        df=test.df,
        statistic=test.statistic,
        p=p_equals(test.p_value),
    )
    if disagreement.two_step.interactions:
        message = Phrase(
            "The variance of the outcome changes with {terms}. Report the two-step estimates, because they "
            "allow for this heteroskedasticity and maximum likelihood does not ({test}).",
            terms=listing(disagreement.two_step.interactions),
            test=hausman,
        )
    else:
        message = Phrase(
            "Maximum likelihood and the two-step estimator disagree about selection ({test}). Report the "
            "two-step estimates, because they do not require the outcome's errors to be normal.",
            test=hausman,
        )
    return Caution(errors.HausmanWarning, message)


def about_a_row(
    deletion: InfluentialRow, source: ModelFrame, sample: Sample, estimates: EstimatorResult
) -> Caution:
    arrays = sample.arrays
    term = (*arrays.selection_terms, *arrays.outcome_terms)[deletion.parameter]
    if deletion.parameter < len(arrays.selection_terms):
        term = Phrase("{term} in the selection equation", term=term)
    name = row_label(source.index, np.flatnonzero(sample.used)[deletion.row])
    estimate = estimates.values[deletion.parameter]
    move = abs(estimate - deletion.estimate) / deletion.std_error
    message = Phrase(
        "One observation ({row}) changes the coefficient of {term} by {move:.1f} standard errors. The "
        "estimate is {estimate} with this observation, and {without} without it (the robust standard "
        "error is then {std_error}). Check that its values are correct.",
        row=name,
        term=term,
        move=move,
        estimate=format_number(estimate),
        without=format_number(deletion.estimate),
        std_error=format_number(deletion.std_error),
    )
    return Caution(errors.InfluentialRowWarning, message)


def _commonest(amounts: Floats, family: ModelOptions) -> tuple[float, float]:
    """Return the lowest of the commonest amounts, and its share. Bounds, and a yes or no, have none."""
    if amounts.ndim > 1:
        return np.nan, np.nan
    values, counts = np.unique(amounts, return_counts=True)
    if family.takes_any_outcome and np.array_equal(values, [0, 1]):
        return np.nan, np.nan
    return float(values[counts.argmax()]), int(counts.max()) / len(amounts)


def _about_clusters(sample: Sample, family: ModelOptions, estimates: EstimatorResult) -> Iterator[Caution]:
    arrays = sample.arrays
    strata = arrays.design.strata
    if n_lonely := (np.count_nonzero(strata.sizes == 1) if strata else 0):
        yield Caution(
            errors.FewClustersWarning,
            Phrase(
                "There is only one sampling unit in {number:,} of the strata. Such a unit is compared with "
                "the mean of the whole sample, which tends to overstate the standard errors.",
                number=n_lonely,
            ),
        )
    if not arrays.design.is_clustered:
        return
    if family.inference == "wald" and arrays.design.needs_jackknife(arrays.observed):
        yield Caution(
            errors.FewClustersWarning,
            Phrase(
                "With only {number:,} clusters, the usual clustered standard errors tend to be too small.",
                number=sample.n_clusters,
            ),
            'Remove inference="wald" to get jackknife standard errors.',
        )
    terms = zip((*arrays.selection_terms, *arrays.outcome_terms), estimates.degrees_of_freedom, strict=False)
    undetermined = dict.fromkeys(term for term, df in terms if np.isnan(df))
    if undetermined:
        yield Caution(
            errors.FewClustersWarning,
            Phrase(
                "There is no clustered standard error for {terms}, because a single cluster determines the "
                "estimate.",
                terms=listing(undetermined),
            ),
        )


def _excluded_positions(sample: Sample, family: ModelOptions, separating: Mask) -> list[int]:
    """Return the selection terms that are excluded from the outcome equation.

    A square of an outcome variable does not count, nor does a renamed copy of one, or an instrument.
    """
    arrays = sample.arrays
    shared = {*sample.outcome_design.formula.columns, *family.instrument_columns}
    candidates = [
        position
        for position, reads in enumerate(sample.selection_design.columns_by_term)
        if not separating[position] and not shared.issuperset(reads)
    ]
    if not candidates:
        return []
    columns = take_rows(arrays.z[:, candidates], arrays.observed)
    repeated = redundant_columns(arrays.x, columns)[arrays.x.shape[1] :]
    return [position for position, is_copy in zip(candidates, repeated, strict=True) if not is_copy]
