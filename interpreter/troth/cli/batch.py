import sys
from typing import Unpack

import click

from ..batch.batches import Batch
from ..batch.driver import Tally
from ..batch.rows import Rows
from ..engine.engine import open_engine
from ..engine.program import Job
from ..engine.redaction import redacting
from ..ir.diagnostics import Kind, Status
from ..ir.errors import TrothError, error
from ..ir.source import Located
from ..linker.names import outline
from ..reports.terminal import render_diagnostics, usage_line
from ..reports.text import dim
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
    "--out", required=True, type=click.Path(), metavar="FILE", help="JSON Lines, or CSV or TSV if it ends so."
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
    **many: Unpack[options.ManyRuns],
) -> None:
    """Run NAME once for each of ROWS (JSON Lines, CSV or TSV), and write the results in the same order.

    The same command again does only the rows that are unfinished, failed or changed. A row that has called a tool
    is continued, and never begun again without --fresh.
    """
    require_writable({"rows": [out]}, [rows, script, *contracts, *files_set(settings)])
    project = configure(model=model, contracts=contracts, limits=limits)
    budget = Budget(project.limits)

    async def run() -> Tally:
        async with open_engine(project) as engine:
            target = outline(engine.catalog, project.seats, name)
            table = Rows(rows, target, read_input(target, None, settings))
            batch = Batch(
                engine=engine,
                job=Job(target=name, input=Located({}), stand_in=read_script(script), required_sidecars=contracts),
                budget=budget,
                observer=Commentary(),
                model=model,
                replies=read_replies(replies),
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
    if tally.stopped_by:
        say(render_diagnostics(tally.stopped_by.diagnostics) + "\n")
    reused = f" ({tally.reused:,} done earlier)" if tally.reused else ""
    counts = ", ".join(f"{count:,} {status}" for status, count in tally.statuses.items())
    say(f"{dim('rows ')}  {counts}{reused}, in {out}")
    say(f"{dim('usage')}  {usage_line(tally.usage)}")
    sys.exit(EXIT_STATUS[_status(tally)])


def _status(tally: Tally) -> Status:
    """`invalid` says that nothing was sent."""
    if tally.statuses["invalid"] == tally.total and not tally.usage.calls:
        return "invalid"
    if tally.statuses["ok"] + tally.statuses["waiting"] == tally.total:
        return "waiting" if tally.statuses["waiting"] else "ok"
    return "broken" if tally.statuses["broken"] else "failed"
