"""Where a row runs. Either way it is one run, on a journal that may hold an earlier try."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from msgspec import Struct

from ..engine.engine import Engine
from ..engine.program import Prepared
from ..engine.resuming import ResumeOptions
from ..ir.diagnostics import Kind
from ..ir.errors import TrothError
from ..ir.outcomes import Spending, Usage
from ..journal.files import Journal, open_journal
from ..journal.history import History


class Task(Struct, frozen=True):
    """One row to run."""

    # The same for as long as the row should be resumed rather than begun again.
    name: str
    prepared: Prepared
    options: ResumeOptions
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


async def finish(engine: Engine, prepared: Prepared, journal: Journal, options: ResumeOptions) -> None:
    """Raises if the run is refused, or its journal cannot be written."""
    ending, task = await engine.finish(prepared, journal, options), asyncio.current_task()
    if task and task.cancelling():  # The run has recorded that as its ending.
        raise asyncio.CancelledError
    if not ending.history.begun or (ending.prepared and ending.run.cause is Kind.JOURNAL_WRITE):
        raise TrothError(*ending.run.errors)


class LocalExecutor:
    """`before_effect` is called before each call to a tool is sent."""

    def __init__(self, engine: Engine, folder: Path, before_effect: Callable[[], None]) -> None:
        self._engine = engine
        self._folder = str(folder)
        self._before_effect = before_effect

    async def run(self, task: Task) -> tuple[History, Usage]:
        with open_journal(f"{self._folder}/{self.journal_of(task.name)}", "either", durable=False) as journal:
            journal.before_effect = self._before_effect
            history = journal.history  # What a killed command spent on it was never counted.
            if history.spending != task.counted:
                task.prepared.budget.carry(history.spending.minus(task.counted))
            earlier = history.usage if history.begun else None
            try:
                await finish(self._engine, task.prepared, journal, task.options)
            except asyncio.CancelledError:
                task.interrupted(history)
                raise
        return history, history.usage - earlier if earlier else history.usage

    async def history(self, name: str) -> History:
        path = Path(self._folder, self.journal_of(name))
        if not path.exists():
            return History()
        with open_journal(path, "either", durable=False) as journal:
            return journal.history

    def journal_of(self, name: str) -> str:
        return f"{name}.jsonl"
