"""Variables, which are the fields of scope objects."""

from collections.abc import Hashable

from msgspec import Struct
from tree_sitter import Node as Syntax

from .control import Control, Dead
from .core import Scope, Unknown, Variable
from .heap import Object, Sort
from .memory import is_single
from .tasks import Waiter
from .values import IS_ABSENT, NOTHING, Value, join, traced


class Frame(Struct):
    """One call of a function. `homes` leads from scopes, boxed variables and `Temporary` nodes to their values."""

    homes: dict[Hashable, Value]
    # What becomes of a promise that it returns.
    waiter: Waiter
    closure: int = 0


def open_scope(control: Control, at: Syntax, scope: Scope, frame: Frame) -> None:
    for home in scope.homes:
        frame.homes[home] = control.memory.allocate(at, Object(Sort.SCOPE, {}), home)


def read(control: Control, at: Syntax, variable: Variable, frame: Frame) -> Value:
    home, value = frame.homes[variable.home], NOTHING
    for address in home.objects:
        found = control.memory.object(address).field(variable)
        if found.kinds & IS_ABSENT and address in control.memory.task.outer:
            raise Unknown(at, f"a task that may begin before `{variable.name}` is set")
        value = join(value, found)
    if value.kinds & IS_ABSENT:
        control.may_throw(at, value.labels)
        value = value.without(IS_ABSENT)
    if not value.possible:
        raise Dead
    if variable.name == "this" and (value.kinds or value.constants):
        raise Unknown(at, "an unbound `this`")
    return value


def write(control: Control, at: Syntax, variable: Variable, value: Value, frame: Frame, *, first: bool) -> None:
    addresses = frame.homes[variable.home].objects
    if not first:
        read(control, at, variable, frame)  # It throws if the variable is not yet declared.
    if value.labels:
        value = value._replace(labels=traced(value.labels, at, f"it is kept in `{variable.name}`"))
    for address in addresses:
        is_one_value = not variable.reassigned and is_single(address) and value.name is None
        control.memory.write(
            address,
            {variable: value._replace(name=(address, variable)) if is_one_value else value},
            replace=len(addresses) == 1 and (first or not (variable.per_turn and variable.captured)),
            private=first or not variable.boxed,
        )
