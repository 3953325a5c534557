"""Frozen dataclasses that are quick to define and to make.

`dataclass` compiles six functions for a frozen class, which over all of troth's would be a fifth of its start-up. Here
it compiles one. That they stay unchanged is left to the type checker, so the public classes do not use this.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from operator import attrgetter
from typing import TypeVar, dataclass_transform

T = TypeVar("T")


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def frozen(*, slots: bool = False, kw_only: bool = False, eq: bool = True) -> Callable[[type[T]], type[T]]:
    def define(plain: type[T]) -> type[T]:
        plain.__doc__ = plain.__doc__ or plain.__name__  # Or `dataclass` would work one out.
        made = dataclass(slots=slots, kw_only=kw_only, eq=False, repr=False)(plain)
        compared = attrgetter("__class__", *(one.name for one in fields(made) if one.compare))  # type: ignore[arg-type]
        methods: dict[str, object] = {"__repr__": _written}
        if eq:
            methods["__eq__"] = lambda self, other: type(other) is type(self) and compared(self) == compared(other)
            methods["__hash__"] = lambda self: hash(compared(self))
        for name in methods.keys() - vars(plain).keys():
            setattr(made, name, methods[name])
        return made

    return define


def _written(value: object) -> str:
    shown = (f"{one.name}={getattr(value, one.name)!r}" for one in fields(value) if one.repr)  # type: ignore[arg-type]
    return f"{type(value).__name__}({', '.join(shown)})"
