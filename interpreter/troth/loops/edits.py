"""Changes to the text of a loop or a guard, for mutation. Each keeps every line where it was."""

from collections.abc import Iterable, Iterator

from msgspec import Struct
from tree_sitter import Node

from ..ir.wording import excerpt
from . import syntax as js
from .facts import LoopFacts, loop_facts
from .syntax import Piece

_SHIFTS = {"<": "<=", "<=": "<", ">": ">=", ">=": ">"}


class Edit(Struct, frozen=True):
    """`prelude` goes before the whole loop, on its first line."""

    description: str
    piece: Piece
    replacement: str
    prelude: str = ""

    def applied_to(self, loop: str) -> str:
        code, piece = loop.encode(), self.piece
        lost_lines = "\n" * (piece.text.count("\n") - self.replacement.count("\n"))
        return f"{self.prelude}{code[: piece.start].decode()}{self.replacement}{lost_lines}{code[piece.end :].decode()}"


def local_edits(loop: str) -> list[Edit]:
    """Those that need no knowledge of how the loop runs."""
    facts = loop_facts(loop)
    return [*_dropped_writes(facts), *_negations(facts), *_shifted_bounds(facts), *_predicates(facts.syntax.root)]


def loosening_edits(expression: str) -> Iterator[Edit]:
    """Each makes a test pass more often, or at least at other times."""
    syntax = js.syntax(expression)
    yield from _predicates(syntax.root)
    for node in syntax.all("binary_expression"):
        operator, (left, right) = js.text_of(js.field(node, "operator")), js.parts(node)
        if operator == "&&":
            for side in (side for side in (left, right) if js.text_of(js.field(side, "operator")) != "&&"):
                yield Edit(f"`{_short(side)}` is left out", js.piece(side), "true")
        elif operator in _SHIFTS:
            wider = f"({js.text_of(right)}) {'+' if '<' in operator else '-'} 1"
            yield Edit(f"`{_short(node)}` allows one more", js.piece(right), wider)


def definition_edits(definitions: str, used_by: Iterable[str]) -> Iterator[Edit]:
    """To the predicates in those definitions that some expressions use, directly or not."""
    names = {name for code in used_by for name in js.names_in(js.syntax(code).root)}
    unused = js.parts(js.syntax(definitions).root)
    while used := [
        one for one in unused if any(js.names_in(js.field(part, "name")) & names for part in (one, *js.parts(one)))
    ]:
        unused = [one for one in unused if one not in used]
        for definition in used:
            names |= js.names_in(definition)
            yield from _predicates(definition)


def brief_of(loop: str, call: Piece) -> Piece | None:
    """The first argument of an `rlm` call."""
    return next((js.piece(first) for first in js.arguments(_call_at(loop, call))[:1]), None)


def new_target(loop: str, call: Piece, target: str, description: str) -> Edit:
    """Give a call's `use`, which must be written out, another expression."""
    use = (js.properties(js.arguments(_call_at(loop, call))[2]) or {})["use"]
    return Edit(description, js.piece(use), _as_property("use", use, target))


def _call_at(loop: str, call: Piece) -> Node:
    return next(one.node for one in loop_facts(loop).calls if one.node.byte_range == (call.start, call.end))


def _as_property(key: str, node: Node, value: str) -> str:
    return f"{key}: {value}" if node.type == "shorthand_property_identifier" else value


def _dropped_writes(facts: LoopFacts) -> Iterator[Edit]:
    for field, node in facts.writes:
        if field.startswith("_") or not node.parent:
            continue
        if node.parent.type.endswith("assignment_expression"):
            yield Edit(f"`{field}` is not set", js.piece(node), "__compositeState._dropped")
        elif node.parent.type in ("pair", "object"):
            unset = "undefined" if node.parent.type == "pair" else f"{field}: undefined"
            yield Edit(f"`{field}` is not set", js.piece(node), unset)


def _negations(facts: LoopFacts) -> Iterator[Edit]:
    for test in facts.conditions():
        yield Edit(f"`{_short(test)}` is negated", js.piece(test), f"!({js.text_of(test)})")


def _predicates(code: Node) -> Iterator[Edit]:
    for call in (node for node in js.descendants(code) if node.type == "call_expression"):
        method = js.member(js.field(call, "function"))
        for test in js.arguments(call)[:1] if method and method[1] in js.PREDICATE_METHODS else ():
            assert method
            name, body = f"the `{method[1]}` by `{_short(test)}`", js.field(test, "body")
            if body and body.type != "statement_block":
                yield Edit(f"{name} is negated", js.piece(body), f"!({js.text_of(body)})")
            else:
                negated = f"(item, index, list) => !({js.text_of(test)})(item, index, list)"
                yield Edit(f"{name} is negated", js.piece(test), negated)
            yield Edit(f"{name} passes everything", js.piece(test), "() => true")


def _shifted_bounds(facts: LoopFacts) -> Iterator[Edit]:
    for node in facts.syntax.all("binary_expression"):
        operator = js.field(node, "operator")
        if operator and (shifted := _SHIFTS.get(js.text_of(operator))):
            yield Edit(f"`{_short(node)}` uses `{shifted}`", js.piece(operator), shifted)
    for call in facts.syntax.calls("Array.from"):
        if length := (js.properties(next(iter(js.arguments(call)), None)) or {}).get("length"):
            shorter = _as_property("length", length, f"({js.text_of(length)}) - 1")
            yield Edit(f"`{_short(length)}` is one less", js.piece(length), shorter)


def _short(node: Node) -> str:
    return excerpt(" ".join(js.text_of(node).split()), 50)
