"""The report of an eval, as `--json` prints it and `--baseline` reads it."""

from typing import TypedDict

from ..ir.outcomes import UsageJson


class Rate(TypedDict):
    rate: float
    interval: list[float]
    rows: int


class Metric(Rate):
    threshold: float | None
    passed: bool


class Label(TypedDict):
    counts: list[int]
    precision: float | None
    recall: float | None


class Confusion(TypedDict):
    columns: list[str]
    labels: dict[str, Label]


class Latency(TypedDict):
    mean: float
    p50: float
    p95: float
    max: float
    histogram: list[int]


class ScoredRow(TypedDict):
    row: int
    key: str
    scores: dict[str, float]


class ComparedMetric(Rate):
    """The rate is the other side's. `better` and `worse` number the rows on which this side is."""

    difference: float
    better: list[int]
    worse: list[int]
    p: float


class Comparison(TypedDict):
    against: str
    usage: UsageJson | None
    rows: int
    unmatched: int
    metrics: dict[str, ComparedMetric]


class Report(TypedDict):
    eval: str
    subject: str
    description: str
    passed: bool
    repeats: int
    statuses: dict[str, int]
    contract_breaks: int
    metrics: dict[str, Metric]
    confusion: Confusion | None
    usage: UsageJson
    latency: Latency | None
    problems: dict[str, int]
    rows: list[ScoredRow]
    scripted: bool
    comparison: Comparison | None
    complete: bool
