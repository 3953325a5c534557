"""Where each call's reply goes within a loop, and the fields that are read from it, as far as the text shows."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from tree_sitter import Node

from . import syntax as js
from .facts import STATE, Call, LoopFacts, loop_facts
from .proofs.prototypes import STRING_NAMES
from .scopes import SCOPES, scopes
from .syntax import Piece

# In a path, any item of a list.
ITEM = "[]"
_RETURNED = "()"
_DEEPEST = 8
_LITERALS = ("null", "undefined", "true", "false", "number", "string")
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
    """`slots` are all that the call may use, if that is plain and its options hold nothing else that shapes a reply.

    `as_text` is where the loop takes the reply for text, and `takes_either` is set if it may know which it has.
    """

    slots: frozenset[str] | None
    reads: tuple[FieldRead, ...]
    as_text: tuple[Piece, ...]
    takes_either: bool
    # Where it is compared with a string, or searched.
    matched: tuple[Piece, ...]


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
    return tuple(_Trail(variables).of(call) for call in facts.calls)


class _Variables:
    """Each is known by its scope and its name. A field of the state counts as one."""

    def __init__(self, facts: LoopFacts) -> None:
        syntax = facts.syntax
        self._scopes = scopes(syntax)
        self.mentions: dict[object, list[Node]] = defaultdict(list)
        self._facts = facts
        assigned = filter(js.is_assigned, syntax.all("member_expression"))
        self.assigned_fields = {js.text_of(js.field(node, "property")) for node in assigned}
        self.sources: dict[object, list[Node]] = defaultdict(list)
        for node in syntax.all("identifier", "shorthand_property_identifier", "member_expression"):
            if key := self.key(node):
                self.mentions[key].append(node)
                if (source := _given_to(node)) and not _is_blank(source):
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

    def slots(self, call: Call) -> frozenset[str] | None:
        options = call.options
        if options is None and (given := js.arguments(call.node)[2:]):
            key = self.key(given[0])
            is_touched = any(js.member(mention.parent) for mention in self.mentions.get(key, ()))
            options = None if is_touched else js.properties(self._only_source(key))
            options = None if options is None or options.keys() & {"schema", "model"} else options
        found = list(self._fields(options["use"], _DEEPEST)) if options and "use" in options else [None]
        return None if None in found or not found else frozenset(filter(None, found))

    def _fields(self, node: Node | None, depth: int) -> Iterator[str | None]:
        """The state's fields that a value is, or is an item of. None stands for anything else."""
        if node is None or not depth:
            yield None
        elif field := self._facts.field_of(node):
            yield field
        elif (access := js.member(node)) and js.text_of(self._only_source(self.key(access[0]))) in STATE:
            yield access[1]
        elif node.type == "subscript_expression" and not js.member(node):
            yield from self._fields(js.field(node, "object"), depth - 1)
        elif node.type in ("array", "ternary_expression"):
            for part in js.parts(node)[node.type != "array" :]:
                yield from self._fields(part, depth - 1)
        else:
            for origin in self._origins(self.key(node)):
                yield from self._fields(origin, depth - 1)

    def _only_source(self, key: object) -> Node | None:
        sources = self.sources.get(key, ())
        return sources[0] if len(sources) == 1 else None

    def _origins(self, key: object) -> Sequence[Node | None]:
        """What a variable is given, or goes through the items of."""
        first = next(iter(self.mentions.get(key, ())), None)
        holder, function = first and first.parent, first and js.around(first, js.FUNCTIONS)
        if not (function and first in js.parameters(function)):
            is_item = js.text_of(js.field(holder, "operator")) == "of" and first == js.field(holder, "left")
            return [js.field(holder, "right")] if is_item else self.sources.get(key) or [None]
        position, outer = js.parameters(function).index(first), function.parent
        if key in self.sources:
            return [None]
        if outer and outer.type == "arguments" and (method := js.member(js.field(outer.parent, "function"))):
            return [method[0] if position in _ITEM_PARAMETERS.get(method[1], ()) else None]
        name = js.field(function, "name") or js.field(outer, "name")
        uses = [mention for mention in self.mentions.get(self.key(name), ()) if mention != name]
        calls = (js.arguments(use.parent) if use.parent and js.is_called(use) else [] for use in uses)
        return [given[position] if position < len(given) else None for given in calls] or [None]


def _given_to(name: Node) -> Node | None:
    """What a mention of a variable puts into it."""
    parent = name.parent
    if name in (js.field(parent, "name"), js.field(parent, "left")) and parent:
        if parent.type == "function_declaration":
            return parent
        if parent.type == "variable_declarator" or parent.type.endswith("assignment_expression"):
            return js.field(parent, "value") or js.field(parent, "right")
    if (
        parent
        and parent.type == "subscript_expression"
        and name == js.field(parent, "object")
        and js.is_assigned(parent)
    ):
        return js.field(parent.parent, "right")
    pushes = parent and js.member(parent) == (name, "push") and js.is_called(parent)
    return js.field(parent.parent, "arguments") if parent and pushes else None


class _Trail:
    """Promises are seen through. Wherever the reply goes out of sight, nothing more is said of it."""

    def __init__(self, variables: _Variables) -> None:
        self._variables = variables
        self._reads: list[FieldRead] = []
        self._as_text: list[Node] = []
        self._matched: list[Node] = []
        self._takes_either = False
        self._waiting: list[tuple[Node, _Value]] = []
        self._seen: set[tuple[int, _Value]] = set()

    def of(self, call: Call) -> ReplyUse:
        self._follow(call.node, _Value())
        while self._waiting:
            self._step(*self._waiting.pop())
        return ReplyUse(
            slots=self._variables.slots(call),
            reads=tuple(sorted(set(self._reads), key=lambda read: read.piece.start)),
            as_text=tuple(map(js.piece, self._as_text)),
            takes_either=self._takes_either,
            matched=tuple(map(js.piece, self._matched)),
        )

    def _follow(self, node: Node | None, value: _Value | None) -> None:
        if node and value and len(value.inside + value.path) < _DEEPEST and (node.id, value) not in self._seen:
            self._seen.add((node.id, value))
            self._waiting.append((node, value))

    def _step(self, node: Node, value: _Value) -> None:
        if not (parent := node.parent):
            return
        if value.is_reply and _is_handled_as_text(node):
            self._as_text.append(node)
            self._takes_either |= js.text_of(js.field(parent, "operator")) == "typeof"
        elif value.is_reply and _is_matched(node):
            self._matched.append(node)
        operator = js.text_of(js.field(parent, "operator"))
        match parent.type:
            case "await_expression" | "parenthesized_expression":
                self._follow(parent, value)
            case "ternary_expression" if node != js.field(parent, "condition"):
                self._follow(parent, value if _is_only(js.parts(parent)[1:]) else None)
            case "binary_expression" if operator in ("||", "??") or (operator == "&&" and node == js.parts(parent)[1]):
                self._follow(parent, value if operator == "&&" or _is_only(js.parts(parent)) else None)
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
            gives_another = name == "catch" and not all(map(_is_blank, _returned(callback)))
            return (
                self._call(callback, 0, value)
                if name == "then"
                else self._follow(call, None if gives_another else value)
            )
        if name not in self._variables.assigned_fields:
            self._note(name, value, js.field(access, "property") or access, is_called=bool(call))
        if not call:
            return self._follow(access, value.part(name) if found or value.inside or name != ITEM else None)
        for position in _ITEM_PARAMETERS.get(name, ()):
            self._call(callback, position, value.part(ITEM))
        if value.inside[:1] in ((), (ITEM,)):  # These would lose a position.
            item = value.part(ITEM)
            pairs = item and item.wrapped("1").wrapped(ITEM) if name == "entries" else None
            self._follow(call, item if name in _GIVES_ITEM else value if name in _GIVES_LIST else pairs)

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
        elif pattern.type == "subscript_expression" and not js.member(pattern):
            self._bind(js.field(pattern, "object"), value.wrapped(ITEM), source)
        elif variable := self._variables.key(pattern):
            self._fill(variable, value, source)

    def _fill(self, key: object, value: _Value, source: Node) -> None:
        """A variable that is given other values too surely holds this one only until the next, in the same block.

        If all are replies, it may hold any of them elsewhere.
        """
        sources, mentions = self._variables.sources[key], self._variables.mentions[key]
        if len(sources) > 1 or (sources and not source.start_byte <= sources[0].start_byte < source.end_byte):
            self._takes_either |= value.is_reply and any(map(_is_handled_as_text, mentions))
            first, last = _sure(mentions, sources, source)
            kept = [] if value.inside else mentions[first:last]
            if 1 < len(sources) <= _DEEPEST and all(map(_is_reply, sources)):
                spans = [_sure(mentions, sources, one) for one in sources]
                kept += (one for at, one in enumerate(mentions) if not any(a <= at < b for a, b in spans))
            mentions = kept
        for mention in mentions:
            self._follow(mention, value)

    def _return(self, function: Node | None, value: _Value) -> None:
        if function is None or not _is_only(_returned(function)):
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
        if callee and js.text_of(callee) == "String" and not js.is_called(callee) and value and value.is_reply:
            self._as_text.append(callee)
        if function := callee and self._variables.function(callee):
            for parameter in js.parameters(function)[position : position + 1]:
                self._bind(parameter, value, parameter)


def _start(node: Node) -> int:
    return node.start_byte


def _is_only(choices: list[Node]) -> bool:
    """Code that may get another value may also know which it has."""
    others = [choice for choice in choices if not _is_blank(choice)]
    return len(others) <= 1 or all(map(_is_reply, others))


def _is_blank(node: Node) -> bool:
    """A literal with no fields."""
    node = js.unwrapped(node)
    return node.type in _LITERALS or (node.type in ("object", "array") and not js.parts(node))


def _is_reply(node: Node) -> bool:
    node = js.unwrapped(node)
    return (
        _is_reply(js.parts(node)[0])
        if node.type == "await_expression"
        else js.text_of(js.field(node, "function")) == "rlm"
    )


def _returned(function: Node | None) -> list[Node]:
    if not (function and (body := js.field(function, "body"))) or body.type != "statement_block":
        return [one] if (one := js.field(function, "body") or function) else []
    returns = (one for one in js.descendants(function) if one.type == "return_statement")
    return [part for one in returns if js.around(one, js.FUNCTIONS) == function for part in js.parts(one)]


def _sure(mentions: list[Node], sources: list[Node], source: Node) -> tuple[int, int]:
    """Which of a variable's mentions follow one of its sources, before any other and in the same block."""
    later = sources[bisect_left(sources, source.end_byte, key=_start) :][:1]
    end = min([(js.around(source, SCOPES) or source).end_byte, *map(_start, later)])
    return bisect_left(mentions, source.end_byte, key=_start), bisect_left(mentions, end, key=_start)


def _is_matched(node: Node) -> bool:
    parent = node.parent
    if parent and parent.type == "arguments" and (method := js.member(js.field(parent.parent, "function"))):
        return method[0].type == "regex"
    is_compared = js.text_of(js.field(parent, "operator")) in ("==", "===", "!=", "!==")
    return is_compared and any(map(js.string_value, js.parts(parent)))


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


def forks(loop: str) -> list[Piece]:
    """Conditions and repetitions that mention a name which a reply flows into."""
    facts = loop_facts(loop)
    syntax = facts.syntax
    flows = [
        (js.field(node, "name"), js.field(node, "value") or js.field(node, "body"))
        for node in syntax.all("variable_declarator", "function_declaration")
    ]
    flows += [
        (js.field(node, "left"), js.field(node, "right"))
        for node in syntax.all("assignment_expression", "for_in_statement")
    ]
    flows += [
        (method[0], js.field(call, "arguments"))
        for call in syntax.all("call_expression")
        if (method := js.member(js.field(call, "function"))) and method[1] in ("push", "add", "set")
    ]
    named = [(js.names_in(target), js.names_in(source)) for target, source in flows]
    tainted = {"rlm"}
    while grown := {name for targets, sources in named if sources & tainted for name in targets} - tainted:
        tainted |= grown
    repetitions = filter(None, (js.field(node, "right") for node in syntax.all("for_in_statement")))
    tests = [test for test in (*facts.conditions(), *repetitions) if js.names_in(test) & tainted - {*STATE}]
    return sorted(map(js.piece, tests), key=lambda piece: piece.row)
