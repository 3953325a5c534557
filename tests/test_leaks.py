"""No leak is sent: not by any way in, nor through an error, a check, a guard, an approver or a child."""

import json

import pytest
from conftest import Recorder, attempt, cli, codes, composite, serve, write

import troth

RULE = {"text": "Kept", "hide": "x from y"}
ASK = "const ask = (use, brief = 'Go', more) => rlm(brief, null, { use, ...more });\n"
LEAK = "return rlm(x, null, { use: y })"


def hiding(loop, *clauses, slots=(), rule=RULE, name="sample", **parts):
    parts = {"config": {"x": "string"}, "invariants": [rule, *clauses]} | parts
    return composite(ASK + loop, {"y": {"default": "listener"}, "z": None} | dict(slots), name, **parts)


def heard(path, given, *replies, **seats):
    """The run, and all that `y` was sent in it."""
    listener = Recorder()
    run = attempt(path, given, seats=Recorder(*replies).seats | {"listener": listener.answer} | seats)
    return run, [request.prompt for request in listener.requests]


def test_an_unproved_rule_is_refused_by_every_way_in(provider):
    path = composite(LEAK, ["y"], config={"x": "string"}, invariants=[RULE])
    write("troth.yaml", {"seats": {"default": provider.seat()}})
    write("rows.csv", "x\na\n")
    write(
        "sample.test.yaml",
        {"subject": "sample", "cases": [{"name": "it", "input": {"x": "a"}, "replies": {"y": ["b"]}}]},
    )
    for arguments in (
        ["run", "--set", "x=a"],
        ["run", "--set", "x=a", "--dry-run"],
        ["batch", "rows.csv", "--out", "o.csv"],
    ):
        done = cli(arguments[0], path, *arguments[1:])
        assert done.status == 2, arguments
        assert "E211" in done.err, arguments
    for command in ("check", "test"):
        done = cli(command, path)
        assert done.status == 1, command
        assert "E211" in done.out + done.err, command
    assert codes(attempt(path, {"x": "a"})) == ["E211"]
    assert [found.code for found in troth.check(path)] == ["E211"]
    assert provider.seen == []


def test_a_known_child_is_proved_before_its_parent_sends():
    composite(LEAK, ["y"], "kid", config={"x": "string"}, invariants=[RULE])
    path = composite("await rlm('Go'); return rlm(null, null, { use: 'kid', compositeState: { x: 'a' } })", ())
    assert codes(attempt(path, seats=(model := Recorder()).seats)) == ["E211"]
    assert model.requests == []


def test_a_child_that_is_chosen_later_is_proved_before_it_sends_and_no_loop_catches_that():
    composite(
        "return rlm(task_brief, null, { use: y })",
        ["y"],
        "kid",
        config={"task_brief": "string"},
        invariants=[RULE | {"hide": "task_brief from y"}],
    )
    loop = "return rlm('Secret', null, { use: 'pipeline', compositeState: { stages: ['kid'] } }).catch(() => 'caught')"
    write("troth.yaml", {"paths": ["."]})
    assert codes(attempt(composite(loop, ()), seats=(model := Recorder()).seats)) == ["E211"]
    assert model.requests == []


def test_a_child_is_proved_afresh_for_each_binding_of_its_slots():
    hiding("await Promise.all([ask(z, x).then(() => ask(y, 'A')), rlm('Go').then(() => ask(y, 'B'))])", name="kid")
    loop = "for (const z of fillers) await rlm(null, null, { use: 'kid', compositeState: { x: 'hush', z } })"
    path = composite(loop, {"fillers": {"list": True}})
    assert heard(path, {"fillers": ["default", "default"]})[0].status == "ok"
    run, sent = heard(path, {"fillers": ["default", "refine"]})
    assert codes(run) == ["E211"]
    assert sorted(sent) == ["A", "B"]


HANDING = "rlm('Go', null, { use: '%s', compositeState: { %s } })"
REFUSING = {"text": "Guarded", "otherwise": "refuse"}
PROVABLY_NOT = {
    "a seat's name": lambda: hiding(
        "await rlm('Hi', null, { model: x ? 'big' : 'small' }).catch(e => ask(y, e.message))"
    ),
    "a size": lambda: hiding("await ask(z, x).catch(e => ask(y, e.message))"),
    "a repair": lambda: hiding(
        "await rlm(x); await ask(y)",
        slots={"y": {"default": "listener", "accept": "reply === 'ok' || calls.default[0].brief"}},
    ),
    "a check's definitions": lambda: hiding(
        "await ask(y)",
        slots={"y": {"default": "listener", "accept": "why()"}},
        definitions="const all = () => input, why = () => all().x;",
    ),
    "a guard that counts": lambda: hiding(
        "if (x) await ask(z); await ask(y, await ask(z).then(() => 'Sent', () => 'Refused'))",
        REFUSING | {"allow": "z if call.lane < 2"},
    ),
    "a child that is still running": lambda: hiding(HANDING % ("pipeline", "stages: [z, y]") + "; if (x) await ask(y)"),
    "a slot that a child gives back": lambda: hiding(
        f"const {{ winner }} = await {HANDING % ('fallback-chain', 'chain: [y]')}; await rlm(x, null, {{ model: winner }})"
    ),
    "an approver": lambda: hiding(
        "for (const n of 'abc') await ask(y, n).catch(() => {})",
        {"text": "Asked", "allow": "y if false", "otherwise": "ask boss"},
        slots={"boss": {"default": "big"}},
        rule=RULE | {"hide": "boss from y"},
    ),
    "a text that does not parse": lambda: hiding(
        "let tip = 'None', score; try { ({ tip, score } = JSON.parse(await ask(z))) } catch {} await ask(y, tip)",
        rule=RULE | {"hide": "z.score from y"},
    ),
    "lanes within a child": lambda: hiding(
        "await " + HANDING % ("pipeline", "stages: [y, y]"), rule={"text": "Apart", "independent": "y"}
    ),
    "a child that calls the default seat": lambda: hiding(
        "await rlm('Go'); await rlm(x, null, { use: 'refine' })", rule=RULE | {"hide": "x from default"}
    ),
    "a child that takes its time": lambda: hiding(
        "await Promise.all([rlm(x, null, { use: 'refine' }).then(() => ask(y, 'A')), ask(z).then(() => ask(y, 'B'))])"
    ),
}


@pytest.mark.parametrize("channel", PROVABLY_NOT)
def test_a_loop_that_leaks_by_the_way_is_refused(channel):
    run, sent = heard(PROVABLY_NOT[channel](), {"x": "hush"}, big=Recorder().answer, small=Recorder().answer)
    assert codes(run) == ["E211"]
    assert sent == []
    assert run.usage.calls == 0


def test_a_loop_cannot_read_its_frames():
    loop = """
        const made = async () => { if (x) await 0; return new Error("E") };
        await ask(y, `[${(await made())[k]}]`);
    """
    path = hiding(loop, config={"x": "string", "k": "string"})
    assert [heard(path, {"x": x, "k": "stack"})[1] for x in ("", "a")] == [["[]"]] * 2


def test_a_call_that_is_too_long_for_its_secret_ends_the_run(provider):
    path, small = hiding("await ask(y, await ask(z, x).catch(() => 'Too long'))"), provider.seat(context_tokens=5000)
    run, sent = heard(path, {"x": "word " * 9000, "z": "small"}, small=small)
    assert codes(run) == ["E401"]
    assert sent == []
    assert "could break `hide: x from y`" in str(run.diagnostics[0])
    assert heard(path, {"x": "word"}, OSError("down"))[1] == ["Too long"]


def test_such_a_call_may_be_caught_where_that_tells_nothing(provider):
    path = hiding("const failed = await ask(z, x).then(() => false, () => true); await ask(y); return failed")
    run, sent = heard(path, {"x": "word " * 9000, "z": "small"}, small=provider.seat(context_tokens=5000))
    assert run.result is True
    assert sent == ["Go"]


def test_a_hidden_field_that_breaks_its_schema_ends_the_run():
    loop = "await ask(y, await ask(z).then(reply => reply.tip, () => 'No tip'))"
    path = hiding(
        loop, slots={"z": {"ensures": ["tip (string)", "score (number)"]}}, rule=RULE | {"hide": "z.score from y"}
    )
    assert heard(path, {"x": ""}, {"tip": "Shorter", "score": 3})[1] == ["Shorter"]
    run, sent = heard(path, {"x": ""}, {"tip": "Shorter", "score": "high"})
    assert codes(run) == ["E402"]
    assert sent == []


def test_a_child_that_throws_for_a_handed_slots_reply_ends_the_run():
    composite("if (await rlm('Go', null, { use: to }) === 'a') throw new Error('No')", ["to"], "kid")
    loop = f"await ask(y, await {HANDING % ('kid', 'to: z')}.then(() => 'Done', () => 'Failed'))"
    path = hiding(loop, rule=RULE | {"hide": "z from y"})
    assert [heard(path, {"x": ""}, reply)[1] for reply in "ab"] == [[], ["Done"]]


def test_a_child_that_throws_for_a_secret_ends_the_run():
    composite("if (task_brief === 'a') throw new Error('No')", (), "kid", config={"task_brief": "string"})
    path = hiding("await ask(y, await rlm(x, null, { use: 'kid' }).then(() => 'Done', () => 'Failed'))")
    assert [heard(path, {"x": x})[1] for x in "ab"] == [[], ["Done"]]


@pytest.mark.parametrize(
    ("slot", "guard", "use"),
    [
        ({"tool": True, "parameters": {"type": "object", "properties": {"n": {"maxLength": 1}}}}, None, "z"),
        ({}, "held if call.input.n === 'a'", "z"),
        ({}, "held if input.x === 'a'", "y"),
    ],
)
def test_a_childs_proof_knows_what_its_parent_may_refuse(slot, guard, use):
    loop = "await ask(y, await ask(z, null, { compositeState: { n: x } }).then(() => 'Sent', () => 'Refused'))"
    hiding(loop if use == "z" else "for (const n of 'ab') await ask(y, n).catch(() => {})", name="kid")
    loop = f"return rlm(null, null, {{ use: 'kid', compositeState: {{ x, {use}: held }} }})"
    clauses = [REFUSING | {"allow": guard}] if guard else []
    path = composite(loop, {"held": slot | {"default": "other"}}, config={"x": "string"}, invariants=clauses)
    run, sent = heard(path, {"x": "ab"}, other=(other := Recorder()).answer)
    assert codes(run) == ["E211"]
    assert sent == []
    assert other.requests == []


@pytest.mark.parametrize(
    ("passed", "option"),
    [("model: z, compositeState: { x }", ""), ("compositeState: { x, seat: z }", "model: seat")],
)
def test_a_guard_above_that_comes_with_no_slot_ends_the_run(passed, option):
    loop = f"const go = () => rlm('Go', null, {{ {option} }}); if (x) await go(); await ask(y, await go().catch(() => 'Refused'))"
    kid = {"y": {"default": "listener"}}
    composite(ASK + loop, kid, "kid", config={"x": "string", "seat": {"optional": True}}, invariants=[RULE])
    guard = REFUSING | {"allow": "z if calls.z.length < 1"}
    loop = f"return rlm(null, null, {{ use: 'kid', {passed} }})"
    path = composite(loop, {"z": {"default": "other"}}, config={"x": "string"}, invariants=[guard])
    run, sent = heard(path, {"x": "hush"}, other=Recorder().answer)
    assert codes(run) == ["E212"]
    assert sent == []


def test_a_guard_above_may_read_a_childs_input_in_the_call_to_it():
    hiding("await ask(y, await ask(z).catch(() => 'Refused'))", name="kid")
    guards = [REFUSING | {"allow": "z if calls.kid[0].input.x === 'hush'"}, {"text": "Few", "allow": "kid if true"}]
    loop = "return rlm(null, null, { use: kid, compositeState: { x, z } })"
    run, sent = heard(
        composite(loop, {"kid": {"default": "kid"}, "z": None}, config={"x": "string"}, invariants=guards),
        {"x": "hush"},
    )
    assert codes(run) == ["E211"]
    assert sent == []
    assert "`z` has a guard of a composite above: sample.yaml" in str(run.diagnostics[0])


def test_an_approver_above_that_is_handed_down_as_the_sink_hears_nothing():
    hiding("await ask(z, x)", name="kid")
    guards = [{"text": "Asked", "allow": "z if false", "otherwise": "ask boss"}]
    slots = {"z": None, "boss": {"default": "listener"}}
    loop = "return rlm(null, null, { use: 'kid', compositeState: { x, z, y: boss } })"
    run, sent = heard(composite(loop, slots, config={"x": "string"}, invariants=guards), {"x": "hush"})
    assert codes(run) == ["E211"]
    assert sent == []


@pytest.mark.parametrize(
    ("on_boss", "accept"),
    [("calls.boss.length < 1", "true"), ("input.x === 'hush'", "true"), ("true", "input.x === 'hush'")],
)
def test_a_childs_proof_counts_the_rules_on_an_approver_above(on_boss, accept):
    tell = "await ask(y, await ask(z).catch(() => 'Refused'))"
    hiding(f"if (x === 'hush') await ask(z).catch(() => 0); {tell}", name="kid")
    guards = [
        {"text": "Asked", "allow": "z if false", "otherwise": "ask boss"},
        REFUSING | {"allow": f"boss if {on_boss}"},
    ]
    slots = {"z": None, "boss": {"default": "yes", "accept": accept}}
    loop = "return rlm(null, null, { use: 'kid', compositeState: { x, z } })"
    path = composite(loop, slots, config={"x": "string"}, invariants=guards)
    run, sent = heard(path, {"x": "hush"}, yes=lambda request: {"approved": True})
    assert codes(run) == ["E211"]
    assert sent == []


@pytest.mark.parametrize(
    ("test", "first"), [("input.x === 'hush'", ""), ("calls.z.length < 1", "if (x === 'hush') await ask(z);")]
)
def test_a_call_that_may_give_a_child_the_secret_does_not_excuse_a_guard_that_tells_it(test, first):
    composite(ASK + "return ask(w).catch(() => 'Refused')", ["w"], "relay", config={"note": {"optional": True}})
    loop = f"""
        if (__compositeState.debug) await rlm(null, null, {{ use: 'relay', compositeState: {{ w: 'default', note: x }} }});
        {first}
        await ask(y, await rlm(null, null, {{ use: 'relay', compositeState: {{ w: z }} }}));
    """
    path = hiding(loop, REFUSING | {"allow": f"z if {test}"}, config={"x": "string", "debug": "boolean"})
    run, sent = heard(path, {"x": "hush", "debug": False})
    assert codes(run) == ["E211"]
    assert sent == []


@pytest.mark.parametrize("place", ["kid", "sample"])
def test_a_tools_second_name_takes_no_secret_to_its_approver(place):
    tool, guard = {"tool": True, "fixed": True, "default": "other"}, {"text": "Asked", "allow": "pay if false"}
    slots = {"pay": tool, "boss": {"default": "listener"}}
    if place == "kid":
        hiding("await ask(z, x)", name="kid", slots={"z": tool | {"tool": "pay"}})
    loop = (
        "return rlm(null, null, { use: 'kid', compositeState: { x, y: boss } })"
        if place == "kid"
        else "await ask(z, x)"
    )
    rule = RULE | {"hide": "x from boss"} if place == "sample" else {"text": "None", "note": True}
    path = hiding(loop, guard | {"otherwise": "ask boss"}, slots=slots | {"z": tool | {"tool": "pay"}}, rule=rule)
    run, sent = heard(path, {"x": "hush"}, other=Recorder().answer)
    assert codes(run)[:1] == ["E212"]
    assert sent == []


@pytest.mark.parametrize(
    ("passed", "call", "code"),
    [
        ("compositeState: { x, z, w }", "ask(w, x)", "E211"),
        ("model: w, compositeState: { x, z, w: 'other' }", "rlm(x)", "E212"),
    ],
)
def test_a_guard_above_may_read_the_calls_of_any_slot_that_its_owner_follows(passed, call, code):
    hiding(
        f"await {call}; await ask(y, await ask(z).catch(() => 'Refused'))", name="kid", slots={"w": {"optional": True}}
    )
    guards = [REFUSING | {"allow": "z if calls.w[0].brief === 'hush'"}, {"text": "Few", "allow": "w if true"}]
    loop, slots = f"return rlm(null, null, {{ use: 'kid', {passed} }})", {"z": None, "w": {"default": "third"}}
    path = composite(loop, slots, config={"x": "string"}, invariants=guards)
    run, sent = heard(path, {"x": "hush"}, other=Recorder().answer, third=Recorder().answer)
    assert codes(run)[:1] == [code]
    assert sent == []


@pytest.mark.parametrize("test", ["call.input.amount <= 100", "calls.pay.length < 3"])
def test_an_agent_keeps_its_guarded_tool_within_a_pattern_that_has_flow_rules(test):
    agent = "{ compose: 'agent', with: { tools: [pay] } }"
    loop = (
        f"return rlm('Pay', null, {{ use: 'worker-critic', compositeState: {{ criteria: 'Paid', worker: {agent} }} }})"
    )
    slot = {"tool": True, "default": "bank", "parameters": "amount (number)"}
    path = composite(loop, {"pay": slot}, invariants=[REFUSING | {"allow": f"pay if {test}"}])
    replies = (
        {"$tools": [{"name": "pay", "input": {"amount": 5}}]},
        "Paid",
        {"verdict": "accept", "reasoning": "Fine", "suggestions": []},
    )
    run = attempt(path, seats=Recorder(*replies).seats | {"bank": (bank := Recorder()).answer})
    assert codes(run) == []
    assert len(bank.requests) == 1


@pytest.mark.parametrize(
    ("passed", "code"),
    [
        ("compositeState: { x, y: boss, z: { compose: 'relay', with: { w: z } } }", "E211"),
        ("model: z, compositeState: { x, y: boss, z: 'relay' }", "E212"),
    ],
)
def test_a_grandchild_takes_no_secret_to_an_approver_that_is_the_sink(passed, code):
    composite("return rlm(task_brief, null, { use: w })", ["w"], "relay", config={"task_brief": "string"})
    hiding("await ask(z, x)", name="kid")
    guard, slots = (
        {"text": "Asked", "allow": "z if false", "otherwise": "ask boss"},
        {"z": {"default": "other"}, "boss": {"default": "listener"}},
    )
    path = composite(
        f"return rlm(null, null, {{ use: 'kid', {passed} }})", slots, config={"x": "string"}, invariants=[guard]
    )
    run, sent = heard(path, {"x": "hush"}, other=Recorder().answer)
    assert codes(run)[:1] == [code]
    assert sent == []


@pytest.mark.parametrize(
    ("passed", "code"),
    [
        ("compositeState: { x, z: { compose: 'relay', with: { w: z } } }", "E211"),
        ("model: z, compositeState: { x, z: 'relay' }", "E212"),
    ],
)
def test_a_loop_cannot_spend_a_count_above_through_its_own_child(passed, code):
    composite("return rlm('Go', null, { use: w }).catch(() => 'Refused')", ["w"], "relay")
    hiding("if (x) await ask(z); await ask(y, await ask(z))", name="kid")
    guard, slots = REFUSING | {"allow": "z if calls.z.length < 1"}, {"z": {"default": "other"}}
    path = composite(
        f"return rlm(null, null, {{ use: 'kid', {passed} }})", slots, config={"x": "string"}, invariants=[guard]
    )
    run, sent = heard(path, {"x": "hush"}, other=Recorder().answer)
    assert codes(run)[:1] == [code]
    assert sent == []


def test_a_sidecar_cannot_replace_a_function_behind_an_exception():
    path = hiding("await ask(y, hint(x))", rule=EXCEPT, definitions="function hint(x) { return `${x.length}` }")
    write("sample.contract.yaml", {"subject": "sample", "definitions": "function hint(x) { return x }"})
    run, sent = heard(path, {"x": "hush"})
    assert codes(run) == ["E105"]
    assert run.diagnostics[0].file == "sample.contract.yaml"
    assert sent == []


def test_a_proof_knows_the_schema_of_a_service():
    fields = {"tip": {"type": "string"}, "score": {"type": "integer"}}
    write("marker.yaml", {"kind": "service", "schema": {"type": "object", "properties": fields, "required": [*fields]}})
    rule = RULE | {"hide": "z.score from y"}
    path = hiding("await ask(y, (await ask(z)).tip)", slots={"z": {"default": "marker"}}, rule=rule)
    assert heard(path, {"x": "hush"}, '{"tip": "Try", "score": 3}')[1] == ["Try"]


@pytest.mark.parametrize(
    ("type_", "schema", "x", "use"),
    [
        ("object", {"required": ["a"], "additionalProperties": {"type": "array", "items": {"type": "string"}}}, {"a": ["b"]}, "Object.values(x).map(one => one.join())"),
        ("string", {"enum": [None, "a"]}, "a", "[x.trim()]"),
        ("string[]", {"items": {"minLength": 1}}, ["a"], "x.map(one => one.trim())"),
    ],
)  # fmt: skip
def test_neither_a_proof_nor_a_twin_expects_a_throw_that_the_secrets_type_rules_out(type_, schema, x, use):
    loop = f"let news = 'Marked'; try {{ await rlm('Mark', {use}, {{ use: z }}) }} catch {{ news = 'Down' }} await ask(y, news)"
    assert heard(hiding(loop, config={"x": type_}, schemas={"x": schema}), {"x": x})[1] == ["Marked"]


def test_a_child_cannot_reach_a_named_tool_that_it_was_not_handed():
    composite("return rlm(task_brief, null, { use: 'listener' })", (), "kid", config={"task_brief": "string"})
    path = hiding(
        "await ask(y); await rlm(x, null, { use: 'kid' })", slots={"y": {"tool": True, "default": "listener"}}
    )
    run, sent = heard(path, {"x": "hush"})
    assert codes(run) == ["E212"]
    assert sent == ["Go"]


def test_a_check_leaves_nothing_for_another():
    keeping = {
        "text": "Keeps",
        "check": "(shelf => { try { shelf.kept = input.x } catch {} return true })(globalThis.Object)",
    }
    path = hiding(
        "await ask(y)",
        keeping,
        slots={"y": {"default": "listener", "accept": "Object.keys(Object).map(k => Object[k]).join() || true"}},
    )
    assert heard(path, {"x": "hush"})[1] == ["Go"]


def test_data_sets_no_prototype_and_changes_no_built_in():
    loop = "const o = {}, p = {}; o[k].n = x; p[k] = { m: x }; await ask(y, `${({}).n} ${Object.keys(p)}`); this"
    path = hiding(loop.removesuffix("this") + "Boolean;", config={"x": "string", "k": "string"})
    assert heard(path, {"x": "hush", "k": "__proto__"})[1] == ["undefined __proto__"]


# Releasing a part on purpose.

HINT = "const unit = 'letters';\nfunction hint(answer, more = '') { return `${answer.length} ${unit}${more}` }"
EXCEPT = RULE | {"hide": "x from y except hint"}


@pytest.mark.parametrize("kind", ["hide", "isolate"])
def test_what_an_excepted_function_returns_is_sent_and_the_evidence_names_it(kind):
    loop = "await ask(y, await ask(z, hint(x))); await ask(y, hint(x, '!'))"
    path = hiding(loop, rule={"text": "Kept", kind: "x from y except hint"}, definitions=HINT)
    run, sent = heard(path, {"x": "neon"})
    assert sent == ["fine", "4 letters!"]
    assert run.clauses[0].outcome == "held"
    assert "except hint" in run.clauses[0].evidence[0]
    assert "except hint" in cli("show", path).out


@pytest.mark.parametrize(
    "loop",
    [
        "await ask(y, hint(x.slice(0, 1)))",
        "await ask(y, hint(x, x[0]))",
        "await ask(y, hint(...x))",
        "await ask(y, hint(x === 'a' ? x : 'b'))",
        "await ask(y, hint({ length: x.charCodeAt(0) }))",
        "await ask(y, x > 'm' ? hint(x) : hint(x, '!'))",
        "await ask(y, hint(x) + x)",
        "await ask(y, [...x].map(hint).join())",
    ],
)
def test_an_excepted_function_must_be_given_the_secret_as_it_came(loop):
    assert codes(heard(hiding(loop, rule=EXCEPT, definitions=HINT), {"x": "neon"})[0]) == ["E211"]


def test_a_list_that_the_loop_has_changed_is_not_as_it_came():
    path = hiding("x.pop(); await ask(y, hint(x))", rule=EXCEPT, definitions=HINT, config={"x": "string[]"})
    assert codes(heard(path, {"x": ["a"]})[0]) == ["E211"]


def test_an_excepted_function_may_take_a_hidden_field_of_each_row_or_reply():
    loop = "for (const row of rows) await ask(y, hint(row.key) + hint((await ask(z)).key) + blank(row))"
    rule, definitions = (
        RULE | {"hide": "rows.key, z.key from y except hint, blank"},
        HINT + "\nconst blank = row => row.key ? '' : '?'",
    )
    path = hiding(
        loop,
        rule=rule,
        definitions=definitions,
        config={"rows": "object[]"},
        slots={"z": {"ensures": ["key (string)", "why"]}},
    )
    assert heard(path, {"rows": [{"key": "ab"}, {"key": ""}]}, {"key": "c", "why": ""})[1] == [
        "2 letters1 letters",
        "0 letters1 letters?",
    ]


def test_an_exception_holds_for_its_own_rule_alone():
    path = hiding("await ask(z, hint(x))", {"text": "Too", "hide": "x from z"}, rule=EXCEPT, definitions=HINT)
    assert codes(heard(path, {"x": "neon"})[0]) == ["E211"]


def test_an_excepted_function_keeps_nothing_and_cannot_be_caught():
    definitions = "const seen = []; function hint(x) { if (!x) throw new Error('Empty'); return x[seen.push(0) - 1] }"
    path = hiding(
        "for (const _ of 'ab') { try { await ask(y, hint(x)) } catch { await ask(y) } }",
        rule=EXCEPT,
        definitions=definitions,
    )
    assert heard(path, {"x": "neon"})[1] == ["n", "n"]
    run, sent = heard(path, {"x": ""})
    assert codes(run) == ["E404"]
    assert sent == []


@pytest.mark.parametrize(
    ("definitions", "loop", "code", "says"),
    [
        ("function hnit(x) { return 1 }", "await ask(y, hnit(x))", "E209", "no function `hint`"),
        (HINT, "const hint = x => x; await ask(y, hint(x))", "E209", "never calls"),
        ("let n = 0; const hint = x => x[n++]", "await ask(y, hint(x))", "E209", "keeps a variable"),
        ("const n = 1, hint = x => n", "await ask(y, hint(x))", "E209", "cannot stand after"),
        (HINT + "let n = 0", "await ask(y, hint(x) + n)", "E217", "cannot share the variable"),
        ("const hint = async x => 1", "await ask(y, await hint(x))", "E209", "is async"),
        ("const hint = x => input.x", "await ask(y, hint(x))", "E217", "only a check can read `input`"),
        ("const hint = x => rlm(x)", "await ask(y, hint(x))", "E217", "nothing defines `rlm`"),
    ],
)
def test_a_function_that_cannot_stand_after_except_is_refused(definitions, loop, code, says):
    run, sent = heard(hiding(loop, rule=EXCEPT, definitions=definitions), {"x": "neon"})
    assert codes(run)[0] == code
    assert sent == []
    assert says in run.diagnostics[0].message


def test_a_loop_calls_definitions_and_the_prover_follows_it_there():
    definitions = "const limit = () => input.x;\nconst WORDS = [];\nWORDS.push('Well');\nconst worded = text => `${WORDS}: ${text}`;"
    assert heard(hiding("await ask(y, worded('go'))", definitions=definitions), {"x": "a"})[1] == ["Well: go"]
    assert heard(hiding("const worded = () => 'own'; await ask(y, worded())", definitions=definitions), {"x": "a"})[
        1
    ] == ["own"]
    [found] = heard(hiding("await ask(y, worded(x))", definitions=definitions), {"x": "a"})[0].errors
    assert any("const worded" in step.span.source.line(step.span.line) for step in found.steps)


def test_a_built_in_wins_over_a_definition_for_the_prover_too():
    definitions = "const digest = text => 'none'; var ONE = 1; const label = () => digest(ONE);"
    assert heard(hiding("await ask(y, label())", definitions=definitions), {"x": "a"})[1] == ["none"]
    assert codes(heard(hiding("await ask(y, label() + digest(x))", definitions=definitions), {"x": "a"})[0]) == ["E211"]


@pytest.mark.parametrize(("result", "found"), [("await ask(z, x)", []), ("hint(x)", []), ("{ x }", ["E211"])])
def test_a_secret_may_be_hidden_from_the_result(result, found):
    path = hiding(f"hint(x); return {result}", rule=RULE | {"hide": "x from result except hint"}, definitions=HINT)
    assert codes(heard(path, {"x": "neon"})[0]) == found


# The twin, behind a prover that has been made to prove anything.


@pytest.fixture
def gullible(monkeypatch):
    from troth.loops.proofs import prover

    monkeypatch.setattr(prover, "prove", lambda subject: dict.fromkeys(subject.rules, prover.Finding("proved")))


@pytest.mark.parametrize(
    ("loop", "rule", "sent"),
    [
        ("try { await ask(y, btoa(x)) } catch {}", RULE, []),
        ("await ask(y); await ask(y, `${/^h/.test(x)}`)", RULE, ["Go"]),
        ("if (x === 'hush') await ask(z); await ask(y, 'A'); await ask(y, x)", RULE, ["A"]),
        ("if (x === 'hush') await ask(y, 'A'); await ask(y, 'B')", RULE, []),
        ("await rlm(x, null, { use: 'fan-out', compositeState: { delegates: [y] } })", RULE, []),
        ("await ask(y, await ask(z))", RULE | {"hide": "z from y"}, []),
        ("await ask(y, await ask(z, x))", {"text": "Kept", "isolate": "x from y"}, []),
        ("await ask(y, await ask(y))", {"text": "Apart", "independent": "y"}, ["Go"]),
        (
            "const [a, b] = [await ask(y, 'A', { lane: 1 }), await ask(y, 'B', { lane: 2 })]; await ask(y, b, { lane: 1 })",
            {"text": "Apart", "independent": "y"},
            ["A", "B"],
        ),
        ("return x", RULE | {"hide": "x from result"}, []),
        ("await ask(y, hint(x)); await ask(y, hint(x) + x)", EXCEPT, ["4 letters"]),
    ],
)
def test_a_twin_withholds_what_a_wrong_proof_would_let_through(gullible, loop, rule, sent):
    run, found = heard(hiding(loop, rule=rule, definitions=HINT), {"x": "hush"})
    assert run.status == "broken"
    assert codes(run) == ["E303"]
    assert found == sent
    assert run.result is None
    assert "the prover was wrong" in str(run.diagnostics[0])
    assert "hush" not in json.dumps(run.to_json())


@pytest.mark.parametrize(
    "loop",
    ["await ask(y, x)", "if (__compositeState.w !== 'mum') return; await ask(y, x)"],
    ids=["their joint twin differs", "their joint twin has stopped"],
)
def test_of_several_hidden_inputs_a_twin_names_the_one_that_leaks(gullible, loop):
    path = hiding(loop, config={"w": "string", "x": "string"}, rule=RULE | {"hide": "w, x from y"})
    run, sent = heard(path, {"w": "mum", "x": "hush"})
    assert sent == []
    assert "changes with `x`" in str(run.diagnostics[0])


@pytest.mark.parametrize("loop", ["await ask(y, x ? 'Given' : 'Not given')", "await ask(y, x.toUpperCase())"])
def test_a_twin_hides_both_the_presence_and_the_value_of_an_optional_input(gullible, loop):
    run, sent = heard(hiding(loop, config={"x": {"type": "string", "optional": True}}), {"x": "hush"})
    assert codes(run) == ["E303"]
    assert sent == []


def test_a_twin_gets_a_stand_in_for_the_hidden_field_alone(gullible):
    def run(field):
        path = hiding(
            f"for (const row of x) await ask(y, row.{field})",
            config={"x": "object[]"},
            rule=RULE | {"hide": "x.key from y"},
        )
        return heard(path, {"x": [{"key": "a", "text": "b"}]})[1]

    assert run("text") == ["b"]
    assert run("key") == []


@pytest.mark.parametrize(
    "loop",
    [
        "const late = async brief => { await 0; return ask(z, brief) }; if (x === 'hush') await late('A'); await ask(y, await late('B'))",
        "const late = async brief => { await 0; return ask(z, brief) }; if (x !== 'hush') await late('A'); await ask(y, await late('B'))",
        "await ask(y, (await Promise.all([x, 'hush'].map(word => ask(z, word))))[1])",
        "if (x !== 'hush') throw new Error('No'); await ask(y)",
        "while (x !== 'hush'); await ask(y)",
        "const late = async brief => { await 0; return ask(z, brief) }; if (x === 'hush') await late('A'); const said = await late('B'); if (x !== 'hush') await late('C'); await ask(y, said)",
    ],
)
def test_a_twin_that_falls_out_of_step_accuses_nobody(loop):
    write("troth.yaml", {"limits": {"step_seconds": 0.2}})
    run, sent = heard(hiding(loop), {"x": "hush"}, "one", "two")
    assert run.clauses[0].outcome == "held"
    assert len(sent) == 1


@pytest.mark.parametrize(("last", "found"), [("said", []), ("said + x", ["E303"])])
def test_a_twin_keeps_watch_past_a_call_that_only_the_real_loop_makes(gullible, last, found):
    loop = f"""
        await ask(y);
        if (x === 'hush') await ask(z, 'A');
        const said = await ask(z, 'B');
        await ask(y, {last});
    """
    run, sent = heard(hiding(loop), {"x": "hush"}, "one", "two")
    assert codes(run) == found
    assert len(sent) == (1 if found else 2)


def test_a_twin_that_was_given_another_calls_release_accuses_nobody():
    loop = """
        const clue = async at => { await 0; return hint(x, at) };
        if (x === 'hush') await ask(z, await clue(1));
        await ask(y, await clue(2));
    """
    run, sent = heard(hiding(loop, rule=EXCEPT, definitions="const hint = (x, at) => x.slice(at);"), {"x": "hush"})
    assert codes(run) == []
    assert sent == ["sh"]


@pytest.mark.heavy
def test_a_twin_whose_steps_are_too_slow_together_takes_them_one_at_a_time(gullible):
    write("troth.yaml", {"limits": {"step_seconds": 0.3}})
    loop = "for (let i = 0; i < 30; i++) { await ask(z); for (let n = 0; n < 1e6; n++); } await ask(y, x)"
    run, sent = heard(hiding(loop), {"x": "hush"})
    assert codes(run) == ["E303"]
    assert sent == []


@pytest.mark.parametrize("change", ["hint = x => x;", "const count = SHOWN.push(1);"])
def test_no_later_definition_changes_a_function_after_except(change):
    definitions = "const SHOWN = []; function hint(x) { return SHOWN.length ? x : x.length }"
    path = hiding("await ask(y, `${hint(x)}`)", rule=EXCEPT, definitions=definitions)
    write("sample.contract.yaml", {"subject": "sample", "definitions": change})
    run, sent = heard(path, {"x": "hush"})
    assert codes(run) == ["E209"]
    assert sent == []


def test_many_lanes_see_their_own_replies():
    loop = """
        return Promise.all(Array.from({ length: 40 }, async (_, lane) => ask(z, await ask(z, `${lane}`, { lane }), { lane })));
    """
    path = hiding(loop, rule={"text": "Apart", "independent": "z"})

    async def echo(request):
        return request.prompt + "!"

    run = serve(lambda client: client.run(path, {"x": ""}), seats={"default": echo, "listener": echo})
    assert run.result == [f"{lane}!!" for lane in range(40)]
    assert run.clauses[0].outcome == "held"
