"""Commands and Python functions as seats."""

import asyncio
import sys
import time
from pathlib import Path

import pytest
from conftest import attempt, cli, codes, composite, write

import troth

ASK = "return rlm('$(touch pwned); Go', [{ n: 1 }], { use: worker })"


def python(code, **options):
    return {"default": {"command": [sys.executable, "-c", code], **options}}


def test_a_command_reads_the_prompt_and_has_no_shell(folder):
    result = troth.run(composite(ASK), seats={"default": {"command": ["cat"]}}).result
    assert result.startswith('{"n":1}\n')
    assert result.endswith("$(touch pwned); Go")
    assert not (folder / "pwned").exists()


@pytest.mark.parametrize(
    ("code", "says"),
    [
        ("import sys; sys.exit('out of luck')", "status 1: out of luck"),
        ("pass", "printed nothing"),
        ("print('x' * 2**24)", "8 MB"),
    ],
)
def test_a_failing_command_says_why(code, says):
    assert says in attempt(composite(ASK), seats=python(code)).diagnostics[0].message


@pytest.mark.heavy
def test_a_time_out_ends_the_whole_process_group(folder):
    seats = {"default": {"command": ["sh", "-c", "sleep 60 & echo $! > pid; wait"], "timeout": 1}}
    assert codes(attempt(composite(ASK), seats=seats)) == ["E401"]
    time.sleep(0.1)
    status = Path(f"/proc/{(folder / 'pid').read_text().strip()}/stat")
    assert not status.exists() or ") Z" in status.read_text()


@pytest.mark.parametrize(
    "seat", [{"command": ["no-such-program"]}, {"function": "no_such_module:f"}, {"function": "os:sep"}]
)
def test_what_cannot_be_started_is_refused_first(seat):
    assert attempt(composite(ASK), seats={"default": seat}).status == "invalid"


def test_a_function_beside_the_project_returns_json():
    write("gate.py", "def admit(request):\n    return {'n': request.records[0]['n'], 'schema': request['schema']}")
    write("troth.yaml", {"seats": {"default": {"function": "gate:admit"}}})
    assert cli("run", composite(ASK)).json == {"n": 1, "schema": None}


@pytest.mark.parametrize(
    "function", [lambda request: object(), lambda request: next(iter(())), lambda request: sys.exit(1)]
)
def test_a_failing_function_fails_only_its_call(function):
    assert codes(attempt(composite(ASK), seats={"default": function})) == ["E401"]


def test_offline_commands_import_and_run_nothing(folder):
    write("trap.py", "open('sprung', 'w')")
    write("json.py", "open('sprung', 'w')")
    seats = {"a": {"function": "trap:f"}, "b": {"command": ["touch", "sprung"]}, "c": "ollama:${UNSET}"}
    write("troth.yaml", {"paths": ["."], "seats": seats})
    composite(
        "for (const use of all) await rlm('x', null, { use })", slots={"all": {"list": True, "default": list(seats)}}
    )
    write("sample.test.yaml", {"subject": "sample", "cases": [{"name": "runs", "replies": {"all": [1, 2, 3]}}]})
    commands = [["check"], ["test"], ["list"], ["show", "sample"], ["run", "sample", "--dry-run"]]
    assert [cli(*command).status for command in commands] == [0] * 5
    assert not (folder / "sprung").exists()


def test_what_a_function_prints_is_no_part_of_the_result():
    write("loud.py", "def f(request):\n    print('noise')\n    return 1")
    write("troth.yaml", {"seats": {"default": {"function": "loud:f"}}})
    assert cli("run", composite(ASK), "--json").json["result"] == 1


def test_a_function_that_cancels_itself_only_fails():
    async def function(request):
        raise asyncio.CancelledError

    assert codes(attempt(composite(ASK), seats={"default": function})) == ["E401"]


async def fails_in_a_group(request):
    async def fail():
        raise OSError("down")

    async with asyncio.TaskGroup() as group:
        group.create_task(fail())


async def fails_as_it_is_stopped(request):
    try:
        await asyncio.Event().wait()
    finally:
        raise OSError("cannot clean up")


@pytest.mark.parametrize(
    ("name", "slot", "first"),
    [
        ("fallback-chain", "chain", fails_in_a_group),
        ("fallback-chain", "chain", {"function": fails_as_it_is_stopped, "timeout": 0.05}),
        ("race", "candidates", fails_as_it_is_stopped),
    ],
)
def test_however_an_async_function_fails_only_its_call_does(name, slot, first):
    seats = {"first": first, "second": lambda request: "fine"}
    assert troth.run(name, {slot: ["first", "second"], "task_brief": "Go"}, seats=seats).result["output"] == "fine"
