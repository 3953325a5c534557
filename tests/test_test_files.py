"""Test files, their scripts, and the pytest plugin."""

import subprocess
import sys
from xml.etree import ElementTree

import pytest
from conftest import Recorder, cli, composite, write

import troth

ASK = "return rlm('Go', null, { use: worker })"


def cases(*cases, subject="sample"):
    write(
        "sample.test.yaml",
        {"subject": subject, "cases": [{"name": f"case {n}"} | case for n, case in enumerate(cases)]},
    )


def test_a_new_composite_passes_at_once_and_is_not_overwritten():
    commands = [
        ["new", "my-first"],
        ["check", "--strict"],
        ["test", "--mutate", "--min-score", "1"],
        ["new", "my-first"],
    ]
    assert [cli(*command).status for command in commands] == [0, 0, 0, 2]


def test_finding_no_test_is_a_failure():
    assert cli("test").status == 1


@pytest.mark.parametrize(
    ("case", "says"),
    [
        ({"replies": {"worker": ["a"]}, "expect": {"result": "b"}}, '-"b"'),
        ({"replies": {"worker": ["a"]}, "expect": {"checks": ["result.length === 2"]}}, "`result.length` is 1"),
        ({"replies": {"worker": ["a", "b"]}}, "1 reply for `worker` went unused"),
        ({"replies": {"wroker": ["a"]}}, "`wroker`"),
        ({"expect": {"status": "failed"}}, "no replies for `worker`"),
        ({"replies": {"worker": [{"$error": "down"}]}}, "ended `failed`, not `ok`"),
        ({"replies": {"worker": ["a"]}, "expect": {"broken": "anything"}}, "no clause was broken"),
        ({"replies": {"worker": ["a"]}, "expect": {"code": "E402"}}, "did not report E402"),
        ({"replies": {"worker": ["a"]}, "expect": {"warnings": ["late"]}}, "the loop gave no warning"),
        ({"expects": {}}, "did you mean `expect`"),
    ],
)
def test_failures_are_readable_and_reach_junit(case, says):
    composite(ASK)
    cases(case)
    done = cli("test", "--junit", "out/junit.xml")
    assert done.status == 1, done.out
    assert says in done.out, done.out
    assert says in ElementTree.parse("out/junit.xml").find(".//failure").text


def test_special_replies():
    composite(
        "return Promise.race([1, 2, 3].map(() => rlm('Go', null, { use: worker })))", slots={"worker": {"pin": "m"}}
    )
    cases(
        {
            "replies": {
                "worker": [{"$reply": "a", "$after": 2}, {"$reply": "b", "$after": 1}, {"$reply": "c", "$after": 3}]
            },
            "expect": {"result": "b"},
        },
        {"replies": {"worker": [{"$reply": "a", "$repeat": 3}]}, "expect": {"result": "a"}},
        {"replies": {"worker": [{"$reply": "a", "$model": "other", "$repeat": "always"}]}, "expect": {"code": "E305"}},
    )
    assert "3 passed" in cli("test").out


def test_a_journal_is_a_case_against_todays_document():
    troth.run(composite(ASK), seats=Recorder().seats, journal="real.jsonl")
    cases({"journal": "real.jsonl"})
    outcomes = []
    for loop, ensures in [
        (ASK, "true"),
        (ASK, "false"),
        (ASK.replace("Go", "Stop"), "true"),
        ("return 'fine'", "true"),
    ]:
        composite(loop, ensures=[{"text": "So", "check": ensures}])
        outcomes.append(cli("test"))
    assert [done.status for done in outcomes] == [0, 1, 1, 1]
    assert "another brief" in outcomes[2].out


@pytest.mark.heavy
def test_pytest_collects_test_files():
    composite(ASK)
    cases({"replies": {"worker": ["a"]}}, {"replies": {"worker": []}})
    done = subprocess.run([sys.executable, "-m", "pytest", "-q"], capture_output=True, text=True)
    assert "1 failed, 1 passed" in done.stdout
    assert "sample.test.yaml::case 1" in done.stdout
