"""One run of one composite: step the loop, check, send, and deliver one reply at a time."""

import asyncio
import itertools
import json
import re
from collections import OrderedDict
from contextlib import suppress
from dataclasses import dataclass, field, replace

from ..contracts.contract import Contract
from ..ir.codes import Kind
from ..ir.diagnostics import Diagnostic, TrothError, error
from ..ir.located import written_at
from ..ir.nodes import Pattern, Schema
from ..ir.outcomes import ClauseOutcome
from ..ir.values import Json, as_text, preview
from ..journal import events as ev
from ..linker.names import stand_in
from ..linker.plan import CompositeTarget, Plan, SeatTarget
from ..linker.planner import make_plan
from ..sandbox.loop import Delivery, Loop, Step
from .answers import NoAnswer, in_words, matching, no_answer, taken
from .asking import Question, ask
from .budget import spent
from .context import Context, catchable
from .judging import judge_clause
from .recording import diverged
from .replies import read_value
from .routing import Route, Router


@dataclass(slots=True)
class _Call:
    route: Route
    task: asyncio.Task[None] | None = None
    reply: Json = None
    failure: TrothError | None = None
    clauses: list[ClauseOutcome] = field(default_factory=list)


class Frame:
    """`slots` is the path of slots that leads here from the root."""

    def __init__(
        self, context: Context, plan: Plan, id: str = "", slots: tuple[str, ...] = (), data: Json = None
    ) -> None:
        self._context = context
        self._plan = plan
        self._id = id
        self._slots = slots
        self._prefix = f"{id}." if id else ""
        self.contract = Contract(context.sandbox, plan, self._prefix, data or {})
        self.state = "{}"
        self._router = Router(context.names, plan, self._prefix, slots)
        self._pending: dict[str, _Call] = {}
        self._settled: OrderedDict[str, _Call] = OrderedDict()
        self._wake = asyncio.Event()
        self._failures: dict[int, TrothError] = {}
        self._child_clauses: list[ClauseOutcome] = []
        self._logs = itertools.count()
        self._judgements = itertools.count(1)
        # The failures that the loop was handed as replies, each with the pattern that it matched.
        self._handed: list[tuple[Route, Json, Pattern]] = []
        # What makes this run's result a failure, if it is one.
        self.failure: Pattern | None = None

    def clauses(self) -> list[ClauseOutcome]:
        """Its own, and those of the children whose answers it was given."""
        return self.contract.outcomes() + self._child_clauses

    async def run(self) -> Json:
        """The checked result. The caller closes `contract`."""
        context, composite = self._context, self._plan.composite
        context.record_lookups()
        context.journal.record(ev.CompositeStarted(call=self._id, composite=composite.name))
        loop = Loop(context.sandbox, composite)
        try:
            step = await self._drive(loop)
        finally:
            loop.close()
            await self._cancel_pending()
        result, self.state = json.loads(step.result or "null"), step.state or "{}"
        if (schema := composite.schemas.get("result")) and "result" not in (*composite.config, *composite.slots):
            await self._require_fit(schema, result, Kind.ENSURES, f"the result of `{composite.name}` breaks its schema")
        await self.contract.before_release(
            lambda clause, values: judge_clause(context, f"{self._prefix}j{next(self._judgements)}", clause, values)
        )
        self._weigh_failures(result)
        context.journal.record(ev.CompositeFinished(call=self._id, result=result))
        return result

    def _weigh_failures(self, result: Json) -> None:
        """A failure that is returned unchanged is still one. One that the loop never looks at earns a warning."""
        composite = self._plan.composite
        self.failure = matching(composite.failure, result)
        words = set(re.findall(r"\w+", composite.loop.text)) if self._handed else set()
        for route, reply, pattern in self._handed:
            if reply == result:
                self.failure = self.failure or pattern
            elif composite.on_failure is None and words.isdisjoint(pattern):
                message = f"`{route.target.name}` gave no answer ({in_words(pattern)}), and the loop went on with that"
                help = f"add `on_failure: throw` to `{composite.name}`, or `on_failure: return` if this is meant"
                self._context.warnings.append(Diagnostic(Kind.FAILURE_IGNORED, message, route.span, help))

    async def _drive(self, loop: Loop) -> Step:
        delivery = None
        step = await loop.start(
            self._plan.first_state(self._plan.input), self._plan.slots, watch_state=self.contract.watches_state
        )
        while True:
            routes = self._queue(step)
            if step.result is not None:
                # What it asked for as it returned is never sent, so no clause may count it.
                await self.contract.before_sending(delivery, replace(step, requests=[]), [])
                message = "the loop returned before this call was sent"
                self._context.warnings += (Diagnostic(Kind.NEVER_SENT, message, r.span, "await it") for r in routes[:1])
                return step
            await self.contract.before_sending(delivery, step, [route.target.name for route in routes])
            await self._send(routes)
            delivery = self._deliver(await self._next_settled())
            step = await loop.deliver(delivery)

    def _queue(self, step: Step) -> list[Route]:
        journal = self._context.journal
        for text in step.logs:
            journal.record(ev.Logged(call=self._id, index=next(self._logs), text=text))
        if step.failure:
            raise self._failures.get(step.failed_call or 0) or TrothError(step.failure)
        routes = [self._router.route(request) for request in step.requests]
        for route in routes:
            self._context.recording.verify(event := route.event(), route.span)
            journal.record(event)
            self._pending[route.id] = _Call(route)
        return routes

    async def _send(self, routes: list[Route]) -> None:
        context = self._context
        seats = [route.target for route in routes if isinstance(route.target, SeatTarget)]
        if seats and context.recording.played_out.is_set():
            # A fan-out that cannot finish does not start.
            context.host.budget.require_calls(len(seats), context.journal.history.spending.calls)
            for target in seats:
                await context.seat(target)
        for route in routes:
            call = self._pending[route.id]
            call.task = asyncio.create_task(self._settle(call))

    async def _settle(self, call: _Call) -> None:
        try:
            call.reply = await self._answer(call)
        except TrothError as fault:
            if not catchable(fault):
                return self._context.stop(fault, call.clauses)
            call.failure = fault
        except Exception as defect:  # Left in this task, it would hang the run instead of showing itself.
            return self._context.crash(defect)
        self._settled[call.route.id] = call
        self._wake.set()

    async def _answer(self, call: _Call) -> Json:
        route, target = call.route, call.route.target
        if isinstance(target, SeatTarget):
            return self._answer_in(route, await self._ask(route, route.schema), None)
        if self._context.scripted(route.prompt.slot_path):
            result = await self._ask(route, None if target.take else route.schema)
            failure = matching(target.composite.failure, result)
        else:
            result, failure = await self._run_child(call, target, (*self._slots, route.request.slot))
        answer = taken(target.name, self._answer_in(route, result, failure), target.take, target.span or route.span)
        return await self._fitted(route, answer) if route.schema else answer

    def _answer_in(self, route: Route, reply: Json, declared: Pattern | None) -> Json:
        """The reply, unless it is a failure and the call needs an answer."""
        own = route.slot.failure if route.slot else ()
        if failure := declared or matching(own, reply):
            takes = isinstance(route.target, CompositeTarget) and route.target.take
            if own or takes or self._plan.composite.on_failure == "throw":
                record = self._context.journal.history.calls[route.id]
                raise no_answer(route.target.name, reply, failure, record, route.span)
            self._handed.append((route, reply, failure))
        return reply

    async def _ask(self, route: Route, schema: Schema | None) -> Json:
        target, slot = route.target, route.slot
        question = Question(
            call=route.id,
            slot=route.request.slot,
            target=target if isinstance(target, SeatTarget) else stand_in(target.name),
            prompt=route.prompt,
            schema=schema,
            span=route.span,
            repairs=slot.repairs if slot else 1,
            exact=bool(slot and slot.exact),
        )
        return await ask(self._context, question)

    async def _run_child(
        self, call: _Call, target: CompositeTarget, slots: tuple[str, ...]
    ) -> tuple[Json, Pattern | None]:
        context, route, limits = self._context, call.route, self._context.host.budget.limits
        context.child_runs += 1
        if len(slots) > limits.depth:
            raise spent("depth", f"composites nest more than {limits.depth} deep: {' -> '.join(slots)}")
        if context.child_runs > max(limits.calls_per_run, 2000):  # Those that call no model must end too.
            raise spent("calls", f"the run has started more than {context.child_runs - 1:,} composites")
        given = written_at(route.child_input(), route.span)
        plan = make_plan(context.names, target, given, parent=self._plan, default=route.model or self._plan.default)
        await context.validate_input(plan)
        child = Frame(context, plan, route.id, slots)
        try:
            result = await child.run()
        finally:
            child.contract.close()
            call.clauses = child.clauses()
        return result, child.failure

    async def _fitted(self, route: Route, result: Json) -> Json:
        """A composite's result is held to the slot like a reply, but cannot be asked for again."""
        assert route.schema
        if route.schema.value.get("type") == "string":
            result = as_text(result)
        elif isinstance(result, str):
            with suppress(ValueError):
                result = read_value(result, route.schema.value, bool(route.slot and route.slot.exact))
        what = f"the result of `{route.target.name}` does not fit the slot `{route.request.slot}`"
        await self._require_fit(route.schema, result, Kind.REPLY_SHAPE, what)
        return result

    async def _require_fit(self, schema: Schema, result: Json, kind: Kind, what: str) -> None:
        if found := await self._context.sandbox.violations(schema, result):
            message = f"{what}: {'; '.join(violation.describe('it') for violation in found[:5])}"
            help = "correct the loop that returns it, or the schema"
            raise error(kind, message, schema.span.narrow(found[0].key or ""), help, f"it is {preview(result)}")

    async def _next_settled(self) -> _Call:
        loop = self._plan.composite.loop
        recorded = self._context.recording.next_delivery(self._id)
        if recorded and recorded not in self._pending:
            raise diverged(f"the journal delivers call {recorded}, which the loop has not made", loop.span)
        if not self._pending:
            message = f"the loop of `{self._plan.composite.name}` waits for something that can never happen"
            raise error(Kind.LOOP, message, loop.span, "only the promises of `rlm` ever settle; there are no timers")
        while recorded not in self._settled if recorded else not self._settled:
            self._wake.clear()
            await self._wake.wait()
        return self._settled.pop(recorded or next(iter(self._settled)))

    def _deliver(self, call: _Call) -> Delivery:
        id, ordinal = call.route.id, call.route.request.ordinal
        del self._pending[id]
        self._child_clauses += call.clauses
        if call.failure is None:
            self._context.journal.record(ev.CallDelivered(call=id))
            return Delivery(ordinal, call.reply)
        self._failures[ordinal] = call.failure
        # Later briefs may quote the message, so a replay gives the recorded one.
        cause = self._context.recording.failure(id) or call.failure.cause
        self._context.journal.record(ev.CallDelivered(call=id, error=ev.store_diagnostic(cause)))
        return Delivery(ordinal, call.failure.result if isinstance(call.failure, NoAnswer) else None, cause.message)

    async def _cancel_pending(self) -> None:
        tasks = [call.task for call in self._pending.values() if call.task and call.task.cancel()]
        with suppress(TrothError):  # If the disk is full, the next event will say so.
            for id in self._pending:
                self._context.journal.record(ev.CallCancelled(call=id))
        if tasks:
            await asyncio.wait(tasks)
