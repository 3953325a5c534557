"""What every seat takes and gives."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol

from msgspec import Struct

from ..ir.codes import Kind
from ..ir.outcomes import Usage
from ..ir.values import Json
from .prompt import Fallback, Prompt, ToolCall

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
    async def send(self, prompt: Prompt) -> Reply:
        """Make one attempt. Raise SeatError if it fails, and stop all work if cancelled."""


def asked_for(written: list[Json], turn: int) -> tuple[ToolCall, ...]:
    """The calls in the `$tools` of a script or a function, which has made no ids for them."""
    return tuple(
        ToolCall(one.get("id", f"call_{turn}_{number}"), one["name"], one.get("input", {}))
        for number, one in enumerate(written, 1)
    )
