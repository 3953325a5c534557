"""What runs in one process share, and what they must not: limits, workers, memory, and texts that recur."""

import asyncio
import json
import os
import random
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

import pytest
from conftest import Recorder, cli, codes, composite, outcome, serve, write
from hypothesis import given
from hypothesis import strategies as st

import troth
from troth.ir.pieces import Pieces
from troth.ir.texts import Texts

ASK = "return rlm('x', null, { use: worker })"


def ten_at_once(way, path):
    if way == "threads":
        with ThreadPoolExecutor(10) as threads:
            return list(threads.map(troth.run, [path] * 10))

    async def work(client):
        return await asyncio.gather(*((client.run if way == "client" else troth.arun)(path) for _ in range(10)))

    return serve(work, seats={})


@pytest.mark.parametrize("way", ["arun", "client", "threads"])
def test_runs_share_a_seats_concurrency(provider, way):
    write("troth.yaml", {"seats": {"default": provider.seat(concurrency=2)}})
    provider.answer = lambda seen: time.sleep(0.05) or "fine"
    assert len(ten_at_once(way, composite(ASK))) == len(provider.seen) == 10
    assert provider.peak <= 2


@pytest.mark.parametrize("way", ["arun", "client"])
def test_runs_share_a_seats_rate(way):
    write("troth.yaml", {"seats": {"default": {"function": "clock:now", "requests_per_minute": 1200}}})
    write("clock.py", "import time\nasync def now(request):\n    return time.monotonic()\n")
    times = sorted(run.result for run in ten_at_once(way, composite(ASK)))
    assert times[-1] - times[0] >= 8 * 0.05


def test_runs_that_seats_start_share_a_models_concurrency(provider):
    provider.answer = lambda seen: time.sleep(0.05) or "fine"
    write("troth.yaml", {"seats": {"model": provider.seat(concurrency=2)}})
    inner = composite(ASK, name="inner")

    async def nested(request):
        return (await troth.arun(inner, {"worker": "model"})).result

    troth.run("fan-out", {"delegates": ["nested"] * 10, "task_brief": "Go"}, seats={"nested": nested})
    assert len(provider.seen) == 10
    assert provider.peak <= 2


def test_a_seat_may_start_runs_on_its_own_client():
    path, clients = composite("return rlm(text, null, { use: worker })", config={"text": "string"}), []

    async def nested(request):
        return "inner" if request.brief == "x" else (await clients[0].run(path, {"text": "x"})).result

    async def work(client):
        clients.append(client)
        return await asyncio.gather(*(client.run(path, {"text": "outer"}) for _ in range(3)))

    runs = serve(work, seats={"default": {"function": nested, "concurrency": 2, "timeout": 20}})
    assert [run.result for run in runs] == ["inner"] * 3


def test_a_run_that_a_seat_starts_does_not_wait_for_that_seat():
    async def nested(request):
        return "inner" if request.brief == "x" else (await troth.arun(composite(ASK, name="inner"), seats=seats)).result

    seats = {"default": {"function": nested, "concurrency": 1, "timeout": 20}}
    assert troth.run(composite("return rlm('outer', null, { use: worker })"), seats=seats).result == "inner"


def test_an_alias_follows_a_seat_that_python_overrides(provider):
    write("troth.yaml", {"seats": {"default": "usual", "usual": "careful", "careful": provider.seat()}})
    fake = {"careful": Recorder("fake").answer}
    assert troth.run(composite(ASK), seats=fake).result == "fake"
    assert serve(lambda client: client.run("sample.yaml"), seats=fake).result == "fake"
    assert provider.seen == []


@pytest.mark.parametrize("spin", ["while (true) {}", "for (;;) await null", "for (;;) render('t')"])
def test_neighbours_finish_while_one_run_spins(spin):
    spinner = composite(f"await rlm('x', null, {{ use: worker }}); {spin}", name="spinner", templates={"t": ""})
    honest = composite("for (let n = 0; n < 20; n++) await rlm('x', null, { use: worker }); return 'done'")

    async def work(client):
        handle = client.start(spinner)
        async for event in handle:
            if event.type == "call_delivered":
                break
        runs = await asyncio.gather(*(client.run(honest) for _ in range(5)))
        handle.cancel()
        return [run.result for run in runs], (await outcome(handle)).status

    # It is still spinning when they have finished.
    assert serve(work, limits={"step_seconds": 600}) == (["done"] * 5, "cancelled")


def test_a_run_fails_only_for_its_own_use_of_memory():
    hold = "const kept = new Uint8Array(150e6); await rlm('x', null, { use: worker }); return kept.length"
    greedy = composite("const all = []; for (;;) all.push(new Uint8Array(1e7))", name="greedy")
    everyone = asyncio.Barrier(8)

    async def together(request):
        return await everyone.wait()

    async def work(client):
        return await asyncio.gather(*(outcome(client.run(path)) for path in [*[composite(hold)] * 8, greedy]))

    *innocent, guilty = serve(work, seats={"default": together})
    assert [run.result for run in innocent] == [150e6] * 8
    assert codes(guilty) == ["E405"]
    assert "ran out of memory (256 MB)" in guilty.diagnostics[0].message


def workers():
    found = subprocess.run(["pgrep", "-P", str(os.getpid()), "-f", "troth.sandbox.server"], capture_output=True)
    return list(map(int, found.stdout.split()))


def test_runs_outlive_a_killed_worker_and_ask_nothing_twice():
    asked = []

    async def kills(request):
        asked.append(request.brief)
        if len(asked) in (5, 17):
            for pid in workers():
                os.kill(pid, signal.SIGKILL)
        return request.brief

    loop = "let all = ''; for (const n of '12345') all += await rlm(n, null, { use: worker }); return all"
    path = composite(loop, invariants=[{"text": "Few", "check": "calls.worker.length < 6"}])
    runs = serve(lambda client: asyncio.gather(*(client.run(path) for _ in range(5))), seats={"default": kills})
    assert [run.result for run in runs] == ["12345"] * 5
    assert len(asked) == 25


MEASURED = """
import json, os, re, sys, troth
async def seat(request):
    return f"Reply {len(request.prompt)}. " + "word " * int(sys.argv[1])
run = troth.run("sample.yaml", json.load(open("input.json")), seats={"default": seat}, journal="run.jsonl")
pids = [os.getpid(), *open(f"/proc/self/task/{os.getpid()}/children").read().split()]
print(sum(int(re.search(r"VmHWM:\\s*(\\d+)", open(f"/proc/{pid}/status").read())[1]) for pid in pids) // 1024)
"""


def measured(input, words_a_reply=120):
    """The peak memory of a run and its worker, and the size of its journal, in megabytes."""
    Path("input.json").write_text(json.dumps(input))
    Path("run.jsonl").unlink(missing_ok=True)
    done = subprocess.run([sys.executable, "-c", MEASURED, str(words_a_reply)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return int(done.stdout), os.path.getsize("run.jsonl") / 2**20


@pytest.mark.heavy
@pytest.mark.parametrize(
    "arguments",
    ["`Question ${n}`, [{ doc }]", "`Question ${n} on:\\n${doc}\\nAnswer ${n}.`, null", "`Question ${n}`, pages"],
)
def test_many_questions_about_one_document_hold_it_once(arguments):
    chance = random.Random(1)
    doc = " ".join(f"{chance.random():.6f}" for _ in range(2**20 // 9))
    loop = "const pages = doc.match(/.{1,4000}/g).map(page => ({ page }));"
    loop += f"return (await Promise.all(Array.from({{ length: 300 }}, (_, n) => rlm({arguments}, {{ use: worker }})))).length"
    composite(loop, config={"doc": "string"}, invariants=[{"text": "Few", "check": "calls.worker.length <= 300"}])
    memory, journal = measured({"doc": doc})
    assert memory < 200, (memory, journal)
    assert journal < 5, (memory, journal)


@pytest.mark.heavy
@pytest.mark.parametrize("arguments", ["'Go on.', said", "said.join('\\n') + '\\nGo on.', null"])
def test_a_growing_history_is_stored_in_linear_space(arguments):
    loop = f"const said = ['Hello.']; while (said.length <= turns) said.push(await rlm({arguments}, {{ use: worker }}))"
    composite(loop, config={"turns": "number"})
    (_, half), (_, whole) = measured({"turns": 250}), measured({"turns": 500})
    assert whole < 5, (half, whole)
    assert whole / half < 2.2, (half, whole)


@pytest.mark.heavy
def test_a_twin_that_catches_up_on_long_replies_holds_each_once():
    loop = "let draft = ''; for (let n = 0; n < 100; n++) draft = await rlm(`Revise: ${draft}`, null, { use: worker });"
    loop += "await rlm('Done', null, { use: reader })"
    rule = {"text": "Kept", "hide": "key from reader"}
    composite(loop, ["worker", "reader"], config={"key": "string"}, invariants=[rule])
    memory, _ = measured({"key": "neon"}, words_a_reply=20_000)
    assert memory < 180


def nest(depth, innermost):
    """A call that goes through that many composites."""
    for level in range(depth):
        composite(f"return {innermost}", name=f"level-{level}")
        innermost = f"rlm('x', null, {{ use: 'level-{level}' }})"
    return innermost


@pytest.mark.parametrize("depth", [11, 16, 64])
def test_a_call_left_pending_at_any_depth_replays(depth):
    pending = nest(depth, "rlm('deep', null, { use: worker })")
    loop = pending + "; for (let n = 0; n < 40; n++) await rlm(`${n}`, null, { use: worker }); return 'done'"
    reached = asyncio.Event()

    async def seat(request):
        if request.brief == "deep":
            reached.set()
            await asyncio.sleep(60)
        return await reached.wait()

    run = troth.run(composite(loop), seats={"default": seat}, limits={"depth": 64}, journal="run.jsonl")
    assert [cli("replay", "run.jsonl", "--json").json for _ in range(3)] == [run.to_json()] * 3
    lines = Path("run.jsonl").read_bytes().splitlines(keepends=True)
    Path("run.jsonl").write_bytes(b"".join(lines[: -depth - 3]))
    assert cli("replay", "run.jsonl").out == "done\n"


def test_a_scripted_reply_is_held_back_however_deep_the_other_calls_are():
    race = f"return Promise.race([rlm('x', null, {{ use: worker }}), {nest(16, repr('deep'))}])"
    write("script.yaml", {"worker": [{"$reply": "held", "$after": 1000}]})
    assert cli("run", composite(race), "--script", "script.yaml").out == "deep\n"


@given(st.integers(), st.lists(st.tuples(st.integers(0, 9), st.floats(0, 1), st.floats(0, 1), st.text()), max_size=25))
def test_texts_read_back_whole_wherever_they_are_sent(seed, edits):
    chance = random.Random(seed)
    written = ["".join(chance.choices('ab "\\é😀', k=6000))]
    for source, first, last, new in edits:
        text = written[source % len(written)]
        start, end = sorted(int(share * len(text)) for share in (first, last))
        written.append((text[:start] + new * 40 + text[end:] + text[start:end] * (source % 3))[:60_000])
    texts, elsewhere, known = Texts(), Pieces(), set()
    held = list(map(texts.hold, written))
    for one in (one for one in reversed(held) if one.texts):
        elsewhere.add(json.loads(json.dumps(texts.needed_for(one.key, known))))
    assert [one.text for one in held] == written
    assert [elsewhere.read(one.key) if one.texts else one.key for one in held] == written
    assert all((a == b) == (x == y) for (a, x), (b, y) in pairwise(zip(held, written, strict=True)))
