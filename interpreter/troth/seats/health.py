"""Whether each seat is ready, and whether it answers."""

import asyncio
import os
import time
from collections.abc import Container, Mapping
from dataclasses import dataclass, replace

from ..ir.asks import Content
from ..ir.errors import TrothError
from ..ir.wording import counted, excerpt
from .gates import Gates
from .privacy import Privacy
from .prompt import Prompt
from .protocol import SeatError
from .roster import Roster, key_of
from .spec import CommandSpec, HumanSpec, McpSpec, ModelSpec, ProgramSpec, SeatSpec

_PING = Prompt.of(Content("Reply with the one word: ready"))
_PING_SECONDS = 60


@dataclass(frozen=True)
class Health:
    name: str
    model: str
    key: str
    ok: bool
    status: str


async def seat_health(
    seats: Mapping[str, SeatSpec], privacy: Privacy, tools: Container[str], *, ping: bool
) -> list[Health]:
    """Names that share a seat share its one call. `tools` name seats that may have an effect."""
    async with Roster(seats.values(), Gates(), privacy) as roster:
        specs = list(dict.fromkeys(seats.values()))
        found = dict(
            zip(
                specs,
                await asyncio.gather(*(_health(roster, privacy, spec, tools, ping) for spec in specs)),
                strict=True,
            )
        )
    return [replace(found[spec], name=name) for name, spec in seats.items()]


async def _health(roster: Roster, privacy: Privacy, spec: SeatSpec, tools: Container[str], ping: bool) -> Health:
    variable = spec.key_variable if isinstance(spec, ModelSpec | McpSpec) else None
    key = f"{variable} {'set' if os.environ.get(variable, '').strip() else 'not set'}" if variable else "none needed"
    ok = False
    try:
        spec = privacy.admitted(spec.resolved())
        if isinstance(spec, ModelSpec | McpSpec):
            key_of(spec)
        elif isinstance(spec, CommandSpec):
            await roster.open(spec)  # Which only looks for the program.
        ok, status = True, await _ping(roster, spec, tools) if ping else "configured"
    except TrothError as fault:
        status = f"{fault.cause.message}; {fault.cause.help}"
    except SeatError as fault:
        status = f"{excerpt(roster.redacted(str(fault)), 300)}; {fault.help}"
    except TimeoutError:
        status = "did not answer in time"
    return Health(spec.name, spec.label, key, ok, roster.redacted(status))


async def _ping(roster: Roster, spec: SeatSpec, tools: Container[str]) -> str:
    """No tool is called, and nobody is asked."""
    if isinstance(spec, HumanSpec):
        return "configured"
    seat, began = await roster.open(spec), time.monotonic()
    if (served := roster.tools_of(spec.name)) is not None:
        return f"lists {counted(len(served), 'tool')}"
    if isinstance(spec, ProgramSpec) and (spec.name in tools or spec.description or spec.parameters is not None):
        return "found; it is a tool, so it was not run"
    reply = await asyncio.wait_for(seat.seat.send(_PING), min(spec.timeout, _PING_SECONDS))
    return f"answered in {time.monotonic() - began:.1f} s" + (f" as {reply.model}" if reply.model else "")
