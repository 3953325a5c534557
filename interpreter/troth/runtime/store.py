"""Where caps' sums and claims on effects outlast a run: in SQLite, or in PostgreSQL for several machines.

Each amount is stored with the total of its series so far. So the sum over a window is the difference of two rows, which
an index finds, however many lie between them. Amounts are exact fractions, as text.
"""

import asyncio
import os
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple, Protocol, TypeVar

from ..ir.diagnostics import Diagnostic, Kind
from ..ir.errors import TrothError
from ..ir.values import Json
from ..ir.wording import excerpt, how_to_install
from ..journal.files import private_folder
from .identity import ToolId

T = TypeVar("T")

_WAIT_SECONDS = 20
_TABLES = (
    "troth_series (sum TEXT, seat TEXT, tool TEXT, PRIMARY KEY (sum, seat, tool))",
    "troth_amounts (series TEXT, at BIGINT, call TEXT, amount TEXT, total TEXT,"
    " PRIMARY KEY (series, at), UNIQUE (call, series))",
    "troth_claims (run TEXT, number BIGINT, token TEXT, PRIMARY KEY (run, number))",
)
_TOTAL = "SELECT at, total FROM troth_amounts WHERE series = ? AND at <= ? ORDER BY at DESC LIMIT 1"
_END_OF_TIME = 2**62


class Charge(NamedTuple):
    """One call's part in a `sum`. What the tools in `among` have had within the `seconds` counts against the `limit`.

    With no limit, it has been approved or made already.
    """

    sum: str
    tool: ToolId
    among: Sequence[ToolId]
    amount: Fraction
    limit: Fraction | None
    seconds: int | None

    def counts(self, tool: ToolId) -> bool:
        return any(map(tool.overlaps, self.among))

    def passes_limit(self, before: Fraction) -> bool:
        return self.limit is not None and before + self.amount > self.limit


class _Cursor(Protocol):
    def fetchall(self) -> list[Json]: ...


class _Database(Protocol):
    """A connection that begins no transaction by itself."""

    def execute(self, query: str, *values: object) -> _Cursor: ...

    def begin(self, locks: Sequence[str], *, durable: bool) -> int:
        """A transaction in which nobody else has these sums. Gives the time, in microseconds."""

    def close(self) -> None: ...


class _SQLite:
    def __init__(self, path: Path) -> None:
        import sqlite3

        if path.parent.name == ".troth":
            private_folder(path.parent)
        self._connection = sqlite3.connect(path, _WAIT_SECONDS, isolation_level=None)
        # Those that find it busy do not wait here, and it is then in that mode soon enough.
        with suppress(sqlite3.OperationalError):
            self.execute("PRAGMA journal_mode = WAL")

    def execute(self, query: str, *values: object) -> _Cursor:
        return self._connection.execute(query, values)

    def begin(self, locks: Sequence[str], *, durable: bool) -> int:
        self.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
        self.execute("BEGIN IMMEDIATE")
        return int(time.time() * 1e6)

    def close(self) -> None:
        self._connection.close()


class _PostgreSQL:
    def __init__(self, url: str) -> None:
        import psycopg

        self._connection = psycopg.connect(
            url, autocommit=True, connect_timeout=10, tcp_user_timeout=_WAIT_SECONDS * 1000, prepare_threshold=None
        )

    def execute(self, query: str, *values: object) -> _Cursor:
        return self._connection.execute(query.replace("?", "%s").encode(), values)

    def begin(self, locks: Sequence[str], *, durable: bool) -> int:
        """Each statement sees what was committed before it, so the locks come first. The clock is the server's."""
        self.execute("BEGIN ISOLATION LEVEL READ COMMITTED")
        for setting in ("statement_timeout", "idle_in_transaction_session_timeout"):
            self.execute(f"SET LOCAL {setting} = '{_WAIT_SECONDS}s'")
        for name in sorted(locks):
            self.execute("SELECT pg_advisory_xact_lock(hashtextextended(?, 0))", name)
        return int(self.execute("SELECT extract(epoch FROM clock_timestamp()) * 1000000").fetchall()[0][0])

    def close(self) -> None:
        self._connection.close()


class Store:
    """It connects when it is first used, and works on a thread of its own, in the order in which it is asked.

    With a `url_variable` it is PostgreSQL. It `must_be_shared` on one of several machines.
    """

    def __init__(self, path: Path, url_variable: str | None, *, must_be_shared: bool = False) -> None:
        self._path = Path(os.path.abspath(path))
        self._url_variable = url_variable
        self._must_be_shared = must_be_shared
        self._thread: ThreadPoolExecutor | None = None
        self._database: _Database | None = None

    async def reserve(self, call: str, charges: Sequence[Charge], *, takes: bool) -> tuple[list[Fraction | None], bool]:
        """For each charge that would pass its limit, the sum before it. If none would and it `takes`, all are added.

        Also gives whether that added anything: a call that has been reserved takes nothing more.
        """
        if self._must_be_shared and not self._url_variable:
            raise _unusable("it is on this machine alone, and other workers share the cap", SHARING)
        locks = [one.sum for one in charges]
        return await self._do(locks, True, lambda database, now: _reserve(database, now, call, charges, takes))

    def free(self, call: str, charges: Sequence[Charge]) -> None:
        """It is not waited for. If it fails, the amounts stay reserved."""
        self._submit([one.sum for one in charges], False, lambda database, now: _free(database, call))

    async def claim(self, run: str, number: int, token: str) -> bool:
        """Whether that effect of the run is this token's to have."""

        def claim(database: _Database, now: int) -> bool:
            database.execute("INSERT INTO troth_claims VALUES (?, ?, ?) ON CONFLICT DO NOTHING", run, number, token)
            holders = database.execute("SELECT token FROM troth_claims WHERE run = ? AND number = ?", run, number)
            return holders.fetchall() == [(token,)]

        return await self._do((), False, claim)

    async def aclose(self) -> None:
        if self._thread:
            await asyncio.wrap_future(self._thread.submit(self._disconnect))
            self._thread.shutdown()

    async def _do(self, locks: Sequence[str], durable: bool, work: Callable[[_Database, int], T]) -> T:
        return await asyncio.wrap_future(self._submit(locks, durable, work))

    def _submit(self, locks: Sequence[str], durable: bool, work: Callable[[_Database, int], T]) -> Future[T]:
        def in_transaction() -> T:
            if self._database:  # A connection that has lain idle may have been dropped. All work is safe to repeat.
                with suppress(TrothError), self._connected() as database:
                    return _committed(database, work(database, database.begin(locks, durable=durable)))
            with self._connected() as database:
                return _committed(database, work(database, database.begin(locks, durable=durable)))

        self._thread = self._thread or ThreadPoolExecutor(1)
        return self._thread.submit(in_transaction)

    @contextmanager
    def _connected(self) -> Iterator[_Database]:
        try:
            if self._database is None:
                self._database = _PostgreSQL(self._url()) if self._url_variable else _SQLite(self._path)
                self._database.begin(["troth"], durable=False)
                for table in _TABLES:
                    self._database.execute(f"CREATE TABLE IF NOT EXISTS {table}")
                self._database.execute("COMMIT")
            yield self._database
        except ImportError:
            raise _unusable("PostgreSQL needs the `psycopg` package", how_to_install("postgres")) from None
        except TrothError:
            raise
        except Exception as fault:  # Each driver has its own kinds.
            self._disconnect()
            reason = str(fault).partition("\n")[0]
            if self._url_variable and not reason.startswith(("connection", "permission", "canceling", "server")):
                reason = type(fault).__name__  # It may quote the address, password and all.
            place = f"the server in {self._url_variable}" if self._url_variable else self._path
            raise _unusable(
                f"{place}: {excerpt(reason)}", "mend that, or `store` in troth.yaml; then resume the run"
            ) from None

    def _url(self) -> str:
        if not (url := os.environ.get(self._url_variable or "", "").strip()):
            raise _unusable(f"{self._url_variable} is not set", f"export {self._url_variable}=postgresql://...")
        return url

    def _disconnect(self) -> None:
        database, self._database = self._database, None
        if database:
            database.close()


SHARING = (
    "give troth.yaml `store: {url_env: NAME}`, here and for the workers, with PostgreSQL's address in that variable"
)


def _unusable(reason: str, help: str) -> TrothError:
    message = f"the call was not sent, since the store cannot be used: {reason}"
    return TrothError(Diagnostic(Kind.NOT_GUARDED, message, None, help, plain=True))


def _committed(database: _Database, outcome: T) -> T:
    database.execute("COMMIT")
    return outcome


def _series(sum: str, tool: ToolId) -> str:
    return f"{sum} {tool.code} {tool.name}"


def _total(database: _Database, series: str, until: int = _END_OF_TIME) -> tuple[int, Fraction]:
    """Of a series, as of its last amount up to a time; with the time of that."""
    found = database.execute(_TOTAL, series, until).fetchall()
    return (found[0][0], Fraction(found[0][1])) if found else (0, Fraction())


def _reserve(
    database: _Database, now: int, call: str, charges: Sequence[Charge], takes: bool
) -> tuple[list[Fraction | None], bool]:
    reserved = dict(database.execute("SELECT series, amount FROM troth_amounts WHERE call = ?", call).fetchall())
    passed: list[Fraction | None] = []
    for charge in charges:
        assert charge.seconds
        tools = map(
            ToolId._make, database.execute("SELECT seat, tool FROM troth_series WHERE sum = ?", charge.sum).fetchall()
        )
        counted = [_series(charge.sum, tool) for tool in tools if charge.counts(tool)]
        since = now - charge.seconds * 1_000_000
        before = sum((_total(database, one)[1] - _total(database, one, since)[1] for one in counted), Fraction())
        if own := reserved.get(_series(charge.sum, charge.tool)):  # Its limit may have been lowered since.
            before = max(before - Fraction(own), Fraction())
        passed.append(before if charge.passes_limit(before) else None)
    new = {series: one for one in charges if (series := _series(one.sum, one.tool)) not in reserved}
    if not takes or any(before is not None for before in passed):
        return passed, False
    for series, charge in new.items():
        last, total = _total(database, series)
        database.execute("INSERT INTO troth_series VALUES (?, ?, ?) ON CONFLICT DO NOTHING", charge.sum, *charge.tool)
        row = series, max(now, last + 1), call, str(charge.amount), str(total + charge.amount)
        database.execute("INSERT INTO troth_amounts VALUES (?, ?, ?, ?, ?)", *row)
    return passed, bool(new)


def _free(database: _Database, call: str) -> None:
    """The totals that follow it are few, since it was reserved a moment ago."""
    for series, at, amount in database.execute(
        "SELECT series, at, amount FROM troth_amounts WHERE call = ?", call
    ).fetchall():
        later = database.execute("SELECT at, total FROM troth_amounts WHERE series = ? AND at > ?", series, at)
        for when, total in later.fetchall():
            changed = str(Fraction(total) - Fraction(amount)), series, when
            database.execute("UPDATE troth_amounts SET total = ? WHERE series = ? AND at = ?", *changed)
    database.execute("DELETE FROM troth_amounts WHERE call = ?", call)
