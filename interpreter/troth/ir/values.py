"""JSON values: strict parsing, canonical text, and what survives a trip through JavaScript."""

import hashlib
import json
import math
import re
from collections.abc import Iterable, Iterator
from typing import Any

from .limits import DATA_VALUES, MB, MESSAGE_BYTES, NESTING
from .wording import excerpt

# A user's or a model's value, which may have any shape. troth's own records have types of their own.
Json = Any
Path = tuple[str | int, ...]

_CANONICAL = json.JSONEncoder(sort_keys=True, separators=(",", ":"), ensure_ascii=False)
_COMPACT = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False)
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_NOT_MARKS = bytes(set(range(256)) - set(b'"[]{}'))
# An exact number as text.
DECIMAL = re.compile(r"-?[0-9]{1,30}(\.[0-9]{1,30})?")
TOO_DEEP = f"values nest more than {NESTING} deep"


def canonical(value: Json) -> str:
    """One line, the same for equal values."""
    text = _CANONICAL.encode(value)
    if text.isascii():
        return text
    # JSON leaves these line breaks raw.
    return text.replace("\x85", "\\u0085").replace("\u2028", "\\u2028").replace("\u2029", "\\u2029")


def compact(value: Json) -> str:
    """As JavaScript writes it: keys in their own order, and half a surrogate pair as an escape."""
    text = _COMPACT.encode(value)
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:24]


def as_text(value: Json) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def as_number(decimal: str) -> float | None:
    """None unless a loop's number can hold it exactly."""
    from decimal import Decimal  # A worker starts sooner without it.

    number = float(decimal)
    if Decimal(repr(number)) != Decimal(decimal) or abs(number) > 2**53:
        return None
    return int(number) if number.is_integer() else number


def preview(value: Json, most: int = 200) -> str:
    return excerpt(json.dumps(value, ensure_ascii=False), most)


def dotted(path: Iterable[str | int]) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path).removeprefix(".")


def _unique_keys(pairs: list[tuple[str, Json]]) -> dict[str, Json]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        seen = set()
        for key, _ in pairs:
            if key in seen:
                raise ValueError(f"the key `{excerpt(key, 60)}` appears twice")
            seen.add(key)
    return mapping


_STRICT = json.JSONDecoder(object_pairs_hook=_unique_keys)
_WITH_RAW_BREAKS = json.JSONDecoder(object_pairs_hook=_unique_keys, strict=False)


class TooManyValues(ValueError):
    pass


class NotJson(ValueError):
    """A value of a type that JSON does not have."""


def parse_json(text: str, *, raw_breaks: bool = False) -> Json:
    """Raise ValueError unless the text is one JSON value that `audit` accepts. Models write `raw_breaks` in strings."""
    return audit(parse_unaudited(text, raw_breaks=raw_breaks))


def parse_unaudited(text: str, *, raw_breaks: bool = False) -> Json:
    require_few_values(text)
    try:
        return (_WITH_RAW_BREAKS if raw_breaks else _STRICT).decode(text)
    except RecursionError:
        raise ValueError(TOO_DEEP) from None


def oversize(message: bytes | str, most_values: int = DATA_VALUES) -> str | None:
    """Why a protocol's message may not be parsed, if it may not."""
    if len(message) > MESSAGE_BYTES:
        return f"a message larger than the limit of {MESSAGE_BYTES // MB} MB"
    try:
        require_few_values(message if isinstance(message, str) else message.decode("latin-1"), most_values)
    except TooManyValues:
        return f"a message of more than {most_values:,} values"
    return None


def require_few_values(text: str, most: int = DATA_VALUES) -> None:
    if _openers(text) > most and _openers(_STRING.sub("", text)) > most:
        raise TooManyValues(f"it holds more than {most:,} values")


def json_fault(fault: Exception) -> str:
    """What is wrong with JSON text, and where."""
    if isinstance(fault, json.JSONDecodeError):
        what = fault.msg.removesuffix(" at")
        line = f"line {fault.lineno}, " if "\n" in fault.doc.rstrip() else ""
        return f"{what[0].lower()}{what[1:]} at {line}column {fault.colno}"
    return TOO_DEEP if isinstance(fault, RecursionError) else str(fault)


def _openers(text: str) -> int:
    """Each value but the first follows one of these."""
    return sum(map(text.count, ",[{"))


def require_shallow(text: str) -> None:
    """Raise ValueError if JSON text nests too deep. Each round removes the innermost brackets."""
    unescaped = text.replace("\\\\", "").replace('\\"', "").encode(errors="replace")
    marks = unescaped.translate(bytes.maketrans(b"{}", b"[]"), _NOT_MARKS).replace(b'""', b"")
    brackets = b"".join(marks.split(b'"')[::2])
    for _ in range(NESTING):
        brackets = brackets.replace(b"[]", b"")
    if brackets:
        raise ValueError(TOO_DEEP)


def audit(value: Json) -> Json:
    """Return the value, or raise ValueError if a loop could not receive it unchanged."""
    level = [value]
    for _ in range(NESTING + 1):
        below: list[Json] = []
        # By identity, so that a Python caller's circular or shared containers cannot multiply.
        for item in {id(item): item for item in level if not isinstance(item, str)}.values():
            if isinstance(item, dict):
                try:
                    "".join(item)
                except TypeError:
                    raise NotJson("an object has a key that is not a string") from None
                below += item.values()
            elif isinstance(item, (list, tuple)):
                below += item
            else:
                _audit_scalar(item)
        if not below:
            return value
        level = below
    raise ValueError(TOO_DEEP)


def _audit_scalar(item: object) -> None:
    if isinstance(item, float):
        if not math.isfinite(item):
            raise ValueError(f"{item} is not a finite number")
    elif isinstance(item, int):
        if abs(item) > 2**53:
            raise ValueError("a whole number above 2^53 would be rounded; write it as a string")
    elif item is not None:
        raise NotJson(f"a {type(item).__name__} is not a JSON value")


def strings_in(value: Json) -> Iterator[str]:
    stack = [value]
    while stack:
        item = stack.pop()
        if isinstance(item, str):
            yield item
        elif isinstance(item, dict):
            stack.extend(item.values())
        elif isinstance(item, list):
            stack.extend(item)
