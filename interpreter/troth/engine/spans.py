"""A run's events as OpenTelemetry spans, named by the conventions for generative AI."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator

from opentelemetry import context, trace

from ..ir.asks import Content
from ..ir.diagnostics import Kind
from ..ir.outcomes import Usage
from ..ir.values import Json, as_text
from ..journal import events as ev
from ..journal.events import StoredDiagnostic
from ..journal.history import Attempt, CallRecord, History
from ..seats.spec import ModelSpec
from .program import Prepared
from .transcript import earlier_turns, first_message

Attribute = tuple[str, str | int | float | list[str] | None]

_PROVIDER_NAMES = {"xai": "x_ai", "gemini": "gcp.gemini"}


class Spans:
    """One span for each composite, and one for each call to a seat, with its retries and repairs.

    A resumed run has spans only for what it does anew. Unless the project asks for `content`, no span holds any text
    of a user's or a model's, error messages included.
    """

    def __init__(self, tracer: trace.Tracer, history: History, prepared: Prepared) -> None:
        self._tracer = tracer
        self._history = history
        self._prepared = prepared
        self._content = bool(prepared.project.telemetry and prepared.project.telemetry.content)
        self._outer = context.get_current()
        self._open: dict[CallRecord, trace.Span] = {}
        self._earlier_attempts = {call: len(call.attempts) for call in history.calls.values()}

    def hear(self, event: ev.Event, time: float) -> None:
        match event:
            case ev.CompositeStarted() | ev.AttemptStarted():
                self._span(self._history.calls[event.call])
            case ev.CallDelivered() | ev.CallCancelled():
                call = self._history.calls[event.call]
                self._end(call, call.error)
            case ev.RunFinished():
                self._end_run(event)

    def _span(self, call: CallRecord) -> trace.Span:
        if call not in self._open:
            outer = trace.set_span_in_context(self._span(call.parent)) if call.parent else self._outer
            name, kind, attributes = self._opening(call)
            self._open[call] = span = self._tracer.start_span(name, outer, kind)
            place = [("troth.run", self._history.started.run), ("troth.call", call.id), ("troth.slot", call.slot_path)]
            _set(span, [*place, *attributes])
        return self._open[call]

    def _opening(self, call: CallRecord) -> tuple[str, trace.SpanKind, list[Attribute]]:
        if not call.attempts:
            name = call.composite or self._prepared.plan.composite.name
            workflow: list[Attribute] = [("gen_ai.operation.name", "invoke_workflow"), ("gen_ai.agent.name", name)]
            workflow.append(("gen_ai.workflow.name", name))
            return f"invoke_workflow {name}", trace.SpanKind.INTERNAL, workflow
        asked = call.attempts[-1].asked
        spec, seat = self._prepared.replies.seats.get(asked.seat), ("troth.seat", asked.seat)
        if asked.acts and call.queued:
            name = Content.of(call.queued.request).tool or call.queued.slot
            tool: list[Attribute] = [seat, ("gen_ai.operation.name", "execute_tool"), ("gen_ai.tool.name", name)]
            tool.append(("gen_ai.tool.call.id", call.queued.tool_call or self._history.key_of(call.id)))
            return f"execute_tool {name}", trace.SpanKind.INTERNAL, tool
        if not isinstance(spec, ModelSpec):
            return f"{self._history.seats[asked.seat].kind} {asked.seat}", trace.SpanKind.INTERNAL, [seat]
        chat: list[Attribute] = [
            seat,
            ("gen_ai.operation.name", "chat"),
            ("gen_ai.provider.name", _PROVIDER_NAMES.get(spec.provider, spec.provider)),
            ("gen_ai.request.model", spec.model),
            ("gen_ai.request.max_tokens", spec.reply_cap),
            ("gen_ai.request.temperature", spec.temperature),
        ]
        return f"chat {spec.model}", trace.SpanKind.CLIENT, chat

    def _end(self, call: CallRecord, failure: StoredDiagnostic | None) -> None:
        if (span := self._open.pop(call, None)) is None:
            return
        if attempts := call.attempts[self._earlier_attempts.get(call, 0) :]:
            _set(span, self._answer(call, attempts))
        if failure:
            span.set_attribute("error.type", failure["code"])
            span.set_status(trace.StatusCode.ERROR, failure["message"] if self._content else failure["code"])
        elif call.parent and call.state != "delivered":
            span.set_attribute("troth.cancelled", True)
        span.end()

    def _end_run(self, ending: ev.RunFinished) -> None:
        root, failure = self._history.root, None if ending.status in ("ok", "waiting") else ending.diagnostics[0]
        outcomes = Counter(clause["outcome"] for clause in ending.clauses)
        counts = [(f"troth.clauses.{outcome}", count) for outcome, count in outcomes.items()]
        _set(self._span(root), [("troth.status", ending.status), *counts])
        for call in reversed(list(self._open)):
            self._end(call, failure if call is root else None)

    def _answer(self, call: CallRecord, attempts: list[Attempt]) -> Iterator[Attribute]:
        last = attempts[-1]
        usage = sum((one.answer.usage if one.answer else Usage(cost=None) for one in attempts), Usage())
        yield from [("troth.attempts", len(attempts)), ("troth.cost", usage.cost)]
        if last.seat.kind == "model":
            cut_off = call.error is not None and call.error["code"] == Kind.CUT_OFF.code
            reason = "tool_call" if last.answer and last.answer.tool_calls else "stop"
            if cut_off or last.replied:
                yield "gen_ai.response.finish_reasons", ["length" if cut_off else reason]
            yield "gen_ai.response.model", last.answer.model if last.answer else None
            if usage.input_tokens or usage.output_tokens:
                yield "gen_ai.usage.input_tokens", usage.input_tokens
                yield "gen_ai.usage.output_tokens", usage.output_tokens
                yield "gen_ai.usage.cache_read.input_tokens", usage.cached_tokens
        if self._content:
            yield "gen_ai.system_instructions", last.asked.system and json.dumps(_parts(last.asked.system))
            turns = [*earlier_turns(call), {"role": "user", "content": first_message(call)}]
            messages = [{"role": turn["role"], "parts": _parts(turn["content"])} for turn in turns]
            yield "gen_ai.input.messages", json.dumps(messages)
            if last.answer and last.answer.reply is not None:
                yield "gen_ai.output.messages", json.dumps([{"role": "assistant", "parts": _parts(last.answer.reply)}])


def _parts(content: Json) -> list[dict[str, str]]:
    return [{"type": "text", "content": as_text(content)}]


def _set(span: trace.Span, attributes: Iterable[Attribute]) -> None:
    span.set_attributes({name: value for name, value in attributes if value not in (None, "")})
