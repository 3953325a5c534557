"""People as seats: waiting, replies, and the terminal."""

import json
import os
import pty
import subprocess
import sys

import pytest
from conftest import Recorder, cli, codes, composite, outcome, serve, write
from shop import ASK, Shop, agent, paid, payer, project, uses

YES, NO = '{"approved": true}', '{"approved": false}'


def waiting(amounts):
    project()
    return cli("run", payer(ASK), "--set", f"amounts={amounts}", "--json")


def resume(*replies):
    return cli("resume", "last", "--json", *(word for reply in replies for word in ("--reply", reply)))


def test_a_run_waits_once_nothing_else_can_move_and_goes_on_with_the_reply():
    done = waiting("500,5")
    [question] = done.json["waiting"]
    assert done.status == 5
    assert done.json["status"] == "waiting"
    assert done.json["result"] is None
    assert paid() == [5]
    assert question["slot"] == "boss"
    assert question["records"][0]["input"] == {"amount": 500}
    assert "held" not in {clause["outcome"] for clause in done.json["clauses"]}
    assert resume().status == 5
    assert cli("replay", "last").status == 5
    assert "waiting" in cli("runs").out
    done = resume(f"boss={YES}")
    assert done.status == 0
    assert done.json["result"] == ["paid", "paid"]
    assert paid() == [5, 500]
    assert cli("replay", "last").status == 0
    assert resume().status == 0
    assert paid() == [5, 500]


def test_each_of_several_calls_is_answered_by_its_id():
    calls = {one["records"][0]["input"]["amount"]: one["call"] for one in waiting("200,300,400").json["waiting"]}
    assert resume(f"boss={YES}").status == 2
    assert paid() == []
    assert len(resume(f"{calls[300]}={YES}").json["waiting"]) == 2
    assert paid() == [300]
    assert resume(f"{calls[300]}={YES}").status == 2
    assert paid() == [300]
    assert resume(f"{calls[200]}={NO}", f"{calls[400]}={YES}").json["result"] == ["refused", "paid", "paid"]


@pytest.mark.parametrize(
    "reply", ['boss={"approved": "yes"}', "boss=yes", "boss={approved: true}", f"bos={YES}", "boss"]
)
def test_a_reply_that_does_not_fit_is_refused_and_the_run_still_waits(reply):
    waiting("500")
    assert resume(reply).status == 2
    assert paid() == []
    assert resume(f"boss={YES}").status == 0
    assert paid() == [500]


def test_an_edit_to_the_document_does_not_change_what_was_approved():
    waiting("500")
    payer(ASK, loop="return rlm('Settle it.', [900], { use: agent, tools: [pay] })")
    assert resume(f"boss={YES}").status == 0
    assert paid() == [500]


def test_a_person_fills_any_slot_and_is_asked_again_if_accept_objects():
    path = composite(
        "return rlm('Your name?', null, { use: worker })", {"worker": {"accept": "reply.length > 2 || 'too short'"}}
    )
    assert "Your name?" in cli("run", path, "--set", "worker=human").err
    assert resume("worker=Al").json["waiting"][0]["problem"] == "too short"
    assert resume("worker=Alan").json["result"] == "Alan"


def test_a_users_own_seat_called_human_wins():
    path = composite("return rlm('x', null, { use: 'human' })", ())
    assert serve(lambda client: client.run(path), seats={"human": Recorder("mine").answer}).result == "mine"


@pytest.mark.parametrize("journals", [None, "runs"])
def test_a_client_returns_a_waiting_run_and_one_approval_pays_once(journals):
    shop, path = Shop(uses(500)), agent(ASK)

    async def work(client):
        run = await client.run(path)
        assert run.status == "waiting"
        assert run.waiting[0]["slot"] == "boss"
        assert codes(await outcome(client.resume(run.id, replies={"boss": {"approved": 1}}))) == ["E202"]
        twice = [client.start_resume(run.id, replies={"boss": {"approved": True}}) for _ in range(2)]
        return [(await outcome(handle)).status for handle in twice]

    assert sorted(serve(work, seats=shop.seats, journals=journals)) == ["invalid", "ok"]
    assert shop.paid == [500]


def test_a_question_shows_what_would_be_hidden():
    shop = {"agent": [uses(("pay", {"amount": 500, "to": "A\u200bB\x1b[2K\u202e"}))]}
    write("script.json", json.dumps(shop))
    shown = cli("run", agent(ASK), "--script", "script.json").err
    assert r"A\u200bB\u001b[2K\u202e" in shown and "--reply" in shown


@pytest.mark.parametrize(
    ("typed", "status", "amounts"), [([b"what\n", b"y\n"], 0, [500]), ([b"n\n"], 0, []), ([b"\x04"], 5, [])]
)
def test_on_a_terminal_troth_asks(typed, status, amounts):
    project()
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "troth", "run", payer(ASK), "--set", "amounts=500"]
    with subprocess.Popen(command, stdin=theirs, stdout=subprocess.DEVNULL, stderr=theirs) as process:
        os.close(theirs)
        for answer in typed:
            shown = b""
            while b"Approve?" not in shown:
                shown += os.read(ours, 65536)
            os.write(ours, answer)
        assert process.wait(60) == status
        assert paid() == amounts
    os.close(ours)
