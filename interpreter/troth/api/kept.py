"""How a run is handed to its caller, and what stays behind it for as long as the caller keeps it."""

import os
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from ..engine.engine import JournalToOpen
from ..engine.handle import Ending
from ..engine.program import Job
from ..ir.diagnostics import Diagnostic, Kind
from ..ir.errors import TrothError, error
from ..ir.outcomes import Run
from ..ir.values import Json
from ..journal.files import Journal, reopen_journal
from ..journal.history import History
from ..linker.project import Project

if TYPE_CHECKING:
    from ..ir.typed import Typed


class Kept(Struct, frozen=True):
    """All that it takes to resume or reuse a run, with or without a `journal`."""

    project: Project | None
    job: Job | None
    history: History
    journal: Path | None
    returns: "Typed[Json] | None"

    def reopened(self) -> JournalToOpen:
        return reopen_journal(self.journal) if self.journal else in_memory(self.history)


_kept: dict[int, Kept] = {}
_busy: dict[History, object] = {}
os.register_at_fork(after_in_child=_kept.clear)  # With a copy of a run, the child could repeat its effects.


def kept_for(run: object) -> Kept | None:
    return _kept.get(id(run))


@contextmanager
def in_memory(history: History) -> Iterator[Journal]:
    """Like a journal's file, it has one writer at a time."""
    if _busy.setdefault(history, token := object()) is not token:
        raise error(Kind.JOURNAL, f"run {history.started.run} is being resumed already", None, "wait for that")
    try:
        yield Journal(history=history)
    finally:
        del _busy[history]


def handed_over(ending: Ending, kept: Kept | None) -> Run:
    """Raises unless it is `ok`, or waits for a person, which is not to have gone wrong."""
    run = ending.run
    if kept and kept.returns and run.status == "ok":
        run = _typed(run, kept.returns)
    if kept and kept.history.begun:
        _kept[id(run)] = kept
        weakref.finalize(run, _kept.pop, id(run), None)
    if run.status not in ("ok", "waiting"):
        raise TrothError(*run.errors, run=run) from ending.raised
    return run


def _typed(run: Run, returns: "Typed[Json]") -> Run:
    try:
        return replace(run, result=returns.read(run.result), untyped=run.result)
    except ValueError as fault:
        help = (
            "`schemas` holds a slot's replies to a type, and has them repaired; "
            "the result is in `run.failure`, and `troth.resume(run, returns=...)` reads it again at no cost"
        )
        found = Diagnostic(Kind.RESULT_TYPE, f"the result does not fit `returns`: {fault}", None, help)
        return replace(
            run, status="failed", result=None, state=None, failure=run.result, diagnostics=(found, *run.diagnostics)
        )
