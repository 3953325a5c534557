"""What a loop asks for with `rlm`, and what it is given."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import asdict, replace

from .texts import SharedText
from .values import Json, Path

# The key of a reply that asks for tools.
TOOLS = "$tools"
_ALWAYS_WRITTEN = ("brief", "records", "input")


class Content(Struct, frozen=True):
    """What a call passes to its target. `input` is its `compositeState` option, or a tool's arguments.

    `results` are those of the tools that a model called in the turn before. `tool` is set on a call that a model made.
    """

    brief: str | None = None
    records: list[Json] | None = None
    input: Json = None
    messages: list[Json] | None = None
    system: str | None = None
    attach: list[Json] | None = None
    tools: list[str] | None = None
    max_steps: int | None = None
    results: list[Json] | None = None
    tool: str | None = None
    describe: list[str] | None = None

    @classmethod
    def of(cls, request: SharedText) -> "Content":
        return cls(*map(request.value.get, cls.__struct_fields__))

    def to_json(self) -> dict[str, Json]:
        """Most parts are left out when unset, so that a request without them matches one in an older journal."""
        return {name: part for name, part in asdict(self).items() if part is not None or name in _ALWAYS_WRITTEN}


class Body(Struct, frozen=True):
    """The arguments of one `rlm` call. `json` has them all, and the small ones that routing needs stand beside it."""

    json: SharedText
    model: str | None = None
    schema: Json = None
    is_empty: bool = False
    # Each is a slot's name, with a position if the slot is a list, as in `tools[2]`.
    tools: tuple[str, ...] = ()
    # They are only described, and cannot be called.
    describes: bool = False
    tool: str | None = None
    # The digests of the files that it attaches.
    files: tuple[str, ...] = ()
    # It says something, and has none of the above.
    is_plain: bool = False

    @property
    def offers(self) -> list[tuple[str, int]]:
        """The slot and position of each tool."""
        return [(name, int(at[:-1] or 0)) for name, _, at in (tool.partition("[") for tool in self.tools)]

    def content(self) -> Content:
        """A new copy each time, to be let go of once it is used."""
        return Content.of(self.json)

    def parts(self) -> dict[str, Json]:
        """What it sends, by the names that a loop's author knows."""
        parts = replace(self.content(), tools=None, describe=None, max_steps=None, tool=None).to_json()
        names = {"input": "compositeState" if self.tool is None else "arguments", "results": "tool results"}
        return {names.get(name, name): part for name, part in parts.items()} | {"schema": self.schema}


class SlotReference(NamedTuple):
    """A slot's own value, and the path in a request's body at which it is passed on."""

    path: Path
    slot: str
    position: int


class Ask(Struct, frozen=True, kw_only=True):
    """One `rlm` call as it was when made. Its `ordinal` counts the calls of its loop, and ends its `id`.

    For a composite with rules about what is sent, `reaches` names the slots that it passes on in any form. A model's
    later turn `continues` the call in which it asked for tools. `answered_by` is set once it is routed.
    """

    id: str
    slot: str
    body: Body
    ordinal: int = 0
    lane: str | int | float = 1
    index: int = 0
    literal: bool = False
    stack: str = ""
    handed: tuple[SlotReference, ...] = ()
    reaches: tuple[str, ...] = ()
    continues: str | None = None
    answered_by: str = ""
    # The model's own id for its call to a tool.
    tool_call: str | None = None
    # The loop's state as it was then, for guards that read it.
    state: str | None = None

    @property
    def tool(self) -> str | None:
        """The name under which its target is called as a tool."""
        return self.body.tool

    @property
    def by_loop(self) -> bool:
        """Rather than by a clause, which has no ordinal to give."""
        return self.ordinal > 0

    def goes_to(self, slot: str) -> bool:
        return slot == self.slot or slot in self.reaches


class Delivery(Struct, frozen=True):
    """A reply, or an error. A reply that is a declared failure comes with an error too.

    If a model asks for tools, its reply is `{$tools}`, and `routes` says of each where it goes or why it does not.
    """

    ordinal: int
    reply: Json = None
    error: str | None = None
    routes: list[Json] | None = None
    # For the model that called a tool: the `text` and the `files` that came with its result.
    beside: Json = None
    # For a twin: what the functions that an `except` names have given the real loop since it was last told.
    released: Sequence[Json] = ()

    @property
    def has_reply(self) -> bool:
        return self.error is None or self.reply is not None
