"""`judge: EXPR, ...`"""

from collections.abc import Iterator
from typing import Self

from msgspec.structs import replace

from ..ir.clauses import Monitor, Rule
from ..ir.source import Code
from ..loops.expressions import comma_separated
from . import grammar


class Judge(Rule, frozen=True, kw_only=True):
    keyword = "judge"
    form = "EXPR, ..."
    about = "A model decides whether the clause is true of these values."
    sections = ("ensures",)

    code: Code

    @classmethod
    def parse(cls, written: Code) -> Iterator[Self]:
        yield cls(code=grammar.values(written), span=written.span)

    @property
    def text(self) -> str:
        return self.code.text

    @property
    def expressions(self) -> tuple[Code, ...]:
        return (self.code,)

    def enforce(self, monitor: Monitor) -> None:
        monitor.judge([replace(self.code, text=text) for text in comma_separated(self.code.text)])
