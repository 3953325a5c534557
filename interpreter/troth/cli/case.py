import click

from ..documents.yaml_writer import as_yaml
from ..engine.engine import open_engine
from ..ir.values import Json
from ..journal.files import read_journal
from ..linker.project import find_project
from ..testing.recording import case_of
from .output import say
from .recorded import find_run
from .session import foreground


@click.command()
@click.argument("run", default="last")
def command(run: str) -> None:
    """Print RUN (an id, a journal's path, `last`, or a batch's OUT#ROW) as a test file. Save it as NAME.test.yaml.

    It has the run's input, its replies by slot and its outcome, and still passes when a prompt is reworded.
    """
    history, project = read_journal(find_run(run)), find_project()

    async def write() -> tuple[dict[str, Json], bool]:
        async with open_engine(project, alone=True) as engine:
            return await case_of(engine, history)

    tests, is_faithful = foreground(write())
    click.echo(as_yaml(tests), nl=False)
    if history.started.files:
        say("The case names the run's input files: put a copy of each beside it.")
    if not is_faithful:
        say("On a script, the run does not end as it did. See why with `troth test`, or use its journal as the case.")
