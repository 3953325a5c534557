"""What ten times the work costs: `python evals/scaling.py [WORD]` runs the jobs whose names hold WORD.

Each job is a whole `troth` command, with its contracts and journal on, against instant scripted or loopback replies.
Start-up would flatter a ratio, so the cost of the same job at its smallest is also taken off both sides.
"""

import json
import sys
import tempfile
from pathlib import Path
from statistics import median

from mock_provider import running
from processes import TROTH, Cost, compile_troth, cost

ROUNDS = 5
LIBRARY = Path(__file__).parent.parent / "composites"
AGENT = Path(__file__).resolve().parent / "peers/support-agent.md"
REFUND = {"name": "refund", "input": {"order": "A-1", "amount": 8}}
NO_LIMIT = ["--limit", "calls=100000"]


def save(path, value):
    path.write_text(value if isinstance(value, str) else json.dumps(value))
    return str(path)


def wide(folder, calls):
    return ["run", "stochastic-probe", "--set", "task_brief=Go", "--set", f"sample_size={calls + 1}", *NO_LIMIT]


def in_sequence(folder, calls):
    document = {
        "slots": {"step": {}},
        "config": {"secret": {"default": "hidden"}},
        "invariants": [
            {"text": "All alike", "check": "identical(calls.step)"},
            {"text": "Kept", "hide": "secret from step"},
        ],
        "loop": f"for (let n = 0; n < {calls}; n++) await rlm('Go', null, {{ use: __compositeState.step }})",
    }
    return ["run", save(folder / "sequence.yaml", document), *NO_LIMIT]


def pool(folder, records):
    pairs = records // 25
    text = "The agreement between the parties was signed at the registered office on day {}, before two witnesses."
    given = [
        {"occurrence_id": f"o{n}", "claim_id": f"c{n}", "document_id": f"d{n}", "side": ("client", "opponent")[n % 2]}
        | {"text": text.format(n), "span": [0, 100]}
        for n in range(max(records, 2))
    ]
    flagged = {"pairs": [{"a": f"o{2 * n}", "b": f"o{2 * n + 1}"} for n in range(pairs)]}
    verdicts = [{"pair_id": f"p{n + 1}", "label": "contradiction", "confidence": 0.9} for n in range(pairs)]
    script = save(folder / "script.json", {"scanners": [flagged] * 3, "judge": [{"verdicts": verdicts}]})
    return ["run", "pool-comparator", "--input", save(folder / "pool.json", {"pool": given}), "--script", script]


def document(folder, clauses):
    items = "".join(
        f"- Field {n} is set to its own number, and stays so\n  - check: `state.f{n} === {n}`\n" for n in range(clauses)
    )
    loop = "".join(f"__compositeState.f{n} = {n};\n" for n in range(clauses))
    return ["run", save(folder / "long.md", f"### Ensures\n{items}\n### Delegation Loop\n```js\n{loop}```\n")]


def check(folder, documents):
    """Copies of the library's own, each changed so that no cache can serve it."""
    originals = [path.read_text() for path in sorted(LIBRARY.glob("*.md"))]
    (target := folder / f"documents-{documents}").mkdir()
    for n in range(documents):
        text = originals[n % len(originals)].replace("```javascript\n", f"```javascript\nconst copyNumber = {n};\n")
        save(target / f"copy-{n}.md", text)
    return ["check", "--strict", str(target)]


def batch(folder, rows):
    path = save(folder / "rows.csv", "task_brief\n" + "".join(f"Task number {n}\n" for n in range(rows)))
    return ["batch", "proposer-adversary", path, "--out", "out.jsonl", "--fresh"]


def turns(folder, count):
    script = {
        "agent": [{"$tools": [REFUND], "$repeat": count}, "Settled."],
        "refund": [{"$reply": "paid", "$repeat": count}],
    }
    return ["run", str(AGENT), "--set", "ticket=Go", "--script", save(folder / "script.json", script), *NO_LIMIT]


def tool_calls(folder, count):
    each = -(-count // 10)
    script = {
        "agent": [{"$tools": [REFUND] * each, "$repeat": 10}, "Settled."],
        "refund": [{"$reply": "paid", "$repeat": 10 * each}],
    }
    return ["run", str(AGENT), "--set", "ticket=Go", "--script", save(folder / "script.json", script), *NO_LIMIT]


def files(folder, count):
    paths = [save(folder / f"file-{n}.txt", f"Line {n} of a long letter.\n" * 10_000) for n in range(count)]
    return ["run", "agent", "--set", "task_brief=Go", "--set", "attach=@" + ",@".join(paths)]


JOBS = {
    "Calls at once": (wide, 1000),
    "Calls one after another": (in_sequence, 500),
    "Pool records, with a judged pair for every 25": (pool, 500),
    "Clauses and loop lines in one document": (document, 500),
    "Documents checked": (check, 100),
    "An agent's turns, each with a guarded tool call": (turns, 99),
    "Guarded tool calls, over ten turns": (tool_calls, 120),
    "Attached files of 250 kB": (files, 10),
    "Batch rows of two calls": (batch, 1000),
}


def median_costs(job, sizes, folder):
    """The sizes take turns, so that a change in the machine's speed falls on all of them."""
    commands = [[TROTH, *job(Path(tempfile.mkdtemp(dir=folder)), size)] for size in sizes]
    rounds = [[cost(command, folder) for command in commands] for _ in range(ROUNDS)]
    return [Cost(*map(median, zip(*costs, strict=True))) for costs in zip(*rounds, strict=True)]


def main(word=""):
    compile_troth()
    print("| Job | Sizes | CPU | Ratio | Without start-up | Wall time | Memory |\n|---|--:|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch, running() as port:
        folder = Path(scratch)
        seat = {"provider": "openai", "model": "mock", "base_url": f"http://127.0.0.1:{port}/v1"}
        save(folder / "troth.yaml", {"seats": {"default": seat}})
        for name, (job, size) in JOBS.items():
            if word in name:
                least, small, large = median_costs(job, (1, size, 10 * size), folder)
                cells = [name, f"{size:,} → {10 * size:,}", f"{small.cpu:.2f} → {large.cpu:.2f} s"]
                cells += (f"{(large.cpu - base) / (small.cpu - base):.1f}" for base in (0, least.cpu))
                cells += [f"{small.wall:.2f} → {large.wall:.2f} s", f"{small.megabytes:.0f} → {large.megabytes:.0f} MB"]
                print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
