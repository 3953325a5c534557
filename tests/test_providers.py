"""Each documented behaviour of the providers, imitated on loopback."""

import json
import os
import runpy
import ssl
import subprocess
import time
from email.utils import formatdate

import pytest
from conftest import ROOT, as_own_address, attempt, cli, codes, composite, spawn, write
from loopback import Provider, Raw, chat, message

ASK = "return rlm('Go', null, { use: worker })"
KEY = "sk-test-0123456789"
NOW = {"retry-after-ms": "1"}
SCHEMA = {
    "type": "object",
    "properties": {
        "n": {"$ref": "#/$defs/n"},
        "tags": {"type": "array", "items": {"oneOf": [{"type": "string", "maxLength": 3}]}, "maxItems": 2},
    },
    "required": ["n", "tags"],
    "additionalProperties": False,
    "$defs": {"n": {"type": "integer", "minimum": 5}},
}


def ask(provider, name="openai", loop=ASK, slots=("worker",), schemas=None, given=None, **options):
    path = composite(loop, slots=slots, schemas=schemas, config=dict.fromkeys(given or ()))
    return attempt(path, given, seats={"default": provider.seat(name, **options)})


@pytest.mark.parametrize(
    ("name", "path", "cap", "header"),
    [
        ("openai", "/v1/chat/completions", "max_completion_tokens", "authorization"),
        ("xai", "/v1/chat/completions", "max_completion_tokens", "authorization"),
        ("openrouter", "/v1/chat/completions", "max_tokens", "authorization"),
        ("gemini", "/v1/chat/completions", "max_tokens", "authorization"),
        ("ollama", "/v1/chat/completions", "max_tokens", "authorization"),
        ("anthropic", "/v1/messages", "max_tokens", "x-api-key"),
    ],
)
def test_requests(provider, monkeypatch, name, path, cap, header):
    monkeypatch.setenv("MY_KEY", KEY + "\n")
    as_own_address(monkeypatch, provider, name)
    run = ask(provider, name, max_tokens=9, api_key_env="MY_KEY", extra_body={"user": "me"})
    [seen] = provider.seen
    assert run.result == "fine"
    assert seen.path == path
    assert seen.body[cap] == 9
    assert seen.body["user"] == "me"
    assert seen.headers[header].endswith(KEY)
    assert not {"temperature", "seed", "n"} & seen.body.keys()
    assert run.usage.input_tokens == 10
    assert run.usage.output_tokens == 2
    assert run.usage.cost is None


def test_a_custom_address_gets_no_key_and_no_redirect_is_followed(provider, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    provider.will(Raw(b"", 307, {"Location": provider.url + "/elsewhere"}))
    assert codes(ask(provider)) == ["E401"]
    assert ["authorization" in seen.headers for seen in provider.seen] == [False]


def test_a_missing_key_stops_the_run_before_any_seat_is_called(provider):
    path = composite("await rlm('x', null, { use: a }); await rlm('x', null, { use: b })", slots=("a", "b"))
    run = attempt(
        path, {"b": "keyed"}, seats={"default": provider.seat(), "keyed": provider.seat(api_key_env="NO_KEY")}
    )
    assert run.status == "invalid"
    assert provider.seen == []
    assert "NO_KEY" in run.diagnostics[0].help


def test_a_service_is_anthropics_top_level_system_prompt(provider):
    write("role.yaml", {"kind": "service", "description": "Be brief."})
    ask(provider, "anthropic", "return rlm('Go', null, { use: 'role' })", slots=())
    [seen] = provider.seen
    assert seen.body["system"] == "Be brief."
    assert seen.body["messages"] == [{"role": "user", "content": "Go"}]
    assert seen.headers["anthropic-version"]
    assert seen.body["max_tokens"]


@pytest.mark.parametrize(("name", "bounds"), [("openai", True), ("anthropic", False), ("openrouter", False)])
def test_schemas_are_trimmed_for_the_provider_and_enforced_in_full(provider, name, bounds):
    provider.will({"n": 4, "tags": []}, {"n": 5, "tags": ["abc"]})
    run = ask(provider, name, schemas={"worker": SCHEMA})
    sent = json.dumps(provider.seen[0].schema)
    assert run.result["n"] == 5
    assert run.usage.calls == 2
    assert provider.seen[0].schema["additionalProperties"] is False
    assert ("minimum" in sent) == bounds
    assert ("maxItems" in sent) == bounds
    assert not any(word in sent for word in ("oneOf", "maxLength", "$ref"))
    assert [turn["role"] for turn in provider.seen[1].body["messages"]] == ["user", "assistant", "user"]
    assert provider.seen[0].body.get("provider") == ({"require_parameters": True} if name == "openrouter" else None)


def test_a_recursive_schema_is_loose_or_only_prompted(provider):
    provider.will({})
    tree = {"type": "object", "properties": {"next": {"$ref": "#"}}}
    assert [ask(provider, name, schemas={"worker": tree}).result for name in ("openai", "anthropic")] == [{}, {}]
    assert provider.seen[0].body["response_format"]["json_schema"]["strict"] is False
    assert provider.seen[1].schema is None
    assert '"next"' in provider.seen[1].prompt


@pytest.mark.parametrize("model", ["anthropic/claude-sonnet-5", "gpt-5.6-sol"])
@pytest.mark.parametrize(("counts", "least"), [([70, 100], 1), ([1000, 1100], 0.75)])
def test_the_next_command_hits_the_cache_under_its_documented_rules(provider, model, counts, least):
    assert runpy.run_path(str(ROOT / "evals/cache_hits.py"))["hit_rate"](provider, model, counts) >= least
    assert len({seen.body.get("prompt_cache_key") for seen in provider.seen}) == 1


@pytest.mark.parametrize(
    ("cache", "mark"), [("5m", {"type": "ephemeral"}), ("1h", {"type": "ephemeral", "ttl": "1h"}), ("off", None)]
)
def test_one_process_marks_the_very_list_that_it_sent_for_as_long_as_the_seat_says(provider, cache, mark):
    usage = {"input_tokens": 1, "cache_read_input_tokens": 20, "cache_creation_input_tokens": 2}
    provider.will(Raw(message("ok", usage=usage)))
    loop = "for (const length of sizes) await rlm('Go', Array.from({ length }, (_, n) => ({ n })), { use: worker })"
    usage = ask(provider, "anthropic", loop, cache=cache, given={"sizes": [41, 700]}).usage
    content = provider.seen[1].body["messages"][0]["content"]
    assert (content[40]["cache_control"] == mark) if mark else isinstance(content, str)
    assert usage.cached_tokens == 40
    assert usage.input_tokens == 46


def test_grok_gets_a_stable_conversation_id(provider):
    ask(provider, "xai", "await rlm('a', [1], { use: worker }); await rlm('b', [1, 2], { use: worker })")
    assert len({seen.headers["x-grok-conv-id"] for seen in provider.seen}) == 1


def test_a_prompt_that_ollama_would_cut_is_refused(provider):
    run = ask(provider, "ollama", "return rlm('word '.repeat(5000), null, { use: worker })")
    assert codes(run) == ["E401"]
    assert provider.seen == []


@pytest.mark.parametrize(
    ("name", "body", "code", "says"),
    [
        ("openai", {"error": {"message": "no such model", "code": 404}}, "E401", "no such model"),
        (
            "openai",
            {"choices": [{"error": {"message": "cut"}, "message": {"content": "half"}, "finish_reason": "stop"}]},
            "E401",
            "cut",
        ),
        ("openai", chat(None, refusal="I will not"), "E401", "I will not"),
        ("openai", chat("x", finish="content_filter"), "E401", "content_filter"),
        ("openai", chat("x", finish="novel"), "E401", "novel"),
        ("openai", chat("x", finish=None) | {"usage": None}, "E401", "complete"),
        ("openai", chat(" ", reasoning='{"a": 1, "b": 2}'), "E401", "empty"),
        ("openai", chat('<think>{"a": 1, "b": 2}'), "E401", "empty"),
        ("openai", chat('{"a": 1', finish="length"), "E403", "token cap"),
        ("openai", b"<html>Welcome</html>", "E401", "Welcome"),
        ("openai", [1], "E401", "not a model's reply"),
        ("anthropic", message("x", stop="max_tokens"), "E403", "token cap"),
        ("anthropic", message("x", stop="refusal"), "E401", "refused"),
        ("anthropic", message("x", stop="pause_turn"), "E401", "pause_turn"),
        ("anthropic", message([{"type": "thinking", "thinking": "hm"}]), "E401", "empty"),
    ],
)
def test_http_200_is_not_success_and_is_not_repaired(provider, name, body, code, says):
    provider.will(Raw(body))
    run = ask(provider, name, slots={"worker": {"ensures": ["a", "b"]}})
    assert codes(run) == [code]
    assert len(provider.seen) == 1
    assert says in run.diagnostics[0].message
    assert "seat `default`" in run.diagnostics[0].message


@pytest.mark.parametrize(
    "content", ["<think>no</think>\nyes", [{"type": "thinking", "text": "no"}, {"type": "text", "text": "yes"}]]
)
def test_reasoning_is_never_part_of_the_reply(provider, content):
    provider.will(Raw(b"\n  \n" + json.dumps(chat(content)).encode()))
    assert ask(provider).result == "yes"


@pytest.mark.parametrize(
    ("failure", "attempts"),
    [
        *((Raw({}, status, NOW), 3) for status in (408, 409, 429, 500, 529, 402)),
        *((Raw([{"error": {"message": "no"}}], status), 1) for status in (400, 401, 402, 404)),
        (Raw({"error": {"type": "insufficient_quota"}}, 429, NOW | {"x-should-retry": "true"}), 1),
        (Raw({"error": {"details": {"error_code": "enforced_spend_limit_reached"}}}, 429, NOW), 1),
        (Raw({}, 500, NOW | {"x-should-retry": "false"}), 1),
        (Raw({}, 400, NOW | {"x-should-retry": "true"}), 3),
        (Raw({"error": {"availability": {"retryable": False}}}, 503, NOW), 1),
        (Raw({}, 429, {"Retry-After": "500"}), 1),
        (Raw({}, 429, {"Retry-After": formatdate(4e9, usegmt=True)}), 1),
    ],
)
def test_what_is_retried(provider, failure, attempts):
    provider.will(failure)
    run = ask(provider)
    assert codes(run) == ["E401"]
    assert len(provider.seen) == attempts
    assert run.usage.calls == attempts


@pytest.mark.heavy
def test_a_retry_waits_as_long_as_it_is_told(provider):
    provider.will(Raw({}, 429, {"Retry-After": "0.7"}), "then fine")
    assert ask(provider).result == "then fine"
    assert provider.seen[1].time - provider.seen[0].time >= 0.7


def test_a_connection_failure_is_retried():
    with Provider() as closed:
        pass
    run = ask(closed, retries=1)
    assert run.usage.calls == 2
    assert "could not reach" in run.diagnostics[0].message


def test_padding_cannot_outlast_the_deadline(provider):
    provider.will(Raw(b" " for _ in range(500) if not provider.closing.wait(0.02)))
    assert "within 0.3 s" in ask(provider, timeout=0.3).diagnostics[0].message


def test_a_reply_past_the_size_cap_is_refused(provider):
    provider.will(Raw(b" " * 2**20 for _ in range(20)))
    assert "8 MB" in ask(provider).diagnostics[0].message


@pytest.mark.heavy
def test_limits_are_shared_by_nested_runs_and_identical_requests_are_all_sent(provider):
    provider.answer = lambda seen: time.sleep(0.03) or "fine"
    composite("return Promise.all([1, 2, 3].map(() => rlm('x', null, { use: worker })))", name="child")
    loop = "return Promise.all([1, 2].map(() => rlm('x', null, { use: 'child' })))"
    ask(provider, loop=loop, slots=(), concurrency=2)
    assert provider.peak <= 2
    assert len(provider.seen) == 6
    began = time.monotonic()
    ask(provider, loop=loop, slots=(), requests_per_minute=600)
    assert provider.seen[-1].time - began >= 0.5


@pytest.mark.heavy
def test_a_private_certificate_authority_is_honoured():
    request = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out ca.pem -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(request.split(), check=True, capture_output=True)
    server, tls = Provider(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("ca.pem", "key.pem")
    server.socket, server.url = tls.wrap_socket(server.socket, server_side=True), server.url.replace("http", "https")
    write("troth.yaml", {"seats": {"default": server.seat()}})
    with server:
        assert "SSL_CERT_FILE" in cli("run", composite(ASK)).err
        subprocess.run("mkdir café && cp ca.pem café && openssl rehash café", shell=True, check=True)
        for trusted in ({"SSL_CERT_FILE": "café/ca.pem"}, {"SSL_CERT_DIR": "nowhere:café"}):
            assert spawn("run", "sample.yaml", env=os.environ | trusted).out == "fine\n"


def test_keys_never_appear_even_when_echoed(provider, monkeypatch, folder):
    monkeypatch.setenv("MY_KEY", KEY)
    write("troth.yaml", {"seats": {"default": provider.seat(api_key_env="MY_KEY")}})
    provider.will(Raw(chat(f"It is {KEY}", KEY)), Raw({"error": {"message": "x" * 570 + KEY}}, 401))
    path = composite("await rlm(await rlm('x', null, { use: worker }), null, { use: worker })")
    printed = [cli("run", path, "--json"), cli("view", "last"), cli("seats", "--ping")]
    stored = [file.read_text() for file in (folder / ".troth/runs").iterdir()]
    assert [done.status for done in printed] == [3, 0, 3]
    assert not any(KEY[:8] in text for text in [*stored, *(done.out + done.err for done in printed)])


def test_seats_shows_readiness_and_pings_each_once(provider):
    seats = {
        "default": "a",
        "a": provider.seat(),
        "b": provider.seat(model="${UNSET_MODEL}"),
        "c": provider.seat(api_key_env="NO_KEY"),
    }
    write("troth.yaml", {"seats": seats})
    shown = {seat["name"]: seat for seat in cli("seats", "--json").json}
    assert [shown[name]["ok"] for name in "abc"] == [True, False, False]
    assert shown["c"]["key"] == "NO_KEY not set"
    assert provider.seen == []
    assert "answered" in cli("seats", "--ping").out
    assert len(provider.seen) == 1
