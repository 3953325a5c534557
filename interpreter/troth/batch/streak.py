"""Stopping a batch whose rows all fail alike."""

import asyncio

from ..ir.diagnostics import Diagnostic, DiagnosticJson, Kind
from ..ir.errors import TrothError

# How many rows may fail alike: from the start, and once some row has ended otherwise.
_AT_FIRST, _LATER = 50, 200
# How many may begin before any has ended.
_UNTRIED = 100


def alike(one: DiagnosticJson, other: DiagnosticJson) -> bool:
    """Beyond a seat's status, a message may quote the row."""
    is_same_place = all(one.get(key) == other.get(key) for key in ("code", "file", "line", "column"))
    gists = {found["message"].partition(":")[0] for found in (one, other)}
    return is_same_place and (one["code"] != Kind.SEAT_FAILED.code or len(gists) == 1)


class Streak:
    """Failures end sooner than answers do. So it holds new rows back, and decides once those in progress have ended."""

    def __init__(self) -> None:
        self._cause: DiagnosticJson | None = None
        self._most = _AT_FIRST
        # The rows that have failed for the cause, and those that still may.
        self._failed = self._running = 0
        self._news = asyncio.Event()

    async def begin(self) -> TrothError | None:
        """Gives the reason to stop, or lets a row begin."""
        while self._running and self._is_full():
            self._news.clear()
            await self._news.wait()
        if self._cause and self._is_full():
            return self._stop(self._cause)
        self._running += 1
        return None

    def end(self, cause: DiagnosticJson | None, *, counts: bool = True) -> None:
        """A row that failed so the last time does not count, so that each repeat gets further."""
        self._running -= 1
        if counts and cause and self._cause and alike(cause, self._cause):
            self._failed += 1
        elif counts:
            self._most = _LATER if self._cause or not cause else self._most
            self._cause, self._failed = cause, int(cause is not None)
        self._news.set()

    def _is_full(self) -> bool:
        if self._cause:
            return self._failed + self._running >= self._most
        return self._most == _AT_FIRST and self._running >= _UNTRIED

    def _stop(self, cause: DiagnosticJson) -> TrothError:
        message = (
            f"{self._failed:,} rows in a row failed alike, so the rest were not run: {cause['code']} {cause['message']}"
        )
        notes = [f"it arose at {cause['file']}:{cause['line']}"] if cause["file"] else []
        help = "; ".join(filter(None, [cause["help"], "the same command goes on from here"]))
        return TrothError(Diagnostic(Kind.STOPPED, message, None, help, tuple(notes), plain=True))
