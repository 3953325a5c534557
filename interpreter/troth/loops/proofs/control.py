"""Branches, jumps and loops.

A branch on a secret opens a *region*. Within one of its sides, values stay clean, since two runs that are both on
that side are alike. The region closes where its sides have all met again, and whatever any of them wrote or yielded
then takes the secret's label.
"""

from collections.abc import Callable, Hashable, Iterable
from functools import partial
from typing import NoReturn

from msgspec import Struct
from tree_sitter import Node as Syntax

from .core import Exit
from .heap import Region, Side, Sort, State
from .memory import Memory
from .values import CLEAN, NOTHING, NUMBER, Labels, Listing, Value, constant, join, secrets_in, traced

Path = Callable[[], Value]

THROW = Exit()
_LONGEST_UNROLLED = 6
_DECLARE_IT = "move this out of the `try`, or give the hidden value a type or a schema under which it cannot throw"


class Dead(Exception):
    """No run gets past this point on this path."""


class Arrival(Struct):
    state: State
    value: Value


class Catcher(Struct):
    """Collects the paths that jump to `exit`, or, as a `finally` does, to any. Some jumps simply end the run.

    What such a jump brings is given to `on_end`.
    """

    exit: Exit | None
    ends_run: bool = False
    on_end: Callable[[Value], object] | None = None
    arrivals: dict[Exit, Arrival] = {}


class Control:
    # Whatever the engine or a failed call throws.
    error: Value

    def __init__(self, memory: Memory) -> None:
        self.memory = memory

    def begin_pass(self) -> None:
        self.catchers: list[Catcher] = [Catcher(THROW, ends_run=True)]
        # The rules whose secret may end the sink's requests early.
        self.cut_short: set[int] = set()
        self.loop_depth = 0
        self._regions: dict[Hashable, Region] = {}

    def is_contested(self, rule: int) -> bool:
        """Whether another task may call the rule's sink about now."""
        return self.memory.task.parent is not None or any(sink == rule for _, sink in self.memory.state.running)

    def note_waiting(self) -> None:
        for side in self.memory.state.sides:
            side.region.waits = True

    def delay(self, labels: Labels) -> None:
        """These may decide when this task goes on, which only another task could notice."""
        self.memory.state.late = self.memory.state.late | secrets_in(labels) if self.memory.concurrent else CLEAN

    def branch(self, at: Syntax, labels: Labels, *paths: Path, why: str = "it decides which way this goes") -> Value:
        """Take each path from here, and go on from wherever they end."""
        if len(paths) == 1:
            return paths[0]()
        entry, arrivals, labels = self.memory.state, [], traced(secrets_in(labels), at, why)
        self.memory.spend(at, len(entry.heap) >> 4)
        for number, path in enumerate(paths):
            self.memory.state = entry.copy()
            self._enter(at, labels, number, why)
            arrivals += self.follow(path)
        return self.meet(entry.sides, arrivals)

    def either(self, at: Syntax, labels: Labels, *paths: Path, why: str) -> Value:
        """Like `branch`, where each path stands for many, such as the calls of all the closures from one place."""
        if not labels or not (labels := traced(secrets_in(labels), at, why)):
            return self.branch(at, CLEAN, *paths)
        outer = self.memory.state.sides
        for number in (0, 1):
            self._enter(at, labels, number, why)
        return self.meet(outer, self.follow(lambda: self.branch(at, CLEAN, *paths)))

    def follow(self, path: Path) -> list[Arrival]:
        """Where a path ends, unless it jumps away."""
        context, task, depth = self.memory.context, self.memory.task, len(self.catchers)
        try:
            value = path()
        except Dead:
            self.memory.context, self.memory.task = context, task
            del self.catchers[depth:]
            return []
        return [Arrival(self.memory.state, value)]

    def meet(self, outer: frozenset[Side], arrivals: Iterable[Arrival]) -> Value:
        """Go on from all these paths. `outer` are the sides that were open before they parted."""
        state, value = None, NOTHING
        for arrival in arrivals:
            value = join(value, arrival.value)
            if state is None:
                state = arrival.state
            else:
                state.absorb(arrival.state)
        if state is None:
            raise Dead
        self.memory.state = state
        return value.labelled(self._close(outer)) if state.sides else value

    def catching(self, catcher: Catcher, path: Path) -> list[Arrival]:
        self.catchers.append(catcher)
        arrivals = self.follow(path)
        self.catchers.pop()
        return arrivals

    def landing(self, exit: Exit, path: Path) -> Value:
        outer, catcher = self.memory.state.sides, Catcher(exit)
        return self.meet(outer, [*self.catching(catcher, path), *catcher.arrivals.values()])

    def attempt(self, path: Path, handler: Callable[[Value], Value]) -> Value:
        outer, catcher = self.memory.state.sides, Catcher(THROW)
        arrivals = self.catching(catcher, path)
        if thrown := catcher.arrivals.get(THROW):
            self.memory.state = thrown.state
            arrivals += self.follow(lambda: handler(thrown.value))
        return self.meet(outer, arrivals)

    def finalising(self, path: Path, finalizer: Path) -> Value:
        outer, catcher = self.memory.state.sides, Catcher(None)
        ended = self.catching(catcher, path)
        for exit, arrival in catcher.arrivals.items():
            self.memory.state = arrival.state
            for after in self.follow(finalizer):
                self._arrive(exit, after.state, arrival.value)
        if not ended:
            raise Dead
        self.memory.state = ended[0].state
        return self.meet(outer, [Arrival(after.state, ended[0].value) for after in self.follow(finalizer)])

    def jump(self, exit: Exit, value: Value) -> NoReturn:
        self._arrive(exit, self.memory.state, value)
        raise Dead

    def throw(self, error: Value) -> NoReturn:
        self.jump(THROW, error)

    def may_jump(
        self, at: Syntax, exit: Exit, labels: Labels, value: Value, why: str, remedy: str | None = None
    ) -> None:
        """Go both on and to the exit, as the labels decide."""
        labels = traced(secrets_in(labels), at, why, remedy) if labels else labels
        if self.catcher_of(exit).ends_run:
            return self.may_end_run(labels)
        self.memory.spend(at, len(self.memory.state.heap) >> 4)
        staying, self.memory.state = self.memory.state, self.memory.state.copy()
        self._enter(at, labels, 0, why)
        self._arrive(exit, self.memory.state, value)
        self.memory.state = staying
        self._enter(at, labels, 1, why)

    def may_throw(self, at: Syntax, labels: Labels) -> None:
        self.may_jump(at, THROW, labels, self.error.labelled(labels), "it decides whether this throws", _DECLARE_IT)

    def may_end_run(self, labels: Labels = CLEAN) -> None:
        """Nothing is sent once the run has ended, so that can only cut requests short."""
        state = self.memory.state
        state.deciding |= labels
        for side in state.sides:
            side.region.may_end_run = True
        if self.memory.concurrent:
            self.cut_short.update(label.rule for label in labels.union(side.label for side in state.sides))

    def catcher_of(self, exit: Exit) -> Catcher:
        return next(catcher for catcher in reversed(self.catchers) if catcher.exit in (exit, None))

    def repeat(self, at: Syntax, turn: Path, unseen: int | None = None) -> None:
        """Take turns until they show nothing new. The state is then that before any turn, or after any."""
        head, depth = self.memory.state, self.loop_depth
        while True:
            self.memory.spend(at, 1 + (len(head.heap) >> 3))
            self.memory.state = head.copy()
            self.loop_depth = depth + 1
            ended = self.follow(turn)
            self.loop_depth = depth
            if not ended:
                break
            self.memory.age(head, depth)
            if not head.absorb(self.memory.state, unseen):
                break
        self.memory.state = head

    def for_each(
        self, at: Syntax, items: Callable[[], Listing], turn: Callable[[Value, Value], Value], unseen: int | None = None
    ) -> bool:
        """Take a turn for each item and its index. Returns whether they were taken one by one, as few are."""
        index, context, end = 0, self.memory.context, Exit()
        while (now := items()).tail is None and not secrets_in(now.shape) and len(now.head) <= _LONGEST_UNROLLED:
            if index >= len(now.head):
                return True
            self.memory.context = self.memory.number(at.id, index)
            turn(now.at(index), constant(index))
            index, self.memory.context = index + 1, context

        def one_key(now: Listing, number: int, case: Value) -> Value:
            """A hidden field's turn may be missing, which is no matter if nothing is done in it."""
            self.memory.context = self.memory.number(at.id, "key", number)
            taken = partial(turn, case._replace(labels=CLEAN).labelled(now.turns), NUMBER.labelled(now.shape))
            ways = [taken, lambda: NOTHING] if secrets_in(case.labels) else [taken]
            value = self.branch(at, case.labels, *ways, why="it decides whether this turn is taken")
            self.memory.context = context
            return value

        def any_turn() -> Value:
            now = items()
            if secrets_in(now.turns):
                self.may_jump(at, end, now.turns, NOTHING, "it decides how many turns this takes")
            if not now.item.possible:
                raise Dead
            if now.by_key:
                return self.branch(at, CLEAN, *(partial(one_key, now, *case) for case in enumerate(now.by_key.cases)))
            return turn(now.item.labelled(now.shape), NUMBER)

        def all_turns() -> Value:
            self.repeat(at, any_turn, unseen)
            return NOTHING

        self.landing(end, all_turns)
        return False

    def _enter(self, at: Syntax, labels: Labels, number: int, why: str) -> None:
        self.memory.steps += len(labels) * len(self.memory.state.sides) >> 5
        for label in labels:
            region = self._regions.setdefault((at.id, self.memory.context, label.rule, why), Region())
            region.contested |= self.is_contested(label.rule)
            self.memory.state.sides |= {Side(region, number, label)}

    def _arrive(self, exit: Exit, state: State, value: Value) -> None:
        catcher = self.catcher_of(exit)
        if catcher.ends_run:
            self.memory.state = state
            if catcher.on_end:
                catcher.on_end(value)
            self.may_end_run()
            if exit is not THROW and self.memory.objects(value, Sort.PROMISE):  # Other tasks go on until that settles.
                self.note_waiting()
        elif earlier := catcher.arrivals.get(exit):
            earlier.state.absorb(state)
            earlier.value = join(earlier.value, value)
        else:
            catcher.arrivals[exit] = Arrival(state, value)

    def _close(self, outer: frozenset[Side]) -> Labels:
        """Close the regions that no jump is still on its way from. Returns the labels of those whose sides differ."""
        state = self.memory.state
        waiting = (arrival.state.sides for catcher in self.catchers for arrival in catcher.arrivals.values())
        still_open = {side.region for side in outer.union(*waiting)}
        closed = CLEAN
        for region in {side.region for side in state.sides} - still_open:
            sides = {side for side in state.sides if side.region is region}
            labels, numbers = frozenset(side.label for side in sides), {side.number for side in sides}
            state.sides -= sides
            state.deciding |= labels if region.may_end_run else CLEAN
            if region.waits:
                self.delay(labels)
            if len(numbers | region.callers) > 1:  # Otherwise the other sides never get here, and send nothing.
                self.memory.label_written(region.written, labels)
                state.spent |= labels if region.callers else CLEAN
                closed |= labels
        return closed
