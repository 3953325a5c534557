"""Diagnostics without the text of an input or a reply, for a project whose logs must hold none."""

from collections.abc import Container, Iterator
from contextlib import contextmanager

from msgspec.structs import replace

from ..ir.diagnostics import Diagnostic, Kind
from ..ir.errors import TrothError
from ..ir.outcomes import Run
from ..ir.source import Source
from ..linker.library import in_library
from ..seats.spec import Privacy

# These speak only of seats, limits, paths and documents.
_PLAIN = (
    Kind.NO_SEAT,
    Kind.PRIVACY,
    Kind.PIN,
    Kind.SEAT_CHANGED,
    Kind.BUDGET,
    Kind.CANCELLED,
    Kind.WAITING,
    Kind.JOURNAL,
    Kind.JOURNAL_WRITE,
    Kind.WORKER,
    Kind.JAVASCRIPT,
    Kind.NEVER_CALLED,
    Kind.NEVER_SENT,
)
_WHY = "the details are left out, since `privacy` has `diagnostics: bare`; a run's journal has them"


def redacted(privacy: Privacy, run: Run, documents: Container[str] = ()) -> Run:
    """Lines of the `documents` may still be shown."""
    if not privacy.is_bare:
        return run
    return replace(
        run,
        diagnostics=tuple(_bare(found, documents) for found in run.diagnostics),
        clauses=tuple(replace(clause, evidence=(), rulings=()) for clause in run.clauses),
    )


@contextmanager
def redacting(privacy: Privacy) -> Iterator[None]:
    """For the faults of reading input, which come before any run."""
    try:
        yield
    except TrothError as fault:
        if not privacy.is_bare:
            raise
        raise TrothError(*(_bare(found, ()) for found in fault.diagnostics)) from None


def _bare(found: Diagnostic, documents: Container[str]) -> Diagnostic:
    if found.plain or found.kind in _PLAIN:
        return found
    span = found.span
    if span and not (span.source.path in documents or in_library(span.source.path)):
        span = replace(span, source=Source(span.source.path, ""))
    return Diagnostic(found.kind, found.kind.explanation, span, notes=(_WHY,), call=found.call, plain=True)
