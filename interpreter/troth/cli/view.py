from pathlib import Path

import click

from ..journal.files import read_journal
from ..reports.run_page import run_page
from .destinations import require_writable
from .output import write_file
from .recorded import find_run


@click.command()
@click.argument("run", default="last")
@click.option("--out", type=click.Path(), metavar="FILE", help="Where to write it (default: beside the journal).")
def command(run: str, out: str | None) -> None:
    """Write RUN (an id, a journal's path, `last`, or a batch's OUT#ROW) as one page, and print its path."""
    journal = find_run(run)
    page = Path(out) if out else journal.with_suffix(".html")
    require_writable({"page": [str(page)]}, [str(journal)])
    write_file(page, run_page(read_journal(journal)), private=True)
    click.echo(page)
