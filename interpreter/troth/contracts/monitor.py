"""What the rules of one run have asked for, gathered by the moment at which it is due."""

from collections.abc import Awaitable, Callable, Collection, Sequence
from typing import NamedTuple

from msgspec import Struct

from ..ir.clauses import Clause, FlowRule, Guard, Screen
from ..ir.errors import TrothError
from ..ir.source import Code, Span
from ..ir.types import type_schema
from ..ir.values import Json
from ..linker.plan import Plan
from ..sandbox.client import Sandbox
from ..sandbox.pool import PastLimit
from .verdicts import Verdicts


class ClauseGuard(NamedTuple):
    clause: Clause
    rule: Guard


class Observer(Struct):
    """`reads` is what its expression read when it was last evaluated."""

    clause: Clause
    code: Code
    shown_as: Code
    hear: Callable[[Json], Awaitable[None]]
    reads: Sequence[str] | None = None


class Duties(Struct):
    invariants: list[tuple[Clause, Code]] = []
    ensures: list[tuple[Clause, Code]] = []
    flows: dict[FlowRule, list[Clause]] = {}
    guards: dict[str, list[ClauseGuard]] = {}
    observers: list[Observer] = []
    screens: list[tuple[Collection[str], Screen]] = []
    # By each clause's identity, since two may be equal.
    judged: dict[int, tuple[Clause, list[Code]]] = {}


def _declared_fields(plan: Plan) -> set[str]:
    composite, names = plan.composite, set[str]()
    schemas = [*composite.schemas.values(), *filter(None, map(composite.reply_schema, composite.slots.values()))]
    waiting = [schema.value for schema in schemas] + [type_schema(field.type) for field in plan.target.config.values()]
    while waiting:
        if isinstance(part := waiting.pop(), dict):
            names.update(part["properties"] if isinstance(part.get("properties"), dict) else ())
        waiting += part.values() if isinstance(part, dict) else part if isinstance(part, list) else ()
    return names | {*plan.target.input_names}


class ClauseMonitor(Struct, frozen=True):
    """The `Monitor` of one clause."""

    _clause: Clause
    _duties: Duties
    _verdicts: Verdicts
    _sandbox: Sandbox
    _plan: Plan
    _leak: Callable[[Clause, tuple[str, ...], str | None, str], TrothError]

    def require(self, code: Code) -> None:
        due = self._duties.invariants if self._clause.section == "invariants" else self._duties.ensures
        due.append((self._clause, code))

    def keep_apart(self, rule: FlowRule) -> None:
        self._duties.flows.setdefault(rule, []).append(self._clause)

    def guard(self, rule: Guard) -> None:
        self._duties.guards.setdefault(rule.slot, []).append(ClauseGuard(self._clause, rule))

    def judge(self, values: Sequence[Code]) -> None:
        self._duties.judged.setdefault(id(self._clause), (self._clause, []))[1].extend(values)
        self._verdicts.await_judgement(self._clause)

    def observe(self, code: Code, shown_as: Code, hear: Callable[[Json], Awaitable[None]]) -> None:
        self._duties.observers.append(Observer(self._clause, code, shown_as, hear))

    def screen(self, sinks: Collection[str], screen: Screen) -> None:
        self._duties.screens.append((sinks, screen))

    def note_gap(self, gap: str) -> None:
        self._verdicts.note_gaps(self._clause, [gap])

    def leak(self, evidence: str, call: str | None, help: str) -> TrothError:
        return self._leak(self._clause, (evidence,), call, help)

    def too_slow(self, subject: str, span: Span) -> TrothError:
        return self._sandbox.limit_error(subject, PastLimit("time"), span)

    @property
    def declared_fields(self) -> Collection[str]:
        return self._plan.compiled(_declared_fields)

    @property
    def is_strict(self) -> bool:
        return self._sandbox.strict

    @property
    def step_seconds(self) -> float:
        return self._sandbox.step_seconds

    async def matches(self, patterns: list[tuple[str, str]], texts: list[str], span: Span) -> bool:
        try:
            return await self._sandbox.matches(patterns, texts)
        except PastLimit as past:
            raise self._sandbox.limit_error("looking for this pattern", past, span) from None
