"""The workers of one event loop. There is one until a run needs more time or memory than it can share."""

import asyncio
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum, auto

from msgspec import Struct

from ..ir.encoding import decoded, encoded
from ..ir.values import Json
from . import process
from .process import Process

# Its name, and then its arguments.
Operation = tuple[Json, ...]
# Past this many, runs with slow steps share workers with each other.
_SLOW_WORKERS = 8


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
    """The process ended before this operation had its turn, or before its answer was sent."""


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

    def ask(self, message: list[Json], *, at_once: bool) -> asyncio.Future[Json]:
        self._waiting.append(answer := self._loop.create_future())
        self.tell(message, at_once=at_once and len(self._waiting) == 1)
        return answer

    def tell(self, message: list[Json], *, at_once: bool = False) -> None:
        """Send a message that has no answer."""
        was_empty = not self._outgoing
        self._outgoing += encoded(message) + b"\n"
        if at_once:
            self._send_all()
        elif was_empty:
            self._loop.call_soon(self._send_all)  # One write, and one waking of the worker, for all of this turn's.

    def detach(self) -> Process:
        """Stop using the process, and leave it running."""
        self.alive = False
        self._loop.remove_reader(self.process.socket)
        self._loop.remove_writer(self.process.socket)
        return self.process

    def end(self) -> None:
        if self.alive:
            self.detach().end()
            self._fail_waiting(0, Lost())

    def _send(self) -> None:
        try:  # noqa: SIM105 (`suppress` would cost more than the sending)
            del self._outgoing[: self.process.socket.send(self._outgoing)]
        except (BlockingIOError, ConnectionError):  # The reader is the one to notice a death.
            pass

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
            data = self.process.socket.recv(1 << 16)
        except BlockingIOError:
            return
        except ConnectionError:
            data = b""
        if not data:  # Operations run in order, so the one after those that it had answered was running.
            running = min(self.process.held_back, len(self._waiting) - 1)
            return self._fail_waiting(running, Died(self.detach().end(grace=1)))
        self._incoming += data
        if b"\n" in data:
            *lines, self._incoming = self._incoming.split(b"\n")
            for line in lines:
                _settle(self._waiting.popleft(), line)

    def _fail_waiting(self, running: int, fault: Exception) -> None:
        for position, answer in enumerate(self._waiting):
            if not answer.cancelled():
                answer.set_exception(fault if position == running else Lost())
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


class Lane(Enum):
    QUICK = auto()
    SLOW = auto()
    PRIVATE = auto()


class PooledWorker(Struct, eq=False):
    """A worker in the pool. A `crowded` one takes no more runs."""

    worker: Worker
    lane: Lane
    runs: int = 0
    crowded: bool = False
    prepared: set[str] = set()


class Pool:
    def __init__(self) -> None:
        self._workers: list[PooledWorker] = []

    def join(self, lane: Lane) -> PooledWorker:
        """Raises OSError if a worker is needed and cannot be started."""
        self._workers = [pooled for pooled in self._workers if pooled.worker.alive]
        open_ = [pooled for pooled in self._workers if pooled.lane is lane and not pooled.crowded]
        if lane is Lane.PRIVATE or len(open_) < (_SLOW_WORKERS if lane is Lane.SLOW else 1):
            pooled = PooledWorker(Worker(process.take()), lane)
            self._workers.append(pooled)
            if lane is Lane.SLOW:
                pooled.worker.process.give_way()
        else:
            pooled = min(open_, key=lambda pooled: pooled.runs)
        pooled.runs += 1
        return pooled

    def leave(self, pooled: PooledWorker) -> None:
        pooled.runs -= 1
        if not pooled.runs and (pooled.lane is not Lane.QUICK or pooled.crowded):
            pooled.worker.end()

    def close(self) -> None:
        """An idle worker is kept for the next pool."""
        for pooled in self._workers:
            if pooled.worker.alive and pooled.lane is Lane.QUICK and pooled.worker.settle():
                process.park(pooled.worker.detach())
            pooled.worker.end()
        self._workers.clear()


_shared: dict[asyncio.AbstractEventLoop, tuple[Pool, int]] = {}


@contextmanager
def shared_pool() -> Iterator[Pool]:
    """The engines on one event loop share one pool."""
    loop = asyncio.get_running_loop()
    pool, users = _shared.get(loop) or (Pool(), 0)
    _shared[loop] = pool, users + 1
    try:
        yield pool
    finally:
        _, users = _shared.pop(loop)
        if users > 1:
            _shared[loop] = pool, users - 1
        else:
            pool.close()
