"""The work of `troth resume`."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import NoReturn

from ..ir.diagnostics import TrothError
from ..ir.limits import Limits
from ..ir.outcomes import Run
from ..journal.files import find_journal, reopen_journal
from ..journal.history import History
from ..linker.project import Project, find_project
from ..runtime.execution import Execution, refused
from ..runtime.host import open_host
from ..runtime.resuming import recorded_catalog, recorded_job, reopen, with_recorded_seats
from .session import conclude, foreground, watch
from .setup import configure


def resume(run: str, limits: Sequence[str], model: str | None, as_json: bool, **leave: bool) -> NoReturn:
    try:
        project = find_project()
        path = find_journal(project.root, run)
        outcome = foreground(_resume(project, path, model, limits, leave))
    except TrothError as fault:
        conclude(refused(fault), None, as_json=as_json)
    conclude(outcome, path, as_json=as_json)


async def _resume(
    project: Project, path: Path, model: str | None, limits: Sequence[str], leave: dict[str, bool]
) -> Run:
    with reopen_journal(path) as journal:
        history = journal.history
        if (finished := history.run()) and finished.status == "ok":
            return finished
        project = replace(with_recorded_seats(project, history), limits=_limits(project.limits, history))
        async with open_host(
            configure(project, model=model, limits=limits), recorded_catalog(history, disk=True)
        ) as host:
            host.budget.carry(history.spending, history.clock)
            execution = Execution(host, recorded_job(history))
            await execution.prepare()
            return await watch(execution, journal, await reopen(execution, journal, **leave))


def _limits(today: Limits, history: History) -> Limits:
    """A limit that the project sets today wins. One given for the run alone still holds."""
    unset = asdict(Limits())
    return Limits(**history.limits | {name: value for name, value in asdict(today).items() if value != unset[name]})
