"""Refusing a prompt that is too long for its seat, before any call of its step is sent."""

from collections.abc import Sequence

from ..ir.codes import Kind
from ..ir.diagnostics import Diagnostic
from ..ir.errors import TrothError
from ..ir.outcomes import Usage
from ..seats.prices import priced
from ..seats.spec import ModelSpec
from .calls import Call, Turn

_SEATS_LISTED = 10


def too_long(calls: Sequence[Call]) -> dict[str, TrothError]:
    """By call. A loop may catch these, like any failure of a seat."""
    specs = {call.id: spec for call in calls if isinstance(spec := call.seat.spec, ModelSpec)}
    if not any(spec.room for spec in specs.values()):
        return {}
    sizes = {call.id: Turn(call, 0, ()).prompt().estimated_tokens for call in calls if call.id in specs}
    by_seat: dict[ModelSpec, list[int]] = {}
    for id, spec in specs.items():
        by_seat.setdefault(spec, []).append(sizes[id])
    notes = tuple(_account(*seat) for seat in list(by_seat.items())[:_SEATS_LISTED])
    faults = {}
    for call in calls:
        if call.id in specs and (room := specs[call.id].room) and sizes[call.id] > room:
            seat, size = call.seat.spec.name, sizes[call.id]
            message = f"seat `{seat}` has room for {room:,} tokens, and this prompt is about {size:,}"
            help = "it was not sent; send less at a time, or use a seat with a larger `context_tokens`"
            faults[call.id] = TrothError(
                Diagnostic(Kind.SEAT_FAILED, message, call.span, help, notes, call.id, plain=True)
            )
    return faults


def _account(spec: ModelSpec, sizes: list[int]) -> str:
    room = f"room for {spec.room:,} a call" if spec.room else "no `context_tokens`"
    usage = sum((priced(spec, Usage(input_tokens=size, cost=None)) for size in sizes), Usage())
    price = "no `price`" if usage.unpriced_calls else f"about ${usage.subtotal:,.2f} for input"
    return f"this step has about {sum(sizes):,} tokens for `{spec.name}`: {room}, {price}"
