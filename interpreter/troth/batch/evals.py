"""An eval file, and the report that its runs add up to."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from statistics import fmean

from ..documents import formats
from ..documents.conform import conform
from ..documents.files import read_source
from ..documents.yaml_reader import read_yaml
from ..ir.codes import Kind
from ..ir.errors import error
from ..ir.limits import DATA_BYTES
from ..ir.located import Located
from ..ir.outcomes import Usage, UsageJson
from ..ir.source import Code
from ..ir.values import Json, as_text, canonical, digest, parse_json
from ..ir.wording import excerpt, suggest
from .records import RowLine, errors_of
from .report import ComparedMetric, Comparison, Latency, Metric, Report, ScoredRow
from .rows import Row, Rows
from .statistics import confusion, quantile, rate, sign_test

NO_ANSWER = "(no answer)"
_MOST_LABELS = 50


@dataclass(frozen=True)
class Eval:
    path: str
    written: Located

    @property
    def rows(self) -> str | None:
        named = self.written.get("rows").value
        return named and os.path.normpath(os.path.join(os.path.dirname(self.path), named.replace("\\", "/")))

    @property
    def repeats(self) -> int:
        return int(self.written.get("repeats", 1).value)

    @property
    def label_column(self) -> str | None:
        column: str | None = self.written.get("labels").get("expected").value
        return column

    @property
    def metrics(self) -> list[str]:
        """`ok` is the share of runs that gave a result, and `accuracy` that of those with the expected label."""
        return list(
            dict.fromkeys(["ok", *(["accuracy"] if self.label_column else []), *self.written.get("metrics").entries()])
        )

    @property
    def questions(self) -> tuple[Code, ...]:
        parts = [*self.written.get("metrics").entries().values(), *self.written.get("labels").get("predicted")]
        return tuple(Code(part.value.strip(), part.span) for part in parts)


def read_eval(path: str) -> Eval:
    written = read_yaml(read_source(path))
    conform(written, formats.EVAL, "the eval")
    found = Eval(path, written)
    for name, metric in written.get("metrics").entries().items():
        if name == "ok" or (name == "accuracy" and found.label_column):
            raise error(Kind.STRUCTURE, f"`{name}` is a built-in metric", metric.key_place, "give yours another name")
    for name, threshold in written.get("thresholds").entries().items():
        if name not in found.metrics:
            raise error(
                Kind.STRUCTURE, f"there is no metric `{name}`", threshold.key_place, suggest(name, found.metrics)
            )
    return found


class Scorecard:
    """Takes each run's line in order; a row's repeats come one after another."""

    def __init__(self, spec: Eval, rows: Rows) -> None:
        self._spec = spec
        self._rows = rows
        self._named = list(spec.written.get("metrics").entries())
        self._keys: dict[int, str] = {}
        self._scores: dict[int, dict[str, int]] = {}
        self._pairs = Counter[tuple[str, str]]()
        self._predictions: set[str] = set()
        self._statuses = Counter[str]()
        self._problems = Counter[str]()
        self._seconds: list[float] = []
        self._usage = Usage()

    def runs(self) -> Iterator[Row]:
        """Each row is known by its content, so that a baseline still matches after rows are reordered."""
        seen = Counter[str]()
        for row in self._rows:
            seen[content := digest(canonical([row.own, row.extra]))] += 1
            self._keys[row.number] = f"{content}-{seen[content]}"
            yield from [row] * self._spec.repeats

    def add(self, line: RowLine) -> None:
        answers, finished = line.get("answers") or [None] * len(self._spec.questions), line["status"] == "ok"
        passed = {"ok": finished} | {name: answer is True for name, answer in zip(self._named, answers, strict=False)}
        if column := self._spec.label_column:
            expected, predicted = _label(line["columns"].get(column)), _label(answers[-1])
            passed["accuracy"] = expected == predicted != NO_ANSWER
            if len(self._predictions) < _MOST_LABELS:  # Free text must not make the table endless.
                self._predictions.add(predicted)
            known = predicted in self._predictions or predicted in (expected, NO_ANSWER)
            self._pairs["(no label)" if expected == NO_ANSWER else expected, predicted if known else "(other)"] += 1
        scores = self._scores.setdefault(line["row"], dict.fromkeys(self._spec.metrics, 0))
        for name in scores:
            scores[name] += passed[name]
        self._statuses[line["status"]] += 1
        self._usage += Usage(**line["usage"])
        self._seconds += [line["seconds"]] if "seconds" in line else []
        errors = errors_of(line)
        odd = [
            f"the metric `{name}` is not a boolean"
            for name, answer in zip(self._named, answers, strict=False)
            if not isinstance(answer, bool | None)
        ]
        self._problems.update(excerpt(text) for text in (*errors[:1], *map(": ".join, line.get("errors", ())), *odd))

    def report(self, *, scripted: bool) -> Report:
        spec = self._spec
        rows: list[ScoredRow] = [
            {
                "row": number,
                "key": self._keys[number],
                "scores": {name: count / spec.repeats for name, count in scores.items()},
            }
            for number, scores in self._scores.items()
        ]
        metrics: dict[str, Metric] = {}
        for name in spec.metrics:
            found = rate([row["scores"][name] for row in rows])
            threshold = spec.written.get("thresholds").get(name).value
            passed = threshold is None or found["rate"] >= threshold - 1e-12
            metrics[name] = {**found, "threshold": threshold, "passed": passed}
        return {
            "eval": spec.path,
            "subject": spec.written.value["subject"],
            "description": spec.written.get("description", "").value,
            # An eval in which nothing ran has measured nothing, whatever its thresholds.
            "passed": bool(self._statuses["ok"]) and all(metric["passed"] for metric in metrics.values()),
            "repeats": spec.repeats,
            "statuses": dict(self._statuses),
            "contract_breaks": self._statuses["broken"],
            "metrics": metrics,
            "confusion": confusion(self._pairs, NO_ANSWER) if spec.label_column else None,
            "usage": self._usage.to_json(),
            "latency": _latency(sorted(self._seconds)) if self._seconds else None,
            "problems": dict(self._problems.most_common(10)),
            "rows": rows,
            "scripted": scripted,
            "comparison": None,
            "complete": True,
        }


def _label(value: Json) -> str:
    """Spreadsheets change case, and add spaces and decimals."""
    text = "" if value is None else as_text(value).strip().casefold()
    return re.sub(r"^(-?\d+)\.0+$", r"\1", text) or NO_ANSWER


def _latency(ordered: list[float], bins: int = 30) -> Latency:
    counts = Counter(min(int(value / (ordered[-1] or 1) * bins), bins - 1) for value in ordered)
    return {
        "mean": fmean(ordered),
        "p50": quantile(ordered, 0.5),
        "p95": quantile(ordered, 0.95),
        "max": ordered[-1],
        "histogram": [counts[index] for index in range(bins)],
    }


def read_baseline(path: str) -> list[ScoredRow]:
    with suppress(ValueError, TypeError, KeyError, AttributeError):
        rows: list[ScoredRow] = parse_json(read_source(path, DATA_BYTES).text)["rows"]
        if all(
            isinstance(row["key"], str) and all(0 <= score <= 1 for score in row["scores"].values()) for row in rows
        ):
            return rows
    raise error(Kind.SYNTAX, f"{path} is not an eval's report", None, "write one with `troth eval --out`")


def compare(report: Report, other: list[ScoredRow], against: str, usage: UsageJson | None) -> Comparison:
    """Row by row, over the rows and metrics that the two share. `usage` is the other side's, if it ran just now."""
    theirs = {row["key"]: row["scores"] for row in other}
    shared = [(row, theirs[row["key"]]) for row in report["rows"] if row["key"] in theirs]
    metrics: dict[str, ComparedMetric] = {}
    for name in report["metrics"]:
        if pairs := [(row["row"], row["scores"][name], its[name]) for row, its in shared if name in its]:
            better, worse = [n for n, ours, its in pairs if ours > its], [n for n, ours, its in pairs if ours < its]
            its_rate = rate([its for _, _, its in pairs])
            metrics[name] = {
                **its_rate,
                "difference": fmean(ours for _, ours, _ in pairs) - its_rate["rate"],
                "better": better,
                "worse": worse,
                "p": sign_test(len(better), len(worse)),
            }
    unmatched = len(report["rows"]) - len(shared)
    return {"against": against, "usage": usage, "rows": len(shared), "unmatched": unmatched, "metrics": metrics}
