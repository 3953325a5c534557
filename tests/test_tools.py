"""A model's exchange with its tools."""

import asyncio
import json
import sys
from pathlib import Path

import pytest
from conftest import Recorder, attempt, cli, codes, composite, write
from shop import LOOP, PAY, Shop, agent, uses

import troth


def test_each_turn_and_each_tool_call_is_a_call_that_checks_see():
    shop = Shop(uses(("look", {"id": 7})), uses(5, 6), found={"total": 11})
    checks = [
        "calls.agent.length === 3 && calls.agent.every(call => same(call.tools, ['look', 'pay']))",
        "same(calls.pay.map(call => call.input), [{ amount: 5 }, { amount: 6 }]) && concurrent(calls.pay)",
        "calls.look[0].reply.total === 11 && before(calls.look, calls.pay)",
    ]
    run = shop.run(agent(ensures=[{"text": "All is seen", "check": checks}]))
    assert run.status == "ok"
    assert run.result == "done"
    assert shop.paid == [5, 6]
    assert shop.told == [{"total": 11}, "paid", "paid"]
    assert shop.model.requests[0].tools[1] == {"name": "pay", "description": "Pays out", "parameters": PAY}


def test_parallel_calls_overlap_and_their_results_keep_their_order():
    shop, second_began = Shop(uses(1, 2)), []

    async def payments(request):
        second_began.append(request.input["amount"] == 2)
        while not any(second_began):
            await asyncio.sleep(0.001)
        return request.input["amount"]

    assert shop.run(agent(), seats={"payments": payments}).status == "ok"
    assert shop.told == [1, 2]


@pytest.mark.parametrize(
    ("call", "said"),
    [
        (("steal", {}), "there is no tool `steal`"),
        (("boss", {}), "there is no tool `boss`"),
        (("pay", {}), "amount"),
        (("pay", {"amount": "5"}), "do not fit"),
        (("pay", {"amount": 5, "to": "x" * 2**20}), "larger than 1 MB"),
    ],
)
def test_a_malformed_call_is_not_made_and_the_model_is_told_why(call, said):
    shop = Shop(uses(call, 7))
    assert shop.run(agent()).status == "ok"
    assert shop.paid == [7]
    assert said in shop.told[0]


def test_an_error_that_a_tool_reports_goes_to_the_model():
    shop = Shop(uses(("look", {})), found=troth.ToolError("no such order"))
    assert shop.run(agent()).status == "ok"
    assert "no such order" in shop.told[0]


@pytest.mark.parametrize(("option", "turns"), [("", 10), (", max_steps: 3", 3)])
def test_a_model_that_never_stops_fails_and_its_last_calls_are_not_made(option, turns):
    shop = Shop(*[uses(1)] * 20)
    run = shop.run(agent(loop=LOOP.replace("pay]", f"pay]{option}")))
    assert codes(run) == ["E417"]
    assert len(shop.model.requests) == turns
    assert len(shop.paid) == turns - 1


def test_a_command_gets_the_arguments_as_json_and_may_answer_in_json():
    shop = Shop(uses(("look", {"id": "$(x); 'é'"})))
    assert shop.run(agent(), seats={"lookup": {"command": ["cat"]}}).status == "ok"
    assert shop.told == [{"id": "$(x); 'é'"}]


def test_a_composite_is_a_tool_with_its_config_as_parameters_and_its_clauses_hold():
    clause = {"text": "It is even", "check": "result % 2 === 0"}
    composite("return n * 2", (), "double", config={"n": "integer"}, ensures=[clause], description="Doubles")
    shop = Shop(uses(("look", {"n": 4}), ("look", {"n": "4"})))
    run = shop.run(agent(), {"look": "double"})
    offered = shop.model.requests[0].tools[0]
    assert offered["description"] == "Doubles"
    assert offered["parameters"]["required"] == ["n"]
    assert shop.told[0] == 8
    assert [clause.outcome for clause in run.clauses] == ["held"] and "do not fit" in shop.told[1]


@pytest.mark.parametrize(
    "arguments",
    [{"worker": "secret"}, {"who": "secret"}, {"who": {"compose": "fan-out", "with": {"delegates": ["secret"]}}}],
)
def test_a_models_arguments_never_name_a_seat(arguments):
    loop = "return rlm('x', null, { use: 'pipeline', compositeState: { stages: [who ?? worker] } })"
    composite(loop, name="relay", config={"who": {"type": "any", "optional": True}})
    shop, secret = Shop(uses(("look", arguments))), Recorder()
    run = shop.run(agent(), {"look": "relay"}, seats={"secret": secret.answer})
    assert run.status == "ok"
    assert secret.requests == []
    assert "error" in shop.model.requests[-1].results[0]


def test_the_final_reply_is_held_to_its_schema_and_a_repair_repeats_no_call():
    shop = Shop(uses(5), "not JSON", '{"sum": 5}')
    run = shop.run(agent(schemas={"agent": {"type": "object", "required": ["sum"]}}))
    assert run.result == {"sum": 5}
    assert shop.paid == [5]
    assert shop.told == ["paid"]


@pytest.mark.parametrize(
    ("loop", "input", "code"),
    [
        (LOOP.replace("[look, pay]", "[boss]"), {}, "E206"),
        (LOOP.replace("[look, pay]", "['payments']"), {}, "E404"),
        (LOOP.replace("[look, pay]", "pay"), {}, "E404"),
        (LOOP.replace("pay]", "pay], max_steps: 0"), {}, "E404"),
        (LOOP, {"agent": "refine"}, "E205"),
        (LOOP, {"agent": "human"}, "E205"),
    ],
)
def test_tools_offered_wrongly_are_refused_before_anything_is_sent(loop, input, code):
    shop = Shop(uses(5))
    assert codes(shop.run(agent(loop=loop), input)) == [code]
    assert shop.model.requests == []


def test_a_tool_slot_never_takes_the_default_seat():
    run = Shop().run(agent(slots={"look": {"tool": True}}))
    assert run.status == "invalid" and "`look`" in run.diagnostics[0].message


def test_never_covers_tool_results_and_definitions():
    never = {"text": "No pin", "never": "/pin \\d+/ to agent"}
    shop = Shop(uses(("look", {})), found={"note": "PIN 1234"})
    assert codes(shop.run(agent(never))) == ["E303"]
    assert len(shop.model.requests) == 1
    shop, described = Shop(), {"look": {"tool": True, "default": "lookup", "description": "Try pin 1234"}}
    assert codes(shop.run(agent(never, slots=described))) == ["E303"]
    assert shop.model.requests == []


@pytest.mark.parametrize(
    ("rule", "loop", "proved"),
    [
        ({"hide": "look from agent"}, LOOP, False),
        ({"hide": "agent from pay"}, LOOP, False),
        ({"hide": "look from agent"}, LOOP.replace("look, ", ""), True),
        ({"isolate": "key from pay"}, LOOP.replace("null", "[key]"), False),
        ({"isolate": "key from pay"}, LOOP, True),
        ({"hide": "key from agent"}, LOOP.replace("pay]", "pay], system: key"), False),
        ({"hide": "key from agent"}, LOOP.replace("pay]", "pay], messages: [{ role: 'user', content: key }]"), False),
        ({"hide": "key from agent"}, LOOP.replace("[look, pay]", "key.length > 3 ? [look] : [pay]"), False),
        ({"hide": "key from agent"}, LOOP.replace("pay]", "pay], max_steps: key.length"), False),
        ({"hide": "key from agent"}, LOOP.replace("pay]", "pay], attach: key ? [doc] : []"), False),
        ({"hide": "doc from agent"}, LOOP.replace("pay]", "pay], attach: [doc]"), False),
        ({"hide": "key from agent"}, LOOP.replace("pay]", "pay], attach: [doc]"), True),
    ],
)
def test_flow_rules_cover_every_part_of_a_request(rule, loop, proved):
    path = agent({"text": "The rule"} | rule, loop=loop, config={"key": "string", "doc": "file"})
    assert ("E211" not in cli("check", path).out) == proved
    run = Shop(uses(("look", {})), uses(5)).run(path, {"key": "sesame", "doc": b"words"})
    assert [clause.outcome for clause in run.clauses] == ["held"] * proved


def test_a_dry_run_shows_the_tools_and_calls_none():
    write("troth.yaml", {"seats": {name: {"command": ["touch", "acted"]} for name in ("lookup", "payments")}})
    done = cli("run", agent(), "--dry-run", "--model", "local")
    assert done.status == 0
    assert "pay" in done.out
    assert not Path("acted").exists()


def test_the_librarys_agent_offers_each_seat_under_its_own_name():
    adding = {"command": [sys.executable, "-c", "import json; print(json.dumps([sum(json.loads(input())['terms'])]))"]}
    parameters = {"type": "object", "properties": {"terms": {"type": "array"}}}
    model = Recorder(uses(("add", {"terms": [2, 3]})), "Five.")
    seats = model.seats | {"add": adding | {"description": "Adds", "parameters": parameters}}
    run = attempt("agent", {"task_brief": "Add.", "tools": ["add"]}, seats=seats)
    assert run.result == "Five."
    assert model.requests[1].results[0]["result"] == [5]
    assert json.dumps(parameters) in json.dumps(model.requests[0].tools)


ORDER = {"type": "object", "properties": {"item": {"type": "string"}}}
NESTED = {"type": "object", "properties": {"amount": {"type": "number"}, "order": ORDER}}


@pytest.mark.parametrize("given_by", ["slot", "seat"])
@pytest.mark.parametrize(
    ("parameters", "extra", "refused"),
    [
        (PAY, {"currency": "BTC"}, "currency"),
        (NESTED | {"additionalProperties": False}, {"order": {"ship_to": "x"}}, "ship_to"),
        ({"properties": {"amount": {}, "all": {"items": ORDER}}}, {"all": [{}, {"ship_to": "x"}]}, "ship_to"),
        ({"properties": {"amount": {}, "o": {"$ref": "#/$defs/o"}}, "$defs": {"o": ORDER}}, {"o": {"z": 1}}, "z"),
        ({"properties": {"amount": {}, "o": {"anyOf": [ORDER, {"type": "null"}]}}}, {"o": {"z": 1}}, "z"),
        ({"allOf": [PAY, ORDER]}, {"item": "x"}, None),
        (PAY | {"additionalProperties": True}, {"currency": "BTC"}, None),
        ({"properties": {"amount": {}, "notes": {"type": "object"}}}, {"notes": {"any": 1}}, None),
    ],
)
def test_parameters_are_closed_wherever_they_list_properties(given_by, parameters, extra, refused):
    shop, described = Shop(uses(("pay", {"amount": 5} | extra))), {"parameters": {"type": "object"} | parameters}
    slot = {"tool": True, "default": "payments"} | (described if given_by == "slot" else {})
    seat = {"function": shop.payments.answer} | (described if given_by == "seat" else {})
    assert shop.run(agent(slots={"pay": slot}), seats={"payments": seat}).status == "ok"
    assert shop.paid == ([] if refused else [5])
    assert (refused or "paid") in shop.told[0]
