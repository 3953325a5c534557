"""What a recorded call was sent and who replied, for those who show it."""

from collections.abc import Iterator
from itertools import pairwise

from ..ir.asks import Content
from ..ir.files import TEXT
from ..ir.values import Json, as_text, compact
from ..ir.wording import counted
from ..journal.events import AttemptFinished
from ..journal.history import Attempt, CallRecord, History
from ..seats.protocol import record_lines
from ..seats.spec import HANDLE, is_model


def first_message(call: CallRecord) -> str:
    """The whole of what was new in the first prompt that was sent for a call."""
    assert call.queued
    records = [] if call.queued.continues else Content.of(call.queued.request).records or []
    return "".join([*record_lines(records), (call.attempts or call.set_aside)[0].asked.message.value])


def earlier_turns(call: CallRecord) -> list[Json]:
    """The `messages` that went before that. With no brief, the last of them was itself the new one."""
    assert call.queued
    turns = [] if call.queued.continues else Content.of(call.queued.request).messages or []
    return turns[:-1] if turns and call.attempts and turns[-1]["content"] == first_message(call) else turns


def calls_made(history: History) -> Iterator[CallRecord]:
    """Those that went to a seat, or failed before they could."""
    return (call for call in history.root.descendants() if call.attempts or (call.error and not call.composite))


def tools_asked(answer: AttemptFinished | None) -> list[str]:
    return [f"asks for {name} {as_text(arguments)}" for _, name, arguments, _ in (answer.tool_calls if answer else ())]


def whole_prompt(call: CallRecord) -> str:
    """All that was first sent for a call, as one text."""
    assert call.queued
    if not call.attempts:
        return call.queued.request.text
    content = Content.of(call.queued.request)
    files, tool = content.attach or (), "described, not offered:" if content.describe else "tool"
    parts = [
        call.attempts[0].asked.system,
        *(f"[{tool} {one['name']}] {one['description']} {compact(one['parameters'])}" for one in call.tools or ()),
        *(f"[{turn['role']}] {turn['content']}" for turn in earlier_turns(call)),
        *(f"[file {file.get('name')}, {file.get('type')}]" for file in files if file.get("type") != TEXT),
        first_message(call),
    ]
    return "\n\n".join(filter(None, parts))


def other_model(attempt: Attempt) -> str | None:
    """The model that a reply reports, if it is not the one that was asked for."""
    seat, reported = attempt.seat, attempt.answer and attempt.answer.model
    provider, _, asked = seat.label.partition(":")
    if not reported or seat.kind != "model" or provider == "local" or HANDLE.search(asked):
        return None
    return None if is_model(reported, asked) else reported


def why_again(call: CallRecord) -> list[str]:
    """For each attempt after the first, those that were set aside included: `repair`, `retry` or `resume`.

    A repair shows the model its rejected reply, and a retry follows no reply at all.
    """
    attempts = [*call.set_aside, *call.attempts]

    def why(last: Attempt, this: Attempt) -> str:
        is_same_sitting = last.resumes == this.resumes
        if last.rejected is not None and (is_same_sitting or this.asked.message != attempts[0].asked.message):
            return "repair"
        return "retry" if is_same_sitting else "resume"

    return [why(*pair) for pair in pairwise(attempts)]


def attempt_tags(call: CallRecord) -> list[str]:
    again = why_again(call)
    others = dict.fromkeys(filter(None, (other_model(attempt) for attempt in call.attempts)))
    tags = [f"replied as {model}" for model in others]
    if call.attempts and call.attempts[-1].reused:
        tags.append("reused")
    if "retry" in again:
        tags.append(counted(again.count("retry"), "retry", "retries"))
    if "repair" in again:
        tags.append(counted(again.count("repair"), "repair"))
    if "resume" in again:
        tags.append("asked again on resume")
    return tags
