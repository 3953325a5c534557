"""Every rule that needs only the document."""

from collections.abc import Iterator

from msgspec.structs import replace

from ..ir.codes import Kind
from ..ir.diagnostics import Diagnostic
from ..ir.nodes import Composite, Program
from ..linker.catalog import Entry
from ..linker.names import Names, assumed_seat
from ..linker.plan import CompositeTarget, Plan, SeatTarget
from ..loops.summary import summarise
from . import calls, clauses, definitions, state, syntax
from .replies import misread_replies

# To add a rule: give it a code in ir/codes.py, write it in its family's file, and list it here.
_LOOP_RULES = (
    calls.uses_of_non_slots,
    calls.unknown_options,
    calls.schema_options,
    calls.types_ignored,
    calls.offers_of_non_tools,
    calls.slots_never_called,
    calls.slots_compared,
    calls.unknown_templates,
    state.promises_never_kept,
    state.misspelt_failures,
    state.undeclared_reads,
    clauses.unknown_names,
    clauses.undefined_names,
    definitions.unusable,
)


def findings(entry: Entry, *, has_loop: bool = True) -> list[Diagnostic]:
    document, found = entry.document, list(entry.warnings)
    if isinstance(document, Composite | Program):
        found += syntax.definition_syntax(document.definitions)
        found += clauses.unchecked_clauses(document.clauses)
    if isinstance(document, Composite):
        found += syntax.template_syntax(document)
        found += syntax.layout_syntax(document)
        summary = summarise(document.loop.text)
        if (unreadable := list(syntax.loop_syntax(document))) or not has_loop:
            # Only the loop could have made a name that it mentions, or any field of the state.
            names = clauses.unknown_names(document, replace(summary, state_escapes=True), knows_lanes=False)
            found += [
                *unreadable,
                *(one for one in names if not (one.missing and one.missing in document.loop.text)),
            ]
        else:
            found += (one for rule in _LOOP_RULES for one in rule(document, summary))
        return [one for one in found if one.code not in document.ignored]
    return found


def linked_findings(names: Names, plan: Plan, *, scripted: bool) -> list[Diagnostic]:
    """What can be judged only once a composite is bound. If the run is `scripted`, an assumed seat gives text."""
    entry = names.entries[plan.composite.path]
    if entry.exempt:
        return []
    default = plan.default or (SeatTarget("default", spec) if (spec := names.seats.get("default")) else None)
    default = default or assumed_seat("default")
    return [*_program_findings(plan.target), *misread_replies(entry, plan, default, scripted=scripted)]


def _program_findings(target: CompositeTarget) -> list[Diagnostic]:
    """A program's clauses speak of the composite that it binds."""
    found = list(_overruled_fields(target))
    if not (target.extra_clauses or target.extra_definitions):
        return found
    whole = replace(target.composite, config=target.config, clauses=target.clauses, definitions=target.definitions)
    summary = summarise(whole.loop.text)
    if unreadable := list(syntax.definition_syntax(target.definitions)):
        return found + unreadable
    return [
        *found,
        *clauses.unknown_names(whole, summary),
        *clauses.undefined_names(whole, summary),
        *definitions.unusable(whole, summary),
    ]


def _overruled_fields(target: CompositeTarget) -> Iterator[Diagnostic]:
    for name, field in target.extra_config.items():
        own = target.composite.config.get(name)
        if own and (field.default not in (None, own.default) or field.type not in ("any", own.type)):
            message = f"`{target.composite.name}` declares `{name}` itself, so this type or default would be ignored"
            yield Diagnostic(Kind.STRUCTURE, message, field.span, "remove it; to give it a value, use `with`")
