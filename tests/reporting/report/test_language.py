"""The Korean first screen and methods, and the file of phrases that they come from."""

import ast
import re
from dataclasses import replace
from functools import cache
from pathlib import Path
from string import Formatter

import pytest
from helpers import pwyw, visitors
from matplotlib.text import Text

import pwyw_stats as pw
from pwyw_stats.reporting.report import assembly, language
from pwyw_stats.reporting.report.page import report_page

PACKAGE = Path(pw.__file__).parent
STUDY = """
format_version = 1
title = "Synthetic"
language = "ko"
data.id = "id"
items.paid = { kind = "number", label = "Level" }
items.age.kind = "number"
scenarios.zoo = { amount = "paid", label = "Level" }
models.main = { family = "ols", outcome = "paid ~ age" }
"""


def literals(node, names):
    """Yield each text that an expression can stand for, or None if the source does not show it."""
    match node:
        case ast.Constant(str(text)):
            yield text
            return
        case ast.IfExp():
            options = [node.body, node.orelse]
        case ast.Dict():
            options = node.values
        case ast.Tuple() | ast.List():
            options = node.elts
        case ast.Subscript(value) | ast.Call(ast.Attribute(value, "get")):
            options = [value]
        case ast.Name(name) if name in names:
            options = names[name]
        case _:
            yield None
            return
    for option in options:
        yield from literals(option, names)


@cache
def templates():
    """Return the places of each template in the source, with those that are not literals under None."""
    places = {}
    for path in sorted(PACKAGE.rglob("*.py")):
        source = path.read_text("utf-8")
        if "Phrase" not in source or path == PACKAGE / "phrases.py":
            continue
        nodes = list(ast.walk(ast.parse(source)))
        names = {}
        for node in nodes:
            if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
                target = node.targets[0] if isinstance(node, ast.Assign) else node.target
                names.setdefault(getattr(target, "id", None), []).append(node.value)
        for node in nodes:
            match node:
                case ast.Call(ast.Name("Phrase"), [template]) | ast.Call(
                    ast.Name("partial"), [ast.Name("Phrase"), template]
                ):
                    for text in literals(template, names):
                        places.setdefault(text, []).append(f"{path.relative_to(PACKAGE)}:{node.lineno}")
    page = (PACKAGE / "reporting/report/templates/page.html").read_text("utf-8")
    return places | {text: ["page.html"] for text in re.findall(r'translate\("([^"]+)"\)', page)}


def fields(template):
    return {(name, form) for _, name, form, _ in Formatter().parse(template) if name is not None}


def has_words(template):
    return any(letter.isalpha() for text, *_ in Formatter().parse(template) for letter in text)


def test_every_template_can_be_read_in_the_source():
    assert templates().get(None, []) == []


@pytest.mark.parametrize("code", language.languages())
def test_every_template_has_a_translation(code):
    table = language.translations(code)
    missing = [
        f"{places[0]}: {text}"
        for text, places in templates().items()
        if text and has_words(text) and text not in table
    ]
    assert not missing, "\n".join(missing)


@pytest.mark.parametrize("code", language.languages())
def test_every_translation_is_used_and_has_the_fields_of_its_template(code):
    table = language.translations(code)
    assert [english for english in table if english not in templates()] == []
    assert [english for english, text in table.items() if fields(text) != fields(english)] == []


def test_no_korean_particle_depends_on_the_last_sound_of_a_field():
    """A percentage always ends in the same sound."""
    particle = re.compile(r"[^%]}”?(은|는|이|가|을|를|와|과|으로|로)\b")
    assert [text for text in language.translations("ko").values() if particle.search(text)] == []


def survey_in(code, folder):
    (folder / "study.toml").write_text(STUDY.replace('"ko"', f'"{code}"'), encoding="utf-8")
    data = visitors().dropna(subset="paid")
    return pw.prepare(pw.load_study(folder / "study.toml"), data.assign(id=data.index, paid=data.paid.abs()))


def test_a_korean_report_says_who_translated_it_and_keeps_the_users_labels(tmp_path, unwritten):
    survey = survey_in("ko", tmp_path)
    report = pw.write_report(survey, "", runs=[pw.read_run(survey, survey.data, "copy")], reps=20)
    level = report.first_screen.verdicts[0]
    assert (level.topic, report.translate(level.mark)) == ("수준", "예")
    assert "언어 모델" in report.translation_notice
    assert "no native speaker" in report.translation_notice
    assert "Level" in report.methods[0]
    assert report.first_screen.picture.draw().legends[0].get_texts()[0].get_text() == "실제 응답자"


def test_a_language_without_a_file_stays_english(tmp_path, unwritten):
    report = pw.write_report(survey_in("nl", tmp_path), "")
    assert report.methods[0].startswith("We estimated")
    assert not report.translation_notice


def test_the_methods_of_one_fit_need_no_study():
    fit = pw.heckman("joins ~ age + distance", "paid ~ age", visitors())
    text = pw.methods(fit, labels={"distance": "Distance in km"})
    assert "we exclude “Distance in km” from the outcome equation" in text
    assert "언어 모델" in pw.methods(fit, language="ko")
    with pytest.raises(pw.OptionError, match="language must be 'en' or 'ko'"):
        pw.methods(fit, language="nl")
    with pytest.raises(pw.OptionError, match="one fitted model"):
        pw.methods([fit])


# A study whose own words are all too short to be taken for English.
TERSE_STUDY = """
format_version = 1
title = "S"
data = { id = "id", file = "humans.csv" }
items.y = { kind = "number", min = 0 }
items.x.kind = "number"
items.w.kind = "number"
items.t.choices = { 0 = "A", 1 = "B" }
scenarios.s = { amount = "y", model = "m", treatment.item = "t" }
models.m = { family = "tobit", outcome = "y ~ x", weights = "w" }
"""
# Names of people and methods have capitals, so only these few lower-case words belong in Korean text.
LATIN_WORDS = {"pwyw", "stats", "max", "csv", "synthetic", "data"}


def english_words(text):
    text = text.replace(language.TRANSLATION_NOTICE, "")
    return set(re.findall(r"(?<![A-Za-z])[a-z]{3,}", text)) - LATIN_WORDS


@pytest.mark.parametrize("case", ["humans", "run", "failed run", "pilot"])
def test_no_english_is_left_for_a_study_without_korean_labels(case, tmp_path, monkeypatch):
    data = visitors(120)
    data = data.assign(id=data.index, y=data.wish.abs(), x=data.age, w=1 + data.coin, t=data.index % 2)
    data[["id", "x", "w", "t"] + ["y"] * (case != "pilot")].to_csv(tmp_path / "humans.csv", index=False)
    answers = data.y + data.coin
    if case == "failed run":
        answers = answers.where(data.t == 1, -1)
    data[["id"]].assign(y=answers).to_csv(tmp_path / "r.csv", index=False)
    (tmp_path / "study.toml").write_text(TERSE_STUDY, encoding="utf-8")
    reports = []
    monkeypatch.setattr(assembly, "write_folder", lambda report, *_: reports.append(report))
    runs = ["--runs", tmp_path / "r.csv"] * (case != "humans")
    result = pwyw(
        "report", tmp_path / "study.toml", *runs, "--language", "ko", "--reps", 20, "--out", tmp_path
    )
    assert result.exit_code == 0, result.output

    # The sections stay in English, so the page is made with their titles alone.
    (report,) = reports
    picture = report.first_screen.picture
    bare = replace(
        report,
        first_screen=report.first_screen._replace(picture=None),
        sections=[replace(each, parts=[], findings=["."]) for each in report.sections],
    )
    page = re.sub(r"(?s)<(style|script)>.*?</\1>|<.*?>", " ", report_page(bare, {}, {}))
    labels = [text.get_text() for text in picture.draw().findobj(Text)]
    assert english_words(" ".join([page, picture.caption, *labels])) == set()
