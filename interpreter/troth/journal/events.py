"""What can happen in a run. Each class is one line of the journal; docs/journal.md describes the format.

A call's id is its path of ordinals through nested runs, such as `2.5`. The root run's id is empty.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, dataclass_transform

from ..ir.codes import BY_CODE, Kind
from ..ir.diagnostics import Diagnostic
from ..ir.outcomes import ClauseOutcome
from ..ir.source import Source, Span
from ..ir.values import Json

FORMAT = 1
EVENTS: dict[str, type["Event"]] = {}


@dataclass_transform(kw_only_default=True)
class Event:
    type: ClassVar[str]

    def __init_subclass__(cls) -> None:
        dataclass(cls, kw_only=True, eq=False, repr=False)
        cls.type = re.sub(r"(?<=.)(?=[A-Z])", "_", cls.__name__).lower()
        EVENTS[cls.type] = cls


class RunStarted(Event):
    """`lookup` is what names were resolved against: search paths, sidecars and the names of seats."""

    format: int = FORMAT
    run: str
    started: str
    name: str
    target: str
    input: Json
    lookup: Json
    limits: Json
    script: Json = None


class RunResumed(Event):
    """The deliveries in `forgotten` no longer stand: they were failures that are to be tried again."""

    forgotten: list[str]
    limits: Json


class DocumentRead(Event):
    path: str
    text: str


class SeatUsed(Event):
    seat: str
    kind: str
    label: str
    fingerprint: str
    free: bool


class CompositeStarted(Event):
    call: str
    composite: str


class CompositeFinished(Event):
    call: str
    result: Json


class CallQueued(Event):
    call: str
    slot: str
    lane: str | int | float
    target: str
    hash: str
    brief: str | None
    records: Json
    input: Json
    schema: Json
    place: Json


class AttemptStarted(Event):
    """`turn` counts the replies before this one. `message` is the prompt's last message, after any records."""

    call: str
    turn: int
    seat: str
    system: str | None
    message: str
    # The tokens and cost that the budget set aside for it.
    reserved: Json


class AttemptFinished(Event):
    call: str
    reply: Json
    model: str | None
    usage: Json
    error: str | None = None


class ReplyRejected(Event):
    call: str
    turn: int
    problem: str


class CallDelivered(Event):
    call: str
    error: Json = None


class CallCancelled(Event):
    call: str


class Logged(Event):
    call: str
    index: int
    text: str


class RunFinished(Event):
    status: str
    result: Json
    state: Json
    clauses: Json
    diagnostics: Json
    answers: Json
    glance: Json = None
    failure: str | None = None


def store_place(span: Span | None) -> Json:
    return span and [span.source.path, span.line, span.column, span.length]


def restore_place(place: Json, sources: Mapping[str, Source]) -> Span | None:
    return Span(sources.get(place[0]) or Source(place[0], ""), *place[1:]) if place else None


def store_diagnostic(diagnostic: Diagnostic) -> Json:
    stored = {key: getattr(diagnostic, key) for key in ("code", "message", "help", "notes", "call")}
    return stored | {"place": store_place(diagnostic.span)}


def restore_diagnostic(stored: Json, sources: Mapping[str, Source]) -> Diagnostic:
    kind, span = BY_CODE.get(stored["code"], Kind.JOURNAL), restore_place(stored["place"], sources)
    return Diagnostic(kind, stored["message"], span, stored["help"], tuple(stored["notes"]), stored["call"])


def store_clause(clause: ClauseOutcome) -> Json:
    return clause.to_json() | {"call": clause.call, "place": store_place(clause.span)}


def restore_clause(stored: Json, sources: Mapping[str, Source]) -> ClauseOutcome:
    plain = {key: stored[key] for key in ("composite", "section", "text", "outcome", "call")}
    return ClauseOutcome(**plain, evidence=tuple(stored["evidence"]), span=restore_place(stored["place"], sources))
