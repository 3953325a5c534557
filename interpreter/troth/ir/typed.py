"""Python's types as JSON, and back. Pydantic does the work. It is slow to import, and so is this."""

import json
import math
import re
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Set
from contextlib import contextmanager, suppress
from dataclasses import is_dataclass
from decimal import Decimal
from functools import lru_cache
from typing import Generic, NoReturn, TypeVar

from pydantic import (
    BaseModel,
    PydanticUndefinedAnnotation,
    PydanticUserError,
    Secret,
    SecretBytes,
    SecretStr,
    TypeAdapter,
    ValidationError,
)
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import SchemaError, core_schema, to_jsonable_python

from .limits import NESTING
from .slots import DECIMAL_PATTERN, has_decimals, with_defaults
from .values import DECIMAL, TOO_DEEP, Json, as_number, as_text, canonical, dotted

T = TypeVar("T")

_ANY: TypeAdapter[object] = TypeAdapter(Json)
_MODES: Json = "json", "python"
_SECRETS = Secret, SecretStr, SecretBytes
_UNQUOTED_DECIMAL = re.compile(r'"(?:[^"\\]++|\\.)*+"?|(\d{1,30}\.\d{1,30})')


class _Schemas(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: object) -> bool:
        return False

    def decimal_schema(self, schema: core_schema.DecimalSchema) -> JsonSchemaValue:
        """Python reads `1_0` as ten, and a guard would not."""
        found = super().decimal_schema(schema)
        for choice in (one for one in found.get("anyOf", ()) if one["type"] == "string"):
            choice["pattern"] = DECIMAL_PATTERN
        return found

    def get_default_value(self, schema: core_schema.WithDefaultSchema) -> object:
        """Any other factory may give a new value each time."""
        factory: Json = schema.get("default_factory")
        return factory() if factory in (list, dict, set) else super().get_default_value(schema)


@contextmanager
def defining() -> Iterator[None]:
    try:
        yield
    except (PydanticUserError, PydanticUndefinedAnnotation, SchemaError) as fault:
        raise TypeError(str(fault).partition(". Set ")[0].partition("\n")[0]) from None


class Typed(Generic[T]):
    """A type, with the JSON Schema of its values. Raises TypeError if JSON cannot carry them."""

    def __init__(self, type_: type[T]) -> None:
        with defining():
            self._adapter: TypeAdapter[T] = TypeAdapter(type_)
            self.schema: Json = self._adapter.json_schema(schema_generator=_Schemas)
        if "$ref" in self.schema:  # A type that holds itself.
            self.schema = self.schema["$defs"][self.schema["$ref"].rpartition("/")[2]] | {"$defs": self.schema["$defs"]}

    def read(self, value: Json) -> T:
        """Raises ValueError, saying what does not fit."""
        try:
            return self._adapter.validate_json(json.dumps(value))
        except ValidationError as fault:
            problems = (f"`{dotted(one['loc'])}`: " * bool(one["loc"]) + one["msg"] for one in fault.errors()[:5])
            raise ValueError("; ".join(problems)) from None
        except Exception as fault:  # A validator is the user's code.
            raise ValueError(f"a validator raised {type(fault).__name__}: {fault}") from fault

    def completed(self, value: Json, reply: Json) -> Json:
        """A reply's value, with the type's defaults where it has nothing. Raises ValueError if it does not fit."""
        if isinstance(reply, str) and has_decimals(self.schema):
            for number in (one for one in _UNQUOTED_DECIMAL.findall(reply) if one and as_number(one) is None):
                if not DECIMAL.fullmatch(value := reply.strip()):
                    raise ValueError(f"{number} would be rounded, so write it as a string")
        self.read(value)
        with suppress(ValueError):
            self.read(full := with_defaults(self.schema, value, [self.schema]))
            return full
        return value


_remembered = lru_cache(maxsize=256)(Typed[Json])


def typed_as(type_: Json) -> Typed[Json]:
    """A service names the same few types in every run."""
    if isinstance(type_, Mapping | str):
        raise TypeError(f"it is a {type(type_).__name__}, and not a type")
    return _remembered(type_) if isinstance(type_, type) else Typed(type_)


def require_sendable(type_: Json) -> None:
    if issubclass(type_, _SECRETS):
        raise TypeError("it would be masked")
    with defining():
        TypeAdapter(type_).json_schema(mode="serialization")


def is_record(value: object) -> bool:
    return isinstance(value, BaseModel) or (is_dataclass(value) and not isinstance(value, type))


def fields_of(record: object, kept: Callable[[object], bool]) -> dict[str, Json]:
    """A model's or a dataclass's fields as JSON, but for those that are to be `kept` as they are."""
    if not isinstance(whole := _ANY.dump_python(record), dict):
        raise ValueError(f"a {type(record).__name__} has no fields")
    names = {name for name, part in whole.items() if kept(part)}
    rest = _whole(*(_ANY.dump_python(record, mode=mode, by_alias=True, exclude=names) for mode in _MODES))
    return {**rest, **_ANY.dump_python(record, by_alias=True, include=names)}


def converted(value: object, depth: int = 0) -> Json:
    """Raises ValueError for what has no JSON form that keeps all of it."""
    if depth > NESTING:
        raise ValueError(TOO_DEEP)
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        found = {as_text(converted(key, depth + 1)): converted(part, depth + 1) for key, part in value.items()}
        if len(found) < len(value):
            raise ValueError("two keys of an object have the same text")
        return found
    if isinstance(value, list | tuple | deque | Set):
        items = [converted(item, depth + 1) for item in value]
        return sorted(items, key=canonical) if isinstance(value, Set) else items
    if isinstance(value, Decimal):
        return format(value, "f") if abs(value.adjusted()) < 100 else str(value)
    if not isinstance(value, (bytes, bytearray, Iterator, type, *_SECRETS)):
        sent = to_jsonable_python(value, by_alias=True, fallback=_refuse)
        return _whole(sent, _ANY.dump_python(value, by_alias=True)) if is_record(value) else sent
    _refuse(value)


def _whole(sent: Json, value: Json) -> Json:
    """What is `sent` of a record, unless Pydantic has masked or dropped a part of the `value`."""
    if isinstance(value, _SECRETS) and sent == str(value):
        _refuse(value)
    if isinstance(value, float) and not math.isfinite(value) and sent is None:
        raise ValueError(f"{value} is not a finite number")
    if isinstance(value, dict) and isinstance(sent, dict):
        if len({as_text(to_jsonable_python(key, fallback=str)) for key in value}) < len(value):
            raise ValueError("two keys of an object have the same text")
        for key in value.keys() & sent.keys():
            _whole(sent[key], value[key])
    for pair in zip(sent, value, strict=False) if isinstance(value, list | tuple) and isinstance(sent, list) else ():
        _whole(*pair)
    return sent


def _refuse(value: object) -> NoReturn:
    raise ValueError(f"a {type(value).__name__} is not a JSON value")
