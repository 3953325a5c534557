"""Rates, their intervals, and paired comparisons. The row is the unit: its repeats are not independent."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import fmean

from .report import Confusion, Rate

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


def rate(scores: Sequence[float]) -> Rate:
    return {"rate": fmean(scores), "interval": list(interval(math.fsum(scores), len(scores))), "rows": len(scores)}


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
