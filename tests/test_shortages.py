"""A machine that is short of something, or set up oddly: the message names the true cause."""

import os
import resource
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import cli, composite, spawn, write
from test_providers import ASK

from troth.batch.temporal import Address


@pytest.mark.parametrize(("concurrency", "status", "says"), [(64, 0, "rows run at once"), (128, 2, "ulimit -n")])
@pytest.mark.heavy
def test_a_low_limit_on_open_files_is_kept_or_named_first(provider, concurrency, status, says):
    write("troth.yaml", {"seats": {"default": provider.seat(concurrency=concurrency)}})
    rows = write("rows.csv", "task_brief\n" + "\n".join(map(str, range(200))))
    done = spawn(
        *("batch", composite(ASK), rows, "--out", "out.csv", "--concurrency", 128),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128)),
    )
    assert done.status == status
    assert says in done.err
    assert len(provider.seen) == (0 if status else 200)


def test_temporal_over_https_has_tls():
    assert Address.parse("https://host:7233/space") == Address("host:7233", "space", tls=True)
    assert not Address.parse("host:7233").tls


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
@pytest.mark.parametrize(
    "arguments", [("run", "sample.yaml"), ("run", "sample.yaml", "--json"), ("list",), ("--help",)]
)
def test_a_full_disk_under_standard_output(arguments):
    composite("return 'done'", slots=())
    with open("/dev/full", "w") as full:
        done = subprocess.run(
            [sys.executable, "-m", "troth", *arguments], stdout=full, stderr=subprocess.PIPE, text=True
        )
    assert done.returncode == 3
    assert "No space left" in done.stderr
    assert not {"Traceback", "Exception"} & set(done.stderr.split())


def test_what_is_no_journal_is_skipped_among_the_runs():
    cli("run", composite("return 1", slots=()))
    Path(".troth/runs/dangling.jsonl").symlink_to("nowhere")
    Path(".troth/runs/folder.jsonl").mkdir()
    assert len(cli("runs", "--json").json) == 1
    assert cli("replay", "last").out == "1\n"
