"""Finding a value in a text, whatever its case, spacing and escapes."""

import html
import json
import math
import re
import time
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cached_property
from os.path import commonprefix
from typing import NamedTuple, Self
from urllib.parse import unquote_plus

from ..ir.values import Json, as_text

# A shorter string turns up by chance across the ends of words, as `Ann` does in `plan now`.
_LONG_ENOUGH = 8
# With fewer digits, a dot or a dash makes another number: `1250` is not `12.50`.
_ENOUGH_DIGITS = 7
# So much of a value's opening gives it away where the text then breaks off; and so much, whatever follows.
_AN_OPENING, _A_LONG_OPENING = 20, 60
# A text of this length is searched in less time than it takes to read the clock.
_QUICKER_THAN_THE_CLOCK = 1000
_ESCAPE = re.compile(r'(?:\\u[0-9a-fA-F]{4})+|\\["\\/bfnrt]')
_SIGN = re.compile(
    rf"{_ESCAPE.pattern}|(?:%[0-7][0-9a-fA-F]|%[c-fC-F][0-9a-fA-F](?:%[89abAB][0-9a-fA-F])+)|&#?\w{{1,8}};|.", re.DOTALL
)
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
        texts = [*keys_in(value)]
        for place, leaf in leaves(value):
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
    def _letters(self) -> str:
        return self._all.replace(" ", "")

    @cached_property
    def _digits(self) -> str:
        return _MARK_BETWEEN_DIGITS.sub("", self._letters)

    def _holds(self, needle: Needle) -> bool:
        spaced, letters, _ = needle
        if letters not in self._letters or len(letters) >= _LONG_ENOUGH:
            return letters in self._letters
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


def leaves(value: Json) -> Iterator[tuple[tuple[str, ...], str | float]]:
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


def keys_in(value: Json) -> set[str]:
    keys, waiting = set[str](), [value]
    while waiting:
        if isinstance(value := waiting.pop(), dict):
            keys.update(value)
        waiting += value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return keys


def places_of(needles: Collection[Needle], text: str) -> Iterator[list[tuple[int, int]]]:
    """For each, where it stands whole in the text, escaped once at most."""
    plain = {sign: _evened(_unescaped(sign)).casefold().replace(" ", "") for sign in set(_SIGN.findall(text))}
    signs = [(letter, sign.span()) for sign in _SIGN.finditer(text) for letter in plain[sign[0]]]
    letters = "".join(letter for letter, _ in signs)
    for needle in needles:
        sought = (
            f"[{_MARKS}]{{0,2}}".join(map(re.escape, needle.digits)) if needle.digits else re.escape(needle.letters)
        )
        spans = ((signs[one.start()][1][0], signs[one.end() - 1][1][1]) for one in re.finditer(sought, letters))
        yield [
            (start, end)
            for start, end in spans
            if Haystack(text[max(start - 1, 0) : end + 1], widely=True).holds_any([needle], math.inf)
        ]


def _unescaped(sign: str) -> str:
    return sign if len(sign) == 1 else json.loads(f'"{sign}"') if sign[0] == "\\" else html.unescape(unquote_plus(sign))


def _evened(text: str) -> str:
    plain = text if text.isascii() else _INVISIBLE.sub("", unicodedata.normalize("NFKC", text))
    return " ".join(plain.split())
