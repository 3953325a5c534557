"""Running rows a window at a time, and handing their outcomes on in input order."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice

from msgspec import Struct, field
from msgspec.structs import replace

from ..documents.tables import folded
from ..engine.engine import Engine
from ..engine.handle import refused
from ..engine.program import Job, Prepared, Program
from ..engine.redaction import redacted
from ..engine.resuming import ResumeOptions
from ..ir.diagnostics import Diagnostic, Kind
from ..ir.errors import TrothError
from ..ir.outcomes import Question, Run, Usage
from ..ir.values import Json, as_text, canonical, digest
from ..journal.history import History
from ..linker.catalog import absolute
from ..linker.library import in_library
from ..runtime.budget import Budget
from .executor import Executor, Task
from .ledger import Entry, Ledger, RowLine, RowRecord, identity, record_of, seconds_of, setup_of, trace_of
from .rows import Row

_NO_FAULT_OF_ITS_OWN = (Kind.BUDGET, Kind.WAITING)
_ABOUT_SEATS = (Kind.REDACTED.code, Kind.SEAT_DIFFERS.code)
_ROWS_READ_AHEAD = 32
_IN_DOUBT = (Kind.UNKNOWN_EFFECT.code, Kind.EFFECT_IN_DOUBT.code)


class Tally(Struct):
    """How far a command has got. `usage` is what it has spent."""

    total: int
    statuses: Counter[str] = field(default_factory=Counter)
    reused: int = 0
    # Rows that ran again, since they were done on other documents or seats.
    changed: int = 0
    # Rows that would have, or that had failed, but that had called a tool.
    stand: int = 0
    # Rows that cannot go on until the user says what a tool did, or undoes a change.
    in_doubt: int = 0
    # Rows that stand as an earlier version of the built-in library did them.
    on_older_library: int = 0
    # Those about a seat, which many rows may share.
    warnings: dict[str, None] = {}
    usage: Usage = field(default_factory=Usage)
    began: float = field(default_factory=time.monotonic)
    stopped_by: TrothError | None = None

    @property
    def seconds_left(self) -> float | None:
        done = self.statuses.total()
        if done <= self.reused:
            return None
        return (time.monotonic() - self.began) / (done - self.reused) * (self.total - done)


class _Keys(Struct, frozen=True):
    """A row is the same if its `input` is, or its `own` part of that, or its `cells`, however they are now read."""

    input: str
    own: str
    cells: str

    @staticmethod
    def values_of(row: Row, job: Job) -> list[Json]:
        if row.fault:
            return [None] * 3
        cells = {folded(name): as_text(cell) for name, cell in (row.extra | row.own).items() if cell not in (None, "")}
        return [[job.input.value, job.data], ["own", row.own], ["cells", cells]]


class Driver(Struct, kw_only=True):
    """`job` is every row's job but for its input, and all rows share `budget`. `emit` gets each row's line.

    `replies` are people's, by row, and are taken out as they are used. A `traced` row keeps the gist of its calls.
    """

    engine: Engine
    job: Job
    budget: Budget
    ledger: Ledger
    executor: Executor
    tally: Tally
    emit: Callable[[RowLine], None]
    retry_unknown: bool
    replies: dict[str, dict[str, Json]]
    label_prefix: str
    traced: bool
    note: Callable[[str], None]
    waits: Callable[[str, Sequence[Question]], None]
    _next_position: int = 0
    _last_setup: tuple[Program | None, str] = None, ""
    _shown: dict[str, str] = {}

    async def run(self, rows: Iterable[Row], concurrency: int) -> None:
        self.budget.carry(self.ledger.spending)
        self.ledger.shown = {}  # If this command is killed, a label must not lead to the row that had it before.
        numbered = enumerate(self._keyed(iter(rows), min(concurrency, _ROWS_READ_AHEAD)))

        async def work() -> None:
            for position, (row, job, keys) in numbered:
                record = await self._settle(row, job, keys, f"{self.label_prefix}{position + 1}")
                self.tally.statuses[record["status"]] += 1
                self._in_order(position, {"row": row.number, **record, "columns": row.extra})
                if not position % _ROWS_READ_AHEAD:  # Rows that need no work must not shut out signals and progress.
                    await asyncio.sleep(0)

        workers = [asyncio.create_task(work()) for _ in range(concurrency)]
        try:
            await asyncio.gather(*workers)
        finally:
            for worker in workers:
                worker.cancel()
            await asyncio.wait(workers)
            self.ledger.shown = self._shown

    def _in_order(self, position: int, line: RowLine) -> None:
        if position != self._next_position:
            return self.ledger.hold(position, line)
        due: RowLine | None = line
        while due:
            self.emit(due)
            self._next_position += 1
            due = self.ledger.release(self._next_position)

    def _keyed(self, rows: Iterator[Row], at_once: int) -> Iterator[tuple[Row, Job, _Keys]]:
        while some := list(islice(rows, at_once)):
            is_scored = self.job.is_scored
            jobs = [
                replace(self.job, input=row.input, data={"row": row.for_checks} if is_scored else {}) for row in some
            ]
            values = (one for row, job in zip(some, jobs, strict=True) for one in _Keys.values_of(row, job))
            keys = iter(self.ledger.keys_for([digest(canonical(one)) for one in values]))
            in_threes = map(_Keys, keys, keys, keys)
            yield from zip(some, jobs, in_threes, strict=True)

    async def _settle(self, row: Row, job: Job, keys: _Keys, label: str) -> RowRecord:
        if row.fault:
            return self._record(Run(id="", status="invalid", diagnostics=(row.fault,)))
        try:
            prepared = await self.engine.prepare(job, self.budget)
            if prepared.program is not self._last_setup[0]:
                self._last_setup = prepared.program, setup_of(prepared)
            setup = self._last_setup[1]
            record = await self._as_it_acted(keys, setup, prepared) or await self._run_or_reuse(
                keys, setup, prepared, label
            )
        except TrothError as fault:
            if fault.cause.kind is Kind.JOURNAL_WRITE:  # It would stop every row alike.
                raise
            record = self._record(refused(fault))
        in_doubt = bool(record["diagnostics"]) and any(one["code"] in _IN_DOUBT for one in record["diagnostics"])
        self.tally.in_doubt += in_doubt
        if record["status"] == "waiting" or in_doubt:
            self._shown[label] = keys.own
            self.waits(label, record.get("waiting", ()))
        return record

    async def _as_it_acted(self, keys: _Keys, setup: str, prepared: Prepared) -> RowRecord | None:
        """The outcome of a row that has called a tool, if it would otherwise begin again. Raises if it has none."""
        if (latest := self.ledger.latest(keys.own) or self.ledger.latest(keys.cells)) is None:
            return None
        key, entry = keys.input, self.ledger.entries(latest[0])[latest[1]]
        record = entry.record
        unchanged = latest == (key, setup) and not self._documents_changed(record)
        final = record if record and not record.get("resumable") else None
        if unchanged and (final is None or final["status"] == "ok"):
            return None  # It is resumed or reused, like any row.
        history = None if final else await self.executor.history(self._name(*latest, entry))
        if not (history.acted if history else final and final.get("acted")):
            return None
        if history and not history.is_strict and latest[0] == key:  # Its documents may now be refused.
            return await self._run(*latest, entry, prepared, self.replies.pop(keys.own, {}))
        if final and (unchanged or not self.job.is_scored):  # An eval's old scores would be wrong.
            self.tally.stand += 1
            self.tally.reused += 1
            return final
        message = "this row has called a tool, and its columns, documents, seats, metrics or --set values have changed"
        help = "restore them to finish the row; --fresh begins every row anew, and repeats the calls"
        raise TrothError(Diagnostic(Kind.UNKNOWN_EFFECT, message, None, help, plain=True))

    async def _run_or_reuse(self, keys: _Keys, setup: str, prepared: Prepared, label: str) -> RowRecord:
        key, own = keys.input, keys.own
        entries = self.ledger.entries(key)
        entry = entries.get(setup, Entry())
        changed = self._documents_changed(entry.record) if setup in entries else bool(entries)
        if entry.record and not changed and entry.record["status"] == "ok":
            self.tally.reused += 1
            self.tally.on_older_library += self._on_older_library(entry.record, prepared)
            return entry.record
        goes_on = self.ledger.latest(own) == (key, setup)
        if entry.record and (changed or not entry.record.get("resumable")):
            entry, goes_on = Entry(entry.take + 1), False
        if self.tally.stopped_by:
            return record_of(refused(self.tally.stopped_by))
        self.tally.changed += changed
        self.ledger.note_latest(own, key, setup)
        self.ledger.note_latest(keys.cells, key, setup)
        self.ledger.put(key, setup, entry)
        if entry.take > 1 or self.job.remote:  # Nothing else would lead to its journal, or tell of its tools.
            self.ledger.commit()
        replies = self.replies.pop(own, {}) if goes_on else {}
        try:
            record = await self._run(key, setup, entry, prepared, replies)
        except TrothError as fault:
            if not (replies and fault.cause.kind in (Kind.INPUT, Kind.USAGE)):
                raise
            self.note(f"row {label}: {fault.cause.code} {fault.cause.message}")
            return await self._run(key, setup, entry, await self.engine.prepare(prepared.job, self.budget), {})
        if entry.record and "failure" in record and not (record["resumable"] or record["acted"]):
            # Its replies give the same failure again, so only new ones can mend it.
            again = await self.engine.prepare(prepared.job, self.budget)
            return await self._run_or_reuse(keys, setup, again, label)
        return record

    async def _run(self, key: str, setup: str, entry: Entry, prepared: Prepared, replies: dict[str, Json]) -> RowRecord:
        known = {source.digest for source in prepared.sources}
        name, options = self._name(key, setup, entry), ResumeOptions(retry_unknown=self.retry_unknown, replies=replies)
        history, added = await self.executor.run(
            Task(name, prepared, options, entry.counted, partial(self._charge, key, setup, entry))
        )
        record = self._full_record(history, added, known)
        if self.traced:
            record["trace"] = trace_of(history, self.executor.journal_of(name))
        self._charge(key, setup, replace(entry, record=record), history)
        self.tally.usage += added
        for found in record["diagnostics"]:
            if found["code"] in _ABOUT_SEATS:
                self.tally.warnings[f"{found['code']} {found['message']}; {found['help']}"] = None
        if record["status"] == "ok":
            self.tally.on_older_library += self._on_older_library(record, prepared)
        return record

    def _record(self, run: Run) -> RowRecord:
        return record_of(redacted(self.engine.project.privacy, run))

    def _name(self, key: str, setup: str, entry: Entry) -> str:
        return f"{self.ledger.id}-{key}-{setup[:8]}-{entry.take}"

    def _documents_changed(self, record: RowRecord | None) -> bool:
        """Those that the row came upon only while it ran, which its setup does not cover."""
        documents = record.get("documents", {}) if record else {}
        return any(
            self.engine.catalog.digest_of(path) != was for path, was in documents.items() if not in_library(path)
        )

    def _on_older_library(self, record: RowRecord, prepared: Prepared) -> bool:
        """The first release did not note which version a row used, but its versions are known."""
        if (used := record.get("library")) is None:
            used = {source.path: identity(source) for source in prepared.sources if in_library(source.path)}
        return any(self.engine.catalog.digest_of(path) != was for path, was in used.items())

    def _charge(self, key: str, setup: str, entry: Entry, history: History) -> None:
        self.ledger.spending = self.ledger.spending.plus(history.spending.minus(entry.counted))
        self.ledger.put(key, setup, replace(entry, counted=history.spending))

    def _full_record(self, history: History, added: Usage, known: set[str]) -> RowRecord:
        run, acted, bare = history.run(with_clauses=False), history.acted, self.engine.project.privacy.is_bare
        assert run and history.ending
        if history.cause is Kind.BUDGET and self.budget.exhausted:
            self.tally.stopped_by = self.tally.stopped_by or TrothError(run.diagnostics[0])
        digests = {path: source.digest for path, source in history.sources.items()}
        return {
            **self._record(run),
            "answers": [None if answer["threw"] else answer["value"] for answer in history.ending.answers],
            "errors": [
                answer["why_not"][: 1 if bare else None] for answer in history.ending.answers if answer["threw"]
            ],
            "seconds": seconds_of(history),
            # If resuming it got nowhere, the next command begins it afresh.
            "resumable": history.resumable and (added.calls > 0 or acted or history.cause in _NO_FAULT_OF_ITS_OWN),
            "acted": acted,
            "documents": {
                absolute(path): one for path, one in digests.items() if not (one in known or in_library(path))
            },
            "library": {path: one for path, one in digests.items() if in_library(path)},
        }
