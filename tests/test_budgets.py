"""Limits on calls, tokens, cost and time, and the replies that are kept when a run fails."""

import json
import threading
from pathlib import Path

import pytest
from conftest import Recorder, attempt, cli, codes, composite, finish, start, until, write
from loopback import Raw, chat, message, response

import troth
from troth.runtime import scheduler

FAN = "return Promise.all(Array.from({ length: n }, (_, at) => rlm(`call ${at}`, null, { use: worker })))"
ASK = "return rlm(task_brief, null, { use: worker })"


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
@pytest.mark.heavy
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


CATCHING = "try { return await rlm('Go', null, { use: worker }) } catch { return 'caught' }"


FOREVER = "for (;;) try { await rlm('Go', null, { use: worker }) } catch {}"


def test_every_attempt_counts_and_no_loop_can_catch_a_spent_budget(provider):
    provider.will(Raw({}, 500, {"retry-after-ms": "1"}))
    run = attempt(composite(FOREVER), seats={"default": provider.seat()}, limits={"calls": 5})
    assert run.status == "failed"
    assert codes(run) == ["E406"]
    assert len(provider.seen) == 5


def test_a_fan_out_that_cannot_finish_does_not_start():
    model = Recorder()
    path = composite("return Promise.all(Array.from({ length: 2001 }, () => rlm('x', null, { use: worker })))")
    assert codes(attempt(path, seats=model.seats)) == ["E406"]
    assert model.requests == []


@pytest.mark.parametrize("limits", [{"tokens": 56}, {"cost": 0.056}])
def test_tokens_and_cost_are_reserved_before_parallel_calls_are_sent(provider, limits):
    provider.will(Raw(chat("fine", usage={"prompt_tokens": 1, "completion_tokens": 10})))
    path = composite("return Promise.all(Array.from({ length: 16 }, () => rlm('x', null, { use: worker })))")
    run = attempt(
        path, seats={"default": provider.seat(max_tokens=10, price={"input": 1000, "output": 1000})}, limits=limits
    )
    assert codes(run) == ["E406"]
    assert len(provider.seen) == 5
    assert run.usage.cost == pytest.approx(0.055)


def test_a_cost_limit_needs_prices(provider):
    run = attempt(composite(CATCHING), seats={"default": provider.seat()}, limits={"cost": 1})
    assert codes(run) == ["E203"]
    assert provider.seen == []


def test_the_providers_own_cost_wins_and_cached_tokens_have_their_price(provider):
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "prompt_tokens_details": {"cached_tokens": 60}}
    provider.will(Raw(chat("a", usage=usage)), Raw(chat("b", usage=usage | {"cost": 0.5})))
    seats = {"default": provider.seat(price={"input": 10, "cached_input": 1, "output": 100})}
    assert [troth.run(composite(CATCHING), seats=seats).usage.cost for _ in "ab"] == [pytest.approx(0.00146), 0.5]


@pytest.mark.heavy
def test_seconds(provider):
    provider.answer = lambda seen: provider.hang()
    run = attempt(composite(FOREVER), seats={"default": provider.seat(price={"input": 1})}, limits={"seconds": 2})
    assert codes(run) == ["E406"]
    assert run.usage.cost is None


def test_depth_is_limited_where_only_the_run_can_tell():
    composite(
        "const ask = rlm; return ask('x', null, { use: next, compositeState: { next } })", name="deep", slots=("next",)
    )
    run = attempt("deep.yaml", {"next": "deep"}, limits={"depth": 3})
    assert codes(run) == ["E406"]
    assert "3 deep" in run.diagnostics[0].message
