"""`never`: looking for strings and patterns in what is sent.

Every value that a rule has ever named is looked for in all that it covers, earlier or later, so the verdict does not
depend on which came first.
"""

import json
import re
import time
import unicodedata
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ..ir.frozen import frozen
from ..ir.nodes import Clause, Never
from ..ir.values import Json, as_text
from ..sandbox.client import Sandbox
from ..sandbox.worker import PastLimit

# Patterns are gathered apart, since JSON has no way to write one. Nothing else may vanish as it is written.
_GATHER = """(given => {
  const patterns = [];
  const values = JSON.stringify(given, (_, part) => {
    if (part instanceof RegExp) return void patterns.push([part.source, part.flags]);
    if (part instanceof Set || part instanceof Map || part instanceof Iterator) return [...part];
    if (["function", "symbol"].includes(typeof part) || part instanceof Promise)
      throw new TypeError("`never` takes strings, numbers and patterns, and not a function or a promise");
    return part;
  });
  return { patterns, values };
})([%s\n])"""
# A shorter string turns up by chance across the ends of words, as `Ann` does in `plan now`.
_LONG_ENOUGH = 8
# A text of this length is searched in less time than it takes to read the clock.
_QUICKER_THAN_THE_CLOCK = 1000
_ESCAPE = re.compile(r'(?:\\u[0-9a-fA-F]{4})+|\\["\\/bfnrt]')
_ESCAPE_DEPTH = 4
_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u202a-\u202e\u2060-\u2064\ufeff]")
_BETWEEN_DIGITS = re.compile(r"(?<=\d) (?=\d)")


class Outgoing(NamedTuple):
    """Something that is about to leave. `parts` gives its contents by name, and `what` describes it.

    `unread` names the images and PDFs in it, in which nothing can be looked for.
    """

    what: str
    call: str | None
    parts: Callable[[], dict[str, Json]]
    unread: tuple[str, ...] = ()


# Raises if a rule forbids what is about to leave.
Screen = Callable[[Outgoing], Awaitable[None]]


class Sighting(NamedTuple):
    outgoing: Outgoing
    part: str
    is_pattern: bool


def _leaves(value: Json, *, keys: bool) -> Iterator[str]:
    waiting = [value]
    while waiting:
        if isinstance(value := waiting.pop(), dict):
            waiting += [*value.values(), *(value if keys else ())]
        elif isinstance(value, list):
            waiting += value
        elif value is not None and not isinstance(value, bool):
            yield as_text(value)


def _spellings(text: str) -> Iterator[str]:
    """As it is, and as it reads with each layer of JSON's escapes undone."""
    for _ in range(_ESCAPE_DEPTH):
        yield text
        text, found = _ESCAPE.subn(lambda escape: str(json.loads(f'"{escape[0]}"')), text)
        if not found:
            return


def _evened(text: str) -> str:
    plain = text if text.isascii() else _INVISIBLE.sub("", unicodedata.normalize("NFKC", text))
    return " ".join(plain.split())


def _holds_any(text: str, strings: frozenset[tuple[str, str]], deadline: float) -> bool:
    spaced = text.casefold()
    unspaced = spaced.replace(" ", "")
    if len(unspaced) <= _QUICKER_THAN_THE_CLOCK:
        strings = frozenset(pair for pair in strings if pair[1] in unspaced)
    for string, letters in strings:
        if time.thread_time() > deadline:
            raise PastLimit("time")
        if letters in unspaced:
            as_words = rf"(?<!\w){' ?'.join(map(re.escape, letters))}(?!\w)"
            if len(letters) >= _LONG_ENOUGH or string in spaced or letters in spaced or re.search(as_words, spaced):
                return True
    return False


@frozen()
class _Sought:
    """Each string is there with its spaces and without, and each pattern with its flags."""

    strings: frozenset[tuple[str, str]] = frozenset()
    patterns: frozenset[tuple[str, str]] = frozenset()


@dataclass
class Watch:
    """One rule in one run of its composite. `reads` is what its expression read when it was last evaluated."""

    clause: Clause
    rule: Never
    sandbox: Sandbox
    reads: Sequence[str] | None = None
    _sought: _Sought = field(default_factory=_Sought)
    _covered: list[Outgoing] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.code = replace(self.rule.code, text=_GATHER % self.rule.code.text)

    async def learn(self, gathered: Json) -> Sighting | None:
        """Take the value of `code`. What is new in it may have been sent already."""
        values = _leaves(json.loads(gathered["values"]), keys=False)
        evened = (_evened(value).casefold() for value in values)
        strings = frozenset((string, string.replace(" ", "")) for string in evened if string)
        patterns = frozenset((source, flags) for source, flags in gathered["patterns"])
        known = self._sought
        new = _Sought(strings - known.strings, patterns - known.patterns)
        self._sought = _Sought(strings | known.strings, patterns | known.patterns)
        for outgoing in list(self._covered):
            if sighting := await self._search(outgoing, new):
                return sighting
        return None

    async def screen(self, outgoing: Outgoing) -> Sighting | None:
        self._covered.append(outgoing)
        return await self._search(outgoing, self._sought)

    async def _search(self, outgoing: Outgoing, sought: _Sought) -> Sighting | None:
        if not (sought.strings or sought.patterns):
            return None
        for part, value in outgoing.parts().items():
            texts = list(dict.fromkeys(one for leaf in _leaves(value, keys=True) for one in _spellings(leaf)))
            if not texts:
                continue
            if sought.strings and self._holds(texts, sought):
                return Sighting(outgoing, part, is_pattern=False)
            if sought.patterns and await self._matches(sought, texts):
                return Sighting(outgoing, part, is_pattern=True)
        return None

    def _holds(self, texts: list[str], sought: _Sought) -> bool:
        deadline = time.thread_time() + self.sandbox.step_seconds
        try:
            return _holds_any(_evened("\0".join(texts)), sought.strings, deadline)
        except PastLimit as past:
            subject = f"looking for these {len(sought.strings):,} values"
            raise self.sandbox.limit_error(subject, past, self.rule.code.span) from None

    async def _matches(self, sought: _Sought, texts: list[str]) -> bool:
        evened = list(map(_evened, texts))
        forms = dict.fromkeys([*texts, *evened, *(_BETWEEN_DIGITS.sub("", text) for text in evened)])
        try:
            return await self.sandbox.matches(sorted(sought.patterns), list(forms))
        except PastLimit as past:
            raise self.sandbox.limit_error("looking for this pattern", past, self.rule.code.span) from None
