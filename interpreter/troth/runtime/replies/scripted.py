"""Replies from a script or a dry run's placeholders. They test the machinery, and nothing real is opened."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from math import inf
from typing import NamedTuple, Protocol

from msgspec import Struct

from ...contracts.standins import stand_in
from ...documents import formats
from ...documents.conform import conform
from ...ir.asks import TOOLS
from ...ir.diagnostics import Diagnostic, Kind
from ...ir.errors import TrothError, error
from ...ir.outcomes import Spending, Usage
from ...ir.source import Located
from ...ir.values import Json, as_text
from ...ir.wording import counted, suggest
from ...linker.plan import SeatTarget
from ...seats.code import with_code
from ...seats.protocol import Reply, SeatError, Tool, asked_for
from ...seats.spec import FunctionSpec, HumanSpec, NameOnlySpec, Privacy, SeatSpec, check_configured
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

    def real(self, name: str) -> SeatSpec:
        """The seat as a real run would open it. Its function is imported, to find the file."""
        if self.stands_for[name].code is None:
            self.stands_for[name] = with_code(self.stands_for[name])
        return self.stands_for[name]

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
        if attempts.reuse and (reused := await attempts.reused(call, self.real(call.seat.spec.name), call.prompt())):
            return reused
        self._begin(call, attempts)
        line = self._stand_in.line(call, self.used)
        self.used[call.slot_path] += 1
        if attempts.journal.history.delivered < line.after:
            await attempts.scheduler.hold(line.after)
        failure = (
            None
            if line.error is None
            else SeatError(f"failed: {line.error}", "the script says so", did_nothing=call.acts)
        )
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
    if call.exchange is None or call.body.describes:
        message = f"the script has `{call.slot_path}` ask for tools, and this call offers none"
        raise error(Kind.SCRIPT, message, call.span, "pass `tools`, or give another reply")
    return Reply(as_text(line.content or ""), line.model, Usage(), asked_for(line.tools, len(call.exchange.messages)))


class _Entry(Struct, frozen=True):
    special: dict[str, Json]
    times: float


class Script:
    """Keyed by slot path, and used in order of issue."""

    def __init__(self, replies: Located) -> None:
        conform(replies, formats.REPLIES, "the script")
        self.replies = replies
        self._entries = {path: list(map(_entry, written)) for path, written in replies.entries().items()}

    def covers(self, slot_path: str) -> bool:
        return slot_path in self._entries

    def speaks_for_person(self, slot_path: str) -> bool:
        return self.covers(slot_path)

    def line(self, call: Call, used: Counter[str]) -> Line:
        entry, pin = self._next(call.slot_path, used).special, call.seat.pin
        failure = str(entry["$error"]) if "$error" in entry else None
        model = entry.get("$model", pin and pin.value)
        return Line(entry.get("$reply"), model, failure, entry.get("$after", 0), entry.get(TOOLS))

    def unused(self, used: Counter[str]) -> Iterator[Diagnostic]:
        for path, entries in self._entries.items():
            expected = sum(1 if entry.times == inf else int(entry.times) for entry in entries)
            if (left := expected - used[path]) > 0:
                message = f"{counted(left, 'reply', 'replies')} for `{path}` went unused"
                place = self.replies.get(path).key_place
                yield Diagnostic(Kind.EXPECTATION, message, place, "remove what is not asked for")

    def _next(self, path: str, used: Counter[str]) -> _Entry:
        position: float = used[path]
        for entry in self._entries.get(path, ()):
            if (position := position - entry.times) < 0:
                return entry
        if self.covers(path):
            message = f"the script ran out of replies for `{path}` after {used[path]}"
            raise error(Kind.SCRIPT, message, self.replies.get(path).key_place, "add one, or use `$repeat`")
        unused = [key for key in self._entries if not used[key]]
        help = suggest(path, unused, f"add `{path}: [REPLY]`").replace("did you mean", "was it misspelt as")
        raise error(Kind.SCRIPT, f"the script has no replies for `{path}`", self.replies.place, help)


def _entry(written: Located) -> _Entry:
    value = written.value
    if not formats.is_special_reply(value):
        return _Entry({"$reply": value}, 1)
    conform(written, formats.SPECIAL_REPLY, "the reply")
    if ("$reply" in value or TOOLS in value) == ("$error" in value):
        message = "this entry needs either `$reply` or `$error`"
        raise error(Kind.STRUCTURE, message, written.place, "give one of them; `$tools` counts as a reply")
    times = value.get("$repeat", 1)
    return _Entry(value, inf if times == "always" else times)


class Placeholder:
    """`items` is the length of a list that may have any."""

    def __init__(self, items: int) -> None:
        self._items = items

    def covers(self, slot_path: str) -> bool:
        return False

    def speaks_for_person(self, slot_path: str) -> bool:
        return True

    def line(self, call: Call, used: Counter[str]) -> Line:
        text, pin = f"<reply {used.total() + 1}, from {call.slot_path}>", call.seat.pin
        value = stand_in(call.schema.value, text, self._items) if call.schema else text
        return Line(value, pin.value if pin else None)
