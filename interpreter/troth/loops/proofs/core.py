"""The small language that a loop is lowered to. Every node keeps the syntax that it came from, for messages."""

import re
from functools import cached_property
from typing import ClassVar, Literal

from msgspec import Struct
from tree_sitter import Node as Syntax

# The `Global` that a copy by way of JSON is lowered to a call of.
CLONE = "JSON.parse(JSON.stringify)"


class Unknown(Exception):
    """Something reachable is not modelled, so nothing is proved."""

    def __init__(self, at: Syntax, reason: str) -> None:
        self.at = at
        self.reason = reason


class Scope(Struct, eq=False, dict=True):
    """Variables that come into being together: once for each call of a function, or for each turn of a loop."""

    variables: list["Variable"] = []

    @cached_property
    def homes(self) -> "list[Scope | Variable]":
        return list(dict.fromkeys(variable.home for variable in self.variables))


class Variable(Struct, eq=False):
    """One that closures see and that also changes is `boxed`: it lives apart, since tasks may race for it."""

    name: str
    scope: Scope
    constant: bool = False
    captured: bool = False
    reassigned: bool = False
    # Each turn of a `for` has its own copy, which a closure may keep.
    per_turn: bool = False

    @property
    def boxed(self) -> bool:
        return self.captured and self.reassigned

    @property
    def home(self) -> "Scope | Variable":
        return self if self.captured and self.reassigned else self.scope


class Exit:
    """Where a `break`, `continue`, `return` or `throw` lands."""


class Node(Struct, eq=False):
    at: Syntax
    # The name of the interpreter's method for it.
    method: ClassVar[str]

    def __init_subclass__(cls) -> None:
        cls.method = "_on" + re.sub("[A-Z]", lambda letter: f"_{letter[0].lower()}", cls.__name__)


# Expressions. A statement is a node whose value is not used.


class Unsupported(Node):
    reason: str


class Constant(Node):
    value: str | float | bool | None


def name_in(key: Node) -> str | None:
    """The property's name, if it is written out."""
    return key.value if isinstance(key, Constant) and isinstance(key.value, str) else None


class Undefined(Node):
    pass


class Regex(Node):
    flags: str


class Read(Node):
    variable: Variable


class Global(Node):
    """Such as `rlm` or `Math.max`."""

    name: str


class Temporary(Node):
    """The value of the `Holding` or `Optional` that names it."""


class Holding(Node):
    subject: Node
    held: Temporary
    body: Node


class Optional(Holding):
    """`?.`, whose body is the rest of the chain."""


class Operation(Node):
    """An operator that evaluates all its operands. A template is the operator `text`."""

    operator: str
    operands: list[Node]


class Choice(Node):
    test: Node
    then: Node
    otherwise: Node


class Logical(Node):
    operator: str
    left: Node
    right: Node


class Get(Node):
    subject: Node
    key: Node


class Delete(Get):
    pass


class Spread(Node):
    subject: Node


class ListOf(Node):
    items: list[Node]


class ObjectOf(Node):
    """An entry with no key is spread."""

    entries: list[tuple[Node | None, Node]]


class Function(Node):
    """`captures` are the outer variables that it, or a function within it, mentions. It has `again` if it recurs."""

    scope: Scope
    parameters: "ListPattern"
    this: Variable | None
    body: Node
    returns: Exit
    is_async: bool
    captures: set[Variable]
    again: Exit | None


class Class(Node):
    """`fields` sets an instance's declared fields, before `constructor` runs."""

    fields: Function
    constructor: Function | None
    methods: list[tuple[str, Function]]


class Call(Node):
    callee: Node
    arguments: list[Node]


class New(Call):
    pass


class Again(Call):
    """A call, by the name of the function that it is in, whose value that function returns."""

    exit: Exit


class Await(Node):
    subject: Node


class Assign(Node):
    target: Node
    value: Node


# Targets: a `Get`, or one of these.


class Write(Node):
    """`first` is true where the variable is declared."""

    variable: Variable
    first: bool


class Default(Node):
    target: Node
    fallback: Node


class ListPattern(Node):
    targets: list[Node | None]
    rest: Node | None


class ObjectPattern(Node):
    targets: list[tuple[str, Node]]
    rest: Node | None


# Statements.


class Block(Node):
    """Its value is that of its last node."""

    body: list[Node]


class Landing(Node):
    exit: Exit
    body: Node


class Jump(Node):
    exit: Exit


class Return(Jump):
    """`guarded` is true within a `try` of the same function."""

    value: Node
    guarded: bool


class Throw(Node):
    value: Node


class Repeat(Node):
    """Runs its body, in a new `scope` each turn, until that jumps out."""

    scope: Scope
    body: Node


class ForEach(Node):
    over: Literal["of", "in"]
    subject: Node
    scope: Scope
    target: Node
    body: Node


class DeletedFromEach(Node):
    """Follows a loop over the list that does nothing but delete these fields from its items."""

    items: Node
    names: list[str]


class Catch(Node):
    body: Node
    target: Node | None
    handler: Node


class Finally(Node):
    body: Node
    finalizer: Node
