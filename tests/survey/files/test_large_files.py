"""A file that is read in blocks, or only in part, gives what it gives when read whole."""

import csv
import random
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest

import pwyw_stats as pw
from pwyw_stats.survey.files import text
from pwyw_stats.survey.files.reading import read_columns

KINDS = [
    ["1", "7", "25", "-3"],
    ["0.5", "12.25", "-7.125", "1e-05"],
    ["0,5", "120,25", "7,125"],
    ["2.417", "7.583"],
    ["Yes", " No", "Köln", 'a "b"', "two\nlines", "e\u0301"],
    [""],
]
STRAYS = ["", "NA", ".", "007", "5.000", "1,3", "2,5", "word", "€5", "x\u00a0", "12345678901234567"]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.csv"


@pytest.fixture
def small_blocks():
    with patch.object(text, "BLOCK_BYTES", 60):
        yield


def outcome(read):
    try:
        frame = read()
    except pw.ReadError as error:
        return str(error)
    return list(frame.index), {
        name: (str(frame[name].dtype), list(map(repr, frame[name].astype(object)))) for name in frame
    }


@pytest.mark.parametrize("seed", range(120))
def test_the_size_of_the_blocks_changes_nothing(path, seed):
    draw = random.Random(seed)
    kinds, header = draw.choices(KINDS, k=3), ["id", "a", draw.choice(["b", "2020", ""]), "c"]
    rows = [[str(row), *map(draw.choice, kinds)] for row in range(1, 30)]
    for _ in range(draw.randrange(3)):
        draw.choice(rows)[draw.randrange(1, 4)] = draw.choice(STRAYS)
    if seed % 3 == 0:
        extra = draw.choice([header, [], ["NA"] * 4, ["Total", "1", "", ""], ["Source: us", "", "", ""]])
        rows.insert(draw.choice([10, len(rows)]), extra)
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=draw.choice(",;\t")).writerows([header, *rows])

    for read in (lambda: pw.read(path), lambda: read_columns(path, ["c"])):
        whole = outcome(read)
        with patch.object(text, "BLOCK_BYTES", 60):
            assert outcome(read) == whole


@pytest.mark.parametrize(("first", "late"), [("12.5", "10.000"), ("120,5", "120.5")])
def test_a_late_cell_puts_the_whole_column_in_doubt(path, small_blocks, first, late):
    cells = [first] * 30 + [late] * 30
    path.write_text("id;paid\n" + "".join(f"{row};{cell}\n" for row, cell in enumerate(cells)))
    with pytest.raises(pw.ReadError, match="decimal mark"):
        read_columns(path, ["paid"])


@pytest.mark.parametrize("late", ["007", "1E2", "12345678901234567"])
def test_a_late_id_keeps_the_whole_column_as_text(path, small_blocks, late):
    cells = ["100"] * 60 + [late, "100"]
    path.write_text("id,room\n" + "".join(f"{row},{cell}\n" for row, cell in enumerate(cells)))
    assert pw.read(path).room.tolist() == cells


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("size", ["big", '5" disk'])
def test_no_block_ends_within_a_cell(path, small_blocks, ending, size):
    """The bare mark of inches must not turn the line breaks of later cells into the ends of rows."""
    remarks = [f"one{ending}two, {row}{ending}three" for row in range(40)]
    rows = [f'{row},{size if row == 3 else "small"},"{text}"' for row, text in enumerate(remarks)]
    path.write_text(ending.join(["id,size,remark", *rows]), newline="")
    frame = pw.read(path)
    assert frame.remark.tolist() == remarks
    assert frame["size"][3] == size


def test_a_late_letter_shows_the_encoding(path, small_blocks):
    towns = ["Bonn"] * 60 + ["Köln", "Düsseldorf", "Münster"]
    path.write_text("id,town\n" + "".join(f"{row},{town}\n" for row, town in enumerate(towns)), "cp1252")
    assert pw.read(path).town.tolist() == towns


def test_a_column_that_is_not_asked_for_still_proves_the_mark(path, small_blocks):
    path.write_text("id;share;score\n" + "".join(f"{row};0,25;2,417\n" for row in range(40)))
    assert read_columns(path, ["score"]).score.tolist() == [2.417] * 40


@pytest.mark.parametrize(("sep", "decimal", "blank"), [(",", ".", "NA"), (";", ",", ""), ("\t", ",", ".")])
def test_a_long_file_gives_back_what_was_written(path, sep, decimal, blank):
    random = np.random.default_rng(0)
    count = 150_000
    data = pd.DataFrame(
        {
            "id": np.arange(count),
            "paid": np.where(random.random(count) < 0.3, np.nan, random.normal(0, 50, count)),
            "weight": random.uniform(0, 3, count).round(4),
            "town": random.choice(["Köln", "Bonn, Beuel", "two\nlines"], count),
            "visits": random.integers(-5, 5, count),
        }
    )
    data.to_csv(path, sep=sep, decimal=decimal, na_rep=blank, index=False)
    frame = pw.read(path)
    pd.testing.assert_frame_equal(frame, data, check_exact=True)
    frame.loc[0, ["id", "paid"]] = 1
    assert frame.paid[0] == 1


@pytest.mark.parametrize("seed", range(40))
def test_a_column_read_alone_is_the_same(path, seed):
    draw = random.Random(seed)
    kinds = draw.choices(KINDS[:4], k=3)
    rows = [[str(row), *map(draw.choice, kinds)] for row in range(1, 30)]
    rows.append(draw.choice([["id", "a", "b", "c"], [], ["", "1", "", ""], ["Source: us", "", "", ""]]))
    with path.open("w", newline="") as file:
        csv.writer(file, delimiter=draw.choice(",;\t")).writerows(
            [["id", "a", "b", "c"], *rows[: 29 + seed % 2]]
        )
    with patch("pwyw_stats.survey.files.delimited.wanted_headers", return_value=None):
        whole = outcome(lambda: read_columns(path, ["c"]))
    assert outcome(lambda: read_columns(path, ["c"])) == whole


def test_decimal_may_name_a_column_that_is_not_asked_for(path):
    path.write_text("id;fee;paid\n1;5,000;3\n2;7,500;4\n")
    assert read_columns(path, ["paid"], decimal={"fee": ","}).paid.tolist() == [3, 4]


def test_three_decimals_are_judged_by_most_rows(path):
    weights = [2.982, 2.982, 2.982, 3.73]
    path.write_text("id,weight\n" + "".join(f"{row},{weight:.3f}\n" for row, weight in enumerate(weights)))
    assert pw.read(path).weight.tolist() == weights


def test_repeats_do_not_hide_a_stray_comma(path):
    cells = ["1,482"] * 9 + ["900,5", "700", "1200"]
    path.write_text("id;paid\n" + "".join(f"{row};{cell}\n" for row, cell in enumerate(cells)))
    with pytest.raises(pw.ReadError, match="decimal mark"):
        read_columns(path, ["paid"])


def test_a_lone_quotation_mark_does_not_cut_a_cell_of_several_lines(tmp_path):
    notes = ['5" disk', *["two\nlines"] * 40, "x" * 140_000]
    cells = [notes[0], *(f'"{note}"' for note in notes[1:])]
    path = tmp_path / "notes.csv"
    path.write_text("id,note\n" + "".join(f"{row},{cell}\n" for row, cell in enumerate(cells)))
    with patch.object(text, "BLOCK_BYTES", 60):
        assert pw.read(path).note.tolist() == notes
