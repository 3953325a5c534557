"""Where a name came from. A reply must never pick a seat, so one met at run time has to be written somewhere."""

from collections.abc import Mapping
from functools import cached_property

from ..documents.loop_facts import loop_facts
from ..ir.codes import Kind
from ..ir.diagnostics import error, excerpt
from ..ir.located import Located
from ..ir.nodes import Composite, Document, Program
from ..ir.values import Json, strings_in
from .catalog import Entry
from .library import in_library


class Provenance:
    def __init__(self, user_input: Json, entries: Mapping[str, Entry]) -> None:
        self.root: Document | None = None
        self._input = user_input
        self._entries = entries

    @cached_property
    def from_user(self) -> set[str]:
        return set(strings_in(self._input))

    def scope_of(self, value: Located) -> Document | None:
        """The document beside which to look a name up. Raises if only a reply can have supplied it."""
        if (name := value.value) in self.from_user:
            return self.root if self.root and not in_library(self.root.path) else None
        for entry in self._entries.values():
            if name in _written_in(entry.document):
                return entry.document
        message = f"the loop asked for `{excerpt(name, 60)}`, which neither the input nor a document names"
        raise error(Kind.FORBIDDEN_TARGET, message, value.place, "choose among names that the input lists")


def _written_in(document: Document) -> set[str]:
    if isinstance(document, Composite):
        defaults = [
            [field.default for field in document.config.values()],
            [list(slot.default) for slot in document.slots.values()],
        ]
        return {*loop_facts(document.loop.text).strings, *strings_in(defaults)}
    if isinstance(document, Program):
        return set(strings_in([part.value for part in (*document.bindings.values(), *document.services.values())]))
    return set()
