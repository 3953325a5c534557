"""`Map` and `Set`. Which keys one has is its shape, and a map's values are known only as one."""

from ..heap import Object, Part, Sort
from ..values import (
    BOOLEAN,
    CLEAN,
    IS_NULLISH,
    NOTHING,
    TRUE,
    UNDEFINED,
    Labels,
    Listing,
    Value,
    constant,
    join,
    marked,
    surely_among,
    traced,
)
from .invocation import Invocation, Table
from .lists import iterator


def _held(call: Invocation, part: Part = Part.ITEMS) -> Listing:
    value, shape = NOTHING, CLEAN
    for _, owner in call.machine.memory.objects(call.this):
        value, shape = join(value, owner.part(part)), shape | owner.shape
    return Listing((), value, shape)


def _key(call: Invocation) -> Labels:
    return traced(call.machine.properties.identity(call[0]), call.at, "it is a key here")


def _set(call: Invocation) -> Value:
    call.change(call[1], _key(call), keys=call[0])
    return call.this


def _add(call: Invocation) -> Value:
    call.change(call[0], _key(call))
    return call.this


def _has(call: Invocation) -> Value:
    is_there = all(surely_among(call[0], one.elements or ()) for _, one in call.machine.memory.objects(call.this))
    return (TRUE if is_there else BOOLEAN).labelled(_held(call).shape | _key(call))


def _get(call: Invocation) -> Value:
    held = _held(call)
    return join(held.item, UNDEFINED).labelled(held.shape | _key(call))


def _delete(call: Invocation) -> Value:
    call.change(shape=_key(call))
    return _has(call)


def _clear(call: Invocation) -> Value:
    call.change()
    return UNDEFINED


def _for_each(call: Invocation) -> Value:
    def turn(value: Value, _: Value) -> Value:
        key = join(
            _held(call, Part.KEYS).item, value if any(call.machine.memory.objects(call.this, Sort.SET)) else NOTHING
        )
        return call.back(call[0], value, key.labelled(_held(call).shape), call.this, this=call[1])

    call.require_function(call[0])
    call.machine.control.for_each(call.at, lambda: _held(call), turn)
    return UNDEFINED


def _first_items(call: Invocation) -> Listing:
    source = call[0].without(IS_NULLISH)
    if not source.possible:
        return Listing()
    items = call.machine.contents.items(call.at, source) if source is call[0] else _items_if_any(call, source)
    return items.labelled(call[0].labels)


def _items_if_any(call: Invocation, source: Value) -> Listing:
    """An empty string has no items either, and keeps the path alive where iterating can only throw."""
    return call.machine.contents.items(call.at, join(source, constant("")))


def pairs(call: Invocation, items: Listing) -> tuple[Value, Value]:
    """The keys and the values of entries."""
    machine, entry = call.machine, items.item.labelled(items.shape)
    if not entry.possible:
        return NOTHING, NOTHING
    for address, _ in machine.memory.objects(call[0], Sort.ITERATOR):  # It is left at the first entry that is refused.
        machine.memory.write(address, {Part.SHAPE: marked(machine.memory.gather(entry))})
    if entry.kinds or entry.constants:
        call.may_throw(entry.labels)
    return machine.properties.get_named(entry, "0"), machine.properties.get_named(entry, "1")


def _new_map(call: Invocation) -> Value:
    items = _first_items(call)
    keys, values = pairs(call, items)
    shape = marked(items.shape | call.machine.properties.identity(keys))
    return call.new(Sort.MAP, {Part.KEYS: keys, Part.ITEMS: values, Part.SHAPE: shape})


def _new_set(call: Invocation) -> Value:
    items = _first_items(call)
    shape = marked(items.shape | call.machine.properties.identity(items.item))
    made = Object(Sort.SET, {Part.ITEMS: items.item, Part.SHAPE: shape}, items.head if items.tail is None else None)
    return call.machine.memory.allocate(call.at, made)


_OF_BOTH: Table = {"has": _has, "delete": _delete, "clear": _clear, "forEach": _for_each} | {
    view: iterator(view) for view in ("keys", "values", "entries")
}
MAP_METHODS: Table = _OF_BOTH | {"set": _set, "get": _get}
SET_METHODS: Table = _OF_BOTH | {"add": _add}
CONSTRUCTORS: Table = {"Map": _new_map, "Set": _new_set}
