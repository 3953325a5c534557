"""Telling which of today's rows is which of those that the ledger knows.

A row with no effect is known by its input. One that has had an effect is known by its key, or else by all its columns.
"""

import re
import sqlite3
from collections.abc import Callable, Iterable, Iterator

from ..documents.tables import folded
from ..ir.diagnostics import Kind
from ..ir.encoding import decoded, encoded
from ..ir.errors import error
from ..ir.values import canonical, digest
from ..ir.wording import counted, excerpt
from .rows import Row

_LONGEST_CELL = 120
_NAMED = 5
_DATE = re.compile(r"(\d{1,4})[-/.](\d\d?)[-/.](\d{1,4})(?: 00:00:00)?")
_FRACTION = re.compile(r"(-?\d+)(?:\.0+|(\.\d*?[1-9])0+)")

# A row was `keyless` before its key's column was added. Format 1 knew it by its `whole` input.
_TABLES = """
    CREATE TEMP TABLE given (
        position INTEGER PRIMARY KEY, number, columns, input, cells, inputs, keyless, whole, id INTEGER
    );
    CREATE INDEX temp.taken ON given (id) WHERE id NOT NULL;
    CREATE TEMP VIEW old AS SELECT known.*, coalesce(acted, 0) AS acted FROM known LEFT JOIN states USING (id);
    CREATE TEMP VIEW unmatched AS SELECT * FROM old WHERE NOT EXISTS (SELECT 1 FROM given WHERE given.id = old.id);
"""
# The nth of equal rows is paired with the nth. Of those that were absent, one with an effect comes first.
_PAIR = """
    WITH today AS MATERIALIZED (
        SELECT position, {ours} AS name, row_number() OVER (PARTITION BY {ours} ORDER BY position) AS nth
        FROM given WHERE id IS NULL
    ), earlier AS MATERIALIZED (
        SELECT id, {theirs} AS name, row_number() OVER (
            PARTITION BY {theirs} ORDER BY position IS NULL, position, acted DESC, id
        ) AS nth
        FROM unmatched WHERE {only}
    )
    UPDATE given SET id = earlier.id FROM today JOIN earlier USING (name, nth) WHERE given.position = today.position
"""


def identify(
    database: sqlite3.Connection, rows: Iterable[Row], key: str | None, whole: Callable[[Row], str]
) -> dict[int, str]:
    """Give each row its place in the ledger. Returns, by position, why some may not run as they now are.

    Raises, having changed nothing, if a row might be taken for another. `whole` digests all of a row's input.
    """
    key = key and folded(key)
    database.executescript(_TABLES)
    has_format_1 = database.execute("SELECT 1 FROM known WHERE cells IS NULL").fetchone()
    described = (
        _described(at, row, key, whole if has_format_1 else None) for at, row in enumerate(rows, 1) if not row.fault
    )
    database.executemany("INSERT INTO given VALUES (?, ?, ?, ?, ?, ?, ?, ?, NULL)", described)
    edits: dict[int, str] = {}
    if database.execute("SELECT 1 FROM known").fetchone():
        _match(database, key)
        edits = dict(_edits(database, key))
    _remember(database, edits)
    return edits


def _described(position: int, row: Row, key: str | None, whole: Callable[[Row], str] | None) -> tuple[object, ...]:
    cells = row.cells
    short = {
        name: text if len(text) <= _LONGEST_CELL else f"{excerpt(text, _LONGEST_CELL)} {digest(text)}"
        for name, text in cells.items()
    }
    return (
        position,
        row.number,
        digest(canonical(["cells", cells])),
        digest(canonical(["own", row.own])),
        encoded(short),
        key and encoded(list(map(folded, row.own))),
        key and digest(canonical(["cells", {name: text for name, text in cells.items() if name != key}])),
        whole and whole(row),
    )


def _match(database: sqlite3.Connection, key: str | None) -> None:
    def pair(ours: str, theirs: str | None = None, only: str = "TRUE") -> None:
        if database.execute("SELECT 1 FROM given WHERE id IS NULL").fetchone():
            database.execute(_PAIR.format(ours=ours, theirs=theirs or ours, only=only))

    def key_in(cells: bytes | None) -> str | None:
        return decoded(cells or "{}").get(key, "").strip() or None

    database.create_function("key_in", 1, key_in, deterministic=True)
    database.create_function("as_resaved", 1, _as_resaved, deterministic=True)
    if key:
        for name in ("columns", "key_in(cells)", "as_resaved(key_in(cells))"):
            pair(name, only="acted")
    pair("columns")
    if key:
        pair("keyless", "columns")
    _refuse_doubt_among_equals(database)
    _refuse_replaced_rows(database, key)
    if key:
        pair("key_in(cells)", only="NOT acted")
    pair("input", only="NOT acted AND key_in(cells) IS NULL" if key else "NOT acted")
    pair("whole", "input", only="NOT acted")


def _as_resaved(key: str | None) -> str | None:
    """The same for all that a spreadsheet or a tidy hand may make of a key."""
    if key and (date := _DATE.fullmatch(key)):
        return str(sorted(int(part) % 100 for part in date.groups()))
    plain = re.sub(r"\W", "", _plain(key or "", is_key=False).casefold()).lstrip("0")
    return key and (plain[:14].ljust(len(plain), "0") if plain.isdecimal() and len(plain) > 15 else plain)


def _refuse_doubt_among_equals(database: sqlite3.Connection) -> None:
    """One of several equal rows is gone, and only some of them had an effect."""
    found = database.execute("""
        WITH gone AS MATERIALIZED (SELECT DISTINCT columns, acted FROM unmatched WHERE position NOT NULL)
        SELECT number, given.cells FROM given JOIN old USING (id)
        JOIN gone ON gone.columns = old.columns AND gone.acted != old.acted
    """).fetchone()
    if found:
        message = f"row {found[0]} was one of several equal rows, only some of which had an effect, and one is now gone"
        help = "put it back, since troth cannot tell which is left; --key and a column of ids would tell them apart"
        raise error(Kind.UNKNOWN_EFFECT, message, None, help, f"row {found[0]}: {_shown(found[1])}")


def _refuse_replaced_rows(database: sqlite3.Connection, key: str | None) -> None:
    """A row is new unless it stood beside those that are gone, which it then cannot be an edit of."""
    gone = database.execute("SELECT cells FROM unmatched WHERE acted AND key_in(cells) IS NULL").fetchall()
    asking = """
        SELECT DISTINCT number, given.cells FROM given LEFT JOIN old USING (id)
        WHERE id IS NULL OR (old.position IS NULL AND NOT acted) ORDER BY number
    """
    if not (new := gone and database.execute(asking).fetchall()):
        return
    vanished = f"{counted(len(gone), 'row')} that had an effect {'is' if len(gone) == 1 else 'are'} gone"
    message = f"{vanished}, and {len(new):,} {'is' if len(new) == 1 else 'are'} new: an edited row would act twice"
    help = "name each row with --key COLUMN, on a column that no edit has touched; or put the rows back as they were"
    if key:
        help = (
            f"troth knows no `{key}` for the rows that are gone: put them back as they were, for one command with "
            "--key; or, if the new rows are surely others, run those alone as another batch"
        )
    notes = [f"gone: {_shown(cells)}" for (cells,) in gone[:_NAMED]]
    notes += (f"new, row {number}: {_shown(cells)}" for number, cells in new[:_NAMED])
    raise error(Kind.UNKNOWN_EFFECT, message, None, help, *notes)


def _shown(cells: bytes | None) -> str:
    if cells is None:
        return "a row that an earlier release ran"
    return excerpt(", ".join(f"{name} `{excerpt(text, 60)}`" for name, text in decoded(cells).items()), 300)


def _edits(database: sqlite3.Connection, key: str | None) -> Iterator[tuple[int, str]]:
    """To fill a carried cell that was empty is no edit, and nor is to respell a number."""
    keys_by_rest: dict[str, str | None] = {}
    for position, before, today, inputs in database.execute("""
        SELECT given.position, old.cells, given.cells, inputs FROM given JOIN old USING (id)
        WHERE acted AND old.columns NOT IN (given.columns, keyless)
    """):
        was, now = decoded(before), decoded(today)
        changes = [
            f"`{name}` was {_quoted(was.get(name))}, and is {_quoted(now.get(name))}"
            for name in dict.fromkeys([*was, *decoded(inputs)])
            if _plain(was.get(name, ""), name == key) != _plain(now.get(name, ""), name == key)
        ]
        if changes:
            keys_by_rest[_without(was, key)] = was.get(key)
            yield position, f"this row has had an effect, and was edited since: {'; '.join(changes)}"
    # Such as rows that are known by their line's number, once a line is put in above them.
    asking = "SELECT given.position, given.cells FROM given LEFT JOIN old USING (id) WHERE NOT coalesce(acted, 0)"
    for position, cells in database.execute(asking) if keys_by_rest else ():
        if other := keys_by_rest.get(_without(decoded(cells), key)):
            yield position, f"this row is what `{other}` was when it had an effect, so the keys may have shifted"


def _without(cells: dict[str, str], key: str | None) -> str:
    return canonical({name: text for name, text in cells.items() if name != key})


def _plain(text: str, is_key: bool) -> str:
    number = not is_key and _FRACTION.fullmatch(text.strip())
    return number[1] + (number[2] or "") if number else {"TRUE": "true", "FALSE": "false"}.get(text, text.strip())


def _quoted(text: str | None) -> str:
    return f"`{excerpt(text, 60)}`" if text else "empty"


def _remember(database: sqlite3.Connection, edits: Iterable[int]) -> None:
    """A row that has had an effect is remembered as it was then. One that is gone is forgotten if it never ran."""
    database.executemany(
        "UPDATE given SET cells = NULL WHERE position = ? AND id NOT NULL", ([position] for position in edits)
    )
    for statement in (
        "UPDATE known SET position = NULL WHERE position NOT NULL AND id IN (SELECT id FROM unmatched)",
        """UPDATE known SET columns = given.columns, input = given.input, cells = given.cells FROM given
        WHERE given.id = known.id AND given.cells NOT NULL AND known.cells IS NOT given.cells""",
        "UPDATE known SET input = given.input FROM given WHERE given.id = known.id AND given.input != known.input",
        """UPDATE known SET position = given.position FROM given
        WHERE given.id = known.id AND known.position IS NOT given.position""",
        "INSERT INTO known SELECT NULL, columns, input, cells, position, NULL FROM given WHERE id IS NULL",
        "DELETE FROM known WHERE position IS NULL AND id NOT IN (SELECT id FROM states)",
        "DELETE FROM given",
    ):
        database.execute(statement)
