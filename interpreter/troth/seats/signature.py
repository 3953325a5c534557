"""A function that takes its arguments by name: its signature is the schema of a tool, and checks each call."""

import inspect
from collections.abc import Callable
from functools import partial
from inspect import Parameter
from typing import Annotated

from pydantic import ConfigDict, Field, create_model

from ..ir.typed import Typed, defining
from ..ir.values import Json


class Signature:
    """`request` is the name of the parameter that gets the whole call, if one does. Raises TypeError."""

    def __init__(self, function: Callable[..., object], signature: inspect.Signature, request: str | None) -> None:
        self._signature, self._request = signature, request
        # What a `partial` has set is not the caller's to change.
        hidden = {request, *(function.keywords if isinstance(function, partial) else ())}
        parameters = [one for one in signature.parameters.values() if one.name not in hidden]
        for one in (one for one in parameters if one.kind is Parameter.VAR_POSITIONAL):
            raise TypeError(f"`*{one.name}` cannot be given by name")
        named = [one for one in parameters if one.kind is not Parameter.VAR_KEYWORD]
        self.names, self._hidden = [one.name for one in named], hidden
        for one in named:
            try:
                Typed(_annotation(one))
            except TypeError as fault:
                raise TypeError(f"its parameter `{one.name}` has a type that JSON cannot carry: {fault}") from None
        # A field's own name could be one that a model may not have.
        fields: dict[str, Json] = {
            f"field_{at}": (
                Annotated[_annotation(one), Field(alias=one.name)],
                ... if one.default is one.empty else one.default,
            )
            for at, one in enumerate(named)
        }
        config = ConfigDict(extra="forbid" if named == parameters else "allow")
        with defining():
            self._typed = Typed(create_model("Arguments", __config__=config, **fields))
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


def _annotation(parameter: Parameter) -> Json:
    return Json if parameter.annotation is parameter.empty else parameter.annotation
