"""What can happen in a run. Each class is one line of the journal; docs/journal.md describes the format.

A call's id is its path of ordinals through nested runs, such as `2.5`. The root run's id is empty.
A field that has a default may be missing from an older journal.
"""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import ClassVar, NotRequired, TypedDict

from msgspec import Struct

from ..ir.budgets import LimitsJson
from ..ir.diagnostics import BY_CODE, Diagnostic, Kind, Status
from ..ir.outcomes import ClauseJson, ClauseOutcome, Question, Usage
from ..ir.source import Source, Span
from ..ir.texts import SharedText
from ..ir.values import Json

# A path, a line, a column and a length.
Place = tuple[str, int, int, int]


class Lookup(TypedDict):
    """What names were resolved against. `seats` maps each name to the seat that it stands for."""

    paths: list[str]
    contracts: list[str]
    seats: dict[str, str]
    # The project's folder, as the other paths are written.
    root: NotRequired[str]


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


class AddedRule(TypedDict):
    """`owner` is the id of the composite's run that has it."""

    owner: str
    slot: str
    clause: str
    approver: str | None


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


FORMAT = 3
# Raise this with any change to which unbroken clauses count as `held`. Replay compares only like with like.
GRADING = 3
EVENTS: dict[str, type["Event"]] = {}


class Event(Struct):
    type: ClassVar[str]

    def __init_subclass__(cls) -> None:
        cls.type = re.sub(r"(?<=.)(?=[A-Z])", "_", cls.__name__).lower()
        EVENTS[cls.type] = cls


class RunStarted(Event, kw_only=True):
    """`trusted` lists the inputs that may name seats and documents; None means all of them.

    `files` holds the bytes of the input's files, in base64, by digest.
    `judged` is what an eval asks a judge of the run. `reuses` is the path of a journal whose replies it may reuse.
    """

    format: int = FORMAT
    run: str
    started: str
    name: str
    target: str
    input: Json
    trusted: list[str] | None = None
    lookup: Lookup
    limits: LimitsJson
    script: Json = None
    files: Mapping[str, str] | None = None
    judged: Judged | None = None
    reuses: str | None = None
    # By slot, what a Python caller asked of its replies.
    schemas: Mapping[str, Json] | None = None
    # Unlike its id, this is no other run's. The keys of its calls are made from it.
    nonce: str | None = None


class RunResumed(Event, kw_only=True):
    """The deliveries in `forgotten` were failures that are to be tried again. The calls in `restarted` begin anew.

    An error that a tool reported stands, unless its call is in `asked_again`.
    The replies in `set_aside` broke a clause.
    """

    format: int = FORMAT
    forgotten: list[str]
    restarted: Sequence[str] = ()
    asked_again: Sequence[str] = ()
    set_aside: Sequence[str] = ()
    limits: LimitsJson


class DocumentRead(Event, kw_only=True):
    """`parsed` is what the text was read as. Formats 1 and 2 lack it."""

    path: str
    text: str
    parsed: Json = None


class SeatUsed(Event, kw_only=True):
    """`code` stands for the files that define a function or a command."""

    seat: str
    kind: str
    label: str
    fingerprint: str
    free: bool
    code: str | None = None


class CompositeStarted(Event, kw_only=True):
    call: str
    composite: str


class CompositeFinished(Event, kw_only=True):
    call: str
    result: Json


class CallQueued(Event, kw_only=True):
    """`request` holds the arguments of `rlm`, and `schema` is the one that the reply must fit."""

    call: str
    slot: str
    lane: str | int | float
    target: str
    hash: str
    request: SharedText
    schema: Json
    place: Place | None
    # The turn before, in which the model asked for tools.
    continues: str | None = None
    # The model's own id for its call to a tool.
    tool_call: str | None = None


class ToolsOffered(Event, kw_only=True):
    """What a model is told of its tools, in this call and the turns that continue it; and where each one leads."""

    call: str
    tools: list[Offered]


class CallRuled(Event, kw_only=True):
    """What the guards over a call came to. They are numbered from 0; `asked` are those whose approver was.

    A resume rules again on a call that has not left, and the later ruling stands.
    """

    call: str
    asked: list[int]
    refused_by: int | None = None
    clause: str | None = None
    reason: str | None = None
    # What the caller may be told of the reason: an approver's own words.
    told: str | None = None
    # The approval that came too late.
    expired: str | None = None
    # The rules that a resume found in today's documents, which are numbered after the others.
    added: Sequence[AddedRule] = ()


class CallWaiting(Event, kw_only=True):
    """A person is wanted for this turn, since the time `at`. After the time when it `expires`, the answer is no."""

    call: str
    turn: int
    seat: str
    at: str | None = None
    expires: str | None = None


class ReplyGiven(Event, kw_only=True):
    """A person's reply, as soon as it is taken. The call may not get as far as using it."""

    call: str
    reply: Json
    by: str | None
    at: str


class EffectClaimed(Event, kw_only=True):
    """The run's effect of this `number` is about to be claimed in the store. No copy of the journal has the `token`."""

    call: str
    number: int
    token: str


class AttemptStarted(Event, kw_only=True):
    """`turn` counts the replies before this one. `message` is the prompt's last message, after any records."""

    call: str
    turn: int
    seat: str
    system: str | None
    message: SharedText
    # The tokens and cost that the budget set aside for it.
    reserved: tuple[int, float]
    # It is made for a tool, and so may have an effect, unless that is `read_only`.
    acts: bool = False
    read_only: bool = False
    # It is safe to send again.
    idempotent: bool = False


class AttemptFinished(Event, kw_only=True):
    """Each of `tool_calls` is an id, a name, the arguments and any fault in them. `echo` is the turn as received."""

    call: str
    reply: Json
    model: str | None
    usage: Usage
    error: str | None = None
    # Nobody knows whether the tool did its work.
    in_doubt: bool = False
    tool_calls: Sequence[Sequence[Json]] = ()
    echo: Json = None
    # Each is a warning's code, message and help.
    notices: Sequence[Sequence[str]] = ()
    # The seat could not be used: it was down, or limited its rate or its quota.
    outage: bool = False
    # The tokens and cost that the budget counts for it, where the seat reported none.
    estimated: tuple[int, float] | None = None
    # The tool was never reached, or said itself that it failed.
    did_nothing: bool = False
    # Who gave a person's or an approver's answer, and when.
    by: str | None = None
    at: str | None = None


class ReplyReused(Event, kw_only=True):
    """Takes the place of an attempt. `origin` is the run, call and turn that bought the reply, for this `usage`."""

    call: str
    turn: int
    seat: str
    system: str | None
    message: SharedText
    origin: str
    reply: Json
    model: str | None
    usage: Usage
    tool_calls: Sequence[Sequence[Json]] = ()
    echo: Json = None


class RunFailing(Event, kw_only=True):
    """The run will end for this cause, once so many replies have arrived. Listeners hear it; it is never stored."""

    cause: StoredDiagnostic
    awaited: int


class Text(Event, kw_only=True):
    """A piece of a reply that is being streamed. It is heard by listeners, and is never stored."""

    call: str
    attempt: int
    text: str


class ReplyAccepted(Event, kw_only=True):
    """The value that was read from a reply, so that a replay need not read it by another release's rules."""

    call: str
    turn: int
    value: Json


class ReplyRejected(Event, kw_only=True):
    call: str
    turn: int
    problem: str


class CallDelivered(Event, kw_only=True):
    call: str
    error: StoredDiagnostic | None = None


class CallCancelled(Event, kw_only=True):
    call: str


class Logged(Event, kw_only=True):
    call: str
    index: int
    text: str


class RunFinished(Event, kw_only=True):
    status: Status
    result: Json
    state: Json
    clauses: list[StoredClause]
    diagnostics: list[StoredDiagnostic]
    answers: list[Answer]
    glance: Sequence[StoredSection] = ()
    failure: Json = None
    grading: int = 1
    waiting: Sequence[Question] = ()
