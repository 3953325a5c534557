"""What it costs to repeat a batch after adding a comment: `python evals/repeats.py [ROWS...]`.

Each row makes three calls to a loopback server that answers at once. CPU time includes the sandbox's.
"""

import json
import sys
import tempfile
from pathlib import Path

from mock_provider import reset, running
from processes import TROTH, compile_troth, cost

DOCUMENT = """
slots: {worker: {}}
config: {ticket: string}
ensures: [{text: It asks three times, check: calls.worker.length === 3}]
loop: |
  const { worker, ticket } = __compositeState;
  const gist = await rlm("Sum this up.", [{ ticket }], { use: worker });
  const team = await rlm("Which team is it for?", [{ gist }], { use: worker });
  return rlm("Draft a reply.", [{ ticket, team }], { use: worker });
"""


def measure(rows, port):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        seat = {"provider": "openai", "model": "mock", "base_url": f"http://127.0.0.1:{port}/v1"}
        (folder / "troth.yaml").write_text(json.dumps({"seats": {"default": seat}}))
        (folder / "rows.csv").write_text("ticket\n" + "".join(f"Ticket number {n}\n" for n in range(rows)))
        for label, comment in (("First run", ""), ("After a comment", "# A comment\n")):
            (folder / "reply.yaml").write_text(comment + DOCUMENT)
            reset(port, 0)
            spent = cost([TROTH, "batch", "reply.yaml", "rows.csv", "--out", "out.jsonl"], folder)
            yield label, reset(port, 0)["calls"], spent


def main(sizes):
    compile_troth()
    print("| Rows | Command | Requests | CPU | Against the first | Wall time | Memory |\n|--:|---|--:|--:|--:|--:|--:|")
    with running() as port:
        for rows in sizes:
            first, repeat = measure(rows, port)
            for label, requests, spent in (first, repeat):
                figures = f"{spent.cpu:.1f} s | {spent.cpu / first[2].cpu:.2f} | {spent.wall:.1f} s"
                print(f"| {rows:,} | {label} | {requests:,} | {figures} | {spent.megabytes:.0f} MB |", flush=True)
            assert repeat[1] == 0


if __name__ == "__main__":
    main(list(map(int, sys.argv[1:])) or [10_000, 100_000])
