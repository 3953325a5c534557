"""Tables as spreadsheets save and read them: the separator, the header below any title, and cells that stay text."""

import csv
import re
from collections.abc import Iterable, Iterator, Set
from contextlib import suppress
from functools import lru_cache
from itertools import chain, islice
from typing import NamedTuple

from ..ir.diagnostics import Diagnostic, Kind
from ..ir.errors import error
from ..ir.limits import DATA_BYTES
from ..ir.source import Source, Span
from ..ir.values import Json, as_text
from ..ir.wording import counted

HEADER_WITHIN = 30
MOST_COLUMNS = 5000
_TAB_WITHIN_LINE = re.compile(r"[^\t\n]\t")
_PLAIN_NUMBER = re.compile(r"[-+][0-9][0-9,.]*(?:[eE][-+]?[0-9]+)?%?|[-+]\.[0-9]+")
_SEPARATORS = ",;\t|"


class Header(NamedTuple):
    """`named` holds the known names among its cells, and `width` counts the cells that are not empty."""

    line: int
    separator: str
    named: Set[str]
    width: int
    follows_gap: bool = False
    names: tuple[str, ...] = ()


def headers_among(records: Iterable[tuple[int, list[str]]], known: Set[str], separator: str = "") -> list[Header]:
    """The records that name a known column; failing that, the first."""
    found: list[Header] = []
    with suppress(csv.Error):
        for line, cells in records:
            names = tuple(folded(cell[:200]) for cell in cells if cell.strip())
            named, follows_gap = (
                {name.partition(".")[0] for name in names} & known,
                bool(found) and line > found[-1].line + 1,
            )
            found.append(Header(line, separator, named, len(names), follows_gap, names))
    return [one for one in found if one.named] or found[:1] or [Header(1, separator, set(), 0)]


@lru_cache(maxsize=1024)
def folded(name: str) -> str:
    """`Task Brief` and `task_brief` are one column."""
    return re.sub(r"[\s_-]+", "_", name.strip()).casefold()


class TableRow(NamedTuple):
    """It has a cell for each column, unless it has a `fault`. The header has the table's `separator`."""

    span: Span
    cells: list[str]
    fault: Diagnostic | None = None
    separator: str = ""


def table_rows(source: Source, lines: Iterator[str], known: Set[str]) -> Iterator[TableRow]:
    """The header, and then each row. `known` are the folded names of the columns that it may have."""
    csv.field_size_limit(DATA_BYTES)
    opening = list(islice(lines, HEADER_WITHIN))
    found = _find_header(source, [line[:100_000] for line in opening], known)
    above = found.line - 1
    table = _records(chain(opening[above:], lines), found.separator, strict=True)
    try:
        header = next(table, (0, []))[1]
        yield TableRow(Span(source, found.line), header, separator=found.separator)
        # Files that were joined together repeat their header.
        rows = ((line, cells) for line, cells in table if cells != header or len(header) == 1)
        for number, (line, cells) in enumerate(rows, 1):
            span, texts = Span(source, above + line), [cell.replace("\r\n", "\n") for cell in cells]
            if found.separator == "\t" and _may_have_merged(texts, len(header)):
                message = f"a cell of row {number} opens with a quote, and may take in the cells or rows after it"
                help = (
                    "if the quote is text, put quotes around the cell and double it; if the cell is meant so, use CSV"
                )
                raise error(Kind.SYNTAX, message, span, help)
            if len(cells) > len(header):
                message = f"row {number} has {counted(len(cells), 'cell')}, and the header has {len(header)}"
                help = f"quote a cell that holds {found.separator!r}, and give every column a name"
                yield TableRow(span, texts, Diagnostic(Kind.SYNTAX, message, span, help))
            else:
                yield TableRow(span, texts + [""] * (len(header) - len(texts)))
    except csv.Error as fault:
        line, reason = fault.args
        help = "put quotes around a cell that starts with one, and double those inside it"
        raise error(Kind.SYNTAX, f"cannot read this row: {reason}", Span(source, above + line), help) from None


def _may_have_merged(cells: list[str], width: int) -> bool:
    """Most programs that write TSV do not quote, so a quote may be only a character of its cell."""
    if any("\n" in cell and (width == 1 or _TAB_WITHIN_LINE.search(cell)) for cell in cells):
        return True
    return len(cells) < width and any(map(_TAB_WITHIN_LINE.search, cells))


def _records(lines: Iterable[str], separator: str, *, strict: bool) -> Iterator[tuple[int, list[str]]]:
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


def _find_header(source: Source, opening: list[str], known: Set[str]) -> Header:
    """The first record that names a known column, unless it is only a title."""
    separators = "\t" + _SEPARATORS if source.path.lower().endswith(".tsv") else _SEPARATORS
    readings = [headers_among(_records(opening, one, strict=False), known, one) for one in separators]
    best = max(readings, key=lambda found: (max(len(one.named) for one in found), max(one.width for one in found)))
    return below_any_title(source, best)


def _may_end_labels(first: Header, rival: Header) -> bool:
    """A block of labels above a table, such as `Customer, Acme`, may name a column too."""
    return rival.follows_gap and rival.named >= first.named and rival.width > 1 and rival.names != first.names


def below_any_title(source: Source, candidates: list[Header]) -> Header:
    first, *later = candidates
    for rival in later:
        if first.width == 1 and rival.named >= first.named and (rival.width > 1 or rival.line == first.line + 1):
            first = rival
        elif len(rival.named) > len(first.named) or _may_end_labels(first, rival):
            message = f"both line {first.line} and line {rival.line} look like the header"
            raise error(Kind.SYNTAX, message, Span(source, first.line), "remove what is above it, or use JSON Lines")
    return first


def safe_cell(value: Json) -> str | float:
    """One that no spreadsheet takes for a formula."""
    if value is None:
        return ""
    if isinstance(value, int | float) and not isinstance(value, bool):
        return value
    text = as_text(value).replace("\0", "")
    is_formula = text.lstrip().startswith(tuple("=+-@\uff1d\uff0b\uff0d\uff20")) or text.startswith(("\t", "\r"))
    return f"'{text}" if is_formula and not _PLAIN_NUMBER.fullmatch(text) else text
