"""A guard belongs to the tool, and not to a name for it. A tool is known by what runs, and by its name there."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from ..ir.diagnostics import Kind
from ..ir.errors import error
from ..ir.source import Span
from ..linker.plan import CompositeTarget, Role, Target
from ..seats.spec import CommandSpec, FunctionSpec, McpSpec, ModelSpec


class ToolId(NamedTuple):
    """It has no `name` where a seat is taken whole, and so may act as any of its tools."""

    code: object
    name: str | None

    def overlaps(self, other: "ToolId") -> bool:
        return self.code == other.code and (not (self.name and other.name) or self.name == other.name)


class GuardedTool(NamedTuple):
    id: ToolId
    role: Role


class Foreseen(NamedTuple):
    """The keys of the `roles` that the proofs of the composite with the id `frame` took a call to come under."""

    frame: str
    roles: Collection[tuple[str, str]]
    guards_read_calls: bool

    def missed(self, target: Target) -> list[Role]:
        """Of those that this composite, or one above it, has given. An owner below has a longer id."""
        return [role for role in target.roles if len(role.owner) <= len(self.frame) and role.key not in self.roles]


def guarded_tools(slots: Mapping[str, Sequence[Target]], guarded: Collection[str]) -> Iterator[GuardedTool]:
    for target in (target for name in guarded for target in slots.get(name, ())):
        if target.roles[-1].slot.tool and (id := tool_id(target)):
            yield GuardedTool(id, target.roles[-1])


def tool_id(target: Target, served_as: str | None = None) -> ToolId | None:
    """A function or a command is several tools only where an author has fixed it in several slots of one tool each."""
    slot = next((role.slot for role in target.roles if role.slot.tool), None)
    own_name = None if slot is None or slot.list else slot.tool if isinstance(slot.tool, str) else slot.name
    name = own_name if _is_fixed_tool(target) else None
    if isinstance(target, CompositeTarget):
        return ToolId((target.composite.path, target.name), None)
    match target.spec:
        case FunctionSpec(function=function):
            return ToolId(function, name)
        case CommandSpec(command=command):
            return ToolId(command, name)
        case McpSpec(command=command, url=url, tool=tool):
            return ToolId((command, url), tool or served_as or own_name)
        case ModelSpec():
            return None
    return ToolId(target.spec.name, name)


def guards_passed(guarded: Sequence[GuardedTool], target: Target, served_as: str | None) -> list[Role]:
    """The guarded slots that hold the same tool, and that a call to this target does not go through."""
    id = tool_id(target, served_as) if guarded else None
    return [one.role for one in guarded if id and one.id.overlaps(id) and one.role not in target.roles]


def under_its_guards(guarded: Sequence[GuardedTool], target: Target, served_as: str | None, span: Span) -> Target:
    """Only an author may give a guarded tool a second name."""
    if not (roles := guards_passed(guarded, target, served_as)):
        return target
    if not _is_fixed_tool(target):
        slot = roles[0].slot.name
        message = f"`{target.name}` also fills the guarded slot `{slot}`, so this call would get round its guard"
        help = "bind another seat; if one seat is meant to serve several tools, mark their slots `(tool, fixed)`"
        raise error(Kind.FIXED, message, span, help)
    return replace(target, roles=(*target.roles, *roles))


def refuse_unless_handed(kept: Sequence[tuple[str, ToolId]], target: Target, served_as: str | None, span: Span) -> None:
    """A proof follows a tool into a child only if the child is handed its slot."""
    id = tool_id(target, served_as) if kept else None
    for slot in (slot for slot, other in kept if id and other.overlaps(id)):
        message = f"`{target.name}` fills the slot `{slot}` of a composite above, which a flow rule names"
        raise error(Kind.FIXED, message, span, f"have that composite hand `{slot}` down, or bind another seat here")


def refuse_unless_foreseen(foreseen: Sequence[Foreseen], target: Target, span: Span) -> None:
    """A proof knows of a guard only if that comes with a slot. One that reads nothing but the call can tell no more."""
    for one in foreseen:
        telling = (
            it for it in one.missed(target) if it.looks_beyond_call or (it.is_followed and one.guards_read_calls)
        )
        for slot in (role.slot for role in telling):
            name = slot.name
            message = f"this call counts as one to `{name}`, and a flow rule was proved without the guards on that"
            help = f"call `{name}` through a slot that holds it, and not as a `model` or by another name"
            raise error(Kind.FIXED, message, span, help, f"`{name}` is declared at {slot.span}")


def _is_fixed_tool(target: Target) -> bool:
    return any(role.slot.tool and role.slot.fixed for role in target.roles)
