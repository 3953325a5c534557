"""What live, recorded and scripted replies have in common. Nothing else in a run can tell them apart."""

from collections.abc import Mapping
from typing import Protocol

from ...ir.values import Json
from ...linker.plan import SeatTarget
from ...seats.prompt import Tool
from ...seats.protocol import Reply
from ...seats.spec import SeatSpec
from ..calls import Turn
from .attempts import Attempts


class ReplySource(Protocol):
    @property
    def seats(self) -> Mapping[str, SeatSpec]:
        """Those that it has opened, as a journal should name them."""

    async def open(self, target: SeatTarget) -> None:
        """Raises, having sent nothing, if the seat cannot be used."""

    async def tools_of(self, target: SeatTarget) -> Mapping[str, Tool] | None:
        """Those that the seat lists, if it is a real MCP server."""

    def answers_for(self, slot_path: str) -> bool:
        """Whether it answers for a composite in that slot, which then does not run."""

    async def reply(self, turn: Turn, attempts: Attempts) -> Reply:
        """Raises if there is none to be had."""

    def redacted(self, value: Json) -> Json:
        """The value without any key that a seat may have echoed."""
