"""What providers say of cost and of errors is used and shown."""

import json
import subprocess
import sys

import pytest
from conftest import attempt, cli, codes, composite, write
from loopback import Raw, chat, message
from test_providers import ASK, NOW, ask

MANY = "for (let n = 0; n < 5; n++) await rlm('Go', null, { use: worker })"


def costing(**usage):
    return Raw(chat("fine", usage={"prompt_tokens": 10, "completion_tokens": 2} | usage))


@pytest.mark.parametrize(
    ("usage", "cost"),
    [
        ({"cost": 0.01, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.21}}, 0.22),
        ({"cost": 0.21, "is_byok": False, "cost_details": {"upstream_inference_cost": 0.21}}, 0.21),
        ({"cost": 0, "is_byok": True}, None),
        ({"cost_in_usd_ticks": 25 * 10**8}, 0.25),
        ({"cost": True}, None),
    ],
)
def test_the_providers_own_figure(provider, usage, cost):
    provider.will(costing(**usage))
    assert ask(provider, "openrouter").usage.cost == cost


def test_the_providers_figure_trips_the_limit_whatever_the_seats_price(provider):
    provider.will(costing(cost=0, is_byok=True, cost_details={"upstream_inference_cost": 0.21}))
    run = attempt(
        composite(MANY), seats={"default": provider.seat("openrouter", price={"input": 1})}, limits={"cost": 0.3}
    )
    assert codes(run) == ["E406"]
    assert run.usage.cost == 0.42


@pytest.mark.parametrize(
    ("options", "price", "cost"), [({}, {}, 0.5), ({"cache": "1h"}, {}, 0.8), ({}, {"cache_write": 3}, 0.6)]
)
def test_a_write_to_the_cache_costs_more(provider, options, price, cost):
    provider.will(Raw(message("fine", usage={"cache_creation_input_tokens": 200_000})))
    usage = ask(provider, "anthropic", price={"input": 2} | price, **options).usage
    assert usage.cost == cost
    assert usage.cache_write_tokens == 200_000


def test_what_is_known_is_shown_beside_what_is_missing(provider):
    provider.will(Raw(b"<html>"), costing(cost=0.4))
    write("troth.yaml", {"seats": {"default": provider.seat()}})
    path = composite("await rlm('Go', null, { use: worker }).catch(() => 0);" + ASK)
    assert "$0.40 + 1 call of unknown cost" in cli("run", path).err
    usage = cli("replay", "last", "--json").json["usage"]
    assert [usage[key] for key in ("cost", "known_cost", "estimated_cost", "unpriced_calls")] == [None, 0.4, None, 1]


def test_the_table_gives_an_estimate_and_a_cost_limit(provider):
    provider.will(Raw(message("fine", "claude-sonnet-5", usage={"input_tokens": 100_000, "output_tokens": 0})))
    write("troth.yaml", {"seats": {"default": provider.seat("anthropic", "claude-sonnet-5")}})
    run = cli("run", composite(MANY), "--limit", "cost=0.3", "--json").json
    assert run["diagnostics"][0]["code"] == "E406"
    assert run["usage"]["cost"] is None
    assert run["usage"]["calls"] == 1
    assert run["usage"]["estimated_cost"] == pytest.approx(0.2)
    assert cli("resume", "last", "--limit", "cost=0.35", "--json").json["usage"]["calls"] == 2
    assert all("(estimate)" in text for text in (cli("runs").out, cli("run", "sample.yaml", "--dry-run").out))
    priced = ask(provider, "anthropic", model="claude-sonnet-5", price={"input": 1}).usage
    assert priced.cost == 0.1
    assert priced.estimated_cost is None


def test_a_model_that_the_table_lacks_needs_a_price(provider):
    run = attempt(composite(ASK), seats={"default": provider.seat("anthropic", "unheard-of")}, limits={"cost": 1})
    assert codes(run) == ["E203"]
    assert provider.seen == []
    assert "does not list `unheard-of`" in str(run.diagnostics[0])


def test_the_table_is_not_loaded_where_it_is_not_needed(provider):
    seats = [provider.seat(), provider.seat("anthropic", "claude-sonnet-5", price={"input": 1})]
    runs = f"[troth.run({composite(ASK)!r}, seats={{'default': seat}}) for seat in {seats}]"
    code = f"import sys, troth; {runs}; print('genai_prices' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "False\n"


def exhausted(*details):
    return Raw([{"error": {"code": 429, "message": "Exhausted", "details": list(details)}}], 429)


@pytest.mark.heavy
def test_a_wait_in_the_body_is_kept_and_a_spent_day_is_not_retried(provider):
    provider.will(exhausted({"retryDelay": "0.9s"}), "fine")
    assert ask(provider, "gemini").result == "fine"
    assert provider.seen[1].time - provider.seen[0].time >= 0.9
    provider.will(exhausted({"violations": [{"quotaId": "GenerateRequestsPerDayPerProject"}]}, {"retryDelay": "0s"}))
    run = ask(provider, "gemini")
    assert run.usage.calls == 1
    assert "day's quota" in run.diagnostics[0].help


def refused(**fault):
    return Raw({"error": {"message": "No"} | fault}, 400, NOW)


@pytest.mark.parametrize(
    ("name", "answer", "says"),
    [
        ("openrouter", refused(metadata={"raw": json.dumps({"error": {"message": "image too wide"}})}), "too wide"),
        ("openrouter", refused(metadata={"raw": "upstream is full"}), "upstream is full"),
        ("anthropic", refused(message="`temperature` is deprecated for this model."), "remove it from the seat"),
        ("openai", refused(param="temperature"), "remove it from the seat"),
        ("openai", refused(code="content_filter"), "filter objects"),
        ("openai", refused(code="context_length_exceeded"), "larger context"),
        ("gemini", Raw(chat("", finish="content_filter: SAFETY")), "filter objects"),
        ("anthropic", Raw(message("x", stop="schema_enforcement_failed")), "schemas: prompt"),
        ("anthropic", Raw(message("x", stop="model_context_window_exceeded")), "larger context"),
    ],
)
def test_an_error_is_named_with_its_way_out(provider, name, answer, says):
    provider.will(answer)
    run = ask(provider, name, temperature=0.5)
    assert run.usage.calls == 1
    assert says in str(run.diagnostics[0])
