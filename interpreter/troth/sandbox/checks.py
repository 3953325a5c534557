"""The context in which one run's check expressions are evaluated."""

import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache

from msgspec import Struct

from ..ir.asks import Ask
from ..ir.encoding import decoded, encoded
from ..ir.nodes import Composite
from ..ir.pieces import Piece
from ..ir.source import Code
from ..ir.texts import SharedText, Texts
from ..ir.values import Json
from .client import Sandbox, Session
from .pool import PastLimit

# A check is strict code, so in a frozen realm any other change to a built-in throws, and its clause does not hold.
_REALM_WORDS = re.compile(
    r"\b(?:globalThis|this|eval|Function|Reflect|prototype|constructor|__proto__|[gs]etPrototypeOf|async|Promise)\b"
    r"|\b[A-Z]\w*\.\w+\s*=[^=>]"
)
_may_touch_realm = lru_cache(maxsize=4096)(lambda code: bool(_REALM_WORDS.search(code)))


class Evaluation(Struct, frozen=True):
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


def _evaluation(answer: Json) -> Evaluation:
    if isinstance(answer, list):
        return Evaluation(True, "true", answer[1:], heard=answer[0])
    return Evaluation(decoded(answer.pop("json", "null")), **answer)


class CheckSetup:
    """`fields` are the names of `input` and of `state` that may be read before they are set.

    In a realm that is `frozen`, no check can leave anything for another.
    """

    def __init__(
        self, slots: Collection[str], fields: Mapping[str, list[str]], definitions: Sequence[Code], *, frozen: bool
    ) -> None:
        self.frozen = frozen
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
        self._session = Session(sandbox, shares=setup.shares, frozen=setup.frozen and sandbox.strict)
        self._is_strict = sandbox.strict
        self._templates = composite.template_texts
        self._setup: str | None = setup.text
        self._updates: list[Json] = []
        self._given = data
        self._data: dict[str, str] = {}
        self._last_body: SharedText | None = None
        self._data_texts = Texts()
        self._texts: dict[str, Sequence[Piece]] = {}
        self._known_texts: set[str] = set()

    def queued(self, call: Ask) -> None:
        self._tell("queued", call)

    def settled(self, id: str, reply: Json, error: str | None) -> None:
        self._updates.append(("settled", id, reply, error))

    @contextmanager
    def about(self, call: Ask) -> Iterator[None]:
        """Meanwhile, expressions can read `call`, and `reply` once that is defined."""
        self._tell("about", call)
        try:
            yield
        finally:
            self._updates.append(("done",))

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
        request = {"updates": self._news(), "expressions": expressions, "whole": values, "after": after}
        texts, self._texts = self._texts, {}
        try:
            answers = await self._session.ask(("evaluate", texts, encoded(request).decode()))
        except PastLimit:  # Other expressions may yet be evaluated, and need the same data.
            self._session.queue(("evaluate", texts, encoded(request | {"expressions": ()}).decode()))
            raise
        return list(map(_evaluation, answers))

    def close(self) -> None:
        self._session.close()

    def _tell(self, how: str, call: Ask) -> None:
        body = None if call.body.json == self._last_body else self._by_key(call.body.json)
        self._updates.append(
            (how, call.id, call.slot, call.lane, call.answered_by, body, call.tool if self._is_strict else None)
        )
        self._last_body = call.body.json

    def _by_key(self, held: SharedText) -> Json:
        if held.texts:
            self._texts |= held.texts.needed_for(held.key, self._known_texts)
        return {"key": held.key, "long": held.texts is not None}

    def _news(self) -> list[Json]:
        updates, self._updates = self._updates, []
        if self._setup is not None:
            setup, self._setup = self._setup, None
            self._session.queue(("checks", self._templates, setup))
            updates += [("data", name, {"key": encoded(one).decode()}) for name, one in self._given.items()]
        for name, text in self._data.items():
            updates.append(("data", name, self._by_key(self._data_texts.hold(text))))
        self._data = {}
        return updates
