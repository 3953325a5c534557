"""Between troth's places, which count characters from 1, and an editor's, which count code units from 0."""

from pathlib import Path

from lsprotocol import types
from msgspec import Struct

from ..ir.source import Source, Span
from ..linker.library import on_disk

_CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


class Positions(Struct, frozen=True):
    encoding: str

    def offset(self, source: Source, position: types.Position) -> int:
        codec, width = _CODECS[self.encoding]
        encoded = source.line(position.line + 1).encode(codec, "replace")
        return len(encoded[: position.character * width].decode(codec, "ignore"))

    def range(self, span: Span) -> types.Range:
        codec, width = _CODECS[self.encoding]
        line = span.source.line(span.line)
        start, end = (
            types.Position(max(span.line - 1, 0), len(line[:offset].encode(codec, "replace")) // width)
            for offset in (span.column - 1, span.column - 1 + span.length)
        )
        return types.Range(start, end)

    def location(self, span: Span) -> types.Location:
        return types.Location(Path(on_disk(span.source.path)).absolute().as_uri(), self.range(span))
