"""Does each rule of the prover matter to some test, and would a twin stop the leaks that it keeps out?

A rule here is one place in the prover's source that adds a label, opens a way to throw, records a write, reports a leak
or refuses a construct. Each is taken out in turn, and the loops of tests/proof_cases.yaml are proved again.
With `--twins`, which takes longer, those that are then proved wrongly are run with no twin and with one.
 Exits 1 if too many rules go unnoticed.
"""

import ast
import asyncio
import importlib.util
import itertools
import json
import multiprocessing
import sys
from pathlib import Path

import troth.loops.proofs
from troth.documents.parse import parse_document
from troth.ir.source import Source

sys.path.append(str(Path(__file__).parents[2] / "tests"))
from proof_cases import CASES, verdict_of

WANTED = 0.9
WITH_TWINS = "--twins" in sys.argv
PACKAGE = Path(troth.loops.proofs.__file__).parent
EFFECTS = (
    "may_throw may_jump _find find send note_in_calls _take_turn label_written delay _share refuse_hooks write change"
)
EFFECTS = {*EFFECTS.split(), "require_json", "require_function", "_require_global", "age"}
PUBLIC = {
    "q": "a",
    "qs": ["a", "b", "a"],
    "input": {"text": "a"},
    "rows": [{"text": "a"}, {"text": "b"}],
    "s": "a",
    "n": 1,
    "ks": ["a"],
}
COMPOSITES = [parse_document(Source("case.yaml", json.dumps(case.document()))).document for case in CASES]


def called(node):
    return getattr(node.func, "attr", None) or getattr(node.func, "id", None) if isinstance(node, ast.Call) else None


def without(node):
    """What stands in the place of a rule once it is off, or None if the node is no rule."""
    if called(node) == "labelled":
        return node.func.value
    if isinstance(node, ast.Raise) and called(node.exc) == "Unknown":
        return ast.Pass()
    return ast.Pass() if isinstance(node, ast.Expr) and called(node.value) in EFFECTS else None


class SwitchOff(ast.NodeTransformer):
    def __init__(self, target):
        self._target = target

    def visit(self, node):
        return without(node) if node is self._target else self.generic_visit(node)


def changed_by(rule):
    """The cases that get another verdict, and whether each is now proved.

    In a process of its own, which imports the prover with one module changed.
    """
    path, index = rule
    tree = ast.parse(path.read_text())
    tree = ast.fix_missing_locations(SwitchOff(list(ast.walk(tree))[index]).visit(tree))
    name = ".".join(["troth.loops.proofs", *path.relative_to(PACKAGE).with_suffix("").parts])
    sys.modules[name] = module = importlib.util.module_from_spec(importlib.util.find_spec(name))
    exec(compile(tree, path, "exec"), vars(module))
    from troth.loops.proofs.prover import prove
    from troth.loops.proofs.subject import Subject

    found = (prove(Subject.of(composite, composite.clauses[0].flow_rules)) for composite in COMPOSITES)
    verdicts = (verdict_of(findings.values()) for findings in found)
    changed = ((at, now == "proved") for at, now in enumerate(verdicts) if now != CASES[at].verdict)
    return dict(itertools.islice(changed, None if WITH_TWINS else 1))


async def fates(cases):
    """For each case that is seen to leak: whether a twin stops that."""
    from trials import laboratory, proving_anything, without_twins

    found = {}
    async with laboratory() as lab:
        with proving_anything():
            for at in cases:
                with without_twins():
                    trial = await lab.leak_in(COMPOSITES[at], PUBLIC, range(4))
                if trial is not None:
                    found[at] = await lab.leak_in(COMPOSITES[at], PUBLIC, range(4)) is None
    return found


def report_twins(wrongly):
    stopped = asyncio.run(fates(sorted(set(wrongly))))
    leaks = [stopped[at] for at in wrongly if at in stopped]
    print(
        f"Loops are proved wrongly {len(wrongly):,} times; {len(leaks):,} are seen to leak; a twin stops {sum(leaks):,}"
    )
    print(f"Those are {len(stopped)} different loops, of which a twin stops {sum(stopped.values())}")


def main():
    nodes = {path: list(ast.walk(ast.parse(path.read_text()))) for path in sorted(PACKAGE.rglob("*.py"))}
    rules = [(path, index) for path, found in nodes.items() for index, node in enumerate(found) if without(node)]
    with multiprocessing.get_context("fork").Pool(maxtasksperchild=1) as pool:
        changes = pool.map(changed_by, rules, 1)
    unnoticed = [rule for rule, changed in zip(rules, changes, strict=True) if not changed]
    for path, index in unnoticed:
        print(f"{path.relative_to(PACKAGE)}:{nodes[path][index].lineno}: {ast.unparse(nodes[path][index])[:150]}")
    print(f"{len(rules) - len(unnoticed)} of {len(rules)} rules make a test fail when they are switched off")
    if WITH_TWINS:
        report_twins([at for changed in changes for at, is_proved in changed.items() if is_proved])
    return len(unnoticed) <= (1 - WANTED) * len(rules)


if __name__ == "__main__":
    raise SystemExit(0 if main() else 1)
