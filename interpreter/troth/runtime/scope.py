"""What the frames and calls of one run share."""

import asyncio
import itertools
from collections.abc import Iterator, Mapping
from dataclasses import field
from typing import Protocol

from ..contracts.contract import Contract
from ..ir.asks import Body
from ..ir.diagnostics import Diagnostic
from ..ir.files import File
from ..ir.frozen import frozen
from ..ir.source import Span
from ..ir.values import Json
from ..journal.writer import Journal
from ..linker.names import Names
from ..linker.references import Caller
from ..sandbox.client import Sandbox
from .budget import Budget
from .calls import Call
from .playback import Playback
from .replies.source import Attempts, People, ReplySource
from .scheduler import Scheduler


class Owner(Protocol):
    """A running composite, as the calls to its slots see it. `prefix` begins the ids of its own calls."""

    contract: Contract
    prefix: str

    async def consult(self, id: str, slot: str, body: Body, span: Span) -> Json:
        """Call one of its slots for a clause."""


@frozen(slots=True, kw_only=True)
class RunScope:
    """`files` are the input's, by digest. `owners` are the running composites that follow a slot, by id.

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
    people: People
    files: Mapping[str, File]
    streams: bool
    # Whether it is on real seats, or foretells a run that is.
    real_seats: bool
    dry: bool
    owners: dict[str, Owner] = field(default_factory=dict)
    checking: asyncio.Lock = field(default_factory=asyncio.Lock)
    warnings: list[Diagnostic] = field(default_factory=list)
    # The composites' calls within which a tool has had its effect.
    acted: set[str] = field(default_factory=set)
    child_runs: Iterator[int] = field(default_factory=lambda: itertools.count(1))

    @property
    def attempts(self) -> Attempts:
        return Attempts(self.journal, self.budget, self.scheduler, self.people, self.streams)

    def record_call(self, call: Call) -> None:
        self.playback.verify(call)
        self.journal.record(call.event())

    def record_documents(self) -> None:
        """Those that have been looked up so far. The journal skips any that it has."""
        for event in (event for entry in self.names.entries.values() for event in entry.events):
            self.journal.record(event)
