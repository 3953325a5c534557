"""The context in which one run's check expressions are evaluated."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from ..ir.nodes import Composite
from ..ir.values import Json
from .client import Sandbox, Session
from .loop import Delivery, Queued


@dataclass(frozen=True, slots=True)
class Evaluation:
    """`reads` names what the value depends on: `state`, `queued:SLOT`, `settled:SLOT`."""

    value: Json = None
    shown: str = ""
    reads: Sequence[str] = ()
    error: str | None = None
    reason: str | None = None
    call: str | None = None


class CheckContext:
    """Updates wait here until something is evaluated, so a run with nothing to check costs nothing."""

    def __init__(
        self,
        sandbox: Sandbox,
        composite: Composite,
        slots: Collection[str],
        fields: Mapping[str, list[str]],
        data: Json,
    ) -> None:
        self._session = Session(sandbox)
        self._templates = composite.template_texts
        self._setup: Json = {"slots": list(slots), "fields": fields, "data": data}
        self._updates: list[Json] = []
        self._data: dict[str, str] = {}
        self._last_body = ""

    def queued(self, request: Queued, id: str, target: str) -> None:
        known = {"id": id, "ordinal": request.ordinal, "slot": request.slot, "lane": request.lane, "target": target}
        self._updates.append({"queued": known, "body": None if request.body == self._last_body else request.body})
        self._last_body = request.body

    def settled(self, delivery: Delivery) -> None:
        self._updates.append({"settled": delivery.to_json()})

    def define(self, name: str, json_text: str) -> None:
        self._data[name] = json_text

    async def evaluate(self, expressions: Sequence[str], *, values: bool = False) -> list[Evaluation]:
        """Without `values`, only booleans come back whole; other results are only `shown`."""
        if self._setup is not None:
            data = {name: json.dumps(value) for name, value in self._setup["data"].items()}
            self._session.queue(
                {"op": "open_checks", "templates": self._templates, "setup": json.dumps(self._setup | {"data": data})}
            )
            self._setup = None
        updates = self._updates + [{"name": name, "json": text} for name, text in self._data.items()]
        self._updates, self._data = [], {}
        wanted = [{"text": text, "want": "value" if values else "verdict"} for text in expressions]
        message = json.dumps({"updates": updates, "expressions": wanted})
        answers = await self._session.ask({"op": "evaluate", "message": message})
        return [Evaluation(json.loads(answer.pop("json", "null")), **answer) for answer in answers]

    def close(self) -> None:
        self._session.close()
