"""Showing how a batch or an eval is going."""

import asyncio
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from ..batch.driver import Tally
from ..batch.records import RowLine
from ..engine.program import Prepared
from ..ir.diagnostics import Kind
from ..ir.outcomes import Question
from ..ir.wording import counted
from ..reports.questions import question_text, reply_option
from ..reports.text import bold, dim, duration, money, one_line
from .output import say
from .session import warn_of_small_model

_PROGRESS_SECONDS = 10
_FAILURES_SHOWN = 5


class Commentary:
    def __init__(self) -> None:
        self._failures: set[str] = set()

    def note(self, text: str) -> None:
        say(one_line(text))

    def ready(self, first: Prepared) -> None:
        warn_of_small_model(spec.label for spec in first.replies.seats.values())

    def written(self, line: RowLine) -> None:
        if line["status"] not in ("ok", "waiting") and len(self._failures) < _FAILURES_SHOWN:
            found = line["diagnostics"][0]
            if found["message"] not in self._failures and found["code"] != Kind.STOPPED.code:
                self._failures.add(found["message"])
                self.note(f"row {line['row']} {line['status']}: {found['code']} {found['message']}")

    def waits(self, label: str, questions: Sequence[Question]) -> None:
        for question in questions:
            say(f"\n{bold(f'row {label}')}: {question_text(question)}")
            say(dim("To answer, repeat the command with ") + reply_option(question, label))

    @asynccontextmanager
    async def progress(self, tally: Tally) -> AsyncIterator[None]:
        if sys.stderr.isatty():
            from ..reports.progress import bar, live

            async with live(lambda: bar(tally.statuses.total(), tally.total, _progress_line(tally))):
                yield
            return
        logging = asyncio.create_task(_log_progress(tally))
        try:
            yield
        finally:
            logging.cancel()


async def _log_progress(tally: Tally) -> None:
    while True:
        await asyncio.sleep(_PROGRESS_SECONDS)
        say(_progress_line(tally))


def _progress_line(tally: Tally) -> str:
    done, left = tally.statuses.total(), tally.seconds_left
    parts = [f"{done:,}/{tally.total:,} runs", counted(tally.usage.calls, "call"), money(tally.usage)]
    if not_ok := done - tally.statuses["ok"]:
        parts.append(f"{not_ok:,} not ok")
    if left:
        parts.append(f"{duration(left)} left")
    return " · ".join(parts)
