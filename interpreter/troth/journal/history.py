"""Events folded into a tree of calls: what progress, reports, resume and replay all read."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Literal, cast

from msgspec import Struct
from msgspec.structs import replace

from ..ir.asks import Content
from ..ir.budgets import LimitsJson
from ..ir.diagnostics import BY_CODE, RESUMABLE, Kind
from ..ir.options import SAID
from ..ir.outcomes import GlanceSection, Question, Run, Spending, Usage
from ..ir.source import Source
from ..ir.texts import Texts
from ..ir.values import Json, canonical, digest
from . import events as ev
from .events import Offered, StoredDiagnostic, restore_clause, restore_diagnostic

# Begins the id of a call that judges a metric of an eval.
METRIC_JUDGE = "jm"
_NO_USAGE, _REUSED = Usage(), Usage(reused=1)
# The rows of a batch share their documents, and so their digests.
_source = lru_cache(maxsize=64)(Source)


class Attempt(Struct):
    asked: ev.AttemptStarted
    seat: ev.SeatUsed
    start: float
    answer: ev.AttemptFinished | None = None
    end: float | None = None
    accepted: ev.ReplyAccepted | None = None
    rejected: str | None = None
    asked_again: bool = False
    reused: ev.ReplyReused | None = None
    # How many times the run had been resumed.
    resumes: int = 0

    @property
    def in_doubt(self) -> bool:
        """Whether it may have had an effect of which the run has no usable word."""
        return self.answer is None or (self.has_effect and (self.answer.in_doubt or self.rejected is not None))

    @property
    def has_effect(self) -> bool:
        return self.asked.acts and not self.asked.read_only

    @property
    def replied(self) -> bool:
        return self.answer is not None and self.answer.error is None


class CallRecord(Struct, eq=False):
    """A call. If its target is a composite it is also a run, with calls of its own."""

    id: str
    queued: ev.CallQueued | None = None
    parent: "CallRecord | None" = None
    start: float = 0
    # How many of its parent's calls had been delivered when this one was queued.
    queued_after: int = 0
    # How many calls of the whole run had been delivered before it was.
    delivered_after: int | None = None
    end: float | None = None
    state: Literal["pending", "delivered", "failed", "cancelled"] = "pending"
    error: StoredDiagnostic | None = None
    attempts: list[Attempt] = []
    composite: str | None = None
    finished: ev.CompositeFinished | None = None
    children: list["CallRecord"] = []
    deliveries: list["CallRecord"] = []
    logs: list[str] = []
    tools: list[Offered] | None = None
    ruling: ev.CallRuled | None = None
    # Set from when a person is wanted until one has answered.
    waits: ev.CallWaiting | None = None
    given: ev.ReplyGiven | None = None
    # The claim for its next attempt.
    claim: ev.EffectClaimed | None = None
    # Attempts whose reply broke a clause, and was asked for again.
    set_aside: list[Attempt] = []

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

    def set_once(self, name: Literal["waits", "composite", "finished"], value: object) -> bool:
        if is_new := getattr(self, name) is None:
            setattr(self, name, value)
        return is_new

    @property
    def has_left(self) -> bool:
        """Whether anything was sent for it that may have been carried out."""
        attempts = (one for call in (self, *self.descendants()) for one in call.attempts)
        return any(not (one.answer and one.answer.did_nothing) for one in attempts)

    @property
    def is_open(self) -> bool:
        """Whether a person has yet to answer it."""
        return self.waits is not None and self.given is None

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
    """`format` is that of the latest line. `texts` holds the requests. It has `acted` once it risks an effect."""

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
        self.begun = self.acted = False
        self.clock = 0.0
        self.delivered = self.effects = self.resumes = 0
        self.spending = Spending()
        self._billed = _NO_USAGE
        self._unanswered = 0

    @property
    def usage(self) -> Usage:
        """What an unanswered attempt cost is unknown, unless its seat is free."""
        usage = self._billed + Usage(cost=None, unpriced_calls=self._unanswered) if self._unanswered else self._billed
        return usage if usage.calls == self.spending.calls else replace(usage, calls=self.spending.calls)

    @property
    def worth(self) -> Usage:
        """Its usage, had it bought the replies that it reused."""
        attempts = (one for call in self.calls.values() for one in call.attempts) if self._billed.reused else ()
        return sum((replace(one.reused.usage, calls=1) for one in attempts if one.reused), self.usage)

    @property
    def outage(self) -> Attempt | None:
        """The last attempt of a call that failed since its seat was out, unless that request was answered later."""
        calls = [(one.queued.request.key, one) for one in self.calls.values() if one.queued]
        answered = {request: call.start for request, call in calls if call.state == "delivered"}
        for request, call in calls:
            last = call.attempts[-1] if call.attempts else None
            is_abandoned = call.state == "cancelled" and call.parent and call.parent.finished
            if (
                last
                and last.answer
                and last.answer.outage
                and not is_abandoned
                and answered.get(request, -1) < last.start
            ):
                return last
        return None

    @property
    def nonce(self) -> str:
        started = self.started
        return started.nonce or digest(canonical([started.run, started.started, started.target, started.input]))

    def key_of(self, call: str) -> str:
        """The same in every resume and copy of the run, and in no other run."""
        return digest(f"{self.nonce} {call}")

    @property
    def is_strict(self) -> bool:
        """A run that began before format 3 goes on as it began: a schema's `format` is only a remark, and so on."""
        return self.started.format >= 3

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

    def run(self, *, with_clauses: bool = True) -> Run | None:
        """The run as it was recorded, if it came to an end."""
        if (ending := self.ending) is None:
            return None
        return Run(
            id=self.started.run,
            status=ending.status,
            result=ending.result,
            state=ending.state,
            clauses=tuple(restore_clause(clause, self.sources) for clause in ending.clauses) if with_clauses else (),
            usage=self.usage,
            diagnostics=tuple(restore_diagnostic(found, self.sources) for found in ending.diagnostics),
            glance=tuple(GlanceSection(**section) for section in ending.glance),
            failure=ending.failure,
            waiting=list(ending.waiting),
        )

    def add(self, event: ev.Event, time: float) -> bool:
        """Whether it is news. A resumed run retraces the events that it has."""
        if is_new := _FOLDS[type(event)](self, event, time) is not False:
            self.clock = time
        return is_new

    # One for each kind of event. It gives False for one that is known already.

    def _on_call_queued(self, event: ev.CallQueued, time: float) -> bool:
        if is_new := event.call not in self.calls:
            parent = self.calls[event.call.rpartition(".")[0]]
            self.calls[event.call] = call = CallRecord(event.call, event, parent, time, len(parent.deliveries))
            parent.children.append(call)
        return is_new

    def _on_attempt_started(self, event: ev.AttemptStarted, time: float) -> None:
        call = self.calls[event.call]
        call.attempts.append(Attempt(event, self.seats[event.seat], time, resumes=self.resumes))
        call.claim = None
        (tokens, cost), spent = event.reserved, self.spending
        self.spending = Spending(spent.calls + 1, spent.tokens + tokens, spent.cost + cost)
        self.acted |= event.acts and not event.read_only
        self._unanswered += not self.seats[event.seat].free

    def _on_attempt_finished(self, event: ev.AttemptFinished, time: float) -> None:
        call = self.calls[event.call]
        attempt = call.attempts[-1]
        attempt.answer, attempt.end, call.waits, call.given = event, time, None, None
        self._billed = event.usage if self._billed is _NO_USAGE else self._billed + event.usage
        if event.estimated:
            self.spending = self.spending.minus(Spending(0, *attempt.asked.reserved)).plus(
                Spending(0, *event.estimated)
            )
        else:
            self.spending = self.spending.settled(*attempt.asked.reserved, event.usage)
        self._unanswered -= not attempt.seat.free

    def _on_reply_reused(self, event: ev.ReplyReused, time: float) -> None:
        id, seat = event.call, self.seats[event.seat]
        asked = ev.AttemptStarted(
            call=id, turn=event.turn, seat=event.seat, system=event.system, message=event.message, reserved=(0, 0)
        )
        answer = ev.AttemptFinished(
            call=id, reply=event.reply, model=event.model, usage=_REUSED, tool_calls=event.tool_calls, echo=event.echo
        )
        self.calls[id].attempts.append(Attempt(asked, seat, time, answer, time, reused=event, resumes=self.resumes))
        self._billed = replace(self._billed, reused=self._billed.reused + 1)

    def _on_call_delivered(self, event: ev.CallDelivered, time: float) -> bool:
        call = self.calls[event.call]
        if call.parent is None:
            raise ValueError("the root is not a call")
        if is_new := call.state == "pending":
            call.state, call.error, call.end = "failed" if event.error else "delivered", event.error, time
            call.parent.deliveries.append(call)
            call.delivered_after, self.delivered = self.delivered, self.delivered + 1
        return is_new

    def _on_call_cancelled(self, event: ev.CallCancelled, time: float) -> bool:
        if is_new := (call := self.calls[event.call]).state == "pending":
            call.state, call.end = "cancelled", time
        return is_new

    def _on_reply_accepted(self, event: ev.ReplyAccepted, time: float) -> None:
        self._reply(event.call, event.turn).accepted = event

    def _on_reply_rejected(self, event: ev.ReplyRejected, time: float) -> None:
        self._reply(event.call, event.turn).rejected = event.problem

    def _on_tools_offered(self, event: ev.ToolsOffered, time: float) -> None:
        self.calls[event.call].tools = event.tools

    def _on_call_ruled(self, event: ev.CallRuled, time: float) -> bool:
        is_new, self.calls[event.call].ruling = self.calls[event.call].ruling != event, event
        if late := self.calls.get(event.expired) if event.expired else None:
            for call in (late, *late.descendants()):
                call.waits = call.given = None
        return is_new

    def _on_reply_given(self, event: ev.ReplyGiven, time: float) -> None:
        self.calls[event.call].given = event

    def _on_effect_claimed(self, event: ev.EffectClaimed, time: float) -> None:
        self.calls[event.call].claim, self.effects = event, event.number

    def _on_call_waiting(self, event: ev.CallWaiting, time: float) -> bool:
        return self.calls[event.call].set_once("waits", event)

    def _on_composite_started(self, event: ev.CompositeStarted, time: float) -> bool:
        return self.calls[event.call].set_once("composite", event.composite)

    def _on_composite_finished(self, event: ev.CompositeFinished, time: float) -> bool:
        return self.calls[event.call].set_once("finished", event)

    def _on_logged(self, event: ev.Logged, time: float) -> bool:
        if is_new := event.index >= len(logs := self.calls[event.call].logs):
            logs.append(event.text)
        return is_new

    def _on_document_read(self, event: ev.DocumentRead, time: float) -> bool:
        if is_new := event.path not in self.sources:
            self.sources[event.path], self.parsed[event.path] = _source(event.path, event.text), event.parsed
        return is_new

    def _on_seat_used(self, event: ev.SeatUsed, time: float) -> bool:
        known = self.seats.get(event.seat)
        if is_new := known is None or (known.fingerprint, known.code) != (event.fingerprint, event.code):
            self.seats[event.seat] = event
        return is_new

    def _on_run_started(self, event: ev.RunStarted, time: float) -> None:
        self.started, self.limits, self.format, self.begun = event, event.limits, event.format, True

    def _on_run_resumed(self, event: ev.RunResumed, time: float) -> None:
        self.ending, self.limits, self.format = None, event.limits, event.format
        self.resumes += 1
        for id in event.set_aside:
            self._set_aside(self.calls[id])
        self._reopen(set(event.forgotten))
        for id in event.asked_again:
            self.calls[id].attempts[-1].asked_again = True
        for id in event.restarted:
            self._restart(self.calls[id])

    def _on_run_finished(self, event: ev.RunFinished, time: float) -> None:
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


_FOLDS = {
    kind: getattr(History, f"_on_{name}") for name, kind in ev.EVENTS.items() if kind not in (ev.Text, ev.RunFailing)
}
