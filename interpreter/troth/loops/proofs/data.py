"""Inputs and replies as values: what their schemas say of them, with the secret parts labelled."""

from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

from tree_sitter import Node as Syntax

from ...ir.values import Json
from .heap import AS_GIVEN, OWNS_ITEMS, Object, Part, Sort
from .memory import Memory
from .values import (
    ABSENT,
    CLEAN,
    IS_BOOLEAN,
    IS_JSON,
    IS_NULL,
    IS_NUMBER,
    IS_STRING,
    NOTHING,
    Labels,
    Value,
    join,
    join_all,
    reference,
    traced,
)

_KINDS = {"null": IS_NULL, "boolean": IS_BOOLEAN, "integer": IS_NUMBER, "number": IS_NUMBER, "string": IS_STRING}
# These change what the keywords beside them mean.
_OPAQUE = ("$ref", "prefixItems", "patternProperties")
_DEEPEST = 5
_GIVE_A_SCHEMA = "give that input or slot a schema, so that the hidden field can be told from the rest"


class Secret(NamedTuple):
    path: tuple[str, ...]
    labels: Labels


class Data:
    """Makes the objects of one input or one reply."""

    def __init__(self, memory: Memory, at: Syntax, tag: Hashable = None) -> None:
        self._memory = memory
        self._at = at
        self._tag = tag
        self._any: Value | None = None

    def value(self, schema: Json, secrets: Sequence[Secret] = (), place: tuple[Hashable, ...] = ()) -> Value:
        self._memory.spend(self._at, 1)
        whole = CLEAN.union(*(secret.labels for secret in secrets if not secret.path))
        deeper = [secret for secret in secrets if secret.path]
        value = self._unlabelled(schema, deeper, place)
        return value._replace(labels=whole) if whole else value  # These are the secret itself.

    def anything(self, kinds: int = IS_JSON) -> Value:
        if self._any is None:
            self._any = self._nested(Sort.DATA, {}, (), kinds)
        return self._any

    def _unlabelled(self, schema: Json, secrets: Sequence[Secret], place: tuple[Hashable, ...]) -> Value:
        known = isinstance(schema, Mapping) and len(place) < _DEEPEST and not any(key in schema for key in _OPAQUE)
        if known and "type" in schema:
            types = [schema["type"]] if isinstance(schema["type"], str) else schema["type"]
            return join_all(self._typed(type_, schema, secrets, place) for type_ in dict.fromkeys(types))
        if known and "enum" in schema and all(isinstance(one, str) for one in schema["enum"]):
            return self._typed("string", schema, secrets, place)
        if known and (options := schema.get("anyOf")):
            return join_all(self._unlabelled(one, secrets, (*place, index)) for index, one in enumerate(options))
        return self._text(secrets, place) if secrets else self.anything()

    def _typed(self, type_: str, schema: Json, secrets: Sequence[Secret], place: tuple[Hashable, ...]) -> Value:
        if type_ == "array":
            item = self.value(schema.get("items"), secrets, (*place, Part.ITEMS))
            return self._allocate(Sort.LIST, {Part.ITEMS: item}, place)
        if type_ == "object":
            return self._allocate(Sort.PLAIN, self._fields(schema, secrets, place), place)
        if type_ == "string" and secrets:
            return self._text(secrets, place)._replace(kinds=IS_STRING)
        return Value(_KINDS[type_]) if type_ in _KINDS else self._unlabelled(None, secrets, place)

    def _fields(self, schema: Json, secrets: Sequence[Secret], place: tuple[Hashable, ...]) -> dict[Hashable, Value]:
        properties, others = schema.get("properties", {}), schema.get("additionalProperties")
        fields: dict[Hashable, Value] = {}
        for name in dict.fromkeys([*properties, *(secret.path[0] for secret in secrets)]):
            inner = [Secret(secret.path[1:], secret.labels) for secret in secrets if secret.path[0] == name]
            value = self.value(properties.get(name, others), inner, (*place, name))
            fields[name] = value if name in schema.get("required", ()) else join(value, ABSENT)
        return fields | {Part.OTHER: NOTHING if others is False else self.value(others, (), (*place, Part.OTHER))}

    def _text(self, secrets: Sequence[Secret], place: tuple[Hashable, ...]) -> Value:
        """With no schema to tell, the secret may be a field, a field of each item, or somewhere in a string."""
        within = CLEAN.union(*(secret.labels for secret in secrets))
        within = traced(within, None, "with no schema, this may be a text that holds it", _GIVE_A_SCHEMA)
        fields = self._fields({}, secrets, (*place, Sort.TEXT)) | {Part.LETTERS: Value(labels=within)}
        return self._nested(Sort.TEXT, fields, place, IS_JSON)

    def _nested(self, sort: Sort, fields: dict[Hashable, Value], place: tuple[Hashable, ...], kinds: int) -> Value:
        """An object that also stands for those within it."""
        address = self._memory.address(self._at, sort, (self._tag, place), many=True)
        itself = join(Value(kinds), reference(address))
        fields = {Part.ITEMS: itself, Part.OTHER: itself} | fields
        self._memory.allocate(self._at, Object(sort, fields, detail=AS_GIVEN), (self._tag, place), many=True)
        return itself

    def _allocate(self, sort: Sort, fields: dict[Hashable, Value], place: tuple[Hashable, ...]) -> Value:
        many = any(isinstance(step, Part) or step is Sort.TEXT for step in place)
        return self._memory.allocate(
            self._at,
            Object(sort, fields, detail=OWNS_ITEMS if sort is Sort.LIST else None),
            (self._tag, place),
            many=many,
        )
