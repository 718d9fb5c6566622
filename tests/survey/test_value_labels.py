"""SPSS and Stata codes that are labelled as no answer, but not declared missing."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from helpers import OUTCOME, SELECTION, first_participants, pwyw, visitors

import pwyw_stats as pw

DATA = visitors(200)
REFUSED = first_participants(DATA, 4)


def saved(tmp_path, frame, labels, name="survey.sav"):
    write = pyreadstat.write_sav if name.endswith(".sav") else pyreadstat.write_dta
    write(frame, tmp_path / name, variable_value_labels=labels)
    return tmp_path / name


@pytest.mark.parametrize("name", ["survey.sav", "survey.dta"])
@pytest.mark.parametrize(
    ("column", "code", "label"),
    [
        ("paid", 999, "Refused"),
        ("paid", 9998, "Weiß nicht"),
        ("age", -9, "무응답"),
        ("distance", 8, "8. Don't know"),
    ],
)
def test_a_labelled_non_answer_is_no_number(tmp_path, name, column, code, label):
    path = saved(
        tmp_path, DATA.assign(**{column: DATA[column].mask(REFUSED, code)}), {column: {code: label}}, name
    )
    with pytest.raises(pw.DataError, match=f"{column} is {code} at index .* .4 in all"):
        pw.heckman(SELECTION, OUTCOME, pw.read(path).query("coin >= 0").assign(other=1))
    blank = pw.heckman(SELECTION, OUTCOME, DATA.assign(**{column: DATA[column].mask(REFUSED)}))
    for mended in (pw.read(path, non_answers="missing"), pw.read(path).replace(code, np.nan)):
        pd.testing.assert_frame_equal(pw.heckman(SELECTION, OUTCOME, mended).tidy(), blank.tidy())
    assert pw.heckman(SELECTION, OUTCOME, pw.read(path, non_answers="keep")).rows.selected == DATA.joins.sum()


def test_labelled_answers_and_unread_codes_pass(tmp_path):
    frame = DATA.assign(
        paid=DATA.paid.mask(REFUSED, 0).fillna(-1),
        age=(50 + 10 * DATA.age).mask(REFUSED, 99),
        group=np.where(DATA.coin < 0.3, 9, 1 + (DATA.coin > 0.6)),
    )
    labels = {"paid": {0: "Nothing", -1: "Not asked"}, "age": {99: "99 or older"}, "group": {9: "Refused"}}
    fit = pw.heckman(SELECTION + " + C(group)", OUTCOME, pw.read(saved(tmp_path, frame, labels)))
    assert fit.rows.selected == DATA.joins.sum()


def test_the_command_and_the_builders_refuse_them_too(tmp_path):
    path = saved(tmp_path, DATA.assign(age=DATA.age.mask(REFUSED, 99)), {"age": {99: "No answer"}})
    command = ["fit", path, "--selection", SELECTION.replace("age", "AGE"), "--outcome", "paid ~ income"]
    assert "AGE is 99 at row" in pwyw(*command).stderr
    assert "200 rows read, 4 dropped" in pwyw(*command, "--non-answers", "missing").stdout
    with pytest.raises(pw.DataError, match="labels 'No answer'"):
        pw.scale_mean(pw.read(path), ["age", "income"])


@pytest.mark.parametrize("opened", [str, pw.read])
def test_a_study_must_decide_on_them(tmp_path, opened):
    path = saved(tmp_path, pd.DataFrame({"paid": [5.0, 999, 7]}), {"paid": {999: "Refused"}})

    def paid(setting):
        text = f'format_version = 1\ntitle = "t"\n[items.paid]\nkind = "number"\n{setting}'
        (tmp_path / "study.toml").write_text(text)
        return pw.prepare(pw.load_study(tmp_path / "study.toml"), opened(path)).data.paid

    with pytest.raises(pw.ValidationError, match="labels 999 as 'Refused'"):
        paid("")
    np.testing.assert_array_equal(paid("missing = [999]"), [5, np.nan, 7])
    np.testing.assert_array_equal(paid("missing = []"), [5, 999, 7])


def test_the_option_is_refused_for_a_file_without_labels(tmp_path):
    DATA.to_csv(tmp_path / "survey.csv")
    with pytest.raises(pw.OptionError, match="SPSS and Stata"):
        pw.read(tmp_path / "survey.csv", non_answers="missing")
