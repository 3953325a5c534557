"""What a run comes to."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple, NotRequired, TypedDict

from .codes import Kind, Status
from .diagnostics import Diagnostic
from .nodes import Section
from .source import Span
from .values import Json

Outcome = Literal["held", "partial", "unchecked", "broken"]
OUTCOMES: tuple[Outcome, ...] = ("held", "partial", "unchecked", "broken")


class ClauseJson(TypedDict):
    composite: str
    section: Section
    text: str
    outcome: Outcome
    evidence: list[str]
    proved: bool


class UsageJson(TypedDict):
    calls: int
    input_tokens: int
    output_tokens: int
    cached_tokens: int
    cost: float | None


class Question(TypedDict):
    """A call that waits for a person. `problem` is what was wrong with the last answer."""

    call: str
    slot: str
    brief: str | None
    records: list[Json] | None
    schema: Json
    input: NotRequired[Json]
    messages: NotRequired[list[Json]]
    system: NotRequired[str]
    attach: NotRequired[list[Json]]
    problem: NotRequired[str]


@dataclass(frozen=True, slots=True, kw_only=True)
class ClauseOutcome:
    """It is `proved` if it has flow rules, and all of them are."""

    composite: str
    section: Section
    text: str
    outcome: Outcome
    evidence: tuple[str, ...] = ()
    proved: bool = False
    # The calls that it refused or had approved. In a finished run they are the end of its evidence.
    rulings: tuple[str, ...] = field(default=(), compare=False, repr=False)
    call: str | None = None
    span: Span | None = None

    def to_json(self) -> ClauseJson:
        return {
            "composite": self.composite,
            "section": self.section,
            "text": self.text,
            "outcome": self.outcome,
            "evidence": list(self.evidence),
            "proved": self.proved,
        }


@dataclass(frozen=True, slots=True, kw_only=True)
class GlanceSection:
    """Labelled lines about a result. `said_by` names the seats behind them; with none, code worked them out."""

    title: str
    rows: tuple[tuple[str, str], ...]
    said_by: tuple[str, ...] = ()

    @property
    def source(self) -> str:
        return ", ".join(self.said_by) or "counted by code"


@dataclass(frozen=True, slots=True, kw_only=True)
class Usage:
    """`calls` counts every attempt. `cost` is in US dollars, and None if any part of it is unknown."""

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    cost: float | None = 0.0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            calls=self.calls + other.calls,
            input_tokens=self.input_tokens + other.input_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            cached_tokens=self.cached_tokens + other.cached_tokens,
            cost=None if self.cost is None or other.cost is None else round(self.cost + other.cost, 12),
        )

    def __sub__(self, earlier: "Usage") -> "Usage":
        return self + Usage(
            calls=-earlier.calls,
            input_tokens=-earlier.input_tokens,
            output_tokens=-earlier.output_tokens,
            cached_tokens=-earlier.cached_tokens,
            cost=earlier.cost and -earlier.cost,
        )

    def to_json(self) -> UsageJson:
        return {
            "calls": self.calls,
            "input_tokens": self.input_tokens,
            "output_tokens": self.output_tokens,
            "cached_tokens": self.cached_tokens,
            "cost": self.cost,
        }


class Spending(NamedTuple):
    """What counts against a budget. Unlike usage, it is never unknown."""

    calls: int = 0
    tokens: int = 0
    cost: float = 0

    def plus(self, other: "Spending") -> "Spending":
        return Spending(self.calls + other.calls, self.tokens + other.tokens, self.cost + other.cost)

    def minus(self, other: "Spending") -> "Spending":
        return Spending(self.calls - other.calls, self.tokens - other.tokens, self.cost - other.cost)

    def settled(self, usage: Usage) -> "Spending":
        """What this reservation comes to. Whatever a provider does not report stays as it was reserved."""
        tokens = usage.input_tokens + usage.output_tokens
        if usage.cost is None:
            return Spending(self.calls, tokens or self.tokens, self.cost)
        return Spending(self.calls, tokens, usage.cost)


@dataclass(frozen=True, slots=True, kw_only=True)
class Run:
    """A finished run. `result` and `state` are None unless `status` is `ok`."""

    id: str
    status: Status
    result: Json = None
    state: Json = field(default=None, repr=False)
    clauses: tuple[ClauseOutcome, ...] = field(default=(), repr=False)
    usage: Usage = Usage()
    diagnostics: tuple[Diagnostic, ...] = ()
    waiting: list[Question] = field(default_factory=list, hash=False)
    # For people only: the composite's account of its result, and what makes that result a failure.
    glance: tuple[GlanceSection, ...] = field(default=(), repr=False)
    failure: str | None = field(default=None, repr=False)

    @property
    def errors(self) -> tuple[Diagnostic, ...]:
        return tuple(found for found in self.diagnostics if found.severity == "error")

    @property
    def cause(self) -> Kind | None:
        """What ended it, unless it is `ok`."""
        return None if self.status == "ok" else self.diagnostics[0].kind

    def to_json(self) -> dict[str, Json]:
        """The object that `troth run --json` prints."""
        return {
            "run": self.id,
            "status": self.status,
            "result": self.result,
            "state": self.state,
            "clauses": [clause.to_json() for clause in self.clauses],
            "usage": self.usage.to_json(),
            "diagnostics": [diagnostic.to_json() for diagnostic in self.diagnostics],
        } | ({"waiting": self.waiting} if self.waiting else {})
