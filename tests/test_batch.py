"""`troth batch`: rows in, results out."""

import csv
import json
import os
import time
from pathlib import Path

import pytest
from conftest import cli, composite, finish, start, write
from loopback import Raw

CONFIG = {"code": "string", "unit_count": {"type": "integer", "default": 1}}
ECHO = "return [code, unit_count]"
ASK = "return rlm(code, null, { use: worker })"
CLEAN = 'code,unit_count,note\n007,2,x\n"a, ""b""\nc",,y\n'


def lines(path="out.jsonl"):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def batch(*more, rows="rows.csv"):
    return cli("batch", "sample.yaml", rows, "--out", "out.jsonl", *more)


@pytest.fixture
def echo(provider):
    write("troth.yaml", {"seats": {"default": provider.seat(retries=0, concurrency=3)}})
    provider.answer = lambda seen: seen.prompt
    composite(ASK, config=CONFIG)
    write("rows.csv", "code\na\nb\nb\nc\n")
    return provider


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("clean.csv", CLEAN),
        ("windows.csv", "\ufeff" + CLEAN.replace("\n", "\r\n")),
        ("semicolons.csv", 'sep=;\ncode;unit_count;note;;\n007;2;x;;\n"a, ""b""\nc";;y;;\n;;;;\n'),
        ("titled.csv", 'Stock, by code,\n\nCode, Unit Count ,note\n\n007,2.0,x\n,,\n"a, ""b""\nc",,y'),
        ("tabs.tsv", 'code\tunit_count\tnote\n007\t2\tx\n"a, ""b""\nc"\t\ty\n'),
        (
            "rows.jsonl",
            '\ufeff{"code": "007", "unit_count": 2, "note": "x"}\r\n\r\n{"CODE": "a, \\"b\\"\\nc", "note": "y"}',
        ),
    ],
)
def test_rows_as_people_save_them(name, text):
    composite(ECHO, slots=(), config=CONFIG)
    Path(name).write_bytes(text.encode())
    done = batch(rows=name)
    assert done.status == 0
    assert done.err.count("`note`") == 1
    assert [(line["row"], line["result"], line["columns"]) for line in lines()] == [
        (1, ["007", 2], {"note": "x"}),
        (2, ['a, "b"\nc', 1], {"note": "y"}),
    ]


@pytest.mark.parametrize(
    ("text", "says"),
    [
        (b"cod,unit_count\na,1\n", "rename `cod` to `code`"),
        (b"code,Code\na,b\n", "two columns"),
        (b"code\n", "no rows"),
        (b'code\nfine\n"open\n', "rows.csv:3"),
        ("code\né\n".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_file_that_cannot_be_used_is_refused_before_any_row(echo, text, says):
    Path("rows.csv").write_bytes(text)
    done = batch()
    assert done.status == 2
    assert says in done.err
    assert echo.seen == []


def test_a_bad_row_costs_only_itself():
    composite(ECHO, slots=(), config=CONFIG)
    write("rows.csv", "code,unit_count\na,many\nb,2,extra\n,3\nd,\n")
    assert batch("--set", "unit_count=9").status == 3
    assert [line["status"] for line in lines()] == ["invalid", "invalid", "invalid", "ok"]
    assert lines()[0]["diagnostics"][0]["line"] == 2
    assert lines()[3]["result"] == ["d", 9]


def test_cells_cannot_become_formulas():
    composite("return unit_count < 0 ? unit_count : code", slots=(), config=CONFIG)
    write("rows.csv", "code,unit_count,=note\n=1+1,1,@x\n-2,-2,+y\n")
    cli("batch", "sample.yaml", "rows.csv", "--out", "out.csv")
    with open("out.csv", encoding="utf-8-sig", newline="") as file:
        assert [(row["result"], row["'=note"]) for row in csv.DictReader(file)] == [("'=1+1", "'@x"), ("-2", "'+y")]


def test_the_same_command_does_only_what_is_left_or_changed(echo):
    def bought():
        asked, echo.seen[:] = sorted(seen.prompt for seen in echo.seen), []
        return "".join(asked)

    echo.answer = lambda seen: (
        Raw({}, 503) if seen.prompt == "c" else time.sleep(0.2 * (seen.prompt == "a")) or seen.prompt
    )
    assert batch().status == 3
    assert bought() == "abbc"
    assert echo.peak <= 3
    echo.answer = lambda seen: seen.prompt
    assert batch().status == 0
    assert bought() == "c"
    assert [line["result"] for line in lines()] == list("abbc")
    write("rows.csv", "code\nd\nc\nb\nb\n")
    assert batch().status == 0
    assert bought() == "d"
    assert [line["result"] for line in lines()] == list("dcbb")
    composite(ASK + " // edited", config=CONFIG)
    assert "documents or seats have changed" in batch().err
    assert bought() == ""
    assert batch("--fresh").status == 0
    assert bought() == "bbcd"


@pytest.mark.heavy
def test_a_killed_batch_resumes_within_its_rows(echo):
    composite("return await rlm(code, null, { use: worker }) + await rlm('then', null, { use: worker })", config=CONFIG)
    write("rows.csv", "code\na\n")
    echo.answer = lambda seen: echo.hang() if len(echo.seen) == 2 else seen.prompt
    process = start("batch", "sample.yaml", "rows.csv", "--out", "out.jsonl")
    while len(echo.seen) < 2 and process.poll() is None:
        time.sleep(0.01)
    assert "another process" in batch().err
    process.kill()
    finish(process)
    assert batch().status == 0
    assert lines()[0]["result"] == "athen"
    assert [seen.prompt for seen in echo.seen] == ["a", "then", "then"]


def test_one_budget_covers_the_batch_and_every_command(echo):
    assert [batch("--limit", f"calls={calls}").status for calls in (2, 2, 4)] == [3, 3, 0]
    assert len(echo.seen) == 4


def test_a_file_that_is_not_ours_is_not_overwritten(echo):
    write("out.jsonl", "precious\n")
    assert batch().status == 2
    assert batch().status == 2
    assert Path("out.jsonl").read_text() == "precious\n"
    assert cli("batch", "sample.yaml", "rows.csv", "--out", "rows.csv", "--fresh").status == 2


def test_neither_another_folder_nor_an_undone_edit_buys_rows_again(echo):
    batch()
    os.mkdir("below")
    assert cli("batch", "../sample.yaml", "../rows.csv", "--out", "../out.jsonl", cwd="below").status == 0
    composite(ASK.replace("code", "code + '!'"), config=CONFIG)
    assert batch("--limit", "calls=4").status == 3
    composite(ASK, config=CONFIG)
    assert batch().status == 0
    assert len(echo.seen) == 4


def test_a_row_that_threw_after_a_failed_call_keeps_its_replies(echo):
    loop = "await rlm(code, null, { use: worker }); return rlm('then', null, { use: worker }).catch(() => { throw 1 })"
    composite(loop, config=CONFIG)
    write("rows.csv", "code\na\n")
    echo.will("a", Raw({}, 503), "fine")
    assert [batch().status, batch().status, len(echo.seen)] == [3, 0, 3]


@pytest.mark.parametrize(
    ("text", "results"),
    [
        ("Code,\nid,code\n1,a\n", ["a"]),
        ("code\nunit_count\nb\n", ["unit_count", "b"]),
        ("Code\ncode\na\nb\ncode\n", ["a", "b", "code"]),
        ('code,id\n"x, unit_count, code,",1\n', ["x, unit_count, code,"]),
        ("code,id\na,1\ncode,unit_count\n", None),
    ],
)
def test_titles_and_data_that_look_like_a_header(text, results):
    composite("return code", slots=(), config=CONFIG)
    done = batch(rows=write("rows.csv", text))
    assert [line["result"] for line in lines()] == results if results else "look like the header" in done.err


def test_every_row_keeps_a_journal_that_replays(echo):
    batch()
    journals = list(Path("out.jsonl.state/rows").iterdir())
    assert sorted(cli("replay", str(path), "--json").json["result"] for path in journals) == ["a", "b", "b", "c"]
