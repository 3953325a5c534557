"""Telling when a function or a command has changed, by the files that define it."""

import hashlib
import inspect
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from ..ir.limits import MB
from .function import function_of
from .spec import CommandSpec, FunctionSpec, SeatSpec

_SCRIPTS = (
    ".py",
    ".js",
    ".mjs",
    ".cjs",
    ".ts",
    ".sh",
    ".bash",
    ".rb",
    ".pl",
    ".php",
    ".lua",
    ".r",
    ".jq",
    ".awk",
    ".jar",
)


def with_code(spec: SeatSpec) -> SeatSpec:
    """`spec` has its handles resolved. Raises if a function cannot be imported."""
    with suppress(OSError, TypeError):  # It is built in, or was typed at a prompt.
        if isinstance(spec, FunctionSpec):
            return replace(spec, code=_digest([_file_of(function_of(spec))]))
        if isinstance(spec, CommandSpec):
            return replace(spec, code=_digest(list(_files_run_by(spec))))
    return spec


def _file_of(function: Callable[..., object]) -> str:
    while isinstance(function := inspect.unwrap(function), partial):
        function = function.func
    return inspect.getfile(function if inspect.isroutine(function) else type(function))


def _files_run_by(spec: CommandSpec) -> Iterator[str]:
    """Its program and its scripts. With no script, the first file that it names: later ones may be its outputs."""
    program, *arguments = spec.command
    yield shutil.which(os.path.join(spec.directory, program) if os.sep in program else program) or program
    modules = (word.replace(".", "/") for flag, word in zip(spec.command, arguments, strict=False) if flag == "-m")
    words = [*arguments, *(module + ending for module in modules for ending in (".py", "/__main__.py"))]
    files = [path for word in words if os.path.isfile(path := os.path.join(spec.directory, word))]
    scripts = [path for path in files if path.lower().endswith(_SCRIPTS)]
    yield from scripts if scripts or program.lower().endswith(_SCRIPTS) else files[:1]


def _digest(paths: list[str]) -> str:
    """An interpreter is too large to read for every run, so its size and date stand for it."""
    running = hashlib.sha256()
    for path in paths:
        with open(path, "rb") as file:
            status = os.fstat(file.fileno())
            running.update(file.read() if status.st_size < MB else f"{status.st_size} {status.st_mtime_ns}".encode())
    return running.hexdigest()[:24]
