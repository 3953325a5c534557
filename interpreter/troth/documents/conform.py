"""Holding a located value to a schema, and reading on past mistakes, so that one pass reports all that it can."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy

from ..ir.diagnostics import Diagnostic, Kind
from ..ir.errors import Faults, TrothError
from ..ir.nodes import Document
from ..ir.source import Located
from ..ir.values import Json, Path, compact, dotted
from ..ir.wording import closest, suggest
from ..sandbox.validation import Violation, violations

# A word that opens an item, is a key, or is quoted by itself. Any other is prose.
_DECLARED = re.compile(r"""(?m)^[ \t*+-]*(\w[\w-]*)|[`"'](\w[\w-]*)(?=[`"'])|(?<![\w-])(\w[\w-]*):""")

_MOST_ROUNDS = 20


class ParseErrors:
    """The mistakes so far, and the words of what had to be skipped: any of those may have been a declaration."""

    def __init__(self) -> None:
        self.faults = Faults()
        self.loop_is_lost = False
        self._skipped: set[str] = set()

    def skip(self, text: str) -> None:
        self._skipped.update(map("".join, _DECLARED.findall(text)))

    @contextmanager
    def skipping(self, text: str = "") -> Iterator[None]:
        """Note what is raised, unless an earlier mistake explains it. `text` is what is then not read."""
        try:
            yield
        except TrothError as fault:
            self.faults += [found for found in fault.diagnostics if not self.explains(found)]
            self.skip(text)

    def explains(self, found: Diagnostic) -> bool:
        """Whether it only misses something that was skipped."""
        return not self._skipped.isdisjoint(re.findall(r"\w[\w-]*", found.missing or ""))


class PartlyParsed(TrothError):
    """`document` is what could be read. It can be checked further, and must never run."""

    def __init__(self, errors: ParseErrors, document: Document | None) -> None:
        super().__init__(*dict.fromkeys(errors.faults))
        self.errors, self.document = errors, document


def conform(located: Located, schema: Json, subject: str, homes: Mapping[str, str] | None = None) -> None:
    """`homes` tells where a key belongs, for keys that people misplace."""
    if found := _mistakes(schema, located.value):
        raise TrothError(*_diagnostics(located, schema, found, subject, homes or {}))


def conformed(located: Located, schema: Json, subject: str, errors: ParseErrors) -> Located:
    """A document, with each part that does not conform noted and removed. Raises if nothing sound is left."""
    noted: list[Path] = []
    for _ in range(_MOST_ROUNDS):
        if not (found := _mistakes(schema, located.value)):
            return located
        # Removing a part may leave the one around it incomplete, which is no further mistake.
        fresh = [one for one in found if not any(path[: len(one.path)] == one.path for path in noted)]
        errors.faults += _diagnostics(located, schema, fresh, subject, {})
        located = located.holding(deepcopy(located.value))
        for one in found:
            is_unknown_key = one.keyword == "additionalProperties"
            path = (*one.path, one.key or "") if is_unknown_key else one.path
            noted.append(path)
            is_flag = is_unknown_key and located.at(path).value is True
            if is_flag and (meant := closest(one.key or "", one.choices)):  # What goes with that one is no mistake.
                located.at(one.path).value.setdefault(meant, True)
                noted.append((*one.path, meant))
            _remove(located, ("loop",) if (path, one.key) == ((), "loop") else path, errors)
    raise TrothError(*errors.faults)


def _remove(document: Located, path: Path, errors: ParseErrors) -> None:
    """A clause keeps its place in the list, and gains a note so that it is not called unchecked."""
    if not path:
        raise TrothError(*errors.faults)
    parent = document.at(path[:-1]).value
    if not isinstance(parent, dict | list):
        return
    if path[0] in ("invariants", "ensures") and len(path) > 1 and document.value.get("kind") != "service":
        clauses = document.value[path[0]]
        if len(path) == 2 or path[2] == "text":
            clauses[path[1]] = {"text": "?", "note": None}
        elif isinstance(clauses[path[1]], dict):
            clauses[path[1]] = {key: part for key, part in clauses[path[1]].items() if key != path[2]} | {"note": None}
        return
    errors.skip(f"{path[-1]} {compact(document.at(path).value)}")
    if isinstance(parent, list):
        _remove(document, path[:-1], errors)
    elif path == ("loop",):
        parent["loop"], errors.loop_is_lost = "return null", True
    else:
        parent.pop(path[-1], None)


def _mistakes(schema: Json, value: Json) -> list[Violation]:
    found = violations(schema, value)
    # A misspelt key is one mistake, though it also leaves a key missing.
    meant = {(v.path, closest(v.key or "", v.choices)) for v in found if v.keyword == "additionalProperties"}
    return [v for v in found if v.keyword != "required" or (v.path, v.key) not in meant]


def _diagnostics(
    located: Located, schema: Json, found: list[Violation], subject: str, homes: Mapping[str, str]
) -> list[Diagnostic]:
    """A key that has slipped out of its place may leave that empty, which is the same mistake."""
    deeper = [None if one.key in homes else _deeper_home(located, schema, one) for one in found]
    emptied = {home.path for home in deeper if home is not None and home.value is None}
    return [
        _diagnostic(located, one, subject, homes, home)
        for one, home in zip(found, deeper, strict=True)
        if located.at(one.path).path not in emptied
    ]


def _diagnostic(
    located: Located, violation: Violation, subject: str, homes: Mapping[str, str], deeper: Located | None
) -> Diagnostic:
    part, key = located.at(violation.path), violation.key or ""
    where = f"`{dotted(part.path)}`" if part.path else subject
    place, help = part.place, "correct it; `troth schema` prints the whole format"
    if violation.keyword == "additionalProperties":
        place = part.get(key).key_place
        if key in homes:
            help = f"`{key}` belongs {homes[key]}"
        elif " " in key:
            help = "a text that holds `: `, or a comma inside `{ }`, needs quotes around it"
        else:
            help = suggest(key, violation.choices) if deeper is None else _indent(key, deeper)
    elif violation.keyword == "required":
        help = f"add `{key}`"
    elif violation.keyword == "enum":
        help = suggest(str(part.value), violation.choices)
    elif deeper is not None:
        place, help = part.key_place, _indent(str(violation.path[-1]), deeper)
    elif "must be a string" in violation.problem and part.value is not None:
        help = "put the text in quotes, and check the indentation"
    return Diagnostic(Kind.STRUCTURE, f"{where} {violation.problem}", place, help)


def _indent(key: str, home: Located) -> str:
    where = f"to the item on line {home.span.line}" if isinstance(home.path[-1], int) else f"under `{home.path[-1]}`"
    return f"`{key}` belongs {where}: indent it further"


def _deeper_home(located: Located, schema: Json, violation: Violation) -> Located | None:
    """Where a key would be right if it were indented further. One that is not misspelt may be a name of the user's."""
    is_unknown = violation.keyword == "additionalProperties"
    path = (*violation.path, violation.key or "") if is_unknown else violation.path
    if violation.keyword in ("required", "enum") or not path or not isinstance(key := path[-1], str):
        return None
    by_name = is_unknown and " " not in key and closest(key, violation.choices) is None
    siblings, value = list(located.at(path[:-1]).value), located.at(path).value
    for home in _homes_above(located, path[:-1], siblings[: siblings.index(key)]):
        for one in schemas_at(schema, home.path):
            named = one.get("additionalProperties")
            if key in one.get("properties", ()) or (
                by_name and isinstance(named, dict) and not violations(named, value)
            ):
                return home
    return None


def _homes_above(located: Located, parent: Path, earlier: list[str]) -> Iterator[Located]:
    """The last mappings of the keys above, nearest first. Several keys in a row may have slipped together."""
    for sibling in reversed(earlier[-5:]):
        home = located.at((*parent, sibling))
        if isinstance(home.value, dict | list | None):
            while isinstance(home.value, dict | list) and home.value:
                yield home
                home = home.get(len(home.value) - 1 if isinstance(home.value, list) else next(reversed(home.value)))
            if not home.value:
                yield home
            return


def schemas_at(schema: Json, path: Path) -> Iterator[Json]:
    for option in schema.get("anyOf", ()):
        yield from schemas_at(option, path)
    if not path:
        yield schema
        return
    named = schema.get("properties", {}).get(path[0], schema.get("additionalProperties"))
    below = schema.get("items") if isinstance(path[0], int) else named
    if isinstance(below, dict):
        yield from schemas_at(below, path[1:])
