"""Running in the foreground: signals, live progress, and how to carry on afterwards."""

import asyncio
import gc
import shlex
import signal
import sys
from collections.abc import Awaitable, Iterable
from contextlib import AsyncExitStack, redirect_stdout, suppress
from pathlib import Path
from typing import NoReturn, TypeVar

from ..engine.handle import Ending, RunHandle, cancelled
from ..ir.diagnostics import Kind
from ..ir.wording import counted
from ..journal import events as ev
from ..reports.questions import reply_option
from ..reports.text import bold, dim, inert, one_line
from ..runtime.scheduler import PATIENCE
from ..seats.spec import DEFAULT_LOCAL_MODEL, Privacy
from .output import EXIT_STATUS, print_run, say

T = TypeVar("T")


def foreground(work: Awaitable[T], *, prints: bool = False) -> T:
    """Ctrl-C and SIGTERM cancel the work once, which may catch that to finish tidily.

    Unless the work `prints`, standard output is kept for the result, whatever a function seat writes.
    """

    async def main() -> T:
        loop, task = asyncio.get_running_loop(), asyncio.current_task()
        assert task
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:  # As under `nohup`.
                loop.add_signal_handler(number, lambda: task.cancelling() or task.cancel())
        try:
            return await work
        except asyncio.CancelledError:
            raise cancelled() from None

    gc.freeze()  # What has been imported lives to the end, so collections need not walk it.
    gc.set_threshold(10_000)  # JSON makes many small objects and no cycles.
    with redirect_stdout(sys.stdout if prints else sys.stderr):
        return asyncio.run(main())


async def watch(handle: RunHandle, privacy: Privacy) -> Ending:
    """Wait for a run, showing its logs, and a live tree if there is a terminal. An interrupt cancels it."""
    async with AsyncExitStack() as stack:
        with suppress(asyncio.CancelledError):
            async for event, _ in handle.events():
                match event:
                    case ev.RunStarted() | ev.RunResumed() if sys.stderr.isatty():
                        from ..reports.progress import call_tree, live

                        await stack.enter_async_context(live(lambda: call_tree(handle.history)))
                    case ev.SeatUsed():
                        warn_of_small_model([event.label])
                    case ev.RunFailing():
                        say(_failing(event, privacy))
                    case ev.Logged() if not privacy.is_bare:
                        print("\n".join(f"log: {line}" for line in inert(event.text).split("\n")), file=sys.stderr)
        handle.cancel()
        return await handle


def _failing(event: ev.RunFailing, privacy: Privacy) -> str:
    cause = event.cause["code"] + ("" if privacy.is_bare else f" {event.cause['message']}")
    waiting = f"Waiting up to {PATIENCE} s for {counted(event.awaited, 'reply', 'replies')}, which a resume will use"
    return f"{bold('The run has failed', 'red')}: {one_line(cause)}\n{dim(f'{waiting}. Ctrl-C stops now.')}"


def warn_of_small_model(labels: Iterable[str]) -> None:
    family = DEFAULT_LOCAL_MODEL.partition("-")[0]
    if any(label.partition(":")[2].startswith(family) for label in labels):
        say(dim("This small local model can answer simple prompts. It is no judge: do not ask it for verdicts."))


def conclude(
    ending: Ending, journal: Path | None, *, as_json: bool, status: int | None = None, options: str = ""
) -> NoReturn:
    """`options` are those that a resume must be given again."""
    run = ending.run
    print_run(run, as_json=as_json)
    if journal and not ending.refused:
        name = run.id if journal.stem == run.id else shlex.quote(str(journal))
        resume = inert(f"troth resume {name}{options}")
        if run.waiting:
            say(f"{dim('waiting')}  {resume} {' '.join(map(reply_option, run.waiting))}")
        elif bad := ending.history.bad_reply:
            say(f"{dim('resume ')}  {resume}  " + dim(f"# asks call {bad.id} again"))
        elif ending.history.resumable or run.cause is Kind.JOURNAL_WRITE:
            say(f"{dim('resume ')}  {resume}" + (" --limit NAME=N" if run.cause is Kind.BUDGET else ""))
        else:
            say(f"{dim('journal')}  troth view {name}")
    elif run.waiting:
        say(f"{dim('waiting')}  for a person; only a run that writes a journal can be answered later")
    sys.exit(EXIT_STATUS[run.status] if status is None else status)
