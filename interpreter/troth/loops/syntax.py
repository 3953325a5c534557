"""JavaScript syntax trees."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, lru_cache

import tree_sitter_javascript
from msgspec import Struct
from tree_sitter import Language, Node, Parser

from ..ir.source import Code, Span

FUNCTIONS = ("arrow_function", "function_expression", "function_declaration", "method_definition")
PREDICATE_METHODS = ("filter", "some", "every", "find", "findIndex", "findLast", "findLastIndex")
_ESCAPE = re.compile(
    r"(?s)\\(?:x(?P<two>[\da-fA-F]{2})|u(?P<four>[\da-fA-F]{4})|u\{(?P<any>[\da-fA-F]+)\}"
    r"|(?P<octal>[0-3][0-7]{0,2}|[4-7][0-7]?)|(?P<other>.))",
    re.ASCII,
)
_ESCAPED = dict(zip("bfnrtv", "\b\f\n\r\t\v", strict=True)) | dict.fromkeys("\n\u2028\u2029", "")


class Piece(Struct, frozen=True):
    """A stretch of code. `row` and `byte` say where it begins, and `start` and `end` are its UTF-8 offsets."""

    text: str
    row: int
    byte: int
    start: int
    end: int

    def span(self, code: Code) -> Span:
        return code.at(self.row, self.byte, len(self.text.partition("\n")[0]))


@cache
def _language() -> Language:
    return Language(tree_sitter_javascript.language())


class Syntax:
    """A parsed piece of code, with its nodes indexed by type."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.root = Parser(_language()).parse(text.encode(errors="replace")).root_node
        self._by_type: dict[str, list[Node]] = defaultdict(list)
        for node in descendants(self.root):
            self._by_type[node.type].append(node)

    def all(self, *types: str) -> list[Node]:
        return sorted((node for type_ in types for node in self._by_type.get(type_, ())), key=lambda n: n.start_byte)

    def calls(self, name: str) -> list[Node]:
        return [call for call in self.all("call_expression") if text_of(field(call, "function")) == name]


syntax = lru_cache(maxsize=256)(Syntax)


def descendants(node: Node) -> Iterator[Node]:
    stack = [node]
    while stack:
        yield (node := stack.pop())
        stack.extend(reversed(node.named_children))


def field(node: Node | None, name: str) -> Node | None:
    return node.child_by_field_name(name) if node else None


def text_of(node: Node | None) -> str:
    return node.text.decode(errors="replace") if node and node.text else ""


def parts(node: Node | None) -> list[Node]:
    return [child for child in node.named_children if child.type != "comment"] if node else []


def arguments(call: Node) -> list[Node]:
    return parts(field(call, "arguments"))


def parameters(function: Node) -> list[Node]:
    return [only] if (only := field(function, "parameter")) else parts(field(function, "parameters"))


def around(node: Node, types: tuple[str, ...]) -> Node | None:
    """The nearest node of these types that holds it."""
    outer = node.parent
    while outer and outer.type not in types:
        outer = outer.parent
    return outer


def unwrapped(node: Node) -> Node:
    while node.type in ("parenthesized_expression", "expression_statement", "program") and parts(node):
        node = parts(node)[0]
    return node


def string_value(node: Node | None) -> str | None:
    """The value of a string literal, or of a template with nothing substituted."""
    if not node or node.type not in ("string", "template_string"):
        return None
    if any(child.type == "template_substitution" for child in node.named_children):
        return None
    text = _ESCAPE.sub(_unescaped, re.sub("\r\n?", "\n", text_of(node)[1:-1]))
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")


def _unescaped(escape: re.Match[str]) -> str:
    if digits := escape["two"] or escape["four"] or escape["any"]:
        return chr(min(int(digits, 16), 0x10FFFF))
    return chr(int(escape["octal"], 8)) if escape["octal"] else _ESCAPED.get(escape["other"], escape["other"])


def member(node: Node | None) -> tuple[Node, str] | None:
    """The object and name of `object.name` or `object["name"]`."""
    owner = field(node, "object")
    if not node or not owner:
        return None
    name = text_of(field(node, "property")) or string_value(field(node, "index"))
    return (owner, name) if name else None


def properties(node: Node | None) -> dict[str, Node] | None:
    """An object literal's values by key; None unless it is one and every key is written out."""
    if not node or node.type != "object":
        return None
    found = {}
    for part in parts(node):
        key, value = field(part, "key"), field(part, "value")
        if part.type == "shorthand_property_identifier":
            found[text_of(part)] = part
        elif key and value and key.type != "computed_property_name":
            found[string_value(key) or text_of(key)] = value
        else:
            return None
    return found


def tests_governing(node: Node) -> Iterator[tuple[Node, bool]]:
    """The conditions around a node and of the `if`s before it, and whether it is in the `else` of each."""
    while parent := node.parent:
        if test := field(parent, "left" if parent.type == "binary_expression" else "condition"):
            yield unwrapped(test), node == field(parent, "alternative")
        earlier = (field(one, "condition") for one in parts(parent) if one.end_byte <= node.start_byte)
        yield from ((unwrapped(test), False) for test in earlier if test)
        node = parent


def is_called(node: Node) -> bool:
    return field(node.parent, "function") == node


def is_assigned(node: Node) -> bool:
    return bool(node.parent and node.parent.type == "assignment_expression" and field(node.parent, "left") == node)


def awaits(node: Node) -> bool:
    """Whether it holds an `await` that is not in a function of its own."""
    inner = (part for part in node.named_children if part.type not in FUNCTIONS)
    return node.type == "await_expression" or node.text == b"await" or any(map(awaits, inner))


def piece(node: Node) -> Piece:
    return Piece(text_of(node), node.start_point[0], node.start_point[1], node.start_byte, node.end_byte)


def names_in(node: Node | None) -> set[str]:
    """The variables that a piece of code reads or binds."""
    kinds = ("identifier", "shorthand_property_identifier", "shorthand_property_identifier_pattern")
    return {text_of(part) for part in descendants(node) if part.type in kinds} if node else set()
