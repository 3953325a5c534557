"""Events as checksummed JSON lines, in which a long text is stored once however often it recurs."""

import zlib
from collections.abc import Iterable, Iterator

from msgspec import Raw
from msgspec.structs import asdict

from ..ir.diagnostics import Kind
from ..ir.encoding import decoded, encoded
from ..ir.errors import TrothError, error
from ..ir.outcomes import Usage
from ..ir.source import Source, Span
from ..ir.texts import SHORT, SharedText, Texts
from ..ir.values import Json
from .events import EVENTS, FORMAT, Event, RunFinished, RunResumed, RunStarted
from .format_1 import Upgrade
from .history import History

_SEAL_LENGTH = len(b',"crc":"00000000"}')
_HELD_FIELDS = ("request", "message")
# The fields that hold what a user or a model wrote, which may be long and may recur.
_FREE = {"input", "script", "schema", "system", "reply", "value", "result", "failure", "state", "tools", "echo"}
_FREE_FIELDS = {
    kind: [name for name in kind.__struct_fields__ if name in _FREE or name in _HELD_FIELDS] for kind in EVENTS.values()
}
_HELD_BY = {kind: [name for name in names if name in _HELD_FIELDS] for kind, names in _FREE_FIELDS.items()}


class Codec:
    """One journal's running state. Having read a journal, it can go on to write more of it.

    `length` is that of the whole lines which it has read.
    """

    def __init__(self) -> None:
        self._stored: set[str] = set()
        self._crc = 0
        self.length = 0

    def encode(self, event: Event, time: float, texts: Texts) -> bytes:
        """Each checksum continues the last, so a missing or moved line is noticed too."""
        is_holder = _HELD_BY[type(event)]
        fields = b"" if is_holder else encoded(event)
        changes = self._by_reference(event, texts) if is_holder or len(fields) > SHORT else {}
        if is_holder or changes:
            fields = encoded(asdict(event) | changes)
        body = b'{"type":"%b","t":%d.%04d,%b' % (event.type.encode(), *divmod(round(time * 1e4), 10_000), fields[1:-1])
        self._crc = zlib.crc32(body, self._crc)
        return b'%b,"crc":"%08x"}\n' % (body, self._crc)

    def _by_reference(self, event: Event, texts: Texts) -> dict[str, Json]:
        """The fields that are written otherwise than they stand."""
        line: dict[str, Json] = {}
        for name in _FREE_FIELDS[type(event)]:
            if type(value := getattr(event, name)) is not SharedText:
                if not value or len(encoded(value)) <= SHORT:
                    continue
                value = texts.hold_value(value)
            if not value.texts:
                line[name] = Raw(value.key.encode(errors="backslashreplace"))
                continue
            line[name], line.setdefault("refs", {})[name] = None, value.key
            if new := value.texts.needed_for(value.key, self._stored):
                line.setdefault("texts", {}).update(new)
        return line

    def read(self, lines: Iterable[bytes], name: str) -> History:
        history, upgrade, number = History(), Upgrade(), 0
        try:
            for number, stored in self._checked(lines, name):  # noqa: B007 (for the handler below)
                format_ = stored.get("format", history.format)
                if format_ > FORMAT:
                    raise _too_new(name, format_)
                for line in map(dict, upgrade.lines(stored)) if format_ == 1 else (stored,):
                    time = line["t"]
                    history.add(self._event(line, format_, history.texts), time)
        except (LookupError, TypeError, ValueError, AttributeError, RecursionError):
            raise _damaged(name, number, "it is not an event that can happen there") from None
        if not history.begun:
            raise records_nothing(name)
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
                self._crc = zlib.crc32(line[:-_SEAL_LENGTH], self._crc)
                if not line.endswith(b',"crc":"%08x"}' % self._crc):
                    raise _damaged(name, number, "its checksum does not match")
                yield number, decoded(line)
            self.length += len(raw)

    def _event(self, line: dict[str, Json], format_: int, texts: Texts) -> Event:
        kind = EVENTS[line["type"]]
        if new := line.get("texts"):
            texts.add(new)
            self._stored.update(new)
        refs = line.get("refs", ())
        for name in _HELD_BY[kind]:
            if name not in refs:
                line[name] = texts.hold_value(line[name])
        for name in refs:
            line[name] = texts.find(refs[name]) if name in _HELD_FIELDS else texts.find(refs[name]).value
        if kind is RunResumed:
            line["format"] = format_
        if kind is RunFinished and format_ < 3 and line.get("failure"):  # It said only why the result was one.
            line["failure"] = line["result"]
        if "usage" in line:
            line["usage"] = Usage(**line["usage"])
        for name in line.keys() - kind.__struct_fields__:
            del line[name]
        return kind(**line)


def _refuse_other_formats(line: bytes, name: str) -> None:
    """Before the checksum, which another format may work out in another way."""
    try:
        header = decoded(line)
        known, newer = header["type"] == RunStarted.type, header["format"] > FORMAT
    except (ValueError, TypeError, KeyError, RecursionError):
        known = newer = False
    if newer:
        raise _too_new(name, header["format"])
    if not known:
        message = f"{name} is not a troth journal, or its first line is damaged"
        raise error(Kind.JOURNAL, message, None, "`troth runs` lists the journals here")


def records_nothing(name: str) -> TrothError:
    return error(Kind.JOURNAL, f"{name} records nothing", None, "nothing was sent; start the run again")


def _too_new(name: str, format_: int) -> TrothError:
    message = f"{name} has journal format {format_}, and this troth reads up to {FORMAT}"
    return error(Kind.JOURNAL, message, None, "upgrade troth")


def _damaged(name: str, line: int, reason: str) -> TrothError:
    help = f"restore it from a copy, or keep only its first {line - 1} lines and resume from there"
    return error(Kind.JOURNAL, f"the journal is damaged at line {line}: {reason}", Span(Source(name, ""), line), help)
