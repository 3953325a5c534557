"""A whole batch, and the steps that an eval shares with it."""

import glob
import os
import resource
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from pathlib import Path
from typing import Protocol

from msgspec import Struct
from msgspec.structs import replace

from ..documents.tables import folded
from ..engine.engine import Engine
from ..engine.program import Job, Prepared
from ..ir.diagnostics import Kind
from ..ir.errors import Faults, TrothError, error
from ..ir.outcomes import Question
from ..ir.values import Json
from ..ir.wording import counted, listed
from ..linker.inputs import unknown_inputs
from ..runtime.budget import Budget
from ..runtime.replies.scripted import Placeholder
from ..seats.spec import SeatSpec
from .bill import Bill, DryExecutor
from .driver import Driver, Tally
from .executor import Executor, Journals, LocalExecutor
from .ledger import Ledger, copy_of_ledger, open_ledger
from .output import digest_of, open_output, require_fit
from .records import RowLine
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

    `replies` are people's, under `LABEL:CALL`. A run's label is its number, after the `label_prefix`. With a `bill`,
    nothing is sent or written, and that is filled in. An eval's batch is `measured`, and may `reuse` its last round.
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
    bill: Bill | None = None
    label_prefix: str = ""
    measured: bool = False
    reuse: bool = False

    async def to_file(self, rows: Rows, out: str) -> Tally:
        tally = Tally(self.count(rows))
        require_fit(out, tally.total)
        if not (self.fresh or os.path.exists(f"{out}.state")):
            _refuse_other_form(Path(out))
        await self.preflight(rows)
        with self.ledger_in(Path(f"{out}.state")) as ledger:
            driver = await self.driver(ledger, tally, anew=self._claim(out, ledger))
            facts, subject = ledger.facts, rows.target.name
            if facts.subject not in (None, subject) and ledger.acted:
                message = f"{out} holds what `{facts.subject}` did, effects included, and this is `{subject}`"
                help = "give other work another --out; if it is the same document, give it its name back"
                raise error(Kind.UNKNOWN_EFFECT, message, None, help)
            driver.identify(rows, rows.key)
            facts.complete, facts.key, facts.subject = False, rows.key and folded(rows.key), subject
            if self.bill:
                await self.drive(driver, rows)
                return tally
            with open_output(out, list(rows.carried), ledger, self.observer.note) as write:
                await self.drive(driver, rows, write, self.observer.written)
            ledger.facts.complete = tally.statuses["ok"] == tally.total
        return tally

    def _claim(self, out: str, ledger: Ledger) -> bool:
        """Whether the batch begins anew. Results are never overwritten unless the ledger can write them again."""
        facts, exists = ledger.facts, os.path.exists(out)
        if facts.complete is None and not self.fresh and exists and os.path.getsize(out):
            message = f"{out} exists, and {ledger.folder} has no record of it"
            raise error(Kind.USAGE, message, None, "give another file, or --fresh to overwrite it")
        if facts.complete is None and exists:
            facts.outputs = [digest_of(out)]
        if anew := bool(facts.complete and not (exists or ledger.acted or self.fresh)):
            self.observer.note(f"{out} is gone, so the batch begins anew.")
        return anew

    def ledger_in(self, folder: Path) -> AbstractContextManager[Ledger]:
        return copy_of_ledger(folder) if self.bill else open_ledger(folder)

    def count(self, rows: Rows) -> int:
        Faults(unknown_inputs(rows.target, rows.shared.entries())).raise_any()
        total = rows.survey()
        if rows.carried:
            self.observer.note(f"Columns that are not inputs are carried to the results: {listed(rows.carried)}")
        return total

    async def preflight(self, rows: Rows) -> Prepared | None:
        """Refuse what would fail every row, by preparing the first one that is not at fault itself."""
        for row in rows:
            if row.fault:
                continue
            try:
                prepared = await self.engine.prepare(replace(self._job(), input=row.input), self.budget)
            except TrothError as fault:
                if _at_fault(row, rows, fault):
                    continue
                raise
            self.observer.ready(prepared)
            if not (self.temporal or self.bill):
                self._fit_open_files(prepared)
            return prepared
        return None

    async def driver(self, ledger: Ledger, tally: Tally, *, anew: bool = False) -> Driver:
        """One whose ledger is up to date. Nothing is sent."""
        if self.fresh or anew:
            replies_by_row(self.replies, {})  # So that a slip does not cost the earlier results.
            ledger.reset()
            if not self.bill:
                ledger.remove_journals()
        journals = Journals(ledger.journals)
        driver = Driver(
            engine=self.engine,
            job=replace(self._job(), required_sidecars=()),
            budget=Budget(replace(self.budget.limits.without_spending(), calls=None)) if self.bill else self.budget,
            ledger=ledger,
            journals=journals,
            executor=await self._executor(journals),
            tally=tally,
            remote=bool(self.temporal),
            retry_unknown=self.retry_unknown,
            measured=self.measured,
            reuse=self.reuse,
            replies=replies_by_row(self.replies, ledger.facts.shown),
            label_prefix=self.label_prefix,
            note=self.observer.note,
            waits=self.observer.waits,
        )
        await driver.catch_up()
        return driver

    async def drive(self, driver: Driver, rows: Iterable[Row], *listeners: Callable[[RowLine], object]) -> None:
        tally = driver.tally
        self.budget.carry(driver.ledger.facts.spending)
        async with self.observer.progress(tally):
            await driver.run(rows, self.concurrency, lambda line: [listener(line) for listener in listeners])
        if self.bill:
            return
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

    def _job(self) -> Job:
        if self.bill:
            return replace(self.job, stand_in=Placeholder(items=1), dry=True)
        return replace(self.job, remote=bool(self.temporal))

    async def _executor(self, journals: Journals) -> Executor:
        if self.bill:
            return DryExecutor(self.engine, journals, self.bill)
        if not self.temporal:
            return LocalExecutor(self.engine, journals)
        require_sdk()
        from .temporal_executor import connect_executor

        return await connect_executor(
            self.temporal, self.model, self.budget, self.concurrency, journals, self.observer.note
        )


def _at_fault(row: Row, rows: Rows, fault: TrothError) -> bool:
    cause = fault.cause
    names_seats = cause.kind in (Kind.NO_SEAT, Kind.PIN) and bool(row.own.keys() & rows.target.composite.slots.keys())
    return cause.file == rows.path or (cause.kind is Kind.INPUT and cause.file != "--set") or names_seats


def _refuse_other_form(out: Path) -> None:
    """Someone who only wants the results as a workbook does not mean to pay again."""
    for folder in out.parent.glob(f"{glob.escape(out.stem)}.*.state"):
        if Path(folder.stem).stem == out.stem and folder.stem != out.name:
            with copy_of_ledger(folder) as other:
                if other.acted:
                    message = f"the rows of {folder.with_suffix('')} have had effects, and {out} would be a new batch"
                    help = f"to go on with it in this form, rename {folder} to {out}.state; else choose another name"
                    raise error(Kind.UNKNOWN_EFFECT, message, None, help)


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


def replies_by_row(replies: Mapping[str, Json], shown: Mapping[str, int]) -> dict[int, dict[str, Json]]:
    """`replies` are under `LABEL:CALL`, and `shown` gives the row of each label."""
    by_row: dict[int, dict[str, Json]] = {}
    for key, reply in replies.items():
        label, colon, call = key.partition(":")
        if not colon:
            raise error(Kind.USAGE, f"the reply to `{key}` names no row", None, f"write it as --reply ROW:{key}=JSON")
        if label not in shown:
            help = f"choose from {listed(shown)}" if shown else "repeat the command without it to see what waits"
            raise error(Kind.USAGE, f"the last command showed no row {label} that takes a reply", None, help)
        by_row.setdefault(shown[label], {})[call] = reply
    return by_row
