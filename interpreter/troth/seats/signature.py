"""A function that takes its arguments by name: its signature is the schema of a tool, and checks each call."""

import inspect
from inspect import Parameter
from typing import Annotated

from pydantic import ConfigDict, Field, create_model
from pydantic.fields import FieldInfo

from ..ir.typed import Typed, defining
from ..ir.values import Json


class Signature:
    """`request` is the name of the parameter that gets the whole call, if one does. No call sets the `fixed`."""

    def __init__(self, signature: inspect.Signature, request: str | None, fixed: set[str]) -> None:
        self._signature, self._request, self._hidden = signature, request, {request, *fixed}
        parameters = [one for one in signature.parameters.values() if one.name not in self._hidden]
        for one in (one for one in parameters if one.kind is Parameter.VAR_POSITIONAL):
            raise TypeError(f"`*{one.name}` cannot be given by name")
        named = [one for one in parameters if one.kind is not Parameter.VAR_KEYWORD]
        self.names = [one.name for one in named]
        try:
            self._typed = _model_of(named, is_open=named != parameters)
        except TypeError:
            for one in named:
                _require_sendable(one)
            raise
        self.schema: Json = {key: part for key, part in self._typed.schema.items() if key != "title"}

    def bind(self, given: Json, request: object) -> inspect.BoundArguments:
        """Raises ValueError, saying what does not fit."""
        read = self._typed.read(given)
        bound = self._signature.bind_partial()
        bound.apply_defaults()
        bound.arguments |= {name: getattr(read, f"field_{at}") for at, name in enumerate(self.names)}
        for name in self._hidden & (more := read.model_extra or {}).keys():
            raise ValueError(f"`{name}` may not be set")
        for one in (one for one in self._signature.parameters.values() if one.kind is Parameter.VAR_KEYWORD):
            bound.arguments[one.name] = more
        bound.arguments |= {self._request: request} if self._request else {}
        return bound


def _model_of(parameters: list[Parameter], *, is_open: bool = False) -> Typed[Json]:
    """The fields are numbered, since a parameter may have a name that a model's field may not."""
    fields: dict[str, Json] = {}
    for at, one in enumerate(parameters):
        type_, default = (
            Json if one.annotation is one.empty else one.annotation,
            ... if one.default is one.empty else one.default,
        )
        alias = FieldInfo.from_annotated_attribute(type_, default).alias or one.name
        fields[f"field_{at}"] = Annotated[type_, Field(alias=alias)], default
    with defining():
        return Typed(create_model("Arguments", __config__=ConfigDict(extra="allow" if is_open else "forbid"), **fields))


def _require_sendable(parameter: Parameter) -> None:
    try:
        _model_of([parameter])
    except TypeError as fault:
        raise TypeError(f"its parameter `{parameter.name}` has a type that JSON cannot carry: {fault}") from None
