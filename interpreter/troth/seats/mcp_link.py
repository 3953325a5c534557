"""One connection to an MCP server, over pipes or HTTP. It knows which calls the server may have received.

The package's own transports would read a message of any size, and do not tell a call that was lost from one that never
left.
"""

import asyncio
import os
import signal
from collections.abc import AsyncIterator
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
from msgspec import Struct, field

from ..ir.encoding import decoded
from ..ir.limits import MB, MCP_SERVER_VALUES, MESSAGE_BYTES
from ..ir.values import Json, oversize, parse_unaudited
from .failures import dig
from .spec import McpSpec

CALL_KEY = "troth/call-key"
_GRACE_SECONDS = 2
# With these, a request was turned away at the door.
_TURNED_AWAY = (401, 403, 404, 405, 407, 413, 429)


class Errand(Struct):
    """A call under way. `received` counts its requests that the server may have acted on."""

    received: int = 0
    refusal: httpx2.Response | None = None


class Link(Struct, eq=False):
    """`errands` are by their calls' keys. Once it `is_spent` it takes no more, and it is `over` when they have ended.

    `fault` is what the server sent, if the link was dropped for that. `refusal` is the last that it was given.
    """

    errands: dict[str, Errand] = {}
    is_spent: bool = False
    fault: str | None = None
    refusal: httpx2.Response | None = None
    over: asyncio.Event = field(default_factory=asyncio.Event)

    def retire(self) -> None:
        self.is_spent = True
        if not self.errands:
            self.over.set()

    def errand_of(self, message: Json) -> Errand | None:
        """None for a call that has been given up, which must not leave after all."""
        key = dig(message, "params", "_meta", CALL_KEY)
        return Errand() if key is None else self.errands.get(key)


@asynccontextmanager
async def over_pipes(spec: McpSpec, log: TextIO, link: Link) -> AsyncIterator[TransportStreams]:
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
    pumps = [asyncio.create_task(one) for one in (_hear(server.stdout, heard, link), _say(said, server.stdin, link))]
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
    pipe: asyncio.StreamReader, heard: MemoryObjectSendStream[SessionMessage | Exception], link: Link
) -> None:
    with heard, suppress(anyio.BrokenResourceError):
        try:
            while not link.fault and (line := await pipe.readline()):
                link.fault = oversize(line, MCP_SERVER_VALUES) or await _passed_on(line, heard)
        except ValueError:
            link.fault = f"a message larger than the limit of {MESSAGE_BYTES // MB} MB"
        link.retire()


async def _passed_on(line: bytes, heard: MemoryObjectSendStream[SessionMessage | Exception]) -> str | None:
    """What is wrong with it, if it was meant as a message. Servers do print other things there."""
    try:
        message = jsonrpc_message_adapter.validate_python(parse_unaudited(line.decode(errors="replace")))
    except ValueError:
        return "a message that cannot be read" if line.lstrip().startswith(b"{") and b'"jsonrpc"' in line else None
    await heard.send(SessionMessage(message))
    return None


async def _say(said: MemoryObjectReceiveStream[SessionMessage], pipe: asyncio.StreamWriter, link: Link) -> None:
    with said, suppress(ConnectionError):
        async for one in said:
            line = one.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n"
            if errand := link.errand_of(decoded(line)):
                pipe.write(line)
                errand.received += not pipe.is_closing()  # It is, at once, if nobody reads it any more.
                await pipe.drain()


@asynccontextmanager
async def over_http(url: str, key: str | None, proxy: str | None, link: Link) -> AsyncIterator[TransportStreams]:
    async with (
        httpx2.AsyncClient(
            headers={"Accept-Encoding": "identity"} | ({"Authorization": f"Bearer {key}"} if key else {}),
            timeout=httpx2.Timeout(None, connect=30),
            transport=_Watched(link, proxy),
        ) as http,
        streamable_http_client(
            url, http_client=http, max_sse_event_size=MESSAGE_BYTES, keep_open_on_network_error=True
        ) as streams,
    ):
        yield streams


def is_forgotten(response: httpx2.Response) -> bool:
    """Whether the server no longer knows the session. Many say so with a 400."""
    return response.status_code in (400, 404) and "mcp-session-id" in response.request.headers


class _Watched(httpx2.AsyncHTTPTransport):
    def __init__(self, link: Link, proxy: str | None) -> None:
        super().__init__(proxy=proxy)
        self._link = link

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        if not (errand := self._link.errand_of(decoded(await request.aread() or b"{}"))):
            raise httpx2.ConnectError("the call was given up")
        errand.received += 1
        try:
            response = await super().handle_async_request(request)
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError):
            errand.received -= 1
            raise
        response.request = request
        if response.status_code in (307, 308):
            errand.received -= 1
        elif response.status_code in _TURNED_AWAY or is_forgotten(response):
            errand.received -= 1
            errand.refusal = self._link.refusal = response
        if not response.headers.get("content-type", "").startswith("text/event-stream"):
            assert isinstance(response.stream, httpx2.AsyncByteStream)
            response.stream = _Bounded(response.stream, self._link)
        return response


class _Bounded(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream, link: Link) -> None:
        self._stream = stream
        self._link = link

    async def __aiter__(self) -> AsyncIterator[bytes]:
        body = bytearray()
        async for chunk in self._stream:
            body += chunk
            if len(body) > MESSAGE_BYTES:
                break
        if fault := oversize(whole := bytes(body), MCP_SERVER_VALUES):
            self._link.fault = fault
            raise httpx2.ReadError(fault)
        yield whole

    async def aclose(self) -> None:
        await self._stream.aclose()
