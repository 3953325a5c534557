"""How often a seat is sent a request: as often as it was told, and no more than its provider turns out to allow."""

import math
from collections import deque
from time import monotonic

_SLOWDOWN = 0.85
_LONGEST_GAP, _NO_LIMIT = 4.0, 2000.0
# How long refusals are waited out. Limits are mostly for a minute, but a key that has never worked may never.
_PATIENCE, _PATIENCE_AT_FIRST = 65, 15


class Rate:
    """A run of refusals lowers the rate once, and doubles the gap each time. Answers raise it, ever faster."""

    def __init__(self, requests_per_minute: float | None) -> None:
        self.interval = self._least_interval = 60 / requests_per_minute if requests_per_minute else 0.0
        self._per_second = math.inf
        self._starts = deque([-math.inf], maxlen=256)
        self._not_before = -math.inf
        self._has_answered = False
        self._answers = 0
        self._refused_since: float | None = None
        self._last_slowed = -math.inf

    def wait(self) -> float:
        return max(self._starts[-1] + self.interval, self._not_before) - monotonic()

    def start(self) -> None:
        self._starts.append(monotonic())

    def answered(self) -> None:
        self._has_answered, self._refused_since = True, None
        if (rate := self._per_second) < math.inf:
            self._answers += 1
            self._set(rate + min(1 / rate, rate / 5) + rate * min(self._answers / 2000, 0.1))

    def refused(self, began: float, asked_wait: float | None, *, is_alone: bool) -> bool:
        """Whether to go on trying. Attempts that began before the last slowing say nothing new."""
        now, since = monotonic(), self._refused_since
        self._not_before = max(self._not_before, now + (asked_wait or 0))
        patience = _PATIENCE if self._has_answered else 0 if is_alone else _PATIENCE_AT_FIRST
        self._refused_since = now if since is None else since
        if now - self._refused_since >= patience:
            self._set(math.inf)
            return False
        if began > self._last_slowed:
            self._last_slowed, self._answers = now, 0
            if since is None or self._per_second == math.inf:
                self._set(min(self._per_second, self._measured(now)) * _SLOWDOWN)
            else:
                self.interval = max(min(2 * self.interval, _LONGEST_GAP), self._least_interval)
        return True

    def _measured(self, now: float) -> float:
        starts = [start for start in self._starts if start > now - 60]
        return max(sum(start > now - 1 for start in starts), len(starts) / max(now - min(starts, default=now), 1))

    def _set(self, per_second: float) -> None:
        self._per_second = max(per_second, 1 / _LONGEST_GAP) if per_second < _NO_LIMIT else math.inf
        self.interval = max(1 / self._per_second, self._least_interval)
