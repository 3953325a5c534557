from typing import Any

import click

from . import options

_SHARE = click.FloatRange(0, 100)


@click.command(short_help="Run offline cases, and mutate loops against them.")
@click.argument("paths", nargs=-1, type=click.Path())
@click.option("--mutate", is_flag=True, help="Break each loop, and report what notices.")
@click.option(
    "--min-score", type=_SHARE, metavar="SHARE", help="Fail unless this share of mutants is caught (0.9 or 90)."
)
@click.option("--min-clause-score", type=_SHARE, metavar="SHARE", help="Fail unless a clause catches this share.")
@options.junit
def command(**given: Any) -> None:
    """Run the *.test.yaml files at or under PATHS (default: the working directory).

    Replies are scripted, so this tests documents and not models, and spends nothing.
    """
    from .testing import test

    test(**given)
