"""One call of a built-in, and the pieces that many built-ins are made of."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable

from msgspec import Struct
from tree_sitter import Node as Syntax

from ..contents import Contents
from ..control import Control
from ..heap import Object, Part, Sort
from ..memory import Memory
from ..properties import Properties
from ..requests import Requests
from ..secrets import Secrets
from ..subject import Subject
from ..tasks import Tasks, Waiter
from ..values import NOTHING, UNDEFINED, Labels, Listing, Value, marked


class Machine(ABC):
    """The parts that a loop is run on. Each knows only those before it."""

    # The object whose shape is the seed of `Math.random`.
    seed: int

    def __init__(self, subject: Subject) -> None:
        self.memory = Memory()
        self.control = Control(self.memory)
        self.properties = Properties(self.control)
        hidden_names = frozenset(name for rule in subject.rules for name in rule.source.path or [rule.source.name])
        self.contents = Contents(self.properties, hidden_names)
        self.tasks = Tasks(self.control)
        self.secrets = Secrets(subject, self.control)
        self.requests = Requests(self.secrets, self.contents, self.tasks)

    @abstractmethod
    def apply(
        self, at: Syntax, callee: Value, arguments: Listing, this: Value = UNDEFINED, waiter: Waiter = None
    ) -> Value: ...


class Invocation(Struct):
    """Whatever decided on the function or on `this` is not its concern: it runs within that branch."""

    machine: Machine
    at: Syntax
    this: Value
    arguments: Listing
    waiter: Waiter

    def __getitem__(self, index: int) -> Value:
        return self.arguments.at(index)

    def given(self, index: int) -> bool:
        return index < len(self.arguments.head) or self.arguments.tail is not None

    def text(self, first: int = 0) -> Labels:
        """The labels on its arguments from one on, taken as text or numbers."""
        return self.machine.properties.text(self.at, self.arguments.after(first).item) | self.arguments.shape

    def may_throw(self, labels: Labels) -> None:
        self.machine.control.may_throw(self.at, labels)

    def elements(self) -> Listing:
        return self.machine.contents.elements(self.this)

    def back(self, callback: Value, *arguments: Value, this: Value = UNDEFINED, waiter: Waiter = None) -> Value:
        return self.machine.apply(self.at, callback, Listing(arguments), this, waiter)

    def require_function(self, value: Value) -> None:
        """A built-in looks at its callback before it has any use for it."""
        if not self.machine.properties.is_function(value):
            self.may_throw(value.labels)

    def new(self, sort: Sort, fields: dict[Hashable, Value], detail: object = None, tag: Hashable = None) -> Value:
        return self.machine.memory.allocate(self.at, Object(sort, fields, detail=detail), tag)

    def new_list(self, items: Listing, tag: Hashable = None) -> Value:
        return self.machine.memory.new_list(self.at, items, tag)

    def change(self, items: Value = NOTHING, shape: Labels = frozenset(), keys: Value = NOTHING) -> None:
        for address in self.this.objects:
            self.machine.memory.write(address, {Part.ITEMS: items, Part.KEYS: keys, Part.SHAPE: marked(shape)})


class Cell:
    """What a built-in gathers over the turns of a loop. It lives in the heap, so that it ages with its contents."""

    def __init__(self, call: Invocation, first: Value = NOTHING) -> None:
        self._machine = call.machine
        [self.address] = call.new(Sort.SCOPE, {Part.ITEMS: first}).objects

    def set(self, value: Value, shape: Labels = frozenset(), *, replace: bool = False) -> None:
        changes: dict[Hashable, Value] = {Part.ITEMS: value, Part.SHAPE: marked(shape)}
        self._machine.memory.write(self.address, changes, replace=replace, private=True)

    def get(self) -> Listing:
        held = self._machine.memory.object(self.address)
        return Listing((), held.part(Part.ITEMS), held.shape)


Row = Callable[[Invocation], Value]
Table = dict[str, Row]


def pure(result: Value, *, throws: bool = False) -> Row:
    """A primitive that is computed from `this` and the arguments, as text or numbers."""

    def row(call: Invocation) -> Value:
        labels = call.machine.properties.identity(call.this) | call.text()
        if throws:
            call.may_throw(labels)
        return result.labelled(labels)

    return row


def rows(names: str, row: Row, prefix: str = "") -> Table:
    return {f"{prefix}{name}": row for name in names.split()}
