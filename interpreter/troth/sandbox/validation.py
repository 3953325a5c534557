"""JSON Schema validation, with violations worded for people."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple, NoReturn

import jsonschema_rs

from ..ir.encoding import encoded
from ..ir.values import Json, Path, dotted, preview
from ..ir.wording import excerpt

# Each `format` that is enforced, with a value that has it.
FORMAT_SAMPLES = {
    "date-time": "2000-01-01T00:00:00Z",
    "date": "2000-01-01",
    "time": "00:00:00Z",
    "duration": "P1D",
    "ipv4": "192.0.2.1",
    "ipv6": "2001:db8::1",
    "uuid": "00000000-0000-4000-8000-000000000000",
    "json-pointer": "/a",
    "relative-json-pointer": "0",
    "regex": "a",
    **dict.fromkeys(("email", "idn-email"), "a@example.com"),
    **dict.fromkeys(("hostname", "idn-hostname"), "example.com"),
    **dict.fromkeys(("uri", "uri-reference", "uri-template", "iri", "iri-reference"), "https://example.com/"),
}


_COSTLY = re.compile(rb'"(?:\$|pattern|unique|unevaluated|regex)')


class Violation(NamedTuple):
    """`problem` completes a sentence about the value at `path`. `key` is a missing or unknown key of it."""

    path: Path
    keyword: str
    problem: str
    key: str | None = None
    choices: tuple[str, ...] = ()

    def describe(self, subject: str, *prefix: str) -> str:
        where = dotted([*prefix, *self.path])
        return f"`{excerpt(where, 80)}` {self.problem}" if where else f"{subject} {self.problem}"


def _refuse_remote(uri: str) -> NoReturn:
    raise ValueError("a `$ref` must start with `#`")


@lru_cache(maxsize=256)
def _compile(schema: bytes, formats: bool = True) -> jsonschema_rs.Validator:
    return jsonschema_rs.Draft202012Validator(json.loads(schema), validate_formats=formats, retriever=_refuse_remote)


def schema_fault(schema: Json) -> tuple[Path, str] | None:
    """Where and why a schema is not one."""
    try:
        _compile(encoded(schema))
    except jsonschema_rs.ValidationError as fault:
        if fault.instance_path[-1:] == ["type"]:
            return tuple(fault.instance_path), f"{preview(fault.instance)} is not a JSON Schema type"
        return tuple(fault.instance_path), excerpt(fault.message)
    except (ValueError, jsonschema_rs.ReferencingError) as fault:
        return (), excerpt(str(fault))
    return None


def is_plain(schema: Json) -> bool:
    """Whether it is small, and has no keyword that can cost more than one pass over a value."""
    return len(text := encoded(schema)) <= 4000 and not _COSTLY.search(text)


def violations(schema: Json, value: Json, most: int = 20, *, formats: bool = True) -> list[Violation]:
    validator = _compile(encoded(schema), formats)
    try:
        faults = validator.iter_errors(value)
    except UnicodeEncodeError:  # Half a surrogate pair is valid JSON, but no Rust string.
        value = json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
        faults = validator.iter_errors(value)
    found: list[Violation] = []
    for fault in faults:
        found.extend(_explain(fault, schema, value))
        if len(found) >= most:
            break
    return found[:most]


def _explain(fault: jsonschema_rs.ValidationError, schema: Json, value: Json) -> Iterator[Violation]:
    keyword = fault.kind.name
    details: dict[str, Json] = fault.kind.as_dict()
    path = _path_in(value, fault.instance_path)
    shown = preview(fault.instance, 60)
    match keyword:
        case "required":
            yield Violation(path, keyword, f"is missing `{details['property']}`", details["property"])
        case "additionalProperties":
            known = tuple(_subschema(schema, fault.schema_path[:-1]).get("properties", ()))
            for key in details["unexpected"]:
                yield Violation(path, keyword, f"has an unknown key `{excerpt(key, 60)}`", key, known)
        case "enum":
            options = details["options"]
            problem = f"must be one of {preview(options)[1:-1]}, not {shown}"
            yield Violation(path, keyword, problem, choices=tuple(map(str, options)))
        case "type":
            yield _wrong_type(path, details["types"], shown)
        case "anyOf":
            # Only a branch of the value's own type says anything useful about it.
            fitting = [branch for branch in details["context"] if not _mistyped(branch, fault)]
            if not fitting:
                types = [name for branch in details["context"] for name in _mistyped(branch, fault)]
                yield _wrong_type(path, types, shown)
            for inner in fitting[0] if fitting else ():
                yield from _explain(inner, schema, value)
        case _:
            message = fault.message
            yield Violation(path, keyword, f"is invalid: {message if len(message) < 160 else '…' + message[-120:]}")


def _wrong_type(path: Path, types: list[str], shown: str) -> Violation:
    names = [name if name == "null" else ("an " if name[0] in "aio" else "a ") + name for name in types]
    return Violation(path, "type", f"must be {' or '.join(dict.fromkeys(names))}, not {shown}")


def _mistyped(branch: list[jsonschema_rs.ValidationError], parent: jsonschema_rs.ValidationError) -> list[str]:
    """The types that a branch of `anyOf` wanted instead of the value's."""
    here = (fault for fault in branch if fault.instance_path == parent.instance_path)
    return [name for fault in here if fault.kind.name == "type" for name in fault.kind.as_dict()["types"]]


def _path_in(value: Json, parts: list[str | int]) -> Path:
    """The validator reports a key such as "1" as an index."""
    path: list[str | int] = []
    for part in parts:
        path.append(str(part) if isinstance(value, dict) else part)
        value = value.get(str(part)) if isinstance(value, dict) else value and value[part]
    return tuple(path)


def _subschema(schema: Json, parts: list[str | int]) -> dict[str, Json]:
    for part in parts:
        try:
            schema = schema[part]
        except (LookupError, TypeError):
            return {}
    return schema if isinstance(schema, dict) else {}
