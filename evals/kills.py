"""Kill real runs at seeded random points, resume them, and compare with runs that were left alone.

    python evals/kills.py [KILLS]

A loopback server answers by the prompt alone, so a run has one right result. This tests the machinery, not a model.
"""

import json
import random
import subprocess
import sys
import tempfile
import time
import zlib
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from loopback import Provider, fitting

TASK = {"task_brief": "Plan a picnic."}
PROBE = TASK | {"sample_size": 3}
RUNS = {
    "contrastive-probe": {"dimension": "clarity", "candidate_a": PROBE, "candidate_b": PROBE, "ranker": "fair-ranker"},
    "blind-review": TASK | {"materials": ["One.", "Two."], "tiers": [{"model": "default", "count": 3}]},
    "dialectic": TASK | {"thesis": "proposer-adversary"},
    "map-reduce": TASK | {"chunks": ["a", "a", "b"], "mapper": "ensemble-synthesizer"},
    "pipeline": TASK | {"stages": ["default", "worker-critic", "default"]},
    "refine": TASK,
    "oversight": TASK,
    "fan-out": {"delegates": ["default", "default", "dialectic"], "briefs": "The same brief."},
}


def answer(seen):
    time.sleep(random.uniform(0, 0.02))
    text = f"Reply {zlib.crc32(seen.prompt.encode())}"
    return fitting(seen.schema, text) if seen.schema else text


def troth(folder, *arguments):
    command = [sys.executable, "-m", "troth", *arguments]
    return subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)


def events(journal):
    return [json.loads(line) for line in journal.read_bytes().split(b"\n")[:-1]] if journal.exists() else []


def trial(folder, provider, name, journal, kill_after=None):
    """The outcome, the journal's size, and how many requests went beyond the replies that were not journalled."""
    process = troth(folder, "run", name, "--input", f"{name}.json", "--journal", journal, "--json")
    while kill_after and process.poll() is None:
        if journal.exists() and journal.stat().st_size >= kill_after:
            process.kill()
        time.sleep(0.001)
    output = process.communicate()[0]
    if kill_after is None:
        return json.loads(output), 0, False
    recorded = Counter(event["type"] for event in events(journal))
    time.sleep(0.05)  # For requests that were on their way.
    provider.seen.clear()
    output = troth(folder, "resume", journal, "--json").communicate()[0]
    return json.loads(output), len(provider.seen) + recorded["attempt_finished"], not recorded["run_finished"]


def measure(kills, seed=1):
    chance, tally, expected = random.Random(seed), Counter(), {}
    with tempfile.TemporaryDirectory() as scratch, Provider() as provider:
        folder, provider.answer = Path(scratch), answer
        (folder / "troth.yaml").write_text(json.dumps({"seats": {"default": provider.seat()}}))
        while tally["kills"] < kills:
            name, journal = list(RUNS)[tally["kills"] % len(RUNS)], folder / f"{tally['tries']}.jsonl"
            if name not in expected:
                (folder / f"{name}.json").write_text(json.dumps(RUNS[name]))
                whole = folder / f"{name}.jsonl"
                expected[name] = trial(folder, provider, name, whole)[0], whole.read_bytes()
                assert expected[name][0]["status"] == "ok", expected[name][0]["diagnostics"]
            right, data = expected[name]
            point = chance.randrange(data.index(b'"call_queued"'), data.rindex(b'"attempt_finished"'))
            outcome, bought, unfinished = trial(folder, provider, name, journal, point)
            tally["tries"] += 1
            if unfinished:
                tally["kills"] += 1
                tally["same outcome"] += all(
                    outcome[key] == right[key] for key in ("status", "result", "state", "clauses")
                )
                tally["bought twice"] += bought - right["usage"]["calls"]
    return tally


if __name__ == "__main__":
    found = measure(int(sys.argv[1]) if len(sys.argv) > 1 else 200)
    print(", ".join(f"{name}: {found[name]}" for name in ("kills", "same outcome", "bought twice")))
    raise SystemExit(found["same outcome"] != found["kills"] or found["bought twice"] != 0)
