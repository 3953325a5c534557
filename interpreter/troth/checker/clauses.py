"""Rules about clauses."""

from collections.abc import Iterator

from ..ir.clauses import Clause, Scope
from ..ir.codes import Kind
from ..ir.diagnostics import Diagnostic
from ..ir.nodes import Composite
from ..ir.source import Code
from ..ir.wording import suggest
from ..loops.expressions import CHECK_NAMES, free_variables, members_read, variables_bound
from ..loops.summary import Summary
from ..rules.grammar import unknown_name
from ..sandbox.syntax import built_in_names


def unchecked_clauses(clauses: tuple[Clause, ...]) -> Iterator[Diagnostic]:
    for clause in clauses:
        if not (clause.rules or clause.promised_field) and clause.note is None and clause.waived is None:
            help = "add a rule under it, such as `check:` or `hide:`; or `note` if it cannot be checked"
            yield Diagnostic(Kind.UNCHECKED, "nothing enforces this clause", clause.span, help)


def unknown_names(composite: Composite, summary: Summary, *, knows_lanes: bool = True) -> Iterator[Diagnostic]:
    targets, inputs = summary.call_groups(composite), {*composite.config, *composite.slots, "task_brief"}
    namespaces = {"calls": targets, "input": inputs}
    if not summary.state_escapes:
        namespaces["state"] = summary.state_fields(composite)
    for code in (*composite.definitions, *_expressions(composite)):
        yield from _unknown_members(code, namespaces)
    lanes = summary.lane_names() if knows_lanes else None
    scope = Scope(composite.slots, targets, inputs, lanes, composite.clauses, composite.fields_along)
    for clause in composite.clauses:
        yield from (found for rule in clause.rules for found in rule.check(scope))


def undefined_names(composite: Composite, summary: Summary) -> Iterator[Diagnostic]:
    known = {*CHECK_NAMES, "call", "reply", "arguments"}
    known |= variables_bound("\n;".join(code.text for code in composite.definitions))
    for code in (*composite.definitions, *_expressions(composite)):
        for name, piece in dict(reversed(list(free_variables(code.text)))).items():
            if name not in known and name not in built_in_names().globals:
                owner = "calls" if name in composite.slots else "input" if name in composite.config else None
                usual = "a rule holds JavaScript, not English; define a name of your own under Definitions"
                help = f"write `{owner}.{name}`" if owner else suggest(name, known | built_in_names().globals, usual)
                yield Diagnostic(Kind.UNDEFINED_NAME, f"nothing defines `{name}`", piece.span(code), help)


def _expressions(composite: Composite) -> Iterator[Code]:
    yield from (code for slot in composite.slots.values() for code in slot.accept)
    yield from (code for clause in composite.clauses for code in clause.expressions)


def _unknown_members(code: Code, namespaces: dict[str, set[str]]) -> Iterator[Diagnostic]:
    for owner, name, piece in members_read(code.text):
        if owner in namespaces and name != "hasOwnProperty":
            what = "slot" if owner == "calls" else f"{owner} field"
            yield from unknown_name(name, namespaces[owner], what, piece.span(code))
