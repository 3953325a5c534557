"""One run of a prepared job on a journal: the root frame, then the record of how it ended."""

import asyncio
import json
import math
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import NoReturn

from msgspec.structs import replace

from ..ir.diagnostics import BY_CODE, Diagnostic, Kind, Status
from ..ir.encoding import decoded
from ..ir.errors import TrothError
from ..ir.files import files_in, packed_files
from ..ir.outcomes import OUTCOMES, ClauseOutcome, GlanceSection, Run
from ..ir.slots import Pattern
from ..ir.values import Json
from ..journal import events as ev
from ..journal.events import Answer, restore_place, store_diagnostic
from ..journal.files import Journal, note_waiting, utc
from ..journal.history import History
from ..linker.today import Today
from ..runtime.budget import spent
from ..runtime.failures import no_answer, taken
from ..runtime.frame import Frame
from ..runtime.playback import Mode, Playback
from ..runtime.replies.recorded import RecordedReplies
from ..runtime.replies.reused import Reuse
from ..runtime.replies.source import Attempts
from ..runtime.scheduler import GRACE, Scheduler
from ..runtime.scope import RunScope
from ..runtime.store import Store
from ..runtime.sums import Sums
from ..sandbox.client import Sandbox
from .handle import Ending, cancelled
from .program import Prepared
from .results import answers, glance
from .resuming import Reopened


class Execution:
    """Unless the mode is `NEW`, the journal already holds the start of the run, and its replies are used first."""

    def __init__(
        self,
        id: str,
        prepared: Prepared,
        sandbox: Sandbox,
        journal: Journal,
        mode: Mode,
        reopened: Reopened,
        store: Store | None = None,
        today: Today | None = None,
    ) -> None:
        scheduler, relied_on = Scheduler(), reopened.relied_on
        self.playback = Playback(journal.history, mode, scheduler)
        reuse = Reuse(prepared.job.reuse, journal.history) if prepared.job.reuse else None
        self._id = id
        self._prepared = prepared
        self._run = RunScope(
            names=prepared.names,
            user=prepared.user,
            sandbox=sandbox,
            scheduler=scheduler,
            journal=journal,
            budget=prepared.budget,
            playback=self.playback,
            replies=prepared.replies
            if mode is Mode.NEW
            else RecordedReplies(self.playback, prepared.replies, relied_on),
            attempts=Attempts(
                journal,
                prepared.budget,
                scheduler,
                prepared.job.streams,
                dict(reopened.answers),
                reuse,
                store,
                reopened.cleared,
            ),
            files={file["digest"]: file for file in files_in(prepared.job.input.value)},
            real_seats=prepared.job.real_seats,
            dry=prepared.job.dry,
            sums=Sums(journal.history, store),
            today=today,
            readers=prepared.job.readers,
        )
        self._frame = Frame(self._run, prepared.plan, data=prepared.job.data)
        self._result: Json = None
        self._failure: Json = None
        self._answers: list[Answer] = []
        self._glance: tuple[GlanceSection, ...] = ()

    async def run(self) -> Ending:
        """Being cancelled is one way for a run to end, so that is returned like any other."""
        scheduler, budget = self._run.scheduler, self._run.budget
        scheduler.spawn(self._root)
        if not self.playback.played_out.is_set:
            scheduler.spawn(self._play_out)
        left = budget.seconds_left
        deadline = None if left is None else asyncio.get_running_loop().call_later(left, self._run_out_of_time)
        try:
            await scheduler.ending
        except asyncio.CancelledError:
            scheduler.end(cancelled())
            scheduler.hurry(GRACE)
        if scheduler.cause and scheduler.awaited:
            cause = store_diagnostic(scheduler.cause.cause)
            self._run.journal.announce(ev.RunFailing(cause=cause, awaited=scheduler.awaited))
        try:
            await scheduler.close()
        finally:
            if deadline:
                deadline.cancel()
            self._frame.contract.close()
            self._run.sandbox.close()
        ending = self._conclude()
        if ending.run.waiting and (path := self._run.journal.path):
            note_waiting(self._prepared.project.root, path)
        with suppress(TrothError):  # With every reply safe, a full disk need not cost the result.
            await self._run.journal.flush()
        return ending

    def _run_out_of_time(self) -> None:
        scheduler, budget = self._run.scheduler, self._run.budget
        budget.exhausted |= not scheduler.ended
        scheduler.end(spent("seconds", f"the run has passed the limit of {budget.limits.seconds:g} s"))
        scheduler.hurry()

    async def _root(self) -> None:
        run = self._run
        if self.playback.mode is Mode.NEW:
            run.journal.record(self._started())
        run.record_documents()
        if self.playback.mode.sends:
            for spec in run.replies.seats.values():
                run.attempts.record_seat(spec)
            if (
                run.journal.listeners
            ):  # Whoever hears that it has begun can resume it, however long it waits for a seat.
                await run.journal.flush()
        result, ending = await self._frame.run(), run.journal.history.ending
        # An earlier release let such a run end `ok`, and a replay says what happened.
        if (failure := self._frame.failure) and not (
            self.playback.mode is Mode.REPLAY and ending and ending.status == "ok"
        ):
            await self._fail(result, failure)
        self._result = self._taken(result)
        if self._prepared.job.is_scored:
            self._answers = await answers(self._prepared, self._frame, self._result, run.journal.history.worth)
        if self._prepared.plan.composite.glance and not self._prepared.plan.target.take:
            await self._take_glance()
        run.scheduler.end()

    async def _play_out(self) -> None:
        await self._run.scheduler.hold(rank=math.inf)
        if not self.playback.mode.sends:
            raise self.playback.dead_end()
        self.playback.played_out.set()

    def _started(self) -> ev.RunStarted:
        prepared, job = self._prepared, self._prepared.job
        project, catalog = prepared.project, prepared.names.catalog
        seats = {name: spec.name for name, spec in project.seats.items()}
        return ev.RunStarted(
            run=self._id,
            started=utc("%Y-%m-%dT%H:%M:%S+00:00", int(time.time())),
            name=prepared.plan.target.name,
            target=prepared.program.target,
            input=job.input.value,
            trusted=None if job.trusted is None else list(job.trusted),
            lookup={"paths": catalog.paths, "contracts": catalog.contracts, "seats": seats, "root": str(project.root)},
            limits=project.limits.to_json(),
            script=job.script,
            files=packed_files(job.input.value),
            judged={"statements": [one.text for one in job.statements], "data": dict(job.data)}
            if job.statements
            else None,
            reuses=job.reuses,
            schemas=job.schemas or None,
            nonce=os.urandom(16).hex(),
        )

    async def _fail(self, result: Json, pattern: Pattern) -> NoReturn:
        target, history, self._failure = self._prepared.plan.target, self._run.journal.history, result
        if self._prepared.job.questions_failure:
            self._answers = await answers(self._prepared, self._frame, result, history.usage)
        fault = no_answer(target.name, result, pattern, history.root, target.composite.span).cause
        step = "resume the run" if history.has_failed_call else "run it again"
        raise TrothError(replace(fault, help=f"mend what made it fail, and {step}; --json shows the whole failure"))

    def _taken(self, result: Json) -> Json:
        target, frame = self._prepared.plan.target, self._frame
        if not target.take:
            return result
        span = target.take_span or target.composite.span
        result = taken(target.name, result, target.take, span)
        frame.contract.expressions.context.define("result", json.dumps(result))
        return result

    async def _take_glance(self) -> None:
        composite, history = self._prepared.plan.composite, self._run.journal.history
        try:
            self._glance = await glance(composite, self._frame.contract.expressions, history)
        except TrothError as warning:
            self._run.warnings.extend(warning.diagnostics)

    def _conclude(self) -> Ending:
        frame, journal, cause = self._frame, self._run.journal, self._run.scheduler.cause
        warnings = [*self._run.names.warnings, *self._run.names.assumed.values(), *self._run.warnings]
        warnings += _recorded_warnings(journal.history)
        run = Run(
            id=self._id,
            status=self._status(cause),
            result=None if cause else self._result,
            state=None if cause else decoded(frame.state),
            clauses=_merged(frame.clauses() + self._run.scheduler.clauses),
            usage=journal.history.usage,
            diagnostics=(*(cause.diagnostics if cause else ()), *dict.fromkeys(warnings)),
            glance=() if cause else self._glance,
            failure=self._failure,
            waiting=self._run.attempts.questions if cause and cause.cause.kind is Kind.WAITING else [],
        )
        ending = Ending(
            run,
            journal.history,
            self._prepared,
            self._answers if self._failure or not cause else [],
            cause and cause.__cause__,
        )
        if self.playback.mode.sends and journal.history.begun:
            journal.record(ending.event())
        return ending

    def _status(self, cause: TrothError | None) -> Status:
        if cause is None:
            return "ok"
        status = cause.cause.kind.status
        # `invalid` promises that nothing was sent.
        return "failed" if status == "invalid" and self._run.journal.history.spending.calls else status


def _recorded_warnings(history: History) -> Iterator[Diagnostic]:
    for call in history.calls.values():
        if call.set_aside and call.queued:
            message = f"a reply to call {call.id} (`{call.slot_path}`) broke a clause, and was set aside"
            yield Diagnostic(Kind.SET_ASIDE, message, restore_place(call.queued.place, history.sources), plain=True)
        for attempt in call.attempts:
            for code, message, help in attempt.answer.notices if attempt.answer else ():
                yield Diagnostic(BY_CODE[code], message, None, help, plain=True)


def _merged(outcomes: list[ClauseOutcome]) -> tuple[ClauseOutcome, ...]:
    """Each clause once, with its worst outcome in any run of its composite, and its rulings in all of them."""
    if len({id(one.span) for one in outcomes if not one.rulings}) == len(outcomes):
        return tuple(outcomes)
    merged: dict[object, ClauseOutcome] = {}
    rulings: dict[object, list[str]] = {}
    for clause in outcomes:
        key = clause.composite, clause.section, clause.text, str(clause.span)
        rulings.setdefault(key, []).extend(clause.rulings)
        if key not in merged or OUTCOMES.index(clause.outcome) > OUTCOMES.index(merged[key].outcome):
            merged[key] = clause
    return tuple(
        replace(one, evidence=(*one.evidence, *dict.fromkeys(rulings[key]))) if rulings[key] else one
        for key, one in merged.items()
    )
