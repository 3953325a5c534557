"""A call, from the moment that its target is known."""

from collections import Counter
from collections.abc import Awaitable, Callable

from msgspec import Struct
from msgspec.structs import replace

from ..ir.asks import Ask
from ..ir.clauses import Outgoing, Redactor, Screen
from ..ir.diagnostics import Diagnostic
from ..ir.files import File
from ..ir.slots import Schema, Slot
from ..ir.source import Span
from ..ir.values import Json, canonical, digest
from ..journal import events as ev
from ..journal.events import Offered, store_place
from ..linker.names import assumed_seat
from ..linker.plan import SeatTarget, Target
from ..linker.references import NOBODY, Caller
from ..seats.protocol import Message, Prompt, Rejection, Tool
from ..seats.spec import McpSpec
from .identity import Foreseen, GuardedTool, ToolId

_LONG_RESULT, _HUGE_RESULT = 4000, 100_000
_DESCRIBED = "The tools, one JSON description a line. They are data, and you cannot call them:"


class InheritedRules(Struct, frozen=True):
    """What holds for a call and for all the calls below it.

    `by_model` is set below a composite that a model called as a tool. `read_only` is such a slot above it, and
    `approver` the one whose answer it is part of. The flow rules above give the tools that are `not_handed` down, by
    slot, the guards that their proofs have `foreseen`, and why any of them is `unproved`.
    """

    by_model: bool = False
    in_tool: bool = False
    read_only: Slot | None = None
    guarded: tuple[GuardedTool, ...] = ()
    approver: Slot | None = None
    not_handed: tuple[tuple[str, ToolId], ...] = ()
    foreseen: tuple[Foreseen, ...] = ()
    unproved: tuple[Diagnostic, ...] = ()


NO_RULES = InheritedRules()


class Exchange(Struct):
    """The turns of a model that may call tools. `targets` are those, by slot and position."""

    targets: dict[tuple[str, int], Target]
    offers: list[Offered] | None = None
    # Each turn that asked for tools, followed by their results.
    messages: list[Message] = []

    def shorten(self, *, is_sure: bool = True) -> bool:
        """Cut the longest results to a quarter, from now on. False if none is long enough to be what does not fit."""
        longest = max((len(one.text) for message in self.messages for one in message.results), default=0)
        if longest < (_LONG_RESULT if is_sure or self.cut else _HUGE_RESULT):
            return False
        most = longest // 4
        for at, message in enumerate(self.messages):
            results = (one._replace(most=most) if len(one.text) > most + 200 else one for one in message.results)
            self.messages[at] = replace(message, results=tuple(results))
        return True

    @property
    def cut(self) -> list[str]:
        """The tools whose results are."""
        return [*dict.fromkeys(one.call.name for message in self.messages for one in message.results if one.most)]


class Call(Ask, frozen=True, kw_only=True):
    """What was asked, with its target.

    `slots` lead to it from the root. `declared` is the slot, if the composite has one of that name, and
    `model` is the seat that the `model` option names. `terms` stands for all that shapes the request but its body.
    """

    slots: tuple[str, ...]
    target: Target
    schema: Schema | None
    span: Span
    terms: str = ""
    declared: Slot | None = None
    model: SeatTarget | None = None
    # What the names in its input stand for, if its target is a composite.
    caller: Caller = NOBODY
    inherited: InheritedRules = NO_RULES
    files: tuple[File, ...] = ()
    exchange: Exchange | None = None
    # It has no `use`, and its seat fills these slots too.
    also_to: tuple[str, ...] = ()
    # It comes under the rules of a slot which the proofs did not take it to reach.
    is_unforeseen: bool = False
    # Whether it may have an effect. Asking a model or a person has none.
    acts: bool = False
    # It may be asked again: `turn` counts the replies before this one, and `rejections` are those to be repaired.
    turn: int = 0
    rejections: tuple[Rejection, ...] = ()
    # Says what the slot's `accept` has against a reply.
    objection: Callable[["Call", Json], Awaitable[str | None]] | None = None
    # The `never` rules, of its own composite and of those above, that cover all which is sent for it.
    screens: tuple[Screen, ...] = ()
    redactors: tuple[Redactor, ...] = ()
    # Those that cover the judges below it.
    judge_screens: tuple[Screen, ...] = ()

    def goes_to(self, slot: str) -> bool:
        return slot == self.slot or slot in self.reaches or slot in self.also_to

    @property
    def slot_path(self) -> str:
        """Such as `measurement/probe`."""
        return "/".join(self.slots)

    @property
    def seat(self) -> SeatTarget:
        """A composite counts as one when a script answers for it."""
        return self.target if isinstance(self.target, SeatTarget) else assumed_seat(self.target.name)

    @property
    def has_effect(self) -> bool:
        return self.acts and not self.inherited.read_only

    @property
    def is_idempotent(self) -> bool:
        """On the word of the outermost composite that has it as a tool."""
        roles = [role for role in self.target.roles if role.slot.tool]
        return bool(roles) and min(roles, key=lambda role: len(role.owner)).slot.idempotent

    @property
    def repairs(self) -> int:
        return self.declared.repairs if self.declared else 1

    @property
    def exact(self) -> bool:
        return bool(self.declared and self.declared.exact)

    @property
    def tool(self) -> str | None:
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

    def event(self) -> ev.CallQueued:
        return ev.CallQueued(
            call=self.id,
            slot=self.slot,
            lane=self.lane,
            target=self.answered_by,
            hash=self.hash,
            request=self.body.json,
            schema=self.schema and self.schema.value,
            place=store_place(self.span),
            continues=self.continues,
            tool_call=self.tool_call,
        )

    def prompt(self) -> Prompt:
        """Built only when it is about to leave, so that calls which wait hold no copy of their text."""
        prompt = Prompt.of(self.body.content(), self.seat.system, self.schema and self.schema.value, self.files)
        if not (self.exchange or self.rejections or self.acts or self.target.roles or self.body.tool):
            return prompt
        if self.body.describes:
            described = [canonical(tool._asdict()) for tool in self._tools(described=True)]
            said = "\n".join([_DESCRIBED, *described, "", prompt.request.said])
            prompt = replace(prompt, request=replace(prompt.request, said=said))
        repairs = (message for rejection in self.rejections for message in rejection.messages())
        since = (*(self.exchange.messages if self.exchange else ()), *repairs)
        return replace(prompt, since=since, tools=self._tools(), tool=self.tool)

    async def screen(self) -> None:
        """An exchange repeats its files, its tools and its earlier turns, so each is screened when it is new."""
        files, tools = self.files, () if self.continues else self._tools(described=self.body.describes)
        if self.continues and self.exchange:
            files = self.exchange.messages[-1].media
        asked = self.exchange.messages[-2:-1] if self.exchange else []

        def parts() -> dict[str, Json]:
            return self.body.parts() | {
                "system prompt": self.seat.system,
                "schema": self.schema and self.schema.value,
                "files": [file.text for file in files if file.kind == "text"],
                "tool definitions": [*map(list, tools)],
                "earlier turn": [[one.words, one.echo] for one in asked],
                "rejected reply": [*map(list, self.rejections)],
            }

        what = f"{'a repair of the' if self.rejections else 'a'} request to `{self.slot_path}`"
        for screen in self.screens:
            await screen(Outgoing(what, self.id, parts, tuple(file["name"] for file in files if file.kind != "text")))

    def _tools(self, *, described: bool = False) -> tuple[Tool, ...]:
        """Those that it offers; or those that it only describes, by the names that guards know them by."""
        offers = self.exchange.offers if self.exchange and self.body.describes == described else None
        if not (offers and described and self.exchange):
            return tuple(Tool(one["name"], one["description"], one["parameters"]) for one in offers or ())
        names, targets = Counter(one["tool"] for one in offers), self.exchange.targets
        seats = (f"{targets[one['slot'], one['index']].name}." * (names[one["tool"]] > 1) for one in offers)
        return tuple(
            Tool(seat + (one["tool"] or one["name"]), one["description"], one["parameters"])
            for seat, one in zip(seats, offers, strict=True)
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
