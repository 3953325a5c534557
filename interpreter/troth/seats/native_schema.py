"""Fitting a reply schema to what a provider accepts: whatever fits the real one fits the one that is sent."""

import json
from collections.abc import Iterator
from itertools import count

from ..ir.slots import applying, kind_of, listed_types, referenced, shape_of
from ..ir.values import Json, compact
from ..ir.wording import excerpt
from .protocol import Tool
from .providers import SchemaRules

_MOST_LEVELS, _MOST_PARTS, _MOST_CHOICES = 10, 2000, 1000
_SHORT_TEXT, _SHORT_LIST = 160, 6
_TYPES = ("object", "array", "string", "number", "boolean", "null")
_NUMBER_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")
_BOUNDS = {
    "number": _NUMBER_BOUNDS,
    "integer": _NUMBER_BOUNDS,
    "string": ("minLength", "maxLength"),
    "array": ("minItems", "maxItems"),
}
# What a seat with `schemas: closed` asks for where the document gives no type.
_PLAIN = {"type": ["string", "number", "boolean", "array"], "items": {"type": "string"}}
_NOT_AT_THE_TOP = frozenset({"anyOf", "oneOf", "allOf", "not", "if", "then", "else", "enum", "const", "$ref"})
_LONGEST_CONDITION = 1000


def plain_tool(tool: Tool) -> Tool:
    """Providers take only one plain object as parameters. So the fields are gathered, and the rest is said."""
    root = tool.parameters
    if not (conditions := {key: part for key, part in root.items() if key in _NOT_AT_THE_TOP}):
        return tool
    forms: dict[str, list[Json]] = {}
    for schema in applying(root, [root]):
        for name, form in schema["properties"].items() if isinstance(schema.get("properties"), dict) else ():
            forms[name] = [*(one for one in forms.get(name, ()) if one != form), form]
    fields = {name: some[0] if len(some) == 1 else {"anyOf": some} for name, some in forms.items()}
    plain = {key: part for key, part in root.items() if key not in conditions} | {"properties": fields}
    said = f"The arguments must also fit: {excerpt(compact(conditions), _LONGEST_CONDITION)}"
    return Tool(tool.name, "\n\n".join(filter(None, [tool.description, said])), plain)


class _TooLarge(Exception):
    pass


def native_schema(schema: Json, rules: SchemaRules) -> tuple[Json, bool] | None:
    """The schema to send and whether it is strict, or None to rely on the prompt alone."""
    if schema is None or shape_of(schema).is_free_text:
        return None
    ids_at_root = 1 if "$id" in schema else 0
    if json.dumps(schema).count('"$id"') > ids_at_root:  # Each further one gives references another meaning.
        return None
    try:
        fitted = _Fitter(schema, rules).fit(schema, ())
    except _TooLarge:
        return None
    if rules.strict == "anything":
        return fitted, True
    strict = _is_strict(fitted, rules)
    return (fitted, strict) if fitted.get("type") == "object" and (strict or rules.takes_loose) else None


class _Fitter:
    """It only leaves things out, and spells the rest one type at a time, since that is all that every server reads."""

    def __init__(self, root: Json, rules: SchemaRules) -> None:
        self._root = root
        self._rules = rules
        self._parts = count()

    def fit(self, schema: Json, within: tuple[int, ...]) -> Json:
        """References are written out. Where one leads back `within` itself, anything may stand."""
        if next(self._parts) > _MOST_PARTS:
            raise _TooLarge
        if not isinstance(schema, dict) or id(schema) in within or len(within) >= _MOST_LEVELS:
            schema = {}
        options = self._options(schema, (*within, id(schema)))
        described = {"description": schema["description"]} if "description" in schema else {}
        return (options[0] if len(options) == 1 else {"anyOf": options}) | described

    def _options(self, schema: Json, within: tuple[int, ...]) -> list[Json]:
        if "$ref" in schema:
            return self._union([referenced(self._root, schema["$ref"])], within)
        choices = [schema["const"]] if "const" in schema else schema.get("enum", ())
        if 0 < len(choices) <= _MOST_CHOICES and not any(isinstance(one, dict | list) for one in choices):
            return _by_type(choices)
        if "type" not in schema:
            if branches := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf", [])[:1]:
                return self._union(branches, within)
            if self._rules.tightens:
                schema = {"type": "object"} | schema if schema.keys() & {"properties", "required"} else _PLAIN | schema
        types = listed_types(schema) if "type" in schema else _TYPES
        return [self._typed(name, schema, within) for name in types]

    def _union(self, branches: list[Json], within: tuple[int, ...]) -> list[Json]:
        fitted = (self.fit(branch, within) for branch in branches)
        return [option for one in fitted for option in one.get("anyOf", [one])]

    def _typed(self, name: str, schema: Json, within: tuple[int, ...]) -> Json:
        fitted: Json = {"type": name}
        for key in _BOUNDS.get(name, ()):
            # A grammar cuts a fraction off a bound, and spells out each repetition.
            usable = type(schema.get(key)) is int and (key in _NUMBER_BOUNDS or schema[key] <= _MOST_CHOICES)
            if key in self._rules.keywords and (usable or (name == "number" and type(schema.get(key)) is float)):
                fitted[key] = schema[key]
        if name == "object":
            return fitted | self._members(schema, within)
        if name == "array" and isinstance(schema.get("items"), dict) and "prefixItems" not in schema:
            fitted["items"] = self.fit(schema["items"], within)
        elif name == "array" and self._rules.needs_items:
            fitted["items"] = {}
        if self._rules.tightens and self._rules.shortens and name in ("string", "array"):
            (least, most), short = _BOUNDS[name], _SHORT_TEXT if name == "string" else _SHORT_LIST
            fitted.setdefault(most, max(short, fitted.get(least, 0)))
        return fitted

    def _members(self, schema: Json, within: tuple[int, ...]) -> Json:
        """Some servers close an object that does not say that it is open."""
        required = schema.get("required", [])
        others = True if "patternProperties" in schema else schema.get("additionalProperties", True)
        named = schema.get("properties", {})
        named = named | {name: others for name in required if name not in named}
        properties = {name: self.fit(part, within) for name, part in named.items()}
        if self._rules.tightens and properties and "additionalProperties" not in schema:
            others = bool(schema.keys() & {"patternProperties", "anyOf", "oneOf", "allOf"})
        others = self.fit(others, within) if others and isinstance(others, dict) else others is not False
        return {"properties": properties, "required": required, "additionalProperties": others}


def _by_type(choices: list[Json]) -> list[Json]:
    kinds: dict[str, list[Json]] = {}
    for choice in choices:
        kinds.setdefault(kind_of(choice), []).append(choice)
    return [{"type": kind} | ({} if kind == "null" else {"enum": values}) for kind, values in kinds.items()]


def _is_strict(fitted: Json, rules: SchemaRules) -> bool:
    optional = unions = 0
    for part in _parts(fitted):
        unions += "anyOf" in part
        if part.get("type") == "array" and not part.get("items"):
            return False
        if part.get("type") == "object":
            optional += len(part["properties"].keys() - set(part["required"]))
            if part["additionalProperties"] is not False:
                return False
    return optional <= rules.most_optional and unions <= rules.most_unions


def _parts(fitted: Json) -> Iterator[Json]:
    yield fitted
    for part in (*fitted.get("anyOf", ()), *fitted.get("properties", {}).values(), fitted.get("items")):
        if part:
            yield from _parts(part)
