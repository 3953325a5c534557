"""Documents as values."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Literal

from msgspec import Struct

from .clauses import Clause, Endpoint
from .slots import Field, Pattern, Schema, Slot, object_of, type_schema
from .source import Code, Located, Node, Span
from .values import Json


class Document(Node, frozen=True, kw_only=True):
    name: str
    version: str | None = None
    description: str = ""
    # Services written inline, under `##` headings.
    components: Mapping[str, "Service"] = {}
    span: Span

    @property
    def kind(self) -> str:
        return type(self).__name__.lower()

    @property
    def path(self) -> str:
        return self.span.source.path


class Composite(Document, frozen=True, kw_only=True, dict=True):
    """`answer` and `failure` speak of its own result; `on_failure`, of the results of the composites that it calls."""

    slots: Mapping[str, Slot]
    config: Mapping[str, Field]
    schemas: Mapping[str, Schema]
    templates: Mapping[str, Code]
    clauses: tuple[Clause, ...]
    loop: Code
    answer: str | None = None
    failure: tuple[Pattern, ...] = ()
    on_failure: Literal["throw", "return"] = "throw"
    glance: Code | None = None
    report: Code | None = None
    # Its own, then those of its sidecars.
    definitions: tuple[Code, ...] = ()
    ignored: frozenset[str] = frozenset()

    @cached_property
    def template_texts(self) -> dict[str, str]:
        return {name: code.text for name, code in self.templates.items()}

    def reply_schema(self, slot: Slot) -> Schema | None:
        if slot.name in self.schemas:
            return self.schemas[slot.name]
        if slot.reply_fields:
            return Schema(object_of(slot.ensures), slot.ensures[0].span)
        if len(slot.ensures) == 1 and (type_ := slot.ensures[0].type) not in (None, "string", "any"):
            return Schema(type_schema(type_), slot.ensures[0].span)
        return None

    def fields_along(self, source: Endpoint) -> Iterator[tuple[str, Mapping[str, Json]]]:
        """Each name of a rule's path with the fields that are declared there, as far as a schema tells."""
        slot = self.slots.get(source.name)
        schema = self.reply_schema(slot) if slot else self.schemas.get(source.name)
        shape = schema.value if schema else {}
        for name in source.path:
            while isinstance(shape, dict) and "items" in shape:
                shape = shape["items"]
            if not isinstance(shape, dict) or "properties" not in shape:
                return
            yield name, shape["properties"]
            shape = shape["properties"].get(name)


class Service(Document, frozen=True, kw_only=True):
    requires: tuple[str, ...] = ()
    ensures: tuple[str, ...] = ()
    errors: tuple[str, ...] = ()
    strategies: tuple[str, ...] = ()
    seat: str | None = None
    schema: Schema | None = None


class Program(Document, frozen=True, kw_only=True):
    """`services` holds named `{compose, with}` values; one that `compose` or `with` names is used there."""

    compose: Located | None
    take: Located | None
    bindings: Mapping[str, Located]
    pins: Mapping[str, Located]
    services: Mapping[str, Located]
    config: Mapping[str, Field]
    clauses: tuple[Clause, ...]
    definitions: tuple[Code, ...] = ()


class Sidecar(Struct, frozen=True, kw_only=True):
    """Enforcement for a document that its user cannot edit. A clause's `text` is what it must match."""

    subject: str
    schemas: Mapping[str, Schema]
    ignore: frozenset[str]
    definitions: tuple[Code, ...]
    clauses: tuple[Clause, ...]
    span: Span
