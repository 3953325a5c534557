"""The rules of resuming: which failures are tried again, and what may not be repeated or mixed."""

import getpass
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from itertools import dropwhile

from msgspec import Struct
from msgspec.structs import replace

from ..ir.asks import Content
from ..ir.diagnostics import Diagnostic, Kind
from ..ir.errors import Faults, error
from ..ir.slots import Schema
from ..ir.source import Source, Span
from ..ir.values import Json, preview
from ..ir.wording import excerpt, listed, suggest
from ..journal import events as ev
from ..journal.events import restore_place
from ..journal.files import Journal, in_iso
from ..journal.history import CallRecord, History
from ..runtime.replies.recorded import require_unchanged
from ..runtime.replies.scripted import ScriptedReplies
from ..sandbox.client import Sandbox
from .program import Prepared

# Whether the loops still make every request of a history that was sent, unchanged.
Retraces = Callable[[History], Awaitable[bool]]

_FAILED_CALL = (Kind.SEAT_FAILED, Kind.CUT_OFF, Kind.REPLY_SHAPE, Kind.NO_ANSWER, Kind.LOOP)


class ResumeOptions(Struct, frozen=True, kw_only=True):
    """What the user allows a resumed run to do, which it would otherwise refuse."""

    retry_unknown: bool = False
    allow_changed_seats: bool = False
    # People's answers, each under a call's id or a slot's name.
    replies: Mapping[str, Json] = {}
    # Who gives them, and when, if not now.
    by: str | None = None
    at: float | None = None


def login() -> str | None:
    """Who is at this terminal."""
    with suppress(KeyError, OSError):
        return getpass.getuser()
    return None


class Reopened(Struct, frozen=True):
    """The seats that must stay as they were, and people's answers by call."""

    relied_on: Mapping[str, ev.SeatUsed] = {}
    answers: Mapping[str, ev.ReplyGiven] = {}
    cleared: Mapping[str, int] = {}


async def reopen(
    prepared: Prepared, journal: Journal, options: ResumeOptions, retraces: Retraces, sandbox: Sandbox
) -> Reopened:
    """Record that the run goes on, or raise if it may not."""
    history = journal.history
    relied_on = {} if options.allow_changed_seats else _relied_on(prepared, history)
    bad = history.bad_reply
    forgotten = list(_delivered_from(bad)) if bad else await _failures_to_forget(history, retraces)
    unanswered = list(_unanswered(history, history.root, set(forgotten)))
    in_doubt = [call for call in unanswered if _may_have_acted(call) or call.attempts[-1].has_effect]
    answers = await placed_answers(sandbox, history, options.replies, in_doubt)
    if not options.retry_unknown:
        _refuse_unknown_effects(
            history, [call for call in in_doubt if _may_have_acted(call) and call.id not in answers and not call.given]
        )
    if isinstance(prepared.replies, ScriptedReplies):
        answered = (call for call in history.calls.values() for one in (*call.set_aside, *call.attempts) if one.answer)
        prepared.replies.used = Counter(call.slot_path for call in answered)
    may_restart = set(forgotten)
    if _gave_no_answer(history, history.root):
        may_restart.add(history.root.id)
    journal.record(
        ev.RunResumed(
            forgotten=forgotten,
            restarted=list(_to_restart(history.root, may_restart)),
            asked_again=_tools_to_ask_again(history, forgotten),
            set_aside=[bad.id] if bad else [],
            limits=prepared.budget.limits.to_json(),
        )
    )
    for id in filter(history.calls.get, answers):  # One that was restarted is gone.
        journal.record(ev.ReplyGiven(call=id, reply=answers[id], by=options.by, at=in_iso(options.at or time.time())))
    await journal.flush(for_effect=bool(answers))
    cleared = {call.id: len(call.attempts) for call in in_doubt if options.retry_unknown}
    return Reopened(relied_on, {id: call.given for id, call in history.calls.items() if call.given}, cleared)


def _delivered_from(call: CallRecord) -> Iterator[str]:
    """Its delivery and those after it; and the same for each composite that it has made fail."""
    for one in call.lineage():
        if one.parent and one in (deliveries := one.parent.deliveries):
            yield from (later.id for later in deliveries[deliveries.index(one) :] if later.by_loop)


def _tools_to_ask_again(history: History, forgotten: list[str]) -> list[str]:
    """Those that reported the error of which the run died."""
    if history.ending is None or history.cause not in _FAILED_CALL:
        return []
    culprit, passed_on = history.ending.diagnostics[0]["call"], history.cause in (Kind.LOOP, Kind.NO_ANSWER)
    failed = (call for call in map(history.calls.__getitem__, forgotten) if call.error and call.attempts)
    return [call.id for call in failed if call.attempts[-1].asked.acts and (passed_on or call.id == culprit)]


def _relied_on(prepared: Prepared, history: History) -> dict[str, ev.SeatUsed]:
    replied = {attempt.asked.seat for call in history.calls.values() for attempt in call.attempts if attempt.replied}
    if history.started.script is not None:  # The script stands in for every seat, even one at which a person answered.
        return {}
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
    failed = [call for call in history.calls.values() if call.error and not _stands(history, call)]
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
    tail = [call for call in frame.deliveries[last_asked:] if call.by_loop]
    forgotten = list(dropwhile(lambda call: not call.error, tail))
    yield from (call.id for call in forgotten)
    for child in (*forgotten, *(child for child in frame.children if child.state in ("pending", "cancelled"))):
        yield from _last_failures(history, child)


def _gave_no_answer(history: History, call: CallRecord) -> bool:
    if call is history.root:
        return call.finished is not None and history.cause is Kind.NO_ANSWER
    return call.error is not None and call.error["code"] == Kind.NO_ANSWER.code


def _stands(history: History, call: CallRecord) -> bool:
    """Whether it is part of an answer, or of a ruling."""
    ruled = any(one.state != "pending" and not one.by_loop for one in call.lineage()[1:])
    return ruled or any(one.finished and not _gave_no_answer(history, one) for one in call.lineage())


def _to_restart(call: CallRecord, forgotten: set[str]) -> Iterator[str]:
    """A declared failure begins anew, unless that would throw away a reply: a chain then tries its first seat again."""
    declared = call.error["code"] == Kind.NO_ANSWER.code if call.error else call.parent is None
    attempts = (attempt for inner in call.descendants() for attempt in inner.attempts)
    if (
        call.id in forgotten
        and declared
        and all(one.answer and not (one.replied or one.asked.acts) for one in attempts)
    ):
        yield call.id
        return
    for child in call.children:
        yield from _to_restart(child, forgotten)


def _without(history: History, forgotten: list[str]) -> History:
    trial = deepcopy(history)
    restarted = list(_to_restart(history.root, set(forgotten)))
    trial.add(ev.RunResumed(forgotten=forgotten, restarted=restarted, limits=history.limits), history.clock)
    return trial


def _may_have_acted(call: CallRecord) -> bool:
    asked = call.attempts[-1].asked
    is_safe = asked.read_only or asked.idempotent
    return not is_safe if asked.acts else call.attempts[-1].seat.kind in ("command", "function")


def _refuse_unknown_effects(history: History, calls: list[CallRecord]) -> None:
    faults = Faults()
    for call in calls:
        last, seat = call.attempts[-1], call.attempts[-1].seat
        ending = "gave no usable reply" if last.answer else "was started but never answered"
        message = f"call {call.id} to the {'tool' if last.asked.acts else seat.kind} `{seat.seat}` {ending}"
        help = (
            "check whether it had any effect, then pass --retry-unknown (`retry_unknown=True`) to run it again, "
            f"or --reply {call.id}=RESULT to say what it gave"
        )
        assert call.queued
        given = Content.of(call.queued.request).input
        notes = (f"it was called as `{call.queued.slot}` with {preview(given)}",) if last.asked.acts and given else ()
        faults.append(
            Diagnostic(Kind.UNKNOWN_EFFECT, message, restore_place(call.queued.place, history.sources), help, notes)
        )
    faults.raise_any()


def _unanswered(history: History, frame: CallRecord, forgotten: set[str]) -> Iterator[CallRecord]:
    """The calls that were sent, have no usable answer, and would be sent again."""
    if frame.finished and not _gave_no_answer(history, frame):
        return
    for child in frame.children:
        if child.state in ("pending", "cancelled") or child.id in forgotten:
            if child.attempts and child.attempts[-1].in_doubt:
                yield child
            yield from _unanswered(history, child, forgotten)


async def placed_answers(
    sandbox: Sandbox, history: History, replies: Mapping[str, Json], in_doubt: Sequence[CallRecord]
) -> dict[str, Json]:
    """By call. Raises unless each fits. A call that is `in_doubt` can be answered too, but only by its id."""
    waiting = [call for call in history.calls.values() if call.is_open] if replies else []
    if history.ending and history.ending.waiting:
        waiting = [history.calls[question["call"]] for question in history.ending.waiting]
    answers = {}
    for key, reply in replies.items():
        call = next((call for call in (*waiting, *in_doubt) if call.id == key), None) or _by_slot(key, waiting)
        if call.id in answers:
            raise error(Kind.USAGE, f"call {call.id} is given two replies", None, "give one")
        await _require_fit(sandbox, history, call, reply)
        answers[call.id] = reply
    return answers


def _by_slot(key: str, waiting: Sequence[CallRecord]) -> CallRecord:
    found = [call for call in waiting if call.queued and key in (call.queued.slot, call.slot_path)]
    if len(found) > 1:
        help = f"answer each by its id: {listed(call.id for call in found)}"
        raise error(Kind.USAGE, f"{len(found)} calls to `{key}` are waiting", None, help)
    if not found:
        help = (
            suggest(key, (call.id for call in waiting))
            if waiting
            else "resume it without a reply; `troth inbox` lists the runs that wait"
        )
        raise error(Kind.USAGE, f"no call `{excerpt(key, 80)}` waits for a reply", None, help)
    return found[0]


async def _require_fit(sandbox: Sandbox, history: History, call: CallRecord, reply: Json) -> None:
    assert call.queued
    if (schema := call.queued.schema) is not None:
        place = restore_place(call.queued.place, history.sources)
        if found := await sandbox.violations(Schema(schema, place or Span(Source("", ""))), reply):
            problems = "; ".join(violation.describe("it") for violation in found[:5])
            message = f"the reply to call {call.id} does not fit: {problems}"
            raise error(
                Kind.INPUT, message, None, "reply again; the run still waits", f"the schema is {preview(schema, 600)}"
            )
