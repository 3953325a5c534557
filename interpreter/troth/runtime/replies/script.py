"""Replies written down beforehand. They test the machinery, not a model."""

from collections import Counter
from collections.abc import Iterator
from math import inf

from msgspec import Struct

from ...documents import formats
from ...documents.conform import conform
from ...ir.asks import TOOLS
from ...ir.codes import Kind
from ...ir.diagnostics import Diagnostic
from ...ir.errors import error
from ...ir.located import Located
from ...ir.values import Json
from ...ir.wording import counted, suggest
from ..calls import Call
from .scripted import Line


class _Entry(Struct, frozen=True):
    special: dict[str, Json]
    times: float


class Script:
    """Keyed by slot path, and used in order of issue."""

    def __init__(self, replies: Located) -> None:
        conform(replies, formats.REPLIES, "the script")
        self.replies = replies
        self._entries = {path: list(map(_entry, written)) for path, written in replies.entries().items()}

    def covers(self, slot_path: str) -> bool:
        return slot_path in self._entries

    def speaks_for_person(self, slot_path: str) -> bool:
        return self.covers(slot_path)

    def line(self, call: Call, used: Counter[str]) -> Line:
        entry, pin = self._next(call.slot_path, used).special, call.seat.pin
        failure = str(entry["$error"]) if "$error" in entry else None
        model = entry.get("$model", pin and pin.value)
        return Line(entry.get("$reply"), model, failure, entry.get("$after", 0), entry.get(TOOLS))

    def unused(self, used: Counter[str]) -> Iterator[Diagnostic]:
        for path, entries in self._entries.items():
            expected = sum(1 if entry.times == inf else int(entry.times) for entry in entries)
            if (left := expected - used[path]) > 0:
                message = f"{counted(left, 'reply', 'replies')} for `{path}` went unused"
                place = self.replies.get(path).key_place
                yield Diagnostic(Kind.EXPECTATION, message, place, "remove what is not asked for")

    def _next(self, path: str, used: Counter[str]) -> _Entry:
        position: float = used[path]
        for entry in self._entries.get(path, ()):
            if (position := position - entry.times) < 0:
                return entry
        if self.covers(path):
            message = f"the script ran out of replies for `{path}` after {used[path]}"
            raise error(Kind.SCRIPT, message, self.replies.get(path).key_place, "add one, or use `$repeat`")
        unused = [key for key in self._entries if not used[key]]
        help = suggest(path, unused, f"add `{path}: [REPLY]`").replace("did you mean", "was it misspelt as")
        raise error(Kind.SCRIPT, f"the script has no replies for `{path}`", self.replies.place, help)


def _entry(written: Located) -> _Entry:
    value = written.value
    if not isinstance(value, dict) or not any(key.startswith("$") for key in value):
        return _Entry({"$reply": value}, 1)
    conform(written, formats.SPECIAL_REPLY, "the reply")
    if ("$reply" in value or TOOLS in value) == ("$error" in value):
        message = "this entry needs either `$reply` or `$error`"
        raise error(Kind.STRUCTURE, message, written.place, "give one of them; `$tools` counts as a reply")
    times = value.get("$repeat", 1)
    return _Entry(value, inf if times == "always" else times)
