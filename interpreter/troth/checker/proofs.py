"""`troth check --prove`: each flow rule that is not proved, with the reason."""

from collections.abc import Iterator

from ..ir.codes import Kind
from ..ir.diagnostics import Diagnostic
from ..linker.plan import Plan
from ..linker.proofs import proofs_of

_HELP = {
    "possible leak": "build that request without it; if only a value's type is in doubt, declare the type",
    "unknown": "write that part another way; until then the rule is tested as the loop runs, and is at best `partial`",
}


def unproved_rules(plan: Plan) -> Iterator[Diagnostic]:
    for rule, proof in proofs_of(plan.target, plan).items():
        if not proof.proved:
            reason = "it may leak" if proof.verdict == "possible leak" else proof.steps[0].text
            message = f"`{rule}` is not proved: {reason}"
            yield Diagnostic(Kind.NOT_PROVED, message, rule.span, _HELP[proof.verdict], steps=proof.steps)
