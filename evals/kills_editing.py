"""Edit, reorder, re-save and kill a batch that pays, at seeded random: `python evals/kills_editing.py [KILLS]`.

Each step changes the rows or the document, and runs the batch; most are killed partway. The operator follows troth's
messages: it adds --key when that is suggested, and looks in the bank's file when an effect is unknown. Many invoices
differ only in columns that the loop never sees. The model is a loopback script, so this tests the machinery.
"""

import csv
import json
import random
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import openpyxl
from kills import Provider
from loopback import Raw, chat

STEPS_A_BATCH = 25
COLUMNS = ["invoice", "vendor", "amount", "month", "account"]
DOCUMENT = """
slots: {agent: {}, pay: {tool: true, default: bank}}
config: {vendor: string, amount: number}
loop: |
  const { agent, pay, vendor, amount } = __compositeState;
  return rlm("Pay this invoice.", [{ vendor, amount }], { use: agent, tools: [pay] });
"""
# The bank cannot tell which invoice a payment is for. So each has its own receipt, and the model's `ticket`.
BANK = """
import os, random, time

def pay(request):
    time.sleep(random.uniform(0, 0.01))
    receipt = f"{request.input['ticket']}/{os.urandom(4).hex()}"
    with open("bank.txt", "a") as bank:
        print(receipt, request.input["amount"], file=bank)
    time.sleep(random.uniform(0, 0.01))
    return receipt
"""


def answer(seen):
    if (last := seen.body["messages"][-1])["role"] == "tool":
        return last["content"]
    invoice = json.loads(seen.prompt.partition("\n")[0])
    arguments = json.dumps({"ticket": f"t{random.getrandbits(48)}", "amount": invoice["amount"]})
    call = {"id": "1", "function": {"name": "pay", "arguments": arguments}}
    return Raw(chat(None, finish="tool_calls", tool_calls=[call]))


def invoice_of(line):
    return line["columns"].get("invoice") or line["columns"]["Invoice"]


class Trial:
    def __init__(self, folder, provider, chance, tally):
        self.folder, self.chance, self.tally = folder, chance, tally
        self.options, self.comments, self.form = [], 0, "csv"
        self.rows, self.deleted, self.made = [], [], 0
        # The receipt that each invoice has been reported with.
        self.receipts = {}
        folder.mkdir()
        seats = {"default": provider.seat(), "bank": {"function": "bank:pay"}}
        for name, text in {"troth.yaml": json.dumps({"seats": seats}), "bank.py": BANK, "bank.txt": ""}.items():
            (folder / name).write_text(text)
        self.add(12)

    def add(self, count):
        pick = self.chance.choice
        for _ in range(count):
            self.made += 1
            cells = f"I{self.made}", pick(["acme ltd", "bolt"]), pick(["12.50", "40"]), pick(["MAR", "APR"])
            self.rows.insert(self.chance.randint(0, len(self.rows)), [*cells, "12345678901234567"])

    def change(self):
        chance, row = self.chance, self.chance.choice(self.rows)
        what = chance.choice(["add", "reorder", "re-save", "edit", "delete", "restore", "comment"])
        self.tally[what] += 1
        if what == "add":
            self.add(chance.randint(1, 4))
        elif what == "reorder":
            chance.shuffle(self.rows)
        elif what == "re-save":
            self.form = chance.choice(["csv", "windows", "xlsx"])
        elif what == "edit":
            column, text = chance.choice([(1, row[1].title()), (2, "41"), (3, "MAY"), (4, "1.23457E+16")])
            row[column] = text
        elif what == "delete" and len(self.rows) > 4:
            self.deleted += [self.rows.pop(chance.randrange(len(self.rows))) for _ in range(2)]
        elif what == "restore" and self.deleted:
            self.rows.insert(0, self.deleted.pop())
        elif what == "comment":
            self.comments = chance.randrange(3)

    def save(self):
        (self.folder / "pay.yaml").write_text("# A comment\n" * self.comments + DOCUMENT)
        if self.form == "xlsx":
            book = openpyxl.Workbook()
            for row in [COLUMNS, *([*row[:2], float(row[2]), *row[3:]] for row in self.rows)]:
                book.active.append(row)
            book.save(self.folder / "rows.xlsx")
            return "rows.xlsx"
        is_windows = self.form == "windows"
        with open(self.folder / "rows.csv", "w", encoding="utf-8-sig" if is_windows else "utf-8", newline="") as file:
            header = [name.title() for name in COLUMNS] if is_windows else COLUMNS
            csv.writer(file, delimiter="\t" if is_windows else ",").writerows([header, *self.rows])
        return "rows.csv"

    def payments(self):
        return [line.split()[0] for line in (self.folder / "bank.txt").read_text().splitlines()]

    def journalled(self):
        return len(list(self.folder.glob("out.jsonl.state/rows/*"))) + len(self.payments())

    def command(self, *more, kill_after=None):
        """The output's lines, or None if the command was killed or refused."""
        words = ["batch", "pay.yaml", self.save(), "--out", "out.jsonl", "--concurrency", "3", *self.options, *more]
        before = self.journalled()
        process = subprocess.Popen([sys.executable, "-m", "troth", *words], cwd=self.folder, stderr=subprocess.PIPE)
        while kill_after and process.poll() is None:
            if self.journalled() >= before + kill_after:
                time.sleep(self.chance.uniform(0, 0.02))
                process.kill()
            time.sleep(0.001)
        said = process.communicate()[1].decode()
        assert "Traceback" not in said, said
        if process.returncode < 0:
            self.tally["kills"] += 1
        elif process.returncode == 2 and "--key" in said:
            assert not self.options, said
            self.options = ["--key", "invoice"]
            self.tally["refusals that suggested --key"] += 1
        else:
            assert "\nusage " in said, said
            return self.audit([json.loads(line) for line in (self.folder / "out.jsonl").read_text().splitlines()])
        return None

    def audit(self, lines):
        payments = set(self.payments())
        for line in (line for line in lines if line["status"] == "ok"):
            invoice, receipt = invoice_of(line), line["result"]
            self.tally["paid twice"] += self.receipts.setdefault(invoice, receipt) != receipt
            is_own = receipt in payments and Counter(self.receipts.values())[receipt] == 1
            self.tally["reported paid but not"] += not is_own
        return lines

    def settle(self, lines):
        """Say what became of each payment whose effect is unknown."""
        options = []
        for line in lines:
            for found in (found for found in line["diagnostics"] if "never answered" in found["message"]):
                ticket = re.search(r"t\d+", found["notes"][0])[0]
                paid = [one for one in self.payments() if one.startswith(f"{ticket}/")]
                options += [f"--reply={line['row']}:2={json.dumps(paid[0])}"] if paid else ["--retry-unknown"]
                self.tally["unknown effects"] += 1
        return self.command(*dict.fromkeys(options)) if options else lines

    def step(self):
        self.change()
        if self.options or self.chance.random() < 0.5:  # New work, for the kill to fall on.
            self.add(2)
        if lines := self.command(kill_after=self.chance.choice([1, 1, 2, 3, 5, None])):
            self.settle(lines)

    def finish(self):
        """With every row back, and the edits that troth names undone, each invoice has had one payment."""
        self.rows += self.deleted
        for self.comments in (0, 1, 2, 0):
            lines = self.settle(self.command() or self.command())
            for row, line in zip(self.rows, lines, strict=True):
                for found in line["diagnostics"]:
                    self.tally["rows held for an edit"] += "had an effect" in found["message"]
                    for column, was in re.findall(r"`(\w+)` was `(.*?)`", found["message"]):
                        row[COLUMNS.index(column.lower())] = was
        self.tally["rows"] += len(lines)
        self.tally["left unpaid"] += sum(line["status"] != "ok" for line in lines)
        self.tally["paid twice"] += max(len(self.payments()) - len(lines), 0)


def measure(kills, seed=1):
    chance, tally = random.Random(seed), Counter()
    with tempfile.TemporaryDirectory() as scratch, Provider() as provider:
        provider.answer = answer
        while tally["kills"] < kills:
            trial = Trial(Path(scratch, str(tally["batches"])), provider, chance, tally)
            for _ in range(STEPS_A_BATCH):
                trial.step()
            trial.finish()
            tally["batches"] += 1
    return tally


if __name__ == "__main__":
    found = measure(int(sys.argv[1]) if sys.argv[1:] else 500)
    print(", ".join(f"{name}: {count}" for name, count in found.items()))
    raise SystemExit(any(found[name] for name in ("paid twice", "reported paid but not", "left unpaid")))
