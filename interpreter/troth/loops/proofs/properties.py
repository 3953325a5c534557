"""Reading and writing the properties of values."""

import re
from collections.abc import Collection, Hashable

from tree_sitter import Node as Syntax

from .control import Control, Dead
from .core import Unknown
from .heap import CALLABLE, IS_ERROR, LISTS, RECORDS, Object, Part, Sort
from .prototypes import FAR_NAMES, LIST_NAMES, OBJECT_NAMES, PRIMITIVE_NAMES
from .values import (
    CLEAN,
    IS_ABSENT,
    IS_ACTIVE,
    IS_INHERITED,
    IS_JSON,
    IS_NULLISH,
    IS_NUMBER,
    IS_PROTOTYPE,
    IS_STRING,
    IS_UNDEFINED,
    IS_UNFINITE,
    NOTHING,
    NUMBER,
    STRING,
    UNDEFINED,
    Labels,
    Listing,
    OtherKey,
    Value,
    join,
    join_all,
    marked,
    traced,
)

_INDEX = re.compile(r"0|[1-9]\d{0,8}", re.ASCII)
# The names that a key which is no string may have.
_UNQUOTED = re.compile(r"[\d.e+-]*\d|-?Infinity|NaN|true|false|null|undefined")
# The engine calls these by itself, and the prover does not.
HOOKS = frozenset(["toJSON", "toString", "toLocaleString", "valueOf", "then", "join", "hasOwnProperty"]) | FAR_NAMES
_OF_ANY_OBJECT = Value(IS_INHERITED)
_BUILT_IN = Value(IS_INHERITED | IS_ACTIVE)
_ANYTHING_BUILT_IN = Value(IS_INHERITED | IS_ACTIVE | IS_PROTOTYPE | IS_JSON | IS_UNDEFINED | IS_UNFINITE)


def names_of(key: Value) -> list[str] | None:
    """The property names that a key may be, if they are all known."""
    if key.kinds or key.objects or key.may_be_any_string:
        return None
    if any(not isinstance(one, str) and not (0 <= one < 1e9 and one == int(one)) for one in key.constants):
        return None
    return sorted(one if isinstance(one, str) else str(int(one)) for one in key.constants)


def _present(value: Value) -> Value:
    """What reading a field gives."""
    return join(value.without(IS_ABSENT), UNDEFINED) if value.kinds & IS_ABSENT else value


def doubt_about(field: Value) -> Labels:
    """The labels on whether a field is there."""
    return field.labels if field.kinds & IS_ABSENT else CLEAN


class Properties:
    def __init__(self, control: Control) -> None:
        self.memory, self.control = control.memory, control
        # The sandbox's built-ins are frozen. A function or a class of the loop's own is not, and a key may lead to it.
        self.opens_own_function = False
        self.write_to_inherited: Syntax | None = None

    def identity(self, value: Value) -> Labels:
        """The labels on which value it is, and not on what an object holds."""
        if not value.kinds & IS_STRING or not value.objects:
            return value.labels
        return value.labels.union(*(text.letters for _, text in self.memory.objects(value, Sort.TEXT)))

    def text(self, at: Syntax, *values: Value) -> Labels:
        """The labels on values once they are turned into text or numbers, which an object may refuse."""
        labels = self.memory.gather(*values)
        if any(value.kinds & IS_ACTIVE or not value.objects <= self.memory.fixed.keys() for value in values):
            self.control.may_throw(at, labels)
        return labels

    def is_function(self, value: Value) -> bool:
        functions = (found.sort in CALLABLE for _, found in self.memory.objects(value))
        return not (value.kinds or value.constants) and all(functions)

    def require_something(self, at: Syntax, value: Value, key: Value = NOTHING) -> Value:
        """The error names the key."""
        if value.kinds & IS_NULLISH:
            self.control.may_throw(at, value.labels | self.memory.gather(key))
        if not (value := value.without(IS_NULLISH)).possible:
            raise Dead
        return value

    def get(self, at: Syntax, subject: Value, key: Value) -> Value:
        subject = self.require_something(at, subject, key)
        labels = subject.labels | self.text(at, key)
        if (names := names_of(key)) is not None:
            return join_all(self.get_named(subject, name) for name in names).labelled(labels)
        others = [one.besides for one in key.constants if isinstance(one, OtherKey)]
        is_bounded = others and not (key.kinds or key.objects or key.may_be_number)
        besides = frozenset.intersection(*others) - key.constants if is_bounded else frozenset[str]()
        return self._get_any(subject, besides, numeric=not _may_be_any_name(key)).labelled(labels)

    def get_named(self, subject: Value, name: str, seen: frozenset[int] = frozenset()) -> Value:
        found = NOTHING
        if subject.kinds & IS_INHERITED:
            far = subject.kinds & IS_PROTOTYPE or name in FAR_NAMES
            found = _ANYTHING_BUILT_IN if far else _ANYTHING_BUILT_IN.without(IS_PROTOTYPE)
        elif subject.kinds & ~IS_NULLISH or subject.constants:
            found = _of_primitive(name, subject.is_string)
        for address in subject.objects - seen:
            found = join(found, self._field_of(self.memory.object(address), name, seen | {address}))
        return found.labelled(subject.labels)

    def _field_of(self, owner: Object, name: str, seen: frozenset[int]) -> Value:
        if owner.sort is Sort.SLOT:
            return _of_primitive(name, is_string=True)
        if owner.sort not in RECORDS:
            self.opens_own_function |= owner.sort is Sort.CLOSURE
            known = name == "size" and owner.sort in (Sort.MAP, Sort.SET)
            return (NUMBER if known else _ANYTHING_BUILT_IN).labelled(owner.shape)
        if owner.sort in LISTS and _UNQUOTED.fullmatch(name):
            if owner.elements is not None and _INDEX.fullmatch(name):
                return Listing(owner.elements, None, owner.shape).at(int(name))
            return join_all([owner.part(Part.ITEMS), _present(owner.field(name))]).labelled(owner.shape | owner.letters)
        if owner.sort in LISTS and name == "length":
            length = NUMBER if owner.sort is Sort.LIST else join(NUMBER, _present(owner.field(name)))
            return length.labelled(owner.shape | owner.letters)
        if not (own := owner.field(name)).kinds & IS_ABSENT:
            return own
        if (prototype := owner.part(Part.PROTOTYPE)).objects:
            own = join(own, self.get_named(prototype, name, seen))
        if name in (OBJECT_NAMES if owner.sort is Sort.PLAIN else LIST_NAMES):
            own = join(own, _ANYTHING_BUILT_IN if name in FAR_NAMES else _BUILT_IN)
        return _present(own)

    def _get_any(
        self, subject: Value, besides: frozenset[str], *, numeric: bool, seen: frozenset[int] = frozenset()
    ) -> Value:
        found = join(UNDEFINED, STRING) if subject.may_be_string else UNDEFINED
        if subject.kinds & IS_INHERITED or (not numeric and (subject.kinds or subject.constants)):
            found = _ANYTHING_BUILT_IN
        for address in subject.objects - seen:
            owner = self.memory.object(address)
            if owner.sort in RECORDS:
                self.memory.steps += len(owner.fields) >> 2
                named = (value for name, value in owner.named().items() if name not in besides)
                inner = [*named, owner.part(Part.OTHER), owner.part(Part.ITEMS)]
                if (prototype := owner.part(Part.PROTOTYPE)).objects:
                    inherited = self._get_any(prototype, besides, numeric=numeric, seen=seen | {address})
                    inner += [inherited, NOTHING if numeric else prototype]
                found = join(found, _present(join_all(inner)))
            if not numeric:
                self.opens_own_function |= owner.sort is Sort.CLOSURE
                # What a plain object inherits has no method that changes anything.
                harmless = owner.sort is Sort.PLAIN and owner.detail != IS_ERROR
                found = join(found, _OF_ANY_OBJECT if harmless else _ANYTHING_BUILT_IN)
            elif owner.sort is Sort.SLOT:
                found = join(found, STRING)
            found = found if owner.sort is Sort.PLAIN else found.labelled(owner.shape | owner.letters)
        return found

    def put(self, at: Syntax, subject: Value, key: Value, value: Value, *, surely: bool = True) -> None:
        """Writing `ABSENT` deletes."""
        subject = self.require_something(at, subject, key)
        owners, names = list(self.memory.objects(subject)), names_of(key)
        if subject.kinds & IS_INHERITED:
            self.write_to_inherited = at
        if any(owner.sort not in RECORDS for _, owner in owners):
            raise Unknown(at, "a write to a property of a function or a built-in object")
        self.refuse_hooks(at, key, value)
        choice = subject.labels | self.text(at, key)
        if subject.kinds or subject.constants or any(owner.part(Part.PROTOTYPE).objects for _, owner in owners):
            self.control.may_throw(at, choice)
        value = value.labelled(choice)
        if value.labels:
            value = value._replace(labels=traced(value.labels, at, "it is stored here"))
        surely &= not (subject.kinds or subject.constants)  # A write to a primitive does nothing.
        for address, owner in owners:
            changes = self._changes(at, owner, key, value, choice)
            certain = surely and len(owners) == 1 and owner.sort is Sort.PLAIN and len(names or ()) == 1
            self.memory.write(address, changes, replace=certain and not owner.part(Part.PROTOTYPE).objects)

    def _changes(self, at: Syntax, owner: Object, key: Value, value: Value, choice: Labels) -> dict[Hashable, Value]:
        self.memory.steps += len(owner.fields) >> 3
        names = names_of(key)
        any_name = names is None and _may_be_any_name(key)
        if owner.sort in LISTS and (any_name or "length" in (names or ())):
            choice |= self.text(at, value)
            self.control.may_throw(at, choice | owner.shape)
        changes: dict[Hashable, Value] = dict.fromkeys(names or (), value)
        if names is None and (any_name or owner.sort is not Sort.LIST):
            changes = dict.fromkeys([*owner.named(), Part.OTHER], value)
        elif names is None:
            changes = {name: value for name in owner.named() if _UNQUOTED.fullmatch(name)}
        if owner.sort in LISTS and (names is None or any(map(_is_position, names))):
            changes = {key: one for key, one in changes.items() if not _is_position(key) or owner.sort is not Sort.LIST}
            changes[Part.ITEMS] = join(_present(value), UNDEFINED)
        before = [owner.field(name) for name in changes if isinstance(name, str)]
        if choice or not names or Part.ITEMS in changes or any(one.kinds & IS_ABSENT for one in (value, *before)):
            # A key that was there keeps its place in the order.
            order = () if value.kinds == IS_ABSENT else map(doubt_about, before)
            changes[Part.SHAPE] = marked(owner.shape.union(choice, *order))
        return changes

    def refuse_hooks(self, at: Syntax, key: Value, value: Value) -> None:
        names: Collection[str] | None = names_of(key)
        if _may_be_any_name(key) if names is None else not HOOKS.isdisjoint(names):
            if any(self.memory.objects(value, *CALLABLE)):
                raise Unknown(at, "a function that may be stored as `toJSON`, `toString`, `valueOf`, `join` or `then`")
            if value.kinds & IS_ACTIVE:
                raise Unknown(at, "storing, under such a key, what a computed key may have found on a prototype")


def _may_be_any_name(key: Value) -> bool:
    return key.may_be_string or bool(key.objects or key.kinds & IS_INHERITED)


def _is_position(key: Hashable) -> bool:
    return isinstance(key, str) and (key == "length" or key.isdigit())


def _of_primitive(name: str, is_string: bool) -> Value:
    if name in FAR_NAMES:
        return _ANYTHING_BUILT_IN
    if name == "length":
        return Value(IS_NUMBER if is_string else IS_NUMBER | IS_UNDEFINED)
    return Value(IS_UNDEFINED | (IS_STRING if name.isdigit() else _BUILT_IN.kinds if name in PRIMITIVE_NAMES else 0))
