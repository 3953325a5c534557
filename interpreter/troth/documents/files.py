"""Reading users' text files."""

import re

from ..ir.codes import Kind
from ..ir.errors import TrothError, error, shortage
from ..ir.limits import DOCUMENT_BYTES, MB
from ..ir.source import Source, Span

# Reading with `surrogateescape` turns each byte that is not UTF-8 into one of these.
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")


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
