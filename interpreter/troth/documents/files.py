"""Reading users' text files and lists of JSON values as people save them, and writing a file whole."""

import json
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from ..ir.diagnostics import Kind
from ..ir.errors import TrothError, error, shortage
from ..ir.limits import DOCUMENT_BYTES, MB
from ..ir.source import Source, Span
from ..ir.values import json_fault, require_few_values

# Reading with `surrogateescape` turns each byte that is not UTF-8 into one of these.
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")

_SPACE = re.compile(r"[ \t\r\n]*")
_ITEM_ON_A_LINE = re.compile(r"\s*(?:\[.*\]\s*|[^\[{].*|\{\s*\S.*)", re.DOTALL)


def read_source(path: str, limit: int = DOCUMENT_BYTES, shown_as: str | None = None) -> Source:
    """`-` is standard input."""
    name = shown_as or ("<stdin>" if path == "-" else path)
    try:
        with open(
            0 if path == "-" else path, encoding="utf-8-sig", errors="surrogateescape", closefd=path != "-"
        ) as file:
            source = Source(name, file.read(limit + 1))
    except (OSError, ValueError) as fault:
        raise unreadable(name, fault) from None
    if len(source.text) > limit:
        message = f"{name} is larger than the limit of {limit // MB} MB"
        raise error(Kind.TOO_LARGE, message, None, "split it, or pass the bulk of it as input")
    require_text(name, source.text)
    return source


def require_text(name: str, text: str, first_line: int = 1) -> None:
    if (text.isascii() and "\0" not in text) or not (found := _NOT_TEXT.search(text)):
        return
    at = found.start()
    span = Span(Source(name, ""), first_line + text.count("\n", 0, at), at - text.rfind("\n", 0, at))
    what = "it holds a NUL character" if found[0] == "\0" else f"it holds the byte 0x{ord(found[0]) & 0xFF:02X}"
    what = "it is UTF-16" if text.startswith(("\udcff\udcfe", "\udcfe\udcff")) else what
    help = "save it with the encoding UTF-8 (in a spreadsheet, as CSV UTF-8)"
    raise error(Kind.UNREADABLE, f"{name} is not UTF-8 text: {what}", span, help)


def unreadable(name: str, fault: OSError | ValueError) -> TrothError:
    reason, help = (fault.strerror, shortage(fault)) if isinstance(fault, OSError) else (str(fault), None)
    return error(Kind.UNREADABLE, f"cannot read {name}: {reason}", None, help or "check the path and its permissions")


def unwritable(name: object, fault: OSError) -> TrothError:
    help = shortage(fault) or "choose a path in a folder that you can write to"
    return error(Kind.UNREADABLE, f"cannot write {name}: {fault.strerror}", None, help)


@contextmanager
def replacing(path: str | Path, *, private: bool = False, draft: str | None = None) -> Iterator[BinaryIO]:
    """A file that takes the path's place only once it is whole. What was there keeps its permissions."""
    target = Path(os.path.realpath(path))
    partial = Path(draft or target.with_name(f".{target.name[:100]}.{os.getpid()}.partial"))
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        partial.unlink(missing_ok=True)
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, 0o600 if private else 0o666)) as file:
            if target.exists() and not private:
                shutil.copymode(target, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as fault:
        raise unwritable(path, fault) from None
    finally:
        with suppress(OSError):
            partial.unlink()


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
