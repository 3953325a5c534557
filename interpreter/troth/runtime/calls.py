"""A call, from the moment that its target is known."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ..ir.asks import Body
from ..ir.clauses import Outgoing, Screen
from ..ir.files import File
from ..ir.frozen import frozen
from ..ir.slots import Schema, Slot
from ..ir.source import Span
from ..ir.values import Json, digest
from ..journal import events as ev
from ..journal.stored import Offered, store_place
from ..linker.names import assumed_seat
from ..linker.plan import SeatTarget, Target
from ..linker.references import Caller
from ..sandbox.checks import CallView
from ..seats.prompt import Message, Prompt, Rejection, Tool
from ..seats.spec import HumanSpec, McpSpec, ModelSpec
from .identity import GuardedTool


@frozen(slots=True)
class InheritedRules:
    """What holds for a call and for all the calls below it.

    `by_model` is set below a composite that a model called as a tool. `read_only` is such a slot above it, and
    `approver` the one whose answer it is part of.
    """

    by_model: bool = False
    in_tool: bool = False
    read_only: Slot | None = None
    guarded: tuple[GuardedTool, ...] = ()
    approver: str | None = None


@dataclass(slots=True)
class Exchange:
    """The turns of a model that may call tools. `targets` are those, by slot and position."""

    targets: dict[tuple[str, int], Target]
    offers: list[Offered] | None = None
    # Each turn that asked for tools, followed by their results.
    messages: list[Message] = field(default_factory=list)


@frozen(slots=True, kw_only=True)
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
    # What the names in its input stand for, if its target is a composite.
    caller: Caller = Caller()
    inherited: InheritedRules = InheritedRules()
    files: tuple[File, ...] = ()
    exchange: Exchange | None = None
    continues: str | None = None
    # Says what the slot's `accept` has against a reply.
    objection: Callable[["Call", Json], Awaitable[str | None]] | None = None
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
    def acts(self) -> bool:
        """Whether it may have an effect. Asking a model or a person has none."""
        spec = self.seat.spec
        return isinstance(spec, McpSpec) or (self.inherited.in_tool and not isinstance(spec, ModelSpec | HumanSpec))

    @property
    def tool(self) -> str | None:
        """The name under which its target is called as a tool."""
        spec = self.seat.spec
        if isinstance(spec, McpSpec):
            return spec.tool or self.body.tool or tool_name(self.target) or self.slot
        return self.body.tool or tool_name(self.target)

    @property
    def hash(self) -> str:
        return digest(self.terms + self.body.json.key)

    def has_hash(self, recorded: str) -> bool:
        """Format 1 hashed the whole of a long body."""
        return recorded == self.hash or recorded == digest(self.terms + self.body.json.text)

    def view_as(self, slot: str) -> CallView:
        return CallView(self.id, slot, self.lane, self.target.name, self.body.json)

    def event(self) -> ev.CallQueued:
        return ev.CallQueued(
            call=self.id,
            slot=self.slot,
            lane=self.lane,
            target=self.target.name,
            hash=self.hash,
            request=self.body.json,
            schema=self.schema and self.schema.value,
            place=store_place(self.span),
            continues=self.continues,
        )


def tool_slots(target: Target) -> list[Slot]:
    """Those that it fills, from the one that it was first bound to."""
    return [role.slot for role in target.roles if role.slot.tool]


def tool_name(target: Target) -> str | None:
    if not (slots := tool_slots(target)):
        return None
    if (first := slots[0]).list:
        return target.name
    return first.tool if isinstance(first.tool, str) else first.name


class Turn(NamedTuple):
    """One asking of a call. `number` counts the replies before it, and `rejections` are those to be repaired."""

    call: Call
    number: int
    rejections: tuple[Rejection, ...]

    async def screen(self) -> None:
        """An exchange repeats its files, its tools and its earlier turns, so each is screened when it is new."""
        call, rejections = self.call, self.rejections
        files, tools = ((), ()) if call.continues else (call.files, self._tools())
        asked = call.exchange.messages[-2:-1] if call.exchange else []

        def parts() -> dict[str, Json]:
            return call.body.parts() | {
                "system prompt": call.seat.system,
                "schema": call.schema and call.schema.value,
                "files": [file.text for file in files if file.kind == "text"],
                "tool definitions": [*map(list, tools)],
                "earlier turn": [[one.words, one.echo] for one in asked],
                "rejected reply": [*map(list, rejections)],
            }

        what = f"{'a repair of the' if rejections else 'a'} request to `{call.slot_path}`"
        for screen in call.screens:
            await screen(Outgoing(what, call.id, parts, tuple(file["name"] for file in files if file.kind != "text")))

    def prompt(self) -> Prompt:
        """Built only when it is about to leave, so that calls which wait hold no copy of their text."""
        call = self.call
        prompt = Prompt.of(call.body.content(), call.seat.system, call.schema and call.schema.value, call.files)
        repairs = (message for rejection in self.rejections for message in rejection.messages())
        since = (*(call.exchange.messages if call.exchange else ()), *repairs)
        tools, tool = self._tools(), call.tool
        return replace(prompt, since=since, tools=tools, tool=tool) if since or tools or tool else prompt

    def _tools(self) -> tuple[Tool, ...]:
        offers = self.call.exchange.offers if self.call.exchange else None
        return tuple(Tool(one["name"], one["description"], one["parameters"]) for one in offers or ())
