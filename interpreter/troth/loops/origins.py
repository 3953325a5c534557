"""Which of a composite's inputs may end up in an option of its calls. Choosing by an input is not passing it on."""

from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache

from tree_sitter import Node

from ..ir.values import Path
from . import syntax as js
from .facts import STATE, LoopFacts, loop_facts
from .scopes import scopes

_EVERYTHING: Path = ()
_STORES = ("push", "unshift", "add", "set", "splice", "fill")
_CHOOSERS = {"ternary_expression": "condition", "subscript_expression": "index"}


def inputs_reaching(loop: str, option: str, path: Path) -> set[Path]:
    """For a path within the option's value, the paths in the input. The empty one is all of it."""
    facts = loop_facts(loop)
    if facts.mentions["rlm"] > len(facts.calls) or any(call.options is None for call in facts.calls):
        return {_EVERYTHING}
    given = (call.options[option] for call in facts.calls if call.options and option in call.options)
    return {found for node in given for found in _reaching(loop, node, path)}


def _reaching(loop: str, node: Node, path: Path) -> Iterator[Path]:
    facts = loop_facts(loop)
    if path and node.type == "object":
        for part in js.parts(node):
            key = js.field(part, "key") or part
            if part.type == "spread_element":
                yield from _reaching(loop, js.parts(part)[0], path)
            elif key.type == "computed_property_name" or (js.string_value(key) or js.text_of(key)) == path[0]:
                yield from _reaching(loop, js.field(part, "value") or part, path[1:])
    elif (field := facts.field_of(node)) and f".{field}" not in _flows(loop):
        yield (field, *path)
    else:
        names, seen = list(_names(facts, node)), set()
        while names:
            if (name := names.pop()) not in seen:
                seen.add(name)
                names += _flows(loop).get(name, ())
        yield from ((name[1:],) if name[0] == "." else _EVERYTHING for name in seen if name[0] == "." or name in STATE)


@lru_cache(maxsize=256)
def _flows(loop: str) -> dict[str, set[str]]:
    """For each variable or `.field` of the state, the names that go into it."""
    facts, flows = loop_facts(loop), defaultdict[str, set[str]](set)
    for target, source in _stores(facts.syntax):
        is_declared = target.parent and target.parent.type == "variable_declarator"
        for name in _names(facts, target):
            if not (is_declared and name[0] == "."):
                flows[name].update(_names(facts, source))
    return flows


def _stores(syntax: js.Syntax) -> Iterator[tuple[Node, Node]]:
    """Each place that is given something, with the code that gives it."""
    functions = defaultdict[str, list[Node]](list)
    for function in syntax.all(*js.FUNCTIONS):
        functions[js.text_of(js.field(function, "name") or js.field(function.parent, "name"))].append(function)
    for node in syntax.all("variable_declarator", "function_declaration"):
        if (name := js.field(node, "name")) and (value := js.field(node, "value") or js.field(node, "body")):
            yield name, value
    for node in syntax.all("assignment_expression", "augmented_assignment_expression", "for_in_statement"):
        if (left := js.field(node, "left")) and (right := js.field(node, "right")):
            yield left, right
    for call in syntax.all("call_expression"):
        callee, given = js.field(call, "function"), js.arguments(call)
        method = js.member(callee)
        if method and (method[1] in _STORES or js.text_of(callee) == "Object.assign"):
            yield from ((method[0] if method[1] in _STORES else given[0], one) for one in given)
        for function in functions.get(js.text_of(callee), ()):
            yield from zip(js.parameters(function), given, strict=False)
        others = [one for one in (callee, *given) if one and one.type not in js.FUNCTIONS]
        for one in given:
            for function in [one] if one.type in js.FUNCTIONS else functions.get(js.text_of(one), ()):
                yield from ((parameter, other) for parameter in js.parameters(function) for other in others)


def _names(facts: LoopFacts, root: Node) -> Iterator[str]:
    stack = [root]
    while stack:
        node = stack.pop()
        if field := facts.field_of(node):
            yield f".{field}"
        elif "identifier" in node.type and node.type != "property_identifier":
            scope = None if facts.has_var else scopes(facts.syntax).of(node)
            yield f"{js.text_of(node)} {scope}" if scope else js.text_of(node)
        else:
            chooser = js.field(node, _CHOOSERS[node.type]) if node.type in _CHOOSERS else None
            stack += (part for part in js.parts(node) if part != chooser)
