"""Field types, such as `string[]` or `string | object`, and what they mean."""

from functools import cache

from .values import Json

BASE_TYPES = ("string", "integer", "number", "boolean", "object", "array", "any", "file")
_FILE = {
    "type": "object",
    "properties": {"name": {"type": "string"}, "type": {"type": "string"}, "size": {}, "digest": {"type": "string"}},
    "required": ["name", "type", "size", "digest"],
}


def alternatives(type_: str) -> list[str]:
    return [part.strip() for part in type_.split("|")]


def unknown_part(type_: str) -> str | None:
    """The first name in a type that is not a base type."""
    bases = (part.removesuffix("[]").removesuffix("[]") for part in alternatives(type_))
    return next((base for base in bases if base not in BASE_TYPES), None)


def takes_files(type_: str) -> bool:
    return not {"file", "file[]"}.isdisjoint(alternatives(type_))


def is_first_release_type(type_: str) -> bool:
    """Outside brackets, a later word such as `file` is a description."""
    return not unknown_part(type_) and "file" not in type_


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
