"""A journal kept in a workflow's history."""

import asyncio
import os

from msgspec import Struct, field
from temporalio.client import Client, WorkflowHandle
from temporalio.service import RPCError

from ..ir.diagnostics import Kind
from ..ir.errors import error
from .temporal import CHUNK_BYTES, HISTORY_BYTES, HISTORY_SIGNALS, SIGNAL, Address, pack, unpack


async def connect(address: Address) -> Client:
    """TEMPORAL_API_KEY, if set, is sent over TLS."""
    key = os.environ.get("TEMPORAL_API_KEY") or None
    tls = address.tls or bool(key)
    try:
        return await Client.connect(address.server, namespace=address.namespace, api_key=key, tls=tls)
    except (RuntimeError, ValueError) as fault:
        help = "give HOST:PORT of a running server; `temporal server start-dev` starts one on 127.0.0.1:7233"
        message = f"cannot reach Temporal at {address.server}" + (" over TLS" if tls else "")
        raise error(Kind.USAGE, message, None, help, str(fault)[:300]) from None


class Log(Struct):
    """The bytes of a journal, and how much of the history's room they took."""

    data: bytearray = field(default_factory=bytearray)
    signals: int = 0
    stored: int = 0


async def read_log(client: Client, id: str, runs: list[str]) -> Log:
    """A resumed row is a further run of its workflow, which continues the journal of those before it."""
    log = Log()
    for run in runs:
        latest = log.signals = log.stored = 0
        async for event in client.get_workflow_handle(id, run_id=run).fetch_history_events():
            signal = event.workflow_execution_signaled_event_attributes
            if signal.signal_name == SIGNAL:
                attempt, offset, data = await client.data_converter.decode(signal.input.payloads)
                log.signals, log.stored = log.signals + 1, log.stored + len(data)
                # A worker that was given up for dead may still write; the one that took over wins.
                if attempt >= latest and offset <= len(log.data):
                    latest, log.data[offset:] = attempt, unpack(data)
    return log


class HistoryStore:
    """Appending only buffers. `flush`, which the runtime awaits around each paid call, makes it last."""

    def __init__(self, handle: WorkflowHandle[object, object], attempt: int, log: Log, offset: int) -> None:
        self._handle = handle
        self._attempt = attempt
        self._log = log
        self._offset = offset
        self._buffer = bytearray()
        self._sending = asyncio.Lock()

    def append(self, data: bytes) -> None:
        self._buffer += data

    async def flush(self, *, to_disk: bool = False) -> None:
        async with self._sending:
            while self._buffer:
                chunk = bytes(self._buffer[:CHUNK_BYTES])
                await self._send(pack(chunk))
                del self._buffer[: len(chunk)]
                self._offset += len(chunk)

    async def _send(self, data: str) -> None:
        log = self._log
        log.signals, log.stored = log.signals + 1, log.stored + len(data)
        if log.signals > HISTORY_SIGNALS or log.stored > HISTORY_BYTES:
            message = "this row's journal is too large for a Temporal history"
            raise error(Kind.TOO_LARGE, message, None, "run this row without --temporal")
        try:
            await self._handle.signal(SIGNAL, args=[self._attempt, self._offset, data])
        except RPCError as fault:
            raise error(
                Kind.JOURNAL_WRITE, f"cannot write the journal to Temporal: {fault}", None, "repeat the command"
            ) from None
