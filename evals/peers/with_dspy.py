"""Caches and history are off, the cap of 100 connections is lifted, and tools are called natively."""

import asyncio

import harness as h

# isort: split
import dspy
from dspy.clients.engines import AsyncLM15Engine

dspy.configure_cache(enable_disk_cache=False, enable_memory_cache=False)
config = dspy.lm15.RouterConfig(
    api_keys={"openai-chat": "mock"}, base_urls={"openai-chat": h.URL}, max_connections=1000
)


class WithTools(dspy.LM):
    supports_function_calling = True  # It cannot know that of a mock.


lm = WithTools("openai-chat:mock", engine=None, async_engine=AsyncLM15Engine(config), cache=False)
dspy.configure(lm=lm, disable_history=True, max_trace_size=0)

sample = dspy.Predict("task_brief, material -> answer")
analyst = dspy.Predict("responses: list[str] -> answer")
ranker = dspy.Predict("profile_a, profile_b -> answer")
support = dspy.ReAct("ticket -> answer", tools=[h.look_up, h.refund])


async def profile(material, samples):
    runs = await asyncio.gather(*(sample.acall(task_brief=h.BRIEF, material=material) for _ in range(samples)))
    return (await analyst.acall(responses=[run.answer for run in runs])).answer


async def probe(samples):
    a, b = await asyncio.gather(*(profile(one, samples) for one in h.CANDIDATES))
    await ranker.acall(profile_a=a, profile_b=b)


async def agent():
    with dspy.context(adapter=dspy.ChatAdapter(use_native_function_calling=True)):
        await support.acall(ticket=h.TICKET)


h.measure(probe, agent)
