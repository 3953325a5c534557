"""An author's JSON Schema. The standard ignores a keyword that it does not know, and troth refuses it."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from ..ir.diagnostics import Diagnostic, Kind
from ..ir.errors import error
from ..ir.slots import KINDS, shape_of
from ..ir.source import Located, Span
from ..ir.values import Json, Path
from ..ir.wording import closest, suggest
from ..sandbox.validation import FORMAT_SAMPLES, schema_fault

_FOR_ANY = (
    "$schema $id $ref $defs $anchor $dynamicRef $dynamicAnchor $comment definitions type enum const "
    "allOf anyOf oneOf not if then else title description default examples deprecated readOnly writeOnly"
)
_BY_KIND = {
    "string": "minLength maxLength pattern format contentEncoding contentMediaType contentSchema",
    "number": "minimum maximum exclusiveMinimum exclusiveMaximum multipleOf",
    "array": "minItems maxItems items prefixItems contains minContains maxContains uniqueItems unevaluatedItems",
    "object": "minProperties maxProperties properties required additionalProperties patternProperties propertyNames "
    "dependentRequired dependentSchemas unevaluatedProperties",
}
# The kind of value that each keyword constrains, or None for any.
_KEYWORDS = dict.fromkeys(_FOR_ANY.split()) | {word: kind for kind, words in _BY_KIND.items() for word in words.split()}
_HOLD_NAMED = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")
_HOLD_SAME_VALUE = ("allOf", "anyOf", "oneOf", "not", "if", "then", "else")
_HOLD_OTHERS = ("items", "prefixItems", "contains", "unevaluatedItems", "additionalProperties", "propertyNames")
_NEEDS = {"then": "if", "else": "if", "minContains": "contains", "maxContains": "contains"}
_ELSEWHERE = {
    "nullable": 'write `type: [TYPE, "null"]`',
    "optional": "leave the field out of its object's `required`",
    "dependencies": "write `dependentRequired` or `dependentSchemas`",
    "additionalItems": "write `items`, beside `prefixItems`",
}
_CONSTRAINT = re.compile(r"`?(\w+)`?\s*[:=]")


class Misfit(NamedTuple):
    path: Path
    message: str
    help: str
    is_key: bool = True


def misfits(schema: Json, kinds: Collection[str] = KINDS) -> list[Misfit]:
    """`kinds` are those that the value is known to have."""
    if fault := schema_fault(schema):
        return [Misfit(fault[0], f"invalid schema: {fault[1]}", "write it as JSON Schema 2020-12", is_key=False)]
    return list(_ignored(schema, (), frozenset(kinds)))


def schema_faults(part: Located, kinds: Collection[str] = KINDS) -> Iterator[Diagnostic]:
    for path, message, help, is_key in misfits(part.value, kinds):
        place = Located(None, part.marks, (*part.path, *path))
        yield Diagnostic(Kind.SCHEMA, message, place.key_place if is_key else place.place, help)


def _ignored(schema: Json, path: Path, kinds: frozenset[str]) -> Iterator[Misfit]:
    if isinstance(schema, list):
        yield from (found for at, one in enumerate(schema) for found in _ignored(one, (*path, at), kinds))
    if not isinstance(schema, dict):
        return
    kinds = shape_of({"type": schema["type"]}).kinds if "type" in schema else kinds
    for key, value in schema.items():
        if not key.startswith("x-") and (found := _misfit(schema, key, kinds)):
            yield Misfit((*path, key), *found)
        elif key in _HOLD_NAMED and isinstance(value, dict):
            yield from (found for name, one in value.items() for found in _ignored(one, (*path, key, name), KINDS))
        elif key in (*_HOLD_SAME_VALUE, *_HOLD_OTHERS, "unevaluatedProperties", "contentSchema"):
            yield from _ignored(value, (*path, key), kinds if key in _HOLD_SAME_VALUE else KINDS)


def _misfit(schema: Json, key: str, kinds: frozenset[str]) -> tuple[str, str] | None:
    value, fitting = schema[key], [word for word, kind in _KEYWORDS.items() if kind is None or kind in kinds]
    if key not in _KEYWORDS:
        is_field = isinstance(value, dict) or value in (*KINDS, "integer")
        usual = "a field goes under `properties`" if is_field else "start a key of your own with `x-`"
        if value is None:
            usual = "inside `{ }`, a text that holds a comma needs quotes around it"
        return f"`{key}` is not a keyword of JSON Schema", _ELSEWHERE.get(key) or _like(key, fitting, usual)
    if key not in fitting:
        message = f"`{key}` constrains only {_KEYWORDS[key]}s, and so would do nothing here"
        return message, _like(key, fitting, "remove it, or change the type")
    if key in _NEEDS and _NEEDS[key] not in schema:
        return f"`{key}` does nothing without `{_NEEDS[key]}`", "add that, or remove this"
    if key == "format" and value not in FORMAT_SAMPLES:
        return f"there is no format `{value}`", suggest(value, FORMAT_SAMPLES)
    if key == "properties" and value.get("additionalProperties") is False:
        return "`additionalProperties` is among the `properties`, so it closes nothing", "line it up with `properties`"
    if key == "required" and (fields := schema.get("properties")):
        # A name that is only required is allowed, unless that leaves its near twin optional.
        for name in (name for name in value if name not in fields):
            meant = closest(name, fields.keys() - value, 0.8)
            if meant or (schema.get("additionalProperties") is False and "patternProperties" not in schema):
                return f"`{name}` is required, but is not among the `properties`", suggest(name, fields)
    return None


def _like(key: str, fitting: list[str], otherwise: str) -> str:
    """`min` and `minLength` both mean the `min...` that suits the type."""
    same_start = (word for word in fitting if key[:3] in ("min", "max") and word[:3] == key[:3])
    meant = closest(key, fitting, 0.8) or next(same_start, None)
    return f"did you mean `{meant}`?" if meant else otherwise


def refuse_constraint(text: str, span: Span) -> None:
    """For what follows a type in brackets, where `min: 1` would be taken for words."""
    key = found[1] if (found := _CONSTRAINT.match(text)) else ""
    if key in ("min", "max", "enum", "default", "type") or _KEYWORDS.get(key):
        help = "to constrain a value, give it an entry under Schemas; if these are only words, leave the colon out"
        raise error(Kind.STRUCTURE, f"`{key}` would not be enforced here", span.narrow(key), help)
