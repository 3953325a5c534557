"""Matching people's answers to the calls that wait for them."""

from collections.abc import Mapping, Sequence

from ..ir.codes import Kind
from ..ir.errors import error
from ..ir.slots import Schema
from ..ir.source import Source, Span
from ..ir.values import Json, preview
from ..ir.wording import excerpt, listed, suggest
from ..journal.history import CallRecord, History
from ..journal.stored import restore_place
from ..sandbox.client import Sandbox


async def placed_answers(
    sandbox: Sandbox, history: History, replies: Mapping[str, Json], in_doubt: Sequence[CallRecord]
) -> dict[str, Json]:
    """By call. Raises unless each fits. A call that is `in_doubt` can be answered too, but only by its id."""
    waiting = [call for call in history.calls.values() if call.waits] if replies else []
    if history.ending and history.ending.waiting:
        waiting = [history.calls[question["call"]] for question in history.ending.waiting]
    answers = {}
    for key, reply in replies.items():
        call = next((call for call in (*waiting, *in_doubt) if call.id == key), None) or _by_slot(key, waiting)
        if call.id in answers:
            raise error(Kind.USAGE, f"call {call.id} is given two replies", None, "give one")
        await _require_fit(sandbox, history, call, reply)
        answers[call.id] = reply
    return answers


def _by_slot(key: str, waiting: Sequence[CallRecord]) -> CallRecord:
    found = [call for call in waiting if call.queued and key in (call.queued.slot, call.slot_path)]
    if len(found) > 1:
        help = f"answer each by its id: {listed(call.id for call in found)}"
        raise error(Kind.USAGE, f"{len(found)} calls to `{key}` are waiting", None, help)
    if not found:
        help = suggest(key, (call.id for call in waiting)) if waiting else "resume it without a reply"
        raise error(Kind.USAGE, f"no call `{excerpt(key, 80)}` waits for a reply", None, help)
    return found[0]


async def _require_fit(sandbox: Sandbox, history: History, call: CallRecord, reply: Json) -> None:
    assert call.queued
    if (schema := call.queued.schema) is not None:
        place = restore_place(call.queued.place, history.sources)
        if found := await sandbox.violations(Schema(schema, place or Span(Source("", ""))), reply):
            problems = "; ".join(violation.describe("it") for violation in found[:5])
            message = f"the reply to call {call.id} does not fit: {problems}"
            raise error(
                Kind.INPUT, message, None, "reply again; the run still waits", f"the schema is {preview(schema, 600)}"
            )
