"""SARIF and JUnit, held to the rules that their schemas and GitHub set."""

import re
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree

import jsonschema_rs
import pytest
from conftest import cli, composite, write
from test_diagnostics import CASES, MARK


def closed(optional="", **fields):
    required = [name for name in fields if name not in optional.split()]
    return {"type": "object", "properties": fields, "required": required, "additionalProperties": False}


def some(items, least=0):
    return {"type": "array", "items": items, "minItems": least}


TEXT, FROM_ONE = {"type": "string", "minLength": 1}, {"type": "integer", "minimum": 1}
MESSAGE, LEVEL = closed(text=TEXT), {"enum": ["none", "note", "warning", "error"]}
URI = TEXT | {"format": "uri-reference"}
REGION = closed(startLine=FROM_ONE, startColumn=FROM_ONE, endColumn=FROM_ONE)
LOCATION = closed("message", physicalLocation=closed(artifactLocation=closed(uri=URI), region=REGION), message=MESSAGE)
FLOW = closed(threadFlows=some(closed(locations=some(closed(location=LOCATION), 1)), 1))
RESULT = closed(
    "codeFlows",
    ruleId=TEXT,
    ruleIndex={"minimum": 0},
    level=LEVEL,
    message=MESSAGE,
    locations=some(LOCATION, 1),
    codeFlows=some(FLOW),
)
RULES = some(closed(id=TEXT, name=TEXT, shortDescription=MESSAGE)) | {"uniqueItems": True}
NOTICES = some(closed(descriptor=closed(id=TEXT), level=LEVEL, message=MESSAGE))
RUN = closed(
    tool=closed(driver=closed(name=TEXT, version=TEXT, rules=RULES)),
    invocations=some(closed(executionSuccessful={"type": "boolean"}, toolExecutionNotifications=NOTICES)),
    columnKind={"enum": ["utf16CodeUnits", "unicodeCodePoints"]},
    results=some(RESULT),
)
SARIF = closed(**{"$schema": URI}, version={"const": "2.1.0"}, runs=some(RUN, 1))


def sarif_run():
    done = cli("check", "--prove", "--format", "sarif")
    jsonschema_rs.validate(SARIF, done.json, validate_formats=True)
    [run] = done.json["runs"]
    for result in run["results"]:
        assert run["tool"]["driver"]["rules"][result["ruleIndex"]]["id"] == result["ruleId"]
        path = Path(unquote(result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]))
        assert path.is_file() and not path.is_absolute()
    return run


def junit_cases(path):
    """Each case's failure, `skipped` or None."""
    root = ElementTree.parse(path).getroot()
    assert root.tag == "testsuites"
    assert {suite.tag for suite in root} == {"testsuite"}
    for suite in root, *root:
        for count, tag in {"tests": "testcase", "failures": "failure", "errors": "error"}.items():
            assert int(suite.get(count)) == len(suite.findall(f".//{tag}"))
    assert all(suite.get("name") and int(suite.get("skipped")) == len(suite.findall(".//skipped")) for suite in root)
    cases = root.findall("testsuite/testcase")
    for case in cases:
        assert case.get("classname") and re.fullmatch(r"\d+\.\d{3}", case.get("time"))
        assert [one.tag for one in case] in ([], ["skipped"]) or [one.get("type") for one in case] == ["failure"]
    return {case.get("name"): next((one.text or one.tag for one in case), None) for case in cases}


@pytest.mark.parametrize("why", CASES)
def test_every_kind_of_finding_makes_valid_sarif(why):
    for name, text in CASES[why].items():
        write(name, MARK.sub("", text))
    assert len(sarif_run()["results"]) >= len(MARK.findall("\n".join(CASES[why].values())))


def test_a_fault_of_a_whole_file_has_a_location():
    Path("é #1.test.yaml").write_bytes(b"subject: \xff\xfe")
    write("large.md", "---\nkind: composite\n---\n" + "x" * 2**21)
    assert len(sarif_run()["results"]) == 2


def test_a_check_that_could_not_run_says_so():
    run = sarif_run()
    assert run["results"] == []
    assert run["invocations"][0]["executionSuccessful"] is False


def test_junit_holds_any_text():
    composite("return rlm('x', null, { use: worker })")
    case = {"replies": {"worker": ["\x00\x1b]]><a>\ufffe"]}}
    write(
        "sample.test.yaml",
        {"subject": "sample", "cases": [case | {"name": "<\x01&"}, case | {"name": "b", "expect": {"result": 1}}]},
    )
    assert cli("test", "--junit", "j.xml").status == 1
    assert [(name, bool(failure)) for name, failure in junit_cases("j.xml").items()] == [
        ("<\\x01&", False),
        ("b", True),
    ]
