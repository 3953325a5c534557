"""Binding values to names: entering a function, and assigning to a pattern."""

from collections.abc import Callable
from functools import partial
from typing import Protocol

from . import core, variables
from .builtins.invocation import Cell, Invocation, Machine
from .control import Dead, Path
from .core import Node, Unknown
from .tasks import AWAITED, Settlement, Waiter
from .values import (
    CLEAN,
    IS_UNDEFINED,
    NOTHING,
    UNDEFINED,
    Listing,
    Value,
    constant,
    join,
    join_all,
)
from .variables import Frame, open_scope


class Evaluate(Protocol):
    def __call__(self, node: Node, frame: Frame, waiter: Waiter = None) -> Value: ...


class Binding:
    def __init__(self, machine: Machine, evaluate: Evaluate) -> None:
        self.memory, self.control, self.properties = machine.memory, machine.control, machine.properties
        self.contents, self.tasks, self.evaluate = machine.contents, machine.tasks, evaluate
        self._active: list[core.Function] = []

    def run(self, function: core.Function, closure: int, call: Invocation) -> Value:
        if self._active.count(function) > 1:
            raise Unknown(call.at, "recursion, except in a `return`")
        outer, self.memory.context = self.memory.context, self.memory.number(call.at.id, function)
        frame = Frame(dict(self.memory.object(closure).fields), AWAITED if function.is_async else call.waiter, closure)

        def body() -> Value:
            if function.again:
                return self.control.landing(
                    function.returns, partial(self._recur, function, function.again, frame, call)
                )
            self._enter_function(function, frame, call.this, lambda: call.arguments)
            if isinstance(function.body, core.Return):
                return self.evaluate(function.body.value, frame, frame.waiter)
            return self.control.landing(function.returns, partial(self.evaluate, function.body, frame))

        self._active.append(function)
        try:
            return self.tasks.start(call.at, body, call.waiter) if function.is_async else body()
        finally:
            self.memory.context = outer
            self._active.pop()

    def _enter_function(self, function: core.Function, frame: Frame, this: Value, given: Callable[[], Listing]) -> None:
        open_scope(self.control, function.at, function.scope, frame)
        if function.this:
            variables.write(self.control, function.at, function.this, this, frame, first=True)
        self._assign_items(function.parameters, given, frame)

    def _recur(self, function: core.Function, again: core.Exit, frame: Frame, call: Invocation) -> Value:
        """A function that returns a call of itself is a loop."""
        arguments = Cell(call, call.new_list(call.arguments))

        def once() -> Value:
            given = arguments.get().item
            listing = self.contents.items(function.at, given._replace(labels=CLEAN))
            if function.parameters.rest is None:  # Calls may give unequal numbers of arguments.
                calls = [one.listing for _, one in self.memory.objects(given)]
                places = range(len(function.parameters.targets))
                listing = Listing(tuple(join_all(one.at(place) for one in calls) for place in places))
            self._enter_function(function, frame, join(call.this, UNDEFINED), lambda: listing.labelled(given.labels))
            self.control.jump(function.returns, self.evaluate(function.body, frame))

        def turn() -> Value:
            arguments.set(self.control.landing(again, once), replace=True)
            self.control.may_throw(function.at, CLEAN)  # The stack may overflow.
            return self.tasks.wait(function.at, Settlement(UNDEFINED)) if function.is_async else NOTHING

        self.control.repeat(function.at, turn)
        raise Dead

    def assign(self, target: Node, source: Path, frame: Frame) -> Value:
        """The source is read once the target's own parts have been."""
        match target:
            case core.Write():
                variables.write(self.control, target.at, target.variable, value := source(), frame, first=target.first)
            case core.Get():
                subject, key = self.evaluate(target.subject, frame), self.key(target.key, frame)
                self.properties.put(target.at, subject, key, value := source())
            case core.Default():
                value = self.assign(target.target, partial(self._or_default, target, source, frame), frame)
            case core.ListPattern():
                self._assign_items(target, partial(self.contents.items, target.at, value := source()), frame)
            case core.ObjectPattern():
                self._assign_fields(target, value := source(), frame)
            case _:
                return self.evaluate(target, frame)
        return value

    def _or_default(self, node: core.Default, source: Path, frame: Frame) -> Value:
        value = source()
        given = value.without(IS_UNDEFINED)
        ways = [lambda: given] * given.possible + [lambda: self.evaluate(node.fallback, frame)] * (given is not value)
        return self.control.branch(node.at, value.labels, *ways, why="it decides whether this default is used")

    def _assign_items(self, pattern: core.ListPattern, items: Callable[[], Listing], frame: Frame) -> None:
        items()  # Even an empty pattern needs something to iterate over.
        for index, target in enumerate(pattern.targets):
            if target:
                self.assign(target, partial(_item, items, index), frame)
        if pattern.rest:
            self.assign(
                pattern.rest, lambda: self.memory.new_list(pattern.at, items().after(len(pattern.targets))), frame
            )

    def _assign_fields(self, pattern: core.ObjectPattern, value: Value, frame: Frame) -> None:
        value = self.properties.require_something(pattern.at, value)
        for name, target in pattern.targets:
            self.assign(target, partial(self.properties.get_named, value, name), frame)
        if pattern.rest:
            dropped = [name for name, _ in pattern.targets]
            self.assign(
                pattern.rest, lambda: self.memory.allocate(pattern.at, self.contents.own_fields(value, dropped)), frame
            )

    def key(self, node: Node, frame: Frame) -> Value:
        """A key that is a slot's name does not pass the slot on."""
        return constant(node.value) if isinstance(node, core.Constant) else self.evaluate(node, frame)


def _item(items: Callable[[], Listing], index: int) -> Value:
    return items().at(index)
