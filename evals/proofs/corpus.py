"""How do flow rules fare on loops in other styles than the library's? Exits 1 below the wanted figures.

A model wrote and labelled the loops in corpus/, without sight of the prover. Those that have no input are only proved.
Replies are scripted, so this measures the machinery and no model.
"""

import json
import statistics
import time
from collections import Counter
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml
from click.testing import CliRunner

import troth
from troth.cli import troth as command
from troth.linker.catalog import Catalog
from troth.loops.proofs.prover import prove
from troth.loops.proofs.subject import Subject

CORPUS = Path(__file__).parent / "corpus"
COLUMNS = ("loops", "proved", "held", "refused")
# The least share of each file's loops that must be proved.
WANTED = {"honest-a": 0.85, "honest-b": 0.8, "honest-c": 0.9}


def outcome(entry):
    parts = {key: entry[key] for key in ("slots", "config", "schemas", "templates", "loop") if key in entry}
    document = {"kind": "composite", "invariants": [{"text": "The rule", **entry["rule"]}], **parts}
    for name, content in (("loop", document), ("input", entry.get("input")), ("replies", entry.get("replies"))):
        Path(f"{name}.yaml").write_text(yaml.safe_dump(content, sort_keys=False))
    if "input" not in entry:
        return ["loops", "refused" if any(one.severity == "error" for one in troth.check("loop.yaml")) else "proved"]
    arguments = ["run", "loop.yaml", "--input", "input.yaml", "--script", "replies.yaml", "--json"]
    run = json.loads(CliRunner().invoke(command, arguments, catch_exceptions=False).stdout)
    if run["status"] == "ok":
        return ["loops", "proved", run["clauses"][0]["outcome"]]
    assert (run["diagnostics"][0]["code"], run["usage"]["calls"]) == ("E211", 0), (entry["name"], run["diagnostics"])
    return ["loops", "refused"]


def milliseconds_to_prove(composite):
    subject = Subject.of(composite, (rule for clause in composite.clauses for rule in clause.flow_rules))
    times = []
    for _ in range(9):
        start = time.process_time()
        prove.__wrapped__(subject)
        times.append(1000 * (time.process_time() - start))
    return statistics.median(times)


def main():
    counts = {}
    with TemporaryDirectory() as folder, chdir(folder):
        for file in sorted(CORPUS.glob("*.yaml")):
            counts[file.stem] = Counter(word for entry in yaml.safe_load(file.read_text()) for word in outcome(entry))
    print("| File | Loops | Proved | Run, and `held` | Refused |\n|---|--:|--:|--:|--:|")
    for name, tally in counts.items():
        print(f"| {name} | {' | '.join(str(tally[column]) for column in COLUMNS)} |")

    library = (troth.load(name) for name in Catalog([], []).names())
    ruled = [one for one in library if one.kind == "composite" and any(clause.flow_rules for clause in one.clauses)]
    times = {one.name: milliseconds_to_prove(one) for one in ruled}
    slowest = ", ".join(f"{name} {times[name]:.1f}" for name in sorted(times, key=times.get)[:-5:-1])
    print(f"\nMilliseconds to prove a library loop: median {statistics.median(times.values()):.1f}; slowest {slowest}")

    return all(
        tally["proved"] >= WANTED[name] * tally["loops"] if name in WANTED else tally["refused"] == tally["loops"]
        for name, tally in counts.items()
    )


if __name__ == "__main__":
    raise SystemExit(0 if main() else 1)
