"""Putting one call to a seat: the pin, reading the reply, and repairs."""

import itertools
from dataclasses import replace
from typing import NamedTuple

from ..ir.codes import Kind
from ..ir.diagnostics import Diagnostic
from ..ir.errors import TrothError
from ..ir.slots import Schema
from ..ir.values import Json, as_text, preview
from ..ir.wording import counted
from ..journal import events as ev
from ..journal.history import Attempt
from ..seats.pins import check_reported
from ..seats.prompt import Rejection
from ..seats.protocol import Reply
from ..seats.spec import HumanSpec
from .calls import Call, Turn
from .reading import read_value
from .replies.attempts import in_doubt
from .scope import RunScope
from .tools import offer_tools, use_tools

# A loop may catch these, as the failure of one call. Anything else ends the whole run.
_CATCHABLE = (
    Kind.SEAT_FAILED,
    Kind.REPLY_SHAPE,
    Kind.CUT_OFF,
    Kind.NO_ANSWER,
    Kind.LOOP,
    Kind.ENSURES,
    Kind.INPUT,
    Kind.REFUSED,
    Kind.TOO_MANY_STEPS,
)
# These are worked out again, from a reply or a ruling that is recorded too.
_DERIVED = (Kind.NO_ANSWER, Kind.REFUSED, Kind.TOO_MANY_STEPS)


class _Reading(NamedTuple):
    """A reply's value; or what is wrong with it, and the key that is missing."""

    value: Json = None
    problem: str | None = None
    key: str | None = None


def catchable(fault: TrothError) -> bool:
    return all(found.kind in _CATCHABLE for found in fault.diagnostics)


async def ask(run: RunScope, call: Call) -> Json:
    """The value of the reply; or a `ToolUse`, for a call that offers tools."""
    if (recorded := run.past.failure(call.id)) and recorded.kind not in _DERIVED:
        raise TrothError(recorded)
    if call.exchange and call.exchange.offers is None:
        await offer_tools(run, call, call.exchange)
    history, round_ = run.journal.history, call.repairs + 1
    rejections: tuple[Rejection, ...] = ()
    # A resumed call whose recorded replies were all unusable is asked afresh.
    last = (run.past.turns(call.id) // round_ + 1) * round_ - 1
    for number in itertools.count():
        turn = Turn(call, number, rejections if number % round_ else ())
        if call.screens:
            await turn.screen()
        reply = await run.replies.reply(turn, run.attempts)
        _require_pin(call, reply)
        if call.acts and not call.custody.read_only:
            run.acted.update(one.id for one in history.calls[call.id].lineage()[:-1])
        if reply.calls and call.exchange:
            return await use_tools(run, call, reply)
        if call.schema is None and call.objection is None:
            return reply.content
        attempt, known = history.calls[call.id].reply_at(number), run.past.verdict(call.id, number)
        assert attempt
        by_person = history.seats[attempt.asked.seat].kind == HumanSpec.kind
        reading = _as_recorded(known) if known else await _weigh(run, turn, reply.content, by_person)
        if reading.problem is None:
            return reading.value
        if attempt.asked.acts:
            # A tool is not repaired. If this is on record, the user has asked for another try.
            if not known:
                raise in_doubt(
                    call, f"gave a reply that is not usable: {reading.problem}", f"it was {preview(reply.content)}"
                )
        elif number >= last and not by_person:
            break
        else:
            rejections = (*turn.rejections, Rejection(as_text(reply.content), reading.problem))
    raise _bad_shape(call, reply, reading)


def _require_pin(call: Call, reply: Reply) -> None:
    if pin := call.seat.pin:
        try:
            check_reported(call.seat.spec.name, reply.model, pin)
        except TrothError as fault:
            raise TrothError(replace(fault.cause, call=call.id)) from None


def _as_recorded(attempt: Attempt) -> _Reading:
    return _Reading(attempt.accepted.value) if attempt.accepted else _Reading(problem=attempt.rejected)


async def _weigh(run: RunScope, turn: Turn, content: Json, is_value: bool) -> _Reading:
    call = turn.call
    reading = await _read(run, call.schema, content, call.exact, is_value) if call.schema else _Reading(content)
    if reading.problem is None and call.objection:
        reading = reading._replace(problem=await call.objection(call, reading.value))
    if reading.problem is None:
        run.journal.record(ev.ReplyAccepted(call=call.id, turn=turn.number, value=reading.value))
    else:
        run.journal.record(ev.ReplyRejected(call=call.id, turn=turn.number, problem=reading.problem))
    return reading


async def _read(run: RunScope, schema: Schema, content: Json, exact: bool, is_value: bool) -> _Reading:
    try:
        value = read_value(content, schema.value, exact) if isinstance(content, str) and not is_value else content
    except ValueError as fault:
        return _Reading(problem=str(fault))
    value = run.replies.redacted(value)  # Escapes may have hidden a key until now.
    if found := await run.sandbox.violations(schema, value):
        return _Reading(problem="; ".join(violation.describe("it") for violation in found[:5]), key=found[0].key)
    return _Reading(value)


def _bad_shape(call: Call, reply: Reply, reading: _Reading) -> TrothError:
    repairs = f" after {counted(call.repairs, 'repair')}" if call.repairs else ""
    return TrothError(
        Diagnostic(
            Kind.REPLY_SHAPE,
            f"the reply of `{call.slot}` is not usable{repairs}: {reading.problem}",
            call.schema.span.narrow(reading.key or "") if call.schema else call.span,
            "say in the brief what is wanted, raise the slot's `repairs`, or use a stronger model",
            (f"the last reply was {preview(reply.content)}", f"call {call.id} was made at {call.span}"),
            call.id,
        )
    )
