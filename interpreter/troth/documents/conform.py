"""Holding a located value to a schema, with each violation pointing into the file."""

from collections.abc import Mapping

from ..ir.codes import Kind
from ..ir.diagnostics import Diagnostic
from ..ir.errors import TrothError
from ..ir.located import Located
from ..ir.values import Json, dotted
from ..ir.wording import closest, suggest
from ..sandbox.validation import Violation, violations


def conform(located: Located, schema: Json, subject: str, homes: Mapping[str, str] | None = None) -> None:
    """`homes` tells where a key belongs, for keys that people misplace."""
    found = violations(schema, located.value)
    # A misspelt key is one mistake, though it also leaves a key missing.
    meant = {(v.path, closest(v.key or "", v.choices)) for v in found if v.keyword == "additionalProperties"}
    found = [v for v in found if v.keyword != "required" or (v.path, v.key) not in meant]
    if found:
        raise TrothError(*(_diagnostic(located, violation, subject, homes or {}) for violation in found))


def _diagnostic(located: Located, violation: Violation, subject: str, homes: Mapping[str, str]) -> Diagnostic:
    part, key = located.at(violation.path), violation.key or ""
    where = f"`{dotted(part.path)}`" if part.path else subject
    place, help = part.place, "correct it; `troth schema` prints the whole format"
    if violation.keyword == "additionalProperties":
        place = part.get(key).key_place
        if key in homes:
            help = f"`{key}` belongs {homes[key]}"
        elif " " in key:
            help = "a text that holds `: ` needs quotes around it"
        else:
            help = suggest(key, violation.choices)
    elif violation.keyword == "required":
        help = f"add `{key}`"
    elif violation.keyword == "enum":
        help = suggest(str(part.value), violation.choices)
    elif "must be a string" in violation.problem and part.value is not None:
        help = "put the text in quotes, and check the indentation"
    return Diagnostic(Kind.STRUCTURE, f"{where} {violation.problem}", place, help)
