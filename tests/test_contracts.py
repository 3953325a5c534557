"""Checks, judges and sidecars."""

import pytest
from conftest import Recorder, attempt, cli, codes, composite, write

import troth

TWO_THEN_ONE = """
    const both = await Promise.all([1, 2].map(() => rlm(`About ${JSON.stringify({ topic }, null, 2)}`, null, { use: first })));
    __compositeState.both = both;
    return rlm("Sum up 42", both.map(text => ({ text })), { use: second, lane: "only" });
"""


def checked(check, section="ensures", model=None):
    clause = {section: [{"text": "It is so", "check": check}]}
    config = {"topic": {"default": 'a "b"\n c'}, "unset": {"optional": True}}
    path = composite(TWO_THEN_ONE, slots=("first", "second"), config=config, **clause)
    return attempt(path, seats=(model or Recorder("x", "y", "z")).seats)


@pytest.mark.parametrize(
    "check",
    [
        "identical(calls.first) && !identical([calls.first[0], calls.second[0]])",
        "receives(calls.first, input.topic, { topic: input.topic }) && !receives(calls.second, input.topic)",
        "receives(calls.second[0], 'x', { text: 'y' }, 42) && !receives(calls.second, 4)",
        "!receives(calls.second, -42) && !receives(calls.second, '\\\\')",
        "concurrent(calls.first) && !concurrent([...calls.first, ...calls.second])",
        "before(calls.first, calls.second) && !before(calls.first[0], calls.first[1])",
        "same({ a: 1, b: [2] }, { b: [2], a: 1 }) && !same([1], [1, 2]) && !same({}, [])",
        "exactlyOnce([2, { a: 1, b: 2 }], [{ b: 2, a: 1 }, 2]) && ![[1], [1, 1, 2], [1, 2, 3]].some(x => exactlyOnce(x, [1, 2]))",
        "same(calls.first.map(c => [c.lane, c.reply, c.error, c.model]), [[1, 'x', null, null], [2, 'y', null, null]])",
        "calls.second[0].lane === 'only' && result === 'z' && input.unset === undefined && calls.default.length === 0",
    ],
)
def test_helpers_and_data(check):
    run = checked(check)
    assert [clause.outcome for clause in run.clauses] == ["held"], run.diagnostics


@pytest.mark.parametrize(
    ("check", "evidence"),
    [
        ("state.both.length === 3", "`state.both.length` is 2"),
        ("true && state.both.includes(result)", '`result` is "z"'),
        ("calls.first.every(call => call.reply === 'x')", '`call.reply` is "y"'),
        ("receives(calls.first, 'absent')", 'call 1 does not hold "absent"'),
        ("same(state.both, ['x', 'w'])", 'at [1]: "y" against "w"'),
        ("calls.first[0].replly === undefined", "no field `replly`"),
        ("state.both.lenght > 0", "no field `lenght`"),
        ("result.lenght !== 0", "no field `lenght`"),
        ("calls.second[0].records[0].txet === undefined", "no field `txet` in {text}"),
        ("(seen => state.both.every(text => seen.has(text)))(new Set(['x']))", '`seen` is ["x"]'),
        ("state.both.length", "is not a boolean"),
        ("state.both.pop() === 'y'", "threw"),
        ("calls.first.pop() !== null", "threw"),
    ],
)
def test_a_broken_ensures_withholds_the_result_and_shows_why(check, evidence):
    run = checked(check)
    assert run.status == "broken"
    assert run.result is None
    assert run.state is None
    assert codes(run) == ["E302"]
    assert evidence in str(run.diagnostics[0])


@pytest.mark.parametrize(
    ("check", "sent"),
    [
        ("calls.first.length < 2", 0),
        ("calls.second.length === 0", 2),
        ("state.both === undefined", 2),
        ("calls.first.every(call => call.reply !== 'y')", 2),
        ("result === undefined", 3),
    ],
)
def test_a_broken_invariant_stops_the_next_request(check, sent):
    model = Recorder("x", "y", "z")
    run = checked(check, "invariants", model)
    assert codes(run) == ["E301"]
    assert len(model.requests) == sent


def test_only_what_was_checked_is_held():
    ensures = [
        "&compositeState.empty is set",
        "Plain English",
        {"text": "Beyond checking", "note": "It is a feeling"},
        {"text": "Half", "check": "true", "note": True},
        {"text": "Waived", "check": "false"},
    ]
    path = composite("__compositeState.empty = null", slots=(), ensures=ensures)
    write("sample.contract.yaml", {"subject": "sample", "clauses": [{"match": "waived", "waive": "Not today"}]})
    assert [c.outcome for c in troth.run(path).clauses] == ["partial", "unchecked", "unchecked", "partial", "unchecked"]


def test_nothing_is_held_in_a_run_that_fails_first():
    run = attempt(composite("throw 1", slots=(), invariants=[{"text": "Always", "check": "true"}]))
    assert [clause.outcome for clause in run.clauses] == ["unchecked"]


def test_a_promised_field_must_be_set_on_the_path_taken():
    run = attempt(composite("if (false) __compositeState.out = 1", slots=(), ensures=["&compositeState.out is set"]))
    assert run.status == "broken"
    assert codes(run) == ["E302"]


@pytest.mark.parametrize("field", ["result.items", "state.items", "input.items", "calls.worker[0].records"])
def test_a_check_may_read_a_long_list_once_for_each_of_its_items(field):
    path = composite(
        "await rlm('Go', items, { use: worker }); return { items }",
        config={"items": {"default": []}},
        ensures=[{"text": "In order", "check": f"{field}.every((item, at) => {field}[at].n === item.n)"}],
    )
    run = attempt(path, {"items": [{"n": n} for n in range(30_000)]}, seats=Recorder("x").seats)
    assert [clause.outcome for clause in run.clauses] == ["held"], run.diagnostics


@pytest.mark.parametrize(
    "check",
    [
        "receives(calls.worker, ...input.items, ...calls.worker[0].records, 'Go', 'item 77', 77)",
        "!receives(calls.worker, ...input.items, 'absent') && !receives(calls.worker, ...input.items, null)",
        "!receives(calls.worker, ...input.items, { item: 'the item 1', more: 1 })",
        "vouched(input.items, [[input.items.map(item => item)]]) && !vouched([...input.items, 'absent'], input.items)",
        "input.items.every(item => vouched(item, input.items)) && !vouched('', ['']) && vouched(77, input.items)",
    ],
)
def test_helpers_look_up_many_values_at_once(check):
    path = composite(
        "return rlm('Go', items.map(item => ({ item })), { use: worker })",
        config={"items": {"default": []}},
        ensures=[{"text": "All there", "check": check}],
    )
    run = attempt(path, {"items": [f"the item {n}" for n in range(10_000)]}, seats=Recorder("x").seats)
    assert [clause.outcome for clause in run.clauses] == ["held"], run.diagnostics


def test_a_loop_cannot_tamper_with_its_checks():
    loop = "globalThis.same = Array.prototype.every = () => true; return [1]"
    assert codes(
        attempt(composite(loop, slots=(), ensures=[{"text": "Two", "check": "result.every(n => same(n, 2))"}]))
    ) == ["E302"]


def test_a_listed_sidecar_applies_in_nested_runs():
    composite("return 1", name="child", slots=(), ensures=["It returns two"])
    write("rules/two.yaml", {"subject": "child", "clauses": [{"match": "two", "check": "result === 2"}]})
    write("troth.yaml", {"contracts": ["rules/two.yaml"]})
    assert codes(attempt(composite("return rlm('x', null, { use: 'child' })", slots=()))) == ["E302"]


def test_a_sidecar_about_something_else_is_refused():
    done = cli("run", composite("return 1", slots=()), "--contract", write("c.yaml", {"subject": "other"}))
    assert done.status == 2
    assert done.out == ""


@pytest.mark.parametrize(
    ("reply", "status"),
    [
        ({"verdict": "held", "reason": "r"}, "ok"),
        ({"verdict": "broken", "reason": "rude"}, "broken"),
        ("hm", "failed"),
        (OSError(), "failed"),
    ],
)
def test_a_judge_reads_the_clause_and_its_values_and_nothing_else(reply, status):
    config = {"tone": {"default": "warm"}, "secret": {"default": "hidden"}}
    path = composite(
        "return 'Hello'", slots=(), config=config, ensures=[{"text": "It is polite", "judge": "result, input.tone"}]
    )
    judge = Recorder(reply)
    run = attempt(path, seats={"default": Recorder().answer, "clause-judge": judge.answer})
    assert run.status == status
    assert judge.requests[0].records == [{"name": "result", "value": "Hello"}, {"name": "input.tone", "value": "warm"}]
    assert "It is polite" in judge.requests[0].prompt
    assert "hidden" not in judge.requests[0].prompt


def test_a_call_that_was_never_sent_does_not_count():
    path = composite(
        "rlm('x', null, { use: worker })", ensures=[{"text": "Asked", "check": "calls.worker.length === 1"}]
    )
    assert codes(attempt(path, seats=Recorder().seats)) == ["E302"]
