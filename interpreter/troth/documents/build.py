"""The YAML form of a document to IR."""

import itertools
import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import PurePath
from typing import TypeVar

from msgspec.structs import replace

from ..ir.clauses import SECTIONS, Clause, Guard, Rule, Section
from ..ir.diagnostics import BY_CODE, Diagnostic, Kind
from ..ir.errors import Faults, error, not_found
from ..ir.nodes import Composite, Document, Program, Service, Sidecar
from ..ir.slots import (
    BASE_TYPES,
    IDENTIFIER,
    Field,
    Schema,
    Slot,
    alternatives,
    object_of,
    shape_of,
    type_schema,
    unknown_part,
)
from ..ir.source import Code, Located
from ..ir.values import Json, compact
from ..ir.wording import SECONDS, suggest
from ..rules import KINDS, grammar
from ..sandbox.validation import schema_fault, violations
from . import formats
from .conform import ParseErrors, conform, conformed
from .lookalikes import Lookalikes
from .phrases import unticked
from .ports import keys, phrases_in, ports_in, reply_ports
from .schemas import schema_faults

_Built = TypeVar("_Built")
_READ_APART = ("requires", "ensures", "read-only", "parameters", "accept", "expires")
_DURATION = re.compile(r"(\d{1,9}(?:\.\d+)?) *(s|m|h|d|(?:sec|second|min|minute|hour|day)s?)", re.IGNORECASE | re.ASCII)
_OBJECT_KEYWORDS = {"type", "properties", "required", "$ref"}
_FOREIGN_KINDS = {
    "program-node": "use the same control written as `kind: composite`",
    "pattern": "troth runs JavaScript loops: use the same pattern written as `kind: composite`",
    "test": "write the cases in NAME.test.yaml",
}


def lookalikes_of(document: Located) -> Lookalikes:
    parts = (document.get(key).value for key in ("slots", "config", "with"))
    names = [name for part in parts if isinstance(part, dict) for name in part]
    return Lookalikes(names, knows_all=document.get("kind").value != "program")


def _build_clauses(root: Located, faults: Faults) -> tuple[Clause, ...]:
    clauses, lookalikes = [], lookalikes_of(root)
    for section in SECTIONS:
        for part in root.get(section):
            text = part if isinstance(part.value, str) else part.get("text")
            clauses.append(clause := _build_clause(section, part, text, faults))
            with faults.collected():
                refuse_misplaced(clause)
            earlier = len(faults)
            with faults.collected():
                _refuse_rule_as_text(clause, lookalikes)
            if len(faults) > earlier:
                clauses[-1] = replace(clause, note="")
    return tuple(clauses)


def _build_clause(section: Section, part: Located, text: Located, faults: Faults) -> Clause:
    """A rule that cannot be read goes to `faults`, and leaves a note so that its clause is not called unchecked."""
    earlier, lines = len(faults), list[list[Rule]]()
    for keyword, kind in KINDS.items():
        for item in part.get(keyword):
            with faults.collected():
                lines.append(list(kind.parse(Code(item.value, item.span))))
    if len(faults) == earlier and isinstance(part.value, dict) and "otherwise" in part.value:
        with faults.collected():
            lines = list(_with_otherwise(lines, part.get("otherwise")))
    noted = (isinstance(part.value, dict) and "note" in part.value) or len(faults) > earlier
    note = part.get("note").value
    return Clause(
        section=section,
        text=" ".join(text.value.split()),
        rules=tuple(rule for line in lines for rule in line),
        note=(note if isinstance(note, str) else "") if noted else None,
        waived=part.get("waive").value,
        span=text.span,
    )


def refuse_misplaced(clause: Clause) -> None:
    for rule in clause.rules:
        if clause.section not in rule.sections:
            message = f"`{rule.keyword}:` cannot stand in {clause.section.title()}"
            raise error(Kind.STRUCTURE, message, rule.span, f"move the clause to {rule.sections[0].title()}")


def _refuse_rule_as_text(clause: Clause, lookalikes: Lookalikes) -> None:
    text, span = clause.text, clause.span
    help = (
        "write the promise in English, with the rule under it: a sub-item in Markdown, or a key beside `text` in YAML"
    )
    if keyword := next(filter(None, map(lookalikes.stray_in, lookalikes.split(text))), None):
        raise error(Kind.STRUCTURE, f"`{keyword}:` is part of a clause's text here", span.narrow(keyword), help)
    if not clause.rules and clause.note is None:
        if slip := lookalikes.slip_in(text, under_clause=False):
            raise error(
                Kind.STRUCTURE,
                slip.message,
                span.narrow(slip.word),
                f"{slip.help} Then {help}" if slip.is_near else help,
            )
        if lookalikes.is_test(text):
            raise error(Kind.STRUCTURE, "this expression has no keyword, so nothing runs it", span, help)


def _with_otherwise(lines: list[list[Rule]], written: Located) -> Iterator[list[Rule]]:
    """One `otherwise` serves every rule of its clause that takes one. Several go with them in order."""
    choices, takers = list(written), [line for line in lines if line[0].choices]
    if not choices:
        raise error(
            Kind.STRUCTURE, "nothing follows `otherwise:`", written.span, "write `refuse`, `ask SLOT` or `redact`"
        )
    if len(choices) == 1 and len({line[0].choices for line in takers}) > 1:  # It is for those that can do as it says.
        takers = [line for line in takers if isinstance(line[0], Guard) != ("redact" in str(choices[0].value).lower())]
    elif len(choices) != len(takers) and len(guards := [line for line in takers if isinstance(line[0], Guard)]) > 1:
        takers = guards
    if not takers or len(choices) not in (1, len(takers)):
        help = "give one `otherwise` for all of a clause's `allow`, `cap` or `never` rules, or one for each"
        raise error(Kind.STRUCTURE, "this `otherwise` has no rule of its own", choices[-1].span, help)
    # In Markdown, a clause's lines may stand in another order than that of their kinds.
    takers.sort(key=lambda line: (line[0].span.line, line[0].span.column))
    chosen = {id(line): choice for line, choice in zip(takers, itertools.cycle(choices), strict=False)}
    for line in lines:
        if (choice := chosen.get(id(line))) is None or choice.value is None:
            yield line
        else:
            yield [rule.with_otherwise(Code(choice.value, choice.span)) for rule in line]


def kind_of(root: Located) -> str:
    kind = root.get("kind", "program" if "compose" in root.value else "composite")
    if kind.value in formats.KINDS:
        return str(kind.value)
    if help := _FOREIGN_KINDS.get(str(kind.value)):
        raise error(Kind.UNSUPPORTED, f"`kind: {kind.value}` is not supported", kind.span, help)
    raise error(Kind.STRUCTURE, f"unknown kind `{kind.value}`", kind.span, suggest(str(kind.value), formats.KINDS))


def build(root: Located, components: Mapping[str, Service], errors: ParseErrors) -> Document:
    kind = kind_of(root)
    root = conformed(root.holding(root.value | {"kind": kind}), formats.DOCUMENTS[kind], f"the {kind}", errors)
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
    return {"composite": _composite, "service": _service, "program": _program}[kind](root, head, errors)


def _each(parts: Located, build_one: Callable[[str, Located], _Built], errors: ParseErrors) -> dict[str, _Built]:
    built = {}
    for name, part in parts.entries().items():
        with errors.skipping(f"{name} {compact(part.value)}"):
            built[name] = build_one(name, part)
    return built


def _composite(root: Located, head: Json, errors: ParseErrors) -> Document:
    slots, config = (
        _each(root.get("slots"), partial(_slot, faults=errors.faults), errors),
        _each(root.get("config"), _field, errors),
    )
    for name in slots.keys() & config.keys():
        message = f"`{name}` is both a slot and a config field"
        errors.faults.append(Diagnostic(Kind.STRUCTURE, message, config[name].span, "rename one"))
    if "default" in slots:
        help = "`default` stands for calls without `use`; choose another name"
        errors.faults.append(
            Diagnostic(Kind.STRUCTURE, "a slot cannot be named `default`", slots["default"].span, help)
        )
    for second in [slot for slot in slots.values() if slot.primary][1:]:
        errors.faults.append(Diagnostic(Kind.STRUCTURE, "only one slot can be `primary`", second.span, "keep one"))
    schemas = _schemas(root, config, errors)
    with errors.skipping():
        refuse_unknown_schemas(schemas, [*slots, *config])
    with errors.skipping():
        _refuse_unknown_result_fields(root, schemas.get("result") if "result" not in (*slots, *config) else None)
    return Composite(
        **head,
        slots=slots,
        config=config,
        schemas=schemas,
        templates={name: Code(part.value, part.span) for name, part in root.get("templates").entries().items()},
        clauses=_build_clauses(root, errors.faults),
        definitions=_definitions(root),
        loop=_code(root.get("loop")),
        answer=root.get("answer").value,
        failure=tuple(pattern.value for pattern in root.get("failure")),
        on_failure=root.get("on_failure", "throw").value,
        glance=_code(root.get("glance")) if "glance" in root.value else None,
        report=_code(root.get("report")) if "report" in root.value else None,
    )


def _refuse_unknown_result_fields(root: Located, result: Schema | None) -> None:
    """A misspelt field would let every failure pass for an answer."""
    if result is None or not (known := result.value.get("properties")):
        return
    named = [(part.value.partition(".")[0], part.span) for part in root.get("answer")]
    named += [(key, pattern.span) for pattern in root.get("failure") for key in pattern.value]
    Faults(
        Diagnostic(
            Kind.SCHEMA, f"the schema of the result has no field `{name}`", span.narrow(name), suggest(name, known)
        )
        for name, span in named
        if name not in known
    ).raise_any()


def _service(root: Located, head: Json, errors: ParseErrors) -> Document:
    lists: Json = {key: tuple(phrases_in(root.get(key))) for key in ("requires", "ensures", "errors", "strategies")}
    schema = root.get("schema")
    return Service(
        **head, **lists, seat=root.get("seat").value, schema=_schema(schema, errors.faults) if schema.value else None
    )


def _program(root: Located, head: Json, errors: ParseErrors) -> Document:
    if not (root.get("compose").value or root.get("services").value or errors.faults):
        raise error(Kind.STRUCTURE, "this program composes nothing", head["span"], "add `compose: NAME`")
    return Program(
        **head,
        compose=root.get("compose") if "compose" in root.value else None,
        take=root.get("take") if "take" in root.value else None,
        bindings=root.get("with").entries(),
        pins={name: pin.holding([id.value for id in pin]) for name, pin in root.get("pins").entries().items()},
        services=root.get("services").entries(),
        config=_each(root.get("config"), _field, errors),
        clauses=_build_clauses(root, errors.faults),
        definitions=_definitions(root),
    )


def build_sidecar(root: Located) -> Sidecar:
    conform(root, formats.SIDECAR, "the sidecar")
    warnings = [code for code in BY_CODE if code.startswith("W")]
    errors = ParseErrors()
    for code in root.get("ignore"):
        if code.value not in warnings:
            message = f"`{code.value}` is not a warning's code"
            errors.faults.append(Diagnostic(Kind.STRUCTURE, message, code.span, suggest("", warnings)))
    sidecar = Sidecar(
        subject=root.value["subject"],
        schemas=_schemas(root, {}, errors),
        ignore=frozenset(root.get("ignore", []).value),
        clauses=tuple(_build_clause("ensures", part, part.get("match"), errors.faults) for part in root.get("clauses")),
        definitions=_definitions(root),
        span=root.get("subject").span,
    )
    for part, clause in zip(root.get("clauses"), sidecar.clauses, strict=True):
        if clause.waived is not None and len(part.value) > 2:
            message, help = "`waive` would remove the rest of this entry too", "keep the waiver or the rest"
            errors.faults.append(Diagnostic(Kind.STRUCTURE, message, part.get("waive").key_place, help))
        elif len(part.value) == 1:
            help = "add a rule, a `note` or `waive`, lined up with `match`"
            errors.faults.append(Diagnostic(Kind.STRUCTURE, "this entry does nothing", clause.span, help))
    errors.faults.raise_any()
    return sidecar


def refuse_unknown_schemas(schemas: Mapping[str, Schema], names: list[str]) -> None:
    known = [*names, "result"]
    Faults(
        not_found(
            Kind.SCHEMA, name, f"this schema is for `{name}`, which is no slot or field", one.span, suggest(name, known)
        )
        for name, one in schemas.items()
        if name not in known
    ).raise_any()


def _code(part: Located) -> Code:
    blank_rows = part.value[: len(part.value) - len(part.value.lstrip())].count("\n")
    text = part.value.split("\n", blank_rows)[-1].rstrip() + "\n"
    return Code(text, part.span.source.find(part.span.line + blank_rows, text) if blank_rows else part.span)


def _definitions(root: Located) -> tuple[Code, ...]:
    return tuple(map(_code, root.get("definitions")))


def _parameters(part: Located, faults: Faults) -> Schema | None:
    if part.value is None:
        return None
    if isinstance(part.value, dict):
        if part.value.get("type", "object") != "object" or not part.value.keys() & _OBJECT_KEYWORDS:
            help = "write the JSON Schema of an object, or `name (type), name (type)`"
            raise error(Kind.SCHEMA, "`parameters` does not describe an object", part.span, help)
        return _schema(part.holding({"type": "object"} | part.value), faults)
    written = tuple(port for port in ports_in(part) if port.text.lower() != "none")
    ports = keys(written)
    for port, read in zip(written, ports, strict=True):
        if not (read.type or IDENTIFIER.fullmatch(unticked(port.text))):
            help = suggest(port.text.partition("(")[2].strip(") "), BASE_TYPES, "write it as `name (string)`")
            raise error(Kind.STRUCTURE, f"cannot read the parameter `{port.text}`", port.span, help)
    return Schema(object_of(ports) | {"additionalProperties": False}, part.span)


def _slot(name: str, part: Located, faults: Faults) -> Slot:
    given: Json = {key: value for key, value in (part.value or {}).items() if key not in _READ_APART}
    given |= {key: tuple(item.value for item in part.get(key)) for key in ("pin", "default", "failure")}
    slot = Slot(
        **given,
        name=name,
        requires=ports_in(part.get("requires")),
        ensures=reply_ports(ports_in(part.get("ensures"))),
        read_only=part.get("read-only", False).value,
        expires=_seconds(part.get("expires")),
        parameters=_parameters(part.get("parameters"), faults),
        accept=tuple(grammar.test(Code(check.value, check.span)) for check in part.get("accept")),
        span=part.key_place or part.span,
    )
    if not slot.list and len(slot.default) > 1:
        raise error(Kind.STRUCTURE, f"`{name}` has several defaults", part.get("default").span, "mark it `list`")
    if slot.parameters and not slot.tool:
        raise error(Kind.STRUCTURE, f"`{name}` has parameters, but is no tool", slot.parameters.span, "mark it `tool`")
    if slot.idempotent and not slot.tool:
        raise error(Kind.STRUCTURE, f"`{name}` is idempotent, but is no tool", slot.span, "mark it `tool`")
    return slot


def _seconds(written: Located) -> float | None:
    if written.value is None:
        return None
    found = _DURATION.fullmatch(written.value.strip())
    if not (found and float(found[1])):
        help = "write a number and a unit: 30s, 90m, 48h or 7d"
        raise error(Kind.STRUCTURE, f"`{written.value}` is not a length of time", written.span, help)
    return float(found[1]) * SECONDS[found[2][0].lower()]


def _field(name: str, part: Located) -> Field:
    written = part if isinstance(part.value, str) else part.get("type", "any")
    if (unknown := unknown_part(written.value)) is not None:
        slipped = written is part and name in ("default", "description")
        help = f"`{name}` belongs under a field: indent it further" if slipped else suggest(unknown, BASE_TYPES)
        raise error(Kind.STRUCTURE, f"unknown type `{unknown}`", written.span.narrow(unknown), help)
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


def _schemas(root: Located, config: Mapping[str, Field], errors: ParseErrors) -> dict[str, Schema]:
    types = {name: type_schema(field.type) for name, field in config.items()}
    return {
        name: _schema(part, errors.faults, types.get(name, {})) for name, part in root.get("schemas").entries().items()
    }


def _schema(part: Located, faults: Faults, within: Json = True) -> Schema:
    """`within` is a schema that the value is known to fit."""
    faults += schema_faults(part, shape_of(within).kinds)
    return Schema({} if schema_fault(part.value) else part.value, part.key_place or part.span)
