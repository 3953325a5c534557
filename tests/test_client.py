"""`troth.Client`: handles, events, resuming, and input from strangers."""

import asyncio
import json
import os
from pathlib import Path

import pytest
from conftest import Recorder, cli, codes, composite, echoing, outcome, serve, write

import troth

THREE = "const out = []; for (const n of ['1', '2', '3']) out.push(await rlm(n, null, { use: worker })); return out"


def test_events_follow_the_journal_and_can_be_read_late_and_twice():
    async def work(client):
        handle = client.start(composite(THREE), None)
        live = [event async for event in handle]
        return live, [event async for event in handle], await handle, handle.id

    live, late, run, id = serve(work, journals="runs")
    lines = [json.loads(line) for line in Path(f"runs/{id}.jsonl").read_text().splitlines()]
    assert run.id == id
    assert run.result == ["1", "2", "3"]
    assert [event.to_json() for event in late] == [event.to_json() for event in live]
    for event, line in zip(live, lines, strict=True):
        del line["crc"]
        assert {key: event.to_json()[key] for key in line} == line
    assert [(one.call, one.slot) for one in live if one.type == "call_delivered"] == [(n, "worker") for n in "123"]
    assert live[0].type == "run_started"
    assert live[0].call is None
    assert live[-1].to_json()["result"] == ["1", "2", "3"]
    assert isinstance(live[0], troth.Event)


def test_an_event_holds_a_long_text_in_full_and_is_the_readers_own():
    async def work(client):
        handle = client.start(composite("return [await rlm('x'.repeat(90000), null, { use: worker })]"))
        events = {event.type: event async for event in handle}
        events["run_finished"].to_json()["result"].clear()
        return events["call_queued"].to_json()["request"]["brief"], (await handle).result

    assert serve(work) == ("x" * 90000, ["x" * 90000])


@pytest.mark.parametrize("input", [{"unknown": 1}, {"task_brief": object()}, ["a list"]])
def test_a_refused_run_has_one_event_and_no_journal(input):
    async def work(client):
        handle = client.start(composite(THREE), input)
        return [(event.type, event.to_json()["status"]) async for event in handle], await outcome(handle), handle.id

    events, run, id = serve(work, journals="runs")
    assert events == [("run_finished", "invalid")]
    assert codes(run) == ["E202"]
    assert run.id == id
    assert not os.path.exists("runs")


@pytest.mark.parametrize("how", ["handle", "awaiter", "closing", "at once"])
def test_a_cancelled_run_stops_its_calls_and_resumes(how):
    asked, stopped = [], []

    async def stuck_at_two(request):
        asked.append(request.brief)
        try:
            return await asyncio.sleep(60 if asked == ["1", "2"] and how != "at once" else 0, request.brief)
        except asyncio.CancelledError:
            stopped.append(request.brief)
            raise

    async def interrupt(client):
        handle = client.start(composite(THREE))
        if how == "at once":
            handle.cancel()
            return handle
        async for event in handle:
            if (event.type, event.call) == ("attempt_started", "2"):
                break
        while "2" not in asked:
            await asyncio.sleep(0)
        if how == "handle":
            handle.cancel()
        elif how == "awaiter":
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(handle, 0.01)
            assert stopped == ["2"]
        return handle

    async def main():
        options = {"seats": {"default": stuck_at_two}, "journals": "runs"}
        async with troth.Client(**options) as client:
            handle = await interrupt(client)
        assert (await outcome(handle)).status == "cancelled"
        assert len(asyncio.all_tasks()) == 1
        if how != "at once":
            async with troth.Client(**options) as client:
                assert stopped == ["2"]
                assert codes(await outcome(client.resume(handle.id))) == ["E113"]
                resumed = client.start_resume(handle.id, retry_unknown=True)
                assert [event.type async for event in resumed][0] == "run_resumed"  # noqa: RUF015
                assert (await resumed).result == (await client.resume(handle.id)).result == ["1", "2", "3"]

    asyncio.run(main())
    assert asked == ([] if how == "at once" else ["1", "2", "2", "3"])


@pytest.mark.parametrize("id", ["last", "../elsewhere", "elsewhere.jsonl", "", "2026", None])
def test_resume_takes_only_a_whole_id(id):
    troth.run(composite(THREE), seats={"default": echoing}, journal="elsewhere.jsonl")

    async def work(client):
        await client.run("sample.yaml")
        return await outcome(client.resume(id))

    assert codes(serve(work, journals="runs")) == ["E110"]


def test_limits_apply_to_each_run_and_are_raised_to_resume():
    async def work(client):
        return await asyncio.gather(*(outcome(client.run("sample.yaml")) for _ in range(3)))

    composite(THREE)
    assert [run.status for run in serve(work, limits={"calls": 3})] == ["ok"] * 3
    short = serve(work, limits={"calls": 2}, journals="runs")[0]
    resumed = serve(lambda client: client.resume(short.id), limits={"calls": 3}, journals="runs")
    assert codes(short) == ["E406"]
    assert resumed.result == ["1", "2", "3"]
    assert resumed.usage.calls == 3
    assert cli("replay", f"runs/{short.id}.jsonl").json == ["1", "2", "3"]


def test_a_project_is_found_from_its_folder():
    write("app/troth.yaml", {"seats": {"default": {"command": ["cat", "reply.txt"]}}})
    write("app/reply.txt", "from the project")
    composite("return rlm('x', null, { use: worker })", name="app/composites/ask")
    assert serve(lambda client: client.run("ask"), project="app", seats={}).result == "from the project"
    with pytest.raises(troth.TrothError, match="nowhere does not exist"):
        troth.Client("nowhere")
    with pytest.raises(troth.TrothError, match="async with"):
        troth.Client().start("ask")


def probe(**candidate):
    plain = {"task_brief": "Go", "sample_size": 2, "analyst": None}
    return {"dimension": "determinism", "candidate_a": plain | candidate, "candidate_b": plain}


@pytest.mark.parametrize(
    ("name", "input"),
    [
        ("fan-out", {"task_brief": "Go", "delegates": ["dear"]}),
        ("fan-out", {"task_brief": "Go", "delegates": []}),
        ("fan-out", {"task_brief": "Go", "delegates": ["openai:dear"]}),
        ("pipeline", {"task_brief": "Go", "stages": ["secret"]}),
        ("stochastic-probe", {"task_brief": "Go", "model": "dear"}),
        ("blind-review", {"task_brief": "Go", "materials": ["One.", "Two."], "tiers": [{"model": "dear", "count": 3}]}),
        ("contrastive-probe", probe(model="dear")),
        ("contrastive-probe", probe(model="local")),
        ("contrastive-probe", probe(probe="dear")),
        ("contrastive-probe", probe(probe="secret")),
        ("contrastive-probe", probe(probe={"compose": "fan-out", "with": {"delegates": ["dear"]}})),
        ("contrastive-probe", probe(analyst="stochastic-probe")),
        ("tidies", {"choice": "  DEAR "}),
        ("by-key", {"choice": {"dear": 1}}),
        ("routes", {"choice": "dear"}),
        ("empties", {"choice": {"delegates": []}}),
    ],
)
def test_untrusted_input_names_no_seat_or_document(name, input):
    composite("return 'the secret'", slots=(), name="composites/secret")
    for loop, path in (("choice.trim().toLowerCase()", "tidies"), ("Object.keys(choice)[0]", "by-key")):
        call = f"['dear']; return rlm('x', null, {{ model: {loop} }})"
        composite(call, slots=(), config={"choice": "any"}, name=f"composites/{path}")
    routes = "return choice ? rlm('x', null, { use: choice ?? 'dear' }) : rlm('x', null, { use: 'dear' })"
    composite(routes, slots=(), config={"choice": "any"}, name="composites/routes")
    empties = "return rlm('x', null, { use: 'fan-out', compositeState: choice })"
    composite(empties, slots=(), config={"choice": "any"}, name="composites/empties")
    dear = Recorder()
    run = serve(lambda client: outcome(client.run(name, input)), seats={"default": echoing, "dear": dear.answer})
    assert set(codes(run)) == {"E210"}
    assert dear.requests == []
    assert "`bind`" in run.diagnostics[0].help


@pytest.mark.parametrize(
    ("name", "input", "bind"),
    [
        ("stochastic-probe", {"task_brief": "dear", "sample_size": 2}, {"model": "dear", "analyst": "count-analyst"}),
        ("contrastive-probe", probe(task_brief="dear"), {"candidate_a.model": "dear", "ranker": "count-ranker"}),
        ("blind-review", {"task_brief": "dear", "materials": ["dear"]}, {"tiers": [{"model": "dear", "count": 2}]}),
        ("chooses", {"ticket": "dear"}, {}),
        ("hands-on", {"ticket": "dear"}, {"worker": "dear"}),
        ("lists", {"ticket": "dear"}, {}),
    ],
)
def test_a_ticket_that_reads_like_a_seat_is_only_text(name, input, bind, provider):
    chooses = "return rlm(ticket, null, { model: ticket.length > 3 ? 'dear' : 'default' })"
    composite(chooses, slots=(), config={"ticket": "string"}, name="composites/chooses")
    hands_on = "return rlm(ticket, null, { use: 'pipeline', compositeState: { stages: [`${worker}`] } })"
    composite(hands_on, config={"ticket": "string"}, name="composites/hands-on")
    lists = "const s = __compositeState; return [{ text: s.ticket, model: 'dear' }].map(job => { const options = { model: job.model }; return rlm(job.text, null, options) })[0]"
    composite(lists, slots=(), config={"ticket": "string"}, name="composites/lists")
    seats = {"default": provider.seat(), "dear": provider.seat(model="dear")}
    serve(lambda client: client.run(name, input, bind=bind), seats=seats)
    assert "dear" in [seen.body["model"] for seen in provider.seen]


@pytest.mark.parametrize(
    "loop",
    [
        "const all = []; all.push(choice); return rlm('x', null, { model: all[0] })",
        "const ask = model => rlm('x', null, { model }); return ask(choice)",
        "return [choice].map(model => rlm('x', null, { model }))[0]",
        "const options = {}; options.model = choice; return rlm('x', null, options)",
        "__compositeState.kept = choice; return rlm('x', null, { model: __compositeState.kept })",
        "const state = __compositeState; return rlm('x', null, { model: state.choice })",
        "return rlm('x', null, { model: await rlm(choice) })",
        "const ask = (model = choice) => rlm('x', null, { model }); return ask()",
        "const { model = choice } = {}; return rlm('x', null, { model })",
        "const helper = { ask(model) { return rlm('x', null, { model }) } }; return helper.ask(choice)",
        "return (model => rlm('x', null, { model }))(choice)",
        "const jobs = [{}]; for (const job of jobs) job.model = choice; return rlm('x', null, { model: jobs[0].model })",
        "const all = [], same = all; same.push(choice); return rlm('x', null, { model: all[0] })",
        "let model = 'dear'; [model] = [choice]; return rlm('x', null, { model })",
        "return rlm('x', null, { use: 'stochastic-probe', compositeState: { ...{ model: choice } } })",
        "const state = __compositeState; state.kept = choice; return rlm('x', null, { model: __compositeState.kept })",
        "Object.assign(__compositeState, { kept: choice }); return rlm('x', null, { model: __compositeState.kept })",
        "const held = {}; let other = {}; other = held; other.m = choice; return rlm('x', null, { model: held.m })",
        "let model = 'default'; model = choice; return rlm('x', null, { model })",
    ],
)
def test_a_strangers_word_names_nothing_however_it_travels(loop):
    dear, path = Recorder(), composite(f"['dear']; {loop}", slots=(), config={"choice": "any"})
    seats = {"default": echoing, "dear": dear.answer}
    assert codes(serve(lambda client: outcome(client.run(path, {"choice": "dear"})), seats=seats)) == ["E210"]
    assert dear.requests == []


def test_a_strangers_word_is_found_under_an_index_that_is_written_as_text():
    path = composite("['dear']; return rlm('x', null, { model: names['0'] })", (), config={"names": "string[]"})
    seats = {"default": echoing, "dear": echoing}
    assert codes(serve(lambda client: outcome(client.run(path, {"names": ["dear"]})), seats=seats)) == ["E210"]


@pytest.mark.parametrize(
    "loop",
    [
        "let model = 'default'; if (ticket) model = 'dear'; return rlm(ticket, null, { model })",
        "const options = { model: 'dear' }, out = {}; out.said = await rlm(ticket, null, options); return out.said",
    ],
)
def test_a_ticket_may_read_like_the_seat_that_the_author_chose(loop):
    path, seats = composite(loop, (), config={"ticket": "string"}), {"default": echoing, "dear": Recorder().answer}
    assert serve(lambda client: client.run(path, {"ticket": "dear"}), seats=seats).result == "fine"


def test_a_seat_that_fails_a_test_ends_the_run():
    async def forbidden(request):
        pytest.fail("It was asked")

    with pytest.raises(pytest.fail.Exception, match="It was asked"):
        troth.run(composite("return rlm('Go')", ()), seats={"default": forbidden})


def test_equal_documents_are_not_also_unequal():
    one, other = (troth.load(write(f"{name}/a.yaml", {"slots": {"w": None}, "loop": "return 1"})) for name in "ab")
    assert one == other
    assert one == other


def test_a_guard_under_ensures_reads_the_state_and_its_rulings_are_stored_as_they_were():
    clause = {"text": "Capped", "allow": "pay if call.input.amount <= state.cap", "otherwise": "refuse"}
    loop = """
        __compositeState.cap = 10;
        const paying = amount => rlm(null, null, { use: pay, compositeState: { amount } }).catch(() => "refused");
        return [await paying(5), await paying(50)];
    """
    path = composite(loop, {"pay": {"tool": True, "fixed": True, "default": "bank"}}, ensures=[clause])

    async def work(client):
        return (run := await client.run(path)), await client.resume(run.id)

    run, reopened = serve(work, seats={"bank": Recorder("paid").answer}, journals="journals")
    assert run.result == ["paid", "refused"]
    assert run.clauses == reopened.clauses


def test_runs_that_share_a_program_keep_their_own_input_and_bindings():
    path = composite("return rlm(text, null, { use: worker })", config={"text": "string"})

    async def work(client):
        given = [("a", "default"), ("b", "default"), ("c", "loud"), (7, "default"), ("d", "default")]
        return [await outcome(client.run(path, {"text": text}, bind={"worker": seat})) for text, seat in given]

    runs = serve(work, seats={"default": echoing, "loud": lambda request: request.brief.upper()})
    assert [run.result for run in runs] == ["a", "b", "C", None, "d"]
    assert codes(runs[3]) == ["E202"]


def test_names_come_from_bind_or_from_trusted_input_and_stay_so_on_resume():
    dear = Recorder()
    seats, counted = {"default": echoing, "dear": dear.answer}, {"ranker": "count-ranker"}
    counted |= {f"candidate_{side}.analyst": "count-analyst" for side in "ab"}

    async def work(client):
        await client.run("contrastive-probe", probe(), bind=counted | {"candidate_a.model": "dear"})
        await client.run("contrastive-probe", probe(model="dear"), bind=counted, trusted=True)
        # Text that happens to be a seat's name is only text.
        await client.run("pipeline", {"task_brief": "dear"}, bind={"stages": ["dear"]})
        return await outcome(client.run("pipeline", {"task_brief": "Go", "stages": []}, bind={"stages": ["dear"]}))

    assert codes(serve(work, seats=seats)) == ["E202"]
    assert len(dear.requests) == 5
    loop = "await rlm('1', null, { use: worker }); await rlm('2', null, { use: worker }); return rlm('3', null, { model: more.model })"
    path = composite(loop, config={"more": "object"})
    given = {"more": {"model": "dear"}}
    short = serve(lambda client: outcome(client.run(path, given)), seats=seats, limits={"calls": 1}, journals="runs")
    resumed = serve(lambda client: outcome(client.resume(short.id)), seats=seats, limits={"calls": 9}, journals="runs")
    assert codes(resumed) == ["E210"]
    assert len(dear.requests) == 5


def test_a_project_given_by_its_absolute_path_outlives_a_change_of_directory(folder, monkeypatch):
    write("app/troth.yaml", {"seats": {}})
    composite("return 'found'", slots=(), name="app/composites/sample")

    async def work(client):
        monkeypatch.chdir(folder.parent)
        return await client.run("sample")

    assert serve(work, project=folder / "app").result == "found"
