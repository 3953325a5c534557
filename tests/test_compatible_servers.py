"""Servers that speak a provider's format without being that provider; clouds' keys; and proxies."""

import base64
import gzip
import itertools
import json
import sys
from pathlib import Path

import pytest
from conftest import as_own_address, attempt, cli, codes, composite, write
from loopback import Provider, Raw, chat, events
from test_providers import ASK, ask

WITH_RECORDS = "return rlm('Go', [{ n: 1 }], { use: worker })"
TWICE = "await rlm('Go', null, { use: worker }); return rlm('Go', null, { use: worker })"
PAIR = {"worker": {"ensures": ["a", "b"]}}
COMMON = {"model", "messages", "max_tokens", "temperature", "response_format", "tools", "stream"}


def refusing(field, answer="fine", said="unknown field"):
    return lambda seen: Raw({"error": {"message": said}}, 400) if field in seen.body else answer


def warnings(run):
    return [found.code for found in run.diagnostics if found.severity == "warning"]


def ping(provider, **options):
    write("troth.yaml", {"seats": {"default": provider.seat(**options)}})
    return cli("seats", "--ping")


def test_openais_own_fields_go_only_to_openai(provider, monkeypatch):
    options = {"model": "gpt-6", "max_tokens": 10, "retention": "none", "price": {"call": 0}}
    ask(provider, loop=WITH_RECORDS, **options)
    as_own_address(monkeypatch, provider)
    ask(provider, loop=WITH_RECORDS, **options)
    elsewhere, own = (seen.body for seen in provider.seen)
    assert elsewhere.keys() <= COMMON
    assert elsewhere["max_tokens"] == 10
    assert "prompt_cache" not in json.dumps(elsewhere)
    assert {"prompt_cache_key", "store", "max_completion_tokens"} <= own.keys()


def test_null_removes_a_field(provider):
    extra = {"prompt_cache_key": None, "provider": {"require_parameters": None}, "absent": None}
    ask(
        provider,
        "openrouter",
        WITH_RECORDS,
        schemas={"worker": {"type": "object", "additionalProperties": False}},
        extra_body=extra,
    )
    body = provider.seen[0].body
    assert body["provider"] == {}
    assert body.keys() & {"prompt_cache_key", "absent"} == set()


def test_a_server_that_wants_the_other_cap_gets_it(provider):
    provider.answer = refusing("max_tokens", said="Use 'max_completion_tokens' instead.")
    assert ask(provider, loop=TWICE, max_tokens=10, retries=0).status == "ok"
    assert [seen.body.get("max_completion_tokens") for seen in provider.seen] == [None, 10, 10]


def test_a_cap_that_is_ignored_is_remarked(provider):
    provider.will(Raw(chat("long", usage={"prompt_tokens": 1, "completion_tokens": 5000})))
    assert warnings(ask(provider, max_tokens=10)) == ["W121"]


def test_a_passing_refusal_does_not_cost_later_calls_their_schema(provider):
    provider.will(Raw({"error": {"message": "loading"}}, 400), {"a": 1, "b": 2})
    assert ask(provider, loop=TWICE, slots=PAIR).status == "ok"
    assert [bool(seen.schema) for seen in provider.seen] == [True, False, True]


def test_a_refused_schema_falls_back_to_the_prompt_once_with_a_warning(provider):
    provider.answer = refusing("response_format", {"a": 1, "b": 2}, "no response_format in {temperature: 0}")
    write("troth.yaml", {"seats": {"default": provider.seat(retries=0, temperature=0)}})
    run = cli("run", composite(TWICE, slots=PAIR), "--json").json
    assert run["result"] == {"a": 1, "b": 2}
    assert run["usage"]["calls"] == 3
    assert [one["code"] for one in run["diagnostics"]] == ["W121"]
    assert cli("replay", "last", "--json").json == run
    assert "W121" in cli("batch", "sample.yaml", write("rows.csv", "task_brief\nx"), "--out", "out.csv").err


@pytest.mark.parametrize(("choice", "faults"), [("prompt", []), ("native", ["E401"])])
def test_a_seat_chooses_how_schemas_are_sent(provider, choice, faults):
    provider.answer = refusing("response_format", {"a": 1, "b": 2})
    run = attempt(composite(ASK, slots=PAIR), seats={"default": provider.seat(schemas=choice)})
    assert [found.code for found in run.diagnostics] == faults
    assert len(provider.seen) == 1
    assert all("schemas: prompt" in found.help for found in run.diagnostics)


def test_a_stream_goes_without_its_options_where_they_are_refused(provider):
    whole = {"choices": [{"delta": {"content": "fine"}, "finish_reason": "stop"}]}
    provider.answer = refusing("stream_options", events(whole), "unknown field: stream_options")
    assert ask(provider, stream=True).result == "fine"


@pytest.mark.parametrize(
    ("word", "faults"),
    [
        ("eos", []),
        ("STOP", []),
        ("end_turn", []),
        ("eos_token", []),
        ("MAX_TOKENS", ["E403"]),
        ("error", ["E401"]),
        ("abort", ["E401"]),
    ],
)
def test_the_words_for_how_a_reply_ended(provider, word, faults):
    provider.will(Raw(chat("fine", finish=word)))
    assert codes(ask(provider)) == faults


def test_a_ping_is_refused_where_a_call_would_be(provider):
    provider.answer = refusing("prompt_cache_key")
    write("troth.yaml", {"seats": {"default": provider.seat("openrouter")}})
    assert cli("seats", "--ping").status == 3
    provider.answer = refusing("response_format")
    assert "only in the prompt" in ping(provider).out
    assert ping(provider, schemas="native").status == 3
    write("troth.yaml", {"seats": {"default": provider.seat()}, "limits": {"cost": 1}})
    assert "has no price" in cli("seats", "--ping").out


TOKENS = [
    sys.executable,
    "-c",
    "import os; print(f'short-lived-{len(os.listdir(\"asked\"))}'); open(f'asked/{os.getpid()}', 'w')",
]


def test_a_key_from_a_command_is_fetched_again_when_it_has_expired(provider):
    Path("asked").mkdir()
    expired = Raw({"error": {"message": "expired"}}, 401)
    provider.answer = lambda seen: (
        expired if seen.headers["authorization"].endswith("-0") else seen.headers["authorization"]
    )
    loop = "return Promise.all([1, 2, 3].map(() => rlm('Go', null, { use: worker })))"
    run = ask(provider, loop=loop, api_key_command=TOKENS, retries=0)
    assert run.result == ["Bearer [key]"] * 3
    assert len(list(Path("asked").iterdir())) == 2
    provider.will(expired)
    assert ask(provider, api_key_command=TOKENS).usage.calls == 2


@pytest.mark.parametrize(
    "script", ["echo first-line; echo no first-line >&2; exit 1", "echo first-line; echo second-line"]
)
def test_a_command_that_gives_no_key_stops_the_run_before_it_sends(provider, script):
    run = ask(provider, api_key_command=["sh", "-c", script])
    assert codes(run) == ["E203"]
    assert provider.seen == []
    assert "first-line" not in str(run.diagnostics[0])


def test_a_proxy_is_used_and_named_but_not_for_this_machine(provider, monkeypatch):
    with Provider() as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy.url.removesuffix("/v1").replace("//", "//me@corp:hid dén@"))
        proxy.will(Raw(b"no route", 403))
        assert ask(provider).status == "ok"
        message = ask(provider, base_url="http://model.invalid/v1").diagnostics[0].message
    assert [seen.path for seen in proxy.seen] == ["http://model.invalid/v1/chat/completions"]
    assert base64.b64decode(proxy.seen[0].headers["proxy-authorization"].split()[1]) == "me@corp:hid dén".encode()
    assert f"through the proxy 127.0.0.1:{proxy.server_port}" in message
    assert "through the proxy" in ask(provider, base_url="http://model.invalid/v1", retries=0).diagnostics[0].message


def test_a_socks_proxy_is_refused(provider, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", f"socks5://127.0.0.1:{provider.server_port}")
    run = ask(provider, base_url="http://model.invalid/v1")
    assert run.status == "invalid"
    assert provider.seen == []
    assert "ALL_PROXY names a SOCKS" in run.diagnostics[0].message


def test_a_request_whose_kept_connection_dies_is_counted_before_it_is_sent_again(provider):
    provider.RequestHandlerClass = type("Kept", (provider.RequestHandlerClass,), {"protocol_version": "HTTP/1.1"})
    whole = json.dumps(chat("fine")).encode()
    provider.answer = lambda seen: 1 / (len(provider.seen) != 2) and Raw(whole, 200, {"Content-Length": len(whole)})
    run = ask(provider, loop=TWICE, price={"input": 1})
    assert run.status == "ok"
    assert len(provider.seen) == 3
    assert run.usage.calls == 3
    assert run.usage.unpriced_calls == 1


def test_a_stream_that_is_held_open_after_its_end_is_not_waited_for(provider):
    whole = {"choices": [{"delta": {"content": "fine"}, "finish_reason": "stop"}]}
    stream = events(whole, "[DONE]")
    stream.body = itertools.chain(stream.body, (provider.hang().encode() for _ in "x"))
    provider.will(stream)
    assert ask(provider, stream=True, timeout=10).result == "fine"


def test_a_compressed_reply_is_read_and_held_to_the_limit(provider):
    bodies = [json.dumps(chat("fine")).encode(), b" " * 2**25]
    provider.will(*(Raw(gzip.compress(body), 200, {"Content-Encoding": "gzip"}) for body in bodies))
    assert ask(provider).result == "fine"
    assert "8 MB" in ask(provider).diagnostics[0].message
