"""The worker process. It answers each JSON line on its socket with one, in order.

It has one thread and no secrets. An operation that outlasts its CPU allowance is stopped by the engine or,
failing that, by a timer that ends the process.
"""

import contextlib
import json
import os
import re
import resource
import signal
import socket
import sys
import time
from collections import defaultdict
from collections.abc import Callable

import _quickjs

from ..ir.limits import FIRST_LOOP_LINE, LOOP_MEMORY, MB, STEP_BYTES, WORKER_MEMORY
from ..ir.pieces import Piece, Pieces
from .bytecode import Compiled

# Below this, any one loop can still grow to its own limit, and hand over all that it made.
_CROWDED = WORKER_MEMORY - 2 * LOOP_MEMORY
_LONGEST_GRACE = 1.0
# The engine has one class for several of its limits, and so these are all that tells them apart.
_ENGINE_LIMITS = {
    "InternalError: interrupted": "time",
    "InternalError: out of memory": "memory",
    "InternalError: string too long": "memory",
    "RangeError: invalid string length": "memory",
    "RangeError: Maximum call stack size exceeded": "stack",
}
# Whether any pattern finds anything, in any case and wherever it starts.
_MATCH = """given => {
  const [patterns, texts] = JSON.parse(given);
  return patterns.some(([source, flags]) => {
    const pattern = new RegExp(source, flags.replace(/[giy]/g, "") + "gi");
    return texts.some(text => text.matchAll(pattern).some(([found]) => found));
  });
}"""
# Hands the host's functions and its own parts to a prelude, and its `entry` to the host, and leaves none in reach.
_OPENING = """globalThis.takeEntry = () => {
  const { host, hostDigest, fetchText } = globalThis;
  for (const name of ["host", "hostDigest", "fetchText", "takeEntry"]) delete globalThis[name];
  const noTemplates = () => JSON.stringify({ error: "render: this composite has no Templates section" });
  const [prelude, ...parts] = [SCRIPTS];
  return prelude(host ?? noTemplates, hostDigest, fetchText, ...parts);
}"""
_IDLE_STEP = '{"requests":[],"pieces":[],"logs":[],"warnings":[]}'
_USES_DIGEST = re.compile(r"(?<![.\w])digest\b")


class _PastLimit(Exception):
    """The argument names the limit; the second, if any, is a JavaScript stack."""


class _Script:
    """A context with a prelude, whose `entry` hands out its functions by name."""

    def __init__(self, prelude: str, templates: dict[str, str], fetch: Callable[[str], str] | None = None) -> None:
        self.context = _quickjs.Context()
        self.context.set_memory_limit(LOOP_MEMORY)
        self.context.set_max_stack_size(2 * MB)
        self.context.add_callable("hostDigest", _digest)
        if templates:
            self.context.add_callable("host", lambda request: _render(templates, request))
        if fetch:
            self.context.add_callable("fetchText", fetch)
        _PRELUDES[prelude].run_in(self.context)
        self.entry = self.context.get("takeEntry")()


class _Checks(_Script):
    """Long texts stay outside the context until a check reads them."""

    def __init__(self, templates: dict[str, str]) -> None:
        self.texts = Pieces()
        super().__init__("checks", templates, self.texts.read)


class _Loop(_Script):
    def __init__(self, code: str, templates: dict[str, str], watch_state: bool) -> None:
        super().__init__("loop", templates)
        self.watch_state = watch_state
        # The engine refuses to call Python under its own time limit, which leaves only the timer.
        self.timed = not (templates or _USES_DIGEST.search(code))
        self.deliver, self.collect = self.entry("deliver"), self.entry("collect")

    def step(self, seconds: float, action: Callable[[], object]) -> str:
        grace = min(seconds, _LONGEST_GRACE) if self.timed else 0
        signal.setitimer(signal.ITIMER_PROF, seconds + grace)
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
        if len(step) > STEP_BYTES:
            raise _PastLimit("size")
        if '"failure":{' in step and (failure := json.loads(step).get("failure")):
            limit = _ENGINE_LIMITS.get(failure["message"]) if failure.get("native") else None
            if limit in ("memory", "stack"):
                raise _PastLimit(_which_memory() if limit == "memory" else limit, failure["stack"])
            # The engine throws null when it has no room even for an error. So may a loop.
            if failure.get("empty") and _has_been_full():
                raise _PastLimit("worker memory" if _which_memory() == "worker memory" else "some memory")
        return step


def _digest(text: str) -> str:
    from ..ir.values import digest  # Few loops need OpenSSL, which is a sixth of a worker's memory.

    return digest(json.loads(text))


def _render(templates: dict[str, str], request: str) -> str:
    from .templates import compile_template

    name, data = json.loads(request)
    if not isinstance(name, str) or name not in templates:
        return json.dumps({"error": f"render: no template `{name}`; choose from {', '.join(templates)}"})
    try:
        return json.dumps({"text": compile_template(templates[name]).render(data)})
    except Exception as fault:  # A template's filters can raise anything.
        return json.dumps({"error": f"template `{name}`: {str(fault) or type(fault).__name__}"})


class _Run:
    """One run's contexts, and the operations on them. Each returns JSON text, or None if it has no answer."""

    def __init__(self) -> None:
        self.loops: dict[int, _Loop] = {}
        self.checks: dict[int, _Checks] = {}

    def start(
        self, id: int, seconds: float, code: str, templates: dict[str, str], watch_state: bool, setup: str
    ) -> str:
        loop = self.loops[id] = _Loop(code, templates, watch_state)
        body = loop.context.eval("\n" * (FIRST_LOOP_LINE - 2) + f"(async function () {{\n{code}\n}})")
        return loop.step(seconds, lambda: loop.entry("start")(body, setup))

    def deliver(self, id: int, seconds: float, delivery: str) -> str:
        loop = self.loops[id]
        return loop.step(seconds, lambda: loop.deliver(delivery))

    def deliver_until_it_moves(self, id: int, seconds: float, deliveries: list[str]) -> str:
        """Stops at the first delivery that makes the loop do anything. All must start within one step's time."""
        deadline, count, step = time.process_time() + seconds, 0, _IDLE_STEP
        while step == _IDLE_STEP and count < len(deliveries):
            if time.process_time() > deadline:
                raise _PastLimit("time")
            step, count = self.deliver(id, seconds, deliveries[count]), count + 1
        return f"[{count},{step}]"

    def open_checks(self, id: int, seconds: float, templates: dict[str, str], setup: str) -> str:
        self.checks[id] = _Checks(templates)
        self.checks[id].entry("open")(setup)
        return "null"

    def evaluate(self, id: int, seconds: float, texts: dict[str, list[Piece]], updates: str, expressions: str) -> str:
        self.checks[id].texts.add(texts)
        return str(self.checks[id].entry("evaluate")(updates, expressions))

    def validate(self, seconds: float, schema: object, value: object, formats: bool) -> str:
        from .validation import violations

        return json.dumps(violations(schema, value, formats=formats))

    def match(self, seconds: float, patterns: list[list[str]], texts: list[str]) -> str:
        context = _quickjs.Context()
        context.set_memory_limit(LOOP_MEMORY)
        signal.setitimer(signal.ITIMER_PROF, seconds + min(seconds, _LONGEST_GRACE))
        context.set_time_limit(seconds)
        return json.dumps(context.eval(_MATCH)(json.dumps([patterns, texts])))

    def prepare(self, module: str) -> None:
        __import__(f"{__package__}.{module}")

    def close(self, id: int) -> None:
        self.loops.pop(id, None)
        self.checks.pop(id, None)


def _address_space() -> int:
    """Where its size cannot be read, it is not limited either."""
    return 0 if _SIZES is None else int(os.pread(_SIZES, 20, 0).split()[0]) * resource.getpagesize()


def _has_been_full() -> bool:
    """Whether this process was ever as large as a loop may grow."""
    if _SIZES is None:  # macOS counts this in bytes.
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss > LOOP_MEMORY // 2
    with open("/proc/self/status", "rb") as status:
        return any(int(line.split()[1]) * 1024 > LOOP_MEMORY for line in status if line.startswith(b"VmPeak"))


def _which_memory() -> str:
    """The engine says only that it is out of memory. Far from the worker's limit, that can only be the loop's own."""
    return "worker memory" if _address_space() > WORKER_MEMORY - LOOP_MEMORY else "memory"


def _answer(runs: dict[int, _Run], line: bytes) -> str | None:
    arguments = json.loads(line.decode())
    name, run_id = arguments.pop("op"), arguments.pop("run")
    if name == "leave":
        runs.pop(run_id, None)
        return None
    if arguments.pop("shared", False) and _address_space() > _CROWDED:
        return '{"crowded":true}'
    run = runs[run_id]
    if name == "validate" or arguments.get("templates"):  # The time that an import takes is not the run's.
        run.prepare("validation" if name == "validate" else "templates")
    signal.setitimer(signal.ITIMER_PROF, arguments.get("seconds", 0))
    try:
        answer = getattr(run, name)(**arguments)
        return None if answer is None else f'{{"value":{answer}}}'
    except _PastLimit as past:
        limit = past.args
    except (MemoryError, RecursionError) as fault:
        limit = ("worker memory" if isinstance(fault, MemoryError) else "stack",)
    except _quickjs.JSException as thrown:
        first_line = str(thrown).partition("\n")[0]
        found = _ENGINE_LIMITS.get(first_line, "memory" if _has_been_full() else "fault")
        limit = (_which_memory() if found == "memory" else found, str(thrown))
    except (KeyError, UnicodeError):  # An earlier operation lost the context, or a loop has tampered with its driver.
        limit = ("fault",)
    signal.setitimer(signal.ITIMER_PROF, 0)
    run.close(arguments.get("id", 0))
    return json.dumps({"limit": limit})


def serve(descriptor: int) -> None:
    with contextlib.suppress(ValueError, OSError):  # macOS has no such limit; a lower one may be set.
        resource.setrlimit(resource.RLIMIT_AS, (WORKER_MEMORY, WORKER_MEMORY))
    runs: dict[int, _Run] = defaultdict(_Run)
    with contextlib.suppress(ConnectionError), socket.socket(fileno=descriptor) as host:
        for line in host.makefile("rb"):
            if not line.endswith(b"\n"):
                break
            answer = _answer(runs, line)
            signal.setitimer(signal.ITIMER_PROF, 0)
            if answer is not None:
                host.sendall(answer.encode() + b"\n")


def _prelude(*names: str) -> Compiled:
    return Compiled(_OPENING.replace("SCRIPTS", ",".join(map(_source_of, names))))


def _source_of(name: str) -> str:
    with open(os.path.join(os.path.dirname(__file__), f"{name}.js"), encoding="utf-8") as file:
        return file.read()


_PRELUDES = {"loop": _prelude("loop"), "checks": _prelude("checks", "helpers")}
_SIZES = os.open("/proc/self/statm", os.O_RDONLY) if os.path.exists("/proc/self/statm") else None

if __name__ == "__main__" and sys.argv[1:]:
    serve(int(sys.argv[1]))
