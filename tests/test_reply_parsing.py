"""A value is the model's whole answer, or the reply is bad; and equivalent schemas read alike."""

import json
from contextlib import suppress

import pytest
from conftest import Recorder, attempt, codes, composite
from hypothesis import assume, given
from hypothesis import strategies as st
from test_parsers import NOISE, VALUES
from test_providers import ASK, ask

from troth.ir.values import audit
from troth.runtime.asking import read_value

VERDICT = {"type": "object", "properties": {"verdict": {"enum": ["A", "B"]}}, "required": ["verdict"]}
NUMBERS = {"type": "array", "items": {"type": "integer"}}
COLOUR = {"enum": ["red", "blue", "1"]}
OBJECTS = st.dictionaries(st.text(), VALUES, min_size=1, max_size=3)
PROSE = st.text("abcdefg ,.!\n")


def answered(reply, schema):
    return attempt(composite(ASK, schemas={"worker": schema}), seats=Recorder(reply).seats)


def reading(text, schema):
    try:
        return [read_value(text, schema, exact=False)]
    except ValueError:
        return None


@pytest.mark.parametrize(
    ("reply", "schema"),
    [
        ('Perhaps {"verdict":"A"}. No.</think>I cannot decide.', VERDICT),
        ('Well. <think>Perhaps {"verdict":"A"}', VERDICT),
        ('[THINK]{"verdict":"A"}[/THINK]Neither.', VERDICT),
        ('{verdict: "B", quoted: {"verdict": "A"}}', VERDICT),
        ("{'verdict': 'B', 'quoted': {\"verdict\": \"A\"}", VERDICT),
        ('"verdict": "B", "quoted": {"verdict": "A"}', VERDICT),
        ('verdict: B\nquoted: {"verdict": "A"}', VERDICT),
        ('First {"verdict": "A"}, but really {verdict: B}', VERDICT),
        ('They are [{"verdict": "A"}, and so on', VERDICT),
        ("As [1] says, they are two and three.", NUMBERS),
        ("They are two and three [1].", NUMBERS),
        ("[1] says two and three.", NUMBERS),
        ('Here: {"wrong": [1]}', NUMBERS),
        ("They are two and three.\n\nSources:\n[1]", NUMBERS),
        ("As shown:\n[1]", {"required": ["verdict"]}),
        ('<|channel|>analysis<|message|>{"verdict":"A"}<|end|><|channel|>final<|message|>No idea', VERDICT),
        ('◁think▷{"verdict":"A"}◁/think▷ No idea', VERDICT),
        ('It is:\n```json\n"Paris"\n```', {"type": ["string", "null"]}),
        ("red or blue", COLOUR),
        ("not 3 but four", {"type": "integer"}),
    ],
)
def test_a_fragment_or_a_draft_is_a_bad_reply(reply, schema):
    assert codes(answered(reply, schema)) == ["E402"]


@pytest.mark.parametrize(
    ("reply", "schema", "value"),
    [
        ('{"verdict":"B"}? No.</think>{"verdict":"A"}', VERDICT, {"verdict": "A"}),
        ('{"verdict": "A", "why": "</think> is\na tag"}', VERDICT, {"verdict": "A", "why": "</think> is\na tag"}),
        ('As [1] says (rightly): {"verdict": "A"} Is that all?', VERDICT, {"verdict": "A"}),
        ('```json\r\n{"verdict": "A"}\r\n```', VERDICT, {"verdict": "A"}),
        (
            'A does `d["x"]` in {a: 1}.\n```json\n{"verdict":"A"}\n```\nverdict: A is shorter.',
            VERDICT,
            {"verdict": "A"},
        ),
        ('In [0, 1), with the key "verdict":\n{"verdict":"A"}', VERDICT, {"verdict": "A"}),
        ('So: {"verdict":"A", "why": "<think>"}', VERDICT, {"verdict": "A", "why": "<think>"}),
        ("Two is prime.\nAnswer: [2, 3]", NUMBERS, [2, 3]),
        ("They are: [2, 3].", NUMBERS, [2, 3]),
        ("Sure. Here:\n```json\n[2, 3]\n```\nDone.", NUMBERS, [2, 3]),
        ("red", {"anyOf": [COLOUR, {"type": "null"}]}, "red"),
        ("1", {"anyOf": [COLOUR, {"type": "null"}]}, "1"),
        ("null", {"anyOf": [COLOUR, {"type": "null"}]}, None),
        ("blue?</think>\nred", {"$ref": "#/$defs/a~1b", "$defs": {"a/b": COLOUR}}, "red"),
        ("some words", {"type": ["string", "null"]}, "some words"),
        ("```\n3\n```", {"allOf": [{"type": "integer"}]}, 3),
    ],
)
def test_a_whole_answer_is_read(reply, schema, value):
    run = answered(reply, schema)
    assert run.status == "ok"
    assert run.result == value
    assert run.usage.calls == 1


def test_a_repair_says_what_is_wrong_and_where():
    assert "delimiter at line 2, column 2" in answered('{"verdict": "A"\n "b": 1}', VERDICT).diagnostics[0].message


@pytest.mark.parametrize(
    ("reply", "result"),
    [
        ("Maybe no.</think>\n\nYes.", "Yes."),
        ("[THINK]no[/THINK]Yes.", "Yes."),
        ("<think>no</think>It ends at </think>.", "It ends at </think>."),
        ("It ends at `</think>`.", None),
        ('Use `text.split("</think>")[-1]` for that.', None),
        ("Let me use `foo`</think>It is 4.", "It is 4."),
        ('Here: {"tag": "a </think> b"}', None),
        ("Write <think> and </think>.", None),
        ("So:\n```\nx </think> y\n```", None),
        ('{"tag": "</think>"}', None),
    ],
)
def test_reasoning_is_no_part_of_a_plain_reply(provider, reply, result):
    provider.will(reply)
    assert ask(provider).result == (result or reply)


@given(OBJECTS, PROSE, NOISE)
def test_an_object_in_prose_is_read_whole(value, prose, noise):
    assert read_value(f"{prose} {json.dumps(value)} {prose}", {"type": "object"}, exact=False) == value
    with suppress(ValueError):
        audit(read_value(noise + json.dumps(value)[1:], {}, exact=False))


@given(OBJECTS | st.lists(VALUES), PROSE, st.sampled_from([{}, {"type": "object"}, {"type": "array"}]))
def test_nothing_is_taken_from_reasoning(draft, prose, schema):
    assert reading(f"{prose}\n{json.dumps(draft)}\n</think>{prose}.", schema) is None


@given(OBJECTS | st.lists(VALUES), PROSE, st.sampled_from([{}, {"type": "object"}, {"type": "array"}]), st.data())
def test_nothing_is_taken_from_inside_a_broken_value(inner, prose, schema, data):
    text = json.dumps(data.draw(st.sampled_from([{"a": 1, "b": inner}, {"a": [inner, 1]}, [1, {"a": inner}]])))
    broken = data.draw(st.sampled_from([text[1:], text[:-1], text.replace('"a"', "a", 1), f"{text[0]},{text[1:]}"]))
    assume(not broken.startswith("1,"))  # Tried below, since it has nothing left that opens.
    assert reading(prose + broken, schema) is None
    assert reading(f"{prose}1, {json.dumps(inner)}]", schema) is None


SCHEMAS = [VERDICT, NUMBERS, COLOUR, {"type": "string"}, {"type": "integer"}, {"type": ["boolean", "string"]}, {}]
SAID = VALUES.map(json.dumps) | NOISE | st.sampled_from(["red", '"red"', "1", '{"verdict": "A"}', "[1]", "true"])


@given(st.sampled_from(SCHEMAS), SAID, st.sampled_from(["{}", "So: {}", "```\n{}\n```", "x</think>{}", " {}\n"]))
def test_equivalent_schemas_read_alike(schema, said, form):
    text = form.format(said)
    for same in (
        {"anyOf": [schema, schema]},
        {"oneOf": [schema, False]},
        {"allOf": [{}, schema]},
        {"$ref": "#/$defs/it", "$defs": {"it": {"anyOf": [schema]}}},
    ):
        assert reading(text, same) == reading(text, schema)
