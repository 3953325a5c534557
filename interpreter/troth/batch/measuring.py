"""A whole eval: a batch for its subject, and one for each variant that it is compared with."""

import os
import re
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from string import ascii_lowercase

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
from ..linker.inputs import unknown_inputs
from ..runtime.replies.scripted import ScriptedReplies
from ..seats.spec import ModelSpec, NameOnlySpec
from .batches import Batch
from .comparison import Side, compare, gate_regressions, require_comparable
from .driver import Driver, Tally
from .ledger import Ledger, open_ledger
from .records import RowLine
from .report import Report
from .rows import Row, Rows
from .scorecard import Scorecard, keys_of

# Each begins the labels of one variant's runs.
_PREFIXES = ascii_lowercase[2:]
MOST_VARIANTS = len(_PREFIXES)


class Variant(Struct, frozen=True, kw_only=True):
    """Another way to run the same rows: on another default `seat`, as another document, or with another setting."""

    name: str
    rows: Rows
    seat: str | None = None
    document: str | None = None


class Runs(Struct, frozen=True):
    """Those of one side. `folder` holds its state, from which a stopped eval goes on."""

    name: str
    lines: list[RowLine]
    folder: Path
    tally: Tally

    def finish(self) -> None:
        """So that the next eval takes new samples."""
        with open_ledger(self.folder) as ledger:
            ledger.facts.finished = True


class Measurement(Struct, frozen=True):
    """`runs` are the subject's, and then each variant's. `others` are the scores of those, or of the baseline."""

    report: Report
    stopped_by: TrothError | None
    rows: list[Row]
    runs: list[Runs]
    others: list[Side]


async def measure(
    spec: Eval, rows: Rows, batch: Batch, variants: Sequence[Variant], baseline: Side | None, *, keep_lines: bool
) -> Measurement:
    sides, tables = _sides(spec, batch, variants), [rows, *(variant.rows for variant in variants)]
    total, keys = batch.count(rows) * spec.repeats, keys_of(rows)
    if baseline and spec.regression:
        require_comparable(spec, baseline, set(keys.values()))
    for side, table, variant in zip(sides, tables, [None, *variants], strict=True):
        await _check(spec, side, table, variant, rows)

    cards = [Scorecard(spec, table, keys, keep_lines=keep_lines) for table in tables]
    names = [spec.written.value["subject"], *(variant.name for variant in variants)]
    folders = _folders(spec, rows, batch, variants)
    runs = [Runs(name, card.lines, at, Tally(total)) for name, card, at in zip(names, cards, folders, strict=True)]
    with ExitStack() as stack:
        ledgers = [stack.enter_context(batch.ledger_in(folder)) for folder in folders]
        drivers = [
            await _driver(side, ledger, one.name, one.tally)
            for side, ledger, one in zip(sides, ledgers, runs, strict=True)
        ]
        for driver, card in zip(drivers, cards, strict=True):
            driver.identify(card.runs(), rows.key)
        for side, driver, card in zip(sides, drivers, cards, strict=True):
            await side.drive(driver, card.runs(), card.add)

    stopped_by = next(filter(None, (_what_stopped(one.tally, one.name) for one in runs)), None)
    stopped = stopped_by.cause.message if stopped_by else None
    scripted, with_text = batch.job.stand_in is not None, not batch.engine.project.privacy.is_bare
    report, *theirs = [card.report(scripted=scripted, stopped=stopped, with_text=with_text) for card in cards]
    others = [Side.of(variant.name, one, one["usage"]) for variant, one in zip(variants, theirs, strict=True)]
    report["variants"] = [compare(spec, report, other) for other in others]
    report["comparison"] = next(iter(report["variants"]), None)
    if baseline and not stopped:
        others, report["comparison"] = [baseline], (comparison := compare(spec, report, baseline))
        gate_regressions(spec, cards[0], report, comparison)
    return Measurement(report, stopped_by, list(rows) if keep_lines else [], runs, others)


def _sides(spec: Eval, batch: Batch, variants: Sequence[Variant]) -> list[Batch]:
    prefixes, sides = _PREFIXES[: len(variants)], []
    for prefix, variant in zip(prefixes, variants, strict=True):
        replies = {key: reply for key, reply in batch.replies.items() if key.startswith(prefix)}
        side = replace(batch, replies=replies, label_prefix=prefix)
        if variant.document:
            side.job = replace(batch.job, target=variant.document, beside=None)
        sides.append(_on_seat(spec, side, variant.seat) if variant.seat else side)
    own = {key: reply for key, reply in batch.replies.items() if not key.startswith(tuple(prefixes))}
    return [replace(batch, replies=own), *sides]


def _on_seat(spec: Eval, batch: Batch, seat: str) -> Batch:
    project = batch.engine.project.with_default(seat)
    if spec.statements:  # One judge must score all.
        seats = batch.engine.project.seats
        if batch.temporal and JUDGE_SLOT not in seats:
            message = "--compare would replace the judge of the metrics too"
            raise error(Kind.USAGE, message, None, f"name a seat `{JUDGE_SLOT}`, here and for the workers")
        if judge := seats.get(JUDGE_SLOT) or seats.get("default"):
            project = project.with_specs({JUDGE_SLOT: judge})
    return replace(batch, engine=batch.engine.variant(project=project), model=seat)


async def _check(spec: Eval, side: Batch, table: Rows, variant: Variant | None, own: Rows) -> None:
    """Refuse, before any side is run, what would make this one measure nothing."""
    if table is not own:
        Faults(unknown_inputs(table.target, table.shared.entries())).raise_any()
        table.survey()
    Faults(metric_findings(spec, table.target, [*table.carried, *filter(None, [spec.label_column])])).raise_any()
    if (first := await side.preflight(table)) is None:
        return
    if variant is None:
        _refuse_misspelt_fields(spec, table, first)
    elif variant.seat and not side.temporal:
        _require_default_used(first)
    elif not variant.document and (name := re.split("[.=]", variant.name)[0]) in table.columns:
        message = f"--compare sets `{name}`, which the rows' own column would override"
        raise error(Kind.USAGE, message, None, "remove the column, or compare another input")


def _folders(spec: Eval, rows: Rows, batch: Batch, variants: Sequence[Variant]) -> list[Path]:
    state = batch.engine.project.root / ".troth"
    name = digest(f"{os.path.abspath(spec.path)} {os.path.abspath(rows.path)} {batch.model}")
    folders = [state / "evals" / f"{name}-{end}" for end in ("0", *(digest(one.name)[:8] for one in variants))]
    if not batch.bill:
        private_folder(state)
        # Format 1 compared one seat, and kept its state there.
        if (
            variants
            and variants[0].seat
            and (older := state / "evals" / f"{name}-1").exists()
            and not folders[1].exists()
        ):
            older.rename(folders[1])
    return folders


async def _driver(side: Batch, ledger: Ledger, name: str, tally: Tally) -> Driver:
    if side.reuse and not (ledger.facts.finished or ledger.facts.round):
        side.observer.note(f"`{name}` has not been measured here before, so it has no replies to reuse.")
    if ledger.facts.finished and side.reuse and ledger.acted:
        message = "the last eval called a tool with effects, and its replies would call that again"
        raise error(Kind.USAGE, message, None, "leave --reuse out")
    if ledger.facts.finished:
        ledger.next_round()
    return await side.driver(ledger, tally)


def _refuse_misspelt_fields(spec: Eval, rows: Rows, first: Prepared) -> None:
    documents = (entry.document for entry in first.names.entries.values())
    composites = [one for one in documents if isinstance(one, Composite)]
    texts = [*(source.text for source in first.sources), compact([first.job.script, rows.shared.value])]
    seats = (
        first.replies.stands_for
        if isinstance(first.replies, ScriptedReplies) and first.job.dry
        else first.replies.seats
    )
    models = not first.job.remote and all(isinstance(one, ModelSpec | NameOnlySpec) for one in seats.values())
    suspects = list(fields_from_nowhere(spec, composites, texts, only_models=models))
    if not suspects:
        return
    for row in rows:
        cells = compact([row.own, row.extra])
        suspects = [
            (name, fault) for name, fault in suspects if not re.search(rf"(?<!\w){re.escape(name)}(?!\w)", cells)
        ]
    Faults(fault for _, fault in suspects).raise_any()


def _what_stopped(tally: Tally, name: str) -> TrothError | None:
    if tally.in_doubt and not tally.stopped_by:
        message = f"{counted(tally.in_doubt, 'run')} may have had an effect, and cannot go on unasked"
        return error(
            Kind.EFFECT_IN_DOUBT, message, None, "undo what changed, or pass --reply, --retry-unknown or --fresh"
        )
    if tally.outages and not tally.stopped_by:
        row, why = min(tally.outages)
        message = f"{counted(len(tally.outages), 'run')} of `{name}` went without a reply, as in row {row}: {why}"
        help = "repeat the command when the seat is back, and it goes on; leave out a row on which it always fails"
        return error(Kind.STOPPED, message, None, help, "that is no wrong answer, so it is not scored")
    if tally.stopped_by or not tally.statuses["waiting"]:
        return tally.stopped_by
    return error(Kind.WAITING, f"a person has yet to answer {counted(tally.statuses['waiting'], 'run')}")


def _require_default_used(prepared: Prepared) -> None:
    if prepared.project.seats["default"].name not in prepared.replies.seats:
        message = f"--compare replaces the default seat, which `{prepared.plan.target.name}` does not use here"
        raise error(Kind.USAGE, message, None, "compare the seat of one slot, with --compare SLOT=SEAT")
