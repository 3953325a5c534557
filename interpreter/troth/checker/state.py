"""Rules about the fields that a loop reads and writes."""

from collections.abc import Iterator

from ..documents import javascript as js
from ..documents.loop_facts import LoopFacts
from ..ir.codes import Kind
from ..ir.diagnostics import Diagnostic, closest, suggest
from ..ir.nodes import Composite


def promises_never_kept(composite: Composite, facts: LoopFacts) -> Iterator[Diagnostic]:
    settable = facts.state_fields(composite)
    for clause in () if facts.state_escapes else composite.clauses:
        if (name := clause.promised_field) and name not in settable:
            usual = f"assign `__compositeState.{name}`, or waive the clause in a sidecar"
            message = f"the loop never assigns the promised field `{name}`"
            yield Diagnostic(Kind.NEVER_ASSIGNED, message, clause.span.narrow(name), suggest(name, settable, usual))


def undeclared_reads(composite: Composite, facts: LoopFacts) -> Iterator[Diagnostic]:
    known = facts.state_fields(composite)
    unread = known - {access.field for access in (*facts.reads, *facts.writes)}
    called = {facts.field_of(call.option("use")) for call in facts.calls}
    for name, node in {access.field: access.node for access in reversed(facts.reads)}.items():
        if name in known or name in called or name.startswith("_") or name == "hasOwnProperty" or facts.state_escapes:
            continue
        span, message = js.span_of(composite.loop, node), f"the loop reads `{name}`, which is not declared"
        if meant := closest(name, unread, 0.8):
            yield Diagnostic(Kind.MISSPELT_FIELD, message, span, f"did you mean `{meant}`?")
        else:
            yield Diagnostic(
                Kind.UNDECLARED_FIELD, message, span, "declare it under Config; as it is, it is always undefined"
            )
