"""A run as one page: its result, a timeline of its calls, and its clauses with their evidence."""

import re
from collections import Counter
from dataclasses import dataclass, replace

from ..engine.recorded import first_message
from ..ir.asks import Content
from ..ir.outcomes import OUTCOMES, Usage
from ..ir.source import Span
from ..ir.values import digest
from ..journal.history import Attempt, CallRecord, History
from ..journal.stored import restore_place
from .html import pretty, render_page
from .terminal import HELD_MEANS

# Longer than this, a text that has been shown already is linked to rather than shown again.
_WORTH_SHARING = 2000
# Once a page holds this much of prompts, it shows only the two ends of each long one.
_PROMPTS_IN_FULL, _ENDS = 5_000_000, 1000


@dataclass(frozen=True, slots=True)
class _Passage:
    """Text, or the call under which the same text stands."""

    text: str
    shown_at: str | None


class _View:
    """What the template asks about a history."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._files = {path: number for number, path in enumerate(history.sources)}
        self._passages: dict[str, str] = {}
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
        attempts = (attempt for one in (call, *call.descendants()) for attempt in one.attempts)
        unanswered = {seat: Usage(calls=1, cost=0 if used.free else None) for seat, used in self._history.seats.items()}
        return sum(
            (replace(Usage(**a.answer.usage), calls=1) if a.answer else unanswered[a.asked.seat] for a in attempts),
            Usage(),
        )

    def prompt(self, call: CallRecord, attempt: Attempt) -> _Passage:
        first = attempt.asked.message == call.attempts[0].asked.message
        text = first_message(call) if first else attempt.asked.message.value
        earlier = self._passages.setdefault(digest(text), call.id) if len(text) > _WORTH_SHARING else call.id
        return _Passage(self._fitted(text), None) if earlier == call.id else _Passage("", earlier)

    def request(self, call: CallRecord) -> dict[str, str]:
        assert call.queued
        parts = Content.of(call.queued.request)._asdict()
        return {name: self._fitted(pretty(part)) for name, part in parts.items() if part is not None}

    def _fitted(self, text: str) -> str:
        self._room -= len(text)
        if self._room >= 0 or len(text) <= 3 * _ENDS:
            return text
        gap = f"[{len(text) - 2 * _ENDS:,} characters are left out of this page; the journal has them]"
        return f"{text[:_ENDS]}\n\n{gap}\n\n{text[-_ENDS:]}"

    def gist(self, call: CallRecord) -> str:
        answer = call.attempts[-1].answer if call.attempts else None
        said = call.error["message"] if call.error else answer and answer.reply
        return re.sub(r"\s+", " ", said[:200]) if isinstance(said, str) else ""


def run_page(history: History) -> str:
    run = history.run()
    clauses = run.clauses if run else ()
    counts = Counter(clause.outcome for clause in clauses)
    return render_page(
        "run.html",
        history=history,
        run=run,
        status=run.status if run else "unfinished",
        clauses=sorted(clauses, key=lambda clause: clause.outcome != "broken"),
        counts={outcome: counts[outcome] for outcome in OUTCOMES},
        culprits={found.call for found in (run.diagnostics if run else ())} | {clause.call for clause in clauses},
        scripted=any(seat.kind == "stand-in" for seat in history.seats.values()),
        held_means=HELD_MEANS,
        view=_View(history),
    )
