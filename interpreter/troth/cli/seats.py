import sys

import click

from ..reports.text import bold, one_line, table
from ..seats.health import seat_health
from . import options
from .output import print_json, say
from .session import foreground
from .setup import configure


@click.command()
@click.option("--ping", is_flag=True, help="Make one small call to each seat. Commands and functions are run.")
@options.model
@options.as_json
def command(ping: bool, model: str | None, as_json: bool) -> None:
    """Show each seat in troth.yaml, its model, and whether its key is set."""
    found = foreground(seat_health(configure(model=model).seats, ping=ping))
    if as_json:
        print_json([vars(seat) for seat in found])
    elif not found:
        say("No seat is defined. Add some to troth.yaml:\n\n  seats:\n    default: anthropic:claude-sonnet-5")
    else:
        rows = [
            [
                bold(one_line(seat.name)),
                one_line(seat.model),
                seat.key,
                click.style(one_line(seat.status), fg="green" if seat.ok else "red"),
            ]
            for seat in found
        ]
        click.echo(table([list(map(bold, ("Seat", "Model", "Key", "Status"))), *rows]))
    sys.exit(3 if ping and not all(seat.ok for seat in found) else 0)
