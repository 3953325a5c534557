"""Rules about the calls that a loop makes."""

import re
from collections.abc import Iterator

from ..documents.schemas import misfits
from ..ir.clauses import approvers
from ..ir.codes import Kind
from ..ir.diagnostics import Diagnostic
from ..ir.errors import not_found
from ..ir.nodes import Composite
from ..ir.options import OPTION_NAMES
from ..ir.slots import IDENTIFIER
from ..ir.types import BASE_TYPES
from ..ir.wording import suggest
from ..loops.summary import Summary

_TYPED = re.compile(rf"[\w-]+ *\((?:true or false|{'|'.join(BASE_TYPES)})[,)\[]")


def uses_of_non_slots(composite: Composite, summary: Summary) -> Iterator[Diagnostic]:
    """A literal may name a component, so the linker judges those."""
    written = {access.field for access in summary.writes}
    for use in summary.options("use"):
        name = use.source_field or use.free_name
        if use.free_name in composite.slots:
            help = f"read it first: `const {{ {name} }} = __compositeState;`"
            yield Diagnostic(Kind.UNKNOWN_SLOT, f"`{name}` is not a variable", use.piece.span(composite.loop), help)
        elif name and name not in composite.slots and name not in written:
            help = suggest(name, composite.slots, "declare it under Slots")
            yield not_found(Kind.UNKNOWN_SLOT, name, f"`{name}` is not a slot", use.piece.span(composite.loop), help)


def unknown_options(composite: Composite, summary: Summary) -> Iterator[Diagnostic]:
    for call in summary.calls:
        for key in call.option_keys:
            if (name := key.text.strip("'\"")) not in OPTION_NAMES:
                message = f"`rlm` has no option `{name}`"
                yield Diagnostic(Kind.UNKNOWN_OPTION, message, key.span(composite.loop), suggest(name, OPTION_NAMES))
        if piece := call.misplaced_options:
            message = "the second argument of `rlm` is a list of records, not an object"
            help = "write `rlm(brief, null, options)`, or `[record]` for one record"
            yield Diagnostic(Kind.UNKNOWN_OPTION, message, piece.span(composite.loop), help)


def schema_options(composite: Composite, summary: Summary) -> Iterator[Diagnostic]:
    """Those that are written out. The others are checked as each call is made."""
    for option in (option for option in summary.options("schema") if option.json):
        for misfit in misfits(option.json):
            if misfit.is_key:  # A value may have been misread, such as a pattern with its escapes.
                span = option.piece.span(composite.loop).narrow(str(misfit.path[-1]))
                yield Diagnostic(Kind.SCHEMA, f"in this `schema`, {misfit.message}", span, misfit.help)


def types_ignored(composite: Composite, summary: Summary) -> Iterator[Diagnostic]:
    for slot in composite.slots.values():
        phrases = [port for port in slot.ensures if not IDENTIFIER.fullmatch(port.text)]
        if phrases and not composite.reply_schema(slot) and any(_TYPED.match(str(port)) for port in slot.ensures):
            message = f"the types of `{slot.name}` are not enforced, since this is a phrase and not a key"
            help = "write each key as `name (type, description)`, with commas between them"
            if len(slot.ensures) == 1:
                message = f"the reply of `{slot.name}` is text, so even the word false would count as true"
                help = "write a type's own name, as in `name (boolean)`, or list a second key"
            yield Diagnostic(Kind.TYPE_IGNORED, message, phrases[0].span, help)


def offers_of_non_tools(composite: Composite, summary: Summary) -> Iterator[Diagnostic]:
    for item in (item for tools in summary.options("tools") for item in tools.items or (tools,)):
        if (slot := composite.slots.get(item.source_field or "")) and not slot.tool:
            message, span = f"`{slot.name}` is offered as a tool, but is not one", item.piece.span(composite.loop)
            yield not_found(Kind.UNKNOWN_SLOT, slot.name, message, span, "mark the slot `(tool)`")


def slots_never_called(composite: Composite, summary: Summary) -> Iterator[Diagnostic]:
    if summary.state_escapes:
        return
    for name, slot in composite.slots.items():
        # A fixed slot may be there for a program's clauses to ask.
        if name not in {*summary.used, *summary.strings, *approvers(composite.clauses)} and (
            slot.tool or not slot.fixed
        ):
            help = f"call it with `rlm(brief, null, {{ use: {name} }})`, or remove it"
            yield not_found(Kind.NEVER_CALLED, name, f"the loop never calls the slot `{name}`", slot.span, help)


def slots_compared(composite: Composite, summary: Summary) -> Iterator[Diagnostic]:
    for comparison in summary.comparisons:
        fields = [side.source_field for side in comparison.sides]
        slots = [name for name in fields if name in composite.slots]
        # Two values of one list slot may well be the same box, as may any other value.
        aliased = any(not side.source_field and side.literal is None for side in comparison.sides)
        if slots and not aliased and fields[0] != fields[1]:
            message = f"the slot `{slots[0]}` is a boxed string, so this comparison never finds them equal"
            span = comparison.piece.span(composite.loop)
            yield Diagnostic(Kind.SLOT_COMPARED, message, span, f"compare `String({slots[0]})`")


def unknown_templates(composite: Composite, summary: Summary) -> Iterator[Diagnostic]:
    for value in summary.rendered:
        if (name := value.literal) is not None and name not in composite.templates:
            help = suggest(name, composite.templates, "define it under Templates")
            yield not_found(Kind.TEMPLATE, name, f"no template named `{name}`", value.piece.span(composite.loop), help)
