"""A call, from the moment that its target is known."""

from dataclasses import dataclass
from typing import NamedTuple

from ..contracts.never import Outgoing, Screen
from ..ir.asks import Body
from ..ir.nodes import Schema, Slot
from ..ir.source import Span
from ..ir.values import Json, Path, digest
from ..journal import events as ev
from ..journal.stored import store_place
from ..linker.names import assumed_seat
from ..linker.plan import SeatTarget, Target
from ..seats.prompt import Prompt, Rejection


@dataclass(frozen=True, slots=True, kw_only=True)
class Call:
    """One request with its target.

    `slots` lead to it from the root. `declared` is the slot, if the composite has one of that name, and
    `model` is the seat that the `model` option names. `terms` stands for all that shapes the request but its body.
    """

    id: str
    slot: str
    slots: tuple[str, ...]
    lane: str | int | float
    target: Target
    body: Body
    schema: Schema | None
    span: Span
    terms: str = ""
    declared: Slot | None = None
    model: SeatTarget | None = None
    handed: tuple[Path, ...] = ()
    # The `never` rules, of its own composite and of those above, that cover all which is sent for it.
    screens: tuple[Screen, ...] = ()
    # Those that cover the judges below it.
    judge_screens: tuple[Screen, ...] = ()

    @property
    def slot_path(self) -> str:
        """Such as `measurement/probe`."""
        return "/".join(self.slots)

    @property
    def seat(self) -> SeatTarget:
        """A composite counts as one when a script answers for it."""
        return self.target if isinstance(self.target, SeatTarget) else assumed_seat(self.target.name)

    @property
    def repairs(self) -> int:
        return self.declared.repairs if self.declared else 1

    @property
    def exact(self) -> bool:
        return bool(self.declared and self.declared.exact)

    @property
    def hash(self) -> str:
        return digest(self.terms + self.body.held.key)

    def has_hash(self, recorded: str) -> bool:
        """Format 1 hashed the whole of a long body."""
        return recorded == self.hash or recorded == digest(self.terms + self.body.held.text)

    def event(self) -> ev.CallQueued:
        return ev.CallQueued(
            call=self.id,
            slot=self.slot,
            lane=self.lane,
            target=self.target.name,
            hash=self.hash,
            request=self.body.held,
            schema=self.schema and self.schema.value,
            place=store_place(self.span),
        )


class Turn(NamedTuple):
    """One asking of a call. `number` counts the replies before it, and `rejections` are those to be repaired."""

    call: Call
    number: int
    rejections: tuple[Rejection, ...]

    async def screen(self) -> None:
        call, rejections = self.call, self.rejections

        def parts() -> dict[str, Json]:
            framing = {"system prompt": call.seat.system, "schema": call.schema and call.schema.value}
            return call.body.parts() | framing | {"rejected reply": [*map(list, rejections)]}

        what = f"{'a repair of the' if rejections else 'a'} request to `{call.slot_path}`"
        for screen in call.screens:
            await screen(Outgoing(what, call.id, parts))

    def prompt(self) -> Prompt:
        """Built only when it is about to leave, so that calls which wait hold no copy of their text."""
        call = self.call
        return Prompt.of(call.body.content(), call.seat.system, call.schema and call.schema.value, self.rejections)
