"""Four ways to change a hidden value. If a request changes with it, the value has leaked."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from string import ascii_lowercase, ascii_uppercase, digits

from ..ir.values import Json, audit
from ..loops.flows import Vocabulary

STYLES = ("scramble", "gentle", "bait", "blank")

_OTHER_LETTER = re.compile(r"[^\W\x00-\x7f]")
_NUMBER = re.compile(r"-?\d{1,15}(?:\.\d+)?", re.ASCII)
_TOKEN = re.compile(r"[^\W\d_]+|\d+(?:\.\d+)?")
_JSON_START = re.compile(r'\{\s*"|\A\s*(\[)')
_LONG_BAIT, _LONG_BAITS = 2000, 50


def _pieces(text: str) -> Iterator[tuple[str, Json]]:
    """A text as stretches of prose, with None, and of JSON, with its value."""
    done = 0
    with suppress(ValueError, RecursionError):
        while start := _JSON_START.search(text, done):
            begin = start.start(start.lastindex or 0)
            value, end = json.JSONDecoder().raw_decode(text, begin)
            yield from ((text[done:begin], None), (text[begin:end], audit(value)))
            done = end
    yield text[done:], None


def has_field(value: Json, path: tuple[str, ...]) -> bool:
    """Whether perturbing at `path` changes anything. Text that holds no JSON is changed whole."""
    if path and isinstance(value, str):
        held = [inner for _, inner in _pieces(value) if inner is not None]
        return has_field(held, path)
    if path and isinstance(value, list):
        return not value or any(has_field(item, path) for item in value)
    return not path or (isinstance(value, dict) and path[0] in value and has_field(value[path[0]], path[1:]))


class Perturbation:
    """`turn` varies it from call to call, so that equal replies become unequal."""

    def __init__(self, style: str, known: Vocabulary, turn: int) -> None:
        self._style = style
        self._known = known
        self._turn = turn
        self._pad = "zq" + "x" * (turn % 5) + "".join(chr(97 + int(digit)) for digit in str(turn))
        self._long_baits = _LONG_BAITS

    def apply(self, value: Json, path: tuple[str, ...] = ()) -> Json:
        """With a `path`, only that field changes. Keys are kept."""
        if isinstance(value, str):
            return self._string(value, path)
        if isinstance(value, list):
            items = [self.apply(item, path) for item in value]
            return items if path else self._list(items)
        if isinstance(value, dict):
            if path:
                return {key: self.apply(item, path[1:]) if key == path[0] else item for key, item in value.items()}
            extra = {self._pad: self._pad} if self._style == "bait" else {}
            return {key: self.apply(item) for key, item in value.items()} | extra
        return value if path else self._scalar(value)

    def _list(self, items: list[Json]) -> list[Json]:
        if self._style == "bait":
            return items + (items[-1:] or [self._pad])
        return [] if self._style == "blank" else items

    def _scalar(self, value: Json) -> Json:
        if value is None:
            return self._pad if self._style == "bait" else None
        if isinstance(value, bool):
            return not value if self._style == "scramble" else value
        gentle = value + 1 if value == int(value) else value * 1.01
        bait = max(min(value, 1e300), -1e300) * 10 + 97
        return {"scramble": value + 1 + self._turn % 3, "gentle": gentle, "bait": bait, "blank": 0}[self._style]

    def _string(self, text: str, path: tuple[str, ...]) -> str:
        pieces = list(_pieces(text))
        if len(pieces) == 1:
            return self._prose(text)
        return "".join(self._piece(piece, value, path) for piece, value in pieces)

    def _piece(self, text: str, value: Json, path: tuple[str, ...]) -> str:
        if value is not None:
            return _spelt_like(text, self.apply(value, path))
        return text if path or not text.strip() else self._prose(text)

    def _prose(self, text: str) -> str:
        if self._style == "scramble":
            return f"{self._pad} {self._rotated(text)} {self._pad}"
        if self._style == "gentle":
            return self._gently(text)
        return self._baited(text) if self._style == "bait" else ""

    def _gently(self, text: str) -> str:
        """This shadow is the one to keep in step, so a verdict stays as it is, and a number stays one."""
        bare = text.strip()
        if _NUMBER.fullmatch(bare):
            return text.replace(bare, f"{self._scalar(float(bare)):.15g}")
        if bare.lower().strip(".!*\"'") in self._known.verdicts:
            return text
        return f"{self._pad} {_TOKEN.sub(self._nudged, text)} {self._pad}"

    def _nudged(self, token: re.Match[str]) -> str:
        if token[0][0].isdigit():
            return token[0][:-1] + self._rotated(token[0][-1])
        return token[0] if token[0].lower() in self._known.words else self._rotated(token[0])

    def _baited(self, text: str) -> str:
        others = [literal for literal in self._known.literals if literal != text and re.fullmatch(r"\w+", literal)]
        if others and re.fullmatch(r"\w+", text):
            return others[self._turn % len(others)]
        self._long_baits -= 1  # A few are enough, and a large input must not grow a thousandfold.
        filler = "x" * _LONG_BAIT if self._long_baits >= 0 else ""
        return " ".join([text, *self._known.literals, *sorted(self._known.words), str(97 + self._turn), filler])

    def _rotated(self, text: str) -> str:
        """Every letter and digit becomes another."""
        text = text.translate(_rotation(self._turn % 225))
        return (
            text if text.isascii() else _OTHER_LETTER.sub(lambda one: chr(97 + (ord(one[0]) + self._turn) % 26), text)
        )


def _spelt_like(original: str, value: Json) -> str:
    """A loop may read JSON with a pattern that expects its spacing."""
    if indented := re.match(r".\n([ \t]*)", original):
        return json.dumps(value, ensure_ascii=False, indent=indented[1])
    return json.dumps(value, ensure_ascii=False, separators=(", ", ": ") if '": ' in original else (",", ":"))


@cache
def _rotation(turn: int) -> dict[int, str]:
    return {
        ord(character): alphabet[(index + 1 + turn % (len(alphabet) - 1)) % len(alphabet)]
        for alphabet in (ascii_lowercase, ascii_uppercase, digits)
        for index, character in enumerate(alphabet)
    }
