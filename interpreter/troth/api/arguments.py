"""From Python arguments to what the engine takes, and from a run to what the caller gets."""

import json
import os
from collections.abc import Mapping
from pathlib import Path

from ..engine.ending import Ending
from ..ir.codes import Kind
from ..ir.errors import TrothError, error
from ..ir.files import File
from ..ir.limits import DATA_BYTES, MB
from ..ir.located import Located
from ..ir.outcomes import Run
from ..ir.values import audit
from ..linker.files import read_file, require_few, within_limit
from ..linker.project import Project

StrPath = str | os.PathLike[str]


def configured(project: Project, seats: Mapping[str, object] | None, limits: Mapping[str, float] | None) -> Project:
    return project.with_seats(Located(dict(seats or {}))).with_limits(Located(dict(limits or {})))


def as_input(input: object, what: str = "the input") -> Located:
    """A copy, so that the caller may go on to change its own. An input that is a `Path` or bytes is a file."""
    if not isinstance(input, Mapping):
        return as_json({} if input is None else input, what)
    files = {name: found for name, value in input.items() if (found := _as_files(str(name), value))}
    return Located(as_json({**input, **files}, what).value | files)


def as_json(value: object, what: str) -> Located:
    try:
        text = json.dumps(audit(dict(value) if isinstance(value, Mapping) else value))
    except ValueError as fault:
        raise error(Kind.INPUT, f"{what} is not JSON: {fault}", None, "pass plain data") from None
    if len(text) > DATA_BYTES:
        message = f"{what} is larger than the limit of {DATA_BYTES // MB} MB"
        raise error(Kind.TOO_LARGE, message, None, "split it into several runs")
    return Located(json.loads(text))


def _as_files(name: str, value: object) -> File | list[File] | None:
    if isinstance(value, Path | bytes):
        return _as_file(name, value)
    if isinstance(value, list | tuple) and all(isinstance(item, Path | bytes) for item in value):
        require_few(len(value), None)
        return within_limit(_as_file(f"{name}-{number}", item) for number, item in enumerate(value, 1))
    return None


def _as_file(name: str, given: Path | bytes) -> File:
    return read_file(given) if isinstance(given, Path) else File(name, given)


def require_ok(ending: Ending) -> Run:
    """A run that waits for a person has not gone wrong."""
    if (run := ending.run).status not in ("ok", "waiting"):
        raise TrothError(*run.errors, run=run) from ending.raised
    return run
