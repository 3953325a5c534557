"""Is any random loop both proved and leaking? Usage: differential.py [LOOPS [FIRST_SEED]]. Exits 1 if one is.

Each loop runs in the real sandbox with several values of its secret. Replies, failures and their order vary between
trials and are fixed within one. It leaks if, in some trial, one run's requests are no prefix of another's.
"""

import asyncio
import itertools
import json
import sys
from collections import Counter, defaultdict
from dataclasses import dataclass
from random import Random
from zlib import crc32

from grammar import Writer

from troth.documents.parse import parse_document
from troth.ir.asks import Delivery
from troth.ir.errors import TrothError
from troth.ir.source import Source
from troth.ir.texts import Texts
from troth.loops.proofs.prover import prove
from troth.loops.proofs.subject import Subject
from troth.loops.scopes import may_share_realm
from troth.sandbox.client import Sandbox
from troth.sandbox.loop import Loop
from troth.sandbox.pool import shared_pool

TRIALS, MOST_CALLS = 2, 60
TEXTS = ["a", "", "b", "ab", '{"a":1}', "1", "(", "length", "__proto__"]
VALUES = ["a", "", 0, 2, True, ["a"], {"a": "b"}, "ba", [], {"toString": 1}]
INPUT = {"one": "one", "two": "two", "q": "ab", "qs": ["a", "b", "a"], "item": {"b": "a"}}
CONFIG = {"q": "string", "qs": "string[]", "item": "object"}
FROM_REPLY = 'let k = await rlm("secret", null, { use: %s }); const s = "" + JSON.stringify(k).slice(1, -1);'


@dataclass(frozen=True)
class Setting:
    """A rule, and how a loop comes by the secret."""

    rule: dict
    source: str
    lane: str = "undefined"


SETTINGS = [
    Setting({"hide": "k, s, item.a from one"}, "const { k, s } = __compositeState;"),
    Setting({"isolate": "k, s, item.a from one"}, "const { k, s } = __compositeState;"),
    Setting({"hide": "two[x] from one"}, FROM_REPLY % 'two, lane: "x"'),
    Setting({"hide": "two.a from one"}, 'const k = (await rlm("field", null, { use: two })).a, s = "" + !k;'),
    Setting({"independent": "one"}, FROM_REPLY % 'one, lane: "x"', '"y"'),
    Setting({"independent": "one"}, FROM_REPLY % 'one, lane: "x"'),
]


def composite_of(setting, loop):
    config = CONFIG | {"k": {"type": "any", "optional": True}, "s": {"type": "string", "optional": False}}
    document = {"kind": "composite", "name": "random", "slots": {"one": {}, "two": {}}, "config": config}
    document |= {"templates": {"show": "{{ x }}"}, "invariants": [{"text": "The rule", **setting.rule}], "loop": loop}
    return parse_document(Source("random.yaml", json.dumps(document))).document


def secret_input(setting, value, text):
    if "__compositeState" not in setting.source:
        return INPUT | {"k": "a", "s": "a"}
    return INPUT | {"s": text} | ({} if value is None else {"k": value, "item": {"a": value, "b": "a"}})


async def requests_to_one(sandbox, composite, setting, trial, value, text):
    """By lane, if the rule is about lanes."""
    loop, pending, sent = (
        Loop(sandbox, composite, Texts(), "", may_share_realm(composite.loop.text)),
        [],
        defaultdict(list),
    )

    def answer(ask):
        brief, name = ask.body.content().brief, ask.lane if "independent" in setting.rule else None
        if brief in ("secret", "field"):
            return 0, Delivery(ask.ordinal, value if brief == "secret" else {"a": value})
        if ask.slot == "one":
            sent[name].append(ask.body.json.text)
        # Under `isolate` a reply may repeat its request. Otherwise it belongs to the place that asks.
        echo = ask.slot == "two" and "isolate" in setting.rule
        place = f"{name} {len(sent[name])}" if ask.slot == "one" else brief.split()[0]
        luck = crc32(f"{trial} {place}".encode())
        failed = (luck >> 8) % 7 == 0
        reply = brief if echo else TEXTS[luck % 4]
        return luck >> 16, Delivery(ask.ordinal, None if failed else reply, "down" if failed else None)

    try:
        step = await loop.start(secret_input(setting, value, text), ["one", "two"])
        for _ in range(MOST_CALLS):
            if step.failure or step.result is not None:
                break
            pending += map(answer, step.requests)
            if not pending:
                break
            pending.sort(key=lambda one: (one[0], one[1].ordinal))
            step = await loop.deliver(pending.pop(0)[1])
    except TrothError:
        pass  # It went past a limit, which ends a run.
    finally:
        loop.close()
    return sent


async def leaks(sandbox, composite, setting, random):
    for trial in (random.random() for _ in range(TRIALS)):
        values = ["a", *random.sample([None, *VALUES[1:]], 4)]
        secrets = zip(values, ["a", *random.sample(TEXTS[1:], 4)], strict=True)
        runs = [await requests_to_one(sandbox, composite, setting, trial, *secret) for secret in secrets]
        for one, other in itertools.combinations(runs, 2):
            if any(a != b for lane in one for a, b in zip(one[lane], other[lane], strict=False)):
                return True
    return False


async def main(count=2000, first=0):
    tally = Counter()
    with shared_pool() as pool:
        sandbox = Sandbox(pool, 0.2, alone=True)
        for seed in range(first, first + count):
            random = Random(seed)
            setting = random.choice(SETTINGS)
            composite = composite_of(setting, Writer(random).loop(setting.source, setting.lane))
            proofs = prove(Subject.of(composite, composite.clauses[0].flow_rules)).values()
            assert not any("fault in troth" in step.text for proof in proofs for step in proof.steps), seed
            verdict = min((proof.verdict for proof in proofs), key=["possible leak", "unknown", "proved"].index)
            leaked = await leaks(sandbox, composite, setting, random)
            tally[verdict, leaked] += 1
            if leaked and verdict == "proved":
                print(f"Seed {seed} is proved, and leaks under {setting.rule}:\n{composite.loop.text}")
        sandbox.close()
    print("| Verdict | Loops | Seen to leak |\n|---|--:|--:|")
    for verdict in ("proved", "possible leak", "unknown"):
        print(f"| {verdict} | {tally[verdict, False] + tally[verdict, True]:,} | {tally[verdict, True]:,} |")
    # A grammar whose loops were never proved, or never leaked, would show nothing.
    return not tally["proved", True] and min(tally["proved", False], tally["possible leak", True]) >= count // 20


if __name__ == "__main__":
    raise SystemExit(0 if asyncio.run(main(*map(int, sys.argv[1:]))) else 1)
