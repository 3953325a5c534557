"""The stand-in of a dry run: the plainest reply that fits."""

from collections import Counter

from ...contracts.standins import stand_in
from ..calls import Call
from .scripted import Line


class Placeholder:
    """`items` is the length of a list that may have any."""

    def __init__(self, items: int) -> None:
        self._items = items

    def covers(self, slot_path: str) -> bool:
        return False

    def speaks_for_person(self, slot_path: str) -> bool:
        return True

    def line(self, call: Call, used: Counter[str]) -> Line:
        text, pin = f"<reply {used.total() + 1}, from {call.slot_path}>", call.seat.pin
        value = stand_in(call.schema.value, text, self._items) if call.schema else text
        return Line(value, pin.value if pin else None)
