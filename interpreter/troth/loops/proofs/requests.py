"""What a call of `rlm` sends, and to whom; and what may be learnt from its reply, its failure and its timing.

It has no model of a child, a check or an error's wording. Whatever one is given may be in all that comes of it.
Only a reply, which includes a child's result, is taken to be free of its request; and under `isolate`, not even that.
"""

import json
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from tree_sitter import Node as Syntax

from ...ir.options import SAID
from .contents import Contents, key_labels
from .core import Unknown
from .heap import Part, Sort
from .secrets import Data, Lane, Secrets
from .subject import Failure, Role
from .tasks import AWAITED, Settlement, Tasks, Waiter
from .values import (
    CLEAN,
    IS_ABSENT,
    IS_NULLISH,
    IS_NUMBER,
    IS_STRING,
    Labels,
    Listing,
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
    **dict.fromkeys(("messages", "attach", "tools", "describe"), (_UNSET, Sort.LIST)),
    "max_steps": (_UNSET | IS_NUMBER, Sort.LIST),
}
# For these it may also throw at what is within.
_INSPECTED = ("messages", "attach", "tools", "describe", "max_steps")
_CHOOSING = ("schema", "tools", "max_steps")

_NARROW_THE_CHECK = (
    "have the rule read only its own call and reply, or remove its `otherwise`, so that a no ends the run"
)
_DROP_THE_ERROR = "do not pass on what the error says"
_LET_IT_END = "let that failure end the run, or go on in the same way whether the call fails or not"
_USE_HIDE = "keep it out of that request too; or use `hide`, which lets a seat that has seen it speak"


class _Reach(NamedTuple):
    """Who may read a call. It is put to one of `routes`, and the others come into it by the way.

    `unseen` are the tools and the default seat, which a child may call though it is not handed them.
    """

    routes: dict[str, Lane]
    children: list[str]
    handed: list[str]
    offered: list[str]
    approvers: list[str]
    unseen: list[str]

    @property
    def child(self) -> str | None:
        """The composite that it surely goes to."""
        return self.children[0] if self.children and len(self.routes) == 1 else None

    @property
    def others(self) -> list[str]:
        return list(dict.fromkeys([*self.handed, *self.offered, *self.approvers, *self.unseen]))


class Requests:
    """`excused` has, for each rule, the failures that a lenient proof took to end the run."""

    def __init__(self, secrets: Secrets, contents: Contents, tasks: Tasks) -> None:
        self.memory, self.control, self.properties = contents.memory, contents.control, contents.properties
        self.secrets, self.contents, self.tasks = secrets, contents, tasks
        self.subject = subject = secrets.subject
        self.excused: dict[int, set[tuple[str, Failure]]] = defaultdict(set)
        self._schemas = {role.name: json.loads(role.reply_schema) for role in subject.roles}
        self._composites = subject.composites
        self._roles = {role.name: role for role in subject.roles}
        ends = [end.name for rule in subject.rules for end in (rule.source, rule.sink) if end.name != "result"]
        # Every name that a call may go to, as far as a rule can tell. The empty one stands for all the rest.
        named = [*self._roles, *(end for end in ends if end not in secrets.inputs), *self._composites, ""]
        self._targets = list(dict.fromkeys(named))
        # The runtime keeps a child from a tool that a rule names, unless it was handed that.
        self._unseen = [role.name for role in subject.roles if role.is_tool and role.name not in ends]
        self._unseen += {"default"}.intersection(ends)

    def request(self, at: Syntax, arguments: Listing, waiter: Waiter) -> Value:
        brief, records, given = (arguments.at(index) for index in range(3))
        options, gather = self._options(at, brief, records, given), self.memory.gather
        passed = gather(brief, records, given)
        reach = self._reach(options, gather(brief, records, *(options[name] for name in SAID)))
        judges = [role for slot in (*reach.routes, *reach.others) if (role := self._roles.get(slot))]

        # What decides whether the call goes ahead is as good as sent.
        approved = CLEAN.union(*(self._heard_from(at, slot, Lane()) for slot in reach.approvers))
        judged = approved.union(*(self._read_by_checks(at, role, None) for role in judges))
        carried = secrets_in(passed) | judged
        relayed = self._send_all(at, reach, carried)
        known = carried | relayed

        chosen = self.properties.identity(options["use"]) | self.properties.identity(options["lane"])
        chosen = secrets_in(chosen | gather(*(options[name] for name in _CHOOSING)))
        chosen = traced(chosen, at, "it decides who is asked here, or what the reply must be")
        echoed = frozenset(label for label in known if self.subject.rules[label.rule].isolates)
        echoed = traced(echoed, at, "it is in this request, so the reply counts as well", _USE_HIDE)
        refusal = known if any(role.checks_read is not None for role in judges) else CLEAN
        refusal |= secrets_in(gather(options["compositeState"])) if any(role.is_tool for role in judges) else CLEAN
        refusal = traced(refusal, at, "this call may be refused for it", _LET_IT_END)

        # A child may give back the name of a slot that it was handed.
        names = CLEAN.union(*map(self.secrets.mention_of, reach.handed)) if reach.children else CLEAN
        answering = (self._heard_from(at, slot, Lane()) for slot in (*reach.handed, *reach.unseen))
        learnt = approved.union(*(self._read_by_checks(at, role, reach.child) for role in judges))
        shared = (chosen | learnt | echoed | names).union(*answering)
        quoted = traced(known, at, "it is in this request, which an error may quote", _DROP_THE_ERROR)
        # Another seat gives other replies, which `hide` leaves alone. But it also fails in ways of its own.
        seat = traced(secrets_in(gather(options["model"])), at, "it chooses a seat, which may fail", _LET_IT_END)
        reply = Settlement(
            error=self.control.error.labelled(shared | quoted),
            outcome=seat | chosen | judged | echoed | refusal,
            timing=chosen | refusal | (relayed if reach.offered else CLEAN),
        )
        for slot, lane in reach.routes.items():
            self._answer(at, reply, slot, lane, options["schema"], shared, known)

        # A repair, or a request that a guard has held back, may leave after those that the loop makes next.
        is_held = (
            any(role.has_schema or role.checks_read is not None for role in judges)
            or options["schema"].without(_UNSET).possible
        )
        later = {*reach.routes, *reach.others} if reach.offered or reach.children or is_held else set()
        sinks = {number for number, rule in enumerate(self.subject.rules) if rule.sink.name in later}
        self.secrets.rivalled |= set() if waiter is AWAITED else sinks
        return self.tasks.promise(at, reply, waiter, sinks)

    def _answer(
        self, at: Syntax, reply: Settlement, slot: str, lane: Lane, option: Value, labels: Labels, known: Labels
    ) -> None:
        """Add what comes of the call if it goes to this slot. `option` is its `schema`."""
        role, is_child = self._roles.get(slot), slot in self._composites
        failing = "a composite is given it here, and may fail for it" if is_child else "this may fail for its size"
        given = traced(known, at, failing, _LET_IT_END)
        reply.outcome |= (caught := self._unless_excused(slot, "given", given))
        reply.timing |= (
            traced(known, at, "a composite is given it here, and may take longer for it") if is_child else caught
        )
        has_own_schema = option.without(_UNSET).possible
        secrets, schema = self.secrets.replied(at, slot, lane), None if has_own_schema else self._schemas.get(slot)
        reply.value = join(reply.value, Data(self.memory, at, slot).value(schema, secrets).labelled(labels))
        self.secrets.note_in_calls(slot, labels.union(*(secret.labels for secret in secrets)))
        for path, held in secrets:
            reply.error = reply.error.labelled(held)
            fields = role.failure_fields if role else ()
            if (fields and (not path or path[0] in fields)) or (role and role.checks_read is not None):
                reply.outcome |= held
            elif is_child or has_own_schema or role is None or role.has_schema:
                held = traced(held, at, "it may make this reply unusable", _LET_IT_END)
                reply.outcome |= self._unless_excused(slot, "reply", held)

    def _unless_excused(self, slot: str, failure: Failure, labels: Labels) -> Labels:
        if not self.subject.lenient:
            return labels
        for label in labels:
            self.excused[label.rule].add((slot, failure))
        return CLEAN

    def _reach(self, options: dict[str, Value], words: Labels) -> _Reach:
        routes, offered = self._routes(options["use"], options["lane"]), self._offered(options["tools"])
        children = [slot for slot in routes if slot in self._composites]
        # A composite may use any name in its request.
        passed_on = self.memory.gather(options["model"], options["compositeState"]) | (words if children else CLEAN)
        reach = _Reach(routes, children, [str(label.lane) for label in passed_on if label < 0], offered, [], [])
        while True:
            slots = [*routes, *reach.others]
            approvers = [name for slot in slots if slot in self._roles for name in self._roles[slot].approvers]
            unseen = self._unseen if any(slot in self._composites for slot in slots) else []
            if (wider := reach._replace(approvers=sorted(set(approvers)), unseen=unseen)) == reach:
                break
            reach = wider
        # A model decides how often each tool is called, so their calls can no longer be counted.
        self.memory.state.counts = frozenset(one for one in self.memory.state.counts if one[0] not in reach.offered)
        return reach

    def _offered(self, tools: Value) -> list[str]:
        slots = (slot for value in self.memory.reachable(tools) for _, slot in self.memory.objects(value, Sort.SLOT))
        return sorted({str(slot.detail) for slot in slots}) if tools.objects else []

    def _read_by_checks(self, at: Syntax, role: Role, new_to: str | None) -> Labels:
        labels = self.secrets.read_through(role.checks_read, new_to) if role.checks_read else CLEAN
        return traced(labels, at, f"an `allow` or `accept` on `{role.name}` may read it", _NARROW_THE_CHECK)

    def _heard_from(self, at: Syntax, slot: str, lane: Lane) -> Labels:
        labels = CLEAN.union(*(secret.labels for secret in self.secrets.replied(at, slot, lane)))
        return traced(labels, at, "this call passes it on: to a tool, a model, a composite or an approver")

    def _send_all(self, at: Syntax, reach: _Reach, carried: Labels) -> Labels:
        """Send a request to all who may read it. Gives the secrets in the replies that pass between those."""
        speakers = [(slot, Lane()) for slot in reach.others] + [*(reach.routes.items() if reach.offered else ())]
        replies = [(slot, self._heard_from(at, slot, lane)) for slot, lane in speakers]
        for slot, lane in reach.routes.items():
            hears = reach.offered or slot in reach.children
            heard = (labels for speaker, labels in replies if hears and (speaker != slot or slot in reach.others))
            self.secrets.send(at, slot, lane, carried.union(*heard), reach.child)
        for slot in reach.others:
            # Only a seat that stands in as the `model`, or that approves, is asked just once.
            hears_itself = reach.children or slot in reach.offered or slot in reach.unseen
            heard = (labels for speaker, labels in replies if speaker != slot or hears_itself)
            self.secrets.send(at, slot, Lane(), carried.union(*heard), reach.child)
            self.secrets.note_in_calls(slot, self._heard_from(at, slot, Lane()))
        return CLEAN.union(*(labels for _, labels in replies))

    def _routes(self, use: Value, lane: Value) -> dict[str, Lane]:
        """The slots that a call may go to. It is counted among the calls of a slot that it surely goes to."""
        counts = dict(self.memory.state.counts)
        numbers = {slot: counts.pop(slot) + 1 if slot in counts else None for slot in self._slots_of(use)}
        counts |= {slot: number for slot, number in numbers.items() if number and len(numbers) == 1}
        self.memory.state.counts = frozenset(counts.items())
        return {slot: Lane.of(lane, number) for slot, number in numbers.items()}

    def _slots_of(self, use: Value) -> Iterable[str]:
        if use.may_be_any_string:
            return self._targets
        named = [str(slot.detail) for _, slot in self.memory.objects(use, Sort.SLOT)]
        named += sorted(one for one in use.constants if isinstance(one, str))
        return dict.fromkeys([*named, "default"] if use.kinds & IS_ABSENT else named)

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
