"""Each case in tests/cases holds files with mistakes, and marks each with `<- CODE words`.

The words must be in the diagnostic's message or help. Missing and surplus diagnostics both fail.
"""

import re
from pathlib import Path

import pytest
import yaml
from conftest import Recorder, attempt, composite, write

import troth

MARK = re.compile(r" *<- ([EW]\d{3}) ?(.*)")
CASES = {
    f"{file.stem}: {why}": files
    for file in sorted(Path(__file__).with_name("cases").glob("*.yaml"))
    for why, files in yaml.safe_load(file.read_text()).items()
}


@pytest.mark.parametrize("why", CASES)
def test_case(why):
    expected = {}
    for name, text in CASES[why].items():
        write(name, MARK.sub("", text))
        marks = ((number, MARK.search(line)) for number, line in enumerate(text.split("\n"), 1))
        expected |= {(name, number, mark[1]): mark[2] for number, mark in marks if mark}
    try:
        found = troth.check(".")
    except troth.TrothError as fault:
        found = fault.diagnostics
    assert sorted((one.file, one.line, one.code) for one in found) == sorted(expected), "\n".join(map(str, found))
    for one in found:
        assert one.help or "belongs" in one.message
        assert expected[one.file, one.line, one.code] in f"{one.message} {one.help}"
    for name in {one.file for one in found if one.severity == "error"} & {"a.md", "a.yaml"}:
        model = Recorder()
        assert (attempt(name, seats=model.seats).status, model.requests) in (("invalid", []), ("broken", []))


def test_a_loop_variable_may_be_called_state():
    definitions = "function named(all) { for (const state of all) if (!state.name) return false; return true; }"
    path = composite(
        "return []", slots=(), definitions=definitions, ensures=[{"text": "Named", "check": "named(result)"}]
    )
    assert troth.check(path) == []


def test_a_misspelt_slot_is_found_beside_a_loop_that_does_not_parse():
    rule = {"text": "Kept", "hide": "topic from planer"}
    path = composite("return (;", slots=("planner",), config={"topic": None}, invariants=[rule])
    assert {found.code for found in troth.check(path)} == {"E105", "E209"}
