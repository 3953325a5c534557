"""The YAML form of a document, assembled piece by piece from Markdown."""

from ..ir.diagnostics import Kind
from ..ir.errors import error
from ..ir.source import KEY, Located, Source, Span
from ..ir.values import Json, Path
from .conform import ParseErrors


class Tree:
    def __init__(self, source: Source, span: Span, errors: ParseErrors) -> None:
        self.source = source
        self.errors = errors
        self.value: dict[str, Json] = {}
        self._marks: dict[Path, Span] = {(): span}
        self._grafts: dict[Path, Located] = {}

    @property
    def located(self) -> Located:
        return Located(self.value, self._mark)

    def put(self, path: Path, value: Json, span: Span, key: Span | None = None) -> None:
        """Set or replace a value. An index one past the end of a list appends."""
        parent = self.located.at(path[:-1]).value
        if isinstance(parent, list):
            parent.append(value)
        else:
            parent[path[-1]] = value
        self._marks[path] = span
        self._marks[(*path, KEY)] = key or span

    def add(self, path: Path, value: Json, span: Span, key: Span | None = None) -> None:
        """Like `put`, but a key may be given only once."""
        earlier = self.located.at(path)
        if earlier.value not in (None, {}):
            help = f"keep this or the one on line {earlier.span.line}"
            raise error(Kind.STRUCTURE, f"`{path[-1]}` is given twice", key or span, help)
        self.put(path, value, span, key)

    def append(self, path: Path, value: Json, span: Span) -> Path:
        """Add to the list at `path`, making it if need be, and return the new item's path."""
        self.ensure(path, [], span)
        item = (*path, len(self.located.at(path).value))
        self.put(item, value, span)
        return item

    def ensure(self, path: Path, empty: Json, span: Span) -> None:
        found = self.located.at(path)
        if found.value is None:
            self.put(path, empty, span)
        elif type(found.value) is not type(empty):
            shape = "a list" if isinstance(empty, list) else "a mapping"
            raise error(Kind.STRUCTURE, f"`{path[-1]}` must be {shape}", found.place, "correct or remove it")

    def graft(self, path: Path, part: Located) -> None:
        """Add a value that was read from YAML, keeping the places within it."""
        self.add(path, part.value, part.span, part.key_place)
        self._grafts[path] = part

    def _mark(self, path: Path) -> Span | None:
        if path in self._marks:
            return self._marks[path]
        for length in range(len(path), 0, -1):
            if (part := self._grafts.get(path[:length])) is not None:
                return part.marks((*part.path, *path[length:]))
        return None
