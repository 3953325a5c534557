"""Finding the run that a command names."""

import os
from pathlib import Path

from ..ir.diagnostics import Kind
from ..ir.errors import error
from ..journal.files import find_journal
from ..linker.project import project_root


def find_run(run: str) -> Path:
    """An id or either end of one, a journal's path, `last`, or a batch's row as `OUT#ROW`."""
    return find_takes(run)[0]


def find_takes(run: str) -> tuple[Path, Path | None]:
    """With, for a row that has run more than once, the journal of the time before."""
    outs = (run[:at] for at, mark in enumerate(run) if mark == "#")
    if os.path.isfile(run) or (out := next((out for out in outs if os.path.isdir(f"{out}.state")), None)) is None:
        if "#" in run and not os.path.isfile(run):
            message = f"{run.partition('#')[0]} is not the output of a batch"
            raise error(Kind.USAGE, message, None, "give the file of its --out, which has a .state folder beside it")
        if os.path.isdir(f"{run}.state"):
            raise error(Kind.USAGE, f"{run} holds the rows of a batch", None, f"name one, as in {run}#1")
        return find_journal(project_root(), run), None
    from ..batch.ledger import copy_of_ledger

    row = run[len(out) + 1 :].strip()
    with copy_of_ledger(Path(f"{out}.state")) as ledger:
        latest, before, *_ = *ledger.journals_of(row), None, None
    if latest is None:
        help = "give the `row` or the key of one that has run; if an earlier release wrote it, repeat the batch first"
        raise error(Kind.USAGE, f"{out} has no row `{row}` with a journal", None, help)
    if not latest.exists():
        message = f"row {row} of {out} has no journal: it was refused, or an earlier release ran it"
        raise error(Kind.USAGE, message, None, "it gets one when it next runs")
    return latest, before
