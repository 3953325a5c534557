"""Events folded into a tree of calls: what progress, reports, resume and replay all read."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Literal, cast

from ..ir.asks import Content
from ..ir.budgets import LimitsJson
from ..ir.codes import BY_CODE, RESUMABLE, Kind
from ..ir.options import SAID
from ..ir.outcomes import GlanceSection, Question, Run, Spending, Usage
from ..ir.source import Source
from ..ir.texts import Texts
from ..ir.values import Json
from . import events as ev
from .stored import Offered, StoredDiagnostic, restore_clause, restore_diagnostic

# Begins the id of a call that judges a metric of an eval.
METRIC_JUDGE = "jm"


@dataclass(slots=True)
class Attempt:
    asked: ev.AttemptStarted
    start: float
    answer: ev.AttemptFinished | None = None
    end: float | None = None
    accepted: ev.ReplyAccepted | None = None
    rejected: str | None = None
    asked_again: bool = False

    @property
    def in_doubt(self) -> bool:
        """Whether it may have had an effect of which the run has no usable word."""
        return self.answer is None or (self.asked.acts and (self.answer.in_doubt or self.rejected is not None))

    @property
    def replied(self) -> bool:
        return self.answer is not None and self.answer.error is None


@dataclass(slots=True, eq=False)
class CallRecord:
    """A call. If its target is a composite it is also a run, with calls of its own."""

    id: str
    queued: ev.CallQueued | None = None
    parent: "CallRecord | None" = None
    start: float = 0
    end: float | None = None
    state: Literal["pending", "delivered", "failed", "cancelled"] = "pending"
    error: StoredDiagnostic | None = None
    attempts: list[Attempt] = field(default_factory=list)
    composite: str | None = None
    finished: ev.CompositeFinished | None = None
    children: list["CallRecord"] = field(default_factory=list)
    deliveries: list["CallRecord"] = field(default_factory=list)
    # How many of its parent's calls had been delivered when this one was queued.
    queued_after: int = 0
    logs: list[str] = field(default_factory=list)
    tools: list[Offered] | None = None
    ruling: ev.CallRuled | None = None
    # Set from when a person is wanted until one has answered.
    waits: ev.CallWaiting | None = None
    # Attempts whose reply broke a clause, and was asked for again.
    set_aside: list[Attempt] = field(default_factory=list)

    @property
    def by_loop(self) -> bool:
        """Rather than to judge a clause, whose ids end like `j1`; or to approve a call, like `a3`."""
        return self.id.rpartition(".")[2].isdigit()

    @property
    def judges(self) -> bool:
        return self.id.rpartition(".")[2].startswith("j")

    @property
    def refused(self) -> bool:
        return self.ruling is not None and self.ruling.refused_by is not None

    @property
    def slot_path(self) -> str:
        """Such as `measurement/probe`."""
        if self.queued and self.judges:
            return self.queued.slot
        return "/".join(call.queued.slot for call in self.lineage() if call.queued)

    def reply_at(self, turn: int) -> Attempt | None:
        """The attempt that brought the reply of a turn."""
        return next((attempt for attempt in self.attempts if attempt.asked.turn == turn and attempt.replied), None)

    def question(self) -> Question:
        """What a person is shown of it."""
        assert self.queued
        content = Content.of(self.queued.request)
        more = {name: getattr(content, name) for name in ("input", *SAID)}
        more["problem"] = self.attempts[-1].rejected if self.attempts else None
        shown = {"call": self.id, "slot": self.queued.slot, "brief": content.brief, "records": content.records}
        shown["schema"] = self.queued.schema
        return cast(Question, shown | {key: part for key, part in more.items() if part})

    def made_after(self) -> list["CallRecord"]:
        """The calls that its caller made once it had this one's answer."""
        if self.parent is None or self not in self.parent.deliveries:
            return []
        place = self.parent.deliveries.index(self)
        return [call for call in self.parent.children if call.queued_after > place]

    def lineage(self) -> list["CallRecord"]:
        return [*self.parent.lineage(), self] if self.parent else [self]

    def descendants(self) -> Iterator["CallRecord"]:
        for child in self.children:
            yield child
            yield from child.descendants()


class History:
    """`format` is that of the latest line. `texts` holds the requests."""

    started: ev.RunStarted

    def __init__(self) -> None:
        self.root = CallRecord("")
        self.calls = {"": self.root}
        self.sources: dict[str, Source] = {}
        self.parsed: dict[str, Json] = {}
        self.seats: dict[str, ev.SeatUsed] = {}
        self.texts = Texts()
        self.format = ev.FORMAT
        self.limits: LimitsJson = {}
        self.ending: ev.RunFinished | None = None
        self.clock = 0.0
        self.delivered = 0
        self.spending = Spending()
        self._billed = Usage()
        self._unanswered = 0

    @property
    def usage(self) -> Usage:
        """What an unanswered attempt cost is unknown, unless its seat is free."""
        usage = self._billed + Usage(cost=None, unpriced_calls=self._unanswered) if self._unanswered else self._billed
        return usage if usage.calls == self.spending.calls else replace(usage, calls=self.spending.calls)

    @property
    def acted(self) -> bool:
        """Whether a tool has been called."""
        return any(attempt.asked.acts for call in self.calls.values() for attempt in call.attempts)

    @property
    def is_strict(self) -> bool:
        """A run that began before format 3 goes on as it began: a schema's `format` is only a remark, and so on."""
        return self.started.format >= 3

    @property
    def begun(self) -> bool:
        return hasattr(self, "started")

    @property
    def cause(self) -> Kind | None:
        """What ended the run, unless it is `ok` or has not ended."""
        return BY_CODE.get(self.ending.diagnostics[0]["code"]) if self.ending and self.ending.status != "ok" else None

    @property
    def has_failed_call(self) -> bool:
        return any(call.error and call.attempts for call in self.calls.values())

    @property
    def resumable(self) -> bool:
        """A loop that throws may only be passing on the failure of a call."""
        passed_on = self.cause is Kind.LOOP and any(call.error for call in self.calls.values())
        if self.cause is Kind.NO_ANSWER:  # The same replies would give the same failure.
            return self.has_failed_call
        return self.cause in RESUMABLE or passed_on or self.bad_reply is not None

    @property
    def bad_reply(self) -> CallRecord | None:
        """The call whose reply broke a clause, if a model gave it and nothing has been sent on the strength of it."""
        for id in filter(None, (found.get("reply") for found in (self.ending.diagnostics if self.ending else ()))):
            call = self.calls[id]
            if not (call.queued and call.attempts and all(one.by_loop for one in call.lineage()[1:])):
                continue
            asked = call.attempts[-1].asked
            is_model = not asked.acts and self.seats[asked.seat].kind != "human"
            later = (one for holder in call.lineage() for one in holder.made_after() if not one.judges)
            sent = any(inner.attempts for one in later for inner in (one, *one.descendants()))
            if is_model and Content.of(call.queued.request).tool is None and not sent:
                return call
        return None

    def run(self) -> Run | None:
        """The run as it was recorded, if it came to an end."""
        if (ending := self.ending) is None:
            return None
        return Run(
            id=self.started.run,
            status=ending.status,
            result=ending.result,
            state=ending.state,
            clauses=tuple(restore_clause(clause, self.sources) for clause in ending.clauses),
            usage=self.usage,
            diagnostics=tuple(restore_diagnostic(found, self.sources) for found in ending.diagnostics),
            glance=tuple(GlanceSection(**section) for section in ending.glance),
            failure=ending.failure,
            waiting=list(ending.waiting),
        )

    def knows(self, event: ev.Event) -> bool:
        """Whether a resumed run is only retracing this event."""
        match event:
            case ev.CallQueued():
                return event.call in self.calls
            case ev.CallDelivered() | ev.CallCancelled():
                return self.calls[event.call].state != "pending"
            case ev.CompositeStarted():
                return self.calls[event.call].composite is not None
            case ev.CompositeFinished():
                return self.calls[event.call].finished is not None
            case ev.CallRuled():
                return self.calls[event.call].ruling is not None
            case ev.CallWaiting():
                return self.calls[event.call].waits is not None
            case ev.Logged():
                return event.index < len(self.calls[event.call].logs)
            case ev.DocumentRead():
                return event.path in self.sources
            case ev.SeatUsed():
                return event.seat in self.seats and self.seats[event.seat].fingerprint == event.fingerprint
        return False

    def add(self, event: ev.Event, time: float) -> None:
        self.clock = time
        match event:
            case ev.CallQueued():
                parent = self.calls[event.call.rpartition(".")[0]]
                call = CallRecord(event.call, event, parent, time, queued_after=len(parent.deliveries))
                parent.children.append(call)
                self.calls[call.id] = call
            case ev.AttemptStarted():
                self.calls[event.call].attempts.append(Attempt(event, time))
                self.spending = self.spending.plus(Spending(1, *event.reserved))
                self._unanswered += not self.seats[event.seat].free
            case ev.AttemptFinished():
                call = self.calls[event.call]
                attempt = call.attempts[-1]
                attempt.answer, attempt.end, call.waits = event, time, None
                usage = Usage(**event.usage)
                self._billed += usage
                reserved = Spending(0, *attempt.asked.reserved)
                self.spending = self.spending.minus(reserved).plus(reserved.settled(usage))
                self._unanswered -= not self.seats[attempt.asked.seat].free
            case ev.CallDelivered():
                call = self.calls[event.call]
                call.state, call.error, call.end = "failed" if event.error else "delivered", event.error, time
                if call.parent is None:
                    raise ValueError("the root is not a call")
                call.parent.deliveries.append(call)
                self.delivered += 1
            case ev.ReplyAccepted():
                self._reply(event.call, event.turn).accepted = event
            case ev.ReplyRejected():
                self._reply(event.call, event.turn).rejected = event.problem
            case ev.ToolsOffered():
                self.calls[event.call].tools = event.tools
            case ev.CallRuled():
                self.calls[event.call].ruling = event
            case ev.CallWaiting():
                self.calls[event.call].waits = event
            case ev.CallCancelled():
                self.calls[event.call].state, self.calls[event.call].end = "cancelled", time
            case ev.CompositeStarted():
                self.calls[event.call].composite = event.composite
            case ev.CompositeFinished():
                self.calls[event.call].finished = event
            case ev.Logged():
                self.calls[event.call].logs.append(event.text)
            case ev.DocumentRead():
                self.sources[event.path] = Source(event.path, event.text)
                self.parsed[event.path] = event.parsed
            case ev.SeatUsed():
                self.seats[event.seat] = event
            case ev.RunStarted():
                self.started, self.limits, self.format = event, event.limits, event.format
            case ev.RunResumed():
                self.ending, self.limits, self.format = None, event.limits, event.format
                for id in event.set_aside:
                    self._set_aside(self.calls[id])
                self._reopen(set(event.forgotten))
                for id in event.asked_again:
                    self.calls[id].attempts[-1].asked_again = True
                for id in event.restarted:
                    self._restart(self.calls[id])
            case ev.RunFinished():
                self.ending = event

    def _reply(self, call: str, turn: int) -> Attempt:
        if attempt := self.calls[call].reply_at(turn):
            return attempt
        raise LookupError(turn)

    def _reopen(self, forgotten: set[str]) -> None:
        for call in self.calls.values():
            call.deliveries = [child for child in call.deliveries if child.id not in forgotten]
            if call.id in forgotten or call is self.root:
                call.finished = None
            if call.id in forgotten or call.state == "cancelled":
                call.state, call.error, call.end = "pending", None, None

    def _set_aside(self, call: CallRecord) -> None:
        call.set_aside, call.attempts = call.set_aside + call.attempts, []
        for holder in call.lineage():
            if later := set(holder.made_after()):
                assert holder.parent
                holder.parent.children = [one for one in holder.parent.children if one not in later]
                holder.parent.deliveries = [one for one in holder.parent.deliveries if one not in later]
                for gone in (inner for one in later for inner in (one, *one.descendants())):
                    del self.calls[gone.id]

    def _restart(self, frame: CallRecord) -> None:
        """What its calls spent stays counted."""
        for call in frame.descendants():
            del self.calls[call.id]
        frame.children, frame.deliveries, frame.attempts, frame.logs = [], [], [], []
