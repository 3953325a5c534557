"""A server made with the `mcp` package, for troth to call. With an argument it serves HTTP on loopback."""

import asyncio
import os
import socket
import sys

import uvicorn
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError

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


if sys.argv[1:]:
    listener = socket.create_server(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", flush=True)
    uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="critical")).run([listener])
else:
    server.run()
