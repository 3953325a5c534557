"""Measuring whole processes, the sandbox worker included. Linux only."""

import os
import re
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

LAST_RELEASE = "f358c2f"
TROTH = str(Path(sys.executable).with_name("troth"))


def compile_troth():
    """As installing it would have done, and has done for its peers."""
    subprocess.run([sys.executable, "-m", "compileall", "-q", Path(__file__).parent.parent / "interpreter"], check=True)


def environment_of(commit):
    """In which this Python finds troth as it was at a commit."""
    root = Path(__file__).resolve().parent.parent
    folder = root / ".venv/earlier" / commit
    if not folder.exists():
        install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", folder]
        subprocess.run([*install, f"git+{root.as_uri()}@{commit}"], check=True)
    return os.environ | {"PYTHONPATH": str(folder)}


def peak_megabytes():
    """This process's, with its children's."""
    return _peak_of("self") + workers_megabytes()


def _peak_of(process):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process}/status").read_text())[1]) / 1024


def workers_megabytes():
    """The peak memory of this process's living children."""
    children = Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()
    return sum(map(_peak_of, children))


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float


def cost(command, folder, environment=None):
    """CPU includes the children; memory is that of the largest process."""
    began = time.perf_counter()
    with subprocess.Popen(
        command, cwd=folder, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    ) as process:
        errors = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, errors.decode()
    return Cost(time.perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
