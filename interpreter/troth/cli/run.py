import sys
from pathlib import Path
from typing import NoReturn

import click

from ..engine.engine import Engine, open_engine
from ..engine.handle import Ending, refused
from ..engine.program import Job
from ..engine.recorded import reusing
from ..engine.redaction import redacting
from ..ir.errors import TrothError
from ..journal.files import create_journal, new_run_id, runs_folder
from ..linker.names import outline
from ..linker.project import Project
from ..reports.forecast import forecast_json, forecast_text
from ..reports.terminal import render_diagnostics
from ..testing.dry_run import DryRun, dry_run
from . import options
from .destinations import files_set, require_writable
from .output import EXIT_STATUS, print_json, say
from .people import attend
from .post_run import PostRun
from .recorded import find_run
from .session import conclude, foreground
from .setup import configure, read_input, read_script


@click.command()
@options.name
@click.option(
    "--input", "input_file", type=click.Path(allow_dash=True), metavar="FILE", help="YAML or JSON; - is standard input."
)
@options.running
@options.expect
@click.option("--dry-run", "dry", is_flag=True, help="Send nothing: show the prompts and estimate the cost.")
@click.option("--reuse", metavar="RUN", help="Buy only the replies that this run did not get: an id, a path or `last`.")
@click.option("--journal", type=click.Path(), metavar="FILE", help="Write the journal here, not in .troth/runs/.")
@click.option("--no-journal", is_flag=True, help="Write no journal.")
@options.report_files("--report", "Also write the composite's Report")
@options.as_json
def command(
    name: str,
    input_file: str | None,
    settings: tuple[str, ...],
    model: str | None,
    script: str | None,
    contracts: tuple[str, ...],
    limits: tuple[str, ...],
    expect: tuple[str, ...],
    dry: bool,
    reuse: str | None,
    journal: str | None,
    no_journal: bool,
    reports: tuple[str, ...],
    as_json: bool,
) -> None:
    """Run the composite or program NAME, which may also be a path.

    The result goes to standard output; progress, clause outcomes and errors go to standard error.
    """
    options.refuse_together("--journal", journal, {"--no-journal": no_journal})
    options.refuse_together(
        "--dry-run", dry, {"--script": script, "--journal": journal, "--expect": expect, "--report": reports}
    )
    options.refuse_together("--reuse", reuse, {"--script": script})
    id, post_run = new_run_id(), PostRun(expect, reports)

    def job_for(engine: Engine) -> Job:
        target = outline(engine.catalog, engine.project.seats, name)
        with redacting(engine.project.privacy):
            given = read_input(target, input_file, settings)
        job = Job(
            target=name,
            input=given,
            stand_in=read_script(script),
            questions=post_run.questions,
            required_sidecars=contracts,
        )
        return job if reuse is None else reusing(job, find_run(reuse))

    async def rehearse(project: Project) -> DryRun:
        async with open_engine(project, alone=True) as engine:
            return await dry_run(engine, job_for(engine))

    async def run(project: Project, path: Path | None) -> Ending:
        async with open_engine(project, alone=True) as engine:
            handle = engine.start(job_for(engine), create_journal(path) if path else None, id)
            ending = await attend(engine, handle, path)
            await post_run.report(engine, ending)
            return ending

    try:
        require_writable({"report": reports}, [input_file, script, journal, *contracts, *files_set(settings)])
        project = configure(model=model, contracts=contracts, limits=limits)
        if dry:
            conclude_dry_run(foreground(rehearse(project)), as_json)
        path = None if no_journal else Path(journal or runs_folder(project.root) / f"{id}.jsonl")
        ending = foreground(run(project, path))
    except TrothError as fault:
        conclude(Ending(refused(fault)), None, as_json=as_json)
    post_run.conclude(ending, path, project.privacy, as_json=as_json)


def conclude_dry_run(dry: DryRun, as_json: bool) -> NoReturn:
    if dry.forecast is None:
        conclude(Ending(dry.run), None, as_json=as_json)
    if as_json:
        print_json(dry.outcome.to_json() | {"dry_run": forecast_json(dry.forecast)})
    elif dry.forecast.calls or dry.run.status == "ok":
        click.echo("\n".join(forecast_text(dry.forecast)))
    if dry.excused:
        say("\nThe placeholder replies ended the run here; real ones may take it further.")
    if dry.run.diagnostics:
        say("\n" + render_diagnostics(dry.run.diagnostics))
    sys.exit(EXIT_STATUS[dry.outcome.status])
