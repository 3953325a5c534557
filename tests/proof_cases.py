"""The loops of proof_cases.yaml as composites. evals/proofs/switch_off.py uses them too."""

from pathlib import Path
from typing import NamedTuple

import yaml

CONFIG = {"k": "any", "s": "string", "n": "integer", "ks": "string[]", "q": "string", "qs": "string[]"}
CONFIG |= {"input": "object", "rows": "object[]"}
FRAME = """const { one, two, k, s, n, ks, q, qs, input, rows } = __compositeState;
const ask = (brief, lane) => rlm(brief, null, { use: one, lane }), say = value => ask(JSON.stringify([value]));
const other = (brief, records) => rlm(brief, records, { use: two }), later = work => other("Wait").then(work);
const risk = work => { try { work(); } catch { return ask("It threw"); } return ask("It did not"); };
{
%s
}
"""


class Case(NamedTuple):
    rule: str
    verdict: str
    line: str

    def document(self):
        config = {name: {"type": type_, "optional": name == "k"} for name, type_ in CONFIG.items()}
        clause = {"text": "The rule"} | yaml.safe_load(self.rule)
        parts = {"config": config, "templates": {"show": "{{ x }}"}, "invariants": [clause], "loop": FRAME % self.line}
        return {"kind": "composite", "name": "case", "slots": {"one": None, "two": None}, **parts}


CASES = [
    Case(rule, verdict, line)
    for rule, groups in yaml.safe_load((Path(__file__).parent / "proof_cases.yaml").read_text()).items()
    for verdict, lines in groups.items()
    for line in lines.splitlines()
    if not line.startswith("#")
]


def verdict_of(findings):
    """The worst of the prover's findings for one loop."""
    if any("fault in troth" in step.text for finding in findings for step in finding.steps):
        return "crashed"
    return min((finding.verdict for finding in findings), key=["possible leak", "unknown", "proved"].index)
