from functools import partial
from pathlib import Path

import click

from ..batch.inbox import Inbox, journal_of, reopen_run
from ..engine.engine import open_engine
from ..engine.handle import Ending, refused
from ..engine.resuming import ResumeOptions, login
from ..ir.diagnostics import Kind
from ..ir.errors import TrothError, error
from ..journal.files import new_run_id
from ..linker.project import Project, find_project
from ..reports.inbox import in_brief
from . import options
from .destinations import require_writable
from .people import attend, read_replies
from .post_run import PostRun
from .recorded import find_run
from .session import conclude, foreground
from .setup import configure


@click.command()
@click.argument("run")
@click.option("--reply", "replies", multiple=True, metavar="CALL=JSON", help="Answer a call that waits for a person.")
@options.limits
@options.model
@options.retry_unknown
@click.option("--allow-changed-seats", is_flag=True, help="Keep the recorded replies of a seat that has changed.")
@options.expect
@options.report_files("--report", "Also write the composite's Report")
@options.as_json
def command(
    run: str,
    replies: tuple[str, ...],
    limits: tuple[str, ...],
    model: str | None,
    retry_unknown: bool,
    allow_changed_seats: bool,
    expect: tuple[str, ...],
    reports: tuple[str, ...],
    as_json: bool,
) -> None:
    """Continue RUN: an id, a journal's path, `last`, or a batch's row as OUT#ROW.

    Documents and input come from the journal, and seats from this project.
    """
    post_run = PostRun(expect, reports)

    async def resume(project: Project, path: Path) -> Ending:
        options = ResumeOptions(
            retry_unknown=retry_unknown,
            allow_changed_seats=allow_changed_seats,
            replies=read_replies(replies),
            by=login(),
        )
        async with open_engine(project, alone=True) as engine:
            adjust = partial(configure, model=model, limits=limits)
            handle = engine.resume(reopen_run(path), new_run_id(), options, adjust, questions=post_run.questions)
            ending = await attend(engine, handle, path)
            await post_run.report(engine, ending)
            return ending

    try:
        project = find_project()
        if run == "last" and replies:
            _refuse_several(project)
        path = _journal_of(run, project)
        require_writable({"report": reports}, [])
        ending = foreground(resume(project, path))
    except TrothError as fault:
        conclude(Ending(refused(fault)), None, as_json=as_json)
    post_run.conclude(ending, path, project.privacy, as_json=as_json)


def _journal_of(run: str, project: Project) -> Path:
    """A run that waits goes by its id wherever its journal is."""
    try:
        return find_run(run)
    except TrothError:
        if journal := journal_of(run, Inbox(project.root).questions()):
            return Path(journal)
        raise


def _refuse_several(project: Project) -> None:
    """A run may have begun to wait since the user last looked."""
    runs = {one["run"]: one for one in Inbox(project.root).questions()}
    if len(runs) > 1:
        listing = [f"{one['run']}: {in_brief(one)}" for one in list(runs.values())[-20:]]
        message = f"{len(runs):,} runs are waiting, so `last` may not be the one that you mean"
        raise error(Kind.USAGE, message, None, "give the run's id; `troth inbox` shows each question", *listing)
