"""The recorded past of a run, which is played back before anything is sent."""

from collections import deque
from enum import Enum, auto

from msgspec.structs import astuple, replace

from ..ir.asks import Content
from ..ir.diagnostics import Diagnostic, Kind
from ..ir.errors import TrothError, error
from ..ir.slots import Schema
from ..ir.source import Span
from ..ir.values import Json, canonical
from ..journal import events as ev
from ..journal.events import StoredDiagnostic, restore_diagnostic
from ..journal.history import Attempt, CallRecord, History
from ..seats.protocol import Reply, ToolCall
from .calls import Call
from .scheduler import Scheduler, Signal


class Mode(Enum):
    """What a run does with its journal. A `RERUN` tries today's documents on the recorded replies, as a test does."""

    NEW = auto()
    RESUME = auto()
    REPLAY = auto()
    RERUN = auto()

    @property
    def sends(self) -> bool:
        return self in (Mode.NEW, Mode.RESUME)


class Playback:
    """`played_out` is set once calls may be sent. `unasked` holds the recorded calls that have not been made again."""

    def __init__(self, history: History, mode: Mode, scheduler: Scheduler) -> None:
        self.mode = mode
        self.played_out = Signal(scheduler)
        self._history = history
        self._abandoned: set[str] = set()
        self._ended: set[str] = set()
        self.unasked: set[str] = set()
        self.sent_by_first_release: set[str] = set()
        self._errors: dict[str, StoredDiagnostic] = {}
        self._order: dict[str, deque[str]] = {}
        if mode is not Mode.NEW:
            self._take_in(history)
        if mode.sends and not history.root.children:
            self.played_out.set()

    def _take_in(self, history: History) -> None:
        calls = list(history.root.descendants())
        self._abandoned = {call.id for call in calls if _abandoned(call)}
        self._ended = {call.id for call in (history.root, *calls) if call.finished or call.error}
        self.unasked = {call.id for call in calls if not any(one.id in self._abandoned for one in call.lineage()[:-1])}
        if self.mode is not Mode.RERUN and history.started.format == 1:
            self.sent_by_first_release = {call.id for call in calls}
        self._errors = {call.id: call.error for call in calls if call.error}
        self._order = {
            id: deque(child.id for child in call.deliveries if child.by_loop)
            for id, call in history.calls.items()
            if call.deliveries
        }

    def next_delivery(self, frame: str) -> str | None:
        order = self._order.get(frame)
        return order.popleft() if order else None

    def is_live(self, frame: str) -> bool:
        """Whether replies reach it in the order in which they come."""
        return self.mode is Mode.NEW or (self.played_out.is_set and not self._order.get(frame))

    def was_abandoned(self, call: str) -> bool:
        """Its loop ended without it. How far it had got by then was a race, so it is not run again."""
        return call in self._abandoned

    def is_open(self, call: str) -> bool:
        """Whether nothing that is recorded will answer it."""
        record = self._history.calls[call]
        begun = (
            record.children
            or record.ruling
            or any(attempt.replied or attempt.asked.acts for attempt in record.attempts)
        )
        return record.state == "pending" and not (begun or self.was_abandoned(call))

    def is_yet_to_leave(self, call: str) -> bool:
        """Whether a resume is to send it, and nothing that was sent for it before can have been carried out."""
        record = self._history.calls[call]
        is_asked_again = bool(record.attempts) and record.attempts[-1].asked_again
        is_open = record.state == "pending" and not (record.finished or self.reported_error(call))
        return self.mode is Mode.RESUME and is_open and (is_asked_again or not record.has_left)

    def was_sent(self, call: str) -> bool:
        """With no guard having ruled on it."""
        record = self._history.calls.get(call)
        return record is not None and bool(record.attempts) and record.ruling is None

    def saw_end_of(self, frame: str) -> bool:
        return frame in self._ended

    def verify(self, call: Call) -> None:
        """A recorded reply answers only the recorded request."""
        self.unasked.discard(call.id)
        recorded = self._history.calls.get(call.id)
        if recorded and recorded.queued and (changed := self._change(recorded.queued, call)):
            raise diverged(f"call {call.id} has another {changed} than the one recorded", call.span)

    def as_answered(self, call: Call) -> Call:
        """An answer that a loop was given is held to the schema of its day, which a later release may tighten."""
        recorded = None if self.mode is Mode.RERUN else self._history.calls.get(call.id)
        if recorded and recorded.queued and recorded.state == "delivered":
            schema = recorded.queued.schema
            if schema != (call.schema and call.schema.value):
                return replace(call, schema=None if schema is None else Schema(schema, call.span))
        return call

    def reply(self, call: str, turn: int) -> Reply | None:
        answer = attempt.answer if (attempt := self._history.calls[call].reply_at(turn)) else None
        if answer is None:
            return None
        calls = tuple(ToolCall(*call) for call in answer.tool_calls)
        return Reply(answer.reply, answer.model, answer.usage, calls, answer.echo)

    def reported_error(self, call: str) -> str | None:
        """A tool's own word that it failed. It is not called again just because the run was resumed."""
        attempts = self._history.calls[call].attempts
        last = attempts[-1] if attempts else None
        if last and last.asked.acts and last.answer and not (last.in_doubt or last.asked_again):
            return last.answer.error
        return None

    def ruling(self, call: str) -> ev.CallRuled | None:
        return None if self.mode is Mode.RERUN else self._history.calls[call].ruling

    def verdict(self, call: str, turn: int) -> Attempt | None:
        """The attempt, if its reply was accepted or rejected. That stands, whatever the rules for replies are today."""
        attempt = None if self.mode is Mode.RERUN else self._history.calls[call].reply_at(turn)
        return attempt if attempt and (attempt.accepted or attempt.rejected) else None

    def read_by_first_release(self, call: str) -> bool:
        return call in self.sent_by_first_release and self._history.calls[call].state == "delivered"

    def turns(self, call: str) -> int:
        attempts = self._history.calls[call].attempts
        return sum(attempt.replied for attempt in attempts) if attempts else 0

    def failure(self, call: str) -> Diagnostic | None:
        """An error that the loop was given, and went on from."""
        return restore_diagnostic(self._errors[call], self._history.sources) if call in self._errors else None

    def dead_end(self) -> TrothError:
        """How a run ends that may send nothing, and has not ended by itself."""
        recorded = self._history.run()
        if recorded is None:
            return error(Kind.CANCELLED, "the journal ends before its run does", None, "finish it with `troth resume`")
        if recorded.status == "ok":
            return diverged("the run makes a call that was not recorded", None)
        return TrothError(*(recorded.errors or recorded.diagnostics[:1]))

    def _change(self, recorded: ev.CallQueued, call: Call) -> str | None:
        """On the recorded documents, only what the loop decides is compared: another release may word the rest anew."""
        if recorded.hash == call.hash:
            return None
        parts: dict[str, tuple[Json, Json]] = {
            "slot": (recorded.slot, call.slot),
            "target": (recorded.target, call.target.name),
        }
        contents = zip(astuple(Content.of(recorded.request)), astuple(call.body.content()), strict=True)
        parts |= dict(zip(Content.__struct_fields__, contents, strict=True))
        if self.mode is Mode.RERUN and call.by_loop:  # The form of an approval is troth's, and has changed.
            parts["schema"] = recorded.schema, call.schema and call.schema.value
        changed = next((name for name, (then, now) in parts.items() if canonical(then) != canonical(now)), None)
        if (
            changed is None
            and self.mode is Mode.RERUN
            and call.by_loop
            and call.terms
            and not call.has_hash(recorded.hash)
        ):
            return "request"
        return changed


def _abandoned(call: CallRecord) -> bool:
    frame = call.parent
    return call.state in ("pending", "cancelled") and frame is not None and bool(frame.finished or frame.error)


def diverged(message: str, span: Span | None) -> TrothError:
    help = "a recorded reply answers only the recorded request: record the run again"
    return error(Kind.DIVERGED, message, span, help)
