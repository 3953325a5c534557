"""What the frames and calls of one run share."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field

from ..ir.diagnostics import Diagnostic
from ..journal import events as ev
from ..journal.writer import Journal
from ..linker.names import Names
from ..sandbox.client import Sandbox
from .budget import Budget
from .calls import Call
from .past import Past
from .replies.attempts import Attempts
from .replies.source import ReplySource
from .scheduler import Scheduler


@dataclass(frozen=True, slots=True, kw_only=True)
class RunScope:
    names: Names
    sandbox: Sandbox
    scheduler: Scheduler
    journal: Journal
    budget: Budget
    past: Past
    replies: ReplySource
    warnings: list[Diagnostic] = field(default_factory=list)
    child_runs: Iterator[int] = field(default_factory=lambda: itertools.count(1))

    @property
    def attempts(self) -> Attempts:
        return Attempts(self.journal, self.budget, self.scheduler)

    def record_call(self, call: Call) -> None:
        self.past.verify(call)
        self.journal.record(call.event())

    def record_documents(self) -> None:
        """Those that have been looked up so far. The journal skips any that it has."""
        for source in self.names.sources:
            self.journal.record(ev.DocumentRead(path=source.path, text=source.text))
