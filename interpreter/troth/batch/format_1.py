"""Upgrading a ledger of format 1, in which a row had an entry for each input and setup, and no cells."""

import json
import sqlite3
from collections import defaultdict

from ..ir.encoding import decoded, encoded
from ..ir.values import Json
from .records import version_of


def upgrade(database: sqlite3.Connection) -> None:
    """Within one transaction, which is left open."""
    database.execute("CREATE TABLE IF NOT EXISTS latest (row, key, setup)")
    database.execute("BEGIN")
    facts = {name: json.loads(value) for name, value in database.execute("SELECT name, value FROM facts")}
    # For each entry, the digests that led to it: that of its row's inputs, and then that of all its columns.
    names = defaultdict[tuple[str, str], list[str]](list)
    for name, key, setup in database.execute("SELECT row, key, setup FROM latest ORDER BY rowid"):
        names[key, setup].append(name)
    ids: dict[str, int] = {}
    for id, (key,) in enumerate(database.execute("SELECT DISTINCT key FROM rows ORDER BY rowid").fetchall(), 1):
        stored = database.execute("SELECT setup, entry FROM rows WHERE key = ? ORDER BY rowid", [key])
        entries = {setup: decoded(entry) for setup, entry in stored}
        latest = max(reversed(entries), key=lambda setup: (_has_acted(entries[setup][2]), len(names[key, setup])))
        take, counted, record = entries[latest]
        known_as = names[key, latest][-2:] or [key]
        own, columns = known_as[0], known_as[-1]
        ids |= dict.fromkeys(names[key, latest], id)
        digests = (name.partition("-")[0] for name in (columns, own))
        database.execute(
            "INSERT INTO known VALUES (?, ?, ?, NULL, ?, NULL)", [id, *digests, int(columns.partition("-")[2])]
        )
        outcomes = {
            version_of(key, setup): done
            for setup, (_, _, done) in entries.items()
            if done and done["status"] == "ok" and not _has_acted(done)
        }
        journal, acted = f"{facts.get('id')}-{key}-{latest[:8]}-{take}", _has_acted(record)
        state = [acted, take, journal, None, version_of(key, latest), 0, None, counted, record, {}, False, outcomes]
        is_open = record is None or bool(record.get("resumable"))
        database.execute("INSERT INTO states VALUES (?, ?, ?, ?, NULL)", [id, acted, is_open, encoded(state)])
    shown = {label: ids[name] for label, name in (facts.get("shown") or {}).items() if name in ids}
    database.execute("REPLACE INTO facts VALUES ('shown', ?)", [json.dumps(shown)])
    for table in ("rows", "latest"):
        database.execute(f"DROP TABLE {table}")


def _has_acted(record: Json) -> bool:
    return bool(record and record.get("acted"))
