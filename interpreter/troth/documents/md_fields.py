"""The Slots, Config and Requires sections."""

import re
from collections.abc import Iterator

from ..ir.codes import Kind
from ..ir.diagnostics import Diagnostic
from ..ir.errors import error
from ..ir.frozen import frozen
from ..ir.source import Span
from ..ir.types import is_first_release_type, type_schema, unknown_part
from ..ir.values import Json, Path
from ..ir.wording import closest, suggest
from ..sandbox.validation import violations
from .outline import Item, Section
from .phrases import labelled, parenthesised, split_commas, typed_value, unticked
from .tree import Tree

_NAME = re.compile(r"[*`]*([\w-]+)[*`]*\s*(.*)", re.DOTALL)
_DASH = re.compile(r"^\s*(?::|--|[-\u2013\u2014])\s*")
SLOT_FLAGS = ("primary", "list", "optional", "exact", "tool", "fixed", "read-only")
_RESERVED = ("requires", "ensures", "default", "pin", "repairs")
SLOT_KEYS = (*_RESERVED, "failure", "parameters", "accept")
_TYPE = r"\w+(?:\[\])*(?: ?\| ?\w+(?:\[\])*)*"
_DETAILS = re.compile(
    rf"(?P<type>(?!optional|default|required){_TYPE})?(?P<optional>,?\s*optional)?(?:,?\s*required)?"
    r"(?:,?\s*default:?\s*(?P<default>.*?))?(?P<also_optional>,\s*optional)?",
    re.IGNORECASE,
)
# A field opens a line, or, where rendering has joined the lines, is known by the dashes after its type.
_REQUIREMENT = re.compile(
    rf"(?<![\w`])`?(?P<name>\w+)`?:[ \t]+(?P<type>{_TYPE})[ \t]+(?:--|[\u2013\u2014])"
    r"|^[ \t]*(?P<bullet>[-*+][ \t]+)?`?(?P<opening>\w+)`?:[ \t]+(?=\S)(?!\S+[ \t]+(?:--|[\u2013\u2014]|\|))",
    re.MULTILINE,
)


def _head(tree: Tree, item: Item, example: str) -> tuple[str, str, str, Span]:
    """An item's name, what is in parentheses after it, the rest, and the name's place."""
    span = tree.source.find(item.line)
    if not (match := _NAME.fullmatch(item.flat)):
        raise error(Kind.STRUCTURE, "this item does not start with a name", span, f"write it as {example}")
    name, rest = match.groups()
    inside, after = parenthesised(rest) or ("", rest)
    if after and not _DASH.match(after):
        raise error(Kind.STRUCTURE, f"cannot read what follows `{name}`", span.narrow(after), f"write it as {example}")
    return name, inside.strip(), _DASH.sub("", after), span.narrow(name)


def read_slots(tree: Tree, section: Section) -> None:
    tree.ensure(("slots",), {}, tree.source.find(section.line))
    for item in section.items:
        with tree.damage.skipping(item.whole):
            _read_slot(tree, item)


def _read_slot(tree: Tree, item: Item) -> None:
    name, flags, description, span = _head(tree, item, "- `name` (primary)")
    # A slot may have the name of one of the other keys, but not its value for a description.
    if (name in _RESERVED and description) or re.match(r"(accept|failure): (`[^`]*`|\{.*\})$", item.flat):
        raise error(Kind.STRUCTURE, f"`{name}:` is not under a slot", span, "indent it by two spaces")
    if stray := re.search(rf"\n\s*(?:- )?({'|'.join(_RESERVED)}):", item.text):
        place = tree.source.find(item.line + item.text.count("\n", 0, stray.start(1)), stray[1])
        help = "write `- ` before it, indented by two spaces"
        raise error(Kind.STRUCTURE, f"`{stray[1]}:` is not a sub-item", place, help)
    slot: dict[str, Json] = {"description": description} if description else {}
    for flag in split_commas(flags):
        if flag.lower() not in SLOT_FLAGS:
            tree.damage.faults.append(
                Diagnostic(Kind.STRUCTURE, f"unknown slot flag `{flag}`", span.narrow(flag), suggest(flag, SLOT_FLAGS))
            )
        if meant := closest(flag, SLOT_FLAGS):
            slot[meant] = True
    tree.add(("slots", name), slot, span)
    for detail in item.items:
        with tree.damage.skipping(detail.whole):
            _read_slot_detail(tree, ("slots", name), detail)


def _read_slot_detail(tree: Tree, slot: Path, item: Item) -> None:
    line = tree.source.find(item.line)
    if not (pair := labelled(item.flat)):
        raise error(Kind.STRUCTURE, "a slot's sub-item must be `key: value`", line, suggest(item.flat, SLOT_KEYS))
    key, text = pair[0].lower(), pair[1]
    if key == "accept":  # Its spaces may be within a string.
        text = (labelled(item.text) or pair)[1]
    if misplaced := next((sub for sub in item.items if text and labelled(sub.flat)), None):
        place = tree.source.find(misplaced.line)
        raise error(Kind.STRUCTURE, f"this item is indented under `{key}:`", place, "line it up with that item")
    if key == "accept":
        check = unticked(text) or "".join(fence.text for fence in item.fences).strip()
        tree.append((*slot, key), check, line.narrow(check))
        return
    path, span, key_span = (*slot, key), line.narrow(text), line.narrow(pair[0])
    if key == "tool":  # The flag may have set it already.
        return tree.put(path, typed_value(text), span, key_span)
    if key == "parameters" and unticked(text).startswith("{"):
        return tree.add(path, typed_value(text), span, key_span)
    words = [*map(unticked, split_commas(text)), *(unticked(sub.flat) for sub in item.items)]
    if key == "failure":
        return tree.add(path, list(map(typed_value, words)), span, key_span)
    single = key in ("repairs", "description") or (key == "default" and len(words) == 1)
    value = typed_value(text, "integer" if key == "repairs" else "string") if single else words
    tree.add(path, value, span, key_span)


def read_config(tree: Tree, section: Section) -> None:
    tree.ensure(("config",), {}, tree.source.find(section.line))
    for item in section.items:
        with tree.damage.skipping(item.whole):
            _read_field(tree, item)


def _read_field(tree: Tree, item: Item) -> None:
    example = "- `name` (string, default: text): What it is for"
    name, inside, description, span = _head(tree, item, example)
    if not inside and description and is_first_release_type(description.split(",")[0].strip("` ")):
        inside, description = description, ""  # The form `name: type, default value`.
    first, comma, others = inside.partition(",")
    if not (details := _DETAILS.fullmatch(unticked(first) + comma + others)):
        raise error(Kind.STRUCTURE, f"cannot read `{inside}`", span.narrow(inside), f"write it as {example}")
    if item.items and (nested := _NAME.fullmatch(item.items[0].flat)) and nested[2].startswith("("):
        place = tree.source.find(item.items[0].line)
        raise error(Kind.STRUCTURE, f"this field is indented under `{name}`", place, "line it up with that item")
    type_ = (details["type"] or "any").lower()
    optional = bool(details["optional"] or details["also_optional"])
    tree.add(("config", name), {"optional": optional, "description": description}, span)
    tree.put(("config", name, "type"), type_, span.narrow(type_))
    if (default := details["default"]) is not None and unticked(default).lower() != "none":
        tree.put(("config", name, "default"), typed_value(default, type_), span.narrow(default))


@frozen()
class _Requirement:
    name: str
    type: str | None
    comment: str
    span: Span


def _requirements(tree: Tree, section: Section) -> Iterator[_Requirement]:
    text = "\n".join(section.body).replace("\xa0", " ")
    starts = []
    for match in _REQUIREMENT.finditer(text):
        word = re.compile(rf"`?({_TYPE})`?(?=$|[ \t]*\()", re.MULTILINE).match(text, match.end())
        typed = word if word and match["opening"] and is_first_release_type(word[1]) else None
        if match["name"] or typed or (match["bullet"] and match[0].index(match["bullet"]) < 3):
            starts.append((match, match["type"] or (typed and typed[1]), typed.end() if typed else match.end()))
    line, counted_to = section.line + 1, 0
    for index, (match, type_, start) in enumerate(starts):
        end = starts[index + 1][0].start() if index + 1 < len(starts) else len(text)
        name = match["name"] or match["opening"]
        line, counted_to = line + text.count("\n", counted_to, match.start()), match.start()
        span = tree.source.find(line, f"{name}:").narrow(name)
        yield _Requirement(name, type_, " ".join(text[start:end].split()).rstrip(" -"), span)


def read_requires(tree: Tree, section: Section) -> Iterator[Diagnostic]:
    """Requires mixes slots and config, and overrides what their own sections say."""
    tree.ensure(("config",), {}, tree.source.find(section.line))
    for need in _requirements(tree, section):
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
            yield from _retype(tree, field, need)
        field["description"] = field.get("description") or need.comment
        if marker:
            field["optional"] = True
            _default_from(need.comment[marker.start() :], field)


def _retype(tree: Tree, field: Json, need: _Requirement) -> Iterator[Diagnostic]:
    assert need.type
    earlier = field.get("type", "any")
    if earlier != "any" and type_schema(earlier) != type_schema(need.type):
        message = f"`{need.name}` is `{earlier}` in Config but `{need.type}` in Requires, which wins"
        yield Diagnostic(
            Kind.TYPE_CONFLICT, message, tree.located.at(("config", need.name, "type")).place, "make them agree"
        )
        if isinstance(field.get("default"), str):
            field["default"] = typed_value(field["default"], need.type)
    # With the list tested for, the loop handles a lone item or none at all.
    lenient = need.type.endswith("[]") and f"Array.isArray({need.name})" in tree.value.get("loop", "")
    tree.put(("config", need.name, "type"), f"{need.type} | {need.type[:-2]}" if lenient else need.type, need.span)
    if lenient:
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
