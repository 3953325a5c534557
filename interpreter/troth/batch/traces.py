"""The gist of one run's calls, kept so that a row of an eval can be looked into."""

from itertools import islice
from typing import TypedDict

from ..engine.recorded import attempt_tags, first_message
from ..ir.asks import Content
from ..ir.values import as_text, compact
from ..ir.wording import both_ends
from ..journal.history import METRIC_JUDGE, CallRecord, History

_MOST_CALLS, _MOST_CHARACTERS = 30, 3000


class TracedCall(TypedDict):
    id: str
    slot: str
    seat: str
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
    seats = (history.seats[attempt.asked.seat] for call in made for attempt in call.attempts)
    return {
        "journal": journal,
        "models": list(dict.fromkeys(seat.label for seat in seats if seat.kind != "stand-in")),
        "calls": [_traced(history, call) for call in islice(made, _MOST_CALLS)],
        "more": max(len(made) - _MOST_CALLS, 0),
        "why_not": [": ".join(one["why_not"]) for one in answers if one["value"] is False],
    }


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
    return {
        "id": call.id,
        "slot": call.slot_path,
        "seat": history.seats[call.attempts[-1].asked.seat].label if call.attempts else "not sent",
        "prompt": both_ends(prompt, _MOST_CHARACTERS),
        "reply": both_ends("\n".join(said + asks), _MOST_CHARACTERS) if said or asks else None,
        "error": call.error["message"] if call.error else None,
        "tags": attempt_tags(history, call),
    }
