"""Reading a reply that arrives as server-sent events."""

import json
from collections.abc import Callable

from ..ir.limits import REPLY_BYTES
from ..ir.values import Json
from .connections import too_long
from .protocol import Reply, SeatError
from .wire import Assembly

# Each few characters of a reply come in an envelope of their own.
_STREAM_BYTES = 16 * REPLY_BYTES


class Stream:
    def __init__(self, assembly: Assembly, on_text: Callable[[str], None] | None) -> None:
        self._assembly = assembly
        self._on_text = on_text
        self._said: list[str] = []
        self._unread = bytearray()
        self._data = bytearray()
        self._received = 0
        self._ended: str | None = None

    def take(self, chunk: bytes) -> bool:
        """Whether there is nothing more to hear."""
        self._unread += chunk
        self._received += len(chunk)
        if self._received > _STREAM_BYTES or len(self._unread) + len(self._data) > REPLY_BYTES:
            raise too_long()
        if b"\n" in chunk:
            *lines, self._unread = self._unread.split(b"\n")
            for line in lines:
                if line.startswith(b"data:"):
                    self._data += line[5:].strip() + b"\n"
                elif self._data and not line.strip():
                    self._take_event(bytes(self._data[:-1]))
                    self._data.clear()
        return self._ended is not None

    def body(self, broken: str | None) -> Json:
        """What the events add up to. A stream that breaks once the reply is whole has lost only its usage."""
        if not broken:
            self.take(b"\n\n")
        if not self._assembly.complete:
            reason = self._ended or broken or "the server closed it"
            message, reply = f"broke off its stream before the reply was whole: {reason}", Reply("".join(self._said))
            raise SeatError(message, "try again, or check any proxy on the way", retry=True, reply=reply)
        if sum(map(len, self._said)) > REPLY_BYTES:
            raise too_long()
        return self._assembly.body()

    def _take_event(self, data: bytes) -> None:
        if self._ended or data == b"[DONE]":
            self._ended = self._ended or "the server closed it"
            return
        try:
            text = self._assembly.take(json.loads(data))
        except (ValueError, TypeError, AttributeError, LookupError, RecursionError):
            self._ended, text = "an event could not be read", ""
        if text:
            self._said.append(text)
            if self._on_text:
                self._on_text(text)
