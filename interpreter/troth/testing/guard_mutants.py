"""Meaningful ways to weaken a guard: an `allow` rule, or a slot's `accept`."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

from ..ir.nodes import Composite, Document, Program
from ..ir.source import Code
from ..linker.plan import CompositeTarget
from ..loops.edits import loosening_edits
from .mutants import Mutant


def guard_mutants(targets: Iterable[CompositeTarget]) -> Iterator[Mutant]:
    guards: dict[str, tuple[str, Code]] = {}
    for target in targets:
        allows = ((f"`allow` on `{one.slot}`", one.code) for clause in target.clauses for one in clause.allows)
        accepts = (
            (f"`accept` on `{one.name}`", code) for one in target.composite.slots.values() for code in one.accept
        )
        guards |= {_place(code): (name, code) for name, code in (*allows, *accepts)}
    for name, code in guards.values():
        yield Mutant(f"{name} is removed", code.span, partial(_with_text, code, "true"))
        for edit in loosening_edits(code.text):
            change = partial(_with_text, code, edit.applied_to(code.text))
            yield Mutant(f"{name}: {edit.description}", code.span, change)


def _place(code: Code) -> str:
    return f"{code.span} {code.text}"


def _with_text(guard: Code, text: str, document: Document) -> Document:
    def changed(code: Code) -> Code:
        return replace(code, text=text) if _place(code) == _place(guard) else code

    if not isinstance(document, Composite | Program):
        return document
    clauses = tuple(
        replace(clause, allows=tuple(replace(rule, code=changed(rule.code)) for rule in clause.allows))
        for clause in document.clauses
    )
    if isinstance(document, Program):
        return replace(document, clauses=clauses)
    slots = {name: replace(slot, accept=tuple(map(changed, slot.accept))) for name, slot in document.slots.items()}
    return replace(document, clauses=clauses, slots=slots)
