"""A delegation loop as a step function: one reply in, new requests or an ending out."""

import asyncio
import json
import re
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from ..ir.asks import Ask, Body, Delivery, SlotReference
from ..ir.codes import Kind
from ..ir.diagnostics import Diagnostic
from ..ir.encoding import encoded
from ..ir.errors import TrothError
from ..ir.frozen import frozen
from ..ir.limits import DATA_BYTES, FIRST_LOOP_LINE, NESTING, STEP_REQUEST_BYTES
from ..ir.nodes import Composite
from ..ir.source import Code, Span
from ..ir.texts import Texts
from ..ir.values import Json, compact, require_shallow
from ..ir.wording import excerpt
from .client import Sandbox, Session
from .pool import Operation, PastLimit

_MOST_WARNINGS = 20
_FRAME = re.compile(r"<input>:(\d+):(\d+)")
_REPETITION = re.compile(rb"\b(?:while|for) *\(|\bdo *\{")
# How a request's body refers to a long string: by the numbers of its pieces, after a NUL. Keys never do.
_REFERENCE = re.compile(r'"\\u0000(?<=[:,\[]"\\u0000)([\d,]+)"(?!:)')


@frozen(slots=True)
class Step:
    """`result` and `state` are JSON text. `failed_call` is set if the failure is a call's, left uncaught."""

    requests: list[Ask]
    logs: list[str]
    result: str | None = None
    state: str | None = None
    failure: Diagnostic | None = None
    failed_call: int | None = None
    warnings: tuple[Diagnostic, ...] = ()


def _position(stack: str) -> tuple[int, int]:
    """The row and byte of the innermost frame of a JavaScript stack that is in the loop."""
    frames = ((int(frame[1]) - FIRST_LOOP_LINE, int(frame[2]) - 1) for frame in _FRAME.finditer(stack))
    return next((frame for frame in frames if frame[0] >= 0), (0, 0))


def _place_in(code: Code, stack: str) -> Span:
    return code.at(*_position(stack)) if stack else code.span


def _place_of_spin(code: Code, stack: str) -> Span:
    """Interrupted at a jump, the engine names the `await` at which the step began. The spin is in a loop after that."""
    row, byte = _position(stack)
    rows = code.text.encode(errors="replace").split(b"\n")
    if row < len(rows) and rows[row][byte:].startswith(b"await"):
        for number, line in enumerate(rows[row:], row):
            if found := _REPETITION.search(line, byte if number == row else 0):
                return code.at(number, found.start())
    return _place_in(code, stack)


def call_site(code: Code, request: Ask) -> Span:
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
        require_shallow(text)


def _whole(body: str, pieces: list[str]) -> str:
    """A long body is itself given by reference."""
    return "".join(pieces[int(number)] for number in body[1:].split(",")) if body.startswith("\0") else body


def _require_room(bodies: Iterable[str], pieces: list[str]) -> None:
    """Before any of them is put together."""
    sizes = [
        len(body) + sum(len(pieces[int(n)]) for numbers in _REFERENCE.findall(body) for n in numbers.split(","))
        for body in bodies
    ]
    if max(sizes, default=0) > DATA_BYTES or sum(sizes) > STEP_REQUEST_BYTES:
        raise PastLimit("size" if max(sizes) > DATA_BYTES else "total size")


class SlotWatch(NamedTuple):
    """Asks a loop to report the slots that each call passes on. `literals` are those whose names it spells out.

    To the targets in `composites`, a slot is passed on wherever it stands in the request.
    """

    literals: tuple[str, ...]
    composites: tuple[str, ...]
    proved: bool


class Loop:
    """Its requests are held in `texts`. It `shares` a realm if it changes nothing but its own values."""

    def __init__(self, sandbox: Sandbox, composite: Composite, texts: Texts, *, shares: bool) -> None:
        self._sandbox = sandbox
        self._composite = composite
        self._texts = texts
        self._session = Session(sandbox, shares=shares)
        self._last_body: Body | None = None
        self._is_slow = False

    async def start(
        self, input: Json, slots: Collection[str], watch: SlotWatch | None = None, *, watch_state: bool = False
    ) -> Step:
        setup = {
            "input": input,
            "slots": list(slots),
            "watch": watch and watch._asdict(),
            "strict": self._sandbox.strict,
        }
        code, templates = self._composite.loop.text, self._composite.template_texts
        operation = {"op": "loop", "code": code, "templates": templates, "watch_state": watch_state}
        return await self._step(operation | {"setup": encoded(setup).decode()})

    async def deliver(self, delivery: Delivery) -> Step:
        return await self._step({"op": "deliver", "deliveries": [encoded(delivery.to_json()).decode()]})

    async def deliver_until_it_moves(self, deliveries: Sequence[Delivery]) -> tuple[int, Step] | None:
        """How many it took, one at a time, and its step on the last. None if it took none, having passed a limit."""
        if self._is_slow:
            return None
        texts = [encoded(delivery.to_json()).decode() for delivery in deliveries]
        try:
            count, answer = await self._session.ask({"op": "deliver", "deliveries": texts})
        except PastLimit:
            self._is_slow = True
            return None
        return count, await self._step_of(answer)

    def close(self) -> None:
        self._session.close()

    async def _step(self, operation: Operation) -> Step:
        try:
            answer = await self._session.ask(operation)
            return await self._step_of(answer[1] if operation["op"] == "deliver" else answer)
        except PastLimit as past:
            raise self._limit_error(past) from None

    async def _step_of(self, answer: Json) -> Step:
        """A value that cannot be carried is the step's failure."""
        try:
            return await self._decode(answer)
        except PastLimit as past:
            failure = self._limit_error(past).cause
        except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as fault:
            message = f"the loop made a value that cannot be carried: {excerpt(str(fault))}"
            failure = Diagnostic(Kind.LOOP, message, self._composite.loop.span, "use plain JSON values")
        return Step([], [], failure=failure)

    def _limit_error(self, past: PastLimit) -> TrothError:
        place = (_place_of_spin if past.limit == "time" else _place_in)(self._composite.loop, past.stack)
        return self._sandbox.limit_error("the loop", past, place)

    async def _decode(self, answer: Json) -> Step:
        if failure := answer.get("failure"):
            return Step([], answer["logs"], failure=self._failure(failure), failed_call=failure.get("call"))
        result, state = answer.get("result"), answer.get("state")
        for text in filter(None, (result, state)):
            _require_carriable(text)
        pieces = [compact(piece)[1:-1] for piece in answer["pieces"]]
        if pieces:
            _require_room((_whole(request["body"] or "", answer["pieces"]) for request in answer["requests"]), pieces)
        asks = []
        for request in answer["requests"]:
            asks.append(self._ask(request | {"body": _whole(request["body"] or "", answer["pieces"])}, pieces))
            if pieces:  # Long requests take a while to put together, and other runs share this event loop.
                await asyncio.sleep(0)
        warnings = tuple(map(self._warning, answer["warnings"][:_MOST_WARNINGS]))
        return Step(asks, answer["logs"], result, state, warnings=warnings)

    def _ask(self, request: Json, pieces: list[str]) -> Ask:
        if text := request.pop("body"):
            self._last_body = self._body(text, pieces)
        if self._last_body is None:
            raise ValueError("a request has no body")
        handed = tuple(SlotReference(tuple(path), slot, index) for path, slot, index in request.pop("handed", ()))
        reaches = tuple(request.pop("reaches", ()))
        return Ask(**request, body=self._last_body, handed=handed, reaches=reaches)

    def _body(self, text: str, pieces: list[str]) -> Body:
        _require_carriable(text)
        parts = json.loads(text)
        if pieces:
            text = _REFERENCE.sub(lambda found: f'"{"".join(pieces[int(n)] for n in found[1].split(","))}"', text)
            if parts["model"] is not None or parts["schema"] is not None or "tool" in parts:
                parts = json.loads(text)
        brief, records, input = (parts[name] for name in ("brief", "records", "input"))
        attached, last_turn = parts.get("attach", ()), parts.get("messages", [{}])[-1]
        return Body(
            self._texts.hold(text),
            parts["model"],
            parts["schema"],
            is_empty=not (brief or records or attached) and input is None and last_turn.get("role") != "user",
            tools=tuple(map(str, parts.get("tools", ()))),
            tool=parts.get("tool"),
            files=tuple(str(file["digest"]) for file in attached),
        )

    def _warning(self, warning: Json) -> Diagnostic:
        message = f"`{self._composite.name}` warns: {excerpt(str(warning['message']), 1000)}"
        return Diagnostic(Kind.LOOP_WARNING, message, _place_in(self._composite.loop, warning["stack"]))

    def _failure(self, failure: Json) -> Diagnostic:
        message, span = failure["message"], _place_in(self._composite.loop, failure["stack"])
        name = self._composite.name
        if failure.get("refused"):
            return Diagnostic(Kind.INPUT, f"`{name}` refused its input: {excerpt(message, 500)}", span)
        help = "correct the loop" if failure.get("fatal") else "correct the loop, or catch the error there"
        return Diagnostic(Kind.LOOP, f"the loop of `{name}` threw: {excerpt(message, 500)}", span, help)
