"""The floor: no contracts, validation, retries or journal."""

import asyncio
import json
from functools import cache

import aiohttp
import harness as h

TOOLS = {"look_up": h.look_up, "refund": h.refund}


@cache
def session():
    return aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))


async def post(**body):
    async with session().post(f"{h.URL}/chat/completions", json={"model": "mock", **body}) as response:
        return (await response.json())["choices"][0]["message"]


async def ask(*lines):
    return (await post(messages=[{"role": "user", "content": "\n".join(lines)}]))["content"]


async def profile(material, samples):
    return await ask("What varies?", *await asyncio.gather(*(ask(material, h.BRIEF) for _ in range(samples))))


async def probe(samples):
    await ask("Which is better?", *await asyncio.gather(*(profile(one, samples) for one in h.CANDIDATES)))


async def agent():
    messages = [{"role": "user", "content": h.TICKET}]
    offered = [{"type": "function", "function": {"name": name}} for name in TOOLS]
    while (turn := await post(messages=messages, tools=offered)).get("tool_calls"):
        messages.append(turn)
        for call in turn["tool_calls"]:
            result = await TOOLS[call["function"]["name"]](**json.loads(call["function"]["arguments"]))
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": json.dumps(result)})


h.measure(probe, agent)
