"""One metric: from each run's value to each row's score, and whether its threshold is met."""

import math
from collections.abc import Iterable, Sequence
from statistics import fmean

from ..documents.evals import Eval
from ..ir.values import Json
from ..ir.wording import counted, figure
from .report import Metric, MetricKind, ScoredRow

# Rounding must not decide a gate.
SLACK = 1e-12
_LARGEST = 1e100


def _is_number(value: Json) -> bool:
    return type(value) in (int, float) and abs(value) < _LARGEST


def kind_of(value: Json) -> MetricKind | None:
    if isinstance(value, bool):
        return "rate"
    if isinstance(value, list) and len(value) == 2 and all(map(_is_number, value)):
        return "pooled" if 0 <= value[0] <= value[1] else None
    return "mean" if _is_number(value) else None


def common_kind(values: Iterable[Json]) -> MetricKind:
    """One `true` or `false` makes it a rate, since `a && b.length` is meant as one."""
    kinds = set(map(kind_of, values))
    order: tuple[MetricKind, ...] = ("rate", "pooled", "mean")
    return next((kind for kind in order if kind in kinds), "rate")


def counts_misses(spec: Eval, name: str, kind: MetricKind) -> bool:
    """Whether a run without a value can count as `false`. Where less is better, that would be in its favour."""
    return kind == "rate" and spec.bounds(name).most is None and not spec.lower_is_better(name)


def score(row: ScoredRow, name: str, kind: MetricKind, values: Sequence[Json], *, misses_count: bool) -> None:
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


def shortfall(metric: Metric, unexcused: int) -> str | None:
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
