"""The recorded past of a resumed or replayed run, which is played back before anything is bought."""

import asyncio
from collections import deque
from collections.abc import Iterator

from ..ir.codes import Kind
from ..ir.diagnostics import Diagnostic, TrothError, error
from ..ir.outcomes import Usage
from ..ir.source import Span
from ..journal import events as ev
from ..journal.history import CallRecord, History
from ..seats.protocol import Reply


class Recording:
    """`final` means that nothing may be bought even afterwards. `played_out` is set when nothing more replays."""

    def __init__(self, history: History, *, final: bool = False) -> None:
        self.final = final
        self.played_out = asyncio.Event()
        self.history = history
        self.unasked = dict.fromkeys(history.calls.keys() - {""})
        self._order = {
            id: deque(child.id for child in call.deliveries if child.by_loop) for id, call in history.calls.items()
        }
        self._errors = {id: call.error for id, call in history.calls.items() if call.error}
        if not final and not self.unasked:
            self.played_out.set()

    def next_delivery(self, frame: str) -> str | None:
        order = self._order.get(frame)
        return order.popleft() if order else None

    def verify(self, queued: ev.CallQueued, span: Span) -> None:
        self.unasked.pop(queued.call, None)
        recorded = self.history.calls.get(queued.call)
        if recorded and recorded.queued and recorded.queued.hash != queued.hash:
            parts = ("slot", "target", "brief", "records", "input", "schema")
            changed = next(
                (part for part in parts if getattr(recorded.queued, part) != getattr(queued, part)), "request"
            )
            raise diverged(f"call {queued.call} has another {changed} than the one recorded", span)

    def reply(self, call: str, turn: int) -> Reply | None:
        for attempt in self.history.calls[call].attempts:
            if attempt.asked.turn == turn and attempt.answer and attempt.replied:
                return Reply(attempt.answer.reply, attempt.answer.model, Usage(**attempt.answer.usage))
        return None

    def turns(self, call: str) -> int:
        return sum(attempt.replied for attempt in self.history.calls[call].attempts)

    def failure(self, call: str) -> Diagnostic | None:
        """An error that the loop was given, and went on from."""
        return ev.restore_diagnostic(self._errors[call], self.history.sources) if call in self._errors else None

    def dead_end(self) -> TrothError:
        """How a final recording ends, when its run has not ended by itself."""
        recorded = self.history.run()
        if recorded is None:
            return error(Kind.CANCELLED, "the journal ends before its run does", None, "finish it with `troth resume`")
        if recorded.status == "ok":
            return diverged("the run makes a call that was not recorded", None)
        return TrothError(*(found for found in recorded.diagnostics if found.severity == "error"))


def diverged(message: str, span: Span | None) -> TrothError:
    return error(
        Kind.DIVERGED, message, span, "a recorded reply answers only the recorded request: record the run again"
    )


def failures_to_retry(frame: CallRecord) -> Iterator[str]:
    """The deliveries to forget on resume: from a failure on, provided that no request was made after it.

    A failure that a loop caught and moved on from must stand, or its later replies would answer nothing.
    """
    if frame.finished:
        return
    last_asked = max((child.queued_after for child in frame.children if child.by_loop), default=0)
    tail = frame.deliveries[last_asked:]
    forgotten = tail[next((index for index, call in enumerate(tail) if call.error), len(tail)) :]
    yield from (call.id for call in forgotten)
    for child in (*forgotten, *(child for child in frame.children if child.state in ("pending", "cancelled"))):
        yield from failures_to_retry(child)


def unanswered(frame: CallRecord, forgotten: set[str]) -> Iterator[CallRecord]:
    """The calls that were sent, never answered, and would be sent again."""
    for child in () if frame.finished else frame.children:
        if child.state in ("pending", "cancelled") or child.id in forgotten:
            if child.attempts and child.attempts[-1].answer is None:
                yield child
            yield from unanswered(child, forgotten)
