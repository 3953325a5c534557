"""MCP servers as tools, against the `mcp` package's own server in both transports."""

import socket
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import ROOT, Recorder, codes, outcome, serve
from shop import REFUSE, Shop, agent, paid, uses

import troth

pytestmark = pytest.mark.heavy  # Each case starts a server, which takes a second or two.

SERVER = [sys.executable, str(ROOT / "tests/mcp_shop.py")]
OWN_PARAMETERS = {"pay": {"tool": True, "default": "payments"}}


@pytest.fixture(params=["stdio", "http"])
def seat(request):
    if request.param == "stdio":
        yield {"mcp": {"command": SERVER}}
        return
    with subprocess.Popen([*SERVER, "http"], stdout=subprocess.PIPE, text=True) as server:
        yield {"mcp": {"url": server.stdout.readline().strip()}}
        server.kill()


def test_a_slot_calls_the_tool_of_its_name_under_its_guard(seat):
    shop = Shop(uses(5, 500, -1, "x", 6))
    assert shop.run(agent(REFUSE, slots=OWN_PARAMETERS), seats={"payments": seat}).status == "ok"
    offered = shop.model.requests[0].tools[1]
    assert offered["description"][:15] == "Pays an amount."
    assert offered["parameters"]["required"] == ["amount"]
    assert paid() == [5, 6]
    assert shop.told[0] == {"paid": 5}
    assert shop.told[4] == {"paid": 6}
    assert all(words in told for words, told in zip(["refused", "negative", "not fit"], shop.told[1:4], strict=True))


@pytest.mark.parametrize("amount", [13, 14, 15], ids=["dies", "hangs", "crashes"])
def test_a_server_that_gives_no_answer_leaves_the_effect_unknown(seat, amount):
    shop, path = Shop(uses(amount)), agent(slots=OWN_PARAMETERS)

    async def work(client):
        run = await outcome(client.run(path))
        again = await outcome(client.resume(run.id))
        return codes(run), codes(again), (await client.resume(run.id, replies={"2": "it was paid"})).result

    seats = shop.seats | {"payments": seat | {"timeout": 2}}
    assert serve(work, seats=seats, journals="runs") == (["E415"], ["E113"], "done")
    assert paid() == [amount]


def test_in_a_list_a_server_is_all_of_its_tools_and_it_gets_no_key(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "a-test-key")
    monkeypatch.setenv("OURS", "given")
    shop = Shop(uses(("variable", {"name": "OPENAI_API_KEY"}), ("variable", {"name": "THEIRS"})))
    seat = {"mcp": {"command": SERVER, "env": {"THEIRS": "${OURS}"}}}
    assert shop.run("agent", {"task_brief": "Go.", "tools": ["shop"]}, seats={"shop": seat}).status == "ok"
    assert [tool["name"] for tool in shop.model.requests[0].tools] == ["pay", "variable"]
    assert shop.told == ["unset", "given"]


def test_a_server_that_cannot_serve_is_named_before_a_model_is_paid():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        cases = {
            "could not reach": {"url": f"http://127.0.0.1:{closed.getsockname()[1]}/mcp"},
            "no such config": {"command": [sys.executable, "-c", "raise SystemExit('no such config')"]},
            "could not start": {"command": ["no-such-program"]},
            "has no tool `look`": {"command": SERVER},
        }
        for words, mcp in cases.items():
            run = (shop := Shop()).run(agent(), seats={"lookup": {"mcp": mcp}})
            assert codes(run) == ["E203"]
            assert shop.model.requests == []
            assert words in run.diagnostics[0].message


def test_a_gated_tool_is_not_also_offered_with_the_rest_of_its_server():
    shop, server = Shop(uses(("paying", {"amount": 5}), 6)), {"mcp": {"command": SERVER}}
    given = {"task_brief": "Go.", "tools": ["shop"], "gated": ["paying"]}
    run = shop.run("agent", given, seats={"shop": server, "paying": server | {"tool": "pay"}})
    assert [tool["name"] for tool in shop.model.requests[0].tools] == ["variable", "paying"]
    assert run.status == "waiting"
    assert paid() == []


def test_a_message_that_cannot_be_read_is_not_waited_out_and_the_server_may_tidy_up():
    script = """trap 'touch tidied; exit' TERM; echo starting; echo '{"jsonrpc": "2.0", "id": 1, "result": '; sleep 60 & wait"""
    with pytest.raises(troth.TrothError, match="a message that cannot be read"):
        troth.run(
            "agent",
            {"task_brief": "Go.", "tools": ["shop"]},
            seats={"default": print, "shop": {"mcp": {"command": ["sh", "-c", script]}}},
        )
    assert Path("tidied").exists()


@pytest.mark.parametrize("tools", ["pay, ...all", "...all, pay", "...all"])
def test_a_guard_follows_its_tool_into_a_fixed_list_of_the_whole_server(tools):
    slots = OWN_PARAMETERS | {"all": {"tool": True, "list": True, "fixed": True, "default": "payments"}}
    shop = Shop(uses(990, ("pay_2", {"amount": 990}), 5))
    path = agent(REFUSE, slots=slots, loop=f"return rlm('Go.', null, {{ use: agent, tools: [{tools}] }})")
    assert shop.run(path, seats={"payments": {"mcp": {"command": SERVER}}}).status == "ok"
    assert sorted(tool["name"] for tool in shop.model.requests[0].tools) == ["pay", "variable"]
    assert paid() == [5]


def test_each_call_has_a_key_in_its_meta(seat):
    shop = Shop(uses(*[("variable", {"name": "troth/call-key"})] * 2))
    assert shop.run("agent", {"task_brief": "Go.", "tools": ["shop"]}, seats={"shop": seat}).status == "ok"
    assert len(set(shop.told)) == 2


def test_a_plan_tells_two_servers_tools_of_one_name_apart():
    planner = Recorder({"grants": [{"tool": "ours.pay"}]})
    shop, given = Shop(uses(5, ("pay_2", {"amount": 6}))), {"tools": ["ours", "theirs"], "unplanned": "refuse"}
    servers = {name: {"mcp": {"command": SERVER, "env": {"WHOSE": name}}} for name in given["tools"]}
    shop.run(
        "planned-agent", given | {"task_brief": "Go.", "planner": "plans"}, seats=servers | {"plans": planner.answer}
    )
    assert "theirs.pay" in planner.requests[0].prompt
    assert paid() == [5]
