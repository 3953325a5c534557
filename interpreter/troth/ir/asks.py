"""What a loop asks for with `rlm`, and what it is given."""

from dataclasses import dataclass
from typing import NamedTuple

from .texts import Held
from .values import Json, Path


class Content(NamedTuple):
    """What a call passes to its target. `input` is its `compositeState` option."""

    brief: str | None = None
    records: list[Json] | None = None
    input: Json = None

    @classmethod
    def of(cls, request: Held) -> "Content":
        parts = request.value
        return cls(parts["brief"], parts["records"], parts["input"])


@dataclass(frozen=True, slots=True)
class Body:
    """The arguments of one `rlm` call. `held` has them all, and the small ones that routing needs stand beside it."""

    held: Held
    model: str | None = None
    schema: Json = None
    is_empty: bool = False

    def content(self) -> Content:
        """A new copy each time, to be let go of once it is used."""
        return Content.of(self.held)

    def parts(self) -> dict[str, Json]:
        """What it sends, by the names that a loop's author knows."""
        brief, records, input = self.content()
        return {"brief": brief, "records": records, "compositeState": input, "schema": self.schema}


@dataclass(frozen=True, slots=True)
class Ask:
    """One `rlm` call as it was when made.

    `handed` holds the paths in its body at which it passes on a slot's own value. For a composite with rules about what
    is sent, `reaches` names the slots that it passes on in any form.
    """

    ordinal: int
    slot: str
    index: int
    literal: bool
    lane: str | int | float
    stack: str
    body: Body
    handed: tuple[Path, ...] = ()
    reaches: tuple[str, ...] = ()

    def goes_to(self, slot: str) -> bool:
        return slot == self.slot or slot in self.reaches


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
