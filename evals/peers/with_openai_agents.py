"""Runners under `asyncio.gather`, on aiohttp, with tracing off."""

import asyncio

import harness as h

# isort: split
from agents import Agent, OpenAIChatCompletionsModel, Runner, function_tool, set_tracing_disabled
from openai import AsyncOpenAI, DefaultAioHttpClient

set_tracing_disabled(True)
model = OpenAIChatCompletionsModel("mock", AsyncOpenAI(base_url=h.URL, http_client=DefaultAioHttpClient()))
plain = Agent("plain", model=model)
support = Agent("support", model=model, tools=[function_tool(h.look_up), function_tool(h.refund)])


async def ask(*lines):
    return (await Runner.run(plain, "\n".join(lines))).final_output


async def profile(material, samples):
    return await ask("What varies?", *await asyncio.gather(*(ask(material, h.BRIEF) for _ in range(samples))))


async def probe(samples):
    await ask("Which is better?", *await asyncio.gather(*(profile(one, samples) for one in h.CANDIDATES)))


h.measure(probe, lambda: Runner.run(support, h.TICKET))
