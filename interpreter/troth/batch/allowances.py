"""One budget across machines: each row takes a share of what is left with it, and returns what it did not use."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace

from ..ir.budgets import Limits
from ..ir.outcomes import Spending
from ..journal.history import History
from ..runtime.budget import Budget


class Allowances:
    def __init__(self, budget: Budget, window: int) -> None:
        self._budget = budget
        self._window = window
        self._out: list[dict[str, float]] = []
        self._returned = asyncio.Event()
        self._queue = asyncio.Lock()
        self._all_out = False

    def charge(self, history: History, since: Spending) -> None:
        self._budget.carry(history.spending.minus(since))

    def note_refusal(self) -> None:
        """A row could not go on with all that was left."""
        self._budget.exhausted = bool(self._left()) or self._budget.limits.seconds is not None

    @asynccontextmanager
    async def share(self, history: History, *, everything: bool) -> AsyncIterator[tuple[Limits, bool]]:
        """A row's limits, counting what it has spent already, and whether they hold all that is left."""
        async with self._queue:
            while self._out and (everything or self._all_out):
                self._returned.clear()
                await self._returned.wait()
            parts = 1 if everything else max(self._window - len(self._out), 1)
            share = {name: left / parts if name == "cost" else left // parts for name, left in self._left().items()}
            self._out.append(share)
            self._all_out = everything
        limits = {name: getattr(history.spending, name) + amount for name, amount in share.items()}
        try:
            yield replace(self._budget.limits, **limits), everything or not share
        finally:
            self._out.remove(share)
            self._returned.set()

    def _left(self) -> dict[str, float]:
        budget = self._budget
        spent = budget.used._asdict()
        limits = {name: limit for name in spent if (limit := getattr(budget.limits, name)) is not None}
        return {
            name: max(limit - spent[name] - sum(share[name] for share in self._out), 0)
            for name, limit in limits.items()
        }
