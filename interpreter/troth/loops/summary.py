"""What can be known about a loop from its text. Where aliasing hides an answer, it is left unknown."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache

from msgspec import Struct
from tree_sitter import Node

from ..ir.nodes import Composite
from ..ir.values import Json
from . import syntax as js
from .facts import Call, LoopFacts, loop_facts
from .syntax import Piece


class Value(Struct, frozen=True):
    """An expression, with whatever it certainly is.

    That may be a string `literal`, a `field` of the state, an item of such a field, an object with these `keys`,
    or a `free_name` that the loop never binds.
    """

    piece: Piece
    literal: str | None
    field: str | None
    item_of: str | None
    keys: frozenset[str] | None
    free_name: str | None
    # Those of a list that is written out.
    items: tuple["Value", ...]
    # Its value, if it is an object that is written out in full.
    json: Json = None

    @property
    def source_field(self) -> str | None:
        return self.field or self.item_of


class Guard(Struct, frozen=True):
    """A condition around a call, or of an `if` before it. `field` is set if the condition is just that field."""

    field: str | None
    mentions: frozenset[str]
    in_else: bool


class CallSite(Struct, frozen=True):
    """One `rlm(...)`. `options` is None when they are not written out. Only a call with no target has `guards`."""

    piece: Piece
    has_brief: bool
    has_records: bool
    options: Mapping[str, Value] | None
    guards: tuple[Guard, ...]
    # The names of options, as far as they can be seen; and an object that stands where the records should.
    option_keys: tuple[Piece, ...]
    misplaced_options: Piece | None

    def option(self, name: str) -> Value | None:
        return (self.options or {}).get(name)

    @property
    def takes_default_seat(self) -> bool:
        return self.options is not None and not self.options.keys() & {"use", "model"}


class Access(Struct, frozen=True):
    field: str
    piece: Piece


class Comparison(Struct, frozen=True):
    """A `===` or `!==` between a field of the state and anything but null or undefined."""

    piece: Piece
    sides: tuple[Value, ...]


class Summary(Struct, frozen=True, kw_only=True):
    """If the state `escapes`, by being passed somewhere or indexed by a computed name, its accesses are partial."""

    calls: tuple[CallSite, ...]
    rlm_escapes: bool
    reads: tuple[Access, ...]
    writes: tuple[Access, ...]
    state_escapes: bool
    # Fields that are read for more than a variable which nothing mentions.
    used: frozenset[str]
    # Fields that the loop visibly assigns to, whole or in part.
    altered: frozenset[str]
    comparisons: tuple[Comparison, ...]
    # The first argument of each `render`.
    rendered: tuple[Value, ...]
    # Fields that it passes to `Array.isArray`.
    tested_for_list: frozenset[str]
    strings: frozenset[str]
    # All the text in its strings and templates.
    prose: tuple[str, ...]
    words: frozenset[str]

    @property
    def options_in_sight(self) -> bool:
        """Whether `rlm` is only ever called by its name, with its options written out."""
        return not self.rlm_escapes and all(call.options is not None for call in self.calls)

    def options(self, name: str) -> list[Value]:
        """One option, from each call that gives it."""
        return [value for call in self.calls if (value := call.option(name))]

    def state_fields(self, composite: Composite) -> set[str]:
        """The fields that are declared, or that the loop visibly assigns."""
        return {*composite.config, *composite.slots, "task_brief", *(access.field for access in self.writes)}

    def call_groups(self, composite: Composite) -> set[str]:
        """The names under which calls are recorded: slots, components named by a literal, and `default`."""
        return {*composite.slots, "default", *(use.literal for use in self.options("use") if use.literal)}

    def lane_names(self) -> set[str] | None:
        """Every lane that calls name; None unless all are written out."""
        named = [lane.literal for lane in self.options("lane")]
        return set(filter(None, named)) if self.options_in_sight and None not in named else None


@lru_cache(maxsize=256)
def summarise(loop: str) -> Summary:
    facts = loop_facts(loop)
    renders = () if facts.bound["render"] else facts.syntax.calls("render")
    return Summary(
        calls=tuple(_call_site(facts, call) for call in facts.calls),
        rlm_escapes=facts.mentions["rlm"] > len(facts.calls),
        reads=tuple(Access(field, js.piece(node)) for field, node in facts.reads),
        writes=tuple(Access(field, js.piece(node)) for field, node in facts.writes),
        state_escapes=facts.state_escapes,
        used=facts.used_fields(),
        altered=facts.altered_fields(),
        comparisons=tuple(_comparisons(facts)),
        rendered=tuple(_value(facts, first) for call in renders for first in js.arguments(call)[:1]),
        tested_for_list=frozenset(
            facts.field_of(first) or js.text_of(first)
            for call in facts.syntax.calls("Array.isArray")
            for first in js.arguments(call)[:1]
        ),
        strings=frozenset(filter(None, map(js.string_value, facts.syntax.all("string", "template_string")))),
        prose=tuple(map(js.text_of, facts.syntax.all("string_fragment"))),
        words=frozenset(re.findall(r"\w+", loop)),
    )


def _value(facts: LoopFacts, node: Node) -> Value:
    piece, written, literal = js.piece(node), js.properties(node), None
    with suppress(ValueError):
        literal = facts.json_of(node)
    return Value(
        piece=piece,
        literal=js.string_value(node),
        field=facts.field_of(node),
        item_of=facts.list_of(node),
        keys=None if written is None else frozenset(written),
        free_name=piece.text if node.type == "identifier" and not facts.bound[piece.text] else None,
        items=tuple(_value(facts, item) for item in js.parts(node)) if node.type == "array" else (),
        json=literal if isinstance(literal, dict) else None,
    )


def _call_site(facts: LoopFacts, call: Call) -> CallSite:
    options = None if call.options is None else {name: _value(facts, node) for name, node in call.options.items()}
    targeted = options is None or options.keys() & {"use", "model"}
    guards = tuple(
        Guard(facts.field_of(test), frozenset(filter(None, map(facts.field_of, js.descendants(test)))), in_else)
        for test, in_else in (() if targeted else js.tests_governing(call.node))
    )
    return CallSite(
        piece=js.piece(call.node),
        has_brief=call.brief is not None,
        has_records=call.records is not None,
        options=options,
        guards=guards,
        option_keys=tuple(map(js.piece, facts.option_keys(call))),
        misplaced_options=js.piece(call.records) if call.records and call.records.type == "object" else None,
    )


def _comparisons(facts: LoopFacts) -> Iterator[Comparison]:
    for node in facts.syntax.all("binary_expression"):
        sides = js.parts(node)
        if (
            js.text_of(js.field(node, "operator")) in ("===", "!==")
            and any(facts.field_of(side) or facts.list_of(side) for side in sides)
            and not any(side.type in ("undefined", "null") for side in sides)
        ):
            yield Comparison(js.piece(node), tuple(_value(facts, side) for side in sides))
