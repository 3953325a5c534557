"""What a run may spend, and the fixed bounds on what troth accepts."""

from dataclasses import dataclass

MB = 1024 * 1024
DOCUMENT_BYTES = 1 * MB
DOCUMENT_LINES = 20_000
DATA_BYTES = 32 * MB
REPLY_BYTES = 8 * MB
NESTING = 64
DATA_VALUES = 2_000_000
YAML_VALUES = 500_000
LOOP_MEMORY = 256 * MB
WORKER_MEMORY = 900 * MB


@dataclass(frozen=True, slots=True, kw_only=True)
class Limits:
    """None means that the user set no limit."""

    calls: int | None = None
    tokens: int | None = None
    cost: float | None = None
    seconds: float | None = None
    depth: int = 16
    step_seconds: float = 3

    @property
    def calls_per_run(self) -> int:
        """Even with no limit set, one runaway loop must stop; a batch of many runs need not."""
        return 2000 if self.calls is None else self.calls
