"""Admitting a call: the guards of every composite whose slot it fills, and asking their approvers."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

from msgspec.structs import replace

from ..contracts.expressions import Failure
from ..contracts.monitor import ClauseGuard
from ..ir.asks import Ask, Body, Content, Delivery
from ..ir.clauses import Clause, Guard, approvers
from ..ir.diagnostics import Diagnostic, Kind
from ..ir.errors import TrothError, error
from ..ir.slots import Schema
from ..ir.source import Code
from ..ir.values import Json, canonical, preview
from ..ir.wording import excerpt
from ..journal import events as ev
from ..journal.files import is_past
from ..linker.plan import SeatTarget
from ..rules.allow import Allow
from ..rules.cap import Cap
from ..seats.spec import ProgramSpec
from .asking import catchable
from .calls import Call, tool_slots
from .failures import Sealed
from .playback import Mode
from .scope import Owner, RunScope
from .store import Charge
from .sums import charge_of
from .tools import misfit_arguments

BRIEF = "The call in the records goes ahead only if you approve it, because of this rule:\n\n"
_APPROVAL = {
    "type": "object",
    "properties": {"reason": {"type": "string"}, "approved": {"type": "boolean"}, "by": {"type": "string"}},
    "required": ["approved"],
    "additionalProperties": False,
}


class _Rule(NamedTuple):
    """`approval` is the id of the call in which its approver is asked. One that `is_added` is of today's documents."""

    owner: Owner
    clause: Clause
    guard: Guard
    expressions: Sequence[Code]
    approval: str
    is_added: bool = False


class _Denial(NamedTuple):
    """The caller is `told` only an approver's own words, since any other reason may quote what a clause protects."""

    reason: str
    told: str | None = None
    expired: str | None = None


async def admit(run: RunScope, call: Call, caller: Owner) -> None:
    """Raises unless the call may leave. It is then among the `calls` of each composite that follows it."""
    await _require_arguments(run, call)
    admission, playback = _Admission(run, call, caller), run.playback
    recorded, is_due = playback.ruling(call.id), playback.is_yet_to_leave(call.id)
    if recorded and (recorded.refused_by is not None or not is_due):
        return await admission.retrace(recorded)
    if is_due and run.today:
        admission.add_todays()
    if not admission.rules:
        async with run.checking:
            return await admission.enter()
    if playback.mode is not Mode.RERUN:
        await playback.played_out.wait()  # So that every call which was admitted before counts.
    await admission.decide()


async def report_back(run: RunScope, call: Call, caller: Owner, delivery: Delivery) -> None:
    """To the composites that handed its slot down."""
    for owner, slot in _followers(run, call):
        if owner is not caller:
            async with run.checking:
                await owner.contract.hear(replace(call, slot=slot), delivery)


def _followers(run: RunScope, call: Call) -> Iterator[tuple[Owner, str]]:
    for role in call.target.roles:
        if (owner := run.owners.get(role.owner)) and role.slot.name in owner.contract.followed:
            yield owner, role.slot.name


async def _require_arguments(run: RunScope, call: Call) -> None:
    """Whoever wrote them, since guards rely on their types. A replay knows no seat's, and goes by its journal."""
    if (
        (recorded := run.playback.failure(call.id))
        and recorded.kind is Kind.INPUT
        and isinstance(call.target, SeatTarget)
    ):
        raise TrothError(recorded)
    slots, spec = tool_slots(call.target), call.seat.spec
    schemas = {slot.name: slot.parameters for slot in slots if slot.parameters}
    is_new = not run.journal.history.calls[call.id].attempts and call.body.tool is None
    if slots and is_new and not schemas and isinstance(spec, ProgramSpec) and spec.parameters:
        schemas[spec.name] = Schema(spec.parameters, call.span)
    for name, schema in schemas.items():
        if problem := await misfit_arguments(run, schema, call.body.content().input or {}):
            message = f"the arguments do not fit the parameters of `{name}`: {problem}"
            raise error(Kind.INPUT, message, call.span, "pass them as `compositeState`")


class _Admission:
    def __init__(self, run: RunScope, call: Call, caller: Owner) -> None:
        self._run = run
        self._call = call
        self._caller = caller
        self._asked: list[int] = []
        self.rules: list[_Rule] = []
        for owner, slot in _followers(run, call):
            for clause, guard in owner.contract.guards.get(slot, ()):
                self._add(owner, clause, guard, guard.expressions)

    def add_todays(self) -> None:
        """An approver that the recorded composite lacks, or that its proofs knew nothing of, cannot be asked."""
        assert self._run.today
        for owner, slot in _followers(self._run, self._call):
            if (
                gone := self._run.today.missing(owner.plan, is_root=not owner.prefix)
            ) and gone not in self._run.warnings:
                self._run.warnings.append(gone)
            for clause, guard, expressions in self._run.today.new_guards(owner.plan, slot, is_root=not owner.prefix):
                can_ask = guard.approver in approvers(owner.plan.target.clauses) and not self._call.inherited.foreseen
                guard = replace(guard, refuses=True, approver=guard.approver if can_ask else None)
                self._add(owner, clause, guard, expressions, is_added=True)

    def _add(
        self, owner: Owner, clause: Clause, guard: Guard, expressions: Sequence[Code], *, is_added: bool = False
    ) -> None:
        asks = sum(one.owner is owner and one.guard.approver is not None for one in self.rules)
        within = self._call.id.removeprefix(owner.prefix).replace(".", "-")
        further = f"t{guard.approver}" if is_added else f"r{asks + 1}" if asks else ""
        self.rules.append(_Rule(owner, clause, guard, expressions, f"{owner.prefix}a{within}{further}", is_added))

    async def enter(self) -> None:
        """The caller's own contract has it already, unless that guards it."""
        for owner, slot in _followers(self._run, self._call):
            if owner is not self._caller or slot in owner.contract.guards or slot != self._call.slot:
                await owner.contract.enter(replace(self._call, slot=slot))

    async def decide(self) -> None:
        """Other calls are admitted while an approver thinks, so the rules are tried again after each approval."""
        while True:
            async with self._run.checking:
                failures, final = await self._failures()
                for number, failure in failures.items():
                    owner, clause, guard, *_ = self.rules[number]
                    if not guard.otherwise:
                        raise owner.contract.broken_by(self._call.id, ClauseGuard(clause, guard), failure)
                for number, failure in failures.items():
                    if number in final or self.rules[number].guard.approver is None:
                        raise self._refusal(number, _Denial("; ".join(failure.notes) or f"the rule {failure.verb}"))
                if not failures:
                    self._run.journal.record(self._ruling())
                    return await self.enter()
            if denial := await self._denial(number := next(iter(failures))):
                raise self._refusal(number, denial)

    async def retrace(self, recorded: ev.CallRuled) -> None:
        """A ruling depends on which calls came first, which is a race. So the recorded one stands."""
        for added in recorded.added:
            owner, span = self._run.owners[added["owner"]], self._call.span
            guard = Allow(
                slot=added["slot"], code=Code("true", span), refuses=True, approver=added["approver"], span=span
            )
            self._add(owner, Clause(section="invariants", text=added["clause"], span=span), guard, (), is_added=True)
        for number in recorded.asked:
            await self._denial(number, is_recorded=True)
        if recorded.refused_by is not None:
            raise self._refusal(recorded.refused_by, _Denial(recorded.reason or "", recorded.told, recorded.expired))
        async with self._run.checking:
            caps = [await self._try(rule) for rule in self.rules if isinstance(rule.guard, Cap)]
            if charges := [one for one in caps if isinstance(one, Charge)]:
                self._run.sums.recall(self._call.id, charges)
            await self.enter()

    async def _failures(self) -> tuple[dict[int, Failure], set[int]]:
        """By rule, with those that no approval can lift. If there are none, the call's amounts are now reserved."""
        found, charges, final = dict[int, Failure](), dict[int, Charge](), set[int]()
        for number, rule in enumerate(self.rules):
            is_lifted = self._is_lifted(number)
            outcome = None if is_lifted and not isinstance(rule.guard, Cap) else await self._try(rule)
            if isinstance(outcome, Charge):
                charges[number] = outcome._replace(limit=None) if is_lifted else outcome
            elif outcome:
                found[number] = outcome
                final |= {number} if isinstance(rule.guard, Cap) else set()
            # Who was asked before a resume has the last word.
            if rule.guard.approver and not is_lifted and rule.approval in self._run.journal.history.calls:
                found.setdefault(number, Failure("is false", (), None))
        sums = await self._run.sums.reserve(self._call.id, [*charges.values()], takes=not found) if charges else ()
        for (number, charge), before in zip(charges.items(), sums, strict=True):
            if before is not None:
                amounts = (_figure(one or 0) for one in (charge.amount, before, charge.limit))
                found[number] = Failure(
                    "is past its cap", ("{} on top of {} would pass the cap of {}".format(*amounts),), None
                )
        return dict(sorted(found.items())), final

    def _is_lifted(self, number: int) -> bool:
        """Whoever has approved this very call is not asked about it again under a rule of today's."""
        rule, asked = self.rules[number], (self.rules[one] for one in self._asked)
        again = (one.owner is rule.owner and one.guard.approver == rule.guard.approver for one in asked)
        return number in self._asked or (rule.is_added and any(again))

    async def _try(self, rule: _Rule) -> Failure | Charge | None:
        contract, guard = rule.owner.contract, rule.guard
        is_own = rule.owner is self._caller
        with contract.as_of(replace(self._call, slot=guard.slot, state=self._call.state if is_own else None)):
            found = await contract.expressions.evaluate(rule.expressions, values=isinstance(guard, Cap))
            if not isinstance(guard, Cap):
                failure = await contract.expressions.failure(rule.expressions[0], found[0])
                return (
                    replace(failure, notes=("today's document has this rule",))
                    if failure and rule.is_added
                    else failure
                )
        try:
            for problem in filter(None, (one.error for one in found)):
                raise ValueError(problem)
            return charge_of(guard, [one.value for one in found], self._call, rule.owner.plan)
        except ValueError as fault:
            return Failure("cannot be counted", (str(fault),), None)

    async def _denial(self, number: int, *, is_recorded: bool = False) -> _Denial | None:
        """Ask a rule's approver. Anything but a plain yes is a no, and a call that has had a no is not put again."""
        owner, clause, guard, _, id, _ = self.rules[number]
        run, shown, approver = self._run, _shown(self._call, guard.slot), guard.approver
        assert approver
        same, put = canonical([clause.text, approver, shown]), run.journal.history.calls.get(id)
        if not (put or is_recorded) and same in run.denials:
            return _Denial(f"`{approver}` has said no to the same call", run.denials[same])
        asked = (put, *put.descendants()) if put and not is_recorded else ()
        if any(is_past(one.waits.expires, one.given.at if one.given else None) for one in asked if one.waits):
            run.denials[same] = told = "nobody approved it in time"
            return _Denial(f"the question to `{approver}` expired", told, id)
        self._asked.append(number)
        body = Body(
            run.journal.history.texts.hold_value(Content(BRIEF + clause.text, [shown]).to_json()), schema=_APPROVAL
        )
        try:
            reply = await owner.consult(Ask(id=id, slot=approver, body=body), clause.span)
        except TrothError as fault:
            if not catchable(fault):
                raise
            return _Denial(f"`{approver}` gave no answer: {fault.cause.message}")
        who = f"`{approver}`" + (
            f" ({excerpt(reply['by'], 80)})" if isinstance(reply.get("by"), str) and reply["by"] else ""
        )
        if reply["approved"] is not True:
            run.denials[same] = reason = excerpt(reply.get("reason") or "", 2000) or None
            return _Denial(f"{who} said no" + (f": {excerpt(reason)}" if reason else ""), reason)
        owner.contract.verdicts.note_ruling(self._listed(number), f"approved by {who}: {self._described(guard.slot)}")
        return None

    def _ruling(self, number: int | None = None, denial: _Denial | None = None) -> ev.CallRuled:
        added = [
            ev.AddedRule(owner=owner.prefix[:-1], slot=guard.slot, clause=clause.text, approver=guard.approver)
            for owner, clause, guard, *_, is_added in self.rules
            if is_added
        ]
        ruling = ev.CallRuled(call=self._call.id, asked=self._asked, added=added or ())
        if number is None or denial is None:
            return ruling
        return replace(ruling, refused_by=number, clause=self.rules[number].clause.text, **denial._asdict())

    def _refusal(self, number: int, denial: _Denial) -> TrothError:
        owner, clause, guard, *_, is_added = self.rules[number]
        self._run.journal.record(self._ruling(number, denial))
        owner.contract.verdicts.note_ruling(
            self._listed(number), f"refused: {self._described(guard.slot)}; {denial.reason}"
        )
        message = f"the call to `{guard.slot}` was refused under this rule: {clause.text}"
        message += f"\nThe reason: {denial.told}" if denial.told else ""
        help = "catch the error in the loop, or change the clause"
        found = Diagnostic(Kind.REFUSED, message, clause.span, help, (denial.reason,), self._call.id)
        if is_added and self._call.inherited.foreseen:  # No proof knew of this guard.
            return Sealed(replace(found, help="start a new run on today's documents"))
        return TrothError(found)

    def _listed(self, number: int) -> Clause:
        """The clause whose evidence gets a rule's rulings. One of today's goes under a recorded guard's."""
        rule = self.rules[number]
        own = [one.clause for one in self.rules if one.owner is rule.owner and not one.is_added]
        alike = (clause for clause in own if clause.text == rule.clause.text)
        return next(alike, own[0]) if rule.is_added and own else rule.clause

    def _described(self, slot: str) -> str:
        content = self._call.body.content()
        given = content.brief if content.input is None else content.input
        return f"call {self._call.id} to `{slot}` with {preview(given)}"


def _figure(amount: Fraction | int) -> str:
    return f"{float(min(amount, 10**300)):,.15g}"


def _shown(call: Call, slot: str) -> Json:
    """All that the call would send."""
    content = replace(call.body.content(), tool=None if call.tool == slot else call.tool)
    parts = {"slot": slot, **content.to_json(), "model": call.body.model}
    return {name: part for name, part in parts.items() if part is not None}
