"""The fields that a loop reads from each call's reply, as far as its text shows where that reply goes."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from tree_sitter import Node

from . import syntax as js
from .facts import STATE, LoopFacts, loop_facts
from .proofs.prototypes import STRING_NAMES
from .scopes import SCOPES, scopes
from .syntax import Piece

# In a path, any item of a list.
ITEM = "[]"
_RETURNED = "()"
_DEEPEST = 8
_LITERALS = ("null", "undefined", "true", "false", "number", "string", "object", "array")
# For a list's methods: the parameters of the callback that are items, and those that give an item or the like list.
_ITEM_PARAMETERS = dict.fromkeys((*js.PREDICATE_METHODS, "map", "flatMap", "forEach"), (0,)) | {
    "sort": (0, 1),
    "toSorted": (0, 1),
    "reduce": (1,),
}
_GIVES_ITEM = ("at", "find", "findLast", "pop", "shift")
_GIVES_LIST = ("filter", "slice", "sort", "toSorted", "reverse", "toReversed", "concat")


class FieldRead(NamedTuple):
    """`path` leads from the reply to what holds the field."""

    path: tuple[str, ...]
    name: str
    is_called: bool
    piece: Piece


class ReplyUse(NamedTuple):
    reads: tuple[FieldRead, ...]
    as_text: bool


class _Value(NamedTuple):
    """A part of the reply, inside lists, fields or functions."""

    inside: tuple[str, ...] = ()
    path: tuple[str, ...] = ()

    @property
    def is_reply(self) -> bool:
        return not (self.inside or self.path)

    def wrapped(self, wrapper: str) -> "_Value":
        return self._replace(inside=(wrapper, *self.inside))

    def part(self, key: str) -> "_Value | None":
        """A number, or `ITEM`, is a position."""
        if not self.inside:
            return self._replace(path=(*self.path, ITEM if key.isdigit() else key))
        ends = {key, self.inside[0]}
        fits = len(ends) == 1 or (ITEM in ends and any(end.isdigit() for end in ends))
        return self._replace(inside=self.inside[1:]) if fits else None


@lru_cache(maxsize=256)
def reply_uses(loop: str) -> tuple[ReplyUse, ...]:
    """One for each of the summary's calls."""
    facts = loop_facts(loop)
    variables = _Variables(facts)
    return tuple(_Trail(variables).of(call.node) for call in facts.calls)


class _Variables:
    """Each is known by its scope and its name. A field of the state counts as one."""

    def __init__(self, facts: LoopFacts) -> None:
        syntax = facts.syntax
        self._scopes = scopes(syntax)
        self.mentions: dict[object, list[Node]] = defaultdict(list)
        self.texts: set[object] = set()
        self.sources: dict[object, list[Node]] = defaultdict(list)
        for node in syntax.all("identifier", "shorthand_property_identifier", "member_expression"):
            if key := self.key(node):
                self.mentions[key].append(node)
                if _is_handled_as_text(node):
                    self.texts.add(key)
                if (source := _given_to(node)) and source.type not in _LITERALS:
                    self.sources[key].append(source)

    def key(self, node: Node | None) -> object:
        if access := js.member(node):
            return access[1] if js.text_of(access[0]) in STATE else None
        if node is None or "identifier" not in node.type:
            return None
        return self._scopes.of(node), js.text_of(node)

    def function(self, node: Node) -> Node | None:
        """The function that is written there, or that a name certainly stands for."""
        sources = self.sources.get(self.key(node), [js.unwrapped(node)])
        return sources[0] if len(sources) == 1 and sources[0].type in js.FUNCTIONS else None


def _given_to(name: Node) -> Node | None:
    """What a mention of a variable puts into it."""
    parent = name.parent
    if name in (js.field(parent, "name"), js.field(parent, "left")) and parent:
        if parent.type == "function_declaration":
            return parent
        if parent.type == "variable_declarator" or parent.type.endswith("assignment_expression"):
            return js.field(parent, "value") or js.field(parent, "right")
    pushes = parent and js.member(parent) == (name, "push") and js.is_called(parent)
    return js.field(parent.parent, "arguments") if parent and pushes else None


class _Trail:
    """Promises are seen through. Wherever the reply goes out of sight, nothing more is said of it."""

    def __init__(self, variables: _Variables) -> None:
        self._variables = variables
        self._reads: list[FieldRead] = []
        self._as_text = False
        self._waiting: list[tuple[Node, _Value]] = []
        self._seen: set[tuple[int, _Value]] = set()

    def of(self, call: Node) -> ReplyUse:
        self._follow(call, _Value())
        while self._waiting:
            self._step(*self._waiting.pop())
        return ReplyUse(tuple(sorted(set(self._reads), key=lambda read: read.piece.start)), self._as_text)

    def _follow(self, node: Node | None, value: _Value | None) -> None:
        if node and value and len(value.inside + value.path) < _DEEPEST and (node.id, value) not in self._seen:
            self._seen.add((node.id, value))
            self._waiting.append((node, value))

    def _step(self, node: Node, value: _Value) -> None:
        if not (parent := node.parent):
            return
        self._as_text |= value.is_reply and _is_handled_as_text(node)
        operator = js.text_of(js.field(parent, "operator"))
        match parent.type:
            case "await_expression" | "parenthesized_expression":
                self._follow(parent, value)
            case "ternary_expression" if node != js.field(parent, "condition"):
                self._follow(parent, value if _is_only(js.parts(parent)[1:]) else None)
            case "binary_expression" if operator in ("||", "??") or (operator == "&&" and node == js.parts(parent)[1]):
                self._follow(parent, value)
            case "member_expression" | "subscript_expression" if node == js.field(parent, "object"):
                self._access(parent, value)
            case "variable_declarator" | "assignment_expression" if node == js.parts(parent)[-1] != js.parts(parent)[0]:
                self._bind(js.parts(parent)[0], value, parent)
            case "for_in_statement" if operator == "of" and node == js.field(parent, "right"):
                self._bind(js.field(parent, "left"), value.part(ITEM), node)
            case "array":
                self._follow(parent, value.wrapped(str(js.parts(parent).index(node))))
            case "spread_element" if (
                parent.parent and parent.parent.type == "array" and len(js.parts(parent.parent)) == 1
            ):
                self._follow(parent.parent, value)
            case "object":
                self._follow(parent, value.wrapped(js.text_of(node)))
            case "pair" if node == js.field(parent, "value"):
                self._follow(parent.parent, value.wrapped(js.text_of(js.field(parent, "key")).strip("'\"")))
            case "return_statement" | "arrow_function" if node == js.parts(parent)[-1]:
                self._return(js.around(node, js.FUNCTIONS), value)
            case "call_expression" if value.inside[:1] == (_RETURNED,):
                self._follow(parent, value.part(_RETURNED))
            case "arguments" if parent.parent:
                self._pass(parent.parent, js.parts(parent).index(node), value)

    def _access(self, access: Node, value: _Value) -> None:
        index = js.field(access, "index")
        name = (
            found[1]
            if (found := js.member(access))
            else js.text_of(index)
            if index and index.type == "number"
            else ITEM
        )
        call = access.parent if js.is_called(access) else None
        callback = next(iter(js.arguments(call)), None) if call else None
        if call and name in ("then", "catch", "finally"):
            return self._call(callback, 0, value) if name == "then" else self._follow(call, value)
        if not js.is_assigned(access):
            self._note(name, value, js.field(access, "property") or access, is_called=bool(call))
        if not call:
            return self._follow(access, value.part(name) if found or value.inside or name != ITEM else None)
        for position in _ITEM_PARAMETERS.get(name, ()):
            self._call(callback, position, value.part(ITEM))
        self._follow(call, value.part(ITEM) if name in _GIVES_ITEM else value if name in _GIVES_LIST else None)

    def _note(self, name: str, value: _Value, place: Node, *, is_called: bool = False) -> None:
        if not value.inside and name != ITEM and not name.isdigit():
            self._reads.append(FieldRead(value.path, name, is_called, js.piece(place)))

    def _bind(self, pattern: Node | None, value: _Value | None, source: Node) -> None:
        """`source` is the code that gives it the value."""
        if pattern is None or value is None:
            return
        if pattern.type == "object_pattern":
            for part in (part for part in js.parts(pattern) if part.type != "rest_pattern"):
                key = js.field(part, "key") or js.field(part, "left") or part
                if key.type != "computed_property_name":
                    self._note(name := js.string_value(key) or js.text_of(key), value, key)
                    self._bind(js.field(part, "value") or key, value.part(name), source)
        elif pattern.type == "array_pattern":
            for position, part in _positions(pattern):
                self._bind(part, value.part(str(position)), source)
        elif pattern.type == "assignment_pattern":
            self._bind(js.field(pattern, "left"), value, source)
        elif variable := self._variables.key(pattern):
            self._fill(variable, value, source)

    def _fill(self, key: object, value: _Value, source: Node) -> None:
        """A variable that is given other values too surely holds this one only until the next, in the same block."""
        sources, mentions = self._variables.sources[key], self._variables.mentions[key]
        if len(sources) > 1 or (sources and not source.start_byte <= sources[0].start_byte < source.end_byte):
            self._as_text |= value.is_reply and key in self._variables.texts
            later = sources[bisect_left(sources, source.end_byte, key=_start) :][:1]
            end = min([(js.around(source, SCOPES) or source).end_byte, *map(_start, later)])
            first, last = (bisect_left(mentions, at, key=_start) for at in (source.end_byte, end))
            mentions = [] if value.inside else mentions[first:last]
        for mention in mentions:
            self._follow(mention, value)

    def _return(self, function: Node | None, value: _Value) -> None:
        if function is None:
            return
        returns = (one for one in js.descendants(function) if one.type == "return_statement")
        own = [part for one in returns if js.around(one, js.FUNCTIONS) == function for part in js.parts(one)]
        if not _is_only(own):
            return
        value = value.wrapped(_RETURNED)
        if function.type == "function_declaration":
            self._bind(js.field(function, "name"), value, function)
        else:
            self._follow(function, value)

    def _pass(self, call: Node, position: int, value: _Value) -> None:
        callee = js.field(call, "function")
        name, method = js.text_of(callee), js.member(callee)
        returned = value.part(_RETURNED) if value.inside else None
        if name in ("Promise.all", "Promise.resolve"):
            self._follow(call, value)
        elif name in ("Promise.race", "Promise.any"):
            self._follow(call, value.part(ITEM))
        elif name == "Promise.allSettled" and (item := value.part(ITEM)):
            self._follow(call, item.wrapped("value").wrapped(value.inside[0] if value.inside else ITEM))
        elif returned and method and method[1] in ("map", "from", "then"):
            self._follow(call, returned if method[1] == "then" else returned.wrapped(ITEM))
        elif method and method[1] == "push":
            self._bind(method[0], value.wrapped(ITEM), call)
        else:
            self._call(callee, position, value)

    def _call(self, callee: Node | None, position: int, value: _Value | None) -> None:
        self._as_text |= js.text_of(callee) == "String" and bool(value and value.is_reply)
        if function := callee and self._variables.function(callee):
            for parameter in js.parameters(function)[position : position + 1]:
                self._bind(parameter, value, parameter)


def _start(node: Node) -> int:
    return node.start_byte


def _is_only(choices: list[Node]) -> bool:
    """Code that may get another value may also know which it has."""
    return sum(choice.type not in _LITERALS for choice in choices) <= 1


def _is_handled_as_text(node: Node) -> bool:
    parent = node.parent
    if parent and (access := js.member(parent)):
        return access[1] in STRING_NAMES and js.is_called(parent)
    if parent and parent.type == "arguments":
        return js.text_of(js.field(parent.parent, "function")) == "String"
    return js.text_of(js.field(parent, "operator")) == "typeof"


def _positions(pattern: Node) -> Iterator[tuple[int, Node]]:
    position = 0
    for child in pattern.children:
        position += child.type == ","
        if child.is_named and child.type not in ("comment", "rest_pattern"):
            yield position, child
