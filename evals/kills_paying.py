"""Kill an agent that pays at seeded random points, and go on as an operator would, until it is done.

    python evals/kills_paying.py [KILLS]

Resumes are killed too, and every other trial is a row of a batch. Told that a payment's effect is unknown, the operator
looks in the bank's file. The model is a loopback script, so this tests the machinery.
"""

import json
import random
import re
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from kills import Provider, troth
from loopback import Raw, chat

TURNS = [{"a": 10, "over": 500, "b": 20, "large": 150}, {"c": 30, "denied": 120}, {"d": 5, "e": 60, "too much": 90}]
OWED = {"a", "b", "large", "c", "d", "e"}
DOCUMENT = {
    "kind": "composite",
    "slots": {"agent": {}, "pay": {"tool": True, "default": "bank"}, "boss": {"default": "human"}},
    "config": {"trial": "integer"},
    "invariants": [
        {"text": "Large sums need the boss", "allow": "pay if call.input.amount <= 100", "otherwise": "ask boss"},
        {
            "text": "At most 340 in all",
            "allow": "pay if [...calls.pay, call].reduce((sum, one) => sum + one.input.amount, 0) <= 340",
            "otherwise": "refuse",
        },
    ],
    "loop": "return rlm('Pay.', null, { use: 'agent', tools: [__compositeState.pay] })",
}
BANK = """
import random, time

def pay(request):
    time.sleep(random.uniform(0, 0.01))
    with open("bank.txt", "a") as bank:
        print(request.input["id"], file=bank)
    time.sleep(random.uniform(0, 0.01))
    return "paid"
"""


def answer(seen):
    turn = sum(message["role"] == "assistant" for message in seen.body["messages"])
    if turn == len(TURNS):
        return "Done."
    arguments = (json.dumps({"id": id, "amount": amount}) for id, amount in TURNS[turn].items())
    calls = [{"id": f"{turn}-{at}", "function": {"name": "pay", "arguments": one}} for at, one in enumerate(arguments)]
    return Raw(chat(None, finish="tool_calls", tool_calls=calls))


class Trial:
    def __init__(self, folder, provider, as_batch):
        self.folder, self.as_batch = folder, as_batch
        seats = {"default": provider.seat(), "bank": {"function": "bank:pay"}}
        files = {"troth.yaml": json.dumps({"seats": seats}), "payer.yaml": json.dumps(DOCUMENT), "bank.py": BANK}
        folder.mkdir()
        for name, text in (files | {"bank.txt": "", "rows.jsonl": '{"trial": 1}'}).items():
            (folder / name).write_text(text)

    def paid(self):
        return Counter((self.folder / "bank.txt").read_text().splitlines())

    def journalled(self):
        journals = [*self.folder.glob("run.jsonl"), *self.folder.glob("out.jsonl.state/rows/*.jsonl")]
        try:
            return sum(journal.stat().st_size for journal in journals)
        except FileNotFoundError:  # A row's journal goes once the row is done.
            return 0

    def command(self, options, kill_after):
        """The run as it ended, or None if it was killed when its journal had grown by so many bytes."""
        before = self.journalled()
        if self.as_batch:
            words = ["batch", "payer.yaml", "rows.jsonl", "--out", "out.jsonl"]
        else:
            words = (
                ["resume", "run.jsonl"]
                if before
                else ["run", "payer.yaml", "--set", "trial=1", "--journal", "run.jsonl"]
            )
        process = troth(self.folder, *words, *options, *([] if self.as_batch else ["--json"]))
        while process.poll() is None:
            if self.journalled() >= before + kill_after:
                process.kill()
            time.sleep(0.0005)
        output = process.communicate()[0]
        if process.returncode >= 0:
            return json.loads((self.folder / "out.jsonl").read_text() if self.as_batch else output)
        return None

    def operator(self, run):
        """The options that take a stopped run further."""
        replies = {
            one["call"]: {"approved": one["records"][0]["input"]["id"] in OWED} for one in run.get("waiting", ())
        }
        doubts = [found for found in run["diagnostics"] if found["code"] == "E113"]
        assert replies or doubts, run
        for found in doubts:
            if re.search(r'"id": ?"(.*?)"', found["notes"][0])[1] in self.paid():
                replies[found["message"].split()[1]] = "paid"
        options = [f"--reply={'1:' * self.as_batch}{call}={json.dumps(reply)}" for call, reply in replies.items()]
        return options + ["--retry-unknown"] * bool(doubts)


def measure(kills, seed=1):
    chance, tally = random.Random(seed), Counter()
    with tempfile.TemporaryDirectory() as scratch, Provider() as provider:
        provider.answer = answer
        while tally["kills"] < kills:
            trial, options = Trial(Path(scratch, str(tally["runs"])), provider, tally["runs"] % 2 == 1), []
            while (run := trial.command(options, chance.randrange(1, 8000))) is None or run["status"] != "ok":
                options = trial.operator(run) if run else []
                tally.update({"kills": run is None, "stops at an unknown effect": "--retry-unknown" in options})
            paid = trial.paid()
            tally.update({"runs": 1, "paid twice": paid.total() - len(paid), "left unpaid": len(OWED - paid.keys())})
            tally["refused but paid"] += len(paid.keys() - OWED)
    return tally


if __name__ == "__main__":
    found = measure(int(sys.argv[1]) if len(sys.argv) > 1 else 500)
    print(", ".join(f"{name}: {count}" for name, count in found.items()))
    raise SystemExit(any(found[name] for name in ("paid twice", "refused but paid", "left unpaid")))
