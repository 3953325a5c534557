"""`troth draft` on the library with its rules stripped: how many clauses get a rule, and what those rules are worth.

    python evals/drafting/measure.py [--mutate] [--shift] [--ask FOLDER] [--replies FOLDER] [--local ROLE,...] [DOC ...]

The replies in replies/ were written by a model that was given each prompt and nothing else. With --ask, a prompt that
has no reply yet is written to that folder. With --local, the embedded model plays those roles. A DOC is a library
composite's name, or the path of another document.

Drafting sees no test of the library's. Those are kept for afterwards: a rule that breaks one of their runs is wrong,
and --mutate counts the mutants that a clause catches on them.
"""

import argparse
import asyncio
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir
from pathlib import Path

from msgspec.structs import replace

import troth
from troth.documents.export import export
from troth.documents.yaml_writer import as_yaml
from troth.engine.engine import open_engine
from troth.linker.project import find_project
from troth.loops.definitions import definitions_in, texts_of
from troth.testing.cases import read_cases, try_case
from troth.testing.mutation import mutations

HERE = Path(__file__).resolve().parent
LIBRARY = HERE.parent.parent / "composites"
ROLES = ("tester", "author", "saboteur")
LOCAL = {"provider": "local", "schemas": "closed", "max_tokens": 1500}


def recorded(role, request):
    """A function seat. A repair's reply is in a file of its own."""
    stage = "repair" if "to_write_again" in request.records[-1] else "first"
    name = f"{request.records[0]['name']}.{role}.{stage}"
    if (path := Path(os.environ["REPLIES"], f"{name}.json")).exists():
        return path.read_text()
    if folder := os.environ.get("ASK"):
        Path(folder, f"{name}.txt").write_text(request.prompt)
        raise troth.ToolError(f"{name} has no reply yet")
    # So that what was recorded is still measured after an edit of the library.
    example = {"name": "none", "input": {}, "replies": {}}
    return {"examples": [example]} if role == "tester" else {"clauses": []}


def tester(request):
    return recorded("tester", request)


def author(request):
    reply = recorded("author", request)
    if os.environ["SHIFT"] and "to_write_again" in request.records[-1]:
        return {"clauses": []}
    if os.environ["SHIFT"] and isinstance(reply, str):
        count, reply = sum("clause" in record for record in request.records), json.loads(reply)
        for entry in reply["clauses"]:
            entry |= {"clause": entry["clause"] % count + 1, "leaves_out": ""}
    return reply


def saboteur(request):
    return recorded("saboteur", request)


def stripped(document, *, keeps_definitions):
    """Guards stay, since they change what a run does. The Definitions that only rules used would give those away."""
    acting = [[rule for rule in clause.rules if rule.otherwise] for clause in document.clauses]
    clauses = (replace(one, rules=tuple(rules), note=None) for one, rules in zip(document.clauses, acting, strict=True))
    form = export(replace(document, clauses=tuple(clauses), glance=None, report=None))
    codes = [code.text for rules in acting for rule in rules for code in rule.expressions]
    codes += [code.text for slot in document.slots.values() for code in slot.accept]
    definitions = definitions_in(texts_of(document.definitions))
    used = {*definitions.named_in(document.loop.text), *definitions.mentioned_in("\n;".join(codes))}
    if not keeps_definitions:
        form["definitions"] = definitions.text_for(used)
    return as_yaml({key: part for key, part in form.items() if part})


def command(*arguments):
    return subprocess.run([sys.executable, "-m", "troth", *arguments], capture_output=True, text=True)


def drafted(doc, options):
    """The verdicts, once the draft has been accepted."""
    seats = {role: LOCAL if role in options.local else {"function": f"measure:{role}"} for role in ROLES}
    Path("troth.yaml").write_text(as_yaml({"seats": seats}))
    roles = (part for role in ROLES for part in ("--set", f"{role}={role}"))
    if (done := command("draft", doc, "--out", "it.draft.yaml", *roles)).returncode:
        return None, next((line for line in done.stderr.splitlines() if line.startswith("error")), done.stderr)
    if not os.path.exists("it.draft.yaml"):
        return [], None
    if options.keep:
        Path(options.keep, f"{Path(doc).stem}.txt").write_text(done.stdout)
        shutil.copy("it.draft.yaml", Path(options.keep, f"{Path(doc).stem}.draft.yaml"))
    return json.loads(command("draft", doc, "--accept", "it.draft.yaml", "--json").stdout), None


async def on_own_tests(name, forms, mutate):
    """Each form is a folder with the composite, under some rules."""
    figures, tried = Counter(), {}
    async with open_engine(find_project(), alone=True) as engine:
        for form in forms:
            tests = (LIBRARY / f"{name}.test.yaml").read_text().replace(f"subject: {name}\n", f"subject: {name}.yaml\n")
            Path(form, "own.test.yaml").write_text(tests)
            tried[form] = [await try_case(engine, case) for case in read_cases(f"{form}/own.test.yaml")]
        sound = [at for at, one in enumerate(tried["none"]) if not (one.failures or tried["own"][at].failures)]
        failing = [tried["drafted"][at] for at in sound if tried["drafted"][at].failures]
        wrong = {found.message for one in failing for found in one.ending.run.errors[:1]}
        figures["wrong"] = len(wrong)
        passing = [at for at in sound if not tried["drafted"][at].failures]
        for form in forms if mutate else ():
            async for mutation in mutations(engine, [tried[form][at] for at in passing]):
                figures[f"{form} mutants"] += len(mutation.outcomes)
                figures[f"{form} caught"] += sum(one.caught_by == "clause" for one in mutation.outcomes)
    return figures, wrong


def measure(name, options):
    source = Path(name).resolve() if os.path.isfile(name) else None
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        Path(".git").mkdir()
        original, doc = troth.load(source or f"std/{name}"), source.name if source else f"{name}.yaml"
        Path(doc).write_text(source.read_text() if source else stripped(original, keeps_definitions=False))
        verdicts, failure = drafted(doc, options)
        pairs = zip(troth.load(doc).clauses, original.clauses, strict=True)
        ruled = [now for now, before in pairs if now.rules and not any(rule.otherwise for rule in before.rules)]
        figures = Counter(one["verdict"] for one in verdicts or ())
        figures += Counter(clauses=len(original.clauses), ruled=len(ruled), failed=failure is not None)
        figures["vacuous"] = sum(one.code == "W126" for one in troth.check(doc))
        if source or failure:
            return figures, [failure] if failure else []
        bare = stripped(original, keeps_definitions=True)
        forms = {"none": bare, "drafted": bare, "own": as_yaml(export(original))}
        for form, text in forms.items():
            Path(form).mkdir()
            Path(form, doc).write_text(text)
        if os.path.exists(f"{name}.contract.yaml"):
            shutil.copy(f"{name}.contract.yaml", "drafted")
        more, wrong = asyncio.run(on_own_tests(name, list(forms), options.mutate))
        return figures + more, sorted(wrong)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("docs", nargs="*")
    parser.add_argument("--mutate", action="store_true")
    parser.add_argument("--shift", action="store_true", help="Give each clause the rules of the one before it.")
    parser.add_argument("--ask", type=os.path.abspath)
    parser.add_argument("--keep", type=os.path.abspath, help="A folder for the drafts and their reviews.")
    parser.add_argument("--replies", type=os.path.abspath, default=str(HERE / "replies"))
    parser.add_argument("--local", type=lambda text: text.split(","), default=[])
    options = parser.parse_args()
    paths = os.pathsep.join(filter(None, [str(HERE), os.environ.get("PYTHONPATH")]))
    os.environ |= {
        "REPLIES": options.replies,
        "ASK": options.ask or "",
        "SHIFT": "yes" * options.shift,
        "PYTHONPATH": paths,
    }
    names = options.docs or sorted(path.stem for path in LIBRARY.glob("*.md") if path.stem != "draft-rules")
    total = Counter()
    with ProcessPoolExecutor(1 if options.local else None) as pool:
        for name, (figures, notes) in zip(names, pool.map(measure, names, [options] * len(names)), strict=True):
            print(f"{Path(name).stem}: {figures['ruled']} of {figures['clauses']}", *notes, sep="\n    ", flush=True)
            total += figures
    print(f"\n{total['ruled']} of {total['clauses']} clauses get a rule: {total['ruled'] / total['clauses']:.0%}")
    print(
        ", ".join(
            f"{total[key]} {key}" for key in ("kept", "partial", "violated", "rejected", "vacuous", "wrong", "failed")
        )
    )
    for form in ("none", "drafted", "own") if options.mutate else ():
        caught, made = total[f"{form} caught"], total[f"{form} mutants"]
        print(f"rules, {form}: a clause catches {caught} of {made} mutants, {caught / max(made, 1):.0%}")
    return bool(
        total["vacuous"]
        or (not (options.docs or options.local or options.shift) and total["ruled"] < 0.6 * total["clauses"])
    )


if __name__ == "__main__":
    sys.exit(main())
