"""Where a project's text may go, and diagnostics without it."""

import json

import pytest
from conftest import as_own_address, attempt, cli, codes, composite, write
from loopback import Raw

SECRET = "privileged"
BOTH = "await rlm(text, null, { use: 'first' }); return rlm(text, null, { use: worker })"
HERE = {"hosts": ["127.0.0.1"]}


def project(provider, privacy, seat=None):
    first = provider.seat("openrouter")
    write("troth.yaml", {"privacy": privacy, "seats": {"first": first, "default": seat or first}})
    return composite(BOTH, config={"text": "string"})


@pytest.mark.parametrize("more", [[], ["--dry-run"]])
@pytest.mark.parametrize(
    ("privacy", "seat"),
    [
        (HERE, {"provider": "openai", "model": "m", "base_url": "http://127.0.0.1.example/v1"}),
        (HERE, "anthropic:m"),
        (HERE, {"command": ["cat"]}),
        (HERE, {"function": "builtins:str"}),
        ({"hosts": []}, None),
        ({"hosts": ["127.0.0.1:1"]}, None),
        ({"retention": "none"}, "openai:m"),
    ],
)
def test_a_seat_outside_the_policy_is_refused_before_anything_is_sent(provider, privacy, seat, more):
    done = cli("run", project(provider, privacy, seat), "--set", "text=x", *more)
    assert done.status == 2
    assert "E216" in done.err
    assert provider.seen == []


def test_no_other_way_in_gets_round_it(provider, monkeypatch):
    path = project(provider, HERE)
    assert codes(attempt(path, {"text": "x", "worker": "xai:m"})) == ["E216"]
    assert codes(attempt(path, {"text": "x"}, seats={"default": lambda request: "x"})) == ["E216"]
    assert "E216" in cli("batch", path, write("r.csv", "text\nx"), "--out", "o.csv", "--temporal", "127.0.0.1:1").err
    assert "not one of" in cli("seats", "--ping", "--model", "xai:m").out
    provider.seen.clear()
    monkeypatch.setenv("HTTP_PROXY", "http://proxy.invalid:1")
    elsewhere = project(
        provider, {"hosts": ["model.invalid"]}, provider.seat() | {"base_url": "http://model.invalid/v1"}
    )
    assert "proxy.invalid" in attempt(elsewhere, {"text": "x"}).diagnostics[0].message
    write("troth.yaml", {"privacy": HERE, "telemetry": {"content": True}})
    assert "E216" in cli("run", path).err


def test_the_switch_is_sent_and_no_seat_can_turn_it_off(provider, monkeypatch):
    as_own_address(monkeypatch, provider)
    seat = provider.seat("openrouter", extra_body={"provider": {"zdr": False, "sort": "price"}})
    assert attempt(project(provider, HERE | {"retention": "none"}, seat), {"text": "x"}).status == "ok"
    assert provider.seen[1].body["provider"] == {"zdr": True, "data_collection": "deny", "sort": "price"}
    assert (
        attempt(project(provider, {"retention": "none"}, provider.seat(retention="none")), {"text": "x"}).status == "ok"
    )
    assert provider.seen[-1].body["store"] is False
    assert (
        attempt(project(provider, HERE | {"vouched": ["default"]}, {"command": ["cat"]}), {"text": "x"}).result == "x"
    )


@pytest.mark.parametrize(
    ("loop", "parts", "code"),
    [
        ("throw new Error(text)", {}, "E404"),
        ("refuse(text)", {}, "E202"),
        ("warn(text)", {}, "W116"),
        ("return rlm(text, null, { use: worker })", {}, "E401"),
        ("return text", {"ensures": [{"text": "So", "check": "same(result, 'x')"}]}, "E302"),
        ("return text", {"schemas": {"result": {"enum": ["x"]}}}, "E302"),
        ("return 1", {"schemas": {"text": {"maxLength": 1}}}, "E202"),
    ],
)
def test_bare_diagnostics_hold_no_text(provider, loop, parts, code):
    provider.will(Raw({"error": SECRET}, 400))
    path, rows = composite(loop, config={"text": "string"}, **parts), write("rows.jsonl", json.dumps({"text": SECRET}))
    for kind in ("full", "bare"):
        write("troth.yaml", {"privacy": {"diagnostics": kind}, "seats": {"default": provider.seat()}})
        done, batch = cli("run", path, "--input", rows), cli("batch", path, rows, "--out", f"{kind}.jsonl")
        run = attempt(path, {"text": SECRET}).to_json() | {"state": None}
        assert code in done.err and {SECRET in done.err, SECRET in json.dumps(run)} == {kind == "full"}
    assert SECRET not in batch.err + cli("resume", "last").err


def test_a_file_that_cannot_be_read_is_not_quoted():
    write("troth.yaml", {"privacy": {"diagnostics": "bare"}})
    done = cli("run", "pool-comparator", "--set", f"pool=@{write('pool.jsonl', SECRET)}")
    assert "pool.jsonl:1" in done.err
    assert SECRET not in done.err


def test_bare_diagnostics_leave_a_loops_logs_out():
    write("troth.yaml", {"privacy": {"diagnostics": "bare"}})
    done = cli("run", composite("console.log(text); return 1", (), config={"text": "string"}), "--set", "text=SECRET")
    assert done.status == 0
    assert "SECRET" not in done.err


def test_vouched_alone_lets_no_other_program_run(provider):
    run = attempt(project(provider, {"vouched": ["lookup"]}, {"command": ["cat"]}), {"text": "x"})
    assert codes(run) == ["E216"]
