"""An effect happens once: in runs, resumes and batches."""

import asyncio
import json
from pathlib import Path

import pytest
from conftest import cli, codes, composite, outcome, serve, spawn, write
from hypothesis import given
from hypothesis import strategies as st
from shop import ASK, LOOP, REFUSE, SLOTS, Shop, agent, paid, payer, project, uses

import troth

YES = '{"approved": true}'


def batch(*more):
    done = cli("batch", "sample.yaml", "rows.jsonl", "--out", "out.jsonl", *more)
    return done.status, [json.loads(line)["status"] for line in Path("out.jsonl").read_text().splitlines()]


def rows(*amounts):
    write("rows.jsonl", "\n".join(json.dumps({"amounts": [amount]}) for amount in amounts))


@pytest.mark.parametrize(
    "seat",
    [
        {"command": ["sleep", "30"], "timeout": 0.1},
        {"command": ["sh", "-c", "kill -9 $$"]},
        ConnectionResetError(),
        TimeoutError(),
        object(),
    ],
)
def test_a_tool_whose_effect_is_unknown_ends_the_run_and_no_loop_or_model_can_try_again(seat):
    shop = Shop(uses(5), uses(5))
    shop.payments.replies = [seat]
    path = agent(loop=f"try {{ await {LOOP.removeprefix('return ')} }} catch {{}} {LOOP}")
    run = shop.run(path, seats={"payments": seat} if isinstance(seat, dict) else {})
    assert codes(run) == ["E415"]
    assert len(shop.model.requests) == 1


@pytest.mark.parametrize("fate", ["die", "lose"])
@pytest.mark.parametrize(("word", "amounts"), [(["--reply", '2="paid"'], [5]), (["--retry-unknown"], [5, 5])])
def test_a_lost_tool_call_is_not_made_again_unasked(fate, word, amounts):
    project()
    Path(fate).touch()
    assert spawn("run", payer(), "--set", "amounts=5").status != 0
    Path(fate).unlink(missing_ok=True)
    for _ in range(2):
        done = cli("resume", "last")
        assert done.status == 2
        assert "E113" in done.err
        assert paid() == [5]
    assert cli("resume", "last", *word, "--json").json["result"] == ["paid"]
    assert paid() == amounts
    assert cli("replay", "last").status == 0
    assert paid() == amounts


def test_a_loop_that_returns_early_does_not_cut_a_tool_off():
    finished, began = [], []

    async def payments(request):
        began.append(True)
        await asyncio.sleep(0.1)
        finished.append(True)

    async def model(request):
        while not began:
            await asyncio.sleep(0.001)
        return "quick"

    loop = "return Promise.race([rlm(null, null, { use: pay, compositeState: { amount: 1 } }), rlm('x')])"
    run = Shop().run(agent(loop=loop), seats={"payments": payments, "default": model})
    assert run.result == "quick"
    assert finished == [True]


def test_a_model_that_fails_after_a_payment_is_resumed_without_another():
    shop, path = Shop(uses(5), OSError("down")), agent()

    async def work(client):
        return await client.resume((await outcome(client.run(path))).id)

    assert serve(work, seats=shop.seats, journals="runs").result == "done"
    assert shop.paid == [5]
    assert shop.told == ["paid"]


@pytest.mark.parametrize(
    ("name", "slot"), [("fallback-chain", "chain"), ("race", "candidates"), ("retry-with-learning", "target")]
)
def test_a_pattern_that_throws_attempts_away_takes_no_tools(name, slot):
    agent(name="payer"), write("troth.yaml", {"paths": ["."]})
    bound = "payer" if slot == "target" else ["payer"]
    assert set(codes(Shop(uses(5)).run(name, {"task_brief": "x", slot: bound}))) == {"E213"}


def test_the_failure_of_a_composite_that_has_paid_is_not_caught_and_resumes_inside_it():
    agent(name="payer")
    shop, call = Shop(uses(5), OSError("down")), "rlm('x', null, { use: 'payer' })"
    path = composite(f"return {call}.catch(() => {call})", ())

    async def work(client):
        run = await outcome(client.run(path))
        return codes(run), (await client.resume(run.id)).result

    assert serve(work, seats=shop.seats, journals="runs") == (["E401"], "done")
    assert shop.paid == [5]


def test_a_composite_tool_that_pays_and_then_fails_is_not_offered_again():
    composite("await rlm(null, null, { use: 'payments', compositeState: { amount: 5 } }); throw 'late'", (), "payout")
    shop = Shop(uses(("look", {})), uses(("look", {})))
    assert codes(shop.run(agent(), {"look": "payout"})) == ["E404"]
    assert shop.paid == [5]


def test_ping_runs_no_tool():
    project(), payer()
    assert "it is a tool" in cli("seats", "--ping").out
    assert paid() == []


def test_a_column_that_becomes_an_input_does_not_pay_again():
    project(), payer()
    write("rows.jsonl", '{"amounts": [5], "Team": "east"}')
    batch()
    payer(config={"amounts": "number[]", "team": "string"})
    assert batch() == (0, ["ok"])
    assert paid() == [5]


@pytest.mark.parametrize(("metric", "label"), [("false", "a"), ("true", "b")])
def test_an_edit_to_an_eval_that_has_paid_keeps_its_state_and_does_not_pass(metric, label):
    project(), payer(ASK)

    def run(metric, label, *more):
        write("rows.jsonl", f'{{"amounts": [5], "label": "{label}"}}\n{{"amounts": [500]}}')
        return cli(
            "eval",
            write("e.eval.yaml", {"subject": "sample.yaml", "rows": "rows.jsonl", "metrics": {"m": metric}}),
            *more,
        ).status

    assert [run("true", "a"), run(metric, label), run("true", "a")] == [5, 3 if label == "a" else 2, 5]
    assert run("true", "a", "--reply", f"2:boss={YES}") == 0
    assert paid() == [5, 500]


def test_a_journal_as_a_test_and_its_mutants_call_no_tool():
    project()
    assert cli("run", payer(REFUSE), "--set", "amounts=5,500", "--journal", "run.jsonl").status == 0
    write("sample.test.yaml", {"subject": "sample.yaml", "cases": [{"name": "again", "journal": "run.jsonl"}]})
    assert cli("test", "--mutate").status == 0
    assert cli("view", "run.jsonl").status == 0
    assert paid() == [5]
    payer(REFUSE | {"allow": "pay if call.input.amount <= 1000"})
    assert cli("test").status == 1
    assert paid() == [5]


@given(st.lists(st.lists(st.sampled_from([1, 60, 150]), min_size=1, max_size=3), max_size=3), st.randoms())
def test_any_exchange_with_any_order_of_answers_replays_and_pays_what_was_allowed(turns, chance):
    cap = REFUSE | {"allow": "pay if [...calls.pay, call].reduce((sum, one) => sum + one.input.amount, 0) <= 320"}
    shop, path, approved = Shop(*(uses(*turn) for turn in turns)), agent(ASK, cap), []

    async def work(client):
        run = await client.run(path)
        while run.waiting:
            approved.append(chance.random() < 0.7)
            run = await client.resume(run.id, replies={chance.choice(run.waiting)["call"]: {"approved": approved[-1]}})
        return run

    run = serve(work, seats=shop.seats, journals="runs")
    assert sum(shop.paid) <= 320 and shop.paid.count(150) <= sum(approved) and len(shop.paid) == shop.told.count("paid")
    assert cli("replay", f"runs/{run.id}.jsonl", "--json").json["clauses"] == run.to_json()["clauses"]


def test_rows_wait_and_a_reply_goes_to_the_row_that_was_shown():
    project(), payer(ASK), rows(5, 200, 300)
    assert batch() == (5, ["ok", "waiting", "waiting"])
    assert batch() == (5, ["ok", "waiting", "waiting"])
    assert paid() == [5]
    rows(300, 200, 5)
    assert batch("--reply", f"3:boss={YES}") == (5, ["ok", "waiting", "ok"])
    assert paid() == [5, 300]
    assert batch("--reply", '2:boss={"approved": 1}')[1][1] == "waiting"
    assert paid() == [5, 300]
    assert batch("--reply", f"2:boss={YES}") == (0, ["ok"] * 3)
    assert paid() == [5, 200, 300]


def test_a_reply_is_not_taken_by_a_row_that_has_begun_anew():
    project(), payer(ASK), rows(200)
    batch()
    payer(ASK, loop="return rlm('Settle it.', [900], { use: agent, tools: [pay] })")
    assert batch("--reply", f"1:boss={YES}")[1] == ["waiting"]
    assert paid() == []


@pytest.mark.parametrize(
    "change",
    [
        lambda: None,
        lambda: payer(description="Edited"),
        lambda: project(default={"function": "seats:pay"}),
    ],
)
@pytest.mark.parametrize("ensures", [[], [{"text": "Never so", "check": "false"}]])
def test_a_row_that_called_a_tool_never_starts_afresh_unasked(change, ensures):
    project(), payer(ensures=ensures), rows(5)
    first = batch()
    change()
    assert batch() == first
    assert batch() == first
    assert paid() == [5]
    project()
    assert batch("--fresh")[1] != ["invalid"]
    assert paid() == [5, 5]


def test_a_row_that_was_killed_in_a_tool_waits_for_a_word():
    project(), payer(), rows(5)
    Path("die").touch()
    spawn("batch", "sample.yaml", "rows.jsonl", "--out", "out.jsonl")
    assert batch()[1] == ["invalid"]
    assert batch()[1] == ["invalid"]
    assert paid() == [5]
    assert batch("--reply", '1:2="paid"') == (0, ["ok"])
    assert paid() == [5]


def test_deleting_the_output_does_not_pay_again():
    project(), payer(), rows(5)
    batch()
    Path("out.jsonl").unlink()
    assert batch() == (0, ["ok"])
    assert paid() == [5]


def test_a_composite_tool_that_is_resumed_repeats_none_of_its_steps():
    project()
    steps = (
        "for (const amount of [1, 2]) await rlm(null, null, { use: 'payments', compositeState: { amount } }); return 1"
    )
    composite(steps, (), "both", config={"amount": "number"})
    path = payer(slots={"pay": {"tool": True, "default": "both"}})
    assert cli("run", path, "--set", "amounts=5", "--limit", "calls=2").status == 3
    assert cli("resume", "last", "--limit", "calls=9").status == 0
    assert paid() == [1, 2]


def by_command(script):
    return {"payments": {"command": ["sh", "-c", f"echo 75 >> paid.log; {script}"]}}


@pytest.mark.parametrize("script", ["exit 56", "echo '{\"error\": 7}'; exit 1", 'echo \'{"error": "x"}\'; kill $$'])
def test_a_command_that_fails_without_a_word_is_in_doubt(script):
    run = Shop(*[uses(75)] * 3).run(agent(), seats=by_command(script))
    assert codes(run) == ["E415"]
    assert paid() == [75]


def test_any_exception_leaves_an_effect_in_doubt():
    shop = Shop(*[uses(75)] * 3)
    shop.payments.replies = [RuntimeError("502 Bad Gateway")]
    run = shop.run(agent())
    assert codes(run) == ["E415"]
    assert shop.paid == [75]
    assert "ToolError" in " ".join(run.diagnostics[0].notes)


def test_a_commands_own_error_goes_to_the_model():
    shop = Shop(uses(75), uses(75))
    assert shop.run(agent(), seats=by_command('echo \'{"error": "no such account"}\'; exit 2')).status == "ok"
    assert ["no such account" in told for told in shop.told] == [True, True]


def test_a_read_only_tool_is_never_in_doubt():
    shop = Shop(uses(("look", {})), found=TimeoutError("too slow"))
    assert shop.run(agent(slots={"look": SLOTS["look"] | {"read-only": True}})).status == "ok"
    assert "too slow" in shop.told[0]


def test_an_idempotent_call_in_doubt_is_sent_again_under_its_key():
    shop = Shop(uses(75), uses(75))
    shop.payments.replies = [TimeoutError(), "paid"]
    assert shop.run(agent(slots={"pay": SLOTS["pay"] | {"idempotent": True}})).status == "ok"
    first, again, other = (request.key for request in shop.payments.requests)
    assert first == again != other


@pytest.mark.heavy
def test_a_resume_keeps_a_calls_key_and_another_run_has_its_own():
    script = 'echo "$TROTH_CALL_KEY" >> keys; test -e begun || { touch begun; kill -9 $PPID; }'
    project(payments={"command": ["sh", "-c", script]})
    path = payer(slots={"pay": SLOTS["pay"] | {"idempotent": True}})
    assert spawn("run", path, "--set", "amounts=[5]").status == -9
    assert cli("resume", "last").status == 0
    assert cli("run", path, "--set", "amounts=[5]").status == 0
    first, again, other = Path("keys").read_text().split()
    assert first == again != other


@pytest.mark.heavy
def test_only_a_result_settles_an_idempotent_call_that_was_in_doubt():
    shop, path = Shop(uses(75), uses(75)), agent(slots={"pay": SLOTS["pay"] | {"idempotent": True}})
    shop.payments.replies = [RuntimeError("502"), troth.ToolError("nothing was sent")]

    async def work(client):
        run = await outcome(client.run(path))
        assert codes(run) == codes(await outcome(client.resume(run.id))) == ["E415"]
        assert len({request.key for request in shop.payments.requests}) == 1
        return await client.resume(run.id, retry_unknown=True)

    assert serve(work, seats=shop.seats, journals="runs").status == "ok"
    assert "nothing was sent" in shop.told[0]


def test_a_child_cannot_declare_its_parents_tool_idempotent():
    agent(name="child", slots={"pay": {"tool": True, "idempotent": True}})
    shop = Shop(uses(80))
    shop.payments.replies = [RuntimeError("502")]
    run = shop.run(agent(loop="return rlm('Go.', null, { use: 'child', compositeState: { pay } })"))
    assert codes(run) == ["E415"]
    assert shop.paid == [80]
