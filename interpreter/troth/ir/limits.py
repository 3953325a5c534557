"""What a run may spend, and the fixed bounds on what troth accepts."""

from dataclasses import asdict, dataclass, replace
from typing import TypedDict, cast

MB = 1024 * 1024
DOCUMENT_BYTES = 1 * MB
DOCUMENT_LINES = 20_000
DATA_BYTES = 32 * MB
# What one step of a loop may produce; and its requests, with the texts that they share counted each time.
STEP_BYTES = 128 * MB
STEP_REQUEST_BYTES = 4096 * MB
REPLY_BYTES = 8 * MB
FILE_BYTES = 20 * MB
FILES_BYTES = 50 * MB
MOST_FILES = 100
# The tools that a call offers, and the calls that a model makes in one turn.
MOST_TOOLS = 128
ARGUMENT_BYTES = 1 * MB
NESTING = 64
DATA_VALUES = 2_000_000
YAML_VALUES = 500_000
LOOP_MEMORY = 256 * MB
WORKER_MEMORY = 900 * MB
# Every script in the sandbox is named `<input>`, so a loop's frames are told from the prelude's by their line.
FIRST_LOOP_LINE = 1001


class LimitsJson(TypedDict, total=False):
    calls: int | None
    tokens: int | None
    cost: float | None
    seconds: float | None
    depth: int
    step_seconds: float


@dataclass(frozen=True, slots=True, kw_only=True)
class Limits:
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
