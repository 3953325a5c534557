"""Thirty days of a matter that grows to 5,000 assertions, each day one `troth run`, with slips and kills.

    python evals/comparator/month.py [DAYS [ASSERTIONS]]

The models are a loopback script, so this tests the machinery. Assertions conflict if they give one topic different
amounts. Scanners flag most such pairs while they are new, and seldom afterwards, so a backlog that was dropped would
stay lost. The judge sometimes omits a pair, providers fail, and the command is killed. Some assertions are twins, some
arrive with an unconfirmed side, and some are corrected later.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from itertools import combinations
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent.parent / "tests"))
from loopback import Provider, Raw

from troth.journal.files import read_journal

FILLER = "The parties recorded this in writing, and it was to be paid from the account that the agreement names. "
BUDGET = 150


class Matter:
    def __init__(self, chance):
        self.chance, self.pool, self.born, self.day = chance, [], {}, 0
        self.flagged, self.bought, self.slips = set(), Counter(), Counter()

    def grow(self, count):
        chance, self.day = self.chance, self.day + 1
        for one in self.pool:
            if one.get("side_checked") is False and (count == 0 or chance.random() < 0.5):
                one["side_checked"] = True
        for one in chance.sample(self.pool, min(3, len(self.pool), count)):
            one["text"] += f" Corrected on day {self.day}."
        for number in range(len(self.pool), len(self.pool) + count):
            topic, amount = f"topic {chance.randrange(number // 2 + 9)}", chance.randrange(3)
            one = {
                "claim_id": f"c{number}",
                "document_id": f"d{number // 40}",
                "span": [0, 240],
                "meta": {"page": number},
            }
            one |= {"side": chance.choice(["client", "opponent", "neutral"]), "subject": topic, "value": amount}
            one |= {"text": f"The sum for {topic} is {amount}. {FILLER * 2}"}
            if self.pool and chance.random() < 0.05:
                original = chance.choice(self.pool)
                one = original | {"twin_of": original["occurrence_id"], "document_id": one["document_id"]}
            self.pool.append(one | {"occurrence_id": f"o{number}", "side_checked": chance.random() > 0.03})
            self.born[f"o{number}"] = self.day

    def answer(self, seen):
        records = [json.loads(line) for line in seen.prompt.split("\n\n")[0].split("\n")]
        chance = random.Random(f"{seen.model} {self.day} {sum(self.slips.values())}")
        if chance.random() < 0.05:
            self.slips["outages"] += 1
            return Raw({"error": "overloaded"}, 400)
        return self.judge(records, chance) if seen.model == "judge" else self.scan(records, chance)

    def scan(self, records, chance):
        topics, pairs = defaultdict(list), []
        for one in records:
            topics[one["subject"]].append(one)
        for x, y in (pair for same in topics.values() for pair in combinations(same, 2)):
            is_new = self.born[y["occurrence_id"]] == self.day
            if x["value"] != y["value"] and chance.random() < (0.6 if is_new else 0.05):
                pairs.append({"a": x["occurrence_id"], "b": y["occurrence_id"]})
        return {"pairs": pairs}

    def judge(self, records, chance):
        omits = chance.random() < 0.2
        self.slips["omitted pairs"] += omits
        return {
            "verdicts": [
                {"pair_id": one["pair_id"], "label": "contradiction", "confidence": 1} for one in records[omits:]
            ]
        }

    def account(self, journal, result):
        """By what the journal says was flagged, and what the result says was judged."""
        calls = read_journal(journal).root.children
        scans = [call.attempts[-1].accepted.value for call in calls if call.queued.slot == "scanners"]
        self.flagged |= {(pair["a"], pair["b"]) for scan in scans for pair in scan["pairs"]}
        texts = {one["occurrence_id"]: one["text"] for one in self.pool}
        self.bought.update(
            (self.classes(one["a"], one["b"]), texts[one["a"]], texts[one["b"]]) for one in result["verdicts"]
        )
        self.slips["scans"] += len(scans)

    def classes(self, *ids):
        def root(id):
            return root(twin) if (twin := self.pool[int(id[1:])].get("twin_of")) else id

        return frozenset(map(root, ids))


def troth(folder, words, kill_after=None):
    """The exit status and the CPU time, the sandbox's included."""
    with open(folder / "out.json", "w") as out:
        command = [sys.executable, "-m", "troth", *words]
        process = subprocess.Popen(command, cwd=folder, stdout=out, stderr=subprocess.DEVNULL)
    if kill_after:
        journal, deadline = folder / words[-1], time.monotonic() + 60
        while not (journal.exists() and b'"call_queued"' in journal.read_bytes()):
            assert time.monotonic() < deadline, "the run asked nothing"
            time.sleep(0.005)
        time.sleep(kill_after)
        os.kill(process.pid, 9)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    return process.returncode, usage.ru_utime + usage.ru_stime


def one_day(folder, matter, budget):
    """The result, and the CPU time of a day on which nothing went wrong."""
    (folder / "pool.jsonl").write_text("\n".join(map(json.dumps, matter.pool)))
    settings = ["pool=@pool.jsonl", "scanners=one,two,three", "judge=judge", f"judgment_budget={budget}"]
    if matter.day > 1:
        settings += ["prior_pairs=@last.json#judged", "candidates=@last.json#candidates"]
    journal, killed = f"{matter.day}.jsonl", matter.chance.random() < 0.25
    words = ["run", "pool-comparator", *(f"--set={one}" for one in settings), "--journal", journal]
    status, seconds = troth(folder, words, killed and matter.chance.uniform(0.001, 0.3))
    matter.slips["kills"] += status == 9
    resumes = 0
    while status:
        status, resumes = troth(folder, ["resume", journal])[0], resumes + 1
        assert resumes < 20
    result = json.loads((folder / "out.json").replace(folder / "last.json").read_text())
    matter.account(folder / journal, result)
    (folder / journal).unlink()
    return result, None if resumes else seconds


def measure(days=30, assertions=5000):
    matter, times = Matter(random.Random(1)), {}
    with tempfile.TemporaryDirectory() as scratch, Provider() as provider:
        folder, provider.answer = Path(scratch), matter.answer
        seats = {name: provider.seat("openrouter", name) for name in ("one", "two", "three", "judge")}
        (folder / "troth.yaml").write_text(json.dumps({"seats": seats}))
        for day in range(1, days + 1):
            matter.grow(assertions * day // days - len(matter.pool))
            result, times[day] = one_day(folder, matter, BUDGET)
            provider.seen.clear()
        backlog, scans = len(result["candidates"]), matter.slips["scans"]
        while not result["complete"]:
            matter.grow(0)
            result, _ = one_day(folder, matter, 1000)
    judged = {matter.classes(pair["a"], pair["b"]) for pair in result["judged"] if pair["label"]}
    clean = {day: round(seconds, 2) for day, seconds in times.items() if seconds}
    print(f"CPU seconds, by day without a slip: {clean}")
    # A day with a slip counts as the next one without, which has the larger pool.
    filled = [next((clean[later] for later in clean if later >= day), max(clean.values(), default=0)) for day in times]
    print(f"CPU seconds a day: {sum(filled) / days:.1f} on average, {max(filled):.1f} at most")
    print(f"slips: {dict(matter.slips)}; backlog on the last day: {backlog}")
    return {
        "flagged": len(matter.flagged),
        "judged": matter.bought.total(),
        "lost": len({matter.classes(*pair) for pair in matter.flagged} - judged),
        "bought twice": matter.bought.total() - len(matter.bought),
        "scans for the backlog": matter.slips["scans"] - scans,
    }


if __name__ == "__main__":
    print(found := measure(*map(int, sys.argv[1:])))
    raise SystemExit(bool(found["lost"] or found["bought twice"] or found["scans for the backlog"]))
