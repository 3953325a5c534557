"""A Python callable as a seat."""

import asyncio
import inspect
import json
import os
import pkgutil
import re
import sys
import threading
import traceback
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from concurrent.futures import Future
from contextlib import suppress
from contextvars import copy_context
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from inspect import Parameter
from types import SimpleNamespace
from typing import TYPE_CHECKING, Annotated, TypeVar, get_args, get_origin, get_type_hints

from msgspec.structs import replace

from ..documents.formats import TOOL_CALLS
from ..ir.asks import TOOLS
from ..ir.diagnostics import Kind
from ..ir.errors import ToolError, error
from ..ir.limits import MB, REPLY_BYTES
from ..ir.values import Json, NotJson, audit
from ..sandbox.validation import violations
from .gates import nesting
from .protocol import Prompt, Reply, SeatError, asked_for, reported, timed
from .spec import FunctionSpec

if TYPE_CHECKING:
    from .signature import Signature

T = TypeVar("T")

_NOT_THE_USERS = (os.path.dirname(__file__), os.path.dirname(asyncio.__file__))
_PLAIN_MODULES = ("builtins", "typing", "collections.abc", "inspect")
_OUTAGE = re.compile(r"Timeout|Connection|Network|Transport|RateLimit")


def in_thread(work: Callable[[], T]) -> asyncio.Future[T]:
    """A daemon thread, unlike an executor's, does not keep an interrupted process alive."""
    outcome: Future[T] = Future()

    def call() -> None:
        if outcome.set_running_or_notify_cancel():
            try:
                outcome.set_result(work())
            except Exception as fault:
                # A future cannot carry StopIteration.
                outcome.set_exception(RuntimeError(repr(fault)) if isinstance(fault, StopIteration) else fault)
            except BaseException as fault:
                outcome.set_exception(RuntimeError(repr(fault)))

    threading.Thread(target=copy_context().run, args=(call,), daemon=True).start()
    return asyncio.wrap_future(outcome)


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


def _request(prompt: Prompt) -> Request:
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


class FunctionSeat:
    def __init__(self, spec: FunctionSpec) -> None:
        """Raises, for a type that cannot be sent. Its `spec` then says what the function says of itself."""
        self._function, self.spec = function_of(spec), spec
        try:
            self._signature = _by_name(self._function)
        except TypeError as fault:
            help = "use a model, a dataclass or a standard type; or take one `troth.Request`, and return plain data"
            raise error(
                Kind.NO_SEAT, f"seat `{spec.name}` cannot use its {spec.label}: {fault}", spec.span, help
            ) from None
        if self._signature:
            about = inspect.getdoc(_innermost(self._function)) or ""
            self.spec = replace(
                spec, description=spec.description or about, parameters=spec.parameters or self._signature.schema
            )

    @timed
    async def send(self, prompt: Prompt) -> Reply:
        try:
            # A task of its own, so that the function's own cancellations cannot be taken for the run's.
            value = await asyncio.create_task(self._call(_request(prompt)))
        except (SeatError, asyncio.CancelledError) as fault:
            if (task := asyncio.current_task()) and task.cancelling():
                raise asyncio.CancelledError from fault
            if isinstance(fault, SeatError):
                raise
            raise _raised(fault) from fault
        try:
            text = json.dumps(plain(value))
        except ValueError as fault:
            raise _unusable(
                f"returned what is not JSON: {fault}", "return plain data, a model or a dataclass"
            ) from None
        if len(text) > REPLY_BYTES:
            raise _unusable(f"returned more than {REPLY_BYTES // MB} MB", "return less")
        value = json.loads(text)
        if not (prompt.tools and isinstance(value, dict) and TOOLS in value):
            return Reply(value)
        for violation in violations(TOOL_CALLS, value[TOOLS], most=1):
            help = "return {'$tools': [{'name': ..., 'input': {...}}]}"
            raise _unusable(f"asked for tools wrongly: {violation.describe('', TOOLS)}", help)
        return Reply("", calls=asked_for(value[TOOLS], len(prompt.since)))

    async def _call(self, request: Request) -> object:
        nesting.set(nesting.get() + 1)
        call = self._with_arguments(request, self._signature) if self._signature else partial(self._function, request)
        try:
            value = call() if inspect.iscoroutinefunction(self._function) else await in_thread(call)
            return await value if inspect.isawaitable(value) else value
        except (Exception, SystemExit) as fault:
            raise _raised(fault) from fault

    def _with_arguments(self, request: Request, signature: "Signature") -> Callable[[], object]:
        said = {name: request[name] for name in ("brief", "records") if name in signature.names}
        try:
            bound = signature.bind({k: v for k, v in said.items() if v is not None} | (request.input or {}), request)
        except ValueError as fault:
            help = "give them in `compositeState`; to read a prompt, a function takes `brief` or a `troth.Request`"
            message = f"was not called, since the arguments do not fit: {fault}"
            raise SeatError(message, help, did_nothing=True) from None
        return partial(self._function, *bound.args, **bound.kwargs)


def plain(value: object) -> Json:
    """Raises ValueError unless a loop could receive all of it."""
    try:
        return audit(value)
    except NotJson:
        from ..ir.typed import converted

        return audit(converted(value))


def _by_name(function: Callable[..., object]) -> "Signature | None":
    """None if it takes the request whole. Raises TypeError."""
    try:
        signature = inspect.signature(function)
    except ValueError:  # It is built in.
        return None
    names = getattr(
        inspect.unwrap(getattr(_innermost(function), "__func__", _innermost(function))), "__globals__", None
    )
    names = names or vars(sys.modules.get(function.__module__ or "", sys))
    parameters = [one.replace(annotation=_resolved(one.annotation, names)) for one in signature.parameters.values()]
    for type_ in _classes_in(_resolved(signature.return_annotation, names)):
        from ..ir.typed import require_sendable

        try:
            require_sendable(type_)
        except TypeError:
            raise TypeError(f"it returns a {type_.__name__}, which JSON cannot carry") from None
    if parameters and _takes_request(*parameters):
        return None
    for one in (one for one in parameters if isinstance(one.annotation, str)):
        raise TypeError(f"the type `{one.annotation}` of its parameter `{one.name}` is not defined in its module")
    from .signature import Signature

    request = next((one.name for one in parameters if one.annotation is Request), None)
    return Signature(function, signature.replace(parameters=parameters), request)


def _takes_request(first: Parameter, *others: Parameter) -> bool:
    if first.kind in (first.KEYWORD_ONLY, first.VAR_KEYWORD):
        return False
    if any(one.default is one.empty and one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD) for one in others):
        return False
    kind = get_origin(first.annotation) or first.annotation
    is_mapping = kind in (dict, Mapping, MutableMapping, object, Json) or (
        isinstance(kind, str) and first.name == "request"
    )
    return kind in (Request, first.empty) or (is_mapping and (not others or first.name == "request"))


def _innermost(function: Callable[..., object]) -> Callable[..., object]:
    return _innermost(function.func) if isinstance(function, partial) else function


def _resolved(annotation: object, names: dict[str, Json]) -> Json:
    """One that is text stays so if it names what its module does not have, as under `TYPE_CHECKING`."""
    if not (isinstance(annotation, str) or get_origin(annotation)):
        return annotation
    usual = {"troth": sys.modules["troth"], "Request": Request, "Mapping": Mapping, "Any": Json}
    with suppress(Exception):
        return get_type_hints(SimpleNamespace(__annotations__={"it": annotation}), usual | names, include_extras=True)[
            "it"
        ]
    return dict if re.match(r"(dict|Mapping)\[", str(annotation)) else annotation


def _classes_in(annotation: object) -> Iterator[type]:
    """Those that are not plain data, nor an interface that plain data may have."""
    if get_origin(annotation):
        arguments = get_args(annotation)
        yield from (
            one for part in arguments[: 1 if get_origin(annotation) is Annotated else None] for one in _classes_in(part)
        )
    elif isinstance(annotation, type) and annotation.__module__ not in _PLAIN_MODULES:
        yield from () if issubclass(annotation, str | int | float | dict | list | tuple) else [annotation]


def _unusable(message: str, help: str) -> SeatError:
    return SeatError(message, help, reply=Reply(None), in_doubt=True)


def _raised(fault: BaseException) -> SeatError:
    """Only a `ToolError` says that nothing was done."""
    if isinstance(fault, ToolError):
        return reported(str(fault))
    message = f"raised {type(fault).__name__}: {fault}"
    frames = (one for one in traceback.extract_tb(fault.__traceback__) if not one.filename.startswith(_NOT_THE_USERS))
    place = next((f"; it raised at {frame.filename}:{frame.lineno}" for frame in frames), "")
    # HTTP libraries have their own classes for an outage, which are known by their names, so that none is imported.
    is_out = any(_OUTAGE.search(kind.__name__) for kind in type(fault).__mro__)
    return SeatError(message, f"correct the function{place}", reply=Reply(None), in_doubt=True, outage=is_out)


def function_of(spec: FunctionSpec) -> Callable[..., object]:
    if not isinstance(name := spec.function, str):
        return name
    if (directory := os.path.abspath(spec.directory)) not in sys.path:
        sys.path.append(directory)
    try:
        function: Callable[..., object] = pkgutil.resolve_name(name)
        if not callable(function):
            raise TypeError("it is not callable")
    except Exception as fault:  # Importing runs the user's code.
        message = f"seat `{spec.name}` cannot load `{name}`: {fault}"
        found = getattr(sys.modules.get(name.partition(":")[0]), "__file__", None)
        help = f"the module that Python found is {found}" if found else "write it as `package.module:function`"
        raise error(Kind.NO_SEAT, message, spec.span, help) from None
    return function
