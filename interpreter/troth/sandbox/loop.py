"""A delegation loop as a step function: one reply in, new requests or an ending out."""

import json
import re
from collections.abc import Collection
from dataclasses import dataclass

from ..ir.codes import Kind
from ..ir.diagnostics import Diagnostic, TrothError, error, excerpt
from ..ir.limits import DATA_BYTES, NESTING
from ..ir.nodes import Composite
from ..ir.source import Code, Span
from ..ir.values import Json, audit
from .client import Sandbox, Session
from .connection import PastLimit
from .worker import FIRST_LOOP_LINE

_FRAME = re.compile(r"<input>:(\d+):(\d+)")
_ENGINE_LIMITS = {
    "InternalError: out of memory": "memory",
    "InternalError: string too long": "memory",
    "RangeError: invalid string length": "memory",
    "RangeError: Maximum call stack size exceeded": "stack",
    "null": "memory",  # What the engine throws when it has no room even for an error.
}


@dataclass(frozen=True, slots=True)
class Queued:
    """One `rlm` call as it was when made. `body` is JSON text, and `parts` the same parsed.

    Its keys are `brief`, `records`, `input`, `schema` and `model`. Equal calls may share one, so leave it unchanged.
    """

    ordinal: int
    slot: str
    index: int
    literal: bool
    lane: str | int
    stack: str
    body: str
    parts: dict[str, Json]


@dataclass(frozen=True, slots=True)
class Delivery:
    """A reply, or an error. A reply that is a declared failure comes with an error too."""

    ordinal: int
    reply: Json = None
    error: str | None = None

    @property
    def has_reply(self) -> bool:
        return self.error is None or self.reply is not None

    def to_json(self) -> Json:
        return {"ordinal": self.ordinal, "reply": self.reply, "error": self.error}


@dataclass(frozen=True, slots=True)
class Step:
    """`result` and `state` are JSON text. `failed_call` is set if the failure is a call's, left uncaught."""

    requests: list[Queued]
    logs: list[str]
    result: str | None = None
    state: str | None = None
    failure: Diagnostic | None = None
    failed_call: int | None = None


def _position(stack: str) -> tuple[int, int]:
    """The row and byte of the innermost frame of a JavaScript stack that is in the loop."""
    frames = ((int(frame[1]) - FIRST_LOOP_LINE, int(frame[2]) - 1) for frame in _FRAME.finditer(stack))
    return next((frame for frame in frames if frame[0] >= 0), (0, 0))


def place_in(code: Code, stack: str) -> Span:
    return code.at(*_position(stack)) if stack else code.span


def call_site(code: Code, request: Queued) -> Span:
    """The engine places a call at one of its arguments, so this looks back for the `rlm`."""
    row, byte = _position(request.stack)
    rows = code.text.encode(errors="replace").split(b"\n")[: row + 1]
    rows[-1] = rows[-1][: byte + len("rlm(")]
    found = ((number, rows[number].rfind(b"rlm(")) for number in reversed(range(len(rows))))
    return next((code.at(number, at, len("rlm")) for number, at in found if at >= 0), code.at(row, byte))


def _require_carriable(text: str) -> None:
    if len(text) > DATA_BYTES:
        raise PastLimit("size")
    if text.count("[") + text.count("{") > NESTING:
        audit(json.loads(text, parse_int=float))


class Loop:
    def __init__(self, sandbox: Sandbox, composite: Composite) -> None:
        self._sandbox = sandbox
        self._composite = composite
        self._session = Session(sandbox)
        self._last_body: tuple[str, Json] = "", {}

    async def start(self, input: Json, slots: Collection[str], *, watch_state: bool = False) -> Step:
        return await self._step(
            {
                "op": "start",
                "code": self._composite.loop.text,
                "templates": self._composite.template_texts,
                "watch_state": watch_state,
                "setup": json.dumps({"input": input, "slots": list(slots)}),
            }
        )

    async def deliver(self, delivery: Delivery) -> Step:
        return await self._step({"op": "deliver", "delivery": json.dumps(delivery.to_json())})

    def close(self) -> None:
        self._session.close()

    async def _step(self, operation: Json) -> Step:
        code = self._composite.loop
        try:
            return self._decode(await self._session.ask(operation))
        except PastLimit as past:
            raise self._sandbox.limit_error("the loop", past, place_in(code, past.stack)) from None
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as fault:
            message = f"the loop made a value that cannot be carried: {excerpt(str(fault))}"
            raise error(Kind.LOOP, message, code.span, "use plain JSON values") from None

    def _decode(self, answer: Json) -> Step:
        if failure := answer.get("failure"):
            return Step([], answer["logs"], failure=self._failure(failure), failed_call=failure.get("call"))
        result, state = answer.get("result"), answer.get("state")
        for text in filter(None, (result, state)):
            _require_carriable(text)
        return Step(list(map(self._queued, answer["requests"])), answer["logs"], result, state)

    def _queued(self, request: Json) -> Queued:
        if (body := request.pop("body")) is not None:
            _require_carriable(body)
            parsed = json.loads(body)
            self._last_body = body, {key: parsed[key] for key in ("brief", "records", "input", "schema", "model")}
        return Queued(**request, body=self._last_body[0], parts=self._last_body[1])

    def _failure(self, failure: Json) -> Diagnostic:
        message, span = failure["message"], place_in(self._composite.loop, failure["stack"])
        if limit := _ENGINE_LIMITS.get(message):
            raise TrothError(self._sandbox.limit_error("the loop", PastLimit(limit), span).cause)
        name = self._composite.name
        if failure.get("refused"):
            return Diagnostic(Kind.INPUT, f"`{name}` refused its input: {excerpt(message, 500)}", span)
        help = "correct the loop, or catch the error there"
        return Diagnostic(Kind.LOOP, f"the loop of `{name}` threw: {excerpt(message, 500)}", span, help)
