"""Running in the foreground: signals, live progress, and how to carry on afterwards."""

import asyncio
import gc
import shlex
import signal
import sys
from collections.abc import Coroutine
from contextlib import AsyncExitStack, redirect_stdout, suppress
from pathlib import Path
from typing import Any, NoReturn, TypeVar

from ..ir.codes import PASSING, Kind
from ..ir.outcomes import Run
from ..journal import events as ev
from ..journal.writer import Journal
from ..reports.text import dim, inert
from ..runtime.context import cancelled
from ..runtime.execution import Execution
from ..runtime.recording import Recording
from ..seats.spec import DEFAULT_LOCAL_MODEL
from .output import EXIT_STATUS, print_run, say

T = TypeVar("T")


def foreground(work: Coroutine[Any, Any, T], *, prints: bool = False) -> T:
    """Ctrl-C and SIGTERM cancel the work once, which may catch that to finish tidily.

    Unless the work `prints`, standard output is kept for the result, whatever a function seat writes.
    """

    async def main() -> T:
        loop, task = asyncio.get_running_loop(), asyncio.current_task()
        assert task
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            loop.add_signal_handler(number, lambda: task.cancelling() or task.cancel())
        try:
            return await work
        except asyncio.CancelledError:
            raise cancelled() from None

    gc.freeze()  # What has been imported lives to the end, so collections need not walk it.
    with redirect_stdout(sys.stdout if prints else sys.stderr):
        return asyncio.run(main())


async def watch(execution: Execution, journal: Journal, recording: Recording | None = None) -> Run:
    """Run, with a live tree if there is a terminal to show it."""
    warn_of_small_model(execution)
    journal.listeners.append(_print_logs)
    async with AsyncExitStack() as stack:
        if sys.stderr.isatty():
            from ..reports.progress import call_tree, live

            await stack.enter_async_context(live(lambda: call_tree(journal.history)))
        with suppress(asyncio.CancelledError):
            await execution.run(journal, recording)
    assert execution.outcome
    return execution.outcome


def warn_of_small_model(execution: Execution) -> None:
    family = DEFAULT_LOCAL_MODEL.partition("-")[0]
    if any(seat.spec.model.startswith(family) for seat in execution.context.seats.values()):
        say(dim("This small local model can answer simple prompts. It is no judge: do not ask it for verdicts."))


def _print_logs(event: ev.Event) -> None:
    if isinstance(event, ev.Logged):
        print("\n".join(f"log: {line}" for line in inert(event.text).split("\n")), file=sys.stderr)


def conclude(run: Run, journal: Path | None, *, as_json: bool, status: int | None = None) -> NoReturn:
    print_run(run, as_json=as_json)
    if journal:
        name = run.id if journal.stem == run.id else shlex.quote(str(journal))
        cause = run.diagnostics[0].kind if run.status != "ok" else None
        if cause in PASSING:
            say(f"{dim('resume ')}  troth resume {name}" + (" --limit NAME=N" if cause is Kind.BUDGET else ""))
        else:
            say(f"{dim('journal')}  troth view {name}")
    sys.exit(EXIT_STATUS[run.status] if status is None else status)
