"""`never: EXPR to SLOTS`: looking for strings and patterns in what is sent.

Every value that a rule has ever named is looked for in all that it covers, earlier or later, so the verdict does not
depend on which came first.
"""

import json
import math
import re
import time
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from operator import itemgetter
from typing import NamedTuple, Self

from msgspec.structs import replace

from ..ir.clauses import JUDGE_SLOT, RESULT, Monitor, Outgoing, Rule, Scope
from ..ir.diagnostics import Diagnostic
from ..ir.source import Code
from ..ir.values import Json, as_text
from ..ir.wording import excerpt
from . import grammar
from .haystack import Haystack, Needle, keys_in, leaves, places_of

REDACTED = "[redacted]"
_CANNOT_REDACT = "take it out beforehand: a model's own words, schemas, file names and split values are not redacted"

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


def _mapped(value: Json, change: Callable[[str | float], Json]) -> Json:
    """With each string, number and key changed."""
    if isinstance(value, dict):
        changed: dict[str, Json] = {}
        for number, (key, item) in enumerate(value.items(), 1):
            key = change(key)
            changed[f"{key} {number}" if key in changed else key] = _mapped(item, change)
        return changed
    if isinstance(value, list | tuple):
        return [_mapped(item, change) for item in value]
    return value if value is None or isinstance(value, bool) else change(value)


def _cut_out(text: str, places: Iterable[tuple[int, int]]) -> list[str]:
    """What stands between them. Those that overlap count as one."""
    between, at = list[str](), 0
    for start, end in sorted(places, key=itemgetter(0)):
        if start >= at:
            between.append(text[at:start])
        at = max(at, end)
    return [*between, text[at:]]


class Never(Rule, frozen=True, kw_only=True):
    """`sinks` are slots, or `result`."""

    keyword = "never"
    form = "EXPR to SLOT"
    about = "The strings or patterns that the expression gives are never sent there."

    choices = ("redact",)

    code: Code
    sinks: tuple[str, ...]
    redacts: bool = False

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

    @property
    def otherwise(self) -> str | None:
        return "redact" if self.redacts else None

    def with_otherwise(self, written: Code) -> Self:
        grammar.choice(type(self), written, re.compile("redact", re.IGNORECASE))
        return replace(self, redacts=True)

    def check(self, scope: Scope) -> Iterator[Diagnostic]:
        for sink in self.sinks:
            yield from grammar.unknown_name(sink, {*scope.targets, RESULT, JUDGE_SLOT}, "slot", self.span)

    def enforce(self, monitor: Monitor) -> None:
        search = _Search(self, monitor)
        monitor.observe(replace(self.code, text=_GATHER % self.code.text), self.code, search.learn)
        monitor.screen(self.sinks, search.screen)
        if self.redacts:
            monitor.redact(self.sinks, search.redact)


class _Sought(NamedTuple):
    """Each pattern is there with its flags."""

    strings: frozenset[Needle] = frozenset()
    patterns: frozenset[tuple[str, str]] = frozenset()


class _Search:
    """One rule in one run of its composite. A run that an earlier release began is searched as narrowly as it was."""

    def __init__(self, rule: Never, monitor: Monitor) -> None:
        self._span = rule.code.span
        self._redacts = rule.redacts
        self._monitor = monitor
        self._widely = monitor.is_strict
        self._sought = _Sought()
        self._covered: list[Outgoing] = []

    async def learn(self, gathered: Json) -> None:
        """What is new among the values may have been sent already."""
        given = json.loads(gathered["values"])
        values = [as_text(leaf) for _, leaf in leaves(given)]
        # The name of a declared field is the author's word, and no secret.
        values += keys_in(given).difference(self._monitor.declared_fields) if self._widely else ()
        strings = frozenset(needle for value in values if (needle := Needle.of(value)).letters)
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

    async def redact(self, value: Json, where: str | None) -> Json:
        if not (any(self._sought) and await self._found_in(self._haystack(value), self._sought)):
            return value
        texts = list({*keys_in(value), *(as_text(leaf) for _, leaf in leaves(value))})
        matches = await self._matches_in(texts)
        pieces = {text: await self._between(text, found) for text, found in zip(texts, matches, strict=True)}
        replaced = {text: between for text, between in pieces.items() if between[1:]}
        count = 0

        def without(text: str) -> str:
            nonlocal count
            count += len(replaced[text]) - 1
            return REDACTED.join(replaced[text])

        value = _mapped(value, lambda leaf: without(as_text(leaf)) if as_text(leaf) in replaced else leaf)
        if where and count:
            self._monitor.note_redaction(count, where)
        return value

    async def _matches_in(self, texts: list[str]) -> list[list[tuple[int, int]] | None]:
        """Where the patterns match each; None for one that would still hold a match, in another form."""
        if not (patterns := sorted(self._sought.patterns)):
            return [[] for _ in texts]
        matches = await self._monitor.matches(patterns, texts, self._span)
        rests = [self._rest_of(text, found).forms() for text, found in zip(texts, matches, strict=True)]
        more = iter(await self._monitor.matches(patterns, list(chain(*rests)), self._span))
        return [
            None if any(list(islice(more, len(forms)))) else found for found, forms in zip(matches, rests, strict=True)
        ]

    async def _between(self, text: str, matches: list[tuple[int, int]] | None) -> list[str]:
        """What is left around its matches; nothing, if one cannot be placed. Cutting out one must not hide another."""
        if matches is None:
            return ["", ""]
        haystack = self._haystack(text)
        present = [needle for needle in self._sought.strings if haystack.holds_any([needle], math.inf)]
        places = list(places_of(present, text)) if present else []
        for needle, own in zip(present, places, strict=True):
            if await self._found_in(self._rest_of(text, own), _Sought(frozenset([needle]))):
                return ["", ""]
        return _cut_out(text, chain(matches, *places))

    def _rest_of(self, text: str, places: list[tuple[int, int]]) -> Haystack:
        return self._haystack(REDACTED.join(_cut_out(text, places)))

    def _haystack(self, value: Json) -> Haystack:
        """The word that stands for a match is none itself."""
        if self._redacts:
            value = _mapped(value, lambda leaf: leaf.replace(REDACTED, "\0") if isinstance(leaf, str) else leaf)
        return Haystack(value, widely=self._widely)

    async def _search(self, outgoing: Outgoing, sought: _Sought, ending: str) -> None:
        for part, value in outgoing.parts().items() if any(sought) else ():
            if value is not None and (found := await self._found_in(self._haystack(value), sought)):
                where = f", in its {part}" if part else ""
                evidence = f"{outgoing.what} holds {found} that `never` forbids{where}; {ending}"
                raise self._monitor.leak(
                    evidence, outgoing.call, _CANNOT_REDACT if self._redacts else "take it out beforehand"
                )

    async def _found_in(self, haystack: Haystack, sought: _Sought) -> str | None:
        try:
            if sought.strings and haystack.holds_any(sought.strings, time.thread_time() + self._monitor.step_seconds):
                return "a value"
        except TimeoutError:
            raise self._monitor.too_slow(f"looking for these {len(sought.strings):,} values", self._span) from None
        matches = sought.patterns and await self._monitor.matches(sorted(sought.patterns), haystack.forms(), self._span)
        return "a match for a pattern" if any(matches or ()) else None
