"""The CPU time of small runs, the worker's included: `python evals/overhead.py [PYTHON ...]`.

Each PYTHON has another version of troth, to be measured in turns with this one. A loopback server answers at once.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from mock_provider import running
from processes import compile_troth, cost

ROUNDS, ROWS = 3, 10_000
ONE_CALL = {
    "slots": {"worker": None},
    "ensures": [{"text": "It asks once", "check": "calls.worker.length === 1"}],
    "loop": "return rlm('Go', null, { use: __compositeState.worker })",
}
WARM = """
import asyncio, os, time, troth

def cpu():
    workers = open(f"/proc/self/task/{os.getpid()}/children").read().split()
    return time.process_time() + sum(int(open(f"/proc/{pid}/schedstat").read().split()[0]) for pid in workers) / 1e9

async def each(run):
    await run("one.yaml")
    began = cpu()
    for _ in range(500):
        await run("one.yaml")
    print((cpu() - began) * 2)

async def main():
    await each(troth.arun)
    if hasattr(troth, "Client"):
        async with troth.Client() as client:
            await each(client.run)

asyncio.run(main())
"""


def one_round(python, folder):
    warm = subprocess.run([python, "-c", WARM], cwd=folder, stdout=subprocess.PIPE, check=True).stdout.split()
    batch = [python, "-m", "troth", "batch", "proposer-adversary", "rows.csv", "--out", "out.jsonl", "--fresh"]
    return cost(batch, folder).cpu, *map(float, warm)


def main(others):
    compile_troth()
    with tempfile.TemporaryDirectory() as folder, running() as port:
        seat = {"provider": "openai", "model": "mock", "base_url": f"http://127.0.0.1:{port}/v1"}
        Path(folder, "troth.yaml").write_text(json.dumps({"seats": {"default": seat}}))
        Path(folder, "one.yaml").write_text(json.dumps(ONE_CALL))
        Path(folder, "rows.csv").write_text("task_brief\n" + "".join(f"Task number {n}\n" for n in range(ROWS)))
        rounds = [{python: one_round(python, folder) for python in (sys.executable, *others)} for _ in range(ROUNDS)]
    print(f"| | {ROWS:,} rows of two calls | One call, by `arun` | One call, by a `Client` |\n|---|--:|--:|--:|")
    for python in rounds[0]:
        rows, *warm = map(min, zip(*(found[python] for found in rounds), strict=True))
        print(f"| {python} | {rows:.0f} s |", " | ".join(f"{one:.1f} ms" for one in warm), "|")


if __name__ == "__main__":
    main(sys.argv[1:])
