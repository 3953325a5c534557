"""troth beside bare aiohttp and any peers, on contrastive-probe over stochastic-probe: 2N + 3 calls, three deep.

    python evals/speed.py [NAME=COMMAND ...]

A peer's COMMAND takes the arguments and prints the line that contestant.py describes. A loopback server answers
in 200 ms, so no job can take less than 0.6 s. Each figure is the best of three rounds, taken in turns.
"""

import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from mock_provider import running
from processes import TROTH, compile_troth, cost

ROUNDS, DELAY_MS, LIMIT = 3, 200, 0.6


def once(command, samples, repeats, folder):
    with running() as port:
        began = time.time()
        arguments = [*shlex.split(command), str(samples), str(DELAY_MS), str(repeats)]
        output = subprocess.run(
            arguments,
            cwd=folder,
            env=os.environ | {"MOCK_PORT": str(port)},
            stdout=subprocess.PIPE,
            check=True,
            timeout=300,
        )
    found = json.loads(output.stdout.splitlines()[-1])
    return found["first"] - began, found["wall"], found["rss"]


def main():
    own = shlex.join([sys.executable, str(Path(__file__).resolve().with_name("contestant.py"))])
    commands = {name: f"{own} {name}" for name in ("aiohttp", "troth")} | dict(
        peer.split("=", 1) for peer in sys.argv[1:]
    )
    compile_troth()
    rounds = {name: [] for name in commands}
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(ROUNDS):
            for name, command in commands.items():
                (start, small, _), (again, wide, megabytes) = once(command, 7, 2, folder), once(command, 500, 1, folder)
                rounds[name].append((min(start, again), small, wide, megabytes))
        help_, bare = (
            cost(command, folder, 15).wall for command in ([TROTH, "--help"], [sys.executable, "-c", "pass"])
        )
    best = {name: list(map(min, zip(*found, strict=True))) for name, found in rounds.items()}
    floor = best["aiohttp"][0] + best["aiohttp"][2]
    print(
        "| | Start to first request | 17 calls, against 0.6 s | 1,003 calls with start-up | Against aiohttp | Memory |"
    )
    print("|---|--:|--:|--:|--:|--:|")
    for name, (start, small, wide, megabytes) in best.items():
        cells = [
            name,
            f"{start:.2f} s",
            f"{small / LIMIT:.2f}",
            f"{start + wide:.2f} s",
            f"{(start + wide) / floor:.2f}",
        ]
        print("|", " | ".join(cells), f"| {megabytes:.0f} MB |")
    print(f"\n`troth --help` takes {(help_ - bare) * 1000:.0f} ms more than `python -c pass`.")


if __name__ == "__main__":
    main()
