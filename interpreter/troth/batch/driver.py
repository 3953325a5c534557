"""Running rows a window at a time, and handing their outcomes on in input order."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from ..ir.codes import Kind
from ..ir.diagnostics import TrothError
from ..ir.outcomes import Run, Usage
from ..ir.values import Json, canonical, digest
from ..journal.history import History
from ..linker.catalog import absolute
from ..linker.library import in_library
from ..runtime.execution import Execution
from ..runtime.host import Host
from ..runtime.job import Job
from .executor import Executor, Task
from .ledger import Entry, Ledger
from .rows import Row


@dataclass
class Tally:
    """`usage` is what this command has spent. `changed` counts rows that were done on other documents or seats."""

    total: int
    statuses: Counter[str] = field(default_factory=Counter)
    reused: int = 0
    changed: int = 0
    usage: Usage = field(default_factory=Usage)
    began: float = field(default_factory=time.monotonic)
    stopped_by: TrothError | None = None

    @property
    def seconds_left(self) -> float | None:
        done = self.statuses.total()
        return (
            (time.monotonic() - self.began) / (done - self.reused) * (self.total - done) if done > self.reused else None
        )


class Driver:
    """`job` is every row's job but for its input. `emit` gets each row's line."""

    def __init__(
        self,
        host: Host,
        job: Job,
        ledger: Ledger,
        executor: Executor,
        tally: Tally,
        emit: Callable[[Json], None],
        *,
        retry_unknown: bool,
    ) -> None:
        self._host = host
        self._job = job
        self._ledger = ledger
        self._executor = executor
        self._tally = tally
        self._emit = emit
        self._retry_unknown = retry_unknown
        self._next_position = 0
        self._batch = ledger.fact("id")
        host.budget.carry(ledger.spending)

    async def run(self, rows: Iterable[Row], concurrency: int) -> None:
        numbered = enumerate(rows)

        async def work() -> None:
            for position, row in numbered:
                record = await self._settle(row)
                self._tally.statuses[record["status"]] += 1
                self._in_order(position, {"row": row.number, **record, "columns": row.extra})
                await asyncio.sleep(0)  # Rows that need no work must not shut out signals and progress.

        workers = [asyncio.create_task(work()) for _ in range(concurrency)]
        try:
            await asyncio.gather(*workers)
        finally:
            for worker in workers:
                worker.cancel()
            await asyncio.wait(workers)

    def _in_order(self, position: int, line: Json) -> None:
        if position != self._next_position:
            return self._ledger.hold(position, line)
        while line:
            self._emit(line)
            self._next_position += 1
            line = self._ledger.release(self._next_position)

    async def _settle(self, row: Row) -> Json:
        if row.fault:
            return _record(Run(id="", status="invalid", diagnostics=(row.fault,)))
        job = self._job.given(row.input, **{"row": row.extra} if self._job.questions else {})
        key = self._ledger.key_for(digest(canonical([job.input.value, job.data])))
        execution = Execution(self._host, job, remote_seats=self._executor.remote)
        try:
            await execution.prepare()
            return await self._run_or_reuse(key, execution)
        except TrothError as fault:
            if fault.cause.kind is Kind.JOURNAL_WRITE:  # It would stop every row alike.
                raise
            return _record(execution.refusal(fault))

    async def _run_or_reuse(self, key: str, execution: Execution) -> Json:
        setup, entries = execution.setup_digest(), self._ledger.entries(key)
        entry = entries.get(setup, Entry())
        changed = not self._documents_unchanged(entry.record) if setup in entries else bool(entries)
        if entry.record and not changed and entry.record["status"] == "ok":
            self._tally.reused += 1
            return entry.record
        if entry.record and (changed or not entry.record["resumable"]):
            entry = Entry(entry.take + 1)
        if stopped := self._tally.stopped_by:
            return _record(execution.refusal(stopped))
        self._tally.changed += changed
        name, known = f"{self._batch}-{key}-{setup[:8]}-{entry.take}", {source.digest for source in execution.sources}
        self._ledger.put(key, setup, entry)
        try:
            history, bought = await self._executor.run(Task(name, execution, self._retry_unknown, entry.counted))
        except asyncio.CancelledError:
            if execution.outcome:
                self._charge(key, setup, entry, execution.context.journal.history)
            raise
        self._tally.usage += bought
        self._charge(key, setup, entry._replace(record=(record := self._full_record(history, bought, known))), history)
        if record["status"] == "ok":
            self._executor.forget(name)
        return record

    def _documents_unchanged(self, record: Json) -> bool:
        """Those that the row came upon only while it ran, which its setup does not cover."""
        documents = record["documents"] if record else {}
        return all(
            self._host.catalog.digest_of(path) == known for path, known in documents.items() if not in_library(path)
        )

    def _charge(self, key: str, setup: str, entry: Entry, history: History) -> None:
        self._ledger.note("spending", self._ledger.spending.plus(history.spending.minus(entry.counted)))
        self._ledger.put(key, setup, entry._replace(counted=history.spending))

    def _full_record(self, history: History, bought: Usage, known: set[str]) -> Json:
        run = history.run()
        assert run and history.ending
        if history.cause is Kind.BUDGET and self._host.budget.exhausted:
            self._tally.stopped_by = self._tally.stopped_by or TrothError(run.diagnostics[0])
        return _record(run) | {
            "answers": [None if answer["threw"] else answer["value"] for answer in history.ending.answers],
            "errors": [answer["why_not"] for answer in history.ending.answers if answer["threw"]],
            "seconds": history.clock,
            # If resuming it got nowhere, the next command begins it afresh.
            "resumable": history.resumable and (bought.calls > 0 or history.cause is Kind.BUDGET),
            "documents": {
                absolute(path): one.digest for path, one in history.sources.items() if one.digest not in known
            },
        }


def _record(run: Run) -> Json:
    diagnostics = [found.to_json() for found in run.diagnostics]
    return {"status": run.status, "result": run.result, "usage": run.usage.to_json(), "diagnostics": diagnostics}
