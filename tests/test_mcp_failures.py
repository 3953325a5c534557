"""MCP servers that restart, turn calls away, change their tools, and return more than a value."""

import asyncio
import json
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from conftest import ROOT, attempt, cli, codes, composite, write
from loopback import Raw, chat, message, response
from shop import Shop, paid, uses

pytestmark = pytest.mark.heavy  # Each case starts a server, which takes a second or two.

SERVER = [sys.executable, str(ROOT / "tests/mcp_shop.py"), "more"]
PIPED = {"mcp": {"command": SERVER}}
GO = {"task_brief": "Go.", "tools": ["shop"]}
ALL = {"worker": None, "shop": {"tool": True, "list": True, "default": "shop"}}
USE = "rlm('Go.', null, { use: worker, tools: shop })"


class Http(ExitStack):
    def start(self, *options):
        self.process = self.enter_context(
            subprocess.Popen([*SERVER, "http", *options], stdout=subprocess.PIPE, text=True)
        )
        self.callback(self.process.kill)
        self.url, self.options = self.process.stdout.readline().strip(), options
        return {"mcp": {"url": self.url}}

    def restart(self):
        self.close()
        self.start(*self.options, self.url.split(":")[2].removesuffix("/mcp"))


@pytest.fixture
def http():
    with Http() as server:
        yield server


def between(shop, action):
    """The model, which does something before its second turn."""

    async def model(request):
        if len(request.results or ()) == 1:
            await asyncio.to_thread(action)
        return await shop.model.answer(request)

    return model


@pytest.mark.parametrize("options", [(), ("sessions",)])
def test_a_server_that_restarts_between_two_calls_gets_each_once(http, options):
    shop = Shop(uses(5), uses(6, 7))
    run = shop.run("agent", GO, seats={"shop": http.start(*options), "default": between(shop, http.restart)})
    assert run.status == "ok"
    assert shop.told == [{"paid": 5}, {"paid": 6}, {"paid": 7}]
    assert paid() == [5, 6, 7]


def test_a_call_that_cannot_reach_its_server_is_not_in_doubt(http, monkeypatch):
    monkeypatch.setattr("random.uniform", lambda *bounds: 0)
    shop = Shop(uses(5), uses(6))
    assert shop.run("agent", GO, seats={"shop": http.start(), "default": between(shop, http.close)}).status == "ok"
    assert "could not reach" in shop.told[1]


@pytest.mark.parametrize(
    ("status", "ending", "made"), [(404, [], [5]), (429, [], [5]), (401, [], []), (502, ["E415"], [])]
)
def test_only_a_call_that_may_have_begun_is_in_doubt(http, status, ending, made):
    write("turn-away", str(status))
    assert codes(Shop(uses(5)).run("agent", GO, seats={"shop": http.start("sessions")})) == ending
    assert paid() == made


def test_a_failure_of_a_read_only_tool_is_told_to_the_model(http):
    write("turn-away", "500")
    shop, slots = Shop(uses(("page", {}))), ALL | {"shop": ALL["shop"] | {"read-only": True}}
    assert shop.run(composite(f"return {USE}", slots), seats={"shop": http.start()}).status == "ok"
    assert "gave no result" in shop.told[0]


def test_a_server_that_has_exited_is_started_again():
    shop = Shop(uses(("leave", {})), uses(6))
    pause = between(shop, lambda: subprocess.run(["sleep", "0.5"]))
    assert shop.run("agent", GO, seats={"shop": PIPED, "default": pause}).status == "ok"
    assert paid() == [6]


@pytest.mark.parametrize("options", [None, (), ("sessions",)])
def test_the_next_call_is_offered_a_tool_that_the_server_has_added(http, options):
    shop, seat = Shop(uses(("learn", {}))), PIPED if options is None else http.start(*options)
    pause = between(shop, lambda: subprocess.run(["sleep", "0.2"]))
    shop.run(composite(f"await {USE}; return {USE}", ALL), seats={"shop": seat, "default": pause})
    assert ["learnt" in json.dumps(request.tools) for request in shop.model.requests] == [False, False, True]


@pytest.mark.parametrize(("after", "names"), [({None: ("a", ""), "": ("b", None)}, "ab"), ({None: ("a", "")}, "a")])
def test_an_empty_cursor_is_followed_once(after, names):
    script = f"""
        import anyio, mcp.server.stdio, mcp.types as types

        async def listed(context, params):
            name, cursor = {after!r}.get(params and params.cursor, ("a", ""))
            return types.ListToolsResult(tools=[types.Tool(name=name, input_schema={{"type": "object"}})], next_cursor=cursor)

        async def main():
            server = mcp.server.Server("paged", on_list_tools=listed)
            async with mcp.server.stdio.stdio_server() as streams:
                await server.run(*streams, server.create_initialization_options())

        anyio.run(main)
    """
    (shop := Shop()).run("agent", GO, seats={"shop": {"mcp": {"command": [sys.executable, write("paged.py", script)]}}})
    assert [tool["name"] for tool in shop.model.requests[0].tools] == list(names)


def test_a_handler_s_own_mistake_is_not_taken_for_a_refusal():
    script = """
        import anyio, mcp.server.stdio, mcp.types as types

        async def listed(context, params):
            return types.ListToolsResult(tools=[types.Tool(name="pay", input_schema={"type": "object"})])

        async def called(context, params):
            return types.CallToolResult(content=[types.TextContent(text=42)])

        async def main():
            server = mcp.server.Server("careless", on_list_tools=listed, on_call_tool=called)
            async with mcp.server.stdio.stdio_server() as streams:
                await server.run(*streams, server.create_initialization_options())

        anyio.run(main)
    """
    seat = {"mcp": {"command": [sys.executable, write("careless.py", script)]}}
    assert codes(Shop(uses(5)).run("agent", GO, seats={"shop": seat})) == ["E415"]


def calling(wire, *names):
    if wire == "messages":
        return Raw(
            message([{"type": "tool_use", "id": name, "name": name, "input": {}} for name in names], stop="tool_use")
        )
    if wire == "responses":
        return Raw(response([{"type": "function_call", "call_id": name, "name": name} for name in names]))
    return Raw(chat(None, finish="tool_calls", tool_calls=[{"id": name, "function": {"name": name}} for name in names]))


def test_a_model_gets_text_beside_a_value_unless_it_repeats_that_and_a_loop_gets_the_value(provider):
    pay = {"id": "b", "function": {"name": "pay", "arguments": '{"amount": 5}'}}
    provider.will(Raw(chat(None, tool_calls=[{"id": "a", "function": {"name": "page"}}, pay])), "done")
    slots = ALL | {"page": {"tool": True, "default": "shop"}}
    never = {"text": "No body", "never": "`'body'` to worker", "otherwise": "redact"}
    path = composite(f"await {USE}; return rlm(null, null, {{ use: page }})", slots, invariants=[never])
    assert attempt(path, seats={"shop": PIPED, "default": provider.seat()}).result == {"length": 20}
    page, payment = (turn["content"] for turn in provider.seen[1].body["messages"][2:])
    assert page == 'The [redacted] of the page\n\n{"length": 20}'
    assert payment == '{"paid": 5}'


@pytest.mark.parametrize("wire", ["chat", "messages", "responses"])
def test_an_image_reaches_a_seat_that_takes_images_even_after_a_resume(provider, wire):
    provider.will(calling(wire, "picture"), Raw({}, 500), "done")
    write("troth.yaml", {"seats": {"shop": PIPED, "default": provider.seat(wire=wire, retries=0)}})
    assert codes(attempt("agent", GO, journal="run.jsonl")) == ["E401"]
    assert cli("resume", "run.jsonl").status == 0
    assert provider.seen[1].body == provider.seen[2].body
    assert "iVBORw0KGgo" in json.dumps(provider.seen[2].body)
    assert "W125" not in Path("run.jsonl").read_text()


def test_a_seat_that_takes_no_images_is_told_so_and_so_is_the_user(provider):
    provider.will(calling("chat", "picture"), "done")
    run = attempt("agent", GO, seats={"shop": PIPED, "default": provider.seat(files=["text"])})
    assert "image/png, was left out" in provider.seen[1].body["messages"][-1]["content"]
    assert [found.code for found in run.diagnostics] == ["W125"]
