"""`troth worker`: running submitted rows with this project's seats and keys."""

import asyncio
import json
from collections.abc import Callable
from datetime import timedelta
from io import BytesIO

from msgspec.structs import replace
from temporalio import activity
from temporalio.client import Client
from temporalio.worker import Worker

from ..engine.engine import Engine, open_engine
from ..engine.program import Job
from ..engine.resuming import ResumeOptions
from ..ir.budgets import Limits
from ..ir.errors import TrothError
from ..ir.files import with_files
from ..ir.source import Code, Located, Source
from ..journal.events import StoredDiagnostic, store_diagnostic
from ..journal.files import Journal
from ..journal.lines import Codec
from ..linker.catalog import Catalog
from ..linker.project import Project
from ..runtime.budget import Budget
from ..runtime.replies.scripted import Script
from .executor import finish
from .ledger import restore_replies
from .temporal import ACTIVITY, Address, Order, unpack
from .temporal_journal import HistoryStore, connect, read_log
from .temporal_workflow import RowWorkflow

_HEARTBEAT_SECONDS = 2


async def serve(address_text: str, project: Project, concurrency: int, say: Callable[[str], None]) -> None:
    address = Address.parse(address_text)
    client = await connect(address)
    async with open_engine(project, is_worker=True) as engine:

        @activity.defn(name=ACTIVITY)
        async def run_row(order: str) -> list[StoredDiagnostic] | None:
            """Null, or the diagnostics of a row that could not start. All else is in the journal."""
            beating = asyncio.create_task(_beat())
            try:
                await _run_row(client, engine, json.loads(unpack(order)))
                return None
            except TrothError as fault:
                return list(map(store_diagnostic, fault.diagnostics))
            finally:
                beating.cancel()

        worker = Worker(
            client,
            task_queue=address.queue,
            workflows=[RowWorkflow],
            activities=[run_row],
            max_concurrent_activities=concurrency,
            max_cached_workflows=0,  # So that no workflow waits for a worker that has died.
            max_heartbeat_throttle_interval=timedelta(seconds=_HEARTBEAT_SECONDS),
        )
        async with worker:
            say(f"Serving the task queue `{address.queue}` at {address.server}.")
            await asyncio.Event().wait()


async def _beat() -> None:
    while True:
        activity.heartbeat()
        await asyncio.sleep(_HEARTBEAT_SECONDS)


async def _run_row(client: Client, engine: Engine, order: Order) -> None:
    info = activity.info()
    assert info.workflow_id and info.workflow_run_id
    log, codec = await read_log(client, info.workflow_id, [*order["earlier_runs"], info.workflow_run_id]), Codec()
    history = codec.read(BytesIO(log.data), info.workflow_id) if b"\n" in log.data else None
    store = HistoryStore(
        client.get_workflow_handle(info.workflow_id, run_id=info.workflow_run_id), info.attempt, log, codec.length
    )
    journal = Journal(store, history, codec)
    engine = _engine_for(engine, order)
    budget = Budget(engine.project.limits, is_share=order.get("is_share", False))
    budget.carry(journal.history.spending)
    options = ResumeOptions(retry_unknown=order["retry_unknown"], replies=order.get("replies", {}), by=order.get("by"))
    if log.signals:  # A lost worker has used it. The user has seen none of the calls that it made since.
        options = ResumeOptions(retry_unknown=options.retry_unknown and not journal.history.acted)
    await finish(engine, await engine.prepare(_job_from(order), budget), journal, options)
    await store.flush()


def _engine_for(engine: Engine, order: Order) -> Engine:
    """The submitter's documents and limits, with this worker's seats."""
    project = replace(engine.project, limits=Limits(**order["limits"]))
    if order["model"]:
        project = project.with_default(order["model"])
    embedded = {path: Source(path, text) for path, text in order["documents"].items()}
    catalog = Catalog(order["paths"], order["contracts"], embedded, disk=False, library=True)
    return engine.variant(project=project, catalog=catalog)


def _job_from(order: Order) -> Job:
    return Job(
        target=order["target"],
        input=Located(with_files(order["input"], order.get("files", {}))),
        stand_in=None if order["script"] is None else Script(Located(order["script"])),
        questions=tuple(Code.standalone("metric", text) for text in order["questions"]),
        definitions=order.get("definitions", ""),
        statements=tuple(Code.standalone("metric", text) for text in order.get("statements", ())),
        data=order["data"],
        reuse=restore_replies(order.get("reuse", [])),
    )
