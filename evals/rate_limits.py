"""A batch against a server that allows 12 requests a second: `python evals/rate_limits.py [ROWS]`.

The server answers in 200 ms, refuses with 429 and no `Retry-After`, and counts in each of the usual ways. troth is told
nothing of the limit. The batches run at once, each against its own server.
"""

import json
import sys
import tempfile
import threading
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from kills import Provider
from loopback import Raw
from processes import TROTH, cost

RATE = 12
DOCUMENT = {"slots": {"worker": {}}, "loop": "return rlm(__compositeState.task_brief, null, { use: 'worker' })"}


def bucket(size):
    state = {"tokens": size, "at": time.monotonic()}

    def allows(now):
        tokens = min(size, state["tokens"] + (now - state["at"]) * RATE)
        state.update(tokens=tokens - (tokens >= 1), at=now)
        return tokens >= 1

    return allows


def window(start_of, *, counts_refusals=False):
    times = deque()

    def allows(now):
        while times and times[0] < start_of(now):
            times.popleft()
        if (allowed := len(times) < RATE) or counts_refusals:
            times.append(now)
        return allowed

    return allows


LIMITERS = {
    "A bucket of 12": lambda: bucket(RATE),
    "A bucket of 2": lambda: bucket(2),
    "Each second of the clock": lambda: window(int),
    "Any one second": lambda: window(lambda now: now - 1),
    "Any one second, refusals included": lambda: window(lambda now: now - 1, counts_refusals=True),
}


def measure(name, rows):
    allows, lock = LIMITERS[name](), threading.Lock()

    def answer(seen):
        with lock:
            allowed = allows(time.monotonic())
        return time.sleep(0.2) or "fine" if allowed else Raw({"error": {"message": "Too many requests"}}, 429)

    with tempfile.TemporaryDirectory() as scratch, Provider() as provider:
        provider.answer, folder = answer, Path(scratch)
        (folder / "troth.yaml").write_text(json.dumps({"seats": {"default": provider.seat()}}))
        (folder / "ask.yaml").write_text(json.dumps(DOCUMENT))
        (folder / "rows.csv").write_text("task_brief\n" + "".join(f"Task {n}\n" for n in range(rows)))
        wall = cost([TROTH, "batch", "ask.yaml", "rows.csv", "--out", "out.jsonl"], folder).wall
        least = (rows - RATE) / RATE + 0.2
        return f"| {name} | {rows:,} | {len(provider.seen) - rows:,} | {wall:.1f} s | {wall / least:.2f} |"


if __name__ == "__main__":
    size = int(sys.argv[1]) if sys.argv[1:] else 1000
    print("| The server counts | Rows `ok` | Refusals | Time | Against the least |\n|---|--:|--:|--:|--:|")
    with ThreadPoolExecutor(len(LIMITERS)) as pool:
        print("\n".join(pool.map(lambda name: measure(name, size), LIMITERS)))
