import os
import shlex
import sys
from contextlib import redirect_stdout
from pathlib import Path

import click
from msgspec.structs import replace

from ..documents.files import read_source
from ..documents.yaml_writer import as_yaml
from ..drafting.accepting import Accepted, accept
from ..drafting.gate import Review, companion, review, subject_of
from ..drafting.proposing import DRAFTER, first_input, merged, pruned, repairs
from ..engine.engine import Engine, open_engine
from ..engine.handle import Ending
from ..engine.program import Job
from ..engine.recorded import reusing
from ..ir.diagnostics import Kind
from ..ir.errors import error
from ..ir.limits import DATA_BYTES
from ..ir.nodes import Composite
from ..ir.source import Located, Source
from ..ir.values import Json
from ..ir.wording import counted
from ..journal.files import create_journal, new_run_id, runs_folder
from ..linker.library import in_library
from ..linker.names import outline
from ..reports.review import review_page, review_text
from ..reports.terminal import usage_line
from ..reports.text import dim, inert, one_line
from ..runtime.budget import Budget
from ..testing.dry_run import dry_run
from . import options
from .destinations import require_writable
from .output import EXIT_STATUS, print_json, print_run, say, write_file
from .recorded import find_run
from .run import conclude_dry_run
from .session import foreground, watch
from .setup import configure, read_script, with_settings

_HEAD = "# A model proposed these rules. No run applies them until `troth draft DOC --accept` has added them.\n"


@click.command()
@click.argument("doc")
@click.option(
    "--verify", "verified", type=click.Path(), metavar="FILE", help="Put a draft to the gate. It needs no model."
)
@click.option(
    "--accept",
    "accepted",
    type=click.Path(),
    metavar="FILE",
    help="Add what the gate keeps to the sidecar, and the examples to the tests.",
)
@options.running
@click.option(
    "--out", type=click.Path(), metavar="FILE", help="Write the draft here, not as NAME.draft.yaml beside DOC."
)
@click.option("--dry-run", "dry", is_flag=True, help="Send nothing: show the prompts and estimate the cost.")
@click.option("--reuse", metavar="RUN", help="Go on from an earlier try, without buying its replies again.")
@click.option("--report", "page", type=click.Path(), metavar="FILE", help="Also write the review as an HTML page.")
@options.as_json
def command(
    doc: str,
    verified: str | None,
    accepted: str | None,
    settings: tuple[str, ...],
    model: str | None,
    script: str | None,
    contracts: tuple[str, ...],
    limits: tuple[str, ...],
    out: str | None,
    dry: bool,
    reuse: str | None,
    page: str | None,
    as_json: bool,
) -> None:
    """Have a model propose a rule for each clause of DOC that lacks one, and try each rule on examples and edits.

    The result is NAME.draft.yaml, which no run applies. --set gives the roles tester, author and saboteur other seats.
    """
    asking = {
        "--set": settings,
        "--script": script,
        "--limit": limits,
        "--out": out,
        "--dry-run": dry,
        "--reuse": reuse,
    }
    options.refuse_together("--verify", verified, asking | {"--accept": accepted})
    options.refuse_together("--accept", accepted, asking)
    options.refuse_together("--script", script, {"--dry-run": dry, "--reuse": reuse})
    options.refuse_together("--dry-run", dry, {"--report": page})
    require_writable({"page": [page]}, [doc, verified, accepted, script, out])
    project = configure(model=model, contracts=contracts, limits=limits)

    async def work() -> tuple[Review, str, Accepted | None] | None:
        async with open_engine(project, alone=True) as engine:
            composite = subject_of(engine, doc)
            if (path := verified or accepted) is None:
                if not (given := first_input(composite))["clauses"]:
                    return None
                input = with_settings(outline(engine.catalog, project.seats, DRAFTER), Located(given), settings)
                job = Job(target=DRAFTER, input=input, stand_in=read_script(script))
                job = job if reuse is None else reusing(job, find_run(reuse))
                if dry:
                    conclude_dry_run(await dry_run(engine, job), as_json)
                await _Drafting(engine, composite, path := _destination(composite, out)).write(job)
            found = await review(engine, composite, read_source(path, DATA_BYTES))
            return found, path, await accept(engine, found) if accepted else None

    if (done := foreground(work(), prints=True)) is None:
        return print_json([]) if as_json else say("No clause lacks a rule.")
    found, path, added = done
    if page:
        write_file(page, review_page(found))
    if as_json:
        print_json([one.to_json() for one in found.rulings])
    elif not added:
        click.echo("\n".join(review_text(found)))
    if added:
        _tell_of(added)
    elif any(one.is_sound for one in found.rulings):
        step = inert(shlex.join(["troth", "draft", doc, "--accept", path]))
        say(f"\nRead them, and delete any that is wrong from the draft. Then:\n  {step}")


def _destination(composite: Composite, out: str | None) -> str:
    path = out or companion(composite, "draft")
    path = os.path.basename(path) if in_library(path) else path
    if os.path.lexists(path):
        help = "read it with --verify; for a new one, delete it or give --out"
        raise error(Kind.USAGE, f"{path} exists already, and may have been edited", None, help)
    require_writable({"rows": [path]}, [])
    return path


class _Drafting:
    """A run, and a second one for what the gate could not use. They share one budget."""

    def __init__(self, engine: Engine, composite: Composite, path: str) -> None:
        self._engine, self._composite, self._path = engine, composite, path
        self._budget = Budget(engine.project.limits)

    async def write(self, job: Job) -> None:
        first, journal = await self._run(job)
        found, usage = await self._review(first.run.result), first.run.usage
        if (faults := repairs(found)) and not job.stand_in:
            again = replace(job, input=Located(job.input.value | faults | {"repairing": True}, job.input.marks))
            second, _ = await self._run(reusing(again, journal), is_repair=True)
            usage += second.run.usage
            found = await self._review(merged(found, second.run.result)) if second.run.status == "ok" else found
        write_file(self._path, _HEAD + as_yaml(pruned(found)))
        say(f"{dim('usage')}  {usage_line(usage)}\n{dim('draft')}  {one_line(self._path)}\n")

    async def _review(self, draft: Json) -> Review:
        return await review(self._engine, self._composite, Source(self._path, as_yaml(draft)))

    async def _run(self, job: Job, *, is_repair: bool = False) -> tuple[Ending, Path]:
        """Ends the command unless the run is `ok`, or is a repair that the model has merely botched."""
        project, id = self._engine.project, new_run_id()
        journal = runs_folder(project.root) / f"{id}.jsonl"
        with redirect_stdout(sys.stderr):
            ending = await watch(self._engine.start(job, create_journal(journal), id, self._budget), project.privacy)
        run = ending.run
        if is_repair and run.cause in (Kind.REPLY_SHAPE, Kind.CUT_OFF):
            say(f"The draft stands without its repairs: {one_line(run.diagnostics[0].message)}")
        elif run.status != "ok":
            print_run(run, as_json=False)
            if not (ending.refused or job.stand_in):
                # A reply that was no use would be reused like any other.
                first = f"troth resume {id}, and then " * (run.cause is Kind.REPLY_SHAPE)
                say(f"{dim('go on  ')}  {first}repeat this command with --reuse {id}")
            sys.exit(EXIT_STATUS[run.status])
        return ending, journal


def _tell_of(added: Accepted) -> None:
    say(f"{one_line(added.sidecar)}: added {counted(len(added.entries), 'entry', 'entries')}")
    say(f"{one_line(added.tests)}: added {counted(len(added.cases), 'case')}")
    for reason in added.left:
        say(f"{dim('not added')}  {one_line(reason)}")
