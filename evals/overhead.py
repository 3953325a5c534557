"""The CPU time of small runs, the worker's included, beside the last release's: `python evals/overhead.py`.

A loopback server answers at once. Each figure is the best of three rounds, taken in turns.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from mock_provider import running
from processes import LAST_RELEASE, compile_troth, cost, environment_of

ROUNDS, ROWS = 3, 5000
THREE_CALLS = {
    "slots": {"worker": None},
    "ensures": [{"text": "It asks three times", "check": "calls.worker.length === 3"}],
    "loop": "for (const text of 'abc') await rlm(text, null, { use: __compositeState.worker }); return 'done'",
}
WARM = """
import asyncio, os, time, troth

def cpu():
    workers = open(f"/proc/self/task/{os.getpid()}/children").read().split()
    return time.process_time() + sum(int(open(f"/proc/{pid}/schedstat").read().split()[0]) for pid in workers) / 1e9

async def each(run):
    await run("three.yaml")
    began = cpu()
    for _ in range(500):
        await run("three.yaml")
    print((cpu() - began) * 2)

async def main():
    async with troth.Client(journals="journals") as client:
        await each(client.run)

asyncio.run(main())
"""


def one_round(environment, folder):
    warm = subprocess.run([sys.executable, "-c", WARM], cwd=folder, env=environment, stdout=subprocess.PIPE, check=True)
    batch = [sys.executable, "-m", "troth", "batch", "proposer-adversary", "rows.csv", "--out", "out.jsonl"]
    each_row = cost(batch, folder, environment).cpu * 1000 / ROWS
    shutil.rmtree(Path(folder, "out.jsonl.state"))
    Path(folder, "out.jsonl").unlink()
    return each_row, float(warm.stdout)


def main():
    compile_troth()
    environments = None, environment_of(LAST_RELEASE)
    with tempfile.TemporaryDirectory() as folder, running() as port:
        seat = {"provider": "openai", "model": "mock", "base_url": f"http://127.0.0.1:{port}/v1"}
        Path(folder, "troth.yaml").write_text(json.dumps({"seats": {"default": seat}}))
        Path(folder, "three.yaml").write_text(json.dumps(THREE_CALLS))
        Path(folder, "rows.csv").write_text("task_brief\n" + "".join(f"Task number {n}\n" for n in range(ROWS)))
        rounds = [[one_round(environment, folder) for environment in environments] for _ in range(ROUNDS)]
    print(f"| Job | CPU | At {LAST_RELEASE} | Ratio |\n|---|--:|--:|--:|")
    for at, job in enumerate(["A row of `troth batch`", "A warm `Client.run`"]):
        now, then = (min(found[side][at] for found in rounds) for side in (0, 1))
        print(f"| {job} | {now:.1f} ms | {then:.1f} ms | {now / then:.2f} |")


if __name__ == "__main__":
    main()
