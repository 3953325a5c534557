import click

from ..batch.temporal import require_sdk
from . import options
from .output import say
from .session import foreground
from .setup import configure


@click.command()
@click.option("--temporal", required=True, metavar="ADDRESS", help="HOST:PORT[/NAMESPACE[/TASK_QUEUE]]")
@options.concurrency
@options.model
def command(temporal: str, concurrency: int, model: str | None) -> None:
    """Run the rows that `batch --temporal` and `eval --temporal` submit, with this project's seats and keys."""
    require_sdk()
    from ..batch.temporal_worker import serve

    foreground(serve(temporal, configure(model=model), concurrency, say))
