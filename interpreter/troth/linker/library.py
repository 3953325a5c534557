"""Where documents are installed: in troth's own library, or with a Python package, as `package:NAME`."""

import os
import re
from importlib import import_module
from importlib.util import find_spec

from ..ir.diagnostics import Kind
from ..ir.errors import error
from ..ir.source import Span

# How the library's folder is written in messages and journals, wherever troth is installed.
LIBRARY = "<library>"
_PACKAGE_PATH = re.compile(r"package:(?P<name>[^/]*)/?(?P<within>.*)")


def in_library(path: str) -> bool:
    return path.startswith(LIBRARY)


def on_disk(path: str) -> str:
    return path.replace(LIBRARY, import_module("troth.composites").__path__[0], 1) if in_library(path) else path


def resolve_path(path: str, span: Span | None = None) -> str:
    """Any other path is returned as it is. Only the top package is looked for, since that runs none of its code."""
    if not (written := _PACKAGE_PATH.fullmatch(path)) or os.path.exists(path):
        return path
    top, *inner = written["name"].split(".")
    if not all(part.isidentifier() for part in (top, *inner)):
        help = "write the name that Python imports it by, such as package:acme_patterns or package:acme_patterns/legal"
        raise error(Kind.UNREADABLE, f"`{written['name']}` is not the name of a package", span, help)
    spec = find_spec(top) if top != "__main__" else None
    if not (spec and spec.submodule_search_locations):
        help = "install it, with pip, in the environment that troth runs in"
        raise error(Kind.UNREADABLE, f"no Python package `{top}` is installed", span, help)
    places = [os.path.normpath(os.path.join(one, *inner, written["within"])) for one in spec.submodule_search_locations]
    if (found := next(filter(os.path.exists, places), None)) is None:
        help = "check the name, and that the package lists its .md and .yaml files as package data"
        raise error(Kind.UNREADABLE, f"{places[0]} does not exist", span, help)
    return found
