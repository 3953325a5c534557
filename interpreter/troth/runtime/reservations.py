"""What fills a guarded tool slot is reached only through that slot, or the guard would say nothing."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from ..ir.codes import Kind
from ..ir.errors import error
from ..ir.source import Span
from ..linker.plan import CompositeTarget, Role, Target
from ..seats.spec import CommandSpec, FunctionSpec, McpSpec, ModelSpec


class Reservation(NamedTuple):
    """`code` stands for what runs. `tool` narrows that to one of an MCP server's tools."""

    role: Role
    code: object
    tool: str | None


def reservations(slots: Mapping[str, Sequence[Target]], guarded: Collection[str]) -> Iterator[Reservation]:
    for target in (target for name in guarded for target in slots.get(name, ())):
        slot = target.roles[-1].slot
        if slot.tool and (code := _code(target)) is not None:
            yield Reservation(target.roles[-1], code, _one_tool(target))


def bypassed(reserved: Sequence[Reservation], target: Target, tool: str | None) -> Role | None:
    """The guarded slot that a call would get round. An author may fix one seat in several tool slots."""
    if not reserved or any(role.slot.tool and role.slot.fixed for role in target.roles):
        return None
    code = _code(target)
    same = (one.role for one in reserved if one.code == code and one.tool in (None, tool))
    return next((role for role in same if role not in target.roles), None)


def require_unreserved(reserved: Sequence[Reservation], target: Target, tool: str | None, span: Span) -> None:
    if role := bypassed(reserved, target, tool):
        message = (
            f"`{target.name}` also fills the guarded slot `{role.slot.name}`, so this call would get round its guard"
        )
        help = "bind another seat; if one seat is meant to serve several tools, mark their slots `(tool, fixed)`"
        raise error(Kind.FIXED, message, span, help)


def _one_tool(target: Target) -> str | None:
    """Which of an MCP server's tools it stands for. In a list slot, a server stands for all of them."""
    if isinstance(target, CompositeTarget) or not isinstance(target.spec, McpSpec):
        return None
    if target.spec.tool:
        return target.spec.tool
    first = next(role.slot for role in target.roles if role.slot.tool)
    if first.list:
        return None
    return first.tool if isinstance(first.tool, str) else first.name


def _code(target: Target) -> object:
    if isinstance(target, CompositeTarget):
        return target.composite.path, target.name
    match target.spec:
        case FunctionSpec(function=function):
            return function
        case CommandSpec(command=command):
            return command
        case McpSpec(command=command, url=url):
            return command, url
        case ModelSpec():
            return None
    return target.spec.name
