"""How much of a growing list is read from a provider's cache, when each request comes from a new client.

    python evals/cache_hits.py

The provider is a loopback imitation of the documented rules, with every request inside the cache's lifetime. No real
provider is asked.
"""

import json
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from loopback import Provider, Raw, chat

import troth

LOOP = "return rlm('Scan.', Array.from({ length: __compositeState.count }, (_, n) => ({ n })), { use: 'default' })"
# The key of a mark, the most marks in a request, and the blocks that each one checks.
RULES = {
    "anthropic/claude-sonnet-5": ("cache_control", 4, 20),
    "gpt-5.6-sol": ("prompt_cache_breakpoint", 80, 1),
}
# Either caches 1,024 tokens or more, which is about this many assertions.
FEWEST_RECORDS = 12
GROWTH = {
    "70, then 100": [70, 100],
    "from 70, 30 more each time": range(70, 1000, 30),
    "from 1,000, 100 more each time": range(1000, 3001, 100),
    "from 167 to 5,010, 167 more each time": range(167, 5011, 167),
    "doubling from 100": [100, 200, 400, 800],
}


class Cache:
    """It counts a record as one token. Only a request's last four marks write an entry."""

    def __init__(self, model):
        self.key, self.most, self.checked = RULES[model]
        self.entries = set()

    def __call__(self, seen):
        blocks = seen.body["messages"][0]["content"]
        marks = [at for at, block in enumerate(blocks, 1) if self.key in block]
        assert len(marks) <= self.most
        texts = [block["text"] for block in blocks]
        ends = (end for mark in marks for end in range(mark, max(mark - self.checked, 0), -1))
        hit = max((end for end in ends if hash(tuple(texts[:end])) in self.entries), default=0)
        self.entries |= {hash(tuple(texts[:mark])) for mark in marks[-4:] if mark >= FEWEST_RECORDS}
        return Raw(chat("fine", usage={"prompt_tokens": len(blocks), "prompt_tokens_details": {"cached_tokens": hit}}))


def hit_rate(provider, model, counts):
    """Of the records that an earlier request had sent, the share that was read from the cache."""
    provider.answer, seats = (
        Cache(model),
        {"default": provider.seat("openrouter" if "/" in model else "openai", model, cache="5m")},
    )
    with tempfile.TemporaryDirectory() as scratch:
        (path := Path(scratch, "scan.yaml")).write_text(json.dumps({"config": {"count": "integer"}, "loop": LOOP}))
        hits = [troth.run(path, {"count": count}, seats=seats).usage.cached_tokens for count in counts]
    return sum(hits) / sum(counts[:-1])


if __name__ == "__main__":
    with Provider() as server:
        for name, counts in GROWTH.items():
            print(name, *(f"{model} {hit_rate(server, model, counts):.0%}" for model in RULES), sep=" | ")
