"""A run, an eval or a composite's Report as one self-contained page.

Every value is escaped, and a page's policy allows no script but its own.
"""

import csv
import io
import json
import os
import re
from base64 import b64encode
from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Sequence
from hashlib import sha256
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape
from msgspec import Struct
from msgspec.structs import asdict, replace

from ..batch.ledger import REPLIED_AS, RowLine, errors_of
from ..batch.measuring import Measurement, Runs
from ..batch.report import Report, ScoredRow
from ..batch.rows import Row
from ..batch.scorecard import shown
from ..documents.evals import Eval
from ..documents.tables import safe_cell
from ..engine.recorded import attempt_tags, earlier_turns, first_message, other_model
from ..engine.results import Section
from ..ir.asks import Content
from ..ir.files import files_in, with_files
from ..ir.outcomes import OUTCOMES, Usage
from ..ir.source import Span
from ..ir.values import Json, as_text, digest
from ..ir.wording import both_ends, counted, excerpt
from ..journal.events import restore_place
from ..journal.history import Attempt, CallRecord, History
from . import evaluation
from .terminal import HELD_MEANS, question_parts
from .text import duration, money, percent, visible

_HERE = Path(__file__).parent

# Longer than this, a text that has been shown already is linked to rather than shown again.
_WORTH_SHARING = 2000
# Once a page holds this much of prompts, it shows only the two ends of each long one.
_PROMPTS_IN_FULL, _ENDS = 5_000_000, 1000
_FILTERS = {"problems": "Problems", "again": "Retried or repaired", "other": "Another model replied", "tools": "Tools"}
_PICTURES, _PICTURE_BYTES = ("image/png", "image/jpeg", "image/gif", "image/webp"), 2_000_000
# Rows are shown in full, in order, until the page holds this many characters. Then come their values alone.
_ROWS_IN_FULL = 8_000_000
_VALUE, _SHORT_VALUE, _GIST = 3000, 200, 120
_ORDER = ("worse", "failed", "other-model", "better", "stopped", "passed")


def _pretty(value: Json) -> str:
    return value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)


def _shown(value: object) -> object:
    return visible(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _with_code(text: str) -> Markup:
    """Backticks become code, after all else has been escaped."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(visible(text)))))


def _render_page(template: str, **data: object) -> str:
    environment = Environment(
        loader=FileSystemLoader(_HERE),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "pretty": _pretty,
        "code": _with_code,
        "duration": duration,
        "money": money,
        "counted": counted,
        "grouped": "{:,}".format,
        "percent": percent,
    }
    style, script = (Markup((_HERE / name).read_text("utf-8")) for name in ("page.css", "page.js"))
    script_hash = b64encode(sha256(script.encode()).digest()).decode()
    return environment.get_template(template).render(style=style, script=script, script_hash=script_hash, **data)


class _Passage(Struct, frozen=True):
    """Text, or the call under which the same text stands."""

    text: str
    shown_at: str | None


class _RunView:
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
            (replace(a.answer.usage, calls=1) if a.answer else unanswered[a.asked.seat] for a in attempts),
            Usage(),
        )

    def prompt(self, call: CallRecord, attempt: Attempt) -> _Passage:
        first = attempt.asked.message == call.attempts[0].asked.message
        text = first_message(call) if first else attempt.asked.message.value
        earlier = self._passages.setdefault(digest(text), call.id) if len(text) > _WORTH_SHARING else call.id
        return _Passage(self.fitted(text), None) if earlier == call.id else _Passage("", earlier)

    def request(self, call: CallRecord) -> dict[str, str]:
        assert call.queued
        parts = asdict(Content.of(call.queued.request)) | {"tool": None}
        return {name: self.fitted(_pretty(part)) for name, part in parts.items() if part is not None}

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
        return _pretty(content.input) if is_tool and content.input is not None else None

    def tags(self, call: CallRecord) -> Iterator[str]:
        if self.arguments(call) is not None:
            yield "tool"
        if call.id.rpartition(".")[2].startswith("a"):
            yield "approval"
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
            "problems": call.id in culprits or call.state != "delivered" or call.refused,
            "again": len(call.attempts) > 1 or bool(call.set_aside),
            "other": any(other_model(self._history, attempt) for attempt in call.attempts),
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


def run_page(history: History) -> str:
    run = history.run()
    clauses = run.clauses if run else ()
    diagnostics = [found for found in (run.diagnostics if run else ()) if found.kind.status != "waiting"]
    counts = Counter(clause.outcome for clause in clauses)
    return _render_page(
        "run.html",
        history=history,
        run=run,
        diagnostics=diagnostics,
        status=run.status if run else "unfinished",
        clauses=sorted(clauses, key=lambda clause: clause.outcome != "broken"),
        counts={outcome: counts[outcome] for outcome in OUTCOMES},
        culprits={one.call for one in diagnostics} | {one.call for one in clauses},
        scripted=any(seat.kind == "stand-in" for seat in history.seats.values()),
        held_means=HELD_MEANS,
        question_parts=question_parts,
        attempt_tags=attempt_tags,
        other_model=other_model,
        view=_RunView(history),
    )


class _Entry(Struct):
    """`scores` holds each metric's name, its value, the other side's if that differs, and whether it is a miss."""

    row: Row
    sides: list[list[RowLine]]
    tags: list[str] = []
    missed: list[str] = []
    scores: list[tuple[str, str, str | None, bool]] = []


class _EvalView:
    def __init__(self, spec: Eval, measured: Measurement) -> None:
        self._spec, self._measured, self._room = spec, measured, _ROWS_IN_FULL

    @property
    def has_room(self) -> bool:
        return self._room > 0

    def spend(self, text: str) -> str:
        self._room -= len(text) + 100
        return text

    def value(self, value: Json) -> str:
        return self.spend(both_ends(_pretty(value), _VALUE if self.has_room else _SHORT_VALUE))

    def input(self, row: Row) -> Json:
        return next(iter(row.own.values())) if len(row.own) == 1 else row.own

    def expected(self, row: Row) -> Json:
        column = self._spec.label_column or next((name for name in row.extra if name.casefold() == "expected"), None)
        return row.extra.get(column) if column else row.extra or ""

    def outcome(self, line: RowLine) -> Json:
        return line["result"] if line["status"] == "ok" else next(iter(errors_of(line)), line["status"])

    def gist(self, value: Json) -> str:
        return excerpt(" ".join(as_text(value)[: 4 * _GIST].split()), _GIST)

    def journal(self, side: int, name: str) -> str:
        runs = self._measured.runs[side]
        return os.path.relpath((runs.folder / "rows" if self._measured.stopped_by else runs.journals) / name)


def _entries(spec: Eval, measured: Measurement) -> Iterator[_Entry]:
    report, sides = measured.report, [_by_row(runs) for runs in measured.runs]
    ours = {row["row"]: row for row in report["rows"]}
    theirs = {row["key"]: row for row in measured.other.rows} if measured.other and report["comparison"] else {}
    # Without a gate, nothing says which way is better for a mean.
    both = report["comparison"]["metrics"].items() if report["comparison"] else ()
    compared = [one for name, one in both if spec.is_gated(name) or report["metrics"][name]["kind"] != "mean"]
    changed = {
        "worse": {n for one in compared for n in one["worse"]},
        "better": {n for one in compared for n in one["better"]},
    }
    # A row has failed if it falls short of what the eval is about: its gates, else its labels, else any metric.
    gates = [name for name in spec.metrics if name != "ok" and spec.is_gated(name)]
    decisive = {"ok", *(gates or (spec.built_in if spec.label_column else spec.metrics))}
    for row in measured.runs[0].rows:
        entry = _Entry(row, [side[row.number] for side in sides])
        if scored := ours.get(row.number):
            entry.scores = list(_scores(spec, report, scored, theirs.get(scored["key"])))
            entry.missed = [name for name, *_, missed in entry.scores if missed and name in decisive]
            entry.tags = [tag for tag, numbers in changed.items() if row.number in numbers]
            entry.tags.append("failed" if entry.missed else "passed")
            models = (model for line in entry.sides[0] if "trace" in line for model in line["trace"]["models"])
            if any(REPLIED_AS in model for model in models):
                entry.tags.append("other-model")
        entry.tags = sorted(entry.tags or ["stopped"], key=_ORDER.index)
        yield entry


def _scores(
    spec: Eval, report: Report, row: ScoredRow, old: ScoredRow | None
) -> Iterator[tuple[str, str, str | None, bool]]:
    for name, metric in report["metrics"].items():
        value = row["scores"].get(name)
        was = old["scores"].get(name) if old else None
        least, most = spec.bounds(name)
        if metric["kind"] == "rate" or (metric["kind"] == "pooled" and least is None and most is None):
            least, most = (None, 0) if metric["lower_is_better"] else (1, None)  # Whatever is not perfect falls short.
        if value is None:
            missed = name not in row.get("counts", ())
        else:
            missed = (least is not None and value < least) or (most is not None and value > most)
        before = None if was is None or was == value else shown(was, metric["kind"])
        yield name, shown(value, metric["kind"]), before, missed


def _by_row(runs: Runs) -> dict[int, list[RowLine]]:
    lines = defaultdict(list)
    for line in runs.lines:
        lines[line["row"]].append(line)
    return lines


def eval_page(spec: Eval, measured: Measurement, *, with_text: bool) -> str:
    entries = sorted(_entries(spec, measured), key=lambda entry: _ORDER.index(entry.tags[0]))
    return _render_page(
        "eval.html",
        report=measured.report,
        entries=entries,
        tags={tag: sum(tag in entry.tags for entry in entries) for tag in _ORDER},
        with_text=with_text,
        view=_EvalView(spec, measured),
        words=evaluation,
        shown=shown,
        replied_as=REPLIED_AS,
    )


def report_page(sections: Sequence[Section], history: History) -> str:
    scripted = any(seat.kind == "stand-in" for seat in history.seats.values())
    return _render_page(
        "report.html", sections=sections, started=history.started, scripted=scripted, groups=_groups, words=_words
    )


def report_table(sections: Sequence[Section]) -> str:
    """The byte order mark is how a spreadsheet knows that it is UTF-8."""
    rows = [
        {"section": section["title"]} | dict(_flat(row))
        for section in sections
        for _, group in _groups(section)
        for row in group
    ]
    columns = list(dict.fromkeys(["section", *(name for row in rows for name in row)]))
    table = csv.writer(text := io.StringIO(), quoting=csv.QUOTE_NONNUMERIC)
    table.writerows(map(safe_cell, cells) for cells in (columns, *(map(row.get, columns) for row in rows)))
    return "\ufeff" + text.getvalue()


def _groups(section: Section) -> list[tuple[str, list[dict[str, Json]]]]:
    groups: dict[str, list[dict[str, Json]]] = {}
    for row in section["rows"]:
        groups.setdefault(_words(row.get(section.get("group_by", ""), "")), []).append(row)
    return list(groups.items())


def _flat(row: dict[str, Json], prefix: str = "") -> Iterator[tuple[str, Json]]:
    for name, value in row.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{name}.")
        else:
            yield prefix + name, _words(value) if isinstance(value, list) else value


def _words(value: Json) -> str:
    """A list has an item on each line."""
    return "\n".join(map(as_text, value)) if isinstance(value, list) else as_text(value)
