"""What a reader must know about the models before quoting them, the most serious first."""

from collections.abc import Iterator
from itertools import permutations

from pwyw_stats import errors
from pwyw_stats.messages import listing
from pwyw_stats.models.fit import Fit
from pwyw_stats.models.results.diagnostics import Caution
from pwyw_stats.phrases import Phrase, joined
from pwyw_stats.reporting.labels import with_labels
from pwyw_stats.reporting.report.first_screen.levels import WtpEstimates
from pwyw_stats.reporting.report.sections.human_models import Attempts, main_models, model_titles
from pwyw_stats.reporting.report.wording import currency_suffix, quoted
from pwyw_stats.reporting.tables.numbers import fixed, money_decimals
from pwyw_stats.survey.study.description import Study

_MOST_SERIOUS_FIRST = [
    errors.InconsistentAnswersWarning,
    errors.InfluentialRowWarning,
    errors.HausmanWarning,
    errors.WeakBidsWarning,
    errors.MisfitWarning,
    errors.WeakInstrumentsWarning,
    errors.FewClustersWarning,
    errors.DroppedRowsWarning,
    errors.RhoRangeWarning,
    errors.ExclusionWarning,
    errors.SeveralMaximaWarning,
    errors.SeparationWarning,
    errors.HeapingWarning,
    errors.FailedDrawsWarning,
    errors.MillsCollinearityWarning,
]
_ABOUT_RHO = {
    errors.HausmanWarning,
    errors.RhoRangeWarning,
    errors.ExclusionWarning,
    errors.SeveralMaximaWarning,
    errors.MillsCollinearityWarning,
}
# A smaller share of dropped rows is mentioned only in the methods and the tables.
_MANY_LEFT_OUT = 0.05


def refusals(study: Study, fits: Attempts) -> list[str]:
    titles = model_titles(study, list(fits))
    return [
        Phrase("The model “{title}” is not estimable. {reason}", title=titles[name], reason=fit.message)
        for name, fit in fits.items()
        if not isinstance(fit, Fit)
    ]


def model_cautions(study: Study, fits: Attempts, wtp: list[WtpEstimates]) -> list[str]:
    """Return each caution once, with the titles of its models unless it applies to all of them."""
    titles = model_titles(study, main_models(study))
    affected: dict[Caution, list[str]] = {}
    for name, title in titles.items():
        fit = fits[name]
        for caution in _major_cautions(fit) if isinstance(fit, Fit) else []:
            affected.setdefault(caution, []).append(title)
    # Sample means do not depend on rho, and the first caution about rho says so.
    reassurance = ""
    if wtp and all("observed" in each.estimates for each in wtp):
        reassurance = Phrase("This does not affect participation, the mean amount or revenue.")
    sentences = list(_rival_means(study, wtp))
    for caution in sorted(affected, key=_rank):
        sentence = _about_models(with_labels(caution.message, study.labels()), affected[caution], len(titles))
        if caution.category in _ABOUT_RHO:
            sentence = joined([sentence, reassurance])
            reassurance = ""
        sentences.append(sentence)
    return sentences


def _about_models(text: str, titles: list[str], n_models: int) -> str:
    """Say which models a caution applies to. More than two titles would be too long to read."""
    if len(titles) == n_models:
        return text
    if len(titles) == 1:
        return Phrase("Model “{title}”: {text}", title=titles[0], text=text)
    if len(titles) == 2:
        return Phrase("Models {titles}: {text}", titles=listing(map(quoted, titles)), text=text)
    return Phrase("In {count} of the {total} models: {text}", count=len(titles), total=n_models, text=text)


def _major_cautions(fit: Fit) -> list[Caution]:
    minor: list[type] = []
    if fit.rows.n_dropped + fit.rows.n_selection_only < _MANY_LEFT_OUT * fit.rows.read:
        minor.append(errors.DroppedRowsWarning)
    # A collinear Mills ratio is what a missing exclusion restriction leads to.
    if any(caution.category is errors.ExclusionWarning for caution in fit.cautions):
        minor.append(errors.MillsCollinearityWarning)
    # Readers of a price list expect the count of inconsistent lists, however few are dropped.
    switching = fit.rows.switching.sentences() if fit.rows.switching else []
    return [each for each in fit.cautions if each.category not in minor or each.message in switching]


def _rank(caution: Caution) -> int:
    return [*_MOST_SERIOUS_FIRST, caution.category].index(caution.category)


def _rival_means(study: Study, wtp: list[WtpEstimates]) -> Iterator[str]:
    """Yield a caution where models of the same answers put the mean outside each other's intervals."""
    tables = [each.estimates for each in wtp]
    means = [table.iloc[0] for table in tables if "median" in table.index and table.attrs == tables[0].attrs]
    if any(
        other.estimate < one.conf_low or other.estimate > one.conf_high
        for one, other in permutations(means, 2)
    ):
        low, high = (pick(each.estimate for each in means) for pick in (min, max))
        decimals = money_decimals(low)
        yield Phrase(
            "Mean willingness to pay depends on the model. The estimates range from {low} to {high}.",
            low=fixed(low, decimals),
            high=fixed(high, decimals) + currency_suffix(study),
        )
