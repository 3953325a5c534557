"""Deciding where each of a loop's requests goes, before any of them does."""

from dataclasses import dataclass, replace
from operator import attrgetter

from ..documents.loop_facts import loop_facts
from ..ir.codes import Kind
from ..ir.diagnostics import TrothError, error, excerpt, suggest
from ..ir.located import written_at
from ..ir.nodes import Schema, Slot
from ..ir.source import Span
from ..ir.values import Json, canonical, digest
from ..journal import events as ev
from ..linker.names import Names
from ..linker.plan import CompositeTarget, Plan, SeatTarget, Target
from ..sandbox.loop import Queued, call_site
from ..sandbox.validation import schema_fault
from ..seats.protocol import Prompt, records_then


@dataclass(frozen=True, kw_only=True)
class Route:
    """`model` is the seat that the call's `model` option names."""

    id: str
    request: Queued
    slot: Slot | None
    target: Target
    model: SeatTarget | None
    schema: Schema | None
    span: Span
    hash: str
    prompt: Prompt

    def event(self) -> ev.CallQueued:
        request, parts, schema = self.request, self.request.parts, self.schema and self.schema.value
        return ev.CallQueued(
            call=self.id,
            slot=request.slot,
            lane=request.lane,
            target=self.target.name,
            hash=self.hash,
            brief=parts["brief"],
            records=parts["records"],
            input=parts["input"],
            schema=schema,
            place=ev.store_place(self.span),
        )

    def child_input(self) -> dict[str, Json]:
        assert isinstance(self.target, CompositeTarget)
        parts = self.request.parts
        given, brief, records = dict(parts["input"] or {}), parts["brief"], parts["records"]
        if records is not None and "records" in self.target.config:
            given["records"] = records
        elif records:
            standing = self.target.values["task_brief"].value if "task_brief" in self.target.values else None
            brief = records_then(records, brief or given.get("task_brief") or standing)
        return given if brief is None else given | {"task_brief": brief}


_alike = attrgetter("slot", "index", "literal", "stack", "body")


class Router:
    """`slots` is the path of slots that leads to this run from the root."""

    def __init__(self, names: Names, plan: Plan, prefix: str, slots: tuple[str, ...]) -> None:
        self._slots = slots
        self._last: Route | None = None
        self._names = names
        self._plan = plan
        self._prefix = prefix
        self._places: dict[str, Span] = {}

    def route(self, request: Queued) -> Route:
        """The calls of a fan-out are often alike, and then share all that is worked out here."""
        last = self._last
        if last and _alike(last.request) == _alike(request):
            return replace(last, id=f"{self._prefix}{request.ordinal}", request=request)
        self._last = self._route(request)
        return self._last

    def _route(self, request: Queued) -> Route:
        composite, parts = self._plan.composite, request.parts
        if request.stack not in self._places:
            self._places[request.stack] = call_site(composite.loop, request)
        span = self._places[request.stack]
        slot = composite.slots.get(request.slot)
        model = None if parts["model"] is None else self._names.seat(written_at(parts["model"], span), None)
        target = self._target(request, slot, model, span)
        if model and isinstance(target, SeatTarget):
            if target.pin:
                message = f"`{request.slot}` is pinned, so a call to it cannot choose a `model`"
                raise error(Kind.PIN, message, span, "remove the option, or the pin")
            target = replace(target, spec=model.spec)
        schema = composite.reply_schema(slot) if slot else None
        if parts["schema"] is not None:
            if fault := schema_fault(parts["schema"]):
                raise error(Kind.LOOP, f"the `schema` option is invalid: {fault[1]}", span, "write it as JSON Schema")
            schema = Schema(parts["schema"], span)
        elif isinstance(target, SeatTarget) and target.service and request.slot not in composite.schemas:
            schema = target.service.schema or schema
        empty = not (parts["brief"] or parts["records"]) and parts["input"] is None
        if empty and isinstance(target, SeatTarget) and target.spec.kind == "model":
            raise error(Kind.LOOP, f"this call gives the model `{target.name}` nothing to read", span, "pass a brief")
        prompt = self._prompt(request, target, schema)
        return Route(
            id=f"{self._prefix}{request.ordinal}",
            request=request,
            slot=slot,
            target=target,
            model=model,
            schema=schema,
            span=span,
            hash=digest(canonical([request.slot, target.name, prompt.schema, prompt.system]) + request.body),
            prompt=prompt,
        )

    def _prompt(self, request: Queued, target: Target, schema: Schema | None) -> Prompt:
        seat = target if isinstance(target, SeatTarget) else None
        return Prompt(
            brief=request.parts["brief"],
            records=request.parts["records"],
            input=request.parts["input"],
            schema=schema and schema.value,
            system=seat.system if seat else None,
            slot_path="/".join((*self._slots, request.slot)),
            pin=seat.pin.value if seat and seat.pin else None,
            wants_value=seat is None or seat.spec.kind == "function",
        )

    def _target(self, request: Queued, slot: Slot | None, model: SeatTarget | None, span: Span) -> Target:
        plan, name = self._plan, request.slot
        if request.literal and name not in loop_facts(plan.composite.loop.text).strings:
            raise self._refused(name, span)
        if slot:
            if name not in plan.slots or (request.literal and slot.list):
                state = "a list" if name in plan.slots else "not bound"
                raise error(Kind.LOOP, f"the slot `{name}` is {state}", span, "pass a bound slot's own value as `use`")
            return plan.slots[name][request.index]
        if name in plan.named:
            return plan.named[name]
        if name == "default":
            return model or plan.default or self._names.default("this call has no `use`", span)
        raise self._refused(name, span)

    def _refused(self, name: str, span: Span) -> TrothError:
        help = suggest(
            name, self._plan.composite.slots.keys() - {name}, "pass the slot's own value, not a string made from it"
        )
        message = f"`use` is the computed string `{excerpt(name, 60)}`; only a slot or a literal may choose a target"
        return error(Kind.FORBIDDEN_TARGET, message, span, help)
