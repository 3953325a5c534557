"""The proofs of a linked composite's flow rules, with each step placed in its document."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from msgspec.structs import replace

from ..ir.clauses import RESULT, FlowRule
from ..ir.diagnostics import Diagnostic, Kind, Step
from ..ir.wording import listed
from ..loops.definitions import definitions_in, place_among
from ..loops.proofs.subject import Bound, Failure, Subject, read_by
from ..rules.never import Never
from .plan import CompositeTarget, Plan, Role, Target, roles_within

if TYPE_CHECKING:
    from ..loops.proofs.prover import Finding


class Proofs:
    """Those of one composite, with its slots holding these targets."""

    def __init__(self, target: CompositeTarget, targets: Mapping[str, Sequence[Target]]) -> None:
        self._target, self._targets = target, targets
        # As they are written, since equal rules may stand in two places.
        self.rules = [rule for clause in target.clauses for rule in clause.flow_rules]
        self._findings = _prove(self._subject) if self.rules else {}

    @classmethod
    def of(cls, plan: Plan) -> "Proofs":
        return cls(plan.target, plan.targets)

    @cached_property
    def guards_read_calls(self) -> bool:
        """Whether a guard above, on one of its slots, reads other calls."""
        return any("calls" in (role.guards_read or ()) for name in self._targets for role in self._roles(name))

    def is_proved(self, rule: FlowRule) -> bool:
        return self._findings[rule].verdict == "proved"

    def may_leak(self, rule: FlowRule) -> bool:
        """Whether a path was found, rather than only code that the prover cannot follow."""
        return self._findings[rule].verdict == "possible leak"

    @cached_property
    def refusals(self) -> list[Diagnostic]:
        return [*(self._refusal(rule) for rule in self.rules if not self.is_proved(rule)), *self._telling_redactions()]

    def _telling_redactions(self) -> Iterator[Diagnostic]:
        """Where `[redacted]` stands in a request tells of the values that were looked for."""
        target, hidden = self._target, {f"input.{rule.source.name}" for rule in self.rules}
        redacting = (one for clause in target.clauses for one in clause.rules if isinstance(one, Never) and one.redacts)
        for never in redacting if self.rules else ():
            read = read_by([never.code], target.definitions, "")
            if read & hidden or not all(name.startswith("input.") for name in read):
                message = f"`{self.rules[0]}` is not proved: what this rule redacts may give the secret away"
                help = "redact only patterns and inputs that are not hidden, or remove the `otherwise`"
                yield Diagnostic(Kind.NOT_PROVED, message, never.span, help)

    def broken_by_catching(self, slot: str, failure: Failure) -> FlowRule | None:
        """If there is such a rule, that failure of a call to the slot must end the run."""
        return self._uncatchable.get((slot, failure)) or self._uncatchable.get(("", failure))

    @cached_property
    def _uncatchable(self) -> Mapping[tuple[str, Failure], FlowRule]:
        """Only what a second proof, in which the loop catches everything, cannot do without."""
        if not any(finding.excused for finding in self._findings.values()):
            return {}
        strict = _prove(self._subject._replace(lenient=False))
        doubtful = (rule for rule, finding in strict.items() if finding.verdict != "proved")
        return {failure: rule for rule in doubtful for failure in self._findings[rule].excused}

    def summary(self, rule: FlowRule) -> str:
        finding = self._findings[rule]
        if finding.verdict != "proved":
            return "not proved: " + ("a path may leak it" if finding.verdict != "unknown" else finding.steps[0].text)
        if not finding.cuts_short:
            return "proved"
        effect = "whether there is a result" if rule.sink.name == RESULT else f"when the requests to `{rule.sink}` stop"
        return f"proved, though {rule.secret} may decide {effect}"

    def grounds(self, rule: FlowRule) -> Iterator[str]:
        """What a proof rests on. troth enforces all of it but the functions, which are for a reviewer to read."""
        subject, definitions = self._subject, self._target.definitions
        for name in rule.excepts:
            place = place_among(definitions, definitions_in(subject.definitions).by_name[name].piece)
            yield f"`{name}` ({place}) releases no more than you mean it to"
        typed = [one.name for one in subject.inputs if one.schema != "{}"]
        typed += [role.name for role in subject.roles if role.has_schema]
        if typed:
            yield f"the types and schemas of {listed(typed, 12)}"
        holding = (
            f"only {listed(subject.composites)} holding a composite"
            if subject.composites
            else "no slot holding a composite"
        )
        yield f"{holding}; another binding is proved afresh"
        for (slot, failure), reason in sorted(self._uncatchable.items(), key=lambda one: one[0]):
            if reason == rule and slot:
                cause = "its reply is unusable" if failure == "reply" else "it fails for what it is given"
                yield f"a call to `{slot}` ends the run if {cause}, though the loop would catch that"

    @cached_property
    def _subject(self) -> Subject:
        target = self._target
        whole = replace(target.composite, clauses=target.clauses, definitions=target.definitions)
        bound = {name: self._bound(name) for name in self._targets}
        return Subject.of(whole, self.rules, target.extra_config, bound)

    def _roles(self, name: str) -> list[Role]:
        """Within a composite, a guard that reads only its own call is as good as a part of that composite."""
        own = [role for one in self._targets[name] for role in one.roles]
        return own + [role for role in roles_within(self._targets[name]) if role.looks_beyond_call]

    def _bound(self, name: str) -> Bound:
        target, fillers, roles = self._target, self._targets[name], self._roles(name)
        children = [one for one in fillers if isinstance(one, CompositeTarget)]
        thrown = (one.composite.failure for one in children if one.take or target.composite.on_failure == "throw")
        guarded = [role.guards_read for role in roles if role.guards_read is not None]
        asked = {key for role in roles for key in role.approvers}
        return Bound(
            schemas=tuple(target.reply_schema(name, one) for one in fillers),
            has_composite=bool(children),
            failure_fields=frozenset(field for patterns in thrown for pattern in patterns for field in pattern),
            is_tool=any(role.slot.tool for one in fillers for role in one.roles),
            is_followed=bool(children) or any(role.is_followed for role in roles),
            guards_read=frozenset[str]().union(*guarded) if guarded else None,
            approvers=tuple(
                other
                for other in self._targets
                if any(role.key in asked for role in roles_within(self._targets[other]))
            ),
        )

    def _refusal(self, rule: FlowRule) -> Diagnostic:
        finding, target = self._findings[rule], self._target
        is_leak = self.may_leak(rule)
        elsewhere = ((target.config.get(rule.source.name) if is_leak else None) or rule).span
        steps = []
        for piece, text, in_loop in finding.steps:
            if piece and not in_loop:
                steps.append(Step(place_among(target.definitions, piece), text))
            else:
                steps.append(Step(piece.span(target.composite.loop) if piece else elsewhere, text))
        message = f"`{rule}` is not proved: {'it may leak' if is_leak else steps[0].text}"
        guarded = {name: role for name in self._targets for role in self._roles(name) if role.guards_read is not None}
        notes = tuple(f"`{name}` has a guard of a composite above: {role.slot.span}" for name, role in guarded.items())
        return Diagnostic(Kind.NOT_PROVED, message, rule.span, finding.remedy, notes, steps=tuple(steps))


def _prove(subject: Subject) -> Mapping[FlowRule, "Finding"]:
    from ..loops.proofs.prover import prove  # Few documents need it, and it is slow to import.

    return prove(subject)
