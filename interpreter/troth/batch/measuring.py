"""A whole eval: one batch, or two to compare, kept on disk until the report is safe."""

import os
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

from ..engine.prepared import Prepared
from ..ir.codes import Kind
from ..ir.errors import TrothError, error
from ..ir.values import digest
from ..journal.files import private_folder
from .batches import Batch
from .driver import Tally
from .evals import Eval, Scorecard, compare
from .ledger import open_ledger
from .report import Report, ScoredRow
from .rows import Rows


@dataclass(frozen=True)
class Baseline:
    path: str
    rows: list[ScoredRow]


@dataclass(frozen=True)
class Measurement:
    """If it was `stopped_by` the budget, its state lets the same command go on."""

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
        sides.append(replace(batch, engine=engine.variant(project=engine.project.with_default(against)), model=against))
    total = batch.count(rows) * spec.repeats
    firsts = [await side.preflight(rows) for side in sides]
    if isinstance(against, str) and firsts[-1] and not batch.temporal:
        _require_default_used(firsts[-1])
    private_folder(state := engine.project.root / ".troth")
    name = digest(f"{os.path.abspath(spec.path)} {os.path.abspath(rows.path)} {batch.model}")
    folders = [state / "evals" / f"{name}-{number}" for number in range(len(sides))]
    tallies = [Tally(total) for _ in sides]
    report, *others = [await _score(spec, rows, *side) for side in zip(sides, folders, tallies, strict=True)]
    if stopped_by := next((tally.stopped_by for tally in tallies if tally.stopped_by), None):
        report["passed"] = report["complete"] = False
    elif isinstance(against, str):
        report["comparison"] = compare(report, others[0]["rows"], against, others[0]["usage"])
    elif against:
        report["comparison"] = compare(report, against.rows, against.path, None)
    return Measurement(report, stopped_by, folders)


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
