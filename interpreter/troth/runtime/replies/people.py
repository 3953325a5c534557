"""Replies from a person. A run does not sit and wait for one: it ends `waiting`, and is resumed with the answer."""

import math

from ...ir.codes import Kind
from ...ir.diagnostics import Diagnostic
from ...ir.errors import TrothError
from ...ir.outcomes import Spending, Usage
from ...ir.wording import counted
from ...journal import events as ev
from ...seats.protocol import Reply
from ...seats.spec import HumanSpec
from ..calls import Turn
from .attempts import Attempts

# Who says what a tool did, when the tool itself did not.
_OPERATOR = HumanSpec(name="(operator)")


async def ask_person(turn: Turn, attempts: Attempts) -> Reply:
    call = turn.call
    if call.id not in attempts.people.answers:
        raise await _waiting(turn, attempts)
    reply, spec = Reply(attempts.people.answers.pop(call.id), usage=Usage()), call.seat.spec
    attempts.begin(turn, spec if isinstance(spec, HumanSpec) else _OPERATOR, turn.prompt(), Spending())
    attempts.finish(call, reply, None)
    await attempts.journal.flush()
    return reply


async def _waiting(turn: Turn, attempts: Attempts) -> TrothError:
    """The cause with which the run ends, once nothing else can move."""
    call, people = turn.call, attempts.people
    attempts.journal.record(ev.CallWaiting(call=call.id, turn=turn.number, seat=call.seat.spec.name))
    people.awaited.append(call.id)
    try:
        await attempts.scheduler.hold(rank=math.inf)
        people.asked.extend(attempts.journal.history.calls[id].question() for id in people.awaited)
    finally:
        people.awaited.remove(call.id)
    message = f"the run waits for a person to answer {counted(len(people.asked), 'call')}"
    return TrothError(Diagnostic(Kind.WAITING, message, call.span, call=call.id))
