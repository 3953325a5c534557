"""`never: EXPR to SLOTS`: looking for strings and patterns in what is sent.

Every value that a rule has ever named is looked for in all that it covers, earlier or later, so the verdict does not
depend on which came first.
"""

import html
import json
import re
import time
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from functools import cached_property
from os.path import commonprefix
from typing import NamedTuple, Self
from urllib.parse import unquote_plus

from msgspec.structs import replace

from ..ir.clauses import JUDGE_SLOT, RESULT, Monitor, Outgoing, Rule, Scope
from ..ir.diagnostics import Diagnostic
from ..ir.source import Code
from ..ir.values import Json, as_text
from ..ir.wording import excerpt
from . import grammar

REDACTED = "[redacted]"
_CANNOT_REDACT = (
    "take it out beforehand: a model's own words, a schema and a value split between texts are not redacted"
)
# A shorter string turns up by chance across the ends of words, as `Ann` does in `plan now`.
_LONG_ENOUGH = 8
# With fewer digits, a dot or a dash makes another number: `1250` is not `12.50`.
_ENOUGH_DIGITS = 7
# So much of a value's opening gives it away where the text then breaks off; and so much, whatever follows.
_AN_OPENING, _A_LONG_OPENING = 20, 60
# A text of this length is searched in less time than it takes to read the clock.
_QUICKER_THAN_THE_CLOCK = 1000
_ESCAPE = re.compile(r'(?:\\u[0-9a-fA-F]{4})+|\\["\\/bfnrt]')
_ESCAPE_DEPTH = 4
_INVISIBLE = re.compile(
    "[\u00ad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u202a-\u202e\u2060-\u206f\u3164"
    "\ufe00-\ufe0f\ufeff\uffa0\U000e0000-\U000e0fff]"
)
_SPACE_BETWEEN_DIGITS = re.compile(r"(?<=\d) (?=\d)")
_MARKS = "-.()\u2010-\u2015\u2212"
_MARK_BETWEEN_DIGITS = re.compile(rf"(?<=\d)[{_MARKS}]{{1,2}}(?=\d)|\((?=\d)")
# The addresses of one site all open alike, so that much says nothing.
_SITE = re.compile(r"\w+://[^/]*/?")
# Where a text breaks off. In a value that has no spaces, other marks are a part of it.
_BREAK, _BREAK_IN_A_WORD = re.compile(r"\W|$"), re.compile(r"""[\s\0"'`,;)\]]|\.\.\.|\.?$""")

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


class Needle(NamedTuple):
    """A value in lower case: with single spaces, with none, and if it is a long number, with no dots or dashes."""

    spaced: str
    letters: str
    digits: str | None

    @classmethod
    def of(cls, value: str) -> Self:
        letters = (spaced := _evened(value).casefold()).replace(" ", "")
        is_long_number = sum(map(str.isdigit, letters)) >= _ENOUGH_DIGITS
        return cls(spaced, letters, _MARK_BETWEEN_DIGITS.sub("", letters) if is_long_number else None)


class Haystack:
    """One part of a request."""

    def __init__(self, value: Json, *, widely: bool) -> None:
        self._widely = widely
        columns: dict[object, list[str]] = defaultdict(list)
        texts = [*_keys_in(value)]
        for place, leaf in _leaves(value):
            (columns[place] if isinstance(leaf, str) else texts).append(as_text(leaf))
        texts += (text for column in columns.values() for text in column)
        self._texts = list(dict.fromkeys(one for text in texts for one in self._spellings(text)))
        # A value may have been split between records: the same field of each, or items of a list.
        joined = ("".join(column) for column in columns.values() if widely and len(column) > 1)
        self._joined = [one for text in joined for one in self._spellings(text)]

    def forms(self) -> list[str]:
        """For a pattern to be tried on."""
        evened = list(map(_evened, self._texts))
        return list(dict.fromkeys([*self._texts, *evened, *(_SPACE_BETWEEN_DIGITS.sub("", text) for text in evened)]))

    def holds_any(self, needles: Collection[Needle], deadline: float) -> bool:
        is_quick = len(self._all) <= _QUICKER_THAN_THE_CLOCK
        for needle in needles:
            if not is_quick and time.thread_time() > deadline:
                raise TimeoutError
            if self._holds(needle) or (self._widely and (self._holds_number(needle) or self._holds_opening(needle))):
                return True
        return False

    @cached_property
    def _spaced(self) -> str:
        return _evened("\0".join(self._texts)).casefold()

    @cached_property
    def _by_line(self) -> str:
        return _evened("\0".join(line.strip() for text in self._texts for line in text.splitlines())).casefold()

    @cached_property
    def _all(self) -> str:
        return _evened("\0".join([self._spaced, *self._joined])).casefold() if self._joined else self._spaced

    @cached_property
    def letters(self) -> str:
        return self._all.replace(" ", "")

    @cached_property
    def _digits(self) -> str:
        return _MARK_BETWEEN_DIGITS.sub("", self.letters)

    def _holds(self, needle: Needle) -> bool:
        spaced, letters, _ = needle
        if letters not in self.letters or len(letters) >= _LONG_ENOUGH:
            return letters in self.letters
        as_words = rf"(?<!\w){' ?'.join(map(re.escape, letters))}(?!\w)"
        return spaced in self._spaced or letters in self._spaced or bool(re.search(as_words, self._spaced))

    def _holds_number(self, needle: Needle) -> bool:
        """As a whole number, and not as some digits of a longer one."""
        if not (needle.digits and needle.digits in self._digits):
            return False
        loosely = f"[{_MARKS} ]{{0,3}}".join(map(re.escape, needle.digits))
        return bool(re.search(rf"(?<!\d){loosely}(?!\d)", self._all))

    def _holds_opening(self, needle: Needle) -> bool:
        """Another value may open in the same way and go on otherwise, as two addresses on one site do."""
        value = needle.spaced
        opening = value[: max(_AN_OPENING, site.end() + _LONG_ENOUGH if (site := _SITE.match(value)) else 0)]
        if opening == value or opening not in self._spaced:
            return False
        breaks, longest = _BREAK if " " in value else _BREAK_IN_A_WORD, max(_A_LONG_OPENING, len(opening) + _AN_OPENING)
        for text in (self._spaced, self._by_line):
            for at in (found.start() for found in re.finditer(re.escape(opening), text)):
                shared = len(commonprefix([value[:longest], text[at : at + longest]]))  # noqa: RUF071
                if shared == longest or breaks.match(text, at + shared):
                    return True
        return False

    def _spellings(self, text: str) -> Iterator[str]:
        """As it is, and as it reads with each layer of escapes undone: those of JSON, of URLs and of HTML."""
        for _ in range(_ESCAPE_DEPTH):
            yield text
            plainer = _ESCAPE.sub(lambda escape: str(json.loads(f'"{escape[0]}"')), text)
            if self._widely and plainer == text:
                plainer = html.unescape(text)
            if self._widely and plainer == text:
                plainer = unquote_plus(text.replace("+", "%2B"))
                yield unquote_plus(text)  # In a form, a plus is a space.
            if plainer == text:
                return
            text = plainer


def _leaves(value: Json) -> Iterator[tuple[tuple[str, ...], str | float]]:
    """Each string and number in order, with the keys that lead to it."""
    waiting: list[tuple[tuple[str, ...], Json]] = [((), value)]
    while waiting:
        place, value = waiting.pop()
        if isinstance(value, dict):
            waiting += (((*place, key), item) for key, item in reversed(value.items()))
        elif isinstance(value, list):
            waiting += ((place, item) for item in reversed(value))
        elif value is not None and not isinstance(value, bool):
            yield place, value


def _keys_in(value: Json) -> set[str]:
    keys, waiting = set[str](), [value]
    while waiting:
        if isinstance(value := waiting.pop(), dict):
            keys.update(value)
        waiting += value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return keys


def _mapped(value: Json, change: Callable[[str | float], Json]) -> Json:
    """With each string, number and key changed."""
    if isinstance(value, dict):
        return {change(key): _mapped(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_mapped(item, change) for item in value]
    return value if value is None or isinstance(value, bool) else change(value)


def _as_pattern(needle: Needle) -> str:
    """JavaScript's, for the value in any case and spacing."""
    gap = rf"[\s{re.escape(_MARKS)}]{{0,3}}" if needle.digits else r"\s*"
    signs = (needle.digits or needle.letters) if len(needle.letters) >= _LONG_ENOUGH else needle.spaced
    return (gap if signs is not needle.spaced else "").join(
        r"\s+" if sign == " " else re.escape(sign) for sign in signs
    )


def _evened(text: str) -> str:
    plain = text if text.isascii() else _INVISIBLE.sub("", unicodedata.normalize("NFKC", text))
    return " ".join(plain.split())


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
        values = [as_text(leaf) for _, leaf in _leaves(given)]
        # The name of a declared field is the author's word, and no secret.
        values += _keys_in(given).difference(self._monitor.declared_fields) if self._widely else ()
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
        """Each match is replaced. So is the whole of a text that holds one only in another form, such as escaped."""
        texts = list({*_keys_in(value), *(as_text(leaf) for _, leaf in _leaves(value))})
        if not (any(self._sought) and await self._found_in(self._haystack(value), self._sought)):
            return value
        letters = self._haystack(value).letters
        present = (needle for needle in self._sought.strings if needle.letters in letters or needle.digits)
        patterns = [*self._sought.patterns, *((_as_pattern(needle), "") for needle in present)]
        replaced = dict[str, list[str]]()
        for text, between in zip(texts, await self._monitor.matches(patterns, texts, self._span), strict=True):
            if await self._found_in(self._haystack(REDACTED.join(between or [text])), self._sought):
                replaced[text] = ["", ""]
            elif between:
                replaced[text] = between
        count = 0

        def without(text: str) -> str:
            nonlocal count
            count += len(replaced[text]) - 1
            return REDACTED.join(replaced[text])

        value = _mapped(value, lambda leaf: without(as_text(leaf)) if as_text(leaf) in replaced else leaf)
        if where and count:
            self._monitor.note_redaction(count, where)
        return value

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
