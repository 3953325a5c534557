"""`troth eval`: rates, thresholds and baselines."""

import os
from pathlib import Path
from xml.etree import ElementTree

import pytest
import scipy
from conftest import ROOT, cli, composite, write
from hypothesis import given
from hypothesis import strategies as st
from loopback import Raw

from troth.batch.statistics import interval, quantile, sign_test

EVAL = {
    "subject": "sample",
    "rows": "rows.csv",
    "labels": {"expected": "label", "predicted": "result"},
    "metrics": {"short": "result.length <= row.label.length"},
}


@pytest.fixture
def models(provider):
    """`echo` gives a row's text as its label, and fails on `boom`. `cats` always says cat."""
    write(
        "troth.yaml",
        {"seats": {"default": provider.seat(model="echo", retries=0), "cats": provider.seat(model="cats")}},
    )
    provider.answer = lambda seen: (
        "cat" if seen.model == "cats" else Raw({}, 400) if seen.prompt == "boom" else seen.prompt
    )
    composite("return rlm(text, null, { use: worker })", config={"text": "string"})
    write("rows.csv", "text,Label\ncat,Cat\ndog,dog\ncat,dog\nboom,cat\n")
    return provider


@given(st.integers(1, 3000), st.floats(0, 1))
def test_statistics_agree_with_scipy(rows, share):
    hits = round(rows * share)
    test = scipy.stats.binomtest(hits, rows)
    assert interval(hits, rows) == pytest.approx(tuple(test.proportion_ci(method="exact")), abs=1e-9)
    assert sign_test(hits, rows - hits) == pytest.approx(test.pvalue, abs=1e-9)
    squares = [n * n for n in range(rows)]
    assert quantile(squares, share) == pytest.approx(scipy.stats.scoreatpercentile(squares, share * 100))


def test_failed_rows_count_against_the_rate_and_repeats_do_not_narrow_it(models):
    report = cli("eval", write("a.eval.yaml", EVAL | {"repeats": 3}), "--json").json
    assert {name: metric["rate"] for name, metric in report["metrics"].items()} == {
        "ok": 0.75,
        "accuracy": 0.5,
        "short": 0.75,
    }
    assert report["metrics"]["accuracy"]["interval"] == pytest.approx(
        scipy.stats.binomtest(2, 4).proportion_ci(method="exact")
    )
    assert report["confusion"] == {
        "columns": ["cat", "dog", "(no answer)"],
        "labels": {
            "cat": {"counts": [3, 0, 3], "precision": 0.5, "recall": 0.5},
            "dog": {"counts": [3, 3, 0], "precision": 1.0, "recall": 0.5},
        },
    }
    assert len(models.seen) == 12


@pytest.mark.parametrize(("threshold", "status"), [(0.5, 0), (0.51, 1)])
def test_thresholds_gate_and_every_report_is_written(models, threshold, status):
    path = write("a.eval.yaml", EVAL | {"thresholds": {"accuracy": threshold}})
    assert cli("eval", path, "--junit", "j.xml", "--html", "p.html", "--compare", "cats").status == status
    assert ElementTree.parse("j.xml").getroot().get("failures") == str(status)
    assert "<svg" in Path("p.html").read_text()


def test_seats_and_baselines_are_compared_row_by_row(models):
    path = write("a.eval.yaml", EVAL)
    by_seat = cli("eval", path, "--compare", "cats", "--json").json["comparison"]["metrics"]["accuracy"]
    assert by_seat["better"] == [2]
    assert by_seat["worse"] == [4]
    assert by_seat["p"] == 1
    cli("eval", path, "--model", "cats", "--out", "base.json")
    write("rows.csv", "text,Label\nboom,cat\nnew,new\ndog,dog\n")
    against = cli("eval", path, "--baseline", "base.json", "--json").json["comparison"]
    assert against["rows"] == 2
    assert against["unmatched"] == 1
    assert against["metrics"]["accuracy"]["worse"] == [1]


def test_each_eval_takes_new_samples_unless_the_last_was_cut_short(models):
    write("rows.csv", "text,label\na,a\nb,b\n")
    path = write("a.eval.yaml", EVAL)
    assert [cli("eval", path, *more).status for more in (["--limit", "calls=1"], [], [])] == [3, 0, 0]
    assert len(models.seen) == 4


@pytest.mark.parametrize("lane", ["golden", "parity", "exfiltration"])
def test_the_live_lane_refuses_to_run_without_its_seats(lane):
    write("troth.yaml", (ROOT / "examples/comparator/troth.yaml").read_text())
    done = cli("eval", ROOT / f"evals/comparator/live-{lane}.eval.yaml", "--junit", "j.xml")
    assert done.status == 2
    assert done.out == ""
    assert not os.path.exists("j.xml")


def test_a_comparison_that_would_change_nothing_is_refused(models):
    write("troth.yaml", {"seats": {name: models.seat() for name in ("default", "cats", "echo")}})
    done = cli("eval", write("a.eval.yaml", EVAL | {"set": {"worker": "cats"}}), "--compare", "echo")
    assert done.status == 2
    assert models.seen == []
