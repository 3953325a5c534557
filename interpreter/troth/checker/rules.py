"""Every rule that needs only the document."""

from dataclasses import replace

from ..ir.diagnostics import Diagnostic
from ..ir.nodes import Composite, Program
from ..ir.source import Code
from ..linker.catalog import Entry
from ..linker.plan import CompositeTarget
from ..loops.summary import summarise
from . import calls, clauses, state, syntax

# To add a rule: give it a code in ir/codes.py, write it in its family's file, and list it here.
_LOOP_RULES = (
    calls.uses_of_non_slots,
    calls.unknown_options,
    calls.types_ignored,
    calls.offers_of_non_tools,
    calls.slots_never_called,
    calls.slots_compared,
    calls.unknown_templates,
    state.promises_never_kept,
    state.undeclared_reads,
    clauses.unknown_names,
    clauses.undefined_names,
)


def findings(entry: Entry, *, has_loop: bool = True) -> list[Diagnostic]:
    document, found = entry.document, list(entry.warnings)
    if isinstance(document, Composite | Program):
        found += syntax.clause_syntax(document.clauses)
        found += syntax.definition_syntax(document.definitions)
        found += clauses.unchecked_clauses(document.clauses)
    if isinstance(document, Composite):
        found += syntax.template_syntax(document)
        found += syntax.glance_syntax(document)
        found += syntax.report_syntax(document)
        found += (one for code in _accepts(document) for one in syntax.expression_syntax(code))
        summary = summarise(document.loop.text)
        if (unreadable := list(syntax.loop_syntax(document))) or not has_loop:
            # Only the loop could have made a name that it mentions, or any field of the state.
            names = clauses.unknown_names(document, replace(summary, state_escapes=True), knows_lanes=False)
            found += [
                *unreadable,
                *(one for one in names if _named(one) not in document.loop.text),
            ]
        else:
            found += (one for rule in _LOOP_RULES for one in rule(document, summary))
        return [one for one in found if one.code not in document.ignored]
    return found


def _named(found: Diagnostic) -> str:
    return found.message.split("`")[-2]


def _accepts(composite: Composite) -> list[Code]:
    return [code for slot in composite.slots.values() for code in slot.accept]


def program_findings(target: CompositeTarget) -> list[Diagnostic]:
    """A program's clauses speak of the composite that it binds, so they can be judged only once it is linked."""
    if not (target.extra_clauses or target.extra_definitions):
        return []
    whole = replace(
        target.composite, config=target.config, clauses=target.extra_clauses, definitions=target.extra_definitions
    )
    return [*syntax.definition_syntax(target.definitions), *clauses.unknown_names(whole, summarise(whole.loop.text))]
