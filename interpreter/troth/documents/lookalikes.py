"""Telling a rule from English, where its place does not settle that: so that none is ever read as prose."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from ..ir.errors import TrothError
from ..ir.source import Code
from ..loops.expressions import CODE_SIGN, is_a_test, opens_like_code
from ..rules import KINDS
from ..rules.grammar import bare
from .phrases import keyed, one_slip

KEYWORDS = (*KINDS, "otherwise", "note")

_WORD = re.compile(r"\w+(?:-\w+)*")
_KEYWORD = re.compile(rf"(?<![^\W_])(?:{'|'.join(KEYWORDS)})[*_`]*+(?:</\w+>)*+ *+[:\uff1a]", re.IGNORECASE)
_OPERATOR = re.compile(r"[<>=!]=|[<>]|&&|\w\(|^/.+/|^(?:true|false|result)$")
_REMARK = re.compile(r"\s(?:\([^()]*\)|(?:--?|[\u2013\u2014])\s.*)$")
# A word, whatever stands in place of its colon, and the rest.
_FIRST_WORD = re.compile(
    r"[\W_]*+([^\W\d_]++)[*_`]*+"
    r"(?: ?(?:#?\d+|\([\w ]+\)|\w+)[*_`]*:\**|\s*[-=;\u2013\u2014\u2192]+>?|\s|(?=\())\s*(.+)",
    re.DOTALL,
)
_QUOTED_CODE = re.compile(rf"`!?{CODE_SIGN.pattern}")
_QUOTES = re.compile(r"[a-z] `$")
_CONNECTIVES = ("from", "to", "if", "and")
# No rule is this long, and the tests here take more than one pass.
_LONGEST, _MOST_TRIED = 4000, 20


class Slip(NamedTuple):
    """An attempt at a rule. `word` is what to point at, and `is_near` if it is a keyword or nearly one."""

    word: str
    message: str
    help: str
    is_near: bool = True


class Lookalikes:
    """`names` are a document's slots and inputs. A program cannot know all of its composite's."""

    def __init__(self, names: Collection[str], *, knows_all: bool = True) -> None:
        self._names = {*names, "task_brief"}
        self._knows_all = knows_all

    def rule_in(self, text: str) -> tuple[str, str] | None:
        """For a sub-item of a clause, where a keyword and a colon are enough. A slot may be called `judge`, though."""
        key, rest = keyed(text) or (bare(text) if bare(text).lower() == "note" else "", "")
        if key.lower() not in KEYWORDS or (key in self._names and key != "note" and not self._is_plain(key, rest)):
            return None
        return key.lower(), rest

    def stray_in(self, text: str) -> str | None:
        """The keyword that opens a text in another place, if what follows is plainly no English."""
        key, rest = keyed(text) or ("", "")
        return key if self._is_plain(key, rest) else None

    def is_well_formed(self, text: str) -> bool:
        """Whether it is one whole rule with its keyword in lower case, whatever names it holds."""
        key, rest = keyed(text) or ("", "")
        return key in KINDS and key not in self._names and _parses(key, rest)

    def split(self, text: str, *, in_prose: bool = False) -> list[str]:
        """A text, and then each rule that follows it on its own lines. Prose, or a note, may quote one."""
        opening, body = keyed(text) or ("", "")
        starts = [found.start() for found in _KEYWORD.finditer(text)][:_MOST_TRIED]
        if opening.lower() in KEYWORDS:
            is_one_rule = (
                starts[1:]
                and opening.lower() in KINDS
                and not re.search(" /[/*]", body)
                and _parses(opening.lower(), body)
            )
            starts = [] if is_one_rule else starts[1:]
        if in_prose or opening.lower() == "note":
            starts = [start for start in starts if not _QUOTES.search(text, max(start - 3, 0), start)]
        parts: list[str] = []
        for start in reversed(starts):
            before = text[:start].rstrip("*_`").rstrip("([").rstrip("*_`")
            key, rest = keyed(text[len(before) :]) or ("", "")
            in_a_sentence = before.rstrip(" ")[-1:].isalnum() and not text[len(before) : start].strip("*_`")
            if _WORD.search(before) and self._is_plain(key, rest, whole=in_a_sentence):
                parts.append(text[len(before) :])
                text = before.rstrip(" \n,;:.|-\u2013\u2014\u2192")
        return [text, *reversed(parts)]

    def slip_in(self, text: str, *, under_clause: bool) -> Slip | None:
        """Under a clause, a near miss in lower case is enough."""
        if len(text) > _LONGEST:
            return None
        if (pair := keyed(text)) and pair[0].lower() not in KEYWORDS:
            key, rest = pair
            near = _meant(key)
            # `side` and `wide` are words of their own.
            by_itself = under_clause and key.islower() and key not in self._names and not key.endswith("ide")
            if near and (by_itself or self._is_plain(near, rest)):
                return Slip(key, f"there is no rule `{key}`", f"did you mean `{near}`?")
            if (meant := self._kind_of(rest)) and under_clause:
                return Slip(key, f"there is no rule `{key}`", f"did you mean `{meant}`?", is_near=False)
            if meant:
                help = f"indent it under the clause, and write `{meant}:` before it"
                return Slip(key, f"what follows `{key}:` has no keyword, so nothing runs it", help, is_near=False)
        if (not pair or pair[0][-1].isdigit()) and (words := _FIRST_WORD.fullmatch(text)):
            keyword = words[1].lower() if words[1].lower() in KEYWORDS else _meant(words[1])
            quotes_code = under_clause and words[1] in KINDS and _QUOTED_CODE.search(words[2])
            if keyword and (quotes_code or self._is_plain(keyword, words[2], whole=not words[1].islower())):
                return Slip(words[1], f"no colon follows `{words[1]}`", f"write `{keyword}:`, and then the rule")
        return None

    def lone_keyword(self, text: str) -> str | None:
        word = bare(text).lower()
        return word if word in KINDS and word not in self._names else None

    def is_test(self, text: str) -> bool:
        """Whether it is nothing but what could follow `check:`."""
        return bool(CODE_SIGN.search(text)) and _parses("check", text) and is_a_test(bare(text))

    def _kind_of(self, text: str) -> str | None:
        """The keyword that was meant, by what follows an unknown one."""
        if self.is_test(text):
            return "check"
        names_all = set(_WORD.findall(text)) <= {*self._names, *_CONNECTIVES}
        kinds = ("hide",) if names_all else ("cap", "never", "allow") if CODE_SIGN.search(text) else ("cap",)
        return next((keyword for keyword in kinds if _parses(keyword, text)), None)

    def _is_plain(self, key: str, rest: str, *, whole: bool = False) -> bool:
        """If `whole`, only a rule that is well formed counts."""
        keyword, words = key.lower(), _WORD.findall(rest[:_LONGEST].replace("__", " "))
        if keyword == "otherwise":
            return bool(re.fullmatch(r"refuse|redact|ask \S+", " ".join(words)))
        if keyword not in KINDS or not words:
            return False
        has_code, named = CODE_SIGN.search(rest), self._names.intersection(words)
        if any(_parses(keyword, text) for text in _with_and_without_remark(rest)):
            may_be_named = not self._knows_all and key.islower() and keyword != "check"
            return bool(has_code or named or may_be_named or _OPERATOR.search(bare(rest)))
        if whole or key in self._names:
            return False
        only_names = set(words) <= {*named, *_CONNECTIVES}
        return opens_like_code(rest.lstrip("*`")) or (words[0] in named and bool(has_code or only_names))


def _meant(word: str) -> str | None:
    """`none` and `notes` are English, and so are `map` and `can`: little is a near miss of `note` or `cap`."""
    near = (keyword for keyword in KEYWORDS if keyword not in ("note", "cap") and one_slip(word.lower(), keyword))
    return {"assert": "check", "caps": "cap", "capp": "cap"}.get(word.lower()) or next(near, None)


def _with_and_without_remark(text: str) -> Iterator[str]:
    yield text
    if len(text) <= _LONGEST and (remark := _REMARK.search(text)):
        yield text[: remark.start()]


def _parses(keyword: str, text: str) -> bool:
    try:
        return len(text) <= _LONGEST and bool(list(KINDS[keyword].parse(Code.standalone("", text))))
    except TrothError:
        return False
