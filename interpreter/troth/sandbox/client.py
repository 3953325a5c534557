"""One run's use of the pool.

Its contexts are deterministic, so sending their operations again rebuilds them on any worker. That is how a run
outlives its worker, and how it moves away from its neighbours once it needs more than its share.
"""

import asyncio
import itertools
import signal
from collections.abc import Callable
from functools import cached_property

from ..ir.diagnostics import Kind
from ..ir.encoding import encoded
from ..ir.errors import TrothError, error, shortage
from ..ir.limits import DATA_BYTES, LOOP_MEMORY, MB, STEP_REQUEST_BYTES, WORKER_MEMORY
from ..ir.slots import Schema
from ..ir.source import Span
from ..ir.values import Json
from .pool import Crowded, Died, Lane, Lost, Operation, PastLimit, Pool, PooledWorker
from .validation import Violation, is_plain, violations

# The CPU time that one step may take on the worker that quick runs share.
_QUICK_SECONDS = 0.1
_SMALL_VALUE = 50_000
# So that a run with many loops cannot queue many slow steps ahead of its neighbours.
_OPERATIONS_AT_ONCE = 4
_MOST_DEATHS, _MOST_CROWDINGS = 3, 2
_ids = itertools.count(1)


class Sandbox:
    """A run that is `alone` in its process has no neighbour to make room for.

    Only one that began under an earlier release is not `strict`.
    """

    def __init__(self, pool: Pool, step_seconds: float, *, alone: bool, strict: bool = True) -> None:
        self.strict = strict
        # Changes whenever the run leaves a worker, and with it the contexts there.
        self.generation = 0
        self._pool = pool
        self.step_seconds = step_seconds
        self._alone = alone
        self._ration = step_seconds if alone else min(step_seconds, _QUICK_SECONDS)
        self._id = next(_ids)
        self._pooled: PooledWorker | None = None
        self._lane = Lane.QUICK
        self._crowdings = 0
        self._asking = 0
        self._closed: list[int] = []

    @cached_property
    def _turns(self) -> asyncio.Semaphore:
        """Few runs have more than one operation at a time, so the first takes no turn."""
        return asyncio.Semaphore(_OPERATIONS_AT_ONCE - 1)

    async def ask(self, operations: Callable[[], list[Operation]], session: int = 0) -> Json:
        """The last operation's answer. `operations` is asked again each time that the run changes worker."""
        if takes_turn := self._asking > 0:
            await self._turns.acquire()
        deaths = 0
        self._asking += 1
        try:
            while True:
                pooled = self._pooled if self._pooled and self._pooled.worker.alive else self._join()
                try:
                    seconds = self._ration if pooled.lane is Lane.QUICK else self.step_seconds
                    message = ["ask", self._id, session, seconds, pooled.runs > 1, self._closed, operations()]
                    self._closed = []
                    return await pooled.worker.ask(message, at_once=pooled.runs == 1)
                except Lost:
                    continue
                except Crowded:
                    pooled.crowded = True
                    self._crowdings += 1
                    self._move(pooled, Lane.PRIVATE if self._crowdings > _MOST_CROWDINGS else pooled.lane)
                except PastLimit as past:
                    self._move_or_raise(pooled, past)
                except Died as death:
                    if death.status == -signal.SIGPROF:
                        self._move_or_raise(pooled, PastLimit("time"))
                    elif (deaths := deaths + 1) == _MOST_DEATHS:
                        raise _keeps_dying(death.status) from None
                    elif deaths > 1:
                        self._move(pooled, Lane.PRIVATE)
        finally:
            self._asking -= 1
            if takes_turn:
                self._turns.release()

    @property
    def may_share(self) -> bool:
        """A run that has needed more than its share of a worker gets realms of its own."""
        return self._lane is Lane.QUICK

    def forget(self, session: int) -> None:
        """The worker is told with the run's next message."""
        self._closed.append(session)

    def prepare(self, module: str) -> None:
        """Have the worker import something now, while models are answering, rather than when it is needed."""
        if module not in (pooled := self._join()).prepared:
            pooled.prepared.add(module)
            pooled.worker.tell(["prepare", module])

    def close(self) -> None:
        if pooled := self._pooled:
            self._pooled, self.generation = None, self.generation + 1
            pooled.worker.tell(["leave", self._id])
            self._pool.leave(pooled)

    async def violations(self, schema: Schema, value: Json, *, formats: bool = True) -> list[Violation]:
        """In the worker, unless the work is sure to be small."""
        formats = formats and self.strict
        if is_plain(schema.value) and len(encoded(value)) <= _SMALL_VALUE:
            return violations(schema.value, value, formats=formats)
        try:
            answer = await self.ask(lambda: [("validate", schema.value, value, formats)])
        except PastLimit as past:
            raise self.limit_error("validating against this schema", past, schema.span) from None
        return [Violation(tuple(path), *rest) for path, *rest in answer]

    async def matches(self, patterns: list[tuple[str, str]], texts: list[str]) -> list[list[tuple[int, int]]]:
        """For each text, where its matches start and end. A pattern is JavaScript's source and flags."""
        found: list[list[tuple[int, int]]] = await self.ask(lambda: [("match", patterns, texts)])
        return found

    def limit_error(self, subject: str, past: PastLimit, span: Span) -> TrothError:
        message, help = {
            "time": (
                f"took more than {self.step_seconds:g} s of CPU in one step",
                "look for an endless loop, nested searches or a slow pattern, or raise `limits.step_seconds`",
            ),
            "memory": (f"ran out of memory ({LOOP_MEMORY // MB} MB)", "look for a value that keeps growing"),
            "worker memory": (
                f"ran out of memory: this run's loops, checks and templates together may use {WORKER_MEMORY // MB} MB",
                "run fewer composites at once, or pass less to each",
            ),
            "stack": ("overflowed the stack", "look for recursion that does not end"),
            "size": (f"made a value larger than {DATA_BYTES // MB} MB", "split the work into several runs"),
            "total size": (
                f"asked for more than {STEP_REQUEST_BYTES // MB:,} MB of requests at once",
                "await some calls before making more",
            ),
            "fault": ("tampered with the sandbox, which could not go on", "leave the built-in objects as they are"),
        }[past.limit.removeprefix("some ")]
        return error(Kind.LOOP_LIMIT, f"{subject} {message}", span, help)

    def _join(self) -> PooledWorker:
        if self._pooled and not self._pooled.worker.alive:
            self.close()
        if self._pooled is None:
            try:
                self._pooled = self._pool.join(self._lane)
            except OSError as fault:
                message = f"cannot start a sandbox worker: {fault.strerror}"
                help = f"{shortage(fault) or 'raise the limit on processes, or run less at once'}; then resume the run"
                raise error(Kind.WORKER, message, None, help) from None
        return self._pooled

    def _move_or_raise(self, pooled: PooledWorker, past: PastLimit) -> None:
        """A run fails only for what it used itself, against its own limits."""
        if past.limit == "time" and pooled.lane is Lane.QUICK and self._ration < self.step_seconds:
            self._move(pooled, Lane.SLOW)
        elif pooled.lane is not Lane.PRIVATE and (
            past.limit == "some memory" or (past.limit == "worker memory" and not self._alone)
        ):
            pooled.crowded = True
            self._move(pooled, Lane.PRIVATE)
        else:
            raise past from None

    def _move(self, pooled: PooledWorker, lane: Lane) -> None:
        """Another of this run's operations may have moved it already."""
        if pooled is self._pooled or (self._pooled is None and lane.value > self._lane.value):
            self.close()
            self._lane = lane


def _keeps_dying(status: int) -> TrothError:
    how = f"was ended by {signal.Signals(-status).name}" if status < 0 else f"exited with status {status}"
    help = "see whether the system is short of memory or is stopping troth's processes; then resume the run"
    if status >= 0:
        help = "check troth's installation with `python -m troth.sandbox.server`"
    elif -status in (signal.SIGSEGV, signal.SIGABRT, signal.SIGBUS):
        help = "look for very deep recursion or nesting in the loop, its checks or its schemas"
    return error(Kind.WORKER, f"the sandbox worker {how}, {_MOST_DEATHS} times in the same step", None, help)


class Session:
    """A loop or its checks in a worker, and the operations that made it what it is.

    One that `shares` runs in a frozen realm beside others, for as long as nothing there is short of memory.
    One that is `frozen` shares too, and even a realm of its own is frozen.
    """

    def __init__(self, sandbox: Sandbox, *, shares: bool, frozen: bool) -> None:
        self._sandbox = sandbox
        self._shares = shares or frozen
        self._frozen = frozen
        self._id = next(_ids)
        self._operations: list[Operation] = []
        self._generation = sandbox.generation
        self._sent = 0

    def stop_sharing(self) -> None:
        if self._shares and not self._frozen:
            self._shares, self._sent = False, 0

    def queue(self, operation: Operation) -> None:
        """Add an operation whose answer does not matter. It goes with the next one that does."""
        self._operations.append(operation)

    async def ask(self, operation: Operation) -> Json:
        self._operations.append(operation)
        while True:
            try:
                return await self._sandbox.ask(self._unsent, self._id)
            except PastLimit as past:  # The worker has dropped the session.
                self._sent = 0
                if past.limit not in ("shared memory", "realm"):
                    self._operations.pop()
                    raise
                self._shares &= past.limit == "realm"

    def close(self) -> None:
        if self._sent:
            self._sandbox.forget(self._id)
        self._operations, self._sent = [], 0

    def _unsent(self) -> list[Operation]:
        first = self._sent if self._generation == self._sandbox.generation else 0
        self._generation, self._sent = self._sandbox.generation, len(self._operations)
        if first:
            return self._operations[first:]
        (kind, *arguments), *later = self._operations
        return [(kind, self._shares and self._sandbox.may_share, self._frozen, *arguments), *later]
