"""What the rules of one run have asked for, by the moment at which it is due, and what has become of each clause."""

from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence
from typing import NamedTuple

from msgspec import Struct

from ..ir.asks import Ask, Delivery
from ..ir.clauses import Clause, Endpoint, FlowRule, Guard, Redactor, Screen
from ..ir.diagnostics import Diagnostic, Kind
from ..ir.errors import TrothError
from ..ir.outcomes import ClauseOutcome, Outcome
from ..ir.slots import type_schema
from ..ir.source import Code, Span
from ..ir.values import Json
from ..ir.wording import counted, excerpt
from ..linker.plan import Plan
from ..linker.proofs import Proofs
from ..sandbox.client import Sandbox
from ..sandbox.pool import PastLimit
from .standins import has_field


def _is_declared(plan: Plan, source: Endpoint) -> bool:
    return sum(name in fields for name, fields in plan.composite.fields_along(source)) == len(source.path)


class _Stop(Struct, frozen=True):
    """Why a clause was broken."""

    evidence: tuple[str, ...]
    call: str | None


class Verdicts:
    """`finished` is set once every check has had its turn. Clauses are told apart by identity.

    `usual` keeps, for all runs of the plan, what comes of the clauses when nothing is noted of any.
    """

    def __init__(self, plan: Plan, proofs: Proofs, usual: list[ClauseOutcome]) -> None:
        self.finished = False
        self._composite = plan.composite.name
        self._usual = usual
        self._proofs = proofs
        # Whether each hidden field that no schema declares has turned up, or None until there is a value to look in.
        self._fields: dict[Endpoint, bool | None] = {}
        for source in (rule.source for rule in proofs.rules) if proofs.rules else ():
            if source.path and not _is_declared(plan, source):
                given = plan.values.get(source.name)
                self._fields[source] = has_field(given.value, source.path) if given is not None else None
        self._stops: dict[int, _Stop] = {}
        self._gaps: dict[int, dict[str, None]] = {}
        self._judged: dict[int, str | None] = {}
        self._rulings: dict[int, list[str]] = {}

    def look_for_fields(self, call: Ask, delivery: Delivery) -> None:
        for source, found in self._fields.items():
            if not found and delivery.has_reply and source.selects(call):
                self._fields[source] = has_field(delivery.reply, source.path)

    def note_gaps(self, clause: Clause, gaps: Iterable[str]) -> None:
        self._gaps.setdefault(id(clause), {}).update(dict.fromkeys(gaps))

    def await_judgement(self, clause: Clause) -> None:
        self._judged[id(clause)] = None

    def note_judgement(self, clause: Clause, words: str) -> None:
        self._judged[id(clause)] = words

    def note_ruling(self, clause: Clause, words: str) -> None:
        self._rulings.setdefault(id(clause), []).append(words)

    def stop(
        self, kind: Kind, clause: Clause, evidence: tuple[str, ...], call: str | None, site: Span | None, help: str
    ) -> Diagnostic:
        self._stops.setdefault(id(clause), _Stop(evidence, call))
        what = "an invariant" if clause.section == "invariants" else "an ensures clause"
        message = f"`{self._composite}` broke {what}: {excerpt(clause.text, 300)}"
        notes = (*evidence, f"call {call} was made at {site}") if site else evidence
        return Diagnostic(kind, message, clause.span, help, notes, call)

    def outcomes(self, clauses: Iterable[Clause]) -> list[ClauseOutcome]:
        noted = self._stops or self._gaps or self._judged or self._rulings or False in self._fields.values()
        if noted or not self.finished:
            return list(map(self._outcome, clauses))
        if not self._usual:
            self._usual += map(self._outcome, clauses)
        return self._usual

    def _outcome(self, clause: Clause) -> ClauseOutcome:
        stop, rulings = self._stops.get(id(clause)), tuple(self._rulings.get(id(clause), ()))
        outcome, evidence = ("broken", stop.evidence) if stop else self._standing(clause)
        return ClauseOutcome(
            composite=self._composite,
            section=clause.section,
            text=clause.text,
            outcome=outcome,
            evidence=tuple(evidence),
            proved=bool(clause.flow_rules) and all(map(self._proofs.is_proved, clause.flow_rules)),
            rulings=rulings,
            call=stop.call if stop else None,
            span=clause.span,
        )

    def _standing(self, clause: Clause) -> tuple[Outcome, Sequence[str]]:
        """Of a clause that is not broken. Only what was really checked is `held`."""
        noted = [] if clause.note is None else [f"note: {clause.note or 'it cannot be checked'}"]
        judged = [words] if (words := self._judged.get(id(clause))) else []
        if clause.waived is not None:
            return "unchecked", [f"waived: {clause.waived}"]
        if not clause.rules and not clause.promised_field:
            return "unchecked", noted or ["nothing enforces it"]
        if not self.finished or (id(clause) in self._judged and not judged):
            return "unchecked", ["the run ended before it was settled"]
        if clause.promised_field:
            return "partial", [f"`{clause.promised_field}` is set; the rest is not checked"]
        rules = clause.flow_rules
        unseen = (f"`{rule.source}` never turned up" for rule in rules if self._fields.get(rule.source) is False)
        gaps = [*self._gaps.get(id(clause), ()), *unseen, *noted]
        ways = clause.enforcements(self._proofs.summary)
        # Only a replay of an earlier release's run gets this far with a rule that is not proved.
        return "partial" if gaps or not all(map(self._proofs.is_proved, rules)) else "held", [*ways, *judged, *gaps]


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
    redactors: list[tuple[Collection[str], Redactor]] = []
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

    def redact(self, sinks: Collection[str], redactor: Redactor) -> None:
        self._duties.redactors.append((sinks, redactor))

    def note_redaction(self, count: int, where: str) -> None:
        self._verdicts.note_ruling(self._clause, f"redacted: {counted(count, 'match', 'matches')} in {where}")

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

    async def matches(
        self, patterns: list[tuple[str, str]], texts: list[str], span: Span
    ) -> list[list[tuple[int, int]]]:
        try:
            return await self._sandbox.matches(patterns, texts)
        except PastLimit as past:
            raise self._sandbox.limit_error("looking for this pattern", past, span) from None
