"""Finding documents by name, each with its sidecars applied."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path

from ..documents.files import read_source
from ..documents.parse import SUFFIXES, companion_kind, is_document, parse_document, parse_sidecar
from ..ir.codes import Kind
from ..ir.diagnostics import Diagnostic
from ..ir.errors import TrothError, error
from ..ir.frozen import frozen
from ..ir.limits import DOCUMENT_BYTES
from ..ir.nodes import Document, Sidecar
from ..ir.source import Source, Span
from ..ir.wording import suggest
from .library import LIBRARY, in_library, is_later_addition, on_disk
from .sidecars import apply_sidecar, is_about

_LIBRARY_PREFIX = re.compile(r"^std/(?:composites/|controls/)?")
_NAME = re.compile(r"\w[\w.-]*(?:/\w[\w.-]*)*")
_FORMS = ("{}.md", "{}.yaml", "{}.yml", "{}/index.md")


def split_service(target: str) -> tuple[str, str]:
    """`FILE#NAME` picks one of a program's services. A `#` may also just be part of a path."""
    chosen = re.fullmatch(r"(.+)#([\w-]+)", target)
    return (chosen[1], chosen[2]) if chosen else (target, "")


def absolute(path: str) -> str:
    return path if in_library(path) else os.path.abspath(path)


@frozen(eq=False)
class Entry:
    """`sources` are the files that went into the document."""

    document: Document
    warnings: tuple[Diagnostic, ...]
    sources: tuple[Source, ...]


class Catalog:
    """`embedded` files, from a journal, come before any on `disk`. Without that, the `library` may still be read."""

    def __init__(
        self,
        paths: Sequence[str],
        contracts: Sequence[str],
        embedded: Mapping[str, Source] | None = None,
        *,
        disk: bool = True,
        library: bool = False,
    ) -> None:
        self.paths = list(paths)
        self.contracts = list(contracts)
        self.entries: dict[str, Entry] = {}
        self._embedded = embedded or {}
        # The prefixes of the paths that may be read from disk. Every path has the empty one.
        self._readable = ("",) if disk else (LIBRARY,) if library else ()
        self._digests: dict[str, str | None] = {}
        self._found: dict[tuple[str, str | None], str] = {}

    def with_library_of(self, recorded: Mapping[str, Source]) -> "Catalog":
        """For going on with a journal, whose built-in documents may be those of another release."""
        older = {path: one for path, one in recorded.items() if in_library(path) and self.digest_of(path) != one.digest}
        if not older:
            return self
        embedded = {**self._embedded, **older}
        return Catalog(self.paths, self.contracts, embedded, disk="" in self._readable, library=True)

    @cached_property
    def sidecars(self) -> list[Sidecar]:
        return [parse_sidecar(self.read(path)) for path in self.contracts]

    def open(self, target: str, beside: str | None = None, span: Span | None = None) -> Entry:
        """The document that a user asks for by name or by path, relative to a file or the working directory."""
        folder, (target, _) = os.path.dirname(beside or ""), split_service(target)
        if target.lower().endswith((*SUFFIXES, ".json")) or target in self._embedded:
            return self.load(os.path.normpath(os.path.join(folder, target)))
        found = self.find(target, beside)
        nearby = filter(self._exists, (os.path.normpath(os.path.join(folder, form.format(target))) for form in _FORMS))
        if found is None or is_later_addition(found):
            found = next(nearby, found)
        if found:
            return self.load(found)
        help = suggest(target, self.names(beside), "`troth list` shows what there is")
        raise error(Kind.UNRESOLVED, f"no document named `{target}`", span, help)

    def find(self, name: str, beside: str | None) -> str | None:
        """The path of the first match: a sibling of `beside`, in the project's paths, or in the library."""
        if (name, beside) not in self._found:
            paths = [(folder, os.path.normpath(path)) for folder, path in self._candidates(name, beside)]
            embedded = (path for _, path in paths if path in self._embedded)
            present = (path for folder, path in paths if self._exists(path) and _inside(path, folder))
            if (path := next(embedded, None) or next(present, None)) is None:
                return None  # Not remembered, since there is no end to the names that are nothing.
            self._found[name, beside] = path
        return self._found[name, beside]

    def load(self, path: str) -> Entry:
        if path not in self.entries:
            source = self.read(path)
            document, _ = parse_document(source)
            sidecars = [sidecar for sidecar in self.sidecars if is_about(sidecar, document)]
            sidecars = [*self._own_sidecar(document, sidecars), *sidecars]
            applied, listed = (tuple(one.span.source for one in some) for some in (sidecars, self.sidecars))
            self.entries[path] = _entry(source, applied, listed)
        return self.entries[path]

    def digest_of(self, path: str) -> str | None:
        if path not in self._digests:
            self._digests[path] = self.read(path).digest if self._exists(path) else None
        return self._digests[path]

    def names(self, beside: str | None = None) -> dict[str, str]:
        """Every name that resolves, with its path."""
        found: dict[str, str] = {}
        for folder in (folder for folder in self._folders(beside) if folder.startswith(self._readable)):
            root = Path(on_disk(folder))
            for file in sorted(file for form in _FORMS for file in root.glob(form.format("*"))):
                with suppress(TrothError):
                    if not companion_kind(file.name) and is_document(read_source(str(file))):
                        name = file.stem if file.parent == root else file.parent.name
                        found.setdefault(name, os.path.normpath(os.path.join(folder, file.relative_to(root))))
        return found

    def _folders(self, beside: str | None) -> list[str]:
        return [*([os.path.dirname(beside) or "."] if beside else []), *self.paths, LIBRARY]

    def _candidates(self, name: str, beside: str | None) -> Iterator[tuple[str, str]]:
        if _NAME.fullmatch(name):  # Which leaves out `..` and absolute paths.
            for folder in self._folders(beside):
                bare = _LIBRARY_PREFIX.sub("", name) if folder == LIBRARY else name
                yield from ((folder, os.path.join(folder, form.format(bare))) for form in _FORMS)
                if name.endswith(SUFFIXES):
                    yield folder, os.path.join(folder, bare)

    def _own_sidecar(self, document: Document, listed: list[Sidecar]) -> Iterator[Sidecar]:
        stem = os.path.splitext(document.path)[0]
        for path in (f"{stem}.contract.yaml", f"{stem}.contract.yml"):
            # A journal's document had exactly the sidecars that are embedded with it.
            present = path in self._embedded if document.path in self._embedded else self._exists(path)
            if present and not any(other.span.source.text == self.read(path).text for other in listed):
                sidecar = parse_sidecar(self.read(path))
                if not is_about(sidecar, document):
                    message = f"this sidecar is beside `{document.name}`, but its subject is `{sidecar.subject}`"
                    raise error(Kind.SIDECAR, message, sidecar.span, f"write `subject: {document.name}`")
                yield sidecar

    def _exists(self, path: str) -> bool:
        return path in self._embedded or (path.startswith(self._readable) and os.path.isfile(on_disk(path)))

    def read(self, path: str, limit: int = DOCUMENT_BYTES) -> Source:
        if path in self._embedded:
            return self._embedded[path]
        if not path.startswith(self._readable):
            raise error(Kind.JOURNAL, f"the journal does not hold {path}", None, "nothing was sent; run it again")
        return read_source(on_disk(path), limit, shown_as=path)


@lru_cache(maxsize=256)
def _entry(source: Source, applied: tuple[Source, ...], listed: tuple[Source, ...]) -> Entry:
    """The same files give the same object, so that what is worked out from it serves every catalog."""
    document, warnings = parse_document(source)
    for sidecar in applied:
        document = apply_sidecar(parse_sidecar(sidecar), document)
    return Entry(document, warnings, (source, *applied, *listed))


def _inside(path: str, folder: str) -> bool:
    """A link may not lead out of the place that is searched."""
    return folder == LIBRARY or Path(path).resolve().is_relative_to(Path(folder).resolve())
