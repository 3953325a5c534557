"""The embedded model, for real. `make test-servers` runs these; none may skip."""

import asyncio
import json

import pytest
from conftest import Recorder, attempt, codes, composite, outcome
from test_native_schemas import EITHER_KEY

import troth
from troth.seats.local import local_server
from troth.seats.spec import from_address

pytestmark = pytest.mark.servers

SMALLEST = {"provider": "local", "model": "HuggingFaceTB/SmolLM2-135M-Instruct", "temperature": 0}


def test_a_composite_on_a_real_model_has_the_promised_structure():
    candidate = {"task_brief": "What is the capital of France? Answer in one word.", "sample_size": 2}
    given = {"dimension": "determinism", "candidate_a": candidate, "candidate_b": candidate}
    run = troth.run("contrastive-probe", given, seats={"default": SMALLEST | {"schemas": "closed"}})
    assert run.result["verdict"] in ("A", "B", "tie")
    assert {clause.outcome for clause in run.clauses} == {"held"}
    assert run.usage.calls >= 7
    assert run.usage.output_tokens > 0
    assert run.usage.cost == 0


def test_a_real_server_fails_closed():
    loop = "const ask = brief => rlm(brief, null, { use: worker }).catch(error => error.message);"
    path = composite(f"{loop} return [await ask('Tell a long story.'), await ask('word '.repeat(9000))]")
    cut_off, too_long = troth.run(path, seats={"default": SMALLEST | {"max_tokens": 2}}).result
    assert "token cap" in cut_off
    assert "HTTP 400" in too_long
    assert codes(attempt(path, seats={"default": "local:missing.gguf"})) == ["E203"]


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        (EITHER_KEY, {"ok": True, "value": 7}),
        ({"type": "array", "contains": {"type": "object"}}, [{"a": 1}, {"a": 2}]),
        ({"type": "object", "additionalProperties": {"type": "integer"}, "required": ["red"]}, {"red": 1, "blue": 2}),
        ({"type": "object", "required": ["it"]}, {"it": {"deep": [None]}}),
        ({"type": "array", "items": {"type": "integer"}}, list(range(1, 10))),
    ],
    ids=str,
)
def test_a_real_grammar_lets_through_what_the_schema_does(schema, value):
    """The model has only to say again what it has said three times."""
    turns = [{"role": "user", "content": "Again."}, {"role": "assistant", "content": json.dumps(value)}] * 3
    loop = f"return rlm('Again.', null, {{ use: worker, messages: {json.dumps(turns)} }})"
    run = troth.run(composite(loop, schemas={"worker": schema}), seats={"default": SMALLEST | {"schemas": "native"}})
    assert run.result == value


@pytest.mark.parametrize("wire", [{}, {"wire": "responses"}, {"provider": "anthropic"}], ids=str)
@pytest.mark.parametrize("stream", [False, True])
def test_a_real_server_calls_tools_takes_their_results_and_streams(wire, stream, monkeypatch):
    weather, city = Recorder("sunny"), {"properties": {"city": {"enum": ["Paris", "Rome"]}}, "required": ["city"]}
    slots = {
        "worker": None,
        "weather": {"tool": True, "description": "Gives the weather of a city", "parameters": city},
    }
    loop = """
        const said = await rlm('What is the capital of France? Answer in one sentence.', null, { use: worker });
        await rlm('Call the weather tool for Paris.', null, { use: worker, tools: [weather], max_steps: 2 }).catch(() => {});
        return said;
    """

    async def main():
        async with local_server(from_address(f"local:{SMALLEST['model']}")) as (url, key):
            monkeypatch.setenv("KEY", key)
            seat = SMALLEST | {"provider": "openai", "base_url": url, "api_key_env": "KEY", "max_tokens": 200} | wire
            async with troth.Client(seats={"default": seat, "sky": weather.answer}) as client:
                handle = client.start(composite(loop, slots), bind={"weather": "sky"}, stream=stream)
                return [event.to_json() async for event in handle], await outcome(handle)

    events, run = asyncio.run(main())
    pieces = [event["text"] for event in events if event["type"] == "text" and event["call"] == "1"]
    assert (len(pieces) > 1) == stream
    assert "".join(pieces) == run.result * stream
    assert weather.requests[0].input["city"] in ("Paris", "Rome")
    # A real server may cost a retry, so each call counts by its last attempt.
    _, first, *_, second = {event["call"]: event for event in events if event["type"] == "attempt_finished"}.values()
    assert second["error"] is None
    assert second["usage"]["input_tokens"] > first["usage"]["input_tokens"]
