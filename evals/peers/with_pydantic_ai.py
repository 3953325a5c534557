"""Agents under `asyncio.gather`, on aiohttp."""

import asyncio

import harness as h

# isort: split
from openai import DefaultAioHttpClient
from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

model = OpenAIChatModel("mock", provider=OpenAIProvider(base_url=h.URL, http_client=DefaultAioHttpClient()))
plain, support = Agent(model, name="plain"), Agent(model, name="support", tools=[h.look_up, h.refund])


async def ask(*lines):
    return (await plain.run("\n".join(lines))).output


async def profile(material, samples):
    return await ask("What varies?", *await asyncio.gather(*(ask(material, h.BRIEF) for _ in range(samples))))


async def probe(samples):
    await ask("Which is better?", *await asyncio.gather(*(profile(one, samples) for one in h.CANDIDATES)))


h.measure(probe, lambda: support.run(h.TICKET))
