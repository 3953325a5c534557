"""A run's journal while it is being written."""

import time
from collections.abc import Callable
from typing import Protocol

from .events import Event
from .history import History
from .lines import Codec


class Store(Protocol):
    """Where a journal's bytes go."""

    @property
    def append(self) -> Callable[[bytes], None]:
        """It may only buffer them."""

    async def flush(self, *, to_disk: bool = False) -> None:
        """Return once everything appended would survive the death of this process; or, `to_disk`, of the machine."""


class Journal:
    """Without a store, the history is kept in memory alone."""

    def __init__(self, store: Store | None = None, history: History | None = None, codec: Codec | None = None) -> None:
        self.history = history or History()
        self.listeners: list[Callable[[Event, float], None]] = []
        self.before_effect: Callable[[], None] | None = None
        self.is_stored = store is not None
        self._store = store
        self._codec = codec or Codec()
        self._origin = time.monotonic() - self.history.clock

    def record(self, event: Event) -> None:
        """Call this before the event takes effect, and `flush` before anything outside the process depends on it."""
        now = time.monotonic() - self._origin
        if not self.history.add(event, now):
            return
        if self._store:
            self._store.append(self._codec.encode(event, now, self.history.texts))
        for listener in self.listeners:
            listener(event, now)

    def announce(self, event: Event) -> None:
        """Tell the listeners of what is not kept."""
        for listener in self.listeners:
            listener(event, time.monotonic() - self._origin)

    async def flush(self, *, for_effect: bool = False) -> None:
        if for_effect and self.before_effect:
            self.before_effect()
        if self._store:
            await self._store.flush(to_disk=for_effect)
