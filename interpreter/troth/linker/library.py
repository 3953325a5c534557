"""The built-in documents: where they are, and what a later release may not change about them."""

import json
import os
from functools import cache
from importlib import import_module

from ..ir.source import Source

# How the library's folder is written in messages and journals, wherever troth is installed.
LIBRARY = "<library>"


def in_library(path: str) -> bool:
    return path.startswith(LIBRARY)


def on_disk(path: str) -> str:
    return path.replace(LIBRARY, import_module("troth.composites").__path__[0], 1) if in_library(path) else path


@cache
def _first_digests() -> dict[str, str]:
    with open(on_disk(f"{LIBRARY}/first-release.json"), encoding="utf-8") as file:
        digests: dict[str, str] = json.load(file)
    return digests


def is_later_addition(path: str) -> bool:
    """Such a document never takes a name from one of the user's."""
    return in_library(path) and os.path.basename(path) not in _first_digests()


def identity(source: Source) -> str:
    """What a batch knows a document by. Upgrading troth does not change it, so finished rows stay finished."""
    if not in_library(source.path):
        return source.digest
    return _first_digests().get(os.path.basename(source.path), source.path)
