"""Compile JavaScript without running it."""

import json
import re
import threading
from functools import cache, lru_cache
from typing import NamedTuple

import _quickjs

from ..ir.limits import LOOP_MEMORY

# Text that closes one wrapper of a pair cannot close the other, so what compiles in both stands alone.
_BODY = (("async function loop() {", "}"), ("({async loop() {", "}})"))
_EXPRESSION = (("[", "]"), ("(", ")"))
_thread = threading.local()


class SyntaxFault(NamedTuple):
    message: str
    row: int
    byte: int


class BuiltIn(NamedTuple):
    """`members` are those of the globals and of their instances."""

    globals: frozenset[str]
    members: frozenset[str]


@cache
def built_in_names() -> BuiltIn:
    script = """{
        const own = value => (Object(value) === value ? Object.getOwnPropertyNames(value) : []);
        const parts = one => [one, one?.prototype, Object.getPrototypeOf(one?.prototype ?? {})];
        const iterator = Object.getPrototypeOf([].values());
        const owners = [iterator, /(?:)/d.exec(""), /(?:)/, ...own(globalThis).flatMap(at => parts(globalThis[at]))];
        JSON.stringify([own(globalThis), owners.flatMap(own)]);
    }"""
    return BuiltIn(*map(frozenset, json.loads(_quickjs.Context().eval(script))))


@lru_cache(maxsize=1024)
def syntax_fault(text: str, *, expression: bool = False) -> SyntaxFault | None:
    if not hasattr(_thread, "context"):  # A context belongs to the thread that made it.
        _thread.context = _quickjs.Context()
        _thread.context.set_memory_limit(LOOP_MEMORY)
    for opening, closing in _EXPRESSION if expression else _BODY:
        try:
            # The whole script is compiled before its first statement stops it.
            _thread.context.eval(f"throw 'compiled'; {opening}\n{text}\n{closing}")
        except _quickjs.JSException as thrown:
            message, _, stack = str(thrown).partition("\n")
            if message != "compiled":
                place = re.search(r":(\d+):(\d+)", stack)
                row, byte = (int(place[1]) - 2, int(place[2]) - 1) if place else (0, 0)
                return SyntaxFault(message.removeprefix("SyntaxError: "), max(row, 0), max(byte, 0))
    return None
