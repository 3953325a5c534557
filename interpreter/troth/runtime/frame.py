"""One run of one composite: step the loop, check, send, and deliver one reply at a time."""

import asyncio
import itertools
import sys
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from operator import attrgetter

from msgspec import Struct
from msgspec.structs import replace

from ..contracts.contract import Contract
from ..ir.asks import Ask, Delivery
from ..ir.clauses import JUDGE_SLOT, RESULT, Clause, Redactor
from ..ir.diagnostics import Diagnostic, Kind
from ..ir.encoding import decoded
from ..ir.errors import TrothError, error
from ..ir.outcomes import ClauseOutcome
from ..ir.slots import Pattern
from ..ir.source import Span
from ..ir.values import Json, compact
from ..journal import events as ev
from ..journal.events import store_diagnostic
from ..linker.plan import CompositeTarget, Plan, SeatTarget
from ..sandbox.loop import IDLE, Loop, Step
from .asking import ask, catchable
from .calls import Call
from .children import fitted, plan_child, require_fit
from .failures import Failures, NoAnswer, matching, sealed_off, taken
from .guards import admit, report_back
from .judging import judge_clause
from .playback import Mode, diverged
from .redacting import redacted, redacted_ask, redacted_files
from .routing import Router, too_long
from .scheduler import GENTLY, Signal
from .scope import RunScope
from .tools import ToolUse, beside_result

_MOST_AT_ONCE = 32
_SHORT_REPLY = 10_000
_room = attrgetter("seat.spec.room")


_Check = Callable[[Delivery | None, Step, Sequence[Ask]], Awaitable[None]]


class _Pending(Struct):
    """A call that the loop waits for, and what has come of it. `clauses` are those of the composite that it ran."""

    call: Call
    task: asyncio.Task[None] | None = None
    reply: Json = None
    failure: TrothError | None = None
    clauses: Sequence[ClauseOutcome] = ()


def _is_simple(pending: _Pending) -> bool:
    """A short reply, of which nobody need be told but the loop."""
    is_short = isinstance(pending.reply, str) and len(pending.reply) <= _SHORT_REPLY
    return is_short and not (pending.failure or pending.call.target.roles)


def _fatal(run: RunScope, call: Call, fault: TrothError) -> TrothError | None:
    """What ends the run, if the fault does. A model that names a seat in a tool's arguments is just told not to."""
    if not (catchable(fault) or (call.inherited.by_model and fault.cause.kind is Kind.UNTRUSTED_NAME)):
        return fault
    if call.id not in run.acted:
        return None
    # Its caller might try again, not knowing what was done.
    note = f"call {call.id} to `{call.slot}` had used a tool, so no loop or model is told"
    return TrothError(replace(fault.cause, notes=(*fault.cause.notes, note)), *fault.diagnostics[1:])


class Frame:
    """`call` is the one that it answers, unless it is the root. `data` adds names for its expressions to read."""

    def __init__(self, run: RunScope, plan: Plan, call: Call | None = None, data: Mapping[str, Json] = {}) -> None:
        self._run = run
        self.plan = plan
        self._id = id = call.id if call else ""
        self._screens = call.screens if call else ()
        self._redactors = call.redactors if call else ()
        self.prefix = f"{id}." if id else ""
        doubts = run.warnings if run.dry else None
        self.contract = Contract(run.sandbox, plan, self.prefix, dict(data), doubts, sends=run.playback.mode.sends)
        self._judge_screens = (call.judge_screens if call else ()) + self.contract.screens(JUDGE_SLOT.__eq__)
        self.state = "{}"
        # What makes this run's result a failure, if it is one.
        self.failure: Pattern | None = None
        self._router = Router(run, plan, call, self.contract)
        self._pending: dict[str, _Pending] = {}
        self._settled: OrderedDict[str, _Pending] = OrderedDict()
        self._unsent: list[Call] = []
        self._too_long: set[str] = set()
        self._news = Signal(run.scheduler)
        self._errors: dict[int, TrothError] = {}
        self._child_clauses: list[ClauseOutcome] = []
        self._logs = itertools.count()
        self._failures = Failures(run, plan.composite)

    def clauses(self) -> list[ClauseOutcome]:
        """Its own, and those of the children whose answers it was given."""
        return self.contract.outcomes() + self._child_clauses

    async def run(self) -> Json:
        """The checked result. The caller closes `contract`."""
        run, composite = self._run, self.plan.composite
        if (refusals := self.contract.proofs.refusals) and run.playback.mode is Mode.NEW:
            raise TrothError(*refusals)
        run.journal.record(ev.CompositeStarted(call=self._id, composite=composite.name))
        loop = Loop(run.sandbox, composite, self.contract.setup, run.journal.history.texts, self.prefix)
        if self.contract.followed:
            run.owners[self._id] = self
        has_failed = False
        try:
            step = await self._drive(loop)
            if self._pending:
                await self._let_pending_play_back()
        except (TrothError, asyncio.CancelledError) as fault:
            has_failed = isinstance(fault, TrothError) or fault.args == (GENTLY,)
            raise
        finally:
            loop.close()
            if self._pending:
                await self._cancel_pending(gently=has_failed or bool(self._errors))
            run.owners.pop(self._id, None)
        result, self.state = decoded(step.result or "null"), step.state or "{}"
        if (schema := composite.schemas.get("result")) and "result" not in (*composite.config, *composite.slots):
            what = f"the result of `{composite.name}` breaks its schema"
            await require_fit(run.sandbox, schema, result, Kind.ENSURES, what)
        judgements = (f"{self.prefix}j{number}" for number in itertools.count(1))
        await self.contract.before_release(lambda clause, values: self.judge(next(judgements), clause, values))
        self.failure = self._failures.weigh(result)
        run.journal.record(ev.CompositeFinished(call=self._id, result=result))
        return result

    async def judge(self, id: str, clause: Clause, values: Json) -> tuple[bool, str, str]:
        values = await redacted(self._redactors + self.contract.redactors(JUDGE_SLOT.__eq__), values, f"call {id}")
        return await judge_clause(self._run, id, clause, values, self._screens + self._judge_screens)

    async def consult(self, ask: Ask, span: Span) -> Json:
        ask = await redacted_ask(self._redactors_of(ask), ask, self._run.journal.history.texts)
        call = self._equipped(self._router.route_for_clause(ask, span))
        self._run.record_call(call)
        if call.slot not in self.contract.guards:
            async with self._run.checking:
                await self.contract.enter(call)
        await self._settle(pending := _Pending(call))
        delivery = self._delivery(pending)
        async with self._run.checking:
            await self.contract.hear(call, delivery)
        if pending.failure:
            raise pending.failure
        return pending.reply

    async def _drive(self, loop: Loop) -> Step:
        plan, delivery = self.plan, None
        state, contract = plan.first_state(plan.input), self.contract
        check = self._check_in_turn if contract.is_shared else contract.before_sending
        step = await loop.start(state, watch_state=contract.watches_state)
        while True:
            if contract.redacts or self._redactors:
                step, calls = await self._take_redacted(delivery, step)
            else:
                calls = self._queue(step)
                # What it asked for as it returned is never sent, so no clause may count it.
                await check(delivery, step, calls if step.result is None else ())
            if step.result is not None:
                if calls:
                    message = "the loop returned before this call was sent"
                    self._run.warnings.append(Diagnostic(Kind.NEVER_SENT, message, calls[0].span, "await it"))
                return step
            if calls or self._unsent:
                await self._send(self._ready(calls))
            delivery, step = await self._step_on(loop, check)

    async def _take_redacted(self, delivery: Delivery | None, made: Step) -> tuple[Step, list[Call]]:
        """The step as it may leave, and its calls, once they are checked."""
        contract, texts = self.contract, self._run.journal.history.texts
        async with self._run.checking:
            await contract.learn(delivery, made)
            asks = [await redacted_ask(self._redactors_of(one), one, texts) for one in made.requests]
            step = replace(made, requests=asks)
            if made.result is not None and (redactors := contract.redactors(RESULT.__eq__)):
                step = replace(step, result=compact(await redacted(redactors, decoded(made.result), "the result")))
            calls = [
                replace(call, files=await redacted_files(call.redactors, call, call.files))
                for call in self._queue(step)
            ]
            for call in calls:
                self._pending[call.id].call = replace(self._pending[call.id].call, files=call.files)
            await contract.before_sending(delivery, step, calls if step.result is None else (), made)
        return step, calls

    def _redactors_of(self, ask: Ask) -> tuple[Redactor, ...]:
        also_to = self._router.also_to(ask) if self.contract.redacts else ()
        return self._redactors + self.contract.redactors(lambda slot: ask.goes_to(slot) or slot in also_to)

    async def _check_in_turn(self, delivery: Delivery | None, step: Step, calls: Sequence[Ask]) -> None:
        async with self._run.checking:
            await self.contract.before_sending(delivery, step, calls)

    async def _step_on(self, loop: Loop, check: _Check) -> tuple[Delivery, Step]:
        """Most replies of a fan-out make the loop do nothing, so those that are ready go to the worker together."""
        first = await self._next_settled()
        ready = [first, *self._ready_behind(first)] if self._settled else []
        if ready[1:] and (
            steps := await loop.deliver_several([Delivery(one.call.ordinal, one.reply) for one in ready])
        ):
            *idle, last = ready[: len(steps)]
            for pending in ready[1 : len(steps)]:
                del self._settled[pending.call.id]
            for pending in idle:
                await check(await self._deliver(pending), IDLE, ())
            return await self._deliver(last), steps[-1]
        delivery = await self._deliver(first)
        return delivery, await loop.deliver(delivery)

    def _ready_behind(self, first: _Pending) -> Iterable[_Pending]:
        """Only while no recorded order is left to follow, and no clause reads the state between them."""
        if self.contract.watches_state:
            return ()
        if not (self._run.playback.is_live(self._id) and _is_simple(first)):
            return ()
        return itertools.takewhile(_is_simple, itertools.islice(self._settled.values(), _MOST_AT_ONCE))

    def _queue(self, step: Step) -> list[Call]:
        run, calls = self._run, []
        for text in step.logs:
            run.journal.record(ev.Logged(call=self._id, index=next(self._logs), text=text))
        run.warnings.extend(step.warnings)
        if step.failure:
            raise self._errors.get(step.failed_call or 0) or TrothError(step.failure)
        for asked in step.requests:
            # The first release did not see that a call reaches the slots that it hands on. What it sent stays sent.
            is_settled = asked.reaches and asked.id in run.playback.sent_by_first_release
            calls.append(self._equipped(self._router.route(replace(asked, reaches=()) if is_settled else asked)))
        for call in calls:
            run.record_call(call)
            self._pending[call.id] = _Pending(call if run.playback.mode is Mode.NEW else run.playback.as_answered(call))
        return calls

    def _equipped(self, call: Call) -> Call:
        """With what this contract, and those above, hold it to."""
        screens = self._screens + self.contract.screens(call.goes_to)
        objection = self._objection if call.declared and call.declared.accept else None
        if screens or self._judge_screens or objection:
            redactors = self._redactors + self.contract.redactors(call.goes_to)
            return replace(
                call, screens=screens, redactors=redactors, judge_screens=self._judge_screens, objection=objection
            )
        return call

    async def _objection(self, call: Call, reply: Json) -> str | None:
        assert call.declared
        async with self._run.checking:
            return await self.contract.expressions.objection(call, reply, call.declared.accept)

    def _ready(self, calls: list[Call]) -> list[Call]:
        """The loop hears of a prompt that is too long before the others leave, since it may then want none of them."""
        if not (self._unsent or self._too_long or any(map(_room, calls))):
            return calls
        run = self._run
        fresh = {call.id: call for call in calls if run.real_seats and run.playback.is_open(call.id)}
        for id, fault in too_long(list(fresh.values())).items():
            if sealed := sealed_off(run, self.contract.proofs, fresh[id], fault):
                raise sealed
            self._pending[id].failure = fault
            self._settled[id] = self._pending[id]
            self._too_long.add(id)
        if not (self._too_long or self._unsent):
            return calls
        self._unsent += (call for call in fresh.values() if call.id not in self._too_long)
        self._too_long &= self._pending.keys()
        ready = [call for call in calls if call.id not in fresh]
        if not self._too_long:
            ready += self._unsent
            self._unsent = []
        return ready

    async def _send(self, calls: list[Call]) -> None:
        run = self._run
        seats = [call.target for call in calls if isinstance(call.target, SeatTarget)]
        if seats and run.playback.played_out.is_set:
            # A fan-out that cannot finish does not start.
            reusable = run.attempts.reuse.left if run.attempts.reuse else 0
            run.budget.require_calls(max(len(seats) - reusable, 0), run.journal.history.spending.calls)
            for target in dict.fromkeys(seats):
                await run.replies.open(target)
        if len(self._pending) == len(seats) == 1 and run.playback.mode is Mode.NEW and run.scheduler.has_one_task:
            return await self._settle(self._pending[calls[0].id])  # Nothing else can happen meanwhile.
        for number, call in enumerate(calls, 1):
            if not run.playback.was_abandoned(call.id):
                pending = self._pending[call.id]
                pending.task = run.scheduler.spawn(self._settle, pending)
            if not number % _MOST_AT_ONCE:  # The first of a wide fan-out leave, and return, while the rest are readied.
                await asyncio.sleep(0)

    async def _settle(self, pending: _Pending) -> None:
        """The loop is then told of the reply or the failure, unless that ends the run."""
        run, call, target = self._run, pending.call, pending.call.target
        try:
            if target.roles:
                await admit(run, call, self)
            if isinstance(target, SeatTarget):
                pending.reply = self._failures.answer_in(call, await ask(run, call), None)
            else:
                pending.reply = await self._result_of(pending, target)
        except TrothError as fault:
            if not (fatal := _fatal(run, call, fault) or sealed_off(run, self.contract.proofs, call, fault)):
                pending.failure = fault
            elif call.by_loop:
                return run.scheduler.end(fatal, pending.clauses)
            else:
                raise fatal from fault.__cause__
        finally:
            if target.roles and run.sums.has(call.id):
                run.sums.free_if_unused(run.journal.history.calls[call.id])
        if call.by_loop:
            self._settled[call.id] = pending
            self._news.set()

    async def _result_of(self, pending: _Pending, target: CompositeTarget) -> Json:
        run, call = self._run, pending.call
        if run.replies.answers_for(call.slot_path):
            result = await ask(run, replace(call, schema=None if target.take else call.schema, objection=None))
            failure = matching(target.composite.failure, result)
        else:
            result, failure = await self._run_child(pending, target)
        answer = self._failures.answer_in(call, result, failure)
        return await fitted(run, call, taken(target.name, answer, target.take, target.take_span or call.span))

    async def _run_child(self, pending: _Pending, target: CompositeTarget) -> tuple[Json, Pattern | None]:
        call = pending.call
        child = Frame(self._run, await plan_child(self._run, call, target, self.plan), call)
        try:
            result = await child.run()
        except NoAnswer as fault:  # Its `result` is the reply of a call within the child, and not the child's.
            raise TrothError(*fault.diagnostics) from None
        finally:
            child.contract.close()
            pending.clauses = child.clauses()
            if self._run.scheduler.ended:  # A call far below may have broken one of them.
                self._run.scheduler.clauses += (clause for clause in pending.clauses if clause.outcome == "broken")
        return result, child.failure

    async def _next_settled(self) -> _Pending:
        loop = self.plan.composite.loop
        recorded = self._run.playback.next_delivery(self._id)
        if recorded and recorded not in self._pending:
            raise diverged(f"the journal delivers call {recorded}, which the loop has not made", loop.span)
        if not self._pending:
            message = f"the loop of `{self.plan.composite.name}` waits for something that can never happen"
            raise error(Kind.LOOP, message, loop.span, "only the promises of `rlm` ever settle; there are no timers")
        while not (recorded in self._settled if recorded else self._settled):
            self._news.clear()
            await self._news.wait()
        return self._settled.pop(recorded or next(iter(self._settled)))

    async def _deliver(self, pending: _Pending) -> Delivery:
        del self._pending[pending.call.id]
        delivery = self._delivery(pending)
        if pending.failure:
            self._errors[pending.call.ordinal] = pending.failure
        if pending.call.target.roles:
            await report_back(self._run, pending.call, self, delivery)
        return delivery

    def _delivery(self, pending: _Pending) -> Delivery:
        run, id, failure = self._run, pending.call.id, pending.failure
        self._child_clauses += pending.clauses
        # Later briefs may quote the message, so a replay gives the recorded one.
        cause = (run.playback.failure(id) or failure.cause) if failure else None
        run.journal.record(ev.CallDelivered(call=id, error=store_diagnostic(cause) if cause else None))
        run.scheduler.release(up_to=run.journal.history.delivered)
        if cause:
            return Delivery(
                pending.call.ordinal, failure.result if isinstance(failure, NoAnswer) else None, cause.message
            )
        if isinstance(pending.reply, ToolUse):
            return Delivery(pending.call.ordinal, pending.reply.reply, routes=pending.reply.routes)
        return Delivery(
            pending.call.ordinal, pending.reply, beside=beside_result(run, pending.call) if pending.call.acts else None
        )

    async def _let_pending_play_back(self) -> None:
        """If the recorded run never got this far, one of the pending calls may be what ended it."""
        playback = self._run.playback
        if not playback.played_out.is_set and not playback.saw_end_of(self._id):
            await self._run.scheduler.hold(rank=sys.maxsize)

    async def _cancel_pending(self, *, gently: bool) -> None:
        cancel = self._run.scheduler.cancel
        tasks = [one.task for one in self._pending.values() if one.task and cancel(one.task, gently=gently)]
        for id in self._pending:
            self._run.journal.record(ev.CallCancelled(call=id))
        with suppress(TrothError):  # If the disk is full, the next reply will say so.
            await self._run.journal.flush()
        if tasks:
            await asyncio.wait(tasks)
