"""An eval as one page: its metrics, then every row, with those that need a look first."""

import os
from collections import defaultdict
from collections.abc import Iterator

from msgspec import Struct

from ..batch.measuring import Measurement, Runs
from ..batch.records import REPLIED_AS, RowLine, errors_of
from ..batch.report import Report, ScoredRow
from ..batch.rows import Row
from ..batch.scorecard import merit, shown, values_of
from ..documents.evals import Eval
from ..ir.values import Json, as_text
from ..ir.wording import both_ends, excerpt
from . import evaluation
from .html import pretty, render_page

# Rows are shown in full, in order, until the page holds this many characters. Then come their values alone.
_IN_FULL = 8_000_000
_VALUE, _SHORT_VALUE, _GIST = 3000, 200, 120
_ORDER = ("worse", "failed", "other-model", "better", "stopped", "passed")


class _Entry(Struct):
    """`scores` holds each metric's name, its value, the other sides' if any differs, and whether it is a miss.

    Each of the `sides` has its runs with their numbers, the worst first.
    """

    row: Row
    sides: list[list[tuple[int, RowLine]]]
    baseline: ScoredRow | None = None
    tags: list[str] = []
    missed: list[str] = []
    scores: list[tuple[str, str, str | None, bool]] = []


class _View:
    def __init__(self, spec: Eval, measured: Measurement) -> None:
        self._spec, self._measured, self._room = spec, measured, _IN_FULL

    @property
    def has_room(self) -> bool:
        return self._room > 0

    def spend(self, text: str) -> str:
        self._room -= len(text) + 100
        return text

    def value(self, value: Json) -> str:
        return self.spend(both_ends(pretty(value), _VALUE if self.has_room else _SHORT_VALUE))

    def input(self, row: Row) -> Json:
        return next(iter(row.own.values())) if len(row.own) == 1 else row.own

    def expected(self, row: Row) -> Json:
        column = self._spec.label_column or next((name for name in row.extra if name.casefold() == "expected"), None)
        return row.extra.get(column) if column else row.extra or ""

    def outcome(self, line: RowLine) -> Json:
        return line["result"] if line["status"] == "ok" else next(iter(errors_of(line)), line["status"])

    def gist(self, value: Json) -> str:
        return excerpt(" ".join(as_text(value)[: 4 * _GIST].split()), _GIST)

    def journal(self, side: int, name: str) -> str:
        return os.path.relpath(self._measured.runs[side].folder / "rows" / name)


def _entries(spec: Eval, measured: Measurement) -> Iterator[_Entry]:
    report, sides = measured.report, [_by_row(runs) for runs in measured.runs]
    ours = {row["row"]: row for row in report["rows"]}
    theirs = [{row["key"]: row for row in other.rows} for other in measured.others]
    # Without a gate, nothing says which way is better for a mean.
    comparisons = report["variants"] or list(filter(None, [report["comparison"]]))
    both = [pair for one in comparisons for pair in one["metrics"].items()]
    compared = [one for name, one in both if spec.is_gated(name) or report["metrics"][name]["kind"] != "mean"]
    compared = list(map(evaluation.as_variant, compared)) if report["variants"] else compared
    changed = {
        "worse": {n for one in compared for n in one["worse"]},
        "better": {n for one in compared for n in one["better"]},
    }
    # A row has failed if it falls short of what the eval is about: its gates, else its labels, else any metric.
    gates = [name for name in spec.metrics if name != "ok" and spec.is_gated(name)]
    decisive = {"ok", *(gates or (spec.built_in if spec.label_column else spec.metrics))}
    for row in measured.rows:
        entry = _Entry(row, [list(enumerate(side[row.number], 1)) for side in sides])
        if scored := ours.get(row.number):
            entry.scores = list(_scores(spec, report, scored, [one.get(scored["key"]) for one in theirs]))
            entry.missed = [name for name, *_, missed in entry.scores if missed and name in decisive]
            for runs in entry.sides:
                runs.sort(key=lambda run: merit(spec, values_of(spec, run[1]), entry.missed))
            if theirs and not report["variants"]:
                entry.baseline = theirs[0].get(scored["key"])
            entry.tags = [tag for tag, numbers in changed.items() if row.number in numbers]
            entry.tags.append("failed" if entry.missed else "passed")
            models = (model for _, line in entry.sides[0] if "trace" in line for model in line["trace"]["models"])
            if any(REPLIED_AS in model for model in models):
                entry.tags.append("other-model")
        entry.tags = sorted(entry.tags or ["stopped"], key=_ORDER.index)
        yield entry


def _scores(
    spec: Eval, report: Report, row: ScoredRow, others: list[ScoredRow | None]
) -> Iterator[tuple[str, str, str | None, bool]]:
    for name, metric in report["metrics"].items():
        value = row["scores"].get(name)
        was = [other["scores"].get(name) if other else None for other in others]
        least, most = spec.bounds(name)
        if metric["kind"] == "rate" or (metric["kind"] == "pooled" and least is None and most is None):
            least, most = (None, 0) if metric["lower_is_better"] else (1, None)  # Whatever is not perfect falls short.
        if value is None:
            missed = name not in row.get("counts", ())
        else:
            missed = (least is not None and value < least) or (most is not None and value > most)
        before = None if set(was) <= {None, value} else ", ".join(shown(one, metric["kind"]) for one in was)
        yield name, shown(value, metric["kind"]), before, missed


def _by_row(runs: Runs) -> dict[int, list[RowLine]]:
    lines = defaultdict(list)
    for line in runs.lines:
        lines[line["row"]].append(line)
    return lines


def eval_page(spec: Eval, measured: Measurement, *, with_text: bool) -> str:
    entries = sorted(_entries(spec, measured), key=lambda entry: _ORDER.index(entry.tags[0]))
    whose = "variant " if measured.report["variants"] else ""
    return render_page(
        "eval.html",
        report=measured.report,
        entries=entries,
        tags={tag: sum(tag in entry.tags for entry in entries) for tag in _ORDER},
        labels={tag: whose * (tag in ("worse", "better")) + tag.replace("-", " ") for tag in _ORDER},
        with_text=with_text,
        sides=[runs.name for runs in measured.runs],
        view=_View(spec, measured),
        words=evaluation,
        shown=shown,
        replied_as=REPLIED_AS,
    )
