"""The proofs of a linked composite's flow rules, with each step placed in its document."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from ..ir.clauses import FlowRule
from ..ir.diagnostics import Step
from ..ir.nodes import Composite
from ..loops.proofs.subject import Bound, Subject
from .plan import CompositeTarget, Plan, SeatTarget, Target


class Proof(NamedTuple):
    """`steps` lead from the secret to a request, for a possible leak; or name what the prover does not follow."""

    verdict: Literal["proved", "possible leak", "unknown"]
    steps: tuple[Step, ...]
    cuts_short: bool

    @property
    def proved(self) -> bool:
        return self.verdict == "proved"

    def summary(self, rule: FlowRule) -> str:
        if not self.proved:
            return "not proved: " + ("a path may leak it" if self.verdict == "possible leak" else self.steps[0].text)
        if not self.cuts_short:
            return "proved"
        secret = "another lane's reply" if rule.among_lanes else f"`{rule.source}`"
        return f"proved, though {secret} may decide when the requests to `{rule.sink}` stop"


def proofs_of(target: CompositeTarget, plan: Plan | None = None) -> dict[FlowRule, Proof]:
    """A `plan` tells what one run's input has bound."""
    if not (rules := [rule for clause in target.clauses for rule in clause.flow_rules]):
        return {}
    from ..loops.proofs.prover import prove

    composite, proofs = target.composite, {}
    bound = {name: _bound(targets, composite) for name, targets in (plan.targets if plan else target.slots).items()}
    found = prove(
        Subject.of(composite, rules, target.extra_config, bound, target.extra_clauses, target.extra_definitions)
    )
    for rule in rules:
        verdict, steps, cuts_short = found[rule]
        declared = target.config.get(rule.source.name) if verdict == "possible leak" else None
        elsewhere = (declared or rule).span
        placed = tuple(Step(piece.span(composite.loop) if piece else elsewhere, text) for piece, text in steps)
        proofs[rule] = Proof(verdict, placed, cuts_short)
    return proofs


def _bound(targets: Sequence[Target], caller: Composite) -> Bound:
    children = [one for one in targets if isinstance(one, CompositeTarget)]
    thrown = (one.composite.failure for one in children if one.take or caller.on_failure == "throw")
    return Bound(
        reshaped=any(isinstance(one, SeatTarget) and one.service and one.service.schema for one in targets),
        has_composite=bool(children),
        checks_brief=any(map(_checks_brief, children)),
        failure_fields=frozenset(field for patterns in thrown for pattern in patterns for field in pattern),
    )


def _checks_brief(child: CompositeTarget) -> bool:
    declared = child.config.get("task_brief")
    return "task_brief" in child.composite.schemas or bool(declared and declared.type not in ("string", "any"))
