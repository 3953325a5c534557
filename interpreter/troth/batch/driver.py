"""Running rows a window at a time, and handing their outcomes on in input order."""

import asyncio
import os
import re
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

from msgspec import Struct, field
from msgspec.structs import replace

from ..engine.engine import Engine
from ..engine.handle import refused
from ..engine.program import Job, Prepared, Program
from ..engine.redaction import redacted
from ..engine.resuming import ResumeOptions, login
from ..ir.diagnostics import Diagnostic, DiagnosticJson, Kind
from ..ir.errors import TrothError, error
from ..ir.outcomes import OUTCOMES, Outcome, Question, Run, Usage
from ..ir.values import Json, canonical, digest
from ..journal.files import note_waiting
from ..journal.history import History
from ..linker.catalog import absolute
from ..linker.library import in_library
from ..runtime.budget import Budget
from ..runtime.replies.reused import Bought, bought_in, unused
from ..seats.code import with_code
from .executor import Executor, Journals, Task
from .identity import identify
from .ledger import Ledger, State
from .records import RowLine, RowRecord, identity, record_of, seconds_of, setup_of, trace_of, version_of
from .rows import Row
from .streak import Streak, alike

_NO_FAULT_OF_ITS_OWN = (Kind.BUDGET, Kind.WAITING)
_OWN_FAULTS = (Kind.LOOP.code, Kind.REPLY_SHAPE.code, Kind.NO_ANSWER.code)
_ABOUT_SEATS = (Kind.REDACTED.code, Kind.SEAT_DIFFERS.code)
_IN_DOUBT = (Kind.UNKNOWN_EFFECT.code, Kind.EFFECT_IN_DOUBT.code)
_ROWS_AT_A_STRETCH = 32


class Tally(Struct):
    """How far a command has got. `usage` is what it has spent."""

    total: int
    statuses: Counter[str] = field(default_factory=Counter)
    clauses: Counter[Outcome] = field(default_factory=Counter)
    # Rows whose outcome is that of an earlier command; and those of them that have no clause counts.
    earlier: int = 0
    uncounted: int = 0
    # Rows that ran again, since the documents or seats have changed; and those that came out otherwise, by number.
    changed: int = 0
    altered: list[int] = []
    # Rows that would have run again, or that had failed, but that had called a tool.
    stand: int = 0
    # Rows that cannot go on until the user says what a tool did, or undoes a change.
    in_doubt: int = 0
    # Each row that went without a reply, and what was wrong with its seat.
    outages: list[tuple[int, str]] = []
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
        if done <= self.earlier:
            return None
        return (time.monotonic() - self.began) / (done - self.earlier) * (self.total - done)

    def count(self, row: int, record: RowRecord) -> None:
        self.statuses[record["status"]] += 1
        for outcome, count in record.get("clauses", {}).items():
            self.clauses[outcome] += count
        self.uncounted += record["status"] == "ok" and "clauses" not in record
        if "outage" in record:
            self.outages.append((row, record["outage"]))


def _has_acted(history: History) -> bool:
    """A script only says that a tool did."""
    return history.acted and history.started.script is None


class Driver(Struct, kw_only=True):
    """`job` is every row's job but for its input, and all rows share `budget`.

    `replies` are people's, by row, and are taken out as they are used. An eval's rows are `measured`: each keeps the
    gist of its calls, and with `reuse` draws on the round before.
    """

    engine: Engine
    job: Job
    budget: Budget
    ledger: Ledger
    journals: Journals
    executor: Executor
    tally: Tally
    remote: bool
    retry_unknown: bool
    measured: bool
    reuse: bool
    replies: dict[int, dict[str, Json]]
    label_prefix: str
    note: Callable[[str], None]
    waits: Callable[[str, Sequence[Question]], None]
    _edits: dict[int, str] = {}
    _streak: Streak = field(default_factory=Streak)
    _last_setup: tuple[Program | None, str] = None, ""
    _code: dict[str, str | None] = {}

    async def catch_up(self) -> None:
        """With what the journals hold: after a kill, or a resume of one of them."""
        if self.ledger.facts.interrupted:
            self._adopt_journals()
        for id in self.ledger.open_rows():
            state = self.ledger.state(id)
            assert state.journal
            if state.remote and state.record is None and not self.remote:
                message = "some rows were left in progress on Temporal, and may have had effects since"
                raise error(Kind.USAGE, message, None, "repeat the command with --temporal")
            asks_cluster = self.remote and state.remote is not False and (state.remote is None or not state.record)
            history = await self.executor.history(state.journal) if asks_cluster else self.journals.read(state.journal)
            if history.begun:
                record = state.record
                if record is None or history.spending != state.counted:  # One with no effect is just run to its end.
                    record = (
                        self._full_record(state, history, set()) if history.ending and _has_acted(history) else None
                    )
                self._keep(id, replace(state, record=record), history, self.ledger.replies_of(id))

    def identify(self, rows: Iterable[Row], key: str | None) -> None:
        """Raises if a row might be taken for one that has had an effect."""
        self.ledger.commit()
        self._edits = identify(self.ledger.database, rows, key, self._input_of)

    async def run(self, rows: Iterable[Row], concurrency: int, emit: Callable[[RowLine], object]) -> None:
        ledger, numbered, due = self.ledger, enumerate(rows, 1), 1
        # If this command is killed, a label must not lead to the row that had it before.
        ledger.facts.shown, ledger.facts.interrupted = {}, True
        ledger.commit(to_disk=True)

        async def work() -> None:
            nonlocal due
            for position, row in numbered:
                self.tally.count(row.number, record := await self._settle(row, position))
                line: RowLine | None = {"row": row.number, **record, "columns": row.extra}
                if line and position != due:
                    ledger.hold(position, line)
                    line = None
                while line:
                    emit(line)
                    line = ledger.release(due := due + 1)
                if not position % _ROWS_AT_A_STRETCH:  # Rows that need no work must not shut out signals and progress.
                    await asyncio.sleep(0)

        workers = [asyncio.create_task(work()) for _ in range(concurrency)]
        try:
            await asyncio.gather(*workers)
        finally:
            for worker in workers:
                worker.cancel()
            await asyncio.wait(workers)
        ledger.facts.interrupted = False

    def _adopt_journals(self) -> None:
        """Those of takes that began after the last commit. Each one's name has its row, take and version."""
        name = re.compile(rf"{re.escape(self.ledger.facts.id)}-(\d+)-(\d+)-(\w{{12}}-\w{{12}})\.jsonl")
        files = os.listdir(self.journals.folder) if os.path.isdir(self.journals.folder) else ()
        for id, take, version in sorted(
            (int(one[1]), int(one[2]), one[3]) for one in map(name.fullmatch, files) if one
        ):
            if take > (state := self.ledger.state(id)).take:
                if state.journal and (history := self.journals.read(state.journal)).begun:
                    self._keep(id, state, history, self.ledger.replies_of(id))
                self._next_take(id, replace(state, take=take - 1), version, remote=False)

    def _job_for(self, row: Row) -> Job:
        return replace(self.job, input=row.input, data={"row": row.for_checks} if self.job.is_scored else {})

    def _input_of(self, row: Row, job: Job | None = None) -> str:
        job = job or self._job_for(row)
        return digest(canonical([job.input.value, job.data]))

    async def _settle(self, row: Row, position: int) -> RowRecord:
        if row.fault:
            return self._record(Run(id="", status="invalid", diagnostics=(row.fault,)))
        (id, state), label = self.ledger.at(position), f"{self.label_prefix}{position}"
        try:
            if edited := self._edits.get(position):
                help = "restore the rows that had effects; to run an edited one as well, give it a new key"
                raise error(Kind.UNKNOWN_EFFECT, edited, row.span, help)
            prepared = await self.engine.prepare(job := self._job_for(row), self.budget)
            if prepared.program is not self._last_setup[0]:
                self._last_setup = prepared.program, setup_of(prepared, remote=self.remote)
            version = version_of(self._input_of(row, job), self._last_setup[1])
            if record := self._standing(state, version):
                self.tally.earlier += 1
                if record is not state.record and state.version != version and not state.acted:
                    self._return_to(id, state, version, record)
            else:
                record = await self._run_in_turn(id, state, version, prepared, label)
                self._compare(state, version, record, row)
            self.tally.on_older_library += record["status"] == "ok" and self._on_older_library(record, prepared)
        except TrothError as fault:
            if fault.cause.kind is Kind.JOURNAL_WRITE:  # It would stop every row alike.
                raise
            record = self._record(refused(fault))
        in_doubt = bool(record["diagnostics"]) and any(one["code"] in _IN_DOUBT for one in record["diagnostics"])
        self.tally.in_doubt += in_doubt
        if record["status"] == "waiting" or in_doubt:
            if not (self.ledger.facts.shown or self.job.dry):
                note_waiting(self.engine.project.root, self.journals.path(""))
            self.ledger.facts.shown[label] = id
            self.waits(label, record.get("waiting", ()))
        return record

    def _standing(self, state: State, version: str) -> RowRecord | None:
        """The outcome of a row that is not to run. Raises if it has had an effect, and can neither stand nor go on."""
        record, is_current = state.record, self._is_current(state, version)
        if not state.acted:
            if record and is_current and self._is_final(record):
                return record
            older = state.outcomes.get(version) if self.ledger.facts.round == 0 else None
            return older if older and not self._documents_changed(older) else None
        if record and not state.is_open and (is_current or not self.job.is_scored):  # Old scores would be wrong.
            self.tally.stand += not (is_current and record["status"] == "ok")
            return record
        if state.is_open and state.remote not in (None, self.remote):
            message, help = (
                "this row has called a tool",
                f"finish it {'with' if state.remote else 'without'} --temporal",
            )
        elif state.is_open and (is_current or (state.lenient and state.version[:12] == version[:12])):
            return None
        else:
            message = "this row has called a tool, and its documents, seats, metrics or --set values have changed"
            help = "restore them to finish the row; --fresh begins every row anew, and repeats the calls"
        raise TrothError(Diagnostic(Kind.UNKNOWN_EFFECT, message, None, help, plain=True))

    def _return_to(self, id: int, state: State, version: str, record: RowRecord) -> None:
        """An outcome of format 1, which has no journal. The row's replies are kept for its next edit."""
        state, bought = self._next_take(id, state, version, remote=self.remote)
        self.ledger.put(id, replace(state, record=record), bought)

    def _is_final(self, record: RowRecord) -> bool:
        """An eval that tried its failures again would flatter its subject."""
        if "outage" in record or record["status"] == "ok":
            return "outage" not in record
        is_own_fault = record["status"] == "broken" or record["diagnostics"][0]["code"] in _OWN_FAULTS
        return self.measured and is_own_fault and "clauses" in record

    def _is_current(self, state: State, version: str) -> bool:
        """A tool may be mended while a row that has called it is half done."""
        if state.version != version or state.round != self.ledger.facts.round or self._documents_changed(state.record):
            return False
        return state.acted or self.remote or all(self._code_of(seat) == was for seat, was in state.code.items())

    def _code_of(self, seat: str) -> str | None:
        if seat not in self._code:
            self._code[seat] = None
            with suppress(TrothError):  # If the row still needs the seat, it will say what is wrong with it.
                if spec := self.engine.project.seat_for(seat):
                    self._code[seat] = with_code(spec.resolved()).code
        return self._code[seat]

    def _documents_changed(self, record: RowRecord | None) -> bool:
        """Those that the row came upon only while it ran, which its setup does not cover."""
        documents = record.get("documents", {}) if record else {}
        return any(
            self.engine.catalog.digest_of(path) != was for path, was in documents.items() if not in_library(path)
        )

    async def _run_in_turn(self, id: int, state: State, version: str, prepared: Prepared, label: str) -> RowRecord:
        tally, cause = self.tally, None
        if stop := tally.stopped_by or await self._streak.begin():
            tally.stopped_by = tally.stopped_by or stop
            return record_of(refused(tally.stopped_by))
        try:
            record = await self._run(id, state, version, prepared, label)
            cause = self._failure_in(record)
        except TrothError as fault:
            cause = self._failure_in(self._record(refused(fault)))
            raise
        finally:
            before = self._failure_in(state.record) if cause and state.record and state.version == version else None
            is_known = cause and (cause["code"] in _IN_DOUBT or (before and alike(before, cause)))
            self._streak.end(cause, counts=not is_known)
        return record

    def _failure_in(self, record: RowRecord) -> DiagnosticJson | None:
        """To an eval, a run that fails by itself is a measurement."""
        is_measured = self.measured and "outage" not in record and record["status"] != "invalid"
        return (
            None if record["status"] in ("ok", "waiting") or is_measured or self.job.dry else record["diagnostics"][0]
        )

    async def _run(self, id: int, state: State, version: str, prepared: Prepared, label: str) -> RowRecord:
        goes_on = state.acted or (
            state.is_open and state.remote in (None, self.remote) and self._is_current(state, version)
        )
        if not goes_on:
            return await self._take(id, *self._next_take(id, state, version, remote=self.remote), prepared, {})
        replies, bought = self.replies.pop(id, {}), self.ledger.replies_of(id)
        try:
            record = await self._take(id, state, bought, prepared, replies)
        except TrothError as fault:
            if not (replies and fault.cause.kind in (Kind.INPUT, Kind.USAGE)):
                raise
            self.note(f"row {label}: {fault.cause.code} {fault.cause.message}")
            record = await self._take(id, state, bought, await self.engine.prepare(prepared.job, self.budget), {})
        if state.record and "failure" in record and not (record["resumable"] or record["acted"]):
            # Its replies give the same failure again, so only new ones can mend it.
            again = await self.engine.prepare(prepared.job, self.budget)
            return await self._run(id, self.ledger.state(id), version, again, label)
        return record

    def _next_take(self, id: int, state: State, version: str, *, remote: bool) -> tuple[State, list[Bought]]:
        """With the replies that it may reuse. A row that failed, and is tried again as it was, needs new ones."""
        facts, record, bought = self.ledger.facts, state.record, list[Bought]()
        is_retry = record and not state.is_open and "outage" not in record and self._is_current(state, version)
        if state.journal and not is_retry and (state.round == facts.round or self.reuse):
            bought = self.ledger.replies_of(id)
            if state.remote is None and not bought:  # Format 1 kept them only in the journal.
                bought = list(bought_in(self.journals.read(state.journal)))
        if state.before and not self.job.dry:
            self.journals.remove(state.before)
        take = state.take + 1
        name = f"{facts.id}-{id}-{take}-{version}"
        state = State(False, take, name, state.journal, version, facts.round, remote, outcomes=state.outcomes)
        self.ledger.put(id, state, bought)
        return state, bought

    async def _take(
        self, id: int, state: State, bought: list[Bought], prepared: Prepared, replies: dict[str, Json]
    ) -> RowRecord:
        assert state.journal
        if self.remote:  # No file would lead to its journal.
            self.ledger.put(id, replace(state, record=None), bought)
            self.ledger.commit()
        if bought and prepared.job.script is None:
            prepared = replace(prepared, job=replace(prepared.job, reuse=bought))
        known = {source.digest for source in prepared.sources}
        options = ResumeOptions(retry_unknown=self.retry_unknown, replies=replies, by=login() if replies else None)
        history, added = await self.executor.run(Task(state.journal, prepared, options, state.acted))
        # If resuming it got nowhere, the next command begins it afresh.
        record = self._full_record(state, history, known, got_nowhere=not (added.calls or added.reused))
        self._keep(id, replace(state, record=record), history, bought)
        self.tally.usage += added
        if history.cause is Kind.BUDGET and self.budget.exhausted and (run := history.run(with_clauses=False)):
            self.tally.stopped_by = self.tally.stopped_by or TrothError(run.diagnostics[0])
        for found in record["diagnostics"]:
            if found["code"] in _ABOUT_SEATS:
                self.tally.warnings[f"{found['code']} {found['message']}; {found['help']}"] = None
        return record

    def _keep(self, id: int, state: State, history: History, bought: list[Bought]) -> None:
        facts, spent = self.ledger.facts, history.spending
        facts.spending = facts.spending.plus(spent.minus(state.counted))
        code = {name: seat.code for name, seat in history.seats.items() if seat.code}
        state = replace(state, acted=_has_acted(history), counted=spent, code=code, lenient=not history.is_strict)
        self.ledger.put(id, state, [*bought_in(history), *unused(bought, history)])

    def _compare(self, state: State, version: str, record: RowRecord, row: Row) -> None:
        """With the row's outcome before an edit."""
        was = state.record
        if (
            was
            and "acted" in record
            and state.round == self.ledger.facts.round
            and not self._is_current(state, version)
        ):
            self.tally.changed += 1
            is_altered = (was["status"], canonical(was["result"])) != (record["status"], canonical(record["result"]))
            if is_altered and not (record["resumable"] or was.get("resumable")):
                self.tally.altered.append(row.number)

    def _record(self, run: Run) -> RowRecord:
        return record_of(redacted(self.engine.project.privacy, run))

    def _on_older_library(self, record: RowRecord, prepared: Prepared) -> bool:
        """The first release did not note which version a row used, but its versions are known."""
        if (used := record.get("library")) is None:
            used = {source.path: identity(source) for source in prepared.sources if in_library(source.path)}
        return any(self.engine.catalog.digest_of(path) != was for path, was in used.items())

    def _full_record(self, state: State, history: History, known: set[str], *, got_nowhere: bool = False) -> RowRecord:
        """`known` are the digests of the documents that its setup covers."""
        run, acted, bare = history.run(with_clauses=False), _has_acted(history), self.engine.project.privacy.is_bare
        assert run and history.ending
        digests = {path: source.digest for path, source in history.sources.items()}
        outcomes = [clause["outcome"] for clause in history.ending.clauses]
        record: RowRecord = {
            **self._record(run),
            "clauses": {outcome: outcomes.count(outcome) for outcome in OUTCOMES},
            "answers": [None if answer["threw"] else answer["value"] for answer in history.ending.answers],
            "errors": [
                answer["why_not"][: 1 if bare else None] for answer in history.ending.answers if answer["threw"]
            ],
            "seconds": seconds_of(history),
            "resumable": history.resumable and (not got_nowhere or acted or history.cause in _NO_FAULT_OF_ITS_OWN),
            "acted": acted,
            "documents": {
                absolute(path): one for path, one in digests.items() if not (one in known or in_library(path))
            },
            "library": {path: one for path, one in digests.items() if in_library(path)},
        }
        if self.measured:
            record["trace"] = trace_of(history, f"{state.journal}.jsonl")
            if (out := history.outage) and out.answer:
                record["outage"] = f"seat `{out.seat.seat}` {'could not be used' if bare else out.answer.error}"
        return record
