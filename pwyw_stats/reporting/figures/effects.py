"""Treatment effects, among humans and among simulated respondents."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from pwyw_stats.agreement.treatments.effects import EffectAgreement
from pwyw_stats.errors import OptionError
from pwyw_stats.models.nonparametric.analysis import PARTICIPATION
from pwyw_stats.models.nonparametric.treatment_result import TreatmentEffects
from pwyw_stats.phrases import Phrase
from pwyw_stats.progress import working
from pwyw_stats.reporting.figures.intervals import ESTIMATE_COLUMNS, dodged, forest_rows, limits, points
from pwyw_stats.reporting.figures.panels import Legend, UserAxes, named, panels
from pwyw_stats.reporting.figures.style import INK, PALE, PALE_GREEN
from pwyw_stats.reporting.figures.text import label_inches, line_count, percent, row_inches, wrapped
from pwyw_stats.reporting.labels import LabelRule, given_labels, level_label
from pwyw_stats.reporting.tables.experiments import arm_name, factorial_rows, subgroup_name
from pwyw_stats.reporting.tables.frames import quantity_headings

LEE = "Lee's bounds"
MARGIN = Phrase("Margin of agreement")
_MAX_COLUMNS = 3
_GAP = "Simulated minus human"


@working("Drawing")
def treatment_plot(
    results: Mapping[str, TreatmentEffects | EffectAgreement]
    | Sequence[TreatmentEffects | EffectAgreement]
    | TreatmentEffects
    | EffectAgreement,
    *,
    labels: LabelRule = None,
    level: float = 0.95,
    ax: UserAxes = None,
) -> Figure:
    """Plot the effects of an experiment's arms, or how well simulated respondents reproduce them.

    A result of `treatment_effects` gives a panel for each outcome and quantity, a row for each arm and a
    colour for each subgroup, with Lee's bounds behind the amount among payers. One of `effect_agreement`
    gives the human and simulated effects, and their difference with the margin of agreement. A factorial
    design also has rows for its main effects and interactions.

    Parameters
    ----------
    results : TreatmentEffects, EffectAgreement, list or dict
        One result, a list of them, or several by name, all of one kind.
    labels : dict, optional
        Text for the arms, by their values, and for the quantities, such as ``"revenue_per_person"``. The
        level of a subgroup or of a factorial treatment is named as ``"column=level"``.
    level : float
        The confidence level of the intervals, which are those of ``tidy()``.
    ax : matplotlib.axes.Axes or list of them, optional
        Your own axes to draw on, one for each panel.

    Returns
    -------
    matplotlib.figure.Figure
        A notebook displays the figure. Save it with ``savefig("effects.pdf")``.

    Examples
    --------
    >>> import numpy as np, pwyw_stats as pw
    >>> rng = np.random.default_rng(0)  # synthetic answers
    >>> arm = np.repeat(["control", "anchor"], 200)
    >>> human, simulated = 5 + (arm == "anchor") + rng.normal(size=(2, 400))
    >>> figure = pw.treatment_plot(pw.effect_agreement(human, simulated, arm, reference="control"))
    >>> [axes.get_title("left") for axes in figure.axes]
    ['Effect', 'Simulated minus human']
    """
    by_name = named(results, "result")
    labels = given_labels(labels, by_name.values())
    if {type(result) for result in by_name.values()} not in ({TreatmentEffects}, {EffectAgreement}):
        raise OptionError(
            "treatment_plot takes results of treatment_effects, or results of effect_agreement."
        )
    tables = [_plotted_rows(name, result, labels, level) for name, result in by_name.items()]
    effects = pd.concat(tables, ignore_index=True)
    if "margin" in effects:
        effects = _with_the_humans_once(effects)
    return _forests(effects, ax, any(result.synthetic for result in by_name.values()), level)


def effects_plot(effects: pd.DataFrame) -> Figure:
    """Draw a report's effects: a panel for each `panel`, and a row for each `label`, in the order of `arm`.

    Rows that are `is_human` are black, and the others are coloured. A row with a `margin` has a band of that
    half-width around `human`, which is the humans' effect that the row was compared with.
    """
    order = list(effects.sort_values("arm", kind="stable").label.unique())
    return _forests(effects.assign(series="", margin_centre=effects.get("human")), None, False, 0.95, order)


def _plotted_rows(
    name: str, result: TreatmentEffects | EffectAgreement, labels: Mapping[object, str], level: float
) -> pd.DataFrame:
    """Return the result's `tidy` table, with the `label`, `panel` and `series` of each row."""
    if isinstance(result, TreatmentEffects):
        return _effect_rows(name, result, labels, level)
    table = result.tidy(level)
    reference = labels.get(result.reference, result.reference)
    table["label"] = [f"{labels.get(arm, arm)} vs. {reference}" for arm in table.arm]
    is_gap = table.quantity == "gap"
    suffix = f", {name}" if name else ""
    table["panel"] = np.where(is_gap, _GAP, "Effect")
    table["series"] = np.where(table.quantity == "human", f"Humans{suffix}", f"Simulated{suffix}")
    table["margin"] = np.where(is_gap, result.verdicts(level).margin.iloc[0], np.nan)
    # This margin is drawn behind the gap, which is zero if the effects agree.
    table["margin_centre"] = 0
    return table


def _effect_rows(
    name: str, result: TreatmentEffects, labels: Mapping[object, str], level: float
) -> pd.DataFrame:
    """Return a panel for each outcome and quantity, a row for each arm, and a series for each subgroup."""
    texts = {str(key): text for key, text in labels.items()}

    def arm_text(arm: object) -> object:
        if result.cells:
            return labels.get(arm) or (
                "reference" if arm == result.reference else arm_name(result, arm, texts)
            )
        return labels.get(arm) or level_label(result.treatments[0], arm, texts)

    rows = result.tidy(level).to_dict("records")
    for row in rows:
        row["label"] = f"{arm_text(row['arm'])} vs. {arm_text(result.reference)}"
    rows += factorial_rows(result, texts, level)
    titles = {PARTICIPATION: "Participation, as a share"} | texts
    return (
        pd.DataFrame(rows)
        .filter(["label", *ESTIMATE_COLUMNS, "lower_bound", "upper_bound"])
        .assign(
            panel=[": ".join(quantity_headings(row, titles) or ["Mean"]) for row in rows],
            series=[", ".join(filter(None, [name, subgroup_name(result, row, texts)])) for row in rows],
        )
    )


def _with_the_humans_once(effects: pd.DataFrame) -> pd.DataFrame:
    """Drop the repeated human effects, if all runs were compared with the same human answers."""
    is_human = effects.quantity == "human"
    humans = effects[is_human].drop_duplicates(["label", *ESTIMATE_COLUMNS])
    if not humans.label.is_unique:
        return effects
    return pd.concat([humans.assign(series="Humans"), effects[~is_human]])


def _forests(
    effects: pd.DataFrame, ax: UserAxes, synthetic: bool, level: float, order: Sequence[str] = ()
) -> Figure:
    titles = list(effects.panel.unique())
    series = list(effects.series.unique())
    rows = pd.Index(order or effects.label.unique())
    headings = [wrapped(str(title), 26) for title in titles]
    n_columns = min(len(titles), _MAX_COLUMNS)
    names = [wrapped(row, 32) for row in rows]
    row_height = max(0.16 + 0.11 * len(series), row_inches(names))
    panel_height = 0.62 + 0.16 * line_count(headings) + max(len(rows) * row_height, 0.6)
    size = label_inches(names) + max(2.1 * n_columns, 3.4), panel_height * math.ceil(len(titles) / n_columns)
    effects = effects.assign(row=rows.get_indexer(pd.Index(effects.label)))
    with panels(len(titles), size, ax, synthetic, n_columns) as plot:
        for index, (axes, title) in enumerate(zip(plot.axes, titles, strict=True)):
            _forest(axes, effects[effects.panel == title], names, series, plot.legend)
            axes.tick_params(labelleft=index % n_columns == 0)
            axes.set_title(headings[index], loc="left")
            axes.set_xlabel(f"{'Difference' if title == _GAP else 'Effect'}, with {percent(level)} CI")
    return plot.figure


def _forest(axes: Axes, effects: pd.DataFrame, names: list[str], series: list[str], legend: Legend) -> None:
    """Draw one panel, with Lee's bounds or the margin of agreement as bars behind the intervals."""
    optional = effects.reindex(columns=["lower_bound", "upper_bound", "margin", "margin_centre"])
    lower, upper, margin, centre = optional.to_numpy(float).T
    bars = {LEE: (lower, upper), MARGIN: (centre - margin, centre + margin)}
    forest_rows(axes, names, limits(effects, [0, *np.ravel(list(bars.values()))]))
    present = list(effects.series.unique())
    heights = effects.row.to_numpy() + [dodged(len(present), present.index(name)) for name in effects.series]
    if "is_human" in effects:
        is_human = effects.is_human.to_numpy(bool)
        points(axes, heights[is_human], effects[is_human], 0, "", legend, colour=INK)
        points(axes, heights[~is_human], effects[~is_human], 1, "", legend)
    else:
        for name in present:
            in_series = (effects.series == name).to_numpy()
            colour = INK if name == "Humans" else None
            index = series.index(name)
            points(axes, heights[in_series], effects[in_series], index, name, legend, colour=colour)
    for name, (low, high) in bars.items():
        shown = ~np.isnan(low)
        if shown.any():
            shade = PALE if name == LEE else PALE_GREEN
            axes.hlines(heights[shown], low[shown], high[shown], color=shade, lw=8, zorder=0.9, label=name)
            legend[name] = Line2D([], [], color=shade, linewidth=8, solid_capstyle="butt")
