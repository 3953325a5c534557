"""The seats in use: each opened once, with limits that every run on it shares."""

import asyncio
import os
import random
from collections.abc import Iterable, Mapping
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import TYPE_CHECKING

from ..ir.codes import Kind
from ..ir.errors import error
from ..ir.values import Json
from .function import FunctionSeat
from .gates import Gate, Gates
from .privacy import Privacy
from .prompt import Tool
from .protocol import Seat, SeatError
from .providers import PROVIDERS
from .spec import CommandSpec, FunctionSpec, McpSpec, ModelSpec, SeatSpec

if TYPE_CHECKING:
    from aiohttp import ClientSession

    from .mcp import McpSeat

_SHORTEST_KEY = 8
_LONGEST_WAIT = 120


@dataclass(frozen=True, slots=True)
class OpenSeat:
    """A seat with its resolved spec, and the gate that keeps its concurrency and rate."""

    spec: SeatSpec
    seat: Seat
    gate: Gate

    @property
    def place(self) -> Gate:
        return self.gate.for_nested_runs() if isinstance(self.spec, FunctionSpec) else self.gate

    def retry_wait(self, failure: SeatError, tried: int, time_left: float) -> float | None:
        """How long to wait before another attempt, or None to give up."""
        retries = self.spec.retries if isinstance(self.spec, ModelSpec) else 0
        backoff = min(0.5 * 2 ** min(tried - 1, 4), 8) * random.uniform(0.75, 1)
        wait = backoff if failure.wait is None else failure.wait
        return wait if failure.retry and tried <= retries and wait < min(time_left, _LONGEST_WAIT) else None


class Roster(AsyncExitStack):
    def __init__(self, specs: Iterable[SeatSpec], gates: Gates, privacy: Privacy) -> None:
        super().__init__()
        self._privacy = privacy
        self._gates = gates
        self._keys: list[str] = []
        self._open: dict[str, OpenSeat] = {}
        self._starting_server = asyncio.Lock()
        self._mcp_servers: dict[str, McpSeat] = {}
        self._session: ClientSession | None = None
        self._servers: dict[str, tuple[str, str]] = {}
        self._learn_keys(provider.key_variable for provider in PROVIDERS.values())
        self._learn_keys(spec.api_key_env for spec in specs if isinstance(spec, ModelSpec | McpSpec))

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

    def unsettled_end(self, text: str) -> int:
        """The length of the end of a text that may be the start of a key."""
        starts = (key[:length] for key in self._keys for length in range(1, min(len(key), len(text) + 1)))
        return max((len(start) for start in starts if text.endswith(start)), default=0)

    def tools_of(self, name: str) -> Mapping[str, Tool] | None:
        """Those of an open seat that is an MCP server."""
        return self._mcp_servers[name].tools if name in self._mcp_servers else None

    async def open(self, spec: SeatSpec) -> OpenSeat:
        """`spec` has its handles resolved. Raises, having sent nothing, if the seat cannot be used."""
        if spec.name not in self._open:
            seat, gate = await self._connect(self._privacy.admitted(spec)), self._gates.of(spec)
            self._open.setdefault(spec.name, OpenSeat(spec, seat, gate))
            self.callback(self._gates.let_go, gate)
        return self._open[spec.name]

    def _learn_keys(self, variables: Iterable[str | None]) -> None:
        keys = {os.environ.get(variable, "").strip() for variable in variables if variable}
        keys |= {key.replace("/", "\\/") for key in keys}  # As some JSON writers spell it.
        # Anything shorter is a placeholder such as `none`, and may well be a word of a reply.
        self._keys = sorted((key for key in {*keys, *self._keys} if len(key) >= _SHORTEST_KEY), key=len, reverse=True)

    async def _connect(self, spec: SeatSpec) -> Seat:
        """Each kind imports what it needs, since aiohttp alone is a good part of start-up."""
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
            help = 'install the extra: pip install ".[mcp]" in a checkout of troth'
            raise error(Kind.NO_SEAT, f"seat `{spec.name}` needs the `mcp` package", spec.span, help)
        from .mcp import McpSeat

        if spec.name not in self._mcp_servers:
            self._learn_keys([spec.key_variable])
            self._mcp_servers[spec.name] = seat = McpSeat(spec, key_of(spec))
            self.push_async_callback(seat.aclose)
        await self._mcp_servers[spec.name].open()
        return self._mcp_servers[spec.name]

    async def _connect_model(self, spec: ModelSpec) -> Seat:
        from .http import HttpSeat, open_session

        key = key_of(spec)
        self._learn_keys([spec.key_variable])
        if spec.provider == "local":
            from .local import local_server

            async with self._starting_server:
                if spec.model not in self._servers:
                    self._servers[spec.model] = await self.enter_async_context(local_server(spec))
            address, key = self._servers[spec.model]
            spec = replace(spec, base_url=address)
        if self._session is None:
            self._session = open_session()
            self.push_async_callback(self._session.close)
        return HttpSeat(spec, key, self._session)


def key_of(spec: ModelSpec | McpSpec) -> str | None:
    if not (variable := spec.key_variable):
        return None
    key = os.environ.get(variable, "").strip()
    if not key or not (key.isascii() and key.isprintable()):
        fault = "holds a character that no key has" if key else "is not set"
        raise error(
            Kind.NO_SEAT, f"seat `{spec.name}` needs a key, and {variable} {fault}", spec.span, f"export {variable}=..."
        )
    return key
