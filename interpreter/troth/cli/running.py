"""The work of `troth run`."""

import sys
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NoReturn

import click

from ..ir.codes import Kind
from ..ir.diagnostics import Diagnostic, TrothError
from ..ir.outcomes import Run
from ..ir.source import Code
from ..journal.files import create_journal, runs_folder
from ..journal.writer import Journal
from ..reports.terminal import render_diagnostics
from ..runtime.execution import Execution, execute, refused
from ..runtime.host import open_host
from ..runtime.job import Job
from ..seats.placeholder import Placeholder
from .output import EXIT_STATUS, print_json, say
from .session import conclude, foreground, watch
from .setup import configure, outline, read_input, read_script, require_contracts_applied

_EXPECTATION_FALSE = 4


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    name: str
    input_file: str | None
    settings: tuple[str, ...]
    model: str | None
    script: str | None
    contracts: tuple[str, ...]
    limits: tuple[str, ...]
    expect: tuple[str, ...]
    dry_run: bool
    journal: str | None
    no_journal: bool
    as_json: bool


def run(options: RunOptions) -> NoReturn:
    try:
        outcome, execution, journal = foreground(_run(options))
    except TrothError as fault:
        conclude(refused(fault), None, as_json=options.as_json)
    if options.dry_run:
        _conclude_dry_run(outcome, execution, options.as_json)
    unmet = tuple(
        Diagnostic(Kind.EXPECTATION, answer.why_not[0], code.span, notes=tuple(answer.why_not[1:]))
        for code, answer in zip(execution.job.questions, execution.answers, strict=False)
        if answer.why_not
    )
    outcome = replace(outcome, diagnostics=unmet + outcome.diagnostics)
    conclude(outcome, journal, as_json=options.as_json, status=_EXPECTATION_FALSE if unmet else None)


async def _run(options: RunOptions) -> tuple[Run, Execution, Path | None]:
    project = configure(model=options.model, contracts=options.contracts, limits=options.limits)
    async with open_host(project) as host:
        job = Job(
            target=options.name,
            input=read_input(outline(host.catalog, project, options.name), options.input_file, options.settings),
            stand_in=Placeholder(items=1) if options.dry_run else read_script(options.script),
            questions=tuple(Code.standalone("--expect", text) for text in options.expect),
        )
        execution = Execution(host, job)
        await execution.prepare()
        require_contracts_applied(execution, options.contracts)
        if options.dry_run:
            outcome = await execution.run(Journal())
            if outcome.status != "ok":  # Perhaps because a made-up item of a list names nothing real.
                plainer = await execute(host, replace(job, stand_in=Placeholder(items=0)))
                outcome, execution = plainer if plainer[0].status == "ok" else (outcome, execution)
            return outcome, execution, None
        path = (
            None if options.no_journal else Path(options.journal or runs_folder(project.root) / f"{execution.id}.jsonl")
        )
        with create_journal(path) if path else nullcontext(Journal()) as journal:
            return await watch(execution, journal), execution, path


def _conclude_dry_run(outcome: Run, execution: Execution, as_json: bool) -> NoReturn:
    """Placeholders prove nothing about a result, so one that does not satisfy the loop is no failure."""
    from ..reports.forecast import forecast_json, forecast_text
    from ..testing.dry_run import forecast

    found = forecast(execution)
    cause = outcome.diagnostics[0].kind if outcome.status != "ok" else None
    excused = cause in (Kind.ENSURES, Kind.LOOP, Kind.REPLY_SHAPE, Kind.JUDGE) and bool(found.calls)
    if as_json:
        clauses = tuple(
            replace(c, outcome="unchecked", evidence=("dry run",)) if excused or c.outcome != "broken" else c
            for c in outcome.clauses
        )
        shown = Run(
            id=outcome.id, status="ok" if excused else outcome.status, clauses=clauses, diagnostics=outcome.diagnostics
        )
        print_json(shown.to_json() | {"dry_run": forecast_json(found)})
    elif found.calls or cause is None:
        click.echo("\n".join(forecast_text(found)))
    if excused:
        say("\nThe placeholder replies ended the run here; real ones may take it further.")
    if outcome.diagnostics:
        say("\n" + render_diagnostics(outcome.diagnostics))
    sys.exit(0 if excused else EXIT_STATUS[outcome.status])
