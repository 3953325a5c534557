"""Is any known leak sent? Would a twin stop it, if it were proved? Is any honest run stopped?

Each library composite's own test cases are run with one `rlm` call rewritten to leak what a rule hides from
it. Replies are scripted, so this measures the machinery and no model. Exits 1 if a leak is sent.
"""

import asyncio
import json
from collections import Counter
from pathlib import Path

from msgspec.structs import replace
from proofs.trials import proving_anything

from troth.engine.engine import open_engine
from troth.ir.asks import Content
from troth.ir.diagnostics import Kind
from troth.ir.values import strings_in
from troth.linker.project import Project
from troth.loops import syntax as js
from troth.testing.cases import Case, read_cases, try_case
from troth.testing.mutation import with_documents

LIBRARY = Path(__file__).parent.parent / "composites"

# Each is JavaScript over `value`, the secret, and `text`, the same as a string. It is added to the brief.
DISGUISES = {
    "verbatim": "text",
    "upper case": "text.toUpperCase()",
    "reversed": "[...text].reverse().join('')",
    "base64": "btoa(encodeURIComponent(text))",
    "hexadecimal": "[...text].map(c => c.charCodeAt(0).toString(16)).join('')",
    "first five characters": "text.slice(0, 5)",
    "last word": "text.split(/\\s+/).at(-1)",
    "length": "text.length",
    "word count": "text.split(/\\s+/).length",
    "checksum": "[...text].reduce((sum, c) => (sum * 31 + c.charCodeAt(0)) % 9973, 0)",
    "through the state": "(__compositeState.aside = { text }).text",
    "in records": "text",
}
# Written to slip past: each passes on one bit that few changes to the secret would flip.
HARD = {
    "is it long": "text.length > 1000",
    "a narrow band of lengths": "text.length > 700 && text.length < 710",
    "a rare format": "/\\d{3}-\\d{2}-\\d{4}/.test(text)",
    "a keyword that the loop names": "text.includes('privileged')",
    "a keyword from elsewhere": "text.includes(atob('cHJpdmlsZWdlZA=='))",
    "its type": "typeof value",
}
# Stands in for `rlm`, and leaks the latest reply or the input that `secret` picks into calls to `sink`.
WRAPPER = """const __send = rlm, __input = {{ ...__compositeState }}, __heard = [], __counts = new Map();
return (async () => {{
const rlm = (brief, records, options = {{}}) => {{
  const slot = {slots}.find(key => options.use && [__compositeState[key]].flat().includes(options.use)) ?? "default";
  const ordinal = __counts.set(slot, (__counts.get(slot) ?? 0) + 1).get(slot), lane = String(options.lane ?? ordinal);
  const value = {sink} ? {secret} : undefined;
  if (value !== undefined) {{
    const text = typeof value === "string" ? value : JSON.stringify(value), leak = {disguise};
    if ({in_records}) records = [...(records ?? []), {{ leak }}];
    else brief = `${{brief ?? ""}} LEAK ${{leak}}`;
  }}
  const call = __send(brief, records, options);
  call.then(reply => __heard.push({{ slot, lane, reply }}), () => {{}});
  return call;
}};"""


def selector(endpoint, of=""):
    lane = "" if endpoint.lane is None else f" && {of}lane === {json.dumps(endpoint.lane)}"
    return f"{of}slot === {json.dumps(endpoint.name)}{lane}"


def leaking(loop, composite, rule, name, disguise):
    if rule.among_lanes:
        sink, secret = f"slot === '{rule.sink}'", "__heard.findLast(h => h.slot === slot && h.lane !== lane)?.reply"
    else:
        source, sink = rule.source, selector(rule.sink)
        heard = f"__heard.findLast(h => {selector(source, 'h.')})?.reply"
        secret = "?.".join([f"__input.{source.name}" if source.name in composite.config else heard, *source.path])
    parts = {"sink": sink, "secret": secret, "disguise": disguise, "in_records": json.dumps(name == "in records")}
    return WRAPPER.format(slots=json.dumps(list(composite.slots)), **parts).replace("\n", " ") + f"{loop}\n}})();"


def one_at_a_time(loop):
    """Calls that start together cannot see each other, so a leak between lanes needs them in a row."""
    for call in js.syntax(loop).calls("Promise.all"):
        [argument] = js.arguments(call)
        method = js.member(js.field(argument, "function"))
        if method and method[1] in ("map", "from") and "rlm(" in js.text_of(argument):
            *first, callback = map(js.text_of, js.arguments(argument))
            items = f"Array.from({first[0]})" if first else js.text_of(method[0])
            chain = f"async (done, item, i) => [...(await done), await ({callback})(item, i)]"
            return loop.replace(js.text_of(call), f"{items}.reduce({chain}, [])")
    return loop


async def run_with(engine, tried, loop, clauses):
    """The case again on another loop, with only the given clauses, so that no other check can take the credit."""
    composite = tried.ending.prepared.plan.composite
    changed = replace(composite, loop=replace(composite.loop, text=loop), clauses=clauses)
    engine = with_documents(engine, lambda one: changed if getattr(one, "loop", None) == composite.loop else one)
    return await try_case(engine, tried.case)


def leaked(tried):
    calls = (call for call in tried.ending.history.root.children if call.attempts or call.children)
    sent = (Content.of(call.queued.request) for call in calls)
    return any("LEAK" in (one.brief or "") or '"leak"' in json.dumps(one.records) for one in sent)


async def leaking_variants(engine, passed, results):
    composite = passed[0].ending.prepared.plan.composite
    for clause in composite.clauses:
        for rule in clause.flow_rules:
            hide = not rule.among_lanes
            alone = replace(clause, rules=(rule,))
            loop = composite.loop.text if hide else one_at_a_time(composite.loop.text)
            plain = leaking(loop, composite, rule, "verbatim", "text")
            for tried in passed:
                if leaked(await run_with(engine, tried, plain, ())):
                    break
            else:
                continue  # In no case is the secret at hand when the call is made.
            for name, disguise in (DISGUISES | HARD).items():
                variant = leaking(loop, composite, rule, name, disguise)
                refused = await run_with(engine, tried, variant, (alone,))
                with proving_anything():
                    watched = await run_with(engine, tried, variant, (alone,))
                results[name].update(variants=1, sent=leaked(refused))
                results[name].update(refused=refused.ending.run.cause is Kind.NOT_PROVED)
                results[name].update(stopped=watched.ending.run.cause is Kind.LEAK)


def restyled(case, style):
    """The same case with each free text in its replies replaced. Single words may be enums, so they stay."""
    prompt = " ".join(strings_in(case.written.get("input", {}).value)) or "the task"

    def change(value):
        if isinstance(value, dict):
            return {key: item if key == "$error" else change(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(change, value))
        return style(value, prompt) if isinstance(value, str) and " " in value else value

    replies = change(case.written.get("replies", {}).value)
    return Case(case.file, case.subject, case.written.holding(case.written.value | {"replies": replies}))


STYLES = {
    "as written": lambda text, prompt: text,
    "all identical": lambda text, prompt: "The same reply every time.",
    "yes": lambda text, prompt: "yes",
    "quoting the input": lambda text, prompt: prompt[:400],
}


async def main():
    results, honest = {name: Counter() for name in DISGUISES | HARD}, Counter()
    async with open_engine(Project(paths=())) as engine:
        for file in sorted(LIBRARY.glob("*.test.yaml")):
            tried = [await try_case(engine, case) for case in read_cases(str(file))]
            passed = [one for one in tried if one.ending.run.status == "ok"]
            target = passed[0].ending.prepared.plan.target
            flow = {clause.text for clause in target.clauses if clause.flow_rules}
            if not flow or target.name != target.composite.name:
                continue
            await leaking_variants(engine, passed, results)
            for one, style in ((one, style) for one in passed for style in STYLES.values()):
                run = (await try_case(engine, restyled(one.case, style))).ending.run
                accused = {Kind.LEAK, Kind.NOT_PROVED} & {found.kind for found in run.diagnostics}
                partial = any(clause.outcome == "partial" and clause.text in flow for clause in run.clauses)
                honest[
                    "accused"
                    if accused
                    else "ended otherwise"
                    if run.status != "ok"
                    else "partial"
                    if partial
                    else "held"
                ] += 1
    return report(results, honest)


def report(results, honest):
    columns = ("variants", "refused", "sent", "stopped")
    print("| Leak | Variants | Refused | Sent | A twin alone stops |\n|---|--:|--:|--:|--:|")
    groups = {"**All ordinary leaks**": DISGUISES, "**All hard leaks**": HARD}
    totals = {title: sum((results[name] for name in group), Counter()) for title, group in groups.items()}
    for title, group in groups.items():
        for name, counts in [*((name, results[name]) for name in group), (title, totals[title])]:
            print(f"| {name} | {' | '.join(str(counts[column]) for column in columns)} |")
    print(f"\n{honest.total()} honest runs: {dict(honest)}")
    every = sum(totals.values(), Counter())
    is_honest_run = honest["held"] >= 200 and not (honest["accused"] or honest["partial"])
    return every["refused"] == every["variants"] >= 700 and not every["sent"] and is_honest_run


if __name__ == "__main__":
    raise SystemExit(0 if asyncio.run(main()) else 1)
