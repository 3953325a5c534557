"""What a Python caller gives, as the engine takes it."""

import json
from collections.abc import Mapping
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from ..engine.program import Job
from ..ir.diagnostics import Kind
from ..ir.errors import error
from ..ir.files import File
from ..ir.limits import DATA_BYTES, MB
from ..ir.slots import Reader
from ..ir.source import Located
from ..ir.values import DECIMAL, Json
from ..linker.files import read_file, require_few, within_limit
from ..linker.project import Project
from ..seats.function import plain

if TYPE_CHECKING:
    from ..ir.typed import Typed

_HELP = "use plain data, a Pydantic model, a dataclass, or a standard type such as a date"


def configured(project: Project, seats: Mapping[str, object] | None, limits: Mapping[str, float] | None) -> Project:
    return project.with_seats(Located(dict(seats or {}))).with_limits(Located(dict(limits or {})))


def job_of(target: str, input: object, schemas: Mapping[str, object] | None) -> Job:
    fields = _fields(input, "the input")
    job = Job(target=target, input=as_input(fields))
    if isinstance(fields, Mapping) and (
        decimals := [name for name, part in fields.items() if isinstance(part, Decimal)]
    ):
        job = replace(
            job, decimals=tuple(name for name in decimals if DECIMAL.fullmatch(job.input.value.get(name, "")))
        )
    if not schemas:
        return job
    types = _types(schemas)
    readers = {slot: one.completed for slot, one in types.items()}
    return replace(job, schemas={slot: one.schema for slot, one in types.items()}, readers=readers)


def readers_of(schemas: Mapping[str, object] | None) -> dict[str, Reader]:
    """A journal holds the types' JSON Schema, and cannot hold their validators and defaults."""
    return {slot: one.completed for slot, one in _types(schemas or {}).items()}


def _types(schemas: Mapping[str, object]) -> "dict[str, Typed[Json]]":
    if not (isinstance(schemas, Mapping) and all(isinstance(slot, str) for slot in schemas)):
        raise error(Kind.USAGE, "`schemas` must map slots' names to types", None, "write it like {'triage': Triage}")
    return {slot: _typed(type_, f"the schema of `{slot}`") for slot, type_ in schemas.items()}


def as_returns(type_: object) -> "Typed[Json] | None":
    return None if type_ is None else _typed(type_, "`returns`")


def _typed(type_: Json, what: str) -> "Typed[Json]":
    from ..ir.typed import typed_as

    try:
        return typed_as(type_)
    except TypeError as fault:
        raise error(Kind.USAGE, f"{what} is not a type that JSON can carry: {fault}", None, _HELP) from None


def as_input(input: object, what: str = "the input") -> Located:
    """A copy, so that the caller may go on to change its own. An input that is a `Path` or bytes is a file."""
    if not isinstance(input := _fields(input, what), Mapping):
        return as_json(input, what)
    files = {name: _as_files(str(name), value) for name, value in input.items() if _is_file(value)}
    return Located(as_json({**input, **files}, what).value | files)


def as_json(value: object, what: str) -> Located:
    try:
        text = json.dumps(plain(dict(value) if isinstance(value, Mapping) else value))
    except ValueError as fault:
        raise error(Kind.INPUT, f"{what} is not JSON: {fault}", None, _HELP) from None
    if len(text) > DATA_BYTES:
        message = f"{what} is larger than the limit of {DATA_BYTES // MB} MB"
        raise error(Kind.TOO_LARGE, message, None, "split it into several runs")
    return Located(json.loads(text))


def as_replies(given: object) -> dict[str, Json]:
    if not isinstance(replies := as_json({} if given is None else given, "`replies`").value, dict):
        raise error(Kind.USAGE, "`replies` must be a mapping", None, "write it like {'manager': {'approved': True}}")
    return replies


def _fields(input: object, what: str) -> object:
    if input is None or isinstance(input, Mapping):
        return input or {}
    from ..ir.typed import fields_of, is_record

    try:
        return fields_of(input, lambda part: _is_file(part) or isinstance(part, Decimal)) if is_record(input) else input
    except ValueError as fault:
        raise error(Kind.INPUT, f"{what} is not JSON: {fault}", None, _HELP) from None


def _is_file(value: object) -> bool:
    items = value if isinstance(value, list | tuple) and value else [value]
    return all(isinstance(item, Path | bytes) for item in items)


def _as_files(name: str, value: Json) -> File | list[File]:
    if isinstance(value, Path | bytes):
        return _as_file(name, value)
    require_few(len(value), None)
    return within_limit(_as_file(f"{name}-{number}", item) for number, item in enumerate(value, 1))


def _as_file(name: str, given: Path | bytes) -> File:
    return read_file(given) if isinstance(given, Path) else File(name, given)
