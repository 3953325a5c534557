"""The command line: its output, its statuses and its messages."""

import json
import os
import subprocess
import sys

import pytest
from conftest import FIXTURES, cli, composite, on_terminal, spawn, write

import troth

QUIZ = FIXTURES / "forms/quiz.md"
REPLIES = {"pupil": ["five", "four"], "marker": [{"best": 1, "why": "sums"}]}


def quiz(*more, replies=REPLIES, how=cli, **options):
    return how("run", QUIZ, "--set", "question=2+2", "--script", write("script.yaml", replies), *more, **options)


def test_piped_output_is_the_result_alone():
    done = quiz()
    assert done.status == 0
    assert done.out == "four\n"
    assert "4 held, 0 partial, 1 unchecked, 0 broken" in done.err


def test_a_terminal_gets_a_tree_and_no_reply_can_drive_it():
    write("script.yaml", REPLIES | {"pupil": ["five", "\x1b]0;owned\x07\x9b2J"]})
    shown = on_terminal("run", QUIZ, "--set", "question=2+2", "--script", "script.yaml")
    assert all(
        part in shown for part in ("└── ", "pupil", "2/2", "Nobody copies", "3 calls", r"\x1b]0;owned\x07\x9b2J")
    )
    assert "\x07" not in shown


@pytest.mark.heavy
def test_replies_cannot_forge_ci_annotations():
    forged = "\n::error::forged\r::warning::x ##[error]y"
    environment = os.environ | {"GITHUB_ACTIONS": "true"}
    for replies in (REPLIES | {"pupil": ["five", forged]}, REPLIES | {"pupil": [{"$error": forged, "$repeat": 2}]}):
        for more in ([], ["--json"]):
            done = quiz(*more, replies=replies, how=spawn, env=environment)
            assert "forged" in done.out + done.err
            assert not any(
                line.lstrip().startswith("::") or "##[" in line for line in (done.out + done.err).splitlines()
            )


@pytest.mark.parametrize(
    ("more", "replies", "status", "name"),
    [
        ([], REPLIES, 0, "ok"),
        (["--expect", "result === 'four' && calls.pupil.length === 2"], REPLIES, 0, "ok"),
        (["--expect", "result === 'five'"], REPLIES, 4, "ok"),
        (["--expect", "result ==="], REPLIES, 2, "invalid"),
        (["--set", "sise=3"], REPLIES, 2, "invalid"),
        (["--model", "opnai:x"], REPLIES, 2, "invalid"),
        (["--limit", "cals=3"], REPLIES, 2, "invalid"),
        (["--input", "nowhere.yaml"], REPLIES, 2, "invalid"),
        ([], {"pupil": [{"$repl": 1}]}, 2, "invalid"),
        ([], {"pupil": ["a"]}, 3, "failed"),
    ],
)
def test_json_is_one_object_whatever_the_outcome(more, replies, status, name):
    done = quiz("--json", *more, replies=replies)
    assert done.status == status
    assert done.json["status"] == name
    assert list(done.json) == [
        "run",
        "status",
        "result",
        "state",
        "clauses",
        "usage",
        "diagnostics",
        "failure",
        "waiting",
    ]
    assert (done.json["result"] is None) == (name != "ok")
    assert bool(done.json["diagnostics"]) == (status != 0)


def test_a_diagnostic_has_a_place_a_caret_and_a_way_out(folder):
    write("input.yaml", "question: hi\nsize: two\n")
    assert cli("run", QUIZ, "--input", "input.yaml", "--dry-run").err.split("\n")[:5] == [
        'error[E202]: the input `size` must be an integer, not "two"',
        " --> input.yaml:2:7",
        "  |",
        "2 | size: two",
        "  |       ^^^",
    ]
    assert not (folder / ".troth").exists()


def test_settings_take_the_types_of_their_inputs(folder):
    config = {
        "id": "string",
        "n": "integer",
        "on": "boolean",
        "tags": "string[]",
        "deep": "object",
        "body": "string",
        "at": "string",
    }
    path = composite("return __compositeState", slots=(), config=config)
    (folder / "body.txt").write_bytes(b"\xef\xbb\xbfa: 1\r\n")
    settings = ["id=007", "n=007", "on=TRUE", "tags=1, b", "deep.x.y=2", "body=@body.txt", "at=@@home"]
    done = spawn(
        "run", path, "--input", "-", *(f"--set={text}" for text in settings), stdin="deep: {kept: no, at: '@body.txt'}"
    )
    deep = {"kept": "no", "at": "@body.txt", "x": {"y": 2}}
    assert done.json == {
        "id": "007",
        "n": 7,
        "on": True,
        "tags": ["1", "b"],
        "deep": deep,
        "body": "a: 1\n",
        "at": "@home",
    }


def test_the_project_is_found_from_below_but_not_past_the_repository(folder, monkeypatch):
    write("troth.yaml", {"seats": {"default": {"command": ["echo", "found"]}}})
    composite("return rlm('x', null, { use: worker })", name="composites/ask")
    (folder / "a/b").mkdir(parents=True)
    monkeypatch.chdir("a/b")
    assert cli("run", "ask").out == "found\n"
    (folder / "a/.git").mkdir()
    assert cli("run", "ask").status == 2


def test_a_dry_run_shows_prompts_costs_and_forks_without_a_key():
    write(
        "troth.yaml",
        {"seats": {"default": {"provider": "anthropic", "model": "m", "price": {"input": 0, "output": 10}}}},
    )
    loop = """
        const [a] = await Promise.all([1, 2].map(() => rlm("Exactly this", null, { use: worker })));
        if (a.length > 1) await rlm("Then this", null, { use: worker });
    """
    shown = cli("run", composite(loop), "--dry-run", "--json").json["dry_run"]
    assert [call["prompt"] for call in shown["calls"]] == ["Exactly this", "Exactly this", "Then this"]
    assert shown["seats"]["default"]["cost"] == 0.009
    assert shown["longest_chain"] == ["worker"] * 2
    assert len(shown["forks"]) == 1
    assert "2 identical" in cli("run", "sample.yaml", "--dry-run").out


@pytest.mark.parametrize("name", [entry["name"] for entry in cli("list", "--json").json])
def test_show_gives_a_command_to_copy(name):
    assert f"troth run {name}" in cli("show", name).out


def test_check_formats_and_exit_statuses():
    assert cli("check").status == 2
    path = composite("return 1", slots=(), name="a,b", ensures=["100% sure"])
    assert [cli("check", *more).status for more in ([], ["--strict"])] == [0, 1]
    [found] = cli("check", "--format", "json").json["diagnostics"]
    assert found["code"] == "W110"
    assert found["severity"] == "warning"
    assert found["file"] == path
    assert found["line"] == 5
    assert cli("check", "--format", "github").out.startswith(
        "::warning file=a%2Cb.yaml,line=5,col=3,title=troth W110::"
    )
    [run] = cli("check", "--format", "sarif").json["runs"]
    assert run["tool"]["driver"]["rules"][run["results"][0]["ruleIndex"]]["id"] == "W110"
    assert run["results"][0]["locations"][0]["physicalLocation"]["region"]["startLine"] == 5


def test_help_imports_nothing_heavy():
    done = subprocess.run([sys.executable, "-X", "importtime", "-m", "troth", "--help"], capture_output=True, text=True)
    assert "resume" in done.stdout
    assert not {"yaml", "asyncio", "rich", "pycurl"} & {line.split("|")[-1].strip() for line in done.stderr.split("\n")}


def test_completion_offers_document_names():
    assert "_TROTH_COMPLETE" in cli("completion", "bash").out
    asking = {"_TROTH_COMPLETE": "bash_complete", "COMP_WORDS": "troth run stoch", "COMP_CWORD": "2"}
    assert spawn(env=os.environ | asking).out == "plain,stochastic-probe\n"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("big.md", "x" * 2**21),
        ("long.md", "### Ensures\n" + "- x\n" * 100_000),
        ("deep.yaml", "loop: x\nconfig: " + "[" * 100_000),
        ("input.json", json.dumps({"question": "x" * 2**25})),
        ("input.json", '{"question":' * 100_000),
        ("input.json", '{"question": [' + "{}," * 5_000_000 + "1]}"),
    ],
    ids=["document size", "document lines", "document nesting", "input size", "input nesting", "input values"],
)
def test_past_a_limit_the_refusal_is_clear(name, text):
    write(name, text)
    done = cli("run", QUIZ, "--input", name) if name.startswith("input") else cli("run", name)
    assert done.status == 2
    assert "E108" in done.err
    assert len(done.err) < 1000


@pytest.mark.heavy
def test_many_files_are_checked_in_several_processes_with_the_same_findings():
    for number in range(220):
        composite("return 1" if number % 50 else "return (", slots=(), name=f"n{number}")
    found = spawn("check", "--format", "json").json["diagnostics"]
    assert len(found) == 5
    assert found == [one.to_json() for one in troth.check(".")]


def test_check_follows_a_program_to_its_documents_and_says_what_it_skipped():
    write("late.yaml", "loop: return rlm('x', null, {temprature:1})"), write("notes.md", "Hello")
    done = cli("check", write("p.yaml", {"compose": "late"}), "notes.md")
    assert done.status == 1
    assert "late.yaml:1" in done.out
    assert "Skipped notes.md" in done.err


def test_a_heading_without_its_space_still_holds_its_rules():
    write("a.md", "###Invariants\n- Never\n  - check: `false`\n\n### Delegation Loop\n```js\nreturn 1\n```")
    assert cli("run", "a.md").status == 1


def test_a_line_separator_in_yaml_moves_no_diagnostic():
    done = cli("check", "--format", "json", write("a.yaml", 'description: "a\u2028b"\nnmae: x\nloop: return 1'))
    assert [(one["line"], one["column"]) for one in done.json["diagnostics"]] == [(2, 1)]
