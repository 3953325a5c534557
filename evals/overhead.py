"""The CPU time of small runs, the worker's included, beside the last release's: `python evals/overhead.py`.

A loopback server answers at once. Each figure is the best of two rounds, taken in turns.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from mock_provider import running
from processes import LAST_RELEASE, compile_troth, cost, environment_of

ROUNDS, ROWS = 2, 5000
THREE_CALLS = {
    "slots": {"worker": None},
    "ensures": [{"text": "It asks three times", "check": "calls.worker.length === 3"}],
    "loop": "for (const text of 'abc') await rlm(text, null, { use: __compositeState.worker }); return 'done'",
}
EXAM = """
    const { pupil, marker, task_brief, key } = __compositeState;
    const answer = await rlm(task_brief, null, { use: pupil });
    const advice = await rlm("Advise the pupil.", [{ answer, key }], { use: marker });
    return rlm(task_brief, [{ answer, advice }], { use: pupil });
"""
# A twin follows a loop as far as its last call to the pupil, which here is every step.
HIDING = {
    "slots": {"pupil": None, "marker": None},
    "config": {"task_brief": "string", "key": {"type": "string", "default": "neon"}},
    "invariants": [{"text": "The pupil never sees the key", "hide": "key from pupil"}],
    "loop": EXAM,
}
DOCUMENTS = {
    "three": THREE_CALLS,
    "checked": HIDING | {"ensures": [{"text": "The pupil is asked twice", "check": "calls.pupil.length === 2"}]},
    "bare": HIDING,
}
# For each job: the document of a batch, and that of a warm run with its input.
JOBS = {
    "": ("proposer-adversary", "three.yaml", {}),
    ", with `hide` and a check": ("checked.yaml", "checked.yaml", {"task_brief": "Go"}),
    ", with `hide` alone": ("bare.yaml", "bare.yaml", {"task_brief": "Go"}),
}
WARM = """
import asyncio, json, os, sys, time, troth

def cpu():
    workers = open(f"/proc/self/task/{os.getpid()}/children").read().split()
    return time.process_time() + sum(int(open(f"/proc/{pid}/schedstat").read().split()[0]) for pid in workers) / 1e9

async def each(run):
    document, input = sys.argv[1], json.loads(sys.argv[2])
    await run(document, input)
    began = cpu()
    for _ in range(500):
        await run(document, input)
    print((cpu() - began) * 2)

async def main():
    async with troth.Client(journals="journals") as client:
        await each(client.run)

asyncio.run(main())
"""


def one_round(environment, folder, of_batch, document, input):
    command = [sys.executable, "-c", WARM, document, json.dumps(input)]
    warm = subprocess.run(command, cwd=folder, env=environment, stdout=subprocess.PIPE, check=True)
    batch = [sys.executable, "-m", "troth", "batch", of_batch, "rows.csv", "--out", "out.jsonl"]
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
        for name, document in DOCUMENTS.items():
            Path(folder, f"{name}.yaml").write_text(json.dumps(document))
        Path(folder, "rows.csv").write_text("task_brief\n" + "".join(f"Task number {n}\n" for n in range(ROWS)))
        print(f"| Job | CPU | At {LAST_RELEASE} | Ratio |\n|---|--:|--:|--:|")
        for kind, job in JOBS.items():
            rounds = [[one_round(environment, folder, *job) for environment in environments] for _ in range(ROUNDS)]
            for at, name in enumerate(["A row of `troth batch`", "A warm `Client.run`"]):
                now, then = (min(found[side][at] for found in rounds) for side in (0, 1))
                print(f"| {name}{kind} | {now:.2f} ms | {then:.2f} ms | {now / then:.2f} |", flush=True)


if __name__ == "__main__":
    main()
