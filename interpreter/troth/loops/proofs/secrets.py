"""Where each rule's secret comes from, in inputs and replies, and whether it reaches the rule's sink."""

import json
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

from tree_sitter import Node as Syntax

from ...ir.clauses import RESULT, Endpoint, FlowRule
from ...ir.values import Json
from .control import Control
from .heap import AS_GIVEN, IS_ERROR, OWNS_ITEMS, Object, Part, Sort
from .memory import Memory, Task
from .properties import names_of
from .subject import Role, Subject
from .values import (
    ABSENT,
    AS_IT_CAME,
    CLEAN,
    IS_ABSENT,
    IS_BOOLEAN,
    IS_JSON,
    IS_NULL,
    IS_NULLISH,
    IS_NUMBER,
    IS_STRING,
    NOTHING,
    STRING,
    UNDEFINED,
    Label,
    Labels,
    Listing,
    Trail,
    Value,
    derived,
    join,
    join_all,
    reference,
    secrets_in,
    traced,
)

_KINDS = {"null": IS_NULL, "boolean": IS_BOOLEAN, "integer": IS_NUMBER, "number": IS_NUMBER, "string": IS_STRING}
# These change what the keywords beside them mean.
_OPAQUE = ("$ref", "prefixItems", "patternProperties")
_DEEPEST = 5
_GIVE_A_SCHEMA = "give that input or slot a schema, so that the hidden field can be told from the rest"

_UNSET = IS_NULLISH | IS_ABSENT
_LEAVE_IT_OUT = (
    "leave it out, with all that is computed from it; to reveal a part on purpose, see `except` in the manual's Proofs"
)
_DROP_THE_FIELD = "name the fields that may be sent, or leave this one out with `({{ {}, ...rest }}) => rest`"
_ONE_FUNCTION = "give each participant a `lane`, and make all of its calls in one function that keeps its replies"
_ASK_ALIKE = "ask the same things whatever it is; to stop early, `break` or `return` right where you test it"
_RETURN_ALIKE = "return in the same way whatever it is; it may only decide to `refuse` or to throw"
_IN_TURN = "make these requests one after another, or use it only once they have all been made"
_GIVE_IT_WHOLE = "give the function after `except` the whole hidden value, as it came, and send only what it returns"


class Secret(NamedTuple):
    path: tuple[str, ...]
    labels: Labels


class Data:
    """Makes the objects of one input or one reply."""

    def __init__(self, memory: Memory, at: Syntax, tag: Hashable = None) -> None:
        self._memory = memory
        self._at = at
        self._tag = tag
        self._any: Value | None = None

    def value(self, schema: Json, secrets: Sequence[Secret] = (), place: tuple[Hashable, ...] = ()) -> Value:
        self._memory.spend(self._at, 1)
        whole = CLEAN.union(*(secret.labels for secret in secrets if not secret.path))
        deeper = [secret for secret in secrets if secret.path]
        value = self._unlabelled(schema, deeper, place)
        return value._replace(labels=whole) if whole else value  # These are the secret itself.

    def anything(self, kinds: int = IS_JSON) -> Value:
        if self._any is None:
            self._any = self._nested(Sort.DATA, {}, (), kinds)
        return self._any

    def _unlabelled(self, schema: Json, secrets: Sequence[Secret], place: tuple[Hashable, ...]) -> Value:
        known = isinstance(schema, Mapping) and len(place) < _DEEPEST and not any(key in schema for key in _OPAQUE)
        if known and "type" in schema:
            types = [schema["type"]] if isinstance(schema["type"], str) else schema["type"]
            return join_all(self._typed(type_, schema, secrets, place) for type_ in dict.fromkeys(types))
        if known and "enum" in schema and all(isinstance(one, str) for one in schema["enum"]):
            return self._typed("string", schema, secrets, place)
        if known and (options := schema.get("anyOf")):
            return join_all(self._unlabelled(one, secrets, (*place, index)) for index, one in enumerate(options))
        return self._text(secrets, place) if secrets else self.anything()

    def _typed(self, type_: str, schema: Json, secrets: Sequence[Secret], place: tuple[Hashable, ...]) -> Value:
        if type_ == "array":
            item = self.value(schema.get("items"), secrets, (*place, Part.ITEMS))
            return self._allocate(Sort.LIST, {Part.ITEMS: item}, place)
        if type_ == "object":
            return self._allocate(Sort.PLAIN, self._fields(schema, secrets, place), place)
        if type_ == "string" and secrets:
            return self._text(secrets, place)._replace(kinds=IS_STRING)
        return Value(_KINDS[type_]) if type_ in _KINDS else self._unlabelled(None, secrets, place)

    def _fields(self, schema: Json, secrets: Sequence[Secret], place: tuple[Hashable, ...]) -> dict[Hashable, Value]:
        properties, others = schema.get("properties", {}), schema.get("additionalProperties")
        fields: dict[Hashable, Value] = {}
        for name in dict.fromkeys([*properties, *(secret.path[0] for secret in secrets)]):
            inner = [Secret(secret.path[1:], secret.labels) for secret in secrets if secret.path[0] == name]
            value = self.value(properties.get(name, others), inner, (*place, name))
            fields[name] = value if name in schema.get("required", ()) else join(value, ABSENT)
        return fields | {Part.OTHER: NOTHING if others is False else self.value(others, (), (*place, Part.OTHER))}

    def _text(self, secrets: Sequence[Secret], place: tuple[Hashable, ...]) -> Value:
        """With no schema to tell, the secret may be a field, a field of each item, or somewhere in a string."""
        within = CLEAN.union(*(secret.labels for secret in secrets))
        within = traced(within, None, "with no schema, this may be a text that holds it", _GIVE_A_SCHEMA)
        fields = self._fields({}, secrets, (*place, Sort.TEXT)) | {Part.LETTERS: Value(labels=within)}
        return self._nested(Sort.TEXT, fields, place, IS_JSON)

    def _nested(self, sort: Sort, fields: dict[Hashable, Value], place: tuple[Hashable, ...], kinds: int) -> Value:
        """An object that also stands for those within it."""
        address = self._memory.address(self._at, sort, (self._tag, place), many=True)
        itself = join(Value(kinds), reference(address))
        fields = {Part.ITEMS: itself, Part.OTHER: itself} | fields
        self._memory.allocate(self._at, Object(sort, fields, detail=AS_GIVEN), (self._tag, place), many=True)
        return itself

    def _allocate(self, sort: Sort, fields: dict[Hashable, Value], place: tuple[Hashable, ...]) -> Value:
        many = any(isinstance(step, Part) or step is Sort.TEXT for step in place)
        return self._memory.allocate(
            self._at,
            Object(sort, fields, detail=OWNS_ITEMS if sort is Sort.LIST else None),
            (self._tag, place),
            many=many,
        )


class Lane(NamedTuple):
    """`names` are those that it may be given, or None for any. Two lanes with one `token` are the same lane.

    A call that is given none has its `number` among the slot's calls, which may not be known.
    """

    names: list[str] | None = None
    may_be_numbered: bool = False
    number: int | None = None
    token: Hashable = None

    @classmethod
    def of(cls, option: Value, number: int | None) -> "Lane":
        names = names_of(option.without(_UNSET))
        if option.kinds & _UNSET:
            return cls(names, may_be_numbered=True, number=number)
        return cls(names, token=names[0] if names and len(names) == 1 else option.name)

    def may_be(self, name: str | None) -> bool:
        if name is None or self.names is None or name in self.names:
            return True
        return self.may_be_numbered and (name.isdigit() if self.number is None else name == str(self.number))


class Secrets:
    """A rule is known by its position. `rivalled` are those whose sink more than one task may call."""

    def __init__(self, subject: Subject, control: Control) -> None:
        self.memory, self.control, self.subject = control.memory, control, subject
        self.inputs = {name for one in subject.inputs for name in (one.name, *one.folded)}
        self._mentions = {
            role.name: frozenset([Label.of(-1 - number, -1, role.name, Trail(None, ""))])
            for number, role in enumerate(subject.roles)
        }
        self._lane_labels: dict[Hashable, int] = {}
        # A call with no `lane` is numbered by counting, so for these slots every call shapes the later lanes.
        self._numbered: set[str] = set()
        # By slot, the rules whose secrets a check could learn from its calls, and the child that was given each.
        self._in_calls: dict[str, set[tuple[int, str | None]]] = {}
        self._hides = {number for number, rule in enumerate(subject.rules) if not (rule.isolates or rule.among_lanes)}
        self._is_checked = any(role.checks_read for role in subject.roles)

    def begin_pass(self) -> None:
        ends = (end for rule in self.subject.rules for end in (rule.source, rule.sink))
        self.memory.state.counts = frozenset((end.name, 0) for end in ends if end.lane and end.lane.isdigit())
        self.rivalled: set[int] = set()
        self._callers: dict[int, Task] = {}
        # A path for each rule that may be broken, and for each that may be if it is rivalled.
        self._leaks: dict[int, Trail] = {}
        self._races: dict[int, Trail] = {}
        self._uncounted: set[str] = set()
        self._in_calls_grew = False
        # The lanes that calls may have, by slot.
        self.lanes: dict[str, list[Lane]] = {}

    def is_settled(self) -> bool:
        return self.memory.is_settled() and self._uncounted.isdisjoint(self._numbered) and not self._in_calls_grew

    def leak(self, number: int) -> Trail | None:
        return self._leaks.get(number) or (self._races.get(number) if number in self.rivalled else None)

    def mention_of(self, text: object) -> Labels:
        return self._mentions.get(text, CLEAN) if isinstance(text, str) else CLEAN

    def first_state(self, at: Syntax) -> Value:
        own = {"message": join(STRING, ABSENT), Part.OTHER: Data(self.memory, at, IS_ERROR).anything()}
        self.control.error = self.memory.allocate(at, Object(Sort.PLAIN, {**own}, detail=IS_ERROR), IS_ERROR, many=True)
        fields: dict[Hashable, Value] = {role.name: self._bound(at, role) for role in self.subject.roles}
        for name, schema, optional, folded in self.subject.inputs:
            secrets = [
                Secret(() if folded else rule.source.path, self._source(number, None, None))
                for number, rule in enumerate(self.subject.rules)
                if not rule.among_lanes and rule.source.name in (name, *folded)
            ]
            value = Data(self.memory, at, name).value(json.loads(schema), secrets)
            fields[name] = join(fields.get(name, value), join(value, ABSENT) if optional else value)
        return self.memory.allocate(at, Object(Sort.PLAIN, fields))

    def replied(self, at: Syntax, slot: str, lane: Lane) -> list[Secret]:
        return [
            Secret(rule.source.path, self._source(number, at, lane.token))
            for number, rule in enumerate(self.subject.rules)
            if rule.source.name == slot and lane.may_be(rule.source.lane)
        ]

    def release(self, at: Syntax, function: str, arguments: Listing) -> Value:
        """Call a function that an `except` names. It gets and gives copies, and the run ends if it throws."""
        labels = self.memory.gather(arguments.item) | derived(arguments.shape)
        self.control.may_end_run(secrets_in(labels))
        excepted = {label for label in secrets_in(labels) if function in self.subject.rules[label.rule].excepts}
        altered = frozenset(label for label in excepted if label < AS_IT_CAME)
        kept = labels - excepted | traced(altered, at, f"`{function}` is given something made from it", _GIVE_IT_WHOLE)
        return join(Data(self.memory, at).anything(), UNDEFINED).labelled(kept)

    def send(self, at: Syntax, slot: str, lane: Lane, carried: Labels, child: str | None = None) -> None:
        """The result is sent like a request."""
        self.lanes.setdefault(slot, []).append(lane)
        self.memory.steps += len(self.subject.rules) >> 3
        if lane.may_be_numbered:
            self._numbered.add(slot)
        self.note_in_calls(slot, carried, child)
        if self._is_checked:  # A check also sees that the call was made, and when.
            state, held = self.memory.state, {label.rule for label in carried}
            deciding = (*(side.label for side in state.sides), *state.deciding, *state.spent, *state.late)
            self.note_in_calls(slot, [label for label in deciding if label.rule not in held])
        for number, rule in enumerate(self.subject.rules):
            if rule.sink.name != slot:
                continue
            counted = slot in self._numbered and _counts(rule.sink)
            if not counted and _counts(rule.sink) and (rule.among_lanes or rule.sink.lane):
                self._uncounted.add(slot)
            if lane.may_be(rule.sink.lane):
                what = "the result" if slot == RESULT else f"this request to `{slot}`"
                end = Trail(at, f"{what} carries it", None, _way_out_of(rule))
                _find(self._leaks, number, carried, lane.token, end)
            if lane.may_be(rule.sink.lane) or counted:
                self._take_turn(at, number, slot, None if counted else lane.token)

    def note_in_calls(self, slot: str, labels: Iterable[Label], child: str | None = None) -> None:
        """A check sees what a call and its reply hold."""
        if self._is_checked:
            known = self._in_calls.setdefault(slot, set())
            found = {(label.rule, child) for label in labels if label >= 0}
            self._in_calls_grew |= not found <= known
            known |= found

    def read_through(self, read: frozenset[str], new_to: str | None) -> Labels:
        """The secrets within reach of checks that read these names.

        What a child was given, and `hide` lets it repeat, is not `new_to` it when a check finds that in its calls.
        """
        numbers = {
            number
            for number, rule in enumerate(self.subject.rules)
            if "state" in read
            or (rule.source.name in self.inputs and not read.isdisjoint(("input", f"input.{rule.source.name}")))
        }
        reads_some = any(name.startswith("calls") for name in read)
        for slot, held in self._in_calls.items():
            # The empty name stands for calls whose target is not known.
            if "calls" in read or f"calls.{slot}" in read or (reads_some and not slot):
                numbers.update(
                    number for number, child in held if not (new_to and child == new_to and number in self._hides)
                )
        return derived(CLEAN.union(*(self._source(number, None, None) for number in numbers)))

    def _bound(self, at: Syntax, role: Role) -> Value:
        value = self.memory.fix(Sort.SLOT, role.name).labelled(self._mentions[role.name])
        value = self.memory.new_list(at, Listing((), value), role) if role.list else value
        return join(value, ABSENT) if role.optional else value

    def _source(self, number: int, at: Syntax | None, lane: Hashable) -> Labels:
        rule = self.subject.rules[number]
        trail = Trail(at, f"`{rule.source}` is hidden" if at is None else f"this reply holds `{rule.source}`")
        if not rule.among_lanes or lane is None:
            return frozenset([Label.of(number + (AS_IT_CAME if rule.excepts else 0), number, None, trail)])
        own = self._lane_labels.setdefault((number, lane), len(self.subject.rules) + len(self._lane_labels))
        return frozenset([Label.of(own, number, lane, trail)])

    def _take_turn(self, at: Syntax, number: int, slot: str, lane: Hashable) -> None:
        """A secret may end the sink's requests early, and have no other say in which comes next."""
        state, task = self.memory.state, self.memory.task

        def find(labels: Iterable[Label], text: str, remedy: str) -> None:
            end = Trail(at, "it decides what is returned", None, _RETURN_ALIKE) if slot == RESULT else None
            _find(
                self._races if remedy is _IN_TURN else self._leaks,
                number,
                labels,
                lane,
                end or Trail(at, text, None, remedy),
            )

        task.sinks.add(number)
        if task.is_repeated or self._callers.setdefault(number, task) is not task:
            self.rivalled.add(number)
        find(state.spent, f"it may have decided on earlier requests to `{slot}`, and this one follows", _ASK_ALIKE)
        if self.control.is_contested(number):
            find(state.late, f"it may change this request's place among those to `{slot}`", _IN_TURN)
        sides = [side for side in state.sides if _is_secret(side.label, number, lane)]
        # A set's order differs from one process to the next, and the path that is shown should not.
        sides.sort(key=lambda side: (side.label.trail.remedy is None, side.label.trail.text))
        for side in sides:
            side.region.callers.add(side.number)
        for region, _, label in sides:
            if len(region.callers) > 1:
                find([label], f"it chooses between this request to `{slot}` and another", _ASK_ALIKE)
            elif region.contested:
                find([label], f"it may skip this request while others go on to `{slot}`", _IN_TURN)
        if sides or any(_is_secret(label, number, lane) for label in state.deciding):
            self.control.cut_short.add(number)


def _way_out_of(rule: FlowRule) -> str:
    if rule.among_lanes or rule.excepts:
        return _ONE_FUNCTION if rule.among_lanes else _GIVE_IT_WHOLE
    return _DROP_THE_FIELD.format(rule.source.path[-1]) if rule.source.path else _LEAVE_IT_OUT


def _find(found: dict[int, Trail], rule: int, labels: Iterable[Label], lane: Hashable, end: Trail) -> None:
    for label in labels:
        if _is_secret(label, rule, lane):
            found.setdefault(rule, end._replace(before=label.trail))


def _is_secret(label: Label, rule: int, lane: Hashable) -> bool:
    """A lane may see its own replies."""
    return label.rule == rule and (lane is None or label.lane != lane)


def _counts(sink: Endpoint) -> bool:
    """Whether the numbering of lanes could matter to it."""
    return sink.lane is None or sink.lane.isdigit()
