"""What every seat takes and gives."""

from dataclasses import dataclass
from typing import Protocol

from ..ir.codes import Kind
from ..ir.outcomes import Usage
from ..ir.values import Json
from .prompt import Prompt

UNKNOWN_USAGE = Usage(cost=None)


@dataclass(frozen=True, slots=True)
class Reply:
    """`content` is text, or a function's JSON value."""

    content: Json
    model: str | None = None
    usage: Usage = UNKNOWN_USAGE


class SeatError(Exception):
    """A failed attempt. `reply` is whatever was paid for all the same; `wait` is the provider's Retry-After."""

    def __init__(
        self,
        message: str,
        help: str,
        *,
        kind: Kind = Kind.SEAT_FAILED,
        retry: bool = False,
        wait: float | None = None,
        reply: Reply | None = None,
    ) -> None:
        super().__init__(message)
        self.help = help
        self.kind = kind
        self.retry = retry
        self.wait = wait
        self.reply = reply or Reply(None, usage=Usage())


class Seat(Protocol):
    async def send(self, prompt: Prompt) -> Reply:
        """Make one attempt. Raise SeatError if it fails, and stop all work if cancelled."""
