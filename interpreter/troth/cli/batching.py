"""The work of `troth batch`, and what `troth eval` shares with it."""

import asyncio
import os
import sys
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from ..batch.driver import Driver, Tally
from ..batch.executor import Executor, LocalExecutor
from ..batch.ledger import Ledger, open_ledger
from ..batch.output import open_output
from ..batch.rows import Row, Rows
from ..ir.codes import Kind
from ..ir.diagnostics import TrothError, counted, error, listed
from ..ir.located import Located
from ..ir.values import Json
from ..linker.inputs import unknown_inputs
from ..linker.planner import Faults
from ..reports.terminal import render_diagnostics, usage_line
from ..reports.text import dim, duration, money, one_line
from ..runtime.execution import Execution
from ..runtime.host import Host, open_host
from ..runtime.job import Job
from .output import EXIT_STATUS, say
from .session import foreground, warn_of_small_model
from .setup import configure, outline, read_input, read_script, require_contracts_applied

_PROGRESS_SECONDS = 10
_FAILURES_SHOWN = 5


@dataclass(frozen=True, kw_only=True)
class BatchOptions:
    settings: tuple[str, ...]
    model: str | None
    script: str | None
    contracts: tuple[str, ...]
    limits: tuple[str, ...]
    concurrency: int
    temporal: str | None
    fresh: bool
    retry_unknown: bool


def batch(name: str, rows: str, out: str, options: BatchOptions) -> NoReturn:
    try:
        tally = foreground(_batch(name, rows, out, options))
    except TrothError as fault:
        if fault.cause.kind is Kind.CANCELLED:
            raise error(
                Kind.CANCELLED, "the batch was interrupted", None, "the same command goes on from here"
            ) from None
        raise
    if tally.stopped_by:
        say(render_diagnostics(tally.stopped_by.diagnostics) + "\n")
    reused = f" ({tally.reused:,} done earlier)" if tally.reused else ""
    counts = ", ".join(f"{count:,} {status}" for status, count in tally.statuses.items())
    say(f"{dim('rows ')}  {counts}{reused}, in {out}")
    say(f"{dim('usage')}  {usage_line(tally.usage)}")
    # 2 would say that nothing was sent.
    worst = "broken" if tally.statuses["broken"] else "ok" if tally.statuses["ok"] == tally.total else "failed"
    sys.exit(EXIT_STATUS["invalid" if tally.statuses["invalid"] == tally.total and not tally.usage.calls else worst])


async def _batch(name: str, path: str, out: str, options: BatchOptions) -> Tally:
    if os.path.exists(out) and os.path.exists(path) and os.path.samefile(out, path):
        raise error(Kind.USAGE, "--out would overwrite the rows", None, "give another file")
    if os.path.exists(out) and (not os.path.isfile(out) or os.path.abspath(out).startswith("/dev/")):
        raise error(Kind.USAGE, f"{out} is not a plain file", None, "give --out a file; its state is kept beside it")
    project = configure(model=options.model, contracts=options.contracts, limits=options.limits)
    async with open_host(project) as host:
        target = outline(host.catalog, project, name)
        rows = Rows(path, target, read_input(target, None, options.settings))
        job = Job(target=name, input=Located({}), stand_in=read_script(options.script))
        tally = Tally(count_rows(rows))
        await preflight(host, job, rows, options)
        with open_ledger(Path(f"{out}.state")) as ledger:
            _claim(out, ledger, options.fresh)
            with open_output(out, list(rows.carried)) as write:
                await drive(host, job, ledger, rows, tally, options, _reporting(write))
            ledger.note("complete", tally.statuses["ok"] == tally.total)
    return tally


def _claim(out: str, ledger: Ledger, fresh: bool) -> None:
    """Results are never overwritten unless the ledger can write them again."""
    written = os.path.isfile(out) and os.path.getsize(out) > 0
    if written and not fresh and ledger.fact("complete") is None:
        raise error(
            Kind.USAGE,
            f"{out} exists, and {ledger.folder} has no record of it",
            None,
            "give another file, or --fresh to overwrite it",
        )
    if fresh or (ledger.fact("complete") and not os.path.exists(out)):
        ledger.reset()
    ledger.note("complete", False)


def _reporting(write: Callable[[Json], None]) -> Callable[[Json], None]:
    shown: set[str] = set()

    def emit(line: Json) -> None:
        write(line)
        if (
            line["status"] != "ok"
            and len(shown) < _FAILURES_SHOWN
            and (found := line["diagnostics"][0])["message"] not in shown
        ):
            shown.add(found["message"])
            say(one_line(f"row {line['row']} {line['status']}: {found['code']} {found['message']}"))

    return emit


def count_rows(rows: Rows) -> int:
    Faults(unknown_inputs(rows.target, rows.shared.entries())).raise_any()
    total = rows.survey()
    if rows.carried:
        say(dim(one_line(f"Carried along, since they are no input: {listed(rows.carried)}")))
    return total


async def preflight(host: Host, job: Job, rows: Rows, options: BatchOptions) -> Execution | None:
    """Refuse what would fail every row, by preparing the first one that is not at fault itself."""
    for row in (row for row in rows if not row.fault):
        execution = Execution(host, job.given(row.input), remote_seats=bool(options.temporal))
        try:
            await execution.prepare()
        except TrothError as fault:
            cause = fault.cause
            names_seats = cause.kind in (Kind.NO_SEAT, Kind.PIN) and row.own.keys() & rows.target.composite.slots.keys()
            if cause.file == rows.path or (cause.kind is Kind.INPUT and cause.file != "--set") or names_seats:
                continue
            raise
        require_contracts_applied(execution, options.contracts)
        warn_of_small_model(execution)
        return execution
    return None


async def drive(
    host: Host,
    job: Job,
    ledger: Ledger,
    rows: Iterable[Row],
    tally: Tally,
    options: BatchOptions,
    emit: Callable[[Json], None],
) -> None:
    async with AsyncExitStack() as stack:
        executor: Executor = LocalExecutor(ledger.folder / "rows")
        if options.temporal:
            from ..batch.temporal import require_sdk

            require_sdk()
            from ..batch.temporal_executor import connect_executor

            executor = await connect_executor(options.temporal, options.model, host.budget, options.concurrency, say)
        await stack.enter_async_context(_progress(tally))
        await Driver(host, job, ledger, executor, tally, emit, retry_unknown=options.retry_unknown).run(
            rows, options.concurrency
        )
    if tally.changed:
        say(f"{counted(tally.changed, 'row')} ran again, since the documents or seats have changed.")


def _progress_line(tally: Tally) -> str:
    done, left = tally.statuses.total(), tally.seconds_left
    parts = [f"{done:,}/{tally.total:,} runs", counted(tally.usage.calls, "call"), money(tally.usage.cost)]
    parts += [f"{done - tally.statuses['ok']:,} not ok"] if done > tally.statuses["ok"] else []
    return " · ".join(parts + ([f"{duration(left)} left"] if left else []))


@asynccontextmanager
async def _progress(tally: Tally) -> AsyncIterator[None]:
    if sys.stderr.isatty():
        from ..reports.progress import bar, live

        async with live(lambda: bar(tally.statuses.total(), tally.total, _progress_line(tally))):
            yield
        return

    async def log() -> None:
        while True:
            await asyncio.sleep(_PROGRESS_SECONDS)
            say(_progress_line(tally))

    task = asyncio.create_task(log())
    try:
        yield
    finally:
        task.cancel()
