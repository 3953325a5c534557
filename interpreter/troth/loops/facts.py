"""A loop's calls and its uses of the state, as nodes of its syntax tree."""

import json
from collections import Counter
from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple

from msgspec import Struct
from tree_sitter import Node

from ..ir.values import Json
from . import syntax as js

STATE = ("__compositeState", "__controlState")
_NAMES = ("identifier", "shorthand_property_identifier")
_DEEPEST_LITERAL = 8
_BINDERS = {
    "variable_declarator": "name",
    "assignment_expression": "left",
    "augmented_assignment_expression": "left",
    "for_in_statement": "left",
    "arrow_function": "parameter",
    "catch_clause": "parameter",
    "function_declaration": "name",
}


class Call(Struct, frozen=True):
    """One `rlm(...)`. `options` is None when they are not written out in the call."""

    node: Node
    brief: Node | None
    records: Node | None
    options: dict[str, Node] | None


class Access(NamedTuple):
    field: str
    node: Node


class LoopFacts:
    def __init__(self, text: str) -> None:
        self.syntax = js.syntax(text)
        self.reads: list[Access] = []
        self.writes: list[Access] = []
        # The state was passed somewhere or indexed by a computed name, so `reads` and `writes` are partial.
        self.state_escapes = False
        self.calls = [self._call(node) for node in self.syntax.calls("rlm")]
        self._variables: dict[str, str] = {}
        self.mentions = Counter[str]()
        for node in self.syntax.all(*_NAMES):
            name = js.text_of(node)
            self.mentions[name] += 1
            if name in STATE:
                self._use_of_state(node)
        self.bound = self._times_bound()
        self._variables = {name: field for name, field in self._variables.items() if self.bound[name] == 1}
        named = ((js.text_of(js.field(one, "name")), one) for one in self.syntax.all("variable_declarator"))
        self._constants = {name: js.field(one, "value") for name, one in named if self.bound[name] == 1}

    def json_of(self, node: Node | None, depth: int = 0) -> Json:
        """The value of a literal, or of a constant that nothing else touches. Raises ValueError for any other code."""
        text = js.text_of(node)
        if node is None or depth > _DEEPEST_LITERAL:
            raise ValueError(text)
        if node.type in _NAMES and text in self._constants and text not in self._reached_into:
            return self.json_of(self._constants[text], depth + 1)
        if node.type == "array":
            return [self.json_of(item, depth + 1) for item in js.parts(node)]
        if (written := js.properties(node)) is not None:
            return {key: self.json_of(value, depth + 1) for key, value in written.items()}
        string = js.string_value(node)
        return json.loads(text) if string is None else string

    @cached_property
    def _reached_into(self) -> set[str]:
        """The names that may have been changed since they were declared."""
        holders = ("member_expression", "subscript_expression", "arguments")
        return {js.text_of(part) for node in self.syntax.all(*holders) for part in js.parts(node)[:1]}

    def field_of(self, node: Node | None) -> str | None:
        """The state field that an expression certainly stands for."""
        if node and node.type in _NAMES:
            return self._variables.get(js.text_of(node))
        access = js.member(node)
        return access[1] if access and js.text_of(access[0]) in STATE else None

    def list_of(self, node: Node | None) -> str | None:
        """The state field that an expression such as `stages[i]` is an item of."""
        return self.field_of(js.field(node, "object")) if node and node.type == "subscript_expression" else None

    def option_keys(self, call: Call) -> list[Node]:
        """Those that can be seen in the call, or in a constant that it passes or spreads."""
        given = js.arguments(call.node)
        spread = any(argument.type == "spread_element" for argument in given)
        return [] if spread or len(given) < 3 else list(self._keys(given[2], set()))

    def _keys(self, node: Node | None, followed: set[str]) -> Iterator[Node]:
        if (name := js.text_of(node)) in self._constants and name not in followed:
            yield from self._keys(self._constants[name], {*followed, name})
        for part in js.parts(node) if node and node.type == "object" else ():
            key = js.field(part, "key") or part
            if part.type == "spread_element":
                yield from self._keys(js.parts(part)[0], followed)
            elif key.type in ("property_identifier", "shorthand_property_identifier", "string"):
                yield key

    def altered_fields(self) -> frozenset[str]:
        targets = (js.field(node, "left") for node in self.syntax.all("assignment_expression"))
        return frozenset(
            filter(None, (self.field_of(part) for node in targets for part in (node, js.field(node, "object"))))
        )

    def conditions(self) -> list[Node]:
        """What each branch and each repetition tests."""
        nodes = self.syntax.all(
            "if_statement", "while_statement", "do_statement", "for_statement", "ternary_expression"
        )
        tests = (js.field(node, "condition") for node in nodes)
        return [js.unwrapped(test) for test in tests if test and test.type != "empty_statement"]

    def used_fields(self) -> frozenset[str]:
        idle = Counter(field for name, field in self._variables.items() if not self.mentions[name])
        return frozenset(Counter(access.field for access in self.reads) - idle)

    @staticmethod
    def _call(node: Node) -> Call:
        given = js.arguments(node)
        if any(argument.type == "spread_element" for argument in given):
            return Call(node, given[0], given[0], None)
        brief, records, options = (*given, None, None, None)[:3]
        brief, records = (None if js.text_of(part) in ("null", "undefined") else part for part in (brief, records))
        return Call(node, brief, records, js.properties(options) if options else {})

    def _use_of_state(self, node: Node) -> None:
        parent = node.parent
        access, pattern = js.member(parent), js.field(parent, "name")
        if parent and access and access[0] == node:
            outer = parent.parent
            assigned = bool(
                outer and outer.type.endswith("assignment_expression") and js.field(outer, "left") == parent
            )
            (self.writes if assigned else self.reads).append(Access(access[1], parent))
            if outer and outer.type in ("array_pattern", "pair_pattern", "assignment_pattern", "update_expression"):
                self.writes.append(Access(access[1], parent))
            if outer and outer.type == "variable_declarator":
                self._variables[js.text_of(js.field(outer, "name"))] = access[1]
        elif pattern and pattern.type == "object_pattern":
            for part in js.parts(pattern):
                self._destructured(part)
        elif parent and (written := self._object_assign(node, parent)) is not None:
            self.writes += [Access(name, value) for name, value in written.items()]
        else:
            self.state_escapes = True

    def _destructured(self, part: Node) -> None:
        key = js.field(part, "key") or js.field(part, "left") or part
        if key.type in ("rest_pattern", "computed_property_name"):
            self.state_escapes = True
            return
        name = js.string_value(key) or js.text_of(key)
        self.reads.append(Access(name, key))
        if part.type != "object_assignment_pattern":  # With a fallback, the variable may not be the field.
            self._variables[js.text_of(js.field(part, "value") or key)] = name

    @staticmethod
    def _object_assign(node: Node, parent: Node) -> dict[str, Node] | None:
        given = js.parts(parent)
        assigns = js.text_of(js.field(parent.parent, "function")) == "Object.assign"
        return js.properties(given[1]) if assigns and len(given) == 2 and given[0] == node else None

    def _times_bound(self) -> Counter[str]:
        """A name bound more than once may be shadowed or reassigned."""
        targets = [js.field(node, _BINDERS[node.type]) for node in self.syntax.all(*_BINDERS)]
        patterns = [node for node in targets if node and not js.field(node, "object")]
        return Counter(
            js.text_of(node)
            for pattern in [*patterns, *self.syntax.all("formal_parameters")]
            for node in js.descendants(pattern)
            if node.type in ("identifier", "shorthand_property_identifier_pattern")
        )


loop_facts = lru_cache(maxsize=256)(LoopFacts)
