"""The workers of one event loop. There is one until a run needs more time or memory than it can share."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import Enum, auto

from . import process
from .worker import Worker

# Past this many, runs with slow steps share workers with each other.
_SLOW_WORKERS = 8


class Lane(Enum):
    QUICK = auto()
    SLOW = auto()
    PRIVATE = auto()


@dataclass(eq=False)
class Berth:
    """A worker in the pool. A `crowded` one takes no more runs."""

    worker: Worker
    lane: Lane
    runs: int = 0
    crowded: bool = False
    prepared: set[str] = field(default_factory=set)


class Pool:
    def __init__(self) -> None:
        self._berths: list[Berth] = []

    def join(self, lane: Lane) -> Berth:
        """Raises OSError if a worker is needed and cannot be started."""
        self._berths = [berth for berth in self._berths if berth.worker.alive]
        open_ = [berth for berth in self._berths if berth.lane is lane and not berth.crowded]
        if lane is Lane.PRIVATE or len(open_) < (_SLOW_WORKERS if lane is Lane.SLOW else 1):
            berth = Berth(Worker(process.take()), lane)
            self._berths.append(berth)
            if lane is Lane.SLOW:
                berth.worker.process.give_way()
        else:
            berth = min(open_, key=lambda berth: berth.runs)
        berth.runs += 1
        return berth

    def leave(self, berth: Berth) -> None:
        berth.runs -= 1
        if not berth.runs and (berth.lane is not Lane.QUICK or berth.crowded):
            berth.worker.end()

    def close(self) -> None:
        """An idle worker is kept for the next pool."""
        for berth in self._berths:
            if berth.worker.alive and berth.lane is Lane.QUICK and berth.worker.settle():
                process.park(berth.worker.detach())
            berth.worker.end()
        self._berths.clear()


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
