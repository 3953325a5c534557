"""The work of `troth eval`."""

import json
import os
import shutil
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NoReturn

import click

from ..batch.driver import Tally
from ..batch.evals import Eval, Scorecard, compare, read_baseline, read_eval
from ..batch.ledger import open_ledger
from ..batch.rows import Rows
from ..ir.codes import Kind
from ..ir.diagnostics import error
from ..ir.located import Located
from ..ir.values import Json, digest
from ..journal.files import private_folder
from ..linker.inputs import overlaid
from ..reports.evaluation import SCRIPTED, eval_text, eval_verdicts
from ..reports.junit import junit
from ..reports.terminal import render_diagnostics
from ..runtime.execution import Execution
from ..runtime.host import Host, open_host
from ..runtime.job import Job
from .batching import BatchOptions, count_rows, drive, preflight
from .output import print_json, say, write_file
from .session import foreground
from .setup import configure, outline, read_script, read_setting


@dataclass(frozen=True, kw_only=True)
class EvalOptions(BatchOptions):
    file: str
    rows: str | None
    compare: str | None
    baseline: str | None
    out: str | None
    html: str | None
    junit: str | None
    as_json: bool


def evaluate(options: EvalOptions) -> NoReturn:
    spec = read_eval(options.file)
    baseline = read_baseline(options.baseline) if options.baseline else None
    reports, folders, stopped = foreground(_evaluate(spec, options))
    report, other = reports[0], baseline or (reports[1] if options.compare else None)
    against = options.baseline or options.compare or ""
    report["comparison"] = compare(report, other, against) if other and not stopped else None
    report |= {"passed": report["passed"] and not stopped, "complete": not stopped}
    if options.as_json:
        print_json(report)
    else:
        click.echo("\n".join(eval_text(report)))
    _write(report, options)
    if stopped:
        sys.exit(3)
    for folder in folders:  # The next eval takes new samples.
        shutil.rmtree(folder)
    sys.exit(0 if report["passed"] else 1)


async def _evaluate(spec: Eval, options: EvalOptions) -> tuple[list[Json], list[Path], bool]:
    project = configure(model=options.model, contracts=options.contracts, limits=options.limits)
    path = options.rows or spec.rows
    if path is None:
        raise error(Kind.USAGE, "this eval names no rows", spec.written.span, "give them with --rows FILE")
    subject = spec.written.get("subject")
    job = Job(
        target=subject.value,
        beside=spec.path,
        input=Located({}),
        stand_in=read_script(options.script),
        questions=spec.questions,
    )
    async with open_host(project) as host:
        host.catalog.open(subject.value, spec.path, subject.span)
        target = outline(host.catalog, project, subject.value, spec.path)
        shared = overlaid(spec.written.get("set"), [read_setting(target, option) for option in options.settings])
        rows = Rows(path, target, shared, [spec.label_column] if spec.label_column else [])
        hosts = [host, *([replace(host, project=configure(project, model=options.compare))] if options.compare else [])]
        total = count_rows(rows) * spec.repeats
        for side in hosts:
            prepared = await preflight(side, job, rows, options)
        if options.compare and prepared and not options.temporal:
            _require_used(prepared, hosts[1].project.seats["default"].name)
        private_folder(project.root / ".troth")
        name = digest(f"{os.path.abspath(spec.path)} {os.path.abspath(path)} {options.model}")
        folders = [project.root / ".troth" / "evals" / f"{name}-{side}" for side in range(len(hosts))]
        tallies = [Tally(total) for _ in hosts]
        reports = [
            await _measure(spec, job, rows, side, folder, tally, replace(options, model=model))
            for side, folder, tally, model in zip(
                hosts, folders, tallies, (options.model, options.compare), strict=False
            )
        ]
    if stopped := next((tally.stopped_by for tally in tallies if tally.stopped_by), None):
        say(render_diagnostics(stopped.diagnostics) + "\n")
    return reports, folders, stopped is not None


def _require_used(prepared: Execution, seat: str) -> None:
    if seat not in prepared.context.seats:
        message = f"--compare replaces the default seat, which `{prepared.plan.target.name}` does not use here"
        help = (
            "leave a slot unbound, or save one run with --out and compare another with --baseline and --set SLOT=SEAT"
        )
        raise error(Kind.USAGE, message, None, help)


async def _measure(
    spec: Eval, job: Job, rows: Rows, host: Host, folder: Path, tally: Tally, options: EvalOptions
) -> Json:
    card = Scorecard(spec, rows)
    with open_ledger(folder) as ledger:
        if options.fresh:
            ledger.reset()
        await drive(host, job, ledger, card.runs(), tally, options, card.add)
    return card.report() | {"scripted": options.script is not None}


def _write(report: Json, options: EvalOptions) -> None:
    if options.out:
        write_file(options.out, json.dumps(report, indent=2) + "\n")
    if options.junit:
        write_file(options.junit, junit(eval_verdicts(report)))
    if options.html:
        from ..reports.html import render_page

        write_file(options.html, render_page("eval.html", report=report, scripted=SCRIPTED))
