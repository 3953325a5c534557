"""What real providers send, and what they refuse: one small case of each kind."""

import json
import time

import jsonschema_rs
import pytest
from conftest import attempt, cli, codes, composite, write
from loopback import Raw, chat, events, message, response
from shop import Shop, agent

from troth.seats.spec import is_model

COUNT = {"choices": [], "usage": {"prompt_tokens": 5, "completion_tokens": 3}}


def delta(finish=None, **fields):
    return {"model": "m", "choices": [{"delta": fields, "finish_reason": finish}]}


def look(arguments="{}", id="a", **more):
    return {"id": id, "type": "function", "function": {"name": "look", "arguments": arguments}, **more}


def asks(*calls):
    return Raw(chat(None, finish="tool_calls", tool_calls=list(calls or [look()])))


def ask(provider, *answers, **options):
    provider.will(*answers)
    return attempt(composite("return rlm('Go.', null, { use: worker })"), seats={"default": provider.seat(**options)})


def act(provider, *answers, shop=None, path=None, name="openai", **options):
    provider.will(*answers)
    shop = shop or Shop()
    return shop.run(path or agent(), seats={"default": provider.seat(name, **options)}), shop


def test_text_that_streams_as_blocks_and_as_strings_is_joined_in_order(provider):
    thought = {"type": "thinking", "thinking": [{"type": "text", "text": "hm"}]}
    pieces = [delta(content=""), delta(content=[thought, {"type": "text", "text": "7"}]), delta("stop", content="29")]
    assert ask(provider, events(*pieces), stream=True).result == "729"


def test_a_streamed_turn_goes_back_with_whole_blocks_and_no_labels(provider):
    kind = {"type": "reasoning.text", "index": 0}
    parts = [{"text": "I will "}, {"text": "look."}, {"signature": "signed"}]
    pieces = [delta(channel="analysis", reasoning_details=[kind | part]) for part in parts]
    act(provider, events(*pieces, delta("tool_calls", tool_calls=[look(index=0)])), "done", stream=True)
    turn = provider.seen[1].body["messages"][1]
    assert turn["reasoning_details"] == [kind | {"text": "I will look.", "signature": "signed"}]
    assert "channel" not in turn


@pytest.mark.parametrize("ids", ["ab", ("", "")])
def test_whole_calls_under_one_index_are_separate_calls(provider, ids):
    pieces = [delta(tool_calls=[look(json.dumps({"q": n}), id, index=0)]) for n, id in enumerate(ids)]
    _, shop = act(provider, events(*pieces, delta("tool_calls")), "done", stream=True)
    assert [request.input for request in shop.lookup.requests] == [{"q": 0}, {"q": 1}]


@pytest.mark.parametrize("id", ["a", ""])
def test_a_call_that_is_streamed_twice_is_not_made_twice(provider, id):
    twice = [delta(tool_calls=[look('{"q": 1}', id, index=0)])] * 2
    _, shop = act(provider, events(*twice, delta("tool_calls")), "done", stream=True)
    assert shop.lookup.requests == []


@pytest.mark.parametrize("ids", ["aaaa", "abcd"])
def test_a_call_that_repeats_its_name_in_each_piece_is_one_call(provider, ids):
    parts = zip(("", '{"q": ', '{"a": 1}', "}"), ids, strict=True)
    pieces = [delta(tool_calls=[look(part, id, index=0)]) for part, id in parts]
    _, shop = act(provider, events(*pieces, delta("tool_calls")), "done", stream=True)
    assert [request.input for request in shop.lookup.requests] == [{"q": {"a": 1}}]


def test_a_reply_with_no_finish_reason_is_whole_only_if_it_is_counted_and_under_its_cap(provider):
    assert ask(provider, Raw(chat("all", finish=""))).result == "all"
    assert ask(provider, events(delta(content="all"), "", COUNT, "[DONE]"), stream=True).result == "all"
    assert codes(ask(provider, events(delta(content="ha"), COUNT, "[DONE]"), stream=True, max_tokens=3)) == ["E403"]
    for ending in ([COUNT], ["[DONE]"]):
        assert codes(ask(provider, events(delta(content="ha"), *ending), stream=True, retries=0)) == ["E401"]


def test_a_stream_s_items_stand_if_its_last_event_leaves_them_out(provider):
    done = {"type": "response.output_item.done", "item": response("whole")["output"][0]}
    stream = events(done, {"type": "response.completed", "response": response([])})
    assert ask(provider, stream, stream=True, wire="responses").result == "whole"


def test_other_spellings_of_usage(provider):
    usage = {"prompt_tokens": 9, "completion_tokens": 1, "num_cached_tokens": 4, "cost": {"total_cost": 0.25}}
    found = ask(provider, Raw(chat("x", usage=usage))).usage
    assert found.cached_tokens == 4
    assert found.cost == 0.25


@pytest.mark.parametrize(
    ("fault", "help"),
    [
        ({"message": "prompt is too long: 9 tokens > 8 maximum"}, "send less"),
        ({"message": "The maximum context length is 8 tokens."}, "send less"),
        ({"message": "Shorten it.", "type": "too_many_prompt_tokens"}, "send less"),
        ("Wrong API key.", "the seat's key"),
        ({"message": "No such thing.", "code": "model_not_found"}, "`model`"),
        ({"message": "Your credit balance is too low."}, "quota"),
        ({"message": "This model does not take `seed`."}, "extra_body"),
    ],
)
def test_the_help_for_a_400_names_its_cause(provider, fault, help):
    assert help in ask(provider, Raw({"error": fault}, 400)).diagnostics[0].help
    assert len(provider.seen) == 1


@pytest.mark.heavy
def test_a_wait_of_zero_does_not_hide_a_real_one(provider):
    assert ask(provider, Raw({}, 503, {"retry-after-ms": "0", "retry-after": "0.6"}), "then").result == "then"
    assert provider.seen[1].time - provider.seen[0].time >= 0.6


@pytest.mark.parametrize(
    ("fault", "sent"),
    [
        ({"type": "timeout_error"}, 2),
        ({"code": "503"}, 2),
        ({"message": "x", "status_code": 500}, 2),
        ({"code": "server_is_overloaded"}, 2),
        ("Internal server error", 2),
        ({"type": "invalid_request_error", "message": "internal name"}, 1),
    ],
)
def test_a_passing_error_inside_a_stream_is_retried(provider, fault, sent, monkeypatch):
    monkeypatch.setattr("random.uniform", lambda *bounds: 0)
    ask(provider, events(delta(content="ha"), {"error": fault}), "whole", stream=True)
    assert len(provider.seen) == sent


def test_a_stream_that_breaks_off_is_not_retried_if_its_server_has_said_not_to(provider):
    broken = events(delta(content="ha"))
    broken.headers["x-should-retry"] = "false"
    assert codes(ask(provider, broken, "whole", stream=True)) == ["E401"]


def test_a_pin_holds_under_openrouter_s_slug_for_that_model_alone():
    assert is_model("anthropic/claude-4.5-haiku-20251001", "anthropic/claude-haiku-4.5")
    assert not is_model("anthropic/claude-4.6-haiku-20251001", "anthropic/claude-haiku-4.5")


@pytest.mark.parametrize("arguments", ['{"q": "a', "[1]", ""])
@pytest.mark.parametrize("wire", ["chat", "responses"])
def test_arguments_that_are_no_object_are_not_sent_back(provider, wire, arguments):
    call = {"type": "function_call", "call_id": "a", "name": "look", "arguments": arguments}
    run, _ = act(provider, asks(look(arguments)) if wire == "chat" else Raw(response([call])), "done", wire=wire)
    body = provider.seen[1].body
    sent = body["messages"][1]["tool_calls"][0]["function"] if wire == "chat" else body["input"][1]
    assert sent["arguments"] == "{}"
    assert run.result == "done"


def test_an_empty_text_block_is_not_sent_back(provider):
    call = {"type": "tool_use", "id": "a", "name": "look", "input": {}}
    act(provider, Raw(message([{"type": "text", "text": ""}, call], stop="tool_use")), "done", name="anthropic")
    assert provider.seen[1].body["messages"][1]["content"] == [call]


MARKUP = '<tool_call>{"name": "look", "arguments": {}}</tool_call>'
SLIPS = [
    Raw({"error": {"code": "tool_use_failed", "failed_generation": "<function=look{}</function>"}}, 400),
    Raw(chat("")),
    Raw(chat(None, finish="tool_calls")),
    MARKUP,
    f"I will look.\n{MARKUP}",
    f"I will look. {MARKUP}",
    '<function=look>{"q": 1}</function>',
    '{"name": "look", "parameters": {}}',
]


@pytest.mark.parametrize("slip", SLIPS)
def test_a_fumbled_turn_is_asked_for_again_and_no_tool_is_called_again(provider, slip):
    run, shop = act(provider, asks(), slip, "done", retries=0)
    assert run.result == "done"
    assert len(shop.lookup.requests) == 1


@pytest.mark.parametrize("slip", SLIPS)
def test_a_model_that_keeps_fumbling_fails_its_call(provider, slip):
    run, shop = act(provider, slip)
    assert codes(run) == ["E401"]
    assert len(provider.seen) == 3
    assert shop.lookup.requests == []


@pytest.mark.parametrize("text", [f"Write {MARKUP}", f"```\n{MARKUP}\n```", f"{MARKUP}\nis how a call looks."])
def test_a_call_that_prose_quotes_is_only_text(provider, text):
    run, shop = act(provider, text)
    assert run.result == text
    assert shop.lookup.requests == []


def test_parameters_with_a_choice_at_the_top_are_sent_as_one_object_and_checked_whole(provider):
    choices = [{"properties": {name: {"type": "string"}}, "required": [name]} for name in ("id", "q")]
    path = agent(
        slots={"look": {"tool": True, "default": "lookup", "parameters": {"type": "object", "anyOf": choices}}}
    )
    _, shop = act(provider, asks(look(), look('{"q": "a"}', "b")), "done", path=path)
    sent = provider.seen[0].body["tools"][0]["function"]
    assert sent["parameters"] == {"type": "object", "properties": {"id": {"type": "string"}, "q": {"type": "string"}}}
    assert "anyOf" in sent["description"]
    assert [request.input for request in shop.lookup.requests] == [{"q": "a"}]


def test_a_composite_s_references_resolve_from_the_root_of_its_parameters():
    place = {"type": "object", "properties": {"city": {"type": "string"}, "via": {"$ref": "#"}}}
    schemas = {"to": {"$ref": "#/$defs/place", "$defs": {"place": place}}}
    composite("return to.city", (), "trip", config={"to": "object"}, schemas=schemas)
    (shop := Shop()).run(agent(), {"look": "trip"})
    fits = jsonschema_rs.validator_for(shop.model.requests[0].tools[0]["parameters"]).is_valid
    assert fits({"to": {"city": "Oslo", "via": {"city": "Bergen"}}})
    assert not fits({"to": {"via": {"city": 5}}})


@pytest.mark.parametrize("knows_room", [False, True])
def test_a_result_that_is_too_large_reaches_the_model_in_part_and_the_loop_whole(provider, knows_room):
    def answer(seen):
        if len(json.dumps(seen.body)) > 100_000:
            return Raw({"error": {"message": "No."}}, 400)
        return asks() if len(seen.body["messages"]) < 5 else seen.body["messages"][-1]["content"]

    provider.answer, shop = answer, Shop(found="log line\n" * 120_000)
    loop = (
        "return [await rlm('Go.', null, { use: agent, tools: [look] }), (await rlm(null, null, { use: look })).length]"
    )
    seat = provider.seat(**{"context_tokens": 30_000} if knows_room else {})
    run = shop.run(agent(loop=loop), seats={"default": seat}, journal="run.jsonl")
    assert run.result[0].endswith("of its 1,080,000 characters.]")
    assert run.result[1] == 1_080_000
    assert len(shop.lookup.requests) == 3
    assert run.diagnostics[-1].code == "W125"
    assert cli("replay", "run.jsonl").status == 0


def test_a_result_of_ordinary_size_is_not_blamed_for_a_400(provider):
    run, _ = act(provider, asks(), Raw({"error": "No."}, 400), "done", shop=Shop(found="x" * 20_000))
    assert codes(run) == ["E401"]


@pytest.mark.heavy
def test_a_rate_limit_at_the_start_of_an_eval_is_waited_out(provider):
    until = time.monotonic() + 1.5
    provider.answer = lambda seen: Raw({}, 429) if time.monotonic() < until else "yes"
    write("troth.yaml", {"seats": {"default": provider.seat()}})
    composite("return rlm(`Is ${n} a number?`, null, { use: worker })", config={"n": "integer"})
    write("rows.jsonl", "\n".join(json.dumps({"n": n}) for n in range(40)))
    spec = {"subject": "sample", "rows": "rows.jsonl", "metrics": {"right": "result === 'yes'"}}
    assert cli("eval", write("sample.eval.yaml", spec | {"thresholds": {"right": 1}})).status == 0


@pytest.mark.parametrize(("tokens", "errors"), [(4096, ["E403"]), (2000, ["E403"]), (4095, [])])
def test_a_reply_with_no_finish_reason_that_ends_at_a_round_count_was_cut_off(provider, tokens, errors):
    usage = {"prompt_tokens": 9, "completion_tokens": tokens}
    assert codes(ask(provider, Raw(chat("ha", finish="", usage=usage)))) == errors
