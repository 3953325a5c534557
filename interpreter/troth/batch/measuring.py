"""A whole eval: one batch, or two to compare, kept on disk until the report is safe."""

import os
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

from ..engine.prepared import Prepared
from ..ir.codes import Kind
from ..ir.errors import TrothError, error
from ..ir.values import digest
from ..ir.wording import counted
from ..journal.files import private_folder
from .batches import Batch
from .driver import Tally
from .evals import Eval, Scorecard, compare
from .ledger import open_ledger
from .report import Report, ScoredRow
from .rows import Rows

# Begins the labels of the runs on the seat that is compared.
_COMPARED = "c"


@dataclass(frozen=True)
class Baseline:
    path: str
    rows: list[ScoredRow]


@dataclass(frozen=True)
class Measurement:
    """If it was `stopped_by` the budget or waits for a person, its state lets the same command go on."""

    report: Report
    stopped_by: TrothError | None
    folders: list[Path]

    def forget(self) -> None:
        """So that the next eval takes new samples."""
        for folder in self.folders:
            shutil.rmtree(folder)


async def measure(spec: Eval, rows: Rows, batch: Batch, against: Baseline | str | None) -> Measurement:
    """`against` is an earlier report, or another default seat to run the same rows on."""
    engine, sides = batch.engine, [batch]
    if isinstance(against, str):
        other = engine.variant(project=engine.project.with_default(against))
        theirs = {key: reply for key, reply in batch.replies.items() if key.startswith(_COMPARED)}
        sides = [
            replace(batch, replies={key: reply for key, reply in batch.replies.items() if key not in theirs}),
            replace(batch, engine=other, model=against, replies=theirs, label_prefix=_COMPARED),
        ]
    total = batch.count(rows) * spec.repeats
    firsts = [await side.preflight(rows) for side in sides]
    if isinstance(against, str) and firsts[-1] and not batch.temporal:
        _require_default_used(firsts[-1])
    private_folder(state := engine.project.root / ".troth")
    name = digest(f"{os.path.abspath(spec.path)} {os.path.abspath(rows.path)} {batch.model}")
    folders = [state / "evals" / f"{name}-{number}" for number in range(len(sides))]
    tallies = [Tally(total) for _ in sides]
    report, *others = [await _score(spec, rows, *side) for side in zip(sides, folders, tallies, strict=True)]
    if stopped_by := next(filter(None, map(_what_stopped, tallies)), None):
        report["passed"] = report["complete"] = False
    elif isinstance(against, str):
        report["comparison"] = compare(report, others[0]["rows"], against, others[0]["usage"])
    elif against:
        report["comparison"] = compare(report, against.rows, against.path, None)
    return Measurement(report, stopped_by, folders)


def _what_stopped(tally: Tally) -> TrothError | None:
    if tally.in_doubt and not tally.stopped_by:
        message = f"{counted(tally.in_doubt, 'run')} may have had an effect, and cannot go on unasked"
        return error(
            Kind.EFFECT_IN_DOUBT, message, None, "undo what changed, or pass --reply, --retry-unknown or --fresh"
        )
    if tally.stopped_by or not tally.statuses["waiting"]:
        return tally.stopped_by
    return error(Kind.WAITING, f"a person has yet to answer {counted(tally.statuses['waiting'], 'run')}")


async def _score(spec: Eval, rows: Rows, batch: Batch, folder: Path, tally: Tally) -> Report:
    card = Scorecard(spec, rows)
    with open_ledger(folder) as ledger:
        if batch.fresh:
            ledger.reset()
        await batch.drive(ledger, card.runs(), tally, card.add)
    return card.report(scripted=batch.job.stand_in is not None)


def _require_default_used(prepared: Prepared) -> None:
    if prepared.project.seats["default"].name not in prepared.replies.seats:
        message = f"--compare replaces the default seat, which `{prepared.plan.target.name}` does not use here"
        help = (
            "leave a slot unbound, or save one run with --out and compare another with --baseline and --set SLOT=SEAT"
        )
        raise error(Kind.USAGE, message, None, help)
