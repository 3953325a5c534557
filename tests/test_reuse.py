"""An edit buys only what it changed: in runs, batches and evals."""

import asyncio
import itertools
import json
import random
import sys
import time
from pathlib import Path

import pytest
from conftest import Recorder, attempt, cli, codes, composite, serve, spawn, write
from hypothesis import given
from hypothesis import strategies as st
from loopback import Raw
from shop import ASK, Shop, agent, uses

import troth
from troth.ir.encoding import fingerprint

THREE = """
    const [a, b] = await Promise.all([1, 2].map(() => rlm('Draft.', [{ task_brief }], { use: worker })));
    return rlm('Choose.', [a, b], { use: worker });
"""
CONFIG = {"task_brief": "string"}


@pytest.fixture
def model(provider):
    """No two of its replies are alike. `bought()` counts the requests since it was last asked."""
    write("troth.yaml", {"seats": {"default": provider.seat(retries=0, price={"call": 0.5})}})
    numbers = itertools.count(1)
    provider.answer = lambda seen: f"reply {next(numbers)}"

    def bought():
        count, provider.seen[:] = len(provider.seen), []
        return count

    provider.bought = bought
    write("rows.csv", "task_brief,note\na,1\na,2\nb,3\n")
    composite(THREE, config=CONFIG)
    return provider


def edit(old, new, path="sample.yaml"):
    assert old in Path(path).read_text()
    Path(path).write_text(Path(path).read_text().replace(old, new))


def batch(*more):
    return cli("batch", "sample.yaml", "rows.csv", "--out", "out.jsonl", *more)


def lines():
    return [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]


def results():
    return {line["columns"]["note"]: line["result"] for line in lines()}


def run(*more):
    return cli("run", "sample.yaml", "--set", "task_brief=a", "--json", *more).json


def test_a_comment_buys_nothing_and_equal_rows_keep_their_own_replies(model):
    batch()
    first = results()
    assert model.bought() == 9
    edit("name:", "# A comment\nname:")
    write("rows.csv", "task_brief,note\nb,3\na,2\na,1\n")
    assert "9 replies reused" in batch().err
    assert model.bought() == 0
    assert results() == first
    assert [(line["usage"]["reused"], line["usage"]["cost"]) for line in lines()] == [(3, 0)] * 3


def test_an_edit_buys_what_the_dry_run_said_and_undoing_it_is_free(model):
    batch()
    first, stored = results(), model.bought() and sorted(Path("out.jsonl.state/rows").iterdir())
    edit("Choose.", "Pick.")
    assert batch("--dry-run").out.split("\n")[:3] == ["rows   3 would run", "calls  6 reused, 3 bought", "cost   $1.50"]
    assert model.bought() == 0
    assert results() == first
    assert sorted(Path("out.jsonl.state/rows").iterdir()) == stored
    assert "3 results (row 1, 2, 3)" in batch().err
    assert model.bought() == 3
    edit("Pick.", "Choose.")
    batch()
    assert model.bought() == 0
    assert results() == first
    assert "0 would run, 3 done earlier" in batch("--dry-run").out
    assert len(list(Path("out.jsonl.state/rows").iterdir())) == 6


def test_a_first_dry_run_leaves_nothing_behind(model):
    assert "0 reused, 9 bought" in batch("--dry-run").out
    assert model.bought() == 0
    assert list(Path().glob("out*")) == []


def test_a_slip_in_an_edit_loses_no_reply(model):
    batch()
    first = model.bought() and results()
    edit("return rlm(", "return rlmm(")
    assert batch().status in (2, 3)
    edit("return rlmm(", "if (a) throw 1; return rlm(")
    assert batch().status == 3
    edit("if (a) throw 1;", "/* mended */")
    assert batch().status == 0
    assert model.bought() == 0
    assert results() == first


def test_a_new_clause_is_checked_on_reused_replies(model):
    batch()
    composite(THREE, config=CONFIG, ensures=[{"text": "Short", "check": "result.length < 3"}, "It is kind"])
    model.bought()
    assert "0 held, 0 partial, 3 unchecked, 3 broken" in batch().err
    assert model.bought() == 0
    assert lines()[0]["clauses"] == {"held": 0, "partial": 0, "unchecked": 1, "broken": 1}


def test_a_shared_value_or_a_keyed_cell_buys_only_the_calls_that_read_it(model):
    composite(THREE.replace("'Choose.'", "ask"), config=CONFIG | {"ask": "string"})
    batch("--set", "ask=Choose.", "--key", "note")
    model.bought()
    batch("--set", "ask=Pick.", "--key", "note")
    assert model.bought() == 3
    write("rows.csv", "task_brief,note,ask\na,1,\na,2,Select.\nb,3,\n")
    batch("--set", "ask=Pick.", "--key", "note")
    assert model.bought() == 1


@pytest.mark.parametrize(
    ("seat", "file", "text"),
    [
        ({"function": "tax:rate"}, "tax.py", "def rate(request):\n    return '0.19'\n"),
        ({"command": [sys.executable, "tax.py", "rows.csv"]}, "tax.py", "print('0.19')"),
        ({"command": [sys.executable, "-m", "tax"]}, "tax.py", "print('0.19')"),
        ({"command": ["cat", "rate.txt"]}, "rate.txt", "0.19"),
        ({"function": "office:rate"}, "tables/vat.py", "RATE = '0.19'"),
        ({"command": [sys.executable, "-B", "office.py"]}, "tables/vat.py", "RATE = '0.19'"),
    ],
)
def test_a_function_or_a_command_has_changed_if_its_file_has(model, seat, file, text):
    write("troth.yaml", {"seats": {"default": model.seat(), "tax": seat}})
    write("office.py", "import os, tables as t\nrate = lambda request: t.vat.RATE\nprint(rate(None))")
    write("tables/__init__.py", "from . import (\n    vat,\n)")
    loop = "await rlm(task_brief, null, { use: worker }); return rlm('Rate?', null, { use: taxer })"
    composite(loop, {"worker": None, "taxer": {"default": "tax"}}, config=CONFIG)
    for rate, requests in (("0.19", 3), ("0.215", 0)):
        write(file, text.replace("0.19", rate))
        spawn("batch", "sample.yaml", "rows.csv", "--out", "out.jsonl")
        assert set(results().values()) == {rate}
        assert model.bought() == requests
    assert "3 done earlier" in batch().err


@pytest.mark.parametrize("change", [{"model": "other"}, {"temperature": 0.5}, {"max_tokens": 1}])
def test_another_seat_reuses_nothing(model, change):
    run()
    write("troth.yaml", {"seats": {"default": model.seat(**change)}})
    assert run("--reuse", "last")["usage"]["reused"] == 0


@pytest.mark.parametrize("option", ["system: 'Be brief.'", "messages: [{ role: 'user', content: 'Hello' }]"])
def test_all_that_is_sent_is_part_of_the_request(model, option):
    run()
    edit("[a, b], { use: worker", f"[a, b], {{ {option.replace(chr(39), '`')}, use: worker")
    assert run("--reuse", "last")["usage"]["reused"] == 2


def test_more_samples_buy_only_the_new_ones_and_the_run_replays(model):
    loop = "return Promise.all(Array.from({ length: n }, () => rlm('Go.', null, { use: worker })))"
    path = composite(loop, config={"n": "integer"})
    few = troth.run(path, {"n": 3})
    more = troth.run(path, {"n": 5}, reuse=few, journal="run.jsonl", limits={"calls": 2})
    assert more.result[:3] == few.result
    assert len(set(more.result)) == 5
    assert more.usage.calls == 2
    assert more.usage.reused == 3
    assert more.usage.cost == 1
    assert cli("replay", "run.jsonl", "--json").json["usage"] == more.usage.to_json()
    assert "reused from run " + few.id in Path(cli("view", "run.jsonl").out.strip()).read_text()


def test_a_run_that_was_stopped_goes_on_reusing(model):
    loop = "let all = ''; for (const text of 'abcd') all += await rlm(text, null, { use: worker }); return all"
    composite(loop, config=CONFIG)
    run()
    edit("abcd", "xycd")
    assert run("--reuse", "last", "--limit", "calls=1")["status"] == "failed"
    assert cli("resume", "last", "--limit", "calls=2", "--json").json["usage"]["reused"] == 2


def test_a_repair_is_reused_with_the_reply_that_it_mended(model):
    model.will("not JSON", '{"a": 1}')
    composite("return rlm('Go.', null, { use: worker })", config=CONFIG, schemas={"worker": {"type": "object"}})
    run()
    again = run("--reuse", "last")
    assert again["result"] == {"a": 1}
    assert again["usage"]["reused"] == 2
    assert model.bought() == 2


@given(st.integers(0, 2**32))
def test_replies_that_came_in_any_order_are_all_reused(seed):
    chance, numbers = random.Random(seed), itertools.count()

    async def worker(request):
        for _ in range(chance.randrange(30)):
            await asyncio.sleep(0)
        return str(next(numbers))

    chain = """
        const ask = brief => rlm(brief, null, { use: worker });
        return Promise.all(['a', 'b', 'c'].map(async x => { await ask(x); return ask(x + await ask('same')) }))
    """
    composite(chain, name="composites/chain")
    path = composite("return Promise.all([1, 2].map(() => rlm(null, null, { use: 'chain', compositeState: {} })))")
    first = troth.run(path, seats={"default": worker})
    again = troth.run(path, seats={"default": worker}, reuse=first)
    assert again.result == first.result
    assert again.usage.calls == 0


def test_a_tools_result_and_a_persons_answer_are_not_reused_and_an_effect_refuses_it():
    path = agent(ASK, slots={"look": {"tool": True, "read-only": True, "default": "lookup"}})
    shop = Shop(uses(("look", {})), uses(500))
    waiting = shop.run(path)
    again = shop.run(path, reuse=waiting)
    assert again.status == "waiting"
    assert again.usage.reused == 2
    assert len(shop.lookup.requests) == 2
    shop = Shop(uses(5))
    refused = shop.run(path, reuse=shop.run(path))
    assert codes(refused) == ["E110"]
    assert shop.paid == [5]


def test_two_functions_of_one_file_are_two_seats():
    path = composite("return rlm('Go.', null, { use: worker })")
    seats = {"one": Recorder("1").answer, "two": Recorder("2").answer}
    first = troth.run(path, {"worker": "one"}, seats=seats)
    assert troth.run(path, {"worker": "two"}, seats=seats, reuse=first).result == "2"


def test_a_client_reuses_from_its_journals():
    async def work(client):
        first = await client.run(composite("return rlm('Go.', null, { use: worker })"))
        return await client.run("sample.yaml", reuse=first.id)

    assert serve(work, journals="runs").usage.reused == 1
    assert codes(attempt("sample.yaml", reuse="nothing")) == ["E110"]


def test_the_digest_of_a_request_is_the_one_that_batches_have_stored():
    assert (
        fingerprint([{"b": 1.5, "a": "é\n"}, None])
        == fingerprint([{"a": "é\n", "b": 1.5}, None])
        == "a2956b698faef485afcfbf7f"
    )


def evaluate(*more, **spec):
    spec = {"subject": "sample.yaml", "rows": "rows.csv", "metrics": {"cost": "usage.cost"}} | spec
    return cli("eval", write("a.eval.yaml", spec), *more)


def test_an_eval_reuses_its_last_finish_and_its_metrics_still_see_the_cost(model):
    evaluate()
    model.bought()
    edit("Choose.", "Pick.")
    assert evaluate("--reuse", "--dry-run", "--json").json["dry_run"]["usage"]["calls"] == 3
    report = evaluate("--reuse", "--json").json
    assert model.bought() == 3
    assert report["usage"]["reused"] == 6
    assert report["metrics"]["cost"]["rate"] == 1.5
    evaluate("--reuse", metrics={"other": "true"})
    assert model.bought() == 0
    evaluate()
    assert model.bought() == 9


def test_an_eval_sets_seats_documents_and_settings_side_by_side(model):
    write("troth.yaml", {"seats": {"default": model.seat(), "loud": model.seat(model="loud")}})
    model.answer = lambda seen: seen.prompt.upper() if seen.model == "loud" else seen.prompt
    config = CONFIG | {"end": {"default": "!"}}
    composite("return rlm(task_brief + end, null, { use: worker })", config=config)
    composite("return 'a'", (), "other", config=CONFIG)
    write("rows.csv", "task_brief,label\na,a\nb,b!\n")
    variants = [f"--compare={one}" for one in ("loud", "other.yaml", "end=")]
    spec = {"metrics": {"same": "result === row.label"}}
    done = evaluate(*variants, "--out", "r.json", "--html", "r.html", **spec)
    table = [line.split() for line in done.out.splitlines()]
    assert ["Metric", "sample.yaml", "loud", "other.yaml", "end="] in table
    assert ["same", "50.0%", "0.0%", "(-50.0%)", "50.0%", "(+0.0%)", "50.0%", "(+0.0%)"] in table
    assert [one["metrics"]["same"]["worse"] for one in json.loads(Path("r.json").read_text())["variants"]] == [
        [],
        [1],
        [1],
    ]
    assert all(f"Result on {name}" in Path("r.html").read_text() for name in ("loud", "other.yaml", "end="))


@pytest.mark.parametrize("variant", ["nobody", "missing.yaml", "tsk_brief=a", "task_brief=a"])
def test_a_variant_that_would_compare_nothing_is_refused_before_any_call(model, variant):
    assert evaluate("--compare", variant).status == 2
    assert model.seen == []


def test_a_diff_shows_words_clauses_and_costs(model):
    run("--journal", "old.jsonl")
    composite(THREE.replace("Choose.", "Choose well."), config=CONFIG, ensures=[{"text": "No", "check": "false"}])
    run("--reuse", "old.jsonl")
    shown = cli("diff", "last").out
    assert shown == cli("diff", "old.jsonl", "last").out
    for part in (
        "Choose{+ well+}.",
        "reply [-3-]{+4+}",
        "{+broken+}  sample: No",
        "$1.50",
        "$0.50",
        "2 calls unchanged",
    ):
        assert part in shown
    assert cli("diff", "last", "last").out.endswith("Nothing differs.\n")


def test_a_diff_of_long_texts_is_short_and_inert(model):
    words = [f"word{n}" + "\n" * (n % 12 == 0) for n in range(50_000)]
    for text in (words, [*words[:9], "\x1b[2J", *words[9:40_000], *words[40_001:]]):
        model.will(" ".join(text))
        composite("await rlm('Go.', null, { use: worker })", config=CONFIG)
        run("--journal", f"{len(list(Path().glob('*.jsonl')))}.jsonl")
    shown = cli("diff", "0.jsonl", "1.jsonl").out
    assert len(shown) < 1000
    assert "\\x1b" in shown
    assert "[-word40000 -]" in shown or "[- word40000-]" in shown


@given(
    st.lists(
        st.text() | st.sampled_from(["yes", "1e3", "null", "0x1F", "a: b\n c ", "{$error: x}"]), min_size=1, max_size=3
    )
)
def test_a_case_passes_after_its_prompt_is_reworded(replies):
    loop = "const all = []; for (const _ of Array(n)) all.push(await rlm('Go.', null, { use: worker })); return all"
    path = composite(loop, config={"n": "integer"})
    Path("run.jsonl").unlink(missing_ok=True)
    troth.run(path, {"n": len(replies)}, seats=Recorder(*replies).seats, journal="run.jsonl")
    Path("sample.test.yaml").write_text(cli("case", "run.jsonl").out)
    edit("Go.", "Begin.")
    assert cli("test").status == 0


def test_a_case_keeps_repairs_failures_and_an_order_that_matters(model):
    def answer(seen):
        time.sleep(0.2 * ("slow" in seen.prompt))
        return Raw({}, 400) if "fails" in seen.prompt else '{"a": 1}' if seen.body["messages"][1:] else "not JSON"

    model.answer = answer
    loop = """
        const order = [], ask = brief => rlm(brief, null, { use: worker }).catch(() => 0).then(() => order.push(brief));
        await Promise.all(['slow', 'fails', 'quick'].map(ask));
        return order
    """
    composite(loop, config=CONFIG, schemas={"worker": {"type": "object"}})
    assert run()["result"][-1] == "slow"
    done = cli("case", "last")
    Path("sample.test.yaml").write_text(done.out)
    assert done.err == ""
    assert cli("test").status == 0


def test_a_closure_is_the_same_seat_only_as_the_same_object():
    def rate_of(rate):
        return lambda request: rate

    path, seat = composite("return rlm('Rate?', null, { use: worker })"), rate_of(0.19)
    first = troth.run(path, seats={"default": seat})
    assert troth.run(path, seats={"default": seat}, reuse=first).usage.reused == 1
    assert troth.run(path, seats={"default": rate_of(0.215)}, reuse=first).result == 0.215


def test_a_run_that_slipped_passes_on_the_replies_that_it_never_asked_for(model):
    run()
    edit("const [a", "if (task_brief) throw 1; const [a")
    assert run("--reuse", "last")["status"] == "failed"
    edit("if (task_brief) throw 1;", "")
    assert run("--reuse", "last", "--limit", "calls=1")["usage"]["reused"] == 3
    assert cli("case", "last").err == ""
