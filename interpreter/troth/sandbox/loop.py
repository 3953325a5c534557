"""A delegation loop as a step function: one reply in, new requests or an ending out."""

import asyncio
import re
from collections.abc import Awaitable, Iterable, Sequence
from typing import NamedTuple

from msgspec import Struct

from ..ir.asks import Ask, Body, Delivery, SlotReference
from ..ir.diagnostics import Diagnostic, Kind
from ..ir.encoding import decoded, encoded
from ..ir.errors import TrothError
from ..ir.limits import DATA_BYTES, FIRST_LOOP_LINE, NESTING, STEP_REQUEST_BYTES
from ..ir.nodes import Composite
from ..ir.source import Code, Span
from ..ir.texts import Texts
from ..ir.values import Json, compact, require_shallow
from ..ir.wording import excerpt
from .client import Sandbox, Session
from .pool import Operation, PastLimit

_MOST_WARNINGS = 20
# Every request has a brief, records, an input, a schema and a model, if only as null.
_USUAL_PARTS = 5
_FRAME = re.compile(r"<input>:(\d+):(\d+)")
_REPETITION = re.compile(rb"\b(?:while|for) *\(|\bdo *\{")
# How a request's body refers to a long string: by the numbers of its pieces, after a NUL. Keys never do.
_REFERENCE = re.compile(r'"\\u0000(?<=[:,\[]"\\u0000)([\d,]+)"(?!:)')


class Step(Struct, frozen=True):
    """`result` and `state` are JSON text. `failed_call` is set if the failure is a call's, left uncaught."""

    requests: list[Ask]
    logs: Sequence[str]
    result: str | None = None
    state: str | None = None
    failure: Diagnostic | None = None
    failed_call: int | None = None
    warnings: tuple[Diagnostic, ...] = ()
    # What the functions that an `except` names have returned, each with the place of its call.
    released: Sequence[Json] = ()


IDLE = Step([], [])


def _position(code: Code, stack: str) -> tuple[int, int]:
    """The row and byte of the innermost frame of a JavaScript stack that is in the loop."""
    frames = ((int(frame[1]) - FIRST_LOOP_LINE, int(frame[2]) - 1) for frame in _FRAME.finditer(stack))
    return next((frame for frame in frames if 0 <= frame[0] <= code.text.count("\n")), (0, 0))


def _place_in(code: Code, stack: str) -> Span:
    return code.at(*_position(code, stack)) if stack else code.span


def _place_of_spin(code: Code, stack: str) -> Span:
    """Interrupted at a jump, the engine names the `await` at which the step began. The spin is in a loop after that."""
    row, byte = _position(code, stack)
    rows = code.text.encode(errors="replace").split(b"\n")
    if row < len(rows) and rows[row][byte:].startswith(b"await"):
        for number, line in enumerate(rows[row:], row):
            if found := _REPETITION.search(line, byte if number == row else 0):
                return code.at(number, found.start())
    return _place_in(code, stack)


def call_site(code: Code, request: Ask) -> Span:
    """The engine places a call at one of its arguments, so this looks back for the `rlm`."""
    row, byte = _position(code, request.stack)
    rows = code.text.encode(errors="replace").split(b"\n")[: row + 1]
    rows[-1] = rows[-1][: byte + len("rlm(")]
    found = ((number, rows[number].rfind(b"rlm(")) for number in reversed(range(len(rows))))
    return next((code.at(number, at, len("rlm")) for number, at in found if at >= 0), code.at(row, byte))


def _require_carriable(text: str) -> None:
    if len(text) > DATA_BYTES:
        raise PastLimit("size")
    if len(text) > 2 * NESTING and text.count("[") + text.count("{") > NESTING:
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


class SlotWatch(Struct, frozen=True):
    """Asks a loop to report the slots that each call passes on. `literals` are those whose names it spells out.

    To the targets in `composites`, a slot is passed on wherever it stands in the request.
    """

    literals: tuple[str, ...]
    composites: tuple[str, ...]
    # The calls to these come with the state as it then was.
    stateful: tuple[str, ...]


class LoopSource(NamedTuple):
    """A loop `shares` a realm if it changes nothing but its own values.

    `definitions` declares its `names`, which have commas between them.
    """

    shares: bool
    names: str = ""
    definitions: str = ""


class Setup(Struct, frozen=True):
    """How a loop is run. A proof relies on a realm that is `frozen`.

    A twin is told what the functions in `repeats` have returned, and does not call them.
    """

    source: LoopSource
    slots: Sequence[str]
    watch: SlotWatch | None = None
    frozen: bool = False
    repeats: tuple[str, ...] = ()


class Loop:
    """Its requests are held in `texts`, and their ids begin with `prefix`."""

    def __init__(self, sandbox: Sandbox, composite: Composite, setup: Setup, texts: Texts, prefix: str) -> None:
        self._sandbox = sandbox
        self._composite = composite
        self._setup = setup
        self._texts = texts
        self._prefix = prefix
        self._session = Session(sandbox, shares=setup.source.shares, frozen=setup.frozen)
        self._last_body: Body | None = None
        self._last_stack = ""
        self._is_slow = False

    def start(self, input: Json, released: Sequence[Json] = (), *, watch_state: bool = False) -> Awaitable[Step]:
        setup, composite = self._setup, self._composite
        how = setup.slots, setup.watch, self._sandbox.strict, setup.frozen, setup.repeats
        given = encoded((input, *how, released)).decode()
        code = composite.loop.text, *setup.source[1:]
        return self._step(("loop", composite.template_texts, code, watch_state, given))

    def deliver(self, delivery: Delivery) -> Awaitable[Step]:
        return self._step(("deliver", 0, encoded(delivery).decode()))

    async def deliver_several(self, deliveries: Sequence[Delivery], room: int = 0) -> list[Step]:
        """Its step on each, up to the first that does anything; with `room`, until they fill so many characters.

        It takes none if together they pass a limit, or ever have. `deliver` then takes them one at a time.
        """
        if self._is_slow:
            return []
        try:
            answers = await self._session.ask(("deliver", room, *[encoded(one).decode() for one in deliveries]))
        except PastLimit:
            self._is_slow = True
            return []
        return [await self._decode(answer) if answer else IDLE for answer in answers]

    def close(self) -> None:
        self._session.close()

    async def _step(self, operation: Operation) -> Step:
        try:
            [answer] = await self._session.ask(operation)
        except PastLimit as past:
            raise self._limit_error(past) from None
        return await self._decode(answer)

    def _limit_error(self, past: PastLimit) -> TrothError:
        place = (_place_of_spin if past.limit == "time" else _place_in)(self._composite.loop, past.stack)
        return self._sandbox.limit_error("the loop", past, place)

    async def _decode(self, answer: Json) -> Step:
        """A value that cannot be carried is the step's failure."""
        try:
            logs, requests, whole = answer.get("logs", ()), answer.get("requests", ()), answer.get("pieces")
            if failure := answer.get("failure"):
                return Step([], logs, failure=self._failure(failure), failed_call=failure.get("call"))
            result, state = answer.get("result"), answer.get("state")
            if state or result:
                _require_carriable(result or "")
                _require_carriable(state or "")
            asks, pieces = [], [compact(piece)[1:-1] for piece in whole] if whole else []
            if pieces:
                _require_room((_whole(request["body"] or "", whole) for request in requests), pieces)
            for request in requests:
                asks.append(self._ask(request, whole, pieces))
                if pieces:  # Long requests take a while to put together, and other runs share this event loop.
                    await asyncio.sleep(0)
            warnings = tuple(map(self._warning, answer["warnings"][:_MOST_WARNINGS])) if "warnings" in answer else ()
            return Step(asks, logs, result, state, warnings=warnings, released=answer.get("released", ()))
        except PastLimit as past:
            failure = self._limit_error(past).cause
        except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as fault:
            message = f"the loop made a value that cannot be carried: {excerpt(str(fault))}"
            failure = Diagnostic(Kind.LOOP, message, self._composite.loop.span, "use plain JSON values")
        return Step([], [], failure=failure)

    def _ask(self, request: Json, whole: list[str], pieces: list[str]) -> Ask:
        if text := request["body"]:
            self._last_body = self._body(_whole(text, whole) if pieces else text, pieces)
        if self._last_body is None:
            raise ValueError("a request has no body")
        request["stack"] = self._last_stack = self._last_stack if request["stack"] is None else request["stack"]
        request["body"], request["id"] = self._last_body, f"{self._prefix}{request['ordinal']}"
        _require_carriable(request.get("state", ""))
        if "handed" in request:
            request["handed"] = tuple(SlotReference(tuple(path), *place) for path, *place in request["handed"])
        if "reaches" in request:
            request["reaches"] = tuple(request["reaches"])
        if "continues" in request:
            request["continues"] = f"{self._prefix}{request['continues']}"
        return Ask(**request)

    def _body(self, text: str, pieces: list[str]) -> Body:
        _require_carriable(text)
        parts = decoded(text)
        if pieces:
            text = _REFERENCE.sub(lambda found: f'"{"".join(pieces[int(n)] for n in found[1].split(","))}"', text)
            if parts["model"] is not None or parts["schema"] is not None or "tool" in parts:
                parts = decoded(text)
        says_something = bool(parts["brief"] or parts["records"]) or parts["input"] is not None
        if says_something and len(parts) == _USUAL_PARTS and parts["model"] is parts["schema"] is None:
            return Body(self._texts.hold(text), is_plain=True)
        attached, last_turn = parts.get("attach", ()), parts.get("messages", [{}])[-1]
        return Body(
            self._texts.hold(text),
            parts["model"],
            parts["schema"],
            is_empty=not (says_something or attached) and last_turn.get("role") != "user",
            tools=tuple(map(str, parts.get("tools") or parts.get("describe", ()))),
            describes="describe" in parts,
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
