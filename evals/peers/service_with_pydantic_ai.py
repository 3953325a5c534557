"""The service of examples/service."""

import asyncio
import json
import sys
from typing import Literal

from aiohttp import web
from pydantic import BaseModel
from pydantic_ai import Agent, AgentRunError, RunUsage, UsageLimits


class Critique(BaseModel):
    reasoning: str
    suggestions: list[str]
    verdict: Literal["accept", "reject"]


class Draft(BaseModel):
    output: str
    accepted: bool


worker, critic = Agent("openai-chat:m", name="worker"), Agent("openai-chat:m", name="critic", output_type=Critique)


async def write(request):
    task, usage, feedback = await request.text(), RunUsage(), ""
    stream = web.StreamResponse(headers={"Content-Type": "text/event-stream", "Cache-Control": "no-store"})

    async def send(kind, data):
        await stream.write(f"event: {kind}\ndata: {json.dumps(data)}\n\n".encode())

    async def ask(agent, prompt):
        await send("call_queued", {"slot": agent.name})
        run = await agent.run(prompt, usage=usage, usage_limits=UsageLimits(request_limit=20))
        await send("call_delivered", {"slot": agent.name})
        return run.output

    await stream.prepare(request)
    try:
        async with asyncio.timeout(120):
            for _ in range(3):
                output = await ask(worker, task + feedback)
                critique = await ask(critic, f"Is this attempt correct?\nTask: {task}\nAttempt: {output}")
                if critique.verdict == "accept":
                    break
                feedback = f"\nYour last attempt: {output}\nIts critique: {critique.reasoning} {critique.suggestions}"
        await send("result", {"result": Draft(output=output, accepted=critique.verdict == "accept").model_dump()})
    except (AgentRunError, TimeoutError) as fault:
        await send("error", {"code": type(fault).__name__})
    return stream


app = web.Application()
app.router.add_post("/write", write)

if __name__ == "__main__":
    web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]) if sys.argv[1:] else 8080, handler_cancellation=True)
