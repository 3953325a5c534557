"""From command-line options to a project, an input and a script."""

import os
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from ..documents.files import read_source
from ..documents.yaml_reader import read_data
from ..ir.diagnostics import Kind
from ..ir.errors import error
from ..ir.limits import DATA_BYTES
from ..ir.slots import alternatives, takes_files
from ..ir.source import KEY, Located, Source, Span
from ..ir.wording import suggest
from ..linker.files import file_values, files_read, read_file, within_limit
from ..linker.inputs import from_text, overlaid, type_of
from ..linker.lists import read_json_lines, read_table
from ..linker.plan import CompositeTarget
from ..linker.project import Project, find_project
from ..runtime.replies.scripted import Script

_LISTS = {".jsonl": read_json_lines, ".ndjson": read_json_lines, ".csv": read_table, ".tsv": read_table}


def configure(
    project: Project | None = None, *, model: str | None, contracts: Sequence[str] = (), limits: Sequence[str] = ()
) -> Project:
    project = project or find_project()
    if model is not None:
        project = project.with_default(model)
    seen: set[str] = set()
    for option in limits:
        key, text, place = _pair("--limit", option)
        _refuse_repeat(key, place, seen, "keep one")
        project = project.with_limits(
            overlaid(Located({}), [(key, place.holding(from_text(text, "integer | number")))])
        )
    return project.with_contracts(contracts)


def read_script(path: str | None) -> Script | None:
    return None if path is None else Script(read_data(read_source(path, DATA_BYTES)))


def read_input(target: CompositeTarget, file: str | None, settings: Sequence[str]) -> Located:
    base = read_data(read_source(file, DATA_BYTES)) if file else Located({})
    if not isinstance(base.value, dict | None):
        return base
    return with_settings(target, files_read(target, base, file), settings)


def with_settings(target: CompositeTarget, base: Located, options: Sequence[str], flag: str = "--set") -> Located:
    """A list of files grows with each option that sets it."""
    settings, seen = list[tuple[str, Located]](), set[str]()
    for key, value in (_read_setting(target, flag, option) for option in options):
        if "file[]" in alternatives(type_of(target, key)) and (earlier := dict(settings).get(key)):
            value = value.holding(within_limit(one.value for one in (*earlier, *value)))
        else:
            _refuse_repeat(key, value, seen, f"keep one; write a list as {key}=a,b")
        settings.append((key, value))
    return overlaid(base, settings)


def _refuse_repeat(key: str, value: Located, seen: set[str], help: str) -> None:
    if key in seen:
        raise error(Kind.USAGE, f"`{key}` is set twice", value.key_place, help)
    seen.add(key)


def _read_setting(target: CompositeTarget, flag: str, option: str) -> tuple[str, Located]:
    key, text, place = _pair(flag, option)
    type_ = type_of(target, key)
    if not text.startswith("@") or text.startswith("@@"):
        return key, file_values(type_, place.holding(from_text(text.removeprefix("@"), type_)), None)
    if takes_files(type_):
        paths = text.split(",@") if "file[]" in alternatives(type_) else [text]
        files = within_limit(read_file(Path(os.path.expanduser(one.removeprefix("@"))), place.place) for one in paths)
        return key, place.holding(files[0] if len(files) == 1 and "file" in alternatives(type_) else files)
    path = os.path.expanduser(text[1:])
    if "#" in path and not os.path.exists(path):
        path, _, field = path.rpartition("#")
        return key, _field_in(path, field, place)
    source, ending = read_source(path, DATA_BYTES), Path(path).suffix.lower()
    takes_text = not {"string", "any"}.isdisjoint(alternatives(type_))
    if takes_text and (type_ == "string" or ending not in (".json", ".yaml", ".yml")):
        return key, place.holding(source.text)
    if ending in _LISTS and not source.text.strip():
        raise error(Kind.INPUT, f"{path} is empty", place.place, f"export it again; for no items, write {key}=[]")
    if type_ != "object" and ending in _LISTS:
        schema = target.composite.schemas.get(key)
        return key, _LISTS[ending](source, schema.value if schema else {})
    return key, read_data(source)


_parsed_once = lru_cache(maxsize=1)(read_data)


def _field_in(path: str, field: str, option: Located) -> Located:
    """Such as one field of an earlier result."""
    if not (source := read_source(path, DATA_BYTES)).text.strip():
        help = "if `>` emptied it, `troth replay RUN` prints that run's result again; write each result to a new file"
        raise error(Kind.INPUT, f"{path} is empty", option.place, help)
    found = _parsed_once(source)
    for name in field.split("."):
        if not (isinstance(found.value, dict) and name in found.value):
            help = suggest(name, found.value) if isinstance(found.value, dict) else "it must hold a JSON object"
            raise error(Kind.INPUT, f"{path} has no field `{field}`", option.place, help)
        found = found.get(name)
    return found


def _pair(flag: str, option: str) -> tuple[str, str, Located]:
    source = Source(flag, option)
    key, equals, text = option.partition("=")
    if not equals or not all(key.split(".")):
        raise error(
            Kind.USAGE,
            f"{flag} needs KEY=VALUE",
            source.find(1),
            "write it like " + ("calls=500" if flag == "--limit" else f"{key.strip('.') or 'KEY'}=..."),
        )
    key_span, value_span = Span(source, 1, 1, len(key)), Span(source, 1, len(key) + 2, len(text))
    return key.strip(), text, Located(None, lambda path: key_span if path[-1:] == (KEY,) else value_span)
