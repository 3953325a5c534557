"""Meaningful ways to weaken a guard: an `allow` rule, or a slot's `accept`."""

from collections.abc import Iterable, Iterator
from functools import partial

from msgspec.structs import replace

from ..ir.clauses import Guard, Rule
from ..ir.nodes import Composite, Document, Program
from ..ir.source import Code
from ..linker.plan import CompositeTarget
from ..loops.edits import definition_edits, loosening_edits
from .mutants import Mutant


def guard_mutants(targets: Iterable[CompositeTarget]) -> Iterator[Mutant]:
    guards: dict[str, tuple[str, Code]] = {}
    definitions: dict[str, Code] = {}
    for target in targets:
        allows = ((f"`{one.keyword}` on `{one.slot}`", one.code) for clause in target.clauses for one in clause.guards)
        accepts = (
            (f"`accept` on `{one.name}`", code) for one in target.composite.slots.values() for code in one.accept
        )
        guards |= {_place(code): (name, code) for name, code in (*allows, *accepts)}
        definitions |= {_place(code): code for code in target.definitions}
    for name, code in guards.values():
        yield Mutant(f"{name} is removed", code.span, partial(_with_text, code, "true"))
        for edit in loosening_edits(code.text):
            change = partial(_with_text, code, edit.applied_to(code.text))
            yield Mutant(f"{name}: {edit.description}", code.span, change)
    for code in definitions.values():
        for edit in definition_edits(code.text, (guard.text for _, guard in guards.values())):
            yield Mutant(edit.description, edit.piece.span(code), partial(_with_text, code, edit.applied_to(code.text)))


def _place(code: Code) -> str:
    return f"{code.span} {code.text}"


def _with_text(original: Code, text: str, document: Document) -> Document:
    def changed(code: Code) -> Code:
        return replace(code, text=text) if _place(code) == _place(original) else code

    def with_changed(rule: Rule) -> Rule:
        return replace(rule, code=changed(rule.code)) if isinstance(rule, Guard) else rule

    if not isinstance(document, Composite | Program):
        return document
    clauses = tuple(replace(clause, rules=tuple(map(with_changed, clause.rules))) for clause in document.clauses)
    document = replace(document, clauses=clauses, definitions=tuple(map(changed, document.definitions)))
    if isinstance(document, Program):
        return document
    slots = {name: replace(slot, accept=tuple(map(changed, slot.accept))) for name, slot in document.slots.items()}
    return replace(document, slots=slots)
