"""`never: EXPR to SLOTS`: looking for strings and patterns in what is sent.

Every value that a rule has ever named is looked for in all that it covers, earlier or later, so the verdict does not
depend on which came first.
"""

import json
import re
import time
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple, Self

from msgspec.structs import replace

from ..ir.clauses import JUDGE_SLOT, Monitor, Outgoing, Rule, Scope
from ..ir.diagnostics import Diagnostic
from ..ir.source import Code
from ..ir.values import Json, as_text
from ..ir.wording import excerpt
from . import grammar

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


class Never(Rule, frozen=True, kw_only=True):
    """`sinks` are slots, or `result`."""

    keyword = "never"
    form = "EXPR to SLOT"
    about = "The strings or patterns that the expression gives are never sent there."

    code: Code
    sinks: tuple[str, ...]

    @classmethod
    def parse(cls, written: Code) -> Iterator[Self]:
        values, sinks = grammar.sides(cls, written, "to", last=True)
        names = tuple(name[0] for name in grammar.names(cls, sinks))
        yield cls(code=grammar.values(values), sinks=names, span=written.span)

    @property
    def text(self) -> str:
        return f"{self.code.text} to {', '.join(self.sinks)}"

    @property
    def expressions(self) -> tuple[Code, ...]:
        return (self.code,)

    def check(self, scope: Scope) -> Iterator[Diagnostic]:
        for sink in self.sinks:
            yield from grammar.unknown_name(sink, {*scope.targets, "result", JUDGE_SLOT}, "slot", self.span)

    def enforce(self, monitor: Monitor) -> None:
        search = _Search(self.code, monitor)
        monitor.observe(replace(self.code, text=_GATHER % self.code.text), self.code, search.learn)
        monitor.screen(self.sinks, search.screen)


class _Sought(NamedTuple):
    """Each string is there with its spaces and without, and each pattern with its flags."""

    strings: frozenset[tuple[str, str]] = frozenset()
    patterns: frozenset[tuple[str, str]] = frozenset()


class _Search:
    """One rule in one run of its composite."""

    def __init__(self, code: Code, monitor: Monitor) -> None:
        self._span = code.span
        self._monitor = monitor
        self._sought = _Sought()
        self._covered: list[Outgoing] = []

    async def learn(self, gathered: Json) -> None:
        """What is new among the values may have been sent already."""
        values = _leaves(json.loads(gathered["values"]), keys=False)
        evened = (_evened(value).casefold() for value in values)
        strings = frozenset((string, string.replace(" ", "")) for string in evened if string)
        patterns = frozenset((source, flags) for source, flags in gathered["patterns"])
        known = self._sought
        new = _Sought(strings - known.strings, patterns - known.patterns)
        self._sought = _Sought(strings | known.strings, patterns | known.patterns)
        for outgoing in list(self._covered):
            await self._search(outgoing, new, "it had been sent before the rule named that")

    async def screen(self, outgoing: Outgoing) -> None:
        for name in outgoing.unread:
            self._monitor.note_gap(f"`{excerpt(name, 80)}` is an image or a PDF, which is not searched")
        self._covered.append(outgoing)
        await self._search(outgoing, self._sought, "it was not sent" if outgoing.call else "it is withheld")

    async def _search(self, outgoing: Outgoing, sought: _Sought, ending: str) -> None:
        for part, value in outgoing.parts().items() if any(sought) else ():
            texts = list(dict.fromkeys(one for leaf in _leaves(value, keys=True) for one in _spellings(leaf)))
            if found := texts and await self._found_in(texts, sought):
                where = f", in its {part}" if part else ""
                evidence = f"{outgoing.what} holds {found} that `never` forbids{where}; {ending}"
                raise self._monitor.leak(evidence, outgoing.call, "take it out beforehand")

    async def _found_in(self, texts: list[str], sought: _Sought) -> str | None:
        deadline = time.thread_time() + self._monitor.step_seconds
        try:
            if sought.strings and _holds_any(_evened("\0".join(texts)), sought.strings, deadline):
                return "a value"
        except TimeoutError:
            raise self._monitor.too_slow(f"looking for these {len(sought.strings):,} values", self._span) from None
        if not sought.patterns:
            return None
        evened = list(map(_evened, texts))
        forms = dict.fromkeys([*texts, *evened, *(_BETWEEN_DIGITS.sub("", text) for text in evened)])
        matches = await self._monitor.matches(sorted(sought.patterns), list(forms), self._span)
        return "a match for a pattern" if matches else None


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
            raise TimeoutError
        if letters in unspaced:
            as_words = rf"(?<!\w){' ?'.join(map(re.escape, letters))}(?!\w)"
            if len(letters) >= _LONG_ENOUGH or string in spaced or letters in spaced or re.search(as_words, spaced):
                return True
    return False
