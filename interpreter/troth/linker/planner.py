"""From a composite and its input to a plan."""

from collections.abc import Container, Iterator

from msgspec.structs import replace

from ..ir.diagnostics import Kind
from ..ir.errors import Faults, TrothError, error, not_found
from ..ir.nodes import Composite
from ..ir.slots import Slot
from ..ir.source import Located, written_at
from ..ir.wording import closest, counted, suggest
from ..loops.summary import summarise
from ..seats.spec import check_configured
from .inputs import settle_values
from .names import Names, assumed_seat, refuse_if_fixed
from .plan import CompositeTarget, Plan, SeatTarget, Target
from .references import Caller

_MOST_BINDINGS = 16


def make_plan(
    names: Names,
    target: CompositeTarget,
    given: Located,
    caller: Caller,
    *,
    later: Container[str] = (),
    parent: Plan | None = None,
    default: SeatTarget | None = None,
) -> Plan:
    """Inputs in `later` will be given at run time. `default` replaces the default seat."""
    entries = given.entries()
    values, found = settle_values(target, entries, later)
    faults = Faults(found)
    misspelt = {closest(name, target.input_names) for name in entries if name not in target.input_names}
    slots = {}
    for name, slot in target.composite.slots.items():
        with faults.collected():
            pin, fixed = _pin_of(target, slot), target.is_fixed(slot)
            if given.get(name).value is not None:
                refuse_if_fixed(target, slot, given.get(name))
                slots[name] = _from_input(names, slot, given.get(name), caller, pin, parent)
            elif name in target.slots:
                slots[name] = target.slots[name]
            elif name not in later and name not in misspelt and (slot.default or not slot.optional):
                slots[name] = _fallback(names, target, slot, pin, default)
            if name in slots:
                seated = (_seated(names, bound, None if fixed else default) for bound in slots[name])
                slots[name] = _pinned(slot, tuple(seated), pin)
    named = {}
    for literal in _literal_targets(target.composite):
        with faults.collected():
            named[literal.value] = _seated(names, _component(names, target.composite, literal), default)
    faults.raise_any()
    bound = {
        name: [one.name for one in targets] if target.composite.slots[name].list else targets[0].name
        for name, targets in slots.items()
    }
    fillers = tuple(map(_likeness, [default, *named.values(), *(one for some in slots.values() for one in some)]))
    if len(target.compiled) > _MOST_BINDINGS:
        target.compiled.clear()
    compiled = target.compiled.setdefault((parent is None, repr(bound), fillers), {})
    return Plan(target, values, slots, named, default, target.composite, bound, compiled)


def _likeness(target: Target | None) -> object:
    """A plain seat's target is made anew for each plan."""
    if isinstance(target, SeatTarget) and not (target.service or target.pin or target.roles):
        return target.name, target.spec
    return target


def _pin_of(target: CompositeTarget, slot: Slot) -> Located | None:
    """A program cannot loosen its composite's own pin."""
    outer = target.pins.get(slot.name)
    if slot.pin and outer is not None and tuple(outer.value) != slot.pin:
        message = f"`{target.composite.name}` already pins `{slot.name}` to {', '.join(slot.pin)}"
        raise error(Kind.PIN, message, outer.place, "remove this pin, or make the two agree")
    return written_at(list(slot.pin), slot.span) if slot.pin else outer


def _from_input(
    names: Names, slot: Slot, value: Located, caller: Caller, pin: Located | None, parent: Plan | None
) -> tuple[Target, ...]:
    """Text that names what one of the caller's slots holds counts as that slot."""
    held = {bound.name: bound for targets in (parent.slots.values() if parent else ()) for bound in targets}
    if value.value == [] and slot.list:
        caller.slot_for(value)
    if all(isinstance(item.value, str) and item.value in held for item in value) and (
        slot.list or isinstance(value.value, str)
    ):
        return tuple(caller.slot_for(item) or held[item.value] for item in value)
    return names.bind(
        slot, value if value.place else replace(value, marks=lambda path: slot.span), caller, pin is not None
    )


def _fallback(
    names: Names, target: CompositeTarget, slot: Slot, pin: Located | None, default: SeatTarget | None
) -> tuple[Target, ...]:
    if slot.default:
        written = written_at(list(slot.default), slot.span)
        return tuple(
            names.resolve(one, target.composite, pinned=pin is not None, tool=bool(slot.tool)) for one in written
        )
    fixed = target.is_fixed(slot)
    if not (fixed or slot.tool or pin is not None):
        return (default or names.default(f"the slot `{slot.name}` is not bound", slot.span),)
    if names.assume_seats:
        return tuple(assumed_seat(slot.name) for _ in pin or [None])
    sort = "fixed" if fixed else "tool" if slot.tool else "pinned"
    how = "give it a `default`, or bind it in a program" if fixed else f"bind it with --set {slot.name}=SEAT"
    help = f"a {sort} slot never falls back to the default seat: {how}"
    raise error(Kind.NO_SEAT, f"the {sort} slot `{slot.name}` is not bound", slot.span, help)


def _seated(names: Names, target: Target, default: SeatTarget | None) -> Target:
    """A service that names no seat takes the default one."""
    if isinstance(target, CompositeTarget) or not target.service or target.service.seat:
        return target
    seat = default or names.default(f"the service `{target.name}` names no seat", target.service.span)
    return replace(target, spec=seat.spec)


def _pinned(slot: Slot, targets: tuple[Target, ...], pin: Located | None) -> tuple[Target, ...]:
    if pin is None:
        return targets
    if len(targets) != len(pin.value):
        message = f"`{slot.name}` is pinned to {counted(len(pin.value), 'model')}, but bound to {len(targets)}"
        raise error(Kind.PIN, message, pin.place, "bind one seat for each pinned id, in the same order")
    pinned = []
    for target, id in zip(targets, pin, strict=True):
        if isinstance(target, CompositeTarget):
            message = f"`{slot.name}` is pinned to `{id.value}`, but bound to the composite `{target.name}`"
            raise error(Kind.PIN, message, id.place, "bind it to a seat that has that model")
        check_configured(target.spec, id)
        pinned.append(replace(target, pin=id))
    return tuple(pinned)


def _literal_targets(composite: Composite) -> Iterator[Located]:
    for use in summarise(composite.loop.text).options("use"):
        if use.literal is not None and use.literal not in composite.slots:
            yield written_at(use.literal, use.piece.span(composite.loop))


def _component(names: Names, composite: Composite, literal: Located) -> Target:
    try:
        if (
            names.assume_seats
            and closest(literal.value, composite.slots)
            and not names.catalog.find(literal.value, composite.path)
        ):
            raise error(Kind.UNRESOLVED, "", literal.span)
        return names.resolve(literal, composite)
    except TrothError as fault:
        if fault.cause.kind is not Kind.UNRESOLVED or fault.cause.span != literal.span:
            raise
        help = suggest(literal.value, composite.slots, fault.cause.help)
        message = f"`{literal.value}` is no slot, seat or document"
        raise TrothError(not_found(Kind.UNKNOWN_SLOT, literal.value, message, literal.span, help)) from None
