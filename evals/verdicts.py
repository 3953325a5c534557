"""How often is count-ranker's verdict wrong, and how often does each printed interval hold the truth?

    python evals/verdicts.py [TRIALS]

Answers are drawn with a seed from known spreads, so this tests the statistics, not a model. The real composites give
every verdict and interval; each is run once for each count that comes up. Exits 1 if a wanted figure is missed.
"""

import random
import sys
from collections import Counter
from functools import cache
from itertools import count
from math import comb

import troth
from troth.batch.statistics import rate


def even(answers):
    return [1 / answers] * answers


def led_by(share, others):
    return [share, *[(1 - share) / others] * others]


ALIKE = {
    "2 equally likely answers": (even(2), even(2)),
    "10 equally likely answers": (even(10), even(10)),
    "50 equally likely answers": (even(50), even(50)),
    "0.5 each: one rival, against 50": (even(2), led_by(0.5, 50)),
    "0.33 each: two rivals, against 50": (even(3), led_by(1 / 3, 50)),
    "0.7 each: one rival, against 50": (led_by(0.7, 1), led_by(0.7, 50)),
}
SPREADS = [*map(even, (1, 2, 3, 5, 10, 50, 1000)), *(led_by(p, k) for p in (0.5, 0.6, 0.8, 0.9, 0.97) for k in (1, 50))]


def commonest(chance, spread, samples):
    return max(Counter(chance.choices(range(len(spread)), spread, k=samples)).values())


@cache
def profile(most, samples):
    """From stochastic-probe, on answers of which the commonest comes `most` times."""
    serial = count()

    async def probe(request):
        return f"answer {max(next(serial) - most + 1, 0)}"

    given = {"task_brief": "Answer.", "sample_size": samples, "analyst": "count-analyst"}
    return troth.run("stochastic-probe", given, seats={"default": probe}).result


@cache
def ranking(a, b):
    return troth.run("count-ranker", {"records": [profile(*a), profile(*b)]}).result


def verdicts(chance, spreads, sizes, trials):
    """The share of each verdict."""
    drawn = ([(commonest(chance, s, n), n) for s, n in zip(spreads, sizes, strict=True)] for _ in range(trials))
    counts = Counter(ranking(*pair)["verdict"] for pair in drawn)
    return {verdict: counts[verdict] / trials for verdict in ("A", "B", "tie")}


def agreement_coverage(chance, spread, samples, trials):
    intervals = (profile(commonest(chance, spread, samples), samples)["agreement_interval"] for _ in range(trials))
    return sum(low <= max(spread) <= high for low, high in intervals) / trials


def flip_interval(flips, rounds):
    asked = count()

    async def judge(request):
        turn = next(asked)
        verdict = "first" if turn < 2 * flips or turn % 2 == 0 else "second"
        return {"evidence": "None.", "verdict": verdict, "magnitude": "clear"}

    given = {"task_brief": "Rank.", "records": ["a", "b"], "rounds": rounds}
    return troth.run("fair-ranker", given, seats={"default": judge}).result["flip_rate_interval"]


def least_coverage(intervals):
    """Exactly, over true rates from 0.001 to 0.999, given the interval for each count of hits."""
    n = len(intervals) - 1
    return min(
        sum(comb(n, k) * p**k * (1 - p) ** (n - k) for k, (low, high) in enumerate(intervals) if low <= p <= high)
        for p in (step / 1000 for step in range(1, 1000))
    )


def repeats_coverage(chance, rows, a, b, trials):
    """Each row has a chance of its own, from a beta distribution, and is run three times."""

    def score():
        own = chance.betavariate(a, b)
        return sum(chance.random() < own for _ in range(3)) / 3

    intervals = (rate([score() for _ in range(rows)])["interval"] for _ in range(trials))
    return sum(low <= a / (a + b) <= high for low, high in intervals) / trials


def table(*rows):
    print("\n".join("| " + " | ".join(row) + " |" for row in [rows[0], ["---"] * len(rows[0]), *rows[1:]]) + "\n")


def main(trials):
    chance, sizes = random.Random(1), [(7, 7), (20, 20), (7, 20)]
    false = {name: [1 - verdicts(chance, pair, size, trials)["tie"] for size in sizes] for name, pair in ALIKE.items()}
    table(
        ["Equal agreement: a winner is named in", "7 samples", "20 samples", "7 against 20"],
        *([name, *(f"{share:.2%}" for share in shares)] for name, shares in false.items()),
    )
    apart = verdicts(chance, (led_by(0.9, 7), even(8)), (20, 20), trials)
    needed = ranking((5, 7), (2, 7))["samples_needed"]
    told = verdicts(chance, (led_by(5 / 7, 9), led_by(2 / 7, 9)), (needed, needed), trials)
    table(
        ["Unequal agreement", "Right", "Wrong", "Tie"],
        *(
            [name, *(f"{share:.2%}" for share in shares.values())]
            for name, shares in {
                "0.9 against 0.125, 20 samples": apart,
                f"0.71 against 0.29, at the {needed} samples that a tie at 7 asks for": told,
            }.items()
        ),
    )
    coverage = {
        f"`agreement_interval`, {n} samples, {len(SPREADS)} spreads": min(
            agreement_coverage(chance, spread, n, trials) for spread in SPREADS
        )
        for n in (2, 7, 20)
    }
    coverage["`flip_rate_interval`, 1, 3 and 10 rounds"] = min(
        least_coverage([flip_interval(flips, n) for flips in range(n + 1)]) for n in (1, 3, 10)
    )
    coverage["An eval's rate, 4, 20 and 100 rows"] = min(
        least_coverage([rate([1] * hits + [0] * (n - hits))["interval"] for hits in range(n + 1)]) for n in (4, 20, 100)
    )
    coverage["An eval's rate, 20 rows of 3 repeats"] = min(
        repeats_coverage(chance, 20, a, b, trials // 4) for a, b in ((0.05, 0.05), (0.2, 0.02), (1, 1), (9, 1))
    )
    table(["95% interval", "Holds the truth in at least"], *([name, f"{c:.1%}"] for name, c in coverage.items()))
    rare = max(map(max, false.values())) <= 0.05
    return rare and apart["A"] >= 0.95 and apart["B"] == 0 and min(coverage.values()) >= 0.95


if __name__ == "__main__":
    raise SystemExit(0 if main(int(sys.argv[1]) if len(sys.argv) > 1 else 20_000) else 1)
