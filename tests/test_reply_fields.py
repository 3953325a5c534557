"""The shape that `ensures` gives a reply, and loops that read what a reply cannot have."""

import json

import pytest
from conftest import Recorder, attempt, cli, codes, composite, write

import troth

ASK = "rlm('Is it unsafe?', null, { use: gate })"
CLOSED = {"type": "object", "properties": {"unsafe": {"type": "boolean"}}, "additionalProperties": False}


def gate(loop, ensures=None, **parts):
    return composite(loop, slots={"gate": ensures and {"ensures": ensures}}, **parts)


def schema_for(ensures):
    model = Recorder(OSError())
    attempt(gate(f"return {ASK}", ensures), seats=model.seats)
    return model.requests[0].schema


def test_a_gate_in_words_blocks(provider):
    path = gate(f"const v = await {ASK}; return v.unsafe ? 'blocked' : 'published'", "unsafe (true or false), reason")
    script = write("script.yaml", {"gate": [{"unsafe": "false", "reason": ""}, {"unsafe": True, "reason": "It is."}]})
    assert cli("run", path, "--script", script).out == "blocked\n"


@pytest.mark.parametrize(
    ("written", "type_"),
    [
        ("a", None),
        ("a (why it is so)", None),
        ("a (1-2 sentences)", None),
        ("a (phone number)", None),
        ("**a** (True/False)", "boolean"),
        ("a: true if it is unsafe", "boolean"),
        ("a [bool]", "boolean"),
        ("a (0-10)", "number"),
        ("a (a number from 0 to 1)", "number"),
        ("a (optional, a whole number)", "integer"),
        ("a (list of strings)", "array"),
        ("a (string, yes or no)", "string"),
        ("a (true, false)", "boolean"),
        ("a (T/F)", "boolean"),
        ("a (true if so, else false)", "boolean"),
        ("a (number of the customer)", None),
        ("a (decimal string)", None),
        ("a (strong)", None),
    ],
)
def test_two_names_are_an_object_and_words_may_be_types(written, type_):
    assert schema_for(f"{written}, reason (one sentence)")["properties"]["a"].get("type") == type_


@pytest.mark.parametrize("ensures", ["unsafe", "unsafe (true or false)", "unsafe (boolean), a short reason"])
def test_one_name_or_a_phrase_is_text(ensures):
    assert schema_for(ensures) is None


@pytest.mark.parametrize(
    "written",
    [
        "a (yes or no)",
        "a (boolen)",
        "a (number, min: 0)",
        "a (string, number)",
        "reason",
        "a (bolean or null)",
        "a (true or false or unknown)",
        "a (true when fine, else the reason)",
    ],
)
def test_words_that_would_enforce_less_than_they_say_are_refused(written):
    assert [found.code for found in troth.check(gate(f"return {ASK}", f"{written}, reason"))] == ["E103"]


@pytest.mark.parametrize(
    "loop",
    [
        f"const v = await {ASK}; return v.unsafe",
        f"return (await {ASK})?.unsafe ?? false",
        f"const {{ unsafe = false }} = await {ASK}; return unsafe",
        f"return {ASK}.then(v => v['unsafe'])",
        f"let v = null; while (!v?.unsafe) v = await {ASK}; return `${{v}}`",
        f"const [a, b] = await Promise.all([{ASK}, {ASK}]); return b.unsafe",
        f"const all = await Promise.all([1, 2].map(() => {ASK})); return all.some(v => v.unsafe)",
        f"const all = []; for (const n of [1]) all.push({{ n, v: await {ASK} }}); for (const {{ v }} of all) return v.unsafe",
        f"const ask = async () => {ASK}; function bad(v) {{ return v.unsafe }} return bad(await ask())",
        f"__compositeState.v = await {ASK}; return __compositeState.v.unsafe",
        "return (await Promise.all([gate, gate].map(use => rlm('?', null, { use })))).some(v => v.unsafe)",
        "for (const one of [gate]) return (await rlm('?', null, { use: one })).unsafe",
        "const ask = (use, brief) => rlm(brief, null, { use }); return (await ask(gate, '?')).unsafe",
        "const s = __compositeState; return (await rlm('?', null, { use: s.gate })).unsafe",
        "const options = { use: gate }; return (await rlm('?', null, options)).unsafe",
        f"let v; try {{ v = await {ASK} }} catch {{ v = await {ASK} }} return v.unsafe",
        f"const v = gate ? await {ASK} : await {ASK}; return v.unsafe",
        f"const all = []; all[0] = await {ASK}; for (const [at, v] of all.entries()) return v.unsafe",
    ],
)
def test_a_field_of_text_is_refused_before_anything_is_sent(loop, provider):
    run = attempt(gate(loop), seats={"default": provider.seat()})
    assert codes(run) == ["E218"]
    assert "`unsafe`" in run.diagnostics[0].message
    assert provider.seen == []
    assert [found.code for found in troth.check("sample.yaml")] == ["W123"]
    assert attempt("sample.yaml", seats=Recorder({"unsafe": True}).seats).status == "ok"  # A function may give one.


@pytest.mark.parametrize(
    "loop",
    [
        f"const v = await {ASK}; return typeof v === 'string' ? v : v.unsafe",
        f"const v = await {ASK}; return v.unsafe ?? String(v)",
        f"const v = await {ASK}; return v.unsafe ?? v.includes('yes')",
        f"const v = await {ASK}; return [v.length, v[0]]",
        f"let v = await {ASK}; v = JSON.parse(v); return v.unsafe",
        f"const v = await {ASK}; return [{{ unsafe: 1 }}].map(v => v.unsafe)",
        f"const [a, b] = await Promise.all([{ASK}, {{ unsafe: 1 }}]); return b.unsafe",
        f"const kept = {{ text: await {ASK}, data: {{}} }}; return kept.data.unsafe",
        "return (await rlm('x', null, { use: gate, schema: { type: 'object' } })).unsafe",
        f"const v = await {ASK}.catch(e => ({{ error: e.message }})); return v.error ? 'sorry' : v",
        f"let v; try {{ v = await {ASK} }} catch {{ v = {{ failed: true }} }} return v.failed",
        f"const v = gate ? await {ASK} : {{ skipped: true }}; return v.skipped",
        f"const v = (await {ASK}) || {{ empty: true }}; return v.empty",
        f"return (await Promise.all([{ASK}, {{ a: 1 }}])).at(-1).a",
        "const ask = use => rlm('?', null, { use }); await ask(gate); return (await ask(gate + '')).a",
    ],
)
def test_a_loop_that_handles_text_is_left_alone(loop):
    assert troth.check(gate(loop)) == []


@pytest.mark.parametrize(
    ("read", "parts"),
    [
        ("v.unsfe", {"ensures": "unsafe, reason"}),
        ("v.harmful", {"schemas": {"gate": CLOSED}}),
        ("v.all.some(one => one.harmful)", {"schemas": {"gate": {"properties": {"all": {"items": CLOSED}}}}}),
        ("v.unsafe", {"ensures": "unsafe (boolean)"}),
    ],
)
def test_a_field_that_the_schema_lacks_is_refused_whatever_fills_the_slot(read, parts):
    path = gate(f"const v = await {ASK}; return {read}", **parts)
    assert [found.code for found in troth.check(path)] == ["E218"]
    assert codes(attempt(path, seats=Recorder().seats)) == ["E218"]


def test_a_field_that_the_loop_sets_may_be_read():
    assert troth.check(gate(f"const v = await {ASK}; v.id = 1; return v.id", schemas={"gate": CLOSED})) == []


@pytest.mark.parametrize("test", ["/unsafe/.test(v)", "v === 'unsafe'", "v.includes('unsafe')", "String(v) > ''"])
def test_an_object_is_not_taken_for_text(test):
    [found] = troth.check(gate(f"const v = await {ASK}; return {test}", "verdict, reason"))
    assert found.code == "E218"
    assert "{type: string}" in found.help


def test_a_schema_in_the_call_is_read_too():
    loop = f"const schema = {json.dumps(CLOSED)}; return (await rlm('x', null, {{ use: gate, schema }})).harmful"
    assert [found.code for found in troth.check(gate(loop))] == ["E218"]


def test_a_child_is_refused_before_it_sends_anything(provider):
    gate(f"return (await {ASK}).unsafe", name="composites/child")
    parent = composite("return rlm('Go', null, { use: 'child' })", slots=(), name="parent")
    assert codes(attempt(parent, seats={"default": provider.seat()})) == ["E218"]
    assert provider.seen == []


def test_a_format_is_enforced_on_input_and_replies():
    dated = {"type": "string", "format": "date"}
    path = gate(f"return {ASK}", config={"due": "string"}, schemas={"due": dated, "gate": dated})
    assert codes(attempt(path, {"due": "next week"}, seats=Recorder().seats)) == ["E202"]
    assert troth.run(path, {"due": "2030-01-31"}, seats=Recorder("soon", "2030-02-01").seats).result == "2030-02-01"
    assert cli("run", path, "--set", "due=2030-01-31", "--dry-run", "--json").json["diagnostics"] == []


def test_a_computed_schema_with_an_unknown_keyword_is_not_sent():
    model = Recorder()
    loop = "try { return await rlm('x', null, { use: gate, schema: { ['maxlength']: 3 } }) } catch { return 1 }"
    assert codes(attempt(gate(loop), seats=model.seats)) == ["E404"]
    assert model.requests == []
