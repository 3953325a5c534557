from typing import Any

import click

from . import options


@click.command(short_help="Run a composite on every row of a file.")
@options.name
@click.argument("rows", type=click.Path())
@click.option(
    "--out", required=True, type=click.Path(), metavar="FILE", help="JSON Lines, or CSV or TSV if it ends so."
)
@options.running
@options.many_runs
def command(**given: Any) -> None:
    """Run NAME once for each of ROWS (JSON Lines, CSV or TSV), and write the results in the same order.

    The same command again does only the rows that are unfinished, failed or changed.
    """
    from .batching import BatchOptions, batch

    batch(given.pop("name"), given.pop("rows"), given.pop("out"), BatchOptions(**given))
