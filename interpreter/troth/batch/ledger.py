"""What a batch has finished, kept on disk so that memory stays flat and the same command can go on.

The records of rows are stored, so a key is never renamed and a new one is never required.
"""

import json
import os
import shutil
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cache
from itertools import islice
from pathlib import Path
from typing import NotRequired, TypedDict

from msgspec import Struct
from msgspec.structs import astuple

from ..documents.files import unwritable
from ..engine.program import Prepared
from ..engine.transcript import attempt_tags, earlier_turns, first_message, other_model
from ..ir.asks import Content
from ..ir.diagnostics import DiagnosticJson, Kind, Status
from ..ir.encoding import decoded, encoded
from ..ir.errors import error
from ..ir.outcomes import Question, Run, Spending, UsageJson
from ..ir.source import Source
from ..ir.values import Json, as_text, canonical, compact, digest
from ..ir.wording import both_ends
from ..journal.files import lock, new_run_id, private_folder
from ..journal.history import METRIC_JUDGE, Attempt, CallRecord, History
from ..linker.library import in_library

REPLIED_AS = " replied as "
_MOST_CALLS, _MOST_CHARACTERS = 30, 3000

_FORMAT = 1
_SECONDS_UNCOMMITTED = 0.5
_LINES_IN_MEMORY = 64
_TABLES = """
    CREATE TABLE IF NOT EXISTS facts (name TEXT PRIMARY KEY, value TEXT);
    CREATE TABLE IF NOT EXISTS rows (key TEXT, setup TEXT, entry TEXT, PRIMARY KEY (key, setup));
    CREATE TABLE IF NOT EXISTS latest (row TEXT PRIMARY KEY, key TEXT, setup TEXT);
    PRAGMA temp.journal_mode = OFF;
    CREATE TEMP TABLE seen (input TEXT PRIMARY KEY, times INTEGER) WITHOUT ROWID;
    CREATE TEMP TABLE waiting (position INTEGER PRIMARY KEY, line TEXT);
"""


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


class Entry(Struct, frozen=True, array_like=True):
    """`take` counts the times that a row was begun afresh; `counted` is what the batch has charged for this take."""

    take: int = 1
    counted: Spending = Spending()
    record: RowRecord | None = None


class Ledger:
    """Changes are committed some time later, since a row's journal holds all that was paid for."""

    def __init__(self, folder: Path, database: sqlite3.Connection) -> None:
        self.folder = folder
        self._database = database
        self._facts = {name: json.loads(value) for name, value in database.execute("SELECT name, value FROM facts")}
        self._changed: set[str] = set()
        self._committed = time.monotonic()
        # SQLite does many rows in one statement for much less than one in each.
        self._entries: dict[tuple[str, str], Entry] = {}
        self._latest: list[tuple[str, str, str]] = []
        self._held: dict[int, RowLine] = {}
        self._held_on_disk = 0
        # No row is looked up twice in one command, so a ledger that began empty has nothing to tell.
        self._has_past = bool(database.execute("SELECT 1 FROM rows LIMIT 1").fetchone())

    def commit(self) -> None:
        self._write()
        facts = [(name, json.dumps(self._facts[name])) for name in self._changed]
        self._database.executemany("REPLACE INTO facts VALUES (?, ?)", facts)
        self._database.commit()
        self._changed, self._committed = set(), time.monotonic()

    @property
    def id(self) -> str | None:
        id: str | None = self._facts.get("id")
        return id

    @property
    def complete(self) -> bool | None:
        """Whether every row was `ok`; None if no command has written any."""
        complete: bool | None = self._facts.get("complete")
        return complete

    @complete.setter
    def complete(self, complete: bool) -> None:
        self._note("complete", complete)
        self.commit()

    @property
    def spending(self) -> Spending:
        """By every command so far."""
        return Spending(*self._facts.get("spending") or ())

    @spending.setter
    def spending(self, spending: Spending) -> None:
        self._note("spending", astuple(spending))

    @property
    def acted(self) -> bool:
        """Whether a row that has ended had called a tool."""
        return bool(self._facts.get("acted"))

    @property
    def shown(self) -> dict[str, str]:
        """The rows that can take a reply, by the labels under which the last command showed them."""
        return dict(self._facts.get("shown") or {})

    @shown.setter
    def shown(self, shown: dict[str, str]) -> None:
        self._note("shown", shown)
        self.commit()

    def latest(self, row: str) -> tuple[str, str] | None:
        """The key and setup under which a row was last tried. `row` stands for its own cells alone."""
        found = self._has_past and self._read("SELECT key, setup FROM latest WHERE row = ?", row)
        return (found[0][0], found[0][1]) if found else None

    def note_latest(self, row: str, key: str, setup: str) -> None:
        self._latest.append((row, key, setup))

    def keys_for(self, digests: Sequence[str]) -> list[str]:
        """Equal rows are separate samples. Keys do not depend on position, so rows can be added or reordered."""
        asking = f"SELECT input, times FROM seen WHERE input IN ({','.join('?' * len(digests))})"
        times, keys = dict(self._database.execute(asking, digests)), []
        for one in digests:
            times[one] = times.get(one, 0) + 1
            keys.append(f"{one}-{times[one]}")
        self._database.executemany("REPLACE INTO seen VALUES (?, ?)", times.items())
        return keys

    def entries(self, key: str) -> dict[str, Entry]:
        """By the documents and seats that made each, so that undoing a change costs nothing."""
        if not self._has_past:
            return {}
        stored = {
            setup: decoded(entry) for setup, entry in self._read("SELECT setup, entry FROM rows WHERE key = ?", key)
        }
        return {setup: Entry(take, Spending(*counted), record) for setup, (take, counted, record) in stored.items()}

    def put(self, key: str, setup: str, entry: Entry) -> None:
        if acted := entry.record and entry.record.get("acted"):
            self._note("acted", True)
        self._entries[key, setup] = entry
        if acted or time.monotonic() > self._committed + _SECONDS_UNCOMMITTED:
            self.commit()

    def hold(self, position: int, line: RowLine) -> None:
        """Keep a line that finished ahead of an earlier one."""
        if len(self._held) < _LINES_IN_MEMORY:
            self._held[position] = line
        else:
            self._database.execute("INSERT INTO waiting VALUES (?, ?)", [position, encoded(line)])
            self._held_on_disk += 1

    def release(self, position: int) -> RowLine | None:
        if position in self._held or not self._held_on_disk:
            return self._held.pop(position, None)
        found = self._database.execute("DELETE FROM waiting WHERE position = ? RETURNING line", [position]).fetchone()
        self._held_on_disk -= bool(found)
        line: RowLine | None = decoded(found[0]) if found else None
        return line

    def reset(self) -> None:
        for table in ("facts", "rows", "latest"):
            self._database.execute(f"DELETE FROM {table}")
        self._facts, self._changed = {"id": new_run_id()}, {"id"}
        self.commit()
        shutil.rmtree(self.folder / "rows", ignore_errors=True)

    def _write(self) -> None:
        rows = [(*place, encoded(entry).decode()) for place, entry in self._entries.items()]
        self._database.executemany("REPLACE INTO rows VALUES (?, ?, ?)", rows)
        self._database.executemany("REPLACE INTO latest VALUES (?, ?, ?)", self._latest)
        self._entries, self._latest = {}, []

    def _read(self, query: str, key: str) -> list[tuple[str, str]]:
        if self._entries or self._latest:
            self._write()
        return self._database.execute(query, [key]).fetchall()

    def _note(self, name: str, value: Json) -> None:
        self._facts[name] = value
        self._changed.add(name)


@contextmanager
def open_ledger(folder: Path) -> Iterator[Ledger]:
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        private_folder(folder)
        guard = os.open(folder, os.O_RDONLY)
    except OSError as fault:
        raise unwritable(folder, fault) from None
    try:
        if not lock(guard):
            raise error(Kind.JOURNAL, f"another process is working in {folder}", None, "wait for it, or stop it")
        with closing(sqlite3.connect(folder / "ledger.sqlite")) as database:
            if database.execute("PRAGMA user_version").fetchone()[0] > _FORMAT:
                raise error(Kind.JOURNAL, f"{folder} was written by a newer troth", None, "upgrade troth")
            database.executescript(
                f"PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA user_version = {_FORMAT}; {_TABLES}"
            )
            ledger = Ledger(folder, database)
            if ledger.id is None:
                ledger.reset()
            try:
                yield ledger
            finally:
                ledger.commit()
    except sqlite3.Error as fault:
        help = "free some space and repeat the command; if the folder is damaged, remove it to start again"
        raise error(Kind.JOURNAL_WRITE, f"cannot use {folder}: {fault}", None, help) from None
    finally:
        os.close(guard)


def setup_of(prepared: Prepared) -> str:
    """Stands for all but the input that the outcome depends on."""
    job = prepared.job
    specs = prepared.project.seats if job.remote else prepared.replies.seats
    seats = {name: spec.fingerprint for name, spec in specs.items()}
    documents, questions = sorted(map(identity, prepared.sources)), [code.text for code in job.questions]
    questions += filter(None, [job.definitions, *(code.text for code in job.statements)])
    return digest(canonical([prepared.plan.target.name, documents, seats, job.script, questions]))


def identity(source: Source) -> str:
    """Upgrading troth does not change that of a built-in document, so finished rows stay finished."""
    if not in_library(source.path):
        return source.digest
    return _first_digests().get(os.path.basename(source.path), source.path)


@cache
def _first_digests() -> dict[str, str]:
    digests: dict[str, str] = json.loads(Path(__file__).with_name("first-release.json").read_bytes())
    return digests
