"""Fitting a reply schema to what a provider accepts. The full schema is still enforced locally."""

from collections.abc import Iterator
from itertools import count

from ..ir.values import Json
from .providers import SchemaRules

_MOST_LEVELS, _MOST_PARTS, _MOST_CHOICES = 10, 2000, 1000
_SHORT_TEXT, _SHORT_LIST = 160, 6
# Asked for where the document names a field but not its type.
_UNTYPED = [{"type": "string"}, {"type": "number"}, {"type": "boolean"}, {"type": "array", "items": {"type": "string"}}]


class _Inexpressible(Exception):
    pass


def native_schema(schema: Json, rules: SchemaRules) -> tuple[Json, bool] | None:
    """The schema to send and whether it is strict, or None to rely on the prompt alone."""
    if schema is None or schema.get("type") == "string":
        return None
    try:
        fitted = _Fitter(schema, rules, count()).fit(schema, 1)
    except _Inexpressible:
        return (schema, False) if rules.loose_fallback and schema.get("type") == "object" else None
    return (fitted, True) if fitted.get("type") == "object" or not rules.closed_objects else None


class _Fitter:
    def __init__(self, root: Json, rules: SchemaRules, parts: Iterator[int]) -> None:
        self.root, self.rules, self.parts = root, rules, parts

    def fit(self, schema: Json, level: int) -> Json:
        # References are written out, so a recursive schema ends here too.
        if level > _MOST_LEVELS or next(self.parts) > _MOST_PARTS or schema is False:
            raise _Inexpressible
        schema = {} if schema is True else schema
        if "$ref" in schema:
            return self.fit(referenced(self.root, schema["$ref"]), level + 1)
        if "allOf" in schema or "prefixItems" in schema or len(schema.get("enum", ())) > _MOST_CHOICES:
            raise _Inexpressible
        fitted = {key: schema[key] for key in schema if key in ("type", "enum", "description", *self.rules.keywords)}
        if "const" in schema:
            fitted["enum"] = [schema["const"]]
        if "type" not in fitted and (implied := _implied_type(schema, fitted)):
            fitted["type"] = implied
        if "type" not in fitted and "enum" not in fitted:
            options = schema.get("anyOf") or schema.get("oneOf") or _UNTYPED
            return fitted | {"anyOf": [self.fit(option, level + 1) for option in options]}
        types = fitted.get("type", ())
        if "object" in types:
            fitted |= self.fit_object(schema, level)
        if "array" in types:
            fitted["items"] = self.fit(schema.get("items", {}), level + 1)
        if self.rules.bounded and "array" in types:
            fitted.setdefault("maxItems", max(_SHORT_LIST, schema.get("minItems", 0)))
        if self.rules.bounded and "string" in types and "enum" not in fitted:
            fitted["maxLength"] = max(
                min(_SHORT_TEXT, schema.get("maxLength", _SHORT_TEXT)), schema.get("minLength", 0)
            )
        return fitted

    def fit_object(self, schema: Json, level: int) -> Json:
        required = schema.get("required", [])
        named = schema.get("properties", {})
        properties = named | {name: {} for name in required if name not in named}
        if not properties and not self.rules.closed_objects:
            return {}
        if not properties or (self.rules.all_required and len(required) < len(properties)):
            raise _Inexpressible
        fitted = {name: self.fit(part, level + 1) for name, part in properties.items()}
        return {"properties": fitted, "required": required, "additionalProperties": False}


def referenced(root: Json, pointer: str) -> Json:
    """The schema that a `$ref` points to by a plain path, else the one that nothing fits."""
    for step in pointer.split("/")[1:]:
        root = root.get(step, False) if isinstance(root, dict) else False
    return root


def _implied_type(schema: Json, fitted: Json) -> str | None:
    if "enum" in fitted:
        return "string" if all(isinstance(choice, str) for choice in fitted["enum"]) else None
    return "object" if "properties" in schema or "required" in schema else "array" if "items" in schema else None
