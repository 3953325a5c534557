"""From Python arguments to what the engine takes, and from a run to what the caller gets."""

import json
import os
from collections.abc import Mapping

from ..ir.codes import Kind
from ..ir.errors import TrothError, error
from ..ir.limits import DATA_BYTES, MB
from ..ir.located import Located
from ..ir.outcomes import Run
from ..ir.values import audit
from ..linker.project import Project

StrPath = str | os.PathLike[str]


def configured(project: Project, seats: Mapping[str, object] | None, limits: Mapping[str, float] | None) -> Project:
    return project.with_seats(Located(dict(seats or {}))).with_limits(Located(dict(limits or {})))


def as_input(input: object, what: str = "the input") -> Located:
    """A copy, so that the caller may go on to change its own."""
    try:
        text = json.dumps(audit(dict(input) if isinstance(input, Mapping) else {} if input is None else input))
    except ValueError as fault:
        raise error(Kind.INPUT, f"{what} is not JSON: {fault}", None, "pass plain data") from None
    if len(text) > DATA_BYTES:
        message = f"{what} is larger than the limit of {DATA_BYTES // MB} MB"
        raise error(Kind.TOO_LARGE, message, None, "split it into several runs")
    return Located(json.loads(text))


def require_ok(run: Run) -> Run:
    if run.status != "ok":
        raise TrothError(*run.errors, run=run)
    return run
