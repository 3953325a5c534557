"""No traceback, no wrong diagnosis, and no secret in a journal."""

import os
import resource
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from conftest import ROOT, Recorder, attempt, cli, codes, composite, serve, spawn, write
from test_providers import ASK, ask

import troth
from troth.batch.temporal import Address


@pytest.mark.parametrize(
    "loop",
    [
        "await Promise.reject(null)",
        "throw 'InternalError: out of memory'",
        "throw new Error('RangeError: Maximum call stack size exceeded')",
    ],
)
def test_what_a_loop_throws_is_not_taken_for_a_limit(loop):
    assert codes(attempt(composite(loop, slots=()))) == ["E404"]


def test_null_is_still_the_loops_own_after_another_has_filled_the_worker():
    full = composite("let list = null; for (;;) list = { list }", slots=(), name="full")

    async def work(client):
        runs = []
        for path in (full, composite("throw null", slots=())):
            with pytest.raises(troth.TrothError) as raised:
                await client.run(path)
            runs.append(raised.value.cause)
        return runs

    first, second = serve(work, limits={"step_seconds": 30})
    assert ("out of memory" in first.message, second.code) == (True, "E404")


def test_troth_runs_when_it_is_found_through_sys_path():
    shutil.copytree(ROOT / "interpreter/troth", "elsewhere/troth")
    shutil.copytree(ROOT / "composites", "elsewhere/troth/composites")
    paths = ["elsewhere", sysconfig.get_path("purelib")]
    code = (
        f"import sys; sys.path += {paths}; import troth; print(troth.run({composite('return 7', slots=())!r}).result)"
    )
    assert subprocess.run([sys.executable, "-S", "-c", code], capture_output=True, text=True).stdout == "7\n"


@pytest.mark.parametrize(("concurrency", "status", "says"), [(64, 0, "rows run at once"), (128, 2, "ulimit -n")])
def test_a_low_limit_on_open_files_is_kept_or_named_first(provider, concurrency, status, says):
    write("troth.yaml", {"seats": {"default": provider.seat(concurrency=concurrency)}})
    rows = write("rows.csv", "task_brief\n" + "\n".join(map(str, range(200))))
    done = spawn(
        *("batch", composite(ASK), rows, "--out", "out.csv", "--concurrency", 128),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128)),
    )
    assert (done.status, says in done.err, len(provider.seen)) == (status, True, 0 if status else 200)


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
    assert (done.returncode, "No space left" in done.stderr) == (3, True)
    assert not {"Traceback", "Exception"} & set(done.stderr.split())


def test_what_is_no_journal_is_skipped_among_the_runs():
    cli("run", composite("return 1", slots=()))
    Path(".troth/runs/dangling.jsonl").symlink_to("nowhere")
    Path(".troth/runs/folder.jsonl").mkdir()
    assert (len(cli("runs", "--json").json), cli("replay", "last").out) == (1, "1\n")


def test_logs_have_a_limit():
    done = cli("run", composite("for (let n = 0; n < 50000; n++) console.log(n); return 1", slots=()))
    assert (done.out, done.err.count("log: "), "the rest is left out" in done.err) == ("1\n", 10_001, True)


@pytest.mark.parametrize("loop", [ASK, "return rlm('Go', null, { use: 'child' })"])
def test_a_functions_exception_is_the_cause(loop):
    composite(ASK, name="child")
    with pytest.raises(troth.TrothError) as raised:
        troth.run(composite(loop), seats=Recorder(fault := KeyError("absent")).seats)
    assert (raised.value.__cause__, "conftest.py:" in raised.value.cause.help) == (fault, True)


def test_a_reply_that_is_redacted_says_so(provider, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "placeholder")
    provider.will("A placeholder stands in.")
    run = ask(provider)
    assert (run.result, [found.code for found in run.diagnostics]) == ("A [key] stands in.", ["W120"])


@pytest.mark.parametrize(("variable", "result"), [("AUTHOR", "some-words"), ("GH_PAT", "[key]")])
def test_only_a_variable_named_like_a_secret_is_taken_out_of_a_good_reply(monkeypatch, variable, result):
    monkeypatch.setenv(variable, "some-words")
    assert troth.run(composite(ASK), seats={"default": {"command": ["echo", f"${{{variable}}}"]}}).result == result


@pytest.mark.parametrize("variable", ["TOKEN", "ACCOUNT"])
def test_a_commands_arguments_stay_out_of_the_journal(monkeypatch, variable):
    monkeypatch.setenv(variable, "very-private")
    seat = {"command": ["sh", "-c", 'echo "$0"; echo "$0" >&2; exit 1', f"--as=${{{variable}}}"]}
    write("troth.yaml", {"seats": {"default": seat}})
    shown = cli("run", composite(ASK), "--journal", "j.jsonl").err + cli("seats", "--ping").out
    assert ("--as=" in shown, "very-private" in shown + Path("j.jsonl").read_text()) == (True, False)


@pytest.mark.parametrize(
    ("check", "status", "code"),
    [
        ("calls.worker.every(call => !call.reply || call.reply.score > 0)", 0, "W122"),
        ("calls.worker.length < 2", 1, "E301"),
    ],
)
def test_a_dry_run_cannot_tell_what_depends_on_a_placeholder(check, status, code):
    path = composite("await rlm('a', null, { use: worker });" + ASK, invariants=[{"text": "It holds.", "check": check}])
    done = cli("run", path, "--dry-run", "--json")
    assert (done.status, [found["code"] for found in done.json["diagnostics"]]) == (status, [code])
    assert len(done.json["dry_run"]["calls"]) == 2 - status


@pytest.mark.parametrize("bounds", [{"exclusiveMinimum": 0, "exclusiveMaximum": 1}, {"exclusiveMaximum": 0}])
def test_a_placeholder_keeps_within_open_bounds(bounds):
    path = composite(ASK, schemas={"worker": {"type": "number"} | bounds})
    assert cli("run", path, "--dry-run", "--json").json["diagnostics"] == []


def test_a_part_that_a_request_lacks_is_none():
    seats = {"default": lambda request: [request["tools"], request["input"]]}
    assert troth.run(composite(ASK), seats=seats).result == [None, None]
