"""Reading on past a document's mistakes, so that one pass reports all that are independent."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from ..ir.diagnostics import Diagnostic
from ..ir.errors import Faults, TrothError
from ..ir.nodes import Document

# A word that opens an item, is a key, or is quoted by itself. Any other is prose.
_DECLARED = re.compile(r"""(?m)^[ \t*+-]*(\w[\w-]*)|[`"'](\w[\w-]*)(?=[`"'])|(?<![\w-])(\w[\w-]*):""")


class ParseErrors:
    """The mistakes so far, and the words of what had to be skipped: any of those may have been a declaration."""

    def __init__(self) -> None:
        self.faults = Faults()
        self.loop_is_lost = False
        self._skipped: set[str] = set()

    def skip(self, text: str) -> None:
        self._skipped.update(map("".join, _DECLARED.findall(text)))

    @contextmanager
    def skipping(self, text: str = "") -> Iterator[None]:
        """Note what is raised, unless an earlier mistake explains it. `text` is what is then not read."""
        try:
            yield
        except TrothError as fault:
            self.faults += [found for found in fault.diagnostics if not self.explains(found)]
            self.skip(text)

    def explains(self, found: Diagnostic) -> bool:
        """Whether it only misses something that was skipped."""
        return not self._skipped.isdisjoint(re.findall(r"\w[\w-]*", found.missing or ""))


class PartlyParsed(TrothError):
    """`document` is what could be read. It can be checked further, and must never run."""

    def __init__(self, errors: ParseErrors, document: Document | None) -> None:
        super().__init__(*dict.fromkeys(errors.faults))
        self.errors, self.document = errors, document
