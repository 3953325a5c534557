"""What is sent as native structured output may be looser than the real schema, and never tighter."""

import jsonschema_rs
import pytest
from conftest import attempt, composite
from hypothesis import given, settings
from hypothesis import strategies as st
from test_providers import ASK, ask

from troth.seats.native_schema import native_schema
from troth.seats.providers import COMPATIBLE, PROVIDERS

EITHER_KEY = {
    "type": "object",
    "properties": {"ok": {"type": "boolean"}},
    "required": ["ok"],
    "oneOf": [{"required": ["value"]}, {"required": ["error"]}],
}
NAMES = st.sampled_from(["a", "b", "cc"])
SCALARS = st.sampled_from([None, True, 0, 1, 2.5, -3, "", "a", "word " * 40])
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner, max_size=8) | st.dictionaries(NAMES, inner), max_leaves=9)
TYPES = {dict: "object", list: "array", str: "string", bool: "boolean", int: "integer", float: "number"}


@st.composite
def schema_for(draw, value):
    """One that the value most likely fits."""
    own = TYPES.get(type(value), "null")
    parts = {
        "type": st.sampled_from([own, [own], list({own: 0, "null": 0, "number": 0})]),
        "enum": st.lists(VALUES, max_size=2).map(lambda others: [*others, value]),
        "const": st.just(value),
        "anyOf": st.deferred(lambda: st.tuples(st.just({"type": "boolean"}), schema_for(value)).map(list)),
        "oneOf": st.deferred(lambda: st.tuples(schema_for(value), st.just(False)).map(list)),
        "allOf": st.deferred(lambda: st.lists(schema_for(value), min_size=1, max_size=1)),
        "$ref": st.just("#/$defs/any"),
        "required": st.lists(st.sampled_from(sorted(value)) if own == "object" and value else NAMES, unique=True),
        "minimum": st.sampled_from([-3, -3.5, 0.5]),
        "maxItems": st.integers(8, 9),
    }
    if own == "object":
        parts["properties"] = st.fixed_dictionaries({}, optional={key: schema_for(one) for key, one in value.items()})
        parts["patternProperties"] = st.just({"^c": {}})
        parts["additionalProperties"] = st.sampled_from([False, True, {"type": ["string", "number", "null"]}])
    if own == "array" and value:
        parts["items"] = st.lists(st.sampled_from(value), min_size=1).flatmap(lambda some: schema_for(some[0]))
        parts["prefixItems"] = st.just([{}])
    keys = draw(st.lists(st.sampled_from([*parts, "type", "type"]), max_size=4))
    return {key: draw(parts[key]) for key in keys}


def closed(properties, required=None):
    required = list(properties) if required is None else required
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def as_servers_read(schema):
    """Some close an object unless it says otherwise, and some take an empty schema for an object."""
    if isinstance(schema, bool):
        return schema
    read = {"additionalProperties": False} | (schema or {"type": "object"})
    read["properties"] = {name: as_servers_read(part) for name, part in schema.get("properties", {}).items()}
    read["additionalProperties"] = as_servers_read(read["additionalProperties"])
    if "anyOf" in schema:
        return {"anyOf": list(map(as_servers_read, schema["anyOf"]))}
    return read | ({"items": as_servers_read(schema["items"])} if schema.get("items") else {})


@settings(max_examples=300)
@given(VALUES.flatmap(lambda value: st.tuples(st.just(value), schema_for(value))))
def test_whatever_fits_the_real_schema_fits_the_one_sent(case):
    tree = {"$defs": {"any": {"properties": {"a": {"$ref": "#/$defs/any"}}}}}
    for value, real in ((case[0], case[1] | tree), ({"it": case[0]}, closed({"it": case[1]}) | tree)):
        if jsonschema_rs.is_valid(real, value):
            for provider in (*PROVIDERS.values(), COMPATIBLE):
                sent, _ = native_schema(real, provider.schemas) or (True, False)
                assert jsonschema_rs.is_valid(as_servers_read(sent), value)


@pytest.mark.parametrize("name", ["openai", "xai", "gemini", "ollama", "anthropic", "openrouter"])
def test_an_open_object_stays_open(provider, name):
    provider.will(value := {"ok": True, "value": [{"a": 1}]})
    assert ask(provider, name, schemas={"worker": EITHER_KEY}).result == value
    assert jsonschema_rs.is_valid(as_servers_read(provider.seen[0].schema or True), value)


@pytest.mark.parametrize("name", ["openai", "anthropic"])
def test_each_list_of_choices_has_one_type(provider, name):
    provider.will({"a": None, "b": 1})
    schema = closed({"a": {"type": ["string", "null"], "enum": ["x", None]}, "b": {"enum": [1, 2]}})
    assert ask(provider, name, schemas={"worker": schema}).status == "ok"
    assert provider.seen[0].schema["properties"] == {
        "a": {"anyOf": [{"type": "string", "enum": ["x"]}, {"type": "null"}]},
        "b": {"type": "number", "enum": [1, 2]},
    }


@pytest.mark.parametrize(
    ("count", "type_", "required", "sent"),
    [
        (24, "string", [], True),
        (25, "string", [], False),
        (16, ["string", "null"], None, True),
        (17, ["string", "null"], None, False),
    ],
)
def test_anthropic_is_sent_no_more_than_it_takes(provider, count, type_, required, sent):
    provider.will({f"p{n}": "x" for n in range(count)})
    schema = closed({f"p{n}": {"type": type_} for n in range(count)}, required)
    assert ask(provider, "anthropic", schemas={"worker": schema}).status == "ok"
    assert bool(provider.seen[0].schema) is sent


def test_a_seat_may_ask_for_closed_objects(provider):
    seat = provider.seat("anthropic", schemas="closed")
    assert attempt(composite(ASK, slots={"worker": {"ensures": ["a", "b"]}}), seats={"default": seat}).result == {
        "a": "fine",
        "b": "fine",
    }
    assert provider.seen[0].schema["additionalProperties"] is False
