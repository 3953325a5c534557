"""Rules about the fields that a loop reads and writes."""

from collections.abc import Iterator

from ..ir.codes import Kind
from ..ir.diagnostics import Diagnostic
from ..ir.errors import not_found
from ..ir.nodes import Composite
from ..ir.wording import closest, suggest
from ..loops.summary import Summary


def promises_never_kept(composite: Composite, summary: Summary) -> Iterator[Diagnostic]:
    if summary.state_escapes:
        return
    settable = summary.state_fields(composite)
    for clause in composite.clauses:
        if (name := clause.promised_field) and name not in settable:
            usual = f"assign `__compositeState.{name}`, or waive the clause in a sidecar"
            message = f"the loop never assigns the promised field `{name}`"
            help = suggest(name, settable, usual)
            yield not_found(Kind.NEVER_ASSIGNED, name, message, clause.span.narrow(name), help)


def misspelt_failures(composite: Composite, summary: Summary) -> Iterator[Diagnostic]:
    """With no schema to hold it to, a field that is one slip from the loop's would let every failure pass."""
    for name in (key for pattern in composite.failure for key in pattern if key not in summary.words):
        if meant := closest(name, summary.words, 0.8):
            lines = enumerate(composite.span.source.lines, 1)
            span = composite.span.source.find(next((at for at, line in lines if name in line), 1), name)
            message = f"`failure` names the field `{name}`, which the loop never mentions"
            yield Diagnostic(Kind.MISSPELT_FIELD, message, span, f"did you mean `{meant}`?")


def undeclared_reads(composite: Composite, summary: Summary) -> Iterator[Diagnostic]:
    if summary.state_escapes:
        return
    known = summary.state_fields(composite)
    unread = known - {access.field for access in (*summary.reads, *summary.writes)}
    called = {use.field for use in summary.options("use")}
    for name, piece in {access.field: access.piece for access in reversed(summary.reads)}.items():
        if name in known or name in called or name.startswith("_") or name == "hasOwnProperty":
            continue
        span, message = piece.span(composite.loop), f"the loop reads `{name}`, which is not declared"
        meant = closest(name, unread, 0.8)
        help = f"did you mean `{meant}`?" if meant else "declare it under Config; as it is, it is always undefined"
        yield not_found(Kind.MISSPELT_FIELD if meant else Kind.UNDECLARED_FIELD, name, message, span, help)
