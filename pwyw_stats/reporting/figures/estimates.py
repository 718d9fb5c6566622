"""The coefficients of any number of models."""

import math
from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from pwyw_stats.errors import OptionError
from pwyw_stats.inference.intervals import critical_value
from pwyw_stats.messages import require_choice
from pwyw_stats.progress import working
from pwyw_stats.reporting.figures.intervals import dodged, forest_rows, limits, points
from pwyw_stats.reporting.figures.panels import PAGE_WIDTH, UserAxes, named, panels
from pwyw_stats.reporting.figures.text import label_inches, line_count, percent, row_inches, wrapped
from pwyw_stats.reporting.labels import LabelRule, given_labels, term_label, with_levels_in_order
from pwyw_stats.reporting.tables.entries import Entry, entry_for
from pwyw_stats.reporting.tables.terms import Choice, Terms, on_shared_rows, texts

_LABEL_WIDTH = 32
_MAX_COLUMNS = 3
_SYMBOLS = {"lambda": "λ", "sigma": "σ", "rho": "ρ"}


@working("Drawing")
def coefficient_plot(
    fits: Mapping[str, object] | Sequence[object] | object,
    *,
    labels: LabelRule = None,
    keep: Sequence[str] | str | None = None,
    drop: Sequence[str] | str = (),
    order: Sequence[str] | str = (),
    equations: Sequence[str] | str | None = None,
    intercept: bool = False,
    panel: Literal["equation", "term"] = "equation",
    level: float = 0.95,
    ax: UserAxes = None,
) -> Figure:
    """Plot the coefficients of one or more models, with a panel for each equation.

    The intervals are those of `Fit.tidy`. An unbounded interval ends in an arrow. A term that is not
    estimable keeps its row and is marked.

    Parameters
    ----------
    fits : Fit, list or dict
        One fit, a list of them, or fits by name: from this package, statsmodels or linearmodels. If a
        model could not be fitted, pass its exception instead, and the legend marks it as not estimable.
    labels : dict, optional
        Text for terms, for columns, and for levels as ``"column=level"``.
    keep, drop, order : str or list of str, optional
        The only terms to show, those to hide, and those to put first. As in `table`, each is a variable, a
        term or a regular expression, and ``"outcome.age"`` looks in one equation.
    equations : str or list of str, optional
        Any of ``"selection"``, ``"outcome"`` and ``"error"`` (sigma and rho). By default the first two.
    intercept : bool
        Whether to show the constant, which is often much larger than the slopes.
    panel : {"equation", "term"}
        ``"term"`` gives each coefficient an axis of its own, with a row per model. Use it where the
        regressors are in very different units.
    level : float
        The confidence level of the intervals.
    ax : matplotlib.axes.Axes or list of them, optional
        Your own axes to draw on, one for each panel.

    Returns
    -------
    matplotlib.figure.Figure
        A notebook displays the figure. Save it with ``savefig("coefficients.pdf")``.

    Examples
    --------
    >>> import numpy as np, pandas as pd, pwyw_stats as pw
    >>> rng = np.random.default_rng(0)  # synthetic answers
    >>> data = pd.DataFrame({"age": rng.uniform(20, 70, 500), "distance": rng.normal(size=500)})
    >>> data["joins"] = data.distance + rng.normal(size=500) < 0.5
    >>> data["paid"] = rng.lognormal(1 + data.age / 50, 0.5).round(1)
    >>> formulas = "joins ~ age + distance", "log(paid) ~ age"
    >>> fits = {"Heckman": pw.heckman(*formulas, data), "Two-part": pw.two_part(*formulas, data)}
    >>> figure = pw.coefficient_plot(fits, labels={"age": "Age in years"})
    >>> [axes.get_title("left") for axes in figure.axes]
    ['Selection: joins', 'Outcome: log paid']
    """
    critical_value(level)
    require_choice("panel", panel, ("equation", "term"))
    models = named(fits, "fit")
    labels = given_labels(labels, models.values())
    unaligned = [entry_for(name or "fits", model, level=level) for name, model in models.items()]
    shared, spellings = on_shared_rows(unaligned)
    entries = dict(zip(models, shared, strict=True))
    keys = list(dict.fromkeys(key for entry in shared for key in entry.estimates))
    if not keys:
        raise OptionError("None of the models could be fitted, so there is nothing to plot.")
    present = list(dict.fromkeys(equation for equation, _ in keys))
    if equations is None:
        equations = [name for name in ("selection", "outcome") if name in present]
    shown = list(dict.fromkeys(texts("equations", equations)))
    for name in shown:
        require_choice("equations", name, present)
    choice = Choice.among(Terms(keys, spellings, is_strict=True), keep, drop, order, {})
    terms = with_levels_in_order(*(dict.fromkeys(term for _, term in entry.estimates) for entry in shared))
    chosen = choice.shown(
        (equation, term)
        for term in terms
        for equation in shown
        if (equation, term) in keys and (intercept or keep is not None or term != "Intercept")
    )
    if not chosen:
        raise OptionError("No term is left to plot. For a model of a constant alone, pass intercept=True.")
    table = pd.DataFrame(
        {"model": name, "equation": key[0], "term": key[1], **entry.estimates[key]._asdict()}
        | {"label": term_label(key[1], {**_SYMBOLS, **labels} if key[0] == "error" else labels)}
        for key in chosen
        for name, entry in entries.items()
        if key in entry.estimates
    )
    shown = [name for name in shown if name in set(table.equation)]
    caption = f"Coefficient, with {percent(level)} CI"
    if panel == "term":
        return _by_term(table, entries, shown, caption, ax)
    titles = {name: _title(name, entries, labels) for name in shown}
    return _by_equation(table, entries, titles, caption, ax)


def _title(equation: str, entries: Mapping[str, Entry], labels: Mapping[str, str]) -> str:
    """Name the equation, and its dependent variable if the models agree on it."""
    responses = {
        term_label(each.responses[equation], labels)
        for each in entries.values()
        if equation in each.responses
    }
    return equation.capitalize() + (f": {responses.pop()}" if len(responses) == 1 else "")


def _by_equation(
    table: pd.DataFrame, entries: Mapping[str, Entry], titles: Mapping[str, str], caption: str, ax: UserAxes
) -> Figure:
    """Draw a panel for each equation, with a row for each term."""
    terms = table.drop_duplicates("term").set_index("term").label
    names = [wrapped(label, _LABEL_WIDTH) for label in terms]
    by_coefficient = table.groupby(["term", "equation"])
    n_models = by_coefficient.size().groupby("term").max()[terms.index].to_numpy()
    heights = np.maximum(0.1 + 0.095 * n_models, [row_inches([name]) for name in names])
    edges = np.append(0, heights.cumsum())
    margin = label_inches(names)
    width = margin + 3.6 if len(titles) == 1 else max(PAGE_WIDTH, margin + 2.1 * len(titles))
    headings = [wrapped(title, int(12 * (width - margin) / len(titles))) for title in titles.values()]
    height = max(edges[-1], 0.8) + 0.65 + 0.16 * line_count(headings)
    # Only the models that have a term share its row, so that the row is not lopsided.
    offsets = np.vectorize(dodged)(by_coefficient.term.transform("size"), by_coefficient.cumcount())
    row = terms.index.get_indexer(pd.Index(table.term))
    table = table.assign(position=edges[row] + heights[row] * (0.5 + offsets))
    with panels(len(titles), (width, height), ax, any(each.synthetic for each in entries.values())) as plot:
        for axes, equation, heading in zip(plot.axes, titles, headings, strict=True):
            rows = table[table.equation == equation]
            forest_rows(axes, names, limits(rows, [0]), edges)
            axes.tick_params(labelleft=axes is plot.axes[0])
            for series, (name, entry) in enumerate(entries.items()):
                model_rows = rows[rows.model == name]
                if entry.failed:
                    plot.legend[f"{name}: not estimable"] = Line2D([], [], linestyle="")
                else:
                    points(axes, model_rows.position.to_numpy(), model_rows, series, name, plot.legend)
            axes.set_title(heading, loc="left")
            axes.set_xlabel(caption)
    return plot.figure


def _by_term(
    table: pd.DataFrame, entries: Mapping[str, Entry], equations: list[str], caption: str, ax: UserAxes
) -> Figure:
    """Draw a panel for each coefficient, with a row for each model."""
    tables = []
    headings = []
    for equation in equations:
        prefix = f"{equation.capitalize()}: " if len(equations) > 1 else ""
        for _, rows in table[table.equation == equation].groupby("term", sort=False):
            tables.append(rows)
            headings.append(wrapped(prefix + rows.label.iloc[0], 22))
    names = [f"{name}: not estimable" if entry.failed else name for name, entry in entries.items()]
    names = [wrapped(name, _LABEL_WIDTH) for name in names]
    n_columns = 2 if len(tables) == 4 else min(len(tables), _MAX_COLUMNS)
    panel_height = 0.45 + 0.16 * line_count(headings) + len(names) * (0.09 + 0.135 * line_count(names))
    height = panel_height * math.ceil(len(tables) / n_columns) + 0.2
    size = label_inches(names) + max(2.05 * n_columns, 3.4), height
    with panels(len(tables), size, ax, any(each.synthetic for each in entries.values()), n_columns) as plot:
        for index, (axes, rows) in enumerate(zip(plot.axes, tables, strict=True)):
            forest_rows(axes, names, limits(rows, [0]))
            axes.tick_params(labelleft=index % n_columns == 0)
            positions = np.array([list(entries).index(model) for model in rows.model], float)
            points(axes, positions, rows, 0, "", plot.legend)
            axes.set_title(headings[index], loc="left")
            axes.set_xlabel(caption if index + n_columns >= len(tables) else "")
    return plot.figure
