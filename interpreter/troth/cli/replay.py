import click

from ..engine.engine import open_engine
from ..engine.handle import Ending, refused
from ..ir.errors import TrothError
from ..journal.files import read_journal
from ..journal.history import History
from ..linker.project import Project
from . import options
from .recorded import find_run
from .session import conclude, foreground


@click.command()
@click.argument("run")
@options.as_json
def command(run: str, as_json: bool) -> None:
    """Run the documents recorded in RUN on its recorded replies, checking every clause again.

    RUN is an id, a journal's path, `last`, or a batch's OUT#ROW. No project, key or network is needed.
    """
    try:
        ending = foreground(_replay(read_journal(find_run(run))))
    except TrothError as fault:
        ending = Ending(refused(fault))
    conclude(ending, None, as_json=as_json)


async def _replay(history: History) -> Ending:
    async with open_engine(Project(), alone=True) as engine:
        return await engine.replay(history)
