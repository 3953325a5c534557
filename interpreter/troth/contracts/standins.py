"""What a twin gets in place of a secret, and a dry run in place of a reply. It is made from a schema alone."""

import json
import math
from collections.abc import Mapping
from contextlib import suppress

from ..ir.slots import kind_of, referenced, shape_of
from ..ir.values import Json, parse_json
from ..sandbox.validation import FORMAT_SAMPLES

TEXT = "stand-in"
_DEEPEST, _LONGEST = 8, 50


def stand_in(root: Json, text: str = TEXT, items: int = 3) -> Json:
    """The plainest value that fits. `items` is the length of a list that may have any."""

    def instance(schema: Json, text: str, depth: int) -> Json:
        if not isinstance(schema, dict) or depth > _DEEPEST:
            return text
        if "$ref" in schema:
            return instance(referenced(root, schema["$ref"]), text, depth + 1)
        if choices := [schema["const"]] if "const" in schema else schema.get("enum"):
            return next((one for one in choices if kind_of(one) in shape_of(schema).kinds), choices[0])
        if "type" not in schema and (options := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf")):
            return instance(options[0], text, depth + 1)
        type_ = schema.get("type", "object" if "properties" in schema else "string")
        match type_[0] if isinstance(type_, list) else type_:
            case "object":
                parts = dict.fromkeys(schema.get("required", ()), schema.get("additionalProperties"))
                parts |= schema.get("properties", {})
                return {name: instance(part, text, depth + 1) for name, part in parts.items()}
            case "array":
                length = min(max(schema.get("minItems", 0), items), schema.get("maxItems", _LONGEST), _LONGEST >> depth)
                return [instance(schema.get("items"), f"{text} {n + 1}", depth + 1) for n in range(length)]
            case "integer" | "number":
                least = schema.get("minimum", schema.get("exclusiveMinimum", -1) + 1)
                number, below = min(math.ceil(least), schema.get("maximum", math.inf)), schema.get("exclusiveMaximum")
                if below is None or number < below:
                    return number
                above = schema.get("minimum", schema.get("exclusiveMinimum"))
                return math.ceil(below) - 1 if above is None else (above + below) / 2
            case "boolean":
                return True
            case "null":
                return None
        if schema.get("format") in FORMAT_SAMPLES:
            return FORMAT_SAMPLES[schema["format"]]
        return text.ljust(min(schema.get("minLength", 0), 10_000), ".")[: schema.get("maxLength")]

    return instance(root, text, 0)


def with_stand_in(value: Json, path: tuple[str, ...], schema: Json) -> Json:
    """The field at the path is replaced: in each item of a list, and within a text that is JSON."""
    if not path:
        return stand_in(schema)
    schema = _fitting(schema, value)
    if isinstance(value, list):
        return [with_stand_in(item, path, schema.get("items")) for item in value]
    if isinstance(value, dict):
        if len(path) > 1 and path[0] not in value:
            return value
        inner = schema.get("properties", {}).get(path[0], schema.get("additionalProperties"))
        return value | {path[0]: with_stand_in(value.get(path[0]), path[1:], inner)}
    if isinstance(value, str):
        with suppress(ValueError):
            return json.dumps(with_stand_in(parse_json(value), path, None))
        return TEXT
    return value


def _fitting(schema: Json, value: Json) -> Mapping[str, Json]:
    """Of several shapes, the one that holds such a value."""
    if not isinstance(schema, Mapping):
        return {}
    kind = "array" if isinstance(value, list) else "object"
    options = (one for one in schema.get("anyOf", ()) if isinstance(one, Mapping) and one.get("type") == kind)
    return schema if "type" in schema else next(options, schema)


def has_field(value: Json, path: tuple[str, ...]) -> bool:
    """A text may hold anything, unless it is JSON."""
    if path and isinstance(value, str):
        with suppress(ValueError):
            return has_field(parse_json(value), path)
        return True
    if path and isinstance(value, list):
        return not value or any(has_field(item, path) for item in value)
    return not path or (isinstance(value, dict) and path[0] in value and has_field(value[path[0]], path[1:]))
