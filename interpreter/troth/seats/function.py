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
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import copy_context
from functools import partial
from typing import TYPE_CHECKING, TypeVar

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
from .request import Request, innermost, request_of, signature_of
from .spec import FunctionSpec

if TYPE_CHECKING:
    from .signature import Signature

T = TypeVar("T")

_NOT_THE_USERS = (os.path.dirname(__file__), os.path.dirname(asyncio.__file__))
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


class FunctionSeat:
    def __init__(self, spec: FunctionSpec) -> None:
        """Raises, for a type that cannot be sent. Its `spec` then says what the function says of itself."""
        self._function, self.spec = function_of(spec), spec
        try:
            self._signature = signature_of(self._function)
        except TypeError as fault:
            help = "use a model, a dataclass or a standard type; or take one `troth.Request`, and return plain data"
            raise error(
                Kind.NO_SEAT, f"seat `{spec.name}` cannot use its {spec.label}: {fault}", spec.span, help
            ) from None
        if self._signature:
            about = inspect.getdoc(innermost(self._function)) or ""
            self.spec = replace(
                spec, description=spec.description or about, parameters=spec.parameters or self._signature.schema
            )

    @timed
    async def send(self, prompt: Prompt) -> Reply:
        try:
            # A task of its own, so that the function's own cancellations cannot be taken for the run's.
            value = await asyncio.create_task(self._call(request_of(prompt)))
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
        if isinstance(fault, ModuleNotFoundError):
            help = f"`{fault.name}` was sought on Python's path, and in {directory}; put it there, or install it"
        raise error(Kind.NO_SEAT, message, spec.span, help) from None
    return function
