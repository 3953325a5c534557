"""A web service that runs `worker-critic` on a stranger's task, and streams its progress as server-sent events."""

import json
import sys

from aiohttp import web
from pydantic import BaseModel

import troth

CLIENT = web.AppKey("client", troth.Client)


class Task(BaseModel):
    task_brief: str
    criteria: str = "It is correct."


class Draft(BaseModel):
    output: str
    accepted: bool


async def write(request):
    handle = request.app[CLIENT].start("worker-critic", Task(task_brief=await request.text()), returns=Draft)
    stream = web.StreamResponse(headers={"Content-Type": "text/event-stream", "Cache-Control": "no-store"})

    async def send(kind, data):
        await stream.write(f"event: {kind}\ndata: {json.dumps(data)}\n\n".encode())

    try:
        await stream.prepare(request)
        # A whole event holds prompts and unchecked replies, which are not for the caller.
        async for event in handle:
            if event.type in ("call_queued", "call_delivered"):
                await send(event.type, {"call": event.call, "slot": event.slot})
        await send("result", {"run": handle.id, "result": (await handle).result.model_dump()})
    except troth.TrothError as fault:
        await send("error", {"run": handle.id, "code": fault.diagnostics[0].code})
    finally:
        handle.cancel()  # If the caller has gone, nothing more is spent.
    return stream


async def with_client(app):
    async with troth.Client(limits={"calls": 20, "seconds": 120}) as app[CLIENT]:
        yield


app = web.Application()
app.cleanup_ctx.append(with_client)
app.router.add_post("/write", write)

if __name__ == "__main__":
    web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]) if sys.argv[1:] else 8080, handler_cancellation=True)
