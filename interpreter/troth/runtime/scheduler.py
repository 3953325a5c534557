"""The tasks of one run: which of them can move, and how the run ends.

A task counts as moving while it computes, or waits for the sandbox or a seat, since those answer by themselves. It
stops counting while it waits on a `Signal` or in `Scheduler.hold`. So the run is idle exactly when the count is zero.
"""

import asyncio
import itertools
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from contextlib import suppress
from typing import TypeVar, TypeVarTuple

from ..ir.errors import TrothError
from ..ir.outcomes import ClauseOutcome

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")


class Scheduler:
    """`cause` is what ended the run early, and `clauses` are those of the composites that it arose in."""

    def __init__(self) -> None:
        self.cause: TrothError | None = None
        self.clauses: list[ClauseOutcome] = []
        # A reply has broken a clause, and a resume will want the others that are on their way.
        self.wants_replies = False
        self._loop = asyncio.get_running_loop()
        self.ended = False
        self.ending: asyncio.Future[None] = self._loop.create_future()
        self._defect: BaseException | None = None
        self._tasks: set[asyncio.Task[None]] = set()
        # The tasks that wait for a reply, and whether each is due to be cancelled.
        self._asking: dict[asyncio.Task[None], bool] = {}
        self._effects: set[asyncio.Task[object]] = set()
        self._moving = 0
        self._held: dict[tuple[float, int], asyncio.Future[None]] = {}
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

    async def see_through(self, work: Coroutine[object, object, T]) -> T:
        """If its caller is cancelled, the work goes on to its end: half an effect is worse than a wait."""
        self._effects.add(task := asyncio.create_task(work))
        try:
            return await asyncio.shield(task)
        finally:
            while not task.done():
                with suppress(asyncio.CancelledError):
                    await asyncio.wait([task])
            self._effects.discard(task)
            if not task.cancelled() and isinstance(fault := task.exception(), TrothError):
                self.end(fault)

    def start_asking(self) -> asyncio.Task[None]:
        """While the run `wants_replies`, the running task is cancelled only at `stop_asking`."""
        task = asyncio.current_task(self._loop)
        assert task
        self._asking[task] = False
        return task

    def stop_asking(self, task: asyncio.Task[None]) -> None:
        if self._asking.pop(task):
            raise asyncio.CancelledError

    def cancel(self, task: asyncio.Task[None]) -> bool:
        """Whether it had not ended yet."""
        if self.wants_replies and task in self._asking:
            self._asking[task] = True
            return True
        task.add_done_callback(self._finished)  # One that has not begun will not run its own `finally`.
        return task.cancel()

    def hurry(self) -> None:
        """Cancel even the work that is being seen through."""
        for task in (*self._effects, *(task for task, is_due in self._asking.items() if is_due)):
            task.cancel()

    async def close(self) -> None:
        """Stop every task and wait for it, even if cancelled meanwhile, so that nothing outlives the run."""
        for task in self._tasks:
            self.cancel(task)
        while self._tasks:
            try:
                await asyncio.wait(self._tasks)
            except asyncio.CancelledError:
                self.hurry()
        if self._defect:
            raise self._defect

    async def hold(self, rank: float) -> None:
        """Wait for `release`, or until the run is idle and no hold has a lower rank or an equal, earlier one."""
        ticket = rank, next(self._tickets)
        self._held[ticket] = turn = asyncio.get_running_loop().create_future()
        try:
            await self.park(turn)
        finally:
            self._held.pop(ticket, None)

    def release(self, up_to: float) -> None:
        for ticket in sorted(ticket for ticket in self._held if ticket[0] <= up_to) if self._held else ():
            self.wake(self._held.pop(ticket))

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
            self.wake(self._held.pop(min(self._held)))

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
