"""Resuming a run whose clause was broken by a reply."""

import shlex
from pathlib import Path

import pytest
from conftest import Recorder, cli, codes, composite, outcome, serve, until, write
from shop import Shop, agent, uses

TWICE = "const first = await rlm('one', null, { use: worker }); return rlm('two ' + first, null, { use: worker })"
NONE_BAD = "calls.worker.every(call => call.reply !== 'bad')"


def resumed(path, seats, input=None):
    async def work(client):
        first = await outcome(client.run(path, input, trusted=True))
        return first, await outcome(client.resume(first.id))

    first, second = serve(work, seats=seats, journals="runs")
    assert first.status == "broken"
    assert cli("replay", f"runs/{first.id}.jsonl", "--json").json["status"] == second.status
    return second


@pytest.mark.parametrize(
    ("section", "check", "replies", "briefs"),
    [
        ("invariants", NONE_BAD, ["bad", "good"], ["one", "one", "two good"]),
        ("invariants", NONE_BAD, ["a", "bad", "good"], ["one", "two a", "two a"]),
        ("ensures", NONE_BAD, ["a", "bad", "good"], ["one", "two a", "two a"]),
        ("ensures", "result !== 'bad'", ["a", "bad", "good"], ["one", "two a", "two a"]),
    ],
)
def test_the_one_call_is_asked_again(section, check, replies, briefs):
    model = Recorder(*replies)
    run = resumed(composite(TWICE, **{section: [{"text": "So", "check": check}]}), model.seats)
    assert run.result == "good"
    assert [request.brief for request in model.requests] == briefs
    assert run.usage.calls == 3


@pytest.mark.parametrize(
    ("section", "check", "asked"),
    [
        ("invariants", "calls.worker.length <= 1", 1),
        ("invariants", "calls.worker[0].reply !== 'bad' || calls.worker.length === 1", 1),
        ("ensures", "same(result, calls.worker[0].reply)", 2),
        ("ensures", "calls.worker.length === 3", 2),
        ("ensures", NONE_BAD, 2),
    ],
)
def test_a_loops_own_breach_and_a_reply_that_was_built_on_stand(section, check, asked):
    model = Recorder("bad", "good")
    run = resumed(composite(TWICE, **{section: [{"text": "So", "check": check}]}), model.seats)
    assert run.status == "broken"
    assert len(model.requests) == asked


def test_a_reply_within_a_child_and_one_that_a_judge_faulted():
    composite(TWICE, name="child", ensures=[{"text": "It is polite", "judge": "result"}])
    model, judge = (
        Recorder("a", "rude", "kind"),
        Recorder(*({"reason": "So.", "verdict": one} for one in ("broken", "held"))),
    )
    run = resumed(
        composite("return rlm('x', null, { use: 'child' })", ()), model.seats | {"clause-judge": judge.answer}
    )
    assert run.result == "kind"
    assert len(model.requests) == 3
    assert len(judge.requests) == 2


def test_the_reply_of_a_tool_stands():
    shop = Shop(uses(5))
    run = resumed(agent({"text": "So", "check": "calls.pay.every(call => call.reply !== 'paid')"}), shop.seats)
    assert codes(run) == ["E301"]
    assert shop.paid == [5]


def test_the_reply_of_a_person_stands():
    path = composite(TWICE, {"worker": {"default": "human"}}, invariants=[{"text": "So", "check": NONE_BAD}])
    cli("run", path)
    assert [cli("resume", "last", *more).status for more in (["--reply", "1=bad"], [])] == [1, 1]


def test_a_script_goes_on_to_its_next_reply():
    path = composite(TWICE, invariants=[{"text": "So", "check": NONE_BAD}])
    assert cli("run", path, "--script", write("s.yaml", {"worker": ["a", "bad", "good"]})).status == 1
    assert cli("resume", "last").out == "good\n"


def test_replies_on_their_way_are_kept_and_a_resume_is_held_to_the_same_expectations(provider):
    write("troth.yaml", {"seats": {"default": provider.seat()}})

    def answer(seen):
        if seen.prompt != "first":
            until(lambda: b"call_cancelled" in Path("run.jsonl").read_bytes())
            return "good"
        until(lambda: len(provider.seen) >= 3)
        return "bad" if len(provider.seen) == 3 else "good"

    provider.answer = answer
    loop = "return Promise.all(['first', 'b', 'c'].map(brief => rlm(brief, null, { use: worker })))"
    path = composite(loop, invariants=[{"text": "So", "check": NONE_BAD}], report="return [{ title: 'T', rows: [] }]")
    options = ["--expect", "result.length === 2", "--report", "r.html"]
    assert shlex.join(["resume", "run.jsonl", *options]) in cli("run", path, "--journal", "run.jsonl", *options).err
    assert [cli("resume", "run.jsonl", *options).status for _ in range(2)] == [4, 4]
    assert len(provider.seen) == 4
    assert Path("r.html").exists()
    assert cli("replay", "run.jsonl").status == 0


def test_a_reply_that_comes_after_the_break_is_on_disk_at_once(provider):
    write("troth.yaml", {"seats": {"default": provider.seat(retries=0)}})
    on_disk = []

    def answer(seen):
        until(lambda: len(provider.seen) == 3)
        if awaited := {"b": b"call_cancelled", "c": b"good b"}.get(seen.prompt):
            until(lambda: awaited in Path("run.jsonl").read_bytes())
            on_disk.append(awaited)
        return f"good {seen.prompt}" if awaited else "bad"

    provider.answer = answer
    loop = "return Promise.all(['a', 'b', 'c'].map(brief => rlm(brief, null, { use: worker })))"
    cli("run", composite(loop, invariants=[{"text": "So", "check": NONE_BAD}]), "--journal", "run.jsonl")
    assert on_disk == [b"call_cancelled", b"good b"]
