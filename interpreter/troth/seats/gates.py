"""A seat's concurrency and rate. They hold for every run that shares its gate, on whichever thread."""

import asyncio
import inspect
import threading
from collections import OrderedDict, deque
from collections.abc import Hashable
from contextlib import nullcontext, suppress
from contextvars import ContextVar
from functools import cached_property
from weakref import WeakValueDictionary

from .rates import Rate
from .spec import LOCAL_SLOTS, FunctionSpec, ModelSpec, SeatSpec

# How many calls of function seats the running code is within.
nesting = ContextVar("nesting", default=0)
# A reply may shorten the wait.
_LOOK_AGAIN = 0.25


class Gate:
    """Those who wait for a place take turns, and each one's calls go in order."""

    def __init__(self, places: int, requests_per_minute: float | None) -> None:
        self._places = self._free = places
        self._nested: dict[int, Gate] = {}
        self._rate = Rate(requests_per_minute)
        self._queues: OrderedDict[object, deque[asyncio.Future[None]]] = OrderedDict()
        self._waiting: set[asyncio.Future[None]] = set()
        self._lock = threading.Lock()

    @property
    def resting(self) -> bool:
        """Whether an attempt would now have to wait for the rate."""
        return self._rate.wait() > 0

    @cached_property
    def _line(self) -> "Gate":
        return Gate(1, None)

    def for_nested_runs(self) -> "Gate":
        """A function's call may wait for a run that it has started, so each depth has places of its own."""
        if not (depth := nesting.get()):
            return self
        with self._lock:
            return self._nested.setdefault(depth, Gate(self._places, None))

    async def enter(self, who: object = None) -> None:
        with self._lock:
            if self._free:
                self._free -= 1
                return
            turn = asyncio.get_running_loop().create_future()
            self._queues.setdefault(who, deque()).append(turn)
            self._waiting.add(turn)
        try:
            await turn
        except asyncio.CancelledError:
            with self._lock:
                given_a_place = turn not in self._waiting
                self._waiting.discard(turn)
            if given_a_place:
                self.leave()
            raise

    __aenter__ = enter

    async def __aexit__(self, *exception: object) -> None:
        self.leave()

    async def pace(self, *, in_line: bool) -> None:
        """Space attempts evenly, so that no window of any length is over the rate.

        A start is taken only once it is due, so that a cancelled call leaves no gap for the others to wait out.
        A call that keeps being refused is now and then not `in_line`, or it could come round at the same bad moment.
        """
        if not self._rate.interval:
            return self._rate.start()
        async with self._line if in_line else nullcontext():
            while (wait := self._rate.wait()) > 0:
                await asyncio.sleep(min(wait, _LOOK_AGAIN))
            self._rate.start()

    def speed_up(self) -> None:
        self._rate.answered()

    def slow_down(self, began: float, asked_wait: float | None) -> bool:
        """For an attempt that was over the provider's rate. Gives False if going slower is unlikely to help."""
        return self._rate.refused(began, asked_wait, is_alone=self._places - self._free < 2)

    def leave(self) -> None:
        with self._lock:
            while self._queues:
                who, queue = self._queues.popitem(last=False)
                turn = queue.popleft()
                if queue:
                    self._queues[who] = queue
                if turn not in self._waiting:
                    continue
                self._waiting.remove(turn)
                if turn.get_loop() is asyncio.get_running_loop():
                    return _wake(turn)
                with suppress(RuntimeError):  # Its event loop has closed.
                    turn.get_loop().call_soon_threadsafe(_wake, turn)
                    return
            self._free += 1


def _wake(turn: asyncio.Future[None]) -> None:
    if not turn.done():
        turn.set_result(None)


class Gates:
    """One gate for each seat, however often it is defined. A gate lasts while it is in use or is keeping a rate."""

    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        """For the child of a fork, in which nobody would ever give back the places that are taken."""
        self._gates: WeakValueDictionary[Hashable, Gate] = WeakValueDictionary()
        self._resting: set[Gate] = set()
        self._lock = threading.Lock()

    def of(self, spec: SeatSpec) -> Gate:
        # The embedded server's own queue is unfair, and time spent in it would count against the deadline.
        embedded = isinstance(spec, ModelSpec) and spec.provider == "local"
        places = min(spec.concurrency, LOCAL_SLOTS) if embedded else spec.concurrency
        key = spec.name, spec.fingerprint, places, spec.requests_per_minute, _owner(spec)
        with self._lock:
            return self._gates.setdefault(key, Gate(places, spec.requests_per_minute))

    def let_go(self, gate: Gate) -> None:
        """The next run to use its seat may still have to wait."""
        with self._lock:
            self._resting = {one for one in (gate, *self._resting) if one.resting}


def _owner(spec: SeatSpec) -> Hashable:
    """What tells apart two seats that look alike: the account, or the very function."""
    if isinstance(spec, FunctionSpec) and callable(function := spec.function):
        return (id(function.__self__), id(function.__func__)) if inspect.ismethod(function) else id(function)
    return spec.key_variable if isinstance(spec, ModelSpec) else None
