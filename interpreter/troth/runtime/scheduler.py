"""The tasks of one run: which of them can move, and how the run ends.

A task counts as moving while it computes, or waits for the sandbox or a seat, since those answer by themselves. It
stops counting while it waits on a `Signal` or in `Scheduler.hold`. So the run is idle exactly when the count is zero.
"""

import asyncio
import heapq
import itertools
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from contextlib import suppress
from typing import TypeVar, TypeVarTuple

from ..ir.errors import TrothError
from ..ir.outcomes import ClauseOutcome

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

# How long a run that has failed waits for the replies on their way, which a resume would otherwise buy again.
PATIENCE = 30
# How long a run that is cancelled waits for a tool with effects, whose outcome would otherwise be unknown.
GRACE = 5
# The message of a cancellation that lets those arrive.
GENTLY = "gently"


class Scheduler:
    """`cause` is what ended the run early, and `clauses` are those of the composites that it arose in."""

    def __init__(self) -> None:
        self.cause: TrothError | None = None
        self.clauses: list[ClauseOutcome] = []
        self._is_hurried = False
        self._loop = asyncio.get_running_loop()
        self.ended = False
        self.ending: asyncio.Future[None] = self._loop.create_future()
        self._defect: BaseException | None = None
        self._tasks: set[asyncio.Task[None]] = set()
        # The tasks that wait for a reply, and whether each is due to be cancelled.
        self._asking: dict[asyncio.Task[None], bool] = {}
        # The calls to tools, and whether each has effects.
        self._effects: dict[asyncio.Task[object], bool] = {}
        self._moving = 0
        self._held: list[tuple[float, int, asyncio.Future[None]]] = []
        self._tickets = itertools.count()

    @property
    def has_one_task(self) -> bool:
        return len(self._tasks) == 1

    def spawn(self, work: Callable[[*Arguments], Awaitable[None]], *arguments: *Arguments) -> asyncio.Task[None]:
        """An error that escapes the work ends the run."""
        self._moving += 1
        self._tasks.add(task := self._loop.create_task(self._do(work, *arguments)))
        return task

    def end(self, cause: TrothError | None = None, clauses: Iterable[ClauseOutcome] = ()) -> None:
        """The first ending is the one that counts."""
        if not self.ended:
            self.ended, self.cause, self.clauses = True, cause, list(clauses)
            if not self.ending.done():
                self.ending.set_result(None)

    async def see_through(self, work: Coroutine[object, object, T], *, has_effect: bool) -> T:
        """If its caller is cancelled, the work goes on to its end: half an effect is worse than a wait."""
        task = asyncio.create_task(work)
        self._effects[task] = has_effect
        try:
            return await asyncio.shield(task)
        finally:
            while not task.done():
                with suppress(asyncio.CancelledError):
                    await asyncio.wait([task])
            del self._effects[task]
            if not task.cancelled() and isinstance(fault := task.exception(), TrothError):
                self.end(fault)

    def start_asking(self) -> asyncio.Task[None]:
        """A gentle cancellation of the running task takes effect only at `stop_asking`."""
        task = asyncio.current_task(self._loop)
        assert task
        self._asking[task] = False
        return task

    def stop_asking(self, task: asyncio.Task[None]) -> None:
        if self._asking.pop(task):
            raise asyncio.CancelledError

    @property
    def awaited(self) -> int:
        """The replies that `close` would wait for."""
        return len(self._asking) if self.cause and not self._is_hurried else 0

    def cancel(self, task: asyncio.Task[None], *, gently: bool) -> bool:
        """Whether it is now stopping. One that is left to get its reply is waited for only by `close`."""
        if gently and task in self._asking:
            self._asking[task] = True
            return False
        task.add_done_callback(self._finished)  # One that has not begun will not run its own `finally`.
        return task.cancel(GENTLY if gently else None)

    def hurry(self, grace: float = 0) -> None:
        """Cancel even the work that is being seen through; that with effects after so many seconds."""
        self._is_hurried = True
        self._give_up_asking()
        for task, has_effect in self._effects.items():
            if grace and has_effect:
                self._loop.call_later(grace, task.cancel)
            else:
                task.cancel()

    def _give_up_asking(self) -> None:
        for task in self._asking:
            task.cancel()

    async def close(self) -> None:
        """Stop every task and wait for it, even if cancelled meanwhile, so that nothing outlives the run."""
        patience = self._loop.call_later(PATIENCE, self._give_up_asking) if self.awaited else None
        for task in self._tasks:
            self.cancel(task, gently=patience is not None)
        while self._tasks:
            try:
                await asyncio.wait(self._tasks)
            except asyncio.CancelledError:
                self.hurry(0 if self._is_hurried else GRACE)
        if patience:
            patience.cancel()
        if self._defect:
            raise self._defect

    async def hold(self, rank: float) -> None:
        """Wait for `release`, or until the run is idle and no hold has a lower rank or an equal, earlier one."""
        heapq.heappush(self._held, (rank, next(self._tickets), turn := self._loop.create_future()))
        await self.park(turn)

    def release(self, up_to: float) -> None:
        while self._held and self._held[0][0] <= up_to:
            self.wake(heapq.heappop(self._held)[2])

    async def park(self, turn: asyncio.Future[None]) -> None:
        self._rest()
        try:
            await turn
        finally:
            if turn.cancelled():  # Otherwise `wake` has counted it.
                self._moving += 1

    def wake(self, turn: asyncio.Future[None]) -> None:
        """The task counts as moving from now, though the event loop runs it later."""
        if not turn.done():
            self._moving += 1
            turn.set_result(None)

    def _rest(self) -> None:
        self._moving -= 1
        while not self._moving and self._held and not self.ended:
            self.wake(heapq.heappop(self._held)[2])

    async def _do(self, work: Callable[[*Arguments], Awaitable[None]], *arguments: *Arguments) -> None:
        try:
            await work(*arguments)
        except TrothError as fault:
            self.end(fault)
        except asyncio.CancelledError:
            raise
        except BaseException as defect:  # Such as `pytest.fail`, in a function seat.
            self._defect = self._defect or defect
            self.end()
            if isinstance(defect, KeyboardInterrupt | SystemExit | GeneratorExit):
                raise
        finally:
            self._finished(asyncio.current_task(self._loop))

    def _finished(self, task: asyncio.Task[None] | None) -> None:
        if task in self._tasks:
            self._tasks.remove(task)
            self._rest()


class Signal:
    """Like `asyncio.Event`, for what only another task of the same run can bring about."""

    def __init__(self, scheduler: Scheduler) -> None:
        self.is_set = False
        self._scheduler = scheduler
        self._waiting: list[asyncio.Future[None]] = []

    def set(self) -> None:
        self.is_set = True
        for turn in self._waiting:
            self._scheduler.wake(turn)
        self._waiting.clear()

    def clear(self) -> None:
        self.is_set = False

    async def wait(self) -> None:
        if not self.is_set:
            self._waiting.append(turn := asyncio.get_running_loop().create_future())
            await self._scheduler.park(turn)
