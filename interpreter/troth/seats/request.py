"""What a function is given: the whole `Request`, or its arguments by name."""

import inspect
import json
import re
import sys
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, MutableMapping
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from inspect import Parameter
from types import SimpleNamespace, UnionType
from typing import TYPE_CHECKING, Annotated, Union, get_args, get_origin, get_type_hints

from ..ir.values import Json
from .protocol import Prompt

if TYPE_CHECKING:
    from .signature import Signature

_PLAIN_MODULES = ("builtins", "typing", "collections.abc", "inspect")
_GATHERING = Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD


@dataclass(frozen=True)
class Request(Mapping[str, Json]):
    """What a function seat receives, by attribute or by key. `prompt` is all of it as one text.

    A tool's arguments are its `input`. The parts after `prompt` are None unless the call has them.
    Each of `attach` has its bytes as `data`. `results` holds every tool call so far, with its `result` or `error`.
    `key` is that of a call to a tool: it is the same if the call is sent again, and no other call has it.
    """

    brief: str | None
    records: list[Json] | None
    input: Json
    schema: Json
    prompt: str
    messages: list[Json] | None = None
    system: str | None = None
    attach: list[Json] | None = None
    tools: list[Json] | None = None
    max_steps: int | None = None
    results: list[Json] | None = None
    tool: str | None = None
    key: str | None = None

    def __getitem__(self, key: str) -> Json:
        return vars(self)[key]

    def __iter__(self) -> Iterator[str]:
        return iter(vars(self))

    def __len__(self) -> int:
        return len(vars(self))


def request_of(prompt: Prompt) -> Request:
    """Made of copies, so that a function cannot change what was journalled or what the next call gets."""
    content = prompt.content
    return Request(
        brief=content.brief,
        records=[json.loads(line) for line in prompt.request.lines] if content.records is not None else None,
        input=deepcopy(content.input),
        schema=deepcopy(prompt.schema),
        prompt=prompt.text,
        messages=deepcopy(content.messages),
        system=content.system,
        attach=[
            {**file, "data": file.data}
            for file in (*prompt.files, *(one for turn in prompt.since for one in turn.media))
        ]
        or None,
        tools=[deepcopy(tool._asdict()) for tool in prompt.tools] or None,
        max_steps=content.max_steps,
        results=[deepcopy(one.to_json()) for message in prompt.since for one in message.results] or None,
        tool=prompt.tool,
        key=prompt.key,
    )


def signature_of(function: Callable[..., object]) -> "Signature | None":
    """None if it takes the request whole. Raises TypeError."""
    try:
        signature = inspect.signature(function, follow_wrapped=False)
        if all(one.kind in _GATHERING for one in signature.parameters.values()):  # A decorator passes them on.
            signature = inspect.signature(function)
    except ValueError:  # It is built in.
        return None
    inner = innermost(function)
    names = getattr(inspect.unwrap(inner), "__globals__", None) or vars(sys.modules.get(inner.__module__ or "", sys))
    if not hasattr(inner, "__wrapped__"):  # Its decorator may return something else.
        _require_sendable(_resolved(signature.return_annotation, names))
    parameters = [one.replace(annotation=_resolved(one.annotation, names)) for one in signature.parameters.values()]
    # What a `partial` has set is not the caller's to change.
    fixed = set(function.keywords if isinstance(function, partial) else ())
    if (free := [one for one in parameters if one.name not in fixed]) and _takes_request(*free):
        return None
    for one in (one for one in free if isinstance(one.annotation, str)):
        raise TypeError(f"the type `{one.annotation}` of its parameter `{one.name}` is not defined in its module")
    from .signature import Signature

    request = next((one.name for one in free if Request in _kinds(one.annotation)), None)
    return Signature(signature.replace(parameters=parameters), request, fixed)


def innermost(function: Callable[..., object]) -> Callable[..., object]:
    return innermost(function.func) if isinstance(function, partial) else function


def _takes_request(first: Parameter, *others: Parameter) -> bool:
    """Beside it, a parameter with a default and no type is the function's own, as in `lambda request, n=n:`."""
    kinds = set(_kinds(first.annotation))
    if first.kind in (first.KEYWORD_ONLY, first.VAR_KEYWORD):
        return False
    is_loose = not kinds.isdisjoint((first.empty, dict, Mapping, MutableMapping, object, Json))
    if first.name in ("request", "req") and (is_loose or isinstance(first.annotation, str)):
        return True
    are_own = all(
        one.kind in _GATHERING or (one.annotation is one.empty and one.default is not one.empty) for one in others
    )
    return are_own and (is_loose or Request in kinds)


def _kinds(annotation: Json) -> Iterator[object]:
    origin: object = get_origin(annotation)
    arguments = get_args(annotation)
    if origin in (Union, UnionType, Annotated):
        yield from (kind for one in arguments[: 1 if origin is Annotated else None] for kind in _kinds(one))
    elif isinstance(origin or annotation, type):
        yield origin or annotation


def _resolved(annotation: object, names: dict[str, Json]) -> Json:
    """One that is text stays so if it names what its module does not have, as under `TYPE_CHECKING`."""
    if not (isinstance(annotation, str) or get_origin(annotation)):
        return annotation
    usual = {"troth": sys.modules["troth"], "Request": Request, "Mapping": Mapping, "Any": Json}
    holder = SimpleNamespace(__annotations__={"it": annotation})
    with suppress(Exception):
        return get_type_hints(holder, usual | names, include_extras=True)["it"]
    return dict if re.match(r"(dict|Mapping)\[", str(annotation)) else annotation


def _require_sendable(annotation: Json) -> None:
    """Pydantic is asked only about what is neither plain data, nor an interface that plain data may have."""
    origin: object = get_origin(annotation)
    for part in get_args(annotation)[: 1 if origin is Annotated else None]:
        _require_sendable(part)
    if origin in (Annotated, UnionType) or not isinstance(kind := origin or annotation, type):
        return
    try:
        if issubclass(kind, bytes | bytearray | Iterator | AsyncIterator):
            raise TypeError
        if not (
            origin or kind.__module__ in _PLAIN_MODULES or issubclass(kind, str | int | float | dict | list | tuple)
        ):
            from ..ir.typed import require_sendable

            require_sendable(kind)
    except TypeError:
        raise TypeError(f"it returns the type `{kind.__name__}`, which JSON cannot carry") from None
