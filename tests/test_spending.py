"""Limits that hold, seats that slow down, and replies that are kept when a sibling fails."""

import json
import threading
from pathlib import Path

import pytest
from conftest import attempt, cli, codes, composite, finish, start, until, write
from loopback import Raw, chat, message, response

from troth.runtime import scheduler
from troth.seats import rates

FAN = "return Promise.all(Array.from({ length: n }, (_, at) => rlm(`call ${at}`, null, { use: worker })))"
ASK = "return rlm(task_brief, null, { use: worker })"
LIMITED = Raw({"error": {"message": "slow down"}}, 429)


def wordy(provider, length, *, reports=True):
    """Each reply is so many tokens, or is cut off by the cap. Gives the list of what each request used."""
    used = []

    def answer(seen):
        cap = next((value for key, value in seen.body.items() if key.startswith("max_")), length)
        tokens, is_cut = min(cap, length), cap < length
        used.append(10 + tokens)
        usage = {"input_tokens": 10, "output_tokens": tokens}
        if seen.path.endswith("messages"):
            return Raw(message("word " * tokens, stop="max_tokens" if is_cut else "end_turn", usage=usage))
        if seen.path.endswith("responses"):
            ending = {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}} if is_cut else {}
            return Raw(response("word " * tokens, usage=usage, **ending))
        usage = {"prompt_tokens": 10 * reports, "completion_tokens": tokens * reports}
        return Raw(chat("word " * tokens, finish="length" if is_cut else "stop", usage=usage))

    provider.answer = answer
    return used


def fan(provider, n, limits, /, **seat):
    path = composite(FAN, config={"n": "integer"})
    return attempt(path, {"n": n}, seats={"default": provider.seat(**seat)}, limits=limits)


@pytest.mark.parametrize(
    "seat",
    [
        {},
        {"provider": "anthropic"},
        {"wire": "responses"},
        {"max_tokens": 30_000},
        {"extra_body": {"max_tokens": None}},
    ],
)
@pytest.mark.parametrize("limits", [{"tokens": 50_000}, {"cost": 5}])
def test_a_limit_holds_with_many_long_replies_at_once(provider, seat, limits):
    used = wordy(provider, 12_000)
    run = fan(provider, 24, limits, price={"input": 100, "output": 100}, **seat)
    assert codes(run) == ["E406"]
    assert 48_000 < sum(used) <= 50_000


def test_a_limit_holds_for_a_batch_and_a_reply_that_was_cut_is_asked_for_again(provider):
    used = wordy(provider, 12_000)
    write("troth.yaml", {"seats": {"default": provider.seat()}})
    composite(
        f"try {{ {ASK.replace('return', 'return await')} }} catch {{ return 'caught' }}",
        config={"task_brief": "string"},
    )
    command = ["batch", "sample.yaml", write("rows.csv", "task_brief\n" + "a\n" * 8), "--out", "out.jsonl"]
    assert cli(*command, "--limit", "tokens=50000").status == 3
    assert sum(used) <= 50_000
    assert cli(*command, "--limit", "tokens=99000").status == 0
    assert {len(json.loads(line)["result"].split()) for line in Path("out.jsonl").read_text().splitlines()} == {12_000}


@pytest.mark.parametrize(("length", "n"), [(100, 24), (12_000, 4), (1, 1)])
def test_a_job_that_just_fits_its_limit_finishes(provider, length, n):
    wordy(provider, length)
    assert fan(provider, n, {"tokens": n * (length + 10) + 5}).status == "ok"


def test_a_server_that_reports_no_usage_is_held_to_an_estimate(provider):
    used = wordy(provider, 8000, reports=False)
    run = fan(provider, 25, {"tokens": 30_000})
    assert [found.code for found in run.diagnostics] == ["E406", "W121"]
    assert 15_000 < sum(used) <= 30_000


def test_prompts_that_are_denser_than_their_estimate_do_not_all_leave_at_once(provider):
    provider.will(Raw(chat("fine", usage={"prompt_tokens": 6000, "completion_tokens": 1})))
    path = composite(FAN.replace("`call ${at}`", "' 1,2'.repeat(1500)"), config={"n": "integer"})
    attempt(path, {"n": 16}, seats={"default": provider.seat(max_tokens=50)}, limits={"tokens": 35_000})
    assert len(provider.seen) == 5


def test_with_no_limit_a_request_has_no_cap(provider):
    fan(provider, 1, {"calls": 5})
    assert "max_tokens" not in provider.seen[0].body


@pytest.mark.parametrize(
    ("says", "most"),
    [
        ("max_tokens is too large: 16000. This model supports at most 4096 completion tokens.", 4096),
        ("This model's maximum context length is 8192 tokens. However, you requested 16010 tokens.", 8190),
        ("`inputs` tokens + `max_new_tokens` must be <= 4,096.", 4094),
        ("a maxOutputTokens value of 16000 but the supported range is from 1 (inclusive) to 8193 (exclusive)", 8192),
        ("max_tokens must be at most 512", 512),
    ],
)
def test_a_cap_is_lowered_to_the_models_own_limit(provider, says, most):
    provider.answer = lambda seen: Raw({"error": {"message": says}}, 400) if seen.body["max_tokens"] > most else "fine"
    assert fan(provider, 3, {"tokens": 20_000}).status == "ok"
    assert len(provider.seen) == 4


def test_a_server_that_wants_the_cap_under_its_other_name(provider):
    refusal = Raw({"error": {"message": "Use max_completion_tokens in place of max_tokens."}}, 400)
    provider.answer = lambda seen: refusal if "max_tokens" in seen.body else "fine"
    assert fan(provider, 1, {"tokens": 500}).status == "ok"
    assert provider.seen[-1].body["max_completion_tokens"] < 500


@pytest.mark.parametrize("is_nested", [False, True])
def test_the_cause_is_shown_at_once_and_the_replies_on_their_way_are_kept(provider, is_nested):
    shown = threading.Event()

    def answer(seen):
        until(lambda: len(provider.seen) >= 12)
        return Raw({}, 403) if seen.prompt == "call 5" and not shown.is_set() else shown.wait(60) and "fine"

    provider.answer = answer
    write("troth.yaml", {"seats": {"default": provider.seat()}})
    composite(FAN, config={"n": {"type": "integer", "default": 12}}, name="composites/fan")
    parent = composite("return rlm(null, null, { use: 'fan', compositeState: {} })", ())
    process = start("run", parent if is_nested else "fan")
    assert "HTTP 403" in process.stderr.readline()
    shown.set()
    assert finish(process).status == 3
    assert cli("resume", "last").status == 0
    assert len(provider.seen) == 13


def test_a_reply_that_never_comes_is_not_waited_for_and_holds_up_no_fallback(provider, monkeypatch):
    provider.answer = lambda seen: provider.hang(300) if seen.prompt == "call 0" else Raw({}, 403)
    write("troth.yaml", {"seats": {"default": provider.seat()}})
    composite(FAN, config={"n": {"type": "integer", "default": 2}}, name="composites/fan")
    parent = composite("return rlm(null, null, { use: 'fan', compositeState: {} }).catch(() => 'caught')", ())
    monkeypatch.setattr(scheduler, "PATIENCE", 300)
    assert cli("run", parent).out == "caught\n"
    monkeypatch.setattr(scheduler, "PATIENCE", 0.05)
    assert cli("run", "fan").status == 3


def test_no_call_fails_under_a_rate_limit(provider):
    allowed = []

    def answer(seen):
        with provider.lock:
            if sum(at > seen.time - 0.1 for at in allowed) >= 4:
                return LIMITED
            allowed.append(seen.time)
        return "fine"

    provider.answer = answer
    assert fan(provider, 60, {}, retries=1).status == "ok"
    assert len(provider.seen) < 110


def test_a_seat_speeds_up_again_and_never_passes_the_rate_that_it_was_given(monkeypatch):
    now = [100.0]
    monkeypatch.setattr(rates, "monotonic", lambda: now[0])
    free, bound = rates.Rate(None), rates.Rate(600)
    for rate in (free, bound):
        for _ in range(6):
            now[0] += 1
            assert rate.refused(now[0] - 0.5, None, is_alone=False)
        assert rate.interval == 4
        for _ in range(200):
            rate.answered()
    assert (free.interval, bound.interval) == (0, 0.1)
    for goes_on in (True, True, False):
        now[0] += 40
        assert free.refused(now[0], None, is_alone=True) is goes_on


@pytest.mark.parametrize(
    "trouble",
    [LIMITED, Raw({}, 503), Raw({"error": "API key not valid"}, 400), Raw({"error": {"code": "server_error"}})],
)
@pytest.mark.parametrize(
    ("loop", "metric"),
    [
        (ASK, "result === 'fine'"),
        (f"{ASK}.catch(() => 'unsure')", "result === 'fine'"),
        ("return task_brief", {"judge": "So"}),
    ],
)
def test_an_outage_is_not_scored_and_repeating_the_eval_goes_on(provider, trouble, loop, metric):
    write("troth.yaml", {"seats": {"default": provider.seat(retries=0)}})
    usual = provider.answer
    provider.answer = lambda seen: trouble if "row-b" in seen.prompt else usual(seen)
    spec = {
        "subject": composite(loop, config={"task_brief": "string"}),
        "metrics": {"m": metric},
        "thresholds": {"m": 1},
    }
    path = write("a.eval.yaml", spec | {"rows": write("rows.csv", "task_brief\nrow-a\nrow-b\nrow-c\n")})
    done = cli("eval", path, "--json")
    assert (done.status, done.json["complete"], done.json["metrics"]["m"]["rate"]) == (3, False, 1)
    provider.answer, provider.seen = usual, []
    assert cli("eval", path).status == 0
    assert len(provider.seen) == 1


def test_an_eval_that_goes_on_does_not_try_its_wrong_answers_again(provider):
    write("troth.yaml", {"seats": {"default": provider.seat(retries=0)}})
    provider.answer = lambda seen: Raw({}, 503) if seen.prompt == "a" else "prose"
    subject = composite(
        "return JSON.parse(await rlm(task_brief, null, { use: worker }))", config={"task_brief": "string"}
    )
    path = write("a.eval.yaml", {"subject": subject, "rows": write("rows.csv", "task_brief\na\nb\n")})
    cli("eval", path)
    provider.will("1")
    assert cli("eval", path, "--json").json["metrics"]["ok"]["rate"] == 0.5


def test_an_outage_that_a_fallback_makes_good_is_scored(provider):
    write("troth.yaml", {"seats": {name: provider.seat(model=name, retries=0) for name in ("down", "up")}})
    provider.answer = lambda seen: Raw({}, 503) if seen.model == "down" else "fine"
    spec = {"subject": "fallback-chain", "set": {"chain": ["down", "up"]}, "rows": write("rows.csv", "task_brief\na\n")}
    assert cli("eval", write("a.eval.yaml", spec)).status == 0
