from pathlib import Path

import click

from ..ir.diagnostics import Kind
from ..ir.errors import error
from ..journal.files import read_journal
from ..reports.diff import diff_text
from .recorded import find_run, find_takes


@click.command()
@click.argument("run", default="last")
@click.argument("other", required=False)
def command(run: str, other: str | None) -> None:
    """Show which requests, replies, clause outcomes and results differ from RUN to OTHER, and what each cost.

    Each is an id, a journal's path, `last`, or a batch's OUT#ROW. One alone is compared with the run that it reused,
    or with its row's run before.
    """
    if other is not None:
        old, new = read_journal(find_run(run)), read_journal(find_run(other))
    else:
        path, before = find_takes(run)
        new = read_journal(path)
        if not (earlier := before or new.started.reuses) or not Path(earlier).exists():
            raise error(
                Kind.USAGE, f"`{run}` reused no run to compare it with", None, "name both; `troth runs` lists them"
            )
        old = read_journal(earlier)
    for section in diff_text(old, new):
        click.echo(section)
