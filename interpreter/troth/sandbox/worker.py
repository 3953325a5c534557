"""One worker process, as an event loop sees it: operations go in, and their answers come back in order."""

import asyncio
from collections import deque
from contextlib import suppress

from ..ir.encoding import decoded, encoded
from ..ir.values import Json
from .process import Process

Operation = dict[str, Json]


class PastLimit(Exception):
    """An operation used too much `time`, `memory`, `worker memory`, `stack`, `size` or `total size`.

    It is `some memory` if an earlier run may be the one that filled the worker, and `fault` if the context is broken.
    It is `shared memory` if the session must be made again in a realm of its own.
    """

    def __init__(self, limit: str, stack: str = "") -> None:
        self.limit = limit
        self.stack = stack


class Crowded(Exception):
    """The worker did not start an operation, because several runs have nearly filled its memory."""


class Died(Exception):
    """The process ended during this operation. A negative status is a signal."""

    def __init__(self, status: int) -> None:
        self.status = status


class Lost(Exception):
    """The process ended before this operation had its turn."""


class Worker:
    def __init__(self, process: Process) -> None:
        self.process = process
        self.alive = True
        self._loop = asyncio.get_running_loop()
        self._waiting: deque[asyncio.Future[Json]] = deque()
        self._incoming = bytearray()
        self._outgoing = bytearray()
        process.socket.setblocking(False)
        self._loop.add_reader(process.socket, self._read)

    def settle(self) -> bool:
        """Send what is left, and say whether it is then idle."""
        self._send_all()
        return not (self._waiting or self._outgoing)

    def ask(self, message: list[Json]) -> asyncio.Future[Json]:
        answer = self._loop.create_future()
        self._waiting.append(answer)
        self.tell(message)
        return answer

    def tell(self, message: list[Json]) -> None:
        """Send a message that has no answer."""
        if not self.alive:
            return
        if not self._outgoing:
            self._loop.call_soon(self._send_all)  # One write, and one waking of the worker, for all of this turn's.
        self._outgoing += encoded(message) + b"\n"

    def detach(self) -> Process:
        """Stop using the process, and leave it running."""
        self.alive = False
        self._loop.remove_reader(self.process.socket)
        self._loop.remove_writer(self.process.socket)
        return self.process

    def end(self) -> None:
        if self.alive:
            self.detach().end()
            self._fail_waiting(Lost())

    def _send(self) -> None:
        with suppress(BlockingIOError, ConnectionError):  # The reader is the one to notice a death.
            del self._outgoing[: self.process.socket.send(self._outgoing)]

    def _send_all(self) -> None:
        if self.alive and self._outgoing:
            self._send()
            if self._outgoing:
                self._loop.add_writer(self.process.socket, self._drain)

    def _drain(self) -> None:
        self._send()
        if not self._outgoing:
            self._loop.remove_writer(self.process.socket)

    def _read(self) -> None:
        try:
            data = self.process.socket.recv(1 << 18)
        except BlockingIOError:
            return
        except ConnectionError:
            data = b""
        if not data:  # Operations run in order, so the oldest unanswered one was running.
            return self._fail_waiting(Died(self.detach().end(grace=1)))
        self._incoming += data
        if b"\n" in data:
            *lines, self._incoming = self._incoming.split(b"\n")
            for line in lines:
                _settle(self._waiting.popleft(), line)

    def _fail_waiting(self, first: Exception) -> None:
        for position, answer in enumerate(self._waiting):
            if not answer.cancelled():
                answer.set_exception(Lost() if position else first)
        self._waiting.clear()


def _settle(answer: asyncio.Future[Json], line: bytearray) -> None:
    if answer.cancelled():
        return
    try:
        message = decoded(line)
    except (ValueError, RecursionError):  # Only a loop that tampered with its driver writes this.
        message = {"limit": ["stack"]}
    if "value" in message:
        answer.set_result(message["value"])
    else:
        answer.set_exception(PastLimit(*message["limit"]) if "limit" in message else Crowded())
