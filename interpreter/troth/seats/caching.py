"""Where to mark a list of records so that a longer one hits the provider's cache."""

import hashlib
from collections.abc import Sequence

_REMEMBERED = 256
_STRIDES = (512, 32)


class Breakpoints:
    """A provider matches a prefix only where an earlier request marked one, and allows four marks."""

    def __init__(self) -> None:
        self._sent: dict[bytes, None] = {}

    def choose(self, lines: Sequence[str]) -> set[int]:
        """Counts of leading records: all of them, the longest list sent before, and two round numbers.

        The round numbers stay put as the list grows, so another process finds them too.
        """
        running, earlier = hashlib.sha256(), 0
        for count, line in enumerate(lines, 1):
            running.update(line.encode(errors="replace"))
            if count < len(lines) and running.digest() in self._sent:
                earlier = count
        self._sent[running.digest()] = None
        if len(self._sent) > _REMEMBERED:
            del self._sent[next(iter(self._sent))]
        return {len(lines), earlier, *(len(lines) // stride * stride for stride in _STRIDES)} - {0}
