"""A list of JSON values as people save it: one a line, one array, or indented objects one after another."""

import json
import re
from collections.abc import Iterator, Sequence

from ..ir.codes import Kind
from ..ir.errors import TrothError, error
from ..ir.source import Source, Span
from ..ir.values import json_fault, require_few_values

_SPACE = re.compile(r"[ \t\r\n]*")
_ITEM_ON_A_LINE = re.compile(r"\s*(?:\[.*\]\s*|[^\[{].*|\{\s*\S.*)", re.DOTALL)


def is_json_lines(opening: Sequence[str]) -> bool:
    """By its first two lines that are not blank."""
    is_one_array = len(opening) == 1 and opening[0].lstrip().startswith("[")
    return not opening or (bool(_ITEM_ON_A_LINE.fullmatch(opening[0].strip())) and not is_one_array)


def json_items(source: Source) -> Iterator[tuple[int, str]]:
    """The text of each value in a file that is not JSON Lines, with its first line."""
    text, decoder = source.text, json.JSONDecoder()
    line = counted = 0
    try:
        require_few_values(text)
        in_array = text.startswith("[", at := _next(text, 0))
        if in_array:
            decoder.decode(text)  # From here on, its commas and its last bracket are known to be in place.
        while (at := _next(text, at + in_array)) < len(text) and not (in_array and text[at] == "]"):
            end = decoder.raw_decode(text, at)[1]
            line, counted = line + text.count("\n", counted, at), at
            yield line + 1, text[at:end]
            at = _next(text, end)
    except (ValueError, RecursionError) as fault:
        raise not_json(source, fault) from None


def not_json(source: Source, fault: Exception) -> TrothError:
    span = Span(source, fault.lineno, fault.colno) if isinstance(fault, json.JSONDecodeError) else Span(source)
    return error(Kind.SYNTAX, f"invalid JSON: {json_fault(fault)}", span, "correct it, or export the file again")


def _next(text: str, at: int) -> int:
    space = _SPACE.match(text, at)
    return space.end() if space else at
