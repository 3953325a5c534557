"""Build rows for stages.eval.yaml from labelled pairs.

    python evals/comparator/pools.py PAIRS.jsonl [PAIRS_A_POOL] > pools.jsonl

Each line of PAIRS has an `id`, a `clause`, a `statement` about it, and a `label`. A clause becomes the opponent's
assertion, and its statement the client's. Only the pairs labelled `contradiction` are expected. Other pairs are not
labelled, so each assertion is told apart by its own agreement, and a conflict between two agreements counts as wrong.
"""

import json
import random
import sys
from pathlib import Path


def pools(pairs, size):
    chance = random.Random(1)
    pairs = chance.sample(pairs, len(pairs))
    for start in range(0, len(pairs), size):
        some = pairs[start : start + size]
        # The order and the ids say nothing about which two belong together.
        ids = iter(f"o{number}" for number in chance.sample(range(100, 100 + 2 * len(some)), 2 * len(some)))
        pool, expected = [], []
        for number, pair in enumerate(some, start + 1):
            both = [
                assertion(next(ids), number, side, pair[key])
                for side, key in (("opponent", "clause"), ("client", "statement"))
            ]
            pool += both
            if pair["label"] == "contradiction":
                expected.append(sorted(one["occurrence_id"] for one in both))
        yield {
            "pool": sorted(pool, key=lambda one: one["occurrence_id"]),
            "expected": expected,
            "from": [one["id"] for one in some],
        }


def assertion(id, agreement, side, text):
    about = {"document_id": f"{side}-{agreement}", "subject": f"agreement {agreement}"}
    return {"occurrence_id": id, "claim_id": id, "side": side, "text": text, "span": [0, len(text)]} | about


if __name__ == "__main__":
    lines = Path(sys.argv[1]).read_text(encoding="utf-8-sig").split("\n")
    for row in pools([json.loads(line) for line in lines if line.strip()], int(sys.argv[2]) if sys.argv[2:] else 12):
        print(json.dumps(row))
