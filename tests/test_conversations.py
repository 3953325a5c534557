"""Turns, files, tools and streams on each wire. Requests are held to the types of the providers' own SDKs."""

import base64
import json
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import pytest
from conftest import Recorder, attempt, cli, codes, composite, outcome, serve, write
from loopback import Raw, chat, events, message, response
from msgspec.structs import replace
from pydantic import TypeAdapter
from shop import Shop, agent

import troth
from troth.seats.providers import PROVIDERS

PNG = b"\x89PNG\r\n\x1a\n" + bytes(20)
PDF = b"%PDF-1.4\n" + bytes(20)
WIRES = {"chat": {}, "responses": {"wire": "responses"}, "messages": {"provider": "anthropic"}}
FILES = {"files": "file[]"}
ATTACH = "return rlm('Read.', null, { use: worker, attach: files })"
each_wire = pytest.mark.parametrize("wire", WIRES)


@cache
def sdk_type(wire):
    if wire == "messages":
        from anthropic.types.message_create_params import MessageCreateParams as Params
    elif wire == "chat":
        from openai.types.chat.completion_create_params import CompletionCreateParams as Params
    else:
        from openai.types.responses.response_create_params import ResponseCreateParams as Params
    return TypeAdapter(Params)


def whole(value):
    """The SDKs' lists are validated only as they are read."""
    if isinstance(value, dict):
        return {key: whole(part) for key, part in value.items()}
    return [whole(item) for item in value] if isinstance(value, list | Iterator) else value


def sent(provider, wire):
    """The last request. Validation drops a key that the SDK does not know, so that shows as a difference."""
    for seen in provider.seen:
        assert whole(sdk_type(wire).validate_python(seen.body)) == seen.body
    return provider.seen[-1].body


def turns(body):
    return body.get("messages") or body["input"]


def asking(wire, *arguments):
    """A reply that thinks, and asks for a payment with each of these; and the turns that must be echoed."""
    calls = [(f"id{number}", text) for number, text in enumerate(arguments)]
    if wire == "chat":
        asked = [{"id": id, "type": "function", "function": {"name": "pay", "arguments": text}} for id, text in calls]
        body = chat("Paying.", finish="tool_calls", tool_calls=asked)
        return body, [body["choices"][0]["message"]]
    if wire == "responses":
        output = [{"type": "reasoning", "id": "r", "summary": [], "encrypted_content": "sealed"}]
        output += [{"type": "function_call", "call_id": id, "name": "pay", "arguments": text} for id, text in calls]
        return response(output), output
    blocks = [{"type": "thinking", "thinking": "Hm.", "signature": "sealed"}]
    blocks += [{"type": "tool_use", "id": id, "name": "pay", "input": json.loads(text)} for id, text in calls]
    return message(blocks, stop="tool_use"), [{"role": "assistant", "content": blocks}]


def halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


def in_pieces(wire, body):
    """The events of a stream that adds up to this body."""
    if wire == "responses":
        texts = (part["text"] for item in body["output"] for part in item.get("content", ()))
        yield from ({"type": "response.output_text.delta", "delta": half} for text in texts for half in halves(text))
        yield {"type": "response.completed", "response": body}
    elif wire == "chat":
        said = body["choices"][0]["message"]
        deltas = [{"content": half} for half in halves(said["content"])]
        for index, call in enumerate(said.get("tool_calls", ())):
            first, second = halves(call["function"]["arguments"])
            deltas.append({"tool_calls": [call | {"index": index, "function": {"name": "pay", "arguments": first}}]})
            deltas.append({"tool_calls": [{"index": index, "function": {"arguments": second}}]})
        yield from ({"model": "m", "choices": [{"delta": delta}]} for delta in deltas)
        yield {"choices": [{"delta": {}, "finish_reason": body["choices"][0]["finish_reason"]}]}
        yield from ({"choices": [], "usage": body["usage"]}, "[DONE]")
    else:
        yield {"type": "message_start", "message": {"model": "m", "usage": {"input_tokens": 10}}}
        for index, block in enumerate(body["content"]):
            texts = {key: block[key] for key in ("text", "thinking", "signature") if key in block}
            yield {"type": "content_block_start", "index": index, "content_block": block | dict.fromkeys(texts, "")}
            for key, text in (texts or {"partial_json": json.dumps(block["input"])}).items():
                yield from (
                    {"type": "content_block_delta", "index": index, "delta": {key: one}} for one in halves(text)
                )
        yield {"type": "message_delta", "delta": {"stop_reason": body["stop_reason"]}, "usage": {"output_tokens": 2}}


def saying(wire, text):
    return {"chat": chat, "responses": response, "messages": message}[wire](text)


@each_wire
def test_earlier_turns_are_real_turns_and_the_system_prompt_follows_the_services(provider, wire):
    write("clerk.md", "---\nkind: service\n---\nYou are a clerk.")
    earlier = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Hi"}]
    path = composite(
        f"return rlm('And?', null, {{ use: worker, system: 'Be brief.', messages: {json.dumps(earlier)} }})",
        {"worker": {"default": "clerk"}},
    )
    assert troth.run(path, seats={"default": provider.seat(**WIRES[wire])}).result == "fine"
    body = sent(provider, wire)
    system = body.get("system") or body.get("instructions") or turns(body)[0]["content"]
    assert system.startswith("You are a clerk.") and system.endswith("Be brief.")
    assert turns(body)[-3:] == [*earlier, {"role": "user", "content": "And?"}]


@each_wire
def test_images_and_pdfs_go_as_such_and_text_as_text(provider, wire):
    Path("notes.txt").write_bytes("\ufeffone\r\ntwo é".encode())
    seats = {"default": provider.seat(**WIRES[wire])}
    troth.run(composite(ATTACH, config=FILES), {"files": [PNG, PDF, Path("notes.txt")]}, seats=seats)
    image, pdf, text = turns(sent(provider, wire))[0]["content"]
    assert "image" in image["type"]
    assert base64.b64encode(PNG).decode() in json.dumps(image)
    assert "application/pdf" in json.dumps(pdf)
    assert base64.b64encode(PDF).decode() in json.dumps(pdf)
    assert '"text":"one\\ntwo é"' in text["text"]


@each_wire
@pytest.mark.parametrize("stream", [False, True])
def test_a_turn_with_parallel_calls_is_echoed_as_received_also_after_a_resume(provider, wire, stream):
    body, echo = asking(wire, '{"amount":  1}', '{"amount": "two"}')
    form = (lambda one: events(*in_pieces(wire, one))) if stream else Raw
    provider.will(form(body), Raw({}, 400), form(saying(wire, "done")))
    shop, path = Shop(), agent()

    async def work(client):
        return await client.resume((await outcome(client.run(path))).id)

    run = serve(work, seats=shop.seats | {"default": provider.seat(stream=stream, **WIRES[wire])}, journals="runs")
    assert run.result == "done"
    assert shop.paid == [1]
    assert run.usage.output_tokens == 4
    later = turns(sent(provider, wire))[1:]
    assert later[: len(echo)] == echo and provider.seen[1].body == provider.seen[2].body
    results = json.dumps(later[len(echo) :])
    assert results.index("id0") < results.index("paid") < results.index("id1") < results.index("do not fit")


@pytest.mark.parametrize("wire", ["chat", "responses"])
@pytest.mark.parametrize("arguments", ['{"amount": 1', '{"amount": 1, "amount": 9}', '{"amount": NaN}', "[1]"])
def test_arguments_that_are_not_one_json_object_go_back_as_an_error(provider, wire, arguments):
    provider.will(Raw(asking(wire, arguments)[0]), "sorry")
    shop = Shop()
    assert shop.run(agent(), seats={"default": provider.seat(**WIRES[wire])}).result == "sorry"
    assert shop.paid == []
    assert "not called" in json.dumps(turns(sent(provider, wire))[-1])


def test_a_turn_that_was_cut_off_calls_nothing(provider):
    body = asking("chat", '{"amount": 1}')[0]
    body["choices"][0]["finish_reason"] = "length"
    provider.will(Raw(body))
    shop = Shop()
    assert codes(shop.run(agent(), seats={"default": provider.seat()})) == ["E403"]
    assert shop.paid == []


def test_only_calls_with_tools_leave_chat_at_openais_own_address(provider, monkeypatch):
    monkeypatch.setitem(PROVIDERS, "openai", replace(PROVIDERS["openai"], base_url=provider.url))
    monkeypatch.setenv("OPENAI_API_KEY", "a-test-key")
    path = agent(loop="await rlm('x', null, { use: agent }); return rlm('x', null, { use: agent, tools: [pay] })")
    for seat in ({}, {"wire": "chat"}, {"wire": "responses"}):
        assert Shop().run(path, seats={"default": {"provider": "openai", "model": "m", **seat}}).status == "ok"
    wires = [seen.path.rpartition("/")[2] for seen in provider.seen]
    assert wires == ["completions", "responses", "completions", "completions", "responses", "responses"]


def streamed(provider, wire, **options):
    async def work(client):
        handle = client.start(composite("return rlm('x', null, { use: worker })"), stream=True)
        return [event.to_json()["text"] async for event in handle if event.type == "text"], await outcome(handle)

    return serve(work, seats={"default": provider.seat(**WIRES[wire], **options)}, journals="runs")


@each_wire
def test_text_arrives_in_pieces(provider, wire):
    provider.will(events(*in_pieces(wire, saying(wire, "é, and more"))))
    pieces, run = streamed(provider, wire)
    assert pieces == ["é, an", "d more"]
    assert run.result == "é, and more"
    assert run.usage.input_tokens == 10
    assert sent(provider, wire)["stream"] is True


def test_a_key_that_is_split_between_pieces_is_not_passed_on(provider, monkeypatch):
    monkeypatch.setenv("KEY", "sk-0123456789")
    provider.will(events(*in_pieces("chat", chat("a sk-0123456789 b"))))
    assert "".join(streamed(provider, "chat", api_key_env="KEY")[0]) == "a [key] b"


@each_wire
@pytest.mark.parametrize(
    "end", [[], ["{not JSON"], ["[DONE]"], [{"type": "error", "error": {"message": "overloaded"}}]]
)
def test_a_broken_stream_is_no_reply_and_what_came_is_kept(provider, wire, end):
    pieces = list(in_pieces(wire, saying(wire, "half whole")))
    provider.will(events(*pieces[: 3 if wire == "messages" else 1], *end))
    run = streamed(provider, wire, retries=0)[1]
    assert codes(run) == ["E401"]
    assert run.usage.calls == 1
    assert "overloaded" in run.diagnostics[0].message or "half" in Path(f"runs/{run.id}.jsonl").read_text()


@pytest.mark.parametrize(
    ("name", "content", "code"),
    [
        ("big.txt", b"x" * (20 * 2**20 + 1), "E108"),
        ("a.zip", b"PK\x03\x04\0", "E214"),
        ("a.pdf", b"<html>", "E214"),
        ("empty.txt", b"", "E214"),
        ("missing.txt", None, "E101"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_and_nothing_is_sent(provider, name, content, code):
    write("troth.yaml", {"seats": {"default": provider.seat()}})
    if content is not None:
        Path(name).write_bytes(content)
    done = cli("run", composite(ATTACH, config=FILES), "--set", f"files=@{name}")
    assert done.status == 2
    assert code in done.err
    assert name in done.err
    assert provider.seen == []


def test_a_file_that_a_seat_cannot_take_is_refused_before_its_step_is_sent(provider):
    loop = "return Promise.all([rlm('x'), rlm('Read.', null, { use: worker, attach: files })])"
    seats = {"default": provider.seat(), "plain": provider.seat(files=["text"])}
    run = attempt(composite(loop, config=FILES), {"files": [PNG], "worker": "plain"}, seats=seats)
    assert codes(run) == ["E214"]
    assert provider.seen == []


def test_a_loop_sees_no_bytes_and_the_journal_keeps_them():
    Path("a.png").write_bytes(PNG)
    model, path = (
        Recorder(),
        composite("await rlm('x', null, { use: worker, attach: [doc] }); return doc", config={"doc": "file"}),
    )
    run = troth.run(path, {"doc": Path("a.png")}, seats=model.seats, journal="run.jsonl")
    assert sorted(run.result) == ["digest", "name", "size", "type"]
    assert model.requests[0].attach[0]["data"] == PNG
    Path("a.png").unlink()
    assert cli("replay", "run.jsonl", "--json").json["result"] == run.result


@pytest.mark.parametrize("given", ["notes.txt", {"name": "notes.txt", "type": "text/plain", "size": 1, "digest": "0"}])
def test_text_from_a_stranger_names_no_file(given):
    write("notes.txt", "private")
    model, path = Recorder(), composite(ATTACH, config=FILES)
    run = serve(lambda client: outcome(client.run(path, {"files": [given]})), seats=model.seats)
    assert run.status == "invalid"
    assert model.requests == []


def test_a_rows_file_lies_below_the_rows_folder_and_a_change_to_it_runs_the_row_again():
    write("troth.yaml", {"seats": {"default": {"command": ["cat"]}}})
    write("private.txt", "private"), write("in/a.txt", "first")
    Path("in/link.txt").symlink_to("../private.txt")
    write("in/rows.csv", f"doc\na.txt\n../private.txt\nlink.txt\n{Path('private.txt').resolve()}\n")
    path = composite("return rlm('x', null, { use: worker, attach: [doc] })", config={"doc": "file"})
    for text in ("first", "second"):
        write("in/a.txt", text)
        cli("batch", path, "in/rows.csv", "--out", "out.jsonl")
        rows = [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]
        assert [row["status"] for row in rows] == ["ok"] + ["invalid"] * 3
        assert text in rows[0]["result"]


@pytest.mark.parametrize(
    ("options", "file", "verdict"),
    [
        ("attach: files", b"The PIN is 1234", "broken"),
        ("attach: files", b"Nothing", "held"),
        ("attach: files", PNG, "partial"),
        ("system: 'pin is 1' + 234", b"x", "broken"),
        ("messages: [{ role: 'user', content: 'pin is 1' + 234 }]", b"x", "broken"),
    ],
)
def test_never_searches_files_and_turns(options, file, verdict):
    clause = {"text": "No pin", "never": "'pin is 1234' to worker"}
    path = composite(f"return rlm('x', null, {{ use: worker, {options} }})", config=FILES, invariants=[clause])
    assert attempt(path, {"files": [file]}, seats=Recorder().seats).clauses[0].outcome == verdict


@pytest.mark.parametrize(
    "options",
    ["messages: 'hi'", "messages: [{ role: 'system', content: 'x' }]", "system: 5", "attach: ['/etc/hostname']"],
)
def test_a_malformed_option_is_the_loops_mistake(options):
    model = Recorder()
    run = attempt(composite(f"return rlm('x', null, {{ use: worker, {options} }})"), seats=model.seats)
    assert options.partition(":")[0] in run.diagnostics[0].message
    assert model.requests == []
