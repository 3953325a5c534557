"""Run the comparator from Python, with a function in place of pool-admit."""

import json
from pathlib import Path

import troth


def opponent_first(request):
    """Hold unchecked sides, and spend the budget on the opponent's own statements before the rest."""
    records = {record["occurrence_id"]: record for record in request.input["assertions"]}
    held, ready = [], []
    for pair in request.input["pairs"]:
        both = records[pair["a"]], records[pair["b"]]
        if all(record.get("side_checked", True) for record in both):
            ready.append((sum(record["side"] != "opponent" for record in both), pair["pair_id"]))
        else:
            held.append(pair["pair_id"])
    admitted = [pair_id for _, pair_id in sorted(ready)[: request.input["judgment_budget"]]]
    return {"admitted": admitted, "held": held}  # The census counts any other pair as declined.


if __name__ == "__main__":
    matter = json.loads(Path("input.json").read_text(encoding="utf-8"))
    run = troth.run("assertion-pool-comparator", matter | {"admit": "ours"}, seats={"ours": opponent_first})
    for finding in run.result["findings"]:
        print(finding["rationale"], end="\n\n")
    print(json.dumps(run.result["census"]))
