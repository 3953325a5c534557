import click

from ..ir.errors import TrothError
from ..journal.files import being_written, list_journals, read_journal
from ..linker.project import project_root
from ..reports.text import bold, duration, money, one_line, table
from . import options
from .output import print_json, say


@click.command()
@click.option("--count", type=click.IntRange(0), default=20, show_default=True, help="How many; 0 for all.")
@options.as_json
def command(count: int, as_json: bool) -> None:
    """List the runs in .troth/runs/, the latest first."""
    entries, rows = list[dict[str, object]](), list[list[str]]()
    for path in list_journals(project_root())[: count or None]:
        try:
            history = read_journal(path)
        except TrothError:
            entries.append({"run": path.stem, "status": "damaged", "journal": str(path)})
            rows.append([one_line(path.stem), "", "damaged", "", "", ""])
            continue
        status = history.ending.status if history.ending else "running" if being_written(path) else "unfinished"
        started, usage = history.started, history.usage
        entries.append(
            {
                "run": path.stem,
                "status": status,
                "journal": str(path),
                "name": started.name,
                "started": started.started,
                "usage": usage.to_json(),
            }
        )
        rows.append(
            [
                one_line(path.stem),
                one_line(started.name),
                status,
                f"{usage.calls:,}",
                money(usage),
                duration(history.clock),
            ]
        )
    if as_json:
        print_json(entries)
    elif rows:
        click.echo(table([list(map(bold, ("Run", "Name", "Status", "Calls", "Cost", "Time"))), *rows]))
    else:
        say("No run is recorded in .troth/runs yet. Dry runs and refused ones never are.")
