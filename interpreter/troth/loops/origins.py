"""Which of a composite's inputs may end up in an option of its calls. Choosing by an input is not passing it on.

Only plain code is followed. Any other may hold all of the input.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from itertools import takewhile

from tree_sitter import Node

from ..ir.values import Path
from . import syntax as js
from .facts import STATE, loop_facts
from .scopes import scopes

_EVERYTHING: Path = ()
# In a path, any item or field.
_ANY = -1
_DEEPEST = 24
_LITERALS = ("string", "number", "true", "false", "null", "undefined")
_ASSIGNMENTS = ("assignment_expression", "augmented_assignment_expression", "for_in_statement")
_STORES = ("push", "unshift", "splice", "fill", "copyWithin", "assign", "set", "defineProperty", "defineProperties")
_GIVE_ITEMS = ("map", "flatMap", "forEach", *js.PREDICATE_METHODS)


@lru_cache(maxsize=1024)
def inputs_reaching(loop: str, option: str, path: Path) -> frozenset[Path]:
    """For a path within the option's value, the paths in the input. The empty one is all of it."""
    facts, found = loop_facts(loop), set[Path]()
    given = [js.arguments(call.node) for call in facts.calls]
    if facts.mentions["rlm"] > len(given) or any(one.type == "spread_element" for some in given for one in some):
        return frozenset([_EVERYTHING])
    for options in (options for some in given for options in some[2:3]):
        found.update(_tracer(loop).trace(options, (option, *path), _DEEPEST))
    return frozenset(found)


class _Tracer:
    def __init__(self, loop: str) -> None:
        facts = loop_facts(loop)
        syntax = facts.syntax
        self._scopes = scopes(syntax)
        self._has_var = bool(syntax.all("variable_declaration"))
        # A loop that opens by taking its inputs apart reads them before anything can have changed the state.
        opening = [part for statement in js.parts(syntax.root)[:1] for part in js.parts(statement)[:1]]
        self._untouched = [js.field(declarator, "value") for declarator in opening]
        self._written = {access.field for access in facts.writes}
        self._mentions: dict[object, list[Node]] = defaultdict(list)
        for node in syntax.all("identifier", "shorthand_property_identifier_pattern"):
            self._mentions[self._key(node)].append(node)
        self._changed: set[object] = set()
        self._assigned: dict[object, list[Node]] = defaultdict(list)
        # Whether an object may have been changed under another name.
        self._alters_objects = False
        for node in syntax.all(*_ASSIGNMENTS):
            left, right = js.field(node, "left"), js.field(node, "right")
            if left and right and left.type == "identifier" and node.type == "assignment_expression":
                self._assigned[self._key(left)].append(right)
            elif left and not js.field(node, "kind"):
                self._note_assignment(left)
        for call in syntax.all("call_expression"):
            if (method := js.member(js.field(call, "function"))) and method[1] in _STORES:
                self._note_store(method[0])

    def _note_assignment(self, left: Node) -> None:
        if "expression" not in left.type:
            self._changed.update(map(self._key, js.descendants(left)))
        for access in js.descendants(left):
            if (owner := js.field(access, "object")) and not (js.member(access) and js.text_of(owner) in STATE):
                self._note_store(owner)

    def _note_store(self, receiver: Node) -> None:
        """A list or an object that the loop has just made is the only thing that is changed."""
        value: Node | None = receiver
        if receiver.type == "identifier":
            self._changed.add(self._key(receiver))
            declarator = self._mentions[self._key(receiver)][0].parent
            is_constant = declarator and js.text_of(js.field(declarator.parent, "kind")) == "const"
            is_whole = js.text_of(js.field(declarator, "name")) == js.text_of(receiver)
            value = js.field(declarator, "value") if is_constant and is_whole else None
        is_new = value and (value.type in ("array", "object") or _maker_of(value) in ("Array", "Map", "Set"))
        self._alters_objects |= not is_new

    def _key(self, name: Node) -> object:
        return self._scopes.of(name), js.text_of(name)

    def trace(self, node: Node | None, path: Path, depth: int) -> set[Path]:
        """Where the part of a value at a path comes from."""
        found = set[Path]()
        for step in self._steps(js.unwrapped(node), path) if node and depth else [None]:
            if step is None or _EVERYTHING in found:
                return {_EVERYTHING}
            source, within = step
            if js.text_of(source) not in STATE:
                found |= self.trace(source, within, depth - 1)
            elif within and within[0] not in self._written and (source in self._untouched or not self._alters_objects):
                found.add(tuple(takewhile(lambda key: key != _ANY, within)))
            else:
                return {_EVERYTHING}
        return found

    def _steps(self, node: Node, path: Path) -> Iterator[tuple[Node, Path] | None]:
        """One step back. None is a step that cannot be followed."""
        parts = js.parts(node)
        match node.type:
            case kind if kind in _LITERALS:
                return
            case "identifier" | "shorthand_property_identifier":
                yield from [None] if path and self._alters_objects else self._sources(node, path)
            case "member_expression" | "subscript_expression":
                yield parts[0], (access[1] if (access := js.member(node)) else _ANY, *path)
            case "ternary_expression":
                yield from ((part, path) for part in parts[1:])
            case "binary_expression" if js.text_of(js.field(node, "operator")) in ("??", "||", "&&"):
                yield from ((part, path) for part in parts)
            case "template_string" if not self._alters_objects:
                yield from ((js.parts(part)[0], ()) for part in parts if part.type == "template_substitution")
            case "array":
                yield from (None if part.type == "spread_element" else (part, path[1:]) for part in parts)
            case "object":
                yield from (step for part in parts for step in _in_property(part, path))
            case "call_expression":
                yield from _in_call(node, path)
            case _:
                yield None

    def _sources(self, name: Node, path: Path) -> list[tuple[Node, Path] | None]:
        if js.text_of(name) in STATE:
            return [(name, path)]
        key = self._key(name)
        first = next(filter(None, map(_gives, self._mentions[key])), None)
        if first is None or self._has_var or key in self._changed or self._scopes.of(name) is None:
            return [None]
        return [(first[0], (*first[1], *path)), *((value, path) for value in self._assigned[key])]


def _maker_of(value: Node) -> str:
    return js.text_of(js.field(value, "function") or js.field(value, "constructor"))


def _gives(name: Node) -> tuple[Node, Path] | None:
    """For the mention that declares a variable: the value that it is a part of, and which part."""
    holder = name.parent
    if holder is None:
        return None
    if holder.type == "object_pattern" or (holder.type == "pair_pattern" and name == js.field(holder, "value")):
        key = js.field(holder, "key") or name
        pattern = holder if key == name else holder.parent
        outer = _gives(pattern) if pattern and "identifier" in key.type else None
        return outer and (outer[0], (*outer[1], js.text_of(key)))
    if holder.type == "variable_declarator" and name == js.field(holder, "name"):
        return (value, ()) if (value := js.field(holder, "value")) else None
    if js.text_of(js.field(holder, "operator")) == "of" and name == js.field(holder, "left"):
        return (items, (_ANY,)) if (items := js.field(holder, "right")) else None
    function = js.around(name, js.FUNCTIONS)
    if function and js.parameters(function)[:1] == [name] and function.parent and function.parent.type == "arguments":
        method = js.member(js.field(function.parent.parent, "function"))
        return (method[0], (_ANY,)) if method and method[1] in _GIVE_ITEMS else None
    return None


def _in_property(part: Node, path: Path) -> Iterator[tuple[Node, Path] | None]:
    key = js.field(part, "key") or part
    if part.type == "spread_element":
        yield js.parts(part)[0], path
    elif key.type in ("computed_property_name", "method_definition"):
        yield None
    elif not path or path[0] in (_ANY, js.string_value(key) or js.text_of(key)):
        yield js.field(part, "value") or part, path[1:]


def _in_call(call: Node, path: Path) -> Iterator[tuple[Node, Path] | None]:
    method, given = js.member(js.field(call, "function")), js.arguments(call)
    body = js.field(given[0], "body") if given and given[0].type == "arrow_function" else None
    if method and method[1] in ("filter", "slice"):
        yield method[0], (_ANY, *path[1:])
    elif method and body and method[1] in ("map", "flatMap"):
        yield from [(body, path[1:])] if method[1] == "map" else [(body, path[1:]), (body, path)]
    elif method and given and method[1] == "fill" and js.text_of(js.field(method[0], "function")) == "Array":
        yield given[0], path[1:]
    else:
        yield None


_tracer = lru_cache(maxsize=256)(_Tracer)
