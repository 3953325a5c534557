"""What every frame and call of one run shares."""

import asyncio
import itertools
from collections.abc import Callable, Iterable
from contextlib import suppress

from ..ir.codes import Kind
from ..ir.diagnostics import Diagnostic, TrothError, error
from ..ir.outcomes import ClauseOutcome
from ..journal import events as ev
from ..journal.writer import Journal
from ..linker.inputs import misfit
from ..linker.names import Names
from ..linker.plan import Plan, SeatTarget
from ..sandbox.client import Sandbox
from ..seats.pins import check_configured
from ..seats.protocol import Seat
from ..seats.roster import OpenSeat
from ..seats.script import Script
from ..seats.spec import SeatSpec
from .host import Host
from .recording import Recording

# A loop may catch these, as the failure of one call. Anything else ends the whole run.
_CATCHABLE = (Kind.SEAT_FAILED, Kind.REPLY_SHAPE, Kind.CUT_OFF, Kind.NO_ANSWER, Kind.LOOP, Kind.ENSURES, Kind.INPUT)
# More turns of the event loop than lie between any two signs of life.
_CALM_TURNS = 24


def catchable(fault: TrothError) -> bool:
    return all(found.kind in _CATCHABLE for found in fault.diagnostics)


class Context:
    """With a `stand_in`, that answers for every seat, and nothing real is opened."""

    def __init__(self, host: Host, names: Names, stand_in: Seat | None) -> None:
        self.host = host
        self.names = names
        self.stand_in = stand_in
        self.sandbox = Sandbox(host.connection, host.project.limits.step_seconds)
        self.journal = Journal()
        self.recording = Recording(self.journal.history)
        self.warnings: list[Diagnostic] = []
        self.cause: TrothError | None = None
        self.defect: Exception | None = None
        self.stopped = asyncio.Event()
        self.stopped_clauses: list[ClauseOutcome] = []
        self.child_runs = 0
        # The seats whose recorded replies a resumed run uses.
        self.relied_on: dict[str, ev.SeatUsed] = {}
        self.seats: dict[str, OpenSeat] = {}
        self._unrecorded: list[SeatSpec] = []
        self._documents_recorded = 0
        self._held: set[tuple[int, int]] = set()
        self._tickets = itertools.count()
        self._releases = 0

    def stop(self, cause: TrothError, clauses: Iterable[ClauseOutcome] = ()) -> None:
        """End the run. The first cause is the one reported."""
        if self.cause is None:
            self.cause, self.stopped_clauses = cause, list(clauses)
            self.stopped.set()

    def crash(self, defect: Exception) -> None:
        self.defect = defect
        self.stopped.set()

    def scripted(self, slot_path: str) -> bool:
        return isinstance(self.stand_in, Script) and self.stand_in.covers(slot_path)

    async def seat(self, target: SeatTarget) -> OpenSeat:
        """Open a seat, or raise without having sent anything."""
        spec = target.spec
        if spec.name not in self.seats:
            if self.stand_in:
                with suppress(TrothError):  # A stand-in needs no variable, but one that is set must fit its pin.
                    spec = spec.resolved()
                seat = OpenSeat(SeatSpec(name=spec.name, kind="stand-in", concurrency=2**31), self.stand_in, spec)
            else:
                spec = spec.resolved()
                if target.pin:
                    check_configured(spec, target.pin)
                self.host.budget.admit(spec)
                self.require_unchanged(spec)
                seat = await self.host.roster.open(spec)
            self.seats[spec.name] = seat
            self._unrecorded.append(seat.spec)
        if target.pin:
            check_configured(self.seats[spec.name].stands_for, target.pin)
        return self.seats[spec.name]

    def require_unchanged(self, spec: SeatSpec) -> None:
        earlier = self.relied_on.get(spec.name)
        if earlier and earlier.fingerprint != spec.fingerprint:
            change = (
                f"was {earlier.label}, and is now {spec.label}"
                if earlier.label != spec.label
                else "has other options now"
            )
            help = "restore it, start a new run, or pass --allow-changed-seats to mix the old replies with new ones"
            raise error(Kind.SEAT_CHANGED, f"seat `{spec.name}` {change}", spec.span, help)

    def record_lookups(self) -> None:
        """Journal the documents and seats that have been resolved since the last time."""
        if len(self.names.entries) > self._documents_recorded:
            self._documents_recorded = len(self.names.entries)
            for source in self.names.sources:
                self.journal.record(ev.DocumentRead(path=source.path, text=source.text))
        while self._unrecorded:
            spec = self._unrecorded.pop(0)
            self.journal.record(
                ev.SeatUsed(
                    seat=spec.name, kind=spec.kind, label=spec.label, fingerprint=spec.fingerprint, free=spec.free
                )
            )

    async def validate_input(self, plan: Plan) -> None:
        for name, value in plan.values.items():
            if schema := plan.composite.schemas.get(name):
                found = await self.sandbox.violations(schema, value.value)
                if found:
                    raise TrothError(*(misfit(name, value, violation, schema.span) for violation in found[:5]))

    async def until_quiet(self, unless: Callable[[], bool] = lambda: False) -> None:
        """Return once the run can go no further without an answer from outside."""
        calm = 0
        while calm < _CALM_TURNS and not unless():
            before = self.sandbox.completed, self.journal.count, self._releases
            await asyncio.sleep(0.001 if self.sandbox.in_flight else 0)
            still = not self.sandbox.in_flight and before == (
                self.sandbox.completed,
                self.journal.count,
                self._releases,
            )
            calm = calm + 1 if still else 0

    async def hold_back(self, deliveries: int) -> None:
        """Wait for that many deliveries, or until this is the first held reply and nothing else can move."""
        self._held.add(ticket := (deliveries, next(self._tickets)))
        try:
            while True:
                await self.until_quiet(unless=lambda: self.journal.history.delivered >= deliveries)
                if ticket == min(self._held):
                    return
                await asyncio.sleep(0)
        finally:
            self._held.remove(ticket)
            self._releases += 1


def cancelled() -> TrothError:
    return error(Kind.CANCELLED, "the run was interrupted")
