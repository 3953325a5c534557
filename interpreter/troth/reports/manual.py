"""A document described for someone who wants to call it."""

import shlex
from collections.abc import Iterator

import click
from msgspec.structs import replace

from ..documents.md_fields import SLOT_FLAGS
from ..ir.clauses import Clause, approvers
from ..ir.slots import Field, Slot
from ..ir.values import Json, preview
from ..linker.plan import CompositeTarget, SeatTarget
from ..linker.proofs import Proofs
from ..runtime.failures import in_words
from .text import bold, dim, inert, one_line, table


def describe_service(target: SeatTarget) -> str:
    return f"{bold(one_line(target.name))} {dim('service')}\n\n{inert(target.system or '')}"


def describe(target: CompositeTarget, called: str, kind: str, description: str) -> str:
    composite = target.composite
    of = f" of {composite.name}" if kind == "program" else ""
    parts = [f"{bold(one_line(target.name))} {dim(one_line(kind + of))}", inert(description)]
    if target.config:
        parts.append(f"{bold('Inputs')}\n{table([_field(target, field) for field in target.config.values()], '  ')}")
    if composite.slots:
        parts.append(f"{bold('Slots')}\n{table([_slot(target, slot) for slot in composite.slots.values()], '  ')}")
    if facts := list(_result(target)):
        parts.append("\n  ".join([bold("Result"), *map(one_line, facts)]))
    proofs = Proofs(target, target.slots)
    for section in ("invariants", "ensures"):
        clauses = (clause for clause in target.clauses if clause.section == section)
        if lines := [line for clause in clauses for line in _clause(clause, proofs)]:
            parts.append("\n".join([bold(section.title()), *lines]))
    parts.append(f"{bold('Run it')}\n  {inert(_command(target, called))}")
    return "\n\n".join(filter(None, parts))


def _result(target: CompositeTarget) -> Iterator[str]:
    composite = target.composite
    if target.take:
        yield f"It is the field `{'.'.join(target.take)}` of the result of `{composite.name}`."
    elif composite.answer:
        yield f"The answer is in `{composite.answer}`. A program passes on that alone with `take: {composite.answer}`."
    if composite.failure:
        yield f"It is a failure if {', or if '.join(map(in_words, composite.failure))}."


def _field(target: CompositeTarget, field: Field) -> list[str]:
    value = target.values[field.name].value if field.name in target.values else field.default
    need = f"= {preview(value, 28)}" if value is not None else "required" if field.required else "optional"
    return [one_line(field.name), dim(field.type), one_line(need), one_line(field.description)]


def _slot(target: CompositeTarget, slot: Slot) -> list[str]:
    names = [bound.name for bound in target.slots.get(slot.name, ())] or slot.default
    slot = replace(slot, fixed=target.is_fixed(slot))
    flags = [flag for flag in SLOT_FLAGS if getattr(slot, flag.replace("-", "_"))]
    pin = target.pins[slot.name].value if slot.name in target.pins else slot.pin
    details = [
        f"{slot.description}." if slot.description[-1:].isalnum() else slot.description,
        f"Takes {{{', '.join(slot.parameters.value.get('properties', ()))}}}." if slot.parameters else "",
        f"Replies with {_shape(target, slot)}." if not slot.tool or slot.ensures else "",
        *(f"Accepts a reply if `{code.text}`." for code in slot.accept),
        f"Pinned to {', '.join(pin)}." if pin else "",
    ]
    if names:
        binding = f"= {', '.join(names)}"
    elif slot.optional or pin:
        binding = ""
    else:
        binding = "must be bound" if slot.tool or slot.fixed else "default seat"
    return [one_line(slot.name), dim(", ".join(flags)), one_line(binding), one_line(" ".join(filter(None, details)))]


def _shape(target: CompositeTarget, slot: Slot) -> str:
    if slot.name in approvers(target.clauses):
        return "{approved, reason?, by?}"
    schema = target.composite.reply_schema(slot)
    if schema is None or schema.value.get("type") == "string":
        return "text"
    return f"{{{', '.join(schema.value['properties'])}}}" if "properties" in schema.value else "JSON"


def _clause(clause: Clause, proofs: Proofs) -> Iterator[str]:
    yield f"  - {one_line(clause.text)}"
    ways = clause.enforcements(proofs.summary)
    if clause.promised_field:
        ways.append(f"partial: only that `{clause.promised_field}` is set")
    if clause.note is not None:
        ways.append(f"note: {clause.note or 'it cannot be checked'}")
    if clause.waived is not None:
        ways.append(f"waived: {clause.waived}")
    yield from (f"      {dim(one_line(way))}" for way in ways)
    if not ways:
        yield f"      {click.style('unchecked', fg='yellow')}"


def _command(target: CompositeTarget, called: str) -> str:
    needed = [field for field in target.config.values() if field.required and field.name not in target.values]
    settings = [f"{field.name}={_example(field)}" for field in needed]
    unbound = [slot for slot in target.composite.slots.values() if slot.name not in target.slots and not slot.default]
    settings += (f"{slot.name}=local,local" for slot in unbound if slot.list and not (slot.optional or slot.tool))
    settings += (f"{slot.name}=SEAT" for slot in unbound if slot.tool and not (slot.optional or slot.fixed))
    words = ["troth", "run", called, *(["--model", "local"] if unbound else [])]
    return " \\\n    ".join([shlex.join(words), *(f"--set {shlex.quote(setting)}" for setting in settings)])


def _example(field: Field) -> Json:
    first = field.type.partition(" |")[0]
    if first.startswith("file"):
        return "@PATH"
    if first.endswith("[]") or first == "array":
        return '["...", "..."]' if first in ("string[]", "any[]", "array") else f"@{field.name}.json"
    return {"integer": 1, "number": 1, "boolean": "true", "object": f"@{field.name}.json"}.get(first, "...")
