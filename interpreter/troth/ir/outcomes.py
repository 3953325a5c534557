"""What a run comes to."""

from typing import TYPE_CHECKING, Generic, Literal, NotRequired, TypedDict, cast

from msgspec import Struct
from msgspec.structs import asdict, force_setattr

from .clauses import Section
from .diagnostics import Diagnostic, Kind, Status
from .source import Node, Span
from .values import Json

if TYPE_CHECKING:
    from typing_extensions import TypeVar

    Result = TypeVar("Result", default=Json)
else:
    from typing import TypeVar

    Result = TypeVar("Result")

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
    cache_write_tokens: NotRequired[int]
    known_cost: NotRequired[float]
    estimated_cost: NotRequired[float | None]
    unpriced_calls: NotRequired[int]
    reused: NotRequired[int]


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


class ClauseOutcome(Node, frozen=True, kw_only=True):
    """It is `proved` if it has flow rules, and all of them are."""

    composite: str
    section: Section
    text: str
    outcome: Outcome
    evidence: tuple[str, ...] = ()
    proved: bool = False
    # The calls that it refused or had approved. In a finished run they are the end of its evidence.
    rulings: tuple[str, ...] = ()
    call: str | None = None
    span: Span | None = None

    def _meaning(self) -> tuple[object, ...]:
        """A journal keeps its rulings only as evidence."""
        return self.composite, self.section, self.text, self.outcome, self.evidence, self.proved, self.call

    def to_json(self) -> ClauseJson:
        return {
            "composite": self.composite,
            "section": self.section,
            "text": self.text,
            "outcome": self.outcome,
            "evidence": list(self.evidence),
            "proved": self.proved,
        }


class GlanceSection(Struct, frozen=True, kw_only=True):
    """Labelled lines about a result. `said_by` names the seats behind them; with none, code worked them out."""

    title: str
    rows: tuple[tuple[str, str], ...]
    said_by: tuple[str, ...] = ()

    @property
    def source(self) -> str:
        return ", ".join(self.said_by) or "counted by code"


class Usage(Struct, frozen=True, kw_only=True):
    """`calls` counts every attempt. `cost` is in US dollars, and None if any part of it is unknown.

    `known_cost` is the part that is known. `estimated_cost` adds the price table's figures to that, if it gave any.
    `unpriced_calls` are in neither. `reused` counts the replies that an earlier run bought, which add to nothing else.
    """

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    cost: float | None = 0.0
    cache_write_tokens: int = 0
    known_cost: float = 0.0
    estimated_cost: float | None = None
    unpriced_calls: int = 0
    reused: int = 0

    def __post_init__(self) -> None:
        """`cost` alone is enough to give, as the first release stored it."""
        if self.cost is not None:
            force_setattr(self, "known_cost", self.cost)
            force_setattr(self, "unpriced_calls", 0)
        elif self.estimated_cost is None and not self.unpriced_calls:
            force_setattr(self, "unpriced_calls", self.calls or 1)

    @property
    def subtotal(self) -> float:
        """All that is known or estimated."""
        return self.known_cost if self.estimated_cost is None else self.estimated_cost

    def __add__(self, other: "Usage") -> "Usage":
        return self._plus(other, 1)

    def __sub__(self, earlier: "Usage") -> "Usage":
        return self._plus(earlier, -1)

    def _plus(self, other: "Usage", times: int) -> "Usage":
        known = round(self.known_cost + times * other.known_cost, 12)
        unpriced = self.unpriced_calls + times * other.unpriced_calls
        estimated = self.estimated_cost is not None or other.estimated_cost is not None
        return Usage(
            calls=self.calls + times * other.calls,
            input_tokens=self.input_tokens + times * other.input_tokens,
            output_tokens=self.output_tokens + times * other.output_tokens,
            cached_tokens=self.cached_tokens + times * other.cached_tokens,
            cost=None if unpriced or estimated else known,
            cache_write_tokens=self.cache_write_tokens + times * other.cache_write_tokens,
            known_cost=known,
            estimated_cost=round(self.subtotal + times * other.subtotal, 12) if estimated else None,
            unpriced_calls=unpriced,
            reused=self.reused + times * other.reused,
        )

    def to_json(self) -> UsageJson:
        return cast(UsageJson, asdict(self))


class Spending(Struct, frozen=True, array_like=True):
    """What counts against a budget. Unlike usage, it is never unknown."""

    calls: int = 0
    tokens: int = 0
    cost: float = 0

    def plus(self, other: "Spending") -> "Spending":
        return Spending(self.calls + other.calls, self.tokens + other.tokens, self.cost + other.cost)

    def minus(self, other: "Spending") -> "Spending":
        return Spending(self.calls - other.calls, self.tokens - other.tokens, self.cost - other.cost)

    def settled(self, tokens: int, cost: float, usage: Usage) -> "Spending":
        """With a usage in place of what was set aside for it. Whatever a provider does not report stays so."""
        used = usage.input_tokens + usage.output_tokens
        if usage.unpriced_calls:
            return Spending(self.calls, self.tokens + (used - tokens if used else 0), self.cost)
        return Spending(self.calls, self.tokens - tokens + used, self.cost - cost + usage.subtotal)


class Run(Struct, Generic[Result], frozen=True, kw_only=True, weakref=True):
    """A finished run. `result` and `state` are None unless `status` is `ok`."""

    id: str
    status: Status
    result: Result = cast(Json, None)
    state: Json = None
    clauses: tuple[ClauseOutcome, ...] = ()
    usage: Usage = Usage()
    diagnostics: tuple[Diagnostic, ...] = ()
    waiting: list[Question] = []
    # What the loop returned, if that is a declared failure.
    failure: Json = None
    # For people only: the composite's account of its result.
    glance: tuple[GlanceSection, ...] = ()
    # The result as JSON, once it has been given a Python type.
    untyped: Json = None

    def __hash__(self) -> int:
        return hash(self.id)

    def __repr__(self) -> str:
        shown = ("id", "status", "result", "usage", "diagnostics", "waiting")
        return f"Run({', '.join(f'{name}={getattr(self, name)!r}' for name in shown)})"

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
            "result": self.result if self.untyped is None else self.untyped,
            "state": self.state,
            "clauses": [clause.to_json() for clause in self.clauses],
            "usage": self.usage.to_json(),
            "diagnostics": [diagnostic.to_json() for diagnostic in self.diagnostics],
            "failure": self.failure,
            "waiting": self.waiting,
        }
