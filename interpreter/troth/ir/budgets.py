"""What a run may spend."""

from typing import TypedDict, cast

from msgspec import Struct
from msgspec.structs import asdict, replace


class LimitsJson(TypedDict, total=False):
    calls: int | None
    tokens: int | None
    cost: float | None
    seconds: float | None
    depth: int
    step_seconds: float


class Limits(Struct, frozen=True, kw_only=True):
    """None means that the user set no limit."""

    calls: int | None = None
    tokens: int | None = None
    cost: float | None = None
    seconds: float | None = None
    depth: int = 16
    step_seconds: float = 3

    def to_json(self) -> LimitsJson:
        return cast(LimitsJson, asdict(self))

    def without_spending(self) -> "Limits":
        """For runs that spend nothing, whose outcome must not depend on a budget or on the clock."""
        return replace(self, tokens=None, cost=None, seconds=None)

    @property
    def calls_per_run(self) -> int:
        """Even with no limit set, one runaway loop must stop; a batch of many runs need not."""
        return 2000 if self.calls is None else self.calls
