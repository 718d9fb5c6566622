"""Files are written whole or not at all, and commands suit any console. All data is synthetic."""

import errno
import io
import json
import os
import shutil
import sys
from itertools import count
from pathlib import Path

import pytest
from helpers import OUTCOME, SELECTION, pwyw, visitors
from small_studies import answering, prepared

import pwyw_stats as pw
from pwyw_stats.legacy_text import make_print_safe
from pwyw_stats.reporting.report.contents import FirstScreen, NamedTable, Report, ReportSection
from pwyw_stats.reporting.report.drawing import DrawingPool
from pwyw_stats.reporting.report.files import write_folder
from pwyw_stats.reporting.report.sections.grouping import slug
from pwyw_stats.reporting.tables.description import Cell, Row, simple_table

JAR = """format_version = 1
title = "A tip jar"
data = { file = "humans.csv", id = "id" }
[items]
age = { kind = "number", text = "Age?" }
signs = { choices = { 1 = "No", 2 = "Yes" }, text = "Would you sign?" }
[scenarios.petition]
participation = "signs"
yes = 2
"""


def write(folder, title, *names):
    table = simple_table(title, ["Mean"], [Row("Gift", (Cell("1"),))])
    section = ReportSection(title, [NamedTable(name, table) for name in names])
    report = Report(title, "", False, FirstScreen(), [], [section], [title], {}, [], [])
    write_folder(report, folder, DrawingPool())


def contents(folder, pattern="*"):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob(pattern) if path.is_file()}


def before_each_move(monkeypatch, action):
    def move(source, target, real=os.replace):
        action(Path(source), Path(target))
        real(source, target)

    monkeypatch.setattr(os, "replace", move)


@pytest.fixture
def folder(tmp_path):
    write(tmp_path / "out", "Old", "kept", "dropped")
    (tmp_path / "out/tables/mine.tex").write_text("my own work")
    return tmp_path / "out"


@pytest.mark.parametrize("name", ["tables.docx", "tables/dropped.docx", "record.json"])
def test_a_locked_file_leaves_the_earlier_report_as_it_was(folder, monkeypatch, name):
    def refuse(*paths):
        if folder / name in paths:
            raise PermissionError(13, "Access is denied")

    before = contents(folder)
    before_each_move(monkeypatch, refuse)
    with pytest.raises(pw.OutputError, match=f"{Path(name).name}.*close it"):
        write(folder, "New", "kept", "added")
    assert contents(folder) == before


def test_a_kill_at_any_step_mixes_no_reports_and_the_next_report_recovers(folder, tmp_path, monkeypatch):
    old, numbers = contents(folder), count()
    with monkeypatch.context() as patch:
        # A copy of the folder is what a kill at that moment would leave.
        before_each_move(patch, lambda *_: shutil.copytree(folder, tmp_path / f"killed{next(numbers)}"))
        write(folder, "New", "kept", "added")
    new = contents(folder)
    write(folder, "Third", "other")
    assert next(numbers) == 20
    for killed in tmp_path.glob("killed*"):
        left = contents(killed, "[!.]*")
        assert left.items() <= old.items() or left.items() <= new.items()
        assert left in (old, new) or Path("report.html") not in left
        write(killed, "Third", "other")
        assert contents(killed) == contents(folder)
    assert (folder / "tables/mine.tex").read_text() == "my own work"


def test_a_new_folder_that_cannot_be_filled_does_not_appear(tmp_path):
    with pytest.raises(pw.OutputError, match="Cannot write"):
        write(tmp_path / "out", "New", "fine", "long" * 70)
    assert not list(tmp_path.iterdir())


def test_runs_with_alike_or_long_names_have_files_of_their_own(tmp_path):
    survey = prepared(tmp_path, answering(0), JAR)
    names = ["r+", "r", "모델" * 50]
    runs = [pw.read_run(survey, answering(n)[["id", "signs"]], name) for n, name in enumerate(names, start=1)]
    pw.write_report(survey, tmp_path / "out", runs=runs, reps=20)
    written = json.loads((tmp_path / "out/record.json").read_bytes())["outputs"]
    assert sum(name.startswith("csv/calibrated/") for name in written) == 4  # With calibrated noise.
    saved = pw.read(tmp_path / "out/csv/calibrated/r_calibrated-2.csv")
    assert saved.signs.tolist() == pw.calibrate(survey, runs[0]).answers.signs.tolist()


def test_slugs_differ_on_a_disk_that_ignores_case():
    names = ["GPT", "gpt", "gpt-1", "gpt 1", "Maß", "mass", "a" * 200, "a" * 201, "+", "-"]
    assert len({slug(name, names).casefold() for name in names}) == len(names)
    assert slug("Llama 3.1", [*names, "Llama 3.1"]) == "llama_3_1"


@pytest.mark.parametrize(("encoding", "rho"), [("cp949", "ρ"), ("cp1252", "rho")])
def test_results_print_in_a_legacy_encoding(monkeypatch, encoding, rho):
    result = pw.sensitivity(pw.heckman(SELECTION, OUTCOME, visitors(200)), rhos=[-0.6], labels={"age": "₩5"})
    stream = io.TextIOWrapper(io.BytesIO(), encoding, write_through=True)
    monkeypatch.setattr(sys, "stdout", stream)
    make_print_safe()
    print(result, result.tidy(), result.fits)
    text = stream.buffer.getvalue().decode(encoding)
    assert text.count(f"{rho} = -0.6") > 2
    assert "-0.600" in text
    assert r"\u" not in text
    rows = [line for line in str(result).splitlines() if line.startswith((r"\N{WON SIGN}5", "income"))]
    assert rows[0].index(".") == rows[1].index(".")


def test_a_closed_pipe_ends_a_command_quietly_after_its_file_is_written(tmp_path, monkeypatch):
    def to_closed_pipe(message, err=False):
        assert not err, message
        raise BrokenPipeError(errno.EPIPE, "Broken pipe")

    prepared(tmp_path, answering(0), JAR)
    monkeypatch.setattr("typer.echo", to_closed_pipe)
    assert pwyw("check", tmp_path / "study.toml", "--out", tmp_path / "coded.csv").output == ""
    assert (tmp_path / "coded.csv").exists()


def test_a_scenarios_answer_is_no_treatment(tmp_path):
    with pytest.raises(pw.StudyError, match=r"signs is an answer in scenarios\.petition"):
        prepared(tmp_path, answering(0), JAR + '[treatment]\nitem = "signs"')
    with pytest.raises(pw.OptionError, match="signs is both"):
        pw.treatment_effects(answering(0), treatment="signs", outcome="signs")
