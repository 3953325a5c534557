"""Where the built-in documents are."""

from importlib import import_module

# How the library's folder is written in messages and journals, wherever troth is installed.
LIBRARY = "<library>"


def in_library(path: str) -> bool:
    return path.startswith(LIBRARY)


def on_disk(path: str) -> str:
    return path.replace(LIBRARY, import_module("troth.composites").__path__[0], 1) if in_library(path) else path
