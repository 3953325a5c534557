"""troth beside bare aiohttp, five frameworks and its last release: `python evals/speed.py [NAME ...]`.

Each framework is installed on first use, in an environment of its own under .venv/peers. The programs are in peers/.
A loopback server answers in 200 ms. Each figure is the best of three rounds, taken in turns.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from mock_provider import running
from processes import LAST_RELEASE, compile_troth, environment_of

HERE = Path(__file__).resolve().parent
ROUNDS, DELAY_MS, THREE_REPLIES = 3, 200, 0.6
PACKAGES = {
    "aiohttp": [],
    "troth": [],
    f"troth@{LAST_RELEASE}": [],
    "dspy": ["dspy==3.5.1"],
    "langgraph": ["langgraph==1.3.6", "langchain-openai==1.8.11", "openai[aiohttp]==3.76.1"],
    "pydantic_ai": ["pydantic-ai-slim[openai]==2.82.0", "openai[aiohttp]==3.76.1"],
    "agno": ["agno==3.1.10", "openai[aiohttp]==3.76.1"],
    "openai_agents": ["openai-agents==0.30.0", "openai[aiohttp]==3.76.1"],
}
COLUMNS = [
    "Start to first request",
    "17 calls, against 0.6 s",
    "1,003 calls with start-up",
    "Against aiohttp",
    "Memory",
]


class Timing(NamedTuple):
    start: float
    wall: float
    megabytes: float


def python_for(name):
    if not PACKAGES[name]:
        return sys.executable
    python = HERE.parent / ".venv/peers" / name / "bin/python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", python.parents[1]], check=True)
    subprocess.run([python, "-m", "pip", "install", "--quiet", *PACKAGES[name]], check=True)
    return python


def contestant(name):
    """Its command, and the environment for that."""
    program, _, commit = name.partition("@")
    return [python_for(name), HERE / f"peers/with_{program}.py"], environment_of(commit) if commit else os.environ


def once(command, job, size, repeats):
    with running() as port, tempfile.TemporaryDirectory() as folder:
        began = time.time()
        arguments = [*command[0], job, *map(str, (size, DELAY_MS, repeats))]
        environment = command[1] | {"MOCK_PORT": str(port)}
        output = subprocess.run(arguments, cwd=folder, env=environment, stdout=subprocess.PIPE, check=True, timeout=300)
    found = json.loads(output.stdout.splitlines()[-1])
    return Timing(found["first"] - began, found["wall"], found["rss"])


def one_round(command):
    small, wide, agents = once(command, "probe", 7, 2), once(command, "probe", 500, 1), once(command, "agent", 200, 1)
    return min(small.start, wide.start), small.wall, wide.wall, wide.megabytes, agents.wall, agents.megabytes


def main(names):
    compile_troth()
    commands = {name: contestant(name) for name in dict.fromkeys(["aiohttp", *names])}
    rounds = [{name: one_round(command) for name, command in commands.items()} for _ in range(ROUNDS)]
    best = {name: list(map(min, zip(*(found[name] for found in rounds), strict=True))) for name in commands}
    floor = best["aiohttp"][0] + best["aiohttp"][2]
    print("| |", " | ".join([*COLUMNS, "200 agents", "Their memory"]), "|\n|---|" + "--:|" * 7)
    for name, (start, small, wide, megabytes, agents, theirs) in best.items():
        cells = [
            f"{start:.2f} s",
            f"{small / THREE_REPLIES:.3f}",
            f"{start + wide:.2f} s",
            f"{(start + wide) / floor:.2f}",
        ]
        print("|", " | ".join([name, *cells, f"{megabytes:.0f} MB", f"{agents:.2f} s", f"{theirs:.0f} MB"]), "|")


if __name__ == "__main__":
    main(sys.argv[1:] or PACKAGES)
