"""What a composite takes: slots and inputs, with their types and the shapes that their schemas allow."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache, reduce
from typing import NamedTuple
from urllib.parse import unquote

from .source import Code, Node, Span
from .values import DECIMAL, Json, Path, as_number, canonical

BASE_TYPES = ("string", "integer", "number", "boolean", "object", "array", "any", "file")
# A pattern for any type as it is written.
TYPE = r"\w+(?:\[\])*(?: ?\| ?\w+(?:\[\])*)*"
_FILE = {
    "type": "object",
    "properties": {"name": {"type": "string"}, "type": {"type": "string"}, "size": {}, "digest": {"type": "string"}},
    "required": ["name", "type", "size", "digest"],
}
KINDS = frozenset({"string", "number", "boolean", "null", "array", "object"})
_DEEPEST = 64
DECIMAL_PATTERN = f"^{DECIMAL.pattern}$"
# Given a reply's value and the reply as it came, gives the value under a Python type. Raises ValueError.
Reader = Callable[[Json, Json], Json]
_MORE_KEYS = ("additionalProperties", "unevaluatedProperties", "patternProperties")


@cache
def alternatives(type_: str) -> Sequence[str]:
    return [part.strip() for part in type_.split("|")]


def unknown_part(type_: str, known: tuple[str, ...] = BASE_TYPES) -> str | None:
    """The first name in a type that is not a base type."""
    bases = (part.removesuffix("[]").removesuffix("[]") for part in alternatives(type_))
    return next((base for base in bases if base not in known), None)


@cache
def takes_files(type_: str) -> bool:
    return not {"file", "file[]"}.isdisjoint(alternatives(type_))


@cache
def type_schema(type_: str) -> Json:
    options = alternatives(type_)
    if len(options) > 1:
        return {"anyOf": [type_schema(option) for option in options]}
    if type_ == "any[]":
        return {"type": "array"}
    if type_.endswith("[]"):
        return {"type": "array", "items": type_schema(type_[:-2])}
    return {"any": {}, "file": _FILE}.get(type_, {"type": type_})


class Shape(NamedTuple):
    """It may allow more than its schema does, never less. `words` are the only strings allowed, if they are listed."""

    kinds: frozenset[str] = KINDS
    words: frozenset[str] | None = None

    @property
    def is_text(self) -> bool:
        return self.kinds == {"string"}

    @property
    def is_free_text(self) -> bool:
        return self.is_text and self.words is None


def kind_of(value: Json) -> str:
    kinds = {str: "string", bool: "boolean", int: "number", float: "number", list: "array", dict: "object"}
    return kinds.get(type(value), "null")


def shape_of(root: Json) -> Shape:
    known: dict[int, Shape] = {}

    def shape(schema: Json, depth: int) -> Shape:
        if not isinstance(schema, dict) or depth > _DEEPEST:
            return _of_kinds([]) if schema is False else Shape()
        if id(schema) not in known:
            known[id(schema)] = Shape()  # For a schema that leads back to itself.
            parts = [*schema.get("allOf", ()), *([referenced(root, schema["$ref"])] if "$ref" in schema else ())]
            shapes = [*_stated(schema), *(shape(part, depth + 1) for part in parts)]
            for options in filter(None, map(schema.get, ("anyOf", "oneOf"))):
                shapes.append(reduce(_either, (shape(option, depth + 1) for option in options)))
            known[id(schema)] = reduce(_both, shapes, Shape())
        return known[id(schema)]

    return shape(root, 0)


def referenced(root: Json, reference: str) -> Json:
    """The schema that a `$ref` points to by a JSON pointer, else the one that everything fits."""
    if reference != "#" and not reference.startswith("#/"):
        return True
    try:
        for step in unquote(reference).split("/")[1:]:
            root = root[int(step) if isinstance(root, list) else step.replace("~1", "/").replace("~0", "~")]
    except (LookupError, TypeError, ValueError):
        return True
    return root


def placed_in(root: Json, schema: Json, name: str, pointer: str) -> Json:
    """The schema, to stand at that pointer in `root`, which takes over its definitions with `name` before each."""

    def moved(part: Json) -> Json:
        if not isinstance(part, dict):
            return list(map(moved, part)) if isinstance(part, list) else part
        found = {key: moved(value) for key, value in part.items()}
        if isinstance(target := part.get("$ref"), str) and re.match("#(/|$)", target):
            defined = re.fullmatch(r"#/(?:\$defs|definitions)/(.+)", target)
            found["$ref"] = f"#/$defs/{name}_{defined[1]}" if defined else pointer + target[1:]
        return found

    if "$id" in schema:  # Its references then start from itself.
        return schema
    schema = moved(schema)
    for key, part in (schema.pop("definitions", {}) | schema.pop("$defs", {})).items():
        root.setdefault("$defs", {})[f"{name}_{key}"] = part
    return schema


def applying(root: Json, schemas: Iterable[Json]) -> list[Json]:
    """These schemas, with all those that they bring to bear on the same value."""
    found: dict[int, Json] = {}
    waiting = list(schemas)
    while waiting:
        if isinstance(one := waiting.pop(), dict) and id(one) not in found:
            found[id(one)] = one
            waiting += (one.get("then"), one.get("else"), *_parts(one.get("dependentSchemas")))
            waiting += (part for name in ("allOf", "anyOf", "oneOf") for part in _parts(one.get(name)))
            waiting += [referenced(root, one["$ref"])] if isinstance(one.get("$ref"), str) else ()
    return list(found.values())


def _parts(holder: Json) -> Iterable[Json]:
    return holder.values() if isinstance(holder, dict) else holder if isinstance(holder, list) else ()


def listed_keys(root: Json, schemas: Iterable[Json] | None = None) -> list[str] | None:
    """The keys that an object may have; None if its schemas list none, or themselves allow more."""
    found = applying(root, [root] if schemas is None else schemas)
    choices = (part for one in found for name in ("anyOf", "oneOf") for part in _parts(one.get(name)))
    if {"type": "object"} in choices or any(one.get(name, False) is not False for one in found for name in _MORE_KEYS):
        return None
    keys = [key for one in found if isinstance(one.get("properties"), dict) for key in one["properties"]]
    required = (key for one in found for key in _parts(one.get("required")))
    is_closed = keys or any(one.get("additionalProperties") is False for one in found)
    return [*keys, *required] if is_closed else None


def unlisted_keys(
    root: Json, value: Json, schemas: Iterable[Json], path: Path = ()
) -> Iterator[tuple[Path, list[str]]]:
    """The path of each key that no schema lists, at any depth, with those that are listed there."""
    if not isinstance(value, dict | list):
        return
    found = applying(root, schemas)
    known = listed_keys(root, found) if isinstance(value, dict) else None
    for step, part in (value.items() if isinstance(value, dict) else enumerate(value)) if found else ():
        if known is not None and step not in known:
            yield (*path, step), known
        else:
            yield from unlisted_keys(root, part, (_for_part(one, step) for one in found), (*path, step))


def has_decimals(schema: Json) -> bool:
    return canonical(DECIMAL_PATTERN) in canonical(schema)


def with_numbers(root: Json, value: Json, schemas: Iterable[Json]) -> Json:
    """With a number for each `Decimal` that was written as text. Raises ValueError if that would round it."""
    found = applying(root, schemas)
    if (
        isinstance(value, str)
        and any(one.get("pattern") == DECIMAL_PATTERN for one in found)
        and DECIMAL.fullmatch(value)
    ):
        if (number := as_number(value)) is None:
            raise ValueError(f"{value} has more digits than a rule can read")
        return number
    if isinstance(value, dict):
        return {key: with_numbers(root, part, [_for_part(one, key) for one in found]) for key, part in value.items()}
    if isinstance(value, list):
        return [with_numbers(root, item, [_for_part(one, at) for one in found]) for at, item in enumerate(value)]
    return value


def with_defaults(root: Json, value: Json, schemas: Iterable[Json]) -> Json:
    """With the `default` of each field that an object lacks, where only one form of object is allowed."""
    found = applying(root, schemas)
    if isinstance(value, list):
        return [with_defaults(root, item, [_for_part(one, at) for one in found]) for at, item in enumerate(value)]
    if not isinstance(value, dict):
        return value
    forms = [one["properties"] for one in found if "properties" in one]
    fields = forms[0].items() if len(forms) == 1 else ()
    absent = {
        key: one["default"] for key, one in fields if key not in value and "default" in one and "writeOnly" not in one
    }
    return {
        key: with_defaults(root, part, [_for_part(one, key) for one in found]) for key, part in value.items()
    } | absent


def _for_part(schema: Json, step: str | int) -> Json:
    if isinstance(step, str):
        properties = schema.get("properties")
        return (properties if isinstance(properties, dict) else {}).get(step, schema.get("additionalProperties"))
    first = schema.get("prefixItems", schema.get("items"))
    return first[step] if isinstance(first, list) and step < len(first) else schema.get("items")


def listed_types(schema: Json) -> list[str]:
    return [schema["type"]] if isinstance(schema["type"], str) else list(schema["type"])


def _stated(schema: Json) -> Iterable[Shape]:
    if "type" in schema:
        yield _of_kinds("number" if name == "integer" else name for name in listed_types(schema))
    for values in (schema.get("enum"), [schema["const"]] if "const" in schema else None):
        if values is not None:
            yield Shape(frozenset(map(kind_of, values)), frozenset(one for one in values if isinstance(one, str)))


def _of_kinds(kinds: Iterable[str]) -> Shape:
    allowed = frozenset(kinds)
    return Shape(allowed, None if "string" in allowed else frozenset())


def _either(one: Shape, other: Shape) -> Shape:
    return Shape(one.kinds | other.kinds, None if one.words is None or other.words is None else one.words | other.words)


def _both(one: Shape, other: Shape) -> Shape:
    if one.words is None or other.words is None:
        words = other.words if one.words is None else one.words
    else:
        words = one.words & other.words
    kinds = one.kinds & other.kinds
    return Shape(kinds - {"string"} if words == frozenset() else kinds, words)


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
    idempotent: bool = False
    # The seconds within which an approver must answer.
    expires: float | None = None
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
