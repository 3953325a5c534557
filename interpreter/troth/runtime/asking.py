"""Putting one call to a seat: the pin, reading the reply, and repairs."""

from dataclasses import replace
from typing import NamedTuple

from ..ir.codes import Kind
from ..ir.diagnostics import Diagnostic
from ..ir.errors import TrothError
from ..ir.nodes import Schema
from ..ir.values import Json, as_text, preview
from ..ir.wording import counted
from ..journal import events as ev
from ..seats.pins import check_reported
from ..seats.prompt import Rejection
from ..seats.protocol import Reply
from .calls import Call, Turn
from .reading import read_value
from .scope import RunScope

# A loop may catch these, as the failure of one call. Anything else ends the whole run.
_CATCHABLE = (Kind.SEAT_FAILED, Kind.REPLY_SHAPE, Kind.CUT_OFF, Kind.NO_ANSWER, Kind.LOOP, Kind.ENSURES, Kind.INPUT)


class _Reading(NamedTuple):
    """A reply's value; or what is wrong with it, and the key that is missing."""

    value: Json = None
    problem: str | None = None
    key: str | None = None


def catchable(fault: TrothError) -> bool:
    return all(found.kind in _CATCHABLE for found in fault.diagnostics)


async def ask(run: RunScope, call: Call) -> Json:
    # A declared failure is worked out again, since the loop is given its reply too.
    if (recorded := run.past.failure(call.id)) and recorded.kind is not Kind.NO_ANSWER:
        raise TrothError(recorded)
    round_ = call.repairs + 1
    rejections: tuple[Rejection, ...] = ()
    # A resumed call whose recorded replies were all unusable is asked afresh.
    for number in range((run.past.turns(call.id) // round_ + 1) * round_):
        rejections = rejections if number % round_ else ()
        turn = Turn(call, number, rejections)
        if call.screens:
            await turn.screen()
        reply = await run.replies.reply(turn, run.attempts)
        _require_pin(call, reply)
        if call.schema is None:
            return reply.content
        reading = await _weigh(run, call, call.schema, number, reply.content)
        if reading.problem is None:
            return reading.value
        rejections += (Rejection(as_text(reply.content), reading.problem),)
    raise _bad_shape(call, reply, reading)


def _require_pin(call: Call, reply: Reply) -> None:
    if pin := call.seat.pin:
        try:
            check_reported(call.seat.spec.name, reply.model, pin)
        except TrothError as fault:
            raise TrothError(replace(fault.cause, call=call.id)) from None


async def _weigh(run: RunScope, call: Call, schema: Schema, turn: int, content: Json) -> _Reading:
    if recorded := run.past.verdict(call.id, turn):
        return _Reading(recorded.accepted.value) if recorded.accepted else _Reading(problem=recorded.rejected)
    reading = await _read(run, schema, content, call.exact)
    if reading.problem is None:
        run.journal.record(ev.ReplyAccepted(call=call.id, turn=turn, value=reading.value))
    else:
        run.journal.record(ev.ReplyRejected(call=call.id, turn=turn, problem=reading.problem))
    return reading


async def _read(run: RunScope, schema: Schema, content: Json, exact: bool) -> _Reading:
    try:
        value = read_value(content, schema.value, exact) if isinstance(content, str) else content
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
