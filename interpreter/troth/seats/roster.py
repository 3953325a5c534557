"""The seats in use: each opened once, with limits that every run on it shares."""

import asyncio
import random
from collections.abc import Collection, Mapping
from contextlib import AsyncExitStack
from importlib.util import find_spec
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from ..ir.diagnostics import Kind
from ..ir.errors import error
from ..ir.wording import how_to_install
from .code import with_code
from .function import FunctionSeat
from .gates import Gate, Gates
from .keys import Key, Secrets, key_of
from .protocol import Seat, SeatError, Tool
from .providers import PROVIDERS
from .spec import CommandSpec, FunctionSpec, McpSpec, ModelSpec, Privacy, SeatSpec

if TYPE_CHECKING:
    from .connections import Connections
    from .mcp import McpSeat

_LONGEST_WAIT = 120
_MOST_RATE_LIMITED = 30
_MCP_RETRIES = 3


class OpenSeat(Struct, frozen=True):
    """A seat with its resolved spec, and the gate that keeps its concurrency and rate."""

    spec: SeatSpec
    seat: Seat
    gate: Gate

    @property
    def place(self) -> Gate:
        return self.gate.for_nested_runs() if isinstance(self.spec, FunctionSpec) else self.gate

    @property
    def retries(self) -> int:
        """An MCP seat asks for one only if its server has done nothing."""
        return self.spec.retries if isinstance(self.spec, ModelSpec) else _MCP_RETRIES * isinstance(self.spec, McpSpec)

    def slows_for(self, failure: SeatError, began: float, tried: int, time_left: float) -> bool:
        """Whether it meets a failure by slowing down, which uses up none of the call's `retries`."""
        may_wait = (failure.wait or 0) < min(time_left, _LONGEST_WAIT) and tried < _MOST_RATE_LIMITED
        is_rate_limit = failure.status == 429 and failure.retry
        return bool(is_rate_limit and self.retries and may_wait) and self.gate.slow_down(began, failure.wait)

    def retry_wait(self, failure: SeatError, tried: int, time_left: float) -> float | None:
        """How long to wait before another attempt, or None to give up."""
        backoff = min(0.5 * 2 ** min(tried - 1, 4), 8) * random.uniform(0.75, 1)
        wait = backoff if failure.wait is None else failure.wait
        return wait if failure.retry and tried <= self.retries and wait < min(time_left, _LONGEST_WAIT) else None


class Roster(AsyncExitStack):
    def __init__(self, specs: Collection[SeatSpec], gates: Gates, privacy: Privacy) -> None:
        super().__init__()
        self._privacy = privacy
        self._gates = gates
        self.secrets = Secrets()
        self._open: dict[str, OpenSeat] = {}
        self._starting_server = asyncio.Lock()
        self._mcp_servers: dict[str, McpSeat] = {}
        self._connections: Connections | None = None
        self._servers: dict[str, tuple[str, str]] = {}
        self.secrets.learn_variables(provider.key_variable for provider in PROVIDERS.values())
        self.secrets.learn_variables(spec.api_key_env for spec in specs if isinstance(spec, ModelSpec | McpSpec))

    async def tools_of(self, name: str) -> Mapping[str, Tool] | None:
        """Those of an open seat that is an MCP server."""
        return await self._mcp_servers[name].tools() if name in self._mcp_servers else None

    async def open(self, spec: SeatSpec) -> OpenSeat:
        """`spec` has its handles resolved. Raises, having sent nothing, if the seat cannot be used."""
        if spec.name not in self._open:
            self.secrets.learn_handles(spec.handles)
            seat, gate = await self._connect(self._privacy.admitted(spec)), self._gates.of(spec)
            spec = seat.spec if isinstance(seat, FunctionSeat) else spec
            self._open.setdefault(spec.name, OpenSeat(with_code(spec), seat, gate))
            self.callback(self._gates.let_go, gate)
        return self._open[spec.name]

    async def _connect(self, spec: SeatSpec) -> Seat:
        """Each kind imports what it needs, so that a run does not wait for the others."""
        match spec:
            case CommandSpec():
                from .command import CommandSeat

                return CommandSeat(spec)
            case FunctionSpec():
                return FunctionSeat(spec)
            case ModelSpec():
                return await self._connect_model(spec)
            case McpSpec():
                return await self._connect_mcp(spec)
        raise error(Kind.NO_SEAT, f"no seat named `{spec.name}`", None, "define it in troth.yaml")

    async def _connect_mcp(self, spec: McpSpec) -> Seat:
        if not find_spec("mcp"):
            help = how_to_install("mcp")
            raise error(Kind.NO_SEAT, f"seat `{spec.name}` needs the `mcp` package", spec.span, help)
        from .mcp import McpSeat

        if spec.name not in self._mcp_servers:
            self.secrets.learn_variables([spec.key_variable])
            self._mcp_servers[spec.name] = seat = McpSeat(spec, key_of(spec))
            self.push_async_callback(seat.aclose)
        await self._mcp_servers[spec.name].open()
        return self._mcp_servers[spec.name]

    async def _connect_model(self, spec: ModelSpec) -> Seat:
        from .connections import Connections
        from .http import HttpSeat

        key = Key(spec, self.secrets)
        self.secrets.learn_variables([spec.key_variable])
        try:
            await key.current()
        except SeatError as fault:
            message = f"seat `{spec.name}` {self.secrets.redacted_error(str(fault))}"
            raise error(Kind.NO_SEAT, message, spec.span, fault.help) from None
        if spec.provider == "local":
            from .local import local_server

            async with self._starting_server:
                if spec.model not in self._servers:
                    self._servers[spec.model] = await self.enter_async_context(local_server(spec))
            address, key.value = self._servers[spec.model]
            spec = replace(spec, base_url=address)
        if self._connections is None:
            self._connections = Connections()
            self.push_async_callback(self._connections.aclose)
        return HttpSeat(spec, key, self._connections)
