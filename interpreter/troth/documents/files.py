"""Reading users' text files."""

from ..ir.codes import Kind
from ..ir.errors import TrothError, error
from ..ir.limits import DOCUMENT_BYTES, MB
from ..ir.source import Source


def read_source(path: str, limit: int = DOCUMENT_BYTES, shown_as: str | None = None) -> Source:
    """`-` is standard input."""
    name = shown_as or ("<stdin>" if path == "-" else path)
    try:
        with open(0 if path == "-" else path, encoding="utf-8-sig", closefd=path != "-") as file:
            source = Source(name, file.read(limit + 1))
    except (OSError, ValueError) as fault:
        raise unreadable(name, fault) from None
    if len(source.text) > limit:
        message = f"{name} is larger than the limit of {limit // MB} MB"
        raise error(Kind.TOO_LARGE, message, None, "split it, or pass the bulk of it as input")
    if "\0" in source.text:
        span = source.find(source.text.count("\n", 0, source.text.index("\0")) + 1, "\0")
        raise error(Kind.UNREADABLE, f"{name} holds a NUL character", span, "save it as UTF-8 text")
    return source


def unreadable(name: str, fault: OSError | ValueError) -> TrothError:
    if isinstance(fault, UnicodeError):
        return error(Kind.UNREADABLE, f"{name} is not UTF-8 text", None, "save it with the encoding UTF-8")
    reason = fault.strerror if isinstance(fault, OSError) else fault
    return error(Kind.UNREADABLE, f"cannot read {name}: {reason}", None, "check the path and its permissions")


def unwritable(name: object, fault: OSError) -> TrothError:
    help = "choose a path in a folder that you can write to"
    return error(Kind.UNREADABLE, f"cannot write {name}: {fault.strerror}", None, help)
