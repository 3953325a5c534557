"""Is any random loop both proved and leaking? Usage: differential.py [LOOPS [FIRST_SEED]]. Exits 1 if one is.

The loops call children, fail, and run in lanes; their documents have guards, approvers and `accept`. Each is run as in
trials.py, with no twin. One that is proved is also run with its twins, which must accuse none.
"""

import asyncio
import json
import os
import sys
from collections import Counter
from contextlib import nullcontext
from multiprocessing import Pool
from random import Random
from typing import NamedTuple

from grammar import CHECKS, CHILDREN, DEFINITIONS, Writer
from trials import laboratory, proving_anything, without_twins

from troth.documents.parse import parse_document
from troth.ir.source import Source
from troth.loops.proofs.prover import prove
from troth.loops.proofs.subject import Bound, Subject

TRIALS = 2
PUBLIC = {"q": "ab", "qs": ["a", "b", "a"], "item": {"b": "a"}, "rows": [{"b": "a"}, {"b": "b"}], "k": "a", "s": "a"}
CONFIG = {"q": "string", "qs": "string[]", "item": "object", "rows": "object[]", "s": "string"}
FROM_INPUT = "const { k, s } = __compositeState;"
FROM_REPLY = 'let k = await rlm("secret", null, { use: %s }); const s = "" + JSON.stringify(k).slice(1, -1);'
FROM_FIELD = 'const k = JSON.parse(await rlm("field", null, { use: two })).a, s = "" + !k;'
TYPED = {"type": "object", "properties": {"a": {"type": "string"}, "text": {}}, "required": ["a", "text"]}


class Setting(NamedTuple):
    """A rule, and how a loop comes by the secret."""

    rule: dict
    source: str
    lane: str = "undefined"
    schemas: dict = {}  # noqa: RUF012


SETTINGS = [
    Setting({"hide": "k, s, item.a, rows.a from one"}, FROM_INPUT),
    Setting({"hide": "k, s, item.a from one except hint"}, FROM_INPUT),
    Setting({"isolate": "k, s, item.a from one"}, FROM_INPUT),
    Setting({"hide": "k, s, item.a from result"}, FROM_INPUT),
    Setting({"hide": "two[x] from one"}, FROM_REPLY % 'two, lane: "x"'),
    Setting({"hide": "two.a from one"}, FROM_FIELD),
    Setting({"hide": "two.a from one"}, 'const k = "a", s = "a";', schemas={"two": TYPED}),
    Setting({"hide": "boss from one"}, FROM_INPUT),
    Setting({"independent": "one"}, FROM_REPLY % 'one, lane: "x"', '"y"'),
    Setting({"independent": "one"}, FROM_REPLY % 'one, lane: "x"'),
]


def composite_of(seed):
    random = Random(seed)
    setting = random.choice(SETTINGS)
    loop = Writer(random).loop(setting.source, setting.lane)
    checks = random.sample(CHECKS, random.choice([0, 0, 1, 2]))
    checks += [random.choice(CHECKS[2:4])] if "boss" in str(setting.rule) else []
    slots = {"one": {}, "two": {}, "boss": {"default": "boss"}}
    slots |= {name: part for check in checks if "allow" not in check for name, part in check.items()}
    clauses = [{"text": "The rule", **setting.rule}, *({"text": "A guard", **one} for one in checks if "allow" in one)]
    document = {"kind": "composite", "name": "random", "slots": slots, "schemas": setting.schemas, "loop": loop}
    document |= {"config": CONFIG | {"k": {"type": "any", "optional": True}}, "definitions": DEFINITIONS}
    document |= {"templates": {"show": "{{ x }}"}, "invariants": clauses}
    return parse_document(Source("random.yaml", json.dumps(document))).document


def verdict_on(composite):
    children = dict.fromkeys(CHILDREN, Bound(has_composite=True))
    findings = prove(Subject.of(composite, composite.clauses[0].flow_rules, bound=children)).values()
    assert not any("fault in troth" in step.text for one in findings for step in one.steps), composite.loop.text
    return min((one.verdict for one in findings), key=["possible leak", "unknown", "proved"].index)


async def tally_of(seeds):
    tally = Counter()
    async with laboratory(CHILDREN) as lab:
        for seed in seeds:
            composite = composite_of(seed)
            verdict, trials = verdict_on(composite), range(seed * TRIALS, (seed + 1) * TRIALS)
            with without_twins(), nullcontext() if verdict == "proved" else proving_anything():
                leaks = await lab.leak_in(composite, PUBLIC, trials) is not None
            tally[verdict, leaks] += 1
            if verdict == "proved":
                lab.accused = 0
                await lab.runs(composite, PUBLIC, trials[0], count=2)
                tally["accused"] += bool(lab.accused)
                if leaks or lab.accused:
                    print(f"Seed {seed} is proved, and {'leaks' if leaks else 'a twin accuses it'}", flush=True)
    return tally


def share_of(seeds):
    return asyncio.run(tally_of(seeds))


def main(count=2000, first=0):
    processes = os.cpu_count() or 1
    with Pool(processes) as pool:
        shares = [range(first + at, first + count, processes) for at in range(processes)]
        tally = sum(pool.map(share_of, shares), Counter())
    print("| Verdict | Loops | Seen to leak |\n|---|--:|--:|")
    for verdict in ("proved", "possible leak", "unknown"):
        print(f"| {verdict} | {tally[verdict, False] + tally[verdict, True]:,} | {tally[verdict, True]:,} |")
    print(f"\nTwins accused {tally['accused']} of the loops that were proved")
    # A grammar whose loops were never proved, or never leaked, would show nothing.
    is_telling = min(tally["proved", False], tally["possible leak", True]) >= count // 20
    return is_telling and not (tally["proved", True] or tally["accused"])


if __name__ == "__main__":
    raise SystemExit(0 if main(*map(int, sys.argv[1:])) else 1)
