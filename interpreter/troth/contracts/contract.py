"""The clauses of one run of one composite: checked before each request, and before the result."""

import json
import re
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache

from msgspec.structs import replace

from ..ir.asks import Ask, Delivery
from ..ir.clauses import RESULT, Clause, Outgoing, Redactor, Screen
from ..ir.diagnostics import Diagnostic, Kind
from ..ir.errors import TrothError
from ..ir.outcomes import ClauseOutcome
from ..ir.source import Code
from ..ir.values import Json
from ..ir.wording import excerpt
from ..linker.plan import CompositeTarget, Plan
from ..linker.proofs import Proofs
from ..loops.definitions import loop_source, texts_of
from ..loops.summary import summarise
from ..sandbox.client import Sandbox
from ..sandbox.loop import Setup, SlotWatch, Step, call_site
from .expressions import Expressions, Failure, Latest, reply_at_fault
from .monitor import ClauseGuard, ClauseMonitor, Duties, Verdicts
from .twins import Mismatch, Turn, Twins

# Given a clause and the values to read, answers whether it held, why, and the id of the call that said so.
Judge = Callable[[Clause, Json], Awaitable[tuple[bool, str, str]]]

_SAFE_TO_SHOW = re.compile(r"no field `\w+`|^\w+ is not defined|^`never` takes .*")


_names_state = lru_cache(maxsize=4096)(lambda code: bool(re.search(r"\bstate\b", code)))


class _Terms:
    """What a contract is in every run of one plan."""

    def __init__(self, plan: Plan) -> None:
        target, slots = plan.target, plan.composite.slots.values()
        self.proofs = plan.compiled(Proofs.of)
        self.accepts = [code for slot in slots for code in slot.accept]
        self.promised = [(clause, name) for clause in target.clauses if (name := clause.promised_field)]
        invariants = (clause for clause in target.clauses if clause.section == "invariants")
        at_each_step = [code for one in invariants for code in one.expressions] + self.accepts + [*target.definitions]
        guarding = [code for clause in target.clauses for guard in clause.guards for code in guard.expressions]
        at_each_step += guarding
        guards_read_state = any(_names_state(code.text) for code in (*guarding, *target.definitions))
        self.names_state = any(_names_state(code.text) for code in at_each_step)
        literals = summarise(plan.composite.loop.text).strings.intersection(plan.slots)
        composites = (name for name, bound in plan.targets.items() if CompositeTarget in map(type, bound))
        excepts = frozenset(name for rule in self.proofs.rules for name in rule.excepts)
        source = loop_source(plan.composite.loop.text, texts_of(target.definitions), excepts)
        self.setup = Setup(source, list(plan.slots))
        stateful = tuple(target.followed) if guards_read_state else ()
        self.watched = replace(self.setup, watch=SlotWatch(tuple(literals), tuple(composites), stateful))
        self.frozen = replace(self.watched, frozen=True)
        self.outcomes: list[ClauseOutcome] = []


class Contract:
    """`prefix` turns an ordinal into a call's id. `data` adds names for expressions to read.

    A run on placeholder replies gives a list for its `doubts`: invariants that fail on what was made up.
    """

    def __init__(
        self,
        sandbox: Sandbox,
        plan: Plan,
        prefix: str,
        data: dict[str, Json],
        doubts: list[Diagnostic] | None,
        *,
        sends: bool,
    ) -> None:
        self._doubts = doubts
        self.expressions = Expressions(sandbox, plan, data)
        self._plan = plan
        self._prefix = prefix
        self._clauses = plan.target.clauses
        self._terms = terms = plan.compiled(_Terms)
        self.proofs = terms.proofs
        self.verdicts = Verdicts(plan, terms.proofs, terms.outcomes)
        self._duties = duties = Duties()
        for clause in self._clauses:
            monitor = ClauseMonitor(clause, duties, self.verdicts, sandbox, plan, self._leak)
            for rule in clause.rules:
                rule.enforce(monitor)
        self.guards = duties.guards
        self.followed = plan.target.followed
        # Whether tasks other than its frame's use it.
        self.is_shared = bool(self.followed or terms.accepts)
        self.setup = terms.watched if duties.flows or duties.screens or self.followed else terms.setup
        if duties.flows and sandbox.strict:
            self.setup = terms.frozen
        self.watches_state = terms.names_state or any(_names_state(one.shown_as.text) for one in duties.observers)
        # What an earlier release sent stays sent.
        is_watched = duties.flows and not terms.proofs.refusals and (sandbox.strict or sends)
        self._twins = Twins(sandbox, plan, self.setup) if is_watched else None
        # What each invariant read when it was last evaluated. One that is None must be evaluated.
        self._reads: list[Sequence[str] | None] = [None] * len(duties.invariants)
        self._state: str | None = None
        self._requests: dict[str, Ask] = {}
        self._latest: Latest | None = None
        self._learnt: set[str] | None = None
        self.redacts = bool(duties.redactors)

    async def learn(self, delivery: Delivery | None, step: Step) -> None:
        """Ahead of `before_sending`, so that a `never` rule knows all that it should redact from the step's calls."""
        self._learnt = self._take_in(delivery, step)
        await self._tell_observers(self._learnt)

    def _take_in(self, delivery: Delivery | None, step: Step) -> set[str]:
        changed = set()
        if delivery:
            asked = self._requests[id := f"{self._prefix}{delivery.ordinal}"]
            self.verdicts.look_for_fields(asked, delivery)
            self._latest = None if delivery.error else Latest(id, delivery.reply)
            changed.add(self._settle(asked, delivery))
        if step.state is not None and step.state != self._state:
            self.expressions.context.define("state", step.state)
            self._state = step.state
            changed.add("state")
        return changed

    async def before_sending(
        self, delivery: Delivery | None, step: Step, calls: Sequence[Ask], made: Step | None = None
    ) -> None:
        """Take one step of the loop. Raises if its calls may not leave. Those that are guarded `enter` later.

        If the step was redacted, a twin is compared with the one that the loop `made`.
        """
        context, id = self.expressions.context, f"{self._prefix}{delivery.ordinal}" if delivery else None
        changed, self._learnt = self._take_in(delivery, step) if self._learnt is None else self._learnt, None
        asked = self._requests[id] if id else None
        for request in calls:
            self._requests[request.id] = request
            if request.slot not in self.guards:
                context.queued(request)
                changed.add(f"queued:{request.slot}")
        if step.result is not None:
            context.define("result", step.result)
            changed.add("result")
        # A leak is the graver news. `never` comes first, since other evidence may quote what it protects.
        if self._duties.observers or self._duties.screens:
            await self._tell_observers(changed)
            await self._screen(calls, step.result)
        if self._twins and (mismatch := await self._twins.mismatch(Turn(asked, delivery, made or step))):
            raise self._disproved(mismatch)
        if due := self._due(changed):
            await self._check_invariants(due, calls[0].id if calls else id)

    async def enter(self, call: Ask) -> None:
        """Take a call that its guards have admitted, or that is not the loop's own. Raises if it may not leave."""
        self.expressions.context.queued(call)
        await self._recheck(f"queued:{call.slot}", call.id)

    async def hear(self, call: Ask, delivery: Delivery) -> None:
        """Take what came of a call that is not the loop's own."""
        await self._recheck(self._settle(call, delivery), call.id)

    def broken_by(self, call: str, guard: ClauseGuard, failure: Failure) -> TrothError:
        """For a guard that has no `otherwise`."""
        found = self._check_failed(Kind.INVARIANT, guard.clause, guard.rule.code, replace(failure, call=call))
        return TrothError(replace(found, help="the call was not sent; with `otherwise: refuse`, the run would go on"))

    def screens(self, goes_to: Callable[[str], bool]) -> tuple[Screen, ...]:
        """For all that is sent, at any depth, on behalf of a call that goes to these slots."""
        screens = self._duties.screens
        return tuple(screen for sinks, screen in screens if any(map(goes_to, sinks))) if screens else ()

    def redactors(self, goes_to: Callable[[str], bool]) -> tuple[Redactor, ...]:
        return tuple(redactor for sinks, redactor in self._duties.redactors if any(map(goes_to, sinks)))

    @contextmanager
    def as_of(self, call: Ask) -> Iterator[None]:
        """Meanwhile, expressions see the call, and the state as it was when that was made."""
        context, is_other = self.expressions.context, call.state not in (None, self._state)
        if is_other and call.state:
            context.define("state", call.state)
        try:
            with context.about(call):
                yield
        finally:
            if is_other:
                context.define("state", self._state or "{}")

    async def before_release(self, judge: Judge) -> None:
        """Raises if the result may not be released. Judges are paid only if all else held."""
        faults = await self._check(self._duties.ensures, Kind.ENSURES, None) + self._unkept_promises()
        self.verdicts.finished = True
        for clause, values in self._duties.judged.values():
            if not faults:
                faults += await self._judge(clause, values, judge)
        if faults:
            raise TrothError(*faults)

    def outcomes(self) -> list[ClauseOutcome]:
        return self.verdicts.outcomes(self._clauses)

    def close(self) -> None:
        if self._twins:
            self._twins.close()
        self.expressions.context.close()

    def _settle(self, call: Ask, delivery: Delivery) -> str:
        """Only a slot that declares failures expects to find one as a `reply`, which may not fit its schema."""
        declared = self._plan.composite.slots.get(call.slot)
        if delivery.error is None or (delivery.has_reply and declared and declared.failure):
            self.expressions.context.settled(call.id, delivery.reply, None)
        else:
            self.expressions.context.settled(call.id, None, delivery.error)
        return f"settled:{call.slot}"

    async def _recheck(self, change: str, call: str) -> None:
        self._latest = None
        await self._tell_observers({change})
        await self._check_invariants(self._due({change}), call)

    async def _tell_observers(self, changed: set[str]) -> None:
        for observer in self._duties.observers:
            if observer.reads is None or "result" in changed or not changed.isdisjoint(observer.reads):
                [found] = await self.expressions.evaluate([observer.code], values=True)
                if found.error is not None:
                    # The rest of the message may quote what the rule protects.
                    failure = Failure("threw", tuple(_SAFE_TO_SHOW.findall(found.error)), None)
                    raise TrothError(self._check_failed(Kind.INVARIANT, observer.clause, observer.shown_as, failure))
                observer.reads = found.reads
                await observer.hear(found.value)

    async def _screen(self, calls: Sequence[Ask], result: str | None) -> None:
        for sinks, screen in self._duties.screens:
            for call in calls:
                if any(map(call.goes_to, sinks)):
                    await screen(Outgoing(f"a request to `{call.slot}`", call.id, call.body.parts))
            if result is not None and RESULT in sinks:
                await screen(Outgoing("the result", None, lambda: {"": json.loads(result)}))

    def _leak(self, clause: Clause, evidence: tuple[str, ...], call: str | None, help: str) -> TrothError:
        return TrothError(self._break(Kind.LEAK, clause, evidence, call, help))

    def _due(self, changed: set[str]) -> list[int]:
        return [at for at, reads in enumerate(self._reads) if reads is None or not changed.isdisjoint(reads)]

    async def _check_invariants(self, due: list[int], latest_call: str | None) -> None:
        checks = [self._duties.invariants[at] for at in due]
        if faults := await self._check(checks, Kind.INVARIANT, latest_call, due):
            raise TrothError(*faults)

    async def _check(
        self, checks: list[tuple[Clause, Code]], kind: Kind, latest_call: str | None, positions: Sequence[int] = ()
    ) -> list[Diagnostic]:
        evaluations = await self.expressions.evaluate([code for _, code in checks])
        for position, found in zip(positions, evaluations, strict=False):
            self._reads[position] = found.reads
        faults = []
        for (clause, code), found in zip(checks, evaluations, strict=True):
            if found.value is True or not (failure := await self.expressions.failure(code, found)):
                continue
            context, invariant = self.expressions.context, kind is Kind.INVARIANT
            if self._doubts is not None and invariant and self._latest and (found.heard or "state" in found.reads):
                message = f"a dry run cannot tell whether this holds, since the replies are placeholders: {clause.text}"
                self._doubts.append(Diagnostic(Kind.CANNOT_TELL, message, code.span, "try it with --script"))
                continue
            fault = self._check_failed(kind, clause, code, replace(failure, call=failure.call or latest_call))
            reply = self._latest and await reply_at_fault(context, code, self._latest, invariant=invariant)
            faults.append(replace(fault, reply=reply))
        return faults

    def _check_failed(self, kind: Kind, clause: Clause, code: Code, failure: Failure) -> Diagnostic:
        verdict = f"`{excerpt(' '.join(code.text.split()), 160)}` {failure.verb}"
        help = "correct the loop or its prompts; if the promise is too strong, change the clause"
        if failure.verb != "is false":
            help = "correct the check; test for an optional field with `'name' in value`"
        return self._break(kind, clause, (verdict, *failure.notes), failure.call, help)

    def _unkept_promises(self) -> list[Diagnostic]:
        promised = self._terms.promised
        state = json.loads(self._state or "{}") if promised else {}
        return [
            self._break(
                Kind.ENSURES, clause, (f"`{name}` is not set",), None, f"assign `{name}` on every path; null will do"
            )
            for clause, name in promised
            if name not in state
        ]

    def _disproved(self, mismatch: Mismatch) -> TrothError:
        rule, request, part = mismatch
        if request is None:
            evidence = f"the result changes with {rule.secret}; it is withheld"
        else:
            handing = "" if request.slot == rule.sink.name else f", which hands on `{rule.sink.name}`,"
            evidence = (
                f"a request to `{request.slot}`{handing} changes with {rule.secret}, in its `{part}`; it was not sent"
            )
        notes = evidence, f"`{rule}` was proved, so the prover was wrong: a twin of the loop has shown that"
        help = "leave it out of that request; and please report this loop, since it shows a fault in troth"
        faults = [
            self._break(Kind.LEAK, clause, notes, request.id if request else None, help)
            for clause in self._duties.flows[rule]
        ]
        return TrothError(faults[0])

    async def _judge(self, clause: Clause, named: list[Code], judge: Judge) -> list[Diagnostic]:
        values = await self.expressions.evaluate(named, values=True)
        for code, found in zip(named, values, strict=True):
            if found.error is not None:
                return [self._check_failed(Kind.ENSURES, clause, code, Failure("threw", (found.error,), None))]
        held, reason, call = await judge(
            clause, {code.text: found.value for code, found in zip(named, values, strict=True)}
        )
        words = f"the judge says: {reason}"
        self.verdicts.note_judgement(clause, words)
        help = "correct the loop or its prompts, or word the clause more exactly"
        latest = self._latest
        reply = latest.call if latest and any(latest.shows_in(found.value) for found in values) else None
        return [] if held else [replace(self._break(Kind.ENSURES, clause, (words,), call, help), reply=reply)]

    def _break(self, kind: Kind, clause: Clause, evidence: tuple[str, ...], call: str | None, help: str) -> Diagnostic:
        request = self._requests.get(call or "")
        site = call_site(self._plan.composite.loop, request) if request else None
        return self.verdicts.stop(kind, clause, evidence, call, site, help)
