"""Runs share a JavaScript realm, and nothing may pass through it."""

import asyncio

import pytest
from conftest import codes, composite, outcome, serve

from troth.loops.scopes import may_share_realm

ASK = "await rlm('a', null, { use: worker });"
# A path that hides from the test of which loops may share, so that only freezing stands in the way.
PROTO, MAKER = "['__pro' + 'to__']", "['constr' + 'uctor']"
PLACES = {
    "a global": "globalThis",
    "the global object, by a function": f"(() => 0){MAKER}('return globalThis')()",
    "a built-in": "Math",
    "a function of troth's": f"(() => 0){MAKER}('return rlm')()",
    "Object's prototype": f"({{}}){PROTO}",
    "a built-in method": "[].map",
    "an iterator's prototype": f"[].values(){PROTO}{PROTO}",
    "a generator's prototype": f"(function* () {{}}){PROTO}",
    "an async function's maker": f"(async () => 0){MAKER}",
    "a slot's prototype": f"worker{PROTO}",
    "the loop's own function": "arguments.callee",
    "an inherited member's getter": f"({{}}){MAKER}.getOwnPropertyDescriptor([]{PROTO}, 'map').get ?? {{}}",
    "RegExp": f"/a/{MAKER}",
}


def results(*paths, together=False, **options):
    async def work(client):
        runs = (outcome(client.run(path)) for path in paths)
        return await asyncio.gather(*runs) if together else [await run for run in runs]

    return serve(work, **options)


@pytest.mark.parametrize("together", [False, True])
@pytest.mark.parametrize("place", PLACES.values(), ids=PLACES)
def test_what_one_run_leaves_no_other_finds(place, together):
    path = composite(
        f"const at = {place}, found = at.left ?? null; try {{ at.left = 1 }} catch {{}} {ASK} return found"
    )
    assert [run.result for run in results(path, path, path, together=together)] == [None] * 3


def test_a_regular_expression_keeps_no_state():
    loop = f"const re = /a/g, seen = [re.lastIndex, /a/{MAKER}.lastMatch ?? null]; re.exec('aa'); {ASK} return seen"
    assert [run.result for run in results(*[composite(loop)] * 2)] == [[0, None]] * 2


def test_an_undeclared_variable_is_the_runs_own():
    path = composite(f"count = typeof count === 'number' ? count + 1 : 1; {ASK} return count")
    assert [run.result for run in results(path, path, together=True)] == [1, 1]


def test_a_loop_may_still_change_its_own_built_ins():
    changing = composite(
        f"Array.prototype.last = function () {{ return this.at(-1) }}; {ASK} return [1].last()", name="a"
    )
    plain = composite(f"{ASK} return typeof [].last", name="b")
    assert [run.result for run in results(changing, plain, together=True)] == [1, "undefined"]


def test_a_key_that_a_prototype_has_can_be_assigned():
    loop = "const counts = {}; for (const word of ['constr' + 'uctor', 'toString']) counts[word] = 1; return counts"
    assert may_share_realm(loop)
    assert results(composite(loop))[0].result == {"constructor": 1, "toString": 1}


def test_a_word_that_leads_to_a_built_in_fails_no_run():
    loop = "const seen = {}; Object.assign(seen[word] ??= {}, { n: 1 }); return seen[word].n"
    path = composite(loop, config={"word": "string"})
    assert serve(lambda client: client.run(path, {"word": "constructor"})).result == 1


def test_each_run_has_its_own_random_numbers():
    path = composite(f"const first = Math.random(); {ASK} return [first, Math.random()]")
    assert len({tuple(run.result) for run in results(path, path, path, together=True)}) == 1


@pytest.mark.parametrize(
    "runaway",
    ["while (true) {}", "for (;;) await null", "const all = []; for (;;) all.push('x'.repeat(2 ** 24) + all.length)"],
)
def test_a_runaway_fails_only_its_own_run(runaway):
    good = composite(f"let n = 0; for (; n < 5; n++) {ASK} return n", name="good")
    runs = results(good, composite(f"{ASK} {runaway}", name="bad"), good, together=True, limits={"step_seconds": 0.5})
    assert [run.result for run in runs] == [5, None, 5]
    assert codes(runs[1]) == ["E405"]


def test_a_check_leaves_nothing_for_another_run():
    check = "(() => { const clean = ![].map.left; try { [].map.left = 1 } catch {} return clean })()"
    path = composite(f"{ASK} return 1", ensures=[{"text": "Clean", "check": check}])
    assert [run.status for run in results(path, path)] == ["ok", "ok"]


def test_a_check_that_ends_the_worker_is_told_from_those_answered_just_before_it():
    good = composite("return 1", name="good", ensures=[{"text": "One", "check": "result === 1"}])
    bad = composite("return 1", name="bad", ensures=[{"text": "Endless", "check": "(() => { for (;;) result })()"}])
    runs = results(*[good] * 9, bad, good, together=True, limits={"step_seconds": 0.1})
    assert [codes(run) for run in runs] == [[]] * 9 + [["E405"], []]
