"""Paragraphs for a paper's methods section, made from what each fit did."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from importlib.metadata import version

import pandas as pd

from pwyw_stats.errors import NotEstimableError
from pwyw_stats.messages import listing, require_choice, require_kind
from pwyw_stats.models.families.bounded import Bounded
from pwyw_stats.models.fit import Fit
from pwyw_stats.models.formulas.formula import Formula
from pwyw_stats.models.results.glance import intercepts_in_words, std_errors_sentence
from pwyw_stats.phrases import Phrase, joined, translated
from pwyw_stats.provenance import SYNTHETIC_NOTICE
from pwyw_stats.reporting.labels import LabelRule, given_labels, term_label, with_labels
from pwyw_stats.reporting.report.language import languages, translation_notice, translations
from pwyw_stats.reporting.report.wording import quoted
from pwyw_stats.reporting.tables.money import is_filled_in, leaves_out_zeros, quiet_wtp
from pwyw_stats.reporting.tables.numbers import p_in_words
from pwyw_stats.survey.preparation import Survey, expanded

# What a row of the data is, by the study file's word for it.
_ROWS = {"people": Phrase("respondents"), "answers": Phrase("answers")}


def methods(fit: Fit, *, labels: LabelRule = None, language: str = "en") -> str:
    """Write the paragraph that describes a fitted model in a paper's methods section.

    It states the estimator, the sample, the regressors and the standard errors. For a model of willingness
    to pay, it also says how the estimates of `Fit.wtp` are computed.

    Parameters
    ----------
    fit : Fit
        A fitted model of any family.
    labels : dict or False, optional
        The names to print for variables, as in `table`. By default they are the data file's variable labels.
    language : {"en", "ko"}
        The language of the paragraph. A language model wrote the Korean, and the paragraph says so.

    Returns
    -------
    str

    Examples
    --------
    >>> import pwyw_stats as pw
    >>> fit = pw.ols("M_Q2_1 ~ inc_mo", pw.synthetic_respondents())
    >>> text = pw.methods(fit, labels={"M_Q2_1": "Offer", "inc_mo": "Income"})
    >>> "The dependent variable is “Offer”, which we regress on “Income”." in text
    True
    """
    require_kind("fit", fit, Fit, "one fitted model, such as the result of pw.heckman")
    require_choice("language", language, ["en", *languages()])
    parts = model_methods({"": fit}, given_labels(labels, [fit]), Phrase("observations"))
    # The outcome of a plain regression need not be money.
    if not fit.family.takes_any_outcome:
        with suppress(NotEstimableError):
            parts += money_methods([(fit, quiet_wtp(fit))])
    paragraph = joined([SYNTHETIC_NOTICE if fit.source.synthetic else "", *parts, software_sentence()])
    table = translations(language)
    return f"{translated(paragraph, table)} {translation_notice(table)}" if table else str(paragraph)


def software_sentence() -> str:
    return Phrase("All estimates were computed with pwyw_stats {version}.", version=version("pwyw-stats"))


def row_methods(survey: Survey) -> list[str]:
    """Say what a row of the data is, unless it is one person."""
    study = survey.study
    if not (study.frequency or study.data.has_repeated_answers):
        return []
    sentences: list[str] = []
    if study.frequency:
        sentences.append(
            Phrase(
                "Each of the {n_rows:,} rows of the data stands for the number of {noun} given by {counts}.",
                n_rows=len(survey.data),
                noun=_ROWS[study.data.rows],
                counts=_quoted(study.frequency, study.labels()),
            )
        )
    sentences.append(_sample_size(survey))
    if study.data.has_repeated_answers:
        sentences.append(
            Phrase(
                "Means and shares are computed over answers. Standard errors allow for the dependence among "
                "the answers of one respondent."
            )
        )
    return [joined(sentences)]


def _sample_size(survey: Survey) -> str:
    ids = expanded(survey).people
    people = Phrase("synthetic respondents") if survey.synthetic else Phrase("respondents")
    if survey.is_pilot:
        return Phrase("The sample has {n:,} simulated respondents.", n=ids.nunique())
    if not survey.study.data.has_repeated_answers:
        return Phrase("The sample has {n:,} {people}.", n=len(ids), people=people)
    size = {"n": ids.nunique(), "people": people}
    if products := survey.study.products:
        return Phrase(
            "The sample has {n:,} {people} with {answers:,} answers about {products:,} products.",
            answers=len(survey.only_surveyed().data),
            products=survey.data[products.id].nunique(),
            **size,
        )
    return Phrase("The sample has {n:,} {people} with {answers:,} answers.", answers=len(ids), **size)


def model_methods(fits: Mapping[str, Fit], labels: Mapping[str, str], noun: str = "people") -> list[str]:
    """Write a paragraph for each fit, by title. A specification that was already described is referred to."""
    if noun == "people" and any(intercepts_in_words(fit.family) for fit in fits.values()):
        # A panel has several rows for each respondent.
        noun = "answers"
    paragraphs: list[str] = []
    first_titles: dict[str, str] = {}
    for title, fit in fits.items():
        equations = _equations(fit, labels)
        first_title = first_titles.setdefault(equations, title)
        if first_title != title:
            equations = Phrase("The variables are the same as in the model “{title}”.", title=first_title)
        paragraph = joined(_sentences(fit, equations, labels, _ROWS.get(noun, noun)))
        if len(fits) > 1:
            paragraph = Phrase("Model “{title}”: {text}", title=title, text=paragraph)
        paragraphs.append(paragraph)
    return paragraphs


def money_methods(results: Iterable[tuple[Fit, pd.DataFrame]]) -> list[str]:
    """Write one paragraph on how the estimates in money were made, given each fit and its `wtp`."""
    sentences = dict.fromkeys(text for fit, wtp in results for text in _about_money(fit, wtp))
    return [joined(sentences)] if sentences else []


def _about_money(fit: Fit, wtp: pd.DataFrame) -> Iterator[str]:
    if "mean_censored" in wtp.index:
        yield Phrase(
            "The mean amount is the weighted mean of the amounts, censored at the limits."
            if fit.family.weights
            else "The mean amount is the sample mean of the amounts, censored at the limits."
        )
        yield Phrase(
            "Marginal effects on this mean come from a model of the conditional mean, which assumes no "
            "distribution. The mean and median of the latent amount come from the fitted Tobit model, and "
            "their standard errors from the delta method."
        )
    elif "mean_amount" in wtp.index:
        yield Phrase("The mean amount is the mean of the stated amounts, and assumes no distribution.")
    elif "observed" in wtp:
        yield from _about_offers(fit, wtp)
    else:
        yield from _about_distribution(fit, wtp)


def _about_offers(fit: Fit, wtp: pd.DataFrame) -> Iterator[str]:
    yield Phrase(
        "The participation rate, the mean amount among payers and revenue per person are weighted means."
        if fit.family.weights
        else "The participation rate, the mean amount among payers and revenue per person are sample means."
    )
    yield Phrase(
        "They require no assumption about selection or about the distribution of the error terms. "
        "Respondents who do not take part contribute zero revenue."
    )
    if leaves_out_zeros(wtp):
        yield Phrase("Respondents who offer zero count as participants, but not as payers.")
    if is_filled_in(wtp):
        yield Phrase(
            "Where a participant stated no amount, we impute its expected value. This assumes that the "
            "amount is missing at random, given the regressors."
        )


def _about_distribution(fit: Fit, wtp: pd.DataFrame) -> Iterator[str]:
    yield Phrase(
        "We compute mean and median willingness to pay from the fitted distribution, averaged over the "
        "respondents' observed regressors. Their standard errors come from the delta method."
    )
    if "highest_amount" in wtp.attrs:
        yield Phrase(
            "The answers carry no information about amounts above the highest amount asked. We therefore "
            "report the mean of willingness to pay censored at zero and at that amount."
        )
    if "turnbull_lower_bound" in wtp.index:
        yield Phrase(
            "The Turnbull (1976) lower bound on the mean assigns each respondent the lower end of the "
            "interval that contains their willingness to pay."
        )
    if fit.family.selection and fit.family.non_participants_buy:
        yield Phrase("The estimates describe all respondents, including those who gave a protest answer.")
    if "same" in fit.tests:
        yield Phrase("Where the follow-up answer is modelled separately, the estimates describe the first.")
    if fit.first_answer:
        yield Phrase(
            "We reject, at the 5% level, that the first and the follow-up answers come from the same "
            "distribution ({p}). These estimates therefore use the first answer only.",
            p=p_in_words(fit.tests["consistency"].result.p_value),
        )


def _sentences(fit: Fit, equations: str, labels: Mapping[str, str], noun: str) -> Iterator[str]:
    rows = fit.rows
    yield Phrase(
        "We estimated {model}, using {used:,} of the {read:,} {noun}."
        if rows.n_dropped
        else "We estimated {model}, using all {used:,} {noun}.",
        model=fit.family.in_words,
        used=rows.used,
        read=rows.read,
        noun=noun,
    )
    yield with_labels(joined(rows.sentences()), labels)
    yield equations
    yield _scale_of_wtp(fit)
    if intercepts := intercepts_in_words(fit.family):
        yield Phrase("The model has {intercepts}.", intercepts=intercepts)
    if fit.family.corrects_for_selection:
        yield _identification(fit, labels)
    yield from fit.family.design_columns.sentences()
    yield std_errors_sentence(fit.inference)
    yield fit.inference.note


def _equations(fit: Fit, labels: Mapping[str, str]) -> str:
    selection, outcome = fit.family.formulas()
    # The formula of bids, a card or a price list names no response.
    is_latent = bool(fit.family.answer_columns)
    response = Phrase("willingness to pay") if is_latent else _quoted(outcome.response.code, labels)
    regressors = _regressors(outcome, labels)
    if not fit.family.selection:
        return Phrase(
            "The dependent variable is {response}, which we regress on {regressors}.",
            response=response,
            regressors=regressors,
        )
    is_alike = set(selection.terms) == set(outcome.terms) and selection.intercept == outcome.intercept
    return Phrase(
        "The outcome equation regresses {response} on {regressors}, among participants (n = {n:,}). The "
        "selection equation is a probit of {choice} on {selection}.",
        response=response,
        regressors=regressors,
        n=fit.rows.selected,
        choice=_quoted(selection.response.code, labels),
        selection=Phrase("the same regressors") if is_alike else _regressors(selection, labels),
    )


def _scale_of_wtp(fit: Fit) -> str:
    """Say that the coefficients of bids or a card are not in money, unless they are."""
    if not isinstance(fit.family, Bounded):
        return ""
    power = fit.estimates.errors.get("power")
    if power:
        return Phrase(
            "The coefficients are effects on the Box-Cox transformation of willingness to pay, with a power "
            "of {power:.2f}, so they are not amounts of money.",
            power=power,
        )
    if power == 0 or fit.family.shape.is_log:
        return Phrase("The coefficients are effects on the logarithm of willingness to pay.")
    return ""


def _identification(fit: Fit, labels: Mapping[str, str]) -> str:
    test = fit.diagnostics.exclusion_test
    if test is None:
        return Phrase(
            "The model has no exclusion restriction, so the correction for selection rests on the assumption "
            "of joint normality alone."
        )
    return Phrase(
        "For identification, we exclude {terms} from the outcome equation (test of relevance in the "
        "selection equation: χ²({df}) = {statistic:,.1f}, {p}).",
        terms=listing(_quoted(term, labels) for term in fit.diagnostics.excluded_terms),
        df=test.df,
        statistic=test.statistic,
        p=p_in_words(test.p_value),
    )


def _regressors(formula: Formula, labels: Mapping[str, str]) -> str:
    names = [joined((_factor(part.code, labels) for part in term), " × ") for term in formula.terms]
    if not names:
        return Phrase("a constant")
    regressors = listing(names, len(names))
    return (
        regressors if formula.intercept else Phrase("{regressors}, with no constant", regressors=regressors)
    )


def _factor(code: str, labels: Mapping[str, str]) -> str:
    category = re.fullmatch(r"C\((\w+|Q\(.*?\))(,.*)?\)", code)
    if category:
        return Phrase("dummies for {variable}", variable=_quoted(category[1], labels))
    return _quoted(code, labels)


def _quoted(term: str, labels: Mapping[str, str]) -> str:
    return quoted(term_label(term, labels))
