"""`Object`, `JSON` and errors."""

from msgspec.structs import replace

from ..contents import EMPTY, key_labels, overlaid
from ..core import CLONE, Unknown
from ..heap import CALLABLE, IS_ERROR, RECORDS, Object, Part, Sort
from ..secrets import Data
from ..values import (
    ABSENT,
    BOOLEAN,
    CLEAN,
    IS_ABSENT,
    IS_INHERITED,
    IS_JSON,
    IS_NULLISH,
    IS_UNDEFINED,
    IS_UNFINITE,
    NOTHING,
    STRING,
    UNDEFINED,
    Listing,
    OtherKey,
    Value,
    constant,
    join,
    join_all,
    marked,
)
from .collections import pairs
from .invocation import Cell, Invocation, Table, rows


def _subject(call: Invocation) -> Value:
    return call.machine.properties.require_something(call.at, call[0])


def _values_of(own: Object) -> Listing:
    values = join_all([*own.named().values(), own.part(Part.OTHER)])
    return Listing((), values.without(IS_ABSENT), key_labels(own))


def _entries(call: Invocation) -> Value:
    machine, subject = call.machine, _subject(call)
    keys, own = machine.contents.keys(subject), machine.contents.own_fields(subject)
    values = _values_of(own)

    def entry(key: Value, tag: object) -> Value:
        [name] = key.constants if len(key.constants) == 1 and not key.kinds else [None]
        if isinstance(name, OtherKey):
            value = _values_of(Object(Sort.PLAIN, own.fields | dict.fromkeys(name.besides, ABSENT))).item
        else:
            value = own.field(name).without(IS_ABSENT) if isinstance(name, str) else values.item
        pair = Listing((key._replace(labels=CLEAN), value))
        return machine.memory.new_list(call.at, pair, ("entry", tag), many=True).labelled(key.labels)

    if keys.by_key:
        cases = (entry(key, number) for number, key in enumerate(keys.by_key.cases))
        return call.new_list(Listing.of_keys(cases, keys.by_key.shape | own.shape))
    any_one = entry(keys.item, None) if values.item.possible else NOTHING
    return call.new_list(Listing((), any_one, keys.shape | values.shape))


def _from_entries(call: Invocation) -> Value:
    items = call.machine.contents.items(call.at, call[0])
    keys, values = pairs(call, items)
    call.machine.properties.refuse_hooks(call.at, keys, values)
    shape = items.shape | call.machine.properties.text(call.at, keys)
    return call.new(Sort.PLAIN, {Part.OTHER: values.labelled(shape), Part.SHAPE: marked(shape)})


def _assign(call: Invocation) -> Value:
    machine, target, sources = call.machine, _subject(call), call.arguments.after(1)
    if target.kinds or target.constants or sources.tail is not None:
        raise Unknown(call.at, "`Object.assign` with a spread, or to what may be no object")
    for source in sources.head:
        own = overlaid(EMPTY, machine.contents.own_fields(source))
        for name, value in own.named().items():
            if (given := value.without(IS_ABSENT)).possible:
                key = constant(name).labelled(key_labels(own))
                machine.properties.put(call.at, target, key, given, surely=given is value)
        if own.part(Part.OTHER).possible:
            machine.properties.put(
                call.at, target, STRING.labelled(key_labels(own)), own.part(Part.OTHER).without(IS_ABSENT)
            )
    return target


def _has(call: Invocation, subject: Value, key: Value) -> Value:
    return BOOLEAN.labelled(call.machine.contents.presence(call.at, subject, key))


def _stringify(call: Invocation) -> Value:
    machine, value, replacer = call.machine, call[0], call[1]
    if replacer.kinds & IS_INHERITED:
        raise Unknown(call.at, "a replacer that a computed key may have found on a prototype")
    if functions := frozenset(address for address, _ in machine.memory.objects(replacer, *CALLABLE)):
        value = _replaced(call, Value(objects=functions, labels=replacer.labels))
        call.may_throw(machine.memory.gather(value))
    machine.contents.require_json(call.at, value.labelled(machine.memory.gather(replacer)), strictly=False)
    may_be_nothing = (
        value.kinds & (IS_UNDEFINED | IS_INHERITED) or any(machine.memory.objects(value, *CALLABLE)) or functions
    )
    return (join(STRING, UNDEFINED) if may_be_nothing else STRING).labelled(
        machine.memory.gather(value, replacer, call[2])
    )


def _replaced(call: Invocation, replacer: Value) -> Value:
    """The replacer is shown every part of the value, and every part of what it gives."""
    machine, seen = call.machine, Cell(call, call[0])

    def parts() -> Listing:
        any_part = join_all([UNDEFINED, *machine.memory.reachable(seen.get().item)]).without(IS_ABSENT)
        return Listing((), any_part, any_part.labels)

    def turn(part: Value, _: Value) -> Value:
        seen.set(call.back(replacer, STRING.labelled(part.labels), part))
        return NOTHING

    machine.control.for_each(call.at, parts, turn)
    return seen.get().item


def _parse(call: Invocation) -> Value:
    machine, text = call.machine, call[0]
    if call[1].without(IS_NULLISH).possible:
        raise Unknown(call.at, "`JSON.parse` with a reviver")
    parsed = Data(machine.memory, call.at).anything(IS_JSON | IS_UNFINITE)
    if text.objects and all(owner.sort is Sort.TEXT and owner.is_as_given for _, owner in machine.memory.objects(text)):
        # The secret is a field of the JSON in this text, so it is the same field of the result.
        call.may_throw(machine.memory.gather(text))
        return join(text, parsed)._replace(name=None)
    labels = machine.memory.gather(text)
    call.may_throw(labels)
    return parsed.labelled(labels)


def _clone(call: Invocation) -> Value:
    """`JSON.parse(JSON.stringify(value))`, which keeps plain data as it is."""
    memory = call.machine.memory
    within = list(memory.reachable(call[0]))
    owners = (owner for value in within for _, owner in memory.objects(value))
    is_data = all(
        one.sort in (*RECORDS, Sort.SLOT) and not (one.part(Part.PROTOTYPE).possible or one.detail == IS_ERROR)
        for one in owners
    )
    if is_data and not any(value.kinds & ~(IS_JSON | IS_ABSENT) for value in within):
        call.machine.contents.require_json(call.at, call[0], strictly=False)
        return call.machine.contents.copy(call.at, call[0])
    return _parse(replace(call, arguments=Listing((_stringify(call),))))


def _error(call: Invocation) -> Value:
    machine = call.machine
    message = join(STRING.labelled(machine.properties.text(call.at, call[0])), ABSENT)
    cause = machine.properties.get_named(call[1].without(IS_NULLISH), "cause")
    return call.new(Sort.PLAIN, {"message": message, "cause": join(cause, ABSENT), Part.OTHER: STRING}, IS_ERROR)


def _log(call: Invocation) -> Value:
    call.machine.properties.text(call.at, call.arguments.item.labelled(call.arguments.shape))
    return UNDEFINED


METHODS: Table = {
    "hasOwnProperty": lambda call: _has(call, call.this, call[0]),
    "toString": lambda call: STRING.labelled(call.machine.properties.text(call.at, call.this)),
}
CONSTRUCTORS: Table = rows("Error TypeError RangeError SyntaxError", _error)
FUNCTIONS: Table = {
    "Object.keys": lambda call: call.new_list(call.machine.contents.keys(_subject(call))),
    "Object.values": lambda call: call.new_list(_values_of(call.machine.contents.own_fields(_subject(call)))),
    "Object.entries": _entries,
    "Object.fromEntries": _from_entries,
    "Object.assign": _assign,
    "Object.hasOwn": lambda call: _has(call, _subject(call), call[1]),
    "JSON.stringify": _stringify,
    "JSON.parse": _parse,
    CLONE: _clone,
    **rows("log info warn error debug", _log, "console."),
    **CONSTRUCTORS,
}
