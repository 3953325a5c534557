"""The client, for a service: many runs on one engine, with input that may come from strangers."""

import asyncio
import os
import re
from collections.abc import AsyncIterator, Generator, Mapping
from contextlib import AsyncExitStack
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Generic, Self

from msgspec.structs import asdict, replace

from ..engine.engine import Engine, open_engine
from ..engine.handle import Ending, RunHandle
from ..engine.recorded import reusing
from ..engine.resuming import ResumeOptions
from ..ir.diagnostics import Kind
from ..ir.encoding import decoded, encoded
from ..ir.errors import TrothError, error
from ..ir.outcomes import Result, Run
from ..ir.source import Located
from ..ir.texts import SharedText
from ..ir.values import Json
from ..ir.wording import excerpt
from ..journal import events as ev
from ..journal.files import create_journal, new_run_id, reopen_journal
from ..linker.inputs import overlaid
from ..linker.project import find_project
from ..sandbox.process import start_early
from .given import as_input, as_json, as_replies, as_returns, configured, job_of, readers_of
from .kept import Kept, handed_over, in_memory

if TYPE_CHECKING:
    from ..batch.inbox import Waiting
    from ..ir.typed import Typed

StrPath = str | os.PathLike[str]

# An id is all that it takes to resume a run, so it cannot be guessed.
_ID_BYTES = 16
_ID = re.compile(r"\w[\w-]{0,99}", re.ASCII)


class Event:
    """One thing that happened in a run. `call` and `slot` are None unless it concerns a call."""

    __slots__ = ("_event", "_time", "call", "slot", "type")

    def __init__(self, event: ev.Event, time: float, call: str | None, slot: str | None) -> None:
        self.type: str = event.type
        self.call = call
        self.slot = slot
        self._event = event
        self._time = time

    def to_json(self) -> dict[str, Json]:
        """Its line in the journal, with every text in full, and with `slot`."""
        stored = asdict(self._event)
        fields = {name: part.value if isinstance(part, SharedText) else part for name, part in stored.items()}
        slot = {"slot": self.slot} if self.slot else {}
        whole: dict[str, Json] = decoded(encoded({"type": self.type, "t": round(self._time, 4), **fields, **slot}))
        return whole

    def __repr__(self) -> str:
        return f"Event(type={self.type!r}, call={self.call!r}, slot={self.slot!r})"


class Handle(Generic[Result]):
    """A run in progress. Await it for the `Run`, iterate over it for its events, or cancel it."""

    def __init__(self, run: RunHandle, journal: str | Path | None = None, returns: "Typed[Json] | None" = None) -> None:
        self._run = run
        self._journal = journal
        self._returns = returns

    @property
    def id(self) -> str:
        return self._run.id

    def cancel(self) -> None:
        """The run then ends `cancelled`, unless it has ended already."""
        self._run.cancel()

    async def __aiter__(self) -> AsyncIterator[Event]:
        async for event, time in self._run.events():
            call = self._run.history.calls.get(getattr(event, "call", ""))
            if call and call.queued:
                yield Event(event, time, call.id, call.queued.slot)
            else:
                yield Event(event, time, None, None)

    def __await__(self) -> Generator[object, None, Run[Result]]:
        ending = yield from self._run.__await__()
        project, job = (ending.prepared.project, ending.prepared.job) if ending.prepared else (None, None)
        journal = Path(self._journal).absolute() if self._journal else None
        return handed_over(ending, Kept(project, job, ending.history, journal, self._returns))


class Client:
    """Runs that share connections, workers and each seat's limits. Use it with `async with`.

    `project` is a folder of the project. `seats`, `limits` and `telemetry` are written as in troth.yaml, and are laid
    over that file's; the limits apply to each run. With `journals`, each run is recorded in that folder.
    """

    def __init__(
        self,
        project: StrPath = ".",
        *,
        seats: Mapping[str, object] | None = None,
        limits: Mapping[str, float] | None = None,
        journals: StrPath | None = None,
        telemetry: bool | Mapping[str, bool] | None = None,
    ) -> None:
        self._project = configured(find_project(Path(project)), seats, limits)
        if telemetry is not None:
            self._project = self._project.with_telemetry(as_json(telemetry, "`telemetry`"))
        self._journals = None if journals is None else Path(journals)
        self._stack = AsyncExitStack()
        self._open: Engine | None = None
        # Without journals, the runs that have waited for a person and may yet go on.
        self._kept: dict[str, Ending] = {}
        # What `waiting` last found. Only so can an id lead outside `journals`.
        self._listed: list[Waiting] = []

    async def __aenter__(self) -> Self:
        if self._open:
            raise error(Kind.USAGE, "the client is open already", None, "enter its `async with` once")
        start_early()
        self._open = await self._stack.enter_async_context(open_engine(self._project))
        return self

    async def __aexit__(self, *exception: object) -> None:
        """Runs that are still in progress are cancelled."""
        self._open = None
        await self._stack.aclose()
        self._kept.clear()

    async def run(
        self,
        name: StrPath,
        input: object = None,
        *,
        bind: Mapping[str, object] | None = None,
        trusted: bool = False,
        reuse: Run | str | None = None,
        schemas: Mapping[str, object] | None = None,
        returns: type[Result] | None = None,
    ) -> Run[Result]:
        """Start a run and wait for it. Raises TrothError, which carries the run, unless it is `ok` or `waiting`."""
        return await self.start(name, input, bind=bind, trusted=trusted, reuse=reuse, schemas=schemas, returns=returns)

    def start(
        self,
        name: StrPath,
        input: object = None,
        *,
        bind: Mapping[str, object] | None = None,
        trusted: bool = False,
        stream: bool = False,
        reuse: Run | str | None = None,
        schemas: Mapping[str, object] | None = None,
        returns: type[Result] | None = None,
    ) -> Handle[Result]:
        """Start a run. `bind` is further input, which may name seats and documents; `input` may only if `trusted`.

        With `stream`, the handle also gives `text` events as tokens arrive. No clause has checked that text yet.
        `reuse` is an earlier run with a journal, or its id: replies that it got are not bought again.
        """
        engine, id = self._engine, new_run_id(_ID_BYTES)
        try:
            bound, job, wanted = as_input(bind, "`bind`"), job_of(os.fspath(name), input, schemas), as_returns(returns)
            given, named = _joined(job.input, bound), None if trusted else tuple(bound.value)
            job = replace(job, input=given, trusted=named, streams=stream)
            if reuse is not None:
                job = reusing(job, Path(self._recorded(reuse.id if isinstance(reuse, Run) else reuse)))
        except TrothError as fault:
            return Handle(engine.refuse(fault, id))
        if self._journals is None:
            return Handle(self._keeping(engine.start(job, None, id), None), None, wanted)
        return Handle(engine.start(job, create_journal(path := self._journal(id), durable=False), id), path, wanted)

    async def waiting(self) -> "list[Waiting]":
        """Every question that waits in the project or in this client's runs, the oldest first.

        `resume` takes each one's `run`, and a reply under its `call`.
        """
        from ..batch.inbox import Inbox

        inbox = Inbox(self._engine.project.root, filter(None, [self._journals]))
        found = await asyncio.to_thread(inbox.questions, [kept.history for kept in self._kept.values()])
        self._listed = found
        return deepcopy(found)

    async def resume(
        self,
        id: str,
        *,
        replies: Mapping[str, object] | None = None,
        retry_unknown: bool = False,
        allow_changed_seats: bool = False,
        schemas: Mapping[str, object] | None = None,
        returns: type[Result] | None = None,
    ) -> Run[Result]:
        """Finish a recorded run without asking again for any reply that it has. It ends like `run`.

        `replies` answer the calls that wait for a person, each under the call's id or the slot's name.
        """
        return await self.start_resume(
            id,
            replies=replies,
            retry_unknown=retry_unknown,
            allow_changed_seats=allow_changed_seats,
            schemas=schemas,
            returns=returns,
        )

    def start_resume(
        self,
        id: str,
        *,
        replies: Mapping[str, object] | None = None,
        retry_unknown: bool = False,
        allow_changed_seats: bool = False,
        stream: bool = False,
        schemas: Mapping[str, object] | None = None,
        returns: type[Result] | None = None,
    ) -> Handle[Result]:
        """`resume`, with a handle. Its events are those that are new."""
        engine = self._engine
        try:
            options = ResumeOptions(
                retry_unknown=retry_unknown, allow_changed_seats=allow_changed_seats, replies=as_replies(replies)
            )
            wanted = as_returns(returns)
            resume = partial(engine.resume, id=id, options=options, streams=stream, readers=readers_of(schemas))
            if isinstance(id, str) and (kept := self._kept.pop(id, None)):
                run = engine.answer(kept, in_memory(kept.history), options, streams=stream)
                return Handle(self._keeping(run, kept), None, wanted)
            if self._listed:
                from ..batch.inbox import journal_of, reopen_run

                if listed := journal_of(id, self._listed):
                    return Handle(resume(reopen_run(listed)), listed, wanted)
            path = self._recorded(id)
        except TrothError as fault:
            return Handle(engine.refuse(fault, new_run_id(_ID_BYTES)))
        return Handle(resume(reopen_journal(path, durable=False)), path, wanted)

    def _keeping(self, run: RunHandle, before: Ending | None) -> RunHandle:
        def keep(task: asyncio.Task[Ending]) -> None:
            if not (task.cancelled() or task.exception()):
                ending = before if task.result().refused else task.result()
                if ending and (ending.run.waiting or (before and ending.history.resumable)):
                    self._kept[run.id] = ending

        run.task.add_done_callback(keep)
        return run

    @property
    def _engine(self) -> Engine:
        if self._open is None:
            raise error(Kind.USAGE, "the client is not open", None, "start runs within `async with troth.Client(...)`")
        return self._open

    def _recorded(self, id: str) -> str:
        if not os.path.isfile(path := self._journal(id)):
            raise _unknown_run(id)
        return path

    def _journal(self, id: str) -> str:
        if self._journals is None:
            raise error(Kind.USAGE, "this client keeps no journals", None, "give it `journals=FOLDER`")
        if not isinstance(id, str) or not _ID.fullmatch(id):  # It may come from a stranger, and is no path.
            raise _unknown_run(id)
        return f"{self._journals}/{id}.jsonl"


def _unknown_run(id: object) -> TrothError:
    help = "give the whole `id` of a run; one that ended before it began has no journal, so start it again"
    return error(Kind.USAGE, f"there is no run `{excerpt(str(id), 100)}`", None, help)


def _joined(input: Located, bind: Located) -> Located:
    if not isinstance(bind.value, dict):
        raise error(Kind.USAGE, "`bind` must be a mapping", None, "write it like {'worker': 'careful'}")
    if not isinstance(input.value, dict):
        return input
    for key in bind.value:
        if _has(input.value, key):
            message = f"the input sets `{key}`, which `bind` sets"
            raise error(Kind.INPUT, message, None, "leave it out of the input")
    return Located(overlaid(input, list(bind.entries().items())).value)


def _has(value: Json, dotted_key: str) -> bool:
    for key in dotted_key.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value is not None
