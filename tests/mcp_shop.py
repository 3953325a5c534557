"""A server made with the `mcp` package, for troth to call. With `http` it serves on loopback, at any port that follows.

With `more` it has further tools, and with `sessions` it speaks the older protocol, which has those. Over HTTP, a file
`turn-away` has it answer the next call with the status in that file.
"""

import asyncio
import os
import socket
import sys
import threading
from pathlib import Path

import uvicorn
from mcp.server.mcpserver import Context, Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import CallToolResult, TextContent
from starlette.responses import Response

server = MCPServer("shop", log_level="CRITICAL")


@server.tool()
async def pay(amount: int) -> dict[str, int]:
    """Pays an amount. Some amounts go wrong."""
    if amount < 0:
        raise ToolError("the amount is negative")
    with open("paid.log", "a") as log:
        print(amount, file=log)
    if amount == 13:
        os._exit(1)
    if amount == 15:
        raise RuntimeError("502 Bad Gateway")
    if amount == 14:
        await asyncio.sleep(60)
    return {"paid": amount}


@server.tool()
def variable(name: str, context: Context) -> str:
    """Reads the call's `_meta`, or the environment."""
    return context.request_context.meta.get(name) or os.environ.get(name, "unset")


def page() -> CallToolResult:
    return CallToolResult(content=[TextContent(text="The body of the page")], structured_content={"length": 20})


def picture() -> Image:
    return Image(data=b"\x89PNG\r\n\x1a\n a small picture", format="png")


def leave() -> str:
    threading.Timer(0.1, os._exit, [0]).start()
    return "leaving"


async def learn(context: Context) -> str:
    server.add_tool(lambda: "new", name="learnt")
    await context.session.send_tool_list_changed()
    return "learnt"


def gateway(app):
    async def handle(scope, receive, send):
        if scope["type"] != "http":
            return await app(scope, receive, send)
        first = await receive()
        body, status = first.get("body", b""), Path("turn-away")
        if b"server/discover" in body and "sessions" in sys.argv:
            return await Response(status_code=400)(scope, receive, send)
        if b"tools/call" in body and status.exists():
            response = Response(status_code=int(status.read_text()), headers={"retry-after-ms": "10"})
            status.unlink()
            return await response(scope, receive, send)
        unread = [first]

        async def again():
            return unread.pop() if unread else await receive()

        await app(scope, again, send)

    return handle


for tool in (page, picture, leave, learn) if "more" in sys.argv else ():
    server.add_tool(tool)
if "http" in sys.argv:
    listener = socket.create_server(("127.0.0.1", int(sys.argv[-1]) if sys.argv[-1].isdigit() else 0))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", flush=True)
    uvicorn.Server(uvicorn.Config(gateway(server.streamable_http_app()), log_level="critical")).run([listener])
else:
    server.run()
