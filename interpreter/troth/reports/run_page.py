"""A run as one page: its result, a timeline of its calls, and its clauses with their evidence."""

import re
from collections import Counter
from collections.abc import Container, Iterator

from msgspec import Struct
from msgspec.structs import asdict, replace

from ..engine.transcript import attempt_tags, earlier_turns, first_message, other_model, why_again
from ..ir.asks import Content
from ..ir.files import files_in, with_files
from ..ir.outcomes import OUTCOMES, Usage
from ..ir.source import Span
from ..ir.values import Json, as_text, digest
from ..ir.wording import both_ends
from ..journal.events import restore_place
from ..journal.history import Attempt, CallRecord, History
from .html import pretty, render_page
from .questions import question_parts
from .terminal import HELD_MEANS

# Longer than this, a text that has been shown already is linked to rather than shown again.
_WORTH_SHARING = 2000
# Once a page holds this much of prompts, it shows only the two ends of each long one.
_PROMPTS_IN_FULL, _ENDS = 5_000_000, 1000
_FILTERS = {"problems": "Problems", "again": "Asked again", "other": "Another model replied", "tools": "Tools"}
_PICTURES, _PICTURE_BYTES = ("image/png", "image/jpeg", "image/gif", "image/webp"), 2_000_000


class _Passage(Struct, frozen=True):
    """Text, or the call under which the same text stands. `name` is how a search finds it from there."""

    text: str
    shown_at: str | None
    name: str = ""


class _View:
    """What the template asks about a history."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._files = {path: number for number, path in enumerate(history.sources)}
        self._passages: dict[str, str] = {}
        self._slots: dict[str, str] = {}
        self._room = _PROMPTS_IN_FULL
        self._length = max(history.clock, 1e-6)

    def anchor(self, span: Span | None) -> str | None:
        return f"f{self._files[span.source.path]}-{span.line}" if span and span.source.path in self._files else None

    def place(self, call: CallRecord) -> Span | None:
        return restore_place(call.queued.place if call.queued else None, self._history.sources)

    def took(self, call: CallRecord) -> float:
        return (self._history.clock if call.end is None else call.end) - call.start

    def bar(self, call: CallRecord) -> str:
        """The pale part of a bar is time spent waiting for the seat."""
        took = self.took(call)
        waited = (call.attempts[0].start - call.start) / took if call.attempts and took else 0
        return f"left:{call.start / self._length:.2%};width:{took / self._length:.2%};--waited:{waited:.0%}"

    def usage(self, call: CallRecord) -> Usage:
        attempts = (attempt for one in (call, *call.descendants()) for attempt in (*one.set_aside, *one.attempts))
        unanswered = {seat: Usage(calls=1, cost=0 if used.free else None) for seat, used in self._history.seats.items()}
        return sum(
            (
                replace(a.answer.usage, calls=0 if a.reused else 1) if a.answer else unanswered[a.asked.seat]
                for a in attempts
            ),
            Usage(),
        )

    def prompt(self, call: CallRecord, attempt: Attempt) -> _Passage:
        first = attempt.asked.message == (call.attempts or call.set_aside)[0].asked.message
        text = first_message(call) if first else attempt.asked.message.value
        name = digest(text) if len(text) > _WORTH_SHARING else ""
        earlier = self._passages.setdefault(name, call.id) if name else call.id
        return _Passage(self.fitted(text), None, name) if earlier == call.id else _Passage("", earlier, name)

    def request(self, call: CallRecord) -> dict[str, str]:
        assert call.queued
        parts = asdict(Content.of(call.queued.request)) | {"tool": None}
        return {name: self.fitted(pretty(part)) for name, part in parts.items() if part is not None}

    def turns(self, call: CallRecord) -> list[tuple[str, str]]:
        return [(turn["role"], self.fitted(turn["content"])) for turn in earlier_turns(call)]

    def files(self, call: CallRecord) -> list[Json]:
        assert call.queued
        return [] if call.queued.continues else Content.of(call.queued.request).attach or []

    def picture(self, file: Json) -> str | None:
        """An image of the input, as an address that holds it."""
        data = (self._history.started.files or {}).get(file.get("digest"))
        if data and file.get("type") in _PICTURES and len(data) <= _PICTURE_BYTES:
            return f"data:{file['type']};base64,{data}"
        return None

    def input_files(self) -> list[Json]:
        stored = self._history.started.files or {}
        return list(files_in(with_files(self._history.started.input, stored))) if stored else []

    def arguments(self, call: CallRecord) -> str | None:
        """Those of a call to a tool."""
        assert call.queued
        content = Content.of(call.queued.request)
        is_tool = content.tool is not None or any(attempt.asked.acts for attempt in call.attempts)
        return pretty(content.input) if is_tool and content.input is not None else None

    def tags(self, call: CallRecord) -> Iterator[str]:
        if self.arguments(call) is not None:
            yield "tool"
        if call.id.rpartition(".")[2].startswith("a"):
            yield _verdict(call)
        if call.refused:
            yield "refused"
        elif call.waits:
            yield "waiting"
        elif call.attempts and call.attempts[-1].asked.acts and call.attempts[-1].in_doubt:
            yield "effect unknown"
        elif call.state != "delivered":
            yield call.state if call.attempts or call.composite or call.state == "failed" else "not sent"
        if call.ruling and call.ruling.asked and not call.refused:
            yield "approved"

    def kinds(self, call: CallRecord, culprits: Container[str | None]) -> list[str]:
        """The filters that show a call."""
        assert call.queued
        slot = self._slots.setdefault(call.queued.slot, f"slot-{len(self._slots)}")
        applies = {
            "problems": call.id in culprits or call.state != "delivered" or call.refused or _verdict(call) == "said no",
            "again": len(call.attempts) > 1 or bool(call.set_aside),
            "other": any(other_model(attempt) for attempt in call.attempts),
            "tools": self.arguments(call) is not None,
        }
        return [*(kind for kind in applies if applies[kind]), slot]

    def filters(self, culprits: Container[str | None]) -> dict[str, str]:
        counts = Counter(kind for call in self._history.root.descendants() for kind in self.kinds(call, culprits))
        labels = _FILTERS | {kind: f"Slot {slot}" for slot, kind in self._slots.items()}
        return {kind: f"{label} ({counts[kind]:,})" for kind, label in labels.items() if counts[kind]}

    def fitted(self, text: str) -> str:
        self._room -= len(text)
        return text if self._room >= 0 else both_ends(text, 2 * _ENDS)

    def gist(self, call: CallRecord) -> str:
        answer = call.attempts[-1].answer if call.attempts else None
        said = call.error["message"] if call.error else answer and answer.reply
        if answer and answer.tool_calls and not call.error:
            said = "asks for " + ", ".join(name for _, name, *_ in answer.tool_calls)
        elif said is not None:
            said = as_text(said)
        return re.sub(r"\s+", " ", said[:200]) if isinstance(said, str) else ""


def _verdict(call: CallRecord) -> str:
    """An approver's."""
    accepted = call.attempts[-1].accepted if call.attempts else None
    reply = call.finished.result if call.finished else accepted and accepted.value
    if not (call.id.rpartition(".")[2].startswith("a") and isinstance(reply, dict)):
        return "approval"
    return "said yes" if reply.get("approved") is True else "said no"


def run_page(history: History) -> str:
    run = history.run()
    clauses = run.clauses if run else ()
    diagnostics = [found for found in (run.diagnostics if run else ()) if found.kind.status != "waiting"]
    counts = Counter(clause.outcome for clause in clauses)
    asked = [len(call.set_aside) + len(call.attempts) for call in history.root.descendants()]
    return render_page(
        "run.html",
        history=history,
        run=run,
        diagnostics=diagnostics,
        status=run.status if run else "unfinished",
        clauses=sorted(clauses, key=lambda clause: clause.outcome != "broken"),
        counts={outcome: counts[outcome] for outcome in OUTCOMES},
        culprits={one.call for one in diagnostics} | {one.call for one in clauses},
        scripted=any(seat.kind == "stand-in" for seat in history.seats.values()),
        calls_made=sum(map(bool, asked)),
        unlisted=history.usage.calls + history.usage.reused - sum(asked),
        refusals=[call for call in history.root.descendants() if call.refused],
        why_again=why_again,
        held_means=HELD_MEANS,
        question_parts=question_parts,
        attempt_tags=attempt_tags,
        other_model=other_model,
        view=_View(history),
    )
