"""Fields that a loop reads and a reply cannot have. JavaScript would give `undefined`, and a gate would stand open."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from msgspec.structs import replace

from ..ir.diagnostics import Diagnostic, Kind
from ..ir.nodes import Composite
from ..ir.slots import referenced, shape_of
from ..ir.values import Json
from ..ir.wording import closest, suggest
from ..linker.catalog import Entry
from ..linker.plan import Plan, SeatTarget, Target
from ..loops.proofs.prototypes import OBJECT_NAMES
from ..loops.replies import ITEM, FieldRead, ReplyUse, reply_uses
from ..loops.summary import CallSite, summarise
from ..loops.syntax import Piece
from ..seats.spec import CommandSpec, ModelSpec, NameOnlySpec


class _Misread(NamedTuple):
    """`by_schema` is set if no seat could give the field. Otherwise the reply has none, and a model's would be text."""

    call: CallSite
    target: str
    by_schema: bool
    found: Diagnostic


def misread_replies(entry: Entry, plan: Plan, default: SeatTarget, *, scripted: bool) -> Iterator[Diagnostic]:
    """Where it is not known what will fill a slot, that it may be text is a warning."""
    # A Python caller may have given its slots other schemas.
    is_as_written = isinstance(entry.document, Composite) and plan.composite.schemas is entry.document.schemas
    for alike in _misreads_in(entry) if is_as_written else _misreads(plan.composite):
        found, fillers = alike[0].found, [_targets(one, plan, default) for one in alike]
        if not all(fillers):
            continue
        by_seat = [targets for one, targets in zip(alike, fillers, strict=True) if not one.by_schema]
        if all(any(_gives_text(one, scripted) for one in targets) for targets in by_seat):
            yield found
        elif all(any(map(_may_give_text, targets)) for targets in by_seat):
            yield replace(found, kind=Kind.MAY_BE_TEXT, message=f"with a model in that place, {found.message}")


def _targets(misread: _Misread, plan: Plan, default: SeatTarget) -> Sequence[Target | None]:
    """None is one that is not known. A service's schema comes before the slot's `ensures`."""
    name = misread.target
    targets: Sequence[Target | None] = plan.targets.get(name, [default if name == "default" else None])
    if misread.call.option("schema") or name in plan.composite.schemas:
        return targets
    return [one for one in targets if not (isinstance(one, SeatTarget) and one.service and one.service.schema)]


def _gives_text(target: Target | None, scripted: bool) -> bool:
    if not isinstance(target, SeatTarget):
        return False
    if isinstance(target.spec, NameOnlySpec):
        return scripted
    return isinstance(target.spec, ModelSpec | CommandSpec) and not any(role.slot.tool for role in target.roles)


def _may_give_text(target: Target | None) -> bool:
    return target is None or _gives_text(target, scripted=True)


@lru_cache(maxsize=256)
def _misreads_in(entry: Entry) -> list[list[_Misread]]:
    assert isinstance(entry.document, Composite)
    return _misreads(entry.document)


def _misreads(composite: Composite) -> list[list[_Misread]]:
    """For each place where every reply that may get there is misread."""
    by_place = defaultdict[Piece, list[_Misread | None]](list)
    for call, use in zip(summarise(composite.loop.text).calls, reply_uses(composite.loop.text), strict=True):
        for name in _slots(composite, call, use):
            faults = dict(_faults(composite, call, use, name)) if name is not None else {}
            for place in (*(read.piece for read in use.reads), *use.as_text, *use.matched):
                by_place[place].append(faults.get(place))
    return [[*filter(None, alike)] for alike in by_place.values() if None not in alike]


def _slots(composite: Composite, call: CallSite, use: ReplyUse) -> Sequence[str | None]:
    """None is one that is not known, and an empty name is one that need not be."""
    chosen = call.option("use")
    if use.slots and use.slots <= composite.slots.keys():
        return sorted(use.slots)
    if call.options is None:
        return [None]
    return ["default" if not chosen else chosen.literal or ("" if call.option("schema") else None)]


def _faults(composite: Composite, call: CallSite, use: ReplyUse, name: str) -> Iterator[tuple[Piece, _Misread]]:
    slot, option = composite.slots.get(name), call.option("schema")
    if option:
        schema = True if option.json is None else option.json
    else:
        schema = declared.value if (declared := slot and composite.reply_schema(slot)) else None
    if schema is None and ((slot and slot.tool) or call.option("model")):
        return
    whose = f"the reply of `{name}`" if name not in ("", "default") else "this call's reply"
    faults = {
        read.piece: _lacks(composite, schema, read, whose) if schema is not None else _is_text(read, whose)
        for read in (() if use.as_text or use.takes_either else use.reads)
    }
    is_only_text = not (use.takes_either or any(not read.is_called for read in use.reads))
    if is_only_text and shape_of(_resolved(schema, schema)).kinds == {"object"}:
        help = "read one of its fields; to keep it as text, give the slot the schema `{type: string}`"
        faults |= dict.fromkeys((*use.as_text, *use.matched), (f"{whose} is an object, and is taken for text", help))
    for place, fault in faults.items():
        if fault:
            found = Diagnostic(Kind.NO_SUCH_FIELD, fault[0], place.span(composite.loop), fault[1])
            yield place, _Misread(call, name, schema is not None, found)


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
