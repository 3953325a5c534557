"""An MCP server as a seat. The `mcp` package is an extra, and slow to import, so only the roster imports this."""

import asyncio
import logging
import os
import re
import tempfile
from contextlib import suppress
from typing import TextIO, cast
from urllib.parse import urlsplit

import httpx2
import mcp
from mcp import types

from ..ir.diagnostics import Kind
from ..ir.errors import error
from ..ir.limits import MB, REPLY_BYTES
from ..ir.values import Json, audit, canonical, compact, parse_json
from ..ir.wording import excerpt, suggest
from .failures import retry_after
from .mcp_link import CALL_KEY, Errand, Link, is_forgotten, over_http, over_pipes
from .protocol import Prompt, Reply, SeatError, Tool, timed
from .proxies import proxy_for, through
from .spec import McpSpec

_START_SECONDS = 60
# What the official Python package answers for an exception that the tool did not mean to raise.
_CRASHED = re.compile(r"(?:Error executing tool [\w./-]+(?:: (?=E)|$))+")
_MOST_PAGES = 100
# With these, a server says that it did not begin the work.
_NOT_BEGUN = (types.INVALID_PARAMS, types.METHOD_NOT_FOUND)
# Unless it says only this, as the official Python package does for a mistake anywhere in a handler.
_UNSURE = "Invalid request parameters"
_BY_STATUS = {
    **dict.fromkeys((401, 403), "check the key that the seat's `api_key_env` names"),
    413: "send the tool less",
    429: "the server limits its rate: give the seat `requests_per_minute`",
}

# The package logs tracebacks for what is reported here in words.
logging.getLogger("mcp").addHandler(logging.NullHandler())


class McpSeat:
    """A task of its own holds the connection, which must be left where it was entered. A lost one is made anew."""

    def __init__(self, spec: McpSpec, key: str | None) -> None:
        self._spec = spec
        self._key = key
        self._proxy = None
        with suppress(ValueError):  # Connecting will say what is wrong with the address.
            self._proxy = proxy_for(urlsplit(spec.url), spec.span) if spec.url else None
        self._connecting = asyncio.Lock()
        self._current: tuple[mcp.Client, Link] | None = None
        self._holders: dict[asyncio.Task[None], Link] = {}
        self._tools: dict[str, Tool] = {}
        self._tools_change = False

    async def open(self) -> None:
        try:
            await self._connected()
        except SeatError as fault:
            raise error(Kind.NO_SEAT, f"seat `{self._spec.name}` {fault}", self._spec.span, fault.help) from None

    async def aclose(self) -> None:
        for link in self._holders.values():
            link.over.set()
        if self._holders:
            await asyncio.wait(self._holders)

    async def tools(self) -> dict[str, Tool]:
        """A server whose list can change is asked each time. If it cannot answer, a call to it will say why."""
        with suppress(Exception):
            async with asyncio.timeout(min(self._spec.timeout, _START_SECONDS)):
                client, _ = await self._connected()
                if self._tools_change:
                    self._tools = await _listed(client)
        return self._tools

    @timed
    async def send(self, prompt: Prompt) -> Reply:
        name, key = prompt.tool or "", prompt.key or os.urandom(12).hex()
        if name not in self._tools and name not in await self.tools():
            raise SeatError(f"has no tool `{name}`", suggest(name, self._tools), did_nothing=True)
        client, link = await self._connected()
        link.errands[key] = errand = Errand()
        try:
            meta = cast(types.RequestParamsMeta, {CALL_KEY: key})
            result = await client.call_tool(name, prompt.content.input or {}, meta=meta)
        except Exception as fault:  # The transports and the package's own parsing each raise their own kinds.
            raise self._failure(fault, errand, link) from None
        finally:
            del link.errands[key]
            if link.is_spent:
                link.retire()
        return _reply(result)

    def _failure(self, fault: Exception, errand: Errand, link: Link) -> SeatError:
        is_answer = isinstance(fault, mcp.MCPError) and fault.code != types.CONNECTION_CLOSED
        if not is_answer or (errand.refusal and errand.refusal.status_code in (400, 404)):
            link.retire()
        if (
            errand.received
            and isinstance(fault, mcp.MCPError)
            and fault.code in _NOT_BEGUN
            and fault.message != _UNSURE
        ):
            return SeatError(f"refused the call: {fault.message}", "correct the arguments")
        if errand.received:
            message = f"gave no result: {_reason(fault, link)}"
            return SeatError(message, "see the server's own log", reply=Reply(None), in_doubt=True)
        if errand.refusal:
            return _turned_away(errand.refusal)
        message = f"could not send the call to its MCP server{through(self._proxy)}: {_reason(fault, link)}"
        return SeatError(message, "check that the server is running", retry=not is_answer, did_nothing=True)

    async def _connected(self) -> tuple[mcp.Client, Link]:
        async with self._connecting:
            if self._current is None or self._current[1].is_spent:
                ready: asyncio.Future[mcp.Client] = asyncio.get_running_loop().create_future()
                holder = asyncio.create_task(self._hold(ready, link := Link()))
                self._holders[holder] = link
                holder.add_done_callback(self._holders.pop)
                try:
                    self._current = await ready, link
                except asyncio.CancelledError:
                    holder.cancel()
                    raise
            return self._current

    async def _hold(self, ready: asyncio.Future[mcp.Client], link: Link) -> None:
        spec = self._spec
        with tempfile.TemporaryFile("w+", errors="replace") as log:
            way = over_http(spec.url, self._key, self._proxy, link) if spec.url else over_pipes(spec, log, link)
            try:
                async with (
                    asyncio.timeout(min(spec.timeout, _START_SECONDS) if spec.url else _START_SECONDS) as deadline,
                    mcp.Client(way, validate_tool_results=False, message_handler=self._hear) as client,
                ):
                    self._tools = await _listed(client)
                    self._tools_change |= bool((able := client.server_capabilities.tools) and able.list_changed)
                    deadline.reschedule(None)
                    ready.set_result(client)
                    await link.over.wait()
            except Exception as fault:
                if not ready.done():
                    ready.set_exception(self._not_started(fault, link, log))
            finally:
                link.retire()

    async def _hear(self, message: object) -> None:
        self._tools_change |= isinstance(message, types.ToolListChangedNotification)

    def _not_started(self, fault: Exception, link: Link, log: TextIO) -> SeatError:
        if link.refusal and link.refusal.status_code in _BY_STATUS:
            return _turned_away(link.refusal)
        if self._spec.url:
            message = f"could not reach its MCP server{through(self._proxy)}: {_reason(fault, link)}"
            return SeatError(message, "check the seat's `url`, and the server", retry=True, did_nothing=True)
        log.seek(max(os.fstat(log.fileno()).st_size - 2000, 0))
        said = "".join(f"\n{line}" for line in log.read().strip().splitlines()[-1:])
        message = f"could not start its MCP server: {_reason(fault, link)}{said}"
        return SeatError(message, "run the seat's `command` by hand to see why", did_nothing=True, outage=True)


def _turned_away(response: httpx2.Response) -> SeatError:
    status, help = response.status_code, _BY_STATUS.get(response.status_code, "check the seat's `url`")
    if is_forgotten(response):
        return SeatError("has a server that forgot its session", help, retry=True, wait=0, did_nothing=True)
    message, wait = f"was answered HTTP {status} by its MCP server", retry_after(response.headers)
    failure = SeatError(message, help, retry=status == 429, wait=wait, outage=status != 413, did_nothing=True)
    failure.status = status
    return failure


async def _listed(client: mcp.Client) -> dict[str, Tool]:
    """An empty cursor is a cursor, but some servers end their list with one."""
    tools, cursors, size = dict[str, Tool](), list[str | None]([None]), 0
    while len(cursors) <= _MOST_PAGES:
        try:
            page = await client.list_tools(cursor=cursors[-1])
        except mcp.MCPError:
            if cursors[-1] == "":
                return tools
            raise
        if (size := size + len(page.model_dump_json())) > REPLY_BYTES:
            raise ValueError(f"its list of tools is larger than the limit of {REPLY_BYTES // MB} MB")
        tools |= {one.name: Tool(one.name, one.description or "", one.input_schema) for one in page.tools}
        if page.next_cursor in cursors:
            return tools
        cursors.append(page.next_cursor)
    raise ValueError(f"its list of tools has more than {_MOST_PAGES} pages")


def _reason(fault: BaseException, link: Link) -> str:
    while isinstance(fault, BaseExceptionGroup):
        fault = fault.exceptions[0]
    if link.fault or isinstance(fault, TimeoutError):
        return f"it sent {link.fault}" if link.fault else "it did not answer in time"
    fault = fault.__cause__ if isinstance(fault.__cause__, httpx2.ConnectError) else fault
    return excerpt(str(fault).partition("\n")[0] or type(fault).__name__)


def _reply(result: types.CallToolResult) -> Reply:
    texts = list(map(_text, result.content))
    if result.is_error and _CRASHED.fullmatch(" ".join(texts)):
        raise SeatError("has a tool that crashed", "see the server's own log", reply=Reply(None), in_doubt=True)
    if result.is_error:
        said = " ".join(texts) or compact(result.structured_content)
        raise SeatError(f"reported an error: {said}", "correct the arguments, or the server", reply=Reply(None))
    value, text = result.structured_content, ""
    if value is None:
        value = _read("\n".join(texts))
    else:
        whole = value
        if isinstance(value, dict) and value.keys() == {"result"}:  # How servers wrap what is not an object.
            value = value["result"]
        repeats = [whole, value, *(value if isinstance(value, list) else ())]
        known = set(map(canonical, repeats))
        text = "\n".join(one for one in texts if known.isdisjoint(map(canonical, (one, _read(one, "")))))
    media = list(filter(None, map(_media, result.content)))
    try:
        if len(compact([audit(value), text, media])) > REPLY_BYTES:
            raise ValueError(f"it is larger than {REPLY_BYTES // MB} MB")
    except ValueError as fault:
        message = f"gave a result that a loop cannot receive: {fault}"
        raise SeatError(message, "have the tool return less", reply=Reply(None), in_doubt=True) from None
    return Reply(value, echo={"text": text, "media": media} if text or media else None)


def _read(text: str, openers: str | tuple[str, ...] = ("{", "[")) -> Json:
    with suppress(ValueError):
        return parse_json(text) if text.lstrip().startswith(openers) else text
    return text


def _media(block: Json) -> list[str] | None:
    """Its type, and its bytes in base64."""
    inner: Json = getattr(block, "resource", block)
    data = getattr(inner, "data", None) or getattr(inner, "blob", None)
    return [inner.mime_type or block.type, data] if data else None


def _text(block: Json) -> str:
    inner = getattr(block, "resource", block)
    return str(
        getattr(inner, "text", None)
        or getattr(inner, "uri", None)
        or ("" if block.type == "text" else f"[{block.type}]")
    )
