"""The files that an editor has open, read as `troth check` would read them once saved."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from ..checker.files import check_file
from ..documents.conform import PartlyParsed
from ..documents.parse import companion_kind, is_document, parse_document
from ..documents.yaml_reader import read_yaml
from ..ir.diagnostics import Diagnostic, Kind
from ..ir.errors import Faults, TrothError
from ..ir.limits import DOCUMENT_BYTES, MB
from ..ir.nodes import Composite
from ..ir.source import Source
from ..linker.catalog import Catalog
from ..linker.names import outline
from ..linker.project import PROJECT_FILES, Project, find_project, parse_project


class _Unsaved(Catalog):
    def __init__(self, project: Project, buffers: Mapping[str, Source]) -> None:
        super().__init__(project.paths, project.contracts)
        self._buffers = buffers

    def read(self, path: str, limit: int = DOCUMENT_BYTES) -> Source:
        source = self._buffers.get(path)
        return source if source and len(source.text) <= limit else super().read(path, limit)


class Context(Struct, frozen=True):
    """What the names in one file can mean. `composite` is the one that it is, binds, or is about."""

    source: Source
    project: Project
    catalog: Catalog
    composite: Composite | None

    def at(self, line: int, offset: int) -> "Context":
        """Under the `with` of a nested binding, the names are those of the composite that it binds."""
        with suppress(TrothError):
            if name := _bound_at([*self.source.lines[: line - 1], self.source.line(line)[:offset]]):
                return replace(self, composite=_named(name, self.source, self.project, self.catalog))
        return self


def _bound_at(lines: list[str]) -> str | None:
    """The nearest `compose` whose braces or indentation the last line is within."""
    last, closed = lines[-1][-2000:], 1
    while closed:
        last, closed = re.subn(r"\{[^{}]*\}", "", last)
    if found := re.findall(r"""\{ *compose: *["']?([\w./-]+)[^{]*with: *\{""", last):
        return str(found[-1])
    depth, under_with = len(last) - len(last.lstrip(" -")), False
    for text in (text for text in reversed(lines[:-1]) if text.strip()):
        indent, key = len(text) - len(text.lstrip(" -")), text.lstrip(" -")
        if under_with and indent == depth and (name := re.match(r"""compose: *["']?([\w./-]+)""", key)):
            return name[1] if indent else None
        if indent < depth:
            depth, under_with = indent, key.startswith("with:")
    return None


class Workspace:
    """Paths are absolute."""

    def __init__(self) -> None:
        self.buffers: dict[str, Source] = {}
        self._ours: set[str] = set()
        # A file keeps its names while an edit leaves it unreadable.
        self._composites: dict[str, Composite] = {}

    def update(self, path: str, text: str) -> None:
        text = text.encode(errors="replace").decode().removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
        self.buffers[path] = source = Source(path, text)
        if _is_project(path) or companion_kind(path) or is_document(replace(source, text=text[:DOCUMENT_BYTES])):
            self._ours.add(path)
        else:
            self._ours.discard(path)

    def close(self, path: str) -> None:
        self.buffers.pop(path, None)
        self._composites.pop(path, None)
        self._ours.discard(path)

    def diagnostics(self, path: str, *, prove: bool) -> list[Diagnostic]:
        if path not in self._ours:
            return []
        if len(self.buffers[path].text) > DOCUMENT_BYTES and companion_kind(path) != "test":
            message = f"this file is larger than the limit of {DOCUMENT_BYTES // MB} MB"
            return [Diagnostic(Kind.TOO_LARGE, message, None, "split it")]
        faults = Faults()
        if _is_project(path):
            with faults.collected():
                parse_project(self.buffers[path])
            return faults
        project = _project_of(path, faults)
        faults += check_file(path, _Unsaved(project, self.buffers), project, [] if prove else None)
        return list(dict.fromkeys(faults))

    def context(self, path: str) -> Context | None:
        if path not in self._ours:
            return None
        source, project = self.buffers[path], _project_of(path, Faults())
        catalog = _Unsaved(project, self.buffers)
        with suppress(TrothError):
            if not _is_project(path) and (composite := _composite_of(source, project, catalog)):
                self._composites[path] = composite
        return Context(source, project, catalog, self._composites.get(path))


def _is_project(path: str) -> bool:
    return os.path.basename(path) in PROJECT_FILES


def _project_of(path: str, faults: Faults) -> Project:
    folder = Path(path).parent
    with faults.collected():
        return find_project(next(filter(Path.exists, (folder, *folder.parents))))
    return Project(root=folder, paths=())


def _composite_of(source: Source, project: Project, catalog: Catalog) -> Composite | None:
    name = source.path
    if companion_kind(name):
        name = str(read_yaml(source).get("subject").value)
    else:
        try:
            document = parse_document(source).document
        except PartlyParsed as damaged:
            return damaged.document if isinstance(damaged.document, Composite) else None
        if isinstance(document, Composite):
            return document
    return _named(name, source, project, catalog)


def _named(name: str, beside: Source, project: Project, catalog: Catalog) -> Composite:
    target = outline(catalog, project.seats, name, beside.path)
    return replace(target.composite, config=target.config)
