"""`cap:`, within a run and across runs, and the store's claims on effects. Each store gets the same tests."""

import asyncio
import shutil
import socket
import sqlite3
from contextlib import closing
from pathlib import Path

import psycopg
import pytest
from conftest import attempt, cli, codes, composite, finish, serve, spawn, start, write
from postgres import postgres
from shop import ASK, PAY, SLOTS, Shop, agent, paid, payer, project, uses

import troth

DAILY = {"text": "At most 500 a day", "cap": "call.input.amount to pay at 500 per day", "otherwise": "refuse"}
EACH = DAILY | {"cap": DAILY["cap"] + " by call.input.to"}
YES = 'boss={"approved": true}'


@pytest.fixture(scope="module")
def server():
    with postgres() as url:
        yield url


class Store:
    def __init__(self, url):
        self.url = url
        self.settings = {"store": {"url_env": "STORE"}} if url else {}

    def configure(self):
        project()
        with open("troth.yaml", "a") as file:
            file.write("store: {url_env: STORE}\n" * bool(self.url))

    def execute(self, query):
        with closing(psycopg.connect(self.url) if self.url else sqlite3.connect(".troth/store.sqlite")) as database:
            database.execute(query)
            database.commit()

    def age(self, hours):
        self.execute(f"UPDATE troth_amounts SET at = at - {hours * 3600 * 10**6}")


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.servers)])
def store(request, monkeypatch):
    made = Store(request.getfixturevalue("server") if request.param == "postgres" else None)
    if made.url:
        monkeypatch.setenv("STORE", made.url)
        made.execute("DROP TABLE IF EXISTS troth_series, troth_amounts, troth_claims")
    made.configure()
    return made


def pays(path, *calls, **options):
    shop = Shop(uses(*calls))
    assert shop.run(path, **options).status == "ok"
    return shop.paid


def test_a_sum_outlasts_its_run(store):
    path = agent(DAILY)
    assert [pays(path, 400) for _ in range(3)] == [[400], [], []]
    assert pays(path, 100, 0.01) == [100]


@pytest.mark.heavy
def test_processes_that_race_do_not_pass_it(store):
    racers = [start("run", payer(DAILY) if n == 0 else "sample.yaml", "--set", "amounts=[400]") for n in range(5)]
    assert [finish(one).status for one in racers] == [0] * 5
    assert paid() == [400]


def test_the_window_rolls(store):
    path = agent(DAILY)
    assert pays(path, 300) == [300]
    store.age(23)
    assert pays(path, 201, 200) == [200]
    store.age(2)
    assert pays(path, 301, 300) == [300]


def test_cents_add_up_exactly(store):
    path = agent(DAILY | {"cap": "call.input.amount to pay at 0.3 per hour"})
    assert [pays(path, 0.1) for _ in range(4)] == [[0.1], [0.1], [0.1], []]


def test_a_key_has_its_own_sum_whatever_its_case_and_outer_spaces(store):
    path = agent(EACH)
    asked = [("pay", {"amount": 400, "to": to}) for to in ("ac-1", " AC-1 ", "ac-2", "")]
    assert [pays(path, one) for one in asked] == [[400], [], [400], []]


def test_rewording_renaming_and_a_new_limit_reset_nothing(store):
    assert pays(agent(DAILY), 400) == [400]
    other = {"text": "Other words", "cap": "call.input.amount  to send at 600 per day", "otherwise": "refuse"}
    loop = "return rlm('Go.', null, { use: agent, tools: [send] })"
    path = composite(loop, {"agent": None, "send": SLOTS["pay"]}, "other", invariants=[other])
    assert pays(path, ("send", {"amount": 201}), ("send", {"amount": 200})) == [200]


@pytest.mark.parametrize("amount", [-1000, 1400, None, "-5", "1e2", "$5", True])
def test_an_amount_that_is_no_number_from_zero_up_is_refused_and_frees_nothing(amount):
    path = agent(DAILY, slots={"pay": SLOTS["pay"] | {"parameters": {"type": "object"}}})
    assert pays(path, amount, 501, 500) == [500]


def test_an_amount_may_be_a_decimal_as_text():
    path = agent(DAILY, slots={"pay": SLOTS["pay"] | {"parameters": {"type": "object"}}})
    assert pays(path, "499.90", "0.11", 0.1) == ["499.90", 0.1]


def test_an_approved_call_counts_and_a_waiting_one_does_not(store):
    path = payer(DAILY | {"otherwise": "ask boss"})
    assert cli("run", path, "--set", "amounts=[600]", "--journal", "first.jsonl").status == 5
    assert cli("run", path, "--set", "amounts=[100]").status == 0
    assert cli("resume", "first.jsonl", "--reply", YES).status == 0
    assert cli("run", path, "--set", "amounts=[1]").status == 5
    assert paid() == [100, 600]


@pytest.mark.parametrize(("fault", "then"), [(troth.ToolError("no such account"), [500]), (RuntimeError("502"), [])])
def test_only_a_tools_own_word_frees_an_amount(store, fault, then):
    path, shop = agent(DAILY), Shop(uses(400))
    shop.payments.replies = [fault]
    shop.run(path)
    assert pays(path, 500) == then


def test_a_call_that_another_rule_refuses_takes_nothing(store):
    path = agent(DAILY, {"text": "Not 400", "allow": "pay if call.input.amount !== 400", "otherwise": "refuse"})
    assert [pays(path, 400), pays(path, 500)] == [[], [500]]


def test_a_resend_takes_nothing_more(store):
    path = payer(DAILY)
    Path("die").touch()
    assert spawn("run", path, "--set", "amounts=[300]").status == -9
    assert cli("resume", "last", "--retry-unknown").status == 0
    assert cli("run", path, "--set", "amounts=[201, 200]").status == 0
    assert paid() == [200, 300, 300]


def test_a_copy_of_a_journal_cannot_repeat_an_effect(store):
    assert cli("run", payer(ASK), "--set", "amounts=[810]", "--journal", "run.jsonl").status == 5
    shutil.copy("run.jsonl", "backup")
    assert cli("resume", "run.jsonl", "--reply", YES).status == 0
    shutil.copy("backup", "run.jsonl")
    again = cli("resume", "run.jsonl", "--reply", YES)
    assert "a copy of this journal" in again.err
    assert again.status == 3
    assert paid() == [810]


def test_per_run_covers_a_slot_that_is_handed_to_a_child_twice():
    agent(DAILY | {"cap": "1 to pay at 1 per run"}, name="child", slots={"pay": {"tool": True, "parameters": PAY}})
    again = "await rlm('Go.', null, { use: 'child', compositeState: { pay } });"
    shop = Shop(uses(1), "done", uses(2))
    assert shop.run(agent(loop=f"{again} {again} return 1")).status == "ok"
    assert shop.paid == [1]
    assert not Path(".troth").exists()


def test_runs_of_one_client_share_it():
    shop, path = Shop(), agent(DAILY)

    async def model(request):
        return "done" if request.results else uses(30)

    serve(lambda client: asyncio.gather(*(client.run(path) for _ in range(40))), seats=shop.seats | {"default": model})
    assert shop.paid == [30] * 16


def test_scripts_dry_runs_and_replays_never_touch_the_store():
    project()
    assert cli("run", path := payer(DAILY), "--set", "amounts=[400]", "--journal", "run.jsonl").status == 0
    write("troth.yaml", {"store": {"url_env": "UNSET"}, "seats": {"payments": {"function": "seats:pay"}}})
    write("replies.yaml", {"agent": [uses(400), "done"], "pay": ["paid"]})
    for more in (["--script", "replies.yaml"], ["--dry-run"]):
        assert cli("run", path, "--set", "amounts=[400]", *more).status == 0
    assert cli("replay", "run.jsonl").status == 0


def test_a_store_that_cannot_be_reached_stops_the_call_and_the_run_can_go_on(monkeypatch):
    Store("unreachable").configure()
    monkeypatch.setenv("STORE", f"postgresql://troth:hunter2@/troth?host={Path.cwd()}")
    done = cli("run", payer(DAILY), "--set", "amounts=[400]")
    assert "E419" in done.err and "STORE" in done.err and "hunter2" not in done.err
    assert paid() == []
    project()
    assert cli("resume", "last").status == 0
    assert paid() == [400]


def test_a_batch_on_temporal_needs_a_shared_store():
    project(), write("rows.csv", "amounts\n5\n")
    with socket.create_server(("127.0.0.1", 0)) as unused:
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        done = cli("batch", payer(DAILY), "rows.csv", "--out", "out.jsonl", "--temporal", address)
    assert done.status == 2
    assert "url_env" in done.err


@pytest.mark.parametrize(
    ("cap", "said"),
    [
        ("call.input.amount to pay at 500 per week", "`week` is not one of"),
        ("call.input.amount to pay at 500", "no `per`"),
        ("call.input.amount to pai at 500 per day", "no slot `pai`"),
        ("call.input.amount to pay at -1 per day", "not a number from 0 up"),
        ("call.input.amount to pay at 1,000 per day", "without separators"),
        ("call.input.amuont to pay at 500 per day", "did you mean `amount`"),
    ],
)
def test_a_slip_is_refused_before_anything_is_sent(cap, said):
    run = attempt(agent(DAILY | {"cap": cap}), seats=Shop().seats)
    assert run.status == "invalid", codes(run)
    assert said in f"{run.diagnostics[0].message} {run.diagnostics[0].help}"


def test_two_lambdas_are_two_tools():
    path, made = agent(DAILY, slots={"pay": {"tool": True, "parameters": PAY}}), []
    banks = {"one": lambda request: made.append("one"), "other": lambda request: made.append("other")}
    for name in ("one", "other", "one"):
        Shop(uses(400)).run(path, {"pay": name}, seats=banks)
    assert made == ["one", "other"]
