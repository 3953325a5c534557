"""Every clause is checked, and every run writes a journal."""

import asyncio
import os
from functools import cache

import harness as h

import troth


async def look_up(request):
    return await h.look_up(**request.input)


async def refund(request):
    return await h.refund(**request.input)


SEATS = {
    "default": {"provider": "openai", "model": "mock", "base_url": h.URL, "concurrency": 1000},
    "orders": {"function": look_up, "concurrency": 1000},
    "payments": {"function": refund, "concurrency": 1000},
}
AGENT = os.path.join(os.path.dirname(os.path.abspath(__file__)), "support-agent.md")


@cache
def client():
    return asyncio.ensure_future(troth.Client(seats=SEATS, journals="journals").__aenter__())


async def run(name, given):
    done = await (await client()).run(name, given)
    assert {clause.outcome for clause in done.clauses} == {"held"}


async def probe(samples):
    a, b = ({"task_brief": h.BRIEF, "material": material, "sample_size": samples} for material in h.CANDIDATES)
    await run("contrastive-probe", {"dimension": "determinism", "candidate_a": a, "candidate_b": b})


h.measure(probe, lambda: run(AGENT, {"ticket": h.TICKET}))
