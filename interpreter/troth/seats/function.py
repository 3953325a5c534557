"""A Python callable as a seat."""

import asyncio
import inspect
import json
import os
import pkgutil
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from contextvars import copy_context
from copy import deepcopy
from dataclasses import dataclass

from ..ir.codes import Kind
from ..ir.errors import error
from ..ir.limits import MB, REPLY_BYTES
from ..ir.values import Json, audit
from .gates import nesting
from .prompt import Brief, Input, Prompt, Records
from .protocol import Reply, SeatError
from .spec import FunctionSpec


@dataclass(frozen=True)
class Request(Mapping[str, Json]):
    """What a function seat receives, by attribute or by key. `prompt` is all of it as one text."""

    brief: str | None
    records: list[Json] | None
    input: Json
    schema: Json
    prompt: str

    def __getitem__(self, key: str) -> Json:
        return vars(self)[key]

    def __iter__(self) -> Iterator[str]:
        return iter(vars(self))

    def __len__(self) -> int:
        return len(vars(self))


def _request(prompt: Prompt) -> Request:
    """Made of copies, so that a function cannot change what was journalled or what the next call gets."""
    brief, records, input = None, None, None
    for part in prompt.messages[0].parts:
        match part:
            case Brief():
                brief = part.text
            case Records():
                records = [json.loads(line) for line in part.lines]
            case Input():
                input = deepcopy(part.value)
    return Request(brief, records, input, deepcopy(prompt.schema), prompt.text)


class FunctionSeat:
    def __init__(self, spec: FunctionSpec) -> None:
        self._function = spec.function if callable(spec.function) else _imported(spec, spec.function)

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
            text = json.dumps(audit(value))
        except ValueError as fault:
            raise SeatError(f"returned what is not JSON: {fault}", "return plain data", reply=Reply(None)) from None
        if len(text) > REPLY_BYTES:
            raise SeatError(f"returned more than {REPLY_BYTES // MB} MB", "return less", reply=Reply(None))
        return Reply(json.loads(text))

    async def _call(self, request: Request) -> object:
        nesting.set(nesting.get() + 1)
        try:
            direct = inspect.iscoroutinefunction(self._function)
            value = self._function(request) if direct else await _in_thread(self._function, request)
            return await value if inspect.isawaitable(value) else value
        except (Exception, SystemExit) as fault:
            raise _raised(fault) from fault


def _raised(fault: BaseException) -> SeatError:
    return SeatError(f"raised {type(fault).__name__}: {fault}", "correct the function", reply=Reply(None))


def _in_thread(function: Callable[[Request], object], request: Request) -> asyncio.Future[object]:
    """A daemon thread, unlike an executor's, does not keep an interrupted process alive."""
    outcome: Future[object] = Future()

    def call() -> None:
        if outcome.set_running_or_notify_cancel():
            try:
                outcome.set_result(function(request))
            except Exception as fault:
                # A future cannot carry StopIteration.
                outcome.set_exception(RuntimeError(repr(fault)) if isinstance(fault, StopIteration) else fault)
            except BaseException as fault:
                outcome.set_exception(RuntimeError(repr(fault)))

    threading.Thread(target=copy_context().run, args=(call,), daemon=True).start()
    return asyncio.wrap_future(outcome)


def _imported(spec: FunctionSpec, name: str) -> Callable[..., object]:
    if (directory := os.path.abspath(spec.directory)) not in sys.path:
        sys.path.append(directory)
    try:
        function: Callable[..., object] = pkgutil.resolve_name(name)
        if not callable(function):
            raise TypeError("it is not callable")
    except Exception as fault:  # Importing runs the user's code.
        message = f"seat `{spec.name}` cannot load `{name}`: {fault}"
        raise error(Kind.NO_SEAT, message, spec.span, "write it as `package.module:function`") from None
    return function
