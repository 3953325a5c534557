"""A run in progress, and how it ended."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Generator

from msgspec import Struct, field
from msgspec.structs import replace

from ..ir.diagnostics import Kind
from ..ir.errors import TrothError, error
from ..ir.outcomes import Run
from ..journal import events as ev
from ..journal.events import Answer, StoredSection, store_clause, store_diagnostic
from ..journal.files import Journal, new_run_id
from ..journal.history import History
from ..seats.spec import Privacy
from .program import Prepared
from .redaction import redacted


class Ending(Struct, frozen=True):
    """A run's outcome, with all that led to it. One that was refused has an empty history.

    `raised` is the exception of a function seat that ended it.
    """

    run: Run
    history: History = field(default_factory=History)
    prepared: Prepared | None = None
    answers: list[Answer] = []
    raised: BaseException | None = None

    @property
    def refused(self) -> bool:
        return not self.history.begun

    def event(self) -> ev.RunFinished:
        run = self.run
        return ev.RunFinished(
            status=run.status,
            result=run.result,
            state=run.state,
            clauses=list(map(store_clause, run.clauses)),
            diagnostics=list(map(store_diagnostic, run.diagnostics)),
            answers=self.answers,
            glance=[StoredSection(title=one.title, rows=one.rows, said_by=one.said_by) for one in run.glance],
            failure=run.failure,
            grading=ev.GRADING,
            waiting=run.waiting,
        )


def refused(fault: TrothError, id: str | None = None) -> Run:
    """The outcome of a run that never started."""
    return Run(id=id or new_run_id(), status=fault.cause.kind.status, diagnostics=fault.diagnostics)


def cancelled() -> TrothError:
    return error(Kind.CANCELLED, "the run was interrupted")


class RunHandle:
    """Await it for the run's `Ending`. As with a task, cancelling what awaits it cancels the run.

    `work` does the run, and has the handle `follow` its journal once that is open.
    """

    def __init__(self, id: str, work: Callable[["RunHandle"], Awaitable[Ending]], privacy: Privacy) -> None:
        self.id = id
        self._privacy = privacy
        self.history = History()
        self._events: list[tuple[ev.Event, float]] = []
        self._readers: list[asyncio.Future[None]] = []
        self._working = False
        self._cancelled = False
        self.task = asyncio.create_task(self._do(work))

    def follow(self, journal: Journal) -> Journal:
        self.history = journal.history
        journal.listeners.append(self._hear)
        return journal

    def cancel(self) -> None:
        if self._working and not self._cancelled:
            self.task.cancel()
        self._cancelled = True

    async def events(self) -> AsyncIterator[tuple[ev.Event, float]]:
        """Each event from the first, with its time. The run never waits for a reader. The last is `RunFinished`."""
        seen = 0
        while seen < len(self._events) or not self.task.done():
            if seen < len(self._events):
                yield self._events[seen]
                seen += 1
            else:
                self._readers.append(news := asyncio.get_running_loop().create_future())
                await asyncio.wait([news, self.task], return_when=asyncio.FIRST_COMPLETED)
        self.task.result()

    def __await__(self) -> Generator[object, None, Ending]:
        return self._ending().__await__()

    async def _ending(self) -> Ending:
        try:
            return await asyncio.shield(self.task)
        except asyncio.CancelledError:
            self.cancel()
            await asyncio.wait([self.task])
            raise

    async def _do(self, work: Callable[["RunHandle"], Awaitable[Ending]]) -> Ending:
        self._working = True
        try:
            if self._cancelled:
                raise cancelled()
            ending = await work(self)
        except asyncio.CancelledError:
            ending = Ending(refused(cancelled(), self.id))
        except TrothError as fault:
            ending = Ending(refused(fault, self.id))
        run = redacted(self._privacy, ending.run, ending.history.sources)
        ending = replace(ending, run=run, raised=None if self._privacy.is_bare else ending.raised)
        if not (self._events and isinstance(self._events[-1][0], ev.RunFinished)):
            self._hear(ending.event(), self.history.clock)
        return ending

    def _hear(self, event: ev.Event, time: float) -> None:
        self._events.append((event, time))
        while self._readers:
            self._readers.pop().set_result(None)
