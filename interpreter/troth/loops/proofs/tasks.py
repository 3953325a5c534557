"""Promises, and the tasks that run beside each other.

A task is followed from start to end where it begins. That covers every interleaving, because what tasks race for is
shared (see `memory`), and a task whose timing a secret may decide is `late`.
"""

from collections.abc import Hashable
from enum import Enum, auto

from msgspec import Struct
from msgspec.structs import replace
from tree_sitter import Node as Syntax

from .control import THROW, Catcher, Control, Dead, Path
from .heap import RECORDS, Object, Part, Sort
from .memory import Task
from .values import CLEAN, IS_INHERITED, NOTHING, Labels, Value, join, marked, traced


class Awaited(Enum):
    AT_ONCE = auto()


class Joined(Struct, frozen=True):
    """It joins a group that is awaited as a whole. If `listed`, the value is a list, and its items do.

    A `tolerant` group goes on after a rejection, and a `fatal` one ends the run at the first.
    """

    group: int
    tolerant: bool = False
    fatal: bool = False
    listed: bool = False

    def of_list(self) -> "Joined":
        return replace(self, listed=True)


# What becomes of the promise that an expression gives. None is anything.
Waiter = Awaited | Joined | None
AWAITED = Awaited.AT_ONCE


def _of_promise(waiter: Waiter) -> Waiter:
    return None if isinstance(waiter, Joined) and waiter.listed else waiter


def of_items(waiter: Waiter) -> Waiter:
    return replace(waiter, listed=False) if isinstance(waiter, Joined) and waiter.listed else None


class Settlement(Struct):
    """`outcome` labels whether it is fulfilled or rejected, and `timing` when."""

    value: Value = NOTHING
    error: Value = NOTHING
    outcome: Labels = CLEAN
    timing: Labels = CLEAN

    def fields(self) -> dict[Hashable, Value]:
        return {
            Part.ITEMS: self.value,
            Part.ERROR: self.error,
            Part.OUTCOME: marked(self.outcome),
            Part.SHAPE: marked(self.timing),
        }


class Tasks:
    def __init__(self, control: Control) -> None:
        self.memory, self.control = control.memory, control

    def settlement(self, value: Value) -> Settlement:
        """What awaiting a value comes to."""
        promises = dict(self.memory.objects(value, Sort.PROMISE))
        # An object whose `then` is some idle built-in never settles.
        thens = (owner.field("then") for _, owner in self.memory.objects(value, *RECORDS))
        stalls = CLEAN.union(*(then.labels | value.labels for then in thens if then.kinds & IS_INHERITED))
        if not promises:
            return Settlement(value, timing=stalls)
        plain = value._replace(objects=value.objects.difference(promises))
        found = Settlement(plain, NOTHING, value.labels, value.labels | stalls)
        for promise in promises.values():
            found.value = join(found.value, promise.part(Part.ITEMS))
            found.error = join(found.error, promise.part(Part.ERROR))
            found.outcome |= promise.part(Part.OUTCOME).labels
            found.timing |= promise.shape
        found.error = found.error.labelled(value.labels)
        return found

    def wait(self, at: Syntax, settlement: Settlement) -> Value:
        self.control.note_waiting()
        self.control.delay(traced(settlement.timing, at, "it decides when this resumes"))
        if settlement.error.possible:
            self.control.may_jump(at, THROW, settlement.outcome, settlement.error, "it decides whether this throws")
            self.control.note_waiting()  # A rejection may come sooner than a value.
        if not settlement.value.possible:
            raise Dead
        return settlement.value

    def promise(self, at: Syntax, settlement: Settlement, waiter: Waiter, sinks: set[int] | None = None) -> Value:
        """One that is awaited at once needs no object. Unless `sinks` is None, it is pending and may call those."""
        if (waiter := _of_promise(waiter)) is AWAITED:
            return self.wait(at, settlement)
        if sinks is not None:
            group = waiter.group if isinstance(waiter, Joined) else None
            self.memory.state.running |= {(group, rule) for rule in (None, *sinks)}
        settlement.timing |= self.memory.state.late
        return self.memory.allocate(at, Object(Sort.PROMISE, settlement.fields()))

    def start(self, at: Syntax, body: Path, waiter: Waiter) -> Value:
        """Run an async function's body, as a task of its own unless it is awaited at once."""

        def resolved() -> Value:
            self.control.note_waiting()  # Even if the body only throws.
            return self.wait(at, self.settlement(body()))

        if (waiter := _of_promise(waiter)) is AWAITED:
            return resolved()
        entry, parent = self.memory.state, self.memory.task
        entry.counts = frozenset()
        self.memory.state, self.memory.task = (
            entry.copy(),
            Task(parent, frozenset(entry.heap), self.control.loop_depth > 0),
        )
        task, settled = self.memory.task, Settlement()
        catcher = Catcher(THROW, ends_run=isinstance(waiter, Joined) and waiter.fatal)
        ends = self.control.catching(catcher, resolved)
        settled.value = ends[0].value if ends else NOTHING
        if thrown := catcher.arrivals.get(THROW):
            settled.error = thrown.value
            ends.append(thrown)
        # What is still open here has a side in each ending.
        opened = frozenset(side.label for end in ends for side in end.state.sides - entry.sides)
        if ends:
            closed = self.control.meet(entry.sides, ends).labels & opened
            final = self.memory.state
            settled = Settlement(
                settled.value.labelled(closed), settled.error.labelled(closed), closed, final.late | opened
            )
            entry.heap = final.heap
            entry.running |= {(None, rule) for _, rule in final.running - entry.running}
        self.memory.state, self.memory.task = entry, parent
        parent.sinks |= task.sinks
        return self.promise(at, settled, waiter, task.sinks)

    def open_group(self, at: Syntax, waiter: Waiter, *, tolerant: bool, prompt: bool) -> Joined | None:
        """What waits for the promises that another is made from. It is `prompt` if no `await` comes between."""
        if isinstance(waiter := _of_promise(waiter), Joined):
            return replace(waiter, tolerant=waiter.tolerant or tolerant, fatal=waiter.fatal and prompt and not tolerant)
        if waiter is None:
            return None
        group = self.memory.number(at.id, "group")
        # What an earlier turn left running is not among them.
        self.memory.state.running = frozenset(
            (None if one == group else one, rule) for one, rule in self.memory.state.running
        )
        return Joined(group, tolerant, prompt and not tolerant and self.control.catcher_of(THROW).ends_run)

    def close_group(self, group: Joined | None, waiter: Waiter) -> None:
        """All of its promises have now been awaited."""
        if group and waiter is AWAITED:
            self.memory.state.running = frozenset(one for one in self.memory.state.running if one[0] != group.group)
