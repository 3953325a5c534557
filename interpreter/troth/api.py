"""The functions that `troth` exports."""

import asyncio
import json
import os
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from .checker.files import check_paths
from .ir.codes import Kind
from .ir.diagnostics import Diagnostic, TrothError, error
from .ir.limits import DATA_BYTES, MB
from .ir.located import Located
from .ir.nodes import Document
from .ir.outcomes import Run
from .ir.values import audit
from .journal.files import create_journal
from .journal.writer import Journal
from .linker.catalog import Catalog
from .linker.project import find_project
from .runtime.execution import Execution, refused
from .runtime.host import open_host
from .runtime.job import Job
from .sandbox.process import start_early

StrPath = str | os.PathLike[str]


async def arun(
    name: StrPath,
    input: Mapping[str, Any] | None = None,
    *,
    seats: Mapping[str, Any] | None = None,
    limits: Mapping[str, float] | None = None,
    journal: StrPath | None = None,
) -> Run:
    """Run a composite or a program, by name or path, and return the run.

    `seats` and `limits` are written as in troth.yaml, and add to that file; a seat may also be any callable.
    No file is written unless `journal` names one. Raises TrothError, which carries the run, unless it is `ok`.
    """
    start_early()
    try:
        project = find_project().with_seats(Located(dict(seats or {}))).with_limits(Located(dict(limits or {})))
        async with open_host(project) as host:
            execution = Execution(host, Job(target=os.fspath(name), input=_as_input(input)))
            await execution.prepare()
            with ExitStack() as stack:
                run = await execution.run(stack.enter_context(create_journal(Path(journal))) if journal else Journal())
    except TrothError as fault:
        run = refused(fault)
    if run.status != "ok":
        raise TrothError(*(found for found in run.diagnostics if found.severity == "error"), run=run)
    return run


def run(
    name: StrPath,
    input: Mapping[str, Any] | None = None,
    *,
    seats: Mapping[str, Any] | None = None,
    limits: Mapping[str, float] | None = None,
    journal: StrPath | None = None,
) -> Run:
    """`arun`, for code that is not async."""
    work = arun(name, input, seats=seats, limits=limits, journal=journal)
    if not _in_event_loop():
        return asyncio.run(work)
    with ThreadPoolExecutor(1) as thread:  # As in a notebook.
        return thread.submit(asyncio.run, work).result()


def load(name: StrPath) -> Document:
    """Parse a document, by name or path, and apply its sidecars. Equal documents compare equal in any form."""
    project = find_project()
    return Catalog(project.paths, project.contracts).open(os.fspath(name)).document


def check(*paths: StrPath) -> list[Diagnostic]:
    """Every static finding in the documents at or under some paths. Nothing is run."""
    return check_paths([os.fspath(path) for path in paths] or ["."], find_project()).diagnostics


def _in_event_loop() -> bool:
    try:
        return asyncio.get_running_loop().is_running()
    except RuntimeError:
        return False


def _as_input(input: Mapping[str, Any] | None) -> Located:
    try:
        text = json.dumps(audit(dict(input) if isinstance(input, Mapping) else {} if input is None else input))
    except ValueError as fault:
        raise error(Kind.INPUT, f"the input is not JSON: {fault}", None, "pass plain data") from None
    if len(text) > DATA_BYTES:
        raise error(
            Kind.TOO_LARGE,
            f"the input is larger than the limit of {DATA_BYTES // MB} MB",
            None,
            "split it into several runs",
        )
    return Located(json.loads(text))
