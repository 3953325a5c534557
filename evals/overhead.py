"""The CPU time of small runs, the worker's included, beside the last release's: `python evals/overhead.py`.

A loopback server answers at once. The two versions take turns of under a second, so a change in the machine's speed
affects both alike.
"""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from mock_provider import running
from processes import LAST_RELEASE, compile_troth, environment_of

ROWS = 10_000
# The seconds of each version's turn. They must end at about the same time, or the machine's speed counts for one alone.
BATCH_TURNS, WARM_TURNS = (0.25, 0.7), (0.35, 0.7)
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
    for _ in range(2000):
        await run(document, input)
    print((cpu() - began) / 2)

async def main():
    async with troth.Client(journals="journals") as client:
        await each(client.run)

asyncio.run(main())
"""


def in_turns(arguments, folder, environments, turns):
    """For each environment, the command's CPU seconds, its children's included, and what it printed."""
    processes, found = [], {}
    try:
        for side, environment in enumerate(environments):
            own = shutil.copytree(folder / "given", tempfile.mkdtemp(dir=folder), dirs_exist_ok=True)
            with open(folder / f"{side}.log", "w") as log:
                command = [sys.executable, *arguments]
                process = subprocess.Popen(command, cwd=own, env=environment, stdout=subprocess.PIPE, stderr=log)
            os.kill(process.pid, signal.SIGSTOP)
            processes.append(process)
        while unfinished := [(side, one) for side, one in enumerate(processes) if side not in found]:
            for side, process in unfinished:
                os.kill(process.pid, signal.SIGCONT)
                time.sleep(turns[side])
                os.kill(process.pid, signal.SIGSTOP)
                ended, status, usage = os.wait4(process.pid, os.WNOHANG)
                if ended:
                    assert status == 0, (folder / f"{side}.log").read_text()
                    found[side] = usage.ru_utime + usage.ru_stime, process.stdout.read()
    finally:
        for process in processes:
            process.kill()
    return [found[side] for side in sorted(found)]


def show(job, now, then):
    print(f"| {job} | {now:.2f} ms | {then:.2f} ms | {now / then:.2f} |", flush=True)


def main():
    compile_troth()
    environments = None, environment_of(LAST_RELEASE)
    with tempfile.TemporaryDirectory() as temporary, running() as port:
        folder = Path(temporary)
        (given := folder / "given").mkdir()
        seat = {"provider": "openai", "model": "mock", "base_url": f"http://127.0.0.1:{port}/v1"}
        for name, document in (DOCUMENTS | {"troth": {"seats": {"default": seat}}}).items():
            (given / f"{name}.yaml").write_text(json.dumps(document))
        (given / "rows.csv").write_text("task_brief\n" + "".join(f"Task number {n}\n" for n in range(ROWS)))
        print(f"| Job | CPU | At {LAST_RELEASE} | Ratio |\n|---|--:|--:|--:|")
        for kind, (of_batch, document, input) in JOBS.items():
            batch = in_turns(
                ["-m", "troth", "batch", of_batch, "rows.csv", "--out", "out.jsonl"], folder, environments, BATCH_TURNS
            )
            show(f"A row of `troth batch`{kind}", *(seconds * 1000 / ROWS for seconds, _ in batch))
            warm = in_turns(["-c", WARM, document, json.dumps(input)], folder, environments, WARM_TURNS)
            show(f"A warm `Client.run`{kind}", *(float(printed) for _, printed in warm))


if __name__ == "__main__":
    main()
