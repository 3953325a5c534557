from typing import Any

import click

from . import options


@click.command(short_help="Measure a composite on a data set, and gate on it.")
@click.argument("file", type=click.Path())
@click.option("--rows", type=click.Path(), metavar="FILE", help="Use these rows instead of the file's own.")
@options.running
@click.option("--compare", metavar="SEAT", help="Also run with this default seat, and compare row by row.")
@click.option("--baseline", type=click.Path(), metavar="FILE", help="Compare row by row with an earlier --out.")
@click.option("--out", type=click.Path(), metavar="FILE", help="Also write the report as JSON.")
@click.option("--html", type=click.Path(), metavar="FILE", help="Also write a page with plots.")
@options.junit
@options.as_json
@options.many_runs
def command(**given: Any) -> None:
    """Run the eval in FILE (NAME.eval.yaml), report its rates, and exit 1 below a threshold."""
    if given["compare"] and given["baseline"]:
        raise click.UsageError("--compare and --baseline cannot go together.")
    from .evaluating import EvalOptions, evaluate

    evaluate(EvalOptions(**given))
