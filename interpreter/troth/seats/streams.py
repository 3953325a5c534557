"""Reading a reply that arrives as server-sent events."""

import json
from collections.abc import AsyncIterator, Callable

import aiohttp

from ..ir.limits import MB, REPLY_BYTES
from ..ir.values import Json
from .protocol import Reply, SeatError
from .wire import Assembly

# Each few characters of a reply come in an envelope of their own.
_STREAM_BYTES = 16 * REPLY_BYTES


async def assemble(response: aiohttp.ClientResponse, assembly: Assembly, on_text: Callable[[str], None] | None) -> Json:
    """The body that the events add up to. A stream that breaks once the reply is whole has lost only its usage."""
    said, reason = list[str](), "the server closed it"
    try:
        async for data in _events(response):
            if data == b"[DONE]":
                break
            if text := assembly.take(json.loads(data)):
                said.append(text)
                if on_text:
                    on_text(text)
    except (aiohttp.ClientError, OSError) as fault:
        reason = str(fault)
    except (ValueError, TypeError, AttributeError, LookupError, RecursionError):
        reason = "an event could not be read"
    if not assembly.complete:
        message = f"broke off its stream before the reply was whole: {reason}"
        raise SeatError(message, "try again, or check any proxy on the way", retry=True, reply=Reply("".join(said)))
    if sum(map(len, said)) > REPLY_BYTES:
        raise too_long()
    return assembly.body()


def too_long() -> SeatError:
    return SeatError(f"sent more than {REPLY_BYTES // MB} MB", "set the seat's `max_tokens`", reply=Reply(None))


async def _events(response: aiohttp.ClientResponse) -> AsyncIterator[bytes]:
    """The data of each event."""
    unread, data, received = bytearray(), list[bytes](), 0
    while chunk := await response.content.readany():
        unread += chunk
        if (received := received + len(chunk)) > _STREAM_BYTES or len(unread) > REPLY_BYTES:
            raise too_long()
        if b"\n" not in chunk:
            continue
        *lines, unread = unread.split(b"\n")
        for line in lines:
            if line.startswith(b"data:"):
                data.append(bytes(line[5:].strip()))
            elif not line.strip() and data:
                yield b"\n".join(data)
                data = []
    if rest := [*data, *([bytes(unread[5:].strip())] if unread.startswith(b"data:") else [])]:
        yield b"\n".join(rest)
