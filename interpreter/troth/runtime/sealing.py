"""Failures that a loop may not catch, since a secret may have caused them. A proof relies on that."""

from msgspec.structs import replace

from ..ir.clauses import FlowRule
from ..ir.codes import Kind
from ..ir.errors import TrothError
from ..linker.plan import CompositeTarget
from ..linker.proofs import Proofs
from .calls import Call
from .scope import RunScope

# What a reply, or a child's result, may bring about by what it holds. So may it any failure of a repair.
_OF_A_REPLY = (Kind.REPLY_SHAPE, Kind.ENSURES, Kind.LOOP)


class TooLong(TrothError):
    """troth's own finding that a prompt does not fit its seat."""


class Sealed(TrothError):
    """It ends the run."""


def sealed_off(run: RunScope, proofs: Proofs, call: Call, fault: TrothError) -> Sealed | None:
    """One that a loop has been given already stays so."""
    if run.playback.failure(call.id) or not (rule := _at_stake(run, proofs, call, fault)):
        return None
    note = f"no loop is told of this failure, since that could break `{rule}`"
    return Sealed(replace(fault.cause, notes=(*fault.cause.notes, note)), *fault.diagnostics[1:])


def _at_stake(run: RunScope, proofs: Proofs, call: Call, fault: TrothError) -> FlowRule | None:
    if not proofs.rules:
        return None
    if call.is_unforeseen and fault.cause.kind in (Kind.REFUSED, Kind.INPUT):
        return proofs.rules[0]  # No proof knew of that guard.
    is_for_request = isinstance(fault, TooLong) or isinstance(call.target, CompositeTarget)
    rule = proofs.broken_by_catching(call.slot, "given") if is_for_request else None
    is_for_reply = fault.cause.kind in _OF_A_REPLY or any(
        one.rejected for one in run.journal.history.calls[call.id].attempts
    )
    return rule or (proofs.broken_by_catching(call.slot, "reply") if is_for_reply else None)
