"""Rules about a test's cases, for what would fail it whatever the loop did."""

import os

from ..documents import formats
from ..documents.conform import conform
from ..ir.codes import BY_CODE, Kind
from ..ir.diagnostics import Diagnostic
from ..ir.errors import Faults
from ..ir.located import Located
from ..ir.source import Code
from .syntax import expression_syntax


def case_findings(case: Located, path: str) -> list[Diagnostic]:
    expect, journal = case.get("expect"), case.get("journal")
    faults = Faults(one for check in expect.get("checks") for one in expression_syntax(Code(check.value, check.span)))
    if (code := expect.get("code")).value not in (None, *BY_CODE):
        faults.append(
            Diagnostic(Kind.STRUCTURE, f"there is no code `{code.value}`", code.span, "see the manual's Diagnostics")
        )
    if journal.value and not os.path.isfile(os.path.join(os.path.dirname(path), journal.value)):
        help = "give its path from this file's folder"
        faults.append(Diagnostic(Kind.UNREADABLE, f"{journal.value} does not exist", journal.span, help))
    for reply in (reply for replies in case.get("replies").entries().values() for reply in replies):
        if isinstance(reply.value, dict) and any(key.startswith("$") for key in reply.value):
            with faults.collected():
                conform(reply, formats.SPECIAL_REPLY, "the reply")
    return faults
