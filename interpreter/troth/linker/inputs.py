"""A composite's input: defaults, types, and text from a command line or a spreadsheet."""

import re
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import suppress

from ..documents.phrases import split_commas
from ..documents.yaml_reader import plain_scalar, read_data
from ..ir.diagnostics import Diagnostic, Kind
from ..ir.errors import TrothError, error, not_found
from ..ir.slots import alternatives, placed_in, takes_files, type_schema
from ..ir.source import Located, Source, Span, written_at
from ..ir.values import Json, Path, audit
from ..ir.wording import closest, suggest
from ..loops.summary import summarise
from ..sandbox.validation import Violation, violations
from .plan import CompositeTarget

_DATA_FILES = (".csv", ".tsv", ".json", ".jsonl", ".yaml", ".yml")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(\.\d{3})+")
# In a list, these would be taken for two numbers.
_COMMA_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+")
COMMA_FRACTION = re.compile(r"[-+]?[\d.]+,\d+")
# A spreadsheet writes a long id so, and its last digits are then gone.
ROUNDED = re.compile(r"\d[.,]\d+E\+\d+")
_SEPARATED = re.compile(r"[-+]?\d+(?:([.,' \xa0\u202f])\d+)+")


def unknown_inputs(target: CompositeTarget, given: Mapping[str, Located]) -> Iterator[Diagnostic]:
    known = target.input_names
    for name, part in given.items():
        if name not in known:
            message = f"`{target.composite.name}` has no input `{name}`"
            help = "`take` belongs beside `compose` and `with`" if name == "take" else suggest(name, known)
            yield not_found(Kind.INPUT, name, message, part.key_place or target.composite.span, help)


def input_schema(target: CompositeTarget, file_schema: Json = None) -> Json:
    """What a caller may pass who binds no slot: the inputs that no program has set. Files need a `file_schema`."""
    properties, required, root = {}, [], dict[str, Json]()
    for name, field in target.config.items():
        if name in target.values or (takes_files(field.type) and not file_schema):
            continue
        declared = target.composite.schemas.get(name)
        schema = placed_in(root, declared.value, name, f"#/properties/{name}") if declared else type_schema(field.type)
        if takes_files(field.type):
            schema = file_schema if "file" in alternatives(field.type) else {"type": "array", "items": file_schema}
        notes = {"description": field.description or None, "default": field.default}
        properties[name] = schema | {key: note for key, note in notes.items() if note is not None}
        if field.required:
            required.append(name)
    reads_brief = "task_brief" in summarise(target.composite.loop.text).words
    if reads_brief and "task_brief" not in (*target.config, *target.values):
        properties["task_brief"] = {"type": "string", "description": "The task"}
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False} | root


def settle_values(
    target: CompositeTarget, given: Mapping[str, Located], later: Container[str]
) -> tuple[dict[str, Located], list[Diagnostic]]:
    """The config with defaults applied, and its faults. Fields in `later` will be given at run time."""
    faults, known = list(unknown_inputs(target, given)), target.input_names
    misspelt = {closest(name, known) for name in given if name not in known} if faults else ()
    offered = {**target.values, **{name: part for name, part in given.items() if part.value is not None}}
    values = {"task_brief": offered["task_brief"]} if "task_brief" in offered else {}
    for name, field in target.config.items():
        if name in offered:
            values[name] = offered[name]
            for violation in violations(type_schema(field.type), values[name].value, most=3):
                faults.append(misfit(name, values[name], violation, field.span))
        elif name in later or (name == "task_brief" and target.brief_fields):
            continue
        elif field.default is not None:
            values[name] = written_at(field.default, field.span)
        elif field.required and name not in misspelt:
            message = f"`{target.composite.name}` needs the input `{name}`"
            faults.append(Diagnostic(Kind.INPUT, message, field.span, f"give it with --set {name}=... or in --input"))
    return values, faults


def misfit(name: str, value: Located, violation: Violation, declared: Span) -> Diagnostic:
    part = value.at(violation.path)
    place = (
        part.get(violation.key).key_place
        if violation.keyword == "additionalProperties" and violation.key
        else part.place
    )
    help = f"correct the value; `{name}` is declared at {declared}"
    if violation.keyword in ("type", "anyOf") and isinstance(part.value, str):
        help = _number_help(part.value.strip()) or help
    if isinstance(part.value, str) and violation.keyword == "type" and part.value.lower().endswith(_DATA_FILES):
        help = f"to read that file, write --set {name}=@{part.value}"
    if violation.choices:
        help = suggest(violation.key or str(part.value), violation.choices)
    return Diagnostic(Kind.INPUT, f"the input {violation.describe('', name)}", place or declared, help)


def _number_help(text: str) -> str | None:
    if ROUNDED.fullmatch(text):
        return "a spreadsheet has rounded this number: format the column as text, and save it again"
    is_plain = re.fullmatch(r"[-+]?\d+\.\d+", text) and not _THOUSANDS.fullmatch(text)
    if not is_plain and (found := _SEPARATED.fullmatch(text)):
        mark = f"`{found[1]}`" if found[1].strip() else "space"
        return f"the separator {mark} can mean more than one thing: write thousands as 25000, and fractions as 0.25"
    return None


def type_of(target: CompositeTarget, key: str) -> str:
    """The type of an input, or of a dotted part of one."""
    if slot := target.composite.slots.get(key):
        return "string[]" if slot.list else "string | object"
    if key in target.config:
        return target.config[key].type
    return "string" if key.rpartition(".")[2] == "task_brief" else "any"


def from_text(text: str, type_: str, *, in_table: bool = False, decimal_comma: bool = False) -> Json:
    """Text as a value of a type. Text that is no such value, or may be one of two, stays text for validation to name.

    A table may come from a place with a `decimal_comma`.
    """
    types, bare = alternatives(type_), text.strip()
    if types in (["string"], ["file"]):
        return text
    if bare.startswith(("[", "{")) or (bare.startswith('"') and "string" not in types):
        with suppress(TrothError):
            value = read_data(Source("", bare)).value
            if "string" not in types or not violations(type_schema(type_), value, most=1):
                return value
    if "string" in types:
        return text
    if listing := next((name for name in types if name == "array" or name.endswith("[]")), None):
        item_type = listing[:-2] if listing != "array" else "any"
        is_one_number = (_COMMA_THOUSANDS.fullmatch(bare) and (in_table or ",0" in bare)) or (
            in_table and item_type != "integer" and COMMA_FRACTION.fullmatch(bare)
        )
        items = [bare] if is_one_number and item_type != "string" else split_commas(bare)
        return [from_text(item, item_type, decimal_comma=decimal_comma) for item in items]
    if "boolean" in types:
        return {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}.get(bare.lower(), text)
    is_whole = types == ["integer"]
    if (_THOUSANDS.fullmatch(bare) and (is_whole or decimal_comma)) or (is_whole and ROUNDED.fullmatch(bare)):
        return text
    with suppress(ValueError):
        # Where a number is wanted, 007 is seven.
        number = plain_scalar(bare if "any" in types or not bare.isdigit() else bare.lstrip("0") or "0")
        if not isinstance(number, str | None):
            return int(number) if is_whole and audit(number) == int(number) and number is not True else audit(number)
    return text


def overlaid(base: Located, settings: Sequence[tuple[str, Located]]) -> Located:
    """`base` with values set at dotted keys, each keeping its own place."""
    value = dict(base.value or {})
    placed: dict[Path, Located] = {}
    for key, setting in settings:
        *parents, last = path = tuple(key.split("."))
        holder = value
        for parent in parents:
            inner = holder.get(parent) or {}
            if not isinstance(inner, dict):
                raise error(
                    Kind.INPUT, f"`{parent}` is not an object, so `{key}` cannot be set", setting.place, "set it whole"
                )
            holder[parent] = dict(inner)
            holder = holder[parent]
        holder[last] = setting.value
        placed[path] = setting

    def marks(path: Path) -> Span | None:
        for key, setting in reversed(placed.items()):
            if path[: len(key)] == key:
                return setting.marks((*setting.path, *path[len(key) :]))
        within = (setting.place for key, setting in placed.items() if path and key[: len(path)] == path)
        return base.marks((*base.path, *path)) or next(within, None)

    return Located(value, marks)
