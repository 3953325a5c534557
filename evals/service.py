"""One client serves many runs, with cancellations, failing seats, endless loops and killed workers mixed in.

    python evals/service.py [RUNS]

Replies come from a loopback server and from functions, so this tests the machinery and no model. Linux only.
Exits 1 unless every run ends as it should, and memory, threads and open files stay flat after the first tenth.
"""

import asyncio
import gc
import os
import random
import re
import signal
import sys
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path

from mock_provider import running

import troth

AT_ONCE = 200
MOST_GROWTH = 1.1
SPINNER = "name: spinner\nkind: composite\nloop: while (true) {}\n"


async def shout(request):
    await asyncio.sleep(random.uniform(0, 0.02))
    return request.brief.upper()


def threaded(request):
    return request.brief[::-1]


async def down(request):
    raise ConnectionError("the seat is down")


async def never(request):
    await asyncio.sleep(3600)


async def outcome(handle):
    try:
        return await handle
    except troth.TrothError as fault:
        return fault.run


async def plain(client, task):
    run = await outcome(client.start("pipeline", {"task_brief": task}, bind={"stages": ["shout"]}))
    return run.result == task.upper()


async def streamed(client, task):
    handle = client.start("fan-out", {"task_brief": task}, bind={"delegates": ["shout", "threaded", "default"]})
    types = Counter([event.type async for event in handle])
    run = await outcome(handle)
    return run.status == "ok" and run.result[:2] == [task.upper(), task[::-1]] and types["call_delivered"] == 3


async def nested(client, task):
    candidate = {"task_brief": task, "sample_size": 2}
    given = {"dimension": "clarity", "candidate_a": candidate, "candidate_b": candidate}
    run = await outcome(client.start("contrastive-probe", given))
    return run.status == "ok" and run.usage.calls == 7 and all(one.outcome != "broken" for one in run.clauses)


async def falls_back(client, task):
    run = await outcome(client.start("fallback-chain", {"task_brief": task}, bind={"chain": ["down", "shout"]}))
    return run.status == "ok" and task.upper() in run.result["output"]


async def fails(client, task):
    run = await outcome(client.start("pipeline", {"task_brief": task}, bind={"stages": ["shout", "down"]}))
    return run.status == "failed" and run.diagnostics[0].code == "E401"


async def cancelled(client, task):
    handle = client.start("pipeline", {"task_brief": task}, bind={"stages": ["default", "never"]})
    await asyncio.sleep(random.choice([0, random.uniform(0, 1)]))
    handle.cancel()
    return (await outcome(handle)).status == "cancelled"


async def refused(client, task):
    run = await outcome(client.start("pipeline", {"task_brief": task, "stages": ["shout"]}))
    return run.status == "invalid" and run.diagnostics[0].code == "E210"


async def spins(client, task):
    run = await outcome(client.start("spinner"))
    return run.status == "failed" and run.diagnostics[0].code == "E405"


MIX = {plain: 300, streamed: 200, nested: 100, falls_back: 100, fails: 100, cancelled: 150, refused: 48, spins: 2}


def workers():
    children = Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()
    return [int(pid) for pid in children if b"troth.sandbox" in Path(f"/proc/{pid}/cmdline").read_bytes()]


def megabytes(pid):
    return int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def resources():
    gc.collect()
    return {
        "memory": round(megabytes(os.getpid())),
        "largest worker": round(max(map(megabytes, workers()), default=0)),
        "threads": threading.active_count(),
        "open files": len(os.listdir("/proc/self/fd")),
        "tasks": len(asyncio.all_tasks()),
    }


async def serve_some(client, numbers, right, wrong):
    """Workers are killed only early on, with every place taken, so that later samples would show a leak in one."""
    chance, waiting = random.Random(numbers.start), iter(numbers)

    async def caller():
        for number in waiting:
            if number % 250 == 249 and number < len(numbers):
                for pid in workers():
                    os.kill(pid, signal.SIGKILL)
            [kind] = chance.choices(list(MIX), MIX.values())
            # An endless loop has its neighbours rebuilt, which is a worker's busiest moment.
            kind = spins if number in (AT_ONCE // 2, AT_ONCE * 3 // 2, AT_ONCE * 5 // 2) else kind
            (right if await kind(client, f"task number {number}") else wrong)[kind.__name__] += 1

    await asyncio.gather(*(caller() for _ in range(AT_ONCE)))


async def main(runs):
    right, wrong, samples, began = Counter(), Counter(), [], time.monotonic()
    with tempfile.TemporaryDirectory() as folder, running() as port:
        Path(folder, "composites").mkdir()
        Path(folder, "composites/spinner.yaml").write_text(SPINNER)
        seats = {seat.__name__: {"function": seat, "concurrency": AT_ONCE} for seat in (shout, threaded, down, never)}
        seats["default"] = {"provider": "openai", "model": "mock", "base_url": f"http://127.0.0.1:{port}/v1"}
        options = {"seats": seats, "journals": Path(folder, "runs"), "limits": {"step_seconds": 0.5}}
        async with troth.Client(folder, **options) as client:
            for first in range(0, runs, runs // 10):
                await serve_some(client, range(first, first + runs // 10), right, wrong)
                samples.append(resources())
                print(f"{first + runs // 10:>6} runs  {samples[-1]}", flush=True)
    print(f"right: {dict(right)}\nwrong: {dict(wrong)}\nin {time.monotonic() - began:.0f} s")
    # The first sample finds a new worker, which then keeps the memory of its busiest moment.
    baseline = samples[0] | {"largest worker": max(sample["largest worker"] for sample in samples[:5])}
    grown = [name for name, first in baseline.items() if samples[-1][name] > first * MOST_GROWTH + 5]
    print(f"grown: {grown}")
    return not wrong and not grown


if __name__ == "__main__":
    raise SystemExit(0 if asyncio.run(main(int(sys.argv[1]) if sys.argv[1:] else 10_000)) else 1)
