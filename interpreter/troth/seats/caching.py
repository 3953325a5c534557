"""Where to mark a list of records so that a longer one hits the provider's cache, in this process or the next."""

import hashlib
import re
from collections.abc import Mapping, Sequence

from ..ir.values import Json
from .providers import MARKED_GPT
from .spec import ModelSpec

_REMEMBERED = 256
# Claude takes four marks, and each finds an entry that ends on one of the last so many blocks.
_LOOKBACK = 20
# GPT takes 80 marks, and each finds only an entry that ends exactly there.
_EXACT_MARKS = 64


def marker_for(spec: ModelSpec) -> Mapping[str, Json] | None:
    provider = spec.dialect
    marker = provider.cache_marker
    if not marker or spec.cache == "off" or not re.match(provider.cache_marker_models, spec.model):
        return None
    if spec.cache == "1h" and "cache_control" in marker:
        return {"cache_control": marker["cache_control"] | {"ttl": "1h"}}
    return marker


class Breakpoints:
    """A provider matches a prefix only where an earlier request marked one."""

    def __init__(self, model: str) -> None:
        self._exact = bool(re.match(MARKED_GPT, model.rpartition("/")[2]))
        self._sent: dict[bytes, None] = {}

    def choose(self, lines: Sequence[str]) -> set[int]:
        """Counts of leading records. Round numbers stay put as the list grows, so another process finds them too."""
        count, earlier = len(lines), self._longest_sent(lines)
        if self._exact:
            stride = _power_of_two(count // _EXACT_MARKS * 2)
            return {count, earlier, *range(0, count, stride)} - {0}
        stride = _power_of_two(count // 4)
        round_ = count // stride * stride
        return {mark for mark in (count, earlier or count - _LOOKBACK, round_, round_ - stride) if mark > 0}

    def _longest_sent(self, lines: Sequence[str]) -> int:
        running, earlier = hashlib.sha256(), 0
        for count, line in enumerate(lines, 1):
            running.update(line.encode(errors="replace"))
            if count < len(lines) and running.digest() in self._sent:
                earlier = count
        self._sent[running.digest()] = None
        if len(self._sent) > _REMEMBERED:
            del self._sent[next(iter(self._sent))]
        return earlier


def _power_of_two(most: int) -> int:
    return 1 << max(most.bit_length() - 1, 0)
