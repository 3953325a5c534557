"""Rules about the calls that a loop makes."""

from collections.abc import Iterator

from ..documents import javascript as js
from ..documents.loop_facts import LoopFacts
from ..ir.codes import Kind
from ..ir.diagnostics import Diagnostic, suggest
from ..ir.nodes import Composite


def uses_of_non_slots(composite: Composite, facts: LoopFacts) -> Iterator[Diagnostic]:
    """A literal may name a component, so the linker judges those."""
    written = {access.field for access in facts.writes}
    for use in filter(None, (call.option("use") for call in facts.calls)):
        name = facts.field_of(use) or facts.list_of(use)
        if name is None and use.type == "identifier" and not facts.bound[js.text_of(use)]:
            name = js.text_of(use)
            if name in composite.slots:
                help = f"read it first: `const {{ {name} }} = __compositeState;`"
                yield Diagnostic(
                    Kind.UNKNOWN_SLOT, f"`{name}` is not a variable", js.span_of(composite.loop, use), help
                )
        if name and name not in composite.slots and name not in written:
            help = suggest(name, composite.slots, "declare it under Slots")
            yield Diagnostic(Kind.UNKNOWN_SLOT, f"`{name}` is not a slot", js.span_of(composite.loop, use), help)


def slots_never_called(composite: Composite, facts: LoopFacts) -> Iterator[Diagnostic]:
    for name, slot in composite.slots.items():
        if facts.unused(name) and name not in facts.strings:
            help = f"call it with `rlm(brief, null, {{ use: {name} }})`, or remove it"
            yield Diagnostic(Kind.NEVER_CALLED, f"the loop never calls the slot `{name}`", slot.span, help)


def slots_compared(composite: Composite, facts: LoopFacts) -> Iterator[Diagnostic]:
    for node in facts.syntax.all("binary_expression"):
        sides = js.parts(node)
        if js.text_of(js.field(node, "operator")) not in ("===", "!==") or {"undefined", "null"} & set(
            map(js.text_of, sides)
        ):
            continue
        fields = [facts.field_of(side) or facts.list_of(side) for side in sides]
        slots = [name for name in fields if name in composite.slots]
        # Two values of one list slot may well be the same box, as may any other value.
        aliased = any(not name and js.string_value(side) is None for side, name in zip(sides, fields, strict=True))
        if slots and not aliased and fields[0] != fields[1]:
            message = f"the slot `{slots[0]}` is a boxed string, so this comparison never finds them equal"
            yield Diagnostic(
                Kind.SLOT_COMPARED, message, js.span_of(composite.loop, node), f"compare `String({slots[0]})`"
            )


def unknown_templates(composite: Composite, facts: LoopFacts) -> Iterator[Diagnostic]:
    for call in () if facts.bound["render"] else facts.syntax.calls("render"):
        for first in js.arguments(call)[:1]:
            if (name := js.string_value(first)) is not None and name not in composite.templates:
                help = suggest(name, composite.templates, "define it under Templates")
                yield Diagnostic(Kind.TEMPLATE, f"no template named `{name}`", js.span_of(composite.loop, first), help)
