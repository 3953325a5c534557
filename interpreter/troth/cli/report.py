from collections.abc import Sequence

import click

from ..engine.engine import Engine, open_engine
from ..engine.redaction import redacting
from ..journal.files import read_journal
from ..journal.history import History
from ..linker.project import find_project
from . import options
from .destinations import require_writable
from .output import write_file
from .recorded import find_run
from .session import foreground


@click.command()
@click.argument("run", default="last")
@options.report_files("--out", "Where to write it", required=True)
def command(run: str, reports: tuple[str, ...]) -> None:
    """Write the result of RUN (an id, a journal's path, `last`, or OUT#ROW) as its composite's Report lays it out."""
    require_writable({"report": reports}, [])
    project = find_project()
    history = read_journal(find_run(run))

    async def write() -> None:
        async with open_engine(project, alone=True) as engine:
            await write_reports(engine, history, reports)

    foreground(write())


async def write_reports(engine: Engine, history: History, paths: Sequence[str]) -> None:
    from ..reports.result_report import report_page, report_table  # `troth run` seldom needs Jinja.

    with redacting(engine.project.privacy):
        sections = await engine.report(history)
    for path in paths:
        text = report_table(sections) if path.lower().endswith(".csv") else report_page(sections, history)
        write_file(path, text, private=True)
