"""What the prover knows of a value: what it may be, and which secrets it may depend on."""

import math
from collections.abc import Hashable, Iterable
from functools import lru_cache
from typing import NamedTuple, Self

from tree_sitter import Node as Syntax

# The primitives that a value may be, as bits. NUMBER and STRING stand for any.
IS_UNDEFINED, IS_NULL, IS_TRUE, IS_FALSE, IS_NUMBER, IS_STRING = (1 << bit for bit in range(6))
# A field may not be there at all.
IS_ABSENT = 1 << 6
# It may be a built-in that was found on a prototype; or, further than that, a prototype with methods of its own.
IS_INHERITED, IS_PROTOTYPE = 1 << 7, 1 << 8
# A number may be NaN or infinite, which cannot be sent.
IS_UNFINITE = 1 << 9
# That built-in may be any function, and not only one of the idle few that every object has.
IS_ACTIVE = 1 << 10
IS_NULLISH, IS_BOOLEAN = IS_UNDEFINED | IS_NULL, IS_TRUE | IS_FALSE
IS_JSON = IS_NULL | IS_BOOLEAN | IS_NUMBER | IS_STRING

# Added to the number of a label that stands on the secret itself, under a rule with an `except`.
AS_IT_CAME = 1 << 24

_MOST_CONSTANTS, _LONGEST_HEAD = 8, 32


class Trail(NamedTuple):
    """One step of a secret's path, and the steps before it. `remedy` is the change that would remove it."""

    at: Syntax | None
    text: str
    before: "Trail | None" = None
    remedy: str | None = None


class Label(int):
    """The mark of one rule's secret. Labels compare by number, so a set keeps the first trail that reached it.

    `rule` is the rule's position. For `independent`, `lane` is the one whose reply it is, while that is known.
    A negative label is no secret: it marks a value that names a slot, and its `lane` is the slot's name.
    """

    rule: int
    lane: Hashable
    trail: Trail

    @classmethod
    def of(cls, number: int, rule: int, lane: Hashable, trail: Trail) -> Self:
        label = cls(number)
        label.rule, label.lane, label.trail = rule, lane, trail
        return label

    def through(self, at: Syntax | None, text: str, remedy: str | None) -> "Label":
        return self if self < 0 else Label.of(self, self.rule, self.lane, Trail(at, text, self.trail, remedy))

    def of_any_lane(self) -> "Label":
        return self if self < 0 or self.lane is None else Label.of(self.rule, self.rule, None, self.trail)


Labels = frozenset[Label]
CLEAN: Labels = frozenset()


def secrets_in(labels: Labels) -> Labels:
    return frozenset(label for label in labels if label >= 0) if labels else labels


def traced(labels: Labels, at: Syntax | None, text: str, remedy: str | None = None) -> Labels:
    return frozenset(label.through(at, text, remedy) for label in labels)


def derived(labels: Labels) -> Labels:
    """For what is made from a value with these labels, and so is not the secret itself."""
    if not labels or max(labels) < AS_IT_CAME:
        return labels
    return frozenset(one if one < AS_IT_CAME else Label.of(one.rule, one.rule, None, one.trail) for one in labels)


class OtherKey(str):
    """Stands among a value's constants for any string but some names."""

    besides: frozenset[str]

    @classmethod
    def of(cls, besides: Iterable[str]) -> "Value":
        key = cls("any key")
        key.besides = frozenset(besides)
        return Value(constants=frozenset([key]))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, OtherKey) and self.besides == other.besides

    def __hash__(self) -> int:
        return hash(self.besides)


class Value(NamedTuple):
    """`objects` are addresses. Two values with the same `name` are the same value, which is how a lane is known."""

    kinds: int = 0
    constants: frozenset[str | float] = frozenset()
    objects: frozenset[int] = frozenset()
    labels: Labels = CLEAN
    name: tuple[int, object] | None = None

    @property
    def possible(self) -> bool:
        return bool(self.kinds or self.constants or self.objects)

    @property
    def may_be_string(self) -> bool:
        return bool(self.kinds & IS_STRING) or any(isinstance(one, str) for one in self.constants)

    @property
    def may_be_any_string(self) -> bool:
        return bool(self.kinds & IS_STRING) or OtherKey in map(type, self.constants)

    @property
    def may_be_number(self) -> bool:
        return bool(self.kinds & IS_NUMBER) or not all(isinstance(one, str) for one in self.constants)

    @property
    def is_string(self) -> bool:
        return self.may_be_string and not (self.kinds & ~IS_STRING or self.objects or self.may_be_number)

    @property
    def is_number(self) -> bool:
        others = self.kinds & ~(IS_NUMBER | IS_UNFINITE) or self.objects or self.may_be_string
        return self.may_be_number and not others

    @property
    def only(self) -> str | float | None:
        """The one string or number that it is, if it can be nothing else."""
        is_one = len(self.constants) == 1 and not (self.kinds or self.objects or self.may_be_any_string)
        return next(iter(self.constants)) if is_one else None

    def labelled(self, labels: Labels) -> "Value":
        if (labels := derived(labels)) <= self.labels:
            return self
        return Value(self.kinds, self.constants, self.objects, self.labels | labels, self.name)

    def without(self, kinds: int) -> "Value":
        if not self.kinds & kinds:
            return self
        return Value(self.kinds & ~kinds, self.constants, self.objects, self.labels, self.name)

    def truthy(self) -> "Value":
        constants = frozenset(filter(None, self.constants))
        return Value(self.kinds & ~(IS_NULLISH | IS_FALSE), constants, self.objects, self.labels, self.name)

    def falsy(self) -> "Value":
        constants = frozenset(one for one in self.constants if not one or isinstance(one, OtherKey))
        kinds = self.kinds & (IS_NULLISH | IS_FALSE | IS_NUMBER | IS_UNFINITE | IS_STRING)
        return Value(kinds, constants, labels=self.labels)


NOTHING = Value()
UNDEFINED, NULL, TRUE, FALSE, ABSENT = map(Value, (IS_UNDEFINED, IS_NULL, IS_TRUE, IS_FALSE, IS_ABSENT))
BOOLEAN, NUMBER, STRING = map(Value, (IS_BOOLEAN, IS_NUMBER, IS_STRING))
COMPUTED = Value(IS_NUMBER | IS_UNFINITE)


@lru_cache(maxsize=1024, typed=True)
def constant(value: str | float | bool | None) -> Value:
    if value is None or isinstance(value, bool):
        return NULL if value is None else TRUE if value else FALSE
    return COMPUTED if value == math.inf else Value(constants=frozenset([value]))


def reference(address: int) -> Value:
    return Value(objects=frozenset([address]))


def marked(labels: Labels) -> Value:
    """Labels alone, as an object's shape holds them."""
    return Value(labels=derived(labels)) if labels else NOTHING


def join(a: Value, b: Value) -> Value:
    """Either value. It is `a` itself if that covers `b`, which is how a fixed point is noticed."""
    if a is b or b is NOTHING:
        return a
    if a is NOTHING:
        return b
    if a == b:
        return a
    kinds, constants = a.kinds | b.kinds, a.constants | b.constants
    if len(constants) > _MOST_CONSTANTS:
        kinds |= sum({IS_STRING if isinstance(one, str) else IS_NUMBER for one in constants})
    if constants and kinds & (IS_STRING | IS_NUMBER):
        constants = frozenset(
            one for one in constants if not kinds & (IS_STRING if isinstance(one, str) else IS_NUMBER)
        )
    name = a.name if a.name == b.name or not b.possible else None if a.possible else b.name
    either = Value(kinds, constants, a.objects | b.objects, a.labels | b.labels, name)
    return a if either == a else either


def join_all(values: Iterable[Value]) -> Value:
    either = NOTHING
    for value in values:
        either = join(either, value)
    return either


def surely_among(value: Value, items: Iterable[Value]) -> bool:
    return value.only is not None and any(item.only == value.only for item in items)


class ByKey(NamedTuple):
    """An object's keys or entries, one case for each key. A case's labels are those on whether it is there.

    `shape` has the other labels on how many there are.
    """

    cases: tuple[Value, ...]
    shape: Labels


class Listing(NamedTuple):
    """Values in a row: those of `head`, and then any number that are like `tail`. `shape` decides how many."""

    head: tuple[Value, ...] = ()
    tail: Value | None = None
    shape: Labels = CLEAN
    by_key: ByKey | None = None

    @classmethod
    def of_keys(cls, cases: Iterable[Value], shape: Labels) -> Self:
        by_key = ByKey(tuple(cases), shape)
        item = join_all(case._replace(labels=CLEAN) for case in by_key.cases)
        return cls((), item, shape.union(*(case.labels for case in by_key.cases)), by_key)

    @property
    def turns(self) -> Labels:
        """The labels on how many there are, leaving out those that are gone through case by case."""
        return self.by_key.shape if self.by_key else self.shape

    @property
    def item(self) -> Value:
        """Any of them, without the label of its position."""
        return join_all((*self.head, self.tail or NOTHING))

    def at(self, index: int) -> Value:
        found = self.head[index] if index < len(self.head) else join(self.tail or NOTHING, UNDEFINED)
        return found.labelled(self.shape)

    def labelled(self, shape: Labels) -> "Listing":
        return Listing(self.head, self.tail, self.shape | shape) if shape else self

    def after(self, count: int) -> "Listing":
        return Listing(self.head[count:], self.tail, self.shape)

    def plus(self, other: "Listing") -> "Listing":
        if self.tail is None and len(self.head) < _LONGEST_HEAD:
            return Listing(self.head + other.head, other.tail, self.shape | other.shape)
        return Listing(self.head, join(self.tail or NOTHING, other.item), self.shape | other.shape)
