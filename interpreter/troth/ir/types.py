"""Field types, such as `string[]` or `string | object`, and what they mean."""

from functools import cache

from .values import Json

BASE_TYPES = ("string", "integer", "number", "boolean", "object", "array", "any", "file")
# A pattern for any type as it is written.
TYPE = r"\w+(?:\[\])*(?: ?\| ?\w+(?:\[\])*)*"
_FILE = {
    "type": "object",
    "properties": {"name": {"type": "string"}, "type": {"type": "string"}, "size": {}, "digest": {"type": "string"}},
    "required": ["name", "type", "size", "digest"],
}


def alternatives(type_: str) -> list[str]:
    return [part.strip() for part in type_.split("|")]


def unknown_part(type_: str, known: tuple[str, ...] = BASE_TYPES) -> str | None:
    """The first name in a type that is not a base type."""
    bases = (part.removesuffix("[]").removesuffix("[]") for part in alternatives(type_))
    return next((base for base in bases if base not in known), None)


def takes_files(type_: str) -> bool:
    return not {"file", "file[]"}.isdisjoint(alternatives(type_))


@cache
def type_schema(type_: str) -> Json:
    options = alternatives(type_)
    if len(options) > 1:
        return {"anyOf": [type_schema(option) for option in options]}
    if type_ == "any[]":
        return {"type": "array"}
    if type_.endswith("[]"):
        return {"type": "array", "items": type_schema(type_[:-2])}
    return {"any": {}, "file": _FILE}.get(type_, {"type": type_})
