"""Admitting a call: the `allow` rules of every composite whose slot it fills, and asking their approvers."""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from ..contracts.expressions import Failure
from ..contracts.monitor import ClauseGuard
from ..ir.asks import Ask, Body, Content, Delivery
from ..ir.diagnostics import Diagnostic, Kind
from ..ir.errors import TrothError, error
from ..ir.values import Json, preview
from ..ir.wording import excerpt
from ..journal import events as ev
from .asking import catchable
from .calls import Call, tool_slots
from .playback import Mode
from .scope import Owner, RunScope
from .tools import misfit_arguments

_BRIEF = "The call in the records goes ahead only if you approve it, because of this rule:\n\n"
_APPROVAL = {
    "type": "object",
    "properties": {"reason": {"type": "string"}, "approved": {"type": "boolean"}},
    "required": ["approved"],
}


class _Rule(NamedTuple):
    """`approval` is the id of the call in which its approver is asked."""

    owner: Owner
    guard: ClauseGuard
    approval: str


async def admit(run: RunScope, call: Call, caller: Owner) -> None:
    """Raises unless the call may leave. It is then among the `calls` of each composite that follows it."""
    await _require_arguments(run, call)
    admission = _Admission(run, call, caller)
    if not admission.rules:
        async with run.checking:
            return await admission.enter()
    if recorded := run.playback.ruling(call.id):
        return await admission.retrace(recorded)
    if run.playback.mode is not Mode.RERUN:
        await run.playback.played_out.wait()  # So that every call which was admitted before counts.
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
    """Whoever wrote them, since guards rely on their types."""
    for slot in tool_slots(call.target):
        if slot.parameters and (
            problem := await misfit_arguments(run, slot.parameters, call.body.content().input or {})
        ):
            message = f"the arguments do not fit the parameters of `{slot.name}`: {problem}"
            raise error(Kind.INPUT, message, call.span, "pass them as `compositeState`")


class _Admission:
    def __init__(self, run: RunScope, call: Call, caller: Owner) -> None:
        self._run = run
        self._call = call
        self._caller = caller
        self._asked: list[int] = []
        self.rules: list[_Rule] = []
        for owner, slot in _followers(run, call):
            for guard in owner.contract.guards.get(slot, ()):
                asks = sum(one.owner is owner and one.guard.rule.approver is not None for one in self.rules)
                within = call.id.removeprefix(owner.prefix).replace(".", "-")
                further = f"r{asks + 1}" if asks else ""
                self.rules.append(_Rule(owner, guard, f"{owner.prefix}a{within}{further}"))

    async def enter(self) -> None:
        """The caller's own contract has it already, unless that guards it."""
        for owner, slot in _followers(self._run, self._call):
            if owner is not self._caller or slot in owner.contract.guards or slot != self._call.slot:
                await owner.contract.enter(replace(self._call, slot=slot))

    async def decide(self) -> None:
        """Other calls are admitted while an approver thinks, so the rules are tried again after each approval."""
        while True:
            async with self._run.checking:
                failures = await self._failures()
                for number, failure in failures.items():
                    owner, guard, _ = self.rules[number]
                    if not guard.rule.otherwise:
                        raise owner.contract.broken_by(self._call.id, guard, failure)
                for number, failure in failures.items():
                    if self.rules[number].guard.rule.approver is None:
                        raise self._refusal(number, "; ".join(failure.notes) or f"the rule {failure.verb}")
                if not failures:
                    self._run.journal.record(ev.CallRuled(call=self._call.id, asked=self._asked))
                    return await self.enter()
            if reason := await self._denial(number := next(iter(failures))):
                raise self._refusal(number, reason)

    async def retrace(self, recorded: ev.CallRuled) -> None:
        """A ruling depends on which calls came first, which is a race. So the recorded one stands."""
        for number in recorded.asked:
            await self._denial(number)
        if recorded.refused_by is not None:
            raise self._refusal(recorded.refused_by, recorded.reason or "")
        async with self._run.checking:
            await self.enter()

    async def _failures(self) -> dict[int, Failure]:
        found = {}
        for number, (owner, guard, approval) in enumerate(self.rules):
            if number not in self._asked:
                seen = replace(self._call, slot=guard.rule.slot)
                if failure := await owner.contract.expressions.failure_on(seen, guard.rule.code):
                    found[number] = failure
                elif guard.rule.approver and approval in self._run.journal.history.calls:
                    found[number] = Failure("is false", (), None)  # Who was asked before a resume has the last word.
        return found

    async def _denial(self, number: int) -> str | None:
        """Ask a rule's approver. Anything but a plain yes is a no."""
        owner, (clause, rule), id = self.rules[number]
        assert rule.approver
        self._asked.append(number)
        content = Content(_BRIEF + clause.text, [_shown(self._call, rule.slot)])
        body = Body(self._run.journal.history.texts.hold_value(content.to_json()), schema=_APPROVAL)
        try:
            reply = await owner.consult(Ask(id=id, slot=rule.approver, body=body), clause.span)
        except TrothError as fault:
            if not catchable(fault):
                raise
            return f"`{rule.approver}` gave no answer: {fault.cause.message}"
        if reply["approved"] is not True:
            return f"`{rule.approver}` said no" + (f": {excerpt(reply['reason'])}" if reply.get("reason") else "")
        owner.contract.verdicts.note_ruling(clause, f"approved by `{rule.approver}`: {self._described(rule.slot)}")
        return None

    def _refusal(self, number: int, reason: str) -> TrothError:
        """The message, which a model may be told, has only the clause: the reason may quote anything."""
        owner, (clause, rule), _ = self.rules[number]
        id = self._call.id
        self._run.journal.record(
            ev.CallRuled(call=id, asked=self._asked, refused_by=number, clause=clause.text, reason=reason)
        )
        owner.contract.verdicts.note_ruling(clause, f"refused: {self._described(rule.slot)}; {reason}")
        message = f"the call to `{rule.slot}` was refused under this rule: {clause.text}"
        help = "catch the error in the loop, or change the clause"
        return TrothError(Diagnostic(Kind.REFUSED, message, clause.span, help, (reason,), id))

    def _described(self, slot: str) -> str:
        content = self._call.body.content()
        given = content.brief if content.input is None else content.input
        return f"call {self._call.id} to `{slot}` with {preview(given)}"


def _shown(call: Call, slot: str) -> Json:
    """All that the call would send."""
    content = replace(call.body.content(), tool=None if call.tool == slot else call.tool)
    parts = {"slot": slot, **content.to_json(), "model": call.body.model}
    return {name: part for name, part in parts.items() if part is not None}
