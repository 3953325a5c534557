"""What a run on placeholder replies says about a real one."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from ..documents import javascript as js
from ..documents.loop_facts import loop_facts
from ..ir.nodes import Composite
from ..ir.outcomes import Usage
from ..ir.source import Span
from ..journal.history import CallRecord
from ..runtime.execution import Execution
from ..seats.protocol import Prompt
from ..seats.spec import SeatSpec

ASSUMED_REPLY_TOKENS = 300
_CHARACTERS_A_TOKEN = 4


@dataclass(frozen=True, slots=True)
class PlannedCall:
    id: str
    slot: str
    seat: SeatSpec
    prompt: str

    @property
    def usage(self) -> Usage:
        reply = min(self.seat.max_tokens or ASSUMED_REPLY_TOKENS, ASSUMED_REPLY_TOKENS)
        tokens = Usage(
            calls=1, input_tokens=len(self.prompt) // _CHARACTERS_A_TOKEN + 1, output_tokens=reply, cost=None
        )
        return tokens if self.seat.kind == "stand-in" else replace(tokens, cost=self.seat.cost_of(tokens))


@dataclass(frozen=True, slots=True)
class Forecast:
    """`forks` are the places where a real reply could send a loop another way."""

    calls: list[PlannedCall]
    longest_chain: list[str]
    forks: list[Span]

    @property
    def by_seat(self) -> dict[SeatSpec, Usage]:
        totals: dict[SeatSpec, Usage] = {}
        for call in self.calls:
            totals[call.seat] = totals.get(call.seat, Usage()) + call.usage
        return totals


def forecast(execution: Execution) -> Forecast:
    context = execution.context
    history = context.journal.history
    calls = [
        PlannedCall(call.id, call.slot_path, context.seats[call.attempts[0].asked.seat].stands_for, prompt_text(call))
        for call in history.root.descendants()
        if call.attempts
    ]
    ran = {call.composite for call in history.calls.values()}
    documents = (entry.document for entry in context.names.entries.values())
    forks = [span for one in documents if isinstance(one, Composite) and one.name in ran for span in _forks(one)]
    return Forecast(calls, _longest_chain(history.root), forks)


def prompt_text(call: CallRecord) -> str:
    """The first prompt that was sent for a call."""
    assert call.queued
    asked = call.attempts[0].asked
    return "\n\n".join(filter(None, [asked.system, "".join(Prompt(records=call.queued.records).lines) + asked.message]))


def _longest_chain(frame: CallRecord) -> list[str]:
    """A call is taken to wait for every reply that was delivered before it was made."""
    if frame.attempts:
        return [frame.slot_path]
    # Linked back through what each waited for, since copying chains would be quadratic.
    ends: dict[CallRecord, tuple[int, CallRecord | None, list[str]]] = {}
    slowest: CallRecord | None = None
    seen = 0
    for call in frame.children:
        for delivered in frame.deliveries[seen : call.queued_after]:
            if slowest is None or ends[delivered][0] > ends[slowest][0]:
                slowest = delivered
        seen, own = call.queued_after, _longest_chain(call)
        ends[call] = (ends[slowest][0] if slowest else 0) + len(own), slowest, own
    chain: list[str] = []
    last = max(ends, key=lambda call: ends[call][0], default=None)
    while last:
        _, last, own = ends[last]
        chain += reversed(own)
    return chain[::-1]


def _forks(composite: Composite) -> Iterator[Span]:
    """Conditions and repetitions that mention a name which a reply flows into."""
    facts = loop_facts(composite.loop.text)
    syntax = facts.syntax
    flows = [
        (js.field(node, "name"), js.field(node, "value") or js.field(node, "body"))
        for node in syntax.all("variable_declarator", "function_declaration")
    ]
    flows += [
        (js.field(node, "left"), js.field(node, "right"))
        for node in syntax.all("assignment_expression", "for_in_statement")
    ]
    flows += [
        (method[0], js.field(call, "arguments"))
        for call in syntax.all("call_expression")
        if (method := js.member(js.field(call, "function"))) and method[1] in ("push", "add", "set")
    ]
    named = [(js.names_in(target), js.names_in(source)) for target, source in flows]
    tainted = {"rlm"}
    while grown := {name for targets, sources in named if sources & tainted for name in targets} - tainted:
        tainted |= grown
    repetitions = filter(None, (js.field(node, "right") for node in syntax.all("for_in_statement")))
    tests = [test for test in (*facts.conditions(), *repetitions) if js.names_in(test) & tainted - {"__compositeState"}]
    yield from sorted((js.span_of(composite.loop, test) for test in tests), key=lambda span: span.line)
