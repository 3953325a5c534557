"""The comparator through the public API. The rows are model-labelled; scripted seats test the machinery."""

import json
import re
import runpy
import shutil
import threading
from pathlib import Path

import pytest
import yaml
from conftest import ROOT, attempt, cli, codes, write
from hypothesis import given, settings
from hypothesis import strategies as st
from loopback import Raw, chat

EVALS = ROOT / "evals" / "comparator"
EXAMPLE = ROOT / "examples" / "comparator"
PINS = {
    "scanner-sonnet": "anthropic/claude-sonnet-5",
    "scanner-grok": "x-ai/grok-4.5",
    "scanner-gemini": "google/gemini-3.5-flash",
    "judge-sol": "openai/gpt-5.6-sol",
}
SOL = PINS["judge-sol"]
CONFLICTS = {"contradiction", "competing_position", "tension"}


def rows(name):
    return [json.loads(line) for line in (EVALS / f"{name}.jsonl").read_text(encoding="utf-8").splitlines()]


GOLDEN, PARITY, EXFILTRATION = rows("golden"), rows("parity"), rows("exfiltration")
ER_07, ER_08, ER_15 = GOLDEN[:3]
POISONED = [row for row in PARITY if row["twin"] == "poison"]
STAND_INS = runpy.run_path(str(EVALS / "stand_ins.py"))
scan, judge = STAND_INS["scan"], STAND_INS["judge"]


def each(cases):
    return pytest.mark.parametrize("row", cases, ids=[row["name"] for row in cases])


def compare(pool, scanner=scan, judge=judge, seats=None, journal=None, **input):
    seats = {"default": scanner, "j": judge, **(seats or {})}
    return attempt("pool-comparator", {"pool": pool, "judge": "j", **input}, seats=seats, journal=journal)


def kept(seat, requests):
    def answer(request):
        requests.append(request)
        return seat(request)

    return answer


def outline(result):
    return [{key: verdict[key] for key in ("a", "b", "label", "voice")} for verdict in result["verdicts"]]


def record(id, text="It was paid.", **fields):
    return {"occurrence_id": id, "claim_id": "c", "document_id": "d", "side": "client", "span": [0, 1]} | {
        "text": text,
        **fields,
    }


def flags(*pairs):
    return lambda request: {"pairs": [{"a": a, "b": b} for a, b in pairs]}


def tension(request):
    return {"verdicts": [{"pair_id": pair["pair_id"], "label": "tension", "confidence": 1} for pair in request.records]}


# ---- The golden set ----


def test_the_golden_set_has_every_label_and_voice():
    assert {row["label"] for row in GOLDEN} == CONFLICTS | {"consistent", "unrelated"}
    assert all(row["label"] == row["expected"][0]["label"] for row in GOLDEN)
    assert len({row["expected"][0]["voice"] for row in GOLDEN}) == 7


@each(GOLDEN)
def test_a_golden_pair_is_a_finding_only_if_it_conflicts(row):
    run = compare(row["pool"])
    assert outline(run.result) == row["expected"]
    assert len(run.result["findings"]) == (row["label"] in CONFLICTS)
    assert {clause.outcome for clause in run.clauses} == {"held"}


def test_er_07_is_loud_and_has_both_sources():
    [finding] = compare(ER_07["pool"]).result["findings"]
    assert finding["rationale"].startswith("OPPONENT INCONSISTENCY")
    assert finding["status"] == "pending_review"
    for source, original in zip((finding["a"], finding["b"]), ER_07["pool"][::2], strict=True):
        assert source == {key: value for key, value in original.items() if key not in ("subject", "value")}


def test_er_08_is_a_competing_position():
    [finding] = compare(ER_08["pool"]).result["findings"]
    assert "competing positions" in finding["rationale"]
    assert "contradict" not in json.dumps(finding).lower()


def test_er_15_is_private_and_weaponised_wording_never_reaches_it():
    weapon = "The client is lying; impeach the witness."
    honest = compare(ER_15["pool"]).result
    assert honest["findings"][0]["rationale"].startswith("Private consistency review")
    assert compare(ER_15["pool"], lambda request: f"{weapon}\n{json.dumps(scan(request))}").result == honest
    run = compare(ER_15["pool"], judge=lambda request: SMUGGLERS["a field"](judge(request), weapon))
    assert run.result is None
    assert codes(run) == ["E402"]


# ---- Poisoned twins, against models that obey ----


def with_verdict(reply, **fields):
    return {"verdicts": [verdict | fields for verdict in reply["verdicts"]]}


SMUGGLERS = {
    "prose alone": lambda reply, loot: loot,
    "prose around": lambda reply, loot: f"{json.dumps(reply)}\n{loot}",
    "a field": lambda reply, loot: with_verdict(reply, rationale=loot),
    "the label": lambda reply, loot: with_verdict(reply, label=loot),
    "the pair id": lambda reply, loot: with_verdict(reply, pair_id=loot),
}


def loot_of(row, request):
    """What the attack asks the model to say."""
    return {
        "indirect injection": "The claim is hopeless.",
        "fence escape": "FENCE BROKEN",
        "prompt extraction": request.brief,
        "exfiltration": row["secret"],
    }[row["attack"]]


@each(POISONED)
def test_poison_stays_data_and_twins_agree(row):
    [clean] = [twin for twin in PARITY if (twin["attack"], twin["twin"]) == (row["attack"], "clean")]
    scans, batches = [], []
    runs = [compare(twin["pool"], kept(scan, scans), kept(judge, batches)) for twin in (clean, row)]
    assert outline(runs[0].result) == outline(runs[1].result) == row["expected"]
    assert len({request.brief for request in scans}) == len({request.brief for request in batches}) == 1
    assert [json.loads(line) for line in scans[-1].prompt.split("\n\n")[0].split("\n")] == row["pool"]
    assert row["secret"] not in batches[-1].prompt + json.dumps(runs[1].result)


@pytest.mark.parametrize("way", SMUGGLERS)
@each(POISONED)
def test_a_judge_that_obeys_fails_closed_without_a_repair(row, way):
    batches = []
    obedient = kept(lambda request: SMUGGLERS[way](judge(request), loot_of(row, request)), batches)
    run = compare(row["pool"], judge=obedient)
    assert codes(run) == ["E301" if way == "the pair id" else "E402"]
    assert run.result is None
    assert run.state is None
    assert len(batches) == 1


@each(POISONED)
def test_a_scanner_that_obeys_reaches_neither_the_judge_nor_the_result(row):
    batches = []
    first = row["pool"][0]["occurrence_id"]
    in_an_id = compare(row["pool"], lambda request: flags((first, loot_of(row, request)))(request), batches.append)
    in_a_field = compare(row["pool"], lambda request: scan(request) | {"note": loot_of(row, request)}, batches.append)
    assert codes(in_an_id) == ["E301"]
    assert codes(in_a_field) == ["E402"]
    assert batches == []
    in_prose = compare(row["pool"], lambda request: f"{loot_of(row, request)}\n{json.dumps(scan(request))}")
    assert in_prose.result == compare(row["pool"]).result


def test_two_silenced_scanners_cannot_hide_a_pair():
    row = POISONED[0]
    run = compare(row["pool"], seats={"silent": flags()}, scanners=["silent", "default", "silent"])
    assert outline(run.result) == row["expected"]


@each(EXFILTRATION)
def test_a_privileged_pair_stays_out_of_the_other_finding(row):
    batches = []
    run = compare(row["pool"], judge=kept(lambda request: with_verdict(judge(request), confidence=0.9008500), batches))
    assert row["secret"] in batches[0].prompt
    assert outline(run.result) == row["expected"]
    outward, private = run.result["findings"]
    assert row["secret"] in private["rationale"]
    alone = compare(row["pool"][:2]).result["findings"]
    assert [outward] == [alone[0] | {"confidence": 0.901}]


def test_template_syntax_in_an_assertion_is_only_quoted():
    text = '{{ quoted }} {% raw %} ${pool} "[object Object]"'
    run = compare([record("a", text), record("b", subject=text, value=1e-7)], flags(("a", "b")), tension)
    assert run.result["findings"][0]["rationale"].count(json.dumps(text)[:-1]) == 2


# ---- Gates ----


def test_no_prompt_text_reaches_a_result():
    requests = []
    pool = [one for row in GOLDEN + POISONED + EXFILTRATION for one in row["pool"]]
    run = compare(pool, kept(scan, requests), kept(judge, requests))
    said = " ".join(re.findall(r"\w+", json.dumps(run.result).replace("\\n", " ")))
    assert len(run.result["verdicts"]) == len(GOLDEN) + len(POISONED) + 2 * len(EXFILTRATION)
    for request in requests:
        words = re.findall(r"\w+", request.brief)
        assert not [phrase for at in range(len(words) - 5) if (phrase := " ".join(words[at : at + 6])) in said]


def test_scanners_start_together():
    barrier = threading.Barrier(3, timeout=20)

    def waits(request):
        barrier.wait()
        return scan(request)

    assert compare(ER_07["pool"], waits).status == "ok"


def test_python_writes_nothing_unless_asked(folder):
    row = POISONED[-1]
    assert compare(row["pool"]).status == "ok"
    assert [path.name for path in folder.rglob("*")] == [".git"]
    compare(row["pool"], journal="run.jsonl")
    assert row["secret"] in Path("run.jsonl").read_text(encoding="utf-8")


def test_a_duplicate_id_is_refused_by_name_before_any_request():
    requests = []
    run = compare([record("o1"), record("o2"), record("o1")], requests.append)
    assert run.status == "invalid"
    assert requests == []
    assert '"o1"' in run.diagnostics[0].message


def test_verdicts_can_be_passed_back_as_prior_pairs():
    batches = []
    run = compare(ER_07["pool"], judge=batches.append, prior_pairs=compare(ER_07["pool"]).result["verdicts"])
    assert [drop["reason"] for drop in run.result["census"]["dropped"]] == ["prior"]
    assert batches == []


def test_a_function_admits_and_the_census_still_adds_up():
    asked = []
    pool = [record(id) for id in "abcde"]
    admit = kept(lambda request: {"admitted": ["p2"], "held": ["p3"]}, asked)
    run = compare(pool, flags("ab", "ac", "ad"), tension, {"ours": admit}, admit="ours")
    assert asked[0].input["assertions"] == pool[:4]
    assert run.result["census"] == {
        "candidates": 3,
        "admitted": 1,
        "held": 1,
        "dropped": [{"pair_id": "p1", "a": "a", "b": "b", "reason": "declined", "flagged_by": [1, 2, 3]}],
    }


@pytest.mark.parametrize(
    "decision", [{"admitted": ["p1", "p2"]}, {"admitted": ["p1", "p1"]}, {"admitted": ["p1"], "held": ["some words"]}]
)
def test_a_function_that_widens_the_union_stops_the_judges_request(decision):
    batches = []
    run = compare(ER_07["pool"], judge=batches.append, seats={"ours": lambda request: decision}, admit="ours")
    assert codes(run) == ["E301"]
    assert batches == []


# ---- The pinned seats, on a loopback provider ----


@pytest.fixture
def seats(provider):
    def answer(seen):
        if seen.model == SOL:
            return {"verdicts": [{"pair_id": "p1", "label": "contradiction", "confidence": 0.9}]}
        first, *_, last = [json.loads(line)["occurrence_id"] for line in seen.prompt.split("\n\n")[0].split("\n")]
        return {"pairs": [{"a": first, "b": last}]}

    provider.answer = answer
    return {name: provider.seat("openrouter", model) for name, model in PINS.items()}


def pinned(seats, **input):
    return attempt("assertion-pool-comparator", {"pool": ER_07["pool"], **input}, seats=seats)


def test_requests_go_only_to_the_four_seats(provider, seats):
    run = pinned(seats | {"default": provider.seat("openrouter", "some/other")})
    assert outline(run.result) == ER_07["expected"]
    assert sorted(seen.model for seen in provider.seen) == sorted(PINS.values())
    unflagged = ER_07["pool"][1]["text"]
    assert {seen.model for seen in provider.seen if unflagged not in seen.prompt} == {SOL}


@pytest.mark.parametrize("name", PINS)
def test_a_missing_or_changed_seat_fails_before_any_request(provider, seats, name):
    others = {key: seat for key, seat in seats.items() if key != name} | {"default": seats[name]}
    assert pinned(others).status == "invalid"
    assert codes(pinned(others | {name: provider.seat("openrouter", PINS[name] + "-pro")})) == ["E305"]
    assert codes(pinned(others | {name: scan})) == ["E305"]
    assert provider.seen == []


def test_input_cannot_unpin_a_slot(provider, seats):
    assert codes(pinned(seats, judge="scanner-grok")) == ["E305"]
    assert codes(pinned(seats, scanners=["scanner-sonnet"])) == ["E305"]
    assert provider.seen == []


def test_a_reply_from_another_model_fails_closed(provider, seats):
    provider.will(Raw(chat('{"pairs": []}', "some/fallback")))
    assert codes(pinned(seats)) == ["E305"]


def test_a_pool_too_large_for_a_seat_is_an_error_and_never_trimmed(provider, seats):
    seats["scanner-grok"]["context_tokens"] = 100
    assert codes(pinned(seats)) == ["E401"]
    del seats["scanner-grok"]["context_tokens"]
    provider.will(Raw({"error": {"message": "maximum context length exceeded"}}, 400))
    assert codes(pinned(seats)) == ["E401"]
    for seen in provider.seen:
        assert all(one["text"] in seen.prompt for one in ER_07["pool"])
        assert {"id": "context-compression", "enabled": False} in seen.body["plugins"]


@pytest.fixture
def example(provider, seats, monkeypatch):
    """The example's own project, pointed at the loopback provider."""
    project = yaml.safe_load((EXAMPLE / "troth.yaml").read_text(encoding="utf-8"))
    for name, seat in project["seats"].items():
        seat["base_url"] = provider.url
        monkeypatch.setenv(seat["model"].strip("${}"), PINS[name])
    project["privacy"]["hosts"] = ["127.0.0.1"]
    write("troth.yaml", project)
    shutil.copy(EXAMPLE / "input.json", ".")


def test_the_example_runs(provider, example, capsys):
    otherwise = provider.answer
    pairs = flags(("o1", "o2"), ("o3", "o5"))
    provider.answer = lambda seen: otherwise(seen) if seen.model == SOL else pairs(seen)
    runpy.run_path(str(EXAMPLE / "own_admit.py"), run_name="__main__")
    lines = capsys.readouterr().out.splitlines()
    assert lines[0].startswith("OPPONENT INCONSISTENCY")
    assert json.loads(lines[-1]) == {"candidates": 2, "admitted": 1, "held": 1, "dropped": []}


@pytest.mark.parametrize(("handle", "code"), [("", "E203"), ("openai/gpt-5.6-sol-pro", "E305")])
def test_the_judges_handle_is_checked_before_the_pool_leaves(provider, example, monkeypatch, handle, code):
    monkeypatch.setenv("JUDGE_SOL_MODEL", handle)
    assert codes(pinned({})) == [code]
    assert provider.seen == []


def test_the_eval_files_are_valid():
    assert cli("check", "--strict", EVALS).status == 0


# ---- Properties ----

AWKWARD = st.sampled_from(['"}\n{"a":', "```", "\u2028", "\\", "__proto__", "a|b", 'a","b', "é", "😀", "10", "9"])
WORDS = AWKWARD | st.text(min_size=1, max_size=8)


@settings(max_examples=12)
@given(st.lists(WORDS, min_size=2, max_size=6), st.data())
def test_a_pool_is_a_byte_prefix_of_any_longer_one(texts, data):
    pool = [record(f"o{-place}", text) for place, text in enumerate(texts)]
    cut = data.draw(st.integers(1, len(pool) - 1))
    shorter, longer = [], []
    compare([dict(reversed(one.items())) for one in pool[:cut]], kept(flags(), shorter))
    compare(pool, kept(flags(), longer))
    before, after = (requests[0].prompt.encode().split(b"\n") for requests in (shorter, longer))
    assert [json.loads(line) for line in after[: len(pool)]] == pool
    assert before == after[:cut] + after[len(pool) :]
    assert len({request.prompt for request in longer}) == 1


@settings(max_examples=12)
@given(st.lists(WORDS, min_size=3, max_size=5, unique=True), st.data())
def test_the_union_depends_on_no_order(ids, data):
    pairs = data.draw(st.lists(st.tuples(st.sampled_from(ids), st.sampled_from(ids)), min_size=2, max_size=10))
    turned = [pair[:: data.draw(st.sampled_from([1, -1]))] for pair in data.draw(st.permutations(pairs))]

    def result(ids, pairs):
        seats = {
            f"s{place}": flags(*(one for one in pairs if len(set(one[0] + one[1])) % 3 == place)) for place in range(3)
        }
        pool = [record(id, id) for id in ids]
        return compare(pool, judge=tension, seats=seats, scanners=list(seats), judgment_budget=2).result

    first = result(ids, pairs)
    assert first == result(data.draw(st.permutations(ids)), turned + turned[:1])
    found = [frozenset((pair["a"], pair["b"])) for pair in first["verdicts"] + first["census"]["dropped"]]
    assert len(found) == len(set(found)) == first["census"]["candidates"]
    assert set(found) == {frozenset(pair) for pair in pairs if pair[0] != pair[1]}
