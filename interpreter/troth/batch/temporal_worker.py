"""`troth worker`: running submitted rows with this project's seats and keys."""

import asyncio
import json
from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta
from io import BytesIO

from temporalio import activity
from temporalio.client import Client
from temporalio.worker import Worker

from ..ir.diagnostics import TrothError
from ..ir.limits import Limits
from ..ir.located import Located
from ..ir.source import Code, Source
from ..ir.values import Json
from ..journal import events as ev
from ..journal.lines import Codec
from ..journal.writer import Journal
from ..linker.catalog import Catalog
from ..linker.project import Project
from ..runtime.budget import Budget
from ..runtime.execution import Execution
from ..runtime.host import Host, open_host
from ..runtime.job import Job
from ..seats.script import Script
from .executor import finish
from .temporal import ACTIVITY, Address, unpack
from .temporal_journal import HistoryStore, connect, read_log
from .temporal_workflow import RowWorkflow

_HEARTBEAT_SECONDS = 2


async def serve(address_text: str, project: Project, concurrency: int, say: Callable[[str], None]) -> None:
    address = Address.parse(address_text)
    client = await connect(address)
    async with open_host(project) as host:

        @activity.defn(name=ACTIVITY)
        async def run_row(order: str) -> Json:
            """Null, or the diagnostics of a row that could not start. All else is in the journal."""
            beating = asyncio.create_task(_beat())
            try:
                await _run_row(client, host, json.loads(unpack(order)))
            except TrothError as fault:
                return list(map(ev.store_diagnostic, fault.diagnostics))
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


async def _run_row(client: Client, host: Host, order: Json) -> None:
    info = activity.info()
    assert info.workflow_id and info.workflow_run_id
    log, codec = await read_log(client, info.workflow_id, [*order["earlier_runs"], info.workflow_run_id]), Codec()
    history = codec.read(BytesIO(log.data), info.workflow_id) if b"\n" in log.data else None
    store = HistoryStore(
        client.get_workflow_handle(info.workflow_id, run_id=info.workflow_run_id), info.attempt, log, codec.length
    )
    journal = Journal(store, history, codec)
    execution = Execution(_host_for(host, order), _job_from(order))
    execution.context.host.budget.carry(journal.history.spending)
    await execution.prepare()
    await finish(execution, journal, retry_unknown=order["retry_unknown"])
    await store.flush()


def _host_for(host: Host, order: Json) -> Host:
    """The submitter's documents and limits, with this worker's seats."""
    project = replace(host.project, limits=Limits(**order["limits"]))
    if order["model"]:
        project = project.with_default(order["model"])
    embedded = {path: Source(path, text) for path, text in order["documents"].items()}
    catalog = Catalog(order["paths"], order["contracts"], embedded, disk=False, library=True)
    return Host(project, catalog, host.connection, host.roster, Budget(project.limits))


def _job_from(order: Json) -> Job:
    return Job(
        target=order["target"],
        input=Located(order["input"]),
        stand_in=None if order["script"] is None else Script(Located(order["script"])),
        questions=tuple(Code.standalone("metric", text) for text in order["questions"]),
        data=order["data"],
    )
