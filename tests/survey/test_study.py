"""Study files, and data checked against them."""

import pickle
from pathlib import Path

import pandas as pd
import pyreadstat
import pytest
from helpers import pwyw
from numpy import nan
from numpy.testing import assert_array_equal

import pwyw_stats as pw

ZOO = Path(__file__).with_name("zoo.toml")
CODES = "id,fun,Q 2,pets,area,joins,paid\n007,1,5,1;2,1,2,1500\n7,4,-9,,3,1,0\n8,5,2,1,2,2,0\n"


def prepared(tmp_path, text):
    (tmp_path / "zoo.csv").write_text(text, encoding="utf-8")
    return pw.prepare(pw.load_study(ZOO), tmp_path / "zoo.csv")


def edited(tmp_path, old, new):
    assert old in ZOO.read_text()
    (tmp_path / "study.toml").write_text(ZOO.read_text().replace(old, new))
    return pw.load_study(tmp_path / "study.toml")


def test_variables_by_hand(tmp_path):
    data = prepared(tmp_path, CODES).data
    assert data.id.tolist() == ["007", "7", "8"]
    assert_array_equal(
        data[["paid", "liking", "has_dog", "home_2", "home_3", "local"]],
        [[1500, 1, 1, 0, 0, 1], [nan, 4, nan, 0, 1, nan], [0, 4.5, 0, 1, 0, 0]],
    )


@pytest.mark.parametrize(
    "text",
    [
        'ID,Fun, q_2 ,pets,area,joins,paid\n007,nie,Always,"Dog, large, Cat",Town,yes,"€1,500"\n'
        "7,4. Often,Refused,,abroad,NO,\n8,5.0,2,cat,② Country,y,0\n",
        "id,fun,Q 2,pets_1,pets_2,pets_3,area,joins,paid\n007,1,5,1,1,0,1,2,1500\n"
        "7,4,,,,,3,1,\n8,5,2,Cat,,,2,2,0\n",
        "id;fun;Q 2;pets;area;joins;paid\n007;1;5;1,2;1;2;1.500,00\n7;4;-9;;3;1;0,00\n8;5;2;1;2;2;0,00\n",
    ],
)
def test_other_spellings_give_the_same_data(tmp_path, text):
    pd.testing.assert_frame_equal(prepared(tmp_path, text).data, prepared(tmp_path, CODES).data)


def test_zeros_in_every_box_are_an_answer(tmp_path):
    data = prepared(
        tmp_path, "id,fun,Q 2,pets_1,pets_2,pets_3,area,joins,paid\na,1,1,0,0,0,1,1,\nb,1,1,,,,1,1,\n"
    ).data
    assert_array_equal(data.has_dog, [0, nan])


def test_every_problem_is_reported_at_once(tmp_path):
    text = "Zoo survey\n\nid,fun,Q 2,pets,joins,paid\n"
    text += "a,9,1,1,2,10\n\na,1.7,often,4,1,20\nb,1,maybe,1,,$5\n,1,1,1,2,9000\n"
    with pytest.raises(pw.ValidationError) as caught:
        prepared(tmp_path, text)
    problems = caught.value.problems.fillna({"row": 0})
    assert sorted(map(tuple, problems[["row", "column", "value"]].values)) == [
        (0, "area", ""),
        (4, "fun", "9"),
        (4, "id", "a"),
        (6, "fun", "1.7"),
        (6, "id", "a"),
        (6, "paid", "20"),
        (6, "pets", "4"),
        (7, "Q 2", "maybe"),
        (7, "joins", ""),
        (7, "paid", "$5"),
        (8, "id", ""),
        (8, "paid", "9000"),
    ]
    message = str(pickle.loads(pickle.dumps(caught.value)))
    assert "row 4, column fun: found '9'; allowed: one of 1 (Never), 2 (Rarely)" in message
    assert (
        "row 6, column paid: found '20'; allowed: a blank, since this is asked only if joins is 2 (Yes)"
        in message
    )


@pytest.mark.parametrize("yes", ["Yes", "1. Yes", "(1) Yes", "1 = yes", "Yes (1)"])
def test_spss_labels_that_contradict_the_study(tmp_path, yes):
    frame = (
        prepared(tmp_path, CODES)
        .data.iloc[:, :7]
        .rename(columns={"bored": "Q_2"})
        .astype({"id": object, "pets": object})
        .fillna({"pets": ""})
    )
    pyreadstat.write_sav(frame, tmp_path / "zoo.sav", variable_value_labels={"joins": {1: yes}})
    with pytest.raises(pw.ValidationError, match=r"the file codes '.*' as 1, but the study codes it as 2"):
        pw.prepare(pw.load_study(ZOO), tmp_path / "zoo.sav")


def test_a_decimal_comma_is_named_as_the_cause(tmp_path):
    with pytest.raises(pw.ValidationError, match='decimal=","'):
        prepared(tmp_path, CODES.replace("1500", '"5,50 €"'))


def test_the_studys_data_file_is_never_overwritten(tmp_path):
    (tmp_path / "zoo.toml").write_text(ZOO.read_text())
    for name in ("zoo.csv", "other.csv"):
        (tmp_path / name).write_text(CODES)
    result = pwyw(
        "check", tmp_path / "zoo.toml", "--data", tmp_path / "other.csv", "--out", tmp_path / "zoo.csv"
    )
    assert (result.exit_code, (tmp_path / "zoo.csv").read_text()) == (1, CODES)


def test_a_negative_alpha_is_pointed_out(tmp_path):
    (tmp_path / "zoo.csv").write_text(
        "id,fun,Q 2,pets,area,joins,paid\na,1,1,,1,1,\nb,5,4,,1,1,\nc,3,3,,1,1,\n"
    )
    assert "Check which you reversed" in pwyw("check", ZOO, "--data", tmp_path / "zoo.csv").stdout


def test_the_answer_sheet_is_found_among_several(tmp_path):
    clean = prepared(tmp_path, CODES).data
    with pd.ExcelWriter(tmp_path / "zoo.xlsx") as book:
        pw.codebook(pw.load_study(ZOO)).to_excel(book, sheet_name="Codes", index=False)
        pw.read(tmp_path / "zoo.csv").to_excel(book, sheet_name="Answers", index=False)
    pd.testing.assert_frame_equal(pw.prepare(pw.load_study(ZOO), tmp_path / "zoo.xlsx").data, clean)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("format_version = 1", "format_version = 2", "format version 2"),
        ("format_version = 1", "", "must begin with"),
        ("title =", "title", "not valid TOML.*line 3"),
        ("min_answered", "min_answer", "min_answer: not a known setting"),
        ('["fun", "bored"]', '["fun", "bord"]', "no item 'bord'. Did you mean 'bored'"),
        ('["fun", "bored"]', '["area", "bored"]', "different ranges"),
        (', 3 = "missing"', "", "map lacks code 3"),
        ("codes = [2, 3]", "codes = [4]", "pets has no code 4"),
        ("yes = 2", "yes = 1", "paid needs asked_if"),
        ("[-9,", "[999,", "999 is also a possible answer"),
        ("[-9,", "[5,", "5 is both a choice and a code for no answer"),
        ('2 = "Rarely"', '2 = "3"', "given_as"),
        ("~ liking + has_dog", "~ open('x')", "models.main: The function 'open' is not allowed"),
        ("~ liking + has_dog", "~ likng", "Did you mean 'liking'"),
        ('item = "joins", codes', 'item = "paid", codes', "no earlier item 'paid'"),
        ("has_dog = {", "fun = {", "the name fun is taken"),
    ],
)
def test_faulty_study_file(tmp_path, old, new, message):
    with pytest.raises(pw.StudyError, match=message):
        edited(tmp_path, old, new)


def test_labels_that_look_like_codes(tmp_path):
    study = edited(
        tmp_path,
        '{ 1 = "Town", 2 = "Country", 3 = "Abroad" }',
        '{ 1 = "0", 2 = "1", 3 = "2+" }, given_as = "labels"',
    )
    frame = pd.DataFrame(
        {"id": [1, 2, 3], "fun": 1, "Q 2": 1, "pets": 1, "area": ["1", "0", "2+"], "joins": 1, "paid": nan}
    )
    assert pw.prepare(study, frame).data.area.tolist() == [2, 1, 3]


def test_a_language_without_text_is_refused_unless_that_is_waived():
    study = pw.bundled_study()
    with pytest.raises(pw.OptionError, match="no text in 'de', only in en and ko"):
        study.in_language("de")
    assert study.in_language("de", strict=False).language == "de"


def test_a_file_that_lacks_every_column_gets_only_some_suggestions():
    study = pw.bundled_study()
    with pytest.raises(pw.ValidationError) as refusal:
        pw.prepare(study, pw.synthetic_respondents(20).add_suffix("x"))
    allowed = refusal.value.problems.allowed
    assert allowed.str.startswith("not in the file").sum() == len(study.items) + 1
    assert allowed.str.contains("Did you mean").sum() == 20
