"""What a twin is given in a secret's place. It is made from the secret's schema alone, and never from its value."""

import json
import math
from collections.abc import Mapping
from contextlib import suppress

from ..ir.values import Json, parse_json

TEXT = "stand-in"
_DEEPEST = 6


def stand_in(schema: Json, depth: int = 0) -> Json:
    """It has the types and the fields that the schema promises, which is all that a proof relies on."""
    if not isinstance(schema, Mapping) or depth > _DEEPEST:
        return TEXT
    types = schema.get("type", ())
    if schema.get("enum"):
        return schema["enum"][-1]
    if not types and schema.get("anyOf"):
        return stand_in(schema["anyOf"][0], depth + 1)
    match types if isinstance(types, str) else next(iter(types), None):
        case "object":
            properties = schema.get("properties", {})
            names = dict.fromkeys([*properties, *schema.get("required", ())])
            others = schema.get("additionalProperties")
            return {name: stand_in(properties.get(name, others), depth + 1) for name in names}
        case "array":
            return [stand_in(schema.get("items"), depth + 1)] * 3
        case "integer" | "number":
            least, most, step = (
                schema.get("minimum", -math.inf),
                schema.get("maximum", math.inf),
                schema.get("multipleOf", 1),
            )
            return min(max(7 * step, least), most)
        case "boolean":
            return False
        case "null":
            return None
    return TEXT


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
