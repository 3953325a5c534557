"""The Slots and Config sections, and Requires, in which OpenProse declares inputs."""

import re
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

from ..ir.diagnostics import Diagnostic, Kind
from ..ir.errors import error
from ..ir.slots import BASE_TYPES, TYPE, type_schema, unknown_part
from ..ir.source import Span
from ..ir.values import Json, Path
from ..ir.wording import closest, suggest
from ..loops.summary import summarise
from ..sandbox.validation import violations
from .lookalikes import KEYWORDS
from .outline import Item, Section
from .phrases import keyed, one_slip, parenthesised, split_commas, typed_value, unticked
from .schemas import refuse_constraint
from .tree import Tree
from .yaml_reader import read_yaml

_NAME = re.compile(r"[*`]*([\w-]+)[*`]*\s*(.*)", re.DOTALL)
_DASH = re.compile(r"^\s*(?::\**|--|[-\u2013\u2014])\s*")
_BRACKETS = re.compile(r"[(\[]([^()\[\]]*(?:\[\][^()\[\]]*)*)[)\]]")
SLOT_FLAGS = ("primary", "list", "optional", "exact", "tool", "fixed", "read-only", "idempotent")
SLOT_KEYS = ("requires", "ensures", "default", "pin", "repairs", "failure", "parameters", "accept", "expires")
_KEY_IN_WORDS = re.compile(rf"(?:^|[(;.,] ?)({'|'.join(SLOT_KEYS)}): ")
_SLOT_EXAMPLE, _FIELD_EXAMPLE = "- `name` (primary)", "- `name` (string, default: text): What it is for"
_NEEDS = ("optional", "required")
_MAKES_OPTIONAL = re.compile(r"optional$|default(?:s to|\s*[:=])")
_DEFAULT = re.compile(r"(?:^|[,\s]+)default(?:s to|\s*[:=]|\s|$)\s*", re.IGNORECASE)

# A field opens a line, or, where rendering has joined the lines, is known by the dashes after its type.
_REQUIREMENT = re.compile(
    rf"(?<![\w`])`?(?P<name>\w+)`?:[ \t]+(?P<type>{TYPE})[ \t]+(?:--|[\u2013\u2014])"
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


def _declarations(tree: Tree, section: Section, opens: Callable[[str], bool], example: str) -> Iterator[Item]:
    """Its list. Anything else is prose, unless it seems to declare something."""
    tree.ensure((section.name,), {}, tree.source.find(section.line))
    items = section.outline(opens)
    has_list = any(item.form == "bullet" for item in items)
    for item in items:
        is_laid_out = item.form == "code" or item.text.startswith("|")
        if item.form == "bullet" or (item.form == "text" and opens(item.text) and item.text[0].islower()):
            yield item
        elif (is_laid_out and not has_list) or (item.form == "text" and re.match(r"`[\w-]+` *\(", item.text)):
            message = f"only a list is read under `{section.text}`"
            tree.errors.faults.append(
                Diagnostic(Kind.STRUCTURE, message, tree.source.find(item.line), f"write each as {example}")
            )
            tree.errors.skip(item.text)


def _refuse_brackets_in(description: str, span: Span, is_setting: Callable[[str], object], example: str) -> None:
    """There they would be read as words."""
    for inside in _BRACKETS.findall(description):
        if (parts := split_commas(inside)) and all(is_setting(unticked(part).lower()) for part in parts):
            message = f"`{inside}` is part of the description here"
            raise error(Kind.STRUCTURE, message, span.beyond().narrow(inside), f"put it after the name: {example}")


def _is_slot_key(line: str) -> bool:
    key = (keyed(line) or ("",))[0]
    known = (*SLOT_KEYS, *SLOT_FLAGS)
    return key.lower() in SLOT_KEYS or key in known or (key.islower() and any(one_slip(key, one) for one in known))


def read_slots(tree: Tree, section: Section) -> None:
    for item in _declarations(tree, section, _is_slot_key, _SLOT_EXAMPLE):
        with tree.errors.skipping(item.whole):
            _read_slot(tree, item)


def _read_slot(tree: Tree, item: Item) -> None:
    name, flags, description, span = _head(tree, item, _SLOT_EXAMPLE)
    names_a_tool = item.text.startswith("tool:") and " " not in description
    if (name.lower() in SLOT_KEYS and (description or ":" in item.text)) or names_a_tool:
        help = "indent it by two spaces; if it is meant as a slot, give that another name"
        raise error(Kind.STRUCTURE, f"`{name}:` is not under a slot", span, help)
    slot: dict[str, Json] = {"description": description} if description else {}
    for flag in map(unticked, split_commas(flags)):
        if flag.lower() not in SLOT_FLAGS:
            is_key = (keyed(flag) or ("",))[0] in SLOT_KEYS
            help = "write it as a sub-item of the slot" if is_key else suggest(flag, SLOT_FLAGS)
            tree.errors.faults.append(
                Diagnostic(Kind.STRUCTURE, f"unknown slot flag `{flag}`", span.narrow(flag), help)
            )
        if meant := closest(flag, SLOT_FLAGS):
            slot[meant] = True
    tree.add(("slots", name), slot, span)
    with tree.errors.skipping():
        unset = {flag for flag in SLOT_FLAGS if flag not in slot}
        _refuse_brackets_in(f"({description}) {description}", span, unset.__contains__, _SLOT_EXAMPLE)
        if key := _KEY_IN_WORDS.search(description):
            message, place = f"`{key[1]}:` is part of the description here", span.beyond().narrow(f"{key[1]}:")
            raise error(Kind.STRUCTURE, message, place, "write it as a sub-item of the slot")
    for detail in item.items:
        with tree.errors.skipping(detail.whole):
            _read_slot_detail(tree, ("slots", name), detail)


def _read_slot_detail(tree: Tree, slot: Path, item: Item) -> None:
    line, pair = tree.source.find(item.line), keyed(item.text) if item.form != "code" else None
    if (word := (pair or [unticked(item.flat)])[0].lower()) in SLOT_FLAGS and not (pair and word == "tool"):
        raise error(Kind.STRUCTURE, f"`{word}` is a flag", line, f"write it after the slot's name: ({word})")
    if not pair:
        help = suggest(item.flat, SLOT_KEYS, "describe a slot after its name, and a colon")
        raise error(Kind.STRUCTURE, "a slot's sub-item must be `key: value`", line, help)
    key, text = pair[0].lower(), pair[1].replace("\n", " ")
    path, span, key_span = (*slot, key), line.narrow(text), line.narrow(pair[0])
    if key in KEYWORDS:
        raise error(Kind.STRUCTURE, f"a slot has no `{key}:`", key_span, "a rule goes under a clause, in Invariants")
    if not (text or item.items):
        raise error(Kind.STRUCTURE, f"nothing follows `{key}:`", key_span, "finish it, or remove it")
    takes_list = key in ("requires", "ensures", "parameters", "failure", "default", "pin")
    for sub in item.items if text else item.items[1:] if key == "accept" else ():
        if keyed(sub.flat) or sub.form == "code" or not takes_list:
            place = tree.source.find(sub.line)
            raise error(Kind.STRUCTURE, f"this item is indented under `{key}:`", place, "line it up with that item")
    if key == "accept":
        check = pair[1] or item.items[0].text.strip()
        tree.append(path, check, span if text else tree.source.find(item.items[0].line, check))
    elif key == "tool":  # The flag may have set it already.
        tree.put(path, typed_value(text), span, key_span)
    elif not text and [sub.form for sub in item.items] == ["code"]:
        tree.graft(path, read_yaml(tree.source, item.items[0].text, item.items[0].line))
    else:
        tree.add(path, _slot_value(key, " ".join(text.split()), item.items), span, key_span)


def _slot_value(key: str, text: str, items: list[Item]) -> Json:
    if key == "parameters" and unticked(text).startswith("{"):
        return typed_value(text)
    is_listing = key in ("ensures", "parameters") and unticked(text) != text
    words = [
        *map(unticked, split_commas(unticked(text) if is_listing else text)),
        *(unticked(sub.whole) for sub in items),
    ]
    if key == "failure":
        return list(map(typed_value, words))
    if key in ("repairs", "description") or (key in ("default", "expires") and len(words) == 1):
        return typed_value(text or ", ".join(words), "integer" if key == "repairs" else "string")
    return words


def _is_field_key(line: str) -> bool:
    return (keyed(line) or ("",))[0] in ("default", "type", *_NEEDS)


def read_config(tree: Tree, section: Section) -> None:
    for item in _declarations(tree, section, _is_field_key, _FIELD_EXAMPLE):
        with tree.errors.skipping(item.whole):
            _read_field(tree, item)


def _read_field(tree: Tree, item: Item) -> None:
    name, inside, description, span = _head(tree, item, _FIELD_EXAMPLE)
    if not inside and name == "default" and description:
        raise error(Kind.STRUCTURE, "`default:` is not in a field's brackets", span, f"write it as {_FIELD_EXAMPLE}")
    if not inside:  # The form `name: type, default value`.
        inside, description = _bare_details(description)
    before, *default = _DEFAULT.split(inside, maxsplit=1)
    words = [
        word for part in split_commas(before) for word in re.split(r"\s+(?=optional|required)", unticked(part).lower())
    ]
    if default and (last := re.search(r",\s*(optional|required)$", default[0], re.IGNORECASE)):
        default, words = [default[0][: last.start()]], [*words, last[1].lower()]
    types = [word for word in words if word not in _NEEDS]
    if len(types) > 1 or not all(re.fullmatch(TYPE, word) for word in types):
        refuse_constraint(odd := types[-1], span)
        help = suggest(odd, (*_NEEDS, "default"), f"write it as {_FIELD_EXAMPLE}")
        raise error(Kind.STRUCTURE, f"cannot read `{odd}`", span.narrow(odd), help)
    has_default = bool(default) and unticked(default[0]).lower() != "none"
    if "required" in words and ("optional" in words or has_default):
        message = f"`{name}` is required, and also {'has a default' if has_default else 'optional'}"
        raise error(Kind.STRUCTURE, message, span.narrow("required"), "keep one")
    type_ = types[0] if types else "any"
    tree.add(("config", name), {"optional": "optional" in words, "description": description}, span)
    tree.put(("config", name, "type"), type_, span.narrow(type_))
    if has_default:
        for later in split_commas(default[0])[1:]:
            _refuse_setting(later, span, "if it is part of the default, put all of that in quotes")
        tree.put(("config", name, "default"), typed_value(default[0], type_), span.narrow(default[0]))
    if not (default or words):
        _refuse_brackets_in(description, span, _is_setting, _FIELD_EXAMPLE)
    elif not (default or "optional" in words):
        _refuse_brackets_in(description, span, _MAKES_OPTIONAL.match, _FIELD_EXAMPLE)
    for sub in item.below():
        place = tree.source.find(sub.line)
        if (nested := _NAME.fullmatch(sub.flat)) and nested[2].startswith("("):
            raise error(Kind.STRUCTURE, f"this field is indented under `{name}`", place, "line it up with that item")
        if sub.form != "code":
            _refuse_setting(sub.flat, place, f"write a setting as {_FIELD_EXAMPLE}; put words in the description")


def _bare_details(description: str) -> tuple[str, str]:
    details, *rest = re.split(r" (?:--?|[\u2013\u2014]) ", description, maxsplit=1)
    is_typed = not unknown_part(details.split(",")[0].strip("` ") or "?")
    return (details, "".join(rest)) if is_typed else ("", description)


def _is_setting(text: str) -> bool:
    return text in _NEEDS or bool(_DEFAULT.match(text)) or not unknown_part(text)


def _refuse_setting(text: str, span: Span, help: str) -> None:
    """One that would be taken for words."""
    word = (keyed(text) or [unticked(text)])[0].lower()
    if word in (*_NEEDS, "default", "type", *BASE_TYPES) or one_slip(word, "optional") or _DEFAULT.match(text):
        raise error(Kind.STRUCTURE, f"`{text.replace('`', '')}` would not be read here", span.narrow(text), help)
    refuse_constraint(text, span)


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
