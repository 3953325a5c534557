"""Counting and journalling each attempt at a reply."""

import asyncio
from dataclasses import dataclass

from ...ir.diagnostics import Diagnostic
from ...ir.errors import TrothError
from ...ir.outcomes import Spending
from ...ir.wording import counted
from ...journal import events as ev
from ...journal.writer import Journal
from ...seats.prompt import Prompt
from ...seats.protocol import Reply, SeatError
from ...seats.spec import SeatSpec
from ..budget import Budget
from ..calls import Call, Turn
from ..scheduler import Scheduler


@dataclass(frozen=True, slots=True)
class Attempts:
    journal: Journal
    budget: Budget
    scheduler: Scheduler

    def record_seat(self, spec: SeatSpec) -> None:
        self.journal.record(
            ev.SeatUsed(seat=spec.name, kind=spec.kind, label=spec.label, fingerprint=spec.fingerprint, free=spec.free)
        )

    def begin(self, turn: Turn, spec: SeatSpec, prompt: Prompt, reserved: Spending) -> None:
        """Raises if the attempt may not be made."""
        if self.scheduler.ended:  # By another call, and this one is about to be cancelled.
            raise asyncio.CancelledError
        history = self.journal.history
        self.budget.require_calls(1, history.spending.calls)
        self.budget.count_call()
        self.record_seat(spec)
        self.journal.record(
            ev.AttemptStarted(
                call=turn.call.id,
                turn=turn.number,
                seat=spec.name,
                system=prompt.system,
                message=history.texts.hold_value(prompt.messages[-1].words),
                reserved=(reserved.tokens, reserved.cost),
            )
        )

    def finish(self, call: Call, reply: Reply, failure: SeatError | None) -> None:
        self.journal.record(
            ev.AttemptFinished(
                call=call.id,
                reply=reply.content,
                model=reply.model,
                usage=reply.usage.to_json(),
                error=str(failure) if failure else None,
            )
        )


def gave_up(call: Call, failure: SeatError, tried: int) -> TrothError:
    notes = [f"call {call.id}, to `{call.slot}`, gave up after {counted(tried, 'attempt')}"]
    if failure.wait:
        notes.append(f"the provider asks for a wait of {failure.wait:g} s")
    message = f"seat `{call.seat.spec.name}` {failure}"
    return TrothError(Diagnostic(failure.kind, message, call.span, failure.help, tuple(notes), call.id))
