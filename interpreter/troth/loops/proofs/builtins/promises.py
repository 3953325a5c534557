"""`Promise`."""

from collections.abc import Callable, Hashable

from tree_sitter import Node as Syntax

from ..heap import CALLABLE, IS_ERROR, Object, Part, Sort
from ..tasks import AWAITED, Settlement
from ..values import (
    ABSENT,
    CLEAN,
    IS_INHERITED,
    NOTHING,
    STRING,
    UNDEFINED,
    Listing,
    Value,
    join,
    traced,
)
from .invocation import Invocation, Machine, Row, Table


def _combining(combine: Callable[[Invocation, Listing, Settlement], Settlement]) -> Row:
    """`combine` is given the items, and what any one of them comes to."""

    def row(call: Invocation) -> Value:
        machine = call.machine

        def body() -> Value:
            items = machine.contents.items(call.at, call[0])
            any_one = machine.tasks.settlement(items.item)
            any_one.timing |= items.shape
            return machine.tasks.wait(call.at, combine(call, items, any_one))

        return machine.tasks.start(call.at, body, call.waiter)

    return row


def _first(call: Invocation, any_one: Settlement, value: Value) -> Value:
    order = any_one.timing | any_one.outcome | call.machine.memory.state.late
    return value.labelled(traced(order, call.at, "it decides which of these comes first")) if value.possible else value


def _all(call: Invocation, items: Listing, any_one: Settlement) -> Settlement:
    head = tuple(call.machine.tasks.settlement(item).value for item in items.head)
    tail = None if items.tail is None else call.machine.tasks.settlement(items.tail).value
    values = call.new_list(Listing(head, tail, items.shape))
    return Settlement(values, _first(call, any_one, any_one.error), any_one.outcome | items.shape, any_one.timing)


def _all_settled(call: Invocation, items: Listing, any_one: Settlement) -> Settlement:
    def report(item: Value, place: int) -> Value:
        one = call.machine.tasks.settlement(item)
        either = one.outcome if one.error.possible else CLEAN
        parts = {"status": STRING, "value": join(one.value, ABSENT), "reason": join(one.error, ABSENT)}
        fields: dict[Hashable, Value] = {name: value.labelled(either) for name, value in parts.items()}
        return call.machine.memory.allocate(call.at, Object(Sort.PLAIN, fields), place, many=place < 0)

    head = tuple(report(item, place) for place, item in enumerate(items.head))
    tail = None if items.tail is None else report(items.tail, -1)
    return Settlement(call.new_list(Listing(head, tail, items.shape)), timing=any_one.timing)


def _race(call: Invocation, _: Listing, any_one: Settlement) -> Settlement:
    order = _first(call, any_one, UNDEFINED).labels
    return Settlement(_first(call, any_one, any_one.value), _first(call, any_one, any_one.error), order, order)


def _any(call: Invocation, items: Listing, any_one: Settlement) -> Settlement:
    errors = join(call.new_list(Listing((), any_one.error, items.shape)), ABSENT)
    any_one.error = call.new(Sort.PLAIN, {"errors": errors, Part.OTHER: STRING}, IS_ERROR)
    return _race(call, items, any_one)


def _handled(call: Invocation, handler: Value, value: Value, otherwise: Callable[[], Value]) -> Value:
    """What is no function is passed over."""
    machine = call.machine
    functions = Value(handler.kinds & IS_INHERITED, objects=frozenset(dict(machine.memory.objects(handler, *CALLABLE))))
    ways = [lambda: call.back(functions, value, waiter=AWAITED)] if functions.possible else []
    ways += [] if machine.properties.is_function(handler) else [otherwise]
    return machine.control.either(call.at, handler.labels, *ways, why="it decides which function is called")


def _then(call: Invocation, on_value: Value, on_error: Value) -> Value:
    machine, at = call.machine, call.at

    def body() -> Value:
        settled = machine.tasks.settlement(call.this)
        machine.tasks.wait(at, Settlement(UNDEFINED, timing=settled.timing))

        def fulfilled() -> Value:
            return _handled(call, on_value, settled.value, lambda: settled.value)

        def rejected() -> Value:
            return _handled(call, on_error, settled.error, lambda: machine.control.throw(settled.error))

        ways = [fulfilled] * settled.value.possible + [rejected] * settled.error.possible
        return machine.control.branch(at, settled.outcome, *ways, why="it decides whether this is rejected")

    return machine.tasks.start(at, body, call.waiter)


def _finally(call: Invocation) -> Value:
    machine, at = call.machine, call.at

    def finalizer() -> Value:
        return machine.tasks.wait(at, machine.tasks.settlement(_handled(call, call[0], UNDEFINED, lambda: UNDEFINED)))

    def body() -> Value:
        return machine.control.finalising(
            lambda: machine.tasks.wait(at, machine.tasks.settlement(call.this)), finalizer
        )

    return machine.tasks.start(at, body, call.waiter)


def settle(machine: Machine, at: Syntax, promise: Value, how: object, value: Value) -> Value:
    """Call a promise's `resolve` or `reject`. Only the first such call counts, which its timing decides."""
    settled = machine.tasks.settlement(value) if how == "resolve" else Settlement(error=value)
    for address in promise.objects:
        machine.memory.write(address, settled.fields())
    return UNDEFINED


def _resolve(call: Invocation) -> Value:
    """Given a promise, it gives that very one."""
    return call.machine.tasks.promise(call.at, call.machine.tasks.settlement(call[0]), call.waiter).labelled(
        call[0].labels
    )


def _new_promise(call: Invocation) -> Value:
    machine, at = call.machine, call.at
    call.require_function(call[0])
    promise = machine.memory.allocate(at, Object(Sort.PROMISE, {}), shared=True)
    settlers = (call.new(Sort.SETTLER, {Part.ITEMS: promise}, how, how) for how in ("resolve", "reject"))

    def execute() -> Value:
        call.back(call[0], *settlers)
        return NOTHING

    machine.control.attempt(execute, lambda error: settle(machine, at, promise, "reject", error))
    return promise


METHODS: Table = {
    "then": lambda call: _then(call, call[0], call[1]),
    "catch": lambda call: _then(call, UNDEFINED, call[0]),
    "finally": _finally,
}
FUNCTIONS: Table = {
    "Promise.all": _combining(_all),
    "Promise.allSettled": _combining(_all_settled),
    "Promise.race": _combining(_race),
    "Promise.any": _combining(_any),
    "Promise.resolve": _resolve,
    "Promise.reject": lambda call: call.machine.tasks.promise(call.at, Settlement(error=call[0]), call.waiter),
}
CONSTRUCTORS: Table = {"Promise": _new_promise}
