"""All that can be known, before the first request, of the runs below a plan."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ..documents import javascript as js
from ..documents.loop_facts import Call, LoopFacts, loop_facts
from ..ir.codes import Kind
from ..ir.diagnostics import error
from ..ir.located import Located, written_at
from ..ir.nodes import Slot
from ..ir.source import Span
from .inputs import input_names
from .names import Names, cycle_error
from .plan import CompositeTarget, Plan, SeatTarget
from .planner import Faults, make_plan


class _Link(NamedTuple):
    """A composite may run within itself, provided that its slots or its forwarded input differ."""

    name: str
    path: str
    bound: tuple[tuple[str, CompositeTarget], ...]
    forwarded: int | None


def _link(plan: Plan, forwarded: int | None) -> _Link:
    bound = ((slot, one) for slot, targets in plan.slots.items() for one in targets if isinstance(one, CompositeTarget))
    return _Link(plan.composite.name, plan.composite.path, tuple(bound), forwarded)


class Survey:
    """The plans and seats below a root, as far as the loops' text shows them. Raises what would stop them."""

    def __init__(self, names: Names, root: Plan, depth: int) -> None:
        self.plans: list[Plan] = []
        self.seats: list[SeatTarget] = []
        self._names = names
        self._depth = depth
        self._seen: set[object] = set()
        self._faults = Faults()
        self._visit(root, [_link(root, None)])
        self._faults.raise_any()

    def _visit(self, plan: Plan, chain: list[_Link]) -> None:
        self.plans.append(plan)
        facts = loop_facts(plan.composite.loop.text)
        with self._faults.collected():
            self.seats += self._implicit_seats(plan, facts)
        for name, targets in (*plan.slots.items(), *((name, (target,)) for name, target in plan.named.items())):
            for target in targets:
                if isinstance(target, SeatTarget):
                    self.seats.append(target)
                    continue
                for call in _calls_to(name, facts):
                    with self._faults.collected():
                        self._descend(plan, name, target, call, chain)

    def _implicit_seats(self, plan: Plan, facts: LoopFacts) -> Iterator[SeatTarget]:
        loop = plan.composite.loop
        for call in facts.calls:
            if (model := call.option("model")) and (name := js.string_value(model)):
                yield self._names.seat(written_at(name, js.span_of(loop, model)), plan.composite)
            elif (
                call.options is not None
                and not call.options.keys() & {"use", "model"}
                and not _avoidable(call, plan, facts)
            ):
                yield plan.default or self._names.default("this call has no `use`", js.span_of(loop, call.node))
        for clause in plan.target.clauses:
            if clause.judges:
                yield self._names.default("this clause needs a judge", clause.span, "clause-judge")

    def _descend(self, parent: Plan, slot: str, target: CompositeTarget, call: Call | None, chain: list[_Link]) -> None:
        declared = parent.composite.slots.get(slot)
        span = js.span_of(parent.composite.loop, call.node) if call else (declared or parent.composite).span
        given, later = _child_input(parent, target, call, span)
        forwarded = id(given.value) if given.value else None
        _check_service(target, parent, declared, later, given, span)
        plan = make_plan(self._names, target, given, later=later, parent=parent)
        link = _link(plan, forwarded)
        if link in chain or len(chain) > self._depth:
            raise cycle_error([earlier.name for earlier in (*chain, link)], span, circular=link in chain)
        if (key := (target, forwarded, frozenset(later))) not in self._seen:
            self._seen.add(key)
            self._visit(plan, [*chain, link])


def _avoidable(call: Call, plan: Plan, facts: LoopFacts) -> bool:
    """Whether a call hangs on an optional input that is unset, or is what happens without a slot that is bound."""
    unset = plan.target.config.keys() - plan.values.keys()
    return any(
        (otherwise and facts.field_of(test) in plan.slots) or unset & set(map(facts.field_of, js.descendants(test)))
        for test, otherwise in js.tests_governing(call.node)
    )


def _calls_to(slot: str, facts: LoopFacts) -> list[Call | None]:
    """The calls that certainly go to a slot; failing that, one about which nothing is known."""
    uses = [(call, call.option("use")) for call in facts.calls]
    certain = [call for call, use in uses if slot in (facts.field_of(use), facts.list_of(use), js.string_value(use))]
    plain = [
        call for call, use in uses if use and not (facts.field_of(use) or facts.list_of(use) or js.string_value(use))
    ]
    sole = (
        plain
        if len(plain) == 1 and not facts.rlm_escapes and all(call.options is not None for call in facts.calls)
        else []
    )
    return [*(certain or sole)] or [None]


def _child_input(parent: Plan, target: CompositeTarget, call: Call | None, span: Span) -> tuple[Located, set[str]]:
    """What a call is known to pass, and the names that it may pass besides."""
    nothing, anything = Located({}), set(input_names(target))
    if call is None or call.options is None:
        return nothing, anything
    later = {"task_brief"} if call.brief or call.records else set()
    later |= {"records"} if call.records else set()
    later |= set(target.composite.slots) if "model" in call.options else set()
    if (state := call.option("compositeState")) is None:
        return nothing, later
    facts = loop_facts(parent.composite.loop.text)
    if (field := facts.field_of(state)) and field in parent.values and not facts.altered(field):
        value = parent.values[field]
        return (value, later) if isinstance(value.value, dict) else (nothing, anything)
    written = js.properties(state)
    if written is None:
        return nothing, anything
    return written_at(dict.fromkeys(written.keys() - anything), span), later | written.keys()


def _check_service(
    target: CompositeTarget, parent: Plan, slot: Slot | None, later: set[str], given: Located, span: Span
) -> None:
    role = f"`{target.name}` cannot serve " + (f"the slot `{slot.name}`" if slot else "this call")
    supplied = later | target.values.keys()
    needs = [name for name, field in target.config.items() if field.required and name not in supplied]
    if needs and not given.value and given.place is None:
        binding = f"{{compose: {target.name}, with: {{{needs[0]}: ...}}}}"
        help = f"give it under `with`, as in --set '{slot.name}={binding}'" if slot else "pass it in `compositeState`"
        message = f"{role}: it needs the input `{needs[0]}`, which the call does not pass"
        raise error(Kind.CANNOT_SERVE, message, target.span or span, help)
    wanted, offered = slot and parent.composite.reply_schema(slot), target.offered
    if wanted and offered and (reason := _mismatch(wanted.value, offered)):
        raise error(Kind.CANNOT_SERVE, f"{role}: {reason}", wanted.span, "bind a composite whose result fits")


def _mismatch(wanted: Mapping[str, object], offered: Mapping[str, object]) -> str | None:
    types = wanted.get("type"), offered.get("type")
    if all(type_ in ("object", "array", "string", "boolean") for type_ in types) and types[0] != types[1]:
        return f"its result is of type {types[1]}, not {types[0]}"
    required, known = wanted.get("required"), offered.get("properties")
    if offered.get("additionalProperties") is False and isinstance(required, list) and isinstance(known, dict):
        return next((f"its result has no `{name}`" for name in required if name not in known), None)
    return None
