"""No flagged pair is lost or bought twice, whatever the pool's marks say and however the days go."""

import csv
import json
import random
from itertools import combinations, product

import pytest
from conftest import cli, write
from test_comparator import compare, flags, kept, record, tension
from test_comparator_days import carried, ends

IDS = "012345"
EVERY_PAIR = flags(*combinations(IDS, 2))


def warnings(run):
    return " ".join(found.message for found in run.diagnostics)


def different(**marks):
    return [record(id, f"Text {id}.", document_id=f"d{id}", **marks) for id in IDS]


@pytest.mark.parametrize("key", ["twin_of", "original_id"])
@pytest.mark.parametrize(
    "word", ["N/A", "n.a.", "#N/A", "none", "NULL", "0", "0.0", "-1", "\\N", " - ", "(blank)", "TBC"]
)
def test_a_word_for_nothing_is_an_empty_cell(key, word):
    run = compare(different(**{key: word}), EVERY_PAIR, tension)
    assert len(run.result["verdicts"]) == 15
    assert run.diagnostics == ()


@pytest.mark.parametrize("key", ["twin_of", "original_id"])
def test_a_mark_that_cannot_be_right_hides_no_pair_and_is_named(key):
    run = compare(different(**{key: "keine"}), EVERY_PAIR, tension)
    assert len(run.result["verdicts"]) == 15
    assert f'the `{key}` of "0" is "keine"' in warnings(run)


def test_copies_of_one_original_are_still_not_judged():
    pool = [record(f"{copy}{n}", f"Text {n}.", document_id=copy, original_id="lease") for copy in "abc" for n in "12"]
    run = compare(pool, flags(("a1", "b2")), tension)
    assert [drop["reason"] for drop in run.result["census"]["dropped"]] == ["same_original"]
    assert run.diagnostics == ()


@pytest.mark.parametrize("flagged", [["my", "mz"], ["my", "mz", "ny", "nz"]])
@pytest.mark.parametrize("corrected", "mn")
@pytest.mark.parametrize("budget", [1, 200])
def test_a_twin_that_is_corrected_while_its_pair_waits_is_judged(flagged, corrected, budget):
    pool = {"m": record("m"), "n": record("n", twin_of="m"), "y": record("y", "Y."), "z": record("z", "Z.")}
    runs = [compare(list(pool.values()), flags(*flagged), tension, judgment_budget=1)]
    pool[corrected]["text"] = "Corrected."
    while len(runs) == 1 or not runs[-1].result["complete"]:
        runs.append(compare(list(pool.values()), flags(), tension, judgment_budget=budget, **carried(runs[-1])))
    assert sum(len(run.result["verdicts"]) for run in runs) == 4
    assert sorted(ends(runs[-1].result["judged"])) == ["my", "mz", "ny", "nz"]


@pytest.mark.parametrize("given", [{}, {"candidates": []}])
def test_a_backlog_that_is_not_handed_on_is_judged_all_the_same(given):
    first = compare(different(), EVERY_PAIR, tension, judgment_budget=3)
    second = compare(different(), flags(), tension, prior_pairs=first.result["judged"], **given)
    assert len(second.result["verdicts"]) == 12
    assert second.result["complete"]


def test_prior_pairs_that_hold_no_backlog_ask_for_candidates():
    assert "`candidates`" in warnings(compare(different(), flags(), tension, prior_pairs=[["0", "1"]]))
    assert compare(different(), flags(), tension, prior_pairs=[["0", "1"]], candidates=[]).diagnostics == ()


def test_a_waiting_pair_outlives_the_twin_that_stood_for_it():
    pool = [record("m"), record("n", twin_of="m"), record("z", "Z.")]
    first = compare(pool, flags("mz"), tension, judgment_budget=0)
    assert ends(compare(pool[1:], flags(), tension, **carried(first)).result["verdicts"]) == ["nz"]


def test_an_empty_judged_list_asks_for_candidates_too():
    assert "`candidates`" in warnings(compare(different(), flags(), tension, prior_pairs=[]))


@pytest.mark.parametrize("mark", [{"twin_of": "m"}, {"original_id": "lease"}])
def test_a_pair_that_a_wrong_mark_dropped_is_judged_once_the_mark_is_gone(mark):
    pool = [record("m", original_id="lease"), record("n", "Unpaid."), record("y"), record("z", "Z.")]
    first = compare([pool[0], pool[1] | mark, *pool[2:]], flags("mn", "yz"), tension)
    assert first.result["complete"]
    assert ends(compare(pool, flags(), tension, **carried(first)).result["verdicts"]) == ["mn"]


def test_a_flagged_pair_of_equal_twins_is_judged_once_they_part():
    pool = [record("m"), record("n", twin_of="m"), record("y", "Y.")]
    first = compare(pool, flags("mn", "my"), tension)
    assert first.diagnostics == ()
    pool[1] = record("n", "Unpaid.")
    assert "mn" in ends(compare(pool, flags(), tension, **carried(first)).result["verdicts"])


def test_twins_are_warned_of_once_on_the_day_that_their_words_first_differ():
    pool = [record("m"), record("n", twin_of="m"), record("y", "Y."), record("z", "Z.")]
    first = compare(pool, flags("mn", "yz"), tension)
    pool[1]["text"] = "Never paid."
    second = compare(pool, flags("mn"), tension, **carried(first))
    assert "their words differ" in warnings(second)
    assert compare(pool, flags("mn"), tension, **carried(second)).diagnostics == ()


def test_a_verdict_that_was_shared_on_a_second_judging_goes_with_the_mark():
    pool = [record("a", "A."), record("c"), record("e", twin_of="c")]
    run = compare(pool, flags("ac", "ae"), tension)
    run = compare(pool, flags(), tension, rejudge=[["a", "c"], ["a", "e"]], **carried(run))
    assert ends(run.result["verdicts"]) == ["ac"]
    pool[2] = record("e")
    assert ends(compare(pool, flags(), tension, **carried(run)).result["verdicts"]) == ["ae"]


def test_the_dropped_pairs_of_a_census_are_refused_as_prior_pairs():
    first = compare(different(), flags("01", "23"), tension, judgment_budget=1)
    second = compare(different(), flags(), tension, prior_pairs=first.result["census"]["dropped"], candidates=[])
    assert "`prior_pairs` holds" in warnings(second)


def test_a_pair_that_a_mark_dropped_outlives_a_day_without_its_assertion():
    pool = [record("m"), record("y", "Y."), record("z", "Z."), record("n", "Unpaid.")]
    run = compare([*pool[:3], pool[3] | {"twin_of": "m"}], flags("mn", "yz"), tension)
    run = compare(pool[:3], flags(), tension, **carried(run))
    assert ends(compare(pool, flags(), tension, **carried(run)).result["verdicts"]) == ["mn"]


def test_a_flag_in_twin_of_that_is_also_an_id_is_warned_of():
    assert '"0" and "2" were flagged and not judged' in warnings(compare(different(twin_of=1), flags("02"), tension))


@pytest.mark.parametrize(
    ("name", "field"), [("prior_pairs", "candidates"), ("prior_pairs", "held"), ("candidates", "judged")]
)
def test_the_wrong_list_of_a_result_is_refused(name, field):
    pool = [*different(), record("x", side_checked=False)]
    first = compare(pool, flags("01", "23", "4x"), tension, judgment_budget=1)
    second = compare(pool, flags(), tension, **carried(first) | {name: first.result[field]})
    assert second.status == "invalid"
    assert f"`{name}` holds" in warnings(second)


@pytest.mark.parametrize("budget", [1, 2])
def test_a_backlog_without_the_judged_pairs_asks_for_them(budget):
    first = compare(different(), flags("01", "23"), tension, judgment_budget=budget)
    second = compare(different(), flags(), tension, candidates=first.result["candidates"])
    assert "`prior_pairs` is missing" in warnings(second)


def test_two_documents_with_one_original_and_no_text_in_common_are_warned_of():
    run = compare(different(original_id="keine")[:2], flags("01"), tension)
    assert "share an `original_id`" in warnings(run)


@pytest.mark.parametrize(
    "marks", [{"twin_of": ""}, {"twin_of": 0}, {"original_id": False}, {"side_checked": None, "meta": None}]
)
def test_json_has_its_own_words_for_nothing(marks):
    assert len(compare(different(**marks), EVERY_PAIR, tension).result["findings"]) == 15


def test_a_pair_survives_a_day_that_lacks_both_its_assertion_and_the_backlog():
    first = compare(different(), flags("01", "25"), tension, judgment_budget=1)
    second = compare(different()[:5], flags(), tension, prior_pairs=first.result["judged"], candidates=[])
    assert ends(compare(different(), flags(), tension, **carried(second)).result["verdicts"]) == ["25"]


def test_one_correction_among_many_near_twins_buys_one_verdict():
    pool = [record(f"{end}{n or ''}", f"Scan {n} of {end}.", twin_of=end) for end in "my" for n in range(60)]
    first = compare(pool, flags("my"), tension)
    pool[7]["text"] = "Corrected."
    second = compare(pool, flags(), tension, **carried(first))
    assert ends(second.result["verdicts"]) == ["m7y"]
    assert len(second.result["judged"]) == 2


def test_a_backlog_lists_an_assertions_twins_once():
    twins, others = [record(f"m{n}", twin_of="m0") for n in range(50)], [record(f"z{n}", "Z.") for n in range(50)]
    first = compare(twins + others, flags(*(("m0", f"z{n}") for n in range(50))), tension, judgment_budget=0)
    assert sum(len(pair.get("twins", ())) for pair in first.result["candidates"]) == 49
    twins[9]["text"] = "Corrected."
    assert len(compare(twins + others, flags(), tension, **carried(first)).result["verdicts"]) == 100


def test_a_verdict_that_a_twin_has_only_through_its_mark_goes_with_the_mark():
    pool = [record("m"), record("n", "Nearly.", twin_of="m"), record("y", "Y.")]
    run = compare(pool, flags("my"), tension)
    pool[0]["text"] = "Corrected."
    run = compare(pool, flags(), tension, **carried(run))
    pool[1]["twin_of"] = None
    assert ends(compare(pool, flags(), tension, **carried(run)).result["verdicts"]) == ["ny"]


def test_a_due_pair_within_one_original_gives_way_to_a_twin_from_elsewhere():
    pool = [record("m"), record("n", twin_of="m"), record("y", "Y.")]
    run = compare(pool, flags("my"), tension)
    pool = [pool[0] | {"original_id": "lease"}, pool[1], pool[2] | {"original_id": "lease", "text": "Corrected."}]
    for bought in (["ny"], []):
        run = compare(pool, flags(), tension, **carried(run))
        assert ends(run.result["verdicts"]) == bought


def test_waiting_twins_with_no_digests_are_judged_apart_if_they_differ():
    pool = [record("m"), record("n", "Corrected.", twin_of="m"), record("z", "Z.")]
    stored = [{"a": a, "b": "z", "reason": why, "scan": "earlier"} for a, why in (("m", "over_budget"), ("n", "twin"))]
    assert ends(compare(pool, flags(), tension, candidates=stored).result["verdicts"]) == ["mz", "nz"]


def test_deleting_a_marked_duplicate_leaves_no_backlog():
    pool = [record("m"), record("y", "Y."), record("n", value="15 April", twin_of="m")]
    first = compare(pool, flags("mn", "my"), tension)
    assert ends(first.result["judged"][0]["backlog"]) == ["mn"]
    assert compare(pool[:2], flags(), tension, **carried(first)).result["candidates"] == []


def export(name, **columns):
    rows = [one | columns for one in different()]
    with open(name, "w", newline="") as file:
        if name.endswith(".jsonl"):
            file.write("\n".join(map(json.dumps, rows)))
        else:
            csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
    return "run", "pool-comparator", "--set", f"pool=@{name}"


@pytest.mark.parametrize("name", ["pool.csv", "pool.jsonl"])
@pytest.mark.parametrize("column", ["custodian", "Date Sent", "size", "Volume", "original_path"])
def test_a_column_of_the_export_reaches_the_finding_and_no_model(name, column):
    command = export(name, **{column: "the archive"})
    scan = {"$reply": {"pairs": [{"a": "0", "b": "1"}]}, "$repeat": 3}
    verdict = {"pair_id": "p1", "label": "tension", "confidence": 1}
    done = cli(*command, "--script", write("replies.yaml", {"scanners": [scan], "judge": [{"verdicts": [verdict]}]}))
    assert done.json["findings"][0]["a"]["meta"] == {column: "the archive"}
    prompts = cli(*command, "--dry-run").out
    assert "Text 5." in prompts
    assert "the archive" not in prompts


@pytest.mark.parametrize(("column", "meant"), [("twin_off", "twin_of"), ("Orginal ID", "original_id")])
def test_a_near_miss_of_a_column_is_reported_once(column, meant):
    done = cli(*export("pool.csv", **{column: "1"}), "--dry-run")
    assert done.status == 2
    assert done.err.count(f"did you mean `{meant}`?") == 1
    assert f"`{meant}`" in cli(*export("pool.jsonl", **{column: "1"}), "--dry-run").err


def test_a_result_that_the_shell_has_emptied_can_be_had_again():
    done = cli(*export("pool.csv"), "--set", f"prior_pairs=@{write('monday.json', '')}#judged", "--dry-run")
    assert "monday.json is empty" in done.err
    assert "troth replay" in done.err


class Matter:
    """A plain model of what is due.

    A flagged pair stands for every pair of its twins. A verdict serves them all, except that an assertion which has been
    corrected since speaks only for those that read like it.
    """

    def __init__(self, chance):
        self.chance, self.pool, self.edits = chance, {}, 0
        self.corrected = {}  # For each pair that a flag stands for, those of its two that have been corrected since.
        self.due, self.among_twins, self.bought = set(), set(), []

    def root(self, id):
        return self.root(twin) if (twin := self.pool[id].get("twin_of")) else id

    def kin(self, id):
        return self.root(id), self.pool[id]["side"]

    def twins(self, pair):
        classes = ([other for other in self.pool if self.kin(other) == self.kin(id)] for id in pair)
        return {frozenset(both) for both in product(*classes)}

    def change(self):
        chance, roll = self.chance, self.chance.random()
        if roll < 0.35 or len(self.pool) < 4:
            id = f"{chance.choice('abc')}{len(self.pool)}"
            one = record(id, f"Text {id}.", side=chance.choice(["client", "opponent"]))
            if self.pool and chance.random() < 0.5:
                original = chance.choice(list(self.pool))
                one = self.pool[original] | {"occurrence_id": id, "twin_of": original}
            self.pool[id] = one | {"side_checked": chance.random() < 0.8}
            return
        one = self.pool[chance.choice(list(self.pool))]
        if roll < 0.55:
            one["side_checked"] = not one["side_checked"]
            return
        self.edits += 1
        one["text"] = f"Correction {self.edits}."
        if roll < 0.65 and not any(other.get("twin_of") == one["occurrence_id"] for other in self.pool.values()):
            one["twin_of"] = None  # Its verdicts no longer stand for those that were its twins.
            self.bought = [(pair, words) for pair, words in self.bought if one["occurrence_id"] not in pair]
        for pair in (pair for pair in self.corrected if one["occurrence_id"] in pair):
            self.corrected[pair].add(one["occurrence_id"])
            self.due.add(pair)

    def flag(self, pairs):
        for pair in map(frozenset, pairs):
            if len(set(map(self.root, pair))) == 1:
                self.among_twins.add(pair)  # It may be judged once they are twins no longer.
            elif not self.twins(pair) & self.corrected.keys():
                self.due |= self.twins(pair)
                self.corrected[pair] = set()
        self.corrected = {twin: set() for pair in self.corrected for twin in self.twins(pair)} | self.corrected

    def judge(self, pair):
        words, pair = {self.pool[id]["text"] for id in pair}, frozenset(pair)
        assert words not in [earlier for _, earlier in self.bought], "bought twice"
        assert self.twins(pair) & {*self.corrected, *self.among_twins}, "nobody flagged it"
        assert all(self.pool[id]["side_checked"] for id in pair), "it is held"
        self.bought.append((pair, words))
        self.corrected = {twin: set() for twin in self.twins(pair)} | self.corrected
        for other in self.twins(pair) & self.due:
            apart = self.corrected[pair] | self.corrected[other]
            ends = [(x, y) for x in pair for y in other if self.kin(x) == self.kin(y)]
            if all(self.pool[x]["text"] == self.pool[y]["text"] or not {x, y} & apart for x, y in ends):
                self.due.remove(other)


def play(seed):
    matter, last, older = Matter(chance := random.Random(seed)), {}, []
    for day in range(9):
        is_last = day == 8
        for _ in range(0 if is_last else 5 if day == 0 else chance.randrange(4)):
            matter.change()
        for one in matter.pool.values() if is_last else ():
            one["side_checked"] = True
        pairs, scans = [chance.sample(list(matter.pool), 2) for _ in range(chance.randrange(5))], []
        if last.get("prior_pairs") and chance.random() < 0.3:
            last = {"prior_pairs": last["prior_pairs"]} | chance.choice([{}, {"candidates": chance.choice(older)}])
        budget = 500 if is_last else chance.choice([0, 1, 1, 2, 500])
        run = compare(list(matter.pool.values()), kept(flags(*pairs), scans), tension, judgment_budget=budget, **last)
        assert run.status == "ok", run.diagnostics
        matter.flag(pairs if scans else [])
        for verdict in run.result["verdicts"]:
            matter.judge((verdict["a"], verdict["b"]))
        assert not (run.result["complete"] and matter.due), f"lost on day {day}"
        last, older = carried(run), [*older, [], run.result["candidates"]]
    assert run.result["complete"]


@pytest.mark.parametrize("seed", range(8))
def test_random_days_lose_no_pair_and_buy_none_twice(seed):
    play(seed)


@pytest.mark.heavy
@pytest.mark.parametrize("first", range(100, 300, 50))
def test_many_more_random_days(first):
    for seed in range(first, first + 50):
        play(seed)
