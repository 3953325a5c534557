"""Files, places in them, and the code and values that know where they were written."""

from collections.abc import Callable, Iterator
from functools import cached_property
from hashlib import sha256

from msgspec import Struct
from msgspec.structs import astuple

from .values import Json, Path


class Node(Struct, frozen=True, eq=False):
    """A part of a document. Where it stands takes no part in equality, so Markdown and YAML compare equal."""

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Node) and self._meaning() == other._meaning())

    def __ne__(self, other: object) -> bool:  # A struct's own would compare identities.
        return not self == other

    def __hash__(self) -> int:
        return hash(self._meaning())

    def _meaning(self) -> tuple[object, ...]:
        return type(self), *[None if type(part) is Span else part for part in astuple(self)]


class Source(Struct, frozen=True, dict=True):
    """A file's text, under the path that messages show."""

    path: str
    text: str

    def __repr__(self) -> str:
        return f"Source({self.path!r})"

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def digest(self) -> str:
        return sha256(self.text.encode(errors="replace")).hexdigest()[:24]

    def line(self, number: int) -> str:
        return self.lines[number - 1] if 0 < number <= len(self.lines) else ""

    def find(self, number: int, token: str = "") -> "Span":
        """The place of `token` on a line, or the whole line if it is not there."""
        text = self.line(number)
        token = token.split("\n")[0] or text.strip()
        if token not in text:
            token = text.strip()
        return Span(self, number, text.find(token) + 1, len(token))


class Span(Struct, frozen=True):
    """Characters on one line. Lines and columns count from 1."""

    source: Source
    line: int = 1
    column: int = 1
    length: int = 1

    def __str__(self) -> str:
        return f"{self.source.path}:{self.line}:{self.column}"

    def beyond(self) -> "Span":
        """The rest of the line."""
        start = self.column + self.length
        rest = len(self.source.line(self.line)) - start + 1
        return Span(self.source, self.line, start, rest) if rest > 0 else self

    def narrow(self, token: str) -> "Span":
        """The place of `token` from here to the end of the line, else this place."""
        start = self.source.line(self.line).find(token, self.column - 1)
        return Span(self.source, self.line, start + 1, len(token)) if token and start >= 0 else self


class Code(Node, frozen=True):
    """JavaScript or a template, and where its first line stands in the document."""

    text: str
    span: Span

    @classmethod
    def standalone(cls, label: str, text: str) -> "Code":
        return cls(text, Source(label, text).find(1))

    def at(self, row: int, byte: int = 0, length: int = 1) -> Span:
        """Map a row and UTF-8 offset within the code, both from 0, back to the document."""
        rows = self.text.rstrip("\n").split("\n")
        if row >= len(rows):
            row, byte = len(rows) - 1, len(rows[-1].encode())
        number = self.span.line + row
        indent = self.span.source.line(number).find(rows[row], self.span.column - 1 if row == 0 else 0)
        if indent < 0:
            indent = self.span.source.line(number).find(rows[row])
        if indent < 0:  # YAML folded or unescaped the text, so its rows are not the file's lines.
            piece = rows[row].encode()[byte:].decode(errors="ignore")[:length]
            below = (
                self.span.source.find(at, piece)
                for at in range(self.span.line, self.span.line + 30)
                if piece in self.span.source.line(at)
            )
            return next(below, self.span) if len(piece) > 2 else self.span
        column = len(rows[row].encode()[:byte].decode(errors="ignore"))
        return Span(self.span.source, number, indent + column + 1, length)


Marks = Callable[[Path], Span | None]

# Appended to a path, asks for the place of its key rather than its value.
KEY = -1


class Located(Struct, frozen=True, eq=False):
    value: Json
    marks: Marks = lambda path: None
    path: Path = ()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Located) and self.value == other.value

    def __ne__(self, other: object) -> bool:  # A struct's own would compare identities.
        return not self == other

    def __hash__(self) -> int:
        return hash(self.value)

    def get(self, key: str | int, default: Json = None) -> "Located":
        """A part of a list or mapping. One that is absent or null has the default value."""
        part = self.value.get(key) if isinstance(self.value, dict) else None
        if isinstance(self.value, list) and isinstance(key, int):
            part = self.value[key]
        return Located(default if part is None else part, self.marks, (*self.path, key))

    def at(self, path: Path) -> "Located":
        return self.get(path[0]).at(path[1:]) if path else self

    def holding(self, value: Json) -> "Located":
        return Located(value, self.marks, self.path)

    def entries(self) -> dict[str, "Located"]:
        return {key: self.get(key) for key in self.value or ()}

    def __iter__(self) -> Iterator["Located"]:
        """The items of a list. Null is an empty list, and any other value a list of one."""
        if isinstance(self.value, list):
            yield from map(self.get, range(len(self.value)))
        elif self.value is not None:
            yield self

    @property
    def place(self) -> Span | None:
        """Where this value, or the nearest one around it, was written."""
        paths = (self.path[:length] for length in range(len(self.path), -1, -1))
        return next(filter(None, map(self.marks, paths)), None)

    @property
    def span(self) -> Span:
        """The place of a value that came from a file."""
        place = self.place
        assert place is not None
        return place

    @property
    def key_place(self) -> Span | None:
        return self.marks((*self.path, KEY)) or self.place


def written_at(value: Json, span: Span) -> Located:
    return Located(value, lambda path: span)
