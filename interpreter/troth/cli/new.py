import re
from pathlib import Path

import click

from ..ir.diagnostics import Kind
from ..ir.errors import error
from ..linker.project import find_project
from .output import write_file

_RESERVED = ("true", "false", "null", "default", "local")


@click.command()
@click.argument("name")
def command(name: str) -> None:
    """Write a small composite called NAME, and its test, in the project's first path (composites/)."""
    if not re.fullmatch(r"[A-Za-z][\w-]{0,99}", name, re.ASCII) or name.lower() in _RESERVED:
        help = "use letters, digits and hyphens, like my-review"
        raise error(Kind.USAGE, f"`{name}` cannot be a composite's name", None, help)
    folder = Path(next(iter(find_project().paths), "."))
    files = {
        folder / f"{name}{suffix}": Path(__file__).with_name(f"starter{suffix}") for suffix in (".md", ".test.yaml")
    }
    for path in (*files, folder / f"{name}.yaml"):
        if path.exists():
            raise error(Kind.USAGE, f"{path} already exists", None, "choose another name")
    for path, starter in files.items():
        write_file(path, starter.read_text("utf-8").replace("starter", name))
        click.echo(f"Wrote {path}")
    click.echo(
        f"\nNext:\n  troth check --strict {folder}\n  troth test {folder} --mutate\n"
        f"  troth run {name} --set task_brief='...' --dry-run"
    )
