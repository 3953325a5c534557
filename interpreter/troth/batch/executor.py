"""Where a row runs. Either way it is one execution, on a journal that may hold an earlier try."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from ..ir.codes import Kind
from ..ir.diagnostics import TrothError
from ..ir.outcomes import Spending, Usage
from ..journal.files import create_journal, reopen_journal
from ..journal.history import History
from ..journal.writer import Journal
from ..runtime.execution import Execution
from ..runtime.resuming import reopen


@dataclass(frozen=True, slots=True)
class Task:
    """`name` is the same for as long as the row should be resumed rather than begun again.

    `counted` is the part of its spending that the budget already holds.
    """

    name: str
    execution: Execution
    retry_unknown: bool
    counted: Spending


class Executor(Protocol):
    remote: bool

    async def run(self, task: Task) -> tuple[History, Usage]:
        """The row's history, which has an ending, and what this added to it. Raises if it could not start."""

    def forget(self, name: str) -> None:
        """The row's outcome is safe elsewhere."""


async def finish(execution: Execution, journal: Journal, *, retry_unknown: bool) -> None:
    """Bring a prepared execution to an end, buying nothing that its journal holds."""
    history = journal.history
    if not history.begun:
        await execution.run(journal)
    elif not history.ending or history.resumable:
        recording = await reopen(execution, journal, retry_unknown=retry_unknown, allow_changed_seats=False)
        await execution.run(journal, recording)


class LocalExecutor:
    remote = False

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    async def run(self, task: Task) -> tuple[History, Usage]:
        path = self._path(task.name)
        with suppress(OSError):
            with path.open("rb") as file:
                torn = not file.readline().endswith(b"\n")
            if torn:  # Killed before its first line was whole, so nothing was sent.
                path.unlink()
        with (reopen_journal if path.exists() else create_journal)(path, durable=False) as journal:
            history = journal.history  # What a killed command spent on it was never counted.
            task.execution.context.host.budget.carry(history.spending.minus(task.counted))
            earlier = history.usage
            await finish(task.execution, journal, retry_unknown=task.retry_unknown)
        if history.cause is Kind.JOURNAL_WRITE and (run := history.run()):
            raise TrothError(run.diagnostics[0])
        return history, history.usage - earlier

    def forget(self, name: str) -> None:
        self._path(name).unlink(missing_ok=True)

    def _path(self, name: str) -> Path:
        return self._folder / f"{name}.jsonl"
