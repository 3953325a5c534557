"""Finding documents by name, each with its sidecars applied."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path, PurePath

from msgspec import Raw, Struct
from msgspec.structs import replace

from ..documents.build import refuse_misplaced, refuse_unknown_schemas
from ..documents.files import read_source
from ..documents.parse import SUFFIXES, companion_kind, is_document, meant_name, misnamed, parse_document, parse_sidecar
from ..ir.clauses import Clause
from ..ir.diagnostics import Diagnostic, Kind
from ..ir.encoding import encoded
from ..ir.errors import Faults, TrothError, error
from ..ir.limits import DOCUMENT_BYTES
from ..ir.nodes import Composite, Document, Program, Sidecar
from ..ir.source import Source, Span
from ..ir.wording import closest, suggest
from ..journal import events as ev
from ..journal.documents import stored
from .library import LIBRARY, in_library, on_disk, resolve_path

_LIBRARY_PREFIX = re.compile(r"^std/(?:composites/|controls/)?")
_NAME = re.compile(r"\w[\w.-]*(?:/\w[\w.-]*)*")
_FORMS = ("{}.md", "{}.yaml", "{}.yml", "{}/index.md")


def is_about(sidecar: Sidecar, document: Document) -> bool:
    return is_named(document, sidecar.subject)


def is_named(document: Document, subject: str) -> bool:
    if subject.startswith("std/") and not in_library(document.path):
        return False
    return PurePath(subject).stem in (document.name, PurePath(document.path).stem)


def apply_sidecar(sidecar: Sidecar, document: Document) -> Document:
    if not isinstance(document, Composite | Program):
        raise error(Kind.SIDECAR, f"`{document.name}` is a service", sidecar.span, "name a composite or a program")
    document = replace(document, definitions=document.definitions + sidecar.definitions)
    clauses, faults = list(document.clauses), Faults()
    for entry in sidecar.clauses:
        with faults.collected():
            for index in clauses_matched(entry.text, entry.span, document):
                clauses[index] = _enforced(clauses[index], entry)
    with faults.collected():
        refuse_unknown_schemas(
            sidecar.schemas, [] if isinstance(document, Program) else [*document.slots, *document.config]
        )
    faults.raise_any()
    if isinstance(document, Program):
        return replace(document, clauses=tuple(clauses))
    schemas = {**document.schemas, **sidecar.schemas}
    return replace(document, clauses=tuple(clauses), schemas=schemas, ignored=document.ignored | sidecar.ignore)


def _refuse_idle_parts(sidecar: Sidecar, document: Composite | Program) -> None:
    """Those that applying it would pass over, or undo."""
    if isinstance(document, Program) and (sidecar.schemas or sidecar.ignore):
        message = f"`{document.name}` is a program, which has no schemas or warnings of its own"
        raise error(Kind.SIDECAR, message, sidecar.span, "put `schemas` and `ignore` in a sidecar about its composite")
    entries: dict[int, Clause] = {}
    for entry in sidecar.clauses:
        for first in (entries.setdefault(index, entry) for index in clauses_matched(entry.text, entry.span, document)):
            if first is not entry and (first.waived or entry.waived):
                message = f"the entry on line {first.span.line} is about the same clause, and one of them waives it"
                raise error(Kind.SIDECAR, message, entry.span, "keep one")


def _folded(text: str) -> str:
    return text.replace("`", "").casefold()


def clauses_matched(match: str, span: Span, document: Composite | Program) -> list[int]:
    """Within a section, a clause that is exactly the `match` comes before those that only hold it."""
    clauses = document.clauses
    found = [index for index, clause in enumerate(clauses) if _folded(match) in _folded(clause.text)]
    exact = {index: clauses[index].section for index in found if _folded(match) == _folded(clauses[index].text)}
    found = [index for index in found if index in exact or clauses[index].section not in exact.values()]
    if not found:
        near = closest(match, (clause.text for clause in clauses), 0.3)
        help = f'did you mean "{near}"?' if near else f"`troth show {document.path}` lists its clauses"
        raise error(Kind.SIDECAR, f'no clause of `{document.name}` holds "{match}"', span, help)
    if len({clauses[index].section for index in found}) < len(found):
        notes = [f"{clauses[index].span}: {clauses[index].text}" for index in found]
        message = f'"{match}" matches more than one clause in a section'
        raise error(Kind.SIDECAR, message, span, "quote more of the one that you mean", *notes)
    return found


def _enforced(clause: Clause, entry: Clause) -> Clause:
    if entry.waived is not None:
        return Clause(section=clause.section, text=clause.text, waived=entry.waived, span=clause.span)
    clause = replace(clause, rules=clause.rules + entry.rules, note=clause.note if entry.note is None else entry.note)
    refuse_misplaced(clause)
    return clause


def split_service(target: str) -> tuple[str, str]:
    """`FILE#NAME` picks one of a program's services. A `#` may also just be part of a path."""
    chosen = re.fullmatch(r"(.+)#([\w-]+)", target)
    return (chosen[1], chosen[2]) if chosen else (target, "")


def absolute(path: str) -> str:
    return path if in_library(path) else os.path.abspath(path)


class Entry(Struct, frozen=True, eq=False, dict=True):
    """`parts` are the files that went into the document, each as it was parsed.

    One that is `exempt` runs whatever the static rules say: it passed those of its day, or is broken on purpose.
    """

    document: Document
    warnings: tuple[Diagnostic, ...]
    parts: tuple[Document | Sidecar, ...]
    exempt: bool = False

    @cached_property
    def sources(self) -> list[Source]:
        return [part.span.source for part in self.parts]

    @cached_property
    def events(self) -> list[ev.DocumentRead]:
        """Every run records these, so each is encoded once."""
        pairs = zip(self.sources, (Raw(encoded(stored(part))) for part in self.parts), strict=True)
        return [ev.DocumentRead(path=source.path, text=source.text, parsed=parsed) for source, parsed in pairs]


class Catalog:
    """`embedded` files come before any on `disk`. Without that, the `library` may still be read.

    Those that are `recorded` come from a journal, and are not parsed again.
    """

    def __init__(
        self,
        paths: Sequence[str],
        contracts: Sequence[str],
        embedded: Mapping[str, Source] = {},
        *,
        recorded: Mapping[str, Document | Sidecar] = {},
        disk: bool = True,
        library: bool = False,
    ) -> None:
        self.paths = list(paths)
        self.contracts = list(contracts)
        self.entries: dict[str, Entry] = {}
        self._recorded = recorded
        self._embedded = {**embedded, **{path: part.span.source for path, part in recorded.items()}}
        # The prefixes of the paths that may be read from disk. Every path has the empty one.
        self._readable = ("",) if disk else (LIBRARY,) if library else ()
        self._digests: dict[str, str | None] = {}
        self._found: dict[tuple[str, str | None], str] = {}
        self._listings: dict[str, list[str]] = {}

    def with_recorded(self, recorded: Mapping[str, Document | Sidecar]) -> "Catalog":
        disk = "" in self._readable
        return Catalog(self.paths, self.contracts, self._embedded, recorded=recorded, disk=disk, library=True)

    @cached_property
    def sidecars(self) -> list[Sidecar]:
        return list(map(self._sidecar, self.contracts))

    def open(self, target: str, beside: str | None = None, span: Span | None = None) -> Entry:
        """The document that a user asks for by name or by path, relative to a file or the working directory."""
        folder, (target, _) = os.path.dirname(beside or ""), split_service(target)
        if target.lower().endswith((*SUFFIXES, ".json")) or target in self._embedded:
            return self.load(os.path.normpath(os.path.join(folder, target)))
        if found := self.find(target, beside) or next(self._nearby(target, folder), None):
            return self.load(found)
        choices = [*self.names(beside), *self.names(os.path.join(folder, "."))]
        help = suggest(target, choices, "`troth list` shows what there is")
        raise error(Kind.UNRESOLVED, f"no document named `{target}`", span, help)

    def find(self, name: str, beside: str | None) -> str | None:
        """The path of the first match: a sibling of `beside`, in the project's paths, or in the library.

        A document in the working directory comes before the library's too, but for the library's own names.
        """
        if (name, beside) not in self._found:
            paths = [(folder, os.path.normpath(path)) for folder, path in self._candidates(name, beside)]
            own = self._in_place_of_library(name, beside)
            embedded = (path for _, path in paths if path in self._embedded)
            present = (path for folder, path in paths if self._exists(path) and _inside(path, folder))
            path = next(embedded, None) or next(present, None)
            if own and (path is None or (in_library(path) and path not in self._embedded)):
                path = own
            if path is None:
                return None  # Not remembered, since there is no end to the names that are nothing.
            self._found[name, beside] = path
        return self._found[name, beside]

    def load(self, path: str) -> Entry:
        if path not in self.entries:
            recorded = self._recorded.get(path)
            document = recorded if isinstance(recorded, Document) else parse_document(self.read(path)).document
            applied = [sidecar for sidecar in self.sidecars if is_about(sidecar, document)]
            applied = [*self._own_sidecar(document, applied), *applied]
            if path not in self._embedded:
                self._refuse_missed_sidecars(document)
            if self._recorded:
                self.entries[path] = replace(_entry(document, applied, self.sidecars), exempt=bool(recorded))
            else:
                sources = (tuple(one.span.source for one in some) for some in (applied, self.sidecars))
                self.entries[path] = _parsed_entry(document.span.source, *sources)
        return self.entries[path]

    def require_applied(self, paths: Iterable[str], documents: Sequence[Document]) -> None:
        """A sidecar that was asked for, and matched nothing, would enforce nothing without a word."""
        asked_for = {os.path.normpath(resolve_path(one)) for one in paths}
        for sidecar in self.sidecars:
            if sidecar.span.source.path in asked_for and not any(is_about(sidecar, one) for one in documents):
                message = f"this sidecar is about `{sidecar.subject}`, which is no part of this run"
                raise error(Kind.SIDECAR, message, sidecar.span, f"write `subject: {documents[0].name}`")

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
                path = os.path.normpath(os.path.join(folder, file.relative_to(root)))
                if not companion_kind(path) and self._is_document(path):
                    name = file.stem if file.parent == root else file.parent.name
                    found.setdefault(name, self.find(name, beside) or path)
        return found

    def _in_place_of_library(self, name: str, beside: str | None) -> str | None:
        is_taken = _NAME.fullmatch(name) and os.path.isfile(on_disk(os.path.join(LIBRARY, f"{name}.md")))
        nearby = self._nearby(name, "") if is_taken and not in_library(beside or "") else ()
        return next((path for path in nearby if path != beside and self._is_document(path)), None)

    def _nearby(self, name: str, folder: str) -> Iterator[str]:
        return filter(self._exists, (os.path.normpath(os.path.join(folder, form.format(name))) for form in _FORMS))

    def _is_document(self, path: str) -> bool:
        with suppress(TrothError):
            return is_document(self.read(path))
        return False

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
                sidecar = self._sidecar(path)
                if not is_about(sidecar, document):
                    message = f"this sidecar is beside `{document.name}`, but its subject is `{sidecar.subject}`"
                    raise error(Kind.SIDECAR, message, sidecar.span, f"write `subject: {document.name}`")
                yield sidecar

    def _sidecar(self, path: str) -> Sidecar:
        recorded = self._recorded.get(path)
        return recorded if isinstance(recorded, Sidecar) else parse_sidecar(self.read(path))

    def _refuse_missed_sidecars(self, document: Document) -> None:
        """Those that were plainly meant for it, and that a slip would leave unapplied."""
        for sidecar in self.sidecars:
            is_near = not is_about(sidecar, document) and closest(Path(sidecar.subject).stem, [document.name], 0.85)
            if is_near and not any(
                self.find(sidecar.subject, one) for one in (document.path, sidecar.span.source.path)
            ):
                message = f"no document is named `{sidecar.subject}`"
                raise error(Kind.SIDECAR, message, sidecar.span, f"did you mean `{document.name}`?")
        folder, stem = os.path.dirname(document.path), Path(document.path).stem
        if folder not in self._listings and not in_library(folder + "/"):
            with suppress(OSError):
                self._listings[folder] = [name for name in os.listdir(folder or ".") if "contr" in name.lower()]
        right, listing = f"{stem}.contract.yaml", self._listings.get(folder, ())
        for name in listing if {right, f"{stem}.contract.yml"}.isdisjoint(listing) else ():
            path = os.path.normpath(os.path.join(folder, name))
            if (meant_name(name) or "").lower() == right.lower() and path not in self.contracts:
                raise misnamed(path, right)

    def _exists(self, path: str) -> bool:
        return path in self._embedded or (path.startswith(self._readable) and os.path.isfile(on_disk(path)))

    def read(self, path: str, limit: int = DOCUMENT_BYTES) -> Source:
        if path in self._embedded:
            return self._embedded[path]
        if not path.startswith(self._readable):
            raise error(Kind.JOURNAL, f"the journal does not hold {path}", None, "nothing was sent; run it again")
        return read_source(on_disk(path), limit, shown_as=path)


@lru_cache(maxsize=256)
def _parsed_entry(source: Source, applied: tuple[Source, ...], listed: tuple[Source, ...]) -> Entry:
    """The same files give the same object, so that what is worked out from it serves every catalog."""
    document, warnings = parse_document(source)
    entry = _entry(document, list(map(parse_sidecar, applied)), list(map(parse_sidecar, listed)))
    if isinstance(document, Composite | Program):
        for sidecar in applied:
            _refuse_idle_parts(parse_sidecar(sidecar), document)
    return replace(entry, warnings=warnings)


def _entry(document: Document, applied: list[Sidecar], listed: list[Sidecar]) -> Entry:
    whole = document
    for sidecar in applied:
        whole = apply_sidecar(sidecar, whole)
    return Entry(whole, (), (document, *applied, *listed))


def _inside(path: str, folder: str) -> bool:
    """A link may not lead out of the place that is searched."""
    return folder == LIBRARY or Path(path).resolve().is_relative_to(Path(folder).resolve())
