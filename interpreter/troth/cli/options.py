"""Options that several commands share."""

from collections.abc import Callable, Mapping
from typing import TypedDict, TypeVar

import click
from click.shell_completion import CompletionItem

from ..ir.errors import TrothError
from ..linker.catalog import Catalog
from ..linker.project import find_project

F = TypeVar("F", bound=Callable[..., object])


def refuse_together(flag: str, value: object, others: Mapping[str, object]) -> None:
    for other, given in others.items():
        if value and given:
            raise click.UsageError(f"{flag} and {other} cannot go together.")


def _document_names(ctx: click.Context, parameter: click.Parameter, start: str) -> list[CompletionItem]:
    try:
        names = [name for name in Catalog(find_project().paths, ()).names() if name.startswith(start)]
    except TrothError:
        names = []
    return list(map(CompletionItem, names)) or [CompletionItem(start, type="file")]


name = click.argument("name", shell_complete=_document_names)
expect = click.option("--expect", multiple=True, metavar="EXPR", help="Exit 4 unless this check is true of the run.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
_settings = click.option(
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
_script = click.option("--script", type=click.Path(), metavar="FILE", help="Answer every call from scripted replies.")
junit = click.option("--junit", type=click.Path(), metavar="FILE", help="Also write JUnit XML.")
retry_unknown = click.option(
    "--retry-unknown", is_flag=True, help="Repeat tool, command and function calls that were left unanswered."
)
concurrency = click.option(
    "--concurrency", type=click.IntRange(1, 1000), default=32, show_default=True, help="Rows in progress at once."
)
_temporal = click.option("--temporal", metavar="ADDRESS", help="Run the rows on a Temporal cluster's workers.")
_fresh = click.option("--fresh", is_flag=True, help="Forget what earlier commands did, tool calls included.")
_key = click.option("--key", metavar="COLUMN", help="Know each row by this column, whatever is edited in it.")
_dry = click.option(
    "--dry-run", "dry", is_flag=True, help="Send nothing: count the calls reused and bought, and their cost."
)
_row_replies = click.option(
    "--reply",
    "replies",
    multiple=True,
    metavar="ROW:CALL=JSON",
    help="Answer a call that waits for a person, as the last command showed it.",
)


def report_files(flag: str, help: str, *, required: bool = False) -> Callable[[F], F]:
    def checked(ctx: click.Context, parameter: click.Parameter, paths: tuple[str, ...]) -> tuple[str, ...]:
        for path in paths:
            if not path.lower().endswith((".html", ".csv")):
                raise click.BadParameter(f"{path} must end in .html or .csv.")
        return paths

    help = f"{help}: a page (.html) or a table (.csv). May be repeated."
    return click.option(flag, "reports", multiple=True, required=required, metavar="FILE", callback=checked, help=help)


class ManyRuns(TypedDict):
    """The options of `many_runs` that a batch takes as they are."""

    concurrency: int
    temporal: str | None
    fresh: bool
    retry_unknown: bool


def running(command: F) -> F:
    return _settings(model(_script(contracts(limits(command)))))


def many_runs(command: F) -> F:
    return _dry(_key(concurrency(_temporal(_fresh(retry_unknown(_row_replies(command)))))))
