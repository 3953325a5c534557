"""An approval means what the person said, about the call that they saw, under today's rules."""

import json
import re
import time
from pathlib import Path

import pytest
from conftest import cli, serve, write
from shop import ASK, SLOTS, Shop, agent, paid, payer, project, uses

YES = 'boss={"approved": true}'
CEILING = {"text": "Never above the ceiling", "allow": "pay if call.input.amount <= 500", "otherwise": "refuse"}


@pytest.fixture(autouse=True)
def seats(folder):
    project()


def wait(path, amount, *more):
    done = cli("run", path, "--set", f"amounts=[{amount}]", "--json", *more)
    assert done.status == 5, done.err
    return done.json["run"]


def events(kind):
    lines = (json.loads(line) for path in Path(".troth/runs").glob("*.jsonl") for line in path.open())
    return [line for line in lines if line["type"] == kind]


def test_a_reply_with_another_key_is_refused_and_the_run_still_waits():
    wait(payer(ASK), 640)
    done = cli("resume", "last", "--reply", 'boss={"approved": true, "only_up_to": 300}')
    assert done.status == 2
    assert "only_up_to" in done.err
    assert paid() == []
    assert len(cli("inbox", "--json").json) == 1


@pytest.mark.parametrize("edit", ["rule", "definition", "default", "sidecar", "new cap"])
def test_a_waiting_call_must_pass_todays_guards(edit):
    def document(ceiling):
        bound = {"rule": ceiling, "definition": "MOST", "default": "input.most"}.get(edit, 500)
        clauses = [CEILING | {"allow": f"pay if call.input.amount <= {bound}"}]
        if edit == "new cap" and ceiling < 500:
            clauses.append({"text": "Capped", "cap": "call.input.amount to pay at 150 per day", "otherwise": "refuse"})
        if edit == "sidecar" and ceiling < 500:
            tighter = {"match": "ceiling", "allow": "pay if call.input.amount <= 150", "otherwise": "refuse"}
            write("sample.contract.yaml", {"subject": "sample", "clauses": [tighter]})
        config = {"amounts": "number[]", "most": {"type": "number", "default": ceiling}}
        return payer(ASK, *clauses, definitions=f"const MOST = {ceiling};", config=config)

    big, small = wait(document(500), 480), wait("sample.yaml", 120)
    document(150)
    done = cli("resume", big, "--reply", YES)
    assert done.status == 0
    assert json.loads(done.out) == ["refused"]
    assert cli("resume", small, "--reply", YES).status == 0
    assert paid() == [120]
    assert [cli("replay", run).status for run in (big, small)] == [0, 0]


def test_a_looser_document_does_not_free_a_waiting_call():
    run = wait(payer(ASK), 480)
    payer()
    assert cli("resume", run).status == 5
    assert paid() == []


def test_a_document_that_cannot_be_read_today_holds_the_call_until_it_can():
    run = wait(payer(ASK), 480)
    write("sample.yaml", "slots: [")
    assert "E419" in cli("resume", run, "--reply", YES).err
    assert paid() == []
    payer(ASK)
    assert cli("resume", run).status == 0
    assert paid() == [480]


def test_a_refusal_is_kept_though_the_run_stops_before_using_it():
    run = wait(payer(ASK), 480)
    write("sample.yaml", "slots: [")
    assert cli("resume", run, "--reply", 'boss={"approved": false}').status == 3
    payer(ASK)
    assert cli("inbox", "--json").json == []
    assert cli("resume", run, "--reply", YES).status == 2
    assert cli("resume", run).status == 0
    assert paid() == []
    assert cli("replay", run).status == 0


def test_a_new_sidecar_with_a_slip_holds_the_call():
    run = wait(payer(ASK, CEILING), 480)
    write("sample.contract.yaml", {"subject": "sample", "clauses": [{"match": "ceiling", "allow": "pay if 1 < )"}]})
    assert "E419" in cli("resume", run, "--reply", YES).err
    assert paid() == []


@pytest.mark.parametrize("change", ["moved", "renamed slot", "from another project"])
def test_todays_document_is_found_after_other_changes(change):
    run, tighter = wait(payer(ASK), 480), CEILING | {"allow": "pay if call.input.amount <= 150"}
    text, place = Path(payer(ASK, tighter)).read_text(), "."
    if change == "moved":
        write("composites/sample.yaml", text), Path("sample.yaml").unlink()
    elif change == "renamed slot":
        write("sample.yaml", re.sub(r"\bpay\b", "payout", text))
    else:
        write("other/troth.yaml", Path("troth.yaml").read_text()), write("other/seats.py", Path("seats.py").read_text())
        run, place = f"../.troth/runs/{run}.jsonl", "other"
    assert cli("resume", run, "--reply", YES, cwd=place).json == ["refused"]


def test_with_its_document_gone_a_call_meets_the_recorded_guards_and_says_so():
    run = wait(payer(ASK), 480)
    Path("sample.yaml").unlink()
    assert "W124" in cli("resume", run, "--reply", YES).err
    assert paid() == [480]


def test_the_model_is_told_a_refusals_reason_and_the_same_call_is_not_put_again():
    shop, path = Shop(uses(500), uses(500), uses(500)), agent(ASK)

    async def work(client):
        run = await client.run(path)
        return await client.resume(run.id, replies={"boss": {"approved": False, "reason": "use store credit"}})

    assert serve(work, seats=shop.seats, journals=".troth/runs").status == "ok"
    assert ["use store credit" in told for told in shop.told] == [True] * 3
    assert shop.paid == []
    assert cli("replay", "last").status == 0


def test_last_is_refused_while_several_runs_wait():
    path = payer(ASK)
    runs = [wait(path, amount) for amount in (101, 450, 7000)]
    done = cli("resume", "last", "--reply", YES)
    assert done.status == 2
    assert all(run in done.err for run in runs) and "7000" in done.err
    assert cli("resume", runs[0], "--reply", YES).status == 0
    assert paid() == [101]


@pytest.mark.parametrize(("reply", "by"), [(YES, "operator"), ('boss={"approved": true, "by": "Finance"}', "Finance")])
def test_the_journal_says_who_and_when(reply, by):
    cli("resume", wait(payer(ASK), 500), "--reply", reply, env={"LOGNAME": "operator"})
    (answer,) = (one for one in events("attempt_finished") if one["by"])
    assert answer["by"] == by
    assert answer["at"] >= events("call_waiting")[0]["at"]


@pytest.mark.parametrize("reply", [["--reply", YES], []])
def test_after_it_expires_the_answer_is_no(reply, monkeypatch):
    path = payer(ASK, slots={"boss": SLOTS["boss"] | {"expires": "48h"}})
    early, late, now = wait(path, 200), wait(path, 300), time.time()
    monkeypatch.setattr(time, "time", lambda: now + 47 * 3600)
    assert cli("resume", early, "--reply", YES).status == 0
    monkeypatch.setattr(time, "time", lambda: now + 49 * 3600)
    assert [one["expired"] for one in cli("inbox", "--json").json] == [True]
    done = cli("resume", late, *reply)
    assert done.status == 0
    assert "expired" in done.err
    assert paid() == [200]
    assert cli("inbox", "--json").json == []
    assert [cli("replay", run).status for run in (early, late)] == [0, 0]


def test_a_guard_sees_the_state_as_it_was_when_the_call_was_made():
    loop = """
        __compositeState.mode = "draft";
        const paying = rlm(null, null, { use: pay, compositeState: { amount: 5 } });
        __compositeState.mode = "live";
        return paying.catch(() => "refused");
    """
    shop, live = Shop(), {"text": "Only when live", "allow": "pay if state.mode === 'live'", "otherwise": "refuse"}
    assert shop.run(agent(live, loop=loop)).result == "refused"
    assert shop.paid == []


def test_a_guard_knows_the_name_of_a_tool_that_the_loop_calls():
    shop, named = Shop(), {"text": "It is pay", "allow": "pay if call.tool === 'pay'"}
    assert shop.run(agent(named, loop="return rlm(null, null, { use: pay, compositeState: { amount: 5 } })")).result
    assert shop.paid == [5]


def test_a_scripted_run_takes_one_approval_after_another():
    write("troth.yaml", {"seats": {"payments": {"command": ["false"]}, "lookup": {"command": ["true"]}}})
    script = write("replies.yaml", {"agent": [uses(200), uses(300), uses(400), "done"], "pay": ["paid"] * 3})
    assert cli("run", agent(ASK), "--script", script).status == 5
    statuses = [cli("resume", "last", "--reply", 'boss={"approved": true}').status for _ in range(3)]
    assert statuses == [5, 5, 0]
