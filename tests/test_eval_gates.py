"""What an eval measures, and when it lets a build through."""

import json
import random
import re
from pathlib import Path

import pytest
import scipy
from conftest import cli, composite, write
from hypothesis import assume, given
from hypothesis import strategies as st
from loopback import Raw, chat
from markdown_it import MarkdownIt
from test_ci_formats import junit_cases

from troth.batch.statistics import mean, pooled
from troth.ir.outcomes import Usage
from troth.reports.text import duration, money

LABELS = {"labels": {"expected": "label", "predicted": "result"}}


@pytest.fixture
def models(provider):
    """Each row's label is its text. A model named N says `wrong` of the first N rows; `down` fails on the first."""

    def answer(seen):
        if seen.model == "judge":
            return {"reason": "It says so.", "verdict": "broken" if "wrong" in seen.prompt else "held"}
        if seen.model == "down":
            return Raw({}, 400) if seen.prompt == "0" else seen.prompt
        return "wrong" if int(seen.prompt) < int(seen.model) else seen.prompt

    seats = {"default": "0", "two": "2", "nine": "9", "down": "down", "clause-judge": "judge"}
    write(
        "troth.yaml",
        {"seats": {name: provider.seat(model=model, retries=0, price={"call": 1}) for name, model in seats.items()}},
    )
    composite("return rlm(text, null, { use: worker })", config={"text": "string"})
    write("rows.csv", "text,label\n" + "".join(f"{n},{n}\n" for n in range(10)))
    provider.answer = answer
    return provider


def evaluate(*options, **spec):
    return cli("eval", write("a.eval.yaml", {"subject": "sample", "rows": "rows.csv"} | spec), *options)


@pytest.mark.parametrize(
    ("model", "allowed", "why"),
    [("two", 0.2, None), ("two", 0.19, "fell by 20 points.*chance could"), ("nine", 0.02, "chance is unlikely")],
)
def test_a_fall_from_the_baseline_fails_the_build(models, model, allowed, why):
    spec = LABELS | {"regression": {"accuracy": allowed}}
    assert "was not checked" in evaluate("--out", "base.json", **spec).out
    done = evaluate("--model", model, "--baseline", "base.json", "--json", "--junit", "j.xml", **spec)
    assert done.status == bool(why)
    assert done.json["passed"] == (not why)
    assert re.search(why, junit_cases("j.xml")["accuracy"]) if why else done.json["failures"] == {}


def test_where_lower_is_better_a_rise_is_the_regression(models):
    spec = {"metrics": {"size": "result.length"}, "thresholds": {"size": {"max": 9}}, "regression": {"size": 0.5}}
    evaluate("--model", "two", "--out", "base.json", **spec)
    done = [evaluate("--model", model, "--baseline", "base.json", **spec) for model in ("default", "nine")]
    assert [one.status for one in done] == [0, 1]
    assert "rose by 2.8" in done[1].out


@pytest.mark.parametrize("fault", ["was stopped", "has no metric `accuracy`", "shares no row"])
def test_a_baseline_that_could_gate_nothing_is_refused_unpaid(models, fault):
    evaluate(
        "--out", "base.json", *["--limit", "calls=3"] * ("stopped" in fault), **({} if "metric" in fault else LABELS)
    )
    if "row" in fault:
        write("rows.csv", "text,label\n50,50\n")
    models.seen.clear()
    done = evaluate("--baseline", "base.json", regression={"accuracy": 0.1}, **LABELS)
    assert done.status == 2
    assert fault in done.err
    assert models.seen == []


def test_each_kind_of_metric_has_its_own_estimate(models):
    metrics = {"size": "result.length", "digits": "[digits(result), result.length]", "cost": "usage.cost"}
    definitions = "const digits = text => text.replace(/\\D/g, '').length;"
    report = evaluate(
        "--model", "two", "--json", metrics=metrics | {"fine": {"judge": "It is a number"}}, definitions=definitions
    ).json
    found = {name: (one["kind"], one["rate"], one["judged"]) for name, one in report["metrics"].items() if name != "ok"}
    assert found == {
        "size": ("mean", 1.8, False),
        "digits": ("pooled", 8 / 18, False),
        "cost": ("mean", 1, False),
        "fine": ("rate", 0.8, True),
    }
    assert report["usage"]["cost"] == 20
    journals = list(Path(".troth/evals").glob("*/rows/*.jsonl"))
    assert [cli("replay", one).status for one in journals] == [0] * 10


@given(st.lists(st.integers(-1000, 1000), min_size=2, max_size=300))
def test_the_interval_of_a_mean_agrees_with_scipy(scores):
    assume(len(set(scores)) > 1)
    assert mean(scores)["interval"] == pytest.approx(scipy.stats.ttest_1samp(scores, 0).confidence_interval(), abs=1e-5)


@pytest.mark.parametrize("alike", [0.2, 50])
def test_a_pooled_interval_covers_the_truth_however_alike_a_rows_items_are(alike):
    chance = random.Random(1)

    def row():
        share, total = chance.betavariate(4 * alike, alike), chance.randint(1, 20)
        return sum(chance.random() < share for _ in range(total)), total

    intervals = [pooled([row() for _ in range(30)])["interval"] for _ in range(400)]
    assert sum(low <= 0.8 <= high for low, high in intervals) >= 0.93 * 400


@pytest.mark.parametrize(("more", "status"), [({}, 1), ({"ok": 0.9}, 0), ({"ok": 0.95}, 1)])
@pytest.mark.parametrize("metric", ["result.length", "[0, 1]", "result === 'wrong'"])
def test_runs_that_failed_cannot_flatter_a_metric(models, metric, more, status):
    assert evaluate("--model", "down", metrics={"m": metric}, thresholds={"m": {"max": 1}} | more).status == status


@pytest.mark.parametrize(
    ("metric", "meant"),
    [
        ("reslt === row.label", "result"),
        ("result === row.lable", "label"),
        ("input.txet.length", "text"),
        ("usage.cots", "cost"),
        ("calls.wroker.length", "worker"),
        ("result.lenght > 0", "length"),
        ("result.inclueds('a')", "includes"),
        ("calls.worker[0].replay", "reply"),
        ("state.txet", "text"),
        ("Result === row.label", "result"),
        ("JSON.stringfy(result)", "stringify"),
    ],
)
def test_a_misspelt_name_is_refused_unpaid(models, metric, meant):
    done = evaluate(metrics={"m": metric})
    assert done.status == 2
    assert f"did you mean `{meant}`" in done.err
    assert "a.eval.yaml:4" in done.err
    assert models.seen == []


@pytest.mark.parametrize(
    "metric",
    [
        "[...result].map((letter, at) => ({ letter, at })).every(one => one.at >= 0)",
        "Math.abs(Number(result) - row.label) < 1",
        "/(?<digit>\\d)/.exec(result).groups.digit === row['label']",
        "!('note' in row) || row.note === 'x'",
        "new Set(result).size === calls.worker[0].reply.length",
        'JSON.parse(`{"any": true}`).any',
    ],
)
def test_a_right_name_is_not(models, metric):
    assert evaluate(metrics={"m": metric}, thresholds={"m": 1}).status == 0


def test_an_eval_that_was_stopped_has_no_verdict_in_any_form(models):
    files = ["--out", "r.json", "--junit", "j.xml", "--markdown", "s.md", "--html", "p.html"]
    done = evaluate("--limit", "calls=4", *files, thresholds={"accuracy": 0.9}, **LABELS)
    report = json.loads(Path("r.json").read_text())
    assert done.status == 3
    assert report["passed"] is False
    assert report["metrics"]["accuracy"]["met"] is None
    assert junit_cases("j.xml")["accuracy"] == "skipped"
    for text in done.out, Path("s.md").read_text(), Path("p.html").read_text():
        assert "no verdict" in text.lower()
        assert re.search(r"(?i)\b(missed|met)\b", text) is None


def test_the_summary_keeps_text_as_text_and_counts_both_sides(models):
    name = "<img src=x> | [link](x) `@all`\n# big"
    evaluate("--compare", "two", "--markdown", "s.md", metrics={name: "false"}, thresholds={name: 1})
    page = MarkdownIt().enable("table").render(Path("s.md").read_text())
    assert set(re.findall(r"<(\w+)", page)) <= {
        *["h3", "p", "code", "ul", "li", "strong", "table", "thead", "tbody", "tr", "th", "td"]
    }
    assert "MISSED</td>" in page
    assert "$20.00, for both sides" in page


@given(st.floats(0, 1e5) | st.sampled_from([0.9996, 59.96, 119.6, 3599.7]), st.floats(0, 1e4) | st.floats(0, 1e-5))
def test_times_and_prices_read_as_people_write_them(seconds, cost):
    assert not re.search(r"\b(60(\.0)? (s|min)|1000 ms)", duration(seconds))
    assert re.fullmatch(r"(under )?\$[\d,]+\.\d{2,6}", money(Usage(cost=cost)))


@pytest.mark.parametrize("metric", ["result['absent'].length > 0", "usage.cost < 1", "null"])
def test_a_metric_that_measured_nothing_gates_nothing(models, metric):
    write("troth.yaml", {"seats": {"default": models.seat(model="0")}})
    spec = {"metrics": {"m": metric}, "regression": {"m": 0.1}}
    first, second = evaluate("--out", "base.json", **spec), evaluate("--baseline", "base.json", **spec)
    assert first.status == 1
    assert "no run gave it a value" in first.out
    assert second.status == 2
    assert len(models.seen) == 10


def test_a_failing_eval_does_not_become_its_own_baseline(models):
    spec = {"metrics": {"size": "result.length"}, "regression": {"size": {"rise": 0.5}}}
    evaluate("--out", "base.json", **spec)
    done = [evaluate("--model", "two", "--baseline", "base.json", "--out", "base.json", **spec) for _ in range(2)]
    assert [one.status for one in done] == [1, 1]
    assert "a rise of 0.5 MISSED" in done[1].out


@pytest.mark.parametrize(
    ("options", "spec"),
    [
        (["--baseline", ""], {}),
        (["--out", "rows.csv"], {}),
        ([], {"metrics": {"m": "result === 'a'"}, "thresholds": {"m": 90}}),
    ],
)
def test_a_slip_in_the_gate_is_refused_unpaid(models, options, spec):
    assert evaluate(*options, **spec).status == 2
    assert models.seen == []


def test_the_page_ranks_rows_by_the_gates_and_shows_what_was_sent_and_who_replied(models):
    composite("return rlm(text, null, { use: worker, system: 'Be brief.' })", config={"text": "string"})
    models.answer = lambda seen: (
        Raw(chat("7", "another")) if seen.prompt.endswith("7") else seen.prompt[-1] if seen.prompt[-1] != "3" else "x"
    )
    evaluate("--html", "p.html", metrics={"ungated": "false"}, thresholds={"accuracy": 0.5}, **LABELS)
    page = Path("p.html").read_text()
    assert re.findall(r'id="row-(\d+)" data-tags="(.*?)"', page)[:3] == [
        ("4", "failed"),
        ("8", "other-model passed"),
        ("1", "passed"),
    ]
    assert "system: Be brief." in page and "openai:0 replied as another" in page


def test_bare_diagnostics_keep_replies_out_of_the_labels(models):
    write("troth.yaml", {"seats": {"default": models.seat(model="2")}, "privacy": {"diagnostics": "bare"}})
    done = evaluate("--html", "p.html", **LABELS)
    assert done.status == 0
    assert "wrong" not in done.out
    assert ">wrong<" not in Path("p.html").read_text()
