"""Reaching an MCP server. The package's own transports would read a message of any size."""

import asyncio
import os
import signal
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import TextIO

import anyio
import httpx2
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp.client._transport import TransportStreams
from mcp.client.stdio import get_default_environment
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.message import SessionMessage
from mcp.types import jsonrpc_message_adapter

from ..ir.limits import MB, MCP_SERVER_VALUES, MESSAGE_BYTES
from ..ir.values import oversize, parse_unaudited
from .spec import McpSpec

_GRACE_SECONDS = 2
# Is told what the server sent, as the connection is dropped for it.
Complaint = Callable[[str], None]


@asynccontextmanager
async def over_pipes(spec: McpSpec, log: TextIO, complain: Complaint) -> AsyncIterator[TransportStreams]:
    pipe, environment = asyncio.subprocess.PIPE, {**get_default_environment(), **spec.env}
    server = await asyncio.create_subprocess_exec(
        *spec.command,
        stdin=pipe,
        stdout=pipe,
        stderr=log,
        cwd=spec.directory,
        env=environment,
        limit=MESSAGE_BYTES,
        start_new_session=True,
    )
    assert server.stdin and server.stdout
    heard, incoming = anyio.create_memory_object_stream[SessionMessage | Exception]()
    outgoing, said = anyio.create_memory_object_stream[SessionMessage]()
    pumps = [asyncio.create_task(one) for one in (_hear(server.stdout, heard, complain), _say(said, server.stdin))]
    try:
        with incoming, outgoing:
            yield incoming, outgoing
    finally:
        for pump in pumps:
            pump.cancel()
        server.stdin.close()
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(server.wait(), _GRACE_SECONDS)
            _signal(server, signal.SIGTERM)
            with suppress(TimeoutError):
                await asyncio.wait_for(server.wait(), _GRACE_SECONDS)
        finally:
            _signal(server, signal.SIGKILL)
        with suppress(TimeoutError):  # Its pipe is closed only once it has been read to the end.
            await asyncio.wait_for(server.stdout.read(), _GRACE_SECONDS)


def _signal(server: asyncio.subprocess.Process, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(server.pid, number)


async def _hear(
    pipe: asyncio.StreamReader, heard: MemoryObjectSendStream[SessionMessage | Exception], complain: Complaint
) -> None:
    with heard, suppress(anyio.BrokenResourceError):
        try:
            while line := await pipe.readline():
                if fault := oversize(line, MCP_SERVER_VALUES) or await _passed_on(line, heard):
                    complain(fault)
                    return
        except ValueError:
            complain(f"a message larger than the limit of {MESSAGE_BYTES // MB} MB")


async def _passed_on(line: bytes, heard: MemoryObjectSendStream[SessionMessage | Exception]) -> str | None:
    """What is wrong with it, if it was meant as a message. Servers do print other things there."""
    try:
        message = jsonrpc_message_adapter.validate_python(parse_unaudited(line.decode(errors="replace")))
    except ValueError:
        return "a message that cannot be read" if line.lstrip().startswith(b"{") and b'"jsonrpc"' in line else None
    await heard.send(SessionMessage(message))
    return None


async def _say(said: MemoryObjectReceiveStream[SessionMessage], pipe: asyncio.StreamWriter) -> None:
    with said, suppress(ConnectionError):
        async for one in said:
            pipe.write(one.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n")
            await pipe.drain()


@asynccontextmanager
async def over_http(
    url: str, key: str | None, proxy: str | None, complain: Complaint
) -> AsyncIterator[TransportStreams]:
    async def bound(response: httpx2.Response) -> None:
        if not response.headers.get("content-type", "").startswith("text/event-stream"):
            assert isinstance(response.stream, httpx2.AsyncByteStream)
            response.stream = _Bounded(response.stream, complain)

    async with (
        httpx2.AsyncClient(
            headers={"Accept-Encoding": "identity"} | ({"Authorization": f"Bearer {key}"} if key else {}),
            timeout=httpx2.Timeout(None, connect=30),
            transport=httpx2.AsyncHTTPTransport(proxy=proxy),
            event_hooks={"response": [bound]},
        ) as http,
        streamable_http_client(url, http_client=http, max_sse_event_size=MESSAGE_BYTES) as streams,
    ):
        yield streams


class _Bounded(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream, complain: Complaint) -> None:
        self._stream = stream
        self._complain = complain

    async def __aiter__(self) -> AsyncIterator[bytes]:
        body = bytearray()
        async for chunk in self._stream:
            body += chunk
            if len(body) > MESSAGE_BYTES:
                break
        if fault := oversize(whole := bytes(body), MCP_SERVER_VALUES):
            self._complain(fault)
            raise httpx2.ReadError(fault)
        yield whole

    async def aclose(self) -> None:
        await self._stream.aclose()
