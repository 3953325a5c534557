"""Refusing, before anything is sent, an output that cannot be written or that would replace the user's work."""

import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from ..documents.files import read_source, unwritable
from ..documents.parse import is_document
from ..ir.diagnostics import Kind
from ..ir.errors import TrothError, error

_JOURNAL_START = b'{"type":"run_started"'
# How each form that troth writes begins, and the endings of files that can only be earlier outputs of it.
_FORMS = {
    "report": (rb'\xef\xbb\xbf"section"', (".html",)),
    "page": (rb"(?i)<!doctype html", (".html", ".htm")),
    "junit": (rb"<\?xml|<testsuite", (".xml",)),
    "eval": (rb'(?s)\{.*"passed": ', ()),
    "markdown": (rb"### `", (".md", ".markdown", ".txt", "")),
    # The ledger beside it knows whether it is a batch's own.
    "rows": (rb'\{"row": ', (".jsonl", ".ndjson", ".csv", ".tsv", ".xlsx", ".json", ".txt", ".out", "")),
}
_START_BYTES = 1 << 20


def require_writable(outputs: Mapping[str, Iterable[str | None]], inputs: Iterable[str | None]) -> None:
    """`outputs` are listed by what they hold."""
    taken = {_identity(path): "an input of this command" for path in inputs if path and path != "-"}
    for form, path in ((form, path) for form, paths in outputs.items() for path in paths if path):
        if is_stream(path):
            continue
        if what := taken.get(_identity(path)) or _work_at(path, form):
            raise error(
                Kind.USAGE, f"{path} is {what}, and would be overwritten", None, "give another file, or remove this one"
            )
        taken[_identity(path)] = "another output of this command"
        try:
            _try_writing(Path(os.path.realpath(path)))
        except OSError as fault:
            raise unwritable(path, fault) from None


def files_set(settings: Iterable[str]) -> Iterator[str]:
    """Those that `--set` options read."""
    for listed in (option.partition("=@")[2] for option in settings):
        for path in map(os.path.expanduser, listed.split(",@")):
            yield from (path, path.rpartition("#")[0])


def _identity(path: str) -> object:
    with suppress(OSError, ValueError):
        status = os.stat(path)
        return status.st_dev, status.st_ino
    return os.path.realpath(path)


def is_stream(path: str) -> bool:
    is_special = os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))
    return is_special or os.path.abspath(path).startswith(("/dev/std", "/dev/fd/"))


def _work_at(path: str, form: str) -> str | None:
    own_start, own_endings = _FORMS[form]
    ending = Path(path).suffix.lower()
    with suppress(OSError, TrothError), open(path, "rb") as file:
        if (start := file.read(_START_BYTES)).startswith(_JOURNAL_START):
            return "a journal"
        if start.strip() and ending not in own_endings and not re.match(own_start, start):
            return "a file that this option did not write"
        if ending in (".md", ".json", ".txt") and is_document(read_source(path)):
            return "a document"
    return None


def _try_writing(path: Path) -> None:
    """Without changing what is there. Missing folders will be made."""
    if os.path.lexists(path):
        os.close(os.open(path, os.O_WRONLY))
    with suppress(FileNotFoundError):
        path.stat()  # Which objects to a name that is too long.
    tempfile.TemporaryFile(dir=next(folder for folder in path.parents if folder.exists())).close()
