"""A batch's results: JSON Lines, or a table or a workbook whose cells cannot become formulas."""

import csv
import hashlib
import io
import json
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from typing import BinaryIO

from ..documents.files import replacing
from ..documents.tables import safe_cell
from ..ir.diagnostics import Kind
from ..ir.errors import error
from ..ir.limits import WORKBOOK_ROWS
from ..ir.values import Json, as_text
from ..ir.wording import counted
from .ledger import Ledger
from .records import RowLine, errors_of

_USAGE = ("calls", "input_tokens", "output_tokens", "cost")
_OWN_COLUMNS = ("row", "status", "result", *_USAGE, "diagnostics", "clauses")
_SEPARATORS = {".csv": ",", ".tsv": "\t"}


def require_fit(path: str, rows: int) -> None:
    ending = os.path.splitext(path)[1].lower()
    if os.path.exists(path) and (not os.path.isfile(path) or os.path.abspath(path).startswith("/dev/")):
        raise error(Kind.USAGE, f"{path} is not a plain file", None, "give --out a file; its state is kept beside it")
    if ending in (".xls", ".xlsm", ".xlsb", ".ods"):
        raise error(Kind.USAGE, f"troth does not write {ending} files", None, "end --out in .xlsx, .csv or .jsonl")
    if ending == ".xlsx" and rows > WORKBOOK_ROWS:
        raise error(
            Kind.TOO_LARGE, f"a sheet holds {WORKBOOK_ROWS:,} rows at most", None, "end --out in .csv or .jsonl"
        )


@contextmanager
def open_output(
    path: str, carried: Sequence[str], ledger: Ledger, note: Callable[[str], None]
) -> Iterator[Callable[[RowLine], object]]:
    """Lines go to `PATH.partial`, which takes the output's place at the end. An output that was edited is kept."""
    target, facts = os.path.realpath(path), ledger.facts
    ending, draft = os.path.splitext(path)[1].lower(), f"{target}.partial"
    with replacing(path, draft=draft) as file:
        if ending in (*_SEPARATORS, ".xlsx"):
            with _table(file, ending, note) as write:
                write([*_OWN_COLUMNS, *(f"columns.{name}" if name in _OWN_COLUMNS else name for name in carried)])
                yield lambda line: write(_cells(line, carried))
        else:
            with _text(file, "utf-8") as text:
                yield lambda line: text.write(json.dumps(_public(line)) + "\n")
        file.flush()
        new, old = digest_of(draft), digest_of(target) if os.path.exists(target) and os.path.getsize(target) else None
        if old and old not in (*facts.outputs, new):
            stem, own_ending = os.path.splitext(path)
            names = (f"{stem}.kept{f'-{number}' * (number > 1)}{own_ending}" for number in count(1))
            shutil.copy2(target, kept := next(name for name in names if not os.path.lexists(name)))
            note(f"{path} {'was' if facts.outputs else 'may have been'} edited, so it is kept as {kept}.")
        facts.outputs = [*filter(None, [old]), new]  # Either may be there after a kill.
        ledger.note_written()
        ledger.commit()
    facts.outputs = [new]


def digest_of(path: str) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def _text(file: BinaryIO, encoding: str) -> Iterator[io.TextIOWrapper]:
    text = io.TextIOWrapper(file, encoding, "backslashreplace", newline="", line_buffering=True)
    try:
        yield text
    finally:
        text.detach()


@contextmanager
def _table(file: BinaryIO, ending: str, note: Callable[[str], None]) -> Iterator[Callable[[Iterable[Json]], object]]:
    if ending == ".xlsx":
        from ..documents.workbooks import workbook_writer

        cut: list[None] = []
        with workbook_writer(file, lambda: cut.append(None)) as write:
            yield write
        if cut:
            note(f"The workbook cuts {counted(len(cut), 'text')} too long for a cell; `troth view` has each.")
        return
    # The byte order mark is how a spreadsheet knows that a table is UTF-8.
    with _text(file, "utf-8-sig") as text:
        # Quoted, a cell stays whole in a spreadsheet that expects another separator.
        table = csv.writer(text, delimiter=_SEPARATORS[ending], quoting=csv.QUOTE_NONNUMERIC)
        yield lambda cells: table.writerow(map(safe_cell, cells))


def _public(line: RowLine) -> dict[str, object]:
    keys = ["row", "status", "result", "usage", "diagnostics", "clauses", "columns"]
    if "waiting" in line:
        keys.append("waiting")
    return {key: line.get(key) for key in keys}


def _cells(line: RowLine, carried: Sequence[str]) -> list[Json]:
    errors = "; ".join([*errors_of(line), *map(as_text, line.get("waiting", ()))])
    own = [line["row"], line["status"], line["result"], *map(line["usage"].get, _USAGE), errors, line.get("clauses")]
    return [*own, *map(line["columns"].get, carried)]
