"""`troth check`: finding the documents under some paths, and all that is wrong with each."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from ..documents import formats
from ..documents.conform import conform
from ..documents.files import read_source
from ..documents.parse import SUFFIXES, companion_kind, looks_like_document, parse_sidecar
from ..documents.yaml_reader import read_yaml
from ..ir.codes import Kind
from ..ir.diagnostics import Diagnostic
from ..ir.errors import Faults, TrothError, error
from ..ir.limits import DATA_BYTES, DOCUMENT_BYTES
from ..ir.located import Located, written_at
from ..ir.nodes import Service
from ..linker.catalog import Catalog, Entry
from ..linker.inputs import input_names
from ..linker.names import Names, assumed_seat
from ..linker.planner import make_plan
from ..linker.programs import separate_services
from ..linker.project import Project
from ..linker.sidecars import apply_sidecar
from ..linker.survey import Survey
from .proofs import unproved_rules
from .rules import findings, program_findings

_FILES_WORTH_A_PROCESS = 100
_NOT_OURS = ("node_modules", "__pycache__", "site-packages")


@dataclass(frozen=True)
class Checked:
    files: int
    diagnostics: list[Diagnostic]


def files_under(paths: Sequence[str]) -> Iterator[tuple[str, bool]]:
    """Each file, and whether it was named rather than found in a folder."""
    for path in paths:
        if not os.path.exists(path):
            raise error(Kind.UNREADABLE, f"{path} does not exist", None, "give a file or a folder")
        if not os.path.isdir(path):
            yield os.path.normpath(path), True
        for folder, folders, names in os.walk(path):
            folders[:] = sorted(name for name in folders if not name.startswith(".") and name not in _NOT_OURS)
            yield from ((os.path.normpath(os.path.join(folder, name)), False) for name in sorted(names))


def check_paths(paths: Sequence[str], project: Project, processes: int = 1, *, prove: bool = False) -> Checked:
    files = list(dict(files_under(paths)).items())
    if (processes := min(processes, len(files) // _FILES_WORTH_A_PROCESS)) > 1:
        from multiprocessing import Pool

        with Pool(processes) as pool:
            work = [(files[first::processes], project, prove) for first in range(processes)]
            shares = pool.starmap(_check_files, work)
    else:
        shares = [_check_files(files, project, prove)]
    if not any(share.files for share in shares):
        help = "a document is Markdown or YAML with `kind: composite`, `service` or `program`; see `troth new`"
        raise error(Kind.USAGE, f"found no document to check in {', '.join(paths)}", None, help)
    # A fault is met again through each document that names its own.
    distinct = {(found.code, found.span, found.message): found for share in shares for found in share.diagnostics}
    in_order = sorted(distinct.values(), key=lambda found: (found.file or "", found.line or 0, found.column or 0))
    return Checked(sum(share.files for share in shares), in_order)


def _check_files(files: list[tuple[str, bool]], project: Project, prove: bool) -> Checked:
    catalog, faults = Catalog(project.paths, project.contracts), Faults()
    chosen = [path for path, named in files if _is_ours(path, named)]
    for path in chosen:
        with faults.collected():
            if kind := companion_kind(path):
                _check_companion(path, kind, catalog)
            else:
                faults += (found := findings(entry := catalog.load(path)))
                sound = not any(one.severity == "error" for one in found)
                faults += _link(entry, catalog, project, prove and sound)
    return Checked(len(chosen), faults)


def _is_ours(path: str, named: bool) -> bool:
    if companion_kind(path):
        return True
    if not path.lower().endswith(SUFFIXES) or os.path.basename(path) == "troth.yaml":
        return False
    with suppress(TrothError):
        return looks_like_document(read_source(path))
    # It could not be read. In a folder it may be anyone's file, unless its start says otherwise.
    return named or _opens_like_document(path)


def _opens_like_document(path: str) -> bool:
    with suppress(OSError), open(path, "rb") as file:
        opening = file.read(4096).replace(b"\0", b"")
        return any(b"kind: " + kind.encode() in opening for kind in formats.KINDS)
    return False


def _check_companion(path: str, kind: str, catalog: Catalog) -> None:
    source = read_source(path, DATA_BYTES if kind == "test" else DOCUMENT_BYTES)
    if kind != "contract":
        conform(written := read_yaml(source), formats.PUBLISHED[kind], f"the {kind} file")
        catalog.open(written.value["subject"], path, written.get("subject").span)
        return
    sidecar = parse_sidecar(source)
    # A sidecar may be for a document that is not here; where it is, the two must fit.
    if found := catalog.find(sidecar.subject, path):
        entry = catalog.load(found)
        if source not in entry.sources:
            if os.path.dirname(found) != os.path.dirname(path):  # It may only share a name with the one meant.
                return
            entry = replace(entry, document=apply_sidecar(sidecar, entry.document))
        Faults(one for one in findings(entry) if one.file == path).raise_any()


def _link(entry: Entry, catalog: Catalog, project: Project, prove: bool) -> list[Diagnostic]:
    document, faults = entry.document, Faults()
    seats = {"default": assumed_seat("default").spec, **project.seats}
    names = Names(catalog, seats, checking=True)
    if isinstance(document, Service):
        with faults.collected():
            names.seat(written_at(document.seat or "default", document.span), document)
        return faults
    for service in separate_services(document) or [""]:
        with faults.collected():
            target = names.root(entry, service)
            defaulted = {name for name, slot in target.composite.slots.items() if slot.default}
            plan = make_plan(names, target, Located({}), later=set(input_names(target)) - defaulted)
            survey = Survey(names, plan, project.limits.depth)
            faults += program_findings(target)
            faults += (found for below in survey.plans if prove for found in unproved_rules(below))
    return faults
