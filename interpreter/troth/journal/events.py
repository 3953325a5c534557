"""What can happen in a run. Each class is one line of the journal; docs/journal.md describes the format.

A call's id is its path of ordinals through nested runs, such as `2.5`. The root run's id is empty.
A field that has a default may be missing from an older journal.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, dataclass_transform

from ..ir.codes import Status
from ..ir.limits import LimitsJson
from ..ir.outcomes import UsageJson
from ..ir.texts import Held
from ..ir.values import Json
from .stored import Answer, Lookup, Place, StoredClause, StoredDiagnostic, StoredSection

FORMAT = 2
# Raise this with any change to which unbroken clauses count as `held`. Replay compares only like with like.
GRADING = 2
EVENTS: dict[str, type["Event"]] = {}


@dataclass_transform(kw_only_default=True)
class Event:
    type: ClassVar[str]

    def __init_subclass__(cls) -> None:
        dataclass(cls, kw_only=True, eq=False, repr=False)
        cls.type = re.sub(r"(?<=.)(?=[A-Z])", "_", cls.__name__).lower()
        EVENTS[cls.type] = cls


class RunStarted(Event):
    """`trusted` lists the inputs that may name seats and documents; None means all of them."""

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


class RunResumed(Event):
    """The deliveries in `forgotten` were failures that are to be tried again. The calls in `restarted` begin anew."""

    format: int = FORMAT
    forgotten: list[str]
    restarted: Sequence[str] = ()
    limits: LimitsJson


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
    """`request` holds the arguments of `rlm`, and `schema` is the one that the reply must fit."""

    call: str
    slot: str
    lane: str | int | float
    target: str
    hash: str
    request: Held
    schema: Json
    place: Place | None


class AttemptStarted(Event):
    """`turn` counts the replies before this one. `message` is the prompt's last message, after any records."""

    call: str
    turn: int
    seat: str
    system: str | None
    message: Held
    # The tokens and cost that the budget set aside for it.
    reserved: tuple[int, float]


class AttemptFinished(Event):
    call: str
    reply: Json
    model: str | None
    usage: UsageJson
    error: str | None = None


class ReplyAccepted(Event):
    """The value that was read from a reply, so that a replay need not read it by another release's rules."""

    call: str
    turn: int
    value: Json


class ReplyRejected(Event):
    call: str
    turn: int
    problem: str


class CallDelivered(Event):
    call: str
    error: StoredDiagnostic | None = None


class CallCancelled(Event):
    call: str


class Logged(Event):
    call: str
    index: int
    text: str


class RunFinished(Event):
    status: Status
    result: Json
    state: Json
    clauses: list[StoredClause]
    diagnostics: list[StoredDiagnostic]
    answers: list[Answer]
    glance: Sequence[StoredSection] = ()
    failure: str | None = None
    grading: int = 1
