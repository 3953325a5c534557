"""A Python callable as a seat."""

import asyncio
import inspect
import json
import os
import pkgutil
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import copy_context
from copy import deepcopy
from typing import Any

from ..ir.codes import Kind
from ..ir.diagnostics import error
from ..ir.limits import MB, REPLY_BYTES
from ..ir.values import audit
from .protocol import Prompt, Reply, Request, SeatError
from .spec import SeatSpec


class FunctionSeat:
    def __init__(self, spec: SeatSpec) -> None:
        self._function = spec.function if callable(spec.function) else _imported(spec, spec.function)

    async def send(self, prompt: Prompt) -> Reply:
        # Copies, so that a function cannot change what was journalled or what the next call gets.
        records = None if prompt.records is None else [json.loads(line) for line in prompt.lines]
        request = Request(prompt.brief, records, deepcopy(prompt.input), deepcopy(prompt.schema), prompt.text)
        try:
            direct = inspect.iscoroutinefunction(self._function)
            value = self._function(request) if direct else await _in_thread(self._function, request)
            if inspect.isawaitable(value):
                value = await value
        except (Exception, SystemExit, asyncio.CancelledError) as fault:
            if (task := asyncio.current_task()) and task.cancelling():  # By the run, not by the function itself.
                raise
            raise SeatError(
                f"raised {type(fault).__name__}: {fault}", "correct the function", reply=Reply(None)
            ) from fault
        try:
            text = json.dumps(audit(value))
        except ValueError as fault:
            raise SeatError(f"returned what is not JSON: {fault}", "return plain data", reply=Reply(None)) from None
        if len(text) > REPLY_BYTES:
            raise SeatError(f"returned more than {REPLY_BYTES // MB} MB", "return less", reply=Reply(None))
        return Reply(json.loads(text))


def _in_thread(function: Callable[[Request], Any], request: Request) -> asyncio.Future[Any]:
    """A daemon thread, unlike an executor's, does not keep an interrupted process alive."""
    outcome: Future[Any] = Future()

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


def _imported(spec: SeatSpec, name: str) -> Callable[..., Any]:
    if (directory := os.path.abspath(spec.directory)) not in sys.path:
        sys.path.append(directory)
    try:
        function: Callable[..., Any] = pkgutil.resolve_name(name)
        if not callable(function):
            raise TypeError("it is not callable")
    except Exception as fault:  # Importing runs the user's code.
        message = f"seat `{spec.name}` cannot load `{name}`: {fault}"
        raise error(Kind.NO_SEAT, message, spec.span, "write it as `package.module:function`") from None
    return function
