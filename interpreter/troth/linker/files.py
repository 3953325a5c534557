"""Reading the files that an input names. Only the command line, a file of the user's own, or a `Path` may name one."""

import os
from collections.abc import Iterable
from pathlib import Path

from ..documents.files import unreadable
from ..ir.diagnostics import Kind
from ..ir.errors import error
from ..ir.files import File, files_in
from ..ir.limits import FILE_BYTES, FILES_BYTES, MB, MOST_FILES
from ..ir.slots import alternatives, takes_files
from ..ir.source import Located, Span
from ..ir.values import Json, preview
from .plan import CompositeTarget


def read_file(path: Path, place: Span | None = None) -> File:
    try:
        if path.exists() and not path.is_file():
            raise ValueError("it is not a plain file")
        with path.open("rb") as file:
            return File(path.name, file.read(FILE_BYTES + 1), place)
    except (OSError, ValueError) as fault:
        cause = unreadable(str(path), fault).cause
        raise error(cause.kind, cause.message, place, cause.help) from None


def files_read(target: CompositeTarget, input: Located, beside: str | None) -> Located:
    """With a file for each path in an input, which is written in the file `beside`."""
    if not isinstance(input.value, dict):
        return input
    types = {name: field.type for name, field in target.config.items() if name in input.value}
    return input.holding(
        input.value | {name: file_values(type_, input.get(name), beside).value for name, type_ in types.items()}
    )


def file_values(type_: str, given: Located, beside: str | None, *, confined: bool = False) -> Located:
    """Paths are relative to the file `beside`. If `confined`, they must lie below its folder."""
    if not takes_files(type_) or "string" in alternatives(type_) or given.value is None:
        return given
    require_few(len(list(given)), given.place)
    files = within_limit(_named(item, Path(os.path.dirname(beside or "")), confined) for item in given)
    return given.holding(files if isinstance(given.value, list) or "file" not in alternatives(type_) else files[0])


def _named(given: Located, folder: Path, confined: bool) -> Json:
    if not isinstance(given.value, str):
        return given.value
    written = given.value.strip().removeprefix("@").replace("\\", "/")
    path = folder / (written if confined else os.path.expanduser(written))
    if confined and ("\0" in written or not Path(os.path.realpath(path)).is_relative_to(folder.resolve())):
        message = f"the file {preview(given.value, 80)} is outside the folder of the rows"
        raise error(Kind.FILE, message, given.place, "move it there, and give its path from there")
    return read_file(path, given.place)


def require_real_files(target: CompositeTarget, input: Located) -> None:
    """An object that only looks like a file has no bytes behind it."""
    if not (target.takes_files or any(files_in(input.value))):
        return
    for name, given in input.entries().items():
        types = alternatives(target.config[name].type) if name in target.config else []
        if not {"file", "file[]"}.intersection(types) and any(isinstance(item.value, File) for item in given):
            help = "pass its text or its path as a string, or declare the input as `(file)`"
            raise error(Kind.INPUT, f"the input `{name}` is given a file, but is not of that type", given.place, help)
        if types and {"file", "file[]"}.issuperset(types):
            for item in (item for item in given if not isinstance(item.value, File)):
                help = f"give it with --set {name}=@PATH, or from Python as a Path or bytes"
                message = f"the input `{name}` must be a file, not {preview(item.value, 60)}"
                raise error(Kind.INPUT, message, item.place or target.config[name].span, help)
    require_few(len(within_limit(files_in(input.value))), input.place)


def within_limit(files: Iterable[Json]) -> list[Json]:
    """It takes no more of them once they are too large together."""
    taken, size = [], 0
    for file in files:
        taken.append(file)
        size += len(file.data) if isinstance(file, File) else 0
        if size > FILES_BYTES:
            message = f"the files together are larger than the limit of {FILES_BYTES // MB} MB"
            raise error(Kind.TOO_LARGE, message, None, "split them among several runs")
    return taken


def require_few(count: int, place: Span | None) -> None:
    if count > MOST_FILES:
        message = f"the input has {count:,} files, and the limit is {MOST_FILES}"
        raise error(Kind.TOO_LARGE, message, place, "split them among several runs")
