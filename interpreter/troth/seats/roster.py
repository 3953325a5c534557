"""The seats in use: each opened once, with limits that every run on it shares."""

import asyncio
import os
import random
import time
from collections.abc import Iterable
from contextlib import AsyncExitStack
from dataclasses import replace
from typing import TYPE_CHECKING

from ..ir.codes import Kind
from ..ir.diagnostics import error
from ..ir.values import Json
from .protocol import Seat, SeatError
from .providers import PROVIDERS
from .spec import LOCAL_SLOTS, SeatSpec

if TYPE_CHECKING:
    from aiohttp import ClientSession

_SHORTEST_KEY = 8
_LONGEST_WAIT = 120


class OpenSeat:
    """A seat with its resolved spec, its concurrency and its rate."""

    def __init__(self, spec: SeatSpec, seat: Seat, stands_for: SeatSpec | None = None) -> None:
        self.spec = spec
        self.stands_for = stands_for or spec
        self.send = seat.send
        # The embedded server's own queue is unfair, and time spent in it would count against the deadline.
        self.room = asyncio.Semaphore(
            min(spec.concurrency, LOCAL_SLOTS) if spec.provider == "local" else spec.concurrency
        )
        self._next_start = 0.0

    async def pace(self) -> None:
        """Space attempts evenly, so that no window of any length is over the rate."""
        if rate := self.spec.requests_per_minute:
            now = time.monotonic()
            start = max(now, self._next_start)
            self._next_start = start + 60 / rate
            await asyncio.sleep(start - now)

    def retry_wait(self, failure: SeatError, tried: int, time_left: float) -> float | None:
        """How long to wait before another attempt, or None to give up."""
        backoff = min(0.5 * 2 ** min(tried - 1, 4), 8) * random.uniform(0.75, 1)
        wait = backoff if failure.wait is None else failure.wait
        return wait if failure.retry and tried <= self.spec.retries and wait < min(time_left, _LONGEST_WAIT) else None


class Roster(AsyncExitStack):
    def __init__(self, specs: Iterable[SeatSpec]) -> None:
        super().__init__()
        variables = {provider.key_variable for provider in PROVIDERS.values()} | {spec.api_key_env for spec in specs}
        keys = {os.environ.get(variable, "").strip() for variable in variables if variable}
        keys |= {key.replace("/", "\\/") for key in keys}  # As some JSON writers spell it.
        # Anything shorter is a placeholder such as `none`, and may well be a word of a reply.
        self._keys = sorted((key for key in keys if len(key) >= _SHORTEST_KEY), key=len, reverse=True)
        self._open: dict[str, OpenSeat] = {}
        self._opening = asyncio.Lock()
        self._session: ClientSession | None = None
        self._servers: dict[str, tuple[str, str]] = {}

    def redacted(self, value: Json) -> Json:
        """Providers and commands sometimes echo a key."""
        if isinstance(value, str):
            for key in self._keys:
                value = value.replace(key, "[key]")
        elif self._keys and isinstance(value, list):
            return list(map(self.redacted, value))
        elif self._keys and isinstance(value, dict):
            return {self.redacted(key): self.redacted(item) for key, item in value.items()}
        return value

    async def open(self, spec: SeatSpec) -> OpenSeat:
        """`spec` has its handles resolved. Raises, having sent nothing, if the seat cannot be used."""
        if spec.name not in self._open:
            async with self._opening:
                if spec.name not in self._open:
                    self._open[spec.name] = OpenSeat(spec, await self._connect(spec))
        return self._open[spec.name]

    async def _connect(self, spec: SeatSpec) -> Seat:
        if spec.kind == "command":
            from .command import CommandSeat

            return CommandSeat(spec)
        if spec.kind == "function":
            from .function import FunctionSeat

            return FunctionSeat(spec)
        from .http import HttpSeat, open_session

        key = key_of(spec)
        if spec.provider == "local":
            from .local import local_server

            if spec.model not in self._servers:
                self._servers[spec.model] = await self.enter_async_context(local_server(spec))
            address, key = self._servers[spec.model]
            spec = replace(spec, base_url=address)
        if self._session is None:
            self._session = await self.enter_async_context(open_session())
        return HttpSeat(spec, key, self._session)


def key_of(spec: SeatSpec) -> str | None:
    if not (variable := spec.key_variable):
        return None
    key = os.environ.get(variable, "").strip()
    if not key or not (key.isascii() and key.isprintable()):
        fault = "holds a character that no key has" if key else "is not set"
        raise error(
            Kind.NO_SEAT, f"seat `{spec.name}` needs a key, and {variable} {fault}", spec.span, f"export {variable}=..."
        )
    return key
