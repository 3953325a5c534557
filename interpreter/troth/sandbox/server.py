"""The worker process. It answers each JSON line on its socket with one, in order.

It has one thread and no secrets. An operation that outlasts its CPU allowance is stopped by the engine or,
failing that, by a timer that ends the process.
"""

import contextlib
import json
import os
import re
import resource
import sys
from collections import defaultdict
from collections.abc import Callable
from functools import cache, lru_cache, partial
from signal import ITIMER_PROF, setitimer
from time import monotonic, process_time

import _quickjs

from ..ir.limits import FIRST_LOOP_LINE, LOOP_MEMORY, MB, STEP_BYTES, WORKER_MEMORY
from ..ir.options import OCCASIONAL, OPTION_NAMES, SAID
from ..ir.pieces import Piece, Pieces

TYPE_CHECKING = False  # `typing` would be half a megabyte of each worker.
if TYPE_CHECKING:
    from ..ir.values import Json

# Below this, any one loop can still grow to its own limit, and hand over all that it made.
_CROWDED = WORKER_MEMORY - 2 * LOOP_MEMORY
_LONGEST_GRACE = 1.0
# Answers to messages that came together go together, which wakes the host once, unless they take longer than this.
_LONGEST_HOLD = 0.003
# The engine has one class for several of its limits, and so these are all that tells them apart.
_ENGINE_LIMITS = {
    "InternalError: interrupted": "time",
    "InternalError: out of memory": "memory",
    "InternalError: string too long": "memory",
    "RangeError: invalid string length": "memory",
    "RangeError: Maximum call stack size exceeded": "stack",
}
# Where the patterns find anything, in any case and wherever it starts.
_MATCH = """given => {
  const [patterns, texts] = JSON.parse(given);
  const sought = patterns.map(([source, flags]) => new RegExp(source, flags.replace(/[giy]/g, "") + "gi"));
  return JSON.stringify(texts.map(text => {
    const found = sought.flatMap(pattern => [...text.matchAll(pattern).filter(([match]) => match)]);
    let unit = 0, letter = 0; // Python counts a surrogate pair as one.
    const ends = found.flatMap(({ 0: match, index }) => [index, index + match.length]).sort((a, b) => a - b);
    const inLetters = new Map(ends.map(end => {
      for (; unit < end; letter++) unit += text.codePointAt(unit) > 0xffff ? 2 : 1;
      return [end, letter];
    }));
    return found.map(({ 0: match, index }) => [inLetters.get(index), inLetters.get(index + match.length)]);
  }));
}"""
# Hands the host's functions to a realm's scripts, and leaves none in reach.
_OPENING = """{
  const { hostRender: render, hostDigest: digest, fetchText } = globalThis, isFrozen = %s, options = %s;
  for (const name of ["hostRender", "hostDigest", "fetchText"]) delete globalThis[name];
  const [freeze, prelude, ...parts] = [%s];
  prelude({ render, digest, fetchText, ...options, freeze, isFrozen }, ...parts);
}"""
_OPTIONS = json.dumps({"options": OPTION_NAMES, "occasional": OCCASIONAL, "said": SAID})
_decode = json.JSONDecoder().raw_decode
_SCRIPTS = {"loop": ("loop",), "checks": ("checks", "helpers")}
_IDLE_STEP = "{}"
# Data can lead to a built-in, as the key `constructor` does. Writing to one fails only where it is frozen.
_FROZEN = re.compile(r"object is not extensible|' is read-only")
_NEEDS_OWN_REALM = re.compile(rf'"error":"(?:out of memory|[^"]*(?:{_FROZEN.pattern}))')
_CALLS_HOST = re.compile(r"(?<![.\w])(?:digest|render)\b")
# A shared realm that holds more than this is given up, so that each run in it has nearly all of a loop's memory.
_MOST_SHARED = 32 * MB
# Weighing a realm walks its heap, so it is done only after this much work, or growth.
_SECONDS_UNWEIGHED, _BYTES_UNWEIGHED = 0.02, 8 * MB


class _PastLimit(Exception):
    """The argument names the limit; the second, if any, is a JavaScript stack."""


class _Evicted(Exception):
    """The session must be made again in a realm of its own."""


class _Realm:
    """A JavaScript context. One that `is_shared` is frozen, and serves many sessions."""

    def __init__(self, kind: str, *, is_shared: bool, is_frozen: bool = True) -> None:
        self.is_shared = is_shared
        self.is_open = True
        # It was closed for one session's slowness, so the others may share a new one.
        self.was_interrupted = False
        self.context = context = _quickjs.Context()
        context.set_memory_limit(LOOP_MEMORY)
        context.set_max_stack_size(2 * MB)
        # They may not hold the realm, or only the cycle collector would free it.
        self._host = host = _Host()
        context.add_callable("hostDigest", _digest)
        context.add_callable("hostRender", host.render)
        context.add_callable("fetchText", host.fetch_text)
        scripts = [_script("freeze") if is_frozen else "() => {}", *map(_script, _SCRIPTS[kind])]
        self.entry = cache(context.eval(_OPENING % (json.dumps(is_frozen), _OPTIONS, ",".join(scripts))))
        self.compiled = lru_cache(maxsize=256)(partial(_compiled, context))
        self._work, self._size, self._weighing = 0.0, _address_space(), 0.0

    def enter(self, templates: dict[str, str], texts: Pieces | None = None) -> None:
        if not self.is_open:
            raise _PastLimit("realm") if self.was_interrupted else _Evicted
        self._host.templates, self._host.texts = templates, texts

    def weigh(self, seconds: float, size: int) -> None:
        """After some seconds of work in it, with the process at some size."""
        self._work += seconds
        if self._work > _SECONDS_UNWEIGHED + 10 * self._weighing or size > self._size + _BYTES_UNWEIGHED:
            began = process_time()
            if self.context.memory()["malloc_size"] > _MOST_SHARED:
                self.context.gc()
                self.is_open = self.is_open and self.context.memory()["malloc_size"] <= _MOST_SHARED
            self._work, self._size, self._weighing = 0, size, process_time() - began


class _Host:
    """What the session that is running may ask of Python."""

    templates: dict[str, str]
    texts: Pieces | None

    def fetch_text(self, key: str) -> str:
        assert self.texts
        return self.texts.read(key)

    def render(self, request: str) -> str:
        name, data = json.loads(request)
        if not self.templates:
            return json.dumps({"error": "render: this composite has no Templates section"})
        if not isinstance(name, str) or name not in self.templates:
            return json.dumps({"error": f"render: no template `{name}`; choose from {', '.join(self.templates)}"})
        from .templates import compile_template

        try:
            return json.dumps({"text": compile_template(self.templates[name]).render(data)})
        except Exception as fault:  # A template's filters can raise anything.
            return json.dumps({"error": f"template `{name}`: {str(fault) or type(fault).__name__}"})


_shared: dict[str, _Realm] = {}
# The process is no larger than this, which spares asking before each operation.
_size = 0


def _realm(kind: str, shares: bool, frozen: bool = True) -> _Realm:
    if not shares:
        return _Realm(kind, is_shared=False, is_frozen=frozen)
    if kind not in _shared or not _shared[kind].is_open:
        _shared[kind] = _Realm(kind, is_shared=True)
    return _shared[kind]


def _compiled(context: _quickjs.Context, loop: str, names: str, definitions: str) -> tuple[object, bool]:
    """What makes the loop's function, and whether that calls Python. Each run gets its own, since it can reach it."""
    maker = f"async function () {{\n{loop}\n}}"
    if names:  # They come after it, so that its lines keep their numbers.
        maker = f'(({names}) => {maker})(...(() => {{ "use strict";\n{definitions}\n; return [{names}]; }})())'
    source = "\n" * (FIRST_LOOP_LINE - 2) + f"({names and '__release'}) => {maker}"
    return context.eval(source), bool(_CALLS_HOST.search(source))


@cache
def _script(name: str) -> str:
    with open(os.path.join(os.path.dirname(__file__), f"{name}.js"), encoding="utf-8") as file:
        return file.read()


def _digest(text: str) -> str:
    from ..ir.values import digest  # Few loops need OpenSSL, which is a sixth of a worker's memory.

    return digest(json.loads(text))


class _Checks:
    """Long texts stay outside the realm until a check reads them."""

    def __init__(self, realm: _Realm, id: int, templates: dict[str, str]) -> None:
        self.realm, self._id, self._templates, self._texts = realm, id, templates, Pieces()

    def start(self, seconds: float, setup: str) -> str:
        self.realm.entry("open")(self._id, setup)
        return "null"

    def evaluate(self, seconds: float, texts: dict[str, list[Piece]], request: str) -> str:
        if texts:
            self._texts.add(texts)
        self.realm.enter(self._templates, self._texts)
        setitimer(ITIMER_PROF, seconds)
        answer: str = self.realm.entry("evaluate")(self._id, request)
        needs_own_realm = '"error":' in answer and _NEEDS_OWN_REALM.search(answer)
        if self.realm.is_shared and (needs_own_realm or self.realm.context.execute_pending_job()):
            raise _Evicted  # No other run may be made to do the work that it has left behind.
        return answer


class _Loop:
    def __init__(self, realm: _Realm, id: int, templates: dict[str, str]) -> None:
        self.realm, self._id, self._templates = realm, id, templates

    def start(self, seconds: float, code: list[str], watch_state: bool, setup: str) -> str:
        setitimer(ITIMER_PROF, seconds)
        self._watch_state, (body, calls_host) = watch_state, self.realm.compiled(*code)
        # The engine refuses to call Python under its own time limit, which leaves only the timer.
        self._timed = not (self._templates or calls_host)
        return f"[{self._step(seconds, 'start', body, setup)}]"

    def deliver(self, seconds: float, room: int, *deliveries: str) -> str:
        """Stops once what the loop has done takes more characters than `room`. All must start in one step's time."""
        steps, deadline = list[str](), process_time() + seconds if len(deliveries) > 1 else 0
        for delivery in deliveries:
            if steps and process_time() > deadline:
                raise _PastLimit("time")
            steps.append(step := self._step(seconds, "deliver", delivery))
            if (room := room - len(step) + len(_IDLE_STEP)) < 0:
                break
        return f"[{','.join(steps)}]"

    def _step(self, seconds: float, entry: str, *arguments: object) -> str:
        realm, context = self.realm, self.realm.context
        realm.enter(self._templates)
        setitimer(ITIMER_PROF, seconds + min(seconds, _LONGEST_GRACE) if self._timed else seconds)
        context.set_time_limit(seconds if self._timed else -1)
        # The clock on the wall is far cheaper to read, and is never behind.
        deadline, earliest = process_time() + seconds, monotonic() + seconds
        realm.entry(entry)(self._id, *arguments)
        # The engine's limit restarts with each job, and a Promise executor can swallow it.
        while context.execute_pending_job() and (monotonic() < earliest or process_time() < deadline):
            pass
        overran = monotonic() >= earliest and process_time() >= deadline
        if overran:
            context.execute_pending_job()  # Lets the driver hear where the engine interrupted.
        step: str = realm.entry("collect")(self._watch_state)
        if overran:
            raise _PastLimit("time", json.loads(step).get("failure", {}).get("stack", ""))
        if len(step) > STEP_BYTES:
            raise _PastLimit("size")
        if '"failure":{' in step and (failure := json.loads(step).get("failure")):
            limit = _ENGINE_LIMITS.get(failure["message"]) if failure.get("native") else None
            if realm.is_shared and _FROZEN.search(failure["message"]):
                raise _Evicted
            if limit in ("memory", "stack"):
                raise _PastLimit(_which_memory() if limit == "memory" else limit, failure["stack"])
            # The engine throws null when it has no room even for an error. So may a loop.
            if failure.get("empty") and _has_been_full():
                raise _PastLimit("worker memory" if _which_memory() == "worker memory" else "some memory")
        if realm.is_shared and context.execute_pending_job():  # A `toJSON` has left work, which the next run would do.
            raise _PastLimit("memory")
        return step


def _validate(seconds: float, schema: object, value: object, formats: bool) -> str:
    from .validation import violations

    setitimer(ITIMER_PROF, seconds)
    return json.dumps(violations(schema, value, formats=formats))


def _match(seconds: float, patterns: list[list[str]], texts: list[str]) -> str:
    context = _quickjs.Context()
    context.set_memory_limit(LOOP_MEMORY)
    setitimer(ITIMER_PROF, seconds + min(seconds, _LONGEST_GRACE))
    context.set_time_limit(seconds)
    return json.dumps(json.loads(context.eval(_MATCH)(json.dumps([patterns, texts]))))


_Sessions = dict[int, _Loop | _Checks]
_KINDS: dict[str, type[_Loop | _Checks]] = {"loop": _Loop, "checks": _Checks}
_ALONE: dict[str, Callable[..., str]] = {"validate": _validate, "match": _match}


def _address_space() -> int:
    """Where its size cannot be read, it is not limited either."""
    return 0 if _SIZES is None else int(os.pread(_SIZES, 20, 0).partition(b" ")[0]) * _PAGE


def _has_been_full() -> bool:
    """Whether this process was ever as large as a loop may grow."""
    if _SIZES is None:  # macOS counts this in bytes.
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss > LOOP_MEMORY // 2
    with open("/proc/self/status", "rb") as status:
        return any(int(line.split()[1]) * 1024 > LOOP_MEMORY for line in status if line.startswith(b"VmPeak"))


def _which_memory() -> str:
    """The engine says only that it is out of memory. Far from the worker's limit, that can only be the loop's own."""
    return "worker memory" if _address_space() > WORKER_MEMORY - LOOP_MEMORY else "memory"


def _close(sessions: _Sessions, id: int) -> None:
    if (session := sessions.pop(id, None)) and session.realm.is_shared and session.realm.is_open:
        session.realm.entry("close")(id)


def _perform(sessions: _Sessions, id: int, seconds: float, name: str, *arguments: "Json") -> str:
    if name in _KINDS:
        shares, frozen, templates, *rest = arguments
        if templates:  # The time that an import takes is not the run's.
            __import__(f"{__package__}.templates")
        _close(sessions, id)
        sessions[id] = _KINDS[name](_realm(name, shares, frozen), id, templates)
        return sessions[id].start(seconds, *rest)
    answer: str = (_ALONE.get(name) or getattr(sessions[id], name))(seconds, *arguments)
    return answer


def _answer(sessions: _Sessions, id: int, seconds: float, operations: list[list["Json"]]) -> str:
    """That of the last operation."""
    global _size
    _size = WORKER_MEMORY
    try:
        began = monotonic()
        for operation in operations:
            answer = _perform(sessions, id, seconds, *operation)
        setitimer(ITIMER_PROF, 0)
        _size = _address_space()
        if id in sessions and sessions[id].realm.is_shared:
            sessions[id].realm.weigh(monotonic() - began, _size)
        return f'{{"value":{answer}}}'
    except _Evicted:
        limit: tuple[str, ...] = ("shared memory",)
    except _PastLimit as past:
        limit = past.args
    except (MemoryError, RecursionError) as fault:
        limit = ("worker memory" if isinstance(fault, MemoryError) else "stack",)
    except _quickjs.JSException as thrown:
        first_line = str(thrown).partition("\n")[0]
        found = _ENGINE_LIMITS.get(first_line, "memory" if _has_been_full() else "fault")
        limit = (_which_memory() if found == "memory" else found, str(thrown))
    except (KeyError, UnicodeError):  # An earlier operation lost the session, or a loop has tampered with its driver.
        limit = ("fault",)
    setitimer(ITIMER_PROF, 0)
    if (session := sessions.pop(id, None)) and session.realm.is_shared:
        session.realm.was_interrupted |= session.realm.is_open and limit[0] == "time"
        session.realm.is_open = False  # It may hold that session's unfinished jobs.
        limit = limit if limit[0] in ("time", "size", "realm") else ("shared memory",)
    return json.dumps({"limit": limit})


def _handle(runs: dict[int, _Sessions], line: bytearray) -> str | None:
    """A message is `ask`, `leave` or `prepare`. Only the first has an answer."""
    kind, run, *rest = _decode(line.decode())[0]
    if kind == "ask":
        id, seconds, has_neighbours, closed, operations = rest
        sessions = runs[run]
        for one in closed:
            _close(sessions, one)
        is_crowded = has_neighbours and _size > _CROWDED and _address_space() > _CROWDED
        return '{"crowded":true}' if is_crowded else _answer(sessions, id, seconds, operations)
    if kind == "prepare":
        __import__(f"{__package__}.{run}")
    elif sessions := runs.pop(run, {}):
        for id in list(sessions):
            _close(sessions, id)
    return None


def serve(descriptor: int) -> None:
    with contextlib.suppress(ValueError, OSError):  # macOS has no such limit; a lower one may be set.
        resource.setrlimit(resource.RLIMIT_AS, (WORKER_MEMORY, WORKER_MEMORY))
    runs: dict[int, _Sessions] = defaultdict(dict)
    for kind in _KINDS:  # While the host is still starting.
        _realm(kind, shares=True)
    unread, held = bytearray(), list[str]()
    with contextlib.suppress(ConnectionError), open(descriptor, "wb", closefd=False) as said:
        while data := os.read(descriptor, 1 << 16):
            unread += data
            if b"\n" not in data:
                continue
            *lines, unread = unread.split(b"\n")
            latest = monotonic() + _LONGEST_HOLD
            while lines:
                if answer := _handle(runs, lines.pop(0)):
                    held.append(answer)
                if held and not (lines and monotonic() < latest):
                    said.write("\n".join([*held, ""]).encode())
                    said.flush()
                    held, latest = [], monotonic() + _LONGEST_HOLD
                os.lseek(0, len(held), os.SEEK_SET)  # See `Process.held_back`.


_PAGE = resource.getpagesize()
_SIZES = os.open("/proc/self/statm", os.O_RDONLY) if os.path.exists("/proc/self/statm") else None

if __name__ == "__main__" and sys.argv[1:]:
    serve(int(sys.argv[1]))
