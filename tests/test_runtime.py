"""Calls, children and their errors within one run."""

import asyncio
import json
from pathlib import Path

import pytest
from conftest import Recorder, attempt, cli, codes, composite, echoing, write

import troth

ASK = "return rlm('Go', null, { use: worker })"
PAIR = {"worker": {"ensures": ["a", "b"]}}


def test_the_package_exports_only_its_documented_names():
    assert dir(troth) == [
        "Client",
        "Diagnostic",
        "Event",
        "Request",
        "Run",
        "ToolError",
        "TrothError",
        "aresume",
        "arun",
        "check",
        "load",
        "resume",
        "run",
    ]
    assert all(getattr(troth, name) for name in dir(troth))


def test_the_library_writes_no_file_unless_given_a_journal(folder):
    path = composite(ASK)
    before = set(folder.rglob("*"))
    troth.run(path, seats=Recorder().seats)
    assert set(folder.rglob("*")) == before


def test_run_works_inside_a_running_event_loop():
    async def notebook_cell():
        return troth.run(composite(ASK), seats=Recorder().seats)

    assert asyncio.run(notebook_cell()).result == "fine"


def test_calls_really_overlap():
    barrier = asyncio.Barrier(8)

    async def meet(request):
        return await asyncio.wait_for(barrier.wait(), 20)

    path = composite("return Promise.all(Array.from({ length: 8 }, () => rlm('x', null, { use: worker })))")
    assert sorted(troth.run(path, seats={"default": meet}).result) == list(range(8))


def test_returning_cancels_pending_calls_and_their_descendants():
    composite(ASK, name="child")
    started, cancelled = asyncio.Event(), []

    async def seat(request):
        if request.brief == "quick":
            await started.wait()
            return "won"
        try:
            started.set()
            await asyncio.sleep(60)
        finally:
            cancelled.append(request.brief)

    path = composite("return Promise.race([rlm('slow', null, { use: 'child' }), rlm('quick', null, { use: worker })])")
    run = troth.run(path, seats={"default": seat})
    assert run.result == "won"
    assert cancelled == ["Go"]
    assert run.usage.calls == 2


def test_a_call_that_is_not_awaited_is_never_sent_and_is_named():
    model = Recorder()
    run = troth.run(composite("rlm('x', null, { use: worker }); return 1"), seats=model.seats)
    assert model.requests == []
    assert [found.code for found in run.diagnostics] == ["W111"]


def test_children_share_no_state():
    composite("items.push(1); return items", name="child", slots=(), config={"items": "array"})
    loop = "const given = { items: [] }, go = () => rlm(null, null, { use: 'child', compositeState: given });"
    assert troth.run(composite(f"{loop} return [await go(), await go(), given.items]", slots=())).result == [
        [1],
        [1],
        [],
    ]


def test_records_reach_a_child_as_its_input_or_ahead_of_its_brief():
    composite("return records", name="declares", slots=(), config={"records": "array"})
    composite("return __compositeState.task_brief", name="plain", slots=())
    loop = "const r = [{ b: 1, a: 'é\\n' }]; return [await rlm('Do', r, { use: 'declares' }), await rlm('Do', r, { use: 'plain' })]"
    declared, plain = troth.run(composite(loop, slots=())).result
    assert declared == [{"a": "é\n", "b": 1}]
    assert plain.startswith('{"a":"é\\n","b":1}\n')
    assert plain.endswith("\n\nDo")


def test_a_slot_can_be_handed_down_with_its_bindings():
    composite(ASK, name="child")
    composite("return word", name="say", slots=(), config={"word": "string"})
    path = composite("return rlm(null, null, { use: 'child', compositeState: { worker } })")
    assert troth.run(path, {"worker": {"compose": "say", "with": {"word": "hi"}}}).result == "hi"


@pytest.mark.parametrize(
    "options", ["{ use: said }", "{ use: worker, model: said }", "{ use: 'child', compositeState: { worker: said } }"]
)
@pytest.mark.parametrize("said", ["dear", "ollama:any", "worker"])
def test_a_reply_can_never_pick_a_seat(options, said):
    composite(ASK, name="child")
    cheap, dear = Recorder(said), Recorder()
    path = composite(
        f"const said = await rlm('Pick', null, {{ use: worker }}); try {{ await rlm('Go', null, {options}) }} catch {{}}"
    )
    run = attempt(path, seats={"default": cheap.answer, "dear": dear.answer})
    assert codes(run) == ["E407"]
    assert len(cheap.requests) == 1
    assert dear.requests == []


def test_names_resolve_to_a_seat_then_a_sibling_then_the_paths_then_the_library():
    def says(path, word):
        write(path, {"loop": f"return '{word}'"})

    write("troth.yaml", {"paths": ["shelf"]})
    write("here/a.yaml", {"loop": "return rlm('x', null, { use: 'stochastic-probe' })"})
    says("shelf/stochastic-probe.yaml", "paths")
    assert troth.run("here/a.yaml").result == "paths"
    says("here/stochastic-probe.yaml", "sibling")
    assert troth.run("here/a.yaml").result == "sibling"
    assert troth.run("here/a.yaml", seats={"stochastic-probe": lambda request: "seat"}).result == "seat"
    assert troth.load("std/composites/stochastic-probe").version == "1.1.0"


def test_input_overrides_a_programs_bindings():
    composite("return [a, b]", name="pair", slots=(), config={"a": "integer", "b": {"type": "integer", "default": 9}})
    program = write("p.yaml", {"kind": "program", "compose": "pair", "with": {"a": 1, "b": 2}})
    assert troth.run(program, {"b": 3}).result == [1, 3]


@pytest.mark.parametrize(
    ("given", "says"),
    [
        ({}, "needs the input `n`"),
        ({"n": "3"}, "must be an integer"),
        ({"n": 0}, "minimum"),
        ({"n": 1, "m": 1}, "no input `m`"),
        ({"n": 2**60}, "2^53"),
        ({"n": object()}, "object is not"),
        ({"n": 13}, "refused its input: unlucky"),
        ({"n": 1, "worker": 5}, "cannot be bound to 5"),
    ],
)
def test_bad_input_is_refused_with_nothing_sent(given, says):
    model = Recorder()
    path = composite(
        f"if (n === 13) try {{ refuse('unlucky') }} catch {{}}; {ASK}",
        config={"n": "integer"},
        schemas={"n": {"minimum": 1}},
    )
    run = attempt(path, given, seats=model.seats)
    assert run.status == "invalid"
    assert codes(run) == ["E202"]
    assert model.requests == []
    assert says in run.diagnostics[0].message


def test_a_model_is_never_chosen_silently():
    run = attempt(composite(ASK, slots=("worker", "other")))
    assert codes(run) == ["E203"]
    assert "--model" in run.diagnostics[0].help


@pytest.mark.parametrize(
    "reply", ['{"a": 1, "b": null}', 'Here:\n```json\n{"a": 1, "b": null}\n```\nDone {really}.', {"a": 1, "b": None}]
)
def test_one_object_is_found_in_a_reply(reply):
    assert troth.run(composite(ASK, slots=PAIR), seats=Recorder(reply).seats).result == {"a": 1, "b": None}


@pytest.mark.parametrize(
    ("reply", "problem"),
    [
        ('{"a": 1}', "missing `b`"),
        ('{"a": 1, "b": 2} or {"a": 3, "b": 4}', "more than one"),
        ('{"a": 1, "a": 2, "b": 2}', "appears twice"),
        ('{"a": NaN, "b": 2}', "finite"),
        ('{"a": 1e999, "b": 2}', "finite"),
        ('{"x": {"a": 1, "b": 2}', "does not parse"),
        ("I would rather not.", "no JSON object"),
        ('{"a":' * 5000 + "1" + "}" * 5000, "nest"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_reply_is_repaired_once_and_then_fails(reply, problem):
    path = composite(ASK, slots=PAIR)
    model = Recorder(reply, '{"a": 1, "b": 2}')
    assert troth.run(path, seats=model.seats).usage.calls == 2
    assert problem in model.requests[1].prompt
    run = attempt(path, seats=Recorder(reply).seats)
    assert codes(run) == ["E402"]
    assert run.usage.calls == 2
    assert run.result is None


@pytest.mark.parametrize(
    "after", ["return replies", "for (;;);", "rlm('x'.repeat(33 * 2 ** 20), null, { use: worker })"]
)
@pytest.mark.heavy
def test_replies_that_are_ready_together_are_still_taken_one_at_a_time(after):
    loop = f"""
        const replies = await Promise.all(Array.from({{ length: 80 }}, async (_, n) => {{
          const reply = await rlm(`${{n}}`, null, {{ use: worker }});
          return n % 30 ? reply : rlm(`${{reply}}!`, null, {{ use: worker }});
        }}));
        {after}"""
    run = attempt(composite(loop), seats={"default": echoing}, limits={"step_seconds": 0.3}, journal="j.jsonl")
    wanted = [str(n) + "!" * (n % 30 == 0) for n in range(80)]
    assert (run.result, codes(run)) == ((wanted, []) if "return" in after else (None, ["E405"]))
    assert cli("replay", "j.jsonl", "--json").json == run.to_json()


def test_a_folder_of_the_project_that_has_gone_is_noticed():
    write("troth.yaml", {"paths": ["lib"]})
    composite("return 1", slots=(), name="lib/own")
    assert attempt(composite("return 2", slots=())).result == 2
    Path("lib").rename("gone")
    assert codes(attempt("sample.yaml")) == ["E101"]


def test_an_exact_slot_takes_no_prose():
    path = composite(ASK, slots={"worker": {"ensures": ["a", "b"], "exact": True, "repairs": 0}})
    run = attempt(path, seats=Recorder('Sure: {"a": 1, "b": 2}').seats)
    assert codes(run) == ["E402"]
    assert run.usage.calls == 1


def test_a_calls_own_schema_wins():
    path = composite("return rlm('Go', null, { use: worker, schema: { type: 'integer' } })", slots=PAIR)
    assert troth.run(path, seats=Recorder("seven", "7").seats).result == 7


def test_a_childs_result_is_held_to_the_slot_without_repair():
    composite("await rlm('x', null, { use: worker }); return { a: 1 }", name="child")
    run = attempt(composite(ASK, slots=PAIR), {"worker": "child"}, seats=Recorder().seats)
    assert codes(run) == ["E402"]
    assert run.usage.calls == 1


@pytest.mark.parametrize(("section", "status"), [("ensures", "ok"), ("invariants", "broken")])
def test_a_loop_may_catch_a_childs_ensures_but_not_its_invariant(section, status):
    composite("return 1", name="child", slots=(), **{section: [{"text": "Never", "check": "false"}]})
    run = attempt(composite("try { await rlm('x', null, { use: 'child' }) } catch (e) { return e.message }", slots=()))
    assert run.status == status
    assert [clause.outcome for clause in run.clauses] == ["broken"]


def test_the_first_failure_is_reported_and_siblings_are_cancelled():
    async def seat(request):
        await asyncio.sleep(0 if request.brief == "2" else 60)
        raise ValueError(f"call {request.brief}")

    path = composite("return Promise.all([1, 2, 3].map(n => rlm(`${n}`, null, { use: worker })))")
    assert "call 2" in attempt(path, seats={"default": seat}).diagnostics[0].message


def test_cancelling_arun_records_it(folder):
    async def interrupted():
        reached = asyncio.Event()

        async def seat(request):
            reached.set()
            await asyncio.sleep(60)

        task = asyncio.create_task(troth.arun(composite(ASK), seats={"default": seat}, journal="run.jsonl"))
        await reached.wait()
        task.cancel()
        await asyncio.wait([task])
        return task.cancelled()

    assert asyncio.run(interrupted())
    assert json.loads((folder / "run.jsonl").read_text().splitlines()[-1])["status"] == "cancelled"


@pytest.mark.parametrize(
    ("reply", "status"), [({"approved": "no", "reason": "r"}, "failed"), ({"approved": False, "reason": "r"}, "ok")]
)
def test_the_types_in_a_slots_ensures_are_enforced_and_other_brackets_describe(reply, status):
    slots = {"worker": {"ensures": "approved (boolean), reason (why, in a few words)"}}
    assert attempt(composite(ASK, slots), seats=Recorder(reply).seats).status == status


def test_two_bindings_of_one_composite_stay_apart_however_deep_they_are_handed():
    composite("return Promise.all(both.map(use => rlm(null, null, { use })))", {"both": {"list": True}}, "child")
    composite("return word", name="say", slots=(), config={"word": "string"})
    composite("return rlm(null, null, { use: worker })", name="relay")
    wrapped = "both.map(worker => ({ compose: 'relay', with: { worker } }))"
    path = composite(
        f"return rlm(null, null, {{ use: 'child', compositeState: {{ both: {wrapped} }} }})", {"both": {"list": True}}
    )
    assert troth.run(path, {"both": [{"compose": "say", "with": {"word": word}} for word in "ab"]}).result == ["a", "b"]
