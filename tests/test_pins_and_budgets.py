import pytest
from conftest import Recorder, attempt, codes, composite, write
from loopback import Raw, chat

import troth

CATCHING = "try { return await rlm('Go', null, { use: worker }) } catch { return 'caught' }"
PINNED = {"worker": {"pin": "maker/sol"}}
FOREVER = "for (;;) try { await rlm('Go', null, { use: worker }) } catch {}"


@pytest.mark.parametrize(
    ("reported", "status"),
    [
        ("maker/sol", "ok"),
        ("maker/sol-20260709", "ok"),
        ("maker/sol-2026-07-09", "ok"),
        ("maker/sol-pro", "broken"),
        ("maker/sol-5", "broken"),
        ("maker/sol-20269999", "broken"),
        (None, "broken"),
    ],
)
def test_every_reply_must_report_the_pinned_model(provider, monkeypatch, reported, status):
    monkeypatch.setenv("SOL", "maker/sol")
    provider.will(Raw(chat("fine", reported)))
    run = attempt(composite(CATCHING, slots=PINNED), {"worker": "sol"}, seats={"sol": provider.seat(model="${SOL}")})
    assert (run.status, run.usage.input_tokens) == (status, 10)


@pytest.mark.parametrize(
    ("bound", "code"),
    [
        (None, "E203"),
        ("missing", "E203"),
        ("unset", "E203"),
        ("changed", "E305"),
        ("default", "E305"),
        ("function", "E305"),
        ("child", "E305"),
    ],
)
def test_nothing_gets_round_a_pin(provider, monkeypatch, bound, code):
    monkeypatch.setenv("CHANGED", "maker/luna")
    composite("return 1", name="child", slots=())
    composite(f"await rlm('First', null, {{ use: other }}); {CATCHING}", slots=("worker", "other"))
    program = write("p.yaml", {"kind": "program", "compose": "sample", "pins": {"worker": "maker/sol"}})
    seats = {"default": provider.seat(), "function": Recorder().answer}
    seats |= {name: provider.seat(model=f"${{{name.upper()}}}") for name in ("unset", "changed")}
    assert (codes(attempt(program, {"worker": bound}, seats=seats)), provider.seen) == ([code], [])


def test_the_model_option_cannot_override_a_pin(provider):
    path = composite(CATCHING.replace("worker }", "worker, model: 'other' }"), slots=PINNED)
    run = attempt(path, {"worker": "sol"}, seats={"sol": provider.seat(model="maker/sol"), "other": provider.seat()})
    assert (codes(run), provider.seen) == (["E305"], [])


def test_a_list_is_pinned_position_by_position(provider):
    path = composite("return rlm('Go', null, { use: panel[1] })", slots={"panel": {"list": True, "pin": ["a", "b"]}})
    seats = {name: provider.seat(model=name) for name in "ab"}
    statuses = [attempt(path, {"panel": list(order)}, seats=seats).status for order in ("ab", "ba", "a", "abb")]
    assert statuses == ["ok", "broken", "broken", "broken"]


def test_every_attempt_counts_and_no_loop_can_catch_a_spent_budget(provider):
    provider.will(Raw({}, 500, {"retry-after-ms": "1"}))
    run = attempt(composite(FOREVER), seats={"default": provider.seat()}, limits={"calls": 5})
    assert (run.status, codes(run), len(provider.seen)) == ("failed", ["E406"], 5)


def test_a_fan_out_that_cannot_finish_does_not_start():
    model = Recorder()
    path = composite("return Promise.all(Array.from({ length: 2001 }, () => rlm('x', null, { use: worker })))")
    assert (codes(attempt(path, seats=model.seats)), model.requests) == (["E406"], [])


@pytest.mark.parametrize("limits", [{"tokens": 56}, {"cost": 0.056}])
def test_tokens_and_cost_are_reserved_before_parallel_calls_are_sent(provider, limits):
    provider.will(Raw(chat("fine", usage={"prompt_tokens": 1, "completion_tokens": 10})))
    path = composite("return Promise.all(Array.from({ length: 16 }, () => rlm('x', null, { use: worker })))")
    run = attempt(
        path, seats={"default": provider.seat(max_tokens=10, price={"input": 1000, "output": 1000})}, limits=limits
    )
    assert (codes(run), len(provider.seen), run.usage.cost) == (["E406"], 5, pytest.approx(0.055))


def test_a_cost_limit_needs_prices(provider):
    run = attempt(composite(CATCHING), seats={"default": provider.seat()}, limits={"cost": 1})
    assert (codes(run), provider.seen) == (["E203"], [])


def test_the_providers_own_cost_wins_and_cached_tokens_have_their_price(provider):
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "prompt_tokens_details": {"cached_tokens": 60}}
    provider.will(Raw(chat("a", usage=usage)), Raw(chat("b", usage=usage | {"cost": 0.5})))
    seats = {"default": provider.seat(price={"input": 10, "cached_input": 1, "output": 100})}
    assert [troth.run(composite(CATCHING), seats=seats).usage.cost for _ in "ab"] == [pytest.approx(0.00146), 0.5]


def test_seconds(provider):
    provider.answer = lambda seen: provider.hang()
    run = attempt(composite(FOREVER), seats={"default": provider.seat(price={"input": 1})}, limits={"seconds": 2})
    assert (codes(run), run.usage.cost) == (["E406"], None)


def test_depth_is_limited_where_only_the_run_can_tell():
    composite(
        "const ask = rlm; return ask('x', null, { use: next, compositeState: { next } })", name="deep", slots=("next",)
    )
    run = attempt("deep.yaml", {"next": "deep"}, limits={"depth": 3})
    assert (codes(run), "3 deep" in run.diagnostics[0].message) == (["E406"], True)
