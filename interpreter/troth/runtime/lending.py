"""Giving a composite's targets their roles, and working out which of them a call hands down."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from ..ir.asks import Ask
from ..linker.loans import Loans, by_name
from ..linker.plan import Plan, Role, SeatTarget, Target


class Lender:
    """`slots` are the plan's. A slot gives a role if it is `followed`, fixed or read-only.

    A tool's name stands for that tool anywhere below, however it got there. So do the names in `borrowed`.
    """

    def __init__(self, plan: Plan, owner: str, followed: Collection[str], borrowed: Loans) -> None:
        self.slots = dict(plan.slots)
        for name, targets in plan.slots.items():
            slot = plan.composite.slots[name]
            if (fixed := plan.target.is_fixed(slot)) or slot.read_only or name in followed:
                role = Role(owner, replace(slot, fixed=fixed))
                self.slots[name] = tuple(replace(target, roles=(*target.roles, role)) for target in targets)
        self._borrowed = [target for targets in borrowed.named.values() for target in targets]
        tools = (name for name in self.slots if plan.composite.slots[name].tool)
        self._standing = Loans(named=by_name([*self._borrowed, *self._with_roles(tools)]))
        self._lends = bool(self._borrowed) or not all(_is_bare(one) for bound in self.slots.values() for one in bound)

    def loans(self, ask: Ask, part: str) -> Loans:
        """`part` is the one of the request whose paths are meant: `input` or `model`."""
        if not (self._lends and (ask.handed or ask.reaches)):
            return self._standing
        at = {one.path[1:]: self.slots[one.slot][one.position] for one in ask.handed if one.path[0] == part}
        reached = by_name(self._with_roles(dict.fromkeys([*ask.reaches, *(one.slot for one in ask.handed)])))
        return Loans(at, {**self._standing.named, **reached})

    def _with_roles(self, slots: Iterable[str]) -> list[Target]:
        return [target for name in slots for target in self.slots.get(name, ()) if target.roles]


def _is_bare(target: Target) -> bool:
    """Its name says all there is to it, so the name is enough to hand on."""
    return isinstance(target, SeatTarget) and not (target.roles or target.pin or target.service)
