"""Flow rules are proved from the loop's source, and are `held` only if they are."""

import json
import re
import sys
from collections import defaultdict

import _quickjs
import pytest
from conftest import ROOT, Recorder, attempt, cli, codes, composite, write
from proof_cases import CASES

import troth
from troth.loops.proofs import prototypes
from troth.loops.proofs.builtins import table, texts
from troth.loops.proofs.heap import Sort

KEY = {"key": {"type": "string", "default": "Attack at 0500"}}
QUIZ = "for (;;) if (await rlm('Guess', null, { use: one }) === key) return"


def guarded(loop, rule="key from one", kind="hide", **parts):
    clause = {"text": "Kept", kind: rule}
    return composite(loop, slots=("one", "two"), **{"config": KEY, "invariants": [clause]} | parts)


def unproved(path):
    return cli("check", "--prove", "--format=json", path).json["diagnostics"]


def test_each_case_gets_its_verdict():
    for number, case in enumerate(CASES):
        write(f"cases/{number}.yaml", case.document())
    messages = defaultdict(str)
    for found in unproved("cases"):
        if found["severity"] == "error":
            messages[int(re.findall(r"\d+", found["file"])[0])] += found["message"]
    assert "fault in troth" not in "".join(messages.values())
    verdicts = {n: "possible leak" if "it may leak" in said else "unknown" for n, said in messages.items()}
    assert [case for number, case in enumerate(CASES) if verdicts.get(number, "proved") != case.verdict] == []


def test_the_library_is_proved():
    assert unproved(ROOT / "composites") == []


def test_a_proved_rule_is_held_and_runs_no_shadow(monkeypatch):
    monkeypatch.delattr("troth.contracts.flow.Shadow")
    [clause] = troth.run(guarded(QUIZ), seats=Recorder("No", "Attack at 0500").seats).to_json()["clauses"]
    assert (clause["outcome"], clause["proved"]) == ("held", True)
    assert clause["evidence"] == [
        "hide: key from one (proved, though `key` may decide when the requests to `one` stop)"
    ]


def test_a_leak_on_a_branch_that_was_not_taken_is_partial_with_its_path():
    loop = "try { await rlm('Go', null, { use: one }) }\ncatch { await rlm(key, null, { use: one }) }"
    [clause] = troth.run(path := guarded(loop), seats=Recorder().seats).clauses
    assert (clause.outcome, clause.proved) == ("partial", False)
    assert clause.evidence[-1].endswith("this request to `one` carries it")
    assert codes(attempt(path, seats=Recorder(OSError()).seats)) == ["E303"]
    assert (cli("check", "--strict", path).status, cli("check", "--prove", path).status) == (1, 1)  # `two` is unused.


def test_the_path_is_shown_step_by_step():
    document = """
        slots: {one: {}}
        config: {key: string}
        invariants:
          - {text: Kept, hide: key from one}
        loop: |
          const hint = __compositeState.key.length;
          return rlm(`It has ${hint} letters`, null, { use: "one" });
    """
    path = write("quiz.yaml", document)
    assert cli("check", "--strict", path).status == 0
    done = cli("check", "--prove", path)
    assert (done.status, re.findall(r"step \d: (.*) \(", done.out)[-1]) == (1, "this request to `one` carries it")
    [result] = cli("check", "--prove", "--format=sarif", path).json["runs"][0]["results"]
    steps = [step["location"] for step in result["codeFlows"][0]["threadFlows"][0]["locations"]]
    assert [step["physicalLocation"]["region"]["startLine"] for step in steps] == [2, 6, 7]
    assert (result["ruleId"], steps[1]["message"]["text"]) == ("E211", "it is kept in `hint`")


def test_show_and_the_page_say_what_is_proved(folder):
    path = guarded("await rlm(key, null, { use: two }); " + QUIZ, "key from one, two")
    shown = cli("show", path).out
    assert "hide: key from one (proved" in shown
    assert "hide: key from two (not proved: a path may leak it)" in shown
    write("script.yaml", {"one": ["Attack at 0500"]})
    cli("run", guarded(QUIZ), "--script", "script.yaml")
    cli("view", "--out", "page.html")
    assert '<span class="pill">proved</span>' in (folder / "page.html").read_text()


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("loop", "reason"),
    [
        ("globalThis.x = 1", "`globalThis`"),
        ("const walk = list => list.map(walk).length; walk([[[[]]]])", "recursion"),
        ("// a comment\u2028rlm(key, null, { use: one })", "an unusual line break"),
        ("0x" + "f" * 260, "this kind of number"),
        ("const l = [" + "{}, " * 8000 + "];" + "l.includes(key);" * 300, "steps"),
        ("const o = {" + "[key]: 1, " * 50 + "".join(f"a{n}: 1, [key]: 1, " for n in range(5000)) + "}", "steps"),
        ("[" * 200 + "]" * 200, "nests this deeply"),
        ("const l = [1, 2, 3, 4, 5, 6];" + "for (const x of l) " * 12 + "key.trim()", "more than 100,000 steps"),
        (
            "const f0 = () => 1;" + "".join(f"const f{n + 1} = () => f{n}() + f{n}();" for n in range(40)) + "f40()",
            "steps",
        ),
        ("const f0 = () => 1;" + "".join(f"const f{n + 1} = () => f{n}();" for n in range(900)) + "f900()", "deeply"),
    ],
)
def test_what_the_prover_cannot_follow_is_named(loop, reason):
    [found] = [one for one in unproved(guarded(loop)) if one["severity"] == "error"]
    assert (found["code"], reason in found["message"]) == ("E211", True), found


HANDINGS = [
    "{ use: 'fan-out', compositeState: { delegates: [SLOT] } }",
    "{ use: two, model: SLOT }",
]


@pytest.mark.parametrize("slot", ["one", "String(one)", "`${one}`", "'one'"])
@pytest.mark.parametrize("options", HANDINGS)
def test_a_slot_that_is_handed_on_is_still_that_slot(options, slot):
    one, options = Recorder(), options.replace("SLOT", slot)
    seats = {"one": one.answer, "default": Recorder().answer}
    run = attempt(guarded(f"return rlm('It is ' + key, null, {options})"), {"one": "one"}, seats=seats)
    assert (codes(run), one.requests) == (["E303"], [])
    assert "hands on `one`" in str(run.diagnostics[0])
    echo = guarded(f"return rlm(`${{await rlm('Go', null, {options})}}`, null, {{ use: two }})", "one from two")
    assert codes(attempt(echo, {"one": "one"}, seats=seats)) == ["E303"]


def test_a_slot_among_the_records_is_handed_on_only_to_a_composite():
    relay = "return rlm(records[0].text, null, { model: records[0].seat })"
    composite(relay, slots=(), name="relay", config={"records": "object[]"})
    path, one = guarded("return rlm(null, [{ seat: one, text: key }], { use: two })"), Recorder()
    seats = {"one": one.answer, "default": Recorder().answer}
    assert troth.run(path, {"one": "one"}, seats=seats).clauses[0].outcome == "held"
    assert (codes(attempt(path, {"one": "one", "two": "relay"}, seats=seats)), one.requests) == (["E303"], [])


@pytest.mark.parametrize(
    ("arguments", "schemas", "proved"),
    [
        ("null, null, { use: 'kid', compositeState: { n: key } }", {}, False),
        ("key, null, { use: 'kid' }", {"task_brief": {"maxLength": 3}}, False),
        ("key, null, { use: 'kid' }", {}, True),
    ],
)
def test_a_child_that_refuses_its_input_quotes_it(arguments, schemas, proved):
    config = {"n": {"type": "integer", "optional": True}, "task_brief": {"type": "string", "optional": True}}
    composite("return 1", (), "kid", config=config, schemas=schemas)
    path = guarded(f"await rlm({arguments}).catch(error => rlm(error.message, null, {{ use: one }}))")
    assert ("E211" not in [found["code"] for found in unproved(path)]) is proved


def test_a_field_that_makes_a_call_fail_is_given_away_by_catching_that():
    loop = "const said = await rlm('Go', null, { use: two }).then(() => 'Passed', () => 'Failed');"
    slots = {"one": None, "two": {"ensures": ["verdict", "why"], "failure": {"verdict": "reject"}}}
    for field, proved in (("verdict", False), ("why", True)):
        clause = {"text": "Kept", "hide": f"two.{field} from one"}
        path = composite(loop + "return rlm(said, null, { use: one })", slots=slots, invariants=[clause])
        assert (unproved(path) == []) is proved


def test_input_that_names_the_same_seat_is_not_that_slot():
    path = guarded("return rlm(key, null, { use: two, model })", config=KEY | {"model": "string"})
    assert troth.run(path, {"model": "default"}, seats=Recorder().seats).clauses[0].outcome == "held"


@pytest.mark.parametrize(
    ("kind", "second", "outcome"),
    [
        ("hide", "said", "held"),
        ("isolate", "said", "broken"),
        ("isolate", "'Go'", "held"),
        ("isolate", "[said, 'Go'].at(-1)", "partial"),
    ],
)
def test_isolate_follows_a_secret_through_another_seat(kind, second, outcome):
    loop = f"const said = await rlm(key, null, {{ use: two }}); return rlm({second}, null, {{ use: one }})"
    assert attempt(guarded(loop, kind=kind), seats=Recorder("Dawn").seats).clauses[0].outcome == outcome


def test_a_services_own_schema_takes_the_place_of_the_slots():
    loop = "const { secret, ...rest } = await rlm('Go', null, { use: two }); return rlm('Go', [rest], { use: one })"
    slots, clause = (
        {"one": None, "two": {"ensures": ["secret", "text"]}},
        {"text": "Kept", "hide": "two.secret from one"},
    )
    path = composite(loop, slots=slots, invariants=[clause])
    write("talker.yaml", {"kind": "service", "schema": {"type": "string"}})
    assert troth.run(path, seats=Recorder({"secret": 1, "text": 2}).seats).clauses[0].outcome == "held"
    assert codes(attempt(path, {"two": "talker"}, seats=Recorder('{"secret": "Dawn"}').seats)) == ["E303"]


def test_a_proof_does_not_rest_on_a_fault_that_the_loop_could_catch():
    loop = "`${{}}`; try { await rlm(key, null, { use: two }) } catch { return rlm('Odd', null, { use: one }) }"
    run = attempt(guarded(loop), {"key": "[object Object]"}, seats=(model := Recorder()).seats)
    assert (codes(run), model.requests) == (["E404"], [])


def inherited_by(value):
    walk = "const all = []; for (let p = Object.getPrototypeOf(%s); p; p = Object.getPrototypeOf(p)) all.push(...Object.getOwnPropertyNames(p)); JSON.stringify(all)"
    return set(json.loads(_quickjs.Context().eval(walk % value)))


def test_the_prover_and_the_sandbox_agree_on_what_is_built_in():
    known = {
        "{}": prototypes.OBJECT_NAMES,
        "[]": prototypes.LIST_NAMES,
        "''": prototypes.STRING_NAMES,
        "1": prototypes.NUMBER_NAMES,
    }
    for value, names in known.items():
        assert inherited_by(value) - {"length"} == names - {"prototype"}
    samples = {Sort.PLAIN: "{}", Sort.LIST: "[]", Sort.MAP: "new Map", Sort.SET: "new Set", Sort.REGEX: "/a/"}
    methods = {samples.get(sort, "Promise.resolve()"): rows for sort, rows in table.METHODS.items()}
    for value, rows in (methods | {"''": texts.STRING_METHODS, "1": texts.NUMBER_METHODS}).items():
        assert rows.keys() <= inherited_by(value)
    names = [*table.FUNCTIONS, *table.CONSTRUCTORS, *texts.NUMBERS]
    assert troth.run(composite(f"return [{', '.join(names)}].includes(undefined)", slots=())).result is False


def test_the_random_loops_use_every_built_in():
    sys.path.append(str(ROOT / "evals/proofs"))
    import grammar

    words = set(re.findall(r"\w+", json.dumps([grammar.FORMS, grammar.FRAME]).replace("\\n", " ")))
    tables = [table.FUNCTIONS, table.CONSTRUCTORS, *table.METHODS.values(), texts.STRING_METHODS, texts.NUMBER_METHODS]
    # Those of `Math` but `random` are one row.
    assert {name.rpartition(".")[2] for rows in tables for name in rows if "Math." not in name} <= words
