"""A JSON value that knows where each of its parts was written."""

from collections.abc import Callable, Iterator

from msgspec import Struct

from .source import Span
from .values import Json, Path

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
