"""Flow rules are proved from the loop's source, or the loop is not run."""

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
from troth.loops.proofs.core import CLONE
from troth.loops.proofs.heap import Sort

KEY = {"key": {"type": "string", "default": "Attack at 0500"}}
ASK = "const ask = brief => rlm(brief, null, { use: one });\n"
QUIZ = "for (;;) if (await rlm('Guess', null, { use: one }) === key) return"


def guarded(loop, rule="key from one", kind="hide", **parts):
    clause = {"text": "Kept", kind: rule}
    return composite(loop, slots=("one", "two"), **{"config": KEY, "invariants": [clause]} | parts)


def unproved(path):
    return cli("check", "--format=json", path).json["diagnostics"]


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


@pytest.mark.heavy
def test_the_library_is_proved():
    assert unproved(ROOT / "composites") == []


def test_a_proved_rule_is_held():
    [clause] = troth.run(guarded(QUIZ), seats=Recorder("No", "Attack at 0500").seats).to_json()["clauses"]
    assert clause["outcome"] == "held"
    assert clause["proved"] is True
    assert clause["evidence"] == [
        "hide: key from one (proved, though `key` may decide when the requests to `one` stop)"
    ]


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
    done = cli("check", path)
    assert done.status == 1
    assert re.findall(r"step \d: (.*) \(", done.out)[-1] == "this request to `one` carries it"
    [result] = cli("check", "--format=sarif", path).json["runs"][0]["results"]
    steps = [step["location"] for step in result["codeFlows"][0]["threadFlows"][0]["locations"]]
    assert [step["physicalLocation"]["region"]["startLine"] for step in steps] == [2, 6, 7]
    assert result["ruleId"] == "E211"
    assert steps[1]["message"]["text"] == "it is kept in `hint`"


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
    assert found["code"] == "E211", found
    assert reason in found["message"], found


HANDINGS = [
    "{ use: 'fan-out', compositeState: { delegates: [SLOT] } }",
    "{ use: two, model: SLOT }",
]


@pytest.mark.parametrize("slot", ["one", "String(one)", "`${one}`", "'one'", r"'\x6fne'"])
@pytest.mark.parametrize("options", HANDINGS)
def test_a_slot_that_is_handed_on_is_still_that_slot(options, slot):
    one, options = Recorder(), options.replace("SLOT", slot)
    seats = {"one": one.answer, "default": Recorder().answer}
    run = attempt(guarded(f"return rlm('It is ' + key, null, {options})"), {"one": "one"}, seats=seats)
    assert codes(run) == ["E211"]
    assert one.requests == []
    echo = guarded(f"return rlm(`${{await rlm('Go', null, {options})}}`, null, {{ use: two }})", "one from two")
    assert codes(attempt(echo, {"one": "one"}, seats=seats)) == ["E211"]


def test_a_slot_among_the_records_is_handed_on_only_to_a_composite():
    relay = "return rlm(records[0].text, null, { model: records[0].seat })"
    composite(relay, slots=(), name="relay", config={"records": "object[]"})
    path, one = guarded("return rlm(null, [{ seat: one, text: key }], { use: two })"), Recorder()
    seats = {"one": one.answer, "default": Recorder().answer}
    assert troth.run(path, {"one": "one"}, seats=seats).clauses[0].outcome == "held"
    assert codes(attempt(path, {"one": "one", "two": "relay"}, seats=seats)) == ["E211"]
    assert one.requests == []


@pytest.mark.parametrize(
    ("arguments", "schemas", "proved"),
    [
        ("null, null, { use: 'kid', compositeState: { n: key } }", {}, False),
        ("key, null, { use: 'kid' }", {"task_brief": {"maxLength": 3}}, False),
        ("'Go', null, { use: 'kid' }", {}, True),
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
    ("kind", "second", "found"), [("hide", "said", []), ("isolate", "said", ["E211"]), ("isolate", "'Go'", [])]
)
def test_isolate_follows_a_secret_through_another_seat(kind, second, found):
    loop = f"const said = await rlm(key, null, {{ use: two }}); return rlm({second}, null, {{ use: one }})"
    assert codes(attempt(guarded(loop, kind=kind), seats=Recorder("Dawn").seats)) == found


@pytest.mark.parametrize(("rule", "code"), [("secret from worker", "E211"), ("secret from wroker", "E209")])
def test_a_programs_own_inputs_and_clauses_are_held_to_the_same_rules(rule, code):
    composite("return rlm(__compositeState.task_brief, null, { use: worker })")
    program = {"kind": "program", "compose": "sample", "config": {"secret": "string"}}
    path = write("p.yaml", program | {"invariants": [{"text": "Kept", "hide": rule}]})
    assert codes(attempt(path, {"secret": "hush"}, seats=Recorder().seats)) == [code]


@pytest.mark.parametrize("rule", ["key from one[lfet]", "one.typo from one"])
def test_a_rule_about_a_name_that_nothing_mentions_is_not_proved(rule):
    path = guarded("return rlm(key, null, { use: one, lane: 'le' + 'ft' })", rule)
    assert codes(attempt(path, seats=Recorder().seats)) == ["E211"]


def test_a_rule_about_a_field_that_never_turns_up_is_not_held():
    path = guarded(
        "const { score } = await rlm('Go', null, { use: two }); return rlm('Go', null, { use: one })",
        "two.score from one",
    )
    assert troth.run(path, seats=Recorder({"mark": 1}).seats).clauses[0].outcome == "partial"


@pytest.mark.parametrize(
    ("loop", "advice"),
    [
        ("await rlm(key, null, { use: one })", "`except`"),
        (
            "await rlm(key ? 'A' : 'B', null, { use: two }); if (key) await ask('A'); await ask('B')",
            "`break` or `return`",
        ),
        ("try { key.repeat(key.length) } catch { return ask('A') } return ask('B')", "out of the `try`"),
        ("await rlm(key, null, { use: two }).catch(error => ask(error.message))", "what the error says"),
        ("await ask(String(Reflect))", "plainer JavaScript"),
    ],
)
def test_a_refusal_says_which_change_would_remove_it(loop, advice):
    [found] = [one for one in unproved(guarded(ASK + loop)) if one["code"] == "E211"]
    assert advice in found["help"]


def test_check_prints_each_proof_and_what_it_rests_on():
    path = guarded("await rlm(key, null, { use: two }); " + QUIZ)
    assert "proved" not in cli("check", path).out
    printed = cli("check", "--prove", path).out
    assert "hide: key from one (proved, though `key` may decide when" in printed
    assert "rests on: the types and schemas of `key`" in printed
    assert [one["rule"] for one in cli("check", "--prove", "--format=json", path).json["proofs"]] == [
        "hide: key from one"
    ]


def test_a_services_own_schema_takes_the_place_of_the_slots():
    loop = "const { secret, ...rest } = await rlm('Go', null, { use: two }); return rlm('Go', [rest], { use: one })"
    slots, clause = (
        {"one": None, "two": {"ensures": ["secret", "text"]}},
        {"text": "Kept", "hide": "two.secret from one"},
    )
    path = composite(loop, slots=slots, invariants=[clause])
    write("talker.yaml", {"kind": "service", "schema": {"type": "string"}})
    assert troth.run(path, seats=Recorder({"secret": 1, "text": 2}).seats).clauses[0].outcome == "held"
    assert codes(attempt(path, {"two": "talker"}, seats=Recorder('{"secret": "Dawn"}').seats)) == ["E211"]


def test_a_proof_does_not_rest_on_a_fault_that_the_loop_could_catch():
    loop = "`${{}}`; try { await rlm(key, null, { use: two }) } catch { return rlm('Odd', null, { use: one }) }"
    run = attempt(guarded(loop), {"key": "[object Object]"}, seats=(model := Recorder()).seats)
    assert codes(run) == ["E404"]
    assert model.requests == []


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
    names = [*table.FUNCTIONS.keys() - {CLONE}, *table.CONSTRUCTORS, *texts.NUMBERS]
    assert troth.run(composite(f"return [{', '.join(names)}].includes(undefined)", slots=())).result is False


def test_the_random_loops_use_every_built_in():
    sys.path.append(str(ROOT / "evals/proofs"))
    import grammar

    words = set(re.findall(r"\w+", json.dumps([grammar.FORMS, grammar.FRAME]).replace("\\n", " ")))
    tables = [table.FUNCTIONS, table.CONSTRUCTORS, *table.METHODS.values(), texts.STRING_METHODS, texts.NUMBER_METHODS]
    # Those of `Math` but `random` are one row.
    assert {
        name.rpartition(".")[2] for rows in tables for name in rows if "Math." not in name and name != CLONE
    } <= words
