"""Text copied from a rendered page, rewritten as Markdown with every line where it was."""

import re

from ..ir.clauses import SECTIONS
from ..ir.diagnostics import Kind
from ..ir.errors import error
from .markdown import is_known_heading
from .tree import Tree

TABLE_HEAD = re.compile(r"^(?=.*\bkind\b)\w+(?:(?:\t+| {2,})\w+)+[ \t]*$", re.MULTILINE)
_CELL_GAP = re.compile(r"\t+| {2,}")
_HEADING = re.compile(r"[A-Z][\w-]*(?: [\w-]+){0,3}")
_BULLET = re.compile(r"^(\s*)[•◦▪]\s*")
_CODE_SECTIONS = ("delegation", "delegation loop", "schemas", "templates", "definitions", "glance", "report")


def rewrite(tree: Tree, code_sections: tuple[str, ...] = _CODE_SECTIONS) -> str:
    """Put the table at the top into `tree`, as front matter, and return the rest."""
    source = tree.source
    lines = source.text.replace("\xa0", " ").split("\n")  # Pages are full of no-break spaces.
    head = next((number for number, line in enumerate(lines[:20]) if TABLE_HEAD.match(line)), len(lines))
    row = next((number for number in range(head + 1, len(lines)) if lines[number].strip()), None)
    if row is None:
        help = "a .txt document is a page's rendered text; give Markdown the ending .md"
        raise error(Kind.STRUCTURE, "there is no table of `name` and `kind` at the top", source.find(1), help)
    for key, value in zip(*(_CELL_GAP.split(lines[number].strip()) for number in (head, row)), strict=False):
        if key in ("name", "kind", "version"):
            tree.put((key,), value, source.find(row + 1, value))

    rewritten, level, in_code = [""] * (row + 1), "#", False
    for line in lines[row + 1 :]:
        if _HEADING.fullmatch(text := line.rstrip()) and (
            not in_code or text.lower() in code_sections or is_known_heading(text.lower())
        ):
            titled = level == "#" and text.lower() not in ("description", "metadata", "slots", "config")
            rewritten.append(f"{level if titled else '###'} {text}")
            level, in_code = "###", text.lower() in code_sections
        else:
            # Indenting makes a code block without the two extra lines that a fence would need.
            rewritten.append(f"    {line}" if in_code else _BULLET.sub(r"\1- ", line))
    return "\n".join(rewritten)


def keep_clauses(markdown: str) -> str:
    """A copied list may have lost its bullets. Among clauses, only a title is a heading, and each line is an item."""
    lines, has_clauses = markdown.split("\n"), False
    for at, line in enumerate(lines):
        text = line.removeprefix("### ")
        if text != line and (not has_clauses or text.istitle() or is_known_heading(text.lower())):
            has_clauses = text.lower() in SECTIONS
        elif has_clauses and text[:1].isupper() and not text.endswith(":"):
            lines[at] = f"* {text}"
    return "\n".join(lines)
