"""Adding a sidecar's enforcement to the document that it is about."""

from pathlib import PurePath

from msgspec.structs import replace

from ..documents.build import refuse_unknown_schemas
from ..documents.build_clauses import refuse_misplaced
from ..ir.clauses import Clause
from ..ir.codes import Kind
from ..ir.errors import Faults, error
from ..ir.nodes import Composite, Document, Program, Sidecar
from ..ir.wording import closest
from .library import in_library


def is_about(sidecar: Sidecar, document: Document) -> bool:
    if sidecar.subject.startswith("std/") and not in_library(document.path):
        return False
    return PurePath(sidecar.subject).stem in (document.name, PurePath(document.path).stem)


def apply_sidecar(sidecar: Sidecar, document: Document) -> Document:
    if not isinstance(document, Composite | Program):
        raise error(Kind.SIDECAR, f"`{document.name}` is a service", sidecar.span, "name a composite or a program")
    document = replace(document, definitions=document.definitions + sidecar.definitions)
    clauses, faults = list(document.clauses), Faults()
    for entry in sidecar.clauses:
        with faults.collected():
            for index in _matches(entry, document):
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


def refuse_idle_parts(sidecar: Sidecar, document: Composite | Program) -> None:
    """Those that applying it would pass over, or undo."""
    if isinstance(document, Program) and (sidecar.schemas or sidecar.ignore):
        message = f"`{document.name}` is a program, which has no schemas or warnings of its own"
        raise error(Kind.SIDECAR, message, sidecar.span, "put `schemas` and `ignore` in a sidecar about its composite")
    entries: dict[int, Clause] = {}
    for entry in sidecar.clauses:
        for first in (entries.setdefault(index, entry) for index in _matches(entry, document)):
            if first is not entry and (first.waived or entry.waived):
                message = f"the entry on line {first.span.line} is about the same clause, and one of them waives it"
                raise error(Kind.SIDECAR, message, entry.span, "keep one")


def _folded(text: str) -> str:
    return text.replace("`", "").casefold()


def _matches(entry: Clause, document: Composite | Program) -> list[int]:
    clauses = document.clauses
    found = [index for index, clause in enumerate(clauses) if _folded(entry.text) in _folded(clause.text)]
    if not found:
        near = closest(entry.text, (clause.text for clause in clauses), 0.3)
        help = f'did you mean "{near}"?' if near else f"`troth show {document.path}` lists its clauses"
        raise error(Kind.SIDECAR, f'no clause of `{document.name}` holds "{entry.text}"', entry.span, help)
    if len({clauses[index].section for index in found}) < len(found):
        notes = [f"{clauses[index].span}: {clauses[index].text}" for index in found]
        message = f'"{entry.text}" matches more than one clause in a section'
        raise error(Kind.SIDECAR, message, entry.span, "quote more of the one that you mean", *notes)
    return found


def _enforced(clause: Clause, entry: Clause) -> Clause:
    if entry.waived is not None:
        return Clause(section=clause.section, text=clause.text, waived=entry.waived, span=clause.span)
    clause = replace(clause, rules=clause.rules + entry.rules, note=clause.note if entry.note is None else entry.note)
    refuse_misplaced(clause)
    return clause
