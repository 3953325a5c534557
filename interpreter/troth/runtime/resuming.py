"""Running a journal again: to finish its run, or only to reproduce it."""

from collections import Counter
from copy import deepcopy
from dataclasses import asdict, replace

from ..ir.codes import PASSING, Kind
from ..ir.diagnostics import error
from ..ir.limits import Limits
from ..ir.located import Located
from ..ir.outcomes import Run
from ..journal import events as ev
from ..journal.history import History
from ..journal.writer import Journal
from ..linker.catalog import Catalog
from ..linker.project import Project
from ..seats.script import Script
from ..seats.spec import SeatSpec, from_address
from .execution import Execution
from .host import open_host
from .job import Job
from .recording import Recording, diverged, failures_to_retry, unanswered


def recorded_catalog(history: History, *, disk: bool) -> Catalog:
    lookup = history.started.lookup
    return Catalog(lookup["paths"], lookup["contracts"], dict(history.sources), disk=disk)


def recorded_job(history: History, *, offline: bool = False) -> Job:
    """Offline, every seat is a stand-in that has nothing to say."""
    started = history.started
    script = Script(Located(started.script or {})) if offline or started.script is not None else None
    return Job(target=started.target, input=Located(started.input), stand_in=script)


def recorded_project(history: History) -> Project:
    """The names of the seats are enough to link by."""
    seats = {name: SeatSpec(name=seat, kind="stand-in") for name, seat in history.started.lookup["seats"].items()}
    limits = Limits(**history.limits)
    return Project(seats=seats, limits=replace(limits, tokens=None, cost=None, seconds=None))


def with_recorded_seats(project: Project, history: History) -> Project:
    """A name such as `default` keeps standing for the seat that it stood for."""
    seats = dict(project.seats)
    for name, seat in history.started.lookup["seats"].items():
        if name != seat and (spec := project.seats.get(seat) or from_address(seat)):
            seats[name] = spec
    return replace(project, seats=seats)


async def replay(history: History) -> Run:
    """Run the recorded documents on the recorded replies, and demand the recorded outcome."""
    recorded = history.run()
    run, _ = await _play(history)
    if recorded is None or (run.status != "ok" and run.diagnostics[0].kind is Kind.DIVERGED):
        return run
    # Time, money or a signal can end a run that its replies alone would not have.
    if history.cause in (*PASSING, Kind.LOOP_LIMIT) or _outcome(run) == _outcome(recorded):
        return recorded
    fault = diverged(f"the run ended `{recorded.status}`, and its replay ends otherwise", None)
    return Run(id=run.id, status="failed", diagnostics=(*fault.diagnostics, *run.diagnostics))


async def _play(history: History) -> tuple[Run, Recording]:
    async with open_host(recorded_project(history), recorded_catalog(history, disk=False)) as host:
        execution = Execution(host, replace(recorded_job(history, offline=True), vetted=False))
        await execution.prepare()
        recording = Recording(history, final=True)
        return await execution.run(Journal(history=history), recording), recording


async def _failures_to_forget(history: History) -> list[str]:
    """Those that no request followed; and, if the run died of an earlier one, those that no request depends on."""
    certain, recorded = list(failures_to_retry(history.root)), history.run()
    if not recorded or history.cause not in (Kind.SEAT_FAILED, Kind.CUT_OFF, Kind.REPLY_SHAPE, Kind.LOOP):
        return certain
    culprit = history.calls.get(recorded.diagnostics[0].call or "")
    if culprit and culprit.id in certain:
        return certain
    failed = [call for call in history.calls.values() if call.error and not any(one.finished for one in call.lineage())]
    for suspects in (failed, [call for call in failed if culprit and call in culprit.lineage()]):
        if suspects and await _replays_without(history, trial := [*certain, *(call.id for call in suspects)]):
            return trial
    return certain


async def _replays_without(history: History, forgotten: list[str]) -> bool:
    """Whether the loops still make every recorded request, unchanged, when those deliveries are put off."""
    trial = deepcopy(history)
    trial.add(ev.RunResumed(forgotten=forgotten, limits=history.limits), history.clock)
    run, recording = await _play(trial)
    return run.status == "cancelled" and not any(trial.calls[id].attempts for id in recording.unasked)


def _outcome(run: Run) -> object:
    """Which of two parallel faults ends a run first is a race, so only an `ok` run is compared in full."""
    return run.status == "ok" and (run.result, run.state, [(clause.text, clause.outcome) for clause in run.clauses])


async def reopen(
    execution: Execution, journal: Journal, *, retry_unknown: bool, allow_changed_seats: bool
) -> Recording:
    """Ready a prepared execution to continue the run in its journal."""
    history, context = journal.history, execution.context
    if not allow_changed_seats:
        replied = {
            attempt.asked.seat for call in history.calls.values() for attempt in call.attempts if attempt.replied
        }
        context.relied_on = {name: history.seats[name] for name in replied}
    for seat in context.seats.values():
        context.require_unchanged(seat.spec)
    for name, seat_name in history.started.lookup["seats"].items():
        now = context.host.project.seats.get(name)
        if seat_name in context.relied_on and now and now.name != seat_name:
            context.require_unchanged(replace(now.resolved(), name=seat_name))
    forgotten = await _failures_to_forget(history)
    for call in () if retry_unknown else unanswered(history.root, set(forgotten)):
        seat_used = history.seats[call.attempts[-1].asked.seat]
        if seat_used.kind in ("command", "function"):
            message = f"call {call.id} to the {seat_used.kind} `{seat_used.seat}` was started but never answered"
            help = "check whether it had any effect, then pass --retry-unknown to run it again"
            raise error(
                Kind.UNKNOWN_EFFECT, message, ev.restore_place(call.queued and call.queued.place, history.sources), help
            )
    if isinstance(script := execution.job.stand_in, Script):
        script.used = Counter(
            call.slot_path for call in history.calls.values() for attempt in call.attempts if attempt.answer
        )
    journal.record(ev.RunResumed(forgotten=forgotten, limits=asdict(context.host.budget.limits)))
    return Recording(history)
