"""The rules of resuming: which failures are tried again, and what may not be repeated or mixed."""

from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass, replace

from ..ir.codes import Kind
from ..ir.errors import error
from ..journal import events as ev
from ..journal.history import CallRecord, History
from ..journal.stored import restore_place
from ..journal.writer import Journal
from ..runtime.replies.recorded import require_unchanged
from ..runtime.replies.scripted import ScriptedReplies
from .prepared import Prepared

# Whether the loops still make every request of a history that was sent, unchanged.
Retraces = Callable[[History], Awaitable[bool]]

_FAILED_CALL = (Kind.SEAT_FAILED, Kind.CUT_OFF, Kind.REPLY_SHAPE, Kind.NO_ANSWER, Kind.LOOP)


@dataclass(frozen=True, kw_only=True)
class Consent:
    """What the user allows a resumed run to do, which it would otherwise refuse."""

    retry_unknown: bool = False
    allow_changed_seats: bool = False


async def reopen(prepared: Prepared, journal: Journal, consent: Consent, retraces: Retraces) -> dict[str, ev.SeatUsed]:
    """Record that the run goes on, or raise if it may not. Returns the seats that must stay as they were."""
    history = journal.history
    relied_on = {} if consent.allow_changed_seats else _relied_on(prepared, history)
    forgotten = await _failures_to_forget(history, retraces)
    if not consent.retry_unknown:
        _refuse_unknown_effects(history, set(forgotten))
    if isinstance(prepared.replies, ScriptedReplies):
        answered = (call for call in history.calls.values() for attempt in call.attempts if attempt.answer)
        prepared.replies.used = Counter(call.slot_path for call in answered)
    restarted = list(_to_restart(history.root, {*forgotten, *([""] if _gave_no_answer(history, history.root) else [])}))
    journal.record(ev.RunResumed(forgotten=forgotten, restarted=restarted, limits=prepared.budget.limits.to_json()))
    return relied_on


def _relied_on(prepared: Prepared, history: History) -> dict[str, ev.SeatUsed]:
    replied = {attempt.asked.seat for call in history.calls.values() for attempt in call.attempts if attempt.replied}
    relied_on = {name: history.seats[name] for name in replied}
    for spec in prepared.replies.seats.values():
        require_unchanged(spec, relied_on)
    for name, seat in history.started.lookup["seats"].items():
        now = prepared.project.seats.get(name)
        if seat in relied_on and now and now.name != seat:
            require_unchanged(replace(now.resolved(), name=seat), relied_on)
    return relied_on


async def _failures_to_forget(history: History, retraces: Retraces) -> list[str]:
    """Those that no request followed; and, if the run died of an earlier one, those that no request depends on."""
    certain, recorded = list(_last_failures(history, history.root)), history.run()
    if not recorded or history.cause not in _FAILED_CALL:
        return certain
    culprit = history.calls.get(recorded.diagnostics[0].call or "")
    if culprit and culprit.id in certain:
        return certain
    failed = [call for call in history.calls.values() if call.error and not _within_answer(history, call)]
    for suspects in (failed, [call for call in failed if culprit and call in culprit.lineage()]):
        forgotten = list(dict.fromkeys([*certain, *(call.id for call in suspects)]))
        if suspects and await retraces(_without(history, forgotten)):
            return forgotten
    return certain


def _last_failures(history: History, frame: CallRecord) -> Iterator[str]:
    """A frame's deliveries from a failure on, provided that no request was made after it.

    A failure that a loop caught and moved on from must stand, or its later replies would answer nothing.
    """
    if frame.finished and not _gave_no_answer(history, frame):
        return
    last_asked = max((child.queued_after for child in frame.children if child.by_loop), default=0)
    tail = frame.deliveries[last_asked:]
    forgotten = tail[next((index for index, call in enumerate(tail) if call.error), len(tail)) :]
    yield from (call.id for call in forgotten)
    for child in (*forgotten, *(child for child in frame.children if child.state in ("pending", "cancelled"))):
        yield from _last_failures(history, child)


def _gave_no_answer(history: History, call: CallRecord) -> bool:
    if call is history.root:
        return call.finished is not None and history.cause is Kind.NO_ANSWER
    return call.error is not None and call.error["code"] == Kind.NO_ANSWER.code


def _within_answer(history: History, call: CallRecord) -> bool:
    return any(one.finished and not _gave_no_answer(history, one) for one in call.lineage())


def _to_restart(call: CallRecord, forgotten: set[str]) -> Iterator[str]:
    """A declared failure begins anew, unless that would throw away a reply: a chain then tries its first seat again."""
    declared = call.error["code"] == Kind.NO_ANSWER.code if call.error else call.parent is None
    attempts = (attempt for inner in call.descendants() for attempt in inner.attempts)
    if call.id in forgotten and declared and all(attempt.answer and not attempt.replied for attempt in attempts):
        yield call.id
        return
    for child in call.children:
        yield from _to_restart(child, forgotten)


def _without(history: History, forgotten: list[str]) -> History:
    trial = deepcopy(history)
    restarted = list(_to_restart(history.root, set(forgotten)))
    trial.add(ev.RunResumed(forgotten=forgotten, restarted=restarted, limits=history.limits), history.clock)
    return trial


def _refuse_unknown_effects(history: History, forgotten: set[str]) -> None:
    for call in _unanswered(history, history.root, forgotten):
        seat = history.seats[call.attempts[-1].asked.seat]
        if seat.kind in ("command", "function"):
            message = f"call {call.id} to the {seat.kind} `{seat.seat}` was started but never answered"
            help = "check whether it had any effect, then pass --retry-unknown (`retry_unknown=True`) to run it again"
            place = restore_place(call.queued.place if call.queued else None, history.sources)
            raise error(Kind.UNKNOWN_EFFECT, message, place, help)


def _unanswered(history: History, frame: CallRecord, forgotten: set[str]) -> Iterator[CallRecord]:
    """The calls that were sent, never answered, and would be sent again."""
    stands = frame.finished and not _gave_no_answer(history, frame)
    for child in () if stands else frame.children:
        if child.state in ("pending", "cancelled") or child.id in forgotten:
            if child.attempts and child.attempts[-1].answer is None:
                yield child
            yield from _unanswered(history, child, forgotten)
