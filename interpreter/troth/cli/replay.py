import click

from . import options


@click.command(short_help="Reproduce a run from its journal alone.")
@click.argument("run")
@options.as_json
def command(run: str, as_json: bool) -> None:
    """Run the documents recorded in RUN on its recorded replies, checking every clause again.

    RUN is an id, a journal's path, or `last`. No project, key or network is needed.
    """
    from ..ir.diagnostics import TrothError
    from ..journal.files import find_journal, read_journal
    from ..linker.project import project_root
    from ..runtime.execution import refused
    from ..runtime.resuming import replay
    from .session import conclude, foreground

    try:
        outcome = foreground(replay(read_journal(find_journal(project_root(), run))))
    except TrothError as fault:
        outcome = refused(fault)
    conclude(outcome, None, as_json=as_json)
