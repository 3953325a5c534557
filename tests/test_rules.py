"""A rule is enforced or refused, however it is typed and wherever it stands."""

import os
import random
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import ROOT, Recorder, attempt, cli, codes, write

import troth
from troth.rules import KINDS

EXAM = """---
name: exam
kind: composite
---

### Slots

- `pupil`
- `pay` (tool, optional)
  - parameters: amount (number)
- `judge` (optional): Has the name of a rule.

### Config

- `key` (string, default: neon)

{}

### Delegation Loop

```javascript
const {{ pupil, pay, judge, key }} = __compositeState;
await rlm(key, null, {{ use: pupil }});
return rlm(key, null, {{ use: pupil }});
```
"""
ONCE = "calls.pupil.length <= 1"
CHECK, HIDE, NEVER = f"check: {ONCE}", "hide: key from pupil", "never: input.key to pupil"
ALLOW = "allow: pay if call.input.amount <= 100"


def exam(text):
    Path("exam.md").write_text(EXAM.format(text if text.startswith(("#", "*")) else f"### Invariants\n\n{text}"))
    return "exam.md"


def rules_of(path):
    return [str(rule) for clause in troth.load(path).clauses for rule in clause.rules]


def errors_in(path):
    """The exam does leak its key, which is no fault in how its rules are written."""
    return [found for found in troth.check(path) if found.severity == "error" and found.code != "E211"]


@pytest.mark.parametrize(
    ("text", "rule"),
    [
        (f"- Once\n  - Check: {ONCE}", CHECK),
        (f"- Once\n  - **CHECK:** `{ONCE}`.", CHECK),
        (f"- Once\n  - `check: {ONCE}`", CHECK),
        (f"- Once\n  - [x] _check_\uff1a{ONCE};", CHECK),
        (f"- Once\n - check: {ONCE}", CHECK),
        (f"- Once\n          - check: {ONCE}", CHECK),
        (f"- Once\n  check: {ONCE}", CHECK),
        (f"1. Once\n  1. check: {ONCE}", CHECK),
        (f"• Once\n\t◦ check: {ONCE}", CHECK),
        (f"> - Once\n>   - check: {ONCE}", CHECK),
        (f"- Once\n  - check:\n    ```js\n    {ONCE}\n    ```", CHECK),
        (f"- Once\n  - check:\n    - `{ONCE}`", CHECK),
        (f"- Once\n  ```\n  check: {ONCE}\n  ```", CHECK),
        (f"- Once\n  - check: `{ONCE}` <!-- for cost -->", CHECK),
        (f"- Asked once (check: `{ONCE}`)", CHECK),
        (f"Asked once.\n\n- check: {ONCE}", CHECK),
        (f"| Promise | Rule |\n|---|---|\n| Once | check: `{ONCE}` |", CHECK),
        (f"| Promise | Check |\n|---|---|\n| Once | `{ONCE}` |", CHECK),
        (f"## Invariants\n\n### Cost\n\n- Once\n  - check: {ONCE}", CHECK),
        (f"### Invariants\n\n- Polite\n\n### Invariants\n\n- Once\n  - check: {ONCE}", CHECK),
        (f"### 2. **Invariants:**\n<details>\n- Once\n  - check: {ONCE}", CHECK),
        ("- Kept\n  - hide:key from pupil", HIDE),
        ("- Kept\n  - Hide: **key** FROM `pupil`.", HIDE),
        ("- Never: tell the pupil\n  - hide: `key from pupil`", HIDE),
        ("- Kept\n  - never: input.key to pupil", NEVER),
        ("- Kept\n  - never: `input.key`\n    to `pupil`", NEVER),
        ("- Small\n  - allow: pay if `call.input.amount <= 100`", ALLOW),
        (f"- Small\n  - {ALLOW}\n    - Otherwise: Refuse.", f"{ALLOW}; otherwise: refuse"),
        (f"- Small\n  - {ALLOW}; otherwise: refuse", f"{ALLOW}; otherwise: refuse"),
    ],
)
def test_a_rule_is_read_however_it_is_typed(text, rule):
    assert errors_in(exam(text)) == []
    assert rules_of("exam.md") == [rule]


@pytest.mark.parametrize(
    "table",
    [
        f"| Clause | Rule |\n|---|---|\n| Fair | {CHECK} |\n| | {HIDE} |",
        f"| Rule | Clause |\n|---|---|\n| {CHECK} | Once |\n| {HIDE} | Kept |",
        f"| # | Clause | check | hide |\n|-|-|-|-|\n| 1 | Once | {ONCE} | |\n| 2 | Kept || key from pupil |",
    ],
)
def test_no_row_of_a_table_is_lost(table):
    assert errors_in(exam(table)) == []
    assert rules_of("exam.md") == [CHECK, HIDE]


def test_copied_clauses_may_have_lost_their_bullets():
    page = f"name\tkind\nexam\tcomposite\nSlots\n• pupil\nInvariants\nAsked once\n{CHECK}\nIt is fair\nDelegation Loop\nreturn 1"
    clauses = troth.load(write("exam.txt", page)).clauses
    assert [(clause.text, len(clause.rules)) for clause in clauses] == [("Asked once", 1), ("It is fair", 0)]


def test_a_keyword_inside_an_expression_is_part_of_it():
    rule = "check: same(result, { judge: input.key })"
    assert errors_in(exam(f"- Kept\n  - {rule}")) == []
    assert rules_of("exam.md") == [rule]


@pytest.mark.parametrize("rule", [f"Check: {ONCE}", "hide:key from pupil", NEVER])
def test_such_a_rule_stops_the_run(rule):
    run = attempt(exam(f"- Kept\n  - {rule}"), seats=Recorder().seats)
    assert run.status == ("invalid" if "hide" in rule else "broken")


@pytest.mark.parametrize(
    ("text", "at", "says"),
    [
        ("- Kind\n  - never: insult anyone", "insult", "it has no `to`"),
        ("- Kind\n  - never: lie to pupil", "lie", "not English"),
        ("- Kind\n  - otherwise: apologise", "apologise", "no rule of its own"),
        ("- Kept\n  - never: `input.key` to `pupil` (for privacy)", "`pupil` (for", "English goes"),
        ('- Kept\n  - never: "input.key" to pupil', '"input.key"', "remove the quotes"),
        ("- Kept\n  - hide: input.key from pupil", "input.key", "did you mean `key`?"),
        ("- Kept\n  - hide key from pupil", "hide", "no colon"),
        (f"- Once\n  - chek: {ONCE}", "chek", "did you mean `check`?"),
        (f"- Once\n  - verify: `{ONCE}`", "verify", "did you mean `check`?"),
        (f"- Once\n  - Check 1: `{ONCE}`", "Check", "write `check:`"),
        (f"- Once\n  - `{ONCE}`", "- `calls", "no keyword"),
        (f"- Once\n  - check: `{ONCE}`\n  - and politely", "- and", "`note:`"),
        (f"- Once\n  - check: `{ONCE}` for cost", "for cost", "outside the expression's backticks"),
        (f"- Once\n  - check: {ONCE}, true", ONCE, "only the last"),
        (f'- Once\n  - check: "{ONCE}"', '"calls', "remove the quotes"),
        ("- Once\n  - check: calls.pupil.length ≤ 1", "≤", "plain characters"),
        ("- Once\n  - check: pupil.length <= 1", "pupil.length", "write `calls.pupil`"),
        ("- Once\n  - check:", "- check", "nothing follows"),
        (f"- Once\n- check: {ONCE}", "check", "not under a clause"),
        (f"- assert: `{ONCE}`", "assert", "did you mean `check`?"),
        (f"- Once\n\n```js\n{ONCE}\n```", ONCE, "code block"),
        (f"### Rules\n\n- Kept\n  - {HIDE}", "hide", "under `Rules`"),
        (f"### Notes\n\n- Asked once (check: `{ONCE}`)", "check", "under `Notes`"),
        (f"### Privacy\n\n- Once\n  - check:\n    ```js\n    {ONCE}\n    ```", "check", "under `Privacy`"),
        ("### Privacy\n\n- Once\n  - check: `isPolite`", "check", "under `Privacy`"),
        ("### Privacy\n\n- Kept\n  - hide key from pupil", "hide", "under `Privacy`"),
        (f"### Privacy\n\n- Once\n  - assert: `{ONCE}`", "assert", "under `Privacy`"),
        ("### Safety Invariants\n\n- Kept", "Safety", "call it `Invariants`"),
        ("### Output Schemas\n\n```yaml\npupil: {}\n```", "Output", "call it `Schemas`"),
        (f"- Once\n  - check that `{ONCE}`", "check", "write `check:`"),
        (f"- Once (assert: `{ONCE}`)", "assert", "did you mean `check`?"),
        ("- Kept (hide: kye from pupl)", "hide", "in the clause's text"),
        (f"- Once: `{ONCE}`", "Once", "no keyword"),
        (f"### Notes\n\n<!-- a draft\n\n### Invariants\n\n- Kept\n  - {HIDE}", "<!--", "never closed"),
    ],
)
def test_a_slip_is_refused_at_its_place(text, at, says):
    [found] = errors_in(exam(text))
    assert Path("exam.md").read_text().split("\n")[found.line - 1][found.column - 1 :].startswith(at)
    assert says in f"{found.message} {found.help}"
    model = Recorder()
    assert attempt("exam.md", seats=model.seats).status == "invalid"
    assert model.requests == []


@pytest.mark.parametrize(
    "text",
    [
        "These hold throughout:\n\n- The pupil must check: spelling, and sums\n\nNote: none is easy to check.",
        "- Never: be rude",
        "- Hide nothing from anyone\n  - not even mistakes\n  - None: if all are silent",
        "- Each role gets\n  - judge: the two answers",
        f"- Once\n  <!-- - check: {ONCE} -->",
        f"### Notes\n\n- Note: it is slow\n- Check: the totals by hand\n- judge: reads both\n\n```\n- {HIDE}\n```",
        f"### Notes\n\nWe might add `{HIDE}` one day.",
        f"### Notes\n\n- If it fits, go on; otherwise: ask again\n- Judge: pupil\n- 1.1: added `{CHECK}`",
        f"- Kept\n  - note: too strong would be `{HIDE}`",
        "- Quiet\n  - side: effect",
    ],
)
def test_prose_stays_prose(text):
    assert errors_in(exam(text)) == []
    assert rules_of("exam.md") == []


@pytest.mark.parametrize(
    ("clause", "rules"),
    [
        ({"text": "Once", "check": f"`{ONCE}`"}, [CHECK]),
        ({"text": "Kept", "never": "`input.key` to `pupil`."}, [NEVER]),
        (f"check: {ONCE}", None),
        ({"Check": ONCE}, None),
        (f"Asked once (check: {ONCE})", None),
        ({"text": "Once", "Check": ONCE}, None),
        ({"text": "Small", "allow": "pupil if true", "otherwise": None}, None),
    ],
)
def test_yaml_has_the_same_grammar(clause, rules):
    document = {"slots": {"pupil": {}}, "config": {"key": "string"}, "invariants": [clause], "loop": "return 1"}
    path = write("a.yaml", document)
    assert (None if errors_in(path) else rules_of(path)) == rules


LIBRARY = sorted((ROOT / "composites").glob("*.md"))
RULE = re.compile(rf"^  - ({'|'.join(KINDS)}|otherwise): (.*(?:\n    .*)*)", re.MULTILINE)
SECTION = re.compile(r"^### (Invariants|Ensures)\n.*?(?=^### )", re.MULTILINE | re.DOTALL)


def plainly(chance, keyword, rest):
    """One of the ways that anyone would call right."""
    word = chance.choice([keyword, keyword.title(), keyword.upper()])
    label = chance.choice(["{}: ", "{}:", "{} : ", "**{}:** ", "**{}**: ", "`{}`: ", "`{}:` ", "_{}_: "]).format(word)
    if "``" not in rest and chance.random() < 0.5:
        rest = rest.replace("`", "")
    if chance.random() < 0.3 and (gaps := [gap.start() for gap in re.finditer(r"(?<=\S) (?=[\w`(&|=])", rest)]):
        at = chance.choice(gaps)
        rest = f"{rest[:at]}\n{' ' * 10}{rest[at + 1 :]}"
    indent, bullet = chance.choice([" ", "  ", "   ", "    ", "\t"]), chance.choice(["- ", "* ", "+ ", "1. ", "• ", ""])
    return f"{indent}{bullet}{label}{rest}".replace("\n    ", "\n" + " " * 10) + chance.choice(["", " ", ".", "\n"])


def carelessly(chance, keyword, rest):
    """One of the ways that may be refused."""
    slipped = chance.choice([keyword[:-1], keyword + "s", keyword[1] + keyword[0] + keyword[2:]])
    return chance.choice(
        [
            f"- {keyword}: {rest}",
            f"\n{keyword}: {rest}\n",
            f"  - {slipped}: {rest}",
            f"  - {keyword} {rest}",
            f"  - {keyword} - {rest}",
            f"  - {keyword} (always): {rest}",
            f"  - {keyword}: {rest} (see the notes)",
            f"  - **{keyword}: {rest}**",
            f"  - ~~{keyword}: {rest}~~",
            f"  - so\n    - {keyword}: {rest}",
            f"  > {keyword}: {rest}",
            f"\n```\n{keyword}: {rest}\n```\n",
            f"\n### More\n\n- {keyword}: {rest}",
        ]
    )


def rewritten(chance, text, careless):
    def section(found):
        rules = list(RULE.finditer(found[0]))
        odd = chance.choice(rules).start() if careless and rules else None
        body = RULE.sub(lambda rule: (carelessly if rule.start() == odd else plainly)(chance, *rule.groups()), found[0])
        bullet = chance.choice(["- ", "* ", "1. ", "• "])
        name = chance.choice([found[1], found[1].upper(), f"**{found[1]}**", f"{found[1]}:"])
        clauses = re.split(r"(?m)^- (?![a-z]+: )", body.partition("\n")[2])
        breaks = ["", "", "\n", "\n#### More of them\n\n", f"\n### {found[1]}\n\n"]
        joined = "".join(f"{chance.choice(breaks)}{bullet}{clause}" for clause in clauses[1:])
        return f"{chance.choice(['##', '###'])} {name}\n{clauses[0]}{joined}"

    text = SECTION.sub(section, text)
    return chance.choice(["", "\ufeff"]) + text.replace("\n", chance.choice(["\n", "\r\n"]))


@pytest.mark.parametrize("original", LIBRARY, ids=lambda path: path.stem)
def test_the_librarys_rules_survive_any_retyping(original):
    expected, chance = troth.load(original), random.Random(original.name)
    for turn in range(int(os.environ.get("TROTH_EXAMPLES", 12))):
        careless = turn % 2 == 1
        Path(original.name).write_bytes(rewritten(chance, original.read_text(), careless).encode())
        try:
            assert troth.load(original.name) == expected, turn
        except troth.TrothError as fault:
            assert careless, f"{turn}: {fault}"


@pytest.mark.heavy
def test_a_new_kind_takes_one_file_and_one_entry(folder):
    """The file is the example for contributors."""
    shutil.copytree(ROOT / "interpreter/troth", "copy/troth", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copytree(ROOT / "composites", "copy/troth/composites")
    example = re.search(r"```py\n(.*?)```", (ROOT / "CONTRIBUTING.md").read_text(), re.DOTALL)[1]
    write("copy/troth/rules/once.py", example)
    registry = folder / "copy/troth/rules/__init__.py"
    registry.write_text(registry.read_text() + 'from . import once\nKINDS["once"] = once.Once\n')

    def troth_with_it(*arguments):
        command = [sys.executable, "-m", "troth", *arguments]
        return subprocess.run(command, env=os.environ | {"PYTHONPATH": "copy"}, capture_output=True, text=True)

    assert "there is no slot `pupl`" in troth_with_it("check", exam("- Brief\n  - Once: pupl")).stdout
    assert "once: pupil" in troth_with_it("show", exam("- Brief\n  - **once:** `pupil`")).stdout
    write("replies.yaml", {"pupil": ["a", "b"]})
    assert "error[E301]" in troth_with_it("run", "exam.md", "--script", "replies.yaml").stderr
    assert "error[E301]" in troth_with_it("replay", "last").stderr


def test_an_option_that_rlm_lacks_stops_every_way_in():
    path = write("a.yaml", {"loop": 'try { return await rlm("x", null, {temprature: 0}) } catch { return "fine" }'})
    write("rows.csv", "task_brief\nOne\n")
    write("a.eval.yaml", {"subject": path, "rows": "rows.csv"})
    assert codes(attempt(path, seats=Recorder().seats)) == ["E215"]
    for command in (
        ["run", path],
        ["batch", path, "rows.csv", "--out", "o.jsonl"],
        ["eval", "a.eval.yaml"],
        ["serve", path],
    ):
        done = cli(*command, "--model", "local")
        assert done.status == 2, command
        assert "E215" in done.err, command
