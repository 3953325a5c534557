"""A program's Services, in each of the three ways that they are written, as named compositions."""

import re

from ..ir.codes import Kind
from ..ir.errors import error
from ..ir.located import Located
from ..ir.source import Span
from ..ir.values import Json
from .outline import Fence, Item
from .phrases import labelled, split_commas, typed_value, unticked
from .tree import Tree
from .yaml_reader import read_yaml

_DECORATOR = re.compile(r"([\w./-]+)(?:\((.*)\))?")
_DECORATOR_LINE = re.compile(r"^([ -]*[\w-]+: +)([\w./-]+\(.*\)) *$", re.MULTILINE)
_DECORATED_LINE = re.compile(r"^( *- [\w-]+) *(?=\n +(?:- )?[\w-]+: +[\w./-]+\()", re.MULTILINE)


def quote_decorators(text: str) -> str:
    """`label: name(key: value)` is not YAML until it is quoted."""
    text = _DECORATED_LINE.sub(r"\1:", text)
    return _DECORATOR_LINE.sub(lambda line: "{}'{}'".format(line[1], line[2].replace("'", "''")), text)


def read_services(tree: Tree, items: list[Item], fences: list[Fence]) -> None:
    tree.ensure(("services",), {}, tree.located.span)
    for fence in fences:
        listed = read_yaml(tree.source, quote_decorators(fence.text), fence.line)
        wrapped = isinstance(listed.value, dict) and "services" in listed.value
        add_services(tree, listed.get("services") if wrapped else listed)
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


def add_services(tree: Tree, listed: Located) -> None:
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
