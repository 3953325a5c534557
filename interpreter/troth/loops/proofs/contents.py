"""All of an object at once: its keys, its items, a copy of its fields, and whether it can be sent."""

from collections.abc import Collection, Hashable, Mapping
from functools import reduce

from tree_sitter import Node as Syntax

from .control import Dead
from .core import Unknown
from .heap import IS_ERROR, LISTS, OWNS_ITEMS, RECORDS, Object, Part, Sort, join_objects
from .memory import is_single, site_of
from .properties import Properties, doubt_about, names_of
from .values import (
    ABSENT,
    CLEAN,
    IS_ABSENT,
    IS_INHERITED,
    IS_PROTOTYPE,
    IS_STRING,
    IS_UNFINITE,
    NOTHING,
    NUMBER,
    STRING,
    Labels,
    Listing,
    OtherKey,
    Value,
    constant,
    join,
    join_all,
    marked,
    reference,
)

EMPTY = Object(Sort.PLAIN, {})


def key_labels(owner: Object) -> Labels:
    """The labels on which keys an object has, and on their order."""
    return owner.shape.union(*map(doubt_about, owner.named().values()))


def overlaid(base: Object, extra: Object) -> Object:
    """`{...base, ...extra}`."""
    fields, shape = dict(base.fields), base.shape | extra.shape
    for name in dict.fromkeys([*base.named(), *extra.named()]):
        old, new = base.field(name), extra.field(name)
        if new.kinds & IS_ABSENT:
            fields[name] = join(old, new.without(IS_ABSENT))
        else:
            fields[name] = new
            shape |= doubt_about(old)  # A key that was there keeps its place in the order.
    fields[Part.OTHER] = join(base.part(Part.OTHER), extra.part(Part.OTHER))
    return Object(Sort.PLAIN, fields | {Part.SHAPE: marked(shape)})


class Contents:
    def __init__(self, properties: Properties, hidden_names: frozenset[str]) -> None:
        self.hidden_names = hidden_names
        self.memory, self.control, self.properties = properties.memory, properties.control, properties

    def own_fields(self, source: Value, dropped: Collection[str] = ()) -> Object:
        """A plain object with what spreading the value would copy."""
        copies = []
        if source.kinds or source.constants:
            copies.append(Object(Sort.PLAIN, {Part.OTHER: STRING}) if source.may_be_string else EMPTY)
        for _, owner in self.memory.objects(source):
            self.memory.steps += len(owner.fields) >> 2
            fields: dict[Hashable, Value] = dict(owner.named().items())
            if owner.detail == IS_ERROR:  # Some of its fields are not copied.
                fields = {name: join(value, ABSENT) for name, value in fields.items()}
            if owner.sort in (*RECORDS, Sort.SLOT):
                items = STRING if owner.sort in (Sort.SLOT, Sort.TEXT) else NOTHING
                items = join(items, owner.part(Part.ITEMS))
                shape = owner.shape | owner.letters
                other = join(owner.part(Part.OTHER), items.labelled(shape) if items.possible else items)
                fields |= {Part.OTHER: other, Part.SHAPE: marked(shape)}
            copies.append(Object(Sort.PLAIN, fields))
        copy = reduce(join_objects, copies) if copies else EMPTY
        fields = {key: value.labelled(source.labels) for key, value in copy.fields.items()}
        fields[Part.OTHER] = copy.part(Part.OTHER).labelled(source.labels)
        fields[Part.SHAPE] = marked(copy.shape | source.labels)
        return Object(Sort.PLAIN, fields | dict.fromkeys(dropped, ABSENT))

    def keys(self, subject: Value, *, inherited: bool = False) -> Listing:
        """A key that a rule names is a case of its own, so that a loop may pass over it."""
        shape, rest = self.properties.identity(subject), [STRING] if subject.may_be_string else []
        cases: list[Value] = []
        for _, owner in self.memory.objects(subject):
            self.memory.steps += len(owner.fields) >> 2
            shape, has_others = shape | owner.shape, owner.part(Part.OTHER).possible
            hidden = self.hidden_names.intersection(owner.named())
            for name, value in owner.named().items():
                if name in hidden and value.without(IS_ABSENT).possible:
                    cases.append(constant(name).labelled(doubt_about(value)))
                    continue
                shape |= doubt_about(value)
                if value.without(IS_ABSENT).possible:
                    rest.append(OtherKey.of(hidden) if hidden else constant(name))
            if owner.sort is not Sort.PLAIN or has_others:
                rest.append(OtherKey.of(hidden) if hidden and owner.sort is Sort.PLAIN else STRING)
            if inherited and (prototype := owner.part(Part.PROTOTYPE)).objects:
                shape |= self.memory.gather(prototype)
                rest.append(STRING)
        if not cases:
            return Listing((), join_all(rest), shape)
        return Listing.of_keys([*cases, join_all(rest)] if rest else cases, shape)

    def copy(self, at: Syntax, value: Value, path: tuple[Hashable, ...] = (), above: Mapping[int, int] = {}) -> Value:
        """A deep copy of plain data. An object that is reached by two paths becomes two.

        `above` has the copies on this path that stand for many objects, and so also for those within them.
        """
        copies = [value._replace(objects=frozenset(), name=None)]
        for address, owner in self.memory.objects(value):
            if owner.sort is Sort.SLOT or address in above:
                copies.append(STRING if owner.sort is Sort.SLOT else reference(above[address]))
                continue
            self.memory.spend(at, 1 + len(owner.fields))
            is_one = owner.sort in (Sort.PLAIN, Sort.LIST) and all(isinstance(key, str) for key in path[1::2])
            many, tag = not is_one or bool(above) or address in path[::2], (*path, address)
            within = {**above, address: self.memory.address(at, owner.sort, tag, many=True)} if many else above
            fields = {key: self.copy(at, inner, (*tag, key), within) for key, inner in owner.fields.items()}
            detail = OWNS_ITEMS if owner.sort is Sort.LIST else owner.detail if owner.is_as_given else None
            copies.append(self.memory.allocate(at, Object(owner.sort, fields, detail=detail), tag, many=many))
        return join_all(copies)

    def delete_from_each(self, items: Value, names: list[str]) -> None:
        """The loop has deleted these from each item. That holds for all objects of their kind, if the list has all."""
        lists = self.memory.objects(items)
        is_one_list = len(lists) == 1 and is_single(lists[0][0]) and not (items.kinds or items.constants)
        if is_one_list and lists[0][1].detail is OWNS_ITEMS:
            for address, _ in self.memory.objects(lists[0][1].part(Part.ITEMS), Sort.PLAIN):
                self.memory.write_to_all(address, dict.fromkeys(names, ABSENT.labelled(items.labels)))

    def presence(self, at: Syntax, subject: Value, key: Value) -> Labels:
        """The labels on whether it has the key, or inherits it."""
        labels, names = self.properties.identity(subject) | self.properties.text(at, key), names_of(key)
        for _, owner in self.memory.objects(subject):
            doubts = (
                [key_labels(owner)]
                if names is None
                else (doubt_about(owner.named().get(name, NOTHING)) for name in names)
            )
            labels = labels.union(owner.shape, self.memory.gather(owner.part(Part.PROTOTYPE)), *doubts)
        return labels

    def items(self, at: Syntax, subject: Value) -> Listing:
        """What iterating over a value gives."""
        listings = [Listing((), STRING, self.properties.identity(subject))] if subject.may_be_string else []
        doubt = CLEAN if subject.kinds & ~IS_STRING or subject.may_be_number else None
        if subject.kinds & IS_PROTOTYPE:
            listings.append(Listing((), NOTHING))
        for address, owner in self.memory.objects(subject):
            if owner.part(Part.PROTOTYPE).objects:
                raise Unknown(at, "iterating over an instance of a class")
            if owner.sort is Sort.ITERATOR:  # It moves on.
                self.memory.write(address, {Part.SHAPE: marked(subject.labels)})
            if (listing := self._view(at, address, owner)) is not None:
                listings.append(listing)
            if listing is None or owner.sort in (Sort.DATA, Sort.TEXT):
                doubt = CLEAN
        if doubt is not None:
            self.control.may_throw(at, doubt | subject.labels)
        if not listings:
            raise Dead
        shape = subject.labels.union(*(listing.shape for listing in listings))
        if len(listings) == 1:
            return listings[0].labelled(subject.labels)
        if all(one.tail is None and len(one.head) == len(listings[0].head) for one in listings):
            return Listing(tuple(map(join_all, zip(*(one.head for one in listings), strict=True))), None, shape)
        return Listing((), join_all(listing.item for listing in listings), shape)

    def elements(self, lists: Value) -> Listing:
        """The items of those of its objects that may be lists."""
        owners = [owner for _, owner in self.memory.objects(lists, *LISTS)]
        if len(owners) == 1:
            return owners[0].listing
        shape = CLEAN.union(*(owner.shape for owner in owners))
        return Listing((), join_all(owner.part(Part.ITEMS) for owner in owners), shape)

    def _view(self, at: Syntax, address: int, owner: Object, view: str | None = None) -> Listing | None:
        if owner.sort is Sort.SLOT:
            return Listing((), STRING)
        if owner.sort is Sort.ITERATOR:  # It reads its source as that is now.
            sources = self.memory.objects(owner.part(Part.ITEMS))
            found = [one for source in sources if (one := self._view(at, *source, str(owner.detail)))]
            return Listing((), join_all(one.item for one in found), owner.shape.union(*(one.shape for one in found)))
        if owner.sort not in (*LISTS, Sort.MAP, Sort.SET):
            return None
        values = owner.part(Part.ITEMS)
        keys = NUMBER if owner.sort in LISTS else values if owner.sort is Sort.SET else owner.part(Part.KEYS)
        view = view or ("entries" if owner.sort is Sort.MAP else "values")
        if view == "values" and owner.sort is Sort.LIST:
            return owner.listing
        if view == "entries" and values.possible:
            values = self.memory.new_list(at, Listing((keys, values)), ("entry", site_of(address)), many=True)
        return Listing((), keys if view == "keys" else values, owner.shape)

    def require_json(self, at: Syntax, *values: Value, strictly: bool = True) -> None:
        """It may throw if something within is circular; or, `strictly`, if JSON has no way to write it."""
        known: dict[int, Labels | None] = {}

        def leading_to_faults(value: Value) -> Labels | None:
            found = [CLEAN] if strictly and value.kinds & (IS_UNFINITE | IS_INHERITED) else []
            for address in value.objects:
                if address not in known:
                    owner = self.memory.object(address)
                    known[address] = None if owner.is_as_given else CLEAN  # In case it is met within itself.
                    known[address] = within(owner)
                found += [] if (labels := known[address]) is None else [labels]
            return value.labels.union(*found) if found else None

        def within(owner: Object) -> Labels | None:
            self.memory.steps += 1 + (len(owner.fields) >> 2)
            if owner.sort is Sort.SLOT:
                return None
            if owner.sort not in RECORDS or (strictly and owner.detail == IS_ERROR):
                return CLEAN if strictly else None
            found = [labels for value in owner.fields.values() if (labels := leading_to_faults(value)) is not None]
            return key_labels(owner).union(*found) if found else None

        faults = [labels for value in values if (labels := leading_to_faults(value)) is not None]
        if faults:
            self.control.may_throw(at, CLEAN.union(*faults))
