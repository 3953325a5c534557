"""What a slot requires, ensures or takes as parameters: `name (type, optional, description)`, or any phrase."""

import re
from collections.abc import Iterator

from ..ir.located import Located
from ..ir.nodes import Port
from ..ir.types import alternatives, unknown_part
from ..ir.values import as_text
from .phrases import split_commas, unticked

_NAMED = re.compile(
    r"`?(?P<name>[A-Za-z_][A-Za-z0-9_]*)`?\s*(?:\((?P<inside>[^()]*)\))?(?:\.|\s*(?::|--?|[\u2013\u2014])\s+(?P<after>.*))?",
    re.DOTALL,
)
_SPELLINGS = {"bool": "boolean", "int": "integer", "float": "number", "str": "string"}


def phrases_in(part: Located) -> Iterator[str]:
    for item in part:
        if isinstance(item.value, dict):
            yield from (f"{key}: {as_text(value)}" for key, value in item.value.items())
        else:
            yield item.value


def ports_in(part: Located) -> tuple[Port, ...]:
    if isinstance(part.value, str):
        part = part.holding(split_commas(part.value))
    return tuple(Port(text=text, span=item.span.narrow(text)) for item in part for text in phrases_in(item))


def typed(ports: tuple[Port, ...]) -> tuple[Port, ...]:
    """Where none has a type they stay as they are, since a name with a description may be just a phrase."""
    named = tuple(map(_named, ports))
    return named if any(port.type for port in named) else ports


def _named(port: Port) -> Port:
    if not (written := _NAMED.fullmatch(port.text)):
        return port
    details = split_commas(written["inside"] or "")
    type_ = _type(details[0]) if details else None
    words = [one for one in details[bool(type_) :] if one.lower() not in ("optional", "required")]
    return Port(
        text=written["name"],
        type=type_,
        optional="optional" in map(str.lower, details),
        description=", ".join(filter(None, [*words, written["after"]])),
        span=port.span,
    )


def _type(text: str) -> str | None:
    options = [_SPELLINGS.get(one, one) for one in alternatives(unticked(text).lower())]
    without_null = " | ".join(one for one in options if one != "null")
    return " | ".join(options) if unknown_part(without_null) is None else None
