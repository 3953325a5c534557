"""The pages in a real browser: wide, narrow and by keyboard. `make test-servers` runs these; none may skip."""

import json
import sys

import pytest
import yaml
from conftest import ROOT, Recorder, attempt, cli, composite, write
from loopback import Raw, chat
from shop import ASK, REFUSE, Shop, agent, uses
from test_comparator import record
from test_drafting import GOOD, HIDDEN, LOOP, draft, exam

import troth

pytestmark = pytest.mark.servers

HOSTILE = "</pre><script>document.title = 'owned'</script><img src=x onerror=alert(1)>"
WIDTHS = pytest.mark.parametrize("width", [1100, 390])


def view(browser, fragment="", width=1100):
    browser.open(cli("view", "run.jsonl").out.strip(), fragment, width)


def test_model_text_is_inert_in_the_page(browser):
    path = composite("return rlm(text, [text], { use: worker, lane: text })", config={"text": "string"})
    troth.run(path, {"text": HOSTILE}, seats=Recorder(HOSTILE).seats, journal="run.jsonl")
    view(browser)
    assert browser.run("return [document.title, document.scripts.length, document.images.length]") == [
        "sample · troth",
        1,
        0,
    ]
    assert browser.texts(".result") == [HOSTILE]


def test_a_broken_clause_leads_to_its_call_and_line_among_a_thousand(browser):
    loop = "await Promise.all(Array.from({ length: 1000 }, (_, n) => rlm(`Call ${n + 1}.`, null, { use: worker })))"
    clause = {"text": "None is the 700th", "check": "calls.worker.every(call => call.brief !== 'Call 700.')"}
    attempt(composite(loop, ensures=[clause]), seats=Recorder().seats, journal="run.jsonl")
    view(browser, "#call-700")
    linked = "return $$('.clause[open] a').map(link => document.querySelector(link.hash)).map(to => to.id === 'call-700' || to.textContent)"
    assert browser.run(linked) == ["- text: None is the 700th", True]
    browser.press("ArrowDown", "Enter")
    assert len(browser.ids(".call")) == 1000
    assert browser.ids(".call[open]") == ["call-700", "call-701"]
    browser.focus("input")
    browser.type("call 432.")
    assert browser.ids(".call") == ["call-432"]
    assert browser.texts("output") == ["1 of 1,000"]


def test_the_page_shows_turns_files_tools_refusals_and_approvals(browser):
    options = "tools: [pay], attach: [doc], messages: [{ role: 'user', content: 'Said <b>before</b>' }]"
    rules = ASK, REFUSE | {"text": "Never a thousand", "allow": "pay if call.input.amount < 1000"}
    loop, boss = f"return rlm('x', null, {{ use: agent, {options} }})", {"boss": {"default": "chief"}}
    path, chief = agent(*rules, loop=loop, config={"doc": "file"}, slots=boss), Recorder({"approved": True})
    Shop(uses(5, 500, 5000)).run(
        path, {"doc": ROOT / "docs/run.png"}, seats={"chief": chief.answer}, journal="run.jsonl"
    )
    view(browser, "#call-1")
    tags = [browser.texts(f"#call-{id} > summary .tag") for id in (2, 3, 4, "a3")]
    assert tags == [["tool"], ["tool", "approved"], ["tool", "refused"], ["said yes"]]
    assert browser.run("return document.images[0].naturalWidth > 0")
    first = browser.run("return document.querySelector('#call-1').textContent")
    assert all(words in first for words in ("Said <b>before</b>", "run.png", "Pays out"))


@WIDTHS
def test_a_run_tells_retries_repairs_and_other_models_apart_and_folds(browser, provider, width):
    write("troth.yaml", {"seats": {"default": provider.seat(model="asked-for")}})
    provider.will(Raw({}, 503, {"retry-after": "0"}), "not JSON", Raw(chat('{"a": 1, "b": 2}', "another-model")))
    composite("return rlm('line\\n'.repeat(300), null, { use: worker })", {"worker": {"ensures": ["a", "b"]}}, "inner")
    troth.run(composite("return rlm(null, null, { use: 'inner' })", slots=()), journal="run.jsonl")
    view(browser, width=width)
    assert browser.texts(".call > summary .tag") == ["replied as another-model", "1 retry", "1 repair"]
    assert browser.cut_off(".call > summary .tag, h1 .pill, h2 .quiet") == []
    assert browser.scrolls_sideways() is False
    browser.focus(".call > summary")
    browser.press("ArrowLeft")
    assert browser.ids(".call") == ["call-1"]
    browser.press("ArrowRight", "ArrowDown", "Enter")
    assert browser.texts(".unclip")[0].startswith("Show all 1,")
    browser.focus(".unclip")
    browser.press("Enter")
    assert browser.run("return document.activeElement.scrollHeight - document.activeElement.clientHeight") <= 2


def evaluate(rows):
    """Row 5 is always wrong, and the variant `old` is better on row 9."""
    composite("return text.endsWith('!') ? 'no' : rlm(text, null, { use: worker })", config={"text": "string"})
    lines = [{"text": {5: HOSTILE + "!"}.get(n, f"Row {n}."), "label": "yes"} for n in range(1, rows + 1)]
    write("rows.jsonl", "\n".join(map(json.dumps, lines)))
    write(
        "seats.py",
        "async def old(request): return 'yes'\nasync def new(request): return 'no' if request.brief == 'Row 9.' else 'yes'",
    )
    write("troth.yaml", {"seats": {"default": {"function": "seats:new"}, "old": {"function": "seats:old"}}})
    gates = {"thresholds": {"accuracy": 1}, "labels": {"expected": "label", "predicted": "result"}}
    assert (
        cli(
            "eval",
            write("a.eval.yaml", {"subject": "sample", "rows": "rows.jsonl"} | gates),
            "--compare",
            "old",
            "--html",
            "eval.html",
        ).status
        == 1
    )


@WIDTHS
def test_an_eval_lists_what_needs_a_look_first_and_opens_its_calls(browser, width):
    evaluate(150)
    browser.open("eval.html", width=width)
    assert browser.ids(".row")[:3] == ["row-5", "row-9", "row-1"]
    assert len(browser.ids(".row")) == 100
    assert browser.run("return [document.title, document.images.length]") == ["sample eval · troth", 0]
    assert browser.cut_off("h2 .quiet, table .pill, #row-9 .pill") == []
    assert browser.scrolls_sideways() is False
    assert "missed" in browser.texts("table .pill")
    browser.focus("#row-9 > summary")
    browser.press("Enter")
    browser.focus("#row-9 .step > summary")
    browser.press("Enter")
    assert browser.texts("#row-9 .step[open] pre") == ["Row 9.", "no"]
    browser.focus("input")
    browser.press("Tab", "ArrowDown")
    assert browser.ids(".row") == ["row-5", "row-9"]
    assert browser.texts("#row-9 .pill") == ["failed", "variant better"]
    browser.press("ArrowUp")
    browser.focus(".more")
    browser.press("Enter")
    assert len(browser.ids(".row")) == 150


def test_an_eval_of_ten_thousand_rows_can_be_searched(browser, folder):
    evaluate(10_000)
    assert (folder / "eval.html").stat().st_size < 25_000_000
    browser.open("eval.html")
    browser.focus("input")
    browser.type("row 9876.")
    assert browser.ids(".row") == ["row-9876"]
    assert browser.texts("output") == ["1 of 10,000"]


def report_findings():
    sides = {"a": "opponent", "b": "opponent", "c": "client", "d": "client", "e": "neutral"}
    about = {"meta": {"page": 3}, "subject": "the price", "value": 0}
    pool = [record(id, HOSTILE + "w" * 200, side=side, **about) for id, side in sides.items()]
    verdicts = [{"pair_id": id, "label": "contradiction", "confidence": 1} for id in ("p1", "p2")]
    scan = {"$reply": {"pairs": [{"a": a, "b": b} for a, b in ("ab", "cd", "de")]}, "$repeat": 3}
    script = write("replies.yaml", {"scanners": [scan], "judge": [{"verdicts": verdicts}]})
    given = write("input.yaml", {"pool": pool, "judgment_budget": 2})
    assert cli("run", "pool-comparator", "--input", given, "--script", script, "--report", "found.html").status == 0
    return pool


@WIDTHS
def test_findings_stand_side_by_side_with_the_backlog_in_sight(browser, width):
    pool = report_findings()
    browser.open("found.html", width=width)
    assert browser.texts("header .finding b") == ["Backlog: 1."]
    assert browser.texts(".group > summary b") == [
        "Opponent inconsistency",
        "Private consistency review",
        "Over budget",
    ]
    assert browser.run("return $$('blockquote').map(one => one.textContent)") == [pool[0]["text"]] * 6
    assert browser.cut_off(".pill, blockquote") == []
    assert browser.scrolls_sideways() is False
    first, second = browser.run("return $$('blockquote').slice(0, 2).map(one => one.getBoundingClientRect().top)")
    assert (first == second) == (width > 390)
    browser.focus("input")
    browser.press("Tab", "ArrowDown", "ArrowDown")
    assert browser.texts(".entry .pill") == ["private"]
    assert browser.texts("output") == ["1 of 3"]


def facts(browser, within):
    return dict(zip(browser.texts(f"{within} dt"), browser.texts(f"{within} dd"), strict=True))


def test_a_finding_says_what_it_is_about_and_which_scanners_flagged_it(browser):
    report_findings()
    browser.open("found.html")
    shown = facts(browser, "#section-1 .group:first-of-type")
    assert shown["flagged by"] == "scanner 1, scanner 2, scanner 3"
    assert shown["subject"] == "the price"
    assert shown["value"] == "0"


def test_after_back_the_list_is_what_the_filter_says(browser):
    report_findings()
    browser.open("found.html")
    browser.focus("select")
    browser.press("ArrowDown", "ArrowDown", "ArrowDown")
    browser.open(write("elsewhere.html", "<p>Elsewhere"))
    browser.back()
    assert browser.run("return $$('select')[0].selectedOptions[0].text") == "Not private"
    assert browser.texts(".entry .pill") == []
    assert len(browser.texts(".entry")) == 1


@pytest.mark.parametrize("by", ["search", "filter"])
def test_a_match_in_a_closed_group_is_shown(browser, by):
    report_findings()
    browser.open("found.html")
    browser.run("$$('.group').forEach(group => group.open = false)")
    browser.focus("input")
    browser.type("contradiction") if by == "search" else browser.press("Tab", "ArrowDown")
    assert len(browser.texts(".entry")) == 2


def test_search_finds_every_call_that_shares_a_long_prompt(browser):
    loop = "for (const word of ['needle', 'needle', 'straw', 'needle']) await rlm('hay '.repeat(600) + word, null, { use: worker })"
    troth.run(composite(loop), seats=Recorder().seats, journal="run.jsonl")
    view(browser)
    browser.focus("input")
    browser.type("Needle")
    assert browser.ids(".call") == ["call-1", "call-2", "call-4"]


def test_equal_samples_are_shown_as_agreeing(browser):
    seats = {"default": lambda request: "negative" if "tight" in request.brief else str(next(numbers))}
    numbers = iter(range(100))
    given = yaml.safe_load((ROOT / "examples/demo/input.yaml").read_text())
    given["candidate_a"]["task_brief"], given["candidate_b"]["task_brief"] = "vague", "tight"
    troth.run("contrastive-probe", given, seats=seats, journal="run.jsonl")
    view(browser)
    shown = " ".join(browser.texts(".glance, .result"))
    assert "100% of 20 samples" in shown
    assert "1 in 20" not in shown


@pytest.mark.parametrize("cause", ["a broken clause", "an unusable reply", "an outage"])
def test_an_attempt_after_a_resume_is_no_repair_and_each_has_its_cost(browser, provider, cause):
    write("troth.yaml", {"seats": {"default": provider.seat(price={"call": 2}, retries=0)}})
    bad = {"a broken clause": {"a": 0, "b": 0}, "an unusable reply": "no JSON", "an outage": Raw({}, 503)}
    provider.will(bad[cause], {"a": 1, "b": 1})
    clause = {"text": "a is 1", "check": "calls.worker.every(call => !call.reply || call.reply.a === 1)"}
    slots = {"worker": {"ensures": ["a", "b"], "repairs": 0}}
    path = composite("return rlm('x', null, { use: worker })", slots, invariants=[clause])
    assert cli("run", path, "--journal", "run.jsonl").status != 0
    assert cli("resume", "run.jsonl").status == 0
    view(browser, "#call-1")
    assert browser.texts(".call > summary .tag") == ["asked again on resume"]
    first, second = [text for text in browser.texts("#call-1 p") if text.startswith("Attempt")]
    assert ("set aside" in first) == (cause == "a broken clause")
    assert ("$2.00" in first) == (cause != "an outage")
    assert second.startswith("Attempt 2, after a resume")
    assert facts(browser, ".facts")["Calls"] == "1"
    assert facts(browser, ".facts")["Attempts sent"] == "2"


def test_an_approvers_no_is_no_yes_and_refusals_are_at_the_top(browser):
    chief = Recorder({"approved": True}, {"approved": False, "reason": "use store credit"})
    path = agent(ASK, slots={"boss": {"default": "chief"}})
    Shop(uses(500), uses(600)).run(path, seats={"chief": chief.answer}, journal="run.jsonl")
    view(browser, width=390)
    assert browser.texts("#call-a2 > summary .tag") == ["said yes"]
    assert browser.texts("#call-a4 > summary .tag") == ["said no"]
    [top] = browser.texts("header .refusals")
    assert "1 call refused" in top
    assert "use store credit" in top


def label(answers, *options, repeats=1):
    """One row for each key of `answers`, whose repeats get its values in turn."""
    composite("return rlm(text, null, { use: worker })", config={"text": "string"})
    write("rows.jsonl", "\n".join(json.dumps({"text": text, "label": text}) for text in answers))
    write("answers.json", json.dumps(answers))
    write("troth.yaml", {"seats": {"default": {"command": [sys.executable, "-c", NEXT_ANSWER], "concurrency": 1}}})
    spec = {"subject": "sample", "rows": "rows.jsonl", "labels": {"expected": "label", "predicted": "result"}}
    assert cli("eval", write("a.eval.yaml", spec | {"repeats": repeats}), *options).status == 0


NEXT_ANSWER = """
import json, sys
answers = json.load(open("answers.json"))
print(answers[sys.stdin.read().strip()].pop(0))
json.dump(answers, open("answers.json", "w"))
"""


def test_a_failing_row_opens_on_a_repeat_that_failed(browser):
    label({"yes": ["yes", "yes", "maybe"]}, "--html", "eval.html", "--concurrency", "1", repeats=3)
    browser.open("eval.html", "#row-1")
    assert browser.texts("#row-1 [data-label=Result]") == ["maybe"]
    assert browser.texts("#row-1 > .detail > h4")[2:] == ["Result, repeat 3", "Result, repeat 1", "Result, repeat 2"]


def test_a_row_that_got_worse_shows_the_baselines_answer(browser):
    label({"yes": ["YES"]}, "--out", "main.json")
    label({"yes": ["maybe"]}, "--baseline", "main.json", "--html", "eval.html")
    browser.open("eval.html", "#row-1")
    shown = dict(zip(browser.texts("#row-1 > .detail > h4"), browser.texts("#row-1 > .detail > pre"), strict=True))
    assert shown["The baseline's result"] == "YES"
    assert shown["Result"] == "maybe"


@WIDTHS
def test_a_table_that_is_cut_says_that_it_scrolls(browser, width):
    label({text: [text] for text in ("billing", "technical", "shipping", "accounts", "returns")}, "--html", "eval.html")
    browser.open("eval.html", width=width)
    assert browser.texts(".sideways") == ["This table scrolls sideways →"] * (width == 390)
    assert not browser.scrolls_sideways()


@WIDTHS
def test_a_drafts_review_opens_with_the_suspected_bug(browser, width):
    fix = {"find": "{ key }", "replace": "{ answer, key }"}
    document, entries = (
        exam(LOOP.replace("{ answer, key }", "{ key }")),
        (HIDDEN | {"note": HOSTILE}, GOOD | {"fix": fix}),
    )
    assert cli("draft", document, "--verify", draft(*entries), "--report", "review.html").status == 0
    browser.open("review.html", width=width)
    assert browser.texts(".entry > .pill") == ["suspected bug", "partial"]
    assert HOSTILE in browser.texts(".entry p")
    assert browser.cut_off(".pill, .entry pre") == []
