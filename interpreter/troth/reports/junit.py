"""JUnit XML, which every CI system shows."""

from collections.abc import Iterable
from itertools import groupby
from xml.etree import ElementTree as xml

from msgspec import Struct

from .text import visible


class Verdict(Struct, frozen=True):
    suite: str
    name: str
    failure: str | None
    seconds: float = 0
    skipped: bool = False


def junit(verdicts: Iterable[Verdict]) -> str:
    verdicts = list(verdicts)
    root = xml.Element("testsuites", _totals(verdicts))
    for suite, group in groupby(verdicts, key=lambda verdict: verdict.suite):
        members = list(group)
        parent = xml.SubElement(root, "testsuite", _totals(members), name=visible(suite))
        parent.set("skipped", str(sum(verdict.skipped for verdict in members)))
        for verdict in members:
            case = xml.SubElement(
                parent, "testcase", classname=visible(suite), name=visible(verdict.name), time=f"{verdict.seconds:.3f}"
            )
            if verdict.skipped:
                xml.SubElement(case, "skipped")
            elif verdict.failure is not None:
                text = visible(verdict.failure)
                xml.SubElement(case, "failure", type="failure", message=text.partition("\n")[0]).text = text
    xml.indent(root)
    return xml.tostring(root, encoding="unicode", xml_declaration=True) + "\n"


def _totals(verdicts: list[Verdict]) -> dict[str, str]:
    failures = sum(verdict.failure is not None for verdict in verdicts)
    return {
        "tests": str(len(verdicts)),
        "failures": str(failures),
        "errors": "0",
        "time": f"{sum(v.seconds for v in verdicts):.3f}",
    }
