"""Options that several commands share."""

from collections.abc import Callable
from typing import Any

import click


def _document_names(ctx: click.Context, parameter: click.Parameter, start: str) -> list[Any]:
    from click.shell_completion import CompletionItem

    from ..ir.diagnostics import TrothError
    from ..linker.catalog import Catalog
    from ..linker.project import find_project

    try:
        names = [name for name in Catalog(find_project().paths, ()).names() if name.startswith(start)]
    except TrothError:
        names = []
    return names or [CompletionItem(start, type="file")]


def _together(*options: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def apply(function: Any) -> Any:
        for option in reversed(options):
            function = option(function)
        return function

    return apply


name = click.argument("name", shell_complete=_document_names)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
settings = click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="KEY=VALUE",
    help="Set an input. Keys may be dotted; @FILE reads a file.",
)
contracts = click.option(
    "--contract", "contracts", multiple=True, type=click.Path(), metavar="FILE", help="Apply a sidecar."
)
model = click.option("--model", metavar="SEAT", help="The default seat: a name in troth.yaml, PROVIDER:MODEL or local.")
limits = click.option(
    "--limit",
    "limits",
    multiple=True,
    metavar="NAME=N",
    help="Set calls, tokens, cost, seconds, depth or step_seconds.",
)
script = click.option("--script", type=click.Path(), metavar="FILE", help="Answer every call from scripted replies.")
junit = click.option("--junit", type=click.Path(), metavar="FILE", help="Also write JUnit XML.")
running = _together(settings, model, script, contracts, limits)
many_runs = _together(
    click.option(
        "--concurrency", type=click.IntRange(1, 1000), default=32, show_default=True, help="Rows in progress at once."
    ),
    click.option("--temporal", metavar="ADDRESS", help="Run the rows on a Temporal cluster's workers."),
    click.option("--fresh", is_flag=True, help="Forget the rows that an earlier command finished."),
    click.option("--retry-unknown", is_flag=True, help="Repeat command and function calls that were left unanswered."),
)
