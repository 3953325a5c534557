"""Allocating, reading and writing objects.

An object belongs to its *site*: the place and the chain of calls that made it. Its address is the site's own while it
is the only one from there, and a write then replaces a value. At the end of a loop's turn it joins those of the earlier
turns, at one of the site's next addresses, where a write can only add.

An object that tasks race for is *shared*: it leaves the state, and holds whatever is written to it at any time.
"""

from collections.abc import Container, Hashable, Iterable, Iterator

from msgspec import Struct
from tree_sitter import Node as Syntax

from .core import Unknown
from .heap import BY_KEY, Object, Part, Sort, State, join_objects
from .values import CLEAN, Label, Labels, Listing, Value, join, marked, reference

_MOST_STEPS = 100_000
# A site's addresses: one for a single object, one for many that are made at once, and one for each depth of loop.
_ADDRESSES = 8


def site_of(address: int) -> int:
    return address - address % _ADDRESSES


def is_single(address: int) -> bool:
    return not address % _ADDRESSES


class Restart(Exception):
    """More objects are shared than this pass assumed."""


class Task(Struct, eq=False):
    """An async call that its caller does not wait for at once. The loop itself is the task with no `parent`."""

    parent: "Task | None" = None
    # The objects that were there before it began, which are not its own.
    outer: Container[int] = ()
    # It stands for many, since it is begun within a loop.
    is_repeated: bool = False
    # The rules whose sink it may call.
    sinks: set[int] = set()


class Memory:
    def __init__(self) -> None:
        self.steps = 0
        self.fixed: dict[int, Object] = {}
        self._numbers: dict[Hashable, int] = {}
        self._shared_sites: set[int] = set()
        self._shared: dict[int, Object] = {}

    def begin_pass(self) -> None:
        self.state = State({})
        self.context = 0
        self.task = Task()
        self._shared_read: set[int] = set()
        self._missed_a_write = False
        self._read_by_tasks: set[int] = set()
        self._written_meanwhile: set[int] = set()

    def is_settled(self) -> bool:
        """Whether the pass that has just ended saw all that is ever written to a shared object."""
        self._share(self._read_by_tasks & self._written_meanwhile)
        return not self._missed_a_write

    @property
    def concurrent(self) -> bool:
        return self.task.parent is not None or bool(self.state.running)

    def spend(self, at: Syntax, steps: int) -> None:
        self.steps += steps
        if self.steps > _MOST_STEPS:
            raise Unknown(at, f"a loop that takes it more than {_MOST_STEPS:,} steps")

    def number(self, *key: Hashable) -> int:
        """The same for the same key in the same chain of calls."""
        return self._numbers.setdefault((self.context, *key), _ADDRESSES * (len(self._numbers) + 1))

    def fix(self, sort: Sort, name: str) -> Value:
        """An object that there is one of, and that has nothing to change."""
        address = self._numbers.setdefault((sort, name), _ADDRESSES * (len(self._numbers) + 1))
        self.fixed[address] = Object(sort, {}, detail=name)
        return reference(address)

    def address(self, at: Syntax, sort: Sort, tag: Hashable = None, *, many: bool = False) -> int:
        site = self.number(at.id, sort, tag)
        return site + (many or site in self._shared_sites)

    def allocate(
        self, at: Syntax, made: Object, tag: Hashable = None, *, many: bool = False, shared: bool = False
    ) -> Value:
        address, heap = self.address(at, made.sort, tag, many=many or shared), self.state.heap
        self.steps += len(made.fields) >> 3
        if shared:
            self._shared_sites.add(site_of(address))
        if site_of(address) in self._shared_sites:
            self._add_to_shared(address, made)
        elif address not in heap:
            heap[address] = made
        elif not is_single(address):
            heap[address] = join_objects(heap[address], made)
        else:
            raise Unknown(at, "the way in which this object is made twice")
        return reference(address)

    def new_list(self, at: Syntax, items: Listing, tag: Hashable = None, *, many: bool = False) -> Value:
        fields: dict[Hashable, Value] = {Part.ITEMS: items.item, Part.SHAPE: marked(items.shape)}
        if items.by_key:
            fields |= {(BY_KEY, number): case for number, case in enumerate(items.by_key.cases)}
            fields[Part.KEYS] = marked(items.by_key.shape)
            return self.allocate(at, Object(Sort.LIST, fields, detail=BY_KEY), tag, many=many)
        return self.allocate(at, Object(Sort.LIST, fields, items.head if items.tail is None else None), tag, many=many)

    def object(self, address: int) -> Object:
        if (found := self.state.heap.get(address)) is not None:
            if address in self.task.outer:
                self._read_by_tasks.add(site_of(address))
            return found
        if (found := self._shared.get(address)) is None:
            return self.fixed[address]
        self._shared_read.add(address)
        self.steps += len(found.fields) >> 3
        late = self.state.late
        return found.mapped(lambda value: value.labelled(late)) if late else found

    def objects(self, value: Value, *sorts: Sort) -> list[tuple[int, Object]]:
        """Those of the given sorts, or all."""
        self.steps += len(value.objects) >> 1
        found = [(address, self.object(address)) for address in sorted(value.objects)]
        return [one for one in found if one[1].sort in sorts] if sorts and found else found

    def write(
        self, address: int, changes: dict[Hashable, Value], *, replace: bool = False, private: bool = False
    ) -> None:
        """Only one task ever writes what is `private`, and no other sees it change."""
        state, site = self.state, site_of(address)
        self.steps += len(state.sides) * len(changes) >> 3
        for side in state.sides:
            side.region.written.update((site, key) for key in changes)
        if address in self._shared and self.concurrent:  # Other tasks can see this before any sides meet.
            labels = state.late.union(side.label for side in state.sides)
            changes = {key: value.labelled(labels) for key, value in changes.items()}
        elif not private and address in self.task.outer:
            self._share([site])
        elif not private and state.running:
            self._written_meanwhile.add(site)
        self._change(address, changes, replace and is_single(address))

    def write_to_all(self, address: int, changes: dict[Hashable, Value]) -> None:
        """To every object that the address stands for."""
        self.write(address, changes)
        if address in self.state.heap:
            self._change(address, changes, replace=True)

    def label_written(self, cells: Iterable[tuple[int, Hashable]], labels: Labels) -> None:
        keys: dict[int, list[Hashable]] = {}
        for site, key in cells:
            self.steps += 1
            keys.setdefault(site, []).append(key)
        for site, written in keys.items():
            for address in range(site, site + _ADDRESSES):
                if address in self.state.heap or address in self._shared:
                    self._change(address, dict.fromkeys(written, marked(labels)), replace=False)

    def reachable(self, value: Value) -> Iterator[Value]:
        """The value, and all that is within it. A function hides what it has captured."""
        seen, waiting = set[int](), [value]
        while waiting:
            yield (value := waiting.pop())
            for address in value.objects - seen:
                seen.add(address)
                if (found := self.object(address)).sort not in (Sort.CLOSURE, Sort.CLASS):
                    self.steps += 1 + (len(found.fields) >> 3)
                    waiting += found.fields.values()

    def gather(self, *values: Value) -> Labels:
        labels = CLEAN
        for value in values:
            for inner in self.reachable(value) if value.objects else (value,):
                if inner.labels:
                    labels |= inner.labels
        return labels

    def age(self, head: State, depth: int) -> None:
        """End a turn that began in `head`. What it made, if that can still be reached, joins the older objects."""
        state, heap = self.state, self.state.heap
        young = {address: heap.pop(address) for address in heap.keys() - head.heap.keys()}
        offset, reached = min(2 + depth, _ADDRESSES - 1), list[int]()

        def older_label(label: Label) -> Label:
            return label.of_any_lane() if isinstance(label.lane, tuple) and label.lane[0] not in head.heap else label

        def older(value: Value) -> Value:
            kinds, constants, objects, labels, name = value
            if objects and (moved := objects & young.keys()):
                reached.extend(moved)
                objects = objects.difference(moved).union(site_of(one) + offset for one in moved)
            name = name if name and name[0] in head.heap else None
            return Value(kinds, constants, objects, labels and frozenset(map(older_label, labels)), name)

        for address, found in heap.items():
            if found is not head.heap[address]:
                heap[address] = found.mapped(older)
        done = set()
        while reached:
            if (address := reached.pop()) not in done:
                done.add(address)
                aged, home = young[address].mapped(older), site_of(address) + offset
                heap[home] = join_objects(heap[home], aged) if home in heap else aged
        state.sides = frozenset(side._replace(label=older_label(side.label)) for side in state.sides)
        state.spent, state.late = (frozenset(map(older_label, labels)) for labels in (state.spent, state.late))

    def _change(self, address: int, changes: dict[Hashable, Value], replace: bool) -> None:
        old = self.state.heap.get(address) or self._shared[address]
        self.steps += len(old.fields) >> 5
        if not replace:
            changes = {key: join(old.field(key), value) for key, value in changes.items()}
        new = Object(old.sort, old.fields | changes, None, old.lasting_detail)
        if address in self._shared:
            self._add_to_shared(address, new)
        else:
            self.state.heap[address] = new

    def _add_to_shared(self, address: int, new: Object) -> None:
        """Another task's lane may have the same name here, so no name or lane is kept."""

        def anonymous(value: Value) -> Value:
            return value._replace(name=None, labels=frozenset(map(Label.of_any_lane, value.labels)))

        self._share(self._within(new))
        old, new = self._shared.get(address), new.mapped(anonymous)
        self._shared[address] = either = join_objects(old, new) if old else new
        self._missed_a_write |= either is not old and address in self._shared_read

    def _within(self, outer: Object) -> set[int]:
        """The sites of all that an object leads to, and that is not shared yet."""
        seen, waiting = set[int](), [outer]
        while waiting:
            for address in {one for value in waiting.pop().fields.values() for one in value.objects} - seen:
                if address not in self.fixed and site_of(address) not in self._shared_sites:
                    seen.add(address)
                    waiting += [self.state.heap[address]] if address in self.state.heap else []
        return set(map(site_of, seen))

    def _share(self, sites: Iterable[int]) -> None:
        if new := set(sites) - self._shared_sites:
            known = [found for address, found in self.state.heap.items() if site_of(address) in new]
            self._shared_sites |= new.union(*map(self._within, known))
            self._shared.clear()
            raise Restart
