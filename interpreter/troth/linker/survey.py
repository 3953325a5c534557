"""All that can be known, before the first request, of the runs below a plan."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ..ir.clauses import JUDGE_SLOT
from ..ir.diagnostics import Kind
from ..ir.errors import Faults, error
from ..ir.slots import Slot
from ..ir.source import Located, Span, written_at
from ..loops.summary import CallSite, Summary, summarise
from ..rules.judge import Judge
from ..seats.spec import McpSpec
from .names import Names, cycle_error
from .plan import CompositeTarget, Plan, SeatTarget, Target
from .planner import make_plan
from .references import Caller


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

    def __init__(self, names: Names, root: Plan, caller: Caller, depth: int) -> None:
        self.plans: list[Plan] = []
        self.seats: list[SeatTarget] = []
        self._names = names
        self._caller = caller
        self._depth = depth
        self._seen: set[object] = set()
        self._faults = Faults()
        self._visit(root, [_link(root, None)], None)
        self._faults.raise_any()

    def _visit(self, plan: Plan, chain: list[_Link], read_only: Slot | None) -> None:
        """`read_only` is a slot of that kind which the plan lies below."""
        self.plans.append(plan)
        summary = summarise(plan.composite.loop.text)
        with self._faults.collected():
            self.seats += self._implicit_seats(plan, summary)
        for name, targets in plan.targets.items():
            slot = plan.composite.slots.get(name)
            below = read_only or (slot if slot and slot.read_only else None)
            for target in targets:
                with self._faults.collected():
                    refuse_tool_below(below, slot, target)
                if isinstance(target, SeatTarget):
                    self.seats.append(target)
                    continue
                for call in _calls_to(name, summary):
                    with self._faults.collected():
                        self._descend(plan, name, target, call, chain, below)

    def _implicit_seats(self, plan: Plan, summary: Summary) -> Iterator[SeatTarget]:
        loop = plan.composite.loop
        for call in summary.calls:
            model = call.option("model")
            if model and model.literal:
                yield self._names.seat(written_at(model.literal, model.piece.span(loop)), plan.composite)
            elif model and model.field and model.field in plan.values and model.field not in summary.altered:
                self._caller.slot_for(plan.values[model.field])
            elif call.takes_default_seat and not _avoidable(call, plan):
                yield plan.default or self._names.default("this call has no `use`", call.piece.span(loop))
        for clause in plan.target.clauses:
            if any(isinstance(rule, Judge) for rule in clause.rules):
                yield self._names.default("this clause needs a judge", clause.span, JUDGE_SLOT)

    def _descend(
        self,
        parent: Plan,
        slot: str,
        target: CompositeTarget,
        call: CallSite | None,
        chain: list[_Link],
        read_only: Slot | None,
    ) -> None:
        declared = parent.composite.slots.get(slot)
        span = call.piece.span(parent.composite.loop) if call else (declared or parent.composite).span
        given, later = _child_input(parent, target, call, span)
        forwarded = id(given.value) if given.value else None
        _check_service(target, parent, declared, later, given, span)
        plan = make_plan(self._names, target, given, self._caller, later=later, parent=parent)
        link = _link(plan, forwarded)
        if link in chain or len(chain) > self._depth:
            raise cycle_error([earlier.name for earlier in (*chain, link)], span, circular=link in chain)
        if (key := (target, forwarded, frozenset(later), read_only is None)) not in self._seen:
            self._seen.add(key)
            self._visit(plan, [*chain, link], read_only)


def linking_inputs(target: CompositeTarget) -> list[str]:
    """Those whose values a survey reads. Of any other, it matters only whether it is given."""
    summary = summarise(target.composite.loop.text)
    passed = (value.field for name in ("model", "compositeState") for value in summary.options(name))
    return [*target.composite.slots, *filter(None, passed)]


def refuse_tool_below(read_only: Slot | None, slot: Slot | None, target: Target) -> None:
    """A tool slot that is itself read-only says that its tool has no effect."""
    if read_only is None:
        return
    is_mcp = isinstance(target, SeatTarget) and isinstance(target.spec, McpSpec)
    tools = [one for one in (slot, *(role.slot for role in target.roles)) if one and one.tool]
    if any(not one.read_only for one in tools) or (is_mcp and not tools):
        message = f"the slot `{read_only.name}` is read-only, but what fills it can call the tool `{target.name}`"
        raise error(
            Kind.READ_ONLY,
            message,
            read_only.span,
            "bind something that has no tools, or mark those that have no effect `(tool, read-only)`",
        )


def _avoidable(call: CallSite, plan: Plan) -> bool:
    """Whether a call hangs on an optional input that is unset, or is what happens without a slot that is bound."""
    unset = plan.target.config.keys() - plan.values.keys()
    return any((guard.in_else and guard.field in plan.slots) or unset & guard.mentions for guard in call.guards)


def _calls_to(slot: str, summary: Summary) -> list[CallSite | None]:
    """The calls that certainly go to a slot; failing that, one about which nothing is known."""
    named = [(call, use.source_field or use.literal) for call in summary.calls if (use := call.option("use"))]
    certain = [call for call, name in named if name == slot]
    if certain:
        return [*certain]
    computed = [call for call, name in named if not name]
    return [computed[0] if len(computed) == 1 and summary.options_in_sight else None]


def _child_input(parent: Plan, target: CompositeTarget, call: CallSite | None, span: Span) -> tuple[Located, set[str]]:
    """What a call is known to pass, and the names that it may pass besides."""
    nothing, anything = Located({}), set(target.input_names)
    if call is None or call.options is None:
        return nothing, anything
    later = {"task_brief"} if call.has_brief or call.has_records else set()
    later |= {"records"} if call.has_records else set()
    later |= set(target.composite.slots) if "model" in call.options else set()
    if (state := call.option("compositeState")) is None:
        return nothing, later
    if (
        state.field
        and state.field in parent.values
        and state.field not in summarise(parent.composite.loop.text).altered
    ):
        value = parent.values[state.field]
        return (value, later) if isinstance(value.value, dict) else (nothing, anything)
    if state.keys is None:
        return nothing, anything
    return written_at(dict.fromkeys(state.keys - anything), span), later | state.keys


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
