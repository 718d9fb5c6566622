"""The section on what a seller would earn with a price that is taken from a run."""

from collections.abc import Iterator, Mapping
from functools import partial

from pwyw_stats.agreement.pricing.product_demand import HUMANS
from pwyw_stats.agreement.pricing.wtp import REPS, WtpAgreement
from pwyw_stats.agreement.scoring import Scores
from pwyw_stats.errors import PwywError
from pwyw_stats.phrases import Phrase
from pwyw_stats.reporting.figures.wtp import wtp_plot
from pwyw_stats.reporting.report.contents import Bullets, NamedFigure, NamedTable, ReportSection
from pwyw_stats.reporting.report.sections.grouping import in_order
from pwyw_stats.reporting.report.sections.product_wtp import product_wtp_section
from pwyw_stats.reporting.report.wording import IN_BRACKETS, axis_unit, currency_notes
from pwyw_stats.reporting.tables.description import Cell, Description, Row, simple_table
from pwyw_stats.reporting.tables.numbers import MISSING, interval, money_decimals, number, plain, price
from pwyw_stats.reporting.tables.wtp_agreement import ESTIMAND, size_range
from pwyw_stats.survey.study.description import Study

_MOST_CURVES = 6
_MOST_SENTENCES = 3
_METHODS = Phrase(
    "For each run, we chose the price that earns the most among the simulated respondents, and computed the "
    "revenue from the humans at that price, net of any cost. We divided it by the revenue at the price that "
    "is chosen from other humans, in five repetitions of ten-fold cross-validation. The confidence interval "
    "of this ratio is from {reps} bootstrap samples, in each of which the prices are chosen again.",
    reps=REPS,
)


def wtp_section(scores: Scores) -> ReportSection:
    study = scores.survey.study
    if study.products:
        return product_wtp_section(scores)
    section = ReportSection(Phrase("Twins: setting a price"))
    runs = [run for run in in_order([*scores.runs, *scores.other_people]) if not run.is_baseline]
    runs = [run for run in runs if not run.is_calibrated]
    for name in dict.fromkeys(scenario for _, scenario in scores.wtp_agreements):
        label = study.scenario_label(name)
        attempts = {run.name: scores.wtp_agreements[run.name, name] for run in runs}
        results = {run: each for run, each in attempts.items() if isinstance(each, WtpAgreement)}
        points = [f"{label}, {run}: {each.finding}" for run, each in results.items()]
        points = points if len(points) <= _MOST_SENTENCES else []
        for run, reason in attempts.items():
            if isinstance(reason, PwywError):
                points.append(f"{label}, {run}: The comparison is not estimable. {reason.message}")
        if points:
            section.parts.append(Bullets(points))
        if results:
            section.parts.append(NamedTable(f"price_{name}", _table(study, label, results)))
            drawn = dict(list(results.items())[:_MOST_CURVES])
            which = f" It shows the first {_MOST_CURVES} runs." if len(drawn) < len(results) else ""
            caption = (
                f"{label}: demand, and what the best price of each run would earn from the humans.{which}"
            )
            draw = partial(wtp_plot, drawn, xlabel=f"Price{axis_unit(study)}")
            section.parts.append(NamedFigure(f"price_curves_{name}", caption, draw))
    if scores.wtp_agreements:
        section.numbers["wtp_agreement"] = scores.wtp
        section.methods.append(_METHODS)
    return section


def other_people_section(scores: Scores) -> ReportSection:
    """Set the answers of runs of other people beside the humans'."""
    section = ReportSection(Phrase("Simulated respondents who are not twins"))
    if not scores.other_people:
        return section
    section.cautions.extend(scores.other_people_notes)
    section.parts.extend(scores.other_people_notes)
    section.numbers["other_people"] = scores.distributions
    labels = scores.survey.study.labels()
    rows = []
    for (question, statistic), cells in scores.distributions.groupby(["question", "statistic"], sort=False):
        values = [cells.human.iloc[0], *cells.simulated]
        rows.append(Row(f"{labels.get(str(question), question)}, {statistic}", tuple(map(plain, values))))
    headings = [HUMANS, *(run.name for run in scores.other_people)]
    notes = ["Each statistic uses those who answered the question, without sampling weights."]
    table = simple_table("Human and simulated answers", headings, rows, notes)
    section.parts.append(NamedTable("other_people", table))
    return section


def _table(study: Study, label: str, results: Mapping[str, WtpAgreement]) -> Description:
    first = next(iter(results.values()))
    earnings = "Profit" if first.cost else "Revenue"
    headings = [
        "Mean",
        "Ratio to the humans",
        "Best price",
        f"{earnings} kept (%)",
        "Equivalent number of humans",
    ]
    mean = first.tidy().iloc[0]
    decimals = money_decimals(mean.estimate)
    blank = Cell()
    rows = [
        Row(HUMANS, (number(mean.estimate, decimals), blank, _price(first.human_price), blank, blank)),
        Row("", (interval(mean.conf_low, mean.conf_high, decimals), *[blank] * 4)),
    ]
    for run, result in results.items():
        rows += _rows(run, result, decimals)
    notes = [IN_BRACKETS, *currency_notes(study), ESTIMAND]
    if first.cost:
        notes.append(f"Each sale costs {price(first.cost)}.")
    notes += dict.fromkeys(
        note for each in results.values() for note in (*each.notes, *each.not_estimable.values())
    )
    return simple_table(
        f"{label}: willingness to pay, and the price that each run suggests", headings, rows, notes
    )


def _rows(run: str, result: WtpAgreement, decimals: int) -> Iterator[Row]:
    tidy = result.tidy().set_index("quantity")[["estimate", "conf_low", "conf_high"]]
    mean, ratio, kept, size = tidy.loc[
        ["simulated_mean", "ratio", "revenue_kept", "equivalent_humans"]
    ].to_numpy()
    kept = 100 * kept
    chosen = _price(result.simulated_price)
    yield Row(
        run, (number(mean[0], decimals), number(ratio[0], 2), chosen, number(kept[0], 0), number(size[0], 0))
    )
    sizes = Cell(f"[{size_range(size[1], size[2])}", "]") if size[0] >= 0 else Cell()
    ends = interval(mean[1], mean[2], decimals), interval(ratio[1], ratio[2], 2)
    yield Row("", (*ends, Cell(), interval(kept[1], kept[2], 0), sizes))


def _price(amount: float) -> Cell:
    return number(amount, money_decimals(amount)) if amount > 0 else MISSING
