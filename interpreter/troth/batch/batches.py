"""A whole batch, and the steps that an eval shares with it."""

import os
import resource
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Protocol

from msgspec import Struct
from msgspec.structs import replace

from ..engine.engine import Engine
from ..engine.program import Job, Prepared
from ..ir.diagnostics import Kind
from ..ir.errors import Faults, TrothError, error
from ..ir.outcomes import Question
from ..ir.values import Json
from ..ir.wording import counted, listed
from ..linker.inputs import unknown_inputs
from ..runtime.budget import Budget
from ..seats.spec import SeatSpec
from .driver import Driver, Tally
from .executor import Executor, LocalExecutor
from .ledger import Ledger, RowLine, open_ledger
from .output import open_output
from .rows import Row, Rows
from .temporal import require_sdk

# For the ledger, the output, the sandbox's workers and whatever is being imported.
_SPARE = 48
# What one call in flight holds open.
_FILES_A_CALL = {"model": 1, "mcp": 1, "command": 4}


class Observer(Protocol):
    """Whoever is told how a batch is going."""

    def note(self, text: str) -> None: ...

    def ready(self, first: Prepared) -> None: ...

    def progress(self, tally: Tally) -> AbstractAsyncContextManager[None]: ...

    def written(self, line: RowLine) -> None: ...

    def waits(self, label: str, questions: Sequence[Question]) -> None: ...


class Batch(Struct, kw_only=True):
    """How to run one job on many rows. With `temporal`, that cluster's workers run them, on their seat `model`.

    `replies` are people's, under `LABEL:CALL`. A run's label is its number, after the `label_prefix`.
    """

    engine: Engine
    job: Job
    budget: Budget
    observer: Observer
    concurrency: int
    fresh: bool
    retry_unknown: bool
    temporal: str | None
    model: str | None
    replies: Mapping[str, Json]
    label_prefix: str = ""
    traced: bool = False

    async def to_file(self, rows: Rows, out: str) -> Tally:
        _require_plain_file(out)
        tally = Tally(self.count(rows))
        await self.preflight(rows)
        with open_ledger(Path(f"{out}.state")) as ledger:
            _claim(out, ledger, self.fresh)
            replies_by_row(self.replies, ledger.shown)  # So that a slip does not cost the earlier results.
            with open_output(out, list(rows.carried)) as write:

                def emit(line: RowLine) -> None:
                    write(line)
                    self.observer.written(line)

                await self.drive(ledger, rows, tally, emit)
            ledger.complete = tally.statuses["ok"] == tally.total
        return tally

    def count(self, rows: Rows) -> int:
        Faults(unknown_inputs(rows.target, rows.shared.entries())).raise_any()
        total = rows.survey()
        if rows.carried:
            self.observer.note(f"Carried along, since they are no input: {listed(rows.carried)}")
        return total

    async def preflight(self, rows: Rows) -> Prepared | None:
        """Refuse what would fail every row, by preparing the first one that is not at fault itself."""
        for row in rows:
            if row.fault:
                continue
            try:
                prepared = await self.engine.prepare(
                    replace(self.job, input=row.input, remote=bool(self.temporal)), self.budget
                )
            except TrothError as fault:
                if _at_fault(row, rows, fault):
                    continue
                raise
            self.observer.ready(prepared)
            if not self.temporal:
                self._fit_open_files(prepared)
            return prepared
        return None

    async def drive(self, ledger: Ledger, rows: Iterable[Row], tally: Tally, emit: Callable[[RowLine], None]) -> None:
        driver = Driver(
            engine=self.engine,
            job=replace(self.job, remote=bool(self.temporal), required_sidecars=()),
            budget=self.budget,
            ledger=ledger,
            executor=await self._executor(ledger),
            tally=tally,
            emit=emit,
            retry_unknown=self.retry_unknown,
            replies=replies_by_row(self.replies, ledger.shown),
            label_prefix=self.label_prefix,
            traced=self.traced,
            note=self.observer.note,
            waits=self.observer.waits,
        )
        async with self.observer.progress(tally):
            await driver.run(rows, self.concurrency)
        for warning in tally.warnings:
            self.observer.note(warning)
        if tally.changed:
            self.observer.note(f"{counted(tally.changed, 'row')} ran again, since the documents or seats have changed.")
        if tally.stand:
            standing = f"{counted(tally.stand, 'row')} had called a tool, and so did not run again"
            self.observer.note(f"{standing}; --fresh begins every row anew, and repeats the calls.")
        if driver.replies:
            unused = f"The replies to {counted(len(driver.replies), 'row')} were not used"
            self.observer.note(f"{unused}: the rows, documents or seats have changed since they were shown.")
        if tally.on_older_library:
            older = f"{counted(tally.on_older_library, 'row')} ran on an earlier version of troth's library"
            self.observer.note(f"{older}; --fresh runs every row again on this one.")

    def _fit_open_files(self, first: Prepared) -> None:
        if (fitting := rows_at_once(self.concurrency, first.replies.seats.values())) < self.concurrency:
            self.observer.note(f"{fitting:,} rows run at once, to keep within the limit on open files (`ulimit -n`).")
            self.concurrency = fitting

    async def _executor(self, ledger: Ledger) -> Executor:
        if not self.temporal:
            return LocalExecutor(self.engine, ledger.folder / "rows", ledger.commit)
        require_sdk()
        from .temporal_executor import connect_executor

        return await connect_executor(self.temporal, self.model, self.budget, self.concurrency, self.observer.note)


def _at_fault(row: Row, rows: Rows, fault: TrothError) -> bool:
    cause = fault.cause
    names_seats = cause.kind in (Kind.NO_SEAT, Kind.PIN) and bool(row.own.keys() & rows.target.composite.slots.keys())
    return cause.file == rows.path or (cause.kind is Kind.INPUT and cause.file != "--set") or names_seats


def _require_plain_file(out: str) -> None:
    if os.path.exists(out) and (not os.path.isfile(out) or os.path.abspath(out).startswith("/dev/")):
        raise error(Kind.USAGE, f"{out} is not a plain file", None, "give --out a file; its state is kept beside it")


def _claim(out: str, ledger: Ledger, fresh: bool) -> None:
    """Results are never overwritten unless the ledger can write them again."""
    written = os.path.isfile(out) and os.path.getsize(out) > 0
    if written and not fresh and ledger.complete is None:
        message = f"{out} exists, and {ledger.folder} has no record of it"
        raise error(Kind.USAGE, message, None, "give another file, or --fresh to overwrite it")
    if fresh or (ledger.complete and not ledger.acted and not os.path.exists(out)):
        ledger.reset()
    ledger.complete = False


def rows_at_once(wanted: int, seats: Iterable[SeatSpec]) -> int:
    """Each row holds its journal open. Raises if the seats alone could take all that there is."""
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    for_seats = sum(seat.concurrency * _FILES_A_CALL.get(seat.kind, 0) for seat in seats)
    if most == resource.RLIM_INFINITY:
        return wanted
    if (room := most - _SPARE - for_seats) < 1:
        message = (
            f"this process may open {most:,} files, and the seats' `concurrency` could need {for_seats + _SPARE:,}"
        )
        raise error(Kind.USAGE, message, None, "raise the limit with `ulimit -n`, or lower their `concurrency`")
    return min(wanted, room)


def replies_by_row(replies: Mapping[str, Json], shown: Mapping[str, str]) -> dict[str, dict[str, Json]]:
    """`replies` are under `LABEL:CALL`, and `shown` gives the row of each label."""
    by_row: dict[str, dict[str, Json]] = {}
    for key, reply in replies.items():
        label, colon, call = key.partition(":")
        if not colon:
            raise error(Kind.USAGE, f"the reply to `{key}` names no row", None, f"write it as --reply ROW:{key}=JSON")
        if label not in shown:
            help = f"choose from {listed(shown)}" if shown else "repeat the command without it to see what waits"
            raise error(Kind.USAGE, f"the last command showed no row {label} that takes a reply", None, help)
        by_row.setdefault(shown[label], {})[call] = reply
    return by_row
