from functools import partial
from pathlib import Path

import click

from ..engine.engine import open_engine
from ..engine.handle import Ending, refused
from ..engine.resuming import ResumeOptions
from ..ir.errors import TrothError
from ..journal.files import find_journal, new_run_id, reopen_journal
from ..linker.project import Project, find_project
from . import options
from .destinations import require_writable
from .people import attend, read_replies
from .post_run import PostRun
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
    """Continue RUN: an id, a journal's path, or `last`.

    Documents and input come from the journal, and seats from this project.
    """
    post_run = PostRun(expect, reports)

    async def resume(project: Project, path: Path) -> Ending:
        options = ResumeOptions(
            retry_unknown=retry_unknown, allow_changed_seats=allow_changed_seats, replies=read_replies(replies)
        )
        async with open_engine(project, alone=True) as engine:
            adjust = partial(configure, model=model, limits=limits)
            handle = engine.resume(reopen_journal(path), new_run_id(), options, adjust, questions=post_run.questions)
            ending = await attend(engine, handle, path)
            await post_run.report(engine, ending)
            return ending

    try:
        project = find_project()
        path = find_journal(project.root, run)
        require_writable({"report": reports}, [])
        ending = foreground(resume(project, path))
    except TrothError as fault:
        conclude(Ending(refused(fault)), None, as_json=as_json)
    post_run.conclude(ending, path, project.privacy, as_json=as_json)
