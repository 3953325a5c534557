"""Where a name came from. A reply must never pick a seat, so one met at run time has to be written somewhere."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property

from ..ir.codes import Kind
from ..ir.errors import error
from ..ir.located import Located
from ..ir.nodes import Composite, Document, Program
from ..ir.values import Json, Path, dotted, preview, strings_in
from ..ir.wording import excerpt
from ..loops.summary import summarise
from .catalog import Entry
from .library import in_library

_LONGEST_NAME = 300
# Stands for an empty list among the names. No folded name has a capital.
_NOTHING = "Empty"
_USE_BIND = "pass such names in `bind`, or give `trusted=True` if all of the input is your own"


class Provenance:
    """`trusted` holds the paths of the inputs that may name seats and documents; None means all of them."""

    def __init__(self, input: Json, trusted: Collection[Path] | None, entries: Mapping[str, Entry]) -> None:
        self.root: Document | None = None
        self._input = input if isinstance(input, dict) else {}
        self._trusted = [()] if trusted is None else trusted
        self._entries = entries
        self._vouched: Collection[Path] = ()
        self._doubted: Sequence[Json] = ()

    @cached_property
    def from_user(self) -> set[str]:
        return set(strings_in([Located(self._input).at(path).value for path in self._trusted]))

    @contextmanager
    def vouching(self, paths: Collection[Path]) -> Iterator[None]:
        """Names at or under these paths are known not to come from a stranger, whatever the stranger's input holds."""
        self._vouched = paths
        try:
            yield
        finally:
            self._vouched = ()

    @contextmanager
    def doubting(self, arguments: Sequence[Json]) -> Iterator[None]:
        """A model wrote these for a tool. No name in them counts, even one that a document has too."""
        self._doubted = arguments
        try:
            yield
        finally:
            self._doubted = ()

    def scope_of(self, value: Located) -> Document | None:
        """The document beside which to look a name up. Raises if only a reply or a stranger can have supplied it."""
        self.refuse_untrusted(value)
        if (name := value.value) in self.from_user:
            return self.root if self.root and not in_library(self.root.path) else None
        for entry in self._entries.values():
            if name in _written_in(entry.document):
                return entry.document
        message = f"the loop asked for `{excerpt(name, 60)}`, which neither the input nor a document names"
        raise error(Kind.FORBIDDEN_TARGET, message, value.place, "choose among names that the input lists")

    def refuse_untrusted(self, value: Located) -> None:
        """A loop hands names on as plain text, so one that a stranger also wrote may be the stranger's."""
        if any(value.path[: len(path)] == path for path in self._vouched):
            return
        if self._doubted and _key(value.value) in _names_in(((), part) for part in self._doubted):
            message = f"a tool's arguments hold {preview(value.value, 60)}, which may not choose a seat or document"
            raise error(Kind.UNTRUSTED_NAME, message, value.place, "bind the tool's slots in a program")
        if (name := value.value) == [] and (path := self._untrusted.get(_NOTHING)):
            message = f"the input `{excerpt(dotted(path), 80)}` may leave a slot empty, but is not trusted to bind one"
            raise error(Kind.UNTRUSTED_NAME, message, value.place, _USE_BIND)
        if isinstance(name, str) and (path := self._untrusted.get(_folded(name))):
            source, name = excerpt(dotted(path), 80), excerpt(name, 60)
            message = f"the input `{source}` names `{name}`, but is not trusted to name a seat or document"
            raise error(Kind.UNTRUSTED_NAME, message, value.place, _USE_BIND)

    def refuse_untrusted_binding(self, value: Located) -> None:
        """Even one that names nothing, since an empty list would take away what a document has bound."""
        if value.value is not None and not any(value.path[: len(path)] == path for path in self._trusted):
            message = f"the input binds the slot `{dotted(value.path)}`, but is not trusted to name a seat or document"
            raise error(Kind.UNTRUSTED_NAME, message, value.place, _USE_BIND)

    @cached_property
    def _untrusted(self) -> dict[str, Path]:
        parts = () if () in self._trusted else self._input.items()
        return _names_in((((key,), part) for key, part in parts), self._trusted)


def _names_in(parts: Iterable[tuple[Path, Json]], skipped: Collection[Path] = ()) -> dict[str, Path]:
    """Each text or inner key, with where it stands."""
    found: dict[str, Path] = {}
    stack = list(parts)
    while stack:
        path, part = stack.pop()
        if path in skipped:
            continue
        if (name := _key(part)) is not None:
            found[name] = path
        elif isinstance(part, list):
            stack += (((*path, index), item) for index, item in enumerate(part))
        elif isinstance(part, dict):
            stack += (((*path, key), item) for key, value in part.items() for item in (value, key))
    return found


def _key(value: Json) -> str | None:
    return _folded(value) if isinstance(value, str) else _NOTHING if value == [] else None


def _folded(name: str) -> str:
    return name.strip()[:_LONGEST_NAME].casefold()


def _written_in(document: Document) -> set[str]:
    if isinstance(document, Composite):
        defaults = [
            [field.default for field in document.config.values()],
            [list(slot.default) for slot in document.slots.values()],
        ]
        return {*summarise(document.loop.text).strings, *strings_in(defaults)}
    if isinstance(document, Program):
        return set(strings_in([part.value for part in (*document.bindings.values(), *document.services.values())]))
    return set()
