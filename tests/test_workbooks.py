"""Rows from workbooks, and results in them."""

import csv
import json
import zipfile
from datetime import date, datetime
from pathlib import Path

import openpyxl
import pytest
from conftest import cli, composite, write
from openpyxl.utils.escape import unescape

CLEAN = [["code", "count", "note"], ["007", 2, "x"], ["a\nb", None, "y"]]


@pytest.fixture(autouse=True)
def echo():
    composite("return [code, count]", (), config={"code": "string", "count": {"type": "integer", "default": 1}})


def save(change=None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    if change:
        change(book)
    book.save("rows.xlsx")


def rewrite(old, new):
    with zipfile.ZipFile("rows.xlsx") as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    assert any(old in part for part in parts.values())
    with zipfile.ZipFile("rows.xlsx", "w") as archive:
        for name, part in parts.items():
            archive.writestr(name, part.replace(old, new))


def batch(rows="rows.xlsx", out="out.jsonl"):
    return cli("batch", "sample.yaml", rows, "--out", out, "--fresh")


def lines():
    return [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]


def hide_first(book):
    book.worksheets[0].sheet_state, book.active = "hidden", 1


def zero_padded(book):
    book.active["A2"], book.active["A2"].number_format = 7, "000"


@pytest.mark.parametrize(
    "make",
    [
        lambda: save(Rows=CLEAN),
        lambda: save(Rows=[["Stock, by code"], [], [" Code", "COUNT", "note"], CLEAN[1], [], [None, ""], CLEAN[2]]),
        lambda: save(Rows=[[None, *row] for row in CLEAN]),
        lambda: save(About=[["Read me first"]], Empty=[], Rows=CLEAN),
        lambda: save(hide_first, Old=[["code"], ["gone"]], Rows=CLEAN),
        lambda: save(zero_padded, Rows=CLEAN),
        lambda: (save(Rows=CLEAN), rewrite(b'ref="A1:C3"', b'ref="A1"')),
        lambda: (save(Rows=CLEAN), rewrite(b"a\nb", b"a_x000D_\nb")),
        lambda: (save(Rows=CLEAN), rewrite(b"<v>2</v>", b"<f>1+1</f><v>2.0</v>")),
    ],
)
def test_workbooks_as_people_save_them(make):
    make()
    assert batch().status == 0
    assert [(line["result"], line["columns"]) for line in lines()] == [
        (["007", 2], {"note": "x"}),
        (["a\nb", 1], {"note": "y"}),
    ]


def test_a_cell_is_the_text_that_a_table_would_have():
    cells = [date(2026, 3, 1), datetime(2026, 3, 1, 9, 30), 0.1 + 0.2, 12345678901234, True]
    save(Rows=[["code"], *([cell] for cell in cells)])
    batch()
    assert [line["result"][0] for line in lines()] == [
        "2026-03-01",
        "2026-03-01 09:30:00",
        "0.3",
        "12345678901234",
        "true",
    ]


def test_an_input_with_no_value_is_not_given_the_default():
    save(Rows=[["code", "count", "note"], ["a", "=1+1"], ["#N/A", 1], ["c", 1, "#N/A"], ["d", 1, None, "stray"]])
    said = batch().err
    assert [line["status"] for line in lines()] == ["invalid", "invalid", "ok", "invalid"]
    assert all(
        text in said for text in ("B2 holds a formula", "A3 holds the error #N/A", "D5 is in a column with no name")
    )


def test_merged_cells_are_carried_and_an_input_is_not_guessed_from_one():
    save(lambda book: [book.active.merge_cells(cells) for cells in ("C2:C3", "B4:B5")], Rows=[*CLEAN, ["c", 5], ["d"]])
    assert "B5 is merged" in batch().err
    assert [line["columns"] for line in lines()[:2]] == [{"note": "x"}] * 2


def test_labels_above_the_table_are_not_taken_for_its_header():
    save(Rows=[["Code", "Finance"], ["Date", "March"], [], ["code", "ref"], ["a", 1]])
    assert "look like the header" in batch().err


def test_one_of_several_sheets_must_be_named():
    save(March=CLEAN, April=[["code"], ["april"]])
    assert "rows.xlsx#March" in batch().err
    assert "did you mean `April`" in batch("rows.xlsx#Apirl").err
    batch("rows.xlsx#april")
    assert [line["result"] for line in lines()] == [["april", 1]]


@pytest.mark.parametrize("name", ["rows.xlsx", "rows.xls"])
def test_what_is_no_workbook_is_refused(name):
    done = batch(write(name, "code\na\n"))
    assert done.status == 2
    assert "save it as .xlsx" in done.err


def test_text_stays_text_in_a_workbook():
    texts = ["=1+1", "#N/A", "007", "-12.50", "\x1b[2J_x0041_", "x" * 40_000]
    composite("return code === 'number' ? 12.5 : code", (), config={"code": "string"})
    rows = write("rows.jsonl", "\n".join(json.dumps({"code": text, "=note": text[:9]}) for text in [*texts, "number"]))
    assert "cuts 1 text" in batch(rows, "out.xlsx").err
    header, *rows = openpyxl.load_workbook("out.xlsx").active.rows
    *results, long, number = (row[2] for row in rows)
    assert [unescape(cell.value) for cell in results] == texts[:-1]
    assert {cell.data_type for cell in (*results, header[-1], *(row[-1] for row in rows))} == {"s"}
    assert len(long.value) == 32_767
    assert long.value[-1] == "]"
    assert number.value == 12.5


def test_a_plain_number_in_a_table_is_left_as_it_is():
    composite("return code", (), config={"code": "string"})
    batch(write("rows.csv", "code,note\n-12.50,+3\n-1+1,-\n"), "out.csv")
    with open("out.csv", encoding="utf-8-sig", newline="") as file:
        assert [(row["result"], row["note"]) for row in csv.DictReader(file)] == [("-12.50", "+3"), ("'-1+1", "'-")]
