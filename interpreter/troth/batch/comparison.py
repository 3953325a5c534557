"""An eval beside another of the same rows, and the gate on how much worse it may be."""

from collections.abc import Collection
from contextlib import suppress

from msgspec import Struct

from ..documents.evals import Eval
from ..documents.files import read_source
from ..ir.diagnostics import Kind
from ..ir.errors import error
from ..ir.limits import DATA_BYTES
from ..ir.outcomes import UsageJson
from ..ir.values import parse_json
from ..ir.wording import counted, figure
from .report import ComparedMetric, Comparison, MetricKind, Report, ScoredRow
from .scorecard import SLACK, Scorecard, kind_of, without_a_value
from .statistics import estimate, sign_test

_SIGNIFICANT = 0.05


class Side(Struct, frozen=True):
    """What is compared with. `usage` is known if it ran just now."""

    name: str
    rows: list[ScoredRow]
    kinds: dict[str, MetricKind]
    models: list[str]
    complete: bool
    # The metrics that no run gave a value.
    blank: list[str]
    usage: UsageJson | None = None

    @classmethod
    def of(cls, name: str, report: Report, usage: UsageJson | None = None) -> "Side":
        """The first release's reports hold only rates, and name no models."""
        kinds: dict[str, MetricKind] = {metric: "rate" for row in report["rows"] for metric in row["scores"]}
        metrics = report.get("metrics", {})
        kinds |= {metric: found.get("kind", "rate") for metric, found in metrics.items()}
        models = list(map(str, report.get("models", ())))
        dead = not any(row["scores"].get("ok", 1) for row in report["rows"])
        blank = [metric for metric in kinds if dead or (metric in metrics and metrics[metric].get("blank"))]
        return cls(name, report["rows"], kinds, models, report.get("complete", True), blank, usage)


def read_baseline(path: str) -> Side:
    with suppress(ValueError, TypeError, KeyError, AttributeError):
        side = Side.of(path, parse_json(read_source(path, DATA_BYTES).text))
        if all(_is_sound(row, side.kinds) for row in side.rows):
            return side
    raise error(Kind.SYNTAX, f"{path} is not an eval's report", None, "write one with `troth eval --out`")


def _is_sound(row: ScoredRow, kinds: dict[str, MetricKind]) -> bool:
    scores = (
        kind_of(one) == "mean" and (kinds[name] == "mean" or 0 <= one <= 1) for name, one in row["scores"].items()
    )
    counts = (kind_of(one) == "pooled" for one in row.get("counts", {}).values())
    return isinstance(row["key"], str) and all(scores) and all(counts)


def require_comparable(spec: Eval, baseline: Side, keys: Collection[str]) -> None:
    """A gate with nothing to compare would let every build through."""
    again = "write the baseline again, with `troth eval --out`"
    for name, gate in spec.written.get("regression").entries().items():
        if not baseline.complete:
            raise error(Kind.USAGE, f"{baseline.name} is of an eval that was stopped", gate.key_place, again)
        if name not in baseline.kinds:
            raise error(Kind.USAGE, f"{baseline.name} has no metric `{name}`", gate.key_place, again)
        if name in baseline.blank:
            raise error(Kind.USAGE, f"no run in {baseline.name} gave `{name}` a value", gate.key_place, again)
        if not any(row["key"] in keys for row in baseline.rows):
            help = f"a row matches only if all of its columns do; {again}"
            raise error(Kind.USAGE, f"{baseline.name} shares no row with this eval", gate.key_place, help)


def compare(spec: Eval, report: Report, other: Side) -> Comparison:
    """Row by row, over the rows and metrics that the two share."""
    theirs = {row["key"]: row for row in other.rows}
    shared = [(row, theirs[row["key"]]) for row in report["rows"] if row["key"] in theirs]
    metrics: dict[str, ComparedMetric] = {}
    for name, metric in report["metrics"].items():
        kind, sign = metric["kind"], -1 if spec.lower_is_better(name) else 1
        pairs = [pair for pair in shared if all(name in {*row["scores"], *row.get("counts", ())} for row in pair)]
        ours, its = (estimate(kind, name, [pair[side] for pair in pairs]) for side in (0, 1))
        if other.kinds.get(name) != kind or ours["rate"] is None or its["rate"] is None:
            continue
        scored = [pair for pair in pairs if all(name in row["scores"] for row in pair)]
        gains = {row["row"]: sign * (row["scores"][name] - old["scores"][name]) for row, old in scored}
        better, worse = [row for row in gains if gains[row] > 0], [row for row in gains if gains[row] < 0]
        metrics[name] = {
            **its,
            "difference": ours["rate"] - its["rate"],
            "better": better,
            "worse": worse,
            "p": sign_test(len(better), len(worse)),
            "allowed": None,
            "passed": True,
        }
    return {
        "against": other.name,
        "models": other.models,
        "usage": other.usage,
        "rows": len(shared),
        "unmatched": len(report["rows"]) - len(shared),
        "metrics": metrics,
    }


def gate_regressions(spec: Eval, card: Scorecard, report: Report, comparison: Comparison) -> None:
    report["unchecked"] = []
    for name, allowed in spec.regression.items():
        kind, compared = report["metrics"][name]["kind"], comparison["metrics"].get(name)
        if report["metrics"][name]["blank"]:
            why_not: str | None = report["failures"][name]
        elif unexcused := card.unexcused(name, kind):
            why_not = without_a_value(unexcused)
        elif compared is None:
            why_not = "no row has a value of the same kind both here and in the baseline"
        elif kind != "mean" and allowed > 1:
            why_not = "it is a rate, so its `regression` must be from 0 to 1"
        else:
            why_not = _regression(compared, kind, allowed, spec.lower_is_better(name))
        if compared:
            compared["allowed"], compared["passed"] = allowed, why_not is None
        if why_not:
            earlier = report["failures"].get(name)
            report["failures"][name] = f"{earlier}; {why_not}" if earlier and earlier != why_not else why_not
            report["metrics"][name]["passed"] = report["passed"] = False


def _regression(compared: ComparedMetric, kind: MetricKind, allowed: float, lower_is_better: bool) -> str | None:
    loss = compared["difference"] if lower_is_better else -compared["difference"]
    if loss <= allowed + SLACK * abs(compared["rate"] or 0):
        return None
    by, most = (figure(one) if kind == "mean" else f"{figure(one * 100)} points" for one in (loss, allowed))
    worse, better = len(compared["worse"]), len(compared["better"])
    chance = (
        "chance is unlikely to explain it"
        if worse > better and compared["p"] < _SIGNIFICANT
        else "chance could explain it"
    )
    return (
        f"it {'rose' if lower_is_better else 'fell'} by {by} against the baseline, past the {most} allowed. "
        f"With {counted(worse, 'row')} worse and {better:,} better, {chance} (p = {compared['p']:.3f})"
    )
