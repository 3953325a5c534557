"""`cap: AMOUNT to SLOT at LIMIT per PERIOD [by KEY]`: a guard on a sum, which may outlast the run."""

import re
from collections.abc import Iterator
from typing import Self

from msgspec.structs import replace

from ..ir.source import Code
from ..ir.wording import SECONDS, listed
from . import grammar
from .allow import SlotGuard

# Each window's length in seconds. A run's has no end.
PERIODS = {"run": None, "hour": SECONDS["h"], "day": SECONDS["d"], "month": 30 * SECONDS["d"]}
_CONSTANT = re.compile(r"""["'`].*["'`]|-.*|true|false|null""")


class Cap(SlotGuard, frozen=True, kw_only=True):
    """`code` is the amount. There is a sum for each value of the `key`."""

    keyword = "cap"
    form = "AMOUNT to SLOT at LIMIT per run|hour|day|month [by KEY]"
    about = "The amounts of the calls to the slot add up to no more than the limit, across runs."

    limit: Code
    period: str
    key: Code | None = None

    @classmethod
    def parse(cls, written: Code) -> Iterator[Self]:
        amount, rest = grammar.sides(cls, written, "to")
        slots, rest = grammar.sides(cls, rest, "at")
        limit, rest = grammar.sides(cls, rest, "per")
        per, key = grammar.sides(cls, rest, "by") if re.search(r"\sby\b", rest.text, re.IGNORECASE) else (rest, None)
        if (period := grammar.bare(per.text).lower()) not in PERIODS:
            raise grammar.unreadable(cls, per, f"`{period}` is not one of {listed(PERIODS)}")
        if len(names := grammar.names(cls, slots)) > 1:
            raise grammar.unreadable(cls, slots, "a sum is for one slot")
        numbers = grammar.value(amount), grammar.value(limit)
        for code in (code for code in numbers if _CONSTANT.fullmatch(code.text)):
            raise grammar.unreadable(cls, code, f"{code.text} is not a number from 0 up")
        named = grammar.value(key) if key else None
        yield cls(slot=names[0][0], code=numbers[0], limit=numbers[1], period=period, key=named, span=written.span)

    @property
    def text(self) -> str:
        by = f" by {self.key.text}" if self.key else ""
        return f"{self.code.text} to {self.slot} at {self.limit.text} per {self.period}{by}"

    @property
    def expressions(self) -> tuple[Code, ...]:
        return self.code, self.limit, *([self.key] if self.key else ())

    @property
    def reads(self) -> tuple[Code, ...]:
        """The sum is made of the slot's earlier calls."""
        return *self.expressions, replace(self.code, text=f"calls.{self.slot}" if self.slot.isidentifier() else "calls")
