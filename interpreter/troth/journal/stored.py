"""Places, diagnostics and clause outcomes as a journal stores them."""

from collections.abc import Mapping
from functools import lru_cache
from typing import NotRequired, TypedDict

from ..ir.codes import BY_CODE, Kind
from ..ir.diagnostics import Diagnostic
from ..ir.outcomes import ClauseJson, ClauseOutcome
from ..ir.source import Source, Span
from ..ir.values import Json

# A path, a line, a column and a length.
Place = tuple[str, int, int, int]


class Lookup(TypedDict):
    """What names were resolved against. `seats` maps each name to the seat that it stands for."""

    paths: list[str]
    contracts: list[str]
    seats: dict[str, str]


class Judged(TypedDict):
    statements: list[str]
    data: dict[str, Json]


class Offered(TypedDict):
    """A tool, by the name that a model calls it. `tool` is the name that its target is called under."""

    name: str
    description: str
    parameters: Json
    slot: str
    index: int
    tool: str


class StoredDiagnostic(TypedDict):
    code: str
    message: str
    help: str | None
    notes: list[str]
    call: str | None
    place: Place | None
    reply: NotRequired[str]


class StoredClause(ClauseJson):
    call: str | None
    place: Place | None


class Answer(TypedDict):
    """The value of an expression asked of a finished run. `why_not` is empty only if that is `true`."""

    value: Json
    threw: bool
    why_not: list[str]


class StoredSection(TypedDict):
    title: str
    rows: tuple[tuple[str, str], ...]
    said_by: tuple[str, ...]


def store_place(span: Span | None) -> Place | None:
    return (span.source.path, span.line, span.column, span.length) if span else None


def restore_place(place: Place | None, sources: Mapping[str, Source]) -> Span | None:
    return Span(sources.get(place[0]) or Source(place[0], ""), *place[1:]) if place else None


def store_diagnostic(found: Diagnostic) -> StoredDiagnostic:
    stored: StoredDiagnostic = {
        "code": found.code,
        "message": found.message,
        "help": found.help,
        "notes": list(found.notes),
        "call": found.call,
        "place": store_place(found.span),
    }
    return {**stored, "reply": found.reply} if found.reply else stored


def restore_diagnostic(stored: StoredDiagnostic, sources: Mapping[str, Source]) -> Diagnostic:
    kind, span = BY_CODE.get(stored["code"], Kind.JOURNAL), restore_place(stored["place"], sources)
    return Diagnostic(kind, stored["message"], span, stored["help"], tuple(stored["notes"]), stored["call"])


@lru_cache(maxsize=256)
def store_clause(clause: ClauseOutcome) -> StoredClause:
    """The rows of a batch mostly end with the very same ones."""
    return {**clause.to_json(), "call": clause.call, "place": store_place(clause.span)}


def restore_clause(stored: StoredClause, sources: Mapping[str, Source]) -> ClauseOutcome:
    return ClauseOutcome(
        composite=stored["composite"],
        section=stored["section"],
        text=stored["text"],
        outcome=stored["outcome"],
        evidence=tuple(stored["evidence"]),
        proved=stored["proved"],
        call=stored["call"],
        span=restore_place(stored["place"], sources),
    )
