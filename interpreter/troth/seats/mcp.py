"""An MCP server as a seat. The `mcp` package is an extra, and slow to import, so only the roster imports this.

Its own transports are not used, since they would read a message of any size.
"""

import asyncio
import logging
import os
import re
import signal
import tempfile
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import TextIO, cast
from urllib.parse import urlsplit

import anyio
import httpx2
import mcp
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp import types
from mcp.client._transport import TransportStreams
from mcp.client.stdio import get_default_environment
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.message import SessionMessage
from mcp.types import jsonrpc_message_adapter

from ..ir.diagnostics import Kind
from ..ir.errors import error
from ..ir.limits import MB, MCP_SERVER_VALUES, MESSAGE_BYTES, REPLY_BYTES
from ..ir.values import Json, audit, compact, oversize, parse_json, parse_unaudited
from ..ir.wording import excerpt, suggest
from .protocol import Prompt, Reply, SeatError, Tool, timed
from .proxies import proxy_for, through
from .spec import McpSpec

_GRACE_SECONDS = 2
# Is told what the server sent, as the connection is dropped for it.
Complaint = Callable[[str], None]

_START_SECONDS = 60
_KEY = "troth/call-key"
# What the official Python package answers for an exception that the tool did not mean to raise.
_CRASHED = re.compile(r"(?:Error executing tool [\w./-]+(?:: (?=E)|$))+")
_MOST_PAGES = 100
# With these, a server says that it did not begin the work.
_NOT_BEGUN = (types.INVALID_PARAMS, types.METHOD_NOT_FOUND)


@asynccontextmanager
async def _over_pipes(spec: McpSpec, log: TextIO, complain: Complaint) -> AsyncIterator[TransportStreams]:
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
async def _over_http(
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


# The package logs tracebacks for what is reported here in words.
logging.getLogger("mcp").addHandler(logging.NullHandler())


class McpSeat:
    """A task of its own holds the connection, which must be left where it was entered. A lost one is made anew."""

    def __init__(self, spec: McpSpec, key: str | None) -> None:
        self.tools: dict[str, Tool] = {}
        self._spec = spec
        self._key = key
        self._oversize: str | None = None
        self._proxy = None
        with suppress(ValueError):  # Connecting will say what is wrong with the address.
            self._proxy = proxy_for(urlsplit(spec.url), spec.span) if spec.url else None
        self._connecting = asyncio.Lock()
        self._client: mcp.Client | None = None
        self._holders: set[asyncio.Task[None]] = set()
        self._leave = asyncio.Event()

    async def open(self) -> None:
        try:
            await self._connected()
        except SeatError as fault:
            raise error(Kind.NO_SEAT, f"seat `{self._spec.name}` {fault}", self._spec.span, fault.help) from None

    async def aclose(self) -> None:
        self._disconnect()
        if self._holders:
            await asyncio.wait(self._holders)

    @timed
    async def send(self, prompt: Prompt) -> Reply:
        client, name = await self._connected(), prompt.tool or ""
        if name not in self.tools:
            raise SeatError(f"has no tool `{name}`", suggest(name, self.tools), did_nothing=True)
        meta = cast(types.RequestParamsMeta, {_KEY: prompt.key})
        try:
            result = await client.call_tool(name, prompt.content.input or {}, meta=meta)
        except Exception as fault:  # The transports and the package's own parsing each raise their own kinds.
            if isinstance(fault, mcp.MCPError) and fault.code in _NOT_BEGUN:
                raise SeatError(f"refused the call: {fault.message}", "correct the arguments") from None
            if client is self._client and not self._is_answer(fault):
                self._disconnect()
            message = f"gave no result: {self._oversize or _reason(fault)}"
            raise SeatError(message, "see the server's own log", reply=Reply(None), in_doubt=True) from None
        return _reply(result)

    @staticmethod
    def _is_answer(fault: Exception) -> bool:
        return isinstance(fault, mcp.MCPError) and fault.code != types.CONNECTION_CLOSED

    def _disconnect(self) -> None:
        self._client = None
        self._leave.set()

    async def _connected(self) -> mcp.Client:
        async with self._connecting:
            if self._client is None:
                self._leave = asyncio.Event()
                ready: asyncio.Future[mcp.Client] = asyncio.get_running_loop().create_future()
                self._holders.add(holder := asyncio.create_task(self._hold(ready, self._leave)))
                holder.add_done_callback(self._holders.discard)
                try:
                    self._client = await ready
                except asyncio.CancelledError:
                    holder.cancel()
                    raise
            return self._client

    async def _hold(self, ready: asyncio.Future[mcp.Client], leave: asyncio.Event) -> None:
        seconds = min(self._spec.timeout, _START_SECONDS) if self._spec.url else _START_SECONDS
        with tempfile.TemporaryFile("w+", errors="replace") as log:
            try:
                async with asyncio.timeout(seconds) as deadline, self._session(log) as client:
                    self.tools = await _listed(client)
                    deadline.reschedule(None)
                    ready.set_result(client)
                    await leave.wait()
            except Exception as fault:
                if not ready.done():
                    ready.set_exception(self._not_started(fault, log))
            finally:
                if leave is self._leave:
                    self._client = None

    def _session(self, log: TextIO) -> mcp.Client:
        self._oversize = None
        if self._spec.url:
            transport = _over_http(self._spec.url, self._key, self._proxy, self._complain)
        else:
            transport = _over_pipes(self._spec, log, self._complain)
        return mcp.Client(transport, validate_tool_results=False)

    def _complain(self, oversize: str) -> None:
        self._oversize = f"it sent {oversize}"

    def _not_started(self, fault: Exception, log: TextIO) -> SeatError:
        reason = self._oversize or ("it did not answer in time" if isinstance(fault, TimeoutError) else _reason(fault))
        if self._spec.url:
            message = f"could not reach its MCP server{through(self._proxy)}: {reason}"
            return SeatError(message, "check the seat's `url` and `api_key_env`", did_nothing=True)
        log.seek(max(os.fstat(log.fileno()).st_size - 2000, 0))
        said = "".join(f"\n{line}" for line in log.read().strip().splitlines()[-1:])
        return SeatError(
            f"could not start its MCP server: {reason}{said}",
            "run the seat's `command` by hand to see why",
            did_nothing=True,
        )


async def _listed(client: mcp.Client) -> dict[str, Tool]:
    tools, cursor, size = dict[str, Tool](), None, 0
    for _ in range(_MOST_PAGES):
        page = await client.list_tools(cursor=cursor)
        if (size := size + len(page.model_dump_json())) > REPLY_BYTES:
            raise ValueError(f"its list of tools is larger than the limit of {REPLY_BYTES // MB} MB")
        tools |= {one.name: Tool(one.name, one.description or "", one.input_schema) for one in page.tools}
        if not (cursor := page.next_cursor):
            break
    return tools


def _reason(fault: BaseException) -> str:
    while isinstance(fault, BaseExceptionGroup):
        fault = fault.exceptions[0]
    return excerpt(str(fault).partition("\n")[0] or type(fault).__name__)


def _reply(result: types.CallToolResult) -> Reply:
    texts = list(map(_text, result.content))
    if result.is_error and _CRASHED.fullmatch(" ".join(texts)):
        raise SeatError("has a tool that crashed", "see the server's own log", reply=Reply(None), in_doubt=True)
    if result.is_error:
        raise SeatError(
            f"reported an error: {' '.join(texts)}", "correct the arguments, or the server", reply=Reply(None)
        )
    value = result.structured_content
    if value is None:
        value = "\n".join(texts)
        with suppress(ValueError):
            value = parse_json(value) if value.lstrip().startswith(("{", "[")) else value
    elif isinstance(value, dict) and value.keys() == {"result"}:  # How servers wrap what is not an object.
        value = value["result"]
    try:
        if len(compact(audit(value))) > REPLY_BYTES:
            raise ValueError(f"it is larger than {REPLY_BYTES // MB} MB")
    except ValueError as fault:
        message = f"gave a result that a loop cannot receive: {fault}"
        raise SeatError(message, "have the tool return less", reply=Reply(None), in_doubt=True) from None
    return Reply(value)


def _text(block: Json) -> str:
    inner = getattr(block, "resource", block)
    return str(
        getattr(inner, "text", None)
        or getattr(inner, "uri", None)
        or ("" if block.type == "text" else f"[{block.type}]")
    )
