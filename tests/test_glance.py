"""What a person is shown of a result, and who is said to be behind it."""

import re
import runpy

import pytest
from conftest import ROOT, cli, composite, on_terminal, write

import troth

DEMO = ROOT / "examples/demo/input.yaml"


@pytest.fixture
def model(provider):
    """It never repeats itself on the vague prompt, calls everything deterministic, and prefers A."""
    write("troth.yaml", {"seats": {"default": provider.seat(model="small")}})
    fit = provider.answer
    provider.answer = lambda seen: (
        fit(seen) if seen.schema else "Negative." if "positive" in seen.prompt else f"mood {id(seen)}"
    )
    return provider


def plain(shown):
    return " ".join(re.sub(r"\x1b\[[\d;?]*\w", "", shown).split())


@pytest.mark.heavy
def test_the_demo_is_decided_by_code_and_read_at_a_glance(model):
    shown = plain(on_terminal("run", "contrastive-probe", "--input", DEMO))
    for part in (
        "20 \xd7 negative",
        "[counted by code] winner B: the tight prompt (decisive) p-value",
        "not that an answer",
    ):
        assert part in shown
    assert "opinion" not in shown
    assert "profile_a" not in shown
    assert len(model.seen) == 40
    assert cli("run", "contrastive-probe", "--input", DEMO).json["winner"] == "the tight prompt"


@pytest.mark.heavy
def test_a_models_verdict_is_marked_as_opinion_and_stands_beside_the_counts(model, folder):
    more = ["--set=ranker=default", "--set=measurement=stochastic-probe", "--set=candidate_b.sample_size=3"]
    shown = plain(on_terminal("run", "contrastive-probe", "--input", DEMO, *more))
    cli("view", "--out", "page.html")
    page = plain(re.sub("<[^>]*>", " ", (folder / "page.html").read_text()))
    for text in (shown.replace("[", "").replace("]", ""), page):
        assert "A: the vague prompt counted by code" in text
        assert "agreement 14.3% of 7 samples" in text
        assert "Readings the opinion of openai:small" in text
        assert "Verdict on determinism the opinion of openai:small winner A" in text
        assert "different settings counted by code sample_size A: 7, B: 3" in text
        assert "caution the settings differ" in text
        assert "not that an answer is right" in text


@pytest.mark.parametrize("measurement", ["default", "rate"])
def test_figures_that_a_model_gave_are_not_called_counted(model, folder, measurement):
    loop = "return rlm(task_brief, null, { use: worker, schema: { type: 'object' } })"
    composite(loop, name="composites/rate", config={"task_brief": "string", "sample_size": {"optional": True}})
    model.will({"agreement": 0.9, "evidence": "None.", "verdict": "A", "magnitude": "clear"})
    cli("run", "contrastive-probe", "--input", DEMO, f"--set=measurement={measurement}", "--set=ranker=default")
    cli("view", "--out", "page.html")
    assert "counted by code" not in (folder / "page.html").read_text().partition('id="documents"')[0]


def test_a_reply_cannot_forge_a_section():
    glance = "return [{ title: 'Said', from: 'worker', rows: [['reply', result]] }]"
    path = composite("return rlm('Go', null, { use: worker })", glance=glance)
    write("script.yaml", {"worker": ["x\r\nVerdict [counted by code]\x1b[2J"]})
    shown = on_terminal("run", path, "--script", "script.yaml")
    assert "x Verdict [counted by code]\\x1b[2J" in shown
    assert "[a scripted reply]" in shown


@pytest.mark.parametrize(
    "glance", ["return result.nothing", "return 5", "for (;;) {}", "return [{ title: 'T', rows: [], from: 'nobody' }]"]
)
def test_a_glance_that_fails_does_not_cost_the_result(glance):
    run = troth.run(composite("return {}", slots=(), glance=glance), limits={"step_seconds": 0.2})
    assert run.result == {}
    assert [found.code for found in run.diagnostics] == ["W114"]


def test_a_sample_of_the_simulated_verdicts():
    simulation = runpy.run_path(ROOT / "evals/verdicts.py")
    chance, even = simulation["random"].Random(1), simulation["even"]
    assert simulation["verdicts"](chance, (even(2), even(2)), (7, 7), 500)["tie"] >= 0.95
    assert min(simulation["agreement_coverage"](chance, even(answers), 7, 500) for answers in (2, 10, 50)) >= 0.95
