"""Python's own types in and out, tools from typed functions, and `troth.resume`."""

import asyncio
import enum
import gc
import socket
import subprocess
import sys
import weakref
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal
from functools import partial, wraps
from pathlib import Path
from typing import Annotated
from uuid import UUID

import pytest
from conftest import ROOT, Recorder, attempt, cli, codes, composite, outcome, serve, write
from pydantic import BaseModel, Field, SecretStr, field_validator
from shop import ASK as NEEDS_BOSS
from shop import Shop, agent, uses

import troth

ASK = "return rlm('Go.', null, { use: worker })"
OWN = {"pay": {"tool": True, "default": "payments"}}


class Level(enum.Enum):
    LOW = 1


@dataclass
class Receipt:
    amount: Decimal
    on: date


class Triage(BaseModel):
    team: str
    tags: list[str] = Field(default_factory=list)

    @field_validator("team")
    @classmethod
    def is_known(cls, team):
        assert team == "billing", "there is no such team"
        return team


@dataclass
class Unsendable:
    line: socket.socket


def returning(value):
    return attempt(composite(ASK), seats={"default": lambda request: value})


@pytest.mark.parametrize(
    ("value", "sent"),
    [
        ({"v": date(2026, 1, 2)}, {"v": "2026-01-02"}),
        ([Decimal("0.10000000000000000001"), Decimal("1E+3")], ["0.10000000000000000001", "1000"]),
        ((UUID(int=1), Level.LOW, timedelta(days=1)), ["00000000-0000-0000-0000-000000000001", 1, "P1D"]),
        ({date(2026, 1, 2): {"b", "a"}, 7: None}, {"2026-01-02": ["a", "b"], "7": None}),
        (Receipt(Decimal("1.50"), date(2026, 1, 2)), {"amount": "1.50", "on": "2026-01-02"}),
        ([Triage(team="billing")], [{"team": "billing", "tags": []}]),
    ],
)
def test_a_function_may_return_standard_types(value, sent):
    assert returning(value).result == sent


@pytest.mark.parametrize(
    "value",
    [
        object(),
        b"x",
        iter([1]),
        SecretStr("x"),
        {1: 1, "1": 2},
        Unsendable(print),
        Receipt(SecretStr("x"), 1),
        Receipt({1: 1, "1": 2}, 1),
        Receipt(float("nan"), 1),
    ],
)
def test_what_would_be_lost_is_refused(value):
    assert codes(returning([value])) == ["E401"]


def test_an_input_may_be_a_model_with_aliases_files_and_decimals():
    class Claim(BaseModel):
        task: str = Field(alias="task_brief")
        total: Decimal
        exact: Decimal
        scan: Path
        on: date

    config = {"total": "number", "exact": "string", "scan": "file", "on": "string"}
    path = composite("return [__compositeState.task_brief, total + 1, exact, scan.size, on]", (), config=config)
    claim = Claim(task_brief="Go.", total="1.50", exact="1.50", scan=write("scan.txt", "abc"), on="2026-01-02")
    assert troth.run(path, claim).result == ["Go.", 2.5, "1.50", 3, "2026-01-02"]
    assert codes(attempt(path, claim.model_copy(update={"total": Decimal("0.10000000000000000001")}))) == ["E202"]


def test_a_typed_function_describes_itself_and_gets_its_arguments_by_name():
    got = []

    def pay(bank: str, amount: Annotated[Decimal, Field(gt=0)], request: troth.Request, on: date = date.min) -> Receipt:
        """Pays money back."""
        got.append((bank, amount, on, bool(request.key)))
        return Receipt(amount, on)

    calls = [{"amount": "1.50", "on": "2026-01-02"}, {"amount": "-1"}, {"amount": "1_0"}, {"amount": 1, "bank": "mine"}]
    shop = Shop(uses(*(("pay", one) for one in calls)))
    assert shop.run(agent(slots=OWN), seats={"payments": partial(pay, bank="ours")}).status == "ok"
    offered = shop.model.requests[0].tools[1]
    assert offered["description"] == "Pays money back."
    assert list(offered["parameters"]["properties"]) == ["amount", "on"]
    assert got == [("ours", Decimal("1.50"), date(2026, 1, 2), True)]
    assert shop.told[0] == {"amount": "1.50", "on": "2026-01-02"}
    assert all("do not fit" in told for told in shop.told[1:])


def test_a_request_beside_typed_parameters_takes_none_of_their_arguments():
    def pay(request: troth.Request, amount: int = 1):
        return amount

    (shop := Shop(uses(70))).run(agent(slots=OWN), seats={"payments": pay})
    assert shop.told == [70]


def test_a_rule_adds_decimals_as_numbers():
    def pay(amount: Decimal):
        return amount

    total = "calls.pay.reduce((sum, one) => sum + one.input.amount, 0) + call.input.amount"
    rule = {"text": "At most 100", "allow": f"pay if {total} <= 100", "otherwise": "refuse"}
    shop = Shop(*(uses(amount) for amount in ("0.10", 5000, "40", "0.10000000000000000001")))
    shop.run(agent(rule, slots=OWN), seats={"payments": pay})
    assert shop.told[::2] == ["0.1", "40"]
    assert "refused" in shop.told[1]
    assert "more digits" in shop.told[3]


def test_a_decimal_reply_is_never_rounded():
    exact = "1.123456789012345678"
    model = Recorder(f"[{exact}]", f'["{exact}"]')
    options = {"schemas": {"worker": list[Decimal]}, "returns": list[Decimal]}
    assert troth.run(composite(ASK), seats=model.seats, **options).result == [Decimal(exact)]


def test_a_default_that_the_document_forbids_is_not_filled_in():
    path = composite(ASK, schemas={"worker": {"properties": {"tags": {"minItems": 1}}}})
    assert troth.run(path, seats=Recorder({"team": "billing"}).seats, schemas={"worker": Triage}).result == {
        "team": "billing"
    }


def test_a_function_in_a_project_may_have_annotations_as_text():
    source = """
        from __future__ import annotations
        from datetime import date
        from typing import TYPE_CHECKING

        if TYPE_CHECKING:
            from troth import Request

        async def weekday(day: date, /, *, schema: int = 0) -> int:
            return day.isoweekday() + schema

        def shout(call: Request) -> str:
            return call.brief.upper()
    """
    write("seats.py", source)
    write("troth.yaml", {"seats": {"a": {"function": "seats:weekday"}, "b": {"function": "seats:shout"}}})
    loop = "return [await rlm(null, null, { use: 'a', compositeState: { day: '2026-01-02' } }), await rlm('x', null, { use: 'b' })]"
    assert cli("run", composite(loop, ())).json == [5, "X"]


def test_which_functions_take_the_whole_request():
    def by_dict(call: dict[str, object]):
        return call["brief"]

    def by_mapping(call: Mapping):
        return call["brief"]

    def by_name(brief: str):
        return brief

    def maybe(call: troth.Request | None):
        return call.brief

    def with_more(request, more):
        return request.brief

    injected = wraps(with_more)(lambda request: with_more(request, 1))
    for function in (
        by_dict,
        by_mapping,
        by_name,
        maybe,
        injected,
        partial(with_more, more=1),
        lambda call, more=1: call.brief,
        lambda *all: all[0].brief,
    ):
        assert troth.run(composite(ASK), seats={"default": function}).result == "Go."


def test_a_type_that_cannot_be_sent_is_refused_before_any_call():
    def takes(line: socket.socket): ...

    def gives(request) -> list[Unsendable]: ...

    def streams(amount: int) -> bytes: ...

    for options, words in [
        ({"seats": {"payments": takes}}, "parameter `line`"),
        ({"seats": {"payments": gives}}, "Unsendable"),
        ({"seats": {"payments": streams}}, "`bytes`"),
        ({"returns": Unsendable}, "`returns`"),
        ({"schemas": {"agent": Unsendable}}, "`agent`"),
        ({"schemas": {"agnet": Triage}}, "no slot"),
    ]:
        run = (shop := Shop()).run(agent(), **options)
        assert run.status == "invalid"
        assert words in run.diagnostics[0].message
        assert shop.model.requests == []


def test_a_slot_s_type_is_asked_for_repaired_completed_and_replayed(provider):
    provider.will({"team": "sales"}, {"team": "billing"})
    path = composite(
        "const { team, tags } = await rlm('Go.', null, { use: worker }); return { team, tags: [...tags, 'x'] }"
    )
    seats = {"default": provider.seat()}
    run = troth.run(path, seats=seats, schemas={"worker": Triage}, returns=Triage, journal="run.jsonl")
    assert run.result == Triage(team="billing", tags=["x"])
    assert run.to_json()["result"] == {"team": "billing", "tags": ["x"]}
    assert provider.seen[0].schema["required"] == ["team"]
    assert "there is no such team" in provider.seen[1].body["messages"][-1]["content"]
    assert cli("replay", "run.jsonl").status == 0


def test_a_slot_s_type_takes_nothing_from_the_document_s_schema():
    path = composite(ASK, {"worker": {"ensures": ["team", "reason"]}})
    run = attempt(path, seats=Recorder({"team": "billing"}).seats, schemas={"worker": Triage})
    assert "missing `reason`" in run.diagnostics[0].message


def test_a_result_that_does_not_fit_is_kept_and_can_be_read_again():
    model = Recorder(["2026-01-02"])
    run = attempt(composite(ASK), seats=model.seats, returns=Triage)
    assert codes(run) == ["E420"]
    assert run.failure == ["2026-01-02"]
    assert troth.resume(run, returns=list[date]).result == [date(2026, 1, 2)]
    assert len(model.requests) == 1


@pytest.mark.parametrize("journal", [None, "run.jsonl"])
def test_a_failed_run_is_finished_with_its_types_and_buys_nothing_twice(journal):
    model = Recorder({"team": "billing"}, ConnectionError(), {"team": "sales"}, {"team": "billing"})
    path = composite(f"await rlm('First.', null, {{ use: worker }}); {ASK}")
    run = attempt(path, seats=model.seats, schemas={"worker": Triage}, returns=Triage, journal=journal)
    assert troth.resume(run).result == Triage(team="billing") == troth.resume(run).result
    assert [request.brief for request in model.requests] == ["First.", "Go.", "Go.", "Go."]


def test_a_resume_may_raise_a_limit_and_a_client_s_run_can_be_resumed():
    path = composite(f"await rlm('First.', null, {{ use: worker }}); {ASK}")
    run = serve(lambda client: outcome(client.run(path)), limits={"calls": 1})
    assert codes(run) == ["E406"]
    assert troth.resume(run, limits={"calls": 2}).usage.calls == 2


def test_two_resumes_at_once_pay_once():
    run = (shop := Shop(uses(500))).run(agent(NEEDS_BOSS))

    async def both():
        return await asyncio.gather(*(outcome(troth.aresume(run, replies={"boss": {"approved": True}})) for _ in "ab"))

    assert sorted(one.status for one in asyncio.run(both())) == ["invalid", "ok"]
    assert shop.paid == [500]


def test_a_run_that_never_began_cannot_be_resumed():
    with pytest.raises(troth.TrothError, match="never began"):
        troth.resume(attempt("no-such-composite"))


def test_nothing_outlives_a_run_that_is_let_go():
    model = Recorder()
    gone = weakref.ref(model)
    troth.run(composite(ASK), seats=model.seats)
    del model
    gc.collect()
    assert gone() is None


def test_pydantic_is_not_imported_for_those_who_use_none_of_it():
    code = f"""
import sys, troth
def model(request: troth.Request) -> dict[str, int]: return {{"a": 1}}
troth.run({composite(ASK)!r}, {{"task_brief": "Go."}}, seats={{"default": model}})
sys.exit("pydantic" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.heavy
@pytest.mark.parametrize(
    "checker", [["mypy", "--strict", "--follow-imports=silent"], ["pyright", "--pythonpath", sys.executable]]
)
def test_type_checkers_infer_the_result(checker, monkeypatch):
    source = """
        from datetime import date
        from typing import Any, assert_type

        import troth

        assert_type(troth.run("x", returns=date).result, date)
        assert_type(troth.run("x").result, Any)
        assert_type(troth.resume(troth.run("x", returns=list[date])).result, list[date])

        async def main(client: troth.Client, error: troth.TrothError, plain: troth.Run) -> None:
            assert_type((await troth.arun("x", returns=date)).result, date)
            assert_type((await client.start("x", returns=date)).result, date)
            assert_type((await client.run("x", returns=date)).result, date)
            assert_type(troth.resume(error.run, returns=date).result, date)
            assert_type(plain.result, Any)
    """
    monkeypatch.setenv("MYPYPATH", str(ROOT / "interpreter"))
    monkeypatch.setenv("PYRIGHT_PYTHON_IGNORE_WARNINGS", "1")  # Or it would look for a newer release.
    write("pyrightconfig.json", f'{{"extraPaths": ["{ROOT}/interpreter"]}}')
    command = [sys.executable, "-m", *checker, write("typed.py", source)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("by_client", [False, True])
def test_a_resume_from_a_file_takes_the_types_again(by_client):
    model, types = Recorder(RuntimeError("down"), {"team": "billing"}), {"worker": Triage}
    run = attempt(composite(ASK), seats=model.seats, schemas=types, journal="run.jsonl")
    Path("run.jsonl").rename(path := f"{run.id}.jsonl")
    if by_client:
        again = serve(lambda client: client.resume(run.id, schemas=types), seats=model.seats, journals=".")
    else:
        again = troth.resume(path, seats=model.seats, schemas=types)
    assert again.result == troth.run(composite(ASK), seats=model.seats, schemas=types).result != {"team": "billing"}
