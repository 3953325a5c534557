"""What a proof is about: a loop, the shapes of its inputs and replies, and its flow rules."""

import json
from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

from ...ir.clauses import FlowRule, Guard
from ...ir.nodes import Composite
from ...ir.slots import Field, Schema, type_schema
from ...ir.source import Code
from ...ir.values import Json
from ..definitions import definitions_in, texts_of
from ..expressions import data_read

# Why troth may fail a call: for what it was given, or for what its reply holds.
Failure = Literal["given", "reply"]


class Input(NamedTuple):
    """`folded` are a program's inputs that reach the loop as part of this one."""

    name: str
    schema: str
    optional: bool
    folded: tuple[str, ...] = ()


class Role(NamedTuple):
    """`failure_fields` are those of a reply that decide whether the call throws.

    `checks_read` is what is read by the rules that may refuse its calls or replies, or None if it has no such rule.
    """

    name: str
    reply_schema: str
    has_schema: bool
    list: bool
    optional: bool
    failure_fields: frozenset[str]
    is_tool: bool
    checks_read: frozenset[str] | None
    approvers: tuple[str, ...]


class Bound(NamedTuple):
    """What is known of a slot's targets. `schemas` has that of each one's replies."""

    schemas: tuple[Schema | None, ...] = ()
    has_composite: bool = False
    failure_fields: frozenset[str] = frozenset()
    # It was handed down as a tool, or under guards that read this composite's `calls` or `input`, and may ask
    # what fills these other slots.
    is_tool: bool = False
    guards_read: frozenset[str] | None = None
    approvers: tuple[str, ...] = ()
    # Such guards may see its calls.
    is_followed: bool = False


class Subject(NamedTuple):
    """Schemas are JSON text, so that this can be a cache's key.

    A `lenient` proof takes it that the loop cannot catch a `Failure` which a secret may have caused.
    """

    loop: str
    definitions: tuple[str, ...]
    inputs: tuple[Input, ...]
    roles: tuple[Role, ...]
    rules: tuple[FlowRule, ...]
    # The slots and literal targets that hold a composite.
    composites: tuple[str, ...]
    lenient: bool = True

    @property
    def excepts(self) -> frozenset[str]:
        return frozenset(name for rule in self.rules for name in rule.excepts)

    @classmethod
    def of(
        cls,
        composite: Composite,
        rules: Iterable[FlowRule],
        extra_config: Mapping[str, Field] = {},
        bound: Mapping[str, Bound] = {},
    ) -> "Subject":
        """The composite has its programs' clauses and definitions, and `extra_config` is theirs."""
        config = {**extra_config, **composite.config}
        folded = tuple(name for name in config if name not in (*composite.config, "task_brief"))
        inputs = {
            name: Input(name, json.dumps(input_schema(composite, field)), field.optional and field.default is None)
            for name, field in config.items()
            if name not in folded
        }
        if folded or "task_brief" not in inputs:
            inputs["task_brief"] = Input("task_brief", "{}", True, folded)
        return cls(
            composite.loop.text,
            texts_of(composite.definitions),
            tuple(inputs.values()),
            tuple(_role(composite, name, bound) for name in composite.slots),
            tuple(dict.fromkeys(rules)),
            tuple(name for name, targets in bound.items() if targets.has_composite),
        )


def read_by(checks: Iterable[Code], definitions: Iterable[Code], slot: str) -> frozenset[str]:
    """What a slot's checks may read beside their own call. Its `lane` counts the calls before it."""
    known, texts = definitions_in(texts_of(definitions)), texts_of(checks)
    names = data_read(*texts, known.text_for(name for text in texts for name in known.mentioned_in(text)))
    return frozenset(f"calls.{slot}" if name == "call" else name for name in names)


def survivable(guards: Iterable[Guard]) -> list[Code]:
    """One that ends the run can only cut requests short."""
    return [code for guard in guards if guard.otherwise for code in guard.reads]


def _role(composite: Composite, name: str, bound: Mapping[str, Bound]) -> Role:
    slot, targets = composite.slots[name], bound.get(name, Bound())
    schemas = targets.schemas or (composite.reply_schema(slot),)
    schema = schemas[0] if schemas.count(schemas[0]) == len(schemas) else None
    guards = [rule for clause in composite.clauses for rule in clause.guards if rule.slot == name]
    checks = [*slot.accept, *survivable(guards)]
    read = read_by(checks, composite.definitions, name) if checks else None
    if (above := targets.guards_read) is not None:
        followed = (other for other, one in bound.items() if one.is_followed)
        read = (read or frozenset()).union(
            above - {"calls"}, (f"calls.{other}" for other in followed if "calls" in above)
        )
    return Role(
        name=name,
        reply_schema=json.dumps(schema and schema.value),
        has_schema=any(schemas),
        list=slot.list,
        optional=slot.optional,
        failure_fields=targets.failure_fields.union(*slot.failure),
        is_tool=bool(slot.tool) or targets.is_tool,
        checks_read=read,
        approvers=(*(rule.approver for rule in guards if rule.approver), *targets.approvers),
    )


def input_schema(composite: Composite, field: Field) -> Json:
    """The value fits both its type and its schema, so it fits each keyword of either."""
    schema = composite.schemas.get(field.name)
    own = schema.value if schema and isinstance(schema.value, dict) and "$ref" not in schema.value else {}
    return _both(type_schema(field.type), own)


def _both(typed: Json, own: Json) -> Json:
    has_items = "items" in typed and isinstance(own.get("items"), dict) and "prefixItems" not in own
    return typed | own | ({"items": _both(typed["items"], own["items"])} if has_items else {})
