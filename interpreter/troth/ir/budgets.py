"""What a run may spend."""

from dataclasses import replace
from typing import TypedDict, cast

from .frozen import frozen


class LimitsJson(TypedDict, total=False):
    calls: int | None
    tokens: int | None
    cost: float | None
    seconds: float | None
    depth: int
    step_seconds: float


@frozen(slots=True, kw_only=True)
class Limits:
    """None means that the user set no limit."""

    calls: int | None = None
    tokens: int | None = None
    cost: float | None = None
    seconds: float | None = None
    depth: int = 16
    step_seconds: float = 3

    def to_json(self) -> LimitsJson:
        return cast(LimitsJson, {name: getattr(self, name) for name in LimitsJson.__annotations__})

    def without_spending(self) -> "Limits":
        """For runs that spend nothing, whose outcome must not depend on a budget or on the clock."""
        return replace(self, tokens=None, cost=None, seconds=None)

    @property
    def calls_per_run(self) -> int:
        """Even with no limit set, one runaway loop must stop; a batch of many runs need not."""
        return 2000 if self.calls is None else self.calls
