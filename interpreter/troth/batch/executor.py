"""Where a row runs. Either way it is one run, on a journal that may hold an earlier try."""

import asyncio
import os
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from msgspec import Struct

from ..engine.engine import Engine
from ..engine.program import Prepared
from ..engine.resuming import ResumeOptions
from ..ir.diagnostics import Diagnostic, Kind
from ..ir.errors import TrothError
from ..ir.outcomes import Usage
from ..journal.files import Journal, open_journal, read_journal
from ..journal.history import History


class Task(Struct, frozen=True):
    """One take at a row. `name` is its journal's. If the row has `acted`, it must not begin again."""

    name: str
    prepared: Prepared
    options: ResumeOptions
    acted: bool

    def require_found(self, history: History) -> None:
        if self.acted and not history.begun:
            message = "this row has called a tool, and its journal is gone"
            help = "restore the journal, or finish the row by hand and leave it out"
            raise TrothError(Diagnostic(Kind.UNKNOWN_EFFECT, message, None, help, plain=True))


class Journals:
    """Those of a batch's rows, on this machine."""

    def __init__(self, folder: Path) -> None:
        self.folder = str(folder)

    def path(self, name: str) -> str:
        return f"{self.folder}/{name}.jsonl"

    def read(self, name: str) -> History:
        """One that is missing has not begun."""
        return read_journal(self.path(name), may_be_empty=True)

    def remove(self, name: str) -> None:
        for path in (self.path(name), f"{self.folder}/{name}.html"):
            with suppress(OSError):
                os.unlink(path)


class Executor(Protocol):
    async def run(self, task: Task) -> tuple[History, Usage]:
        """The row's history, which has an ending, and what this added to it. Raises if it could not start."""

    async def history(self, name: str) -> History:
        """What is on record of a take that was left in progress."""


async def finish(engine: Engine, prepared: Prepared, journal: Journal, options: ResumeOptions) -> None:
    """Raises if the run is refused, or its journal cannot be written."""
    ending, task = await engine.finish(prepared, journal, options), asyncio.current_task()
    if task and task.cancelling():  # The run has recorded that as its ending.
        raise asyncio.CancelledError
    if not ending.history.begun or (ending.prepared and ending.run.cause is Kind.JOURNAL_WRITE):
        raise TrothError(*ending.run.errors)


class LocalExecutor:
    def __init__(self, engine: Engine, journals: Journals) -> None:
        self._engine = engine
        self._journals = journals

    async def run(self, task: Task) -> tuple[History, Usage]:
        with open_journal(self._journals.path(task.name), "either", durable=False) as journal:
            task.require_found(history := journal.history)
            earlier = history.usage if history.begun else None
            await finish(self._engine, task.prepared, journal, task.options)
        return history, history.usage - earlier if earlier else history.usage

    async def history(self, name: str) -> History:
        return self._journals.read(name)
