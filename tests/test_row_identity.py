"""A row pays once, and keeps its own receipt, however the file changes."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import FIXTURES, ROOT, cli, composite, finish, spawn, start, until, write
from loopback import Raw

BANK = """
    import os, pathlib, signal

    def pay(request):
        with open("paid.log", "a") as log:
            print(request.input["vendor"], file=log)
        if pathlib.Path("die").exists():
            os.unlink("die")
            os.kill(os.getpid(), signal.SIGKILL)
        return len(open("paid.log").readlines())
"""
COMMAND = ["batch", "sample.yaml", "rows.csv", "--out", "out.jsonl", "--concurrency", 1]


@pytest.fixture(autouse=True)
def payer():
    write("bank.py", BANK), write("paid.log", "")
    write("troth.yaml", {"seats": {"bank": {"function": "bank:pay"}}})
    loop = "return rlm(null, null, { use: pay, compositeState: { vendor } })"
    composite(loop, {"pay": {"tool": True, "default": "bank"}}, config={"vendor": "string"})


def batch(rows, *more, header="id,vendor"):
    write("rows.csv", "\n".join([header, *rows.split("; ")]))
    return cli(*COMMAND, *more)


def receipts():
    """Or the status, for a row that has none."""
    return [line["result"] or line["status"] for line in map(json.loads, Path("out.jsonl").read_text().splitlines())]


def payments():
    return len(Path("paid.log").read_text().splitlines())


def test_a_row_that_is_left_is_not_taken_for_those_that_were_paid():
    assert batch("MAR,a; APR,a; MAY,a", "--limit", "calls=2").status == 3
    assert batch("MAY,a").status == 0
    assert receipts() == [3]


def test_a_row_that_is_added_above_gets_its_own_receipt():
    batch("MAR,a; APR,a")
    batch("MAY,a; APR,a; MAR,a")
    assert receipts() == [3, 2, 1]


def test_edited_rows_are_refused_until_a_key_says_what_changed():
    header = "id,vendor,account"
    batch("1,acme ltd,5; 2,bolt,12345678901234567; 3,cog,12.50", header=header)
    edited = "1,Acme Ltd,5; 2,bolt,1.23457E+16; 3,cog,12.5; 4,dyn,7"
    done = batch(edited, header=header)
    assert done.status == 2
    assert all(text in done.err for text in ("--key", "gone: id `1`", "`acme ltd`", "new, row 1", "`Acme Ltd`"))
    assert receipts() == [1, 2, 3]
    done = batch(edited, "--key", "ID", header=header)
    assert "`vendor` was `acme ltd`, and is `Acme Ltd`" in done.err
    assert receipts() == ["invalid", "invalid", 3, 4]
    batch("2,bolt,12345678901234567; 1,acme ltd,5", "--key", "id", header=header)
    assert receipts() == [2, 1]
    assert payments() == 4


def test_a_row_that_was_deleted_earlier_still_counts_as_gone():
    batch("1,acme; 2,bolt")
    assert batch("2,bolt").status == 0
    assert batch("2,bolt; 1,Acme").status == 2
    assert batch("2,bolt; 3,acme", "--key", "id").status == 0
    assert receipts() == [2, 3]


def test_undoing_an_edit_that_was_paid_does_not_pay_the_first_form():
    batch("1,acme; 2,bolt", "--limit", "calls=1")
    batch("1,acme; 2,Bolt")
    assert batch("1,acme; 2,bolt").status == 2
    assert payments() == 2


def test_a_key_in_a_new_column_keeps_the_history():
    batch("acme; acme; bolt", header="vendor")
    assert "knows no `id`" in batch("1,acme; 2,acme; 3,Bolt", "--key", "id").err
    batch("3,bolt; 1,acme; 2,acme", "--key", "id")
    batch("2,acme; 3,Bolt", "--key", "id")
    assert receipts() == [2, "invalid"]
    assert payments() == 3


def test_a_key_that_a_spreadsheet_has_respelt_is_no_new_row():
    batch("007,a; acme ltd,b; 1.10,c; 2026-03-01,d; 1234567890123456,e", "--key", "id")
    batch("7,a; Acme Ltd.,b; 1.1,c; 01/03/26,d; 1234567890123460,e", "--key", "id")
    assert receipts() == ["invalid"] * 5
    assert payments() == 5


def test_keys_that_have_shifted_pay_nobody_again():
    batch("1,ann; 2,bob", "--key", "id")
    for _ in range(2):
        batch("1,cy; 2,ann; 3,bob; 4,di", "--key", "id", "--retry-unknown")
        assert receipts() == ["invalid"] * 3 + [3]


def test_a_rehearsal_on_a_script_has_paid_nobody():
    batch("1,a", "--script", write("script.yaml", {"pay": ["as if"]}))
    batch("1,a")
    assert receipts() == [1]


def test_the_history_belongs_to_one_composite_and_one_output():
    batch("1,a")
    assert "rename out.jsonl.state" in cli(*COMMAND[:4], "out.xlsx").err
    write("refund.yaml", Path("sample.yaml").read_text().replace("name: sample", "name: refund"))
    assert cli("batch", "refund.yaml", *COMMAND[2:]).status == 2
    os.rename("out.jsonl.state", "out.xlsx.state")
    assert cli(*COMMAND[:4], "out.xlsx").status == 0
    assert payments() == 1


def test_a_note_beside_a_keyed_row_is_no_edit():
    batch("1,a", "--key", "id")
    assert batch("1,a,paid by wire", "--key", "id", header="id,vendor,note").status == 0
    assert payments() == 1


def test_nobody_can_tell_which_of_two_equal_rows_was_deleted():
    batch("x,a; x,a", "--limit", "calls=1")
    assert "equal rows" in batch("x,a").err
    batch("x,a; x,a")
    assert receipts() == [1, 2]


@pytest.mark.parametrize(
    ("rows", "key", "says"),
    [
        ("1,a; 1 ,b", "id", "as is that of row 1"),
        ("1,a; ,b", "id", "row 2 is empty"),
        ("1.23457E+16,a", "id", "rounded"),
        ("1,a", "idd", "did you mean `id`"),
    ],
)
def test_keys_must_be_present_and_distinct(rows, key, says):
    done = batch(rows, "--key", key)
    assert done.status == 2
    assert payments() == 0
    assert says in done.err


def test_a_row_that_was_killed_as_it_paid_is_known_to_have_acted():
    write("rows.csv", "id,vendor\n1,acme"), write("die", "")
    spawn(*COMMAND)
    assert cli("view", "out.jsonl#1").status == 0
    assert batch("1,Acme").status == 2
    assert payments() == 1
    shutil.rmtree("out.jsonl.state/rows")
    assert "its journal is gone" in batch("1,acme", "--retry-unknown").err
    assert payments() == 1


def test_a_row_that_was_resumed_by_its_journal_is_not_paid_again():
    loop = (
        "await rlm('Sure?', null, { use: 'human' }); return rlm(null, null, { use: pay, compositeState: { vendor } })"
    )
    path = composite(loop, {"pay": {"tool": True, "default": "bank"}}, config={"vendor": "string"})
    batch("1,a")
    assert cli("resume", *Path("out.jsonl.state/rows").iterdir(), "--reply", "1=yes").status == 0
    write(path, "# A comment\n" + Path(path).read_text())
    assert batch("1,a").status == 0
    assert receipts() == [1]
    assert payments() == 1


@pytest.mark.heavy
def test_the_rows_are_those_that_were_there_at_the_start(provider):
    write("troth.yaml", {"seats": {"default": provider.seat()}})
    composite("return rlm(vendor, null, { use: worker })", config={"vendor": "string"})
    rows = [f"{n},{n} {'x' * 200}\n" for n in range(200)]
    provider.answer = lambda seen: write("rows.csv", "id,vendor\n" + "".join(rows[10:])) and seen.prompt.split()[0]
    write("rows.csv", "id,vendor\n" + "".join(rows))
    assert cli(*COMMAND).status == 0
    assert receipts() == list(map(str, range(200)))


def test_an_output_that_was_edited_is_kept():
    batch("1,a")
    for name in ("out.kept.jsonl", "out.kept-2.jsonl"):
        write("out.jsonl", notes := Path("out.jsonl").read_text() + name)
        assert name in batch("1,a").err
        assert Path(name).read_text() == notes
    assert "kept" not in batch("1,a; 2,b").err


@pytest.mark.heavy
def test_a_kill_leaves_the_old_output(provider):
    batch("1,a")
    old = Path("out.jsonl").read_text()
    write("troth.yaml", {"seats": {"default": provider.seat()}})
    composite("return rlm(vendor, null, { use: worker })", config={"vendor": "string"})
    provider.answer = lambda seen: provider.hang()
    write("rows.csv", "id,vendor\n1,a\n2,b")
    process = start(*COMMAND)
    until(lambda: provider.seen)
    process.kill(), finish(process)
    assert Path("out.jsonl").read_text() == old


def test_a_row_is_opened_by_its_number_in_the_output_or_by_its_key():
    batch("MAR,a; APR,b", "--key", "id")
    batch("APR,b; MAR,a", "--key", "id")
    assert [cli("replay", f"out.jsonl#{row}").out for row in ("1", "MAR")] == ["2\n", "1\n"]
    assert os.stat(cli("view", "out.jsonl#2").out.strip()).st_mode & 0o077 == 0
    assert [cli("view", name).status for name in ("out.jsonl#3", "out.jsonl", "other.csv#1")] == [2, 2, 2]


@pytest.mark.parametrize("key", [[], ["--key", "month"]])
@pytest.mark.heavy
def test_a_half_done_batch_of_the_last_release_pays_nobody_twice(key):
    shutil.copytree(FIXTURES / "released-2/invoices", "invoices")
    rows = Path("invoices/rows.csv").read_text().splitlines()
    write("invoices/rows.csv", "\n".join([rows[0], "JUL,acme", *reversed(rows[1:])]))
    command = ["batch", "pay.yaml", "rows.csv", "--out", "out.jsonl", "--concurrency", 1, *key]
    assert spawn(*command, cwd="invoices").status == 0
    lines = map(json.loads, Path("invoices/out.jsonl").read_text().splitlines())
    found = {line["columns"]["month"]: line["result"] for line in lines}
    assert found == {"MAR": 1, "APR": 2, "MAY": 3, "JUL": 4, "JUN": 5}


@pytest.mark.parametrize(
    ("loop", "answer", "cause"),
    [
        ("return rlm(vendor, null, { use: worker })", Raw({"error": "model not found"}, 404), "model not found"),
        ("return JSON.parse(await rlm(vendor, null, { use: worker }))", "prose", "E404"),
    ],
)
@pytest.mark.parametrize("concurrency", [8, 300])
@pytest.mark.heavy
def test_a_batch_whose_rows_all_fail_alike_stops_and_goes_on(provider, loop, answer, cause, concurrency):
    write("troth.yaml", {"seats": {"default": provider.seat()}})
    composite(loop, config={"vendor": "string"})
    write("rows.csv", "vendor\n" + "".join(f"v{n}\n" for n in range(160)))
    provider.will(answer)
    command = [*COMMAND[:-1], concurrency]
    done = cli(*command)
    assert done.status == 3
    assert len(provider.seen) <= 100
    assert cause in done.err.partition("error[E418]")[2]
    tried = len({seen.prompt for seen in provider.seen})
    cli(*command)
    assert len({seen.prompt for seen in provider.seen}) > tried
    provider.will("1")
    assert cli(*command).status == 0


def test_scattered_failures_do_not_stop_a_batch(provider):
    write("troth.yaml", {"seats": {"default": provider.seat()}})
    composite("if (n % 20) throw 1; return rlm('Go.', null, { use: worker })", config={"n": "integer"})
    write("rows.csv", "n\n" + "".join(f"{n}\n" for n in range(1, 401)))
    assert "380 failed, 20 ok" in cli(*COMMAND[:-2]).err


@pytest.mark.heavy
def test_edits_and_kills_at_random():
    done = subprocess.run([sys.executable, ROOT / "evals/kills_editing.py", "10"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
