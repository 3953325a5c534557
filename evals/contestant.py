"""One side of speed.py: `contestant.py troth|aiohttp SAMPLES DELAY_MS REPEATS`, with MOCK_PORT set.

It does the job once with 7 samples, then REPEATS times with SAMPLES, and prints one JSON line: when the first
request arrived (`first`), the seconds that a later job took (`wall`), and its peak megabytes (`rss`).
"""

import asyncio
import json
import os
import resource
import sys
import time
from itertools import count

PORT = int(os.environ["MOCK_PORT"])
URL = f"http://127.0.0.1:{PORT}/v1"
BRIEF = "What is this prompt asking for?"
CANDIDATES = ["Sum up the report in brief. " * 32, "Sum up the report in three bullet points. " * 28]


def with_troth():
    import troth

    seats = {"default": {"provider": "openai", "model": "mock", "base_url": URL, "concurrency": 1000}}
    journals = count()

    async def job(samples):
        a, b = ({"task_brief": BRIEF, "material": material, "sample_size": samples} for material in CANDIDATES)
        given = {"dimension": "determinism", "candidate_a": a, "candidate_b": b}
        run = await troth.arun("contrastive-probe", given, seats=seats, journal=f"{os.getpid()}-{next(journals)}.jsonl")
        assert {clause.outcome for clause in run.clauses} == {"held"}

    return job


def with_aiohttp():
    """The floor: no contracts, validation, retries or journal."""
    import aiohttp

    session = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))

    async def ask(text):
        body = {"model": "mock", "messages": [{"role": "user", "content": text}]}
        async with session.post(f"{URL}/chat/completions", json=body) as response:
            return (await response.json())["choices"][0]["message"]["content"]

    async def probe(material, samples):
        answers = await asyncio.gather(*(ask(f"{material}\n\n{BRIEF}") for _ in range(samples)))
        return await ask("\n".join(["What varies?", *answers]))

    async def job(samples):
        await ask("\n".join(["Which is better?", *await asyncio.gather(*(probe(one, samples) for one in CANDIDATES))]))

    return job


async def main(name, samples, delay, repeats):
    job = {"troth": with_troth, "aiohttp": with_aiohttp}[name]()
    await job(7)
    from mock_provider import reset
    from processes import workers_megabytes

    first, began = reset(PORT, delay)["first"], time.perf_counter()
    for _ in range(repeats):
        await job(samples)
    wall = (time.perf_counter() - began) / repeats
    assert reset(PORT, 0)["calls"] == repeats * (2 * samples + 3)
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024 + workers_megabytes()
    print(json.dumps({"first": first, "wall": wall, "rss": megabytes}), flush=True)
    os._exit(0)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], *map(int, sys.argv[2:])))
