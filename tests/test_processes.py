"""Signals, forks, and runs that share a seat."""

import asyncio
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import composite, finish, serve, start, until, write
from shop import paid, payer, project

ASK = "return rlm('Go.', null, { use: worker })"
SLOW = ["sh", "-c", "touch begun; until [ -e go ]; do sleep 0.02; done; echo 5 >> paid.log; echo paid"]


def script(text):
    done = subprocess.run([sys.executable, write("script.py", text)], capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_a_signal_that_is_ignored_stays_ignored():
    project(payments={"command": SLOW})
    nohup = lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN)  # noqa: E731
    process = start("run", payer(), "--set", "amounts=5", preexec_fn=nohup)
    until(Path("begun").exists)
    process.send_signal(signal.SIGHUP)
    Path("go").touch()
    assert finish(process).status == 0


@pytest.mark.parametrize("command", ["run", "batch"])
@pytest.mark.heavy
def test_a_tool_with_effects_may_finish_after_sigterm(command):
    project(payments={"command": [*SLOW[:2], SLOW[2].replace("; echo 5", "; sleep 0.5; echo 5")]})
    write("rows.jsonl", '{"amounts": [5]}')
    arguments = [
        command,
        payer(),
        *(["--set", "amounts=5"] if command == "run" else ["rows.jsonl", "--out", "o.jsonl"]),
    ]
    process = start(*arguments)
    until(Path("begun").exists)
    process.terminate()
    Path("go").touch()
    assert finish(process).status == 130
    assert finish(start(*(["resume", "last"] if command == "run" else arguments))).status == 0
    assert paid() == [5]


def test_an_interrupt_in_a_notebook_cancels_the_run():
    composite("for (let n = 0; n < 200; n++) await rlm('Go.', null, { use: worker })")
    printed = script("""
        import asyncio, os, signal, time, troth

        calls = []

        def model(request):
            calls.append(1)
            if len(calls) == 2:
                os.kill(os.getpid(), signal.SIGINT)
            time.sleep(0.1)
            return "fine"

        async def cell():
            try:
                troth.run("sample.yaml", seats={"default": model})
            except KeyboardInterrupt:
                print(len(calls) < 100)

        asyncio.new_event_loop().run_until_complete(cell())
    """)
    assert printed == ["True"]


def test_the_child_of_a_fork_runs_and_holds_nothing_of_its_parent_s():
    composite(ASK)
    printed = script("""
        import multiprocessing, os, threading, troth

        forks, parent = multiprocessing.get_context("fork"), os.getpid()
        begun, ran, over = threading.Event(), forks.Event(), forks.Event()

        def model(request):
            if os.getpid() == parent:
                begun.set()
                assert ran.wait(30)
            return "fine"

        seats = {"default": {"function": model, "concurrency": 1}}

        def child():
            print(troth.run("sample.yaml", seats=seats).result, flush=True)
            ran.set()
            over.wait(30)

        thread = threading.Thread(target=troth.run, args=["sample.yaml"], kwargs={"seats": seats, "journal": "run.jsonl"})
        thread.start()
        begun.wait()
        (process := forks.Process(target=child)).start()
        thread.join()
        print(troth.resume("run.jsonl").result)
        over.set()
        process.join()
    """)
    assert printed == ["fine", "fine"]


def test_runs_take_turns_at_a_seat():
    asked = []

    async def model(request):
        asked.append(request.brief)
        await asyncio.sleep(0.001 if "small" in asked else 0.02)
        return "fine"

    async def work(client):
        loop = "return Promise.all(Array.from({ length: n }, () => rlm(who, null, { use: worker })))"
        path = composite(loop, config={"n": "integer", "who": "string"})
        large = client.start(path, {"n": 1000, "who": "large"})
        while not asked:
            await asyncio.sleep(0.01)
        await client.run(path, {"n": 1, "who": "small"})
        large.cancel()

    serve(work, seats={"default": {"function": model, "concurrency": 2}})
    assert asked.index("small") < 500
