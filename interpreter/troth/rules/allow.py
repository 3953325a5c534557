"""`allow: SLOT if EXPR`, and the `otherwise:` beside it."""

import re
from collections.abc import Iterator
from typing import Self

from msgspec.structs import replace

from ..ir.clauses import Guard, Monitor, Scope
from ..ir.diagnostics import Diagnostic, Kind
from ..ir.slots import listed_keys
from ..ir.source import Code
from ..loops.expressions import arguments_read
from . import grammar
from .grammar import unknown_name

_OTHERWISE = re.compile(r"refuse|ask\s+([\w-]+)", re.IGNORECASE)


class SlotGuard(Guard, frozen=True, kw_only=True):
    """What `allow` and `cap` share."""

    def with_otherwise(self, written: Code) -> Self:
        found = grammar.choice(type(self), written, _OTHERWISE)
        return replace(self, refuses=True, approver=found[1], approver_span=written.span)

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
        if slot and slot.parameters and (known := listed_keys(slot.parameters.value)) is not None:
            # A misspelt argument throws, so every call would be refused.
            for code in self.expressions:
                for name, piece in arguments_read(code.text):
                    yield from unknown_name(name, known, f"parameter of `{slot.name}` named", piece.span(code))

    def enforce(self, monitor: Monitor) -> None:
        monitor.guard(self)


class Allow(SlotGuard, frozen=True, kw_only=True):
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
