"""The things that a word in a document can name, each with what hovering shows and where it is defined."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal

from msgspec import Struct

from ..documents.md_fields import SLOT_FLAGS
from ..ir.errors import TrothError
from ..ir.nodes import Composite
from ..ir.slots import Field, Slot
from ..ir.source import Span
from ..ir.values import preview
from ..ir.wording import excerpt
from ..rules import KINDS
from .workspace import Context

_WORD = re.compile(r"[\w$]+(?:[-/][\w$]+)*(?:\.(?:md|ya?ml))?")
_DEFINED = re.compile(r"^(?:const|let|function)\s+([\w$]+)", re.MULTILINE)
# After these comes the name of a document or a seat, though a slot may have the same one.
BEFORE_A_TARGET = re.compile(
    r"""(?:\b(?:compose|default|subject|wraps|seat)["']?:[^:(){}]*|\b(?:use|model):\s*["'`][^"'`]*)$"""
)

ENFORCEMENTS = {
    **{keyword: f"{keyword}: {kind.form}\n{kind.about}" for keyword, kind in KINDS.items()},
    "otherwise": "otherwise: refuse, ask `SLOT` or redact\nWhat becomes of a call that a rule stops.",
    "note": "note: TEXT\nThe clause cannot be checked, and is reported as unchecked.",
}


class Symbol(Struct, frozen=True):
    name: str
    kind: Literal["slot", "input", "template", "definition", "document", "seat", "keyword"]
    about: str = ""
    span: Span | None = None


def slots(context: Context) -> list[Symbol]:
    found = context.composite.slots.values() if context.composite else ()
    return [Symbol(slot.name, "slot", _about_slot(slot), slot.span) for slot in found]


def _about_slot(slot: Slot) -> str:
    flags = [flag for flag in SLOT_FLAGS if getattr(slot, flag.replace("-", "_"))]
    ports = {"requires": slot.requires, "ensures": slot.ensures}
    lines = [f"{key}: {', '.join(port.text for port in found)}" for key, found in ports.items() if found]
    lines += [f"default: {', '.join(slot.default)}"] if slot.default else []
    head = f"slot {slot.name}" + (f" ({', '.join(flags)})" if flags else "")
    return "\n".join(filter(None, [head, slot.description, *lines]))


def inputs(context: Context) -> Iterator[Symbol]:
    for field in context.composite.config.values() if context.composite else ():
        yield Symbol(field.name, "input", _about_input(field), field.span)


def _about_input(field: Field) -> str:
    terms = field.type
    if field.optional:
        terms += ", optional"
    elif field.default is not None:
        terms += f", default: {preview(field.default, 60)}"
    return f"input {field.name} ({terms})\n{field.description}".strip()


def templates(context: Context) -> Iterator[Symbol]:
    for name, code in context.composite.templates.items() if context.composite else ():
        yield Symbol(name, "template", f"template {name}\n{excerpt(code.text, 600)}", code.span)


def definitions(context: Context) -> Iterator[Symbol]:
    for code in context.composite.definitions if context.composite else ():
        for found in _DEFINED.finditer(code.text):
            span = code.at(code.text.count("\n", 0, found.start())).narrow(f" {found[1]}").narrow(found[1])
            yield Symbol(found[1], "definition", span.source.line(span.line).strip(), span)


def seats(context: Context) -> list[Symbol]:
    return [
        Symbol(name, "seat", f"seat {name}: {spec.label}", spec.span) for name, spec in context.project.seats.items()
    ]


def _keywords() -> list[Symbol]:
    return [Symbol(name, "keyword", about) for name, about in ENFORCEMENTS.items()]


def _document(context: Context, name: str) -> Iterator[Symbol]:
    if path := context.catalog.find(name, context.source.path):
        try:
            found = context.catalog.load(path).document
        except TrothError:
            with suppress(TrothError):
                yield Symbol(name, "document", f"{name}\nIt has mistakes.", Span(context.catalog.read(path)))
            return
        parts = {"slots": found.slots, "inputs": found.config} if isinstance(found, Composite) else {}
        lines = [f"{label}: {', '.join(names)}" for label, names in parts.items() if names]
        yield Symbol(
            name, "document", "\n".join(filter(None, [f"{found.kind} {name}", found.description, *lines])), found.span
        )


def symbol_at(context: Context, line: int, offset: int) -> Symbol | None:
    """`offset` counts characters from 0."""
    text = context.source.line(line)
    if not (word := next((one for one in _WORD.finditer(text) if one.start() <= offset <= one.end()), None)):
        return None
    name, before = word[0], text[: word.start()]
    own = [*slots(context), *inputs(context), *definitions(context), *templates(context)]
    outside = [*seats(context), *_document(context, name)]
    if (
        name in ENFORCEMENTS
        and re.fullmatch(r"[\s*-]*|.*[{,]\s*", before)
        and text.startswith(":", word.end())
        and _in_clauses(context, line)
    ):
        candidates = _keywords()
    elif re.search(r"""render\(\s*["'`]$""", before):
        candidates = list(templates(context))
    else:
        candidates = outside + own if BEFORE_A_TARGET.search(before) else own + outside
    return next((one for one in candidates if one.name == name), None)


def section_at(context: Context, line: int) -> str:
    """The heading above a line of Markdown, or the top-level key above one of YAML."""
    is_markdown = context.source.path.lower().endswith(".md")
    for text in reversed(context.source.lines[:line]):
        if found := re.match(r"#{2,3} +(.*\w)" if is_markdown else r"""["']?(\w+)["']?:""", text):
            return found[1].lower()
    return ""


def _in_clauses(context: Context, line: int) -> bool:
    return section_at(context, line) in ("invariants", "ensures", "clauses")
