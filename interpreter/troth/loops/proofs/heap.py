"""Objects as the prover sees them, and its state at one point of a loop."""

from collections.abc import Callable, Hashable
from enum import Enum, IntEnum, auto
from typing import NamedTuple

from msgspec import Struct

from .values import ABSENT, CLEAN, IS_ABSENT, NOTHING, ByKey, Label, Labels, Listing, Value, join


class Sort(Enum):
    PLAIN = auto()
    LIST = auto()
    # JSON that may be either of those. `TEXT` may also be a string that holds a secret, which its `LETTERS` mark.
    DATA = auto()
    TEXT = auto()
    MAP = auto()
    SET = auto()
    ITERATOR = auto()
    REGEX = auto()
    PROMISE = auto()
    SLOT = auto()
    SCOPE = auto()
    CLOSURE = auto()
    CLASS = auto()
    BUILT_IN = auto()
    SETTLER = auto()

    __hash__ = object.__hash__


CALLABLE = (Sort.CLOSURE, Sort.CLASS, Sort.BUILT_IN, Sort.SETTLER)
LISTS = (Sort.LIST, Sort.DATA, Sort.TEXT)
RECORDS = (Sort.PLAIN, *LISTS)
# The `detail` of a plain object that is an `Error`.
IS_ERROR = "error"
# That of untyped data which nothing has been written to.
AS_GIVEN = "as given"
# That of a list of keys or entries, until it is written to. Its cases are its fields `(BY_KEY, n)`.
BY_KEY = "by key"
# That of a list whose items' addresses stand for nothing else, until it is written to.
OWNS_ITEMS = "owns its items"
_UNTIL_WRITTEN = (AS_GIVEN, BY_KEY, OWNS_ITEMS)


class Part(IntEnum):
    """What an object has besides its named fields."""

    # Its elements, a map's values, a promise's value, or what an iterator or a `resolve` works on.
    ITEMS = auto()
    # Every named field that is not listed.
    OTHER = auto()
    # Labels on its keys, length and order; on a position, as of an iterator; on when a promise settles.
    SHAPE = auto()
    KEYS = auto()
    LETTERS = auto()
    PROTOTYPE = auto()
    ERROR = auto()
    # Labels on whether a promise is rejected.
    OUTCOME = auto()


class Object(NamedTuple):
    """Never changed in place. `elements` are known for a list that is still as it was written."""

    sort: Sort
    fields: dict[Hashable, Value]
    elements: tuple[Value, ...] | None = None
    # The function, a slot's name, a pattern's flags or the like.
    detail: object = None

    def part(self, part: Part) -> Value:
        return self.fields.get(part, NOTHING)

    @property
    def shape(self) -> Labels:
        return self.fields.get(Part.SHAPE, NOTHING).labels

    @property
    def letters(self) -> Labels:
        return self.fields.get(Part.LETTERS, NOTHING).labels

    @property
    def is_as_given(self) -> bool:
        return self.detail is AS_GIVEN

    @property
    def lasting_detail(self) -> object:
        return None if self.detail in _UNTIL_WRITTEN else self.detail

    @property
    def listing(self) -> Listing:
        """Its items, if it is a list."""
        if self.elements is not None:
            return Listing(self.elements, None, self.shape)
        if self.detail is not BY_KEY:
            return Listing((), self.part(Part.ITEMS), self.shape)
        cases = (value.without(IS_ABSENT) for key, value in self.fields.items() if isinstance(key, tuple))
        return Listing((), self.part(Part.ITEMS), self.shape, ByKey(tuple(cases), self.part(Part.KEYS).labels))

    def field(self, key: Hashable) -> Value:
        if (found := self.fields.get(key)) is not None:
            return found
        if isinstance(key, Part):
            return NOTHING
        return join(self.part(Part.OTHER), ABSENT)

    def named(self) -> dict[str, Value]:
        return {key: value for key, value in self.fields.items() if isinstance(key, str)}

    def mapped(self, change: Callable[[Value], Value]) -> "Object":
        fields = {key: change(value) for key, value in self.fields.items()}
        elements = self.elements and tuple(map(change, self.elements))
        return (
            self
            if fields == self.fields and elements == self.elements
            else Object(self.sort, fields, elements, self.detail)
        )


def join_objects(a: Object, b: Object) -> Object:
    """It is `a` itself if that covers `b`."""
    if a is b:
        return a
    fields = {key: value if value is (other := b.field(key)) else join(value, other) for key, value in a.fields.items()}
    for key in b.fields.keys() - fields.keys():
        fields[key] = join(a.field(key), b.fields[key])
    elements = None
    if a.elements is not None and b.elements is not None and len(a.elements) == len(b.elements):
        elements = tuple(map(join, a.elements, b.elements))
    detail = a.detail if a.detail is b.detail else a.lasting_detail
    same = fields == a.fields and elements == a.elements and detail is a.detail
    return a if same else Object(a.sort, fields, elements, detail)


class Region(Struct, eq=False):
    """All that runs between a branch on one rule's secret and the place where its sides meet again."""

    written: set[tuple[int, Hashable]] = set()
    # The sides that call the rule's sink.
    callers: set[int] = set()
    waits: bool = False
    may_end_run: bool = False
    # Another task may call the sink meanwhile.
    contested: bool = False


class Side(NamedTuple):
    region: Region
    number: int
    label: Label


# The tasks and calls that may not have ended: the group that will be joined, and a rule whose sink they may call.
Running = frozenset[tuple[int | None, int | None]]


class State(Struct):
    heap: dict[int, Object]
    sides: frozenset[Side] = frozenset()
    # The secrets that may have decided how many requests the sink has had so far,
    spent: Labels = CLEAN
    # when this task resumes,
    late: Labels = CLEAN
    # or whether the run got this far.
    deciding: Labels = CLEAN
    running: Running = frozenset()
    # How many calls a slot has had, where that is known.
    counts: frozenset[tuple[str, int]] = frozenset()

    def copy(self) -> "State":
        return State(self.heap.copy(), *self._control())

    def absorb(self, other: "State", unseen: int | None = None) -> bool:
        """Cover the other state too. Returns whether later code could tell, if it cannot read `unseen`."""
        before, changed, heap = self._control(), False, self.heap
        known = heap.get
        for address in [address for address, theirs in other.heap.items() if known(address) is not theirs]:
            ours, theirs = known(address), other.heap[address]
            heap[address] = either = theirs if ours is None else join_objects(ours, theirs)
            changed |= ours is not None and either is not ours and address != unseen
        self.sides |= other.sides
        self.spent |= other.spent
        self.late |= other.late
        self.deciding |= other.deciding
        self.running |= other.running
        self.counts &= other.counts
        return changed or before != self._control()

    def _control(self) -> tuple[frozenset[Side], Labels, Labels, Labels, Running, frozenset[tuple[str, int]]]:
        return self.sides, self.spent, self.late, self.deciding, self.running, self.counts
