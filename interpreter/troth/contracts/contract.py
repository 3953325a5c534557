"""The clauses of one run of one composite: checked before each request, and before the result."""

import json
import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace

from ..ir.asks import Ask, Delivery
from ..ir.codes import Kind
from ..ir.diagnostics import Diagnostic
from ..ir.errors import TrothError
from ..ir.nodes import Clause, Hide
from ..ir.outcomes import ClauseOutcome, Outcome
from ..ir.source import Code, Span
from ..ir.values import Json
from ..ir.wording import excerpt
from ..linker.plan import Plan
from ..loops.expressions import comma_separated
from ..sandbox.client import Sandbox
from ..sandbox.loop import Step, call_site
from .expressions import Expressions, Failure
from .flow import Finding, Flow

# Given a clause and the values to read, answers whether it held, why, and the id of the call that said so.
Judge = Callable[[Clause, Json], Awaitable[tuple[bool, str, str]]]


@dataclass(frozen=True, slots=True)
class _Breach:
    evidence: tuple[str, ...]
    call: str | None


class Contract:
    """`prefix` turns an ordinal into a call's id. `data` adds names for expressions to read."""

    def __init__(self, sandbox: Sandbox, plan: Plan, prefix: str, data: dict[str, Json]) -> None:
        self.expressions = Expressions(sandbox, plan, data)
        self._plan = plan
        self._prefix = prefix
        self._clauses = plan.target.clauses
        self._flow = Flow(sandbox, plan)
        self._invariants = [(c, code) for c in self._clauses if c.section == "invariants" for code in c.checks]
        self.watches_state = any(re.search(r"\bstate\b", code.text) for _, code in self._invariants)
        # What each invariant read when it was last evaluated. One that is absent must be evaluated.
        self._reads: dict[int, Sequence[str]] = {}
        self._state: str | None = None
        self._requests: dict[str, Ask] = {}
        self._retired: dict[int, dict[str, None]] = {}
        self._breaches: dict[int, _Breach] = {}
        self._verdicts: dict[int, list[str]] = {}
        self._finished = False

    async def before_sending(self, delivery: Delivery | None, step: Step, targets: Sequence[str]) -> None:
        """Take one step of the loop. Raises if its requests may not leave."""
        context, changed, answered = self.expressions.context, set(), None
        if delivery:
            answered = self._requests[f"{self._prefix}{delivery.ordinal}"], delivery
            # Only a slot that declares failures expects to find one as a `reply`, which may not fit its schema.
            slot = self._plan.composite.slots.get(answered[0].slot)
            expected = delivery.error is None or (slot and slot.failure)
            context.settled(delivery if expected else replace(delivery, reply=None))
            changed.add(f"settled:{answered[0].slot}")
        for request, target in zip(step.requests, targets, strict=True):
            self._requests[id := f"{self._prefix}{request.ordinal}"] = request
            context.queued(request, id, target)
            changed.add(f"queued:{request.slot}")
        if step.state is not None and step.state != self._state:
            context.define("state", step.state)
            self._state = step.state
            changed.add("state")
        if step.result is not None:
            context.define("result", step.result)
            self._reads.clear()
        # A leak is the graver news, so it is looked for first.
        for finding in await self._flow.check(answered, step.requests):
            self._weigh(finding)
        latest = step.requests[0] if step.requests else delivery
        await self._check_invariants(changed, f"{self._prefix}{latest.ordinal}" if latest else None)

    async def before_release(self, judge: Judge) -> None:
        """Raises if the result may not be released. Judges are paid only if all else held."""
        checks = [(c, code) for c in self._clauses if c.section == "ensures" for code in c.checks]
        faults = await self._check(checks, Kind.ENSURES, None) + self._unkept_promises()
        self._finished = True
        for clause in self._clauses:
            if clause.judges and not faults:
                faults += await self._judge(clause, judge)
        if faults:
            raise TrothError(*faults)

    def outcomes(self) -> list[ClauseOutcome]:
        return [self._outcome(clause) for clause in self._clauses]

    def close(self) -> None:
        self._flow.close()
        self.expressions.context.close()

    async def _check_invariants(self, changed: set[str], latest_call: str | None) -> None:
        due = [
            i for i in range(len(self._invariants)) if i not in self._reads or not changed.isdisjoint(self._reads[i])
        ]
        if due:
            faults = await self._check([self._invariants[i] for i in due], Kind.INVARIANT, latest_call, due)
            if faults:
                raise TrothError(*faults)

    async def _check(
        self, checks: list[tuple[Clause, Code]], kind: Kind, latest_call: str | None, positions: Sequence[int] = ()
    ) -> list[Diagnostic]:
        evaluations = await self.expressions.evaluate([code for _, code in checks])
        self._reads |= {position: found.reads for position, found in zip(positions, evaluations, strict=False)}
        faults = []
        for (clause, code), found in zip(checks, evaluations, strict=True):
            if failure := await self.expressions.failure(code, found):
                faults.append(
                    self._check_failed(kind, clause, code, replace(failure, call=failure.call or latest_call))
                )
        return faults

    def _check_failed(self, kind: Kind, clause: Clause, code: Code, failure: Failure) -> Diagnostic:
        verdict = f"`{excerpt(' '.join(code.text.split()), 160)}` {failure.verb}"
        help = "correct the loop or its prompts; if the promise is too strong, change the clause"
        if failure.verb != "is false":
            help = "correct the check; test for an optional field with `'name' in value`"
        return self._break(kind, clause, (verdict, *failure.notes), failure.call, help)

    def _unkept_promises(self) -> list[Diagnostic]:
        promised = [(clause, name) for clause in self._clauses if (name := clause.promised_field)]
        state = json.loads(self._state or "{}") if promised else {}
        return [
            self._break(
                Kind.ENSURES, clause, (f"`{name}` is not set",), None, f"assign `{name}` on every path; null will do"
            )
            for clause, name in promised
            if name not in state
        ]

    def _weigh(self, finding: Finding) -> None:
        rule = finding.rule
        owners = [c for c in self._clauses if any(rule is own for own in c.flow_rules)]
        if finding.verdict == "partial":
            for clause in owners:
                self._retired.setdefault(id(clause), {}).update(dict.fromkeys(finding.evidence))
            return
        secret = f"`{rule.source}`" if isinstance(rule, Hide) else "another lane's reply"
        request, call = f"a request to `{finding.request.slot}`", f"{self._prefix}{finding.request.ordinal}"
        if finding.verdict == "leak":
            kind, verdict, help = Kind.LEAK, f"{request} depends on {secret}", "build that request without it"
        else:
            kind, verdict = Kind.INCONCLUSIVE, f"cannot tell whether {request} depends on {secret}"
            help = "the loop takes another path whenever the value changes: hide a narrower field, or use `check:`"
        faults = [
            self._break(kind, clause, (f"{verdict}; it was not sent", *finding.evidence), call, help)
            for clause in owners
        ]
        raise TrothError(faults[0])

    async def _judge(self, clause: Clause, judge: Judge) -> list[Diagnostic]:
        named = [replace(code, text=text) for code in clause.judges for text in comma_separated(code.text)]
        values = await self.expressions.evaluate(named, values=True)
        for code, found in zip(named, values, strict=True):
            if found.error is not None:
                return [self._check_failed(Kind.ENSURES, clause, code, Failure("threw", (found.error,), None))]
        held, reason, call = await judge(
            clause, {code.text: found.value for code, found in zip(named, values, strict=True)}
        )
        self._verdicts[id(clause)] = evidence = [f"the judge says: {reason}"]
        help = "correct the loop or its prompts, or word the clause more exactly"
        return [] if held else [self._break(Kind.ENSURES, clause, tuple(evidence), call, help)]

    def _break(self, kind: Kind, clause: Clause, evidence: tuple[str, ...], call: str | None, help: str) -> Diagnostic:
        self._breaches.setdefault(id(clause), _Breach(evidence, call))
        what = "an invariant" if clause.section == "invariants" else "an ensures clause"
        message = f"`{self._plan.composite.name}` broke {what}: {excerpt(clause.text, 300)}"
        notes = (*evidence, f"call {call} was made at {site}") if (site := self._site(call)) else evidence
        return Diagnostic(kind, message, clause.span, help, notes, call)

    def _site(self, call: str | None) -> Span | None:
        request = self._requests.get(call or "")
        return call_site(self._plan.composite.loop, request) if request else None

    def _outcome(self, clause: Clause) -> ClauseOutcome:
        breach = self._breaches.get(id(clause))
        outcome, evidence = ("broken", breach.evidence) if breach else self._standing(clause)
        return ClauseOutcome(
            composite=self._plan.composite.name,
            section=clause.section,
            text=clause.text,
            outcome=outcome,
            evidence=tuple(evidence),
            call=breach.call if breach else None,
            span=clause.span,
        )

    def _standing(self, clause: Clause) -> tuple[Outcome, Sequence[str]]:
        """Of a clause that is not broken. Only what was really checked is `held`."""
        noted = [] if clause.note is None else [f"note: {clause.note or 'it cannot be checked'}"]
        if clause.waived is not None:
            return "unchecked", [f"waived: {clause.waived}"]
        if not clause.enforced and not clause.promised_field:
            return "unchecked", noted or ["nothing enforces it"]
        if not self._finished or (clause.judges and id(clause) not in self._verdicts):
            return "unchecked", ["the run ended before it was settled"]
        if clause.promised_field:
            return "partial", [f"`{clause.promised_field}` is set; the rest is not checked"]
        unseen = (gap for rule in clause.flow_rules for gap in self._flow.gaps(rule))
        gaps = [*self._retired.get(id(clause), ()), *unseen, *noted]
        return "partial" if gaps else "held", [*clause.enforcements, *self._verdicts.get(id(clause), ()), *gaps]
