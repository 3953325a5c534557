import asyncio
import json
import os
import pty
import signal
import subprocess
import sys
import textwrap
import time
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml
from browser import Browser
from click.testing import CliRunner
from hypothesis import HealthCheck, settings
from loopback import Provider
from msgspec.structs import replace

import troth
from troth.cli import troth as command
from troth.seats.providers import PROVIDERS

ROOT = Path(__file__).parent.parent
FIXTURES = ROOT / "fixtures"

settings.register_profile(
    "quick",
    max_examples=int(os.environ.get("TROTH_EXAMPLES", 30)),
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")

# A suite that is started in the background would hand its ignored signals on to the commands that it interrupts.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Every test works in an empty project, with no real key in reach."""
    (tmp_path / ".git").mkdir()
    monkeypatch.chdir(tmp_path)
    for name in list(os.environ):
        if name.endswith("_API_KEY") or name.lower().endswith("_proxy") or name == "GITHUB_ACTIONS":
            monkeypatch.delenv(name)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    known = set(sys.modules)
    yield tmp_path
    for name in sys.modules.keys() - known:  # Function seats, which the next test may define anew.
        if str(tmp_path) in (getattr(sys.modules[name], "__file__", None) or ""):
            del sys.modules[name]


@pytest.fixture
def provider():
    with Provider() as server:
        yield server


@pytest.fixture
def browser(folder):
    with Browser(folder / "profile") as opened:
        yield opened
        assert opened.errors == []


def as_own_address(monkeypatch, server, name="openai"):
    """Have troth take a loopback server for the provider's own."""
    monkeypatch.setitem(PROVIDERS, name, replace(PROVIDERS[name], base_url=server.url))


def write(path, content):
    """Text is dedented; anything else is written as YAML."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    text = (
        textwrap.dedent(content).lstrip("\n") if isinstance(content, str) else yaml.safe_dump(content, sort_keys=False)
    )
    path.write_text(text, encoding="utf-8")
    return str(path)


def composite(loop, slots=("worker",), name="sample", **parts):
    """Write a composite whose loop has its slots and config as variables, and return its path."""
    slots = slots if isinstance(slots, dict) else dict.fromkeys(slots)
    names = ", ".join([*slots, *parts.get("config", ())])
    loop = f"const {{ {names} }} = __compositeState;\n{textwrap.dedent(loop).strip()}"
    return write(f"{name}.yaml", {"name": name, "kind": "composite", "slots": slots, **parts, "loop": loop})


def attempt(*arguments, **options):
    """The run, however it ended."""
    try:
        return troth.run(*arguments, **options)
    except troth.TrothError as fault:
        return fault.run


async def echoing(request):
    return request.brief


def serve(work, **options):
    """What `work(client)` returns."""

    async def main():
        async with troth.Client(**{"seats": {"default": echoing}} | options) as client:
            return await work(client)

    return asyncio.run(main())


async def outcome(awaitable):
    try:
        return await awaitable
    except troth.TrothError as fault:
        return fault.run


def codes(run):
    return [found.code for found in run.diagnostics if found.severity == "error"]


class Recorder:
    """A function seat that gives replies in turn, the last from then on, and keeps what it was asked."""

    def __init__(self, *replies):
        self.replies = list(replies or ["fine"])
        self.requests = []

    async def answer(self, request):
        self.requests.append(request)
        reply = self.replies.pop(0) if len(self.replies) > 1 else self.replies[0]
        if isinstance(reply, Exception):
            raise reply
        return reply

    @property
    def seats(self):
        return {"default": self.answer}


@dataclass
class Done:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def until(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def start(*arguments, **options):
    command = [sys.executable, "-P", "-m", "troth", *map(str, arguments)]
    pipe = subprocess.PIPE
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, encoding="utf-8", **options)


def finish(process, stdin=None, timeout=120):
    try:
        out, err = process.communicate(stdin, timeout)
    finally:
        process.kill()
    assert "Traceback" not in err, err
    return Done(process.returncode, out, err)


def spawn(*arguments, stdin=None, timeout=120, **options):
    """The command in a process of its own, for where the process is the point."""
    return finish(start(*arguments, **options), stdin, timeout)


def cli(*arguments, env=None, cwd="."):
    """The command, in this process."""
    with chdir(cwd):
        done = CliRunner().invoke(
            command, list(map(str, arguments)), env=env, catch_exceptions=False, prog_name="troth"
        )
    return Done(done.exit_code, done.stdout, done.stderr)


def on_terminal(*arguments):
    """All that the command shows on a terminal."""
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "120"}
    with subprocess.Popen(
        [sys.executable, "-m", "troth", *map(str, arguments)], stdout=theirs, stderr=theirs, env=environment
    ):
        os.close(theirs)
        shown = b""
        try:
            while data := os.read(ours, 65536):
                shown += data
        except OSError:
            os.close(ours)
    return shown.decode()
