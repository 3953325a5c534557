"""Rules about a test's cases, for what would fail it whatever the loop did."""

import os

from ..documents import formats
from ..documents.conform import conform
from ..ir.clauses import JUDGE_SLOT
from ..ir.codes import BY_CODE, Kind
from ..ir.diagnostics import Diagnostic
from ..ir.errors import Faults
from ..ir.located import Located
from ..ir.source import Code
from ..linker.inputs import unknown_inputs
from ..linker.plan import CompositeTarget
from ..loops.summary import summarise
from ..rules.grammar import unknown_name
from .syntax import expression_syntax


def case_findings(case: Located, path: str, target: CompositeTarget) -> list[Diagnostic]:
    expect, journal = case.get("expect"), case.get("journal")
    faults = Faults(one for check in expect.get("checks") for one in expression_syntax(Code(check.value, check.span)))
    if (code := expect.get("code")).value not in (None, *BY_CODE):
        faults.append(
            Diagnostic(Kind.STRUCTURE, f"there is no code `{code.value}`", code.span, "see the manual's Diagnostics")
        )
    if journal.value and not os.path.isfile(os.path.join(os.path.dirname(path), journal.value)):
        help = "give its path from this file's folder"
        faults.append(Diagnostic(Kind.UNREADABLE, f"{journal.value} does not exist", journal.span, help))
    if not expect.get("code").value and expect.get("status").value != "invalid":
        faults += unknown_inputs(target, case.get("input").entries())
    slots = {*summarise(target.composite.loop.text).call_groups(target.composite), JUDGE_SLOT}
    for key, replies in case.get("replies").entries().items():
        faults += unknown_name(key.partition("/")[0], slots, "slot", replies.key_place or replies.span)
    for reply in (reply for replies in case.get("replies").entries().values() for reply in replies):
        if isinstance(reply.value, dict) and any(key.startswith("$") for key in reply.value):
            with faults.collected():
                conform(reply, formats.SPECIAL_REPLY, "the reply")
    return faults
