"""What a loop can reach, and its limits."""

import asyncio
import shutil
import subprocess
import sys
import sysconfig

import pytest
from conftest import ROOT, Recorder, attempt, cli, codes, composite, serve

import troth

QUICK = {"step_seconds": 0.3}


def result(loop, **parts):
    return troth.run(composite(loop, slots=(), **parts)).result


def test_the_host_is_out_of_reach():
    names = ["require", "process", "fetch", "std", "os", "host", "setTimeout", "performance", "WeakRef"]
    assert result(f"return {names}.filter(name => name in globalThis)") == []
    assert codes(attempt(composite("return import('os')", slots=()))) == ["E404"]


def test_time_and_chance_are_fixed(monkeypatch):
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    loop = "return [Date.now(), +new Date(), new Date(5).getHours(), +new (new Date().constructor)(), Math.random()]"
    assert result(loop) == result(loop)
    assert result(loop)[:4] == [0, 0, 0, 0]


@pytest.mark.parametrize(
    "text", ["😀 \0 \ud800 \u2028", "{{ 7 * 7 }} ${x} `", "x" * 3_000_000], ids=["odd", "code", "long"]
)
def test_input_and_replies_stay_text(text):
    path = composite(
        "return await rlm(render('t', { text }), null, { use: worker }) + ''",
        config={"text": "string"},
        templates={"t": "{{ text }}"},
        schemas={"text": {"minLength": 1}},
    )
    assert troth.run(path, {"text": text}, seats={"default": lambda request: request.brief}).result == text


@pytest.mark.parametrize(
    ("loop", "says"),
    [
        ("while (true) {}", "CPU"),
        ("await null; for (;;) await null", "CPU"),
        ("for (;;) try { while (true) {} } catch {}", "CPU"),
        ("new Promise(() => { while (true) {} }).catch(() => {}); return 1", "CPU"),
        ("return /^(a+)+$/.test('a'.repeat(60) + 'b')", "CPU"),
        ("return Array(2 ** 32 - 1).fill(0).length", "CPU memory"),
        ("const all = []; for (;;) all.push(new Uint8Array(2 ** 25))", "memory"),
        ("let text = 'x'; for (;;) text += text", "memory"),
        ("const dive = () => dive() + 1; return dive()", "stack"),
        ("return render('spin')", "CPU"),
    ],
)
def test_runaways_are_stopped(loop, says):
    spin = "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}"
    run = attempt(
        composite(loop, slots=(), templates={"spin": spin} if "render" in loop else {}),
        limits=QUICK if "CPU" in says else {},
    )
    assert run.status == "failed"
    assert codes(run) == ["E405"]
    assert any(word in run.diagnostics[0].message for word in says.split())


@pytest.mark.parametrize(
    ("loop", "says"),
    [
        ("await new Promise(() => {})", "never happen"),
        ("throw 'plain'", "plain"),
        ("return { n: NaN }", "NaN at `n`"),
        ("__compositeState.seen = new Map()", "Map at `seen`"),
        ("const o = {}; o.o = o; return o", "circular"),
        ("return [1n]", "bigint"),
        ("return [rlm('a', null, { use: worker })]", "await it first"),
        ("let deep = []; for (let i = 0; i < 100; i++) deep = [deep]; return deep", "nest"),
        ("await rlm(`${{}}`, null, { use: worker })", "JSON.stringify"),
        ("const o = { use: worker }; await rlm('a', o)", "options go third"),
        ("try { await rlm('a', null, { ['uses']: worker }) } catch {}", "unknown option `uses`"),
        ("await rlm('a', null, { use: undefined ?? void 0 })", "`use` is undefined"),
        ("return render('t', {})", "'missing' is undefined"),
        ("return render('escape', {})", "unsafe"),
        ("Object.prototype.toJSON = () => 1; return 1", "cannot be carried"),
    ],
)
def test_loop_errors_say_what_is_wrong(loop, says):
    model = Recorder()
    templates = {"t": "{{ missing }}", "escape": "{{ ''.__class__.__mro__ }}"}
    run = attempt(composite(loop, templates=templates), seats=model.seats)
    assert codes(run) == ["E404"]
    assert model.requests == []
    assert says in run.diagnostics[0].message


@pytest.mark.parametrize(
    "line", ["const é = 'é'; null.boom;", "while (true) Math.abs(1);", "Math.abs(1); while (true) Math.abs(1);"]
)
def test_errors_point_at_their_line_in_the_document(line, folder):
    (folder / "a.md").write_text(f"---\nkind: composite\n---\n\n### Delegation\n\n```js\nawait null;\n{line}\n```\n")
    cause = attempt("a.md", limits=QUICK).diagnostics[0]
    assert cause.line == 9
    assert "null" not in line or line[cause.column - 1 :].startswith("null")


def test_text_that_already_says_object_object_is_no_error():
    path = composite("return rlm(text, null, { use: worker })", config={"text": "string"})
    assert troth.run(path, {"text": "Why [object Object]?"}, seats=Recorder().seats).result == "fine"


def test_a_slot_is_a_boxed_string_that_remembers_its_slot():
    path = composite(
        "await rlm('x', null, { use: second }); return [`${first}`, JSON.stringify(second), first === second]",
        slots=("first", "second"),
        ensures=[{"text": "Told apart", "check": "calls.first.length === 0 && calls.second[0].target === 'default'"}],
    )
    assert troth.run(path, seats=Recorder().seats).result == ["default", '"default"', False]


def test_templates_print_data_as_json():
    assert (
        result("return render('t', { v: { items: [true, null, 'é'] } })", templates={"t": "{{ v.items }}"})
        == '[true, null, "é"]'
    )


def test_a_slow_schema_is_stopped_too():
    levels = {f"l{n}": {"allOf": [{"$ref": f"#/$defs/l{n + 1}"}] * 2} for n in range(40)} | {"l40": {"minLength": 9}}
    path = composite(
        "return 1", slots=(), config={"text": "string"}, schemas={"text": {"$ref": "#/$defs/l0", "$defs": levels}}
    )
    assert codes(attempt(path, {"text": "short"}, limits=QUICK)) in (["E405"], ["E202"] * 5, ["E202"])


@pytest.mark.heavy
def test_a_run_survives_a_neighbour_that_kills_their_worker():
    killer = composite(
        "await rlm('x', null, { use: worker }); for (;;) render('t')", name="killer", templates={"t": ""}
    )
    honest = composite(
        "const a = await rlm('a', null, { use: worker }); return a + await rlm('b', null, { use: worker })",
        invariants=[{"text": "Few", "check": "calls.worker.length < 3"}],
    )

    async def both():
        reached, killed = asyncio.Event(), asyncio.Event()

        async def patient(request):
            if request.brief == "b":
                reached.set()
                await killed.wait()
            return request.brief

        survivor = asyncio.create_task(troth.arun(honest, seats={"default": patient}))
        await reached.wait()
        with pytest.raises(troth.TrothError, match="E405"):
            await troth.arun(killer, seats=Recorder().seats, limits=QUICK)
        killed.set()
        return await survivor

    run = asyncio.run(both())
    assert run.result == "ab"
    assert run.usage.calls == 2


@pytest.mark.parametrize(
    "loop",
    [
        "await Promise.reject(null)",
        "throw 'InternalError: out of memory'",
        "throw new Error('RangeError: Maximum call stack size exceeded')",
    ],
)
def test_what_a_loop_throws_is_not_taken_for_a_limit(loop):
    assert codes(attempt(composite(loop, slots=()))) == ["E404"]


@pytest.mark.heavy
def test_null_is_still_the_loops_own_after_another_has_filled_the_worker():
    full = composite("let list = null; for (;;) list = { list }", slots=(), name="full")

    async def work(client):
        runs = []
        for path in (full, composite("throw null", slots=())):
            with pytest.raises(troth.TrothError) as raised:
                await client.run(path)
            runs.append(raised.value.cause)
        return runs

    first, second = serve(work, limits={"step_seconds": 30})
    assert "out of memory" in first.message
    assert second.code == "E404"


def test_troth_runs_when_it_is_found_through_sys_path():
    shutil.copytree(ROOT / "interpreter/troth", "elsewhere/troth")
    shutil.copytree(ROOT / "composites", "elsewhere/troth/composites")
    paths = ["elsewhere", sysconfig.get_path("purelib")]
    code = (
        f"import sys; sys.path += {paths}; import troth; print(troth.run({composite('return 7', slots=())!r}).result)"
    )
    assert subprocess.run([sys.executable, "-S", "-c", code], capture_output=True, text=True).stdout == "7\n"


def test_logs_have_a_limit():
    done = cli("run", composite("for (let n = 0; n < 50000; n++) console.log(n); return 1", slots=()))
    assert done.out == "1\n"
    assert done.err.count("log: ") == 10_001
    assert "the rest is left out" in done.err
