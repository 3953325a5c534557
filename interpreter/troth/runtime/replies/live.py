"""Replies from real seats: within their limits and the budget, with a deadline and retries."""

import asyncio
import time
from collections.abc import Mapping

from msgspec.structs import replace

from ...ir.diagnostics import Kind
from ...ir.outcomes import Spending, Usage
from ...ir.values import Json
from ...ir.wording import excerpt
from ...linker.plan import SeatTarget
from ...seats.keys import Secrets
from ...seats.prices import priced
from ...seats.protocol import UNKNOWN_USAGE, Notice, Prompt, Reply, SeatError, Tool, ToolCall
from ...seats.roster import OpenSeat, Roster
from ...seats.spec import HumanSpec, McpSpec, ModelSpec, SeatSpec, check_configured
from ..budget import Budget, Reservation
from ..calls import Call
from .source import Attempts, ask_person, gave_up, in_doubt

_LONGEST_ERROR = 600
_RESENDS = 2
_COPIED = "was not called, since a copy of this journal has gone on from here, and may have called it"
_HOW_TO_REPORT = 'a tool that has done nothing says so with `troth.ToolError`, or fails and prints {"error": TEXT}'


class LiveReplies:
    def __init__(self, roster: Roster, budget: Budget) -> None:
        self._roster = roster
        self._budget = budget
        self._open: dict[str, OpenSeat] = {}
        self._last: tuple[Call, Prompt] | None = None

    @property
    def seats(self) -> dict[str, SeatSpec]:
        return {name: seat.spec for name, seat in self._open.items()}

    async def open(self, target: SeatTarget) -> None:
        opened = self._open.get(target.spec.name)
        if type(target.spec) is HumanSpec or (opened and not target.pin):
            return
        spec = opened.spec if opened else target.spec.resolved()
        if target.pin:
            check_configured(spec, target.pin)
        if not opened:
            self._budget.admit(spec)
            self._open[spec.name] = await self._roster.open(spec)

    async def tools_of(self, target: SeatTarget) -> Mapping[str, Tool] | None:
        if not isinstance(target.spec, McpSpec):
            return None
        await self.open(target)
        return await self._roster.tools_of(target.spec.name)

    def answers_for(self, slot_path: str) -> bool:
        return False

    def redacted(self, value: Json) -> Json:
        return self._roster.secrets.redacted(value)

    async def reply(self, call: Call, attempts: Attempts) -> Reply:
        target = call.seat
        if type(target.spec) is HumanSpec:
            return await ask_person(call, attempts)
        if target.pin or target.spec.name not in self._open:
            await self.open(target)
        seat = self._open[target.spec.name]
        if attempts.reuse and (reused := await attempts.reused(call, seat.spec, self._prompt(call, seat.spec))):
            return reused
        await (place := seat.place).enter(self)
        try:
            return await self._persist(seat, call, attempts)
        finally:
            place.leave()

    async def _persist(self, seat: OpenSeat, call: Call, attempts: Attempts) -> Reply:
        """One deadline covers the attempts and the waits between them, but not the queue for the seat."""
        prompt, time_left, tried, failed, slips = self._prompt(call, seat.spec), seat.spec.timeout, 0, 0, 0
        while True:
            reply, failure, began = await self._attempt(seat, call, prompt, time_left, attempts, tried)
            if failure is None:
                seat.gate.speed_up()
                return reply
            time_left, tried = time_left - (time.monotonic() - began), tried + 1
            if failure.in_doubt and call.has_effect:
                if tried > _RESENDS:
                    raise in_doubt(call, str(failure), failure.help, _HOW_TO_REPORT) from failure.__cause__
                time_left = seat.spec.timeout
                await asyncio.sleep(0.5 * tried)
            elif failure.fallback:
                prompt = replace(prompt, fallbacks=prompt.fallbacks | {failure.fallback})
            elif (
                (failure.is_too_long or failure.is_unexplained)
                and call.exchange
                and call.exchange.shorten(is_sure=failure.is_too_long)
            ):
                prompt = replace(call.prompt(), fallbacks=prompt.fallbacks)
            elif failure.is_slip and prompt.tools and slips < _RESENDS:
                slips += 1
            elif seat.slows_for(failure, began, tried, time_left):
                time_left -= failure.wait or 0
            elif (wait := seat.retry_wait(failure, failed := failed + 1, time_left)) is None:
                raise gave_up(call, failure, tried) from failure.__cause__
            else:
                time_left -= wait
                await asyncio.sleep(wait)

    async def _attempt(
        self, seat: OpenSeat, call: Call, prompt: Prompt, seconds: float, attempts: Attempts, tried: int
    ) -> tuple[Reply, SeatError | None, float]:
        """With the time at which it began. Raises if the budget is what stops the call."""
        budget, scheduler = self._budget, attempts.scheduler
        reserved, asking = await budget.reserve(seat.spec, prompt, is_tool=call.acts), None
        used: Usage | Spending | None = None
        try:
            await seat.gate.pace(in_line=tried % 4 != 3)
            is_own = not call.has_effect or await attempts.claim(call)
            began = time.monotonic()
            attempts.begin(call, seat.spec, prompt, reserved.held, is_own=is_own)
            if not is_own:
                attempts.finish(call, Reply(None, usage=Usage()), SeatError(_COPIED, "", in_doubt=True))
                raise in_doubt(call, _COPIED, "go on with the other journal, if you have it")
            used, work = UNKNOWN_USAGE, self._send(seat, call, prompt, reserved, seconds, attempts)
            asking = scheduler.start_asking() if attempts.journal.is_stored and not call.acts else None
            reply, failure, used = await (
                scheduler.see_through(work, has_effect=call.has_effect) if call.acts else work
            )
        finally:
            budget.settle(reserved, used)
            if asking:
                scheduler.stop_asking(asking)
        if failure and reserved.is_short and failure.needs_higher_cap and not failure.fallback:
            raise budget.too_short(seat.spec, reserved)
        budget.require_within()
        return reply, failure, began

    def _prompt(self, call: Call, spec: SeatSpec) -> Prompt:
        """The samples of a fan-out are alike, and share one. A function gets its own, which it may change."""
        if call.rejections or call.exchange or type(spec) is not ModelSpec:
            return call.prompt()
        last = self._last and self._last[0]
        if not (last and last.body is call.body and last.target is call.target and last.schema is call.schema):
            self._last = call, call.prompt()
        assert self._last
        return self._last[1]

    async def _send(
        self, seat: OpenSeat, call: Call, prompt: Prompt, reserved: Reservation, seconds: float, attempts: Attempts
    ) -> tuple[Reply, SeatError | None, Usage | Spending]:
        """A failure comes with whatever was paid for all the same. The last is what the budget should count."""
        await attempts.journal.flush(for_effect=call.has_effect)
        secrets, failure = self._roster.secrets, None
        stream = _Stream(secrets, call, attempts) if attempts.streams and not call.acts else None
        if stream or reserved.cap or call.acts:
            key = attempts.journal.history.key_of(call.id) if call.acts else None
            prompt = replace(prompt, on_text=stream.hear if stream else None, cap=reserved.cap, key=key)
        try:
            reply = await seat.seat.send(prompt, seconds)
        except TimeoutError:
            reply, message = Reply(None), f"did not answer within {seat.spec.timeout:g} s"
            failure = SeatError(
                message, "raise the seat's `timeout`", in_doubt=True, outage=type(seat.spec) is ModelSpec
            )
        except SeatError as fault:
            # Keys come out before the text is cut, or half of one could stay.
            reply, failure = fault.reply, fault
            failure.args = (excerpt(secrets.redacted_error(str(fault)), _LONGEST_ERROR),)
            if isinstance(reply.content, str):
                reply = replace(reply, content=secrets.redacted_error(reply.content))
        reply = replace(reply, usage=priced(seat.spec, reply.usage, reply.model))
        if secrets.knows_keys:
            reply = _redacted(reply, secrets, seat.spec)
        if stream and not failure:
            stream.close(reply.content)
        is_cut = failure is not None and failure.kind is Kind.CUT_OFF
        if (
            (estimated := self._budget.estimate(seat.spec, reserved, reply, is_cut=is_cut))
            and reserved.cap
            and (is_cut or not failure)
        ):
            reply = replace(reply, notices=(*reply.notices, _no_usage(seat.spec)))
        if call.exchange and not failure:
            reply = replace(reply, notices=(*reply.notices, *(_cut(seat.spec, tool) for tool in call.exchange.cut)))
        if failure and call.is_idempotent and attempts.left_doubt(call):  # Only a result says what became of that.
            failure.in_doubt, failure.did_nothing = True, False
        attempts.finish(call, reply, failure, estimated)
        await attempts.journal.flush()
        if failure and failure.in_doubt and call.has_effect and not call.is_idempotent:  # Even if its caller is gone.
            raise in_doubt(call, str(failure), failure.help, _HOW_TO_REPORT) from failure.__cause__
        return reply, failure, estimated or reply.usage


def _redacted(reply: Reply, secrets: Secrets, spec: SeatSpec) -> Reply:
    said = [reply.content, *map(list, reply.calls)]
    (content, *calls), model, echo = secrets.redacted([said, reply.model, reply.echo])
    notices = reply.notices if [content, *calls] == said else (*reply.notices, _redaction(spec))
    return Reply(content, model, reply.usage, tuple(ToolCall(*call) for call in calls), echo, notices)


def _no_usage(spec: SeatSpec) -> Notice:
    message = f"seat `{spec.name}` reports no usage, so the limits count an estimate from its text"
    return Notice(Kind.SEAT_DIFFERS.code, message, "reasoning that a reply does not show is not in the estimate")


def _cut(spec: SeatSpec, tool: str) -> Notice:
    message = f"a result of `{tool}` was too large for seat `{spec.name}`, which was sent only its start"
    return Notice(Kind.LEFT_OUT.code, message, "have the tool return less, or use a model with a larger context")


def _redaction(spec: SeatSpec) -> Notice:
    message = f"a reply from seat `{spec.name}` held the text of a key, which was replaced by `[key]`"
    return Notice(Kind.REDACTED.code, message, "if the key is only a placeholder, unset it or make it under 8 letters")


class _Stream:
    """Passes a reply's text on as it arrives, holding back what may be the start of a key."""

    def __init__(self, secrets: Secrets, call: Call, attempts: Attempts) -> None:
        self._secrets = secrets
        self._call = call
        self._attempts = attempts
        self._held: str | None = None

    def hear(self, text: str) -> None:
        text = self._secrets.redacted((self._held or "") + text)
        settled = len(text) - self._secrets.unsettled_end(text)
        self._held = text[settled:]
        self._attempts.announce(self._call, text[:settled])

    def close(self, whole: Json) -> None:
        """A seat that does not stream has its text told at once."""
        rest = whole if self._held is None else self._held
        self._attempts.announce(self._call, rest if isinstance(rest, str) else "")
