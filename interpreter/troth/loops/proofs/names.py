"""Which variable a name means, while a loop is being lowered."""

from collections.abc import Iterator
from contextlib import contextmanager

from msgspec import Struct, field
from tree_sitter import Node as Syntax

from .. import syntax as js
from .core import Exit, Scope, Unknown, Variable

_NAMES = ("identifier", "shorthand_property_identifier_pattern")
_INNER = {"pair_pattern": "value", "assignment_pattern": "left", "object_assignment_pattern": "left"}


class Enclosing(Struct):
    """The function that is being lowered. `exits` are keyed like `break` or `continue outer`."""

    is_async: bool
    name: str
    scopes: list[Scope] = field(default_factory=lambda: [Scope()])
    returns: Exit = field(default_factory=Exit)
    exits: dict[str, Exit] = {}
    captures: set[Variable] = set()
    guarded: bool = False
    again: Exit | None = None


class Names:
    def __init__(self) -> None:
        self._blocks: list[tuple[dict[str, Variable], int]] = []
        self._functions: list[Enclosing] = []

    @property
    def function(self) -> Enclosing:
        return self._functions[-1]

    @contextmanager
    def within_function(self, is_async: bool, name: str) -> Iterator[Enclosing]:
        self._functions.append(Enclosing(is_async, name))
        with self.within_block():
            yield self.function
        self._functions.pop()

    @contextmanager
    def within_block(self) -> Iterator[None]:
        self._blocks.append(({}, len(self._functions)))
        yield
        self._blocks.pop()

    @contextmanager
    def within_turn(self) -> Iterator[Scope]:
        self.function.scopes.append(scope := Scope())
        with self.within_block():
            yield scope
        self.function.scopes.pop()

    @contextmanager
    def leaving_by(self, exits: dict[str, Exit]) -> Iterator[None]:
        function, outer = self.function, self.function.exits
        function.exits = outer | exits
        yield
        function.exits = outer

    def declare(self, name: str, *, constant: bool = False) -> Variable:
        """A name that is declared twice in one block, as `var` allows, is one variable that changes."""
        block, scope = self._blocks[-1][0], self.function.scopes[-1]
        if name in block:
            block[name].reassigned = True
        else:
            block[name] = Variable(name, scope, constant)
            scope.variables.append(block[name])
        return block[name]

    def resolve(self, name: str) -> Variable | None:
        for block, depth in reversed(self._blocks):
            if variable := block.get(name):
                for function in self._functions[depth:]:
                    variable.captured = True
                    function.captures.add(variable)
                return variable
        return None


def name_of(node: Syntax) -> str:
    if "\\" in (name := js.text_of(node)):
        raise Unknown(node, "a name that is written with an escape")
    return name


def bound_by(pattern: Syntax | None) -> Iterator[str]:
    if pattern and pattern.type in _NAMES:
        yield name_of(pattern)
    elif pattern and pattern.type in _INNER:
        yield from bound_by(js.field(pattern, _INNER[pattern.type]))
    else:
        for part in js.parts(pattern):
            yield from bound_by(part)


def declared_by(declaration: Syntax) -> Iterator[str]:
    for declarator in js.parts(declaration):
        yield from bound_by(js.field(declarator, "name"))


def assigned_in(code: Syntax) -> set[str]:
    """More names than it may assign to, never fewer."""
    kinds = ("assignment_expression", "augmented_assignment_expression", "update_expression", "for_in_statement")
    writes = (node for node in js.descendants(code) if node.type in kinds)
    targets = (js.unwrapped(js.field(node, "left") or js.field(node, "argument") or node) for node in writes)
    return {name for target in targets if not js.field(target, "object") for name in js.names_in(target)}


def vars_in(body: Syntax) -> Iterator[str]:
    """The names that `var` declares anywhere in a function's own body."""
    stack = [body] if body.type not in js.FUNCTIONS and b"var" in (body.text or b"") else []
    while stack:
        node = stack.pop()
        if node.type == "variable_declaration":
            yield from declared_by(node)
        elif node.type == "for_in_statement" and js.text_of(js.field(node, "kind")) == "var":
            yield from bound_by(js.field(node, "left"))
        stack += (part for part in node.named_children if part.type not in js.FUNCTIONS)
