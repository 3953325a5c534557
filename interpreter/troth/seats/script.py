"""Replies written down beforehand. They test the machinery, not a model."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from math import inf

from ..documents import formats
from ..documents.conform import conform
from ..ir.codes import Kind
from ..ir.diagnostics import Diagnostic, counted, error, suggest
from ..ir.located import Located
from ..ir.outcomes import Usage
from ..ir.values import Json, as_text
from .protocol import Prompt, Reply, SeatError


@dataclass(frozen=True, slots=True)
class _Entry:
    special: dict[str, Json]
    times: float


class Script:
    """Keyed by slot path, and used in order of issue."""

    def __init__(self, replies: Located) -> None:
        conform(replies, formats.REPLIES, "the script")
        self.replies = replies
        self.used = Counter[str]()
        self._entries = {path: list(map(_entry, written)) for path, written in replies.entries().items()}

    def covers(self, slot_path: str) -> bool:
        return slot_path in self._entries

    async def send(self, prompt: Prompt) -> Reply:
        entry = self._next(prompt.slot_path).special
        content = entry.get("$reply")
        reply = Reply(
            content if prompt.wants_value else as_text(content),
            entry.get("$model", prompt.pin),
            Usage(),
            entry.get("$after", 0),
        )
        if "$error" in entry:
            raise SeatError(
                f"failed: {entry['$error']}", "the script says so", reply=Reply(None, None, Usage(), reply.after)
            )
        return reply

    def _next(self, path: str) -> _Entry:
        position: float = self.used[path]
        for entry in self._entries.get(path, ()):
            if (position := position - entry.times) < 0:
                self.used[path] += 1
                return entry
        if self.covers(path):
            message = f"the script ran out of replies for `{path}` after {self.used[path]}"
            raise error(Kind.SCRIPT, message, self.replies.get(path).key_place, "add one, or use `$repeat`")
        unused = [key for key in self._entries if not self.used[key]]
        help = suggest(path, unused, f"add `{path}: [REPLY]`").replace("did you mean", "was it misspelt as")
        raise error(Kind.SCRIPT, f"the script has no replies for `{path}`", self.replies.place, help)

    def unused(self) -> Iterator[Diagnostic]:
        for path, entries in self._entries.items():
            expected = sum(1 if entry.times == inf else int(entry.times) for entry in entries)
            if (left := expected - self.used[path]) > 0:
                message = f"{counted(left, 'reply', 'replies')} for `{path}` went unused"
                yield Diagnostic(
                    Kind.EXPECTATION, message, self.replies.get(path).key_place, "remove what is not asked for"
                )


def _entry(written: Located) -> _Entry:
    value = written.value
    if not isinstance(value, dict) or not any(key.startswith("$") for key in value):
        return _Entry({"$reply": value}, 1)
    conform(written, formats.SPECIAL_REPLY, "the reply")
    if ("$reply" in value) == ("$error" in value):
        raise error(Kind.STRUCTURE, "this entry needs either `$reply` or `$error`", written.place, "give one of them")
    times = value.get("$repeat", 1)
    return _Entry(value, inf if times == "always" else times)
