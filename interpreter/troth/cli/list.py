import shutil

import click

from ..ir.errors import TrothError
from ..ir.wording import excerpt
from ..linker.catalog import Catalog
from ..linker.library import in_library
from ..linker.project import find_project
from ..reports.text import bold, dim, one_line, table
from . import options
from .output import print_json


@click.command()
@options.as_json
def command(as_json: bool) -> None:
    """List the documents in the project's paths and in the built-in library."""
    catalog, entries = Catalog(find_project().paths, ()), []
    for name, path in catalog.names().items():
        try:
            document = catalog.load(path).document
            kind, description = document.kind, document.description
        except TrothError as fault:
            kind, description = "invalid", f"{fault.cause.message}; see `troth check {path}`"
        entries.append({"name": name, "kind": kind, "description": description, "path": path})
    if as_json:
        return print_json(entries)
    room = max(shutil.get_terminal_size((160, 0)).columns - max(len(entry["name"]) for entry in entries) - 24, 30)
    rows = [
        [
            bold(one_line(entry["name"])),
            dim(entry["kind"]),
            dim("library" if in_library(entry["path"]) else "project"),
            excerpt(one_line(entry["description"]).partition(". ")[0].rstrip("."), room),
        ]
        for entry in entries
    ]
    click.echo(table(rows))
