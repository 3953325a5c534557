"""The report of an eval, as `--json` prints it and `--baseline` reads it."""

from typing import Literal, NotRequired, TypedDict

from ..ir.outcomes import Outcome, UsageJson

MetricKind = Literal["rate", "mean", "pooled"]


class Rate(TypedDict):
    """`rate` is the value of a metric of any kind. With too few rows there is no interval, and with none no value."""

    rate: float | None
    interval: list[float] | None
    rows: int


class Metric(Rate):
    """`missing` counts the runs that gave it no value, and it is `blank` if all did. It has `met` its threshold, and
    has `passed` if it has not regressed either. Both are null if the eval was stopped.
    """

    kind: MetricKind
    judged: bool
    missing: int
    blank: bool
    lower_is_better: bool
    threshold: float | None
    max: float | None
    met: bool | None
    passed: bool | None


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
    """`counts` are the hits and the total of each pooled metric. `answer` is its best repeat's result, in short."""

    row: int
    key: str
    scores: dict[str, float]
    counts: NotRequired[dict[str, list[float]]]
    answer: NotRequired[str]


class ComparedMetric(Rate):
    """The rate is the other side's. `better` and `worse` number the rows on which this side is."""

    difference: float
    better: list[int]
    worse: list[int]
    p: float
    # The largest regression allowed, if there is such a gate, and whether it was kept to.
    allowed: float | None
    passed: bool


class Comparison(TypedDict):
    against: str
    models: list[str]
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
    clauses: dict[Outcome, int]
    metrics: dict[str, Metric]
    confusion: Confusion | None
    usage: UsageJson
    latency: Latency | None
    problems: dict[str, int]
    rows: list[ScoredRow]
    scripted: bool
    # With the baseline, or with the first of the `variants`.
    comparison: Comparison | None
    variants: list[Comparison]
    complete: bool
    # Why each metric that failed did, and why the eval has no verdict if it was stopped.
    failures: dict[str, str]
    stopped: str | None
    # The metrics whose `regression` had no baseline to be checked against.
    unchecked: list[str]
    models: list[str]
    rows_file: str
    date: str
