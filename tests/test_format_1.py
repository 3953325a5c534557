"""What users stored with the first release, and wrote against it. fixtures/released/record.sh made the files."""

import json
import os
import shutil
from pathlib import Path

import pytest
from conftest import FIXTURES, cli, write

import troth
from troth.ir.values import digest


@pytest.fixture(autouse=True)
def project(folder):
    shutil.copytree(FIXTURES / "released", folder, dirs_exist_ok=True)


def stored(path):
    return json.loads(Path(path).read_text())


def calls_made():
    return len(Path("calls.log").read_text().splitlines()) if Path("calls.log").exists() else 0


def within(released, today):
    """Whether all that was released is still there. Objects may have gained keys."""
    if isinstance(released, dict):
        return all(key in today and within(value, today[key]) for key, value in released.items())
    if isinstance(released, list):
        return len(released) == len(today) and all(map(within, released, today))
    return released == today


@pytest.mark.parametrize("name", ["probe", "resumed", "words", "failed-child", "stopped", "outage"])
def test_a_journal_replays_to_its_recorded_outcome_and_is_viewed(name):
    assert within(stored(f"journals/{name}.json"), cli("replay", f"journals/{name}.jsonl", "--json").json)
    assert cli("view", f"journals/{name}.jsonl", "--out", "page.html").status == 0
    assert calls_made() == 0


@pytest.mark.parametrize(("name", "calls"), [("stopped", 2), ("killed", 1), ("probe", 0)])
def test_a_journal_resumes_on_the_library_that_it_began_with(name, calls):
    before = (journal := Path(f"journals/{name}.jsonl")).read_bytes()
    resumed = cli("resume", journal, "--limit", "calls=9", "--json").json
    assert resumed["result"] == stored("journals/probe.json")["result"]
    assert calls_made() == calls
    assert journal.read_bytes().startswith(before)
    assert cli("replay", journal, "--json").json == resumed


def test_a_run_that_was_cut_short_keeps_the_replies_as_they_were_read():
    lines = (journal := Path("journals/words.jsonl")).read_text().splitlines(keepends=True)
    journal.write_text("".join(lines[:-2]))
    assert cli("resume", journal).json == stored("journals/words.json")["result"]
    assert calls_made() == 0


def test_a_half_done_batch_keeps_its_rows_and_replies():
    first = Path("out.jsonl").read_text().splitlines()[0]
    done = cli("batch", "contrastive-probe", "rows.jsonl", "--out", "out.jsonl")
    assert done.status == 0, done.err
    assert "3 ok (1 done earlier)" in done.err, done.err
    assert calls_made() == 21 - 11, done.err
    assert json.loads(Path("out.jsonl").read_text().splitlines()[0]) == json.loads(first) | {"clauses": None}
    assert "earlier version of troth's library" in done.err


def test_a_half_done_eval_goes_on_and_meets_a_saved_baseline():
    name = digest(f"{os.path.abspath('probe.eval.yaml')} {os.path.abspath('rows.jsonl')} None")
    shutil.copytree("eval.state", f".troth/evals/{name}-0")
    report = cli("eval", "probe.eval.yaml", "--baseline", "baseline.json", "--json").json
    assert report["passed"] is True
    assert report["comparison"]["rows"] == 3
    assert calls_made() == 21 - 11


def test_a_journal_over_the_library_is_still_a_passing_test_case():
    write(
        "probe.test.yaml",
        {"subject": "contrastive-probe", "cases": [{"name": "as it was", "journal": "journals/probe.jsonl"}]},
    )
    assert cli("test", "probe.test.yaml").status == 0


def test_english_under_a_keyword_is_refused_with_its_upgrade_step():
    found = {one.line: one for one in troth.check("composites/words.md")}
    assert "another heading" in found[8].help
    assert "`note:`" in found[36].help


def test_a_users_own_seats_keep_their_names():
    run = troth.run("fan-out", {"task_brief": "Who?", "delegates": ["human", "agent"]})
    assert run.result == ["The project's own seat."] * 2


def test_extra_body_may_still_set_tools(provider):
    seats = {"default": provider.seat(extra_body={"tools": [{"type": "web_search"}]})}
    troth.run("fan-out", {"task_brief": "Go"}, seats=seats)
    assert provider.seen[0].body["tools"] == [{"type": "web_search"}]
