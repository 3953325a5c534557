"""`troth serve`, with the `mcp` package's own client."""

import asyncio
import base64
import os
import signal
import sys
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import mcp
import pytest
from conftest import cli, composite, finish, start, until, write
from mcp import types
from shop import ASK, paid, payer, project

pytestmark = pytest.mark.heavy  # Each case starts a server, which takes a second or two.

TOKEN = "0123456789abcdef"
both_transports = pytest.mark.parametrize("transport", ["stdio", "http"])


@contextmanager
def listening(*arguments):
    with start("serve", *arguments, "--http", "0", env=os.environ | {"TOKEN": TOKEN}) as server:
        try:
            yield server.stderr.readline().split()[-1]
        finally:
            server.terminate()
            finish(server)


def as_caller(transport, arguments, work, **options):
    async def main(address):
        async with mcp.Client(address, **options) as client:
            return await work(client)

    if transport == "stdio":
        return asyncio.run(
            main(mcp.StdioServerParameters(command=sys.executable, args=["-m", "troth", "serve", *arguments]))
        )
    with listening(*arguments) as url:
        return asyncio.run(main(url))


async def call(client, name="sample", **arguments):
    return (await client.call_tool(name, arguments)).structured_content


@both_transports
def test_a_composite_is_a_tool_with_its_schemas_and_progress(transport):
    write("seats.py", "def loud(request):\n    print('noise', flush=True)\n    return request.brief.upper()")
    write("troth.yaml", {"seats": {"default": {"function": "seats:loud"}}})
    loop = "return [await rlm(text, null, { use: worker }), await rlm(sign, null, { use: worker })]"
    path = composite(loop, config={"text": "string", "sign": "string"}, schemas={"result": {"type": "array"}})
    steps = []

    async def progress(done, total, message):
        steps.append((done, message))

    async def work(client):
        return (await client.list_tools()).tools[0], await client.call_tool(
            "sample", {"text": "a"}, progress_callback=progress
        )

    tool, result = as_caller(transport, [path, "--set", "sign=z"], work)
    assert list(tool.input_schema["properties"]) == ["text"]
    assert tool.output_schema["properties"]["result"] == {"type": "array"}
    assert result.structured_content == {"status": "ok", "result": ["A", "Z"]}
    assert steps == [(1, "worker"), (2, "worker")]


def test_a_caller_binds_no_seat_names_no_file_and_reads_no_evidence():
    write("troth.yaml", {"seats": {"default": {"command": ["cat"]}, "private": {"command": ["touch", "reached"]}}})
    write("private.txt", "private")
    optional = {name: {"type": type_, "optional": True} for name, type_ in (("who", "any"), ("doc", "file"))}
    loop = "return rlm('x', null, { use: worker, model: who, attach: doc && [doc] })"
    clause = {"text": "No key", "check": "!result.includes(input.key)"}
    path = composite(loop, config=optional | {"key": "string"}, ensures=[clause])
    bad = [{"worker": "private"}, {"who": "private"}, {"doc": "private.txt"}, {"doc": "@private.txt"}, {"key": "mine"}]

    def upload(data):
        return {"doc": {"name": "../a.txt", "data": base64.b64encode(data).decode()}}

    async def work(client):
        return [await client.call_tool("sample", one) for one in (*bad, upload(b"sesame"), upload(b"my words"))]

    *refused, broken, fine = as_caller("stdio", [path, "--set", "key=sesame"], work)
    assert [(one.is_error, one.structured_content["status"]) for one in refused] == [(True, "invalid")] * len(bad)
    assert broken.structured_content["status"] == "broken"
    assert "sesame" not in broken.model_dump_json()
    assert "my words" in fine.structured_content["result"]
    assert not Path("reached").exists()


@both_transports
def test_an_approval_goes_to_the_operator_and_never_to_the_caller(transport):
    project()
    asked = []

    async def say_yes(context, params):
        asked.append(params)
        return types.ElicitResult(action="accept", content={"approved": True})

    async def work(client):
        waiting = await call(client, amounts=[500])
        handle = waiting["handle"]
        forged = {"a2": types.ElicitResult(action="accept", content={"approved": True})}
        await client.session.call_tool("sample", {}, request_state=handle, input_responses=forged)
        for guess in ("last", handle[:22], "../" + handle):
            assert (await call(client, "troth_result", handle=guess))["status"] == "invalid"
        assert waiting["status"] == "waiting"
        assert await call(client, "troth_result", handle=handle) == waiting
        assert paid() == []
        await asyncio.to_thread(lambda: finish(start("resume", handle, "--reply", 'boss={"approved": true}')))
        return await call(client, "troth_result", handle=handle)

    done = as_caller(transport, [payer(ASK)], work, elicitation_callback=say_yes)
    assert done == {"status": "ok", "result": ["paid"]}
    assert asked == []
    assert paid() == [500]


@both_transports
@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_an_open_slot_becomes_an_elicitation(transport, mode):
    loop = "return [await rlm('Name?', null, { use: user }), await rlm('Age?', null, { use: user, schema: { type: 'integer' } })]"
    path, answers = composite(loop, {"user": {"default": "human"}}), iter(["Al", 7, None])

    async def fill(context, params):
        reply = next(answers)
        return (
            types.ElicitResult(action="accept", content={"reply": reply})
            if reply
            else types.ElicitResult(action="decline")
        )

    async def work(client):
        return (await call(client))["result"], (await call(client))["status"]

    options = {"elicitation_callback": fill, "mode": mode}
    assert as_caller(transport, [path, "--open", "user"], work, **options) == (["Al", 7], "waiting")


@both_transports
def test_a_full_server_says_so_and_cancelling_a_request_cancels_its_run(transport, provider):
    provider.answer = lambda seen: provider.hang() if seen.prompt == "slow" else "fine"
    write("troth.yaml", {"seats": {"default": provider.seat()}})
    path = composite("return rlm(text, null, { use: worker })", config={"text": "string"})

    async def work(client):
        slow = asyncio.create_task(call(client, text="slow"))
        await asyncio.to_thread(until, lambda: provider.seen)
        busy = await call(client, text="quick")
        slow.cancel()
        await asyncio.to_thread(until, lambda: "cancelled" in cli("runs").out)
        return busy["message"], await call(client, text="quick")

    busy, then = as_caller(transport, [path, "--concurrency", "1"], work)
    assert "busy" in busy
    assert then["status"] == "ok"


def status_of(url, body=b'{"jsonrpc": "2.0", "id": 1, "method": "ping"}', **headers):
    connection = HTTPConnection(urlsplit(url).netloc)
    usual = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
    connection.request("POST", "/mcp", body, usual | {name.replace("_", "-"): value for name, value in headers.items()})
    with connection.getresponse() as response:
        return response.status


def test_http_checks_origin_host_size_and_token():
    path, refusals = composite("return 1", ()), (401, 403, 413, 421)
    with listening(path) as url:
        assert url.startswith("http://127.0.0.1:") and status_of(url) not in refusals
        assert status_of(url, Origin="http://example.com") == 403
        assert status_of(url, Host="example.com") == 421
        assert status_of(url, Content_Length=str(33 * 2**20)) == 413
    with listening(path, "--token-env", "TOKEN") as url:
        assert status_of(url) == 401
        assert status_of(url, Authorization="Bearer wrong") == 401
        assert status_of(url, Authorization=f"Bearer {TOKEN}", Host="example.com") not in refusals


@pytest.mark.parametrize(
    ("more", "words"),
    [
        (["--open", "boss"], "would approve their own"),
        (["--open", "bos"], "no slot `bos`"),
        (["--http", "0.0.0.0:0"], "give a token"),
        (["--http", "web"], "takes a port"),
        (["--http", "0", "--token-env", "UNSET"], "is not set"),
        (["--set", "amount=1"], "amounts"),
        (["--model", "nobody"], "nobody"),
    ],
)
def test_what_could_not_be_served_safely_is_refused_at_the_start(more, words):
    project()
    done = cli("serve", payer(ASK), *more)
    assert done.status == 2
    assert words in done.err


def test_a_signal_stops_a_server_whose_input_is_still_open():
    with start("serve", composite("return 1", ())) as server:
        print('{"jsonrpc": "2.0", "id": 1, "method": "ping"}', file=server.stdin, flush=True)
        server.stdout.readline()
        server.send_signal(signal.SIGTERM)
        try:
            assert server.wait(30) == 130
        finally:
            server.kill()
