"""The context in which one run's check expressions are evaluated."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from ..ir.frozen import frozen
from ..ir.nodes import Composite
from ..ir.pieces import Piece
from ..ir.texts import Held, Texts
from ..ir.values import Json
from .client import Sandbox, Session
from .worker import Operation, PastLimit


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


class Seen(NamedTuple):
    """A call as checks see it. `slot` is its name in their composite, which may have handed the slot on."""

    id: str
    slot: str
    lane: str | int | float
    target: str
    body: Held


class CheckContext:
    """Updates wait here until something is evaluated, so a run with nothing to check costs nothing."""

    def __init__(
        self,
        sandbox: Sandbox,
        composite: Composite,
        slots: Collection[str],
        fields: Mapping[str, list[str]],
        data: Json,
        definitions: str,
    ) -> None:
        self._session = Session(sandbox)
        self._templates = composite.template_texts
        self._setup: Json = {"slots": list(slots), "fields": fields, "data": data, "shared": definitions}
        self._updates: list[Json] = []
        self._data: dict[str, str] = {}
        self._last_body: Held | None = None
        self._data_texts = Texts()
        self._unsent: list[Held] = []
        self._known_texts: set[str] = set()

    def queued(self, call: Seen) -> None:
        self._tell("queued", call)

    def settled(self, id: str, reply: Json, error: str | None) -> None:
        self._updates.append({"settled": {"id": id, "reply": reply, "error": error}})

    @contextmanager
    def about(self, call: Seen) -> Iterator[None]:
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
        news = self._news()
        wanted = [{"text": text, "want": "value" if values else "verdict", "after": after} for text in expressions]
        try:
            answers = await self._session.ask(news | {"expressions": json.dumps(wanted)})
        except PastLimit:  # Other expressions may yet be evaluated, and need the same data.
            self._session.queue(news | {"expressions": "[]"})
            raise
        return [Evaluation(json.loads(answer.pop("json", "null")), **answer) for answer in answers]

    def close(self) -> None:
        self._session.close()

    def _tell(self, how: str, call: Seen) -> None:
        known = {"id": call.id, "slot": call.slot, "lane": call.lane, "target": call.target}
        self._updates.append({how: known, "body": None if call.body == self._last_body else self._by_key(call.body)})
        self._last_body = call.body

    def _by_key(self, held: Held) -> Json:
        self._unsent.append(held)
        return {"key": held.key, "long": held.texts is not None}

    def _news(self) -> Operation:
        if self._setup is not None:
            data = {name: json.dumps(value) for name, value in self._setup["data"].items()}
            setup, self._setup = json.dumps(self._setup | {"data": data}), None
            self._session.queue({"op": "open_checks", "templates": self._templates, "setup": setup})
        for name, text in self._data.items():
            self._updates.append({"name": name, "data": self._by_key(self._data_texts.hold(text))})
        texts: dict[str, Sequence[Piece]] = {}
        for held in self._unsent:
            if held.texts:
                texts |= held.texts.needed_for(held.key, self._known_texts)
        updates, self._updates, self._data, self._unsent = self._updates, [], {}, []
        return {"op": "evaluate", "texts": texts, "updates": json.dumps(updates)}
