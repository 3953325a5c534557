"""A run's use of the worker: contexts that survive its death, and limits worded as diagnostics."""

import asyncio
import itertools
import json

from ..ir.codes import Kind
from ..ir.diagnostics import TrothError, error
from ..ir.limits import DATA_BYTES, LOOP_MEMORY, MB
from ..ir.nodes import Schema
from ..ir.source import Span
from ..ir.values import Json
from .connection import Connection, PastLimit, WorkerLost
from .validation import Violation, is_plain, violations

_SMALL_VALUE = 50_000
_ids = itertools.count(1)


class Sandbox:
    def __init__(self, connection: Connection, step_seconds: float) -> None:
        self.connection = connection
        self.step_seconds = step_seconds
        self.in_flight = 0
        self.completed = 0

    async def ask(self, *operations: Json) -> Json:
        """The last operation's answer."""
        self.in_flight += 1
        try:
            answers = [self.connection.ask(op | {"seconds": self.step_seconds}) for op in operations]
            if len(answers) == 1:
                return await answers[0]
            outcomes = await asyncio.gather(*answers, return_exceptions=True)
            if fault := next((item for item in outcomes if isinstance(item, BaseException)), None):
                raise fault
            return outcomes[-1]
        finally:
            self.in_flight -= 1
            self.completed += 1

    def prepare(self, module: str) -> None:
        """Have the worker import something now, while models are answering, rather than when it is needed."""
        self.connection.tell({"op": "prepare", "module": module})

    async def violations(self, schema: Schema, value: Json) -> list[Violation]:
        """In the worker, unless the work is sure to be small."""
        if is_plain(schema.value) and len(json.dumps(value)) <= _SMALL_VALUE:
            return violations(schema.value, value)
        while True:
            try:
                answer = await self.ask({"op": "validate", "schema": schema.value, "value": value})
                break
            except WorkerLost:
                continue
            except PastLimit as past:
                raise self.limit_error("validating against this schema", past, schema.span) from None
        return [Violation(tuple(path), *rest) for path, *rest in answer]

    def limit_error(self, subject: str, past: PastLimit, span: Span) -> TrothError:
        message, help = {
            "time": (
                f"took more than {self.step_seconds:g} s of CPU in one step",
                "look for an endless loop or a slow regular expression, or raise `limits.step_seconds`",
            ),
            "memory": (f"ran out of memory ({LOOP_MEMORY // MB} MB)", "look for a value that keeps growing"),
            "stack": ("overflowed the stack", "look for recursion that does not end"),
            "size": (f"made a value larger than {DATA_BYTES // MB} MB", "split the work into several runs"),
        }[past.limit]
        return error(Kind.LOOP_LIMIT, f"{subject} {message}", span, help)


class Session:
    """One JavaScript context. It is deterministic, so sending its operations again rebuilds it."""

    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox
        self._id = next(_ids)
        self._history: list[Json] = []
        self._generation = sandbox.connection.generation
        self._sent = 0

    def queue(self, operation: Json) -> None:
        """Add an operation whose answer does not matter. It goes with the next one that does."""
        self._history.append(operation | {"id": self._id})

    async def ask(self, operation: Json) -> Json:
        self.queue(operation)
        while True:
            if self._generation != self._sandbox.connection.generation:
                self._generation, self._sent = self._sandbox.connection.generation, 0
            unsent, self._sent = self._history[self._sent :], len(self._history)
            try:
                return await self._sandbox.ask(*unsent)
            except WorkerLost:
                continue

    def close(self) -> None:
        if self._sent and self._generation == self._sandbox.connection.generation:
            self._sandbox.connection.tell({"op": "close", "id": self._id})
        self._history, self._sent = [], 0
