"""What runs in one process share: documents, the worker, seats with their limits, and a budget."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from ..checker.rules import findings
from ..ir.diagnostics import Diagnostic
from ..linker.catalog import Catalog, Entry
from ..linker.project import Project
from ..sandbox.connection import Connection, connect
from ..seats.roster import Roster
from .budget import Budget


@dataclass
class Host:
    project: Project
    catalog: Catalog
    connection: Connection
    roster: Roster
    budget: Budget
    _findings: dict[Entry, list[Diagnostic]] = field(default_factory=dict)

    def findings(self, entry: Entry) -> list[Diagnostic]:
        if entry not in self._findings:
            self._findings[entry] = findings(entry)
        return self._findings[entry]


@asynccontextmanager
async def open_host(project: Project, catalog: Catalog | None = None) -> AsyncIterator[Host]:
    with connect() as connection:
        async with Roster(project.seats.values()) as roster:
            catalog = catalog or Catalog(project.paths, project.contracts)
            yield Host(project, catalog, connection, roster, Budget(project.limits))
