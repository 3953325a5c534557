"""Seats that answer from the rows' labels. They test the machinery, not a model."""

import json
from pathlib import Path

LABELS = {
    (pair["a"], pair["b"]): pair["label"]
    for path in Path(__file__).parent.glob("*.jsonl")
    for line in path.read_text(encoding="utf-8").splitlines()
    for pair in json.loads(line)["expected"]
}


def scan(request):
    ids = {record["occurrence_id"] for record in request.records}
    return {"pairs": [{"a": a, "b": b} for a, b in LABELS if a in ids and b in ids]}


def judge(request):
    def verdict(pair):
        label = LABELS[pair["a"]["occurrence_id"], pair["b"]["occurrence_id"]]
        return {"pair_id": pair["pair_id"], "label": label, "confidence": 0.9}

    return {"verdicts": [verdict(pair) for pair in request.records]}
