"""Replies from real seats: within their limits and the budget, with a deadline and retries."""

import asyncio
import time
from dataclasses import replace

from ...ir.values import Json
from ...ir.wording import excerpt
from ...linker.plan import SeatTarget
from ...seats.pins import check_configured
from ...seats.prompt import Prompt
from ...seats.protocol import UNKNOWN_USAGE, Reply, SeatError
from ...seats.roster import OpenSeat, Roster
from ...seats.spec import SeatSpec
from ..budget import Budget
from ..calls import Turn
from .attempts import Attempts, gave_up

_LONGEST_ERROR = 600


class LiveReplies:
    def __init__(self, roster: Roster, budget: Budget) -> None:
        self._roster = roster
        self._budget = budget
        self._open: dict[str, OpenSeat] = {}

    @property
    def seats(self) -> dict[str, SeatSpec]:
        return {name: seat.spec for name, seat in self._open.items()}

    async def open(self, target: SeatTarget) -> None:
        opened = self._open.get(target.spec.name)
        spec = opened.spec if opened else target.spec.resolved()
        if target.pin:
            check_configured(spec, target.pin)
        if not opened:
            self._budget.admit(spec)
            self._open[spec.name] = await self._roster.open(spec)

    def answers_for(self, slot_path: str) -> bool:
        return False

    def redacted(self, value: Json) -> Json:
        return self._roster.redacted(value)

    async def reply(self, turn: Turn, attempts: Attempts) -> Reply:
        await self.open(turn.call.seat)
        seat = self._open[turn.call.seat.spec.name]
        async with seat.place:
            # One deadline covers the attempts and the waits between them, but not the queue for the seat.
            prompt, time_left, tried = turn.prompt(), seat.spec.timeout, 0
            while True:
                reply, failure, took = await self._attempt(seat, turn, prompt, time_left, attempts)
                if failure is None:
                    return reply
                time_left, tried = time_left - took, tried + 1
                if (wait := seat.retry_wait(failure, tried, time_left)) is None:
                    raise gave_up(turn.call, failure, tried)
                time_left -= wait
                await asyncio.sleep(wait)

    async def _attempt(
        self, seat: OpenSeat, turn: Turn, prompt: Prompt, seconds: float, attempts: Attempts
    ) -> tuple[Reply, SeatError | None, float]:
        reserved, usage = await self._budget.reserve(seat.spec, prompt), None
        try:
            await seat.gate.pace()
            began = time.monotonic()
            attempts.begin(turn, seat.spec, prompt, reserved)
            usage = UNKNOWN_USAGE
            await attempts.journal.flush()
            reply, failure = await self._send(seat, prompt, seconds)
            attempts.finish(turn.call, reply, failure)
            usage = reply.usage
        finally:
            self._budget.settle(reserved, usage)
        await attempts.journal.flush()
        self._budget.require_within()
        return reply, failure, time.monotonic() - began

    async def _send(self, seat: OpenSeat, prompt: Prompt, seconds: float) -> tuple[Reply, SeatError | None]:
        """A failure comes with whatever was paid for all the same."""
        failure = None
        try:
            async with asyncio.timeout(seconds):
                reply = await seat.seat.send(prompt)
        except TimeoutError:
            reply = Reply(None)
            failure = SeatError(f"did not answer within {seat.spec.timeout:g} s", "raise the seat's `timeout`")
        except SeatError as fault:
            # Keys come out before the text is cut, or half of one could stay.
            said = excerpt(self.redacted(str(fault)), _LONGEST_ERROR)
            reply, failure = (
                fault.reply,
                SeatError(said, fault.help, kind=fault.kind, retry=fault.retry, wait=fault.wait),
            )
        usage = replace(reply.usage, cost=seat.spec.cost_of(reply.usage))
        return Reply(self.redacted(reply.content), self.redacted(reply.model), usage), failure
