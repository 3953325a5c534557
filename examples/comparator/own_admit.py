"""Run the comparator from Python, with a function in place of pool-admit."""

import json
from pathlib import Path

import troth


def opponent_first(request):
    """Skip what is judged, hold unchecked sides, and spend the budget on the opponent's own statements first."""
    records = {record["occurrence_id"]: record for record in request.input["assertions"]}
    judged = {(pair["a"], pair["b"]) for pair in request.input["prior_pairs"]}
    held, ready = [], []
    for pair in (pair for pair in request.input["pairs"] if (pair["a"], pair["b"]) not in judged):
        both = records[pair["a"]], records[pair["b"]]
        if all(record.get("side_checked", True) for record in both):
            ready.append((sum(record["side"] != "opponent" for record in both), pair["pair_id"]))
        else:
            held.append(pair["pair_id"])
    admitted = [pair_id for _, pair_id in sorted(ready)[: request.input["judgment_budget"]]]
    return {"admitted": admitted, "held": held}  # Any other pair that is not judged stays in the backlog.


if __name__ == "__main__":
    matter = json.loads(Path("input.json").read_text(encoding="utf-8"))
    run = troth.run("assertion-pool-comparator", matter | {"admit": "ours"}, seats={"ours": opponent_first})
    for finding in run.result["findings"]:
        print(finding["rationale"], end="\n\n")
    print(json.dumps(run.result["census"]))
