"""Documents as values. Spans take no part in equality, so Markdown and YAML compare equal."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from .located import Located
from .source import Code, Span
from .types import type_schema
from .values import Json

Section = Literal["invariants", "ensures"]
# Fields with values. An object that has them all matches.
Pattern = Mapping[str, Json]

# The name under which a clause's judge is called.
JUDGE_SLOT = "clause-judge"
IDENTIFIER = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_PROMISE = re.compile(r"`?&(?:composite|control)State\.(\w+)")


@dataclass(frozen=True, slots=True, kw_only=True)
class Port:
    """One thing that a slot requires or ensures: an identifier or a free phrase. An identifier may have a type."""

    text: str
    type: str | None = None
    optional: bool = False
    description: str = ""
    span: Span = field(compare=False)

    def __str__(self) -> str:
        details = ", ".join(filter(None, [self.type, "optional" * self.optional, self.description]))
        return f"{self.text} ({details})" if details else self.text

    @property
    def schema(self) -> Json:
        return type_schema(self.type or "any") | ({"description": self.description} if self.description else {})


def object_of(ports: Sequence[Port]) -> Json:
    """The schema of an object with these keys."""
    properties = {port.text: port.schema for port in ports}
    required = dict.fromkeys(port.text for port in ports if not port.optional)
    return {"type": "object", "properties": properties, "required": list(required)}


@dataclass(frozen=True, slots=True)
class Schema:
    value: Json
    span: Span = field(compare=False)


@dataclass(frozen=True, slots=True, kw_only=True)
class Slot:
    """A role filled by a seat, a service or another composite. `tool` may be the name that an MCP server has for it."""

    name: str
    description: str = ""
    primary: bool = False
    list: bool = False
    optional: bool = False
    exact: bool = False
    tool: bool | str = False
    fixed: bool = False
    read_only: bool = False
    parameters: Schema | None = None
    accept: tuple[Code, ...] = ()
    requires: tuple[Port, ...] = ()
    ensures: tuple[Port, ...] = ()
    default: tuple[str, ...] = ()
    pin: tuple[str, ...] = ()
    repairs: int = 1
    failure: tuple[Pattern, ...] = ()
    span: Span = field(compare=False)

    @property
    def reply_fields(self) -> tuple[str, ...]:
        """The keys of the object that `ensures` asks for; none if it asks for text."""
        names = tuple(dict.fromkeys(port.text for port in self.ensures))
        return names if len(names) > 1 and all(map(IDENTIFIER.fullmatch, names)) else ()


@dataclass(frozen=True, slots=True, kw_only=True)
class Field:
    """An input. A `default` of None is no default."""

    name: str
    type: str = "any"
    default: Json = None
    optional: bool = False
    description: str = ""
    span: Span = field(compare=False)

    @property
    def required(self) -> bool:
        return not self.optional and self.default is None


@dataclass(frozen=True, slots=True)
class Endpoint:
    """One end of a flow rule: `name`, `name[lane]` or `name.field`."""

    name: str
    lane: str | None = None
    path: tuple[str, ...] = ()

    def __str__(self) -> str:
        return ".".join([self.name if self.lane is None else f"{self.name}[{self.lane}]", *self.path])


@dataclass(frozen=True, slots=True)
class Hide:
    """If it `isolates`, a reply whose request depended on the source counts as the source too."""

    source: Endpoint
    sink: Endpoint
    span: Span = field(compare=False)
    isolates: bool = False

    def __str__(self) -> str:
        return f"{'isolate' if self.isolates else 'hide'}: {self.source} from {self.sink}"


@dataclass(frozen=True, slots=True)
class Independent:
    slot: str
    span: Span = field(compare=False)

    @property
    def sink(self) -> Endpoint:
        return Endpoint(self.slot)

    source = sink

    def __str__(self) -> str:
        return f"independent: {self.slot}"


FlowRule = Hide | Independent


@dataclass(frozen=True, slots=True)
class Never:
    """`code` gives the strings and patterns that may not be sent to `sinks`, which are slots or `result`."""

    code: Code
    sinks: tuple[str, ...]

    def __str__(self) -> str:
        return f"never: {' '.join(self.code.text.split())} to {', '.join(self.sinks)}"


@dataclass(frozen=True, slots=True)
class Allow:
    """A request to `slot` leaves only if `code` is true of it.

    If not, it is refused when the rule `refuses`, unless its `approver` lifts the rule; else the run ends.
    """

    slot: str
    code: Code
    refuses: bool = False
    approver: str | None = None

    @property
    def otherwise(self) -> str | None:
        return f"ask {self.approver}" if self.approver else "refuse" if self.refuses else None

    def __str__(self) -> str:
        rule = f"allow: {self.slot} if {' '.join(self.code.text.split())}"
        return f"{rule}; otherwise: {self.otherwise}" if self.otherwise else rule


@dataclass(frozen=True, slots=True, kw_only=True)
class Clause:
    """A promise in English, and whatever enforces it."""

    section: Section
    text: str
    checks: tuple[Code, ...] = ()
    hides: tuple[Hide, ...] = ()
    independents: tuple[Independent, ...] = ()
    nevers: tuple[Never, ...] = ()
    allows: tuple[Allow, ...] = ()
    judges: tuple[Code, ...] = ()
    note: str | None = None
    waived: str | None = None
    span: Span = field(compare=False)

    @property
    def flow_rules(self) -> tuple[FlowRule, ...]:
        return (*self.hides, *self.independents)

    @property
    def expressions(self) -> tuple[Code, ...]:
        rules: tuple[Never | Allow, ...] = (*self.nevers, *self.allows)
        return (*self.checks, *(rule.code for rule in rules), *self.judges)

    @property
    def enforced(self) -> bool:
        return bool(self.checks or self.flow_rules or self.nevers or self.allows or self.judges)

    def enforcements(self, remarks: Mapping[FlowRule, str]) -> list[str]:
        """Each as its author would write it. A flow rule is followed by the remark on its proof."""
        return [
            *(f"check: {' '.join(code.text.split())}" for code in self.checks),
            *(f"{rule} ({remarks[rule]})" for rule in self.flow_rules),
            *map(str, (*self.nevers, *self.allows)),
            *(f"judge: {code.text}" for code in self.judges),
        ]

    @property
    def promised_field(self) -> str | None:
        """The state field that must be set, for a clause with nothing under it."""
        if self.enforced or self.note is not None or self.waived is not None:
            return None
        match = _PROMISE.match(self.text)
        return match[1] if match else None


@dataclass(frozen=True, slots=True, kw_only=True)
class Document:
    name: str
    version: str | None = None
    description: str = ""
    # Services written inline, under `##` headings.
    components: Mapping[str, "Service"] = field(default_factory=dict)
    span: Span = field(compare=False)

    @property
    def kind(self) -> str:
        return type(self).__name__.lower()

    @property
    def path(self) -> str:
        return self.span.source.path


@dataclass(frozen=True, slots=True, kw_only=True)
class Composite(Document):
    """`answer` and `failure` speak of its own result; `on_failure`, of the results of the composites that it calls."""

    slots: Mapping[str, Slot]
    config: Mapping[str, Field]
    schemas: Mapping[str, Schema]
    templates: Mapping[str, Code]
    clauses: tuple[Clause, ...]
    loop: Code
    answer: str | None = None
    failure: tuple[Pattern, ...] = ()
    on_failure: Literal["throw", "return"] | None = None
    glance: Code | None = None
    report: Code | None = None
    # Its own, then those of its sidecars.
    definitions: tuple[Code, ...] = ()
    ignored: frozenset[str] = frozenset()

    @property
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


@dataclass(frozen=True, slots=True, kw_only=True)
class Service(Document):
    requires: tuple[str, ...] = ()
    ensures: tuple[str, ...] = ()
    errors: tuple[str, ...] = ()
    strategies: tuple[str, ...] = ()
    seat: str | None = None
    schema: Schema | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Program(Document):
    """`services` holds named `{compose, with}` values; one that `compose` or `with` names is used there."""

    compose: Located | None
    take: Located | None
    bindings: Mapping[str, Located]
    pins: Mapping[str, Located]
    services: Mapping[str, Located]
    config: Mapping[str, Field]
    clauses: tuple[Clause, ...]
    definitions: tuple[Code, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class Sidecar:
    """Enforcement for a document that its user cannot edit. A clause's `text` is what it must match."""

    subject: str
    schemas: Mapping[str, Schema]
    ignore: frozenset[str]
    definitions: tuple[Code, ...]
    clauses: tuple[Clause, ...]
    span: Span
