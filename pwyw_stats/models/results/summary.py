"""The layout of a fit, in the style of R's summary(). Printing a fit shows the first part of it."""

import html
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from pwyw_stats.display import NO_MATHEMATICS, Columns, Display, NumberText, as_in_r, format_number, p_as_in_r
from pwyw_stats.inference.intervals import WaldTest
from pwyw_stats.messages import listing
from pwyw_stats.models.results.diagnostics import Caution, Diagnostics, findings
from pwyw_stats.models.results.glance import std_errors_sentence
from pwyw_stats.models.results.inference import Inference
from pwyw_stats.models.results.specification import SpecificationTest
from pwyw_stats.provenance import SYNTHETIC_NOTICE

_HEADINGS = {
    "selection": "Probit selection equation",
    "outcome": "Outcome equation",
    "follow_up": "Follow-up equation",
}
_MEANINGS = {
    "lambda": "the coefficient of the inverse Mills ratio",
    "power": "the Box-Cox parameter",
    "shape": "the shape of the gamma distribution",
    "sigma_u": "the standard deviation of the random intercept",
    "icc": "the intraclass correlation",
}
_SELECTED = {
    "n_selected": "selected",
    "n_nonselected": "not selected",
    "n_selection_only": "in the selection equation only",
}
_CODES = ((0.001, "***"), (0.01, "**"), (0.05, "*"), (0.1, "."))
_LEGEND = ("---", "Signif. codes:  0 '***' 0.001 '**' 0.01 '*' 0.05 '.' 0.1 ' ' 1")
_CENSORED = {
    "n_exact": "uncensored",
    "n_left": "left-censored",
    "n_right": "right-censored",
    "n_interval": "in an interval",
}
_BOUNDED = {
    "n_exact": "with an exact amount",
    "n_left": "with only an upper bound on willingness to pay",
    "n_right": "with only a lower bound",
    "n_interval": "with both bounds",
}


class Summary(str):
    """Text that shows as it prints, at a prompt and in a notebook."""

    __slots__ = ()

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return f'<pre {NO_MATHEMATICS} style="line-height:1.3">{html.escape(self)}</pre>'


@dataclass(frozen=True, eq=False)
class FitLayout:
    """The parts of a fit that are shown.

    `formulas` has the text of each equation's formula, and `further` has the tables that follow the
    coefficients, by their headings.
    """

    description: str
    inference: Inference
    glance: Mapping[str, Any]
    formulas: Mapping[str, str]
    further: Mapping[str, Columns]
    tests: Sequence[SpecificationTest]
    diagnostics: Diagnostics
    cautions: Sequence[Caution]

    def display(self, *, is_full: bool) -> Display:
        """Lay out the fit. The full layout adds the model's statistics, its tests and its diagnostics."""
        tables = [
            (self._heading(str(equation), rows.term), coefficient_table(rows, self.inference))
            for equation, rows in self.inference.tidy(0.95).groupby("equation", sort=False)
        ]
        return Display(
            self.description,
            self._counts(),
            [*tables, *_two_step_table(self.inference), *self.further.items()],
            [caution.text for caution in self.cautions],
            [SYNTHETIC_NOTICE] * self.glance["synthetic"],
            [*_LEGEND, "", *self._model_statistics()] if is_full else _LEGEND,
            is_full,
        )

    def table_notes(self) -> list[str]:
        """Return what the full layout shows besides its tables, as notes for a table of the coefficients."""
        equations = [self._heading(equation) for equation in self.formulas]
        messages = [caution.message for caution in self.cautions]
        return [self.description, *self._counts(), *equations, *self._model_statistics(), *messages]

    def _heading(self, equation: str, terms: Iterable[str] = ()) -> str:
        if equation == "error":
            meanings = listing(f"{term} is {_MEANINGS[term]}" for term in terms if term in _MEANINGS)
            return f"Other parameters ({meanings}):" if meanings else "Other parameters:"
        return f"{_HEADINGS[equation]}: {self.formulas.get(equation, '')}"

    def _counts(self) -> list[str]:
        """Say how many observations of each kind were used, and how many rows were dropped."""
        glance = self.glance
        names = _BOUNDED if self.inference.family.asks_yes_or_no else _CENSORED
        if "n_selected" in glance:
            names = _SELECTED
        kinds = listing(f"{glance[key]:,} {kind}" for key, kind in names.items() if glance.get(key))
        people = f" from {glance['n_people']:,} respondents" if "n_people" in glance else ""
        used = f"{glance['n_obs']:,} observations{people}" + (f" ({kinds})" if kinds else "")
        dropped = f"{glance['n_read']:,} rows read, {glance['n_dropped']:,} dropped"
        return [used, dropped] if glance["n_dropped"] else [used]

    def _model_statistics(self) -> list[str]:
        diagnostics = findings(self.diagnostics) if "n_selected" in self.glance else ()
        return [*_statistics(self.glance, self.inference), *map(str, self.tests), *diagnostics]


def coefficient_table(tidy: pd.DataFrame, inference: Inference) -> Columns:
    """Format rows of `tidy`. The z or t statistic is left out if the p-values do not come from it."""
    # The smallest standard error gets four significant digits, within these limits.
    smallest = min((each for each in tidy.std_error if each > 0), default=0.001)
    decimals = 3 - math.floor(math.log10(min(max(smallest, 0.001), 10)))
    headings = {"estimate": "Estimate", "std_error": "Std. Error", "conf_low": "2.5 %", "conf_high": "97.5 %"}
    table: dict[str, Sequence[str]] = {}
    table[""] = ["(Intercept)" if term == "Intercept" else term for term in tidy.term]
    for name, heading in headings.items():
        table[heading] = [NumberText(as_in_r(value, decimals)) for value in tidy[name]]
    letter = inference.statistic_name
    if tidy.p_value.notna().any():
        if letter:
            table[f"{letter} value"] = [
                NumberText("" if math.isnan(z) else f"{z:z.2f}") for z in tidy.statistic
            ]
        p_values = [NumberText("" if math.isnan(p) else p_as_in_r(p)) for p in tidy.p_value]
        table[f"Pr(>|{letter}|)" if letter else "p-value"] = p_values
    table[" "] = list(map(_mark, tidy.estimate, tidy.p_value))
    return table


def _mark(estimate: float, p_value: float) -> str:
    if math.isnan(estimate):
        return "not estimable"
    return next((code for bound, code in _CODES if p_value < bound), "")


def _two_step_table(inference: Inference) -> Iterator[tuple[str, Columns]]:
    """Yield the two-step's outcome equation with its heading, if it should be reported instead."""
    if two_step := inference.two_step:
        rows = two_step.parameters.of("outcome") + two_step.parameters.selection_tests
        heading = (
            "Two-step estimates of the outcome equation, which you should report. "
            f"{std_errors_sentence(two_step)} {two_step.note}"
        )
        yield heading.strip(), coefficient_table(two_step.tidy(0.95).iloc[rows], two_step)


def _statistics(glance: Mapping[str, Any], inference: Inference) -> Iterator[str]:
    if glance["wald_df"]:
        wald = WaldTest(glance["wald_chi2"], glance["wald_df"], glance["wald_p_value"])
        yield (
            f"Wald test that all outcome slopes are zero: chi-squared {as_in_r(wald.statistic, 2)} on "
            f"{wald.df} DF,  p-value: {wald.p_text}"
        )
    if "loglik" in glance:
        in_money = (
            ""
            if glance["loglik_scale"] == "money"
            else f" ({glance['loglik_money']:.3f} for the amounts in money)"
        )
        criteria = f"AIC: {glance['aic']:.2f},  BIC: {glance['bic']:.2f}"
        yield f"Log likelihood: {glance['loglik']:.3f}{in_money},  {criteria}"
    if "n_selected" in glance:
        yield from _about_selection(glance, inference)
    elif "r2" in glance:
        yield f"R-squared: {glance['r2']:.4f}"
    elif "r2_within" in glance:
        yield f"Within R-squared: {glance['r2_within']:.4f}"
    elif "pooled_test" in glance:
        test = f"{glance['pooled_chi2']:.2f},  one-sided p-value: {p_as_in_r(glance['pooled_p_value'])}"
        yield f"{glance['pooled_test']} test against the pooled model (sigma_u = 0): {test}"
        if not glance["sigma_u"]:
            yield "The likelihood is highest at sigma_u = 0, so the estimates are those of the pooled model."
    elif "mcfadden_r2" in glance:
        yield f"McFadden R-squared: {glance['mcfadden_r2']:.4f}"
    if "pivot" in glance:
        yield (
            f"For amounts near {format_number(glance['pivot'])}, a coefficient is approximately a "
            "proportional effect, as in a model of the log."
        )


def is_ratio_overruled(glance: "Mapping[str, Any] | pd.Series[Any]") -> bool:
    """Say whether the likelihood ratio finds selection at the 5% level, where the fit's own test does not."""
    if "lr_p_value" not in glance or glance["inference"] == "wald":
        return False
    return bool(glance["lr_p_value"] < 0.05 <= glance["independence_p_value"])


def _about_selection(glance: Mapping[str, Any], inference: Inference) -> Iterator[str]:
    yield (
        f"Probit log likelihood: {glance['loglik_selection']:.3f},  "
        f"McFadden R-squared: {glance['mcfadden_r2']:.4f}"
    )
    p_value = p_as_in_r(glance["independence_p_value"])
    is_ratio = "lr_chi2" in glance and math.isclose(
        glance["lr_p_value"], glance["independence_p_value"], rel_tol=0.05
    )
    if is_ratio_overruled(glance):
        yield (
            "LR test of no selection: left out, because it assumes normal errors and contradicts the "
            "following test"
        )
    elif "lr_chi2" in glance:
        ratio = f"{glance['lr_chi2']:.2f} on 1 DF,  p-value: {p_as_in_r(glance['lr_p_value'])}"
        yield f"LR test of no selection (rho = 0), assuming normal errors: {ratio}"
    if not (is_ratio or math.isnan(glance["independence_p_value"])):
        *interactions, index = inference.parameters.selection_tests
        tested = inference.parameters.names[index][1] + (" and its interactions" if interactions else "")
        yield f"Test of no selection ({tested} = 0): p-value: {p_value}"
