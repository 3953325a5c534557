import shlex
import sys
from collections.abc import Iterator
from typing import Unpack

import click

from ..batch.batches import Batch
from ..batch.bill import Bill
from ..batch.driver import Tally
from ..batch.rows import Rows, split_sheet
from ..engine.engine import open_engine
from ..engine.program import Job
from ..engine.redaction import redacting
from ..ir.diagnostics import Kind, Status
from ..ir.errors import TrothError, error
from ..ir.source import Located
from ..ir.wording import counted
from ..linker.names import outline
from ..reports.forecast import bill_text
from ..reports.terminal import clause_counts, render_diagnostics, usage_line
from ..reports.text import dim, first_few, inert
from ..runtime.budget import Budget
from . import options
from .destinations import files_set, require_writable
from .observer import Commentary
from .output import EXIT_STATUS, say, spending
from .people import read_replies
from .session import foreground
from .setup import configure, read_input, read_script


@click.command()
@options.name
@click.argument("rows", type=click.Path())
@click.option(
    "--out", required=True, type=click.Path(), metavar="FILE", help="JSON Lines, or .csv, .tsv or .xlsx if it ends so."
)
@options.running
@options.many_runs
def command(
    name: str,
    rows: str,
    out: str,
    settings: tuple[str, ...],
    model: str | None,
    script: str | None,
    contracts: tuple[str, ...],
    limits: tuple[str, ...],
    replies: tuple[str, ...],
    key: str | None,
    dry: bool,
    **many: Unpack[options.ManyRuns],
) -> None:
    """Run NAME once for each of ROWS (JSON Lines, CSV, TSV or .xlsx), and write the results in the same order.

    The same command again does only the rows that are unfinished, failed or changed, and buys only the replies to
    requests that have changed. A row that has had an effect is continued, and never begun again without --fresh.
    """
    options.refuse_together("--dry-run", dry, {"--script": script})
    require_writable({"rows": [out]}, [split_sheet(rows)[0], script, *contracts, *files_set(settings)])
    project = configure(model=model, contracts=contracts, limits=limits)
    budget, bill = Budget(project.limits), Bill() if dry else None

    async def run() -> Tally:
        async with open_engine(project) as engine:
            target = outline(engine.catalog, project.seats, name)
            table = Rows(rows, target, read_input(target, None, settings), key=key)
            batch = Batch(
                engine=engine,
                job=Job(target=name, input=Located({}), stand_in=read_script(script), required_sidecars=contracts),
                budget=budget,
                observer=Commentary(),
                model=model,
                replies=read_replies(replies),
                bill=bill,
                **many,
            )
            return await batch.to_file(table, out)

    try:
        with spending(budget), redacting(project.privacy):
            tally = foreground(run())
    except TrothError as fault:
        if fault.cause.kind is not Kind.CANCELLED:
            raise
        raise error(Kind.CANCELLED, "the batch was interrupted", None, "the same command goes on from here") from None
    if bill:
        return click.echo("\n".join(bill_text(bill, [tally], "rows")))
    if tally.stopped_by:
        say(render_diagnostics(tally.stopped_by.diagnostics) + "\n")
    for label, text in _summary(tally, out):
        say(f"{dim(label.ljust(7))}  {text}")
    sys.exit(EXIT_STATUS[_status(tally)])


def _summary(tally: Tally, out: str) -> Iterator[tuple[str, str]]:
    earlier = f" ({tally.earlier:,} done earlier)" if tally.earlier else ""
    counts = ", ".join(f"{count:,} {status}" for status, count in tally.statuses.items())
    yield "rows", f"{counts}{earlier}, in {inert(out)}"
    uncounted = f"; an earlier release kept none for {counted(tally.uncounted, 'row')}" if tally.uncounted else ""
    yield "clauses", clause_counts(tally.clauses) + uncounted
    yield "usage", usage_line(tally.usage)
    if numbers := sorted(tally.altered):
        row = inert(f"{shlex.quote(out)}#{numbers[0]}")
        yield (
            "changed",
            f"{counted(len(numbers), 'result')} (row {first_few(numbers)}); see how with `troth diff {row}`",
        )
    elif tally.changed and tally.statuses["ok"] == tally.total:
        yield "changed", "no result"


def _status(tally: Tally) -> Status:
    """`invalid` says that nothing was sent."""
    if tally.statuses["invalid"] == tally.total and not tally.usage.calls:
        return "invalid"
    if tally.statuses["ok"] + tally.statuses["waiting"] == tally.total:
        return "waiting" if tally.statuses["waiting"] else "ok"
    return "broken" if tally.statuses["broken"] else "failed"
