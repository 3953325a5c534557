"""Journals on disk: private, append-only, and written by one process at a time."""

import asyncio
import fcntl
import os
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import lru_cache, partial
from itertools import chain
from pathlib import Path
from typing import Literal, Protocol

from ..ir.diagnostics import Kind
from ..ir.errors import TrothError, error, shortage
from ..ir.outcomes import Spending
from ..ir.values import digest
from ..ir.wording import suggest
from .events import Event
from .history import History
from .lines import Codec, records_nothing


class Store(Protocol):
    """Where a journal's bytes go."""

    @property
    def append(self) -> Callable[[bytes], None]:
        """It may only buffer them."""

    async def flush(self, *, to_disk: bool = False) -> None:
        """Return once everything appended would survive the death of this process; or, `to_disk`, of the machine."""


class Journal:
    """Without a store, the history is kept in memory alone. Other runs have spent what is `beside` of its limits."""

    def __init__(
        self,
        store: Store | None = None,
        history: History | None = None,
        codec: Codec | None = None,
        path: str | None = None,
    ) -> None:
        self.path = path
        self.beside = Spending()
        self.history = history or History()
        self.listeners: list[Callable[[Event, float], None]] = []
        self.is_stored = store is not None
        self._store = store
        self._codec = codec or Codec()
        self._origin = time.monotonic() - self.history.clock

    def record(self, event: Event) -> None:
        """Call this before the event takes effect, and `flush` before anything outside the process depends on it."""
        now = time.monotonic() - self._origin
        if not self.history.add(event, now):
            return
        if self._store:
            self._store.append(self._codec.encode(event, now, self.history.texts))
        for listener in self.listeners:
            listener(event, now)

    def announce(self, event: Event) -> None:
        """Tell the listeners of what is not kept."""
        for listener in self.listeners:
            listener(event, time.monotonic() - self._origin)

    async def flush(self, *, for_effect: bool = False) -> None:
        if self._store:
            await self._store.flush(to_disk=for_effect)


@lru_cache(maxsize=4)
def utc(form: str, seconds: int) -> str:
    return time.strftime(form, time.gmtime(seconds))


def in_iso(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")


def is_past(moment: str | None, by: str | None = None) -> bool:
    """By now, or by that time. Both are as `in_iso` writes them."""
    return moment is not None and moment < (by or in_iso(time.time()))


def new_run_id(random_bytes: int = 3) -> str:
    return f"{utc('%Y%m%d-%H%M%S', int(time.time()))}-{os.urandom(random_bytes).hex()}"


def private_folder(path: Path) -> None:
    """A folder that only its owner can read, and that git ignores."""
    path.mkdir(mode=0o700, exist_ok=True)
    if not (ignore := path / ".gitignore").exists():
        ignore.write_text("*\n")


def runs_folder(root: Path) -> Path:
    return root / ".troth" / "runs"


def waiting_folder(root: Path) -> Path:
    return root / ".troth" / "waiting"


def state_folder(journal: str | Path) -> Path | None:
    """That of the batch or the eval whose row the journal is, if it is one's."""
    folder = Path(os.path.abspath(journal)).parent
    return folder.parent if folder.name == "rows" and (folder.parent / "ledger.sqlite").exists() else None


def note_waiting(root: Path, journal: str) -> None:
    """Leave a link to it, or to its batch's state, so that the inbox finds it wherever it is."""
    place, folder = (state_folder(journal) or Path(journal)).resolve(), waiting_folder(root)
    with suppress(OSError):
        private_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        (folder / digest(str(place))).symlink_to(os.path.relpath(place, folder.resolve()))


def lock(descriptor: int) -> bool:
    """The lock goes with the process, however it ends. One who only looks is waited for, up to a second or so."""
    for _ in range(1000):
        if _take(descriptor, fcntl.LOCK_EX):
            _locked.add(descriptor)
            return True
        if _has_writer(descriptor):
            break
        time.sleep(0.001)
    return False


def _has_writer(descriptor: int) -> bool:
    """A look takes a shared lock, so that it is never mistaken for a writer."""
    if is_free := _take(descriptor, fcntl.LOCK_SH):
        fcntl.flock(descriptor, fcntl.LOCK_UN)
    return not is_free


def _take(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def release(descriptor: int) -> None:
    """Close it. A child that was forked just as it was opened may have it too, so closing alone may not unlock it."""
    _locked.discard(descriptor)
    with suppress(OSError):
        fcntl.flock(descriptor, fcntl.LOCK_UN)
    os.close(descriptor)


def _disown() -> None:
    """The child of a fork must neither hold its parent's locks, nor write to its journals."""
    while _locked:
        with open(os.devnull, "r+b") as nothing:
            os.dup2(nothing.fileno(), _locked.pop(), inheritable=False)


_locked: set[int] = set()
os.register_at_fork(after_in_child=_disown)


class _File:
    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self._buffer = bytearray()
        self.append: Callable[[bytes], None] = self._buffer.extend
        self._fault: TrothError | None = None

    async def flush(self, *, to_disk: bool = False) -> None:
        self.write()
        if to_disk:
            with suppress(OSError):  # Not every kind of file can be asked.
                await asyncio.to_thread(os.fsync, self.descriptor)

    def write(self) -> None:
        """After one failure nothing more is written, since it would follow a torn line."""
        try:
            while self._buffer and not self._fault:
                del self._buffer[: os.write(self.descriptor, self._buffer)]
        except OSError as fault:
            message = f"cannot write the journal: {fault.strerror}"
            self._fault = error(Kind.JOURNAL_WRITE, message, None, "free some space, then resume the run")
        if self._fault:
            raise self._fault


def _open(path: str, *, create: bool) -> int:
    flags = os.O_RDWR | os.O_APPEND | (os.O_CREAT if create else 0)
    try:
        return os.open(path, flags, 0o600)
    except FileNotFoundError:
        if not create:
            raise
    if (folder := Path(path).parent).parts[-2:] == runs_folder(Path()).parts:
        private_folder(folder.parent)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return os.open(path, flags, 0o600)


@contextmanager
def open_journal(
    path: str | Path, holds: Literal["nothing", "a run", "either"], *, durable: bool = True
) -> Iterator[Journal]:
    try:
        file = _File(_open(os.fspath(path), create=holds != "a run"))
    except OSError as fault:
        raise _unopenable(path, fault, "choose another place with --journal") from None
    try:
        if holds == "a run" and not os.fstat(file.descriptor).st_size and not _has_writer(file.descriptor):
            raise records_nothing(str(path))  # Without the lock, which the run that made it may be about to take.
        if not lock(file.descriptor):
            message = f"a run that is still in progress is writing {path}"
            raise error(Kind.JOURNAL, message, None, "wait for it, or stop it")
        if holds != "a run" and not os.fstat(file.descriptor).st_size:
            yield Journal(file, path=os.fspath(path))
        elif holds == "nothing":
            help = f"choose another name, or continue it with `troth resume {path}`"
            raise error(Kind.JOURNAL, f"{path} already exists, and may hold paid replies", None, help)
        else:
            yield _recorded(file, str(path), may_be_torn=holds == "either")
    finally:
        with suppress(TrothError, OSError):  # Every reply has been flushed already.
            file.write()
            if durable:  # Against a power cut. A batch has too many journals to wait for the disk each time.
                os.fsync(file.descriptor)
        release(file.descriptor)


def _recorded(file: _File, name: str, *, may_be_torn: bool) -> Journal:
    codec = Codec()
    with open(file.descriptor, "rb", closefd=False) as lines:
        # One that was killed before its first line was whole has sent nothing.
        is_torn = may_be_torn and not lines.readline().endswith(b"\n")
        lines.seek(0)
        history = None if is_torn else codec.read(lines, name)
    os.ftruncate(file.descriptor, codec.length)
    return Journal(file, history, codec, name)


create_journal = partial(open_journal, holds="nothing")
reopen_journal = partial(open_journal, holds="a run")


def read_journal(path: str | Path, *, may_be_empty: bool = False) -> History:
    """A run that was killed before its first line was whole has sent nothing."""
    try:
        with open(path, "rb") as lines:
            first = lines.readline()
            is_empty = may_be_empty and not first.endswith(b"\n")
            return History() if is_empty else Codec().read(chain([first], lines), str(path))
    except OSError as fault:
        if may_be_empty and isinstance(fault, FileNotFoundError):
            return History()
        raise _unopenable(path, fault, "`troth runs` lists the journals here") from None


def being_written(path: Path) -> bool:
    with open(path, "rb") as file:
        return _has_writer(file.fileno())


def list_journals(root: Path) -> list[Path]:
    """The most recently written first."""
    written = {}
    for path in runs_folder(root).glob("*.jsonl"):
        with suppress(OSError):  # A link that leads nowhere, say.
            if stat.S_ISREG((status := path.stat()).st_mode):
                written[path] = status.st_mtime_ns
    return sorted(written, key=written.__getitem__, reverse=True)


def find_journal(root: Path, run: str) -> Path:
    """`run` is a journal's path, a run's id or either end of one, or `last`."""
    if run != "last" and (os.path.isfile(run) or run.endswith(".jsonl")):
        return Path(run)
    journals = list_journals(root)
    found = journals[:1] if run == "last" else [p for p in journals if p.stem.startswith(run) or p.stem.endswith(run)]
    if len(found) != 1:
        message = f"{len(found)} runs match `{run}`" if found else f"no run `{run}` in {runs_folder(root)}"
        raise error(
            Kind.USAGE,
            message,
            None,
            suggest(run, (p.stem for p in journals), "`troth runs` lists them; give any other journal by its path"),
        )
    return found[0]


def _unopenable(path: str | Path, fault: OSError, help: str) -> TrothError:
    return error(Kind.UNREADABLE, f"cannot open the journal {path}: {fault.strerror}", None, shortage(fault) or help)
