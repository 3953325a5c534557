"""The report that an eval's runs add up to: each row's scores, each metric, and whether its threshold is met."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from statistics import fmean

from msgspec import Struct

from ..documents.evals import Eval
from ..ir.diagnostics import Kind
from ..ir.outcomes import OUTCOMES, Outcome, Usage
from ..ir.values import Json, as_text, canonical, digest, preview
from ..ir.wording import both_ends, counted, excerpt, figure
from .records import RowLine, errors_of
from .report import Latency, Metric, MetricKind, Report, ScoredRow
from .rows import Row, Rows
from .statistics import confusion, estimate, quantile

# Rounding must not decide a gate.
SLACK = 1e-12
_LARGEST = 1e100

_NO_ANSWER = "(no answer)"
_MOST_LABELS = 50
# The characters of one row's answer, and of all rows', so that a report stays small enough to be a baseline.
_ANSWER, _ANSWERS = 1000, 2_000_000
_CUT_SHORT = {
    kind.code for kind in (Kind.BUDGET, Kind.WAITING, Kind.UNKNOWN_EFFECT, Kind.EFFECT_IN_DOUBT, Kind.STOPPED)
}
_WANTED = {"rate": "true or false", "mean": "a number", "pooled": "`[hits, total]`, with hits from 0 to total"}


def _is_number(value: Json) -> bool:
    return type(value) in (int, float) and abs(value) < _LARGEST


def kind_of(value: Json) -> MetricKind | None:
    if isinstance(value, bool):
        return "rate"
    if isinstance(value, list) and len(value) == 2 and all(map(_is_number, value)):
        return "pooled" if 0 <= value[0] <= value[1] else None
    return "mean" if _is_number(value) else None


def _common_kind(values: Iterable[Json]) -> MetricKind:
    """One `true` or `false` makes it a rate, since `a && b.length` is meant as one."""
    kinds = set(map(kind_of, values))
    order: tuple[MetricKind, ...] = ("rate", "pooled", "mean")
    return next((kind for kind in order if kind in kinds), "rate")


def _counts_misses(spec: Eval, name: str, kind: MetricKind) -> bool:
    """Whether a run without a value can count as `false`. Where less is better, that would be in its favour."""
    return kind == "rate" and spec.bounds(name).most is None and not spec.lower_is_better(name)


def _score(row: ScoredRow, name: str, kind: MetricKind, values: Sequence[Json], *, misses_count: bool) -> None:
    """Give a row the mean of its repeats."""
    usable = [value for value in values if kind_of(value) == kind]
    if misses_count:
        row["scores"][name] = sum(usable) / len(values)
    elif usable and kind == "pooled":
        hits, total = (fmean(part) for part in zip(*usable, strict=True))
        row.setdefault("counts", {})[name] = [hits, total]
        if total:
            row["scores"][name] = hits / total
    elif usable:
        row["scores"][name] = fmean(usable)


def shown(value: float | None, kind: MetricKind) -> str:
    if value is None:
        return "n/a"
    return figure(value) if kind == "mean" else f"{value:.1%}"


def without_a_value(runs: int) -> str:
    return f"{counted(runs, 'run')} gave it no value; see the problems, or allow failed runs by a threshold on `ok`"


def _shortfall(metric: Metric, unexcused: int) -> str | None:
    """Why its threshold is not met. `unexcused` are the runs whose missing values could hide that."""
    value, kind, least, most = metric["rate"], metric["kind"], metric["threshold"], metric["max"]
    if least is None and most is None:
        return None
    if unexcused:
        return without_a_value(unexcused)
    if value is None:
        return "no row gave it a value"
    if kind != "mean" and not all(0 <= bound <= 1 for bound in (least, most) if bound is not None):
        return "it is a rate, so its threshold must be from 0 to 1"
    found = shown(value, kind)
    if metric["interval"]:
        found += f" ({' to '.join(shown(end, kind) for end in metric['interval'])})"
    if least is not None and value < least and not math.isclose(value, least, rel_tol=SLACK):
        return f"{found} is below {shown(least, kind)}"
    if most is not None and value > most and not math.isclose(value, most, rel_tol=SLACK):
        return f"{found} is above {shown(most, kind)}"
    return None


def keys_of(rows: Rows) -> dict[int, str]:
    """By number. Each row is known by its content, so that a baseline still matches after rows are reordered."""
    seen, keys = Counter[str](), {}
    for row in rows:
        content = digest(canonical([row.own, row.extra]))
        seen[content] += 1
        keys[row.number] = f"{content}-{seen[content]}"
    return keys


def _labels(spec: Eval, line: RowLine, predicted: Json) -> tuple[str, str]:
    return _label(line["columns"].get(spec.label_column or "")), _label(predicted)


def _answers(spec: Eval, line: RowLine) -> dict[str, Json]:
    asked = [*spec.questions, *spec.statements]
    return dict.fromkeys(asked) | dict(zip(asked, line.get("answers", ()), strict=False))


def values_of(spec: Eval, line: RowLine) -> dict[str, Json]:
    """Of each metric, in one run."""
    values = _answers(spec, line) | {"ok": line["status"] == "ok"}
    if spec.label_column:
        expected, predicted = _labels(spec, line, values["accuracy"])
        values["accuracy"] = expected == predicted != _NO_ANSWER if values["ok"] else None
    return values


def merit(spec: Eval, values: Mapping[str, Json], first: Iterable[str] = ()) -> list[float]:
    """Sorts runs from the worst to the best: by the metrics that come `first`, then the gated ones, then the rest."""

    def of(name: str) -> float:
        kind, value = kind_of(values[name]), values[name]
        if kind == "pooled":
            value = value[0] / value[1] if value[1] else 1 - spec.lower_is_better(name)
        return -math.inf if kind is None else -value if spec.lower_is_better(name) else +value

    return list(map(of, ["ok", *first, *filter(spec.is_gated, spec.metrics), *spec.metrics]))


class _Run(Struct, frozen=True):
    row: int
    values: dict[str, Json]
    labels: tuple[str, str]
    unanswered: set[str]
    threw: bool
    cut_short: bool


class Scorecard:
    """Takes each run's line in order. It keeps the `lines` only if it is told to. `keys` are by row number."""

    def __init__(self, spec: Eval, rows: Rows, keys: Mapping[int, str], *, keep_lines: bool) -> None:
        self.lines: list[RowLine] = []
        self._spec, self._rows, self._keep_lines = spec, rows, keep_lines
        self._keys = keys
        self._best: dict[int, tuple[list[float], str]] = {}
        self._runs: list[_Run] = []
        self._statuses = Counter[str]()
        self._clauses = Counter[Outcome]()
        self._problems = Counter[str]()
        self._models: dict[str, None] = {}
        self._seconds: list[float] = []
        self._usage = Usage()

    def runs(self) -> Iterator[Row]:
        for row in self._rows:
            yield from [row] * self._spec.repeats

    def add(self, line: RowLine) -> None:
        answers, values = _answers(self._spec, line), values_of(self._spec, line)
        labels = _labels(self._spec, line, answers.get("accuracy"))
        unanswered = {name for name, value in answers.items() if value is None}
        if values["ok"]:
            answer = both_ends(as_text(line["result"]), max(min(_ANSWER, _ANSWERS // len(self._keys)), 20))
            entry = merit(self._spec, values), answer
            self._best[line["row"]] = max(entry, self._best.get(line["row"], entry))
        cut_short = "outage" in line or any(found["code"] in _CUT_SHORT for found in line["diagnostics"][:1])
        self._runs.append(_Run(line["row"], values, labels, unanswered, bool(line.get("errors")), cut_short))
        self._statuses[line["status"]] += 1
        self._usage += Usage(**line["usage"])
        self._clauses.update(line.get("clauses", {}))
        if "seconds" in line and not line["usage"].get("reused"):
            self._seconds.append(line["seconds"])
        self._problems.update(excerpt(text) for text in (*errors_of(line)[:1], *map(": ".join, line.get("errors", ()))))
        if "trace" in line:
            self._models |= dict.fromkeys(line["trace"]["models"])
        if self._keep_lines:
            self.lines.append(line)

    def unexcused(self, name: str, kind: MetricKind) -> int:
        """The runs whose lack of a value could flatter a metric. A threshold on `ok` accounts for those that failed."""
        if _counts_misses(self._spec, name, kind):
            return 0
        excuses = self._spec.bounds("ok").least is not None
        return sum(kind_of(run.values[name]) != kind and (run.values["ok"] or not excuses) for run in self._runs)

    def _is_blank(self, name: str) -> bool:
        """Whether it measured nothing, though there were results."""
        results, is_gated = [run for run in self._runs if run.values["ok"]], self._spec.is_gated(name)
        return bool(results) and all(name in run.unanswered and (run.threw or is_gated) for run in results)

    def report(self, *, scripted: bool, stopped: str | None, with_text: bool) -> Report:
        """Runs that were `stopped` have not failed, and so are not scored. Labels are text."""
        spec, by_row = self._spec, dict[int, list[_Run]]()
        runs = [run for run in self._runs if not (stopped and run.cut_short)]
        for run in runs:
            by_row.setdefault(run.row, []).append(run)
        rows: list[ScoredRow] = [{"row": number, "key": self._keys[number], "scores": {}} for number in by_row]
        for row in rows:
            if with_text and row["row"] in self._best:
                row["answer"] = self._best[row["row"]][1]
        metrics, failures, problems = dict[str, Metric](), dict[str, str](), self._problems.copy()
        for name in spec.metrics:
            kind, bounds = _common_kind(run.values[name] for run in runs), spec.bounds(name)
            misses_count = _counts_misses(spec, name, kind)
            for row in rows:
                _score(row, name, kind, [run.values[name] for run in by_row[row["row"]]], misses_count=misses_count)
            lacking = [run for run in runs if kind_of(run.values[name]) != kind]
            problems.update(_odd(name, kind, run.values[name]) for run in lacking if run.values["ok"] and not run.threw)
            metrics[name] = {
                **estimate(kind, name, rows),
                "kind": kind,
                "judged": name in spec.statements,
                "missing": len(lacking),
                "blank": self._is_blank(name),
                "lower_is_better": spec.lower_is_better(name),
                "threshold": bounds.least,
                "max": bounds.most,
                "met": None,
                "passed": None,
            }
            if not stopped:
                blank = "no run gave it a value; see the problems" if metrics[name]["blank"] else None
                why_not = blank or _shortfall(metrics[name], self.unexcused(name, kind))
                metrics[name]["met"] = metrics[name]["passed"] = why_not is None
                if why_not:
                    failures[name] = why_not
        if not (stopped or self._statuses["ok"]):  # It has measured nothing, whatever its thresholds.
            failures["ok"] = "no run gave a result"
        return {
            "eval": spec.path,
            "subject": spec.written.value["subject"],
            "description": spec.written.get("description", "").value,
            "passed": not (stopped or failures),
            "repeats": spec.repeats,
            "statuses": dict(self._statuses),
            "contract_breaks": self._statuses["broken"],
            "clauses": {outcome: self._clauses[outcome] for outcome in OUTCOMES},
            "metrics": metrics,
            "confusion": confusion(_label_pairs(runs), _NO_ANSWER) if spec.label_column and with_text else None,
            "usage": self._usage.to_json(),
            "latency": _latency(sorted(self._seconds)) if self._seconds else None,
            "problems": dict(problems.most_common(10)),
            "rows": rows,
            "scripted": scripted,
            "comparison": None,
            "variants": [],
            "complete": not stopped,
            "failures": failures,
            "stopped": stopped,
            "unchecked": list(spec.regression),
            "models": list(self._models),
            "rows_file": self._rows.path,
            "date": datetime.now(UTC).isoformat(timespec="seconds"),
        }


def _odd(name: str, kind: MetricKind, value: Json) -> str:
    """Text is not quoted, since it may be a reply."""
    found = preview(value, 30) if value is None or kind_of(value) else "something else"
    return f"the metric `{name}` is {found}, not {_WANTED[kind]}"


def _label_pairs(runs: list[_Run]) -> Counter[tuple[str, str]]:
    pairs, predictions = Counter[tuple[str, str]](), set[str]()
    for expected, predicted in (run.labels for run in runs):
        if len(predictions) < _MOST_LABELS:  # Free text must not make the table endless.
            predictions.add(predicted)
        known = predicted in predictions or predicted in (expected, _NO_ANSWER)
        pairs["(no label)" if expected == _NO_ANSWER else expected, predicted if known else "(other)"] += 1
    return pairs


def _label(value: Json) -> str:
    """Spreadsheets change case, and add spaces and decimals."""
    text = "" if value is None else as_text(value).strip().casefold()
    return re.sub(r"^(-?\d+)\.0+$", r"\1", text) or _NO_ANSWER


def _latency(ordered: list[float], bins: int = 30) -> Latency:
    counts = Counter(min(int(value / (ordered[-1] or 1) * bins), bins - 1) for value in ordered)
    return {
        "mean": fmean(ordered),
        "p50": quantile(ordered, 0.5),
        "p95": quantile(ordered, 0.95),
        "max": ordered[-1],
        "histogram": [counts[index] for index in range(bins)],
    }
