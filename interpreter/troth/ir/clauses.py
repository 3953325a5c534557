"""Clauses, what every kind of rule does, and what a rule is given to do it with. The kinds are in `rules`."""

import re
from abc import abstractmethod
from collections.abc import Awaitable, Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import ClassVar, Literal, NamedTuple, Protocol, Self

from msgspec import Struct

from .asks import Ask
from .diagnostics import Diagnostic
from .slots import Slot
from .source import Code, Node, Span
from .values import Json

Section = Literal["invariants", "ensures"]
SECTIONS: tuple[Section, ...] = ("invariants", "ensures")

# The name under which a clause's judge is called.
JUDGE_SLOT = "clause-judge"
# What a rule calls the loop's result, where it could name a slot.
RESULT = "result"
_PROMISE = re.compile(r"`?&(?:composite|control)State\.(\w+)")


class Endpoint(Struct, frozen=True):
    """One end of a flow rule: `name`, `name[lane]` or `name.field`."""

    name: str
    lane: str | None = None
    path: tuple[str, ...] = ()

    def selects(self, call: Ask) -> bool:
        """A call that hands the slot on may reach any of its lanes."""
        return self.name in call.reaches or (call.slot == self.name and self.lane in (None, str(call.lane)))

    def __str__(self) -> str:
        return ".".join([self.name if self.lane is None else f"{self.name}[{self.lane}]", *self.path])


class Rule(Node, frozen=True, kw_only=True):
    """One line under a clause. `form` is what follows its keyword, and `about` is what an editor says of it."""

    keyword: ClassVar[str]
    form: ClassVar[str]
    about: ClassVar[str]
    sections: ClassVar[tuple[Section, ...]] = SECTIONS
    # What an `otherwise:` beside it may say, if it takes one.
    choices: ClassVar[tuple[str, ...]] = ()

    span: Span

    @classmethod
    @abstractmethod
    def parse(cls, written: Code) -> Iterable[Self]:
        """Read what follows the keyword, or raise. A list of names gives a rule for each."""

    @property
    @abstractmethod
    def text(self) -> str:
        """What `parse` would read as this rule."""

    @property
    def expressions(self) -> tuple[Code, ...]:
        """Its JavaScript, whose names are checked for it."""
        return ()

    @property
    def otherwise(self) -> str | None:
        return None

    def with_otherwise(self, written: Code) -> Self:
        """`written` is what follows that keyword. Raises unless it is one of the `choices`."""
        raise NotImplementedError

    def check(self, scope: "Scope") -> Iterable[Diagnostic]:
        """What is wrong with it in this composite, short of running."""
        return ()

    @abstractmethod
    def enforce(self, monitor: "Monitor") -> None:
        """Take its place in one run."""

    def __str__(self) -> str:
        written = f"{self.keyword}: {' '.join(self.text.split())}"
        return f"{written}; otherwise: {self.otherwise}" if self.otherwise else written


class FlowRule(Rule, frozen=True, kw_only=True):
    """No request to `sink` depends on `source`, but through the functions that it `excepts`."""

    # A reply whose request depended on the source counts as the source too.
    isolates: ClassVar[bool] = False
    # Both ends are one slot, and each of its lanes is kept from the others.
    among_lanes: ClassVar[bool] = False

    source: Endpoint
    sink: Endpoint
    excepts: tuple[str, ...] = ()

    @property
    def secret(self) -> str:
        return "another lane's reply" if self.among_lanes else f"`{self.source}`"


class Guard(Rule, frozen=True, kw_only=True):
    """A request to `slot` leaves only if it passes: for `allow`, if `code` is true of it.

    If not, it is refused when the rule `refuses`, unless its `approver` lifts the rule; else the run ends.
    """

    choices = "refuse", "ask SLOT"

    slot: str
    code: Code
    refuses: bool = False
    approver: str | None = None
    approver_span: Span | None = None

    @property
    def otherwise(self) -> str | None:
        return f"ask {self.approver}" if self.approver else "refuse" if self.refuses else None

    @property
    def expressions(self) -> tuple[Code, ...]:
        return (self.code,)

    @property
    def reads(self) -> tuple[Code, ...]:
        """All that its verdict depends on, for a proof."""
        return self.expressions


class Clause(Node, frozen=True, kw_only=True):
    """A promise in English, and the rules that enforce it."""

    section: Section
    text: str
    rules: tuple[Rule, ...] = ()
    note: str | None = None
    waived: str | None = None
    span: Span

    @property
    def expressions(self) -> tuple[Code, ...]:
        return tuple(code for rule in self.rules for code in rule.expressions)

    @property
    def flow_rules(self) -> list[FlowRule]:
        return [rule for rule in self.rules if isinstance(rule, FlowRule)]

    @property
    def guards(self) -> list[Guard]:
        return [rule for rule in self.rules if isinstance(rule, Guard)]

    def enforcements(self, remark: Callable[[FlowRule], str]) -> list[str]:
        """Each rule as its author would write it. A flow rule is followed by the remark on its proof."""
        return [f"{rule} ({remark(rule)})" if isinstance(rule, FlowRule) else str(rule) for rule in self.rules]

    @property
    def is_bare(self) -> bool:
        return not self.rules and self.note is None and self.waived is None

    @property
    def promised_field(self) -> str | None:
        """The state field that must be set, for a clause with nothing under it."""
        match = self.is_bare and _PROMISE.match(self.text)
        return match[1] if match else None


def approvers(clauses: Iterable[Clause]) -> set[str]:
    return {rule.approver for clause in clauses for rule in clause.guards if rule.approver}


class Scope(NamedTuple):
    """What a rule may name. `targets` are the names that calls go by, and `lanes` is None unless all are known."""

    slots: Mapping[str, Slot]
    targets: Collection[str]
    inputs: Collection[str]
    lanes: Collection[str] | None
    clauses: Sequence[Clause]
    # Each name of a path, with the fields that a schema declares there.
    fields_along: Callable[[Endpoint], Iterator[tuple[str, Mapping[str, Json]]]]


class Outgoing(NamedTuple):
    """Something that is about to leave. `parts` gives its contents by name, and `what` describes it.

    `unread` names the images and PDFs in it, in which nothing can be looked for.
    """

    what: str
    call: str | None
    parts: Callable[[], dict[str, Json]]
    unread: tuple[str, ...] = ()


# Raises if a rule forbids what is about to leave.
Screen = Callable[[Outgoing], Awaitable[None]]
# Gives a value without what a rule forbids. If it is told where that is, it counts what it takes out.
Redactor = Callable[[Json, str | None], Awaitable[Json]]


class Monitor(Protocol):
    """One clause in one run, as its rules see it."""

    def require(self, code: Code) -> None:
        """It must be true: at each step for an invariant, and else at the end."""

    def keep_apart(self, rule: FlowRule) -> None:
        """It must be proved, and a twin then watches the proof."""

    def guard(self, rule: Guard) -> None:
        """Put each request for its slot to it."""

    def judge(self, values: Sequence[Code]) -> None:
        """Show these to a model, once all else has held."""

    def observe(self, code: Code, shown_as: Code, hear: Callable[[Json], Awaitable[None]]) -> None:
        """Give the value to `hear` before anything is sent, and whenever it may have changed."""

    def screen(self, sinks: Collection[str], screen: Screen) -> None:
        """Put to it all that is sent for these slots, at any depth; or for `result`, the result."""

    def redact(self, sinks: Collection[str], redactor: Redactor) -> None:
        """Put through it all that is sent for these slots, before that is screened."""

    def note_redaction(self, count: int, where: str) -> None: ...

    def note_gap(self, gap: str) -> None:
        """The clause is then at best `partial`."""

    def leak(self, evidence: str, call: str | None, help: str) -> Exception:
        """What to raise, to break the clause and end the run."""

    def too_slow(self, subject: str, span: Span) -> Exception:
        """What to raise once a search has taken more than `step_seconds`."""

    @property
    def declared_fields(self) -> Collection[str]:
        """The names that the composite's schemas give to fields."""

    @property
    def is_strict(self) -> bool:
        """It is not, in a run that began under an earlier release."""

    @property
    def step_seconds(self) -> float: ...

    async def matches(
        self, patterns: list[tuple[str, str]], texts: list[str], span: Span
    ) -> list[list[tuple[int, int]]]:
        """For each text, where its matches start and end. A pattern is JavaScript's source and flags."""
