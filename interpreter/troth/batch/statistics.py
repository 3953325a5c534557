"""Rates and means, their intervals, and paired comparisons. The row is the unit: its repeats are not independent."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache
from statistics import NormalDist, fmean, stdev

from .report import Confusion, MetricKind, Rate, ScoredRow

_TAIL = 0.025


def _at_least(hits: int, trials: int, chance: float) -> float:
    """The binomial tail. It is summed outwards, so `hits` must not be below the mean."""
    ways = math.lgamma(trials + 1) - math.lgamma(hits + 1) - math.lgamma(trials - hits + 1)
    term = math.exp(ways + hits * math.log(chance) + (trials - hits) * math.log1p(-chance))
    total = 0.0
    while term > total * 1e-17:
        total += term
        term *= (trials - hits) / (hits + 1) * chance / (1 - chance)
        hits += 1
    return total


def _lowest_rate(hits: int, rows: int) -> float:
    low, high = 0.0, hits / rows
    while high - low > 1e-12:
        middle = (low + high) / 2
        low, high = (middle, high) if _at_least(hits, rows, middle) < _TAIL else (low, middle)
    return low


def interval(total: float, rows: int) -> tuple[float, float]:
    """The exact (Clopper-Pearson) 95% interval. With repeats the total may be a fraction, and is rounded outwards."""
    total = round(total, 9)
    return _lowest_rate(math.floor(total), rows), 1 - _lowest_rate(rows - math.ceil(total), rows)


def _within(t: float, freedom: int) -> float:
    """The chance that Student's t lies between -t and t, by the finite series for whole degrees of freedom."""
    angle = math.atan(t / math.sqrt(freedom))
    odd, total = freedom % 2, 0.0
    term = math.cos(angle) ** odd
    for power in range(odd, freedom - 1, 2):
        total += term
        term *= math.cos(angle) ** 2 * (power + 1) / (power + 2)
    return (angle + math.sin(angle) * total) * 2 / math.pi if odd else math.sin(angle) * total


@cache
def _critical_t(freedom: int) -> float:
    low, high = 1.9, 13.0
    while high - low > 1e-10:
        middle = (low + high) / 2
        low, high = (middle, high) if _within(middle, freedom) < 1 - 2 * _TAIL else (low, middle)
    return low


def mean(scores: Sequence[float]) -> Rate:
    """With Student's t interval."""
    if len(scores) < 2:
        return {"rate": scores[0] if scores else None, "interval": None, "rows": len(scores)}
    centre, margin = fmean(scores), _critical_t(len(scores) - 1) * stdev(scores) / math.sqrt(len(scores))
    return {"rate": centre, "interval": [centre - margin, centre + margin], "rows": len(scores)}


def pooled(counts: Sequence[Sequence[float]]) -> Rate:
    """Of each row's hits and total. The items of one row are alike, so the interval is Korn and Graubard's:
    the exact one, for the number of independent items that would vary as much as these rows do.
    """
    counts = [one for one in counts if one[1]]
    if not (rows := len(counts)):
        return {"rate": None, "interval": None, "rows": 0}
    total = math.fsum(of for _, of in counts)
    share = math.fsum(hits for hits, _ in counts) / total
    spread = math.fsum((hits - share * of) ** 2 for hits, of in counts)
    if rows == 1 or spread < 1e-12:  # Rows that all agree do not show how alike their items are.
        size = total**2 / math.fsum(of**2 for _, of in counts)
    else:
        variance = spread * rows / (rows - 1) / total**2
        size = min(
            share * (1 - share) / variance * (NormalDist().inv_cdf(1 - _TAIL) / _critical_t(rows - 1)) ** 2, total
        )
    whole = max(math.floor(size + 1e-9), 1)
    return {"rate": share, "interval": list(interval(share * whole, whole)), "rows": rows}


def rate(scores: Sequence[float]) -> Rate:
    if not scores:
        return {"rate": None, "interval": None, "rows": 0}
    return {"rate": fmean(scores), "interval": list(interval(math.fsum(scores), len(scores))), "rows": len(scores)}


def estimate(kind: MetricKind, name: str, rows: Sequence[ScoredRow]) -> Rate:
    if kind == "pooled":
        return pooled([row["counts"][name] for row in rows if name in row.get("counts", ())])
    return (mean if kind == "mean" else rate)([row["scores"][name] for row in rows if name in row["scores"]])


def sign_test(better: int, worse: int) -> float:
    """The exact two-sided p-value that the rows which differ could go either way: McNemar's test."""
    return min(1.0, 2 * _at_least(max(better, worse), better + worse, 0.5))


def quantile(ordered: Sequence[float], share: float) -> float:
    """By linear interpolation."""
    position = (len(ordered) - 1) * share
    below = int(position)
    return ordered[below] + (ordered[math.ceil(position)] - ordered[below]) * (position - below)


def confusion(pairs: Mapping[tuple[str, str], int], no_answer: str) -> Confusion:
    """From counts of (expected, predicted). A run with no answer lowers recall, and has no precision."""
    expected, predicted = Counter[str](), Counter[str]()
    for (truth, guess), count in pairs.items():
        expected[truth] += count
        predicted[guess] += count
    labels = sorted((expected | predicted).keys() - {no_answer})
    columns = [*labels, *([no_answer] if predicted[no_answer] else [])]
    return {
        "columns": columns,
        "labels": {
            label: {
                "counts": [pairs.get((label, column), 0) for column in columns],
                "precision": pairs.get((label, label), 0) / predicted[label] if predicted[label] else None,
                "recall": pairs.get((label, label), 0) / expected[label] if expected[label] else None,
            }
            for label in labels
        },
    }
