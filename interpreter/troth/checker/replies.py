"""Fields that a loop reads and a reply cannot have. JavaScript would give `undefined`, and a gate would stand open."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from ..ir.codes import Kind
from ..ir.diagnostics import Diagnostic
from ..ir.nodes import Composite
from ..ir.shapes import referenced, shape_of
from ..ir.values import Json
from ..ir.wording import closest, suggest
from ..linker.catalog import Entry
from ..linker.plan import Plan, SeatTarget, Target
from ..loops.proofs.prototypes import OBJECT_NAMES
from ..loops.replies import ITEM, FieldRead, reply_uses
from ..loops.summary import CallSite, summarise
from ..seats.spec import CommandSpec, ModelSpec, NameOnlySpec


class _Misread(NamedTuple):
    """`by_schema` is set if no seat could give the field. Otherwise the reply has none, and a model's would be text."""

    call: CallSite
    target: str
    by_schema: bool
    found: Diagnostic


def misread_replies(entry: Entry, plan: Plan, default: SeatTarget, *, scripted: bool) -> Iterator[Diagnostic]:
    """Where it is not known what will fill a slot, that it may be text is a warning."""
    for call, name, by_schema, found in _misreads(entry):
        targets: Sequence[Target | None] = plan.targets.get(name, [default if name == "default" else None])
        # A service's schema comes before the slot's `ensures`.
        if not (call.option("schema") or name in plan.composite.schemas):
            targets = [
                one for one in targets if not (isinstance(one, SeatTarget) and one.service and one.service.schema)
            ]
        verdicts = {by_schema or _gives_text(one, scripted) for one in targets}
        if True in verdicts:
            yield found
        elif None in verdicts:
            yield replace(found, kind=Kind.MAY_BE_TEXT, message=f"with a model in that place, {found.message}")


def _gives_text(target: Target | None, scripted: bool) -> bool | None:
    if target is None:
        return None
    if not isinstance(target, SeatTarget):
        return False
    if isinstance(target.spec, NameOnlySpec):
        return scripted or None
    return isinstance(target.spec, ModelSpec | CommandSpec) and not any(role.slot.tool for role in target.roles)


@lru_cache(maxsize=256)
def _misreads(entry: Entry) -> list[_Misread]:
    composite, found = entry.document, []
    assert isinstance(composite, Composite)
    for call, use in zip(summarise(composite.loop.text).calls, reply_uses(composite.loop.text), strict=True):
        if call.options is None or use.as_text or not use.reads:
            continue
        chosen, option = call.option("use"), call.option("schema")
        name = (chosen.source_field or chosen.literal or "") if chosen else "default"
        slot = composite.slots.get(name)
        if option:
            schema = True if option.json is None else option.json
        elif chosen and not (slot or chosen.literal):
            continue
        else:
            schema = declared.value if (declared := slot and composite.reply_schema(slot)) else None
        if schema is None and ((slot and slot.tool) or call.option("model")):
            continue
        whose = f"the reply of `{name}`" if chosen and name else "this call's reply"
        for read in use.reads:
            if fault := _lacks(composite, schema, read, whose) if schema is not None else _is_text(read, whose):
                diagnostic = Diagnostic(Kind.NO_SUCH_FIELD, fault[0], read.piece.span(composite.loop), fault[1])
                found.append(_Misread(call, name, schema is not None, diagnostic))
    return found


def _is_text(read: FieldRead, whose: str) -> tuple[str, str] | None:
    if read.path or read.name == "length" or read.name in OBJECT_NAMES:
        return None
    help = f"list two or more keys under the slot, as in `ensures: {read.name} (TYPE), reason`, or give it a schema"
    return f"{whose} is text, and has no field `{read.name}`", help


def _lacks(composite: Composite, root: Json, read: FieldRead, whose: str) -> tuple[str, str] | None:
    schema = _resolved(root, root)
    for key in read.path:
        schema = _resolved(root, schema.get("items") if key == ITEM else schema.get("properties", {}).get(key))
    where = f"`{'.'.join(read.path).replace('.' + ITEM, ITEM)}` in {whose}" if read.path else whose
    kinds, fields = shape_of(schema).kinds, schema.get("properties", {})
    if (
        read.name in fields
        or read.name in OBJECT_NAMES
        or (kinds != {"object"} and (read.is_called or read.name == "length"))
    ):
        return None
    if "object" not in kinds:
        return f"{where} is no object, and has no field `{read.name}`", "use the value itself, or change its schema"
    is_closed = schema.get("additionalProperties") is False and "patternProperties" not in schema
    # An open schema lets a model add a field, but only one that something asks it for.
    prompts = (*summarise(composite.loop.text).prose, *composite.template_texts.values())
    is_slip = closest(read.name, fields, 0.8) and not any(read.name in text for text in prompts)
    if is_closed or (is_slip and not schema.keys() & {"allOf", "anyOf", "oneOf", "if", "patternProperties"}):
        return f"{where} has no field `{read.name}`", suggest(read.name, fields)
    return None


def _resolved(root: Json, schema: Json) -> dict[str, Json]:
    if isinstance(schema, dict) and schema.keys() & {"$ref"} and "properties" not in schema:
        schema = referenced(root, schema["$ref"])
    return schema if isinstance(schema, dict) else {}
