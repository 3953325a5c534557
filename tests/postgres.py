"""A real PostgreSQL server on loopback. It needs `initdb` and `postgres` on the PATH."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager


@contextmanager
def postgres():
    """Gives its address."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    user = "nobody" if os.geteuid() == 0 else None  # It will not run as root.
    with tempfile.TemporaryDirectory() as home:
        if user:
            shutil.chown(home, user)
        quiet = {"user": user, "cwd": home, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        subprocess.run(["initdb", "--no-sync", "-A", "trust", "-U", "troth", "data"], check=True, **quiet)
        with subprocess.Popen(["postgres", "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", ""], **quiet) as server:
            try:
                while subprocess.run(["pg_isready", "-h", "127.0.0.1", "-p", port, "-U", "troth"], **quiet).returncode:
                    assert server.poll() is None, "PostgreSQL did not start"
                    time.sleep(0.05)
                yield f"postgresql://troth@127.0.0.1:{port}/postgres"
            finally:
                server.send_signal(signal.SIGINT)
