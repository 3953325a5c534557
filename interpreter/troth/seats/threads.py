"""Work that blocks, and cannot be interrupted."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import copy_context
from typing import TypeVar

T = TypeVar("T")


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
