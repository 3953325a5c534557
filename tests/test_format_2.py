"""What users stored with the release that wrote format 2. fixtures/released-2/record.sh made the files."""

import json
import shutil
from pathlib import Path

import pytest
from conftest import FIXTURES, attempt, cli, spawn, write
from test_format_1 import calls_made, stored, within

import troth
from troth.journal.documents import recorded_documents
from troth.journal.files import read_journal


@pytest.fixture(autouse=True)
def project(folder):
    shutil.copytree(FIXTURES / "released-2", folder, dirs_exist_ok=True)


def test_todays_grammar_refuses_the_document():
    assert attempt("lenient", {}).status == "invalid"


@pytest.mark.parametrize(
    "name", ["lenient", "stopped", "outage", "library-name", "unproved", "unproved-stopped", "unproved-withheld"]
)
def test_a_journal_replays_to_its_recorded_outcome_and_is_viewed(name):
    assert within(stored(f"journals/{name}.json"), cli("replay", f"journals/{name}.jsonl", "--json").json)
    assert cli("view", f"journals/{name}.jsonl", "--out", "page.html").status == 0
    assert calls_made() == 0


def test_a_failure_that_ended_ok_is_shown_as_both():
    replayed = cli("replay", "journals/outage.jsonl", "--json").json
    assert replayed["status"] == "ok"
    assert replayed["failure"] == replayed["result"]


def test_a_journal_resumes_on_its_documents_as_they_were_read():
    whole = stored("journals/lenient.json")
    resumed = cli("resume", "journals/stopped.jsonl", "--limit", "calls=9", "--json").json
    assert resumed["result"] == whole["result"]
    assert resumed["clauses"] == whole["clauses"]
    assert calls_made() == 3
    assert cli("replay", "journals/stopped.jsonl", "--json").json == resumed


def test_a_resume_sends_nothing_under_a_rule_that_is_not_proved():
    before = Path("journals/unproved-stopped.jsonl").read_bytes()
    done = cli("resume", "journals/unproved-stopped.jsonl", "--limit", "calls=9")
    assert done.status == 2
    assert "E211" in done.err
    assert calls_made() == 0
    assert Path("journals/unproved-stopped.jsonl").read_bytes() == before


def test_a_half_done_row_goes_on_as_it_began():
    write("seats.py", Path("seats.py").read_text().replace('"unsafe: true"', """'{"unsafe": true, "reason": ""}'"""))
    assert cli("batch", "gate", "rows.csv", "--out", "out.jsonl").status == 0
    first, half_done, new = (json.loads(line)["result"] for line in Path("out.jsonl").read_text().splitlines())
    assert first == ["unsafe: true"] * 2
    assert half_done == ["unsafe: true", '{"unsafe": true, "reason": ""}']
    assert new == [{"unsafe": True, "reason": ""}] * 2
    assert calls_made() == 3


def test_a_row_that_has_paid_is_finished_after_its_document_is_mended():
    document = Path("paying/composites/thank.md")
    document.write_text(document.read_text().replace("- never:", "- note: never"))
    assert spawn("batch", "thank", "rows.csv", "--out", "out.jsonl", "--set", "pay=payer", cwd="paying").status == 0
    assert not Path("paying/paid.log").exists()


@pytest.mark.parametrize("name", ["guard", "contrastive-probe", "agent"])
def test_a_new_journal_holds_its_documents_as_parsed(name):
    given = {
        "task_brief": "Go",
        "dimension": "d",
        "candidate_a": {"task_brief": "a"},
        "candidate_b": {"task_brief": "b"},
    }
    document = troth.load(f"std/{name}")
    attempt(f"std/{name}", {key: given[key] for key in document.config if key in given}, journal="run.jsonl")
    restored = recorded_documents(read_journal(Path("run.jsonl")))[document.path]
    assert restored == document
    assert [clause.span for clause in restored.clauses] == [clause.span for clause in document.clauses]
