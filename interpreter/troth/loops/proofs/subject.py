"""What a proof is about: a loop, the shapes of its inputs and replies, and its flow rules."""

import json
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from ...ir.clauses import Clause, FlowRule
from ...ir.nodes import Composite
from ...ir.slots import Field
from ...ir.source import Code
from ...ir.types import type_schema
from ...ir.values import Json
from ..expressions import data_read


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
    list: bool
    optional: bool
    failure_fields: frozenset[str]
    is_tool: bool
    checks_read: frozenset[str] | None
    approvers: tuple[str, ...]


class Bound(NamedTuple):
    """What is known of a slot's targets. A `reshaped` slot has a service with a schema of its own."""

    reshaped: bool = False
    has_composite: bool = False
    # Such a composite may refuse a brief.
    checks_brief: bool = False
    failure_fields: frozenset[str] = frozenset()


class Subject(NamedTuple):
    """Schemas are JSON text, so that this can be a cache's key."""

    loop: str
    inputs: tuple[Input, ...]
    roles: tuple[Role, ...]
    rules: tuple[FlowRule, ...]
    # The slots and literal targets that hold a composite, each with whether that may refuse a brief.
    composites: tuple[tuple[str, bool], ...]

    @classmethod
    def of(
        cls,
        composite: Composite,
        rules: Iterable[FlowRule],
        extra_config: Mapping[str, Field] = {},
        bound: Mapping[str, Bound] = {},
        extra_clauses: tuple[Clause, ...] = (),
        extra_definitions: tuple[Code, ...] = (),
    ) -> "Subject":
        """What is `extra` is a program's."""
        config = {**extra_config, **composite.config}
        folded = tuple(name for name in config if name not in (*composite.config, "task_brief"))
        inputs = {
            name: Input(name, json.dumps(_input_schema(composite, field)), field.optional and field.default is None)
            for name, field in config.items()
            if name not in folded
        }
        if folded or "task_brief" not in inputs:
            inputs["task_brief"] = Input("task_brief", "{}", True, folded)
        allows = [rule for clause in composite.clauses + extra_clauses for rule in clause.guards]
        roles, definitions = [], composite.definitions + extra_definitions
        for name, slot in composite.slots.items():
            targets = bound.get(name, Bound())
            schema = composite.schemas.get(name) if targets.reshaped else composite.reply_schema(slot)
            deciding = targets.failure_fields.union(*slot.failure)
            guards = [rule for rule in allows if rule.slot == name and rule.otherwise]
            checks = [*slot.accept, *(rule.code for rule in guards)]
            roles.append(
                Role(
                    name=name,
                    reply_schema=json.dumps(schema and schema.value),
                    list=slot.list,
                    optional=slot.optional,
                    failure_fields=deciding,
                    is_tool=bool(slot.tool),
                    checks_read=data_read(*(code.text for code in (*checks, *definitions))) if checks else None,
                    approvers=tuple(rule.approver for rule in guards if rule.approver),
                )
            )
        composites = tuple((name, targets.checks_brief) for name, targets in bound.items() if targets.has_composite)
        return cls(composite.loop.text, tuple(inputs.values()), tuple(roles), tuple(dict.fromkeys(rules)), composites)


def _input_schema(composite: Composite, field: Field) -> Json:
    """The value fits both its type and its schema, so it fits each keyword of either."""
    schema = composite.schemas.get(field.name)
    own = schema.value if schema and isinstance(schema.value, dict) and "$ref" not in schema.value else {}
    return type_schema(field.type) | own
