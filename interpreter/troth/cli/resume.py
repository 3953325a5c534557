from typing import Any

import click

from . import options


@click.command(short_help="Finish a run without buying its replies again.")
@click.argument("run")
@options.limits
@options.model
@click.option("--retry-unknown", is_flag=True, help="Repeat command and function calls that were left unanswered.")
@click.option("--allow-changed-seats", is_flag=True, help="Keep the recorded replies of a seat that has changed.")
@options.as_json
def command(**given: Any) -> None:
    """Continue RUN: an id, a journal's path, or `last`.

    Documents and input come from the journal, and seats from this project.
    """
    from .resuming import resume

    resume(**given)
