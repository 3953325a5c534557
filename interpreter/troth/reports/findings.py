"""Static findings for machines: GitHub annotations and SARIF 2.1.0."""

from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from urllib.parse import quote

from ..ir.diagnostics import Diagnostic
from ..ir.source import Span
from ..ir.values import Json
from .text import visible


def _full_message(found: Diagnostic) -> str:
    return "\n".join(filter(None, [found.message, *found.details, found.help]))


def github_annotation(found: Diagnostic) -> str:
    def data(text: str) -> str:
        return visible(text).replace("%", "%25").replace("\n", "%0A")

    properties = {"file": found.file, "line": found.line, "col": found.column, "title": f"troth {found.code}"}
    written = (
        f"{key}={data(str(value)).replace(':', '%3A').replace(',', '%2C')}"
        for key, value in properties.items()
        if value
    )
    return f"::{found.severity} {','.join(written)}::{data(_full_message(found))}"


def sarif(diagnostics: Sequence[Diagnostic]) -> Json:
    kinds = list(dict.fromkeys(found.kind for found in diagnostics))
    rules = [
        {"id": kind.code, "name": kind.name.title().replace("_", ""), "shortDescription": {"text": kind.explanation}}
        for kind in kinds
    ]
    results = [
        {
            "ruleId": found.code,
            "ruleIndex": kinds.index(found.kind),
            "level": found.severity,
            "message": {"text": _full_message(found)},
            "locations": [_location(found.span)],
        }
        | _code_flows(found)
        for found in diagnostics
        if found.span
    ]
    # A result must have a place. What has none kept the check from running.
    notifications = [
        {"descriptor": {"id": found.code}, "level": found.severity, "message": {"text": _full_message(found)}}
        for found in diagnostics
        if not found.span
    ]
    invocation = {"executionSuccessful": not notifications, "toolExecutionNotifications": notifications}
    driver = {"name": "troth", "version": version("troth"), "rules": rules}
    return {
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [
            {
                "tool": {"driver": driver},
                "invocations": [invocation],
                "columnKind": "unicodeCodePoints",
                "results": results,
            }
        ],
    }


def _code_flows(found: Diagnostic) -> dict[str, Json]:
    steps = [{"location": _location(span) | {"message": {"text": text}}} for span, text in found.steps]
    return {"codeFlows": [{"threadFlows": [{"locations": steps}]}]} if steps else {}


def _location(span: Span) -> dict[str, Json]:
    path = Path(span.source.path)
    path = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
    region = {"startLine": span.line, "startColumn": span.column, "endColumn": span.column + max(span.length, 1)}
    uri = path.as_uri() if path.is_absolute() else quote(path.as_posix())
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}
