"""Recording, resuming and replaying a run."""

import asyncio
import fcntl
import json
import os
import random
import resource
import runpy
import signal
import stat
import subprocess
import threading
import time
import zlib
from pathlib import Path

import pytest
from conftest import FIXTURES, ROOT, Recorder, attempt, cli, codes, composite, finish, spawn, start, until, write
from hypothesis import given, settings
from hypothesis import strategies as st
from loopback import Raw, chat

import troth
from troth.journal.events import GRADING

THREE = "const out = []; for (const n of ['1', '2', '3']) out.push(await rlm(n, null, { use: worker })); return out"


@pytest.fixture
def echo(provider):
    write("troth.yaml", {"seats": {"default": provider.seat(retries=0)}})
    provider.answer = lambda seen: seen.prompt
    return provider


def prompts(provider):
    return [seen.prompt for seen in provider.seen]


def stuck_at_two(provider):
    provider.answer = lambda seen: provider.hang() if prompts(provider) == ["1", "2"] else seen.prompt
    process = start("run", composite(THREE), "--journal", "run.jsonl")
    until(lambda: len(provider.seen) == 2)
    return process


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_resume_after_a_signal(echo, number):
    process = stuck_at_two(echo)
    assert "still in progress" in cli("resume", "run.jsonl").err
    process.send_signal(number)
    done = finish(process)
    if number != signal.SIGKILL:
        assert done.status == 130
        assert "troth resume run.jsonl" in done.err
        assert cli("replay", "run.jsonl", "--json").json["status"] == "cancelled"
    os.remove("sample.yaml")
    resumed = cli("resume", "run.jsonl", "--json").json
    assert resumed["result"] == ["1", "2", "3"]
    assert resumed["usage"]["calls"] == 4
    assert prompts(echo) == ["1", "2", "2", "3"]
    assert cli("replay", "run.jsonl", "--json").json == resumed == cli("resume", "run.jsonl", "--json").json


@pytest.mark.parametrize(
    "rest", ["await rlm('again', null, { use: worker })", "for (;;) {}"], ids=["retry wait", "spinning"]
)
@pytest.mark.heavy
def test_an_interrupt_waits_for_nothing_and_leaves_no_process(provider, rest):
    write("troth.yaml", {"seats": {"default": provider.seat()}, "limits": {"step_seconds": 100}})
    provider.will("first", Raw({}, 429, {"Retry-After": "100"}))
    process = start("run", composite(f"await rlm('x', null, {{ use: worker }}); {rest}"), "--json")
    until(lambda: provider.seen)
    time.sleep(0.3)
    workers = subprocess.run(["pgrep", "-P", str(process.pid)], capture_output=True, text=True).stdout.split()
    process.send_signal(signal.SIGINT)
    assert finish(process, timeout=20).json["status"] == "cancelled"
    assert workers
    assert not any(Path("/proc", worker).exists() for worker in workers)


def test_resume_after_an_outage_in_a_nested_run_keeps_failures_that_were_handled(echo):
    composite(THREE, name="child")
    loop = "const first = await rlm('0', null, { use: worker }).catch(e => e.message); return [first, await rlm('x', null, { use: 'child' })]"
    echo.answer = lambda seen: Raw({"error": "down"}, 503) if seen.prompt in "02" else seen.prompt
    assert cli("run", composite(loop)).status == 3
    assert cli("replay", "last").status == 3
    echo.answer = lambda seen: seen.prompt
    assert cli("resume", "last").json == ["seat `default` answered HTTP 503: down", ["1", "2", "3"]]
    assert prompts(echo) == ["0", "1", "2", "2", "3"]
    assert cli("replay", "last").status == 0


def test_spending_is_carried_forward(echo):
    assert cli("run", composite(THREE), "--limit", "calls=1").status == 3
    assert [cli("resume", "last", *more).status for more in ([], ["--limit", "calls=2"], ["--limit", "calls=3"])] == [
        3,
        3,
        0,
    ]
    assert prompts(echo) == ["1", "2", "3"]


def test_one_who_only_looks_at_a_journal_is_not_taken_for_its_run(echo):
    cli("run", composite(THREE), "--limit", "calls=1")
    [journal] = Path(".troth/runs").glob("*.jsonl")
    journal.write_bytes(b"".join(journal.read_bytes().splitlines(keepends=True)[:-1]))
    with open(journal) as look:
        fcntl.flock(look, fcntl.LOCK_SH)
        assert cli("runs", "--json").json[0]["status"] == "unfinished"
        threading.Timer(0.3, look.close).start()
        assert cli("resume", "last", "--limit", "calls=3").json == ["1", "2", "3"]


def test_resume_leaves_the_lock_of_an_empty_journal_to_the_run_that_is_starting(echo):
    with open("run.jsonl", "w") as held:
        fcntl.flock(held, fcntl.LOCK_SH)
        assert "records nothing" in cli("resume", "run.jsonl").err
        fcntl.flock(held, fcntl.LOCK_EX)
        assert "still in progress" in cli("resume", "run.jsonl").err


def test_a_run_keeps_the_seat_that_the_command_line_chose(echo):
    write("troth.yaml", {"seats": {"default": echo.seat(model="usual"), "other": echo.seat(model="chosen")}})
    cli("run", composite(THREE), "--model", "other", "--limit", "calls=1")
    assert cli("resume", "last", "--limit", "calls=9").status == 0
    assert {seen.model for seen in echo.seen} == {"chosen"}


def test_a_changed_seat_is_never_mixed_in_silently(echo):
    cli("run", composite(THREE), "--limit", "calls=1")
    write("troth.yaml", {"seats": {"default": echo.seat(model="newer")}, "limits": {"calls": 9}})
    assert "E112" in cli("resume", "last").err
    assert cli("resume", "last", "--allow-changed-seats").status == 0
    assert [seen.model for seen in echo.seen] == ["m", "newer", "newer"]


def test_an_unanswered_command_is_repeated_only_on_request(folder):
    write(
        "troth.yaml",
        {"seats": {"default": {"command": ["sh", "-c", "test -e ran && echo done || { touch ran; sleep 60; }"]}}},
    )
    process = start("run", composite("return rlm('x', null, { use: worker })"))
    until((folder / "ran").exists)
    process.terminate()
    assert finish(process).status == 130
    assert "--retry-unknown" in cli("resume", "last").err
    assert cli("resume", "last", "--retry-unknown").out == "done\n"


def test_a_torn_last_line_is_dropped_and_other_damage_is_named(echo, folder):
    cli("run", composite(THREE), "--journal", "run.jsonl")
    whole = (folder / "run.jsonl").read_bytes()
    lines = whole.splitlines(keepends=True)
    spoiled = {
        "line 7": whole.replace(b'"reply":"1"', b'"reply":"7"'),
        "line 4": b"".join(lines[:3] + lines[4:]),
        "upgrade troth": whole.replace(b'"format":3', b'"format":4'),
        "not a troth journal": b"hello\n",
    }
    for says, data in spoiled.items():
        (folder / "bad.jsonl").write_bytes(data)
        done = cli("resume", "bad.jsonl")
        assert done.status == 2
        assert says in done.err
        assert (folder / "bad.jsonl").read_bytes() == data
    (folder / "run.jsonl").write_bytes(whole[: whole.index(b'"reply":"3"')])
    assert cli("resume", "run.jsonl").json == cli("replay", "run.jsonl").json == ["1", "2", "3"]
    assert prompts(echo) == ["1", "2", "3", "3"]


def test_a_full_disk_stops_the_run_cleanly(echo):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1800, 1800))

    done = spawn("run", composite(THREE), preexec_fn=small_disk, env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"})
    assert done.status == 3
    assert "E410" in done.err
    assert len(echo.seen) < 3
    assert cli("resume", "last").json == ["1", "2", "3"]


def test_journals_are_private_listed_and_never_overwritten(echo, folder):
    run = cli("run", composite(THREE), "--json").json["run"]
    journal = folder / f".troth/runs/{run}.jsonl"
    assert stat.S_IMODE(journal.stat().st_mode) == 0o600
    assert (folder / ".troth/.gitignore").read_text() == "*\n"
    assert [(entry["run"], entry["status"]) for entry in cli("runs", "--json").json] == [(run, "ok")]
    assert cli("run", "sample.yaml", "--journal", journal).status == 2


def test_large_content_is_stored_once(folder):
    loop = "await Promise.all([1, 2, 3].map(() => rlm(text, pool, { use: worker })))"
    given = {"text": "t" * 50_000, "pool": [{"n": "p" * 100}] * 500}
    troth.run(composite(loop, config=dict.fromkeys(given)), given, seats=Recorder().seats, journal="run.jsonl")
    stored = (folder / "run.jsonl").read_text()
    assert stored.count("p" * 100) < 520
    assert stored.count("t" * 50_000) == 1


def test_replay_needs_nothing_but_the_journal_and_rechecks_a_broken_run(folder, monkeypatch):
    path = composite(THREE, ensures=["It is four"])
    write("sample.contract.yaml", {"subject": "sample", "clauses": [{"match": "four", "check": "result.length === 4"}]})
    run = attempt(path, seats=Recorder().seats, journal="elsewhere/run.jsonl")
    write("elsewhere/troth.yaml", "not: [valid")
    monkeypatch.chdir("elsewhere")
    assert codes(run) == ["E302"]
    assert cli("replay", "run.jsonl", "--json").json == run.to_json()


@pytest.mark.parametrize("journal", sorted((FIXTURES / "journals").glob("*.jsonl")), ids=lambda path: path.name)
def test_released_formats_still_open(journal):
    replayed = cli("replay", journal, "--json").json
    assert replayed["status"] == "ok"
    assert replayed["result"] == "Four, surely."
    assert replayed["usage"]["calls"] == 5
    assert [clause["outcome"] for clause in replayed["clauses"]] == ["held"] * 4 + ["unchecked"]
    assert cli("view", journal, "--out", "page.html").status == 0


@settings(max_examples=25)
@given(st.integers())
def test_replay_is_exact_whatever_the_order_of_replies(seed):
    chance = random.Random(seed)

    async def seat(request):
        await asyncio.sleep(chance.random() / 200)
        if chance.random() < 0.2:
            raise OSError("down")
        return f"{chance.random():.3f}"

    race = "return Promise.any([1, 2].map(async () => rlm(await rlm('same', null, { use: worker }), null, { use: worker })))"
    composite(race, name="child")
    loop = """
        const order = [];
        await Promise.allSettled([worker, 0, worker, 0].map(async (use, n) => {
          for (const step of [1, 2]) order.push(n, await (use ? rlm(`${order}.`, null, { use }) : rlm("x", null, { use: "child" })));
        }));
        return order;
    """
    Path("run.jsonl").unlink(missing_ok=True)
    run = troth.run(composite(loop), seats={"default": seat}, journal="run.jsonl")
    assert cli("replay", "run.jsonl", "--json").json == run.to_json()


@pytest.mark.heavy
def test_a_sample_of_kills():
    tally = runpy.run_path(ROOT / "evals/kills.py")["measure"](4)
    assert tally["same outcome"] == 4
    assert tally["bought twice"] == 0


def test_a_failure_that_was_passed_on_only_after_other_calls_is_tried_again(echo):
    loop = """
        const ask = text => rlm(text, null, { use: worker });
        const [a, b] = await Promise.allSettled([ask("a").then(ask), ask("b").then(() => ask("c"))]);
        if (a.reason) throw new Error("lost a branch");
        return [a.value, b.value];
    """
    echo.answer = lambda seen: Raw({}, 503) if seen.prompt == "a" else time.sleep(0.2) or seen.prompt
    assert cli("run", composite(loop)).status == 3
    echo.answer = lambda seen: seen.prompt
    assert cli("resume", "last").json == cli("replay", "last").json == ["a", "c"]
    assert sorted(prompts(echo)) == ["a", "a", "a", "b", "c"]


def test_a_call_whose_replies_were_all_unusable_is_asked_afresh(echo):
    echo.will("no", "still no", {"a": 1, "b": 2})
    path = composite("return rlm('x', null, { use: worker })", slots={"worker": {"ensures": ["a", "b"]}})
    assert cli("run", path).status == 3
    assert cli("resume", "last").json == cli("replay", "last").json == {"a": 1, "b": 2}
    assert [len(seen.body["messages"]) for seen in echo.seen] == [1, 3, 1]


def test_what_a_provider_does_not_report_stays_charged_after_a_resume(provider):
    write(
        "troth.yaml",
        {"seats": {"default": provider.seat(max_tokens=100, price={"output": 1000})}, "limits": {"cost": 0.25}},
    )
    provider.will(Raw(chat("word " * 100) | {"usage": None}))
    assert cli("run", composite(THREE), "--limit", "calls=2").status == 3
    cli("resume", "last", "--limit", "calls=3")
    assert [seen.body["max_tokens"] for seen in provider.seen] == [100, 100, 50]


@pytest.mark.parametrize("subject", ["parent", "taken"])
def test_a_chain_that_gave_no_answer_is_tried_again_from_its_first_seat(echo, subject):
    write("troth.yaml", {"seats": {name: echo.seat(model=name, retries=0) for name in ("default", "first", "second")}})
    chain = {"compose": "fallback-chain", "with": {"chain": ["first", "second"]}, "take": "output"}
    write("taken.yaml", {"kind": "program", **chain})
    write("parent.yaml", {"kind": "program", "compose": "pipeline", "with": {"stages": ["default", chain]}})
    echo.answer = lambda seen: "up" if seen.model == "default" else Raw({}, 503)
    assert cli("run", subject, "--set", "task_brief=Go").status == 3
    echo.answer, before = lambda seen: seen.model, len(echo.seen)
    assert cli("resume", "last").out == cli("replay", "last").out == "first\n"
    assert [seen.model for seen in echo.seen[before:]] == ["first"]


def test_a_reply_that_is_a_declared_failure_is_asked_for_again(echo):
    slots = {"worker": {"ensures": ["ok", "text"], "failure": {"ok": False}}}
    echo.will({"ok": False, "text": ""}, {"ok": True, "text": "Done."})
    assert "E413" in cli("run", composite("return rlm('x', null, { use: worker })", slots=slots)).err
    assert cli("resume", "last").json == cli("replay", "last").json == {"ok": True, "text": "Done."}


def rewrite(path, change):
    """Change each line of a journal, as another release might have written it."""
    lines, crc = [], 0
    for line in map(json.loads, Path(path).read_text().splitlines()):
        del line["crc"]
        body = json.dumps(change(line), separators=(",", ":")).encode()[:-1]
        lines.append(body + b',"crc":"%08x"}\n' % (crc := zlib.crc32(body, crc)))
    Path(path).write_bytes(b"".join(lines))


def test_a_reply_stands_as_it_was_read_though_today_it_would_be_refused():
    path = composite("return rlm('x', null, { use: worker })", slots={"worker": {"ensures": ["a", "b"]}})
    troth.run(path, seats=Recorder('{"a": 1, "b": 2}').seats, journal="run.jsonl")
    rewrite("run.jsonl", lambda line: line | {"reply": "a is 1, b is 2"} if "reply" in line else line)
    assert cli("replay", "run.jsonl").json == {"a": 1, "b": 2}


@pytest.mark.parametrize(("grading", "status"), [(0, "ok"), (GRADING, "failed")])
def test_clause_outcomes_are_compared_only_if_they_were_graded_alike(grading, status):
    troth.run(composite("return 1", slots=(), ensures=["It is fine"]), journal="run.jsonl")

    def regraded(line):
        if "clauses" not in line:
            return line
        return line | {"grading": grading, "clauses": [line["clauses"][0] | {"outcome": "held"}]}

    rewrite("run.jsonl", regraded)
    assert cli("replay", "run.jsonl", "--json").json["status"] == status
