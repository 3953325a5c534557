"""What a batch keeps of a row's run. It is stored, so a key is never renamed and a new one is never required."""

import json
import os
from functools import cache
from itertools import islice
from pathlib import Path
from typing import NotRequired, TypedDict

from ..engine.program import Prepared
from ..engine.transcript import attempt_tags, calls_made, earlier_turns, first_message, other_model, tools_asked
from ..ir.asks import Content
from ..ir.diagnostics import DiagnosticJson, Status
from ..ir.outcomes import Outcome, Question, Run, UsageJson
from ..ir.source import Source
from ..ir.values import Json, as_text, canonical, compact, digest
from ..ir.wording import both_ends
from ..journal.history import METRIC_JUDGE, Attempt, CallRecord, History
from ..linker.library import in_library
from ..runtime.replies.scripted import ScriptedReplies
from ..seats.spec import HumanSpec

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
    made = list(calls_made(history))
    answers = history.ending.answers if history.ending else []
    attempts = (one for call in made for one in call.attempts if one.seat.kind != "stand-in")
    return {
        "journal": journal,
        "models": list(dict.fromkeys(_model(attempt) for attempt in attempts)),
        "calls": [_traced(call) for call in islice(made, _MOST_CALLS)],
        "more": max(len(made) - _MOST_CALLS, 0),
        "why_not": [": ".join(one["why_not"]) for one in answers if one["value"] is False],
    }


def _model(attempt: Attempt) -> str:
    label, other = attempt.seat.label, other_model(attempt)
    return f"{label}{REPLIED_AS}{other}" if other else label


def seconds_of(history: History) -> float:
    """Judging its metrics is no part of how long a run took."""
    judging = history.calls.get(f"{METRIC_JUDGE}1")
    return judging.start if judging else history.clock


def _traced(call: CallRecord) -> TracedCall:
    assert call.queued
    answer = call.attempts[-1].answer if call.attempts else None
    prompt = (first_message(call) if call.attempts else "") or compact(Content.of(call.queued.request).to_json())
    asks = tools_asked(answer)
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
        "seat": call.attempts[-1].seat.label if call.attempts else "not sent",
        "prompt": both_ends(prompt, _MOST_CHARACTERS),
        "reply": both_ends("\n".join(said + asks), _MOST_CHARACTERS) if said or asks else None,
        "error": call.error["message"] if call.error else None,
        "tags": attempt_tags(call),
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
    clauses: NotRequired[dict[Outcome, int]]
    # What was wrong with a seat that could not be used, if the row went without its reply.
    outage: NotRequired[str]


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


def setup_of(prepared: Prepared, *, remote: bool) -> str:
    """Stands for all but the input that the outcome depends on."""
    job, replies = prepared.job, prepared.replies
    specs = prepared.project.seats if remote else replies.seats
    if job.dry and not remote and isinstance(replies, ScriptedReplies):
        specs = {name: spec for name, spec in replies.stands_for.items() if not isinstance(spec, HumanSpec)}
    seats = {name: spec.fingerprint for name, spec in specs.items()}
    documents, questions = sorted(map(identity, prepared.sources)), [code.text for code in job.questions]
    questions += filter(None, [job.definitions, *(code.text for code in job.statements)])
    return digest(canonical([prepared.plan.target.name, documents, seats, job.script, questions]))


def version_of(input: str, setup: str) -> str:
    """Of the digests of a row's whole input and of its setup."""
    return f"{input[:12]}-{setup[:12]}"


def identity(source: Source) -> str:
    """Upgrading troth does not change that of a built-in document, so finished rows stay finished."""
    if not in_library(source.path):
        return source.digest
    return _first_digests().get(os.path.basename(source.path), source.path)


@cache
def _first_digests() -> dict[str, str]:
    digests: dict[str, str] = json.loads(Path(__file__).with_name("first-release.json").read_bytes())
    return digests
