"""Putting one call to a seat: attempts, retries, the pin, and repairs."""

import asyncio
import time
from dataclasses import dataclass, replace

from ..ir.codes import Kind
from ..ir.diagnostics import Diagnostic, TrothError, counted, excerpt
from ..ir.nodes import Schema
from ..ir.outcomes import Spending, Usage
from ..ir.source import Span
from ..ir.values import Json, as_text, preview
from ..journal import events as ev
from ..linker.plan import SeatTarget
from ..seats.pins import check_reported
from ..seats.protocol import UNKNOWN_USAGE, Prompt, Reply, SeatError
from ..seats.roster import OpenSeat
from .context import Context
from .replies import read_value


@dataclass(frozen=True, kw_only=True)
class Question:
    call: str
    slot: str
    target: SeatTarget
    prompt: Prompt
    schema: Schema | None
    span: Span
    repairs: int = 1
    exact: bool = False


async def ask(context: Context, question: Question) -> Json:
    if (recorded := context.recording.failure(question.call)) and recorded.kind is not Kind.NO_ANSWER:
        raise TrothError(recorded)
    prompt, round_ = question.prompt, question.repairs + 1
    # A resumed call whose recorded replies were all unusable is asked afresh.
    for turn in range((context.recording.turns(question.call) // round_ + 1) * round_):
        prompt = prompt if turn % round_ else question.prompt
        reply = context.recording.reply(question.call, turn) or await _buy(context, question, prompt, turn)
        if pin := question.target.pin:
            try:
                check_reported(question.target.spec.name, reply.model, pin)
            except TrothError as fault:
                raise TrothError(replace(fault.cause, call=question.call)) from None
        value, problem, key = await _read(context, question, reply.content)
        if problem is None:
            return value
        context.journal.record(ev.ReplyRejected(call=question.call, turn=turn, problem=problem))
        prompt = replace(prompt, rejected=(*prompt.rejected, (as_text(reply.content), problem)))
    raise TrothError(_bad_shape(question, reply, problem or "", key))


async def _read(context: Context, question: Question, content: Json) -> tuple[Json, str | None, str | None]:
    """The reply's value, what is wrong with it, and the key that is missing."""
    if question.schema is None:
        return content, None, None
    try:
        value = read_value(content, question.schema.value, question.exact) if isinstance(content, str) else content
    except ValueError as fault:
        return None, str(fault), None
    value = context.host.roster.redacted(value)  # Escapes may have hidden a key until now.
    found = await context.sandbox.violations(question.schema, value)
    problem = "; ".join(violation.describe("it") for violation in found[:5])
    return value, problem or None, found[0].key if found else None


def _bad_shape(question: Question, reply: Reply, problem: str, key: str | None) -> Diagnostic:
    assert question.schema
    repairs = f" after {counted(question.repairs, 'repair')}" if question.repairs else ""
    return Diagnostic(
        Kind.REPLY_SHAPE,
        f"the reply of `{question.slot}` is not usable{repairs}: {problem}",
        question.schema.span.narrow(key or ""),
        "say in the brief what is wanted, raise the slot's `repairs`, or use a stronger model",
        (f"the last reply was {preview(reply.content)}", f"call {question.call} was made at {question.span}"),
        question.call,
    )


async def _buy(context: Context, question: Question, prompt: Prompt, turn: int) -> Reply:
    await context.recording.played_out.wait()
    seat = await context.seat(question.target)
    context.record_lookups()
    async with seat.room:
        # One deadline covers the attempts and the waits between them, but not the queue for the seat.
        time_left, tried = seat.spec.timeout, 0
        while True:
            await seat.pace()
            held = await context.host.budget.reserve(seat.spec, prompt)
            began, usage = time.monotonic(), None
            try:
                _begin(context, seat, question, prompt, turn, held)
                usage = UNKNOWN_USAGE
                await context.journal.flush()
                reply, failure = await _attempt(context, seat, question, prompt, time_left)
                usage = reply.usage
            finally:
                context.host.budget.settle(held, usage)
            await context.journal.flush()
            context.host.budget.require_within()
            if failure is None:
                return reply
            time_left, tried = time_left - (time.monotonic() - began), tried + 1
            if (wait := seat.retry_wait(failure, tried, time_left)) is None:
                raise TrothError(_gave_up(context, question, failure, tried))
            time_left -= wait
            await asyncio.sleep(wait)


def _begin(context: Context, seat: OpenSeat, question: Question, prompt: Prompt, turn: int, held: Spending) -> None:
    if context.cause:  # A sibling has ended the run, and this task is about to be cancelled.
        raise context.cause
    context.host.budget.require_calls(1, context.journal.history.spending.calls)
    context.host.budget.count_call()
    message = prompt.turns[-1][1]
    context.journal.record(
        ev.AttemptStarted(
            call=question.call,
            turn=turn,
            seat=seat.spec.name,
            system=prompt.system,
            message=message,
            reserved=[held.tokens, held.cost],
        )
    )


async def _attempt(
    context: Context, seat: OpenSeat, question: Question, prompt: Prompt, seconds: float
) -> tuple[Reply, SeatError | None]:
    failure = None
    try:
        async with asyncio.timeout(seconds):
            reply = await seat.send(prompt)
    except TimeoutError:
        failure = SeatError(
            f"did not answer within {seat.spec.timeout:g} s", "raise the seat's `timeout`", reply=Reply(None)
        )
    except SeatError as fault:
        failure = fault
    reply = failure.reply if failure else reply
    if reply.after:
        await context.hold_back(reply.after)
    redacted = context.host.roster.redacted
    usage: Usage = replace(reply.usage, cost=seat.spec.cost_of(reply.usage))
    reply = Reply(redacted(reply.content), redacted(reply.model), usage)
    said = _said(context, failure) if failure else None
    context.journal.record(
        ev.AttemptFinished(
            call=question.call, reply=reply.content, model=reply.model, usage=usage.to_json(), error=said
        )
    )
    return reply, failure


def _said(context: Context, failure: SeatError) -> str:
    """Keys come out before the text is cut, or half of one could stay."""
    return excerpt(context.host.roster.redacted(str(failure)), 600)


def _gave_up(context: Context, question: Question, failure: SeatError, tried: int) -> Diagnostic:
    notes = [f"call {question.call}, to `{question.slot}`, gave up after {counted(tried, 'attempt')}"]
    if failure.wait:
        notes.append(f"the provider asks for a wait of {failure.wait:g} s")
    message = f"seat `{question.target.spec.name}` {_said(context, failure)}"
    return Diagnostic(failure.kind, message, question.span, failure.help, tuple(notes), question.call)
