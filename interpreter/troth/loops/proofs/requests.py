"""Where secrets come from and where they must not go: the input, and `rlm`."""

import json
from collections.abc import Hashable, Iterable
from typing import NamedTuple

from tree_sitter import Node as Syntax

from ...ir.clauses import Endpoint
from .contents import Contents, key_labels
from .core import Unknown
from .data import Data, Secret
from .heap import IS_ERROR, Object, Part, Sort
from .properties import names_of
from .subject import Role, Subject
from .tasks import Settlement, Tasks, Waiter
from .values import (
    ABSENT,
    CLEAN,
    IS_ABSENT,
    IS_NULLISH,
    IS_NUMBER,
    IS_STRING,
    STRING,
    Label,
    Labels,
    Listing,
    Trail,
    Value,
    join,
    secrets_in,
    traced,
)

_UNSET = IS_NULLISH | IS_ABSENT
# What each option may be without `rlm` throwing.
_OPTIONS = {
    "use": (IS_ABSENT | IS_STRING, Sort.SLOT),
    "model": (_UNSET | IS_STRING, Sort.SLOT),
    "lane": (_UNSET | IS_STRING | IS_NUMBER, Sort.SLOT),
    "compositeState": (_UNSET, Sort.PLAIN),
    "schema": (_UNSET, Sort.PLAIN),
    "system": (_UNSET | IS_STRING, Sort.SLOT),
    **dict.fromkeys(("messages", "attach", "tools"), (_UNSET, Sort.LIST)),
    "max_steps": (_UNSET | IS_NUMBER, Sort.LIST),
}
# For these it may also throw at what is within.
_INSPECTED = ("messages", "attach", "tools", "max_steps")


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


class Requests:
    """`leaks` holds a path for each rule that may be broken, by the rule's position."""

    def __init__(self, subject: Subject, contents: Contents, tasks: Tasks) -> None:
        self.memory, self.control, self.properties = contents.memory, contents.control, contents.properties
        self.contents, self.tasks = contents, tasks
        self.subject = subject
        self._schemas = {role.name: json.loads(role.reply_schema) for role in subject.roles}
        self._composites = dict(subject.composites)
        self._roles = {role.name: role for role in subject.roles}
        self._inputs = {name for one in subject.inputs for name in (one.name, *one.folded)}
        # Every name that a call may go to, as far as a rule can tell. The empty one stands for all the rest.
        ends = (end.name for rule in subject.rules for end in (rule.source, rule.sink) if end.name not in self._inputs)
        self._targets = list(dict.fromkeys([*self._schemas, *ends, *self._composites, ""]))
        self._mentions = {
            role.name: frozenset([Label.of(-1 - number, -1, role.name, Trail(None, ""))])
            for number, role in enumerate(subject.roles)
        }
        self._lane_labels: dict[Hashable, int] = {}
        # A call with no `lane` is numbered by counting, so for these slots every call shapes the later lanes.
        self._numbered: set[str] = set()
        # By slot, the rules whose secrets a check could learn from its calls.
        self._in_calls: dict[str, set[int]] = {}
        self._is_checked = any(role.checks_read for role in subject.roles)

    def begin_pass(self) -> None:
        ends = (end for rule in self.subject.rules for end in (rule.source, rule.sink))
        self.memory.state.counts = frozenset((end.name, 0) for end in ends if end.lane and end.lane.isdigit())
        self.leaks: dict[int, Trail] = {}
        self._uncounted: set[str] = set()
        self._in_calls_grew = False
        # The lanes that calls may have, by slot.
        self.lanes: dict[str, list[Lane]] = {}

    def is_settled(self) -> bool:
        return self.memory.is_settled() and self._uncounted.isdisjoint(self._numbered) and not self._in_calls_grew

    def mention_of(self, text: object) -> Labels:
        return self._mentions.get(text, CLEAN) if isinstance(text, str) else CLEAN

    def first_state(self, at: Syntax) -> Value:
        own = {"message": join(STRING, ABSENT), Part.OTHER: Data(self.memory, at, IS_ERROR).anything()}
        self.control.error = self.memory.allocate(at, Object(Sort.PLAIN, {**own}, detail=IS_ERROR), IS_ERROR, many=True)
        fields: dict[Hashable, Value] = {role.name: self._bound(at, role) for role in self.subject.roles}
        for name, schema, optional, folded in self.subject.inputs:
            secrets = [
                Secret(rule.source.path if rule.source.name == name else (), self._source(number, None, None))
                for number, rule in enumerate(self.subject.rules)
                if not rule.among_lanes and rule.source.name in (name, *folded)
            ]
            value = Data(self.memory, at, name).value(
                json.loads(schema), [one._replace(path=()) for one in secrets] if folded else secrets
            )
            fields[name] = join(fields.get(name, value), join(value, ABSENT) if optional else value)
        return self.memory.allocate(at, Object(Sort.PLAIN, fields))

    def request(self, at: Syntax, arguments: Listing, waiter: Waiter) -> Value:
        brief, records, given = (arguments.at(index) for index in range(3))
        options = self._options(at, brief, records, given)
        routes = self._routes(options["use"], options["lane"])
        children = [slot for slot in routes if slot in self._composites]
        words = [brief, records, options["messages"], options["system"]]
        # A composite may use any name in its request.
        passed_on = self.memory.gather(options["model"], options["compositeState"], *(words if children else ()))
        handed = [str(label.lane) for label in passed_on if label < 0]
        offered = self._offered(options["tools"])
        judges = self._judges([*routes, *handed, *offered])
        judged = secrets_in(frozenset().union(*(self._read_by_checks(at, role) for role in judges)))
        carried = secrets_in(self.memory.gather(brief, records, given)) | judged
        approvers = [name for role in judges for name in role.approvers]
        relayed = self._send_all(at, routes, handed, offered, approvers, carried)

        # troth holds a reply to its schema and a child's input to its own, and quotes them in its errors.
        checked = [options["compositeState"], options["attach"], *words[1:]] if children else []
        checked += [brief] if any(self._composites[slot] for slot in children) else []
        checked += [options["compositeState"]] if any(role.is_tool for role in judges) else []
        doubted = carried | relayed if any(role.checks_read is not None for role in judges) else CLEAN
        refusal = traced(
            secrets_in(self.memory.gather(*checked)) | doubted,
            at,
            "this call may be refused for it, with an error that quotes it",
        )
        choice = (
            self.properties.identity(options["use"])
            | self.properties.identity(options["lane"])
            | self.memory.gather(options["schema"])
        )
        choice |= self.memory.gather(options["tools"], options["max_steps"])
        choice = traced(secrets_in(choice), at, "it decides who is asked here, or what the reply must be")
        echoed = frozenset(label for label in carried | relayed if self.subject.rules[label.rule].isolates)
        outcome = choice | judged | traced(echoed, at, "it is in this request, so the reply counts as well")
        whole = outcome.union(*(secret.labels for slot in handed for secret in self._replied(at, slot, Lane())))
        timing = choice | (refusal if judges else CLEAN) | (relayed if offered else CLEAN)
        reply = Settlement(error=self.control.error.labelled(whole | refusal), outcome=outcome | refusal, timing=timing)
        for slot, lane in routes.items():
            secrets = self._replied(at, slot, lane)
            schema = None if options["schema"].without(_UNSET).possible else self._schemas.get(slot)
            reply.value = join(reply.value, Data(self.memory, at, slot).value(schema, secrets).labelled(whole))
            for path, labels in secrets:
                reply.error = reply.error.labelled(labels)
                role = self._roles.get(slot)
                fields = role.failure_fields if role else ()
                if (fields and (not path or path[0] in fields)) or (role and role.checks_read is not None):
                    reply.outcome |= labels
        later = {*routes, *offered, *approvers} if offered or approvers else set()
        sinks = {number for number, rule in enumerate(self.subject.rules) if rule.sink.name in later}
        return self.tasks.promise(at, reply, waiter, sinks)

    def _offered(self, tools: Value) -> list[str]:
        """A model decides how often each is called, so their calls can no longer be counted."""
        slots = (slot for value in self.memory.reachable(tools) for _, slot in self.memory.objects(value, Sort.SLOT))
        offered = sorted({str(slot.detail) for slot in slots}) if tools.objects else []
        self.memory.state.counts = frozenset(count for count in self.memory.state.counts if count[0] not in offered)
        return offered

    def _judges(self, slots: list[str]) -> list[Role]:
        """The roles whose parameters or rules may refuse a call. A composite may reach a tool that it is not handed."""
        has_child = any(slot in self._composites for slot in slots)
        found = [role for role in self.subject.roles if role.name in slots or (has_child and role.is_tool)]
        found += [self._roles[name] for role in found for name in role.approvers if name in self._roles]
        return [role for role in found if role.is_tool or role.checks_read is not None]

    def _read_by_checks(self, at: Syntax, role: Role) -> Labels:
        read = role.checks_read or frozenset()
        slots = [slot for slot in self._targets if not read.isdisjoint(("calls", f"calls.{slot}"))]
        # The empty name stands for calls whose target is not known, which may be any of these.
        sent_to = [*slots, ""] if slots else []
        numbers = (
            number
            for number, rule in enumerate(self.subject.rules)
            if "state" in read
            or rule.source.name in slots
            or (rule.source.name in self._inputs and not read.isdisjoint(("input", f"input.{rule.source.name}")))
            or any(number in self._in_calls.get(slot, ()) for slot in sent_to)
        )
        labels = frozenset().union(*(self._source(number, None, None) for number in numbers))
        return traced(labels, at, f"an `allow` or `accept` on `{role.name}` may read it")

    def _send_all(
        self,
        at: Syntax,
        routes: dict[str, Lane],
        handed: list[str],
        offered: list[str],
        approvers: list[str],
        carried: Labels,
    ) -> Labels:
        """Send a request to all who may read it. Gives the secrets in the replies that pass between those."""
        others = [(slot, Lane()) for slot in dict.fromkeys([*handed, *offered, *approvers])]
        speakers = [*others, *(routes.items() if offered else ())]
        replies = {
            slot: traced(
                frozenset().union(*(secret.labels for secret in self._replied(at, slot, lane))),
                at,
                "this call passes it on, between a model and its tools or within a composite",
            )
            for slot, lane in speakers
        }
        for slot, lane in (*routes.items(), *others):
            # A tool's result comes back to it through the model. What else a slot hears of itself is its own lane's.
            heard = (labels for speaker, labels in replies.items() if speaker != slot or slot in offered)
            self._send(at, slot, lane, carried.union(*heard) if slot in replies else carried)
        return frozenset().union(*replies.values())

    def _routes(self, use: Value, lane: Value) -> dict[str, Lane]:
        """The slots that a call may go to. It is counted among the calls of a slot that it surely goes to."""
        counts = dict(self.memory.state.counts)
        numbers = {slot: counts.pop(slot) + 1 if slot in counts else None for slot in self._slots_of(use)}
        counts |= {slot: number for slot, number in numbers.items() if number and len(numbers) == 1}
        self.memory.state.counts = frozenset(counts.items())
        return {slot: Lane.of(lane, number) for slot, number in numbers.items()}

    def _bound(self, at: Syntax, role: Role) -> Value:
        value = self.memory.fix(Sort.SLOT, role.name).labelled(self._mentions[role.name])
        value = self.memory.new_list(at, Listing((), value), role) if role.list else value
        return join(value, ABSENT) if role.optional else value

    def _options(self, at: Syntax, brief: Value, records: Value, given: Value) -> dict[str, Value]:
        """Each option's value, once `rlm` has had its chance to throw at the arguments."""
        if any(owner.part(Part.PROTOTYPE).objects for _, owner in self.memory.objects(given)):
            raise Unknown(at, "options that may have a prototype of the loop's own")
        own = self.contents.own_fields(given)
        options = {name: own.field(name) for name in _OPTIONS}
        wanted = [(brief, _UNSET | IS_STRING, Sort.SLOT), (records, _UNSET, Sort.LIST), (given, _UNSET, Sort.PLAIN)]
        wanted += [(options[name], *allowed) for name, allowed in _OPTIONS.items()]
        doubts = [value.labels for value, kinds, sort in wanted if not self._is_only(value, kinds, sort)]
        if own.part(Part.OTHER).possible or not own.named().keys() <= _OPTIONS.keys():
            doubts.append(key_labels(own))
        doubts += [self.memory.gather(options[name]) for name in _INSPECTED if options[name].without(_UNSET).possible]
        if doubts:
            self.control.may_throw(at, self.memory.gather(options["use"]).union(*doubts))
        self.contents.require_json(
            at, records, *(options[name] for name in ("compositeState", "schema", "messages", "attach"))
        )
        return options

    def _is_only(self, value: Value, kinds: int, sort: Sort) -> bool:
        strings, numbers = value.may_be_string and not kinds & IS_STRING, value.may_be_number and not kinds & IS_NUMBER
        return not (value.kinds & ~kinds or strings or numbers) and all(
            one.sort is sort for _, one in self.memory.objects(value)
        )

    def _slots_of(self, use: Value) -> Iterable[str]:
        if use.kinds & IS_STRING:
            return self._targets
        named = [str(slot.detail) for _, slot in self.memory.objects(use, Sort.SLOT)]
        named += sorted(one for one in use.constants if isinstance(one, str))
        return dict.fromkeys([*named, "default"] if use.kinds & IS_ABSENT else named)

    def _source(self, number: int, at: Syntax | None, lane: Hashable) -> Labels:
        rule = self.subject.rules[number]
        text = f"the input `{rule.source}` is hidden" if at is None else f"this reply holds `{rule.source}`"
        if not rule.among_lanes or lane is None:
            return frozenset([Label.of(number, number, None, Trail(at, text))])
        own = self._lane_labels.setdefault((number, lane), len(self.subject.rules) + len(self._lane_labels))
        return frozenset([Label.of(own, number, lane, Trail(at, text))])

    def _replied(self, at: Syntax, slot: str, lane: Lane) -> list[Secret]:
        return [
            Secret(rule.source.path, self._source(number, at, lane.token))
            for number, rule in enumerate(self.subject.rules)
            if rule.source.name == slot and lane.may_be(rule.source.lane)
        ]

    def _send(self, at: Syntax, slot: str, lane: Lane, carried: Labels) -> None:
        self.lanes.setdefault(slot, []).append(lane)
        self.memory.steps += len(self.subject.rules) >> 3
        if lane.may_be_numbered:
            self._numbered.add(slot)
        if self._is_checked:
            self._note_in_calls(slot, carried)
        for number, rule in enumerate(self.subject.rules):
            if rule.sink.name != slot:
                continue
            counted = slot in self._numbered and _counts(rule.sink)
            if not counted and _counts(rule.sink) and (rule.among_lanes or rule.sink.lane):
                self._uncounted.add(slot)
            if lane.may_be(rule.sink.lane):
                self._find(number, carried, lane.token, at, f"this request to `{slot}` carries it")
            if lane.may_be(rule.sink.lane) or counted:
                self._take_turn(at, number, slot, None if counted else lane.token)

    def _note_in_calls(self, slot: str, carried: Labels) -> None:
        """A check sees what a call holds, that it was made, and when."""
        state, known = self.memory.state, self._in_calls.setdefault(slot, set())
        deciding = (*(side.label for side in state.sides), *state.deciding, *state.spent, *state.late)
        found = {label.rule for label in (*carried, *deciding) if label >= 0}
        self._in_calls_grew |= not found <= known
        known |= found

    def _take_turn(self, at: Syntax, number: int, slot: str, lane: Hashable) -> None:
        """A secret may end the sink's requests early, and have no other say in which comes next."""
        state = self.memory.state
        self.memory.task.sinks.add(number)
        self._find(
            number, state.spent, lane, at, f"it may have decided on earlier requests to `{slot}`, and this one follows"
        )
        if self.control.is_contested(number):
            self._find(number, state.late, lane, at, f"it may change this request's place among those to `{slot}`")
        sides = [side for side in state.sides if _is_secret(side.label, number, lane)]
        for side in sides:
            side.region.callers.add(side.number)
        for region, _, label in sides:
            if len(region.callers) > 1:
                self._find(number, [label], lane, at, f"it chooses between this request to `{slot}` and another")
            elif region.contested:
                self._find(number, [label], lane, at, f"it may skip this request while others go on to `{slot}`")
        if sides or any(_is_secret(label, number, lane) for label in state.deciding):
            self.control.cut_short.add(number)

    def _find(self, number: int, labels: Iterable[Label], lane: Hashable, at: Syntax, text: str) -> None:
        for label in labels:
            if _is_secret(label, number, lane):
                self.leaks.setdefault(number, Trail(at, text, label.trail))


def _is_secret(label: Label, rule: int, lane: Hashable) -> bool:
    """A lane may see its own replies."""
    return label.rule == rule and (lane is None or label.lane != lane)


def _counts(sink: Endpoint) -> bool:
    """Whether the numbering of lanes could matter to it."""
    return sink.lane is None or sink.lane.isdigit()
