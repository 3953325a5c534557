from typing import Any

import click

from . import options


@click.command(short_help="Run a composite or a program.")
@options.name
@click.option(
    "--input", "input_file", type=click.Path(allow_dash=True), metavar="FILE", help="YAML or JSON; - is standard input."
)
@options.running
@click.option("--expect", multiple=True, metavar="EXPR", help="Exit 4 unless this check is true of the run.")
@click.option("--dry-run", is_flag=True, help="Send nothing: show the prompts and estimate the cost.")
@click.option("--journal", type=click.Path(), metavar="FILE", help="Write the journal here, not in .troth/runs/.")
@click.option("--no-journal", is_flag=True, help="Write no journal.")
@options.as_json
def command(**given: Any) -> None:
    """Run the composite or program NAME, which may also be a path.

    The result goes to standard output; progress, clause outcomes and errors go to standard error.
    """
    for first, second in (
        ("journal", "no_journal"),
        ("dry_run", "script"),
        ("dry_run", "journal"),
        ("dry_run", "expect"),
    ):
        if given[first] and given[second]:
            raise click.UsageError(f"--{first} and --{second} cannot go together.".replace("_", "-"))
    from ..sandbox.process import start_early

    start_early()
    from .running import RunOptions, run

    run(RunOptions(**given))
