"""Diagnostics as an exception."""

from collections.abc import Iterator
from contextlib import contextmanager

from .codes import Kind
from .diagnostics import Diagnostic
from .outcomes import Run
from .source import Span


class TrothError(Exception):
    """Anything that stops troth. `run` is the run that did not end `ok`, if there is one."""

    def __init__(self, *diagnostics: Diagnostic, run: Run | None = None) -> None:
        super().__init__(*diagnostics)
        self.diagnostics = diagnostics
        self.run = run

    @property
    def cause(self) -> Diagnostic:
        return self.diagnostics[0]

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics))


def error(kind: Kind, message: str, span: Span | None = None, help: str | None = None, *notes: str) -> TrothError:
    return TrothError(Diagnostic(kind, message, span, help, notes))


class Faults(list[Diagnostic]):
    """Lets one pass report every mistake."""

    @contextmanager
    def collected(self) -> Iterator[None]:
        try:
            yield
        except TrothError as fault:
            self.extend(fault.diagnostics)

    def raise_any(self) -> None:
        # One missing default seat is one mistake, however many slots want it.
        distinct = {found.help if "no default seat" in found.message else found: found for found in reversed(self)}
        if distinct:
            raise TrothError(*reversed(distinct.values()))
