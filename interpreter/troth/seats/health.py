"""Whether each seat is ready, and whether it answers."""

import asyncio
import os
import time
from collections.abc import Collection, Mapping

from msgspec import Struct
from msgspec.structs import replace

from ..ir.asks import Content
from ..ir.errors import TrothError
from ..ir.wording import counted, excerpt
from .gates import Gates
from .keys import Key, key_of
from .prices import require_price
from .protocol import Prompt, Reply, SeatError, Tool
from .roster import OpenSeat, Roster
from .spec import CommandSpec, HumanSpec, McpSpec, ModelSpec, Privacy, ProgramSpec, SeatSpec

_PING = Prompt.of(Content("Reply with the one word: ready"))
_OBJECT = {
    "type": "object",
    "properties": {"ok": {"type": "boolean"}},
    "required": ["ok"],
    "additionalProperties": False,
}
# It has each part that makes a request differ: a system prompt, records and a schema.
_MODEL_PING = Prompt.of(Content("Repeat the record.", [{"ok": True}]), "Be brief.", _OBJECT)
_TOOL_PING = replace(_PING, tools=(Tool("note", "Takes a note.", _OBJECT),))
_PING_SECONDS = 60


class Health(Struct, frozen=True):
    name: str
    model: str
    key: str
    ok: bool
    status: str


class Needs(Struct, frozen=True, kw_only=True):
    """What the project's runs will ask of its seats. `tools` name the seats that may have an effect."""

    privacy: Privacy
    prices: bool
    tools: Collection[str]


async def seat_health(seats: Mapping[str, SeatSpec], needs: Needs, *, ping: bool) -> list[Health]:
    """Names that share a seat share its one call."""
    async with Roster(seats.values(), Gates(), needs.privacy) as roster:
        specs = list(dict.fromkeys(seats.values()))
        checked = await asyncio.gather(*(_health(roster, needs, spec, ping) for spec in specs))
    found = dict(zip(specs, checked, strict=True))
    return [replace(found[spec], name=name) for name, spec in seats.items()]


async def _health(roster: Roster, needs: Needs, spec: SeatSpec, ping: bool) -> Health:
    ok, redacted = False, roster.secrets.redacted_error
    try:
        spec = needs.privacy.admitted(spec.resolved())
        if isinstance(spec, ModelSpec):
            Key(spec, roster.secrets)  # Which runs no command yet.
        elif isinstance(spec, McpSpec):
            key_of(spec)
        elif isinstance(spec, CommandSpec):
            await roster.open(spec)  # Which only looks for the program.
        if needs.prices:
            require_price(spec)
        ok, status = True, await _ping(roster, spec, needs.tools) if ping else "configured"
    except TrothError as fault:
        status = f"{fault.cause.message}; {fault.cause.help}"
    except SeatError as fault:
        status = f"{excerpt(redacted(str(fault)), 300)}; {fault.help}"
    return Health(spec.name, spec.label, _key_source(spec), ok, redacted(status))


def _key_source(spec: SeatSpec) -> str:
    if isinstance(spec, ModelSpec) and spec.api_key_command:
        return "from a command"
    variable = spec.key_variable if isinstance(spec, ModelSpec | McpSpec) else None
    return f"{variable} {'set' if os.environ.get(variable, '').strip() else 'not set'}" if variable else "none needed"


async def _ping(roster: Roster, spec: SeatSpec, tools: Collection[str]) -> str:
    """No tool is called, and nobody is asked."""
    if isinstance(spec, HumanSpec):
        return "configured"
    seat, began = await roster.open(spec), time.monotonic()
    if (served := await roster.tools_of(spec.name)) is not None:
        return f"lists {counted(len(served), 'tool')}"
    spec = seat.spec
    if isinstance(spec, ProgramSpec) and (spec.name in tools or spec.description or spec.parameters is not None):
        return "found; it is a tool, so it was not run"
    reply = await _answer(seat, _MODEL_PING if isinstance(spec, ModelSpec) else _PING)
    notes = [f"answered in {time.monotonic() - began:.1f} s" + (f" as {reply.model}" if reply.model else "")]
    notes += (notice.message for notice in reply.notices)
    if isinstance(spec, ModelSpec) and tools:
        try:
            await _answer(seat, _TOOL_PING)
        except SeatError as fault:  # The project may never offer them to this seat.
            notes.append(f"with tools, it {excerpt(roster.secrets.redacted_error(str(fault)), 300)}")
    return "; ".join(notes)


async def _answer(seat: OpenSeat, prompt: Prompt) -> Reply:
    try:
        return await seat.seat.send(prompt, min(seat.spec.timeout, _PING_SECONDS))
    except TimeoutError:
        raise SeatError("did not answer in time", "check the server") from None
    except SeatError as fault:
        if not fault.fallback:
            raise
        return await _answer(seat, replace(prompt, fallbacks=prompt.fallbacks | {fault.fallback}))
