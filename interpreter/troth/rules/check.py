"""`check: EXPR`"""

from collections.abc import Iterator
from typing import Self

from ..ir.clauses import Monitor, Rule
from ..ir.source import Code
from . import grammar


class Check(Rule, frozen=True, kw_only=True):
    keyword = "check"
    form = "EXPR"
    about = "A JavaScript expression over `input`, `calls`, `state` and `result` that must be true."

    code: Code

    @classmethod
    def parse(cls, written: Code) -> Iterator[Self]:
        yield cls(code=grammar.test(written), span=written.span)

    @property
    def text(self) -> str:
        return self.code.text

    @property
    def expressions(self) -> tuple[Code, ...]:
        return (self.code,)

    def enforce(self, monitor: Monitor) -> None:
        monitor.require(self.code)
