"""Replies from a journal, and from another source once nothing more can be played back."""

from collections.abc import Mapping

from ...ir.diagnostics import Kind
from ...ir.errors import TrothError, error
from ...ir.values import Json
from ...journal import events as ev
from ...linker.plan import SeatTarget
from ...seats.protocol import Reply, SeatError, Tool
from ...seats.spec import SeatSpec
from ..calls import Call
from ..playback import Playback
from .source import Attempts, ReplySource, ask_person, gave_up


class RecordedReplies:
    """The seats in `relied_on` must be as they were, or old and new replies would be mixed without a word."""

    def __init__(self, playback: Playback, then: ReplySource, relied_on: Mapping[str, ev.SeatUsed]) -> None:
        self._playback = playback
        self._then = then
        self._relied_on = relied_on

    @property
    def seats(self) -> Mapping[str, SeatSpec]:
        return self._then.seats

    async def open(self, target: SeatTarget) -> None:
        await self._then.open(target)
        if spec := self.seats.get(target.spec.name):  # A person is not opened.
            require_unchanged(spec, self._relied_on)

    async def tools_of(self, target: SeatTarget) -> Mapping[str, Tool] | None:
        return await self._then.tools_of(target)

    def answers_for(self, slot_path: str) -> bool:
        return self._then.answers_for(slot_path)

    def redacted(self, value: Json) -> Json:
        return self._then.redacted(value)

    async def reply(self, call: Call, attempts: Attempts) -> Reply:
        if recorded := self._playback.reply(call.id, call.turn):
            return recorded
        if reported := self._playback.reported_error(call.id):
            raise gave_up(call, SeatError(reported, "mend the tool, and resume the run"), 1)
        await self._playback.played_out.wait()
        if call.inherited.unproved:  # Only a run that an earlier release began gets this far.
            raise TrothError(*call.inherited.unproved)
        if call.id in attempts.answers:
            return await ask_person(call, attempts)
        await self.open(call.seat)
        return await self._then.reply(call, attempts)


def require_unchanged(spec: SeatSpec, relied_on: Mapping[str, ev.SeatUsed]) -> None:
    earlier = relied_on.get(spec.name)
    if earlier and earlier.fingerprint != spec.fingerprint:
        relabelled = earlier.label != spec.label
        change = f"was {earlier.label}, and is now {spec.label}" if relabelled else "has other options now"
        help = "restore it, start a new run, or pass --allow-changed-seats to mix the old replies with new ones"
        raise error(Kind.SEAT_CHANGED, f"seat `{spec.name}` {change}", spec.span, help)
