"""`troth draft`: the gate, accepting, and the drafting run."""

import json
from pathlib import Path

import pytest
import yaml
from conftest import cli, composite, write
from hypothesis import given
from hypothesis import strategies as st
from loopback import Raw

import troth
from troth.documents.yaml_reader import read_yaml
from troth.documents.yaml_writer import as_yaml, with_items
from troth.ir.source import Source

LOOP = """
const answer = await rlm(question, null, { use: student });
const mark = await rlm("Mark it.", [{ answer, key }], { use: examiner });
return mark.passed;
"""
OWN, SECRET = "The examiner marks the student's own answer", "The student never sees the key"
EXAMPLES = [
    {"input": {"question": f"Which is {symbol}?", "key": key}, "replies": {"student": [answer], "examiner": [mark]}}
    for symbol, key, answer, mark in [
        ("Ne", "neon", "Surely Neon", {"passed": True, "why": "right"}),
        ("Fe", "iron", "Surely Fermium", {"passed": False, "why": "wrong"}),
        ("Sn", "tin", "Surely Tin", {"passed": True, "why": "good"}),
    ]
]
DROPPED, SWAPPED = (
    {"find": "{ answer, key }", "replace": "{ key }"},
    {"find": "{ answer,", "replace": "{ answer: question,"},
)
TOLD = {"find": "rlm(question,", "replace": "rlm(question + key,"}
RULE = "receives(calls.examiner, calls.student[0].reply)"
GOOD = {"match": "own answer", "check": RULE, "violations": [DROPPED, SWAPPED]}
HIDDEN = {"match": "sees the key", "hide": "key from student", "violations": [TOLD]}


def exam(loop=LOOP, **parts):
    slots = {"student": None, "examiner": {"ensures": ["passed (boolean)", "why"]}}
    parts = {"invariants": [SECRET], "ensures": [OWN], "config": {"question": "string", "key": "string"}} | parts
    return composite(loop, slots, "exam", **parts)


def draft(*clauses, examples=EXAMPLES):
    return write("exam.draft.yaml", json.dumps({"subject": "exam", "examples": examples, "clauses": clauses}))


def rulings(*clauses, doc=None, **options):
    return cli("draft", doc or exam(), "--verify", draft(*clauses, **options), "--json").json


def accept(*clauses, doc=None, **options):
    return cli("draft", doc or exam(), "--accept", draft(*clauses, **options))


@pytest.mark.parametrize(
    ("change", "verdict", "why"),
    [
        ({}, "kept", "catches 2 of 2"),
        ({"note": "Only the first."}, "partial", "catches 2 of 2"),
        ({"violations": [DROPPED, TOLD]}, "partial", "catches 1 of 2"),
        ({"violations": [DROPPED, {"find": "absent", "replace": ""}]}, "partial", "catches 1 of 2"),
        ({"check": f"{RULE} && calls.examiner[0].brief.includes('Mark')"}, "partial", "catches 2 of 2"),
        ({"check": f"{RULE} && !['key'].some(word => input.question.includes(word))"}, "partial", "catches 2 of 2"),
        ({"check": f"{RULE} && Object.keys(input).includes('key')"}, "kept", "catches 2 of 2"),
        ({"violations": [DROPPED, DROPPED]}, "kept", "catches 1 of 1"),
        ({"check": True}, "rejected", "reads nothing"),
        ({"check": [RULE, "1 < 2"]}, "rejected", "reads nothing"),
        ({"check": "calls.student.length >= 0"}, "rejected", "catches no violation"),
        ({"check": "receives(calls.examiner, 'Surely')"}, "rejected", "words replaced"),
        (
            {"check": "calls.examiner[0].records[0].answer.length > 0", "violations": [DROPPED]},
            "rejected",
            "catches no",
        ),
        ({"check": "calls.examinr.length > 0"}, "rejected", "no slot `examinr`"),
        ({"check": "calls.("}, "rejected", "syntax error"),
        ({"check": "calls.student.every(() => { for (;;); })"}, "rejected", "on example 1"),
        ({"judge": "result"}, "rejected", "for a person to write"),
        ({"violations": []}, "rejected", "no violation to be tried on"),
        ({"match": "no such words"}, "rejected", "no clause"),
        (
            {"violations": [{"find": "return", "replace": "await rlm('x', null, { use: student }); return"}]},
            "rejected",
            "catches no",
        ),
        (
            {"violations": [{"find": "return", "replace": "for (;;); return"}, {"find": "return", "replace": "}"}]},
            "rejected",
            "catches no",
        ),
    ],
)
def test_verdicts(change, verdict, why):
    [found] = rulings(GOOD | change)
    assert found["verdict"] == verdict
    assert why in found["why"]


def test_a_flow_rule_catches_a_leak_and_not_what_the_prover_cannot_follow():
    obscure = {"find": "rlm(question,", "replace": "rlm(eval('question'),"}
    assert [one["verdict"] for one in rulings(HIDDEN, HIDDEN | {"violations": [obscure]})] == ["kept", "rejected"]


def test_each_rule_is_tried_alone():
    doc = exam(
        invariants=[
            {"text": SECRET, "check": "calls.examiner.every(call => call.records[0].answer !== input.question)"}
        ]
    )
    idle = GOOD | {"check": "calls.student.length === 1"}
    assert [one["verdict"] for one in rulings(GOOD, idle, doc=doc)] == ["kept", "rejected"]


def test_an_edit_that_uses_up_the_replies_is_not_caught_even_by_an_invariant():
    again = {"find": "return", "replace": "await rlm('x', null, { use: student }); return"}
    [found] = rulings({"match": "sees the key", "check": "calls.student.length <= 1", "violations": [again]})
    assert found["verdict"] == "rejected"


def test_a_rule_that_is_fitted_to_the_examples_numbers_is_rejected():
    loop = "for (let n = 0; n < rounds; n++) await rlm('Go.', null, { use: worker });"
    doc = composite(loop, name="exam", config={"rounds": "integer"}, ensures=["At most `rounds` calls"])
    examples = [
        {"input": {"rounds": n}, "replies": {"worker": [{"$reply": "ok", "$repeat": "always"}]}} for n in (1, 2, 3)
    ]
    entry = {"match": "At most", "violations": [{"find": "n < rounds", "replace": "n <= rounds"}]}
    tried = [entry | {"check": f"calls.worker.length <= {most}"} for most in ("3", "input.rounds")]
    assert [one["verdict"] for one in rulings(*tried, doc=doc, examples=examples)] == ["rejected", "kept"]


def test_dates_and_lengths_survive_rewording():
    examples = [one | {"input": one["input"] | {"key": "2030-02-01T10:00:00Z"}} for one in EXAMPLES]
    check = f"{RULE} && Date.parse(input.key) > 0 && input.question.length === 12"
    assert rulings(GOOD | {"check": check}, examples=examples)[0]["verdict"] == "kept"


def test_a_rule_that_only_throws_or_a_fix_that_crashes_shows_no_bug():
    throws = GOOD | {"check": "calls.student[0].records.length >= 0", "fix": {"find": "null", "replace": "[]"}}
    crash = {"find": "return mark.passed", "replace": "return mark.passed ? 'yes' : nowhere"}
    found = rulings(throws, GOOD | {"check": "result === 'yes'", "fix": crash})
    assert [one["verdict"] for one in found] == ["rejected", "rejected"]


def test_a_match_in_both_sections_must_hold_in_both():
    [found] = rulings(GOOD | {"check": f"calls.examiner.length === 1 && {RULE}"}, doc=exam(invariants=[OWN]))
    assert found["verdict"] == "rejected"


def test_it_takes_three_different_examples_that_run():
    for examples in (EXAMPLES[:2], EXAMPLES[:1] * 3, [*EXAMPLES[:2], {"input": {}}]):
        assert "it takes 3" in rulings(GOOD, examples=examples)[0]["why"]


def test_a_rule_must_not_break_a_test_that_is_there():
    case = EXAMPLES[0] | {"name": "long", "input": {"question": "Why? " * 20, "key": "so"}}
    write("exam.test.yaml", {"subject": "exam", "cases": [case]})
    assert 'the test "long"' in rulings(GOOD | {"check": f"{RULE} && input.question.length < 50"})[0]["why"]


def test_a_rule_must_not_break_a_test_of_a_run_that_fails():
    down = {"name": "down", "input": EXAMPLES[0]["input"], "replies": {"student": [{"$error": "down"}]}}
    write("exam.test.yaml", {"subject": "exam", "cases": [down | {"expect": {"code": "E401"}}]})
    entry = HIDDEN | {"check": "calls.student.every(call => call.error === null)"}
    doc = exam(LOOP.replace("student });", "student }).catch(() => rlm('Again.', null, { use: examiner }));"))
    assert 'the test "down"' in rulings(entry, doc=doc)[0]["why"]


def test_a_bug_comes_first_with_its_example_and_its_fix_and_is_not_accepted():
    doc, fix = exam(LOOP.replace("{ answer, key }", "{ key }")), {"find": "{ key }", "replace": "{ answer, key }"}
    wrong_fix = GOOD | {"fix": fix | {"replace": "{ question }"}}
    assert [one["verdict"] for one in rulings(GOOD, wrong_fix, GOOD | {"fix": fix}, doc=doc)] == [
        "rejected",
        "rejected",
        "violated",
    ]
    shown = cli("draft", doc, "--verify", draft(HIDDEN, GOOD | {"fix": fix}), "--report", "page.html").out
    assert shown.startswith(f"SUSPECTED BUG  {OWN}")
    for text in (shown, Path("page.html").read_text()):
        assert text.index("Surely Neon") < text.index("+ { answer, key }") < text.index("+ rlm(question + key,")
    assert "mend the loop" in accept(GOOD | {"fix": fix}, doc=doc).err
    assert not Path("exam.contract.yaml").exists()


def test_what_a_model_wrote_stays_text():
    note = "<script>alert(1)</script>\x1b[2J"
    done = cli("draft", exam(), "--verify", draft(GOOD | {"note": note}), "--report", "page.html")
    assert "\\x1b[2J" in done.out
    assert "&lt;script&gt;alert" in Path("page.html").read_text()


def test_the_gate_calls_no_tool_and_reads_no_file_outside():
    write("troth.yaml", {"seats": {"default": {"command": ["touch", "called"]}}})
    edit = {"find": "return", "replace": "await rlm('x'); return"}
    assert rulings(GOOD | {"violations": [DROPPED, edit]})[0]["verdict"] == "partial"
    assert not Path("called").exists()
    doc = exam(config={"question": "string", "key": "string", "scan": {"type": "file", "optional": True}})
    outside = EXAMPLES[0] | {"input": EXAMPLES[0]["input"] | {"scan": __file__}}
    assert "only files in its document's folder" in cli("draft", doc, "--verify", draft(GOOD, examples=[outside])).out


def test_accepting_gives_rules_that_hold_and_tests_that_pass_and_twice_is_once():
    spare = [one | {"replies": one["replies"] | {"default": ["never asked for"]}} for one in EXAMPLES]
    doc = exam(ensures=[OWN, "It is fair"])
    clauses = (
        GOOD | {"note": "Only the first."},
        HIDDEN,
        {"match": "fair", "note": "A matter of taste."},
        GOOD | {"check": True},
    )
    assert accept(*clauses, doc=doc, examples=spare).status == 0
    files = [Path(f"exam.{kind}.yaml").read_text() for kind in ("contract", "test")]
    assert cli("check", "--strict", ".").status == 0
    assert "3 passed" in cli("test").out
    seats = {"default": lambda request: {"passed": True, "why": "x"}}
    assert [one.outcome for one in troth.run(doc, EXAMPLES[0]["input"], seats=seats).clauses] == [
        "held",
        "partial",
        "unchecked",
    ]
    accept(*clauses, doc=doc, examples=spare)
    assert [Path(f"exam.{kind}.yaml").read_text() for kind in ("contract", "test")] == files


def test_accepting_leaves_what_is_there():
    sidecar = b"subject: exam\r\nclauses:\r\n- match: own answer  # Ours.\r\n  check: calls.examiner.length === 1\r\nignore: [W102]\r\n"
    Path("exam.contract.yaml").write_bytes(sidecar)
    own = write("exam.test.yaml", {"subject": "exam", "cases": [EXAMPLES[1] | {"name": "example 1"}]})
    before = Path(own).read_text()
    assert "has a rule, a note or a waiver already" in accept(GOOD, HIDDEN).err
    added = b"- match: sees the key\r\n  hide: key from student\r\n"
    assert Path("exam.contract.yaml").read_bytes() == sidecar.replace(b"ignore", added + b"ignore")
    assert Path(own).read_text().startswith(before)
    assert [one["name"] for one in yaml.safe_load(Path(own).read_text())["cases"]] == [
        "example 1",
        "example 1 (2)",
        "example 3",
    ]


@given(
    layout=st.sampled_from(
        [
            "subject: a",
            "subject: a\nclauses:\n",
            "clauses: ~ # None yet.\nsubject: a\n",
            "subject: a\nclauses: []\n",
            "subject: a\nclauses: [1, {b: 2},]\n",
            '{"subject": "a"}',
            "---\nsubject: a\nclauses:\n    - b: |\n        text\n\n# The end.\n",
            "  clauses:\n  - 1\n  # Next.\n  subject: a\n...\n",
        ]
    ),
    text=st.text(),
)
def test_items_are_added_to_a_list_however_it_is_laid_out(layout, text):
    before = read_yaml(Source("a.yaml", layout)).value
    after = read_yaml(Source("a.yaml", with_items(layout, "clauses", [{"match": text}]))).value
    assert after == before | {"clauses": [*(before.get("clauses") or ()), {"match": text}]}
    assert read_yaml(Source("a.yaml", as_yaml({"text": text}))).value == {"text": text}


def test_a_draft_is_for_its_own_document_and_no_run_applies_it():
    assert "about `exam`" in cli("draft", composite("return 1", ()), "--verify", draft(GOOD)).err
    assert not any(clause.rules for clause in troth.load(exam()).clauses)


def role_of(seen):
    return "tester" if "examples of a run" in seen.prompt else "author" if "write rules" in seen.prompt else "saboteur"


@pytest.fixture
def model(provider):
    def answer(seen):
        check = RULE if "to_write_again" in seen.prompt else "calls.examiner[0].missing === 1"
        rules = [[{"kind": "hide", "text": "key from student"}], [{"kind": "check", "text": check}]]
        return {
            "tester": {"examples": [one | {"name": one["input"]["key"]} for one in EXAMPLES]},
            "author": {
                "clauses": [{"clause": n, "rules": rules[n - 1], "leaves_out": "", "fix": None} for n in (1, 2)]
            },
            "saboteur": {
                "clauses": [
                    {"clause": 1, "edits": [TOLD, TOLD | {"replace": "rlm(key,"}]},
                    {"clause": 2, "edits": [DROPPED, SWAPPED]},
                ]
            },
        }[role_of(seen)]

    provider.answer = answer
    write("troth.yaml", {"seats": {"ours": provider.seat(retries=0, price={"input": 1, "output": 2})}})
    return provider


@pytest.mark.heavy
def test_a_rule_that_throws_is_repaired_once_and_no_other_role_sees_it(model):
    done = cli("draft", exam(), "--model", "ours", "--json")
    assert [one["verdict"] for one in done.json] == ["kept", "kept"]
    assert sorted(map(role_of, model.seen)) == ["author", "author", "saboteur", "tester"]
    assert "no field `missing`" in model.seen[-1].prompt
    assert cli("draft", "exam.yaml", "--verify", "exam.draft.yaml", "--json").json == done.json
    assert cli("replay", "last").status == 0
    assert "exists already" in cli("draft", "exam.yaml", "--model", "ours").err


@pytest.mark.heavy
def test_drafting_is_priced_limited_and_goes_on_without_buying_again(model):
    arguments = "draft", exam(), "--model", "ours"
    assert cli(*arguments, "--dry-run", "--json").json["dry_run"]["seats"]["ours"]["cost"] > 0
    assert model.seen == []
    stopped = cli(*arguments, "--limit", "calls=3")
    assert stopped.status == 3
    assert cli(*arguments, "--reuse", stopped.err.split()[-1]).status == 0
    assert len(model.seen) == 4


def test_troth_resume_finishes_a_drafting_run(model):
    answer, model.answer = model.answer, lambda seen: Raw({}, 500) if role_of(seen) == "tester" else answer(seen)
    assert cli("draft", exam(), "--model", "ours").status == 3
    model.answer = answer
    assert cli("resume", "last").status == 0
    assert cli("draft", "exam.yaml", "--model", "ours", "--reuse", "last").status == 0
    assert sorted(map(role_of, model.seen)) == ["author", "author", "saboteur", "tester", "tester"]


def test_a_botched_repair_leaves_the_draft_and_one_violation_leaves_a_doubt(model):
    def answer(seen):
        if "to_write_again" in seen.prompt:
            return "junk"
        return {"clauses": [{"clause": 1, "edits": [TOLD]}]} if role_of(seen) == "saboteur" else usual(seen)

    usual, model.answer = model.answer, answer
    assert [one["verdict"] for one in cli("draft", exam(), "--model", "ours", "--json").json] == ["partial", "rejected"]


def test_a_limit_is_on_the_drafting_and_not_on_the_examples(model):
    write("troth.yaml", {"limits": {"calls": 1}})
    assert rulings(GOOD)[0]["verdict"] == "kept"


def test_with_nothing_to_draft_nothing_is_sent(model):
    assert "No clause lacks a rule" in cli("draft", "guard", "--model", "ours").err
    assert model.seen == []


@pytest.mark.parametrize(
    ("rule", "warns"),
    [("true", True), ("LIMIT > 1", True), ("asked() > 0", False), ("result !== 1", False), ("same(1, 1)", True)],
)
def test_check_warns_of_a_rule_that_reads_nothing_and_names_the_command(rule, warns):
    definitions = "const LIMIT = 2;\nconst asked = () => calls.student.length;"
    found = troth.check(exam(ensures=[{"text": OWN, "check": rule}], definitions=definitions))
    assert [one.code for one in found] == ["W110", "W126"][: 1 + warns]
    assert "troth draft exam.yaml --model" in found[0].help
