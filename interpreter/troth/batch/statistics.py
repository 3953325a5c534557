"""Rates, their intervals, and paired comparisons. The row is the unit: its repeats are not independent."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import NormalDist, fmean

from ..ir.values import Json

_Z = NormalDist().inv_cdf(0.975)


def wilson(rate: float, rows: int) -> tuple[float, float]:
    """The 95% interval. With repeats, a row scores between 0 and 1, which can only make it too wide."""
    pull = _Z**2 / rows
    margin = math.sqrt(pull * rate * (1 - rate) + pull**2 / 4)
    low, high = ((rate + pull / 2 + shift) / (1 + pull) for shift in (-margin, margin))
    return 0.0 if rate == 0 else low, 1.0 if rate == 1 else high


def rate(scores: Sequence[float]) -> Json:
    mean = fmean(scores)
    return {"rate": mean, "interval": list(wilson(mean, len(scores))), "rows": len(scores)}


def sign_test(better: int, worse: int) -> float:
    """The exact two-sided p-value that the rows which differ could go either way: McNemar's test."""
    rows = better + worse
    log_all = math.lgamma(rows + 1) - rows * math.log(2)
    tail = sum(
        math.exp(log_all - math.lgamma(k + 1) - math.lgamma(rows - k + 1)) for k in range(min(better, worse) + 1)
    )
    return min(1.0, 2 * tail)


def quantile(ordered: Sequence[float], share: float) -> float:
    """By linear interpolation."""
    position = (len(ordered) - 1) * share
    below = int(position)
    return ordered[below] + (ordered[math.ceil(position)] - ordered[below]) * (position - below)


def confusion(pairs: Mapping[tuple[str, str], int], no_answer: str) -> Json:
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
