"""A whole eval: one batch, or two to compare, kept on disk until the report is safe."""

import os
import re
import shutil
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from ..checker.cases import fields_from_nowhere, metric_findings
from ..documents.evals import Eval
from ..engine.program import Prepared
from ..ir.clauses import JUDGE_SLOT
from ..ir.diagnostics import Kind
from ..ir.errors import Faults, TrothError, error
from ..ir.nodes import Composite
from ..ir.values import compact, digest
from ..ir.wording import counted
from ..journal.files import private_folder
from ..seats.spec import ModelSpec, NameOnlySpec
from .batches import Batch
from .comparison import Side, compare, gate_regressions, require_comparable
from .driver import Tally
from .ledger import RowLine, open_ledger
from .report import Report
from .rows import Row, Rows
from .scorecard import Scorecard, keyed

# Begins the labels of the runs on the seat that is compared.
_COMPARED = "c"


class Runs(Struct, frozen=True):
    """Those of one side. `folder` holds its state, from which a stopped eval goes on."""

    rows: list[Row]
    lines: list[RowLine]
    folder: Path

    @property
    def journals(self) -> Path:
        """Where they are kept once the eval has finished, until it next does."""
        return self.folder.with_suffix(".last")

    def forget(self) -> None:
        """So that the next eval takes new samples."""
        shutil.rmtree(self.journals, ignore_errors=True)
        if (self.folder / "rows").exists():
            (self.folder / "rows").rename(self.journals)
        shutil.rmtree(self.folder)


class Measurement(Struct, frozen=True):
    """`runs` has a second side under `--compare`. `other` is that side's scores, or the baseline's."""

    report: Report
    stopped_by: TrothError | None
    runs: list[Runs]
    other: Side | None


async def measure(spec: Eval, rows: Rows, batch: Batch, against: Side | str | None, *, keep_lines: bool) -> Measurement:
    """`against` is an earlier report, or another default seat to run the same rows on."""
    sides = _both_sides(spec, batch, against) if isinstance(against, str) else [batch]
    total = batch.count(rows) * spec.repeats
    Faults(metric_findings(spec, rows.target, [*rows.carried, *filter(None, [spec.label_column])])).raise_any()
    if isinstance(against, Side) and spec.regression:
        require_comparable(spec, against, {key for key, _ in keyed(rows)})
    firsts = [await side.preflight(rows) for side in sides]
    if firsts[0]:
        _refuse_misspelt_fields(spec, rows, firsts[0])
    if isinstance(against, str) and firsts[-1] and not batch.temporal:
        _require_default_used(firsts[-1])

    state = batch.engine.project.root / ".troth"
    private_folder(state)
    name = digest(f"{os.path.abspath(spec.path)} {os.path.abspath(rows.path)} {batch.model}")
    cards, tallies = [Scorecard(spec, rows, keep_lines=keep_lines) for _ in sides], [Tally(total) for _ in sides]
    runs = [Runs(card.rows, card.lines, state / "evals" / f"{name}-{number}") for number, card in enumerate(cards)]
    for side, card, tally, kept in zip(sides, cards, tallies, runs, strict=True):
        with open_ledger(kept.folder) as ledger:
            if side.fresh:
                ledger.reset()
            await side.drive(ledger, card.runs(), tally, card.add)

    stopped_by = next(filter(None, map(_what_stopped, tallies)), None)
    stopped = stopped_by.cause.message if stopped_by else None
    scripted, with_text = batch.job.stand_in is not None, not batch.engine.project.privacy.is_bare
    report, *others = [card.report(scripted=scripted, stopped=stopped, with_text=with_text) for card in cards]
    other = Side.of(against, others[0], others[0]["usage"]) if isinstance(against, str) else against
    if other and (others or not stopped):
        report["comparison"] = comparison = compare(spec, report, other)
        if not others:
            gate_regressions(spec, cards[0], report, comparison)
    return Measurement(report, stopped_by, runs, other)


def _both_sides(spec: Eval, batch: Batch, seat: str) -> list[Batch]:
    project = batch.engine.project.with_default(seat)
    if spec.statements:  # One judge must score both.
        seats = batch.engine.project.seats
        if batch.temporal and JUDGE_SLOT not in seats:
            message = "--compare would replace the judge of the metrics too"
            raise error(Kind.USAGE, message, None, f"name a seat `{JUDGE_SLOT}`, here and for the workers")
        if judge := seats.get(JUDGE_SLOT) or seats.get("default"):
            project = project.with_specs({JUDGE_SLOT: judge})
    other = batch.engine.variant(project=project)
    theirs = {key: reply for key, reply in batch.replies.items() if key.startswith(_COMPARED)}
    return [
        replace(batch, replies={key: reply for key, reply in batch.replies.items() if key not in theirs}),
        replace(batch, engine=other, model=seat, replies=theirs, label_prefix=_COMPARED),
    ]


def _refuse_misspelt_fields(spec: Eval, rows: Rows, first: Prepared) -> None:
    documents = (entry.document for entry in first.names.entries.values())
    composites = [one for one in documents if isinstance(one, Composite)]
    texts = [*(source.text for source in first.sources), compact([first.job.script, rows.shared.value])]
    models = not first.job.remote and all(
        isinstance(one, ModelSpec | NameOnlySpec) for one in first.replies.seats.values()
    )
    suspects = list(fields_from_nowhere(spec, composites, texts, only_models=models))
    if not suspects:
        return
    for row in rows:
        cells = compact([row.own, row.extra])
        suspects = [
            (name, fault) for name, fault in suspects if not re.search(rf"(?<!\w){re.escape(name)}(?!\w)", cells)
        ]
    Faults(fault for _, fault in suspects).raise_any()


def _what_stopped(tally: Tally) -> TrothError | None:
    if tally.in_doubt and not tally.stopped_by:
        message = f"{counted(tally.in_doubt, 'run')} may have had an effect, and cannot go on unasked"
        return error(
            Kind.EFFECT_IN_DOUBT, message, None, "undo what changed, or pass --reply, --retry-unknown or --fresh"
        )
    if tally.stopped_by or not tally.statuses["waiting"]:
        return tally.stopped_by
    return error(Kind.WAITING, f"a person has yet to answer {counted(tally.statuses['waiting'], 'run')}")


def _require_default_used(prepared: Prepared) -> None:
    if prepared.project.seats["default"].name not in prepared.replies.seats:
        message = f"--compare replaces the default seat, which `{prepared.plan.target.name}` does not use here"
        help = (
            "leave a slot unbound, or save one run with --out and compare another with --baseline and --set SLOT=SEAT"
        )
        raise error(Kind.USAGE, message, None, help)
