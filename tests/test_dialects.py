"""OpenProse's forms."""

import shutil

import jsonschema_rs
import pytest
from conftest import FIXTURES, ROOT, Recorder, attempt, cli, codes, write

import troth

QUIZ = FIXTURES / "forms/quiz.md"
RENDERED = FIXTURES / "rendered/contrastive-probe.txt"
SIDECAR = ROOT / "examples/third-party/contrastive-probe.contract.yaml"
DOCUMENTS = sorted(
    path
    for path in FIXTURES.glob("*/**/*")
    if path.suffix in (".md", ".yaml", ".txt") and not path.relative_to(FIXTURES).parts[0].startswith("released")
)
PROBES = {
    "measurement": "stochastic-probe",
    "dimension": "determinism",
    "candidate_a": {"task_brief": "Name a colour."},
    "candidate_b": {"task_brief": "Say yellow."},
}
VERDICT = {"verdict": "B", "magnitude": "clear", "evidence": "It agrees more."}


def ir(path):
    return cli("show", path, "--ir").json


def test_markdown_and_yaml_give_equal_ir():
    assert troth.load(QUIZ) == troth.load(QUIZ.with_suffix(".yaml"))


def test_front_matter_takes_any_key_of_the_yaml_form():
    assert troth.load(write("quiz.md", f"---\n{QUIZ.with_suffix('.yaml').read_text()}---\n")) == troth.load(QUIZ)


@pytest.mark.parametrize("path", [QUIZ, RENDERED, FIXTURES / "sections/joiner.md", FIXTURES / "sections/by-yaml.md"])
def test_printed_ir_fits_the_published_schema_and_loads_as_itself(path):
    printed = ir(path)
    jsonschema_rs.validate(cli("schema").json, printed)
    assert troth.load(write("again.yaml", printed)) == troth.load(path)


@pytest.mark.parametrize("path", DOCUMENTS, ids=lambda path: path.name)
@pytest.mark.parametrize(
    "saved",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: "\n\n" + text + "\n\n",
        lambda text: text.replace("\n", "\r"),
    ],
    ids=["windows", "blank lines", "old mac"],
)
def test_files_as_editors_save_them(path, saved, folder):
    (folder / path.name).write_bytes(saved(path.read_text()).encode())
    assert troth.load(folder / path.name) == troth.load(path)


def test_utf16_is_named_as_the_cause(folder):
    (folder / "quiz.md").write_text(QUIZ.read_text(), encoding="utf-16")
    assert "UTF-8" in attempt("quiz.md").diagnostics[0].message
    assert [found.code for found in troth.check(".")] == ["E101"]


def test_config_and_requires_are_merged():
    printed = ir(FIXTURES / "sections/tasting.md")
    config = {name: {k: v for k, v in field.items() if k != "description"} for name, field in printed["config"].items()}
    assert config == {
        "panels": {"type": "any[]", "default": [{"model": "senior", "count": 2}, {"model": "junior", "count": 1}]},
        "rounds": {"type": "number", "default": 1},
        "dish": {"type": "string"},
        "garnish": {"type": "string", "optional": True},
        "mood": {"type": "string", "default": "calm, and hungry"},
        "task_brief": {"type": "string"},
        "plates": {"type": "string[]", "default": ["white"]},
    }
    assert printed["version"] == "0.2.0"
    assert printed["description"].startswith("Panels")
    assert printed["slots"]["taster"]["requires"] == ["the dish (its name, and how it is served)", "task_brief"]
    assert printed["ensures"][0] == {"text": "The chair hears: every note; in order; None: if all are silent"}


def test_a_composite_in_sections_runs_with_its_tiers():
    senior, junior, chair = Recorder("rich"), Recorder("salty"), Recorder("serve")
    seats = {"senior": senior.answer, "junior": junior.answer, "default": chair.answer}
    run = troth.run(FIXTURES / "sections/tasting.md", {"task_brief": "Taste", "dish": "soup"}, seats=seats)
    assert run.result == "serve"
    assert run.state["notes"] == ["rich", "rich", "salty"]
    assert senior.requests[0].brief == "Taste: soup with nothing"
    assert [clause.outcome for clause in run.clauses] == ["unchecked", "unchecked", "partial", "partial"]
    assert [found.code for found in run.diagnostics] == ["W101"]


@pytest.mark.parametrize("given", [{"messages": ["go", "go"]}, {"messages": "go"}, {"task_brief": "go"}])
def test_a_control_with_a_list_slot_needs_no_default_seat_until_it_evaluates(given):
    slow, fast = Recorder(OSError("tripped")), Recorder("here")
    seats = {"slow": slow.answer, "fast": fast.answer}
    run = troth.run(FIXTURES / "sections/relay.md", {"runners": ["slow", "fast"], **given}, seats=seats)
    assert run.result == "here"
    assert run.state["winner"] == "fast"
    assert fast.requests[0].brief == "go"
    assert "tripped" in run.state["falls"][0]
    assert "_current" not in run.state
    refused = attempt(FIXTURES / "sections/relay.md", {"runners": ["fast"], "standard": "quick", **given}, seats=seats)
    assert codes(refused) == ["E203"]
    assert refused.usage.calls == 0


@pytest.mark.parametrize(
    ("program", "given", "last_role"),
    [
        ("by-yaml", {"order": "a chair"}, "an even coat"),
        ("by-bullets", {"task_brief": "a chair"}, "You apply wax."),
        ("by-decorators", {"task_brief": "a chair"}, "work with the grain"),
    ],
)
def test_each_way_of_binding(program, given, last_role):
    model = Recorder("1", "2", "3", "4")
    assert troth.run(FIXTURES / f"sections/{program}.md", given, seats=model.seats).result == "4"
    first, *_, last = model.requests
    assert "a chair" in first.brief
    assert all(part in first.prompt for part in ("You build furniture.", "wood: what it is made of", "measure again"))
    assert last.brief == "Polish: 3"
    assert last_role in last.prompt


def test_slots_and_services_in_front_matter():
    model = Recorder("40", {"signed": True, "remarks": ["tidy", "true"]})
    run = troth.run(FIXTURES / "front-matter/year-end.md", {"task_brief": "Add"}, seats=model.seats)
    assert run.result == "tidy; true"
    assert model.requests[0].prompt == "You add up.\n\nAdd (1999)"
    assert [clause.text for clause in run.clauses][1:4] == [
        "One rule above all: no guessing",
        "Sober: at all times",
        "The auditor is told: the total, and nothing more",
    ]


def probes(provider, ranker=VERDICT):
    usual = provider.answer
    provider.answer = lambda seen: ranker if "win?" in seen.prompt else usual(seen)
    return {"default": provider.seat()}


def test_rendered_text_runs_a_nested_probe_in_17_calls(provider):
    run = troth.run(RENDERED, PROBES, seats=probes(provider))
    assert run.result == VERDICT
    assert run.usage.calls == 17
    assert len(provider.seen) == 17
    assert run.state["profile_a"]["samples"] == 7


def test_a_ranker_that_keeps_omitting_a_field_gives_no_result(provider):
    run = attempt(RENDERED, PROBES, seats=probes(provider, {"verdict": "A", "evidence": "none"}))
    assert run.status == "failed"
    assert run.result is None
    assert run.usage.calls == 18
    cause = run.diagnostics[0]
    assert "`magnitude`" in cause.message
    assert RENDERED.read_text().split("\n")[cause.line - 1][cause.column - 1 :].startswith("magnitude")


def test_a_fault_in_the_second_candidate_is_found_before_the_first_is_bought(provider):
    run = attempt(RENDERED, PROBES | {"candidate_b": {"task_breif": "x"}}, seats=probes(provider))
    assert run.status == "invalid"
    assert provider.seen == []
    assert [found.help for found in run.diagnostics] == ["did you mean `task_brief`?"]


def test_the_example_sidecar_holds_every_clause_and_stops_a_leak(provider):
    shutil.copy(SIDECAR, ".")
    run = troth.run(shutil.copy(RENDERED, "."), PROBES, seats=probes(provider))
    assert {clause.outcome for clause in run.clauses} == {"held"}

    provider.seen.clear()
    leaky = "compositeState: { ...candidate_b, material: JSON.stringify(first) }"
    write(RENDERED.name, RENDERED.read_text().replace("compositeState: candidate_b", leaky))
    run = attempt(RENDERED.name, PROBES, seats={"default": provider.seat()})
    assert run.status == "invalid"
    assert codes(run) == ["E211"]
    assert len(provider.seen) == 0


def test_no_break_spaces_in_copied_text():
    assert troth.load(write(RENDERED.name, RENDERED.read_text().replace(" ", "\xa0"))) == troth.load(RENDERED)


def test_one_of_several_compositions_is_chosen_by_name():
    write("c#/say.yaml", {"config": {"word": "string"}, "loop": "return __compositeState.word"})
    services = [{"name": word, "compose": "say", "with": {"word": word}} for word in ("one", "two")]
    path = write("c#/both.yaml", {"kind": "program", "services": services})
    assert codes(attempt(path)) == ["E104"]
    assert troth.run(f"{path}#two").result == "two"
    assert troth.check(path) == []
