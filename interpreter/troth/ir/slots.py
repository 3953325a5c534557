"""What a composite takes: slots, inputs, and the shapes of both."""

import re
from collections.abc import Mapping, Sequence

from .source import Code, Node, Span
from .types import type_schema
from .values import Json

# Fields with values. An object that has them all matches.
Pattern = Mapping[str, Json]

IDENTIFIER = re.compile(r"[A-Za-z_]\w*", re.ASCII)


class Port(Node, frozen=True, kw_only=True):
    """One thing that a slot requires or ensures: an identifier or a free phrase. An identifier may have a type."""

    text: str
    type: str | None = None
    optional: bool = False
    description: str = ""
    span: Span

    def __str__(self) -> str:
        details = ", ".join(filter(None, [self.type, "optional" * self.optional, self.description]))
        return f"{self.text} ({details})" if details else self.text

    @property
    def schema(self) -> Json:
        return type_schema(self.type or "any") | ({"description": self.description} if self.description else {})


def object_of(ports: Sequence[Port]) -> Json:
    """The schema of an object with these keys."""
    properties = {port.text: port.schema for port in ports}
    required = dict.fromkeys(port.text for port in ports if not port.optional)
    return {"type": "object", "properties": properties, "required": list(required)}


class Schema(Node, frozen=True):
    value: Json
    span: Span


class Slot(Node, frozen=True, kw_only=True):
    """A role filled by a seat, a service or another composite. `tool` may be the name that an MCP server has for it."""

    name: str
    description: str = ""
    primary: bool = False
    list: bool = False
    optional: bool = False
    exact: bool = False
    tool: bool | str = False
    fixed: bool = False
    read_only: bool = False
    parameters: Schema | None = None
    accept: tuple[Code, ...] = ()
    requires: tuple[Port, ...] = ()
    ensures: tuple[Port, ...] = ()
    default: tuple[str, ...] = ()
    pin: tuple[str, ...] = ()
    repairs: int = 1
    failure: tuple[Pattern, ...] = ()
    span: Span

    @property
    def reply_fields(self) -> tuple[str, ...]:
        """The keys of the object that `ensures` asks for; none if it asks for text."""
        names = tuple(dict.fromkeys(port.text for port in self.ensures))
        return names if len(names) > 1 and all(map(IDENTIFIER.fullmatch, names)) else ()


class Field(Node, frozen=True, kw_only=True):
    """An input. A `default` of None is no default."""

    name: str
    type: str = "any"
    default: Json = None
    optional: bool = False
    description: str = ""
    span: Span

    @property
    def required(self) -> bool:
        return not self.optional and self.default is None
