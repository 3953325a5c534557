"""Excel workbooks. A cell is read as the text that it would be in a table, and text is written as text."""

import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Set
from contextlib import contextmanager
from datetime import datetime, time
from itertools import chain, islice, repeat
from typing import BinaryIO, NamedTuple

import openpyxl
from openpyxl.cell import WriteOnlyCell
from openpyxl.cell.read_only import EmptyCell, ReadOnlyCell
from openpyxl.utils import get_column_letter, range_boundaries
from openpyxl.utils.escape import unescape

from ..ir.diagnostics import Diagnostic, Kind
from ..ir.errors import TrothError, error
from ..ir.limits import MB, WORKBOOK_BYTES
from ..ir.source import Source, Span
from ..ir.values import Json, as_text
from ..ir.wording import listed, suggest
from .tables import HEADER_WITHIN, Header, TableRow, below_any_title, folded, headers_among

_LONGEST_TEXT = 32_767
_CUT = " … [cut: too long for a cell]"
# XML cannot hold these, so a workbook writes them as `_x001B_`. Text that looks like that is escaped in turn.
_UNWRITABLE = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_MERGED = re.compile(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
_FORMULA = re.compile(rb"<(?:\w+:)?f[ >/]")

_Cell = ReadOnlyCell | EmptyCell


class _Record(NamedTuple):
    """`unusable` says, by column, why a cell has no value."""

    line: int
    cells: list[str]
    unusable: dict[int, str]


def workbook_rows(source: Source, file: BinaryIO, sheet: str | None, known: Set[str]) -> Iterator[TableRow]:
    """The header, and then each row, as `table_rows` gives them."""
    try:
        with warnings.catch_warnings(action="ignore"):  # About the parts of a workbook that are not its cells.
            yield from _table(source, _chosen(source, _sheets(source, file), sheet, known), known)
    except (TrothError, OSError):
        raise
    except Exception as fault:  # openpyxl lets through whatever a damaged part makes it raise.
        message = f"{source.path} is not a workbook that can be read: {fault}"
        raise error(Kind.SYNTAX, message, None, "save it as .xlsx, with no password, or as CSV UTF-8") from None


def _sheets(source: Source, file: BinaryIO) -> dict[str, tuple[bool, Iterator[_Record]]]:
    """Each with whether it is visible."""
    archive = zipfile.ZipFile(file)
    if sum(part.file_size for part in archive.infolist()) > WORKBOOK_BYTES:
        message = f"{source.path}, unpacked, is larger than the limit of {WORKBOOK_BYTES // MB} MB"
        raise error(Kind.TOO_LARGE, message, None, "save the sheet as CSV UTF-8")
    book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
    return {sheet.title: (sheet.sheet_state == "visible", _records(file, sheet)) for sheet in book.worksheets}


def _cells(sheet: Json) -> Iterator[tuple[_Cell, ...]]:
    sheet.reset_dimensions()  # Some programs state them wrongly.
    yield from sheet.iter_rows()


def _records(file: BinaryIO, sheet: Json) -> Iterator[_Record]:
    """Read row by row, openpyxl tells neither of merged cells nor of formulas, so its XML is searched for those."""
    with sheet._get_source() as part:
        has_formulas, merged = bool(_FORMULA.search(xml := part.read())), _MERGED.findall(xml)
    del xml
    written: Iterator[tuple[_Cell, ...]] = repeat(())
    if has_formulas:
        written = _cells(openpyxl.load_workbook(file, read_only=True, keep_links=False)[sheet.title])
    # By row, each cell that is merged with those below it, and their last row.
    tops = defaultdict[int, list[tuple[int, int]]](list)
    for column, first, _, last in (range_boundaries(one.decode()) for one in merged):
        tops[first or 0].append(((column or 1) - 1, last or 0))
    above: dict[int, tuple[str, int]] = {}
    for line, (row, formulas) in enumerate(zip(_cells(sheet), written, strict=False), 1):
        cells = list(map(_text, row))
        unusable = {at: f"holds the error {cell.value}" for at, cell in enumerate(row) if cell.data_type == "e"}
        for at, (cell, formula) in enumerate(zip(row, formulas, strict=False)):
            if formula.data_type == "f" and cell.value is None and cell.data_type == "n":
                unusable[at] = "holds a formula that was never worked out"
        for at, (text, last) in above.items() if any(cells) else ():
            if line <= last and text:
                cells += [""] * (at + 1 - len(cells))
                cells[at], unusable[at] = (
                    text,
                    "is merged with the one above, whose value may be for each row or for all",
                )
        above |= {at: ("".join(cells[at : at + 1]), last) for at, last in tops.get(line, ())}
        while cells and not cells[-1].strip():
            cells.pop()
        if cells or unusable:
            yield _Record(line, cells, unusable)


def _text(cell: _Cell) -> str:
    match value := cell.value:
        case None:
            return ""
        case str():
            return unescape(value).replace("\r\n", "\n")
        case bool():
            return as_text(value)
        case int() | float():
            digits = str(value) if isinstance(value, int) else f"{value:.15G}"  # As many as a spreadsheet keeps.
            form = cell.number_format or ""
            return digits.zfill(len(form)) if digits.isdigit() and not form.strip("0") else digits
        case datetime() if value.time() == time():
            return value.date().isoformat()
    return str(value)


def _chosen(
    source: Source, sheets: dict[str, tuple[bool, Iterator[_Record]]], name: str | None, known: Set[str]
) -> tuple[Header, Iterator[_Record]]:
    """The one sheet that has a header with a known column."""
    if name is not None and not any(folded(title) == folded(name) for title in sheets):
        raise error(Kind.USAGE, f"the workbook has no sheet `{name}`", None, suggest(name, sheets))
    found: dict[str, tuple[list[Header], Iterator[_Record]]] = {}
    for title, (is_visible, records) in sheets.items():
        is_wanted = is_visible if name is None else folded(title) == folded(name)
        if opening := list(islice(records, HEADER_WITHIN)) if is_wanted else None:
            found[title] = headers_among((one[:2] for one in opening), known), chain(opening, records)
    fitting = [title for title in found if any(one.named for one in found[title][0])] or list(found)[:1]
    if len(fitting) > 1:
        message = f"{source.path} has rows on {len(fitting)} sheets: {listed(fitting)}"
        raise error(Kind.USAGE, message, None, f"name one, as in '{source.path}#{fitting[0]}'")
    headers, records = found[fitting[0]] if fitting else (headers_among((), known), iter(()))
    return below_any_title(source, headers), records


def _table(source: Source, chosen: tuple[Header, Iterator[_Record]], known: Set[str]) -> Iterator[TableRow]:
    found, records = chosen
    header = next((one.cells for one in records if one.line == found.line), [])
    yield TableRow(Span(source, found.line), header)
    needed = {at for at, name in enumerate(header) if folded(name).partition(".")[0] in known}
    for line, cells, unusable in records:
        span, fault = Span(source, line), None
        if len(cells) > len(header):
            message = f"cell {get_column_letter(len(cells))}{line} is in a column with no name"
            fault = Diagnostic(Kind.SYNTAX, message, span, "name it in the header, or empty the cell")
        for at in sorted(needed & unusable.keys())[:1]:
            message = f"cell {get_column_letter(at + 1)}{line} {unusable[at]}"
            fault = Diagnostic(Kind.INPUT, message, span, "open the workbook, correct the cell, and save it again")
        if cells != header or len(header) == 1:
            yield TableRow(span, cells + [""] * (len(header) - len(cells)), fault)


@contextmanager
def workbook_writer(file: BinaryIO, on_cut: Callable[[], None]) -> Iterator[Callable[[Iterable[Json]], None]]:
    """Takes the header, and then each row."""
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("Results")
    sheet.freeze_panes = "A2"

    def cell_for(value: Json) -> object:
        if value is None or value == "":
            return None
        if isinstance(value, bool) or (isinstance(value, int | float) and abs(value) < 1e15):
            return value
        text = _UNWRITABLE.sub(lambda found: f"_x{ord(found[0]):04X}_", as_text(value))
        if len(units := text.encode("utf-16-le")) > 2 * _LONGEST_TEXT:
            text = units[: 2 * (_LONGEST_TEXT - len(_CUT))].decode("utf-16-le", errors="ignore") + _CUT
            on_cut()
        cell = WriteOnlyCell(sheet, text)
        cell.data_type, cell.number_format = "s", "@"  # So that it stays text when it is edited, too.
        return cell

    try:
        yield lambda values: sheet.append(list(map(cell_for, values)))
    finally:
        book.save(file)  # Which also removes its own temporary file.
