"""One run's part in the sums that caps bound: its own sums in memory, and those that outlast it in the store."""

import inspect
import math
import os
from collections.abc import Sequence
from fractions import Fraction

from msgspec import Struct

from ..ir.values import DECIMAL, Json, as_text, canonical, digest
from ..journal.history import CallRecord, History
from ..linker.plan import CompositeTarget, Plan, Target
from ..rules.cap import PERIODS, Cap
from ..seats.spec import CommandSpec, FunctionSpec, McpSpec
from .calls import Call
from .identity import ToolId, tool_id
from .store import Charge, Store


def charge_of(cap: Cap, values: Sequence[Json], call: Call, plan: Plan) -> Charge:
    """`values` are those of its expressions. Raises ValueError, saying what is wrong with them."""
    amount, limit, *keys = values
    for what, number in (("amount", amount), ("limit", limit)):
        is_decimal = isinstance(number, str) and DECIMAL.fullmatch(number) and number[0] != "-"
        if not (is_decimal or (type(number) in (int, float) and 0 <= number < math.inf)):
            raise ValueError(f"its {what} is {as_text(number)[:60]}, and not a finite number from 0 up")
    if any(type(key) not in (str, int, float) or not as_text(key).strip() for key in keys):
        raise ValueError("its key is empty, or is not a text or a number")
    written = ("".join(code.text.split()) for code in (cap.code, *filter(None, [cap.key])))
    sum_ = digest(canonical([*written, *(as_text(key).strip().casefold() for key in keys)]))
    tool, fillers = _tool(call.target, call.tool, plan), plan.slots.get(cap.slot, ())
    among = [tool, *(_tool(one, None, plan) for one in fillers if plan.composite.slots[cap.slot].list)]
    return Charge(sum_, tool, among, Fraction(str(amount)), Fraction(str(limit)), PERIODS[cap.period])


def _tool(target: Target, served_as: str | None, plan: Plan) -> ToolId:
    """By what runs, so that renaming a seat resets nothing. A slot's name counts only where a seat is several tools."""
    if isinstance(target, CompositeTarget):
        return ToolId(digest(f"composite {target.composite.name} {target.name}"), "")
    match spec := target.spec:
        case FunctionSpec(function=str() as code):
            pass
        case FunctionSpec(function=function):
            code = f"{getattr(function, '__module__', '')}:{spec.label.partition(' ')[2]}"
            if not inspect.isfunction(function) or "<lambda>" in code:  # Others of that name may be other tools.
                code += f" {spec.name}"
        case CommandSpec(command=command):
            folder = os.path.join(os.path.abspath(spec.directory), "")
            code = canonical([word.removeprefix(folder).removeprefix("./") for word in command])
        case McpSpec(command=command, url=url):
            return ToolId(digest(canonical([command, url])), spec.tool or served_as or "")
        case _:
            code = f"{spec.label} {spec.name}" if spec.kind == "stand-in" else spec.label
    id, slots = tool_id(target), (some for name, some in plan.slots.items() if plan.composite.slots[name].tool)
    alike = sum(any(id and (other := tool_id(one)) and other.code == id.code for one in some) for some in slots)
    return ToolId(digest(code), (id and id.name) or "" if alike > 1 else "")


class _Held(Struct):
    """`attempts` are those that the call had made before. It `is_new` if the store did not have it yet."""

    charges: Sequence[Charge]
    attempts: int
    is_new: bool


class Sums:
    """With no store, every window holds just this run."""

    def __init__(self, history: History, store: Store | None) -> None:
        self._history = history
        self._store = store
        self._totals: dict[str, dict[ToolId, Fraction]] = {}
        self._held: dict[str, _Held] = {}

    def has(self, call: str) -> bool:
        return call in self._held

    async def reserve(self, call: str, charges: Sequence[Charge], *, takes: bool) -> list[Fraction | None]:
        """For each charge that would pass its limit, the sum before it. If none would and it `takes`, all are added."""
        passed, is_new = [None if self._is_stored(one) else self._passed(one) for one in charges], False
        places = [at for at, one in enumerate(charges) if self._is_stored(one)]
        takes = takes and passed.count(None) == len(passed)
        if self._store and places:
            stored, is_new = await self._store.reserve(self._key(call), [charges[at] for at in places], takes=takes)
            for at, before in zip(places, stored, strict=True):
                passed[at] = before
        if takes and passed.count(None) == len(passed):
            self.recall(call, charges, is_new=is_new)
        return passed

    def recall(self, call: str, charges: Sequence[Charge], *, is_new: bool = False) -> None:
        """Count in this run a call that has been admitted."""
        self._held[call] = _Held(charges, len(self._history.calls[call].attempts), is_new)
        self._add(charges, 1)

    def free_if_unused(self, call: CallRecord) -> None:
        """What the store had already is freed only by the tool's own word: a copy of the journal may have used it."""
        held = self._held.pop(call.id)
        if not call.has_left:
            self._add(held.charges, -1)
            stored = list(filter(self._is_stored, held.charges))
            if self._store and stored and (held.is_new or len(call.attempts) > held.attempts):
                self._store.free(self._key(call.id), stored)

    def _is_stored(self, charge: Charge) -> bool:
        return self._store is not None and charge.seconds is not None

    def _key(self, id: str) -> str:
        queued = self._history.calls[id].queued
        return digest(f"{self._history.key_of(id)} {queued and queued.request.key}")

    def _passed(self, charge: Charge) -> Fraction | None:
        totals = self._totals.get(charge.sum, {})
        before = sum((total for tool, total in totals.items() if charge.counts(tool)), Fraction())
        return before if charge.passes_limit(before) else None

    def _add(self, charges: Sequence[Charge], sign: int) -> None:
        for (sum_, tool), amount in {(one.sum, one.tool): one.amount for one in charges}.items():
            totals = self._totals.setdefault(sum_, {})
            totals[tool] = totals.get(tool, Fraction()) + sign * amount
