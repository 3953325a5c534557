"""What a batch knows of its rows, kept on disk so that memory stays flat and the same command can go on.

It is an index of the rows' journals, which are the record. So it may be committed late, and catches up after a kill.
"""

import json
import os
import shutil
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import msgspec
from msgspec import Struct

from ..documents.files import unwritable
from ..ir.diagnostics import Kind
from ..ir.encoding import decoded, encoded
from ..ir.errors import error
from ..ir.outcomes import Spending
from ..ir.values import Json
from ..journal.files import lock, new_run_id, private_folder, release
from ..runtime.replies.reused import Bought
from .records import RowLine, RowRecord

_FORMAT = 2
_SECONDS_UNCOMMITTED = 0.5
_LINES_IN_MEMORY, _ROWS_AHEAD = 64, 32
# `known` is identity.py's. `position` is a row's place in the latest command, and `written` that in the output.
_TABLES = """
    CREATE TABLE IF NOT EXISTS facts (name TEXT PRIMARY KEY, value TEXT);
    CREATE TABLE IF NOT EXISTS known (id INTEGER PRIMARY KEY, columns, input, cells, position INTEGER, written);
    CREATE INDEX IF NOT EXISTS in_order ON known (position);
    CREATE TABLE IF NOT EXISTS states (id INTEGER PRIMARY KEY, acted, open, state, bought);
    PRAGMA temp.journal_mode = OFF;
    CREATE TEMP TABLE waiting (position INTEGER PRIMARY KEY, line TEXT);
"""


class State(Struct, frozen=True, array_like=True):
    """Where a row stands. Each `take` at it has a `journal`, and ran the `version` of its input and setup.

    It has no `record` while it is in progress. `counted` is what the batch has charged for this take.
    """

    acted: bool = False
    take: int = 0
    journal: str | None = None
    # The journal of the take before.
    before: str | None = None
    version: str = ""
    round: int = 0
    # Whether the take is on Temporal. Format 1 did not say.
    remote: bool | None = None
    counted: Spending = Spending()
    record: RowRecord | None = None
    # By seat, the code of the functions and commands that it ran on.
    code: dict[str, str] = {}
    # An earlier release began the take, on documents that may now be refused.
    lenient: bool = False
    # By version, the `ok` outcomes of format 1, which has no replies to reuse.
    outcomes: dict[str, RowRecord] = {}

    @property
    def is_open(self) -> bool:
        """Whether the take can go on."""
        return self.journal is not None and (self.record is None or bool(self.record.get("resumable")))


class Facts(Struct):
    """Those of the whole batch."""

    id: str = ""
    # Whether every row was `ok`; None if no command has got as far as running any.
    complete: bool | None = None
    # By every command so far.
    spending: Spending = Spending()
    # The rows that can take a reply, by the labels under which the last command showed them.
    shown: dict[str, int] = {}
    # A command did not come to its end, so there may be journals that no state leads to.
    interrupted: bool = False
    # An eval begins a new round once it has `finished`.
    round: int = 0
    finished: bool = False
    # The digests that the output may have, if nobody has edited it, and the column that names its rows.
    outputs: list[str] = []
    key: str | None = None
    # The name of what a batch runs.
    subject: str | None = None


class Ledger:
    def __init__(self, folder: Path, database: sqlite3.Connection) -> None:
        self.folder = folder
        self.database = database
        stored = {name: json.loads(value) for name, value in database.execute("SELECT name, value FROM facts")}
        self.facts = msgspec.convert({name: one for name, one in stored.items() if one is not None}, Facts)
        self.facts.id = self.facts.id or new_run_id()
        self._committed = time.monotonic()
        # SQLite does many rows in one statement for much less than one in each.
        self._unwritten: dict[int, tuple[State, Sequence[Bought]]] = {}
        self._ahead: dict[int, list[Json]] = {}
        self._held: dict[int, RowLine] = {}
        self._held_on_disk = 0

    @property
    def journals(self) -> Path:
        return self.folder / "rows"

    @property
    def acted(self) -> bool:
        return bool(self._ask("SELECT 1 FROM states WHERE acted LIMIT 1"))

    def commit(self, *, to_disk: bool = False) -> None:
        self._write()
        facts = [(name, json.dumps(value)) for name, value in msgspec.to_builtins(self.facts).items()]
        self.database.executemany("REPLACE INTO facts VALUES (?, ?)", facts)
        self.database.commit()
        if to_disk:
            self.database.execute("PRAGMA main.wal_checkpoint")
        self._committed = time.monotonic()

    def at(self, position: int) -> tuple[int, State]:
        """The id and state of a row of this command, before its turn."""
        if position not in self._ahead:
            asking = "SELECT position, id, acted, state FROM known LEFT JOIN states USING (id) WHERE position >= ?"
            found = self.database.execute(f"{asking} ORDER BY position LIMIT {_ROWS_AHEAD}", [position])
            self._ahead = {at: rest for at, *rest in found}
        id, *stored = self._ahead.pop(position)
        return id, _state(*stored)

    def state(self, id: int) -> State:
        found = self._ask("SELECT acted, state FROM states WHERE id = ?", id)
        return _state(*found[0]) if found else State()

    def open_rows(self) -> list[int]:
        return [id for (id,) in self._ask("SELECT id FROM states WHERE open")]

    def is_listed(self, id: int) -> bool:
        """Whether the row was among the latest command's."""
        return bool(self._ask("SELECT 1 FROM known WHERE id = ? AND position NOT NULL", id))

    def replies_of(self, id: int) -> list[Bought]:
        """All that a row may reuse: those of its latest take first."""
        if id in self._unwritten:
            return list(self._unwritten[id][1])
        (stored,) = self.database.execute("SELECT bought FROM states WHERE id = ?", [id]).fetchone() or (None,)
        return restore_replies(decoded(stored)) if stored else []

    def put(self, id: int, state: State, bought: Sequence[Bought]) -> None:
        self._unwritten[id] = state, bought
        if time.monotonic() > self._committed + _SECONDS_UNCOMMITTED:
            self.commit()

    def journals_of(self, row: str) -> list[Path]:
        """Its latest first. A row goes by its number in the output, or by its key."""
        column = "written" if self._ask("SELECT 1 FROM known WHERE written LIMIT 1") else "position"
        if row.isdecimal() and len(row) < 10:
            ids = [id for (id,) in self._ask(f"SELECT id FROM known WHERE {column} = ? AND cells NOT NULL", int(row))]
        else:
            named = self._ask(f"SELECT id, cells FROM known WHERE {column} AND cells NOT NULL")
            ids = [id for id, cells in named if decoded(cells).get(self.facts.key, "").strip() == row]
        if not ids:
            return []
        state, prefix = self.state(ids[0]), f"{self.facts.id}-{ids[0]}-"
        uncommitted = self.journals.glob(f"{prefix}{state.take + 1}-*.jsonl") if self.facts.interrupted else ()
        return [*uncommitted, *(self.journals / f"{name}.jsonl" for name in (state.journal, state.before) if name)]

    def note_written(self) -> None:
        self.database.execute("UPDATE known SET written = position WHERE written IS NOT position")

    def hold(self, position: int, line: RowLine) -> None:
        """Keep a line that finished ahead of an earlier one."""
        if len(self._held) < _LINES_IN_MEMORY:
            self._held[position] = line
        else:
            self.database.execute("INSERT INTO waiting VALUES (?, ?)", [position, encoded(line)])
            self._held_on_disk += 1

    def release(self, position: int) -> RowLine | None:
        if position in self._held or not self._held_on_disk:
            return self._held.pop(position, None)
        found = self.database.execute("DELETE FROM waiting WHERE position = ? RETURNING line", [position]).fetchone()
        self._held_on_disk -= bool(found)
        line: RowLine | None = decoded(found[0]) if found else None
        return line

    def next_round(self) -> None:
        self.database.execute("UPDATE states SET acted = 0, open = 0")
        self.facts = Facts(id=self.facts.id, round=self.facts.round + 1)

    def reset(self) -> None:
        for table in ("known", "states"):
            self.database.execute(f"DELETE FROM {table}")
        self.facts = Facts(id=new_run_id(), complete=self.facts.complete, outputs=self.facts.outputs)
        self.commit()

    def remove_journals(self) -> None:
        shutil.rmtree(self.journals, ignore_errors=True)

    def _write(self) -> None:
        rows = (
            (id, state.acted, state.is_open, encoded(state), encoded(bought) if bought else None)
            for id, (state, bought) in self._unwritten.items()
        )
        self.database.executemany("REPLACE INTO states VALUES (?, ?, ?, ?, ?)", rows)
        self._unwritten = {}

    def _ask(self, query: str, *values: object) -> list[tuple[Json, ...]]:
        self._write()
        return self.database.execute(query, values).fetchall()


def _state(acted: int | None, stored: bytes | None) -> State:
    if stored is None:
        return State()
    _, take, journal, before, version, round_, remote, counted, *rest = decoded(stored)
    return State(bool(acted), take, journal, before, version, round_, remote, Spending(*counted), *rest)


def restore_replies(stored: Json) -> list[Bought]:
    return msgspec.convert(stored, list[Bought])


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
        with _in_words(folder), closing(sqlite3.connect(folder / "ledger.sqlite")) as database:
            ledger = _upgraded(folder, database)
            try:
                yield ledger
            finally:
                ledger.commit()
    finally:
        release(guard)


@contextmanager
def copy_of_ledger(folder: Path) -> Iterator[Ledger]:
    """One that may be changed, while nothing on disk is."""
    with _in_words(folder), closing(sqlite3.connect("")) as database:
        if (folder / "ledger.sqlite").exists():
            with closing(sqlite3.connect(folder / "ledger.sqlite")) as stored:
                stored.backup(database)
        yield _upgraded(folder, database)


def _upgraded(folder: Path, database: sqlite3.Connection) -> Ledger:
    if (format_ := database.execute("PRAGMA user_version").fetchone()[0]) > _FORMAT:
        raise error(Kind.JOURNAL, f"{folder} was written by a newer troth", None, "upgrade troth")
    database.executescript(f"PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; {_TABLES}")
    if format_ == 1:
        from .format_1 import upgrade

        upgrade(database)
    database.execute(f"PRAGMA user_version = {_FORMAT}")
    database.commit()
    return Ledger(folder, database)


@contextmanager
def _in_words(folder: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as fault:
        help = "free some space and repeat the command; if the folder is damaged, restore it from a copy"
        raise error(Kind.JOURNAL_WRITE, f"cannot use {folder}: {fault}", None, help) from None
