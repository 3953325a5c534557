"""What the frames and calls of one run share."""

import asyncio
import itertools
from collections.abc import Iterator, Mapping
from typing import Protocol

from msgspec import Struct, field

from ..contracts.contract import Contract
from ..ir.asks import Ask
from ..ir.diagnostics import Diagnostic
from ..ir.files import File
from ..ir.slots import Reader
from ..ir.source import Span
from ..ir.values import Json
from ..journal.files import Journal
from ..linker.names import Names
from ..linker.plan import Plan
from ..linker.references import Caller
from ..linker.today import Today
from ..sandbox.client import Sandbox
from .budget import Budget
from .calls import Call
from .playback import Mode, Playback
from .replies.source import Attempts, ReplySource
from .scheduler import Scheduler
from .sums import Sums


class Owner(Protocol):
    """A running composite, as the calls to its slots see it. `prefix` begins the ids of its own calls."""

    contract: Contract
    plan: Plan
    prefix: str

    async def consult(self, ask: Ask, span: Span) -> Json:
        """Call one of its slots for a clause."""


class RunScope(Struct, frozen=True, kw_only=True):
    """`files` are the input's and the tools', by digest. `owners` are the running composites that follow a slot, by id.

    Their contracts are used by many tasks, each of which holds `checking` meanwhile, and never parks with it.
    """

    names: Names
    user: Caller
    sandbox: Sandbox
    scheduler: Scheduler
    journal: Journal
    budget: Budget
    playback: Playback
    replies: ReplySource
    attempts: Attempts
    files: dict[str, File]
    # Whether it is on real seats, or foretells a run that is.
    real_seats: bool
    dry: bool
    sums: Sums
    # On a resume, the documents as they now are.
    today: Today | None
    # By slot, what a reply becomes under the caller's Python type.
    readers: Mapping[str, Reader] = {}
    # The calls to which an approver has said no, each with any reason.
    denials: dict[str, str | None] = {}
    owners: dict[str, Owner] = {}
    checking: asyncio.Lock = field(default_factory=asyncio.Lock)
    warnings: list[Diagnostic] = []
    # The composites' calls within which a tool has had its effect.
    acted: set[str] = set()
    child_runs: Iterator[int] = field(default_factory=lambda: itertools.count(1))

    def record_call(self, call: Call) -> None:
        if self.playback.mode is not Mode.NEW:
            self.playback.verify(call)
        self.journal.record(call.event())

    def record_documents(self) -> None:
        """Those that have been looked up so far. The journal skips any that it has."""
        for entry in self.names.entries.values():
            for event in entry.events:
                self.journal.record(event)
