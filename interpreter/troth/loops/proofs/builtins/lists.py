"""Arrays."""

from collections.abc import Callable
from functools import partial

from ..core import Exit, Unknown
from ..heap import LISTS, Part, Sort
from ..tasks import Waiter, of_items
from ..values import (
    BOOLEAN,
    CLEAN,
    IS_ABSENT,
    IS_INHERITED,
    IS_NUMBER,
    IS_STRING,
    IS_UNDEFINED,
    IS_UNFINITE,
    NOTHING,
    NUMBER,
    STRING,
    TRUE,
    UNDEFINED,
    Labels,
    Listing,
    Value,
    constant,
    join,
    join_all,
    surely_among,
    traced,
)
from .invocation import Cell, Invocation, Row, Table, rows

_ITERABLE = (Sort.LIST, Sort.MAP, Sort.SET, Sort.ITERATOR, Sort.SLOT)


def _any_order(items: Listing, shape: Labels = CLEAN) -> Listing:
    return Listing((), items.item, items.shape | shape)


def _called_back(call: Invocation, item: Value, index: Value, waiter: Waiter = None) -> Value:
    return call.back(call[0], item, index, call.this, this=call[1], waiter=waiter)


def _collected(call: Invocation, source: Callable[[], Listing], turn: Callable[[Value, Value], Listing]) -> Value:
    """A new list of what each turn gives."""
    cell, parts = Cell(call), list[Listing]()

    def keep(item: Value, index: Value) -> Value:
        parts.append(part := turn(item, index))
        if part.item.possible or part.shape:
            cell.set(part.item, part.shape)
        return NOTHING

    one_by_one = call.machine.control.for_each(call.at, source, keep, cell.address)
    if one_by_one and all(part.tail is None for part in parts):
        return call.new_list(Listing(tuple(one for part in parts for one in part.head), None, cell.get().shape))
    return call.new_list(_any_order(cell.get(), source().turns))


def _map(call: Invocation) -> Value:
    waiter = of_items(call.waiter)
    call.require_function(call[0])
    return _collected(call, call.elements, lambda item, index: Listing((_called_back(call, item, index, waiter),)))


def _flat_map(call: Invocation) -> Value:
    call.require_function(call[0])
    return _collected(call, call.elements, lambda *turn: _opened(call, _called_back(call, *turn)))


def _filter(call: Invocation) -> Value:
    def turn(item: Value, index: Value) -> Listing:
        kept = _called_back(call, item, index)
        deciding = traced(call.machine.properties.identity(kept), call.at, "it decides which items are kept")
        return Listing((), item if kept.truthy().possible else NOTHING, deciding)

    call.require_function(call[0])
    return _collected(call, call.elements, turn)


def _for_each(call: Invocation) -> Value:
    call.require_function(call[0])
    call.machine.control.for_each(call.at, call.elements, partial(_called_back, call))
    return UNDEFINED


def _search(result: Value | None, *, backwards: bool = False) -> Row:
    """It stops where the callback says, and gives `result`, or else the item."""

    def row(call: Invocation) -> Value:
        machine, found = call.machine, Exit()

        def turn(item: Value, index: Value) -> Value:
            labels = machine.properties.identity(_called_back(call, item, index))
            machine.control.may_jump(call.at, found, labels, result or item, "it decides where this search ends")
            return NOTHING

        def search() -> Value:
            machine.control.for_each(
                call.at, lambda: _any_order(call.elements()) if backwards else call.elements(), turn
            )
            return result or UNDEFINED

        call.require_function(call[0])
        return machine.control.landing(found, search)

    return row


def _reduce(call: Invocation, *, backwards: bool = False) -> Value:
    call.require_function(call[0])
    first, seeded = call.elements(), len(call.arguments.head) > 1
    if not seeded:
        call.may_throw(first.shape | call.arguments.shape)
    total = Cell(call, call[1] if seeded else join(first.item, call.arguments.after(1).item))

    def turn(item: Value, index: Value) -> Value:
        total.set(call.back(call[0], total.get().item, item, index, call.this), replace=True)
        return NOTHING

    call.machine.control.for_each(
        call.at, call.elements if seeded and not backwards else lambda: _any_order(call.elements()), turn
    )
    return total.get().item


def _sort(call: Invocation) -> Value:
    machine, compare = call.machine, call[0]
    # What is written back is what was there at the start.
    first = _any_order(call.elements())

    def turn(item: Value, _: Value) -> Value:
        order = machine.properties.text(call.at, call.back(compare, item, item))
        call.change(shape=traced(order, call.at, "it decides this order"))
        return NOTHING

    def by_text() -> Value:
        call.change(
            shape=traced(
                machine.properties.text(call.at, first.item.labelled(first.shape)), call.at, "it decides this order"
            )
        )
        return NOTHING

    def by_function() -> Value:
        call.require_function(compare.without(IS_UNDEFINED))
        call.change(shape=machine.properties.identity(first.item) if first.item.kinds & IS_UNDEFINED else CLEAN)
        machine.control.for_each(call.at, lambda: _any_order(call.elements()), turn)
        return NOTHING

    ways = [by_text] * bool(compare.kinds & IS_UNDEFINED) + [by_function] * compare.without(IS_UNDEFINED).possible
    machine.control.branch(call.at, compare.labels, *ways)
    return call.this


def _on_copy(row: Row) -> Row:
    def changed_copy(call: Invocation) -> Value:
        call.this = call.new_list(_any_order(call.elements()), "copy")
        row(call)
        return call.this

    return changed_copy


def _opened(call: Invocation, value: Value) -> Listing:
    """A list's items, or else the value itself."""
    owners = dict(call.machine.memory.objects(value, *LISTS))
    if not owners:
        return Listing((value,))
    inner = call.machine.contents.elements(value)
    rest = value._replace(objects=value.objects - {at for at, owner in owners.items() if owner.sort is Sort.LIST})
    if rest.possible:
        return Listing((), join(inner.item, rest), inner.shape | value.labels)
    return inner.labelled(value.labels)


def _flat(call: Invocation) -> Value:
    items = _any_order(call.elements(), call.text())
    opened = _any_order(_opened(call, items.item), items.shape)
    while call.given(0) and (deeper := _any_order(items.plus(_opened(call, items.item)))) != items:
        items = opened = deeper
    return call.new_list(items if call.given(0) else opened)


def _concat(call: Invocation) -> Value:
    items = call.elements()
    for value in call.arguments.head:
        items = items.plus(_opened(call, value))
    if call.arguments.tail is not None:
        items = items.plus(_any_order(_opened(call, call.arguments.tail)))
    return call.new_list(items.labelled(call.arguments.shape))


def _looked_for(result: Value) -> Row:
    def row(call: Invocation) -> Value:
        items, identity = call.elements(), call.machine.properties.identity
        is_there = result is BOOLEAN and not call.given(1) and surely_among(call[0], items.head)
        return (TRUE if is_there else result).labelled(
            items.shape | identity(items.item) | identity(call[0]) | call.text(1)
        )

    return row


def _one_item(call: Invocation) -> Value:
    items = call.elements()
    return join(items.item, UNDEFINED).labelled(items.shape | call.text())


def _take_one(call: Invocation) -> Value:
    call.change()
    return _one_item(call)


def _add(call: Invocation) -> Value:
    added = call.arguments.item
    call.change(added._replace(labels=traced(added.labels, call.at, "it is added to this list")), call.arguments.shape)
    return NUMBER.labelled(call.elements().shape)


def _splice(call: Invocation) -> Value:
    shape = call.machine.properties.text(call.at, call[0], call[1])
    removed = _any_order(call.elements(), shape)
    call.change(call.arguments.after(2).item, shape)
    return call.new_list(removed)


def _fill(call: Invocation) -> Value:
    call.change(call[0], call.text(1))
    return call.this


def _reverse(call: Invocation) -> Value:
    call.change()
    return call.this


def _joined(call: Invocation) -> Value:
    items = call.elements()
    return STRING.labelled(
        items.shape | call.machine.properties.text(call.at, items.item.labelled(items.shape)) | call.text()
    )


def iterator(view: str) -> Row:
    return lambda call: call.new(Sort.ITERATOR, {Part.ITEMS: call.this}, view)


def _from(call: Invocation) -> Value:
    mapper, waiter = call[1].without(IS_UNDEFINED), of_items(call.waiter)

    def turn(item: Value, index: Value) -> Listing:
        return Listing((call.back(mapper, item, index, this=call[2], waiter=waiter),))

    def mapped() -> Value:
        call.require_function(mapper)
        return _collected(call, partial(_listed, call), turn)

    ways = [lambda: call.new_list(_listed(call), "unmapped")] * bool(call[1].kinds & IS_UNDEFINED)
    ways += [mapped] * mapper.possible
    return call.machine.control.branch(call.at, call[1].labels, *ways)


def _listed(call: Invocation) -> Listing:
    """What cannot be iterated over may still have a `length`."""
    machine = call.machine
    source = machine.properties.require_something(call.at, call[0])
    owners = dict(machine.memory.objects(source))
    if source.kinds & IS_INHERITED or any(one.part(Part.PROTOTYPE).objects for one in owners.values()):
        raise Unknown(call.at, "`Array.from` of what may have a prototype of the loop's own")
    if not (source.kinds or source.constants) and all(one.sort in _ITERABLE for one in owners.values()):
        return machine.contents.items(call.at, source)
    length = machine.properties.text(call.at, machine.properties.get_named(source, "length"))
    call.may_throw(length)
    # With a string among them, there is always something to iterate over.
    iterable = join(source._replace(kinds=source.kinds & IS_STRING), constant(""))
    iterable = iterable._replace(objects=frozenset(at for at, one in owners.items() if one.sort is not Sort.PLAIN))
    found = machine.contents.items(call.at, iterable)
    numbered = (field for owner in owners.values() for name, field in owner.named().items() if name.isdigit())
    others = (owner.part(Part.OTHER) for owner in owners.values())
    return Listing((), join_all([UNDEFINED, found.item, *numbered, *others]).without(IS_ABSENT), found.shape | length)


def _array(call: Invocation) -> Value:
    """One number is a length."""
    arguments, size = call.arguments, call[0]
    if (arguments.tail is None and len(arguments.head) != 1) or not size.may_be_number:
        return call.new_list(arguments)
    call.may_throw(size.labels)
    others = arguments.item if arguments.tail else size.without(IS_NUMBER | IS_UNFINITE)._replace(labels=CLEAN)
    return call.new_list(Listing((), join(UNDEFINED, others), size.labels))


METHODS: Table = {
    "map": _map,
    "flatMap": _flat_map,
    "filter": _filter,
    "forEach": _for_each,
    "find": _search(None),
    "findLast": _search(None, backwards=True),
    "findIndex": _search(NUMBER),
    "findLastIndex": _search(NUMBER, backwards=True),
    **rows("some every", _search(BOOLEAN)),
    "reduce": _reduce,
    "reduceRight": partial(_reduce, backwards=True),
    "sort": _sort,
    "toSorted": _on_copy(_sort),
    "reverse": _reverse,
    "toReversed": _on_copy(_reverse),
    "splice": _splice,
    "toSpliced": _on_copy(_splice),
    "fill": _fill,
    **rows("push unshift", _add),
    **rows("pop shift", _take_one),
    "at": _one_item,
    "slice": lambda call: call.new_list(_any_order(call.elements(), call.text())),
    "concat": _concat,
    "flat": _flat,
    "includes": _looked_for(BOOLEAN),
    **rows("indexOf lastIndexOf", _looked_for(NUMBER)),
    **rows("join toString", _joined),
    **{view: iterator(view) for view in ("keys", "values", "entries")},
}
FUNCTIONS: Table = {
    **rows("Array", _array),
    "Array.from": _from,
    "Array.of": lambda call: call.new_list(call.arguments),
    "Array.isArray": lambda call: BOOLEAN.labelled(call[0].labels),
}
CONSTRUCTORS: Table = {"Array": _array}
