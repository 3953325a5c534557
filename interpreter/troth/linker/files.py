"""Reading the files that an input names. Only the command line, a file of the user's own, or a `Path` may name one."""

import os
from dataclasses import replace
from pathlib import Path

from ..documents.files import unreadable
from ..ir.codes import Kind
from ..ir.errors import error
from ..ir.files import File, files_in
from ..ir.limits import FILE_BYTES, FILES_BYTES, MB, MOST_FILES
from ..ir.located import Located
from ..ir.source import Span
from ..ir.types import alternatives, takes_files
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


def files_read(target: CompositeTarget, input: Located, beside: str | None, *, confined: bool = False) -> Located:
    """With a file for each path, which is relative to the file `beside`. If `confined`, it must lie below that."""
    if not isinstance(input.value, dict):
        return input
    folder, read = Path(os.path.dirname(beside or "")), {}
    for name, given in input.entries().items():
        type_ = target.config[name].type if name in target.config else ""
        if takes_files(type_) and "string" not in alternatives(type_) and given.value is not None:
            _require_few(len(list(given)), given.place)
            files = [_named(item, folder, confined) for item in given]
            read[name] = files if isinstance(given.value, list) or "file" not in alternatives(type_) else files[0]
    return replace(input, value=input.value | read) if read else input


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
    for name, given in input.entries().items():
        types = alternatives(target.config[name].type) if name in target.config else []
        if types and {"file", "file[]"}.issuperset(types):
            for item in (item for item in given if not isinstance(item.value, File)):
                help = f"give it with --set {name}=@PATH, or from Python as a Path or bytes"
                message = f"the input `{name}` must be a file, not {preview(item.value, 60)}"
                raise error(Kind.INPUT, message, item.place or target.config[name].span, help)
    files = list(files_in(input.value))
    _require_few(len(files), input.place)
    if sum(len(file.data) for file in files) > FILES_BYTES:
        message = f"the files together are larger than the limit of {FILES_BYTES // MB} MB"
        raise error(Kind.TOO_LARGE, message, None, "split them among several runs")


def _require_few(count: int, place: Span | None) -> None:
    if count > MOST_FILES:
        message = f"the input has {count:,} files, and the limit is {MOST_FILES}"
        raise error(Kind.TOO_LARGE, message, place, "split them among several runs")
