"""Telling when a function or a command has changed, by the files that define it."""

import hashlib
import inspect
import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import accumulate, product
from pathlib import Path
from types import FunctionType
from weakref import WeakKeyDictionary

from msgspec.structs import replace

from ..ir.limits import MB
from .function import function_of
from .spec import CommandSpec, FunctionSpec, SeatSpec

_SCRIPT = re.compile(r"\.(?:py|[mc]?js|ts|(?:ba)?sh|rb|pl|php|lua|r|jq|awk|jar)$", re.IGNORECASE)
_IMPORT = re.compile(r"\b(?:from +(\.*)([\w.]*) +)?import +(\([^)]*\)|[^;#\n]+)")

# An edit does not change a function that is loaded already.
_LOADED = WeakKeyDictionary[object, str]()


def with_code(spec: SeatSpec) -> SeatSpec:
    """`spec` has its handles resolved. Raises if a function cannot be imported."""
    with suppress(OSError, TypeError):  # It is built in.
        if isinstance(spec, FunctionSpec):
            return replace(
                spec, code=_code_of(function_of(spec), spec.directory, is_named=isinstance(spec.function, str))
            )
        if isinstance(spec, CommandSpec):
            return replace(spec, code=_digest(_with_imports(list(_files_run_by(spec)), spec.directory)))
    return spec


def _code_of(function: Callable[..., object], project: str, *, is_named: bool) -> str:
    """One that is passed as an object may hold values that its file does not, and is then known only as that object."""
    owner = getattr(function, "__self__", function)
    if owner not in _LOADED:
        is_plain = isinstance(function, FunctionType) and not function.__closure__ and "<" not in function.__qualname__
        path = _file_of(function) if is_named or is_plain else ""
        _LOADED[owner] = _digest(_with_imports([path], project)) if os.path.isfile(path) else os.urandom(12).hex()
    return _LOADED[owner]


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
    scripts = [path for path in files if _SCRIPT.search(path)]
    yield from scripts if scripts or _SCRIPT.search(program) else files[:1]


def _with_imports(paths: list[str], project: str) -> list[str]:
    """With the Python files that they import from their own folder or package, or from the project, at any remove."""
    files, seen = list(paths), set(map(os.path.abspath, paths))
    for path in (Path(one).absolute() for one in files if one.endswith(".py") and "site-packages" not in one):
        top = next(folder for folder in path.parents if not (folder / "__init__.py").exists())
        for dots, module, names in _IMPORT.findall(path.read_text(errors="replace")):
            folders = path.parents[len(dots) - 1 : len(dots)] if dots else (path.parent, top, Path(project).absolute())
            for folder, name in product(dict.fromkeys(folders), re.findall(r"[\w.]+|\*", names)):
                for part in accumulate(filter(None, f"{module}.{name}".split(".")), os.path.join):
                    new = {f"{folder}/{part}.py", f"{folder}/{part}/__init__.py"} - seen
                    seen |= new
                    files += sorted(filter(os.path.isfile, new))
    return files


def _digest(paths: list[str]) -> str:
    """An interpreter is too large to read for every run, so its size and date stand for it."""
    running = hashlib.sha256()
    for path in paths:
        with open(path, "rb") as file:
            status = os.fstat(file.fileno())
            running.update(file.read() if status.st_size < MB else f"{status.st_size} {status.st_mtime_ns}".encode())
    return running.hexdigest()[:24]
