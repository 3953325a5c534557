"""The questions that wait, for a terminal; and in words, for the inbox's page."""

import os
import shlex
import time
from collections.abc import Iterator
from datetime import datetime

from ..batch.inbox import Waiting, guarded_call
from ..engine.handle import Ending
from ..ir.values import preview
from ..ir.wording import SECONDS, counted, excerpt
from .questions import question_text, reply_option
from .text import bold, dim, inert, one_line

_UNITS = {unit: SECONDS[unit[0]] for unit in ("day", "hour", "minute")}


def in_brief(question: Waiting) -> str:
    if "tool" in question:
        return f"`{question['tool']}` with {preview(question['arguments'])}"
    return f"`{question['slot']}` is asked: {excerpt(question['brief'] or '', 80)}"


def from_now(moment: str) -> str:
    """Which needs no time zone."""
    seconds = datetime.fromisoformat(moment).timestamp() - time.time()
    spans = (counted(int(abs(seconds) // size), unit) for unit, size in _UNITS.items() if abs(seconds) >= 2 * size)
    span = next(spans, "a moment" if abs(seconds) < 60 else "a minute")
    return f"in {span}" if seconds > 0 else f"{span} ago"


def inbox_lines(question: Waiting) -> Iterator[str]:
    times = f"asked {from_now(question['asked_at'])}"
    if expires := question["expires_at"]:
        times += f", {'expired' if question['expired'] else 'expires'} {from_now(expires)}"
    row = f", row {question['row']} of {os.path.relpath(question['batch'])}" if "batch" in question else ""
    yield f"{bold(one_line(question['run']))}  {one_line(question['name'] + row)}  {dim(times)}"
    yield question_text(question)
    if question.get("for_its_command"):
        yield dim("To answer, repeat its command with ") + inert(reply_option(question, question["row"]))
    else:
        reply = "  # the answer is now no" if question["expired"] else f" {reply_option(question)}"
        yield inert(f"troth resume {shlex.quote(question['run'])}{reply}")


def heading(question: Waiting, verdict: str, by: str, ending: Ending | None) -> str:
    call = ending and guarded_call(ending.history, question["call"])
    if verdict == "expired" or (call and call.ruling and call.ruling.expired):
        return "It was too late to approve"
    return {"approve": "Approved", "refuse": "Refused", "reply": "Answered"}[verdict] + f" by {by}"


def what_followed(question: Waiting, ending: Ending) -> Iterator[str]:
    """For whoever answered it."""
    run, call = ending.run, guarded_call(ending.history, question["call"])
    if call and call.ruling and call.refused:
        yield f"The call was not made: {call.ruling.reason}."
    elif call and call.state == "delivered":
        yield "The call was made."
    elif call and call.attempts:
        yield "Nobody knows whether the call took effect." if call.attempts[-1].in_doubt else "The call failed."
    elif call:
        yield "The call has not been made."
    if run.status == "ok":
        yield "The run has finished."
    elif run.waiting:
        yield f"The run now waits for {counted(len(run.waiting), 'other answer')}."
    else:
        yield f"The run has stopped: {run.diagnostics[0].message}. Tell whoever runs it."
