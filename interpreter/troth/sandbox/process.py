"""Starting worker processes, and keeping an idle one for the next run."""

import atexit
import os
import socket
import subprocess
import sys
from contextlib import suppress
from weakref import WeakSet

_INHERITED = ("PATH", "HOME", "PYTHONHOME", "PYTHONUSERBASE", "LD_LIBRARY_PATH")
_LOW_PRIORITY = 10


def import_path() -> str:
    """Where this process finds troth and what that needs, less the working directory, which may be a stranger's."""
    home = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
    folders = [folder for folder in map(os.path.abspath, sys.path) if folder == home or folder != os.getcwd()]
    return os.pathsep.join(folders if home in folders else [home, *folders])


class Process:
    def __init__(self) -> None:
        self._position = open(__file__, "rb", buffering=0)  # noqa: SIM115
        self.socket, theirs = socket.socketpair()
        with theirs:
            self._child = subprocess.Popen(
                [sys.executable, "-P", "-S", "-m", f"{__package__}.server", str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                stdin=self._position,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env={name: os.environ[name] for name in _INHERITED if name in os.environ}
                | {"TZ": "UTC", "PYTHONPATH": import_path()},
                start_new_session=True,  # Ctrl-C is the host's to handle.
            )

    @property
    def alive(self) -> bool:
        return self._child.poll() is None

    @property
    def held_back(self) -> int:
        """How many answers it has yet to send. It keeps that as its position in a file, which outlives it."""
        return self._position.tell()

    def give_way(self) -> None:
        """Let other processes have the CPU first."""
        with suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, self._child.pid, _LOW_PRIORITY)

    def end(self, grace: float = 0) -> int:
        """Kill the process unless it ends by itself within `grace` seconds, and return its exit status."""
        _in_use.discard(self)
        with suppress(subprocess.TimeoutExpired):
            self._child.wait(grace)
        self._child.kill()
        self.socket.close()
        self._position.close()
        return self._child.wait()


_idle: list[Process] = []
_in_use: WeakSet[Process] = WeakSet()


def take() -> Process:
    process = None
    with suppress(IndexError):  # Another thread may take the last one at any moment.
        while not (idle := _idle.pop()).alive:
            idle.end()
        process = idle
    process = process or Process()
    _in_use.add(process)
    return process


def park(process: Process) -> None:
    _in_use.discard(process)
    if _idle:
        process.end()
    else:
        _idle.append(process)


def start_early() -> None:
    """Let a worker boot on another core while the caller imports and parses."""
    if not _in_use:
        with suppress(OSError):  # The run that needs it will say why.
            park(take())


@atexit.register
def _end_idle() -> None:
    while _idle:
        _idle.pop().end()


os.register_at_fork(after_in_child=_idle.clear)
