"""A pin fixes which model answers a slot."""

import pytest
from conftest import Recorder, attempt, codes, composite, write
from loopback import Raw, chat

CATCHING = "try { return await rlm('Go', null, { use: worker }) } catch { return 'caught' }"
PINNED = {"worker": {"pin": "maker/sol"}}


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
    assert run.status == status
    assert run.usage.input_tokens == 10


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
    assert codes(attempt(program, {"worker": bound}, seats=seats)) == [code]
    assert provider.seen == []


def test_the_model_option_cannot_override_a_pin(provider):
    path = composite(CATCHING.replace("worker }", "worker, model: 'other' }"), slots=PINNED)
    run = attempt(path, {"worker": "sol"}, seats={"sol": provider.seat(model="maker/sol"), "other": provider.seat()})
    assert codes(run) == ["E305"]
    assert provider.seen == []


def test_a_list_is_pinned_position_by_position(provider):
    path = composite("return rlm('Go', null, { use: panel[1] })", slots={"panel": {"list": True, "pin": ["a", "b"]}})
    seats = {name: provider.seat(model=name) for name in "ab"}
    statuses = [attempt(path, {"panel": list(order)}, seats=seats).status for order in ("ab", "ba", "a", "abb")]
    assert statuses == ["ok", "broken", "broken", "broken"]
