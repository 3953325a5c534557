"""The engine: documents, workers and seats that outlive any one run, and the runs in progress on them."""

import asyncio
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import AbstractContextManager, aclosing, asynccontextmanager, closing, nullcontext, suppress
from functools import cached_property
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from ..ir.diagnostics import Kind
from ..ir.errors import TrothError, error
from ..ir.slots import Reader
from ..ir.source import Code
from ..journal.documents import recorded_documents
from ..journal.files import Journal, new_run_id
from ..journal.history import History
from ..linker.catalog import Catalog
from ..linker.library import in_library
from ..linker.project import Project
from ..linker.proofs import Proofs
from ..linker.today import Today
from ..runtime.budget import Budget
from ..runtime.playback import Mode
from ..runtime.replies.live import LiveReplies
from ..runtime.replies.scripted import ScriptedReplies
from ..runtime.store import SHARING, Store
from ..sandbox.client import Sandbox
from ..sandbox.pool import Pool, shared_pool
from ..seats.gates import Gates
from ..seats.roster import Roster
from ..seats.spec import Privacy
from .execution import Execution
from .handle import Ending, RunHandle, refused
from .program import Compiler, Job, Prepared, open_seats
from .recorded import recorded_catalog, recorded_job, recorded_project, replay_outcome, resumed_project, reusing
from .redaction import redacting
from .results import Section, report_of
from .resuming import Reopened, ResumeOptions, reopen
from .telemetry import Exporter

# A journal that is opened only once its run is sure to start, and closed when that ends.
JournalToOpen = AbstractContextManager[Journal]


class _Shared(Struct, kw_only=True):
    """What an engine has in common with its variants."""

    pool: Pool
    roster: Roster
    exporter: Exporter
    store: Store
    alone: bool
    is_worker: bool
    runs: set[RunHandle] = set()


class Engine(Struct, frozen=True, dict=True):
    """Starts, resumes and replays runs. Get one from `open_engine`."""

    project: Project
    catalog: Catalog
    _shared: _Shared
    _strict: bool = True

    @cached_property
    def _compiler(self) -> Compiler:
        return Compiler(self.project, self.catalog)

    def variant(self, *, project: Project | None = None, catalog: Catalog | None = None) -> "Engine":
        """The same workers and seats, under another project or with other documents."""
        return Engine(project or self.project, catalog or self.catalog, self._shared, self._strict)

    def with_documents_of(self, history: History) -> "Engine":
        """Under this project, but for its budget."""
        project = replace(self.project, limits=replace(recorded_project(history).limits, calls=sys.maxsize))
        return self._as_begun(history, project, recorded_catalog(history, disk=False))

    async def prepare(self, job: Job, budget: Budget | None = None) -> Prepared:
        """Raises, having sent nothing, if the job cannot run. Runs that are given one budget share it."""
        budget, shared = budget or Budget(self.project.limits), self._shared
        privacy = self.project.privacy if job.real_seats else Privacy()
        if job.remote and privacy.confines:
            message = "a Temporal cluster stores each row's text, and its workers do not know this project's `privacy`"
            raise error(Kind.PRIVACY, message, None, "leave --temporal out")
        replies = ScriptedReplies(job.stand_in, privacy) if job.stand_in else LiveReplies(shared.roster, budget)
        try:
            prepared = await self._compiler.prepare(job, budget, replies, sandbox := self._sandbox())
        finally:
            sandbox.close()
        if job.remote and not (job.stand_in or self.project.store_url_env) and (cap := prepared.program.cap):
            raise error(Kind.USAGE, "each worker would keep its own sum for this cap", cap.span, SHARING)
        if not job.remote:
            await open_seats(replies, prepared.program)
        if self._exports(job):
            shared.exporter.open()
        return prepared

    def start(
        self, job: Job, journal: JournalToOpen | None = None, id: str | None = None, budget: Budget | None = None
    ) -> RunHandle:
        async def work(handle: RunHandle) -> Ending:
            prepared = await self.prepare(job, budget)
            with journal or nullcontext(Journal()) as opened:
                return await self._send(prepared, handle.follow(opened), handle.id)

        return self._launch(id or new_run_id(), work)

    def refuse(self, fault: TrothError, id: str) -> RunHandle:
        """A run that ends at once, for a fault in what it was to be given."""

        async def work(handle: RunHandle) -> Ending:
            return Ending(refused(fault, id))

        return self._launch(id, work)

    def resume(
        self,
        journal: JournalToOpen,
        id: str,
        options: ResumeOptions,
        adjust: Callable[[Project], Project] = lambda it: it,
        *,
        streams: bool = False,
        questions: tuple[Code, ...] = (),
        readers: Mapping[str, Reader] = {},
    ) -> RunHandle:
        """Go on with a journal's own documents and input, and today's seats. `adjust` has the last word on those."""

        async def work(handle: RunHandle) -> Ending:
            with journal as opened:
                history = opened.history
                if (finished := history.run()) and finished.status == "ok":
                    if options.replies:
                        raise error(
                            Kind.USAGE,
                            "the run has finished, and waits for no reply",
                            None,
                            "`troth inbox` lists what waits",
                        )
                    if not questions:
                        return Ending(finished, history)
                    return await (await self._playback(history, questions)).run()
                project = adjust(resumed_project(self.project, history))
                engine = self._as_begun(history, project, recorded_catalog(history, disk=True))
                budget = Budget(project.limits)
                budget.carry(history.spending.plus(opened.beside), history.clock)
                job = replace(
                    recorded_job(history, offline=False), streams=streams, questions=questions, readers=readers
                )
                with suppress(TrothError):  # Without that journal, the rest is bought.
                    job = reusing(job, Path(history.started.reuses)) if history.started.reuses else job
                prepared = await engine.prepare(job, budget)
                return await engine._go_on(prepared, handle.follow(opened), options)

        return self._launch(id, work)

    def answer(
        self, waiting: Ending, journal: JournalToOpen, options: ResumeOptions, *, streams: bool = False
    ) -> RunHandle:
        """Go on with a run that has ended `waiting` in this process, as the very job that it was."""

        async def work(handle: RunHandle) -> Ending:
            earlier = waiting.prepared
            assert earlier
            engine = self._as_begun(waiting.history, earlier.project, earlier.names.catalog)
            with journal as opened:
                budget = Budget(earlier.project.limits)
                budget.carry(opened.history.spending.plus(opened.beside), opened.history.clock)
                prepared = await engine.prepare(replace(earlier.job, streams=streams), budget)
                return await engine._go_on(prepared, handle.follow(opened), options)

        return self._launch(waiting.run.id, work)

    async def finish(self, prepared: Prepared, journal: Journal, options: ResumeOptions) -> Ending:
        """Bring a job to an end on a journal that is empty, or that holds an earlier try at it. Raises if refused."""
        history = journal.history
        if not history.begun:
            return await self._send(prepared, journal, new_run_id(8))  # A batch begins many in a second.
        if (finished := history.run()) and not history.resumable:
            return Ending(finished, history)
        engine = self._as_begun(history, self.project, self.catalog.with_recorded(recorded_documents(history)))
        with redacting(self.project.privacy):
            return await engine._go_on(await engine.prepare(prepared.job, prepared.budget), journal, options)

    def replay(self, history: History) -> RunHandle:
        """Run the recorded documents on the recorded replies, and demand the recorded outcome."""

        async def work(handle: RunHandle) -> Ending:
            ending = await (await self._playback(history)).run()
            return replace(ending, run=replay_outcome(history, ending.run))

        return self._launch(history.started.run, work)

    async def rerun(self, job: Job, history: History) -> tuple[Ending, set[str]]:
        """Try a job's documents on a journal's input and replies. Also gives the recorded calls that were not made."""
        recorded = recorded_job(history, offline=True)
        library = {path: part for path, part in recorded_documents(history).items() if in_library(path)}
        engine = self.variant(
            project=replace(self.project, seats=recorded_project(history).seats),
            catalog=self.catalog.with_recorded(library) if library else self.catalog,
        )
        job = replace(job, input=recorded.input, trusted=recorded.trusted, stand_in=recorded.stand_in)
        execution = engine._execution(await engine.prepare(job), Journal(history=history), Mode.RERUN)
        ending = await self._launch(history.started.run, lambda handle: execution.run())
        return ending, execution.playback.unasked

    async def report(self, history: History) -> list[Section]:
        """The Report of a run that has ended `ok`, by its recorded documents."""
        engine = self._as_begun(history, recorded_project(history), recorded_catalog(history, disk=False))
        prepared = await engine.prepare(recorded_job(history, offline=True))
        with closing(engine._sandbox()) as sandbox:
            return await report_of(sandbox, prepared, history)

    def _as_begun(self, history: History, project: Project, catalog: Catalog) -> "Engine":
        return Engine(project, catalog, self._shared, history.is_strict)

    def _launch(self, id: str, work: Callable[[RunHandle], Awaitable[Ending]]) -> RunHandle:
        handle = RunHandle(id, work, self.project.privacy)
        self._shared.runs.add(handle)
        handle.task.add_done_callback(lambda task: self._shared.runs.discard(handle))
        return handle

    async def _go_on(self, prepared: Prepared, journal: Journal, options: ResumeOptions) -> Ending:
        if unproved := prepared.plan.compiled(Proofs.of).refusals:
            played = await (await self._playback(journal.history)).run()
            if played.run.status != "ok":  # It needs more than its journal has.
                help = "an earlier release began this run; mend the document, and start a new one"
                raise TrothError(*(replace(one, notes=(help,)) for one in unproved))
        with closing(self._sandbox()) as sandbox:
            reopened = await reopen(prepared, journal, options, self._retraces, sandbox)
        return await self._send(prepared, journal, journal.history.started.run, reopened)

    def _send(
        self, prepared: Prepared, journal: Journal, id: str, reopened: Reopened | None = None
    ) -> Awaitable[Ending]:
        if self._exports(prepared.job):
            self._shared.exporter.follow(journal, prepared)
        mode, shared = Mode.RESUME if reopened else Mode.NEW, self._shared
        store = None if prepared.job.stand_in else shared.store
        today = Today(self.project, journal.history, journal.path) if reopened and not shared.is_worker else None
        return Execution(id, prepared, self._sandbox(), journal, mode, reopened or Reopened(), store, today).run()

    async def _playback(self, history: History, questions: tuple[Code, ...] = ()) -> Execution:
        engine = self._as_begun(history, recorded_project(history), recorded_catalog(history, disk=False))
        prepared = await engine.prepare(replace(recorded_job(history, offline=True), questions=questions))
        return engine._execution(prepared, Journal(history=history), Mode.REPLAY)

    async def _retraces(self, history: History) -> bool:
        execution = await self._playback(history)
        ending = await self._launch(history.started.run, lambda handle: execution.run())
        return ending.run.status == "cancelled" and not any(
            history.calls[id].attempts for id in execution.playback.unasked
        )

    def _execution(self, prepared: Prepared, journal: Journal, mode: Mode) -> Execution:
        return Execution(journal.history.started.run, prepared, self._sandbox(), journal, mode, Reopened())

    def _sandbox(self) -> Sandbox:
        return Sandbox(
            self._shared.pool, self.project.limits.step_seconds, alone=self._shared.alone, strict=self._strict
        )

    def _exports(self, job: Job) -> bool:
        return self.project.telemetry is not None and job.stand_in is None and not job.remote


@asynccontextmanager
async def open_engine(
    project: Project, *, gates: Gates | None = None, alone: bool = False, is_worker: bool = False
) -> AsyncIterator[Engine]:
    """Leaving it cancels the runs that are still in progress.

    Engines that are given the same `gates` share each seat's limits. An engine is `alone` if its process does one run
    at a time, which then need not make room for others. One that `is_worker` is sent its documents, and shares caps.
    """
    with shared_pool() as pool:
        async with (
            Roster(project.seats.values(), gates or Gates(), project.privacy) as roster,
            aclosing(Exporter()) as exporter,
            aclosing(
                Store(project.root / project.store_path, project.store_url_env, must_be_shared=is_worker)
            ) as store,
        ):
            shared = _Shared(pool=pool, roster=roster, exporter=exporter, store=store, alone=alone, is_worker=is_worker)
            try:
                yield Engine(project, Catalog(project.paths, project.contracts), shared)
            finally:
                for handle in shared.runs:
                    handle.cancel()
                if shared.runs:
                    await asyncio.wait([handle.task for handle in shared.runs])
