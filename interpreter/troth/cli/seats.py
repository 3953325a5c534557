import sys
from collections.abc import Iterator
from contextlib import suppress

import click
from msgspec.structs import asdict

from ..ir.errors import TrothError
from ..linker.catalog import Catalog
from ..linker.names import outline
from ..linker.plan import SeatTarget
from ..linker.project import Project
from ..reports.text import bold, one_line, table
from ..seats.health import Needs, seat_health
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
    project = configure(model=model)
    tools = set(_tool_seats(project)) if ping else ()
    needs = Needs(privacy=project.privacy, prices=project.limits.cost is not None, tools=tools)
    found = foreground(seat_health(project.seats, needs, ping=ping))
    if as_json:
        print_json([asdict(seat) for seat in found])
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


def _tool_seats(project: Project) -> Iterator[str]:
    """Those that the project's documents bind to tool slots."""
    catalog = Catalog(project.paths, project.contracts)
    for path in catalog.names(str(project.root / "troth.yaml")).values():
        with suppress(TrothError):  # Other commands report what is no composite, or is at fault.
            target = outline(catalog, project.seats, path)
            for slot in (slot for slot in target.composite.slots.values() if slot.tool):
                yield from (project.seats[name].name for name in slot.default or () if name in project.seats)
                yield from (one.spec.name for one in target.slots.get(slot.name, ()) if isinstance(one, SeatTarget))
