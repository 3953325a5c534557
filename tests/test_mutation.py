"""`troth test --mutate`."""

import re

from conftest import cli, composite, write

ASK = "return rlm('Go', null, { use: worker })"


def cases(*cases, subject="sample"):
    write(
        "sample.test.yaml",
        {"subject": subject, "cases": [{"name": f"case {n}"} | case for n, case in enumerate(cases)]},
    )


def test_mutation_tells_clauses_from_tests_from_nothing():
    loop = """
        const draft = await rlm("Write", null, { use: worker });
        __compositeState.seen = 1;
        __compositeState.spare = 2;
        return draft.length > 100 ? "long" : draft;
    """
    clauses = ["&compositeState.seen is set", {"text": "Idle", "check": "true"}]
    composite(loop, config={"secret": {"default": "hush"}}, ensures=clauses)
    cases({"replies": {"worker": ["a"]}, "expect": {"result": "a"}})
    done = cli("test", "--mutate", "--min-score", "0.9")
    fates = {" ".join(line.split()[3:]): line.split()[0] for line in done.out.split("\n") if " line " in line}
    assert done.status == 1
    assert fates["`seen` is not set &compositeState.seen is set"] == "clause"
    assert fates["the call is never made case 0"] == "test"
    assert fates["`spare` is not set"] == fates["the input `secret` is added to the brief"] == "SURVIVED"
    assert "never caught anything: Idle" in done.out


def test_mutation_alters_predicates_and_scores_each_file():
    loop = "return [1, 2, 3].filter(n => n !== 2)"
    for name, expect in {"tested": {"result": [1, 3]}, "untested": {}}.items():
        composite(loop, slots=(), name=name)
        write(f"{name}.test.yaml", {"subject": name, "cases": [{"name": "one", "expect": expect}]})
    done = cli("test", "--min-score", "0.5")
    assert done.out.count("is negated") == done.out.count("passes everything") == 2
    assert [line for line in done.out.splitlines() if line.startswith("FAIL")] == [
        "FAIL  untested.yaml: the score is 0.0%, below 50.0%"
    ]
    assert done.status == 1


def test_mutation_alters_the_predicates_that_a_guard_uses():
    definitions = (
        "const mine = () => calls.worker.filter(call => call.lane === 1);\nconst idle = () => [].some(one => one);"
    )
    clause = {"text": "Few", "allow": "worker if mine().every(call => call.reply !== null)"}
    composite("return rlm('Go', null, { use: worker })", definitions=definitions, invariants=[clause])
    write("sample.test.yaml", {"subject": "sample", "cases": [{"name": "one", "replies": {"worker": ["x"]}}]})
    assert set(re.findall(r"the `(\w+)` by", cli("test", "--mutate").out)) == {"filter", "every"}
