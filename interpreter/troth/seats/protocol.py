"""What every seat takes and gives."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from typing import NamedTuple, Protocol, TypeVar

from msgspec import Struct

from ..ir.codes import Kind
from ..ir.outcomes import Usage
from ..ir.values import Json
from .prompt import Fallback, Prompt, ToolCall

S = TypeVar("S")
UNKNOWN_USAGE = Usage(cost=None)


class Notice(NamedTuple):
    """A warning about a reply, which is journalled with it."""

    code: str
    message: str
    help: str


class Reply(Struct, frozen=True):
    """`content` is text, or a function's JSON value. One that `calls` tools has an `echo`, as a `Message` does."""

    content: Json
    model: str | None = None
    usage: Usage = UNKNOWN_USAGE
    calls: tuple[ToolCall, ...] = ()
    echo: Mapping[str, Json] | None = None
    notices: tuple[Notice, ...] = ()


class SeatError(Exception):
    """A failed attempt. `reply` is whatever was paid for all the same; `wait` is the provider's Retry-After.

    It is `in_doubt` unless the seat itself reported the failure, or was never reached: it may have done its work.
    With a `fallback`, another attempt is worth making at once.
    """

    fallback: Fallback | None = None

    def __init__(
        self,
        message: str,
        help: str,
        *,
        kind: Kind = Kind.SEAT_FAILED,
        retry: bool = False,
        wait: float | None = None,
        reply: Reply | None = None,
        in_doubt: bool = False,
    ) -> None:
        super().__init__(message)
        self.help = help
        self.kind = kind
        self.retry = retry
        self.wait = wait
        self.in_doubt = in_doubt
        self.reply = reply or Reply(None, usage=Usage())


class Seat(Protocol):
    def send(self, prompt: Prompt, seconds: float, /) -> Awaitable[Reply]:
        """Make one attempt, which raises SeatError or TimeoutError if it fails. Stop all work if cancelled."""


def timed(send: Callable[[S, Prompt], Awaitable[Reply]]) -> Callable[[S, Prompt, float], Awaitable[Reply]]:
    """For a seat that does not keep time itself."""

    async def within(seat: S, prompt: Prompt, seconds: float) -> Reply:
        async with asyncio.timeout(seconds):
            return await send(seat, prompt)

    return within


def asked_for(written: list[Json], turn: int) -> tuple[ToolCall, ...]:
    """The calls in the `$tools` of a script or a function, which has made no ids for them."""
    return tuple(
        ToolCall(one.get("id", f"call_{turn}_{number}"), one["name"], one.get("input", {}))
        for number, one in enumerate(written, 1)
    )
