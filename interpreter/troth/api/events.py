"""A run's events, as a caller sees them."""

from msgspec.structs import asdict

from ..ir.encoding import decoded, encoded
from ..ir.texts import SharedText
from ..ir.values import Json
from ..journal import events as ev


class Event:
    """One thing that happened in a run. `call` and `slot` are None unless it concerns a call."""

    __slots__ = ("_event", "_time", "call", "slot", "type")

    def __init__(self, event: ev.Event, time: float, call: str | None, slot: str | None) -> None:
        self.type: str = event.type
        self.call = call
        self.slot = slot
        self._event = event
        self._time = time

    def to_json(self) -> dict[str, Json]:
        """Its line in the journal, with every text in full, and with `slot`."""
        stored = asdict(self._event)
        fields = {name: part.value if isinstance(part, SharedText) else part for name, part in stored.items()}
        slot = {"slot": self.slot} if self.slot else {}
        whole: dict[str, Json] = decoded(encoded({"type": self.type, "t": round(self._time, 4), **fields, **slot}))
        return whole

    def __repr__(self) -> str:
        return f"Event(type={self.type!r}, call={self.call!r}, slot={self.slot!r})"
