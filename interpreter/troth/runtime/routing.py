"""Deciding where each of a loop's requests goes, before any of them does."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache, partial
from operator import attrgetter

from msgspec.structs import asdict, replace

from ..contracts.contract import Contract
from ..documents.schemas import misfits
from ..ir.asks import Ask, Body
from ..ir.diagnostics import Diagnostic, Kind
from ..ir.errors import TrothError, error
from ..ir.files import File
from ..ir.options import SAID
from ..ir.outcomes import Usage
from ..ir.slots import Schema, Slot
from ..ir.source import Span, written_at
from ..ir.texts import SharedText
from ..ir.values import Path, canonical
from ..ir.wording import excerpt, suggest
from ..linker.plan import CompositeTarget, Plan, Role, SeatTarget, Target, roles_within
from ..linker.references import NOBODY, Caller, Untrusted, by_name
from ..linker.survey import refuse_tool_below
from ..loops.origins import inputs_reaching
from ..loops.proofs.subject import read_by, survivable
from ..loops.summary import summarise
from ..sandbox.loop import call_site
from ..seats.prices import priced
from ..seats.protocol import ToolResult
from ..seats.spec import HumanSpec, McpSpec, ModelSpec, SeatSpec
from .calls import NO_RULES, Call, Exchange, InheritedRules, tool_slots
from .failures import TooLong
from .identity import (
    Foreseen,
    ToolId,
    guarded_tools,
    refuse_unless_foreseen,
    refuse_unless_handed,
    tool_id,
    under_its_guards,
)
from .scope import RunScope
from .tools import results_for

_alike = attrgetter("slot", "index", "literal", "stack", "handed", "reaches", "body.json")
# A child's inputs that come from a call's other arguments.
_FROM_ARGUMENTS = ("task_brief", "records", *SAID)
_FILE_KINDS = {"text": "a text file", "image": "an image", "pdf": "a PDF"}
_SEATS_LISTED = 10
_MOST_SITES = 1000


class _Routes:
    """What the runs of one plan have in common. `plain` holds root calls that differ only in what they say."""

    def __init__(self, plan: Plan) -> None:
        self._target, self._slots = plan.target, plan.slots
        self.places: dict[str, Span] = {}
        self.plain: dict[tuple[str, int, str], Call] = {}
        self.targets = lru_cache(maxsize=16)(self._with_roles)

    def _with_roles(self, owner: str) -> dict[str, tuple[Target, ...]]:
        """A slot gives its targets a role if the contract follows it, or it is fixed or read-only."""
        own, targets = self._target, dict(self._slots)
        for name, slot in ((name, own.composite.slots[name]) for name in self._slots):
            if (fixed := own.is_fixed(slot)) or slot.read_only or name in own.followed:
                role = Role(owner, replace(slot, fixed=fixed), name in own.followed, *self._ruling_on(name, owner))
                targets[name] = tuple(replace(target, roles=(*target.roles, role)) for target in targets[name])
        return targets

    def _ruling_on(self, slot: str, owner: str) -> tuple[frozenset[str] | None, frozenset[tuple[str, str]]]:
        """What decides whether a call to the slot goes ahead: its guards, their approvers, and the rules on those."""
        own, slots, read = self._target, [slot], set[str]()
        guards = [guard for clause in own.clauses for guard in clause.guards]
        if not survivable(guard for guard in guards if guard.slot == slot):
            return None, frozenset()
        for name in slots:
            on_it = [guard for guard in guards if guard.slot == name]
            slots += {guard.approver for guard in on_it if guard.approver}.difference(slots)
            accept = own.composite.slots[name].accept if name != slot else ()
            read |= read_by([*survivable(on_it), *accept], own.definitions, name)
        # Of a child that is handed the slot, all but calls to seats may hold the input.
        seated = (name for name in own.followed if CompositeTarget not in map(type, self._slots.get(name, ())))
        seen = {"input"} if read - {f"calls.{name}" for name in seated} else set()
        seen |= {"calls" for name in read if name.startswith(("calls", "state"))}
        above = [role for name in slots[1:] for role in roles_within(self._slots.get(name, ()))]
        approvers = frozenset((owner, name) for name in slots[1:]).union(*(role.approvers for role in above))
        return frozenset(seen).union(*(role.guards_read or () for role in above)), approvers


class Router:
    """`above` is the call that the plan answers, unless it is the root."""

    def __init__(self, run: RunScope, plan: Plan, above: Call | None, contract: Contract) -> None:
        self._run = run
        self._plan = plan
        self._routes = plan.compiled(_Routes)
        self._id, self._slots = (above.id, above.slots) if above else ("", ())
        self._inherited = above.inherited if above else NO_RULES
        self._caller = above.caller if above else run.user
        self._targets = self._routes.targets(self._id)
        self._proofs = contract.proofs
        if unproved := contract.proofs.refusals:
            self._inherited = replace(self._inherited, unproved=tuple(unproved))
        if contract.guards:
            guarded = (*self._inherited.guarded, *guarded_tools(self._targets, contract.guards))
            self._inherited = replace(self._inherited, guarded=guarded)
        self._last: tuple[Ask, Call] | None = None
        # The latest turn of each exchange, by its id.
        self._turns: dict[str, Call] = {}

    def route(self, ask: Ask) -> Call:
        """The calls of a fan-out are often alike, and so are those of two runs. They share what is worked out here."""
        if ask.body.tools:
            self._turns[ask.id] = self._first_turn(ask) if ask.continues is None else self._next_turn(ask)
            return self._turns[ask.id]
        site = ask.slot, ask.index, ask.stack
        is_plain = ask.body.is_plain and not (self._slots or self._inherited.guarded or ask.literal or ask.handed)
        alike = self._routes.plain.get(site) if is_plain else None
        if alike is None and self._last and _alike(self._last[0]) == _alike(ask):
            alike = self._last[1]
        if alike:
            return _as_asked(alike, ask, ask.lane, alike.continues)
        self._last = ask, (call := self._route(ask, self._site(ask)))
        if is_plain and isinstance(call.target, SeatTarget) and len(self._routes.plain) < _MOST_SITES:
            self._routes.plain[site] = replace(call, body=Body(SharedText("")), state=None)
        return call

    def route_for_clause(self, ask: Ask, span: Span) -> Call:
        """A call that the contract makes, and not the loop."""
        call = self._route(ask, span)
        _refuse_default(call.target, ask.slot, span)
        return replace(call, inherited=replace(call.inherited, approver=call.declared))

    def _site(self, ask: Ask) -> Span:
        places = self._routes.places
        span = places.get(ask.stack) or call_site(self._plan.composite.loop, ask)
        return places.setdefault(ask.stack, span) if len(places) < _MOST_SITES else span

    def _route(self, ask: Ask, span: Span) -> Call:
        slot = self._plan.composite.slots.get(ask.slot)
        model = self._model(ask, span)
        target = self._target(ask, slot, model, span)
        if model and any(role.slot.fixed for role in target.roles):
            message = f"`{ask.slot}` is fixed, so a call to it cannot choose a `model`"
            raise error(Kind.FIXED, message, span, "remove the option")
        files = tuple(self._attached(ask.body, span))
        if isinstance(target, SeatTarget):
            target = _seated(ask, target, model, files, span)
        schema, inherited = self._schema(ask, target, span), self._inherited_by(ask, target)
        system, spec = (target.system, target.spec) if isinstance(target, SeatTarget) else (None, None)
        _refuse_default(target, self._inherited.approver.name if self._inherited.approver else None, span)
        call = Call(
            **asdict(replace(ask, answered_by=target.name)),
            slots=(*self._slots, ask.slot),
            target=target,
            schema=schema,
            span=span,
            terms=canonical([ask.slot, target.name, schema and schema.value, system]),
            declared=slot,
            model=model,
            caller=NOBODY if spec else self._as_caller(ask, "input"),
            inherited=inherited,
            files=files,
            also_to=self._slots_filled_by(spec) if ask.slot == "default" and not (slot or model) else (),
            acts=isinstance(spec, McpSpec) or (inherited.in_tool and not isinstance(spec, ModelSpec | HumanSpec)),
        )
        # An earlier release let a second name pass the guard. What it sent stays sent.
        if not self._run.sandbox.strict and self._run.playback.was_sent(call.id):
            return call
        if (above := self._inherited).guarded or above.not_handed:
            refuse_unless_handed(above.not_handed, target, call.tool, span)
            target = under_its_guards(above.guarded, target, call.tool, span)
        if self._run.sandbox.strict:
            refuse_unless_foreseen(inherited.foreseen, target, span)
        is_unforeseen = bool(self._proofs.rules and inherited.foreseen[-1].missed(target))
        return replace(call, target=target, is_unforeseen=is_unforeseen)

    def also_to(self, ask: Ask) -> tuple[str, ...]:
        """As `route` will find it."""
        if ask.slot != "default" or ask.body.model or ask.slot in self._plan.composite.slots:
            return ()
        target = self._target(ask, None, None, self._site(ask))
        return self._slots_filled_by(target.spec if isinstance(target, SeatTarget) else None)

    def _slots_filled_by(self, spec: SeatSpec | None) -> tuple[str, ...]:
        slots = self._plan.slots.items() if self._run.sandbox.strict else ()
        return tuple(
            name for name, some in slots if any(isinstance(one, SeatTarget) and one.spec == spec for one in some)
        )

    def _inherited_by(self, ask: Ask, target: Target) -> InheritedRules:
        above, is_tool = self._inherited, bool(tool_slots(target))
        read_only = above.read_only or next((role.slot for role in target.roles if role.slot.read_only), None)
        refuse_tool_below(read_only, None, target)
        by_model = above.by_model or not (ask.body.tool is None or isinstance(target, SeatTarget))
        not_handed = () if isinstance(target, SeatTarget) or not self._proofs.rules else self._tools_kept_from(ask)
        return replace(
            above,
            by_model=by_model,
            in_tool=above.in_tool or is_tool,
            read_only=read_only,
            not_handed=(*above.not_handed, *not_handed),
            foreseen=(*above.foreseen, self._foreseen(ask, target)) if self._proofs.rules else above.foreseen,
        )

    def _foreseen(self, ask: Ask, target: Target) -> Foreseen:
        """A child may call a tool that it is not handed."""
        slots, is_child = self._plan.composite.slots, isinstance(target, CompositeTarget)
        names = (name for name in self._targets if ask.goes_to(name) or (is_child and slots[name].tool))
        roles = {role.key for name in names for role in roles_within(self._targets[name])}
        return Foreseen(self._id, roles, self._proofs.guards_read_calls)

    def _tools_kept_from(self, ask: Ask) -> list[tuple[str, ToolId]]:
        """Those that a flow rule names, and that the call does not hand on."""
        ends = {end.name for rule in self._proofs.rules for end in (rule.source, rule.sink)}
        slots = (name for name in self._targets if self._plan.composite.slots[name].tool)
        tools = [(name, id) for name in slots for target in self._targets[name] if (id := tool_id(target))]
        handed = [id for name, id in tools if ask.goes_to(name)]
        return [(name, id) for name, id in tools if name in ends and not any(map(id.overlaps, handed))]

    def _as_caller(self, ask: Ask, part: str) -> Caller:
        """For one part of a request: `input` or `model`. A tool's name stands for that tool anywhere below."""
        handed = (one for one in ask.handed if one.path[0] == part)
        references = {one.path[1:]: self._targets[one.slot][one.position] for one in handed}
        borrowed = (target for targets in self._caller.held.values() for target in targets)
        tools = (name for name in self._targets if self._plan.composite.slots[name].tool)
        passed = dict.fromkeys([*ask.reaches, *(one.slot for one in ask.handed)])
        held = by_name([*borrowed, *self._ruled(tools)]) | by_name(self._ruled(passed))
        if ask.body.tool is not None:
            arguments = [Untrusted(ask.body.content().input)]
            return Caller(lambda path: arguments, references, held)
        return Caller(partial(self._untrusted, "model" if part == "model" else "compositeState"), references, held)

    def _ruled(self, slots: Iterable[str]) -> list[Target]:
        return [target for name in slots for target in self._targets.get(name, ()) if target.roles]

    def _untrusted(self, option: str, path: Path) -> list[Untrusted]:
        """What a stranger wrote that may have gone into a part of an option."""
        if not (everything := self._caller.untrusted(())):
            return []
        if option == "compositeState" and (not path or path[0] in _FROM_ARGUMENTS):
            return [*everything]
        paths = inputs_reaching(self._plan.composite.loop.text, option, path)
        if self._plan.target.brief_fields and any(one[:1] == ("task_brief",) for one in paths):
            return [*everything]
        return [source for one in sorted(paths, key=str) for source in self._caller.untrusted(one)]

    def _first_turn(self, ask: Ask) -> Call:
        call = self._route(ask, self._site(ask))
        if not (isinstance(call.target, SeatTarget) and (call.target.spec.takes_tools or ask.body.describes)):
            message = f"`{call.target.name}` is not a model or a function, so it cannot be offered tools"
            help = f"bind `{ask.slot}` to a model; a composite takes tools as slots, in `compositeState`"
            raise error(Kind.CANNOT_SERVE, message, call.span, help)
        targets = {}
        for name, position in ask.body.offers:
            if not (name in self._targets and self._plan.composite.slots[name].tool):
                raise error(Kind.LOOP, f"`{name}` is offered as a tool, but is not one", call.span, "mark it `(tool)`")
            targets[name, position] = self._targets[name][position]
            refuse_tool_below(None if ask.body.describes else call.inherited.read_only, None, targets[name, position])
        return replace(call, exchange=Exchange(targets))

    def _next_turn(self, ask: Ask) -> Call:
        before, results = self._turns.pop(ask.continues or "", None), ask.body.content().results or []
        exchange = before.exchange if before and before.slot == ask.slot else None
        wanted = exchange.messages[-1].calls if exchange and exchange.messages else ()
        if not (before and exchange) or [type(one) for one in results] != [dict] * len(wanted):
            message = "the loop has tampered with the results of a model's tools"
            raise error(Kind.LOOP, message, self._site(ask), "leave JavaScript's own objects as they are")
        exchange.messages.append(results_for(self._run, before, list(map(ToolResult, wanted, results))))
        return _as_asked(before, ask, before.lane, before.id)

    def _attached(self, body: Body, span: Span) -> Iterator[File]:
        """Each goes by the name that the loop gives it."""
        for written in (body.content().attach or ()) if body.files else ():
            if (file := self._run.files.get(written["digest"])) is None:
                help = "attach only what came as an input of the type `file`"
                raise error(Kind.FILE, "this call attaches a file that is no part of the run's input", span, help)
            name = str(written.get("name", "file"))
            yield file if name == file["name"] else File(name, file.data, span)

    def _model(self, ask: Ask, span: Span) -> SeatTarget | None:
        if ask.body.model is None:
            return None
        return self._run.names.seat(written_at(ask.body.model, span), self._as_caller(ask, "model"))

    def _target(self, ask: Ask, slot: Slot | None, model: SeatTarget | None, span: Span) -> Target:
        plan, name = self._plan, ask.slot
        if ask.literal:
            summary = summarise(plan.composite.loop.text)
            if name not in summary.strings:
                raise self._refused(name, span)
            for source in self._untrusted("use", ()):
                source.refuse(written_at(name, span))
        if slot:
            if name not in plan.slots or (ask.literal and slot.list):
                state = "a list" if name in plan.slots else "not bound"
                raise error(Kind.LOOP, f"the slot `{name}` is {state}", span, "pass a bound slot's own value as `use`")
            return self._targets[name][ask.index]
        if name in plan.named:
            return plan.named[name]
        if name == "default":
            return model or plan.default or self._run.names.default("this call has no `use`", span)
        raise self._refused(name, span)

    def _schema(self, ask: Ask, target: Target, span: Span) -> Schema | None:
        if ask.body.schema is not None:
            for misfit in misfits(ask.body.schema):
                if self._run.sandbox.strict or not misfit.is_key:
                    raise error(Kind.LOOP, f"in the `schema` option: {misfit.message}", span, misfit.help)
            return Schema(ask.body.schema, span)
        return self._plan.target.reply_schema(ask.slot, target)

    def _refused(self, name: str, span: Span) -> TrothError:
        others = self._plan.composite.slots.keys() - {name}
        help = suggest(name, others, "pass the slot's own value, not a string made from it")
        message = f"`use` is the computed string `{excerpt(name, 60)}`; only a slot or a literal may choose a target"
        return error(Kind.FORBIDDEN_TARGET, message, span, help)


def _as_asked(routed: Call, ask: Ask, lane: str | float, continues: str | None) -> Call:
    """A call that goes where an earlier one did."""
    return replace(
        routed,
        id=ask.id,
        ordinal=ask.ordinal,
        lane=lane,
        body=ask.body,
        continues=continues,
        reaches=ask.reaches,
        state=ask.state,
        tool_call=ask.tool_call,
    )


def _refuse_default(target: Target, approver: str | None, span: Span) -> None:
    """Whoever starts a run chooses the default seat, which is often the very model that asks."""
    if not (approver and isinstance(target, SeatTarget)):
        return
    seat = (target.service.seat or "default") if target.service else target.name
    if seat == "default":
        message = f"the approver `{approver}` would be answered by the default seat"
        raise error(Kind.FIXED, message, span, "name a seat of its own, in the service or for each slot")


def _seated(ask: Ask, target: SeatTarget, model: SeatTarget | None, files: tuple[File, ...], span: Span) -> SeatTarget:
    if model and target.pin:
        message = f"`{ask.slot}` is pinned, so a call to it cannot choose a `model`"
        raise error(Kind.PIN, message, span, "remove the option, or the pin")
    if model and model is not target:
        target = replace(
            target, spec=model.spec, roles=(*model.roles, *(one for one in target.roles if one not in model.roles))
        )
    if ask.body.is_empty and isinstance(target.spec, ModelSpec):
        raise error(Kind.LOOP, f"this call gives the model `{target.name}` nothing to read", span, "pass a brief")
    for file in files:
        if file.kind not in target.spec.takes_files:
            name = excerpt(file["name"], 80)
            message = f"`{name}` is {_FILE_KINDS[file.kind]}, which seat `{target.spec.name}` cannot take"
            help = f"bind `{ask.slot}` to another seat"
            if isinstance(target.spec, ModelSpec):
                help += f", or list `{file.kind}` under the seat's `files` if it can"
            raise error(Kind.FILE, message, span, help)
    return target


def too_long(calls: Sequence[Call]) -> dict[str, TrothError]:
    """By call. A loop may catch these, like any failure of a seat."""
    specs = {call.id: spec for call in calls if isinstance(spec := call.seat.spec, ModelSpec)}
    sizes = {call.id: _fitted_size(call, specs[call.id].room) for call in calls if call.id in specs}
    by_seat: dict[ModelSpec, list[int]] = {}
    for id, spec in specs.items():
        by_seat.setdefault(spec, []).append(sizes[id])
    notes = tuple(_account(*seat) for seat in list(by_seat.items())[:_SEATS_LISTED])
    faults: dict[str, TrothError] = {}
    for call in calls:
        if call.id in specs and (room := specs[call.id].room) and sizes[call.id] > room:
            seat, size = call.seat.spec.name, sizes[call.id]
            message = f"seat `{seat}` has room for {room:,} tokens, and this prompt is about {size:,}"
            help = "it was not sent; send less at a time, or use a seat with a larger `context_tokens`"
            faults[call.id] = TooLong(
                Diagnostic(Kind.SEAT_FAILED, message, call.span, help, notes, call.id, plain=True)
            )
    return faults


def _fitted_size(call: Call, room: int | None) -> int:
    while (size := call.prompt().estimated_tokens) > (room or size) and call.exchange and call.exchange.shorten():
        pass
    return size


def _account(spec: ModelSpec, sizes: list[int]) -> str:
    room = f"room for {spec.room:,} a call" if spec.room else "no `context_tokens`"
    usage = sum((priced(spec, Usage(input_tokens=size, cost=None)) for size in sizes), Usage())
    price = "no `price`" if usage.unpriced_calls else f"about ${usage.subtotal:,.2f} for input"
    return f"this step has about {sum(sizes):,} tokens for `{spec.name}`: {room}, {price}"
