"""Where the server listens: on standard input and output, or over HTTP."""

import hmac
import os
import sys
from collections import deque
from collections.abc import Callable
from contextlib import redirect_stdout

import anyio
import uvicorn
from mcp.server import Server
from mcp.server.stdio import stdio_server
from mcp.server.transport_security import TransportSecuritySettings
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..ir.diagnostics import Kind
from ..ir.errors import error
from ..ir.limits import DATA_BYTES, MESSAGE_BYTES
from ..ir.values import oversize
from ..seats.function import in_thread
from .listening import LOOPBACK, listen, place_of, read_token

_MOST_SESSIONS = 1000


class _Input(anyio.AsyncFile[str]):
    """The package's own reader cannot be cancelled, so a signal would wait for the caller's next line."""

    refused: str | None = None

    async def readline(self) -> str:
        line = await in_thread(lambda: self.wrapped.readline(MESSAGE_BYTES + 1))
        self.refused = oversize(line)
        return "" if self.refused else line


async def serve_stdio(server: Server[object]) -> None:
    """Until the caller closes standard input. What a function seat prints must not reach the wire."""
    lines = _Input(os.fdopen(os.dup(0), encoding="utf-8", errors="replace"))
    async with stdio_server(lines) as (incoming, outgoing):
        with redirect_stdout(sys.stderr):
            await server.run(incoming, outgoing, server.create_initialization_options())
    if lines.refused:
        raise error(Kind.TOO_LARGE, f"the caller sent {lines.refused}", None, "have it send less at a time")


async def serve_http(
    server: Server[object], address: str, token_variable: str | None, say: Callable[[str], None]
) -> None:
    token = read_token(token_variable) if token_variable else None
    with listen(address, has_token=bool(token), risk="run these composites") as listener:
        host, port = place_of(listener)
        hosts = [f"{name}{ports}" for name in (*LOOPBACK, host) for ports in ("", ":*")]
        checks = TransportSecuritySettings(
            allowed_hosts=hosts, allowed_origins=[f"http://{one}" for one in hosts], validate_host=not token
        )
        app: ASGIApp = server.streamable_http_app(
            max_request_body_size=DATA_BYTES, max_sessions=_MOST_SESSIONS, transport_security=checks
        )
        app = _with_few_values(app)
        config = uvicorn.Config(
            _behind(token, app) if token else app, log_level="critical", ws="none", timeout_graceful_shutdown=1
        )
        say(f"Serving MCP at http://{host}:{port}/mcp")
        await uvicorn.Server(config).serve([listener])


def _with_few_values(app: ASGIApp) -> ASGIApp:
    """A body that is small enough may still be too much once it is parsed."""

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        declared = int(dict(scope.get("headers", ())).get(b"content-length", 0))
        if scope.get("method") != "POST" or declared > DATA_BYTES:  # The app refuses that without reading it.
            return await app(scope, receive, send)
        parts, size = deque[Message](), 0
        while size <= MESSAGE_BYTES and (not parts or parts[-1].get("more_body")):
            parts.append(await receive())
            size += len(parts[-1].get("body", b""))
        if fault := oversize(b"".join(part.get("body", b"") for part in parts)):
            return await PlainTextResponse(f"This is {fault}.", 413)(scope, receive, send)

        async def again() -> Message:
            return parts.popleft() if parts else await receive()

        await app(scope, again, send)

    return guarded


def _behind(token: str, app: ASGIApp) -> ASGIApp:
    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        scheme, _, given = dict(scope.get("headers", ())).get(b"authorization", b"").partition(b" ")
        if scope["type"] == "lifespan" or (scheme.lower() == b"bearer" and hmac.compare_digest(given, token.encode())):
            return await app(scope, receive, send)
        await PlainTextResponse("A bearer token is needed.", 401, {"WWW-Authenticate": "Bearer"})(scope, receive, send)

    return guarded
