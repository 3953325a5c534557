"""Finding the separator and the header of a table, below whatever a spreadsheet put above it."""

import csv
import re
from collections.abc import Iterable, Iterator, Set
from contextlib import suppress
from typing import NamedTuple

from ..ir.codes import Kind
from ..ir.errors import error
from ..ir.source import Source, Span

HEADER_WITHIN = 30
MOST_COLUMNS = 5000
_SEPARATORS = ",;\t|"


class Header(NamedTuple):
    """`named` holds the known names among its cells, and `width` counts the cells that are not empty."""

    line: int
    separator: str
    named: Set[str]
    width: int


def folded(name: str) -> str:
    """`Task Brief` and `task_brief` are one column."""
    return re.sub(r"[\s_-]+", "_", name.strip()).casefold()


def records(lines: Iterable[str], separator: str, *, strict: bool) -> Iterator[tuple[int, list[str]]]:
    """Each record that is not blank, with the number of its first line. Its empty last cells are dropped."""
    reader = csv.reader(lines, delimiter=separator, strict=strict, skipinitialspace=separator != "\t")
    first = 1
    try:
        for cells in reader:
            if len(cells) > MOST_COLUMNS:
                raise csv.Error(f"it has more than {MOST_COLUMNS:,} cells")
            while cells and not cells[-1].strip():
                cells.pop()
            if cells and cells != ["```"]:  # The end of a table pasted from a chat.
                yield first, cells
            first = reader.line_num + 1
    except csv.Error as fault:
        raise csv.Error(first, str(fault)) from None


def find_header(source: Source, opening: list[str], known: Set[str]) -> Header:
    """The first record that names a known column, unless it is only a title."""
    separators = "\t" + _SEPARATORS if source.path.lower().endswith(".tsv") else _SEPARATORS
    readings = [_candidates(opening, separator, known) for separator in separators]
    first, *later = max(
        readings, key=lambda found: (max(len(one.named) for one in found), max(one.width for one in found))
    )
    for rival in later:
        if first.width == 1 and rival.named >= first.named and (rival.width > 1 or rival.line == first.line + 1):
            first = rival
        elif len(rival.named) > len(first.named):
            message = f"both line {first.line} and line {rival.line} look like the header"
            raise error(Kind.SYNTAX, message, Span(source, first.line), "remove what is above it, or use JSON Lines")
    return first


def _candidates(opening: list[str], separator: str, known: Set[str]) -> list[Header]:
    """The records that name a known column; failing that, the first."""
    found = []
    with suppress(csv.Error):
        for line, cells in records(opening, separator, strict=False):
            named = {folded(cell[:200]).partition(".")[0] for cell in cells} & known
            found.append(Header(line, separator, named, sum(bool(cell.strip()) for cell in cells)))
    return [one for one in found if one.named] or found[:1] or [Header(1, separator, set(), 0)]
