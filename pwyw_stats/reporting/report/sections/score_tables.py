"""Tables of the measures of agreement."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

import pandas as pd

from pwyw_stats.agreement.accuracy import ACCURACY_METRICS, ALL_SCENARIOS, ERROR, Key, roles
from pwyw_stats.agreement.contrasts import AGAINST_BASELINE
from pwyw_stats.agreement.measure import Measure
from pwyw_stats.agreement.scoring import BASELINE_SUFFIX, CEILING, Scores
from pwyw_stats.agreement.slopes.coefficients import METRICS
from pwyw_stats.agreement.slopes.refits import COEFFICIENT_METRICS
from pwyw_stats.agreement.treatments.experiments import columns_of_logs
from pwyw_stats.messages import listing
from pwyw_stats.phrases import Phrase
from pwyw_stats.reporting.report.sections.grouping import Arrangement, in_order
from pwyw_stats.reporting.report.sections.sample import scale_notes
from pwyw_stats.reporting.report.wording import IN_BRACKETS, quoted
from pwyw_stats.reporting.tables import numbers
from pwyw_stats.reporting.tables.description import Block, Cell, Description, Group, Row, simple_table
from pwyw_stats.survey.study.scenarios import Scenario

# The row of a single question has no fixed label, because it takes the label of the study's own item.
_PERCENTAGES = {
    "q1": "",
    "q2": "",
    "q2_1": "",
    "q2_1" + BASELINE_SUFFIX: "Best baseline, given the run's yes or no",
    "q3": "",
    "q3" + BASELINE_SUFFIX: "Best baseline, given the run's yes or no",
    "rating": "",
    "choice": "",
    "first_bid": "",
    "tf_total": "Both yes-or-no answers match",
    "total": "All answers match",
    "overall": "All answers match in every scenario",
    "failed": "Failed or missing answers",
}
_PAPER_NAMES = {"q1": "Q1", "q2": "Q2", "q2_1": "Q2.1", "q3": "Q3", "tf_total": "TF total"}
SLOPE_MEASURES = dict(
    zip(METRICS, ("Sign agreement (CSA)", "Significance agreement (SSA)", "Jaccard index"), strict=True)
)
_SLOPE_LABELS = [name + scope for scope in ("", ", outcome equation") for name in SLOPE_MEASURES.values()]
_COEFFICIENTS = dict(zip(COEFFICIENT_METRICS, _SLOPE_LABELS, strict=True))
_CLOSENESS = {
    "kappa_q1": "κ, pays the list price",
    "kappa_q2": "κ, yes or no",
    "kappa_first_bid": "κ, first bid",
    "kappa_choice": "κ, choice",
    ERROR: "Mean absolute error",
    "within_10": "Share within 10%",
    "within_25": "Share within 25%",
    "within_1": "Share within 1 point",
    "log_mae": "Error in logs",
    "rating_bias": "Bias in points",
    "rank_correlation": "Rank correlation",
    "spread_ratio": "Ratio of std. dev.",
    "rating_spread_ratio": "Ratio of std. dev.",
    "wasserstein": "Wasserstein distance",
    "simulated_modal_share": "Share at the mode",
    "simulated_zero_share": "Share of zeros",
}
_QUESTIONS = {
    "q1": Phrase("paying the list price"),
    "q2": Phrase("yes or no"),
    "q3": Phrase("reasons"),
    "choice": Phrase("choice"),
    "first_bid": Phrase("first bid"),
}
_MISSING = (
    "If a twin gave no number where its human did, its error is taken to be that of a randomly chosen "
    "human's answer."
)
_SETUPS = {
    "sequential": "In a sequential run, a twin sees its own earlier answers.",
    "human-guided": "In a human-guided run, a twin sees its human's earlier answers.",
    "cot": "CoT (chain of thought) asks a twin to reason before it answers.",
    "rag": "RAG (retrieval) puts the most relevant parts of the persona beside the question.",
    "few-shot": "Few-shot shows a twin the answers of similar respondents.",
}
_PROPER_SCORES = {
    "brier": "Yes or no: Brier score",
    "log_score": "Yes or no: log score",
    "crps": "Amount or rating: CRPS",
}
# An estimate, and its interval on the line below.
_Lines = tuple[Cell, Cell]


def own_label(scores: Scores, key: Key) -> str:
    """Return the study's own label for the question that a metric scores."""
    study = scores.survey.study
    scenario = study.scenarios[key.scenario]
    return study.labels()[str(scenario.quantity) if key.metric == ERROR else roles(scenario)[key.metric]]


def _has_paper_names(scenario: Scenario) -> bool:
    """Say whether a scenario's items are numbered as in the paper, such as A_Q1 and A_Q2_1."""
    questions = roles(scenario)
    return all(questions.get(metric, "").lower().endswith(metric) for metric in ("q1", "q2", "q2_1", "q3"))


def _row_label(scores: Scores, key: Key, label: str) -> str:
    label = label or own_label(scores, key)
    if key.metric in _PAPER_NAMES and _has_paper_names(scores.survey.study.scenarios[key.scenario]):
        return f"{_PAPER_NAMES[key.metric]}: {label}"
    return label


def question_label(scores: Scores, key: Key) -> str:
    """Name the question that a judging metric belongs to. A scenario's only question needs no own name."""
    study = scores.survey.study
    label = study.scenario_label(key.scenario)
    if len(study.scenarios[key.scenario].questions) == 1:
        return label
    return Phrase(
        "{scenario} ({question})", scenario=label, question=_QUESTIONS.get(key.metric, Phrase("amount"))
    )


def error_unit(scores: Scores, scenario: str) -> str:
    study = scores.survey.study
    if study.scenarios[scenario].amount in columns_of_logs(study):
        return Phrase("log units")
    return Phrase("points") if study.scenarios[scenario].rating else study.currency or ""


def judged_value(metric: str, value: float, star: str = "") -> Cell:
    """Print an absolute error in its own unit, and an accuracy in percent."""
    return numbers.number(value, 2, star) if metric == ERROR else numbers.number(100 * value, 1, star)


def judged_table(scores: Scores, comparisons: pd.DataFrame) -> Description:
    """Tabulate each run beside its best baseline, from the rows of `against_baselines`."""
    blocks = []
    for (question, scenario, metric), of_question in comparisons.groupby(
        ["question", "scenario", "metric"], sort=False
    ):
        rows = []
        for row in of_question.to_dict("records"):
            star = "*" if row["p_adjusted"] < 0.05 else ""
            key = Key(row["scenario"], row["metric"])
            cells = (
                judged_value(key.metric, row["value"]),
                judged_value(key.metric, row["baseline_value"]),
                judged_value(key.metric, row["difference"], star),
                _printed(key, row["difference"], row["conf_low"], row["conf_high"])[1],
            )
            rows.append(Row(row["run"], (*cells, Cell(row["against"]))))
        measure = "accuracy in percent (higher is better)"
        if metric == ERROR:
            unit = f" in {error_unit(scores, str(scenario))}".removesuffix(" in ")
            measure = f"mean absolute error{unit} (lower is better)"
        blocks.append(Block(f"{question}: {measure}", tuple(rows)))
    note = (
        "The difference is the run minus the baseline. The confidence intervals (CI) and p-values are "
        "adjusted for multiple testing by the max-t method. * p < 0.05. A failed answer counts as wrong."
    )
    if (comparisons.metric == ERROR).any():
        note += f" {_MISSING} For that respondent, no baseline is given a larger error."
    groups = (Group("", ("Run", "Best baseline", "Difference", "95% CI", "Which baseline")),)
    return Description(
        groups, tuple(blocks), "Each run against the best baseline, by question", notes=(note,)
    )


def score_table(scores: Scores, caption: str, arrangement: Arrangement) -> Description:
    """Tabulate each run's agreement with the humans, in the layout of the paper's Tables 1 and 2."""
    names = [name for columns in arrangement.values() for name in columns.values()]
    columns = [scores.measures[name] for name in names]
    blocks = _metric_blocks(scores, [partial(_lines_of, column) for column in columns])
    counts = [
        [column.get(Key(ALL_SCENARIOS, metric)) for column in columns] for metric in ("csa", "csa_outcome")
    ]
    if any(counts[0]):
        rows = [
            Row(
                label,
                tuple(numbers.number(measure.n, 0) if measure and measure.n else Cell() for measure in row),
            )
            for label, row in zip(
                ("Coefficients compared", "Coefficients compared, outcome equation"), counts, strict=True
            )
        ]
        rows = rows if _has_two_equations(scores) else rows[:1]
        blocks[-1] = Block(blocks[-1].title, (*blocks[-1].rows, *rows))
    reasons: dict[str, list[str]] = {}
    for name, measure in zip(names, counts[0], strict=True):
        if measure and measure.reason:
            reasons.setdefault(measure.reason, []).append(name)
    notes = list(_score_notes(scores, names))
    for reason, runs in reasons.items():
        notes.append(f"Not estimable for {listing(map(quoted, runs), len(runs))}. {reason}")
    return Description(_groups(arrangement), tuple(blocks), caption, notes=tuple(notes))


def _score_notes(scores: Scores, names: list[str]) -> Iterator[str]:
    """Explain the rows and columns of a table of scores, and only those that it has."""
    study = scores.survey.study
    measures = [(key.metric, each) for name in names for key, each in scores.measures[name].items()]
    metrics = {metric for metric, _ in measures}
    runs = [run for run in scores.runs if run.name in names]
    yield (
        "Accuracy is the percentage of the n human answers that are matched exactly. A failed or missing "
        f"answer counts as wrong. {IN_BRACKETS}"
    )
    if ERROR in metrics:
        yield "Exact matches of a number are rare, so judge a number by its mean absolute error."
    yield from scale_notes(study, study.scenarios)
    if any(map(_has_paper_names, study.scenarios.values())):
        yield "Q1, Q2, Q2.1, Q3 and TF total are the names in arXiv 2508.03262."
    if setups := [text for word, text in _SETUPS.items() if any(word in run.setup[1:] for run in runs)]:
        yield " ".join(setups)
    if any(metric.endswith(BASELINE_SUFFIX) for metric in metrics):
        yield (
            "A twin answers a follow-up question only if its yes or no leads there, but a baseline always "
            "does. A run is therefore compared with the best baseline that is limited in the same way."
        )
    if "csa" not in metrics:
        return
    yield (
        "The model is fitted to the human answers and to the predicted answers, and the coefficients of the "
        "regressors are compared over all scenarios. CSA is the share of coefficients with the same sign. "
        f"SSA is the share that are statistically significant at the {100 * study.scoring.alpha:g}% level in "
        "both fits or in neither. The Jaccard index is the number significant in both fits, divided by the "
        "number significant in at least one. It is undefined if none is significant."
    )
    if any(each.failed_draws and not each.has_interval for name, each in measures if name in _COEFFICIENTS):
        yield "An estimate has no interval if the model could not be fitted to enough bootstrap samples."
    if CEILING in names:
        yield (
            "The resampled humans show how well the human model agrees with itself in bootstrap samples. The "
            "shuffled humans show the agreement that arises by chance. In these columns, the brackets "
            "contain 95% of the bootstrap samples or shuffles."
        )
    if any(run.is_guided for run in runs) and _has_two_equations(scores):
        yield "A human-guided run copies the human selection equation, so judge its outcome equation only."


def difference_table(
    scores: Scores, caption: str, arrangement: Arrangement, differences: pd.DataFrame
) -> Description:
    rows = {(row["run"], Key(row["scenario"], row["metric"])): row for row in differences.to_dict("records")}

    def lines(run: str, key: Key) -> _Lines | None:
        row = rows.get((run, key))
        if row is None:
            return None
        star = "*" if row["p_adjusted"] < 0.05 else ""
        return _printed(key, row["difference"], row["conf_low"], row["conf_high"], star)

    blocks = _metric_blocks(
        scores, [partial(lines, name) for columns in arrangement.values() for name in columns.values()]
    )
    note = (
        "Differences in accuracy are in percentage points. The 95% bootstrap confidence intervals, in "
        "brackets, and the p-values are adjusted by the max-t method for all tests of this kind "
        f"({differences.p_adjusted.count():,}). * p < 0.05."
    )
    if (differences.metric == ERROR).any():
        note += " A negative difference in the mean absolute error means that the run is better."
    if (differences.family == AGAINST_BASELINE).any():
        note += (
            " The differences that are also in the table by question are adjusted only for each other. A "
            "higher share of several matching answers is tested only if the run is also significantly better "
            "on a single question."
        )
    return Description(_groups(arrangement), tuple(blocks), caption, notes=(note,))


def closeness_table(scores: Scores, scenario: str) -> Description:
    """Tabulate one scenario's kappa and its measures of near misses, with a row for each run."""
    runs = in_order(scores.runs)
    keys = [Key(scenario, metric) for metric in _CLOSENESS]
    keys = [key for key in keys if key in scores.measures[runs[0].name]]
    declared = scores.survey.study.scenarios[scenario]
    paired = [key for key in keys if key.metric == "rank_correlation"]
    zeros = Key(scenario, "simulated_zero_share")
    if zeros in keys and not any(scores.measures[run.name][zeros].estimate > 0 for run in runs):
        keys.remove(zeros)
    rows = []
    for run in runs:
        measures = scores.measures[run.name]
        upper, lower = zip(*(_lines(key, measures[key], "–") for key in keys), strict=True)
        pairs = [numbers.number(measures[key].n, 0) for key in paired]
        rows += [Row(run.name, (*upper, *pairs)), Row("", (*lower, *(Cell() for _ in pairs)))]
    note = IN_BRACKETS
    if any(key.metric.startswith("kappa") for key in keys):
        note += " Cohen's κ is 0 for agreement by chance alone, and 1 for perfect agreement."
    if declared.amount:
        note += (
            " The mean absolute error and the shares within 10% and 25% of the human amount use all "
            f"{scores.survey.data[declared.amount].count():,} humans who gave an amount. {_MISSING} "
            "The later columns use the pairs in which both the human and the twin gave an amount. The error "
            "in logs and the ratio of the standard deviations of the logs (simulated over human) leave out "
            "any pair with a zero. The Wasserstein distance also uses logs, but counts a zero as half of the "
            "smallest positive human amount. This distance and the ratio compare only the distributions, so "
            "shuffled human amounts would score perfectly on both."
        )
    elif declared.rating:
        note += (
            " The mean absolute error and the share within 1 point use all humans who gave a rating. "
            f"{_MISSING} The later columns use the pairs in which both the human and the twin gave a rating."
        )
    caption = f"{scores.survey.study.scenario_label(scenario)}: other measures of agreement with the humans"
    headings = [_CLOSENESS[key.metric] for key in keys] + ["Pairs" for _ in paired]
    return simple_table(caption, headings, rows, [note, *scale_notes(scores.survey.study, [scenario])])


def forecast_table(scores: Scores) -> Description | None:
    """Tabulate the proper scores of runs that state probabilities, beside those of the baseline."""
    blocks = []
    for scenario in scores.survey.study.scenarios:
        rows = []
        for run in in_order(scores.runs):
            keys = [Key(scenario, metric + side) for metric in _PROPER_SCORES for side in ("", "_others")]
            measures = [scores.measures[run.name].get(key) for key in keys]
            if any(measures):
                upper, lower = zip(*map(_score_lines, measures), strict=True)
                rows += [Row(run.name, upper), Row("", lower)]
        if rows:
            blocks.append(Block(scores.survey.study.scenario_label(scenario), tuple(rows)))
    groups = tuple(Group(title, ("Run", "Baseline")) for title in _PROPER_SCORES.values())
    note = (
        "Lower scores are better. CRPS is the continuous ranked probability score. The baseline forecasts "
        "each tenth of the respondents by the distribution of answers in the other nine tenths. "
        f"{IN_BRACKETS}"
    )
    caption = "Accuracy of the probabilities that the twins stated"
    return Description(groups, tuple(blocks), caption, notes=(note,)) if blocks else None


def _score_lines(measure: Measure | None) -> _Lines:
    if measure is None:
        return Cell(), Cell()
    decimals = 0 if measure.estimate > 100 else 3
    return numbers.number(measure.estimate, decimals), numbers.interval(*measure.interval, decimals)


def _groups(arrangement: Arrangement) -> tuple[Group, ...]:
    """Put at most four columns in a group, so that a page can always hold one."""
    return tuple(
        Group(title, tuple(columns)[start : start + 4])
        for title, columns in arrangement.items()
        for start in range(0, len(columns), 4)
    )


def _metric_blocks(scores: Scores, columns: Sequence[Callable[[Key], _Lines | None]]) -> list[Block]:
    study = scores.survey.study
    denominators = scores.measures[scores.runs[-1].name]

    def rows(scenario: str, labels: Mapping[str, str]) -> Iterator[Row]:
        for metric, text in labels.items():
            key = Key(scenario, metric)
            cells = [column(key) for column in columns]
            if any(cells):
                label = _row_label(scores, key, text)
                has_fixed_n = metric in ACCURACY_METRICS
                upper, lower = zip(*(cell or (Cell(), Cell()) for cell in cells), strict=True)
                yield Row(f"{label} (n = {denominators[key].n:,})" if has_fixed_n else label, upper)
                if any(cell.text for cell in lower):
                    yield Row("", lower)

    blocks = []
    for name in study.scenarios:
        label = study.scenario_label(name)
        # The total of a single question would repeat that question's row.
        has_total = len(study.scenarios[name].questions) > 1
        metrics = {metric: text for metric, text in _PERCENTAGES.items() if has_total or metric != "total"}
        blocks.append(Block(f"{label}: accuracy (%)", tuple(rows(name, metrics))))
        title = f"{label}: error in {error_unit(scores, name)}".removesuffix(" in ")
        blocks.append(Block(title, tuple(rows(name, {ERROR: _CLOSENESS[ERROR]}))))
    blocks.append(Block("All questions (%)", tuple(rows(ALL_SCENARIOS, _PERCENTAGES))))
    slopes = _COEFFICIENTS if _has_two_equations(scores) else SLOPE_MEASURES
    blocks.append(Block("Agreement with the human coefficients", tuple(rows(ALL_SCENARIOS, slopes))))
    return [block for block in blocks if block.rows]


def _has_two_equations(scores: Scores) -> bool:
    study = scores.survey.study
    return any(study.family(each.model).selection for each in study.scenarios.values() if each.model)


def _printed(key: Key, estimate: float, low: float, high: float, star: str = "") -> _Lines:
    scale, decimals = (100, 1) if key.metric in _PERCENTAGES else (1, 2)
    return numbers.number(scale * estimate, 2, star), numbers.interval(scale * low, scale * high, decimals)


def _lines_of(measures: Mapping[Key, Measure], key: Key) -> _Lines | None:
    return _lines(key, measures[key], "undefined") if key in measures else None


def _lines(key: Key, measure: Measure, undefined: str) -> _Lines:
    if math.isnan(measure.estimate):
        is_unfitted = measure.reason and key.metric in _COEFFICIENTS
        return numbers.NOT_ESTIMABLE if is_unfitted else Cell(undefined), Cell()
    return _printed(key, measure.estimate, *measure.interval)
