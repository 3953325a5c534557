"""Reading the one JSON value in a model's reply."""

import json
import re

from ..ir.values import Json, parse_json

_OPENERS = {"object": re.compile(r'\{\s*["}]'), "array": re.compile(r'\[\s*(?:[\]\[{"\d-]|true|false|null)')}
_FENCED = re.compile(r"```\w*\n(.*)\n```", re.DOTALL)


def read_value(text: str, schema: Json, exact: bool) -> Json:
    """Raise ValueError, saying what is wrong, unless there is exactly one. `exact` allows nothing around it."""
    choices = schema.get("enum", [None])
    if schema.get("type") == "string" or all(isinstance(choice, str) for choice in choices):
        bare = text.strip().removeprefix('"').removesuffix('"')
        return bare if bare in choices else text
    try:
        return parse_json(text)
    except json.JSONDecodeError:
        if exact:
            raise ValueError("it is not JSON alone") from None
    if fenced := _FENCED.fullmatch(text.strip()):
        text = fenced[1]
        if schema.get("type") not in (*_OPENERS, None):
            return read_value(text, schema, exact=True)
    shape = "array" if schema.get("type") == "array" else "object"
    if not (start := _OPENERS[shape].search(text)):
        raise ValueError(f"it holds no JSON {schema.get('type', 'value')}")
    try:
        _, end = json.JSONDecoder().raw_decode(text, start.start())
    except (json.JSONDecodeError, RecursionError) as fault:
        raise ValueError(f"its JSON does not parse ({getattr(fault, 'msg', 'it nests too deeply')})") from None
    if _OPENERS[shape].search(text, end):
        raise ValueError(f"it holds more than one JSON {shape}")
    return parse_json(text[start.start() : end])
