"""The worker process. It answers each JSON line on its socket with one, in order.

It has one thread and no secrets. An operation that outlasts its CPU allowance is stopped by the engine or,
failing that, by a timer that ends the process.
"""

import contextlib
import json
import resource
import signal
import socket
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import _quickjs

from ..ir.limits import DATA_BYTES, LOOP_MEMORY, MB, WORKER_MEMORY

# Every script is named `<input>`, so the loop's frames are told from the prelude's by their line.
FIRST_LOOP_LINE = 1001
_TIMER_GRACE = 1.0


class _PastLimit(Exception):
    """The argument is `time`, `memory`, `stack` or `size`; the second, if any, a JavaScript stack."""


class _Script:
    """A context with a prelude, whose `entry` hands out its functions by name."""

    def __init__(self, prelude: str, templates: dict[str, str]) -> None:
        self.context = _quickjs.Context()
        self.context.set_memory_limit(LOOP_MEMORY)
        self.context.set_max_stack_size(2 * MB)
        self.context.add_callable("host", lambda request: _render(templates, request))
        no_templates = "() => JSON.stringify({error: 'render: this composite has no Templates section'})"
        self.entry = self.context.eval(f"{_PRELUDES[prelude]}({'host' if templates else no_templates})")
        self.context.eval("delete globalThis.host")


class _Loop(_Script):
    def __init__(self, templates: dict[str, str], watch_state: bool) -> None:
        super().__init__("loop", templates)
        self.watch_state = watch_state
        # The engine refuses to call Python under its own time limit, which leaves only the timer.
        self.timed = not templates
        self.deliver, self.collect = self.entry("deliver"), self.entry("collect")

    def step(self, seconds: float, action: Callable[[], object]) -> str:
        signal.setitimer(signal.ITIMER_PROF, seconds + _TIMER_GRACE * self.timed)
        if self.timed:
            self.context.set_time_limit(seconds)
        deadline = time.process_time() + seconds
        action()
        # The engine's limit restarts with each job, and a Promise executor can swallow it.
        while time.process_time() < deadline and self.context.execute_pending_job():
            pass
        overran = time.process_time() >= deadline
        if overran:
            self.context.execute_pending_job()  # Lets the driver hear where the engine interrupted.
        step: str = self.collect(self.watch_state)
        if overran:
            raise _PastLimit("time", json.loads(step).get("failure", {}).get("stack", ""))
        if len(step) > 4 * DATA_BYTES:
            raise _PastLimit("size")
        return step


def _render(templates: dict[str, str], request: str) -> str:
    from .templates import compile_template

    name, data = json.loads(request)
    if not isinstance(name, str) or name not in templates:
        return json.dumps({"error": f"render: no template `{name}`; choose from {', '.join(templates)}"})
    try:
        return json.dumps({"text": compile_template(templates[name]).render(data)})
    except Exception as fault:  # A template's filters can raise anything.
        return json.dumps({"error": f"template `{name}`: {str(fault) or type(fault).__name__}"})


class _Operations:
    """Each returns JSON text."""

    def __init__(self) -> None:
        self.loops: dict[int, _Loop] = {}
        self.checks: dict[int, _Script] = {}

    def start(
        self, id: int, seconds: float, code: str, templates: dict[str, str], watch_state: bool, setup: str
    ) -> str:
        loop = self.loops[id] = _Loop(templates, watch_state)
        body = loop.context.eval("\n" * (FIRST_LOOP_LINE - 2) + f"(async function () {{\n{code}\n}})")
        return loop.step(seconds, lambda: loop.entry("start")(body, setup))

    def deliver(self, id: int, seconds: float, delivery: str) -> str:
        loop = self.loops[id]
        return loop.step(seconds, lambda: loop.deliver(delivery))

    def open_checks(self, id: int, seconds: float, templates: dict[str, str], setup: str) -> str:
        self.checks[id] = _Script("checks", templates)
        self.checks[id].entry("open")(setup)
        return "null"

    def evaluate(self, id: int, seconds: float, message: str) -> str:
        return str(self.checks[id].entry("evaluate")(message))

    def validate(self, seconds: float, schema: Any, value: Any) -> str:
        from .validation import violations

        return json.dumps(violations(schema, value))

    def prepare(self, module: str) -> None:
        __import__(f"{__package__}.{module}")

    def close(self, id: int) -> None:
        self.loops.pop(id, None)
        self.checks.pop(id, None)


def _answer(operations: _Operations, line: bytes) -> str | None:
    arguments = json.loads(line)
    operation = getattr(operations, arguments.pop("op"))
    signal.setitimer(signal.ITIMER_PROF, arguments.get("seconds", 0))
    try:
        answer = operation(**arguments)
        return None if answer is None else f'{{"value":{answer}}}'
    except _PastLimit as past:
        limit = past.args
    except (MemoryError, RecursionError) as fault:
        limit = ("memory" if isinstance(fault, MemoryError) else "stack",)
    except _quickjs.JSException as thrown:
        text = str(thrown)
        limit = ("time" if "interrupted" in text else "stack" if "call stack" in text else "memory", text)
    except (KeyError, UnicodeError):  # The context is gone, or a loop has tampered with its driver.
        limit = ("memory",)
    operations.close(arguments.get("id", 0))
    return json.dumps({"limit": limit})


def serve(descriptor: int) -> None:
    with contextlib.suppress(ValueError, OSError):  # macOS has no such limit; a lower one may be set.
        resource.setrlimit(resource.RLIMIT_AS, (WORKER_MEMORY, WORKER_MEMORY))
    operations = _Operations()
    with contextlib.suppress(ConnectionError), socket.socket(fileno=descriptor) as host:
        for line in host.makefile("rb"):
            if not line.endswith(b"\n"):
                break
            answer = _answer(operations, line)
            signal.setitimer(signal.ITIMER_PROF, 0)
            if answer is not None:
                host.sendall(answer.encode() + b"\n")


_PRELUDES = {name: Path(__file__).with_name(f"{name}.js").read_text("utf-8") for name in ("loop", "checks")}

if __name__ == "__main__":
    serve(int(sys.argv[1]))
