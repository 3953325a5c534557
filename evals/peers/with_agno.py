"""Agents under `asyncio.gather`, on aiohttp, with no database and no telemetry."""

import asyncio

import harness as h

# isort: split
from agno.agent import Agent
from agno.models.openai import OpenAIChat
from openai import AsyncOpenAI, DefaultAioHttpClient

model = OpenAIChat(id="mock", async_client=AsyncOpenAI(base_url=h.URL, http_client=DefaultAioHttpClient()))
plain, support = Agent(model=model, telemetry=False), Agent(model=model, telemetry=False, tools=[h.look_up, h.refund])


async def ask(*lines):
    return (await plain.arun("\n".join(lines))).content


async def profile(material, samples):
    return await ask("What varies?", *await asyncio.gather(*(ask(material, h.BRIEF) for _ in range(samples))))


async def probe(samples):
    await ask("Which is better?", *await asyncio.gather(*(profile(one, samples) for one in h.CANDIDATES)))


h.measure(probe, lambda: support.arun(h.TICKET))
