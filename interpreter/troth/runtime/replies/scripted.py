"""Replies from a stand-in, which answers for every seat. Nothing real is opened."""

from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple, Protocol

from ...ir.codes import Kind
from ...ir.errors import TrothError, error
from ...ir.outcomes import Spending, Usage
from ...ir.values import Json, as_text
from ...linker.plan import SeatTarget
from ...seats.pins import check_configured
from ...seats.privacy import Privacy
from ...seats.prompt import Tool
from ...seats.protocol import Reply, SeatError, asked_for
from ...seats.spec import FunctionSpec, HumanSpec, NameOnlySpec, SeatSpec
from ..calls import Call
from .source import Attempts, ask_person, gave_up


class Line(NamedTuple):
    """What a stand-in says to one attempt. It may be held back until `after` calls have been delivered."""

    content: Json
    model: str | None
    error: str | None = None
    after: int = 0
    tools: list[Json] | None = None


class StandIn(Protocol):
    def covers(self, slot_path: str) -> bool:
        """Whether it answers even for a composite in that slot."""

    def speaks_for_person(self, slot_path: str) -> bool:
        """If not, the run waits for a real one."""

    def line(self, call: Call, used: Counter[str]) -> Line:
        """`used` counts the lines that each slot path has had."""


class ScriptedReplies:
    """`stands_for` holds the seats that a real run would use."""

    def __init__(self, stand_in: StandIn, privacy: Privacy) -> None:
        self._privacy = privacy
        self.used = Counter[str]()
        self.seats: dict[str, SeatSpec] = {}
        self.stands_for: dict[str, SeatSpec] = {}
        self._stand_in = stand_in

    async def open(self, target: SeatTarget) -> None:
        if (name := target.spec.name) not in self.seats:
            self.seats[name], self.stands_for[name] = NameOnlySpec(name=name), target.spec
            with suppress(TrothError):  # A stand-in needs no variable, but one that is set must fit its pin.
                self.stands_for[name] = target.spec.resolved()
            self._privacy.admitted(self.stands_for[name])
        if target.pin:
            check_configured(self.stands_for[name], target.pin)

    async def tools_of(self, target: SeatTarget) -> Mapping[str, Tool] | None:
        return None

    def answers_for(self, slot_path: str) -> bool:
        return self._stand_in.covers(slot_path)

    def redacted(self, value: Json) -> Json:
        return value

    async def reply(self, call: Call, attempts: Attempts) -> Reply:
        if isinstance(call.seat.spec, HumanSpec) and not self._stand_in.speaks_for_person(call.slot_path):
            return await ask_person(call, attempts)
        await self.open(call.seat)
        self._begin(call, attempts)
        line = self._stand_in.line(call, self.used)
        self.used[call.slot_path] += 1
        if attempts.journal.history.delivered < line.after:
            await attempts.scheduler.hold(line.after)
        failure = None if line.error is None else SeatError(f"failed: {line.error}", "the script says so")
        reply = failure.reply if failure else _reply(call, line)
        attempts.announce(call, reply.content if isinstance(reply.content, str) and not call.acts else "")
        attempts.finish(call, reply, failure)
        await attempts.journal.flush()
        if failure:
            raise gave_up(call, failure, 1)
        return reply

    def _begin(self, call: Call, attempts: Attempts) -> None:
        spec, prompt = self.seats[call.seat.spec.name], call.prompt()
        attempts.budget.require_room(spec, prompt)
        attempts.begin(call, spec, prompt, Spending())


def _reply(call: Call, line: Line) -> Reply:
    if line.tools is None:
        is_program = not isinstance(call.target, SeatTarget) or isinstance(call.target.spec, FunctionSpec | HumanSpec)
        return Reply(line.content if is_program or call.acts else as_text(line.content), line.model, Usage())
    if call.exchange is None:
        message = f"the script has `{call.slot_path}` ask for tools, and this call offers none"
        raise error(Kind.SCRIPT, message, call.span, "pass `tools`, or give another reply")
    return Reply(as_text(line.content or ""), line.model, Usage(), asked_for(line.tools, len(call.exchange.messages)))
