"""`allow: SLOT if EXPR`, and the `otherwise:` beside it."""

import re
from collections.abc import Iterator
from typing import Self

from msgspec.structs import replace

from ..ir.clauses import Guard, Monitor, Scope
from ..ir.diagnostics import Diagnostic, Kind
from ..ir.errors import error
from ..ir.source import Code
from ..ir.wording import excerpt
from ..loops.expressions import arguments_read
from . import grammar
from .grammar import unknown_name

_OTHERWISE = re.compile(r"refuse|ask\s+([\w-]+)", re.IGNORECASE)


class Allow(Guard, frozen=True, kw_only=True):
    keyword = "allow"
    form = "SLOT if EXPR"
    about = "A call to the slot is made only if the expression about `call` is true."

    @classmethod
    def parse(cls, written: Code) -> Iterator[Self]:
        slots, condition = grammar.sides(cls, written, "if")
        names, code = grammar.names(cls, slots), grammar.test(condition)
        return (cls(slot=name[0], code=code, span=written.span) for name in names)

    @property
    def text(self) -> str:
        return f"{self.slot} if {self.code.text}"

    def check(self, scope: Scope) -> Iterator[Diagnostic]:
        yield from unknown_name(self.slot, scope.slots, "slot", self.span)
        if self.approver is not None:
            yield from unknown_name(self.approver, scope.slots, "slot", self.approver_span or self.span)
            approver = scope.slots.get(self.approver)
            asked = {other.slot for clause in scope.clauses for other in clause.guards if other.approver}
            if approver and (approver.list or approver.tool or approver.name in asked):
                message = f"`{approver.name}` cannot approve: it is a list or a tool, or its own calls need approval"
                yield Diagnostic(Kind.CLAUSE_NAME, message, self.span, "ask a slot that is there only to approve")
        slot = scope.slots.get(self.slot)
        if slot and slot.parameters and slot.parameters.value.get("additionalProperties") is False:
            # A misspelt argument throws, so every call would be refused.
            known = slot.parameters.value.get("properties", {})
            for name, piece in arguments_read(self.code.text):
                yield from unknown_name(name, known, f"parameter of `{slot.name}` named", piece.span(self.code))

    def enforce(self, monitor: Monitor) -> None:
        monitor.guard(self)


def with_otherwise(rule: Guard, written: Code) -> Guard:
    """`written` is what follows `otherwise:`."""
    if not (found := _OTHERWISE.fullmatch(re.sub(r"[`*]", "", grammar.bare(written.text)))):
        message = f"cannot read `otherwise: {excerpt(written.text, 60)}`"
        raise error(Kind.STRUCTURE, message, written.span, "write `otherwise: refuse` or `otherwise: ask SLOT`")
    return replace(rule, refuses=True, approver=found[1], approver_span=written.span)
