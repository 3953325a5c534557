"""What a batch keeps of each row. Ledgers store these, so a key is never renamed and a new one is never required."""

from itertools import islice
from typing import NotRequired, TypedDict

from ..engine.transcript import attempt_tags, earlier_turns, first_message, other_model
from ..ir.asks import Content
from ..ir.codes import Status
from ..ir.diagnostics import DiagnosticJson
from ..ir.outcomes import Question, Run, UsageJson
from ..ir.values import Json, as_text, compact
from ..ir.wording import both_ends
from ..journal.history import METRIC_JUDGE, Attempt, CallRecord, History

REPLIED_AS = " replied as "
_MOST_CALLS, _MOST_CHARACTERS = 30, 3000


class TracedCall(TypedDict):
    id: str
    slot: str
    seat: str
    # Its system prompt and earlier turns.
    before: NotRequired[str]
    prompt: str
    reply: str | None
    error: str | None
    tags: list[str]


class Trace(TypedDict):
    """`more` counts the calls that are left out. `why_not` explains each of the eval's answers that is false."""

    journal: str | None
    models: list[str]
    calls: list[TracedCall]
    more: int
    why_not: list[str]


def trace_of(history: History, journal: str | None) -> Trace:
    made = [call for call in history.root.descendants() if call.attempts or (call.error and not call.composite)]
    answers = history.ending.answers if history.ending else []
    attempts = (one for call in made for one in call.attempts if history.seats[one.asked.seat].kind != "stand-in")
    return {
        "journal": journal,
        "models": list(dict.fromkeys(_model(history, attempt) for attempt in attempts)),
        "calls": [_traced(history, call) for call in islice(made, _MOST_CALLS)],
        "more": max(len(made) - _MOST_CALLS, 0),
        "why_not": [": ".join(one["why_not"]) for one in answers if one["value"] is False],
    }


def _model(history: History, attempt: Attempt) -> str:
    label, other = history.seats[attempt.asked.seat].label, other_model(history, attempt)
    return f"{label}{REPLIED_AS}{other}" if other else label


def seconds_of(history: History) -> float:
    """Judging its metrics is no part of how long a run took."""
    judging = history.calls.get(f"{METRIC_JUDGE}1")
    return judging.start if judging else history.clock


def _traced(history: History, call: CallRecord) -> TracedCall:
    assert call.queued
    answer = call.attempts[-1].answer if call.attempts else None
    prompt = (first_message(call) if call.attempts else "") or compact(Content.of(call.queued.request).to_json())
    asks = [f"asks for {name} {as_text(arguments)}" for _, name, arguments, _ in (answer.tool_calls if answer else ())]
    said = [as_text(answer.reply)] if answer and answer.reply is not None else []
    system = call.attempts[0].asked.system if call.attempts else None
    before = [
        *([f"system: {system}"] if system else []),
        *(f"{one['role']}: {as_text(one['content'])}" for one in earlier_turns(call)),
    ]
    return {
        "id": call.id,
        "before": both_ends("\n\n".join(before), _MOST_CHARACTERS),
        "slot": call.slot_path,
        "seat": history.seats[call.attempts[-1].asked.seat].label if call.attempts else "not sent",
        "prompt": both_ends(prompt, _MOST_CHARACTERS),
        "reply": both_ends("\n".join(said + asks), _MOST_CHARACTERS) if said or asks else None,
        "error": call.error["message"] if call.error else None,
        "tags": attempt_tags(history, call),
    }


class RowRecord(TypedDict):
    """A row that was refused has only the required keys."""

    status: Status
    result: Json
    usage: UsageJson
    diagnostics: list[DiagnosticJson]
    # The value of each of an eval's questions, and why any of them threw.
    answers: NotRequired[list[Json]]
    errors: NotRequired[list[list[str]]]
    seconds: NotRequired[float]
    resumable: NotRequired[bool]
    # The digests of documents that the row came upon only while it ran, and of the built-in ones that it used.
    documents: NotRequired[dict[str, str]]
    library: NotRequired[dict[str, str]]
    # Whether it has called a tool.
    acted: NotRequired[bool]
    failure: NotRequired[Json]
    waiting: NotRequired[list[Question]]
    trace: NotRequired[Trace]


class RowLine(RowRecord):
    """`columns` are those of its row that are no input."""

    row: int
    columns: dict[str, Json]


def record_of(run: Run) -> RowRecord:
    diagnostics = [found.to_json() for found in run.diagnostics]
    record = RowRecord(status=run.status, result=run.result, usage=run.usage.to_json(), diagnostics=diagnostics)
    if run.failure:
        record["failure"] = run.failure
    return {**record, "waiting": run.waiting} if run.waiting else record


def errors_of(record: RowRecord) -> list[str]:
    return [f"{found['code']} {found['message']}" for found in record["diagnostics"] if found["severity"] == "error"]
