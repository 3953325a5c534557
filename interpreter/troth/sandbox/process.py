"""Starting worker processes, and keeping an idle one for the next run."""

import atexit
import os
import socket
import subprocess
import sys
from weakref import WeakSet

_INHERITED = ("PATH", "HOME", "PYTHONPATH", "PYTHONHOME", "PYTHONUSERBASE", "LD_LIBRARY_PATH")


class Process:
    def __init__(self) -> None:
        self.socket, theirs = socket.socketpair()
        with theirs:
            self._child = subprocess.Popen(
                # -P keeps the working directory, which may be a stranger's, off the import path.
                [sys.executable, "-P", "-m", f"{__package__}.worker", str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env={name: os.environ[name] for name in _INHERITED if name in os.environ} | {"TZ": "UTC"},
                start_new_session=True,  # Ctrl-C is the host's to handle.
            )

    @property
    def alive(self) -> bool:
        return self._child.poll() is None

    def end(self) -> int:
        """Kill the process if it still runs, and return its exit status."""
        self._child.kill()
        self.socket.close()
        return self._child.wait()


_idle: list[Process] = []
_in_use: WeakSet[Process] = WeakSet()


def take() -> Process:
    while _idle and not _idle[-1].alive:
        _idle.pop().end()
    _in_use.add(process := _idle.pop() if _idle else Process())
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
        park(take())


@atexit.register
def _end_idle() -> None:
    while _idle:
        _idle.pop().end()


os.register_at_fork(after_in_child=_idle.clear)
