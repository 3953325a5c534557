"""The YAML form of a document to IR."""

import re
from collections.abc import Iterator, Mapping
from pathlib import PurePath

from ..ir.codes import BY_CODE, Kind
from ..ir.errors import error
from ..ir.located import Located
from ..ir.nodes import (
    Clause,
    Composite,
    Document,
    Endpoint,
    Field,
    Hide,
    Independent,
    Never,
    Port,
    Program,
    Schema,
    Section,
    Service,
    Sidecar,
    Slot,
)
from ..ir.source import Code
from ..ir.types import BASE_TYPES, alternatives, type_schema, unknown_part
from ..ir.values import Json, as_text
from ..ir.wording import suggest
from ..sandbox.validation import schema_fault, violations
from . import formats
from .conform import conform
from .phrases import split_commas, unticked

_SECTIONS: tuple[Section, ...] = ("invariants", "ensures")
_ENDPOINT = re.compile(r"([\w-]+)(?:\[[\"']?([^\]\"']+)[\"']?\])?((?:\.\w+)*)")
_FOREIGN_KINDS = {
    "program-node": "use the same control written as `kind: composite`",
    "pattern": "troth runs JavaScript loops: use the same pattern written as `kind: composite`",
    "test": "write the cases in NAME.test.yaml",
}


def kind_of(root: Located) -> str:
    kind = root.get("kind", "program" if "compose" in root.value else "composite")
    if kind.value in formats.KINDS:
        return str(kind.value)
    if help := _FOREIGN_KINDS.get(str(kind.value)):
        raise error(Kind.UNSUPPORTED, f"`kind: {kind.value}` is not supported", kind.span, help)
    raise error(Kind.STRUCTURE, f"unknown kind `{kind.value}`", kind.span, suggest(str(kind.value), formats.KINDS))


def build(root: Located, components: Mapping[str, Service]) -> Document:
    kind = kind_of(root)
    root = root.holding(root.value | {"kind": kind})
    conform(root, formats.DOCUMENTS[kind], f"the {kind}")
    file = PurePath(root.span.source.path)
    name = root.get("name", file.parent.name if file.stem == "index" else file.stem)
    version = root.get("version").value
    head: Json = {
        "name": name.value,
        "version": version if version is None else str(version),
        "description": root.get("description", "").value.strip(),
        "components": components,
        "span": name.span,
    }
    return {"composite": _composite, "service": _service, "program": _program}[kind](root, head)


def _composite(root: Located, head: Json) -> Document:
    slots = {name: _slot(name, part) for name, part in root.get("slots").entries().items()}
    config = _config(root)
    for name in slots.keys() & config.keys():
        raise error(Kind.STRUCTURE, f"`{name}` is both a slot and a config field", config[name].span, "rename one")
    if "default" in slots:
        help = "`default` stands for calls without `use`; choose another name"
        raise error(Kind.STRUCTURE, "a slot cannot be named `default`", slots["default"].span, help)
    schemas = _schemas(root)
    refuse_unknown_schemas(schemas, [*slots, *config])
    _refuse_unknown_result_fields(root, schemas.get("result") if "result" not in (*slots, *config) else None)
    return Composite(
        **head,
        slots=slots,
        config=config,
        schemas=schemas,
        templates={name: Code(part.value, part.span) for name, part in root.get("templates").entries().items()},
        clauses=_clauses(root),
        loop=_loop(root.get("loop")),
        answer=root.get("answer").value,
        failure=tuple(pattern.value for pattern in root.get("failure")),
        on_failure=root.get("on_failure").value,
        glance=_loop(root.get("glance")) if "glance" in root.value else None,
    )


def _refuse_unknown_result_fields(root: Located, result: Schema | None) -> None:
    """A misspelt field would let every failure pass for an answer."""
    if result is None or not (known := result.value.get("properties")):
        return
    named = [(part.value.partition(".")[0], part.span) for part in root.get("answer")]
    named += [(key, pattern.span) for pattern in root.get("failure") for key in pattern.value]
    for name, span in named:
        if name not in known:
            message = f"the schema of the result has no field `{name}`"
            raise error(Kind.SCHEMA, message, span.narrow(name), suggest(name, known))


def _service(root: Located, head: Json) -> Document:
    lists: Json = {key: tuple(_phrases(root.get(key))) for key in ("requires", "ensures", "errors", "strategies")}
    schema = root.get("schema")
    return Service(**head, **lists, seat=root.get("seat").value, schema=_schema(schema) if schema.value else None)


def _program(root: Located, head: Json) -> Document:
    if not root.get("compose").value and not root.get("services").value:
        raise error(Kind.STRUCTURE, "this program composes nothing", head["span"], "add `compose: NAME`")
    return Program(
        **head,
        compose=root.get("compose") if "compose" in root.value else None,
        take=root.get("take") if "take" in root.value else None,
        bindings=root.get("with").entries(),
        pins={name: pin.holding([id.value for id in pin]) for name, pin in root.get("pins").entries().items()},
        services=root.get("services").entries(),
        config=_config(root),
        clauses=_clauses(root),
    )


def build_sidecar(root: Located) -> Sidecar:
    conform(root, formats.SIDECAR, "the sidecar")
    warnings = [code for code in BY_CODE if code.startswith("W")]
    for code in root.get("ignore"):
        if code.value not in warnings:
            raise error(Kind.STRUCTURE, f"`{code.value}` is not a warning's code", code.span, suggest("", warnings))
    return Sidecar(
        subject=root.value["subject"],
        schemas=_schemas(root),
        ignore=frozenset(root.get("ignore", []).value),
        clauses=tuple(_clause("ensures", part, part.get("match")) for part in root.get("clauses")),
        span=root.get("subject").span,
    )


def refuse_unknown_schemas(schemas: Mapping[str, Schema], names: list[str]) -> None:
    for name, schema in schemas.items():
        if name not in (*names, "result"):
            message = f"this schema is for `{name}`, which is no slot or field"
            raise error(Kind.SCHEMA, message, schema.span, suggest(name, [*names, "result"]))


def _loop(part: Located) -> Code:
    blank_rows = part.value[: len(part.value) - len(part.value.lstrip())].count("\n")
    text = part.value.split("\n", blank_rows)[-1].rstrip() + "\n"
    return Code(text, part.span.source.find(part.span.line + blank_rows, text) if blank_rows else part.span)


def _phrases(part: Located) -> Iterator[str]:
    for item in part:
        if isinstance(item.value, dict):
            yield from (f"{key}: {as_text(value)}" for key, value in item.value.items())
        else:
            yield item.value


def _ports(part: Located) -> tuple[Port, ...]:
    if isinstance(part.value, str):
        part = part.holding(split_commas(part.value))
    return tuple(Port(text=text, span=item.span.narrow(text)) for item in part for text in _phrases(item))


def _slot(name: str, part: Located) -> Slot:
    given: Json = {key: value for key, value in (part.value or {}).items() if key not in ("requires", "ensures")}
    given |= {key: tuple(item.value for item in part.get(key)) for key in ("pin", "default", "failure")}
    slot = Slot(
        **given,
        name=name,
        requires=_ports(part.get("requires")),
        ensures=_ports(part.get("ensures")),
        span=part.key_place or part.span,
    )
    if not slot.list and len(slot.default) > 1:
        raise error(Kind.STRUCTURE, f"`{name}` has several defaults", part.get("default").span, "mark it `list`")
    return slot


def _config(root: Located) -> dict[str, Field]:
    return {name: _field(name, part) for name, part in root.get("config").entries().items()}


def _field(name: str, part: Located) -> Field:
    written = part if isinstance(part.value, str) else part.get("type", "any")
    if (unknown := unknown_part(written.value)) is not None:
        raise error(
            Kind.STRUCTURE, f"unknown type `{unknown}`", written.span.narrow(unknown), suggest(unknown, BASE_TYPES)
        )
    type_ = " | ".join(alternatives(written.value))
    default = part.get("default")
    if default.value == "none" and not re.search("[\"']none[\"']", default.span.source.line(default.span.line)):
        default = default.holding(None)
    if default.value is not None and (found := violations(type_schema(type_), default.value)):
        message = f"the default {found[0].describe('', name).replace('`', 'of `', 1)}"
        raise error(Kind.STRUCTURE, message, default.span, "change the default or the type")
    return Field(
        name=name,
        type=type_,
        default=default.value,
        optional=part.get("optional", False).value and default.value is None,
        description=part.get("description", "").value.strip(),
        span=part.key_place or part.span,
    )


def _schemas(root: Located) -> dict[str, Schema]:
    return {name: _schema(part) for name, part in root.get("schemas").entries().items()}


def _schema(part: Located) -> Schema:
    if fault := schema_fault(part.value):
        path, reason = fault
        place = Located(None, part.marks, (*part.path, *path)).span
        raise error(Kind.SCHEMA, f"invalid schema: {reason}", place, "write it as JSON Schema 2020-12")
    return Schema(part.value, part.key_place or part.span)


def _clauses(root: Located) -> tuple[Clause, ...]:
    return tuple(
        _clause(section, part, part if isinstance(part.value, str) else part.get("text"))
        for section in _SECTIONS
        for part in root.get(section)
    )


def _clause(section: Section, part: Located, text: Located) -> Clause:
    noted = isinstance(part.value, dict) and "note" in part.value
    clause = Clause(
        section=section,
        text=" ".join(text.value.split()),
        checks=tuple(Code(check.value.strip(), check.span) for check in part.get("check")),
        hides=tuple(rule for key in ("hide", "isolate") for item in part.get(key) for rule in _hides(key, item)),
        independents=tuple(
            Independent(slot.strip("`"), item.span)
            for item in part.get("independent")
            for slot in split_commas(item.value)
        ),
        nevers=tuple(map(_never, part.get("never"))),
        judges=tuple(Code(judge.value.strip(), judge.span) for judge in part.get("judge")),
        note=(part.value["note"] if isinstance(part.value["note"], str) else "") if noted else None,
        waived=part.get("waive").value,
        span=text.span,
    )
    refuse_judged_invariant(clause)
    return clause


def refuse_judged_invariant(clause: Clause) -> None:
    if clause.judges and clause.section == "invariants":
        raise error(
            Kind.STRUCTURE, "an invariant cannot be judged", clause.judges[0].span, "move the clause to Ensures"
        )


def _hides(key: str, item: Located) -> Iterator[Hide]:
    sides = [list(map(_ENDPOINT.fullmatch, split_commas(side))) for side in item.value.replace("`", "").split(" from ")]
    if len(sides) != 2 or not all(side and all(side) for side in sides) or any(sink and sink[3] for sink in sides[1]):
        help = "write `X from Y`: X is an input, slot, slot.field or slot[lane]; Y is a slot or slot[lane]"
        raise error(Kind.STRUCTURE, f"cannot read the rule `{key}: {item.value}`", item.span, help)
    sources, sinks = (
        [Endpoint(match[1], match[2], tuple(match[3].split(".")[1:])) for match in side if match] for side in sides
    )
    yield from (Hide(source, sink, item.span, key == "isolate") for source in sources for sink in sinks)


def _never(item: Located) -> Never:
    expression, _, rest = item.value.rpartition(" to ")
    sinks = [_ENDPOINT.fullmatch(sink) for sink in split_commas(rest.replace("`", ""))]
    if not expression.strip() or not sinks or not all(sink and sink[0] == sink[1] for sink in sinks):
        help = "write `EXPR to SLOTS`: EXPR gives strings or patterns; SLOTS are slots, or `result`, with commas"
        raise error(Kind.STRUCTURE, "cannot read this `never` rule", item.span, help)
    return Never(Code(unticked(expression.strip()), item.span), tuple(sink[0] for sink in sinks if sink))
