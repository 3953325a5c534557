"""The context in which one run's check expressions are evaluated."""

import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import NamedTuple

from ..ir.encoding import encoded
from ..ir.frozen import frozen
from ..ir.nodes import Composite
from ..ir.pieces import Piece
from ..ir.source import Code
from ..ir.texts import SharedText, Texts
from ..ir.values import Json
from .client import Sandbox, Session
from .pool import Operation, PastLimit

# A check is strict code, so in a frozen realm any other change to a built-in throws, and its clause does not hold.
_REALM_WORDS = re.compile(
    r"\b(?:globalThis|this|eval|Function|Reflect|prototype|constructor|__proto__|[gs]etPrototypeOf|async|Promise)\b"
    r"|\b[A-Z]\w*\.\w+\s*=[^=>]"
)
_may_touch_realm = lru_cache(maxsize=4096)(lambda code: bool(_REALM_WORDS.search(code)))


def _value(text: str) -> Json:
    return True if text == "true" else json.loads(text)


@frozen(slots=True)
class Evaluation:
    """`reads` names what the value depends on: `state`, `queued:SLOT`, `settled:SLOT`.

    `heard` is the last call whose reply it read.
    """

    value: Json = None
    shown: str = ""
    reads: Sequence[str] = ()
    error: str | None = None
    reason: str | None = None
    call: str | None = None
    heard: str | None = None


class CallView(NamedTuple):
    """A call as checks see it. `slot` is its name in their composite, which may have handed the slot on."""

    id: str
    slot: str
    lane: str | int | float
    target: str
    body: SharedText


class CheckSetup:
    """`fields` are the names of `input` and of `state` that may be read before they are set."""

    def __init__(self, slots: Collection[str], fields: Mapping[str, list[str]], definitions: Sequence[Code]) -> None:
        shared = "\n;\n".join(code.text for code in definitions) + "\n"
        self.text = json.dumps({"slots": list(slots), "fields": fields, "definitions": shared})
        self.shares = not _may_touch_realm(shared)


class CheckContext:
    """Updates wait here until something is evaluated, so a run with nothing to check costs nothing."""

    def __init__(
        self,
        sandbox: Sandbox,
        composite: Composite,
        setup: CheckSetup,
        data: Json,
    ) -> None:
        self._session = Session(sandbox, shares=setup.shares)
        self._templates = composite.template_texts
        self._setup: str | None = setup.text
        self._updates: list[Json] = []
        self._given = data
        self._data: dict[str, str] = {}
        self._last_body: SharedText | None = None
        self._data_texts = Texts()
        self._unsent: list[SharedText] = []
        self._known_texts: set[str] = set()

    def queued(self, call: CallView) -> None:
        self._tell("queued", call)

    def settled(self, id: str, reply: Json, error: str | None) -> None:
        self._updates.append({"settled": {"id": id, "reply": reply, "error": error}})

    @contextmanager
    def about(self, call: CallView) -> Iterator[None]:
        """Meanwhile, expressions can read `call`, and `reply` once that is defined."""
        self._tell("about", call)
        try:
            yield
        finally:
            self._updates.append({"done": True})

    def define(self, name: str, json_text: str) -> None:
        self._data[name] = json_text

    async def evaluate(
        self, expressions: Sequence[str], *, values: bool = False, after: str | None = None
    ) -> list[Evaluation]:
        """Without `values`, only booleans come back whole; other results are only `shown`.

        With `after`, the calls that were made once that one had settled are left out.
        """
        if any(map(_may_touch_realm, expressions)):
            self._session.stop_sharing()
        texts, updates = self._news()

        def operation(wanted: Sequence[str]) -> Operation:
            request = {"updates": updates, "expressions": wanted, "whole": values, "after": after}
            return {"op": "evaluate", "texts": texts, "request": encoded(request).decode()}

        try:
            answers = await self._session.ask(operation(expressions))
        except PastLimit:  # Other expressions may yet be evaluated, and need the same data.
            self._session.queue(operation(()))
            raise
        return [Evaluation(_value(answer.pop("json", "null")), **answer) for answer in answers]

    def close(self) -> None:
        self._session.close()

    def _tell(self, how: str, call: CallView) -> None:
        known = {"id": call.id, "slot": call.slot, "lane": call.lane, "target": call.target}
        self._updates.append({how: known, "body": None if call.body == self._last_body else self._by_key(call.body)})
        self._last_body = call.body

    def _by_key(self, held: SharedText) -> Json:
        self._unsent.append(held)
        return {"key": held.key, "long": held.texts is not None}

    def _news(self) -> tuple[dict[str, Sequence[Piece]], list[Json]]:
        if self._setup is not None:
            setup, self._setup = self._setup, None
            self._session.queue({"op": "checks", "templates": self._templates, "setup": setup})
            self._updates += (
                {"name": name, "data": {"key": encoded(one).decode()}} for name, one in self._given.items()
            )
        for name, text in self._data.items():
            self._updates.append({"name": name, "data": self._by_key(self._data_texts.hold(text))})
        texts: dict[str, Sequence[Piece]] = {}
        for held in self._unsent:
            if held.texts:
                texts |= held.texts.needed_for(held.key, self._known_texts)
        updates, self._updates, self._data, self._unsent = self._updates, [], {}, []
        return texts, updates
