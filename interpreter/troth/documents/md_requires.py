"""The Requires section, in which OpenProse declares inputs: `name: type -- comment`."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from ..ir.codes import Kind
from ..ir.diagnostics import Diagnostic
from ..ir.source import Span
from ..ir.types import BASE_TYPES, TYPE, type_schema, unknown_part
from ..ir.values import Json
from ..loops.summary import summarise
from ..sandbox.validation import violations
from .outline import Section
from .phrases import parenthesised, typed_value
from .tree import Tree

# A field opens a line, or, where rendering has joined the lines, is known by the dashes after its type.
_REQUIREMENT = re.compile(
    rf"(?<![\w`])`?(?P<name>\w+)`?:[ \t]+(?P<type>{TYPE})[ \t]+(?:--|[\u2013\u2014])"
    r"|^[ \t]*(?P<bullet>[-*+][ \t]+)?`?(?P<opening>\w+)`?:[ \t]+(?=\S)(?!\S+[ \t]+(?:--|[\u2013\u2014]|\|))",
    re.MULTILINE,
)


class Requirement(NamedTuple):
    name: str
    type: str | None
    comment: str
    span: Span


def requirements(tree: Tree, lines: list[str], first_line: int, types: tuple[str, ...]) -> Iterator[Requirement]:
    """`types` are those that need no dashes after them."""
    text = "\n".join(lines).replace("\xa0", " ")
    starts = []
    for match in _REQUIREMENT.finditer(text):
        word = re.compile(rf"`?({TYPE})`?(?=$|[ \t]*\()", re.MULTILINE).match(text, match.end())
        typed = word if word and match["opening"] and not unknown_part(word[1], types) else None
        if match["name"] or typed or (match["bullet"] and match[0].index(match["bullet"]) < 3):
            starts.append((match, match["type"] or (typed and typed[1]), typed.end() if typed else match.end()))
    line, counted_to = first_line, 0
    for index, (match, type_, start) in enumerate(starts):
        end = starts[index + 1][0].start() if index + 1 < len(starts) else len(text)
        name = match["name"] or match["opening"]
        line, counted_to = line + text.count("\n", counted_to, match.start()), match.start()
        span = tree.source.find(line, f"{name}:").narrow(name)
        yield Requirement(name, type_, " ".join(text[start:end].split()).rstrip(" -"), span)


def read_requires(tree: Tree, section: Section) -> Iterator[Diagnostic]:
    needs = list(requirements(tree, [line.text for line in section.lines], section.line + 1, BASE_TYPES))
    return add_requirements(tree, needs, summarise(tree.value.get("loop", "")).tested_for_list)


def add_requirements(tree: Tree, needs: list[Requirement], tested_for_list: Collection[str]) -> Iterator[Diagnostic]:
    """Requires mixes slots and config, and overrides what their own sections say.

    A loop that tests whether an input is a list handles a lone item too, or none at all.
    """
    tree.ensure(("config",), {}, tree.located.span)
    for need in needs:
        marker = re.search(r"\(optional\b", need.comment, re.IGNORECASE)
        slots = tree.value.get("slots") or {}
        if need.name in slots:
            flags = {"list": (need.type or "").endswith("[]"), "optional": bool(marker)}
            slots[need.name] = (slots[need.name] or {}) | {flag: True for flag in flags if flags[flag]}
            continue
        path = ("config", need.name)
        field = tree.value["config"].get(need.name)
        if not isinstance(field, dict):
            field = {"type": field or need.type or "any"}
            tree.put(path, field, need.span)
        if need.type:
            yield from _retype(tree, field, need, need.type.endswith("[]") and need.name in tested_for_list)
        field["description"] = field.get("description") or need.comment
        if marker:
            field["optional"] = True
            _default_from(need.comment[marker.start() :], field)


def _retype(tree: Tree, field: Json, need: Requirement, takes_one: bool) -> Iterator[Diagnostic]:
    assert need.type
    earlier = field.get("type", "any")
    if earlier != "any" and type_schema(earlier) != type_schema(need.type):
        message = f"`{need.name}` is `{earlier}` in Config but `{need.type}` in Requires, which wins"
        yield Diagnostic(
            Kind.TYPE_CONFLICT, message, tree.located.at(("config", need.name, "type")).place, "make them agree"
        )
        if isinstance(field.get("default"), str):
            field["default"] = typed_value(field["default"], need.type)
    tree.put(("config", need.name, "type"), f"{need.type} | {need.type[:-2]}" if takes_one else need.type, need.span)
    if takes_one:
        field["optional"] = True


def _default_from(marker: str, field: Json) -> None:
    """A default in a comment may be prose, which the loop then supplies itself."""
    inside, _ = parenthesised(marker) or ("", "")
    written = re.fullmatch(r"optional,\s*default:?\s+(.+)", inside, re.IGNORECASE)
    type_ = field.get("type", "any")
    if written and field.get("default") in (None, "none") and not unknown_part(type_):
        value = typed_value(written[1], type_)
        prose = isinstance(value, str | list) and written[1][0] not in "\"'`[{" and " " in written[1]
        if not prose and written[1] != "none" and not violations(type_schema(type_), value):
            field["default"] = value
