"""Adding a sidecar's enforcement to the document that it is about."""

import re
from dataclasses import replace
from pathlib import PurePath

from ..documents.build import refuse_unknown_schemas
from ..documents.build_clauses import refuse_judged_invariant
from ..ir.codes import Kind
from ..ir.errors import Faults, error
from ..ir.nodes import Clause, Composite, Document, Program, Sidecar
from ..ir.wording import closest

_CLOSING_REMARK = re.compile(r"\([^()]*\)$")


def is_about(sidecar: Sidecar, document: Document) -> bool:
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


def _folded(text: str) -> str:
    return text.replace("`", "").casefold()


def _matches(entry: Clause, document: Composite | Program) -> list[int]:
    clauses = document.clauses
    found = [index for index, clause in enumerate(clauses) if _folded(entry.text) in _folded(clause.text)]
    if not found:
        near = closest(entry.text, (clause.text for clause in clauses), 0.3)
        help = f'did you mean "{near}"?' if near else f"`troth show {document.path}` lists its clauses"
        raise error(Kind.SIDECAR, f'no clause of `{document.name}` holds "{entry.text}"', entry.span, help)
    if _share_a_section(found, clauses):
        # So that adding a remark to one clause does not break the sidecars that are about another.
        plainly = [at for at in found if _folded(entry.text) in _folded(_CLOSING_REMARK.sub("", clauses[at].text))]
        found = plainly or found
    if _share_a_section(found, clauses):
        notes = [f"{clauses[index].span}: {clauses[index].text}" for index in found]
        message = f'"{entry.text}" matches more than one clause in a section'
        raise error(Kind.SIDECAR, message, entry.span, "quote more of the one that you mean", *notes)
    return found


def _share_a_section(found: list[int], clauses: tuple[Clause, ...]) -> bool:
    return len({clauses[index].section for index in found}) < len(found)


def _enforced(clause: Clause, entry: Clause) -> Clause:
    if entry.waived is not None:
        return Clause(section=clause.section, text=clause.text, waived=entry.waived, span=clause.span)
    clause = replace(
        clause,
        checks=clause.checks + entry.checks,
        hides=clause.hides + entry.hides,
        independents=clause.independents + entry.independents,
        nevers=clause.nevers + entry.nevers,
        allows=clause.allows + entry.allows,
        judges=clause.judges + entry.judges,
        note=clause.note if entry.note is None else entry.note,
    )
    refuse_judged_invariant(clause)
    return clause
