"""Events as checksummed JSON lines, in which a long text is stored once however often it recurs."""

import json
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import fields

from ..ir.codes import Kind
from ..ir.encoding import encoded
from ..ir.errors import TrothError, error
from ..ir.source import Source, Span
from ..ir.texts import SHORT, SharedText, Texts
from ..ir.values import Json
from .events import EVENTS, FORMAT, Event, RunFinished, RunResumed, RunStarted
from .format_1 import Upgrade
from .history import History

_SEAL_LENGTH = len(b',"crc":"00000000"}')
_HELD_FIELDS = ("request", "message")
# The fields that hold what a user or a model wrote, which may be long and may recur.
_FREE_FIELDS = frozenset(
    {
        *_HELD_FIELDS,
        "input",
        "script",
        "schema",
        "system",
        "reply",
        "value",
        "result",
        "failure",
        "state",
        "tools",
        "echo",
    }
)
# Few events have these, so they are written only when set.
_OCCASIONAL = ("files", "asked_again", "continues", "acts", "in_doubt", "tool_calls", "echo", "waiting")


def _seal(body: bytes, previous: int) -> tuple[bytes, int]:
    """Each checksum continues the last, so a missing or moved line is noticed too."""
    crc = zlib.crc32(body, previous)
    return b',"crc":"%08x"}' % crc, crc


def stored_fields(event: Event) -> dict[str, Json]:
    return {name: part for name, part in vars(event).items() if part or name not in _OCCASIONAL}


class Codec:
    """One journal's running state. Having read a journal, it can go on to write more of it."""

    def __init__(self) -> None:
        self._stored: set[str] = set()
        self._crc = 0
        self.length = 0

    def encode(self, event: Event, time: float, texts: Texts) -> bytes:
        line: dict[str, Json] = {"type": event.type, "t": round(time, 4), **stored_fields(event)}
        free = [name for name, value in line.items() if value and name in _FREE_FIELDS]
        written = b"".join([self._free_field(line, name, texts) for name in free])
        body = encoded(line)[:-1] + written
        seal, self._crc = _seal(body, self._crc)
        self.length += len(body) + _SEAL_LENGTH + 1
        return body + seal + b"\n"

    def _free_field(self, line: dict[str, Json], name: str, texts: Texts) -> bytes:
        """Takes a short one out of the line, and gives its bytes. A long one is left as a reference."""
        held = line.pop(name)
        if not isinstance(held, SharedText):
            if len(data := encoded(held)) <= SHORT:
                return b',"%b":%b' % (name.encode(), data)
            held = texts.hold_value(held)
        if not held.texts:
            return f',"{name}":{held.key}'.encode(errors="backslashreplace")
        line[name], line.setdefault("refs", {})[name] = None, held.key
        if new := held.texts.needed_for(held.key, self._stored):
            line.setdefault("texts", {}).update(new)
        return b""

    def read(self, lines: Iterable[bytes], name: str) -> History:
        history, upgrade, number = History(), Upgrade(), 0
        try:
            for number, stored in self._checked(lines, name):  # noqa: B007 (for the handler below)
                format_ = stored.get("format", history.format)
                if format_ > FORMAT:
                    raise _too_new(name, format_)
                for line in upgrade.lines(stored) if format_ == 1 else [stored]:
                    history.add(self._event(line, format_, history.texts), line["t"])
        except (LookupError, TypeError, ValueError, AttributeError, RecursionError):
            raise _damaged(name, number, "it is not an event that can happen there") from None
        if not history.begun:
            raise error(Kind.JOURNAL, f"{name} records nothing", None, "nothing was sent; start the run again")
        return history

    def _checked(self, lines: Iterable[bytes], name: str) -> Iterator[tuple[int, dict[str, Json]]]:
        """A last line without its line break was torn by a crash, and is dropped."""
        for number, raw in enumerate(lines, 1):
            line = raw.rstrip(b"\r\n").removeprefix(b"\xef\xbb\xbf")
            if not raw.endswith(b"\n"):
                return
            if number == 1:
                _refuse_other_formats(line, name)
            if line:
                seal, self._crc = _seal(line[:-_SEAL_LENGTH], self._crc)
                if not line.endswith(seal):
                    raise _damaged(name, number, "its checksum does not match")
                yield number, json.loads(line)
            self.length += len(raw)

    def _event(self, line: dict[str, Json], format_: int, texts: Texts) -> Event:
        texts.add(new := line.get("texts", {}))
        self._stored.update(new)
        refs = {name: texts.find(id) for name, id in line.get("refs", {}).items()}
        line |= {name: texts.hold_value(line[name]) for name in _HELD_FIELDS if name in line and name not in refs}
        line |= {name: held if name in _HELD_FIELDS else held.value for name, held in refs.items()}
        kind = EVENTS[line["type"]]
        if kind is RunResumed:
            line["format"] = format_
        if kind is RunFinished and format_ < 3 and line.get("failure"):  # It said only why the result was one.
            line["failure"] = line["result"]
        return kind(**{part.name: line[part.name] for part in fields(kind) if part.name in line})  # type: ignore[arg-type]


def _refuse_other_formats(line: bytes, name: str) -> None:
    """Before the checksum, which another format may work out in another way."""
    try:
        header = json.loads(line)
        known, newer = header["type"] == RunStarted.type, header["format"] > FORMAT
    except (ValueError, TypeError, KeyError, RecursionError):
        known = newer = False
    if newer:
        raise _too_new(name, header["format"])
    if not known:
        message = f"{name} is not a troth journal, or its first line is damaged"
        raise error(Kind.JOURNAL, message, None, "`troth runs` lists the journals here")


def _too_new(name: str, format_: int) -> TrothError:
    message = f"{name} has journal format {format_}, and this troth reads up to {FORMAT}"
    return error(Kind.JOURNAL, message, None, "upgrade troth")


def _damaged(name: str, line: int, reason: str) -> TrothError:
    help = f"restore it from a copy, or keep only its first {line - 1} lines and resume from there"
    return error(Kind.JOURNAL, f"the journal is damaged at line {line}: {reason}", Span(Source(name, ""), line), help)
