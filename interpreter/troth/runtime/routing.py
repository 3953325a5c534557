"""Deciding where each of a loop's requests goes, before any of them does."""

from dataclasses import replace
from operator import attrgetter

from ..ir.asks import Ask
from ..ir.codes import Kind
from ..ir.errors import TrothError, error
from ..ir.located import written_at
from ..ir.nodes import Schema, Slot
from ..ir.source import Span
from ..ir.values import canonical
from ..ir.wording import excerpt, suggest
from ..linker.names import Names
from ..linker.plan import Plan, SeatTarget, Target
from ..loops.summary import summarise
from ..sandbox.loop import call_site
from ..sandbox.validation import schema_fault
from ..seats.spec import ModelSpec
from .calls import Call

_alike = attrgetter("slot", "index", "literal", "stack", "handed", "body.held")


class Router:
    """`prefix` turns an ordinal into a call's id. `slots` is the path of slots that leads here from the root."""

    def __init__(self, names: Names, plan: Plan, prefix: str, slots: tuple[str, ...]) -> None:
        self._names = names
        self._plan = plan
        self._prefix = prefix
        self._slots = slots
        self._places: dict[str, Span] = {}
        self._last: tuple[Ask, Call] | None = None

    def route(self, ask: Ask) -> Call:
        """The calls of a fan-out are often alike, and then share all that is worked out here."""
        if self._last and _alike(self._last[0]) == _alike(ask):
            return replace(self._last[1], id=f"{self._prefix}{ask.ordinal}", lane=ask.lane)
        self._last = ask, self._route(ask)
        return self._last[1]

    def _route(self, ask: Ask) -> Call:
        composite = self._plan.composite
        if ask.stack not in self._places:
            self._places[ask.stack] = call_site(composite.loop, ask)
        span, slot = self._places[ask.stack], composite.slots.get(ask.slot)
        model = self._model(ask, span)
        target = self._target(ask, slot, model, span)
        if isinstance(target, SeatTarget):
            target = _seated(ask, target, model, span)
        schema = self._schema(ask, slot, target, span)
        system = target.system if isinstance(target, SeatTarget) else None
        return Call(
            id=f"{self._prefix}{ask.ordinal}",
            slot=ask.slot,
            slots=(*self._slots, ask.slot),
            lane=ask.lane,
            target=target,
            body=ask.body,
            schema=schema,
            span=span,
            terms=canonical([ask.slot, target.name, schema and schema.value, system]),
            declared=slot,
            model=model,
            handed=tuple(path[1:] for path in ask.handed if path[:1] == ("input",) and path[1:]),
        )

    def _model(self, ask: Ask, span: Span) -> SeatTarget | None:
        if ask.body.model is None:
            return None
        with self._names.provenance.vouching([()] if ("model",) in ask.handed else []):
            return self._names.seat(written_at(ask.body.model, span), None)

    def _target(self, ask: Ask, slot: Slot | None, model: SeatTarget | None, span: Span) -> Target:
        plan, name = self._plan, ask.slot
        if ask.literal:
            summary = summarise(plan.composite.loop.text)
            if name not in summary.strings:
                raise self._refused(name, span)
            if summary.computes_use(plan.composite):
                self._names.provenance.refuse_untrusted(written_at(name, span))
        if slot:
            if name not in plan.slots or (ask.literal and slot.list):
                state = "a list" if name in plan.slots else "not bound"
                raise error(Kind.LOOP, f"the slot `{name}` is {state}", span, "pass a bound slot's own value as `use`")
            return plan.slots[name][ask.index]
        if name in plan.named:
            return plan.named[name]
        if name == "default":
            return model or plan.default or self._names.default("this call has no `use`", span)
        raise self._refused(name, span)

    def _schema(self, ask: Ask, slot: Slot | None, target: Target, span: Span) -> Schema | None:
        if ask.body.schema is not None:
            if fault := schema_fault(ask.body.schema):
                raise error(Kind.LOOP, f"the `schema` option is invalid: {fault[1]}", span, "write it as JSON Schema")
            return Schema(ask.body.schema, span)
        composite = self._plan.composite
        declared = composite.reply_schema(slot) if slot else None
        if isinstance(target, SeatTarget) and target.service and ask.slot not in composite.schemas:
            return target.service.schema or declared
        return declared

    def _refused(self, name: str, span: Span) -> TrothError:
        others = self._plan.composite.slots.keys() - {name}
        help = suggest(name, others, "pass the slot's own value, not a string made from it")
        message = f"`use` is the computed string `{excerpt(name, 60)}`; only a slot or a literal may choose a target"
        return error(Kind.FORBIDDEN_TARGET, message, span, help)


def _seated(ask: Ask, target: SeatTarget, model: SeatTarget | None, span: Span) -> SeatTarget:
    if model and target.pin:
        message = f"`{ask.slot}` is pinned, so a call to it cannot choose a `model`"
        raise error(Kind.PIN, message, span, "remove the option, or the pin")
    target = replace(target, spec=model.spec) if model else target
    if ask.body.is_empty and isinstance(target.spec, ModelSpec):
        raise error(Kind.LOOP, f"this call gives the model `{target.name}` nothing to read", span, "pass a brief")
    return target
