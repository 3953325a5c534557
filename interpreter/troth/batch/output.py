"""A batch's results as JSON Lines, or as a table whose cells cannot become formulas."""

import csv
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from ..documents.files import unwritable
from ..documents.tables import safe_cell
from ..ir.values import Json, as_text
from .ledger import RowLine, errors_of

_OWN_COLUMNS = ("row", "status", "result", "calls", "input_tokens", "output_tokens", "cost", "diagnostics")


@contextmanager
def open_output(path: str, carried: Sequence[str]) -> Iterator[Callable[[RowLine], None]]:
    """Each line is written as it comes."""
    separator = {".csv": ",", ".tsv": "\t"}.get(path[-4:].lower())
    try:
        # The byte order mark is how a spreadsheet knows that a table is UTF-8.
        encoding = "utf-8-sig" if separator else "utf-8"
        with open(path, "w", buffering=1, encoding=encoding, errors="backslashreplace", newline="") as file:
            if separator is None:
                yield lambda line: print(json.dumps(_public(line)), file=file)
                return
            # Quoted, a cell stays whole in a spreadsheet that expects another separator.
            table = csv.writer(file, delimiter=separator, quoting=csv.QUOTE_NONNUMERIC)
            others = (f"columns.{name}" if name in _OWN_COLUMNS else name for name in carried)
            table.writerow(map(safe_cell, [*_OWN_COLUMNS, *others]))
            yield lambda line: table.writerow(map(safe_cell, _cells(line, carried)))
    except OSError as fault:
        raise unwritable(path, fault) from None


def _public(line: RowLine) -> dict[str, object]:
    keys = ["row", "status", "result", "usage", "diagnostics", "columns"]
    if "waiting" in line:
        keys.append("waiting")
    return {key: line.get(key) for key in keys}


def _cells(line: RowLine, carried: Sequence[str]) -> list[Json]:
    usage, errors = line["usage"], "; ".join([*errors_of(line), *map(as_text, line.get("waiting", ()))])
    used = usage["calls"], usage["input_tokens"], usage["output_tokens"], usage["cost"]
    return [line["row"], line["status"], line["result"], *used, errors, *map(line["columns"].get, carried)]
