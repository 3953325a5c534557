"""Where a row runs. Either way it is one run, on a journal that may hold an earlier try."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from ..engine.engine import Engine
from ..engine.program import Prepared
from ..engine.resuming import Consent
from ..ir.codes import Kind
from ..ir.errors import TrothError
from ..ir.frozen import frozen
from ..ir.outcomes import Spending, Usage
from ..journal.files import create_journal, read_journal, reopen_journal
from ..journal.history import History
from ..journal.writer import Journal


@frozen(slots=True)
class Task:
    """One row to run."""

    # The same for as long as the row should be resumed rather than begun again.
    name: str
    prepared: Prepared
    consent: Consent
    # The part of its spending that the budget already holds.
    counted: Spending
    interrupted: Callable[[History], None]


class Executor(Protocol):
    async def run(self, task: Task) -> tuple[History, Usage]:
        """The row's history, which has an ending, and what this added to it. Raises if it could not start."""

    async def history(self, name: str) -> History:
        """What is on record of an earlier try."""

    def journal_of(self, name: str) -> str | None:
        """The name of its file, if it has one."""

    def forget(self, name: str) -> None:
        """The row's outcome is safe elsewhere."""


async def finish(engine: Engine, prepared: Prepared, journal: Journal, consent: Consent) -> None:
    """Raises if the run is refused, or its journal cannot be written."""
    ending = await engine.finish(prepared, journal, consent)
    if ending.refused or (ending.prepared and ending.run.cause is Kind.JOURNAL_WRITE):
        raise TrothError(*ending.run.errors)


class LocalExecutor:
    def __init__(self, engine: Engine, folder: Path) -> None:
        self._engine = engine
        self._folder = folder

    async def run(self, task: Task) -> tuple[History, Usage]:
        _drop_if_torn(path := self._path(task.name))
        with (reopen_journal if path.exists() else create_journal)(path, durable=False) as journal:
            history = journal.history  # What a killed command spent on it was never counted.
            task.prepared.budget.carry(history.spending.minus(task.counted))
            earlier = history.usage
            try:
                await finish(self._engine, task.prepared, journal, task.consent)
            except asyncio.CancelledError:
                task.interrupted(history)
                raise
        return history, history.usage - earlier

    async def history(self, name: str) -> History:
        _drop_if_torn(path := self._path(name))
        return read_journal(path) if path.exists() else History()

    def journal_of(self, name: str) -> str | None:
        return self._path(name).name

    def forget(self, name: str) -> None:
        self._path(name).unlink(missing_ok=True)

    def _path(self, name: str) -> Path:
        return self._folder / f"{name}.jsonl"


def _drop_if_torn(path: Path) -> None:
    """One that was killed before its first line was whole has sent nothing."""
    with suppress(OSError):
        with path.open("rb") as file:
            torn = not file.readline().endswith(b"\n")
        if torn:
            path.unlink()
