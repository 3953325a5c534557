"""A live tree of a run's calls."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager
from itertools import groupby

from rich.console import Console, RenderableType
from rich.live import Live
from rich.text import Text
from rich.tree import Tree

from ..journal.history import CallRecord, History
from .text import duration, one_line

_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_MARKS = {"delivered": ("✓", "green"), "failed": ("✗", "red"), "cancelled": ("⊘", "dim")}
_MOST_ROWS = 8


@asynccontextmanager
async def live(render: Callable[[], RenderableType]) -> AsyncIterator[None]:
    """Redraws from the event loop, so that it never reads what is half written."""

    async def redraw() -> None:
        while True:
            display.update(render(), refresh=True)
            await asyncio.sleep(0.1)

    with Live(console=Console(stderr=True), auto_refresh=False, redirect_stdout=False) as display:
        task = asyncio.create_task(redraw())
        try:
            yield
        finally:
            task.cancel()
            display.update(render())


def bar(done: int, total: int, caption: str) -> Text:
    filled = 30 * done // total
    return Text.assemble(("━" * filled, "cyan"), ("━" * (30 - filled), "dim"), " ", caption)


def call_tree(history: History) -> Tree:
    tree = Tree(Text(one_line(history.root.composite or ""), "bold"), guide_style="dim")
    _add_calls(tree, history.root)
    return tree


def _add_calls(tree: Tree, frame: CallRecord) -> None:
    rows = list(_rows(frame.children))
    if len(rows) > _MOST_ROWS:
        tree.add(Text(f"… {sum(map(len, rows[:-_MOST_ROWS])):,} earlier calls", "dim"))
    for calls in rows[-_MOST_ROWS:]:
        branch = tree.add(_label(calls))
        if len(calls) == 1:
            _add_calls(branch, calls[0])


def _rows(calls: list[CallRecord]) -> Iterator[list[CallRecord]]:
    """Neighbouring calls to one target share a row, unless they are a few composites."""
    for _, group in groupby(calls, key=lambda call: call.queued and (call.queued.slot, call.queued.target)):
        alike = list(group)
        if alike[0].composite and len(alike) <= 4:
            yield from ([call] for call in alike)
        else:
            yield alike


def _label(calls: list[CallRecord]) -> Text:
    queued, states = calls[0].queued, Counter(call.state for call in calls)
    assert queued
    worst = next(state for state in ("pending", "failed", "delivered", "cancelled") if states[state])
    mark = _MARKS.get(worst) or (_SPINNER[int(time.monotonic() * 10) % len(_SPINNER)], "cyan")
    details = [one_line(queued.target)]
    if any(call.waits for call in calls):
        mark, details = ("?", "yellow"), [*details, "waits for a person"]
    if refused := sum(call.refused for call in calls):
        details.append(f"{refused} refused")
        states["failed"] -= refused
    if len(calls) > 1:
        details.append(f"{states['delivered']:,}/{len(calls):,}")
        details += (f"{states[state]} {state}" for state in ("failed", "cancelled") if states[state])
    if extra := sum(max(len(call.attempts) - 1, 0) for call in calls):
        details.append(f"{extra} asked again")
    if worst != "pending" and not any(call.waits for call in calls):
        details.append(duration(max(call.end or 0 for call in calls) - calls[0].start))
    return Text.assemble(
        mark, " ", one_line(queued.slot), "  ", (" · ".join(details), "dim"), no_wrap=True, overflow="ellipsis"
    )
