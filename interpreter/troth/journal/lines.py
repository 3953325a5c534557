"""Events as checksummed JSON lines, with each large value stored once."""

import json
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import fields

from ..ir.codes import Kind
from ..ir.diagnostics import TrothError, error
from ..ir.source import Source, Span
from ..ir.values import Json, digest
from .events import EVENTS, FORMAT, Event, RunStarted
from .history import History

_LARGE = 512
_SEAL_LENGTH = len(b',"crc":"00000000"}')
# These are objects whose fields, rather than the whole, tend to recur.
_SPLIT = ("input", "state")
_dump = json.JSONEncoder(separators=(",", ":")).encode


def _seal(body: bytes, previous: int) -> tuple[bytes, int]:
    """Each checksum continues the last, so a missing or moved line is noticed too."""
    crc = zlib.crc32(body, previous)
    return b',"crc":"%08x"}' % crc, crc


class Codec:
    """One journal's running state. Having read a journal, it can go on to write more of it."""

    def __init__(self) -> None:
        self._stored: set[str] = set()
        self._recent: dict[int, tuple[Json, str | None]] = {}
        self._crc = 0
        self.length = 0

    def encode(self, event: Event, time: float) -> bytes:
        blobs: dict[str, Json] = {}
        refs: list[list[str]] = []
        line = {"type": event.type, "t": round(time, 4)} | self._lighten(vars(event), [], blobs, refs)
        if refs:
            line["refs"] = refs
        if blobs:
            line["blobs"] = blobs
        body = _dump(line).encode()[:-1]
        seal, self._crc = _seal(body, self._crc)
        self.length += len(body) + _SEAL_LENGTH + 1
        return body + seal + b"\n"

    def _lighten(self, values: Json, path: list[str], blobs: Json, refs: list[list[str]]) -> Json:
        light = dict(values)
        for key, value in values.items():
            if not path and key in _SPLIT and isinstance(value, dict):
                light[key] = self._lighten(value, [key], blobs, refs)
            elif isinstance(value, str | list | dict) and (blob := self._blob_id(value)):
                if blob not in self._stored:
                    self._stored.add(blob)
                    blobs[blob] = value
                light[key] = None
                refs.append([*path, key, blob])
        return light

    def _blob_id(self, value: Json) -> str | None:
        """None if it is small. A fan-out passes one object many times over, and events never change theirs."""
        if isinstance(value, str) and len(value) <= _LARGE:
            return None
        if (known := self._recent.get(id(value))) is None:
            if len(self._recent) > 16:
                self._recent.clear()
            text = f'"{value}' if isinstance(value, str) else _dump(value)
            known = self._recent[id(value)] = value, digest(text) if len(text) > _LARGE else None
        return known[1]

    def decode(self, lines: Iterable[bytes], name: str) -> Iterator[tuple[Event, float]]:
        """A last line without its line break was torn by a crash, and is dropped."""
        blobs: dict[str, Json] = {}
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
                stored = json.loads(line)
                blobs |= stored.get("blobs", {})
                self._stored.update(stored.get("blobs", ()))
                for *path, key, id in stored.get("refs", ()):
                    (stored[path[0]] if path else stored)[key] = blobs[id]
                kind = EVENTS[stored["type"]]
                yield (
                    kind(**{part.name: stored[part.name] for part in fields(kind) if part.name in stored}),
                    stored["t"],
                )  # type: ignore[arg-type]
            self.length += len(raw)

    def read(self, lines: Iterable[bytes], name: str) -> History:
        history, count = History(), 0
        try:
            for event, time in self.decode(lines, name):
                history.add(event, time)
                count += 1
        except (LookupError, TypeError, ValueError, RecursionError):
            raise _damaged(name, count + 1, "it is not an event that can happen there") from None
        if not count:
            raise error(Kind.JOURNAL, f"{name} records nothing", None, "nothing was sent; start the run again")
        return history


def _refuse_other_formats(line: bytes, name: str) -> None:
    try:
        header = json.loads(line)
        known, newer = header["type"] == RunStarted.type, header["format"] > FORMAT
    except (ValueError, TypeError, KeyError, RecursionError):
        known = newer = False
    if newer:
        message = f"{name} has journal format {header['format']}, and this troth reads up to {FORMAT}"
        raise error(Kind.JOURNAL, message, None, "upgrade troth")
    if not known:
        message = f"{name} is not a troth journal, or its first line is damaged"
        raise error(Kind.JOURNAL, message, None, "`troth runs` lists the journals here")


def _damaged(name: str, line: int, reason: str) -> TrothError:
    help = f"restore it from a copy, or keep only its first {line - 1} lines and resume from there"
    return error(Kind.JOURNAL, f"the journal is damaged at line {line}: {reason}", Span(Source(name, ""), line), help)
