"""A recorded run as a test case. Its replies go by slot, so that rewording a prompt does not break it."""

import os
from collections import Counter
from collections.abc import Iterator
from itertools import groupby

from msgspec.structs import replace

from ..documents.formats import is_special_reply
from ..engine.engine import Engine
from ..engine.handle import Ending
from ..engine.recorded import recorded_job
from ..ir.asks import TOOLS
from ..ir.diagnostics import Kind
from ..ir.errors import error
from ..ir.source import Located
from ..ir.values import Json, canonical
from ..journal.history import History
from ..linker.catalog import split_service
from ..runtime.calls import Call
from ..runtime.replies.reused import last_round
from ..runtime.replies.scripted import Line, Script, StandIn


class _Retelling:
    """Gives each call its recorded replies, and notes the order in which a script would be asked for them."""

    def __init__(self, history: History) -> None:
        self.lines: dict[str, list[Line]] = {}
        self._history = history
        self._answered = {call.slot_path for call in history.calls.values() if call.attempts and not call.composite}

    def covers(self, slot_path: str) -> bool:
        return slot_path in self._answered

    def speaks_for_person(self, slot_path: str) -> bool:
        return self.covers(slot_path)

    def line(self, call: Call, used: Counter[str]) -> Line:
        record = self._history.calls.get(call.id)
        after = self._history.delivered if not record or record.delivered_after is None else record.delivered_after
        replied, last = (last_round(record), record.attempts[-1:]) if record else ([], [])
        if call.turn < len(replied) and (answer := replied[call.turn].answer):
            tools = [{"name": name, "input": arguments} for _, name, arguments, _ in answer.tool_calls]
            pin = call.seat.pin
            line = Line(answer.reply, answer.model if pin else None, None, after, tools or None)
        else:
            line = Line(None, None, (last and last[0].answer and last[0].answer.error) or "it never answered", after)
        self.lines.setdefault(call.slot_path, []).append(line)
        return line


async def case_of(engine: Engine, history: History) -> tuple[dict[str, Json], bool]:
    """A test file, and whether its script leads the recorded documents to the recorded ending."""
    if history.ending is None or history.cause in (Kind.CANCELLED, Kind.BUDGET, Kind.EFFECT_IN_DOUBT):
        raise error(Kind.USAGE, "the run was stopped before its end", None, "finish it with `troth resume`")
    job = replace(recorded_job(history, offline=True), statements=(), data={})

    async def run(stand_in: StandIn) -> Ending:
        return await engine.with_documents_of(history).start(replace(job, stand_in=stand_in))

    await run(retelling := _Retelling(history))
    expect = _expected(history)
    for in_order in (False, True):  # Most loops give the same result in whatever order their replies come.
        replies = {slot: list(_entries(lines, in_order)) for slot, lines in retelling.lines.items()}
        tried = await run(Script(Located(replies)))
        if is_faithful := not tried.refused and canonical(_expected(tried.history)) == canonical(expect):
            break
    input = {name: _as_written(value, history) for name, value in history.started.input.items()}
    case = {"name": f"as in run {history.started.run}", "input": input, "replies": replies, "expect": expect}
    return {"subject": _subject(engine, history), "cases": [case]}, is_faithful


def _entries(lines: list[Line], in_order: bool) -> Iterator[Json]:
    for _, group in groupby((_entry(line, in_order) for line in lines), canonical):
        entry, *same = group
        reply = entry.get("$reply")
        is_plain = entry.keys() == {"$reply"} and not is_special_reply(reply)
        yield entry | {"$repeat": len(same) + 1} if same else reply if is_plain else entry


def _entry(line: Line, in_order: bool) -> dict[str, Json]:
    said = {"$error": line.error} if line.error else {} if line.tools and not line.content else {"$reply": line.content}
    more = {TOOLS: line.tools, "$model": line.model, "$after": in_order and line.after}
    return said | {key: value for key, value in more.items() if value}


def _expected(history: History) -> dict[str, Json]:
    ending = history.ending
    assert ending
    if ending.status == "ok" or ending.failure:
        return {"failure": ending.failure} if ending.failure else {"result": ending.result}
    broken = [{"broken": clause["text"]} for clause in ending.clauses if clause["outcome"] == "broken"]
    code = (
        Kind.SEAT_FAILED.code if history.cause is Kind.CUT_OFF else ending.diagnostics[0]["code"]
    )  # As `$error` gives.
    return {"status": ending.status} | (broken[0] if broken else {"code": code})


def _as_written(value: Json, history: History) -> Json:
    """A test gives a file by its path."""
    if isinstance(value, list):
        return [_as_written(item, history) for item in value]
    is_file = isinstance(value, dict) and str(value.get("digest")) in (history.started.files or {})
    return value["name"] if is_file else value


def _subject(engine: Engine, history: History) -> str:
    """By name if that finds it, since a path holds only from the working directory."""
    path, service = split_service(history.started.target)
    stem = os.path.splitext(os.path.basename(path))[0]
    name = next((name for name in (stem, f"std/{stem}") if engine.catalog.find(name, None) == path), path)
    return name + (service and f"#{service}")
