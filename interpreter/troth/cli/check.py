import gc
import os
import sys

import click

from ..checker.files import Checked, check_paths
from ..ir.errors import TrothError
from ..ir.wording import counted, excerpt
from ..linker.project import find_project
from ..reports.findings import github_annotation, sarif
from ..reports.terminal import render_diagnostics
from ..reports.text import one_line
from .output import print_json, say


@click.command()
@click.argument("paths", nargs=-1, type=click.Path())
@click.option("--strict", is_flag=True, help="Also fail on warnings, such as unchecked clauses.")
@click.option("--prove", is_flag=True, help="Also print each flow rule's proof, and what it rests on.")
@click.option(
    "--format", "format_", type=click.Choice(["text", "json", "github", "sarif"]), default="text", show_default=True
)
def command(paths: tuple[str, ...], strict: bool, prove: bool, format_: str) -> None:
    """Check the documents at or under PATHS (default: the working directory).

    Nothing is run, imported or contacted, so this is safe on a stranger's pull request.
    """
    gc.set_threshold(50_000)  # Parsing makes many small objects and few cycles.
    try:
        checked = check_paths(paths or ["."], find_project(), os.cpu_count() or 1, explain=prove)
    except TrothError as fault:
        checked = Checked(0, list(fault.diagnostics), [])
    found = checked.diagnostics
    if format_ in ("json", "sarif"):
        report = {"diagnostics": [one.to_json() for one in found]}
        proofs = {"proofs": [one.to_json() for one in checked.proofs]} if prove else {}
        print_json(sarif(found) if format_ == "sarif" else report | proofs)
    elif found:
        click.echo(
            "\n".join(map(github_annotation, found)) if format_ == "github" else render_diagnostics(found) + "\n",
            err=not checked.files and format_ == "text",
        )
    for proof in checked.proofs if format_ == "text" else ():
        grounds = (f"  rests on: {one_line(ground)}" for ground in proof.rests_on)
        click.echo("\n".join([one_line(f"{proof.span}: {proof.rule} ({proof.verdict})"), *grounds, ""]))
    if not checked.files:
        sys.exit(2)
    if checked.skipped:
        say(one_line(f"Skipped {excerpt(', '.join(checked.skipped), 200)}: no `kind` or loop of troth's."))
    errors, warnings = (sum(one.severity == level for one in found) for level in ("error", "warning"))
    say(f"Checked {counted(checked.files, 'file')}: {counted(errors, 'error')}, {counted(warnings, 'warning')}.")
    sys.exit(1 if errors or (strict and found) else 0)
