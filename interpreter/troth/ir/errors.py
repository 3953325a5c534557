"""Diagnostics as an exception."""

import errno
import resource
from collections.abc import Iterator
from contextlib import contextmanager

from .diagnostics import Diagnostic, Kind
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


class ToolError(Exception):
    """Raise it in a tool that has done nothing, to have the model told why. It may then try again."""


def error(kind: Kind, message: str, span: Span | None = None, help: str | None = None, *notes: str) -> TrothError:
    return TrothError(Diagnostic(kind, message, span, help, notes))


def not_found(kind: Kind, name: str, message: str, span: Span | None, help: str | None) -> Diagnostic:
    return Diagnostic(kind, message, span, help, missing=name)


def shortage(fault: OSError) -> str | None:
    """The way out, if the fault is that the machine has run out of something."""
    if fault.errno in (errno.EMFILE, errno.ENFILE):
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        return f"this process may open {most:,} files: raise that with `ulimit -n`, or run less at once"
    return "free some space on the disk" if fault.errno in (errno.ENOSPC, errno.EDQUOT) else None


class Faults(list[Diagnostic]):
    """Lets one pass report every mistake."""

    @contextmanager
    def collected(self) -> Iterator[None]:
        try:
            yield
        except TrothError as fault:
            self.extend(fault.diagnostics)

    def raise_any(self) -> None:
        if self:
            # One missing seat is one mistake, however many slots want it.
            distinct = {(one.kind is Kind.NO_SEAT and one.missing) or one: one for one in reversed(self)}
            raise TrothError(*reversed(distinct.values()))
