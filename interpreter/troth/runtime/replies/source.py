"""What live, recorded and scripted replies have in common: attempts, and asking a person."""

import asyncio
import math
import os
import time
from collections.abc import Mapping
from typing import Protocol

from msgspec import Struct

from ...ir.diagnostics import Diagnostic, Kind
from ...ir.errors import TrothError
from ...ir.outcomes import Question, Spending, Usage
from ...ir.values import Json
from ...ir.wording import counted
from ...journal import events as ev
from ...journal.files import Journal, in_iso
from ...linker.plan import SeatTarget
from ...seats.protocol import Prompt, Reply, SeatError, Tool, ToolCall
from ...seats.spec import HumanSpec, SeatSpec
from ..budget import Budget
from ..calls import Call
from ..scheduler import Scheduler
from ..store import Store
from .reused import Reuse

# Who says what a tool did, when the tool itself did not.
_OPERATOR = HumanSpec(name="(operator)")


class Attempts(Struct, frozen=True):
    """If it `streams`, listeners are told of each reply's text as it arrives.

    `answers` are those that people gave for this resume, by call. `questions` is filled when the run ends `waiting`.
    `reuse` holds the replies of earlier runs.
    """

    journal: Journal
    budget: Budget
    scheduler: Scheduler
    streams: bool
    answers: dict[str, ev.ReplyGiven]
    reuse: Reuse | None
    store: Store | None
    # By call, how many of its attempts the user says did nothing.
    cleared: Mapping[str, int]
    awaited: list[str] = []
    questions: list[Question] = []

    def record_seat(self, spec: SeatSpec) -> None:
        known = self.journal.history.seats.get(spec.name)
        if known is None or known.fingerprint != spec.fingerprint or known.code != spec.code:
            self.journal.record(
                ev.SeatUsed(
                    seat=spec.name,
                    kind=spec.kind,
                    label=spec.label,
                    fingerprint=spec.fingerprint,
                    free=spec.free,
                    code=spec.code,
                )
            )

    async def reused(self, call: Call, spec: SeatSpec, prompt: Prompt) -> Reply | None:
        """Replies come in their recorded order as far as they can, since later requests may depend on it."""
        history = self.journal.history
        if call.acts or not (self.reuse and self.reuse.left):
            return None
        message = history.texts.hold_value(prompt.messages[-1].words)
        if not (one := self.reuse.take(history.calls[call.id], spec, prompt.system, message, len(call.rejections))):
            return None
        if spec.name not in history.seats:
            self.record_seat(spec)
        self.journal.record(
            ev.ReplyReused(
                call=call.id,
                turn=call.turn,
                seat=spec.name,
                system=prompt.system,
                message=message,
                origin=one.origin,
                reply=one.reply,
                model=one.model,
                usage=one.usage,
                tool_calls=one.tool_calls,
                echo=one.echo,
            )
        )
        if history.delivered < one.after:
            await self.scheduler.hold(one.after)
        self.announce(call, one.reply if isinstance(one.reply, str) else "")
        return Reply(one.reply, one.model, one.usage, tuple(ToolCall(*asked) for asked in one.tool_calls), one.echo)

    def left_doubt(self, call: Call) -> bool:
        """Whether the attempt before its latest did."""
        earlier = self.journal.history.calls[call.id].attempts[self.cleared.get(call.id, 0) : -1]
        return bool(earlier) and earlier[-1].in_doubt

    async def claim(self, call: Call) -> bool:
        """Whether the run's next effect is this journal's to have. A copy of it would want the same one."""
        history = self.journal.history
        if not (self.store and self.journal.is_stored):
            return True
        if (claim := history.calls[call.id].claim) is None:
            self.journal.record(
                claim := ev.EffectClaimed(call=call.id, number=history.effects + 1, token=os.urandom(12).hex())
            )
            await self.journal.flush()
        return await self.store.claim(history.nonce, claim.number, claim.token)

    def begin(self, call: Call, spec: SeatSpec, prompt: Prompt, reserved: Spending, *, is_own: bool = True) -> None:
        """Raises if the attempt may not be made. One that is not this journal's `own` is never sent again unasked."""
        if self.scheduler.ended:  # By another call, and this one is about to be cancelled.
            raise asyncio.CancelledError
        history = self.journal.history
        self.budget.count_call(history.spending.calls)
        self.record_seat(spec)
        self.journal.record(
            ev.AttemptStarted(
                call=call.id,
                turn=call.turn,
                seat=spec.name,
                system=prompt.system,
                message=history.texts.hold_value(prompt.messages[-1].words),
                reserved=(reserved.tokens, reserved.cost),
                acts=call.acts,
                read_only=call.acts and not call.has_effect,
                idempotent=call.acts and is_own and call.is_idempotent,
            )
        )

    def finish(self, call: Call, reply: Reply, failure: SeatError | None, estimated: Spending | None = None) -> None:
        record, by = self.journal.history.calls[call.id], None
        seat, given = record.attempts[-1].seat, record.given
        if seat.kind == HumanSpec.kind or call.inherited.approver:
            named = reply.content.get("by") if call.inherited.approver and isinstance(reply.content, dict) else None
            by = named if isinstance(named, str) and named else (given and given.by) or seat.seat
        self.journal.record(
            ev.AttemptFinished(
                call=call.id,
                reply=reply.content,
                model=reply.model,
                usage=reply.usage,
                error=str(failure) if failure else None,
                in_doubt=bool(failure and failure.in_doubt and call.has_effect),
                tool_calls=reply.calls,
                echo=reply.echo,
                notices=reply.notices,
                outage=bool(failure and failure.outage),
                estimated=(estimated.tokens, estimated.cost) if estimated else None,
                did_nothing=bool(failure and failure.did_nothing),
                by=by,
                at=given.at if given else in_iso(time.time()) if by else None,
            )
        )

    def announce(self, call: Call, text: str) -> None:
        if self.streams and text:
            attempt = len(self.journal.history.calls[call.id].attempts)
            self.journal.announce(ev.Text(call=call.id, attempt=attempt, text=text))


def in_doubt(call: Call, what: str, *notes: str) -> TrothError:
    message = f"nobody knows what call {call.id} to `{call.slot}` did: seat `{call.seat.spec.name}` {what}"
    help = f"find out, then resume with --reply {call.id}=RESULT if it did its work, or --retry-unknown to run it again"
    return TrothError(Diagnostic(Kind.EFFECT_IN_DOUBT, message, call.span, help, notes, call.id))


def gave_up(call: Call, failure: SeatError, tried: int) -> TrothError:
    notes = [f"call {call.id}, to `{call.slot}`, gave up after {counted(tried, 'attempt')}"]
    if failure.wait:
        notes.append(f"the provider asks for a wait of {failure.wait:g} s")
    message = f"seat `{call.seat.spec.name}` {failure}"
    return TrothError(Diagnostic(failure.kind, message, call.span, failure.help, tuple(notes), call.id))


class ReplySource(Protocol):
    @property
    def seats(self) -> Mapping[str, SeatSpec]:
        """Those that it has opened, as a journal should name them."""

    async def open(self, target: SeatTarget) -> None:
        """Raises, having sent nothing, if the seat cannot be used."""

    async def tools_of(self, target: SeatTarget) -> Mapping[str, Tool] | None:
        """Those that the seat lists, if it is a real MCP server."""

    def answers_for(self, slot_path: str) -> bool:
        """Whether it answers for a composite in that slot, which then does not run."""

    async def reply(self, call: Call, attempts: Attempts) -> Reply:
        """Raises if there is none to be had."""

    def redacted(self, value: Json) -> Json:
        """The value without any key that a seat may have echoed."""


async def ask_person(call: Call, attempts: Attempts) -> Reply:
    if call.id not in attempts.answers:
        raise await _waiting(call, attempts)
    reply, spec = Reply(attempts.answers.pop(call.id).reply, usage=Usage()), call.seat.spec
    attempts.begin(call, spec if isinstance(spec, HumanSpec) else _OPERATOR, call.prompt(), Spending())
    attempts.finish(call, reply, None)
    await attempts.journal.flush()
    return reply


async def _waiting(call: Call, attempts: Attempts) -> TrothError:
    """The cause with which the run ends, once nothing else can move."""
    now, within = time.time(), call.inherited.approver.expires if call.inherited.approver else None
    times = {"at": in_iso(now), "expires": in_iso(now + within) if within else None}
    attempts.journal.record(ev.CallWaiting(call=call.id, turn=call.turn, seat=call.seat.spec.name, **times))
    attempts.awaited.append(call.id)
    try:
        await attempts.scheduler.hold(rank=math.inf)
        attempts.questions.extend(attempts.journal.history.calls[id].question() for id in attempts.awaited)
    finally:
        attempts.awaited.remove(call.id)
    message = f"the run waits for a person to answer {counted(len(attempts.questions), 'call')}"
    return TrothError(Diagnostic(Kind.WAITING, message, call.span, call=call.id))
