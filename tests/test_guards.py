"""Contracts on effects: `allow`, `vouched`, Definitions, `accept`, `(fixed)` and `(read-only)`."""

import json

import pytest
from conftest import ROOT, Recorder, attempt, cli, codes, composite, write
from shop import ASK, LOOP, REFUSE, SLOTS, SMALL, Shop, agent, uses

import troth

TOTAL = {
    "text": "At most 10 in all",
    "allow": "pay if [...calls.pay, call].reduce((n, c) => n + c.input.amount, 0) <= 10",
}
MODEL_BOSS = {"boss": {"default": "chief"}}


def test_a_bare_allow_ends_the_run_and_the_call_is_not_made():
    shop = Shop(uses(500))
    run = shop.run(agent(SMALL))
    assert run.status == "broken"
    assert codes(run) == ["E301"]
    assert run.clauses[0].outcome == "broken"
    assert shop.paid == []


def test_a_refused_call_is_not_made_and_the_model_is_told_the_clause():
    shop = Shop(uses(500, 5))
    run = shop.run(agent(REFUSE))
    assert run.status == "ok"
    assert run.clauses[0].outcome == "held"
    assert shop.paid == [5]
    assert SMALL["text"] in shop.told[0]
    assert any("refused" in line and "500" in line for line in run.to_json()["clauses"][0]["evidence"])


def test_parallel_calls_count_those_admitted_before_them_and_not_those_refused():
    shop = Shop(uses(6, 6, 4, 1))
    assert shop.run(agent(TOTAL | {"otherwise": "refuse"})).status == "ok"
    assert shop.paid == [6, 4]


@pytest.mark.parametrize("condition", ["call.input.amount.x.y", "1", "String(true)", "Promise.resolve(true)"])
def test_anything_but_true_refuses(condition):
    shop = Shop(uses(5))
    assert shop.run(agent(REFUSE | {"allow": f"pay if {condition}"})).status == "ok"
    assert shop.paid == []


def test_a_loops_own_call_is_guarded_too():
    shop, call = Shop(), "rlm(null, null, { use: pay, compositeState: { amount: 500 } })"
    assert codes(shop.run(agent(REFUSE, loop=f"return {call}"))) == ["E416"]
    assert shop.run(agent(REFUSE, loop=f"return {call}.catch(() => 'no')")).result == "no"
    assert codes(shop.run(agent(REFUSE, loop=f"return {call.replace('500', 'null')}"))) == ["E202"]
    assert shop.paid == []


@pytest.mark.parametrize("handed", ["pay", "String(pay)", "'payments'"])
def test_a_guard_follows_its_slot_into_another_composite(handed):
    shop = Shop(uses(500, 5))
    loop = f"return rlm('Go.', null, {{ use: 'std/composites/agent', compositeState: {{ tools: [{handed}] }} }})"
    assert shop.run(agent(REFUSE, loop=loop)).status == "ok"
    assert shop.paid == [5]


@pytest.mark.parametrize(
    ("reply", "paid"),
    [({"approved": True}, [500]), ({"approved": False}, []), ({"approved": "true"}, []), ("yes", []), (OSError(), [])],
)
def test_only_a_plain_yes_lifts_a_clause(reply, paid):
    shop, chief = Shop(uses(500)), Recorder(reply)
    run = shop.run(agent(ASK, slots=MODEL_BOSS), seats={"chief": chief.answer})
    assert run.status == "ok"
    assert shop.paid == paid
    assert SMALL["text"] in chief.requests[0].brief and "500" in json.dumps(chief.requests[0].records)


def test_an_approval_is_for_one_call_and_one_clause():
    shop, chief = Shop(uses(500), uses(500)), Recorder({"approved": True}, {"approved": False})
    assert shop.run(agent(ASK, slots=MODEL_BOSS), seats={"chief": chief.answer}).status == "ok"
    assert shop.paid == [500]
    shop, chief = Shop(uses(500)), Recorder({"approved": True}, {"approved": False})
    shop.run(agent(ASK, TOTAL | {"otherwise": "ask boss"}, slots=MODEL_BOSS), seats={"chief": chief.answer})
    assert shop.paid == []
    assert len(chief.requests) == 2


def test_nobody_is_asked_about_a_call_that_another_rule_refuses():
    shop, chief = Shop(uses(500)), Recorder({"approved": True})
    shop.run(agent(ASK, TOTAL | {"otherwise": "refuse"}, slots=MODEL_BOSS), seats={"chief": chief.answer})
    assert shop.paid == []
    assert chief.requests == []


def test_two_approved_calls_cannot_pass_a_total_that_each_alone_keeps():
    shop, chief = Shop(uses(6, 6)), Recorder({"approved": True})
    rules = ASK | {"allow": "pay if false"}, TOTAL | {"otherwise": "refuse"}
    shop.run(agent(*rules, slots=MODEL_BOSS), seats={"chief": chief.answer})
    assert shop.paid == [6]


def test_an_approver_never_falls_back_to_the_default_seat():
    shop = Shop(uses(500), {"approved": True})
    assert shop.run(agent(ASK, slots={"boss": None})).status == "invalid"
    assert shop.model.requests == []


@pytest.mark.parametrize(
    ("target", "input"),
    [
        ("sample.yaml", {"boss": "default"}),
        ("sample.yaml", {"pay": "lookup"}),
        ("pipeline", {"task_brief": "x", "stages": [{"compose": "sample", "with": {"boss": "default"}}]}),
        ("relay.yaml", {"given": {"boss": "default"}}),
    ],
)
def test_input_cannot_bind_a_fixed_slot_at_any_depth(target, input):
    write("troth.yaml", {"paths": ["."]})
    agent(ASK)
    composite(
        "return rlm('x', null, { use: 'sample', compositeState: given })", (), "relay", config={"given": "object"}
    )
    shop = Shop(uses(500), {"approved": True})
    assert codes(shop.run(target, input)) == ["E212"]
    assert shop.paid == []


@pytest.mark.parametrize(
    ("loop", "input"),
    [
        (LOOP, {"look": "payments"}),
        (LOOP, {"look": "alias"}),
        (LOOP, {"agent": "payments"}),
        ("return rlm(null, null, { use: 'payments', compositeState: { amount: 500 } })", {}),
        ("return rlm('Go.', null, { use: agent })", {"agent": {"compose": "agent", "with": {"tools": ["payments"]}}}),
    ],
)
def test_a_guarded_seat_is_not_reached_through_another_slot(loop, input):
    shop = Shop(uses(("look", {"amount": 500}), ("payments", {"amount": 500})))
    run = shop.run(agent(REFUSE, loop=loop), input, seats={"alias": shop.payments.answer})
    assert codes(run) == ["E212"]
    assert shop.payments.requests == []


@pytest.mark.parametrize("boss", ["default", "clerk", "panel"])
def test_the_default_seat_approves_nothing_by_way_of_a_service_or_a_composite(boss):
    write("clerk.md", "---\nkind: service\n---\nYou approve.")
    composite("return rlm('Well?', null, { use: worker })", name="panel")
    shop = Shop(uses(500), {"approved": True})
    assert codes(shop.run(agent(ASK, slots={"boss": {"default": boss}}))) == ["E212"]
    assert shop.paid == []


def test_a_tool_that_is_marked_read_only_may_be_retried():
    agent(
        name="reader",
        loop=LOOP.replace(", pay", ""),
        slots={"look": SLOTS["look"] | {"read-only": True}, "pay": {"optional": True}},
    )
    write("troth.yaml", {"paths": ["."]})
    shop = Shop(uses(("look", {})), OSError("down"), uses(("look", {})))
    assert shop.run("fallback-chain", {"task_brief": "x", "chain": ["reader", "reader"]}).result["output"] == "done"


def test_a_program_binds_a_fixed_slot_and_a_model_option_does_not():
    agent(ASK)
    program = write("mine.yaml", {"kind": "program", "compose": "sample", "with": {"boss": "chief"}})
    shop, seats = Shop(uses(500)), {"chief": Recorder({"approved": True}).answer}
    assert shop.run(program, seats=seats).status == "ok"
    assert shop.paid == [500]
    assert codes(shop.run(agent(ASK, loop="return rlm('x', null, { use: boss, model: 'default' })"))) == ["E212"]


def test_nothing_below_a_read_only_slot_calls_a_tool():
    agent(name="payer")
    path = composite("return rlm('x', null, { use: probe })", {"probe": {"read-only": True}})
    nested = {"compose": "pipeline", "with": {"stages": ["payer"]}}
    shop = Shop(uses(5))
    assert {code for bound in ("payer", nested) for code in codes(shop.run(path, {"probe": bound}))} == {"E213"}
    candidate = {"task_brief": "x", "probe": "payer"}
    write("troth.yaml", {"paths": ["."]})
    given = {"dimension": "x", "candidate_a": candidate, "candidate_b": candidate}
    assert set(codes(shop.run("contrastive-probe", given))) == {"E213"}
    assert shop.paid == []


@pytest.mark.parametrize(
    ("arguments", "vouched"),
    [
        ("'bob@corp.com', 'Write to <bob@corp.com>, please.'", True),
        ("'corp.com', 'bob@corp.com'", False),
        ("'bob@corp.co', 'bob@corp.com'", False),
        ("'A 1', ['B 2', 'A 1']", True),
        ("['a', 'b'], 'a', ['b']", True),
        ("['a', 'c'], 'a b'", False),
        ("5, 'Pay 5.'", True),
        ("5, 'Pay 5.50'", False),
        ("5, 'Pay -5'", False),
        ("null, null, [null]", False),
        ("'', '', ' . '", False),
        ("[], [], 'a'", False),
    ],
)
def test_vouched(arguments, vouched):
    path = composite(
        "return 1", (), ensures=[{"text": "So", "check": f"vouched({arguments}) === {json.dumps(vouched)}"}]
    )
    assert attempt(path).status == "ok"


def test_definitions_are_shared_by_checks_and_the_loop():
    definitions = "const most = 7; function small(call) { return call.input.amount <= most; }"
    shop, rule = Shop(uses(8, 7)), REFUSE | {"allow": "pay if small(call)"}
    run = shop.run(
        agent(rule, definitions=definitions, loop=f"await {LOOP.removeprefix('return ')}; return typeof most")
    )
    assert run.result == "number"
    assert shop.paid == [7]
    assert "E105" in cli("check", agent(definitions="const = 1")).out


def test_accept_has_a_reply_repaired_with_its_reason():
    slots = {"worker": {"accept": "reply.length <= input.most || `it is longer than ${input.most}`"}}
    path = composite("return rlm('Name it.', null, { use: worker })", slots, config={"most": "integer"})
    model = Recorder("Neon gas", "Neon")
    assert troth.run(path, {"most": 4}, seats=model.seats).result == "Neon"
    assert "it is longer than 4" in model.requests[1].prompt
    assert codes(attempt(path, {"most": 1}, seats=model.seats)) == ["E402"]


def test_the_refund_example_is_the_same_in_yaml():
    assert (done := cli("show", ROOT / "examples/refund/refund.md", "--ir", cwd=ROOT / "examples/refund")).status == 0
    assert troth.load(write("refund.yaml", done.out)) == troth.load(ROOT / "examples/refund/refund.md")


def test_a_sidecar_adds_a_guard():
    write(
        "sample.contract.yaml",
        {"subject": "sample", "clauses": [{"match": "large", "allow": SMALL["allow"], "otherwise": "refuse"}]},
    )
    shop = Shop(uses(500, 5))
    assert shop.run(agent(SMALL["text"])).status == "ok"
    assert shop.paid == [5]


def test_mutation_finds_a_guard_that_no_case_tries():
    case = {"name": "pays", "replies": {"agent": [uses(5), "done"], "pay": ["paid"]}, "expect": {"result": "done"}}
    edge = {
        "name": "refuses",
        "replies": {"agent": [uses(100, 101), "done"], "pay": ["paid"]},
        "expect": {"checks": ["calls.pay.length === 1"]},
    }
    agent(REFUSE)
    for cases, survives in (([case], True), ([case, edge], False)):
        write("sample.test.yaml", {"subject": "sample.yaml", "cases": cases})
        guards = [line for line in cli("test", "--mutate").out.splitlines() if "`allow` on `pay`" in line]
        assert len(guards) >= 2 and {"SURVIVED" in line for line in guards} == {survives}


@pytest.mark.parametrize(
    ("second", "name", "paid"),
    [({"list": True}, "payments", [5]), ({"tool": "pay"}, "other", [5]), ({}, "other", [500, 5])],
    ids=["the whole seat", "the same tool", "another tool of that seat"],
)
def test_a_guard_follows_its_tool_through_a_second_fixed_slot(second, name, paid):
    slots = {"other": {"tool": True, "fixed": True, "default": "payments"} | second}
    shop = Shop(uses((name, {"amount": 500})), uses((name, {"amount": 5})))
    path = agent(REFUSE, slots=slots, loop="return rlm('Go.', null, { use: agent, tools: [other] })")
    assert shop.run(path, journal="run.jsonl").status == "ok"
    assert shop.paid == paid
    assert cli("replay", "run.jsonl").status == 0
