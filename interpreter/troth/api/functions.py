"""The functions, for a script or a notebook: each call finds the project afresh."""

import asyncio
import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from pathlib import Path
from weakref import WeakKeyDictionary

from msgspec.structs import replace

from ..checker.files import check_paths
from ..engine.engine import open_engine
from ..engine.handle import Ending, refused
from ..engine.program import Job
from ..engine.recorded import reusable, reusing
from ..ir.diagnostics import Diagnostic, Kind
from ..ir.errors import TrothError, error
from ..ir.nodes import Document
from ..ir.outcomes import Run
from ..journal.files import create_journal, find_journal
from ..journal.history import History
from ..linker.catalog import Catalog
from ..linker.project import Project, find_project
from ..runtime.replies.reused import Bought
from ..sandbox.process import start_early
from ..seats.gates import Gates
from .client import StrPath, as_input, configured, require_ok

_GATES = Gates()
# So that a run with no journal can be reused, for as long as its caller keeps it.
_HISTORIES = WeakKeyDictionary[Run, tuple[History, Sequence[Bought]]]()


async def arun(
    name: StrPath,
    input: Mapping[str, object] | None = None,
    *,
    seats: Mapping[str, object] | None = None,
    limits: Mapping[str, float] | None = None,
    journal: StrPath | None = None,
    reuse: Run | StrPath | None = None,
) -> Run:
    """Run a composite or a program, by name or path, and return the run.

    `seats` and `limits` are written as in troth.yaml, and add to that file; a seat may also be any callable.
    No file is written unless `journal` names one. `reuse` is an earlier run, its id or its journal: replies that it
    got are not bought again. Raises TrothError, which carries the run, unless it is `ok` or `waiting`.
    """
    return await _run(name, input, seats, limits, journal, reuse)


def run(
    name: StrPath,
    input: Mapping[str, object] | None = None,
    *,
    seats: Mapping[str, object] | None = None,
    limits: Mapping[str, float] | None = None,
    journal: StrPath | None = None,
    reuse: Run | StrPath | None = None,
) -> Run:
    """`arun`, for code that is not async."""
    work = _run(name, input, seats, limits, journal, reuse, alone=True)
    if not _in_event_loop():
        return asyncio.run(work)
    with ThreadPoolExecutor(1) as thread:  # As in a notebook.
        return thread.submit(copy_context().run, asyncio.run, work).result()


def load(name: StrPath) -> Document:
    """Parse a document, by name or path, and apply its sidecars. Equal documents compare equal in any form."""
    project = find_project()
    return Catalog(project.paths, project.contracts).open(os.fspath(name)).document


def check(*paths: StrPath) -> list[Diagnostic]:
    """Every static finding in the documents at or under some paths. Nothing is run."""
    return check_paths([os.fspath(path) for path in paths] or ["."], find_project()).diagnostics


async def _run(
    name: StrPath,
    input: Mapping[str, object] | None,
    seats: Mapping[str, object] | None,
    limits: Mapping[str, float] | None,
    journal: StrPath | None,
    reuse: Run | StrPath | None,
    *,
    alone: bool = False,
) -> Run:
    start_early()
    try:
        project, job = configured(find_project(), seats, limits), Job(target=os.fspath(name), input=as_input(input))
        if reuse is not None:
            job = _reusing(job, project, reuse)
    except TrothError as fault:
        return require_ok(Ending(refused(fault)))
    async with open_engine(project, gates=_GATES, alone=alone) as engine:
        ending = await engine.start(job, create_journal(Path(journal)) if journal else None)
    if not ending.refused:
        _HISTORIES[ending.run] = ending.history, job.reuse
    return require_ok(ending)


def _reusing(job: Job, project: Project, run: object) -> Job:
    if not isinstance(run, Run | str | os.PathLike):
        raise error(Kind.USAGE, f"`reuse` cannot be a {type(run).__name__}", None, "give a Run, its id or its journal")
    if isinstance(run, Run) and run in _HISTORIES:
        return replace(job, reuse=reusable(*_HISTORIES[run]))
    return reusing(job, find_journal(project.root, run.id if isinstance(run, Run) else os.fspath(run)))


def _in_event_loop() -> bool:
    try:
        return asyncio.get_running_loop().is_running()
    except RuntimeError:
        return False
