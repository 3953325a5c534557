"""What a journal says that its run was, and what that run came to."""

import os
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from ..ir.budgets import Limits
from ..ir.diagnostics import RESUMABLE, Kind
from ..ir.errors import error
from ..ir.files import with_files
from ..ir.outcomes import Run
from ..ir.source import Code, Located
from ..journal import events as ev
from ..journal.documents import recorded_documents
from ..journal.files import read_journal
from ..journal.history import History
from ..linker.catalog import Catalog
from ..linker.project import Project
from ..runtime.playback import diverged
from ..runtime.replies.reused import Bought, bought_in, unused
from ..runtime.replies.scripted import Script
from ..seats.spec import NameOnlySpec
from .program import Job

# So that a slip in an edit does not cost the replies that its run never asked for.
_MOST_REUSED = 10


def recorded_catalog(history: History, *, disk: bool) -> Catalog:
    lookup = history.started.lookup
    return Catalog(lookup["paths"], lookup["contracts"], recorded=recorded_documents(history), disk=disk)


def recorded_job(history: History, *, offline: bool) -> Job:
    """Offline, every seat is a stand-in that has nothing to say."""
    started = history.started
    judged = started.judged or {"statements": [], "data": {}}
    return Job(
        statements=tuple(Code.standalone("metric", text) for text in judged["statements"]),
        data=judged["data"],
        target=started.target,
        schemas=started.schemas or {},
        input=Located(with_files(started.input, started.files or {})),
        trusted=None if started.trusted is None else tuple(started.trusted),
        stand_in=Script(Located(started.script or {})) if offline or started.script is not None else None,
    )


def reusing(job: Job, journal: Path) -> Job:
    """The job, with the replies of an earlier run, and those that it could have reused in turn."""
    history = read_journal(journal)
    replies, later = reusable(history), [history]
    while (path := later[-1].started.reuses) and len(later) < _MOST_REUSED and os.path.isfile(path):
        later.append(read_journal(path))
        known = {one.origin for one in replies}
        replies += (one for one in bought_in(later[-1]) if one.origin not in known)
    return replace(job, reuse=replies, reuses=os.path.abspath(journal))


def reusable(history: History, offered: Sequence[Bought] = ()) -> list[Bought]:
    """Raises if the run had an effect."""
    if history.acted:
        message = f"run {history.started.run} called a tool with effects, and its replies would call that again"
        raise error(
            Kind.USAGE, message, None, "start a run that reuses nothing; `troth resume` finishes one that stopped"
        )
    return [*bought_in(history), *unused(offered, history)]


def recorded_project(history: History) -> Project:
    """The names of the seats are enough to link by."""
    seats = {name: NameOnlySpec(name=seat) for name, seat in history.started.lookup["seats"].items()}
    return Project(seats=seats, limits=Limits(**history.limits).without_spending())


def resumed_project(project: Project, history: History) -> Project:
    """A name such as `default` keeps standing for the seat that it stood for.

    A limit that the project sets today wins. One that was given for the run alone still holds.
    """
    meant = {name: seat for name, seat in history.started.lookup["seats"].items() if name != seat}
    kept = {name: spec for name, seat in meant.items() if (spec := project.seat_for(seat))}
    unset = Limits().to_json()
    today = {name: value for name, value in project.limits.to_json().items() if value != unset.get(name)}
    return replace(project.with_specs(kept), limits=Limits(**history.limits)).with_limits(Located(today))


def replay_outcome(history: History, replayed: Run) -> Run:
    """The recorded outcome, if the replay bears it out."""
    recorded = history.run()
    if recorded is None or history.ending is None or replayed.cause is Kind.DIVERGED:
        return replayed
    graded_alike = history.ending.grading == ev.GRADING
    # Time, money or a signal can end a run that its replies alone would not have.
    by_chance = history.cause in (*RESUMABLE, Kind.LOOP_LIMIT)
    if by_chance or _outcome(replayed, graded_alike) == _outcome(recorded, graded_alike):
        return recorded
    fault = diverged(f"the run ended `{recorded.status}`, and its replay ends otherwise", None)
    return Run(id=replayed.id, status="failed", diagnostics=(*fault.diagnostics, *replayed.diagnostics))


def _outcome(run: Run, with_clauses: bool) -> object:
    """Which of two parallel faults ends a run first is a race, so only an `ok` run is compared in full."""
    clauses = [(clause.text, clause.outcome) for clause in run.clauses if with_clauses]
    return run.status == "ok" and (run.result, run.state, clauses)
