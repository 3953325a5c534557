"""The stand-in of a dry run: the plainest reply that fits."""

import math
from collections import Counter

from ...ir.types import referenced
from ...ir.values import Json
from ...sandbox.validation import FORMAT_SAMPLES
from ..calls import Call
from .scripted import Line

_DEEPEST, _LONGEST = 8, 50


class Placeholder:
    """`items` is the length of a list that may have any."""

    def __init__(self, items: int) -> None:
        self._items = items

    def covers(self, slot_path: str) -> bool:
        return False

    def speaks_for_person(self, slot_path: str) -> bool:
        return True

    def line(self, call: Call, used: Counter[str]) -> Line:
        text, pin = f"<reply {used.total() + 1}, from {call.slot_path}>", call.seat.pin
        value = self.instance(call.schema.value, text) if call.schema else text
        return Line(value, pin.value if pin else None)

    def instance(self, schema: Json, text: str) -> Json:
        return self._instance(schema, schema, text, 0)

    def _instance(self, schema: Json, root: Json, text: str, depth: int) -> Json:
        if not isinstance(schema, dict) or depth > _DEEPEST:
            return text
        if "$ref" in schema:
            return self._instance(referenced(root, schema["$ref"]), root, text, depth + 1)
        if "const" in schema or schema.get("enum"):
            return schema["const"] if "const" in schema else schema["enum"][0]
        if "type" not in schema and (options := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf")):
            return self._instance(options[0], root, text, depth + 1)
        type_ = schema.get("type", "object" if "properties" in schema else "string")
        match type_[0] if isinstance(type_, list) else type_:
            case "object":
                parts = dict.fromkeys(schema.get("required", ())) | schema.get("properties", {})
                return {name: self._instance(part, root, text, depth + 1) for name, part in parts.items()}
            case "array":
                length = min(
                    max(schema.get("minItems", 0), self._items), schema.get("maxItems", _LONGEST), _LONGEST >> depth
                )
                return [self._instance(schema.get("items"), root, f"{text} {n + 1}", depth + 1) for n in range(length)]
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
