"""Results go to standard output, and everything else to standard error."""

import errno
import json
import os
import shutil
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import click

from ..documents.files import replacing, unwritable
from ..ir.diagnostics import Kind
from ..ir.errors import TrothError, error, shortage
from ..ir.outcomes import Run
from ..ir.values import Json
from ..reports.questions import question_text
from ..reports.terminal import HELD_MEANS, clause_counts, clause_list, glance_text, render_diagnostics, usage_line
from ..reports.text import dim, inert, one_line
from .destinations import is_stream

if TYPE_CHECKING:
    from ..runtime.budget import Budget

EXIT_STATUS = {"ok": 0, "broken": 1, "invalid": 2, "failed": 3, "waiting": 5, "cancelled": 130}
_RULINGS_SHOWN = 5


def say(text: str = "") -> None:
    click.echo(text, file=sys.stderr)  # As it is now: a live display may have taken it over.


def fail(fault: TrothError) -> NoReturn:
    say(render_diagnostics(fault.diagnostics))
    sys.exit(EXIT_STATUS[fault.cause.kind.status])


def fail_on_system(fault: OSError) -> NoReturn:
    """Such as a full disk under standard output. Work may have been paid for by now."""
    what, help = fault.filename or "a file or a connection", shortage(fault)
    if fault.filename is None and help is not None and fault.errno != errno.EMFILE:
        what, help = "the output", f"{help}; `troth runs` lists the runs that can be replayed"
    with suppress(OSError):  # What is left in the buffer would fail again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    say(render_diagnostics(error(Kind.UNREADABLE, f"cannot use {what}: {fault.strerror}", None, help).diagnostics))
    sys.exit(EXIT_STATUS["failed"])


@contextmanager
def spending(budget: "Budget") -> Iterator[None]:
    """The status of `invalid` promises that nothing was sent."""
    try:
        yield
    except TrothError as fault:
        if fault.cause.kind.status != "invalid" or not budget.used.calls:
            raise
        say(render_diagnostics(fault.diagnostics))
        sys.exit(EXIT_STATUS["failed"])


def print_json(value: object) -> None:
    # Escaped, so that no text in it is a command to a terminal or a CI system.
    click.echo(json.dumps(value, indent=2).replace("##", "#\\u0023"))


def write_file(path: str | Path, text: str, *, private: bool = False, append: bool = False) -> None:
    try:
        with open(path, "ab") if append or is_stream(str(path)) else replacing(path, private=private) as file:
            file.write(text.encode(errors="replace"))
    except OSError as fault:
        raise unwritable(path, fault) from None


def print_run(run: Run, *, as_json: bool) -> None:
    width, at_a_glance = shutil.get_terminal_size().columns, bool(run.glance) and sys.stdout.isatty() and not as_json
    if as_json:
        print_json(run.to_json())
    elif at_a_glance:
        click.echo("\n".join(glance_text(run.glance, width)))
    elif run.status == "ok":
        _print_result(run.result)
    for question in run.waiting:
        say(question_text(question) + "\n")
    if diagnostics := [found for found in run.diagnostics if found.kind is not Kind.WAITING]:
        say(render_diagnostics(diagnostics) + ("\n" if run.clauses or run.usage.calls else ""))
    if run.status != "invalid" and (run.clauses or run.usage.calls or run.usage.reused):
        say("\n".join(_footer(run, width, at_a_glance)))


def _footer(run: Run, width: int, at_a_glance: bool) -> Iterator[str]:
    explain = sys.stderr.isatty() and run.status == "ok"
    if explain:
        listed = list(clause_list((one for one in run.clauses if not at_a_glance or one.outcome != "held"), width))
        yield from ["", *listed, ""] if listed else [""]
    if explain and at_a_glance:
        yield f"{dim('result ')}  add --json, or redirect the output, for all of it"
    yield f"{dim('clauses')}  {clause_counts(Counter(clause.outcome for clause in run.clauses))}"
    if explain and any(clause.outcome == "held" for clause in run.clauses):
        yield dim(f"         {HELD_MEANS}")
    yield from (f"{dim('guards ')}  {one_line(ruling)}" for ruling in _rulings(run))
    yield f"{dim('usage  ')}  {usage_line(run.usage)}"


def _rulings(run: Run) -> list[str]:
    rulings = [ruling for clause in run.clauses for ruling in clause.rulings]
    if (rest := len(rulings) - _RULINGS_SHOWN) > 0:
        return [*rulings[:_RULINGS_SHOWN], f"and {rest:,} more, which --json lists"]
    return rulings


def _print_result(result: Json) -> None:
    """A pipe or a file gets text exactly as it is; a terminal or a CI log gets it inert."""
    text = result if isinstance(result, str) else json.dumps(result, indent=2, ensure_ascii=False)
    if sys.stdout.isatty() or (os.environ.get("GITHUB_ACTIONS") and not sys.stdout.seekable()):
        if not isinstance(result, str) and inert(text) != text:
            return print_json(result)
        text = inert(text)
    click.echo(text, color=True)
