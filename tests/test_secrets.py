"""Keys and variables stay out of replies and journals."""

from pathlib import Path

import pytest
from conftest import cli, composite, write
from test_providers import ASK, ask

import troth


def test_a_reply_that_is_redacted_says_so(provider, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "placeholder")
    provider.will("A placeholder stands in.")
    run = ask(provider)
    assert run.result == "A [key] stands in."
    assert [found.code for found in run.diagnostics] == ["W120"]


@pytest.mark.parametrize(("variable", "result"), [("AUTHOR", "some-words"), ("GH_PAT", "[key]")])
def test_only_a_variable_named_like_a_secret_is_taken_out_of_a_good_reply(monkeypatch, variable, result):
    monkeypatch.setenv(variable, "some-words")
    assert troth.run(composite(ASK), seats={"default": {"command": ["echo", f"${{{variable}}}"]}}).result == result


@pytest.mark.parametrize("variable", ["TOKEN", "ACCOUNT"])
def test_a_commands_arguments_stay_out_of_the_journal(monkeypatch, variable):
    monkeypatch.setenv(variable, "very-private")
    seat = {"command": ["sh", "-c", 'echo "$0"; echo "$0" >&2; exit 1', f"--as=${{{variable}}}"]}
    write("troth.yaml", {"seats": {"default": seat}})
    shown = cli("run", composite(ASK), "--journal", "j.jsonl").err + cli("seats", "--ping").out
    assert "--as=" in shown
    assert "very-private" not in shown + Path("j.jsonl").read_text()
