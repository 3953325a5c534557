"""A whole run: all that can be known first, then the root frame, then the record of how it ended."""

import asyncio
import json
from contextlib import suppress
from dataclasses import asdict
from datetime import UTC, datetime

from ..checker.rules import program_findings
from ..checker.syntax import expression_syntax
from ..ir.codes import Kind, Status
from ..ir.diagnostics import Diagnostic, TrothError, error
from ..ir.outcomes import OUTCOMES, ClauseOutcome, GlanceSection, Run
from ..ir.source import Source
from ..ir.values import Json, canonical, digest, preview
from ..journal import events as ev
from ..journal.files import new_run_id
from ..journal.writer import Journal
from ..linker.catalog import Entry, split_service
from ..linker.library import identity
from ..linker.names import Names
from ..linker.plan import Plan
from ..linker.planner import Faults, make_plan
from ..linker.survey import Survey
from ..sandbox.validation import is_plain
from .answers import in_words, no_answer, taken
from .budget import spent
from .context import Context, cancelled
from .frame import Frame
from .glance import glance
from .host import Host
from .job import Answer, Job
from .recording import Recording


def refused(fault: TrothError, id: str | None = None) -> Run:
    """The outcome of a run that never started."""
    return Run(id=id or new_run_id(), status=fault.cause.kind.status, diagnostics=fault.diagnostics)


class Execution:
    """Call `prepare`, which sends nothing, and then `run`. With `remote_seats`, another machine will run it."""

    plan: Plan
    target: str

    def __init__(self, host: Host, job: Job, *, remote_seats: bool = False) -> None:
        self._remote_seats = remote_seats
        self.id = new_run_id()
        self.job = job
        # Set even if `run` is cancelled.
        self.outcome: Run | None = None
        self.answers: list[Answer] = []
        self._host = host
        self._warnings: list[Diagnostic] = []
        self._glance: tuple[GlanceSection, ...] = ()
        names = Names(
            host.catalog,
            host.project.seats,
            user_input=job.input.value,
            stand_ins=remote_seats or job.stand_in is not None,
            vet=self._vet,
        )
        self.context = Context(host, names, job.stand_in)

    async def prepare(self) -> None:
        context, job = self.context, self.job
        Faults(fault for code in job.questions for fault in expression_syntax(code)).raise_any()
        if not isinstance(job.input.value, dict):
            message = f"the input must be a mapping of names to values, not {preview(job.input.value, 60)}"
            raise error(Kind.INPUT, message, job.input.place, "write one `name: value` for each input")
        name, service = split_service(job.target)
        entry = self._host.catalog.open(name, job.beside)
        self.target = entry.document.path + (service and f"#{service}")
        self.plan = make_plan(context.names, context.names.root(entry, service), job.input)
        survey = Survey(context.names, self.plan, self._host.project.limits.depth)
        Faults(found for plan in survey.plans for found in program_findings(plan.target)).raise_any()
        composites = [plan.composite for plan in survey.plans]
        if any(composite.templates for composite in composites):
            context.sandbox.prepare("templates")
        if not all(is_plain(schema.value) for composite in composites for schema in composite.schemas.values()):
            context.sandbox.prepare("validation")
        for plan in survey.plans:
            await context.validate_input(plan)
        faults = Faults()
        for seat in () if self._remote_seats else survey.seats:
            with faults.collected():
                await context.seat(seat)
        Faults(dict.fromkeys(faults)).raise_any()

    def refusal(self, fault: TrothError) -> Run:
        """The run that `prepare` would not let start."""
        return refused(fault, self.id)

    @property
    def sources(self) -> list[Source]:
        return self.context.names.sources

    def setup_digest(self) -> str:
        """Stands for all but the input that a prepared run's outcome depends on."""
        context, job = self.context, self.job
        seats = {name: seat.spec.fingerprint for name, seat in context.seats.items()}
        if self._remote_seats:
            seats = {name: spec.fingerprint for name, spec in self._host.project.seats.items()}
        documents = sorted(map(identity, self.sources))
        return digest(
            canonical([self.plan.target.name, documents, seats, job.script, [code.text for code in job.questions]])
        )

    async def run(self, journal: Journal, recording: Recording | None = None) -> Run:
        """With a recording, the journal already holds the start of this run."""
        context = self.context
        context.journal, context.recording = journal, recording or Recording(journal.history)
        frame = Frame(context, self.plan, data=dict(self.job.data))
        tasks = [root := asyncio.create_task(self._root(frame, resumed=recording is not None))]
        if not context.recording.played_out.is_set():
            tasks.append(asyncio.create_task(self._play_out()))
        try:
            async with asyncio.timeout(self._host.budget.seconds_left):
                await context.stopped.wait()
        except TimeoutError:
            self._host.budget.exhausted = True
            context.stop(spent("seconds", f"the run has passed the limit of {self._host.budget.limits.seconds:g} s"))
        except asyncio.CancelledError:
            self.context.stop(cancelled())
            raise
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
            frame.contract.close()
            if context.defect:
                raise context.defect
            self.outcome = self._conclude(frame, None if context.cause else root.result())
        return self.outcome

    async def _root(self, frame: Frame, resumed: bool) -> Json:
        try:
            if resumed:
                self.id = self.context.journal.history.started.run
            else:
                self.context.journal.record(self._started())
            result = self._taken(frame, await frame.run())
            await self._answer_questions(frame)
            await self._take_glance(frame)
            return result
        except TrothError as fault:
            self.context.stop(fault)
        except Exception as defect:
            self.context.crash(defect)
        finally:
            self.context.stopped.set()

    def _taken(self, frame: Frame, result: Json) -> Json:
        target = self.plan.target
        if not target.take:
            return result
        span = target.span or target.composite.span
        if frame.failure:
            raise no_answer(target.name, result, frame.failure, self.context.journal.history.root, span)
        result = taken(target.name, result, target.take, span)
        frame.contract.expressions.context.define("result", json.dumps(result))
        return result

    async def _take_glance(self, frame: Frame) -> None:
        if not self.plan.target.take:
            try:
                history = self.context.journal.history
                self._glance = await glance(self.plan.composite, frame.contract.expressions, history)
            except TrothError as warning:
                self._warnings += warning.diagnostics

    async def _play_out(self) -> None:
        await self.context.until_quiet()
        if self.context.recording.final:
            self.context.stop(self.context.recording.dead_end())
        else:
            self.context.recording.played_out.set()

    async def _answer_questions(self, frame: Frame) -> None:
        expressions, questions = frame.contract.expressions, self.job.questions
        for code, found in zip(questions, await expressions.evaluate(questions, values=True), strict=True):
            failure = await expressions.failure(code, found)
            why_not = [f"`{code.text}` {failure.verb}", *failure.notes] if failure else []
            self.answers.append(Answer(found.value, found.error is not None, why_not))

    def _vet(self, entry: Entry) -> None:
        found = self._host.findings(entry)
        self._warnings += (one for one in found if one.severity == "warning" and one.kind is not Kind.UNCHECKED)
        Faults(
            one for one in found if one.severity == "error" and (self.job.vetted or one.kind is Kind.JAVASCRIPT)
        ).raise_any()

    def _started(self) -> ev.RunStarted:
        project, catalog = self._host.project, self._host.catalog
        seats = {name: spec.name for name, spec in project.seats.items()}
        return ev.RunStarted(
            run=self.id,
            started=datetime.now(UTC).isoformat(timespec="seconds"),
            name=self.plan.target.name,
            target=self.target,
            input=self.job.input.value,
            lookup={"paths": catalog.paths, "contracts": catalog.contracts, "seats": seats},
            limits=asdict(project.limits),
            script=self.job.script,
        )

    def _conclude(self, frame: Frame, result: Json) -> Run:
        context, cause = self.context, self.context.cause
        warnings = dict.fromkeys([*self._warnings, *context.names.assumed.values(), *context.warnings])
        run = Run(
            id=self.id,
            status=self._status(cause),
            result=result,
            state=None if cause else json.loads(frame.state),
            clauses=_merged(frame.clauses() + context.stopped_clauses),
            usage=context.journal.history.usage,
            diagnostics=(*(cause.diagnostics if cause else ()), *warnings),
            glance=self._glance,
            failure=in_words(frame.failure) if frame.failure and not cause else None,
        )
        if not context.recording.final:
            with suppress(TrothError):  # With every reply safe, a full disk need not cost the result.
                context.journal.record(self._finished(run))
        return run

    def _status(self, cause: TrothError | None) -> Status:
        if cause is None:
            return "ok"
        status = cause.cause.kind.status
        # `invalid` promises that nothing was sent.
        return "failed" if status == "invalid" and self.context.journal.history.spending.calls else status

    def _finished(self, run: Run) -> ev.RunFinished:
        return ev.RunFinished(
            status=run.status,
            result=run.result,
            state=run.state,
            clauses=list(map(ev.store_clause, run.clauses)),
            diagnostics=list(map(ev.store_diagnostic, run.diagnostics)),
            answers=list(map(asdict, self.answers)),
            glance=list(map(asdict, run.glance)),
            failure=run.failure,
        )


def _merged(outcomes: list[ClauseOutcome]) -> tuple[ClauseOutcome, ...]:
    """Each clause once, with its worst outcome in any run of its composite."""
    merged: dict[object, ClauseOutcome] = {}
    for clause in outcomes:
        key = clause.composite, clause.section, clause.text, str(clause.span)
        if key not in merged or OUTCOMES.index(clause.outcome) > OUTCOMES.index(merged[key].outcome):
            merged[key] = clause
    return tuple(merged.values())


async def execute(host: Host, job: Job) -> tuple[Run, Execution]:
    execution = Execution(host, job)
    try:
        await execution.prepare()
    except TrothError as fault:
        return execution.refusal(fault), execution
    return await execution.run(Journal()), execution
