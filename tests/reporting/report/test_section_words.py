"""A report's sections speak of the study in hand. All the answers here are synthetic."""

import re

import numpy as np
import product_studies
import pytest
from small_studies import STUDY, answering, prepared

import pwyw_stats as pw
from pwyw_stats.phrases import Phrase
from pwyw_stats.reporting.report import assembly
from pwyw_stats.reporting.report.contents import Bullets, NamedFigure, NamedTable
from pwyw_stats.reporting.report.sections.baselines import baselines_section

# The paper's names, the metrics' names in code, Python arguments, and words that only we would use.
FAULTS = re.compile(
    r"\bQ[123]\b|TF total|\b(q2_1|tf_total|first_bid|mae|csa|kappa_\w+)\b|\b[a-z_]+=[\"'\w]|As in the paper"
    r"|\bclear(ly|est)?\b|\bnan\b|ratings and choices|pooled into bands"
)
ARMS = STUDY.replace("[items]", '[items]\narm.choices = { 0 = "Plain", 1 = "Pictured" }')
ARMS += '[treatment]\nitem = "arm"\nlog = ["gift"]\n'
SETUP = {"run_model": "small", "run_condition": "sequential", "run_format": "survey", "run_method": "base"}


@pytest.fixture
def contents(monkeypatch, tmp_path):
    """Return a function that gives a report's contents, without drawing or writing them."""
    monkeypatch.setattr(assembly, "write_folder", lambda report, *_: report)
    return lambda survey, runs=(), **options: pw.write_report(survey, tmp_path, runs=runs, reps=20, **options)


def text_of(*sections):
    lines = []
    for section in sections:
        lines += [section.title, *section.findings]
        for part in section.parts:
            if isinstance(part, NamedTable):
                table = part.table
                lines += [table.caption, *table.headings, *table.notes]
                lines += [*(block.title for block in table.blocks), *(row.label for row in table.rows)]
            elif isinstance(part, NamedFigure):
                lines.append(part.caption)
            elif isinstance(part, Bullets):
                lines += part.points
            elif isinstance(part, str):
                lines.append(part)
    return "\n".join(lines)


def test_an_experiment_has_its_own_labels_percentages_and_scales(contents, tmp_path):
    humans = answering(1).assign(arm=np.arange(120) % 2)
    survey = prepared(tmp_path, humans, ARMS)
    report = contents(survey, [pw.read_run(survey, answering(2), "mine")])
    text = text_of(*report.sections)
    assert not FAULTS.findall(text)
    logs = np.log(humans.gift).groupby(humans.arm).mean()
    assert f"a change of {np.expm1(logs[1] - logs[0]):.1%}".replace("-", "−") in text
    assert "Rating from 1 to 4" in text
    assert "from 1 (Poor) to 4 (Superb)" in text
    assert "selection equation" not in text
    for section in report.sections:
        assert all(isinstance(caution, Phrase) for caution in section.cautions)
    for title in ("Treatment effects", "Twins: averages", "Twins: individual answers"):
        (section,) = (each for each in report.sections if each.title == title)
        assert isinstance(section.methods[0], Phrase)


@pytest.mark.parametrize("is_banded", [False, True])
def test_prices_are_called_bands_only_if_they_are(contents, tmp_path, is_banded):
    rows = product_studies.answers()
    if is_banded:
        rows["price"] = rows["product"].map(product_studies.USUAL) * np.linspace(0.5, 1.5, len(rows))
    survey = product_studies.survey_of(tmp_path, rows)
    run = pw.read_run(survey, rows[["id", "product", "buys"]].assign(**SETUP), "small_sequential_survey_base")
    sections = contents(survey, [run]).sections
    text = text_of(*sections)
    assert not FAULTS.findall(text)
    assert "rating" not in text.lower()
    assert ("Similar prices are grouped" in text) == is_banded
    assert ("50% to 66% of the price" if is_banded else "\n50% of the price") in text
    assert "Twins (small)" in text.splitlines()
    assert run.name not in text.splitlines()


def test_a_pilot_has_no_notes_about_humans(contents, tmp_path):
    survey = prepared(tmp_path, answering(1)[["id", "age"]])
    text = text_of(*contents(survey, [pw.read_run(survey, answering(2), "mine")]).sections)
    assert not FAULTS.findall(text)
    assert "120 simulated respondents" in text


def test_baselines_are_scored_without_runs_only_on_request(contents, tmp_path):
    assert "baseline" not in text_of(*contents(prepared(tmp_path, answering(1))).sections)
    survey = prepared(tmp_path, answering(1), STUDY + "[scoring]\nbaselines = true\n")
    section = contents(survey, seed=3).sections[-1]
    assert not FAULTS.findall(text_of(section))
    assert section.numbers["scores"].equals(pw.score(survey, reps=20, seed=3).tidy())


def test_the_bundled_study_shows_the_papers_measures_and_what_is_not_estimable(survey):
    assert survey.study.scoring.baselines
    text = text_of(baselines_section(survey, 20, 0))
    for words in ("Q2.1", "TF total", "CSA", "SSA", "Jaccard", "Not estimable for “Commonest answer”"):
        assert words in text
