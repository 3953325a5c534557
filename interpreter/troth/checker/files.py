"""`troth check`: finding the documents under some paths, and all that is wrong with each."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from ..documents import formats
from ..documents.conform import ParseErrors, PartlyParsed, conform
from ..documents.evals import parse_eval
from ..documents.files import read_source
from ..documents.parse import (
    SUFFIXES,
    companion_kind,
    is_document,
    meant_name,
    misnamed,
    opens_like_document,
    parse_document,
    parse_sidecar,
)
from ..documents.yaml_reader import read_yaml
from ..ir.diagnostics import Diagnostic, Kind
from ..ir.errors import Faults, TrothError, error
from ..ir.limits import DATA_BYTES, DOCUMENT_BYTES
from ..ir.nodes import Composite, Document, Program, Service
from ..ir.source import Located, Source, Span, written_at
from ..ir.values import Json
from ..ir.wording import suggest
from ..linker.catalog import Catalog, Entry, apply_sidecar, is_about
from ..linker.inputs import unknown_inputs
from ..linker.library import in_library, resolve_path
from ..linker.names import Names, assumed_seat, outline, separate_services
from ..linker.planner import make_plan
from ..linker.project import PROJECT_FILES, Project
from ..linker.proofs import Proofs
from ..linker.references import Caller
from ..linker.survey import Survey
from .cases import case_findings, metric_findings
from .rules import findings, linked_findings

_FILES_WORTH_A_PROCESS = 100
_NOT_OURS = ("node_modules", "__pycache__", "site-packages")


class Checked(Struct, frozen=True):
    files: int
    diagnostics: list[Diagnostic]
    # Files that were named, and are none of troth's.
    skipped: list[str]
    proofs: list["Proved"] = []


class Proved(Struct, frozen=True):
    """One flow rule's proof, in words."""

    rule: str
    span: Span
    verdict: str
    rests_on: tuple[str, ...]

    def to_json(self) -> Json:
        place = {"file": self.span.source.path, "line": self.span.line}
        return {"rule": self.rule, **place, "verdict": self.verdict, "rests_on": list(self.rests_on)}


def files_under(paths: Sequence[str]) -> Iterator[tuple[str, bool]]:
    """Each file, and whether it was named rather than found in a folder."""
    for path in map(resolve_path, paths):
        if not os.path.exists(path):
            raise error(Kind.UNREADABLE, f"{path} does not exist", None, "give a file or a folder")
        if not os.path.isdir(path):
            yield os.path.normpath(path), True
        for folder, folders, names in os.walk(path):
            folders[:] = sorted(name for name in folders if not name.startswith(".") and name not in _NOT_OURS)
            yield from ((os.path.normpath(os.path.join(folder, name)), False) for name in sorted(names))


def check_paths(paths: Sequence[str], project: Project, processes: int = 1, *, explain: bool = False) -> Checked:
    """If it is to `explain`, it also gives each proof."""
    files = list(dict(files_under(paths)).items())
    if (processes := min(processes, len(files) // _FILES_WORTH_A_PROCESS)) > 1:
        from multiprocessing import Pool

        with Pool(processes) as pool:
            work = [(files[first::processes], project, explain) for first in range(processes)]
            shares = pool.starmap(_check_files, work)
    else:
        shares = [_check_files(files, project, explain)]
    if not any(share.files for share in shares):
        help = "a document is Markdown or YAML with `kind: composite`, `service` or `program`; see `troth new`"
        raise error(Kind.USAGE, f"found no document to check in {', '.join(paths)}", None, help)
    # A fault is met again through each document that names its own.
    distinct = {(found.code, found.span, found.message): found for share in shares for found in share.diagnostics}
    in_order = sorted(distinct.values(), key=lambda found: (found.file or "", found.line or 0, found.column or 0))
    proofs = sorted(
        (one for share in shares for one in share.proofs), key=lambda one: (one.span.source.path, one.span.line)
    )
    skipped = [path for share in shares for path in share.skipped]
    return Checked(sum(share.files for share in shares), in_order, skipped, list(dict.fromkeys(proofs)))


def _check_files(files: list[tuple[str, bool]], project: Project, explain: bool) -> Checked:
    catalog, faults = Catalog(project.paths, project.contracts), Faults()
    chosen = [path for path, named in files if _is_ours(path, named)]
    faults += (one for path, _ in files if path not in project.contracts for one in naming_faults(path))
    proofs, ours = list[Proofs](), set(chosen)
    for path in chosen:
        faults += check_file(path, catalog, project, proofs)
    proved = [one for made in proofs if explain for one in _in_words(made) if one.span.source.path in ours]
    return Checked(len(chosen), faults, sorted({path for path, named in files if named} - ours), proved)


def _in_words(proofs: Proofs) -> Iterator[Proved]:
    for rule in filter(proofs.is_proved, proofs.rules):
        yield Proved(str(rule), rule.span, proofs.summary(rule), tuple(proofs.grounds(rule)))


def naming_faults(path: str) -> tuple[Diagnostic, ...]:
    """Such as `a.tests.yaml`, which would never be run."""
    if (right := meant_name(os.path.basename(path))) and not companion_kind(path):
        with suppress(TrothError):
            if re.search(r"""(?m)^[ {]*["']?subject["']? *:""", read_source(path, DATA_BYTES).text):
                return misnamed(path, right).diagnostics
    return ()


def check_file(path: str, catalog: Catalog, project: Project, proofs: list[Proofs] | None) -> list[Diagnostic]:
    """A fault of the file as a whole is placed at its start. Flow rules are proved only if there is a list for that."""
    faults = Faults()
    with faults.collected():
        kind = companion_kind(path)
        if kind == "contract":
            _check_sidecar(path, catalog, project)
        elif kind:
            _check_test_or_eval(path, kind, catalog, project)
        else:
            faults += _check_document(path, catalog, project, proofs)
    return [_placed(found, path) for found in faults]


def _placed(found: Diagnostic, path: str) -> Diagnostic:
    """The library's files are not the user's to open or to annotate."""
    if found.span and not in_library(found.span.source.path):
        return found
    notes = (*found.notes, f"see {found.span}") if found.span else found.notes
    return replace(found, span=Span(Source(path, "")), notes=notes)


def _check_document(path: str, catalog: Catalog, project: Project, proofs: list[Proofs] | None) -> list[Diagnostic]:
    try:
        entry = catalog.load(path)
    except PartlyParsed as fault:
        return [*fault.diagnostics, *_beyond(fault.document, fault.errors, catalog, project)]
    except TrothError as fault:  # It cannot be read, which is raised again here, or a sidecar is at fault.
        return [
            *fault.diagnostics,
            *_beyond(parse_document(catalog.read(path)).document, ParseErrors(), catalog, project),
        ]
    found = findings(entry)
    return found + _link(entry, catalog, project, None if any(_bars_proof(one, entry) for one in found) else proofs)


def _bars_proof(found: Diagnostic, entry: Entry) -> bool:
    clauses = entry.document.clauses if isinstance(entry.document, Composite | Program) else ()
    lines = [rule.span.line for clause in clauses for rule in clause.flow_rules]
    return found.kind in (Kind.JAVASCRIPT, Kind.UNKNOWN_SLOT, Kind.UNDEFINED_NAME) or (
        found.severity == "error" and found.line in lines
    )


def _beyond(document: Document | None, errors: ParseErrors, catalog: Catalog, project: Project) -> list[Diagnostic]:
    """The other mistakes of a document that could not be loaded."""
    if document is None:
        return []
    entry = Entry(document, (), (document,))
    further = findings(entry, has_loop=not errors.loop_is_lost)
    if not isinstance(document, Program) or document.compose or document.services:
        further += _link(entry, catalog, project, None)
    # Its sidecars, which may enforce a clause, waive a promise or ignore a warning, have not been applied.
    stem = os.path.splitext(document.path)[0]
    if project.contracts or any(os.path.exists(f"{stem}.contract.{end}") for end in ("yaml", "yml")):
        further = [one for one in further if one.severity == "error" and one.kind is not Kind.NEVER_ASSIGNED]
    return [one for one in further if one.kind is not Kind.UNDEFINED_NAME and not errors.explains(one)]


def _is_ours(path: str, named: bool) -> bool:
    if companion_kind(path):
        return True
    if not path.lower().endswith((*SUFFIXES, ".json")) or os.path.basename(path) in PROJECT_FILES:
        return False
    with suppress(TrothError):
        return is_document(read_source(path))
    # It could not be read. In a folder it may be anyone's file, unless its start says otherwise.
    with suppress(OSError), open(path, encoding="utf-8-sig", errors="ignore") as file:
        return (named and not path.endswith(".json")) or opens_like_document(file.read(4096).replace("\0", ""))
    return named


def _check_test_or_eval(path: str, kind: str, catalog: Catalog, project: Project) -> None:
    source = catalog.read(path, DATA_BYTES if kind == "test" else DOCUMENT_BYTES)
    spec = parse_eval(source) if kind == "eval" else None
    written = read_yaml(source)
    conform(written, formats.PUBLISHED[kind], f"the {kind} file")
    subject = written.get("subject")
    catalog.open(subject.value, path, subject.span)
    target = outline(catalog, project.seats, subject.value, path)
    faults = Faults(one for case in written.get("cases") for one in case_findings(case, path, target))
    if spec:
        faults += (*metric_findings(spec, target, None), *unknown_inputs(target, written.get("set").entries()))
    faults.raise_any()


def _check_sidecar(path: str, catalog: Catalog, project: Project) -> None:
    source = catalog.read(path)
    sidecar = parse_sidecar(source)
    # A sidecar may be for a document that is not here; where it is, the two must fit.
    if found := catalog.find(sidecar.subject, path):
        entry = catalog.load(found)
        if source not in entry.sources:
            if os.path.dirname(found) != os.path.dirname(path):  # It may only share a name with the one meant.
                return
            entry = replace(entry, document=apply_sidecar(sidecar, entry.document))
        Faults(one for one in findings(entry) if one.file == path).raise_any()
    elif path in project.contracts and not any(is_about(sidecar, one) for one in _documents_in(project)):
        message = f"troth.yaml lists this sidecar, but the project has no document named `{sidecar.subject}`"
        raise error(Kind.SIDECAR, message, sidecar.span, suggest(sidecar.subject, catalog.names(path), "remove it"))


def _documents_in(project: Project) -> Iterator[Document]:
    for path, _ in files_under([str(project.root), *filter(os.path.isdir, project.paths)]):
        with suppress(TrothError):
            if not companion_kind(path) and _is_ours(path, named=False):
                yield parse_document(read_source(path)).document


def _link(entry: Entry, catalog: Catalog, project: Project, proofs: list[Proofs] | None) -> list[Diagnostic]:
    document, faults = entry.document, Faults()
    seats = {"default": assumed_seat("default").spec, **project.seats}

    def vet(named: Entry) -> list[Diagnostic]:
        if named is not entry and not in_library(named.document.path):
            found = [one for one in findings(named) if one.severity == "error"]
            faults.extend(found)
            Faults(one for one in found if one.kind is Kind.JAVASCRIPT).raise_any()
        return []

    names = Names(catalog, seats, checking=faults, vet=vet)
    if isinstance(document, Service):
        with faults.collected():
            names.seat(written_at(document.seat or "default", document.span), document)
        return faults
    for service in separate_services(document) or [""]:
        with faults.collected():
            target = names.root(entry, service)
            defaulted = {name for name, slot in target.composite.slots.items() if slot.default}
            plan = make_plan(names, target, Located({}), Caller(), later=set(target.input_names) - defaulted)
            survey = Survey(names, plan, Caller(), project.limits.depth)
            found = (one for below in survey.plans for one in linked_findings(names, below, scripted=False))
            faults += (one for one in found if one.severity == "error" or one.file == document.path)
            if proofs is not None:
                proofs += (made := [below.compiled(Proofs.of) for below in survey.plans])
                faults += (refusal for one in made for refusal in one.refusals)
    return faults
