"""Small pieces of syntax within a line of Markdown."""

import ast
import re
import warnings
from contextlib import suppress

from ..ir.errors import TrothError
from ..ir.slots import alternatives
from ..ir.source import Source
from ..ir.values import Json, audit, parse_json
from .yaml_reader import plain_scalar, read_yaml

_PIECE = re.compile(r"""`[^`]*`|"[^"]*"|(?<!\w)'[^']*'|.""", re.DOTALL)
_LABELLED = re.compile(r"[*`]*([\w-]+)[*`]*\s*:(?:\*\*)?(?:\s+|$|(?=`))(.*)", re.DOTALL)
_KEYED = re.compile(
    r"(?:\[[ xX]\]\s*|\(?(?:[a-z]|[ivx]+)[.)]\s+|\(?\d+(?:\.\d+|[a-z])*[.)]?\s+)?(?P<lead>(?:</?\w+>|[\W_])*+)"
    r"(?P<key>\w[\w-]{0,60}?)(?P<shut>[*_`]*+)(?:</\w+>)*+[^\S\n]*+[:\uff1a](?:</\w+>)*+"
)


def split_commas(text: str) -> list[str]:
    """Split at the commas outside brackets and quotes."""
    parts: list[list[str]] = [[]]
    depth = 0
    for piece in _PIECE.findall(text):
        depth += (piece in "([{") - (piece in ")]}")
        if piece == "," and depth <= 0:
            parts.append([])
        else:
            parts[-1].append(piece)
    return [stripped for part in parts if (stripped := "".join(part).strip())]


def parenthesised(text: str) -> tuple[str, str] | None:
    """For a text that opens with `(`: what is inside, and what follows the matching `)`."""
    depth = 0
    for piece in _PIECE.finditer(text):
        depth += (piece[0] == "(") - (piece[0] == ")")
        if depth == 0:
            return (text[1 : piece.start()], text[piece.end() :]) if piece.start() else None
    return None


def labelled(text: str) -> tuple[str, str] | None:
    """`label: rest`, with the label perhaps in backticks or bold."""
    match = _LABELLED.fullmatch(text)
    return (match[1], match[2].strip()) if match else None


def keyed(text: str) -> tuple[str, str] | None:
    """`key: rest` as people decorate it. Marks that open before the key and close after the rest go to the rest."""
    if not (match := _KEYED.match(text)):
        return None
    opened, rest = [mark for mark in match["lead"] if mark in "*_`"], text[match.end() :]
    opened = opened[: max(len(opened) - len(match["shut"]), 0)]
    while opened and rest.startswith(opened[-1]):
        rest = rest[len(opened.pop()) :]
    rest = rest.strip()
    for opening, closing in ("()", "[]"):
        if opening in match["lead"]:
            rest = rest.removesuffix(".").removesuffix(closing)
    return match["key"], "".join(opened) + rest


def unticked(text: str) -> str:
    """The text without the backticks around it, if it is one code span."""
    ticks = text[: len(text) - len(text.lstrip("`"))]
    inner = text[len(ticks) : -len(ticks)] if ticks and text.endswith(ticks) else text
    return inner.strip() if ticks and ticks not in inner else text


def one_slip(word: str, known: str) -> bool:
    """Whether one letter added, dropped, changed or swapped makes the two equal."""
    if word == known or abs(len(word) - len(known)) > 1:
        return False
    shared = next((i for i, pair in enumerate(zip(word, known, strict=False)) if pair[0] != pair[1]), None)
    if shared is None:
        return True
    a, b = word[shared:], known[shared:]
    return a[1:] in (b[1:], b) or a == b[1:] or (a[:2] == b[1::-1] and a[2:] == b[2:])


def typed_value(text: str, type_: str = "any") -> Json:
    """What unquoted text means as a value of a type. Text that is no such value stays text."""
    text = unticked(text.strip())
    types = alternatives(type_)
    quoted = text[:1] in ("'", '"') and len(text) > 1 and text[0] == text[-1]
    if types == ["string"] and not quoted:
        return text
    if all(name == "array" or name.endswith("[]") for name in types) and not text.startswith("["):
        text = f"[{text}]"
    with suppress(ValueError):
        return _literal(text) if text[:1] in ("'", '"', "[", "{") else audit(plain_scalar(text))
    return text


def _literal(text: str) -> Json:
    """JSON, a Python literal or flow YAML: documents in the wild hold all three."""
    with suppress(ValueError):
        return parse_json(text)
    with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return audit(ast.literal_eval(text))
    with suppress(TrothError):
        return read_yaml(Source("", text)).value
    return text
