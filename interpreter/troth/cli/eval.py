import json
import os
import re
import sys
from typing import Unpack

import click

from ..batch.batches import Batch
from ..batch.bill import Bill
from ..batch.comparison import read_baseline
from ..batch.measuring import MOST_VARIANTS, Measurement, Variant, measure
from ..batch.report import Report
from ..batch.rows import Rows, split_sheet
from ..documents.evals import parse_eval
from ..documents.files import read_source
from ..engine.engine import Engine, open_engine
from ..engine.program import Job
from ..engine.redaction import redacting
from ..ir.diagnostics import Kind
from ..ir.errors import error
from ..ir.source import Located
from ..linker.files import files_read
from ..linker.names import outline
from ..linker.plan import CompositeTarget
from ..reports.eval_page import eval_page
from ..reports.evaluation import eval_markdown, eval_text, eval_verdicts
from ..reports.forecast import bill_json, bill_text
from ..reports.junit import junit as junit_xml
from ..reports.terminal import render_diagnostics
from ..reports.text import one_line
from ..runtime.budget import Budget
from . import options
from .destinations import files_set, require_writable
from .observer import Commentary
from .output import EXIT_STATUS, print_json, say, spending, write_file
from .people import read_replies
from .session import foreground
from .setup import configure, read_script, with_settings


@click.command()
@click.argument("file", type=click.Path())
@click.option("--rows", type=click.Path(), metavar="FILE", help="Use these rows instead of the file's own.")
@options.running
@click.option(
    "--compare",
    multiple=True,
    metavar="VARIANT",
    help="Also run with this default seat, document or KEY=VALUE, and compare row by row. May be repeated.",
)
@click.option("--reuse", is_flag=True, help="Buy only the replies that this eval did not get when it last finished.")
@click.option("--baseline", type=click.Path(), metavar="FILE", help="Compare row by row with an earlier --out.")
@click.option("--out", type=click.Path(), metavar="FILE", help="Also write the report as JSON.")
@click.option("--html", type=click.Path(), metavar="FILE", help="Also write a page with plots and every row.")
@click.option("--markdown", type=click.Path(), metavar="FILE", help="Also write a summary for a pull request.")
@options.junit
@options.as_json
@options.many_runs
def command(
    file: str,
    rows: str | None,
    settings: tuple[str, ...],
    model: str | None,
    script: str | None,
    contracts: tuple[str, ...],
    limits: tuple[str, ...],
    compare: tuple[str, ...],
    reuse: bool,
    baseline: str | None,
    out: str | None,
    html: str | None,
    markdown: str | None,
    junit: str | None,
    as_json: bool,
    replies: tuple[str, ...],
    key: str | None,
    dry: bool,
    **many: Unpack[options.ManyRuns],
) -> None:
    """Run the eval in FILE (NAME.eval.yaml), and exit 1 if a metric misses its threshold or regresses."""
    options.refuse_together("--compare", compare, {"--baseline": baseline})
    options.refuse_together("--reuse", reuse, {"--fresh": many["fresh"], "--script": script})
    options.refuse_together("--dry-run", dry, {"--script": script})
    if len(set(compare)) < len(compare) or len(compare) > MOST_VARIANTS:
        raise click.UsageError(f"--compare takes up to {MOST_VARIANTS} variants, each of them once.")
    if baseline == "":
        raise click.UsageError("--baseline is empty.")
    spec = parse_eval(read_source(file))
    against = read_baseline(baseline) if baseline else None
    project = configure(model=model, contracts=contracts, limits=limits)
    if not rows and spec.rows and not os.path.exists(split_sheet(spec.rows)[0]):
        help = "`rows` is relative to this file; move the one or correct the other"
        raise error(
            Kind.UNREADABLE, f"cannot read {spec.rows}: there is no such file", spec.written.get("rows").place, help
        )
    if (path := rows or spec.rows) is None:
        raise error(Kind.USAGE, "this eval names no rows", spec.written.span, "give them with --rows FILE")
    is_renewed = bool(out and baseline and os.path.realpath(out) == os.path.realpath(baseline))
    inputs = [
        file,
        split_sheet(path)[0],
        spec.rows,
        script,
        *compare,
        None if is_renewed else baseline,
        *contracts,
        *files_set(settings),
    ]
    require_writable({"eval": [out], "page": [html], "markdown": [markdown], "junit": [junit]}, inputs)
    budget, bill = Budget(project.limits), Bill() if dry else None
    subject = spec.written.get("subject")
    job = Job(
        target=subject.value,
        beside=spec.path,
        input=Located({}),
        stand_in=read_script(script),
        questions=tuple(spec.questions.values()),
        definitions=spec.definitions.text if spec.definitions else "",
        statements=tuple(spec.statements.values()),
        required_sidecars=contracts,
    )

    def rows_for(target: CompositeTarget, like: Rows | None = None, *more: str) -> Rows:
        shared = with_settings(target, files_read(target, spec.written.get("set"), spec.path), settings)
        wanted = [spec.label_column] if spec.label_column else []
        return Rows(path, target, with_settings(target, shared, more, "--compare"), wanted, key=key, like=like)

    def variant(engine: Engine, own: Rows, text: str) -> Variant:
        if re.match(r"[\w.-]+=", text):
            return Variant(name=text, rows=rows_for(own.target, own, text))
        is_document = text.lower().endswith((".md", ".yaml", ".yml")) or engine.catalog.find(text, None)
        if project.seat_for(text) or not is_document:
            return Variant(name=text, rows=own, seat=text)
        return Variant(
            name=os.path.normpath(text), rows=rows_for(outline(engine.catalog, project.seats, text), own), document=text
        )

    async def run() -> Measurement:
        async with open_engine(project) as engine:
            engine.catalog.open(subject.value, spec.path, subject.span)
            table = rows_for(outline(engine.catalog, project.seats, subject.value, spec.path))
            batch = Batch(
                engine=engine,
                job=job,
                budget=budget,
                observer=Commentary(),
                model=model,
                replies=read_replies(replies),
                bill=bill,
                measured=True,
                reuse=reuse,
                **many,
            )
            variants = [variant(engine, table, text) for text in compare]
            return await measure(spec, table, batch, variants, against, keep_lines=bool(html))

    with spending(budget):
        with redacting(project.privacy):
            measured = foreground(run())
        if bill and as_json:
            return print_json({"dry_run": bill_json(bill)})
        if bill:
            return click.echo("\n".join(bill_text(bill, [runs.tally for runs in measured.runs], "runs")))
        if measured.stopped_by:
            say(render_diagnostics(measured.stopped_by.diagnostics) + "\n")
        if is_renewed and not measured.report["passed"]:
            say(one_line(f"{baseline} is left as it was, or the next eval would pass against this one."))
            out = None
        _publish(measured.report, as_json=as_json, out=out, junit=junit, markdown=markdown)
        if html:
            write_file(html, eval_page(spec, measured, with_text=not project.privacy.is_bare), private=True)
    if measured.stopped_by:
        sys.exit(EXIT_STATUS[measured.stopped_by.cause.kind.status])
    for runs in measured.runs:
        runs.finish()
    sys.exit(0 if measured.report["passed"] else 1)


def _publish(report: Report, *, as_json: bool, out: str | None, junit: str | None, markdown: str | None) -> None:
    if as_json:
        print_json(report)
    else:
        click.echo("\n".join(eval_text(report)))
    if out:
        write_file(out, json.dumps(report, indent=2) + "\n")
    if junit:
        write_file(junit, junit_xml(eval_verdicts(report)))
    if markdown:
        # A job's summary is shared by the commands of a step.
        is_shared = markdown == os.environ.get("GITHUB_STEP_SUMMARY")
        text = eval_markdown(report)
        write_file(markdown, f"\n{text}" if is_shared else text, append=is_shared)
