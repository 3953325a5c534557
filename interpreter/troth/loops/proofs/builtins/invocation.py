"""One call of a built-in, and the pieces that many built-ins are made of."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from dataclasses import dataclass

from tree_sitter import Node as Syntax

from ..heap import Object, Part, Sort
from ..requests import Requests
from ..tasks import Fate
from ..values import NOTHING, UNDEFINED, Labels, Listing, Value, marked


class Machine(Requests, ABC):
    # The object whose shape is the seed of `Math.random`.
    seed: int

    @abstractmethod
    def apply(
        self, at: Syntax, callee: Value, arguments: Listing, this: Value = UNDEFINED, fate: Fate = None
    ) -> Value: ...


@dataclass(slots=True)
class Invocation:
    """Whatever decided on the function or on `this` is not its concern: it runs within that branch."""

    machine: Machine
    at: Syntax
    this: Value
    arguments: Listing
    fate: Fate

    def __getitem__(self, index: int) -> Value:
        return self.arguments.at(index)

    def given(self, index: int) -> bool:
        return index < len(self.arguments.head) or self.arguments.tail is not None

    def text(self, first: int = 0) -> Labels:
        """The labels on its arguments from one on, taken as text or numbers."""
        return self.machine.text(self.at, self.arguments.after(first).item) | self.arguments.shape

    def may_throw(self, labels: Labels) -> None:
        self.machine.may_throw(self.at, labels)

    def elements(self) -> Listing:
        return self.machine.elements(self.this)

    def back(self, callback: Value, *arguments: Value, this: Value = UNDEFINED, fate: Fate = None) -> Value:
        return self.machine.apply(self.at, callback, Listing(arguments), this, fate)

    def require_function(self, value: Value) -> None:
        """A built-in looks at its callback before it has any use for it."""
        if not self.machine.is_function(value):
            self.may_throw(value.labels)

    def new(self, sort: Sort, fields: dict[Hashable, Value], detail: object = None, tag: Hashable = None) -> Value:
        return self.machine.allocate(self.at, Object(sort, fields, detail=detail), tag)

    def new_list(self, items: Listing, tag: Hashable = None) -> Value:
        return self.machine.new_list(self.at, items, tag)

    def change(self, items: Value = NOTHING, shape: Labels = frozenset(), keys: Value = NOTHING) -> None:
        for address in self.this.objects:
            self.machine.write(address, {Part.ITEMS: items, Part.KEYS: keys, Part.SHAPE: marked(shape)})


class Cell:
    """What a built-in gathers over the turns of a loop. It lives in the heap, so that it ages with its contents."""

    def __init__(self, call: Invocation, first: Value = NOTHING) -> None:
        self._machine = call.machine
        [self.address] = call.new(Sort.SCOPE, {Part.ITEMS: first}).objects

    def set(self, value: Value, shape: Labels = frozenset(), *, replace: bool = False) -> None:
        changes: dict[Hashable, Value] = {Part.ITEMS: value, Part.SHAPE: marked(shape)}
        self._machine.write(self.address, changes, replace=replace, private=True)

    def get(self) -> Listing:
        held = self._machine.object(self.address)
        return Listing((), held.part(Part.ITEMS), held.shape)


Row = Callable[[Invocation], Value]
Table = dict[str, Row]


def pure(result: Value, *, throws: bool = False) -> Row:
    """A primitive that is computed from `this` and the arguments, as text or numbers."""

    def row(call: Invocation) -> Value:
        labels = call.machine.identity(call.this) | call.text()
        if throws:
            call.may_throw(labels)
        return result.labelled(labels)

    return row


def rows(names: str, row: Row, prefix: str = "") -> Table:
    return {f"{prefix}{name}": row for name in names.split()}
