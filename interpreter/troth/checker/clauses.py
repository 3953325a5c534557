"""Rules about clauses."""

import re
from collections.abc import Collection, Iterator

from ..ir.codes import Kind
from ..ir.diagnostics import Diagnostic
from ..ir.nodes import JUDGE_SLOT, Allow, Clause, Composite, Endpoint
from ..ir.source import Code, Span
from ..ir.wording import suggest
from ..loops.expressions import CHECK_NAMES, arguments_read, free_variables, members_read, variables_bound
from ..loops.summary import Summary
from ..sandbox.syntax import built_in_names, syntax_fault


def unchecked_clauses(clauses: tuple[Clause, ...]) -> Iterator[Diagnostic]:
    for clause in clauses:
        if not (clause.enforced or clause.promised_field) and clause.note is None and clause.waived is None:
            help = "add `check:`, `hide:`, `independent:` or `judge:` under it, or `note` if it cannot be checked"
            if word := re.match(r"(never|isolate|allow): `.* `", clause.text):
                help = f"`{word[1]}:` belongs under a clause: indent it by two spaces"
            elif word := re.search(r"\b(never|isolate|allow):", clause.text):
                help = f"in Markdown, `{word[1]}:` counts only with each of its parts in backticks of its own"
            yield Diagnostic(Kind.UNCHECKED, "nothing enforces this clause", clause.span, help)


def unknown_names(composite: Composite, summary: Summary, *, knows_lanes: bool = True) -> Iterator[Diagnostic]:
    slots, inputs = summary.call_groups(composite), {*composite.config, *composite.slots, "task_brief"}
    lanes = summary.lane_names() if knows_lanes else None
    namespaces = {"calls": slots, "input": inputs}
    if not summary.state_escapes:
        namespaces["state"] = summary.state_fields(composite)
    for code in (*composite.definitions, *(code for slot in composite.slots.values() for code in slot.accept)):
        yield from _unknown_members(code, namespaces)
    for clause in composite.clauses:
        for code in clause.expressions:
            yield from _unknown_members(code, namespaces)
        for allow in clause.allows:
            yield from _unsound_guard(composite, allow)
        for never in clause.nevers:
            for sink in never.sinks:
                yield from unknown_name(sink, {*slots, "result", JUDGE_SLOT}, "slot", never.code.span)
        for rule in clause.independents:
            yield from unknown_name(rule.slot, slots, "slot", rule.span)
        for hide in clause.hides:
            laned = hide.source.lane is not None
            yield from unknown_name(
                hide.source.name, slots if laned else slots | inputs, "slot" if laned else "slot or input", hide.span
            )
            yield from unknown_name(hide.sink.name, slots, "slot", hide.span)
            for end in (hide.source, hide.sink):
                if lanes is not None and end.lane is not None and not end.lane.isdigit():
                    yield from unknown_name(end.lane, lanes, "lane", hide.span)
            yield from _unknown_field(composite, hide.source, hide.span)


def undefined_names(composite: Composite, summary: Summary) -> Iterator[Diagnostic]:
    """Only a warning, since a program or a sidecar may define more."""
    known = {*CHECK_NAMES, "call", "arguments"}
    known |= variables_bound("\n;".join(code.text for code in composite.definitions))
    for code in (code for clause in composite.clauses for code in clause.expressions):
        if syntax_fault(code.text, expression=True):
            continue
        for name, piece in free_variables(code.text):
            if name not in known and name not in built_in_names().globals:
                help = suggest(name, known | built_in_names().globals, "define it under Definitions")
                yield Diagnostic(Kind.UNDEFINED_NAME, f"nothing defines `{name}`", piece.span(code), help)


def _unsound_guard(composite: Composite, rule: Allow) -> Iterator[Diagnostic]:
    line = rule.code.span.source.find(rule.code.span.line)
    yield from unknown_name(rule.slot, composite.slots, "slot", line)
    if rule.approver is not None:
        yield from unknown_name(rule.approver, composite.slots, "slot", line)
        approver = composite.slots.get(rule.approver)
        asked = {other.slot for clause in composite.clauses for other in clause.allows if other.approver}
        if approver and (approver.list or approver.tool or approver.name in asked):
            message = f"`{approver.name}` cannot approve: it is a list or a tool, or its own calls need approval"
            yield Diagnostic(Kind.CLAUSE_NAME, message, line, "ask a slot that is there only to approve")
    slot = composite.slots.get(rule.slot)
    if slot and slot.parameters and slot.parameters.value.get("additionalProperties") is False:
        # A misspelt argument throws, so every call would be refused.
        for name, piece in arguments_read(rule.code.text):
            known = slot.parameters.value.get("properties", {})
            yield from unknown_name(name, known, f"parameter of `{slot.name}` named", piece.span(rule.code))


def unknown_name(name: str, known: Collection[str], what: str, span: Span) -> Iterator[Diagnostic]:
    if name not in known:
        yield Diagnostic(
            Kind.CLAUSE_NAME, f"there is no {what} `{name}`", span.narrow(name), suggest(name, sorted(known))
        )


def _unknown_members(code: Code, namespaces: dict[str, set[str]]) -> Iterator[Diagnostic]:
    for owner, name, piece in members_read(code.text):
        if owner in namespaces and name != "hasOwnProperty":
            what = "slot" if owner == "calls" else f"{owner} field"
            yield from unknown_name(name, namespaces[owner], what, piece.span(code))


def _unknown_field(composite: Composite, source: Endpoint, span: Span) -> Iterator[Diagnostic]:
    """A rule about a misspelt field would hold whatever the loop did."""
    for name, fields in composite.fields_along(source):
        yield from unknown_name(name, fields, f"field of `{source.name}` named", span)
