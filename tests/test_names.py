"""Which document a name finds, and options that would otherwise be passed over."""

import pytest
from conftest import Recorder, attempt, cli, codes, composite, write

import troth

TASK = {"task_brief": "Go"}


@pytest.mark.parametrize("folder_", ["", "composites/"])
@pytest.mark.parametrize("name", ["guard", "count-ranker"])
def test_your_own_document_wins_over_the_librarys(name, folder_):
    write(f"{folder_}{name}.yaml", {"kind": "composite", "loop": "return 'mine'"})
    assert troth.run(name).result == "mine"
    assert troth.run("pipeline", TASK | {"stages": [name]}).result == "mine"
    assert troth.run(write("program.yaml", {"compose": name})).result == "mine"
    assert troth.run(write("elsewhere/program.yaml", {"compose": name})).result == "mine"
    assert {one["name"]: one["path"] for one in cli("list", "--json").json}[name] == f"{folder_}{name}.yaml"
    assert troth.load(f"std/{name}").path == f"<library>/{name}.md"


def test_a_file_that_is_no_document_takes_no_name():
    write("pipeline.yaml", {"steps": ["build"]})
    assert troth.load("pipeline").path == "<library>/pipeline.md"


def test_a_sidecar_about_the_librarys_document_leaves_yours_alone():
    write("race.yaml", {"kind": "composite", "loop": "return 'mine'"})
    write("r.contract.yaml", {"subject": "std/race", "clauses": [{"match": "first", "check": "true"}]})
    write("troth.yaml", {"contracts": ["r.contract.yaml"]})
    assert troth.run("race").result == "mine"


def test_only_one_expression_is_expected():
    done = cli("run", composite("return 1", slots=()), "--expect", "false, true")
    assert done.status == 2
    assert "only the last" in done.err


def test_library_documents_keep_to_each_other():
    for folder in ("", "composites/"):
        write(f"{folder}pool-admit.yaml", {"kind": "composite", "loop": "throw new Error('mine')"})
    assert troth.run("pool-comparator", {"pool": [], "scanners": ["default"]}, seats=Recorder().seats).status == "ok"


def test_a_program_may_wrap_the_library_document_of_its_own_name():
    assert "std/fan-out" in attempt(write("fan-out.yaml", {"compose": "fan-out"}), TASK).diagnostics[0].help
    write("fan-out.yaml", {"compose": "std/fan-out"})
    assert troth.run("fan-out", TASK, seats=Recorder().seats).result == ["fine"]


@pytest.mark.parametrize(
    "options",
    [
        ["--model", "local", "--model", "local"],
        ["--set", "task_brief=a", "--set", "task_brief=b"],
        ["--limit", "calls=1", "--limit", "calls=9"],
    ],
)
def test_an_option_that_is_given_twice_is_refused(options):
    done = cli("run", composite("return 1", slots=()), *options)
    assert done.status == 2
    assert "twice" in done.err


def test_show_refuses_a_sidecar_about_something_else():
    assert cli("show", "guard", "--contract", write("a.contract.yaml", {"subject": "other"})).status == 2


def test_a_misnamed_test_file_is_not_passed_over():
    write("a.tests.yaml", {"subject": "guard", "cases": [{"name": "one"}]})
    assert "call it a.test.yaml" in cli("test", ".").err


@pytest.mark.parametrize("mention", ["// Array.isArray(items)", "'Array.isArray(items)';"])
def test_a_comment_or_string_never_changes_a_type(mention):
    loop = f"const {{ items }} = __compositeState;\n{mention}\nreturn items;"
    write("a.md", f"### Requires\n\n- items: string[]\n\n### Delegation Loop\n\n```js\n{loop}\n```\n")
    assert codes(attempt("a.md", {"items": "abc"})) == ["E202"]
