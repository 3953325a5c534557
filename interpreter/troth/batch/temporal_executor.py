"""Submitting rows to a Temporal cluster: one workflow each, named so that a later command finds it again."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from io import BytesIO

from msgspec.structs import asdict, replace
from temporalio.client import Client, WorkflowExecutionStatus, WorkflowFailureError
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.service import RPCError, RPCStatusCode

from ..documents.files import replacing
from ..engine.resuming import ResumeOptions
from ..ir.budgets import Limits
from ..ir.diagnostics import Kind
from ..ir.errors import TrothError, error
from ..ir.files import packed_files
from ..ir.outcomes import Spending, Usage
from ..journal.events import restore_diagnostic
from ..journal.history import History
from ..journal.lines import Codec
from ..runtime.budget import Budget
from .executor import Journals, Task
from .temporal import WORKFLOW, Address, Order, pack_order
from .temporal_journal import connect, read_log

_PATIENCE_SECONDS = 15


class Allowances:
    def __init__(self, budget: Budget, window: int) -> None:
        self._budget = budget
        self.window = window
        self._out: list[dict[str, float]] = []
        self._among: list[int] = []
        self._returned = asyncio.Event()
        self._queue = asyncio.Lock()

    def charge(self, history: History, since: Spending) -> None:
        self._budget.carry(history.spending.minus(since))

    def note_refusal(self) -> None:
        """A row could not go on with all that was left."""
        self._budget.exhausted = bool(self._left()) or self._budget.limits.seconds is not None

    @asynccontextmanager
    async def share(self, history: History, among: int) -> AsyncIterator[tuple[Limits, bool]]:
        """A row's limits, counting what it has spent already, and whether they hold all that is left.

        It shares `among` so many rows at most, and others wait until it is done if they would make more.
        """
        async with self._queue:
            while self._out and len(self._out) >= min(among, *self._among):
                self._returned.clear()
                await self._returned.wait()
            parts = among - len(self._out)
            share = {name: left / parts if name == "cost" else left // parts for name, left in self._left().items()}
            self._out.append(share)
            self._among.append(among)
        limits = {name: getattr(history.spending, name) + amount for name, amount in share.items()}
        try:
            yield replace(self._budget.limits, **limits), among == 1 or not share
        finally:
            self._out.remove(share)
            self._among.remove(among)
            self._returned.set()

    def _left(self) -> dict[str, float]:
        budget = self._budget
        spent = asdict(budget.used)
        limits = {name: limit for name in spent if (limit := getattr(budget.limits, name)) is not None}
        return {
            name: max(limit - spent[name] - sum(share[name] for share in self._out), 0)
            for name, limit in limits.items()
        }


async def connect_executor(
    address: str, model: str | None, budget: Budget, window: int, journals: Journals, say: Callable[[str], None]
) -> "TemporalExecutor":
    parsed = Address.parse(address)
    return TemporalExecutor(await connect(parsed), parsed, model, Allowances(budget, window), journals, say)


@contextmanager
def _in_words() -> Iterator[None]:
    try:
        yield
    except RPCError as fault:
        help = "the same command reconnects; rows that have started go on meanwhile"
        raise error(Kind.JOURNAL_WRITE, f"Temporal refused or dropped a request: {fault}", None, help) from None
    except WorkflowFailureError as fault:
        message = f"the row's workflow did not finish: {fault.cause}"
        raise error(Kind.SEAT_FAILED, message, None, "see the workers' logs, then repeat the command") from None


class TemporalExecutor:
    def __init__(
        self,
        client: Client,
        address: Address,
        model: str | None,
        allowances: Allowances,
        journals: Journals,
        say: Callable[[str], None],
    ) -> None:
        self._client = client
        self._queue = address.queue
        self._model = model
        self._allowances = allowances
        self._journals = journals
        hint = f"No row has finished yet. Is `troth worker` serving the task queue `{address.queue}`?"
        self._hint = asyncio.get_running_loop().call_later(_PATIENCE_SECONDS, say, hint)

    async def run(self, task: Task) -> tuple[History, Usage]:
        with _in_words():
            return await self._run(task, f"troth-{task.name}")

    async def history(self, name: str) -> History:
        with _in_words():
            return await self._history(name, await self._rejoin(f"troth-{name}"))

    async def _run(self, task: Task, id: str) -> tuple[History, Usage]:
        runs = await self._rejoin(id)
        task.require_found(history := await self._history(task.name, runs))
        among, earlier = self._allowances.window, history.usage
        while not history.ending or history.resumable:
            async with self._allowances.share(history, among) as (limits, is_all):
                handle = await self._client.start_workflow(
                    WORKFLOW,
                    pack_order(self._order(task, limits, runs) | {"is_share": not is_all}),
                    id=id,
                    task_queue=self._queue,
                    memo={"earlier_runs": json.dumps(runs)},
                    id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
                )
                refusal = await handle.result()
                self._hint.cancel()
                runs, before = [*runs, handle.result_run_id or ""], history.spending
                history = await self._history(task.name, runs)
                self._allowances.charge(history, since=before)
            if refusal:
                sources = {source.path: source for source in task.prepared.sources}
                raise TrothError(*(restore_diagnostic(found, sources) for found in refusal))
            if history.cause is not Kind.BUDGET or is_all:
                break
            among = max(among // 4, 1)  # Its share was too small; what it has bought is kept.
            task = replace(task, options=ResumeOptions())
        if history.cause is Kind.BUDGET:
            self._allowances.note_refusal()
        return history, history.usage - earlier

    async def _rejoin(self, id: str) -> list[str]:
        """The runs that an earlier command started for this row, once they have ended."""
        try:
            described = await self._client.get_workflow_handle(id).describe()
        except RPCError as fault:
            if fault.status != RPCStatusCode.NOT_FOUND:
                raise
            return []
        if described.status == WorkflowExecutionStatus.RUNNING:
            with suppress(WorkflowFailureError):
                await self._client.get_workflow_handle(id, run_id=described.run_id).result()
        self._hint.cancel()
        return [*json.loads(await described.memo_value("earlier_runs")), described.run_id]

    async def _history(self, name: str, runs: list[str]) -> History:
        """A copy is kept here, since the cluster forgets."""
        data = (await read_log(self._client, f"troth-{name}", runs)).data
        if b"\n" not in data:
            return History()
        with replacing(self._journals.path(name), private=True) as file:
            file.write(data)
        return Codec().read(BytesIO(data), name)

    def _order(self, task: Task, limits: Limits, earlier_runs: list[str]) -> Order:
        prepared, job, names = task.prepared, task.prepared.job, task.prepared.names
        return {
            "target": prepared.program.target,
            "input": job.input.value,
            "questions": [code.text for code in job.questions],
            "definitions": job.definitions,
            "statements": [code.text for code in job.statements],
            "data": dict(job.data),
            "script": job.script,
            "documents": {source.path: source.text for source in names.sources},
            "paths": names.catalog.paths,
            "contracts": names.catalog.contracts,
            "model": self._model,
            "limits": replace(limits, seconds=prepared.budget.seconds_left).to_json(),
            "retry_unknown": task.options.retry_unknown,
            "replies": dict(task.options.replies),
            "by": task.options.by,
            "files": packed_files(job.input.value),
            "earlier_runs": earlier_runs,
            "reuse": list(job.reuse),
        }
