"""How far a fit's conclusions depend on what is assumed about selection."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import pandas as pd

from pwyw_stats.errors import InfluentialRowWarning, NotEstimableError, OptionError
from pwyw_stats.messages import require_kind, suggestion
from pwyw_stats.models.fit import Fit
from pwyw_stats.models.fitting import ML, TWO_PART, TWO_STEP, under_other_assumptions
from pwyw_stats.progress import working
from pwyw_stats.reporting.labels import LabelRule, given_labels, term_label
from pwyw_stats.reporting.tables.entries import Entry, entry_for
from pwyw_stats.reporting.tables.money import QUANTITIES
from pwyw_stats.reporting.tables.regression import table
from pwyw_stats.reporting.tables.table import Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

OLS = "OLS on payers"
_COLUMNS = [
    "model",
    "rho",
    "rho_is_held",
    "equation",
    "term",
    "estimate",
    "std_error",
    "conf_low",
    "conf_high",
]
_PLOTTED_TERMS = 4


@dataclass(frozen=True, eq=False, repr=False)
class Sensitivity:
    """A fit under other assumptions about selection, as `sensitivity` returns it.

    Attributes
    ----------
    fits : dict
        Each model by title, or the reason why it could not be fitted.
    table : Table
        Their outcome equations side by side.
    """

    fits: Mapping[str, Fit | NotEstimableError]
    table: Table
    _money: pd.DataFrame | None
    _labels: Mapping[str, str]

    def tidy(self) -> pd.DataFrame:
        """Return each model's outcome coefficients and estimates in money, one in each row.

        Returns
        -------
        DataFrame
            ``model``, its ``rho`` and ``rho_is_held``; ``equation`` ("outcome" or "money"), ``term``,
            ``estimate``, ``std_error``, and the 95% ``conf_low`` and ``conf_high``.
        """
        frames = []
        for name, fit in self.fits.items():
            if isinstance(fit, Fit):
                rows = pd.concat([fit.tidy().query("equation == 'outcome'"), self._money])
                errors = fit.estimates.errors
                is_held = "rho" in errors and name not in (TWO_STEP, ML)
                frames.append(rows.assign(model=name, rho=errors.get("rho", 0.0), rho_is_held=is_held))
        return pd.concat(frames, ignore_index=True)[_COLUMNS]

    def plot(self, terms: Sequence[str] | str | None = None) -> "Figure":
        """Draw the likelihood and some outcome terms against rho.

        Parameters
        ----------
        terms : str or list of str, optional
            The terms to draw. The default is the four whose estimates change most, relative to their
            standard errors.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from pwyw_stats.reporting.figures.likelihood import sensitivity_plot

        estimates = self.tidy()
        slopes = estimates.query("equation == 'outcome' and term != 'Intercept'").groupby("term")
        if terms is None:
            movement = (slopes.estimate.max() - slopes.estimate.min()) / slopes.std_error.min()
            terms = list(movement.nlargest(_PLOTTED_TERMS).index)
        terms = [terms] if isinstance(terms, str) else terms
        for term in terms:
            if term not in set(estimates.term):
                raise OptionError(f"{term!r} is not an outcome term.{suggestion(term, estimates.term)}")
        titles = {term: term_label(term, {**QUANTITIES, **self._labels}) for term in terms or ["Intercept"]}
        ml = self.fits[ML]
        synthetic = any(isinstance(fit, Fit) and fit.source.synthetic for fit in self.fits.values())
        return sensitivity_plot(estimates, titles, ml if isinstance(ml, Fit) else None, synthetic)

    def __repr__(self) -> str:
        return repr(self.table)

    def _repr_html_(self) -> str:
        return self.table._repr_html_()


@working("Refitting")
def sensitivity(
    fit: Fit,
    *,
    rhos: Sequence[float] = (-0.9, -0.6, -0.3, 0.3, 0.6, 0.9),
    labels: LabelRule = None,
    caption: str = "",
    label: str = "",
) -> Sensitivity:
    """Refit a model under other assumptions about selection.

    Parameters
    ----------
    fit : Fit
        A Heckman or least-squares two-part fit, with no instruments.
    rhos : list of float, default (-0.9, -0.6, -0.3, 0.3, 0.6, 0.9)
        The values at which to fix rho, the correlation between the errors of the two equations.
    labels : dict or False, optional
        The text to print for each variable, as in `table`.
    caption, label : str, optional
        The table's caption, and its LaTeX label.

    Returns
    -------
    Sensitivity
        With a ``table``, ``plot()`` and ``tidy()``.

    See Also
    --------
    profile_plot

    Notes
    -----
    The models are OLS on the respondents who pay, the two-part model, Heckman's two-step, maximum
    likelihood, and maximum likelihood with rho fixed at each of `rhos`. All use the observations, weights and
    clusters of `fit`. Without an exclusion restriction, the data say little about rho. Report the
    conclusions that hold for every value of rho.

    Examples
    --------
    >>> import pwyw_stats as pw
    >>> data = pw.synthetic_respondents()
    >>> fit = pw.heckman("M_Q2 ~ inc_mo + gender", "log(M_Q2_1) ~ inc_mo", data, selected=2)
    >>> tidy = pw.sensitivity(fit, rhos=[-0.6, 0.6]).tidy()
    >>> tidy[tidy.term == "inc_mo"].set_index("model")[["rho", "estimate", "std_error"]].round(3)
                rho  estimate  std_error
    model
    Two-part  0.000     0.041      0.020
    Two-step -0.441     0.034      0.022
    ML       -0.324     0.036      0.020
    ρ = −0.6 -0.600     0.031      0.021
    ρ = 0.6   0.600     0.051      0.021
    """
    require_kind("rhos", rhos, Iterable, "a list")
    if not isinstance(fit, Fit):
        raise OptionError(f"sensitivity takes a fit, not {type(fit).__name__}.")
    fits = under_other_assumptions(fit, rhos)
    try:
        money = fit.wtp().rename_axis("term").reset_index().assign(equation="money")
    except NotEstimableError:
        money = None
    entries = {name: _entry(name, refit, is_original=refit is fit) for name, refit in fits.items()}
    note = "OLS on payers is the outcome equation of the two-part model."
    note += " A column headed by a value of ρ is maximum likelihood (ML) with ρ fixed at that value."
    itself = fit.description.removesuffix(fit.inference.note).strip()
    note += f" The original model: {itself} All models use the same observations, weights and clusters."
    if money is not None:
        note += " Participation, the amount among payers and revenue are the same in all models."
    two_part = entries[TWO_PART]
    estimates = {key: row for key, row in two_part.estimates.items() if key[0] != "selection"}
    statistics = {key: value for key, value in two_part.statistics.items() if key == "n_selected"}
    entries = {OLS: replace(two_part, estimates=estimates, statistics=statistics), **entries}
    labels = given_labels(labels, [fit])
    shown = table(entries, labels=labels, equations=["outcome"], caption=caption, label=label, notes=[note])
    return Sensitivity(fits, shown, money, labels)


def _entry(name: str, fit: Fit | NotEstimableError, is_original: bool) -> Entry:
    """Return a refit's column, without the notes that the table gives once for all columns."""
    entry = entry_for(name, fit)
    if not isinstance(fit, Fit):
        return entry
    _description, *notes = entry.notes
    influential = [caution.message for caution in fit.cautions if caution.category is InfluentialRowWarning]
    notes = [note for note in notes if is_original or note not in influential]
    return replace(entry, notes=tuple(filter(None, [fit.inference.note, *notes])))
