"""The functions, for a script or a notebook: each call finds the project afresh."""

import asyncio
import os
from collections.abc import Coroutine, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from functools import partial
from pathlib import Path
from typing import TypedDict, TypeVar, Unpack, overload

from msgspec.structs import replace

from ..checker.files import check_paths
from ..engine.engine import open_engine
from ..engine.handle import Ending, refused
from ..engine.program import Job
from ..engine.recorded import reusable, reusing
from ..engine.resuming import ResumeOptions
from ..ir.diagnostics import Diagnostic, Kind
from ..ir.errors import TrothError, error
from ..ir.nodes import Document
from ..ir.outcomes import Result, Run
from ..journal.files import create_journal, find_journal, read_journal
from ..linker.catalog import Catalog
from ..linker.project import Project, find_project
from ..sandbox.process import start_early
from ..seats.gates import Gates
from .client import StrPath
from .given import as_replies, as_returns, configured, job_of, readers_of
from .kept import Kept, handed_over, kept_for

T = TypeVar("T")

_GATES = Gates()
os.register_at_fork(after_in_child=_GATES.forget)


class _Resuming(TypedDict, total=False):
    seats: Mapping[str, object] | None
    limits: Mapping[str, float] | None
    replies: Mapping[str, object] | None
    retry_unknown: bool
    allow_changed_seats: bool
    schemas: Mapping[str, object] | None


async def arun(
    name: StrPath,
    input: object = None,
    *,
    seats: Mapping[str, object] | None = None,
    limits: Mapping[str, float] | None = None,
    journal: StrPath | None = None,
    reuse: Run | StrPath | None = None,
    schemas: Mapping[str, object] | None = None,
    returns: type[Result] | None = None,
) -> Run[Result]:
    """Run a composite or a program, by name or path, and return the run.

    `seats` and `limits` are written as in troth.yaml, and add to that file; a seat may also be any callable.
    No file is written unless `journal` names one. `reuse` is an earlier run, its id or its journal: replies that it
    got are not bought again. `schemas` gives slots' replies a type, and `returns` the result.
    Raises TrothError, which carries the run, unless it is `ok` or `waiting`.
    """
    return await _run(name, input, seats, limits, journal, reuse, schemas, returns)


def run(
    name: StrPath,
    input: object = None,
    *,
    seats: Mapping[str, object] | None = None,
    limits: Mapping[str, float] | None = None,
    journal: StrPath | None = None,
    reuse: Run | StrPath | None = None,
    schemas: Mapping[str, object] | None = None,
    returns: type[Result] | None = None,
) -> Run[Result]:
    """`arun`, for code that is not async."""
    return _wait_for(_run(name, input, seats, limits, journal, reuse, schemas, returns, alone=True))


@overload
async def aresume(run: Run | StrPath | None, *, returns: type[T], **options: Unpack[_Resuming]) -> Run[T]: ...
@overload
async def aresume(run: Run[Result] | StrPath | None, **options: Unpack[_Resuming]) -> Run[Result]: ...
async def aresume(run: Run | StrPath | None, *, returns: object = None, **options: Unpack[_Resuming]) -> Run:
    """Finish a run that failed or waits, without asking again for any reply that it has. It ends like `arun`.

    Give the `Run`, which needs no journal and keeps its seats, limits and types; or a journal's path, or its id.
    `seats` and `limits` are laid over the run's. `replies` answer the calls that wait for a person, each under the
    call's id or the slot's name. `retry_unknown` and `allow_changed_seats` are as for `troth resume`.
    """
    return await _resume(run, returns, **options)


@overload
def resume(run: Run | StrPath | None, *, returns: type[T], **options: Unpack[_Resuming]) -> Run[T]: ...
@overload
def resume(run: Run[Result] | StrPath | None, **options: Unpack[_Resuming]) -> Run[Result]: ...
def resume(run: Run | StrPath | None, *, returns: object = None, **options: Unpack[_Resuming]) -> Run:
    """`aresume`, for code that is not async."""
    return _wait_for(_resume(run, returns, **options))


def load(name: StrPath) -> Document:
    """Parse a document, by name or path, and apply its sidecars. Equal documents compare equal in any form."""
    project = find_project()
    return Catalog(project.paths, project.contracts).open(os.fspath(name)).document


def check(*paths: StrPath) -> list[Diagnostic]:
    """Every static finding in the documents at or under some paths. Nothing is run."""
    return check_paths([os.fspath(path) for path in paths] or ["."], find_project()).diagnostics


async def _run(
    name: StrPath,
    input: object,
    seats: Mapping[str, object] | None,
    limits: Mapping[str, float] | None,
    journal: StrPath | None,
    reuse: Run | StrPath | None,
    schemas: Mapping[str, object] | None,
    returns: object,
    *,
    alone: bool = False,
) -> Run:
    start_early()
    try:
        project, job = configured(find_project(), seats, limits), job_of(os.fspath(name), input, schemas)
        wanted, path = as_returns(returns), Path(journal) if journal else None
        if reuse is not None:
            job = _reusing(job, project, reuse)
    except TrothError as fault:
        return handed_over(Ending(refused(fault)), None)
    async with open_engine(project, gates=_GATES, alone=alone) as engine:
        ending = await engine.start(job, create_journal(path) if path else None)
    return handed_over(ending, Kept(project, job, ending.history, path and path.absolute(), wanted))


async def _resume(
    run: object,
    returns: object,
    *,
    seats: Mapping[str, object] | None = None,
    limits: Mapping[str, float] | None = None,
    replies: Mapping[str, object] | None = None,
    retry_unknown: bool = False,
    allow_changed_seats: bool = False,
    schemas: Mapping[str, object] | None = None,
) -> Run:
    start_early()
    kept = kept_for(run)
    try:
        wanted, answers = as_returns(returns) or (kept.returns if kept else None), as_replies(replies)
        project = configured((kept and kept.project) or find_project(), seats, limits)
        kept = replace(kept or _recorded(project, run), project=project, returns=wanted)
        readers = {**(kept.job.readers if kept.job else {}), **readers_of(schemas)}
    except TrothError as fault:
        return handed_over(Ending(refused(fault)), kept)
    options = ResumeOptions(retry_unknown=retry_unknown, allow_changed_seats=allow_changed_seats, replies=answers)
    async with open_engine(project, gates=_GATES) as engine:
        adjust = partial(configured, seats=None, limits=limits)
        ending = await engine.resume(kept.reopened(), kept.history.started.run, options, adjust, readers=readers)
    return handed_over(ending, kept if ending.refused else replace(kept, history=ending.history))


def _reusing(job: Job, project: Project, run: object) -> Job:
    if kept := kept_for(run):
        return replace(job, reuse=reusable(kept.history, kept.job.reuse if kept.job else ()))
    return reusing(job, _journal_of(project, run, "`reuse`"))


def _recorded(project: Project, run: object) -> Kept:
    if isinstance(run, Run) and run.status == "invalid":
        raise error(
            Kind.USAGE, "that run never began, so there is nothing to resume", None, "mend it, and run it again"
        )
    path = _journal_of(project, run, "the run to resume")
    return Kept(project, None, read_journal(path), path, None)


def _journal_of(project: Project, run: object, what: str) -> Path:
    if not isinstance(run, Run | str | os.PathLike):
        raise error(Kind.USAGE, f"{what} cannot be a {type(run).__name__}", None, "give a Run, its id or its journal")
    return find_journal(project.root, run.id if isinstance(run, Run) else os.fspath(run))


def _wait_for(work: Coroutine[object, None, T]) -> T:
    """Under a running event loop, as in a notebook, it gets one of its own. An interrupt still cancels it."""
    if not _in_event_loop():
        return asyncio.run(work)
    started: Future[asyncio.Task[T]] = Future()

    async def main() -> T:
        started.set_result(task := asyncio.create_task(work))
        return await task

    with ThreadPoolExecutor(1) as thread:
        outcome = thread.submit(copy_context().run, asyncio.run, main())
        try:
            return outcome.result()
        finally:
            if not outcome.done():
                with suppress(RuntimeError):  # Its loop has closed meanwhile.
                    started.result().get_loop().call_soon_threadsafe(started.result().cancel)


def _in_event_loop() -> bool:
    try:
        return asyncio.get_running_loop().is_running()
    except RuntimeError:
        return False
