"""One event loop's line to a worker process, which is replaced when it dies."""

import asyncio
import json
import signal
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ..ir.values import Json
from . import process


class PastLimit(Exception):
    """An operation used too much `time`, `memory`, `stack` or `size`."""

    def __init__(self, limit: str, stack: str = "") -> None:
        self.limit = limit
        self.stack = stack


class WorkerLost(Exception):
    """Another operation killed the worker before this one had its turn."""


class Connection:
    """`generation` changes when the worker does, and with it goes every context that it held."""

    def __init__(self) -> None:
        self.generation = 0
        self._loop = asyncio.get_running_loop()
        self._process: process.Process | None = None
        self._waiting: deque[asyncio.Future[Json]] = deque()
        self._incoming = bytearray()
        self._outgoing = bytearray()

    def ask(self, operation: Json) -> asyncio.Future[Json]:
        answer = self._loop.create_future()
        self._waiting.append(answer)
        self.tell(operation)
        return answer

    def tell(self, operation: Json) -> None:
        if self._process is None:
            self._process = process.take()
            self._process.socket.setblocking(False)
            self._loop.add_reader(self._process.socket, self._read, self._process)
        backlog = bool(self._outgoing)
        self._outgoing += json.dumps(operation).encode() + b"\n"
        if not backlog:
            self._send(self._process)
            if self._outgoing:
                self._loop.add_writer(self._process.socket, self._drain, self._process)

    def _send(self, worker: process.Process) -> None:
        with suppress(BlockingIOError, ConnectionError):  # The reader is the one to notice a death.
            del self._outgoing[: worker.socket.send(self._outgoing)]

    def _drain(self, worker: process.Process) -> None:
        self._send(worker)
        if not self._outgoing:
            self._loop.remove_writer(worker.socket)

    def _read(self, worker: process.Process) -> None:
        try:
            data = worker.socket.recv(1 << 18)
        except BlockingIOError:
            return
        except ConnectionError:
            data = b""
        if not data:
            return self._bury(worker)
        self._incoming += data
        if b"\n" in data:
            *lines, self._incoming = self._incoming.split(b"\n")
            for line in lines:
                self._settle(self._waiting.popleft(), line)

    @staticmethod
    def _settle(answer: asyncio.Future[Json], line: bytearray) -> None:
        if answer.cancelled():
            return
        try:
            message = json.loads(line)
        except (ValueError, RecursionError):  # Only a loop that tampered with its driver writes this.
            message = {"limit": ["stack"]}
        if "limit" in message:
            answer.set_exception(PastLimit(*message["limit"]))
        else:
            answer.set_result(message["value"])

    def _bury(self, worker: process.Process) -> None:
        """Operations run in order, so the oldest unanswered one is what killed the worker."""
        self._detach(worker)
        status = worker.end()
        limit = {-signal.SIGPROF: "time", -signal.SIGSEGV: "stack"}.get(status, "memory")
        fault: Exception = PastLimit(limit)
        while self._waiting:
            if not (answer := self._waiting.popleft()).cancelled():
                answer.set_exception(fault)
            fault = WorkerLost()

    def _detach(self, worker: process.Process) -> None:
        self._loop.remove_reader(worker.socket)
        self._loop.remove_writer(worker.socket)
        self._incoming.clear()
        self._outgoing.clear()
        self._process = None
        self.generation += 1

    def close(self) -> None:
        if (worker := self._process) is not None:
            busy = bool(self._waiting or self._outgoing)
            self._detach(worker)
            if busy:
                worker.end()
            else:
                process.park(worker)


_shared: dict[asyncio.AbstractEventLoop, tuple[Connection, int]] = {}


@contextmanager
def connect() -> Iterator[Connection]:
    """Runs on one event loop share one worker."""
    loop = asyncio.get_running_loop()
    connection, users = _shared.get(loop) or (Connection(), 0)
    _shared[loop] = connection, users + 1
    try:
        yield connection
    finally:
        _, users = _shared.pop(loop)
        if users > 1:
            _shared[loop] = connection, users - 1
        else:
            connection.close()
