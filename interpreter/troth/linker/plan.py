"""What linking makes: targets for slots, and the plan for one run of one composite."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple, TypeVar

from msgspec import Struct

from ..ir.clauses import Clause, approvers
from ..ir.nodes import Composite, Service
from ..ir.slots import Field, Schema, Slot, takes_files
from ..ir.source import Code, Located, Span
from ..ir.values import Json, as_text
from ..seats.spec import SeatSpec

T = TypeVar("T")


class Role(NamedTuple):
    """A slot that a target fills in the run with the id `owner`. What the slot promises goes wherever it is handed.

    If it has guards that let the run go on, `guards_read` says whether they can see a child's `calls` and `input`,
    and `approvers` are the keys of the roles that they may ask. If it `is_followed`, they all see its calls.
    """

    owner: str
    slot: Slot
    is_followed: bool = False
    guards_read: frozenset[str] | None = None
    approvers: frozenset[tuple[str, str]] = frozenset()

    @property
    def key(self) -> tuple[str, str]:
        return self.owner, self.slot.name

    @property
    def looks_beyond_call(self) -> bool:
        return bool(self.guards_read or self.approvers)


class SeatTarget(Struct, frozen=True, eq=False):
    """`name` is what the slot was bound to: the seat's name, an alias, or the service's."""

    name: str
    spec: SeatSpec
    service: Service | None = None
    pin: Located | None = None
    roles: tuple[Role, ...] = ()

    @property
    def system(self) -> str | None:
        """A service's role, as a system prompt."""
        if not (service := self.service):
            return None
        lists = {
            "You are given": service.requires,
            "You must provide": service.ensures,
            "If you cannot, say which of these applies": service.errors,
            "Strategies": service.strategies,
        }
        parts = ["\n- ".join([f"{heading}:", *items]) for heading, items in lists.items() if items]
        return "\n\n".join(filter(None, [service.description, *parts])) or None


class CompositeTarget(Struct, frozen=True, eq=False, dict=True):
    """A composite, with whatever programs have bound so far."""

    name: str
    composite: Composite
    slots: Mapping[str, tuple["Target", ...]] = {}
    values: Mapping[str, Located] = {}
    pins: Mapping[str, Located] = {}
    # A program's own inputs and clauses.
    extra_config: Mapping[str, Field] = {}
    extra_clauses: tuple[Clause, ...] = ()
    extra_definitions: tuple[Code, ...] = ()
    # The path of the field that its caller gets, in place of the whole result.
    take: tuple[str, ...] = ()
    take_span: Span | None = None
    # Where it was composed, if it was.
    span: Span | None = None
    roles: tuple[Role, ...] = ()

    @cached_property
    def config(self) -> dict[str, Field]:
        return {**self.extra_config, **self.composite.config}

    @cached_property
    def compiled(self) -> dict[object, dict[object, Json]]:
        """What its plans have worked out, by what fills their slots."""
        return {}

    @cached_property
    def takes_files(self) -> bool:
        return any(takes_files(field.type) for field in self.config.values())

    @cached_property
    def input_names(self) -> list[str]:
        return list(dict.fromkeys([*self.config, *self.composite.slots, "task_brief"]))

    @cached_property
    def brief_fields(self) -> list[str]:
        """A program's inputs that its composite does not declare. They can reach it only as part of the task."""
        return [name for name in self.extra_config if name not in (*self.composite.config, "task_brief")]

    @property
    def offered(self) -> Mapping[str, Json] | None:
        """The schema of what its caller gets, if the document tells."""
        composite = self.composite
        if "result" not in composite.schemas or "result" in (*composite.config, *composite.slots):
            return None
        schema = composite.schemas["result"].value
        for key in self.take:
            schema = schema.get("properties", {}).get(key) if isinstance(schema, dict) else None
        return schema if isinstance(schema, dict) else None

    @property
    def clauses(self) -> tuple[Clause, ...]:
        return self.composite.clauses + self.extra_clauses

    @property
    def definitions(self) -> tuple[Code, ...]:
        return self.composite.definitions + self.extra_definitions

    @cached_property
    def followed(self) -> set[str]:
        """The slots whose calls count as its own, wherever they are handed."""
        tools = (name for name, slot in self.composite.slots.items() if slot.tool)
        return {*tools, *(guard.slot for clause in self.clauses for guard in clause.guards)}

    @cached_property
    def inner_roles(self) -> list[Role]:
        """Those of what is bound to its slots, at any depth."""
        bound = [one for some in self.slots.values() for one in some]
        deeper = (role for one in bound if isinstance(one, CompositeTarget) for role in one.inner_roles)
        return list({role.key: role for role in (*deeper, *(role for one in bound for role in one.roles))}.values())

    def reply_schema(self, slot: str, filler: "Target") -> Schema | None:
        """A service's schema comes before the slot's `ensures`."""
        composite = self.composite
        declared = composite.reply_schema(composite.slots[slot]) if slot in composite.slots else None
        if isinstance(filler, SeatTarget) and filler.service and slot not in composite.schemas:
            return filler.service.schema or declared
        return declared

    def is_fixed(self, slot: Slot) -> bool:
        """One that approves calls is, whether it says so or not."""
        return slot.fixed or slot.name in approvers(self.clauses)


Target = SeatTarget | CompositeTarget


def roles_within(targets: Iterable[Target]) -> Iterator[Role]:
    for target in targets:
        yield from (*target.roles, *(target.inner_roles if isinstance(target, CompositeTarget) else ()))


class Plan(Struct, frozen=True, eq=False):
    """`values` has defaults applied. `named` holds the targets that the loop names by a literal."""

    target: CompositeTarget
    values: Mapping[str, Located]
    slots: Mapping[str, tuple[Target, ...]]
    named: Mapping[str, Target]
    default: SeatTarget | None
    composite: Composite
    # What each slot is in the loop's state: the name of its target, or a list of them.
    bound: Mapping[str, str | list[str]]
    _compiled: dict[object, Json]

    def compiled(self, work_out: Callable[["Plan"], T]) -> T:
        """For what does not depend on `values`, so that all plans which differ only in those share it."""
        if work_out not in self._compiled:
            self._compiled[work_out] = work_out(self)
        found: T = self._compiled[work_out]
        return found

    @property
    def targets(self) -> dict[str, tuple[Target, ...]]:
        """Those of its slots, and those that the loop names by a literal."""
        return {**self.slots, **{name: (target,) for name, target in self.named.items()}}

    @property
    def input(self) -> dict[str, Json]:
        return {**{name: part.value for name, part in self.values.items()}, **self.bound}

    def first_state(self, input: dict[str, Json]) -> dict[str, Json]:
        """What the loop starts from, given this plan's input or a changed copy of it."""
        if not (folded := list(filter(input.__contains__, self.target.brief_fields))):
            return input
        lines = [
            *([as_text(input["task_brief"])] if "task_brief" in input else []),
            *(f"{name}: {as_text(input[name])}" for name in folded),
        ]
        state = {name: value for name, value in input.items() if name not in folded}
        return state | {"task_brief": "\n\n".join(lines)}
