"""Write the pages that are made from the code. Run it after changing a code, a command, a format or the library."""

import json
from pathlib import Path

import click

from troth.cli import troth as command
from troth.documents.formats import PUBLISHED
from troth.ir.diagnostics import Kind
from troth.linker.catalog import Catalog

NOTICE = "<!-- Written by docs/generate.py. -->\n"
GROUPS = {
    "E1": "Files and usage\n\nNothing is sent. Exit status 2.",
    "E2": "Linking and static checks\n\nExit status 2, or 3 if calls were made before it could be known.",
    "E3": "Broken promises\n\nExit status 1.",
    "E4": "Failed runs\n\nExit status 3; 130 for an interruption.",
    "W1": "Warnings\n\nThey fail only `troth check --strict`. A sidecar's `ignore` silences the static ones.",
}


def diagnostics():
    yield "# Diagnostics\n\nEach error and warning has a code, which keeps its meaning in every release.\n"
    for prefix, heading in GROUPS.items():
        yield f"## {heading}\n\n| Code | Meaning |\n|---|---|"
        yield from (f"| {kind.code} | {kind.explanation} |" for kind in Kind if kind.code.startswith(prefix))
        yield ""


def commands():
    root = click.Context(command, info_name="troth", terminal_width=100, **command.context_settings)
    yield f"# Commands\n\n```text\n{root.get_help()}\n```\n"
    for name in command.list_commands(root):
        usage = click.Context(command.get_command(root, name), root, name).get_help()
        yield f"## troth {name}\n\n```text\n{usage}\n```\n"


def library():
    yield "# The library\n\nEach of these runs by name, and `troth show NAME` tells how. Their tests stand beside them."
    yield "`*` marks the primary slot, `[]` a list and `?` an optional one.\n"
    yield "| Name | Slots | What it does |\n|---|---|---|"
    catalog = Catalog([], [])
    for name, path in sorted(catalog.names().items()):
        document = catalog.load(path).document
        slots = getattr(document, "slots", {}).values()
        marked = ", ".join(
            f"`{slot.name}{'[]' * slot.list}{'?' * slot.optional}{'*' * slot.primary}`" for slot in slots
        )
        yield f"| [{name}](../composites/{Path(path).name}) | {marked} | {' '.join(document.description.split())} |"


def pages():
    """By path within docs/."""
    made = {
        f"{page.__name__}.md": NOTICE + "\n".join(page()).rstrip() + "\n" for page in (diagnostics, commands, library)
    }
    return made | {f"schemas/{name}.json": json.dumps(schema, indent=2) + "\n" for name, schema in PUBLISHED.items()}


if __name__ == "__main__":
    for name, text in pages().items():
        path = Path(__file__).parent / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(text, encoding="utf-8")
