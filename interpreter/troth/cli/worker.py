import click

from . import options


@click.command(short_help="Serve batch and eval rows from a Temporal cluster.")
@click.option("--temporal", required=True, metavar="ADDRESS", help="HOST:PORT[/NAMESPACE[/TASK_QUEUE]]")
@click.option(
    "--concurrency", type=click.IntRange(1, 1000), default=32, show_default=True, help="Rows in progress at once."
)
@options.model
def command(temporal: str, concurrency: int, model: str | None) -> None:
    """Run the rows that `batch --temporal` and `eval --temporal` submit, with this project's seats and keys."""
    from ..batch.temporal import require_sdk

    require_sdk()
    from ..batch.temporal_worker import serve
    from .output import say
    from .session import foreground
    from .setup import configure

    foreground(serve(temporal, configure(model=model), concurrency, say))
