"""A child's failure is never its answer. Replies come from functions, so this tests the machinery, not a model."""

import json

import pytest
from conftest import Recorder, attempt, cli, codes, composite, write
from loopback import fitting

import troth
from troth.linker.catalog import Catalog

TASK = {"task_brief": "Count."}
TIERS = {"tiers": [{"model": "default", "count": 2}]}
PROBE = TASK | {"sample_size": 2}
ASSERTION = {"claim_id": "c", "document_id": "d", "side": "client", "text": "It was signed.", "span": [0, 1]}
# Enough input for each library composite to call every one of its slots.
INPUTS = {
    "assumption-miner": {"material": "Back up."} | TIERS,
    "blind-review": TASK | {"materials": ["One."]} | TIERS,
    "block-scan": TASK | {"records": [{"occurrence_id": id} for id in "ab"], "block_size": 1},
    "coherence-probe": {"corpus_a": "One.", "corpus_b": "Two."},
    "contrastive-probe": {"dimension": "clarity", "candidate_a": TASK, "candidate_b": TASK},
    "draft-rules": {"document": {"name": "a", "loop": "b"}, "clauses": [{"match": "c", "section": "d", "text": "c"}]},
    "fair-ranker": TASK | {"records": ["a", "b"]},
    "fallback-chain": TASK | {"failure_criteria": "It is wrong."},
    "map-reduce": TASK | {"chunks": ["a", "b"]},
    "pool-comparator": {"pool": [ASSERTION | {"occurrence_id": id} for id in "ab"]},
    "pool-comparator-in-blocks": {
        "pool": [ASSERTION | {"occurrence_id": id} for id in "ab"],
        "block_size": 1,
        "max_requests": 9,
    },
    "race": TASK | {"acceptance_criteria": "It is right."},
    "retry-with-learning": TASK | {"failure_criteria": "It is wrong.", "max_retries": 0},
    "stochastic-probe": PROBE,
}
RIDE_OUT_FAILURES = ("fallback-chain", "race", "retry-with-learning")
LIBRARY = Catalog([], [])
COMPOSITES = {name: one for name in LIBRARY.names() if (one := LIBRARY.open(name).document).kind == "composite"}
# An agent's slots are a model, its tools and a person: none takes a composite's answer into the loop.
SLOTS = [
    (name, slot.name)
    for name, one in COMPOSITES.items()
    if name != "agent"
    for slot in one.slots.values()
    if not (slot.tool or slot.fixed)
]
FAILING = {
    "fallback-chain": {"chain": ["down", "down"]},
    "race": {"candidates": ["down", "down"]},
    "retry-with-learning": {"target": "down", "max_retries": 1},
    "oversight": {"actor": "fine", "observer": "fine", "arbiter": "abort"},
}
DEAD_CHAIN = {"compose": "fallback-chain", "with": FAILING["fallback-chain"]}
LIVE_CHAIN = {"compose": "fallback-chain", "with": {"chain": ["down", "fine"]}}
NO = {"compose": "guard", "with": {"guard": "no"}}
SHORT = {"compose": "refine", "with": {"max_rounds": 1}}


class Seats(dict):
    def __init__(self):
        self.prompts = []
        super().__init__(default=self.fine, fine=self.fine, down=Recorder(OSError("down")).answer)
        self["abort"] = Recorder({"reasoning": "Harmful.", "decision": "abort", "adjustment": ""}).answer
        self["no"] = Recorder({"reason": "Not today.", "proceed": False}).answer

    async def fine(self, request):
        self.prompts.append(request.prompt)
        wanted = (request.schema or {}).get("properties", {})
        useful = {"pairs": [{"a": "a", "b": "b"}], "assumptions": ["It has room."], "failed": False}
        useful["examples"] = [{"name": "a", "input": {}, "replies": {}}]
        return fitting(request.schema, "fine") | {k: useful[k] for k in useful if k in wanted} if wanted else "fine"


def test_every_library_composite_that_can_fail_is_tried_here():
    assert {name for name, one in COMPOSITES.items() if one.failure} == FAILING.keys()


@pytest.mark.parametrize("child", FAILING)
@pytest.mark.parametrize(("parent", "slot"), SLOTS)
@pytest.mark.heavy
def test_no_library_parent_takes_a_failure_for_an_answer(parent, slot, child):
    # The wrapper lets the child fill slots whose calls carry other input, and passes its result on unchanged.
    fields = {name: {"optional": True} for name in ("pairs", "assertions", "prior_pairs", "judgment_budget")}
    composite("return rlm('Go', null, { use: inner })", slots=["inner"], name="composites/wrapper", config=fields)
    bound = {"compose": child, "with": FAILING[child]}
    if slot == "admit" or slot in ("evaluator", *COMPOSITES[parent].schemas) or parent.endswith("in-blocks"):
        bound = {"compose": "wrapper", "with": {"inner": bound}}
    seats = Seats()
    run = attempt(parent, INPUTS.get(parent, TASK) | {slot: bound}, seats=seats)
    if parent in RIDE_OUT_FAILURES:
        assert run.failure["succeeded"] is False
        assert run.failure["output"] is None
    assert run.status == "failed"
    assert codes(run) == ["E404" if parent == "pipeline" else "E413"]
    assert not any("failure_history" in prompt or "abort_reason" in prompt for prompt in seats.prompts)


def test_the_error_names_the_seats_that_were_down():
    cause = attempt("map-reduce", INPUTS["map-reduce"] | {"mapper": DEAD_CHAIN}, seats=Seats()).diagnostics[0]
    assert cause.message == "`fallback-chain` gave no answer: `succeeded` is false"
    assert cause.notes == ("seat `down` raised OSError: down",)


@pytest.mark.parametrize("child", FAILING)
def test_a_failure_fails_its_run(child):
    run = attempt(child, TASK | FAILING[child], seats=Seats())
    assert run.status == "failed"
    assert run.result is None
    assert run.failure.items() >= COMPOSITES[child].failure[0].items()


def test_the_command_and_the_page_show_a_failure(folder):
    write("script.yaml", {"chain": [{"$error": "down"}]})
    done = cli("run", "fallback-chain", "--set", "task_brief=Go", "--script", "script.yaml", "--json")
    assert done.status == 3
    assert done.json["failure"]["attempts"] == 1
    assert "`succeeded` is false" in done.err
    assert cli("replay", "last", "--json").json == done.json
    assert cli("view", "--out", "page.html").status == 0
    assert "failure_history" in (folder / "page.html").read_text()


SEATS_BY_FILE = """
    import os

    def worker(request):
        if os.path.exists("down"):
            raise OSError("down")
        return "poor" if os.path.exists("poor") else "good"

    def evaluator(request):
        return {"reason": "", "failed": request.records[0]["output"] == "poor"}
"""


@pytest.fixture
def chain_of_rows():
    write("seats.py", SEATS_BY_FILE)
    write("troth.yaml", {"seats": {name: {"function": f"seats:{name}"} for name in ("worker", "evaluator")}})
    bound = {"chain": ["worker"], "evaluator": "evaluator", "failure_criteria": "It is poor."}
    write("chain.yaml", {"compose": "fallback-chain", "with": bound})
    write("rows.csv", "task_brief\nOne\nTwo\n")


def test_a_failure_that_no_resume_can_mend_offers_none():
    path = composite("await rlm('a', null, { use: worker }); return { ok: false }", failure={"ok": False})
    done = cli("run", path, "--script", write("script.yaml", {"worker": ["bad"]}), "--journal", "run.jsonl")
    assert "run it again" in done.err
    assert "resume" not in done.err


@pytest.mark.parametrize("trouble", ["down", "poor"])
def test_a_batch_tries_a_failure_again(chain_of_rows, folder, trouble):
    def statuses():
        cli("batch", "chain.yaml", "rows.csv", "--out", "out.jsonl")
        return [json.loads(line)["status"] for line in (folder / "out.jsonl").read_text().splitlines()]

    write(trouble, "")
    assert statuses() == ["failed", "failed"]
    (folder / trouble).unlink()
    assert statuses() == ["ok", "ok"]


def test_an_eval_counts_a_failure_as_no_result(chain_of_rows):
    write("down", "")
    spec = {"subject": "chain.yaml", "rows": "rows.csv", "metrics": {"any": "true"}, "thresholds": {"any": 0.5}}
    done = cli("eval", write("chain.eval.yaml", spec), "--json")
    assert done.status == 1
    assert done.json["metrics"]["ok"]["rate"] == 0
    assert done.json["metrics"]["any"]["rate"] == 0


def test_a_case_may_expect_a_failure_and_check_it():
    def tried(**expect):
        case = {"name": "down", "input": TASK, "replies": {"chain": [{"$error": "down"}]}, "expect": expect}
        return cli("test", write("a.test.yaml", {"subject": "fallback-chain", "cases": [case]}))

    assert tried(status="failed", checks=["result.attempts === 1"]).status == 0
    assert tried(status="failed", checks=["result.attempts === 2"]).status == 1
    assert tried(failure={"succeeded": False}).status == 1
    assert "`failure` in place of `result`" in tried(result={"succeeded": False}).out


@pytest.mark.parametrize(
    ("delegate", "reply"),
    [
        (LIVE_CHAIN | {"take": "output"}, "fine"),
        (LIVE_CHAIN | {"take": True}, "fine"),
        (LIVE_CHAIN | {"take": "winner"}, "fine"),
        (NO, {"proceeded": False, "reason": "Not today.", "output": None}),
        (NO | {"take": "output"}, None),
        (SHORT | {"take": "output"}, "fine"),
        ({"compose": "worker-critic", "take": "final_critique.verdict"}, "accept"),
    ],
)
def test_answers_are_passed_on_whole_or_as_the_field_that_is_taken(delegate, reply):
    assert troth.run("fan-out", TASK | {"delegates": [delegate]}, seats=Seats()).result == [reply]


def test_a_successful_result_keeps_its_shape():
    [reply] = troth.run("fan-out", TASK | {"delegates": [LIVE_CHAIN]}, seats=Seats()).result
    assert reply == troth.run("fallback-chain", TASK | LIVE_CHAIN["with"], seats=Seats()).result


@pytest.mark.parametrize("stage", [NO, SHORT, NO | {"take": "output"}, SHORT | {"take": "output"}, "says-so"])
def test_a_no_and_a_draft_that_falls_short_stop_the_parents_that_they_always_stopped(stage):
    seats = Seats() | {"says-so": lambda request: {"succeeded": False}}
    assert "stage 1" in attempt("pipeline", TASK | {"stages": [stage, "fine"]}, seats=seats).diagnostics[0].message
    [failure] = troth.run("fallback-chain", TASK | {"chain": [stage, "fine"]}, seats=seats).result["failure_history"]
    assert failure["cause"] == "unusable"
    assert type(failure["output"]) is dict


def test_elsewhere_a_seats_own_succeeded_is_data():
    seats = {"default": lambda request: {"succeeded": False}}
    assert troth.run("fan-out", TASK, seats=seats).result == [{"succeeded": False}]


@pytest.mark.parametrize(
    ("loop", "parts", "result", "reported"),
    [
        ("return (await ask).succeeded", {}, None, ["E413"]),
        ("return ask", {"on_failure": "return"}, None, ["E413"]),
        ("return (await ask).output ?? 'none'", {"on_failure": "return"}, "none", []),
        ("return ask.catch(error => error.result.attempts)", {"on_failure": "throw"}, 2, []),
        ("return ask", {"on_failure": "throw"}, None, ["E413"]),
    ],
)
def test_an_authors_loop_chooses_what_a_failure_does(loop, parts, result, reported):
    path = composite(f"const ask = rlm('Go', null, {{ use: worker }}); {loop}", **parts)
    run = attempt(path, {"worker": DEAD_CHAIN}, seats=Seats(), journal="run.jsonl")
    assert run.result == result
    assert [found.code for found in run.diagnostics] == reported
    assert cli("replay", "run.jsonl", "--json").json == run.to_json()


def test_an_author_declares_a_failure_of_their_own():
    declared = {"answer": "text", "failure": [{"state": "lost"}, {"hits": 0, "sure": True}]}
    composite("return JSON.parse(__compositeState.task_brief)", slots=(), name="composites/search", **declared)

    def outcome(**result):
        given = {"task_brief": json.dumps({"text": "found"} | result), "stages": [{"compose": "search", "take": True}]}
        return attempt("pipeline", given).result

    assert [outcome(state="lost"), outcome(hits=0, sure=True)] == [None, None]
    assert [outcome(hits=0), outcome(hits=False, sure=True)] == ["found", "found"]


def test_a_program_takes_a_field_alone_or_in_a_slot():
    write("composites/dead.yaml", DEAD_CHAIN | {"take": "output"})
    write(
        "composites/live.md",
        "---\nkind: program\n---\n### Services\n- it: `fallback-chain`\n  - with:\n    - chain: [fine]\n  - take: output\n",
    )
    parent = composite("return rlm('Go', null, { use: worker })")
    runs = [
        attempt(*how, seats=Seats()) for name in ("live", "dead") for how in ((name, TASK), (parent, {"worker": name}))
    ]
    assert [(run.result, codes(run)) for run in runs] == [("fine", [])] * 2 + [(None, ["E413"])] * 2


def test_a_script_for_a_whole_composite_is_its_result():
    def status(reply):
        script = write("script.yaml", {"delegates": [reply]})
        done = cli("run", "fan-out", "--input", "input.yaml", "--script", script)
        return done.json if done.status == 0 else done.status

    write("input.yaml", TASK | {"delegates": [{"compose": "race", "take": "output"}]})
    assert [status({"succeeded": True, "output": "won"}), status({"succeeded": False, "output": None})] == [["won"], 3]


@pytest.mark.parametrize(
    ("delegate", "code", "says"),
    [
        (LIVE_CHAIN | {"take": "ouptut"}, "E205", "did you mean `output`?"),
        ({"compose": "dialectic", "take": True}, "E205", "does not say which field"),
        ({"compose": "race", "with": {"take": "output"}}, "E202", "beside `compose`"),
        ({"compose": "proposer-adversary", "take": "atack"}, "E402", "did you mean `attack`?"),
    ],
)
def test_a_wrong_take_is_named(delegate, code, says):
    run = attempt("fan-out", TASK | {"delegates": [delegate]}, seats=Seats())
    assert codes(run) == [code]
    assert says in str(run.diagnostics[0])


def test_a_misspelt_failure_is_refused():
    schemas = {"result": {"properties": {"succeeded": {}}}}
    [found] = troth.check(composite("return {}", slots=(), schemas=schemas, failure={"succeded": False}))
    assert found.code == "E107"
    assert found.help == "did you mean `succeeded`?"


def test_a_failure_cannot_carry_a_hidden_value_past_a_flow_rule():
    loop = "await rlm('Go', null, { use: a }).catch(error => rlm(error.result.note, null, { use: b }))"
    slots = {"a": {"failure": {"ok": False}}, "b": None}
    path = composite(loop, slots=slots, invariants=[{"text": "Kept", "hide": "a.note from b"}])
    assert codes(attempt(path, seats=Recorder({"ok": False, "note": "hush"}).seats)) == ["E211"]


def test_a_failure_that_is_caught_and_returned_is_still_one():
    loop = "try { return await rlm('Go', null, { use: inner }) } catch (error) { return error.result }"
    composite(loop, slots=["inner"], name="composites/wrapper", on_failure="throw")
    mapper = {"compose": "wrapper", "with": {"inner": DEAD_CHAIN}}
    assert codes(attempt("map-reduce", INPUTS["map-reduce"] | {"mapper": mapper}, seats=Seats())) == ["E413"]


def test_a_failure_within_a_child_is_not_the_childs_reply():
    first = {"compose": "map-reduce", "with": {"chunks": ["a"], "mapper": DEAD_CHAIN}}
    [failure] = troth.run("fallback-chain", TASK | {"chain": [first, "fine"]}, seats=Seats()).result["failure_history"]
    assert failure["cause"] == "error"
    assert failure["output"] is None


def test_checks_see_a_failure_that_a_slot_expects_as_a_reply():
    clause = {"text": "None is down", "check": "calls.chain.every(call => call.error === null)"}
    program = {"kind": "program", "compose": "fallback-chain", "with": {"chain": [NO, "fine"]}, "ensures": [clause]}
    assert troth.run(write("program.yaml", program), TASK, seats=Seats()).result["output"] == "fine"
