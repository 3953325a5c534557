"""`never`: strings and patterns that are in nothing which is sent."""

import pytest
from conftest import Recorder, attempt, cli, codes, composite, write
from shop import Shop, agent, uses

import troth

CARD = "4111 1111 1111 1111"
CONFIG = {"card": {"default": CARD}, "ticket": {"default": f"Charge {CARD} again."}, "spare": {"optional": True}}
PATTERN = r"/\b\d(?:[ -]?\d){12,18}\b/"


def forbidding(loop, rule="input.card to worker", slots=("worker",), **parts):
    return composite(loop, slots=slots, config=CONFIG, invariants=[{"text": "Private", "never": rule}], **parts)


def assert_stopped(run, model, sent=0):
    assert run.status == "broken"
    assert codes(run) == ["E303"]
    assert len(model.requests) == sent
    assert [clause.outcome for clause in run.clauses if clause.text == "Private"] == ["broken"]
    assert "4111" not in str(run.to_json())


@pytest.mark.parametrize("rule", ["input.card", PATTERN, f"input.spare, [{{ deep: [input.card] }}, {PATTERN}]"])
@pytest.mark.parametrize(
    "arguments",
    [
        "ticket, null, { use: worker }",
        "card.replaceAll(' ', ''), null, { use: worker }",
        "card.replaceAll(' ', '\\n\\t'), null, { use: worker }",
        "JSON.stringify(JSON.stringify(card.replaceAll(' ', '\\n'))), null, { use: worker }",
        "card.replaceAll('1', '\\uff11').replaceAll(' ', '\\u200b'), null, { use: worker }",
        "'Go', [{ a: [{ b: ticket }] }], { use: worker }",
        "'Go', [{ [card]: 1 }], { use: worker }",
        "'Go', [+card.replaceAll(' ', '')], { use: worker }",
        "'Go', null, { use: worker, compositeState: { ticket } }",
        "'Go', null, { use: worker, schema: { description: ticket } }",
        "ticket, null, { model: String(worker) }",
        "ticket, null, { use: 'fan-out', compositeState: { delegates: [worker] } }",
    ],
)
def test_it_is_found_wherever_and_however_it_is_written(arguments, rule):
    model = Recorder()
    loop = f"try {{ return await rlm({arguments}) }} catch {{ return 'caught' }}"
    assert_stopped(attempt(forbidding(loop, f"{rule} to worker"), {"worker": "default"}, seats=model.seats), model)


ADDRESS, DIAGNOSIS = "ann+shop@example.com", "The patient was diagnosed with type 2 diabetes in the spring of last year"


@pytest.mark.parametrize(
    ("value", "records", "is_found"),
    [
        (CARD, ["4111-1111-1111-1111"], True),
        ("555-123-4567", ["Call 1 555.123.4567"], True),
        ("555-123-4567", ["Order 9555.12345678"], False),
        (12.5, ["125, 1.25 or 12-5"], False),
        (ADDRESS, ["?to=ann%2Bshop%40example.com"], True),
        (ADDRESS, ["?to=ann%252Bshop%2540example.com"], True),
        ("Ann Lee-Smith", ["?name=Ann+Lee-Smith"], True),
        ("O'Neil & Sons", ["<b>O&#39;Neil &amp; Sons</b>"], True),
        (CARD, ["It is 4111 1111 11", "11 1111, he said"], True),
        (CARD, [{"at": 1, "text": "4111 1111"}, {"at": 2, "text": "1111 1111"}], True),
        ("Ann", ["A plan for Pa", "nn"], False),
        (DIAGNOSIS, [DIAGNOSIS[:38]], True),
        (DIAGNOSIS, [f"Notes: {DIAGNOSIS[:27]}... (more)"], True),
        (DIAGNOSIS, [f"{DIAGNOSIS[:65]}and so on"], True),
        (DIAGNOSIS, ["The patient was diagnosed with flu"], False),
        ("https://example.com/customers/1234", ["https://example.com/customers/5678"], False),
        ("https://example.com/customers/1234", ["See https://example.com/ for more"], False),
        ("customer.support.team@example.com", ["customer.support.team.eu@example.org"], False),
        ("https://example.com/customers/1234", ["At https://example.com/customers/12..."], True),
        (DIAGNOSIS, [f"{DIAGNOSIS[:30]}\nReply briefly."], True),
        ("555-123-4567", ["(555) 123-4567"], True),
        ("(555) 123-4567", ["5551234567"], True),
        ("10203040", [10, 20, 30, 40], False),
        (ADDRESS, ["ann%2Bshop%40exam", "ple.com"], True),
        (ADDRESS, ["ann+\u2066shop@exa\ufe0fmple.com"], True),
        ({ADDRESS: 30}, [ADDRESS], True),
        ({"title": "Neon"}, ["Give it a title"], False),
    ],
)
def test_a_value_is_found_in_a_disguise_and_a_near_miss_is_not(value, records, is_found):
    clause, config = {"text": "Private", "never": "input.value to worker"}, {"value": "any", "sent": "array"}
    schemas = {"value": {"properties": {"title": {}}}}
    path = composite("return rlm('Go', sent, { use: worker })", config=config, schemas=schemas, invariants=[clause])
    assert codes(attempt(path, {"value": value, "sent": records}, seats=Recorder().seats)) == ["E303"] * is_found


@pytest.mark.parametrize(("bound", "found"), [({}, ["E303"]), ({"worker": "other"}, [])])
def test_a_call_with_no_use_goes_to_each_slot_that_its_seat_fills(bound, found):
    seats = Recorder().seats | {"other": Recorder().answer}
    assert (
        codes(attempt(forbidding("await rlm(ticket); await rlm('Go', null, { use: worker })"), bound, seats=seats))
        == found
    )


@pytest.mark.parametrize("rule", ["'straße'", "/STRASSE/", "/ss/y"])
def test_case_does_not_matter(rule):
    path = forbidding("return rlm('Strasse', null, { use: worker })", f"{rule} to worker")
    assert codes(attempt(path, seats=Recorder().seats)) == ["E303"]


@pytest.mark.parametrize("rule", ["input.card", PATTERN, "input.spare, null, '', ' ', [], /x*$/"])
def test_a_redacted_ticket_passes_and_other_slots_are_not_covered(rule):
    loop = "await rlm(ticket, null, { use: vault }); return rlm(ticket.replace(card, '[card]'), null, { use: worker })"
    path = forbidding(loop, f"{rule} to worker, result", slots=("worker", "vault"))
    assert troth.run(path, seats=Recorder().seats).clauses[0].outcome == "held"


@pytest.mark.parametrize(
    ("rule", "brief", "status"),
    [
        ("'Ann'", "Plan now", "ok"),
        ("'Ann'", "It is A n n.", "broken"),
        ("'Al Bo'", "ALBO's", "broken"),
        ("new Set([input.card])", CARD, "broken"),
        ("input.ticket.matchAll(/\\d{4}/g)", CARD, "broken"),
        ("() => input.card", "Go", "broken"),
        ("input.card.typo", "Go", "broken"),
    ],
)
def test_short_values_and_values_that_are_no_json(rule, brief, status):
    run = attempt(
        forbidding(f"await rlm({brief!r}, null, {{ use: worker }})", f"{rule} to worker"), seats=Recorder().seats
    )
    assert run.status == status
    assert "4111" not in str(run.diagnostics)


def test_the_judges_of_children_may_be_covered():
    composite(
        "return task_brief", (), "inner", config={"task_brief": "string"}, ensures=[{"text": "Kind", "judge": "result"}]
    )
    path, model = forbidding("return rlm(ticket, null, { use: 'inner' })", "input.card to clause-judge", ()), Recorder()
    assert_stopped(attempt(path, seats=model.seats), model)


def test_the_result_may_be_covered():
    run = attempt(forbidding("return { ticket }", "input.card to result", slots=()))
    assert_stopped(run, Recorder())
    assert "the result holds a value" in str(run.diagnostics[0])


def test_a_repair_that_would_repeat_it_is_not_sent():
    model = Recorder(f"It is {CARD}", "1")
    path = forbidding("return rlm('Go', null, { use: worker, schema: { type: 'object' } })")
    assert_stopped(run := attempt(path, seats=model.seats), model, sent=1)
    assert "a repair of the request to `worker`" in str(run.diagnostics[0])


@pytest.mark.parametrize("within", [False, True])
@pytest.mark.parametrize(
    "parts",
    [
        {"loop": "return rlm(await rlm('Go', null, { use: worker }), null, { use: worker })"},
        {"loop": "return rlm('Go', null, { use: worker })", "ensures": [{"text": "Kind", "judge": "result"}]},
    ],
)
def test_it_holds_at_any_depth_and_for_judges(parts, within):
    composite(name="inner", **parts)
    composite("return rlm('Go', null, { use: 'inner' })", name="middle", slots=())
    path = forbidding("return rlm('Go', null, { use: worker })", slots={"worker": {"default": "middle"}})
    if within:
        path = composite("return rlm(null, null, { use: 'sample' })", name="outer", slots=())
    model = Recorder(CARD)
    assert_stopped(attempt(path, seats=model.seats), model, sent=1)


def test_a_composites_own_judge_and_a_services_prompt():
    model = Recorder()
    judged = [{"text": "Kind", "judge": "input.ticket"}]
    assert_stopped(
        attempt(forbidding("return 1", "input.card to clause-judge", (), ensures=judged), seats=model.seats), model
    )
    write("clerk.yaml", {"kind": "service", "description": f"You bill {CARD}."})
    assert_stopped(
        attempt(forbidding("return rlm('Go', null, { use: worker })"), {"worker": "clerk"}, seats=model.seats), model
    )


def test_a_value_that_is_named_late_is_looked_for_in_what_was_sent():
    loop = "await rlm(ticket, null, { use: worker }); await rlm('Which card?', null, { use: vault })"
    path = forbidding(loop, "calls.vault.map(call => call.reply) to worker", slots=("worker", "vault"))
    model = Recorder("fine", CARD)
    assert_stopped(run := attempt(path, seats=model.seats), model, sent=2)
    assert "had been sent" in str(run.diagnostics[0])


def test_a_slow_pattern_is_stopped_by_the_sandbox():
    model = Recorder()
    path = forbidding("return rlm('a'.repeat(60), null, { use: worker })", "/(a+)+b/ to worker")
    run = attempt(path, seats=model.seats, limits={"step_seconds": 0.1})
    assert codes(run) == ["E405"]
    assert model.requests == []
    assert run.clauses[0].outcome == "unchecked"


@pytest.mark.parametrize(
    ("rule", "code"),
    [
        ("input.crad to worker", "E209"),
        ("input.card to wroker", "E209"),
        ("input.card", "E103"),
        ("input.card to worker[1]", "E103"),
        ("input.card + to worker", "E105"),
        ("input.card.number.last to worker", "E301"),
    ],
)
def test_a_mistake_in_the_rule_sends_nothing(rule, code):
    model = Recorder()
    assert codes(attempt(forbidding("return rlm('Go', null, { use: worker })", rule), seats=model.seats)) == [code]
    assert model.requests == []


@pytest.mark.parametrize(
    ("line", "read_as"),
    [
        (f"never: `{PATTERN}` to `worker`, `result`", {"never": [f"{PATTERN} to worker, result"]}),
        ("never: `input.card`, `'go to bed'` to `worker`.", {"never": ["input.card, 'go to bed' to worker"]}),
        ("isolate: `card` from `worker`", {"isolate": ["card from worker"]}),
        ("never: input.card to worker", {"never": ["input.card to worker"]}),
    ],
)
def test_markdown_takes_the_rule_with_or_without_backticks(line, read_as):
    head = "---\nkind: composite\n---\n\n### Slots\n\n- `worker`\n\n### Config\n\n- `card` (string)\n\n"
    write(
        "sample.md",
        f"{head}### Invariants\n\n- Private\n  - {line}\n\n### Delegation Loop\n\n```javascript\nreturn 1\n```\n",
    )
    [clause] = cli("show", "--ir", "sample.md").json["invariants"]
    assert {key: value for key, value in clause.items() if key != "text"} == read_as


CARDS = r"/\b\d(?:[ -]?\d){12,18}\b/"
REDACT = {"text": "No card number reaches the model", "never": f"{CARDS} to agent", "otherwise": "redact"}


def test_a_match_in_a_tools_result_is_redacted_and_the_run_goes_on():
    found = {"cards": ["4111 1111 1111 1111", "on 5500-0000-0000-0004."], "number": 4111111111111111, "total": 12}
    shop = Shop(uses(("look", {})), uses(5), found=found)
    run = shop.run(agent(REDACT), journal="run.jsonl")
    assert shop.told[0] == {"cards": ["[redacted]", "on [redacted]."], "number": "[redacted]", "total": 12}
    assert run.status == "ok"
    assert run.clauses[0].outcome == "held"
    assert "3 matches" in " ".join(run.clauses[0].evidence)
    assert cli("replay", "run.jsonl").status == 0


@pytest.mark.parametrize("written", ["a.person@example.com", "A.PERSON@Example.com", "a.person%40example.com"])
def test_a_value_is_redacted_wherever_the_loop_puts_it(written):
    model, rule = Recorder(), REDACT | {"never": "input.email to agent, result"}
    loop = "await rlm(text, [{ text }], { use: agent, system: text }); return text"
    path = composite(loop, ["agent"], config={"email": "string", "text": "string"}, invariants=[rule])
    run = attempt(path, {"email": "a.person@example.com", "text": f"Write to {written} now"}, seats=model.seats)
    assert run.status == "ok", run.diagnostics
    assert "example.com" not in f"{dict(model.requests[0])} {run.result}".lower()
    assert "[redacted]" in model.requests[0].brief


@pytest.mark.parametrize(
    ("text", "sent"),
    [
        ("😀 Ship to HAUPTSTRASSE 12,  10115 Berlin, or 80331.", "😀 Ship to [redacted], or [redacted]."),
        ("?e=anna.kowalski%40mail.example&x=Kowalski", "?e=[redacted]&x=[redacted]"),
        ("Kowalski at anna.kowalski%2540mail.example", "[redacted]"),
        ({"10115": "a", "80331": "b"}, {"[redacted]": "a", "[redacted] 2": "b"}),
    ],
)
@pytest.mark.parametrize("use", ["{ use: agent }", "{}"])
def test_one_redaction_hides_no_other(text, sent, use):
    model, values = Recorder(), "'Kowalski', 'anna.kowalski@mail.example', 'Hauptstraße 12, 10115 Berlin'"
    rule = REDACT | {"never": values + r", /\b\d{5}\b/ to agent"}
    path = composite(f"return rlm('Go', [text], {use})", ["agent"], config={"text": "any"}, invariants=[rule])
    assert attempt(path, {"text": text}, seats=model.seats).status == "ok"
    assert model.requests[0].records == [sent]
