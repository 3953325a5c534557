"""Front matter, with the shapes that other dialects give its keys, and a program's Services, here or in a section."""

import re

from ..ir.diagnostics import Kind
from ..ir.errors import Faults, error
from ..ir.source import Located, Source, Span
from ..ir.values import Json, compact
from .outline import Block, Fence, Item
from .phrases import labelled, split_commas, typed_value, unticked
from .tree import Tree
from .yaml_reader import read_yaml

_DECORATOR = re.compile(r"([\w./-]+)(?:\((.*)\))?")
_DECORATOR_LINE = re.compile(r"^([ -]*[\w-]+: +)([\w./-]+\(.*\)) *$", re.MULTILINE)
_DECORATED_LINE = re.compile(r"^( *- [\w-]+) *(?=\n +(?:- )?[\w-]+: +[\w./-]+\()", re.MULTILINE)

# Other dialects write these for readers and for other runtimes.
_DOCUMENTATION = ("role", "shape", "delegates", "prohibited", "state", "persist", "author", "license", "tags")


def _quote_decorators(text: str) -> str:
    """`label: name(key: value)` is not YAML until it is quoted."""
    text = _DECORATED_LINE.sub(r"\1:", text)
    return _DECORATOR_LINE.sub(lambda line: "{}'{}'".format(line[1], line[2].replace("'", "''")), text)


def read_services(tree: Tree, items: list[Item], fences: list[Fence]) -> None:
    tree.ensure(("services",), {}, tree.located.span)
    for fence in fences:
        listed = read_yaml(tree.source, _quote_decorators(fence.text), fence.line)
        wrapped = isinstance(listed.value, dict) and "services" in listed.value
        _add_services(tree, listed.get("services") if wrapped else listed)
    for item in map(_with_bare_lines_as_items, items):
        span = tree.source.find(item.line, item.text)
        name, target = labelled(item.flat) or (unticked(item.flat), "")
        target = unticked(target)
        details = _bindings(tree, item)
        if "compose" in details:
            composition = details
        elif target and (details or re.fullmatch(r"\S+/\S+", target)):
            composition = _composition(target, details)
        else:
            composition = _decorated(name, [(labelled(sub.flat) or ("", sub.flat))[1] for sub in item.items], span)
        tree.add(("services", name), composition, span)


def _composition(name: str, details: dict[str, Json]) -> dict[str, Json]:
    """Without a `with` to set them apart, all the details are inputs, even one called `take`."""
    return {"compose": name} | (details if "with" in details else {"with": details})


def _with_bare_lines_as_items(item: Item) -> Item:
    """Markdown joins `key: value` lines that are indented but have no bullet to the line above."""
    first, *rest = item.text.split("\n")
    if not rest or not all(labelled(line.strip()) for line in rest):
        return item
    return Item(first, item.line, [*(Item(line.strip(), item.line + n) for n, line in enumerate(rest, 1)), *item.items])


def _add_services(tree: Tree, listed: Located) -> None:
    tree.ensure(("services",), {}, listed.span)
    if isinstance(listed.value, dict) and "compose" not in listed.value:
        for name, composition in listed.entries().items():
            tree.graft(("services", name), composition)
        return
    for entry in listed:
        match entry.value:
            case str(name) | {"name": str(name)} if not isinstance(entry.value, dict) or len(entry.value) == 1:
                tree.add(("services", name), None, entry.span)
            case {"name": str(name), **rest}:
                tree.graft(("services", name), entry.holding(rest))
            case dict(single) if len(single) == 1:
                [(name, under)] = entry.entries().items()
                calls = [call for part in under if isinstance(part.value, dict) for call in part.value.values()]
                tree.add(("services", name), _decorated(name, calls, entry.span), entry.span)
            case _:
                help = "give a service's name, or `name`, `compose` and `with`"
                raise error(Kind.STRUCTURE, "cannot read this service", entry.span, help)


def _bindings(tree: Tree, item: Item) -> dict[str, Json]:
    """Nested bullets as a mapping. A value with bullets of its own is another composition."""
    bindings: dict[str, Json] = {}
    for sub in item.items:
        if not (pair := labelled(sub.flat)) or pair[0] in bindings:
            message = f"`{pair[0]}` is bound twice" if pair else "cannot read this binding"
            raise error(Kind.STRUCTURE, message, tree.source.find(sub.line), "write each once, as `key: value`")
        key, text = pair
        names = split_commas(text)
        if not sub.items:
            ticked = len(names) > 1 and all(name != unticked(name) for name in names)
            bindings[key] = list(map(unticked, names)) if ticked else typed_value(text)
        elif text:
            bindings[key] = _composition(unticked(text), _bindings(tree, sub))
        elif labelled(sub.items[0].flat):
            bindings[key] = _bindings(tree, sub)
        else:
            bindings[key] = [typed_value(entry.flat) for entry in sub.items]
    return bindings


def _decorated(service: str, calls: list[Json], span: Span) -> Json:
    """Later decorators wrap earlier ones. With none, the service is a plain one."""
    inner: Json = service
    for call in calls:
        match = _DECORATOR.fullmatch(unticked(str(call)))
        pairs = [labelled(argument) for argument in split_commas(match[2] or "")] if match else [None]
        if not match or None in pairs:
            help = "write it as `label: composite(key: value, ...)`"
            raise error(Kind.STRUCTURE, f"cannot read the decorator `{call}`", span, help)
        arguments = {key: typed_value(value) for key, value in filter(None, pairs)}
        inner = {"compose": match[1], "with": arguments, "wraps": inner}
    return inner if calls else None


def read_matter(source: Source, matter: Block, faults: Faults) -> Located:
    text = _quote_decorators(matter.text) if "\nservices:" in matter.text else matter.text
    return read_yaml(source, text, matter.line, faults)


def read_front_matter(tree: Tree, matter: Located) -> None:
    if not isinstance(matter.value, dict | None):
        raise error(Kind.STRUCTURE, "expected `key: value` lines", matter.span, "start with `name:` and `kind:`")
    for key, part in matter.entries().items():
        with tree.errors.skipping(compact(part.value)):
            _read_key(tree, key, part)


def _read_key(tree: Tree, key: str, part: Located) -> None:
    if key == "slots" and isinstance(part.value, list):
        _read_slot_list(tree, part)
    elif key == "services" and part.value is not None:
        _add_services(tree, part)
    elif key in ("invariants", "ensures") and isinstance(part.value, list):
        tree.graft((key,), part.holding([_rejoined(item.value) for item in part]))
    elif key not in _DOCUMENTATION:
        tree.graft((key,), part)


def _rejoined(item: object) -> object:
    """A sentence with a colon in it parses as a mapping of one."""
    if isinstance(item, dict) and len(item) == 1:
        [(key, rest)] = item.items()
        if key != "text" and (" " in key or not key.islower()) and isinstance(rest, str):
            return f"{key}: {rest}"
    return item


def _read_slot_list(tree: Tree, slots: Located) -> None:
    tree.put(("slots",), {}, slots.span)
    for slot in slots:
        name = slot if isinstance(slot.value, str) else slot.get("name")
        if not isinstance(name.value, str):
            raise error(Kind.STRUCTURE, "this slot has no `name`", slot.span, "write the slots as a mapping by name")
        tree.add(("slots", name.value), {}, name.span)
        details = {} if slot is name else slot.entries()
        if isinstance(slot.get("contract").value, dict):
            details |= details.pop("contract").entries()
        for key, part in details.items():
            if key != "name":
                tree.graft(("slots", name.value, key), part)
