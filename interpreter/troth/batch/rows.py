"""Rows from JSON, CSV, TSV or a workbook, as people and spreadsheets save them."""

import json
import os
import pickle
import re
import shutil
import tempfile
import weakref
from collections import Counter
from collections.abc import Iterator, Sequence, Set
from contextlib import suppress
from io import BytesIO
from itertools import islice
from typing import TextIO

from msgspec import Struct

from ..documents.files import is_json_lines, json_items, read_source, require_text, unreadable
from ..documents.tables import TableRow, folded, table_rows
from ..ir.diagnostics import Diagnostic, Kind
from ..ir.errors import TrothError, error
from ..ir.limits import DATA_BYTES, MB, WORKBOOK_BYTES
from ..ir.source import Located, Source, Span, written_at
from ..ir.values import Json, as_text, audit, json_fault, parse_unaudited, require_shallow
from ..ir.wording import closest, excerpt, listed, suggest
from ..linker.files import file_values
from ..linker.inputs import COMMA_FRACTION, ROUNDED, from_text, overlaid, type_of
from ..linker.plan import CompositeTarget

_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
_JSON = re.compile(r"\s*(\[\s*)?\{")


class Row(Struct, frozen=True):
    """`number` counts rows from 1. `own` is its part of `input`, and `extra` the columns that are no input."""

    number: int
    input: Located
    own: dict[str, Json]
    extra: dict[str, Json]
    fault: Diagnostic | None = None
    span: Span | None = None

    @property
    def cells(self) -> dict[str, str]:
        """All that it says, whichever of its columns are inputs."""
        return {folded(name): as_text(cell) for name, cell in (self.extra | self.own).items() if cell not in (None, "")}

    @property
    def for_checks(self) -> dict[str, Json]:
        """`extra`, with a whole number as text where JavaScript would round it."""
        exact: dict[str, Json] = json.loads(
            json.dumps(self.extra), parse_int=lambda digits: digits if abs(int(digits)) > 2**53 else int(digits)
        )
        return exact


def split_sheet(path: str) -> tuple[str, str | None]:
    """As in `rows.xlsx#March`."""
    found = re.fullmatch(r"(?i)(.*\.xls[xm])#(.+)", path)
    return (found[1], found[2]) if found else (path, None)


class _Snapshot:
    """A private copy of the file, so that saving it meanwhile changes nothing. A workbook's holds its rows."""

    def __init__(self, path: str, known: Set[str]) -> None:
        self.file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self.file.close)
        name, sheet = split_sheet(path)
        if os.path.exists(name) and not (os.path.isfile(name) or os.path.isdir(name)):
            raise error(Kind.USAGE, f"{name} is a pipe or a device", None, "save the rows to a file")
        try:
            with open(name, "rb") as given:
                self.is_workbook = name.lower().endswith(_WORKBOOKS)
                if self.is_workbook:
                    from ..documents.workbooks import workbook_rows

                    for row in workbook_rows(Source(name, ""), BytesIO(given.read(WORKBOOK_BYTES)), sheet, known):
                        pickle.dump(row, self.file)
                else:
                    shutil.copyfileobj(given, self.file)
            self.file.flush()
        except (OSError, ValueError) as fault:
            raise unreadable(name, fault) from None

    def table(self) -> Iterator[TableRow]:
        self.file.seek(0)
        with suppress(EOFError):
            while True:
                yield pickle.load(self.file)


class Rows:
    """`shared` gives the values that a row does not. `wanted` names other columns that the file must have.

    The column `key` names each row. Rows that are `like` others are the same ones, read for another target.
    """

    def __init__(
        self,
        path: str,
        target: CompositeTarget,
        shared: Located,
        wanted: Sequence[str] = (),
        *,
        key: str | None = None,
        like: "Rows | None" = None,
    ) -> None:
        self.path = path
        self.key = key
        self.carried: dict[str, None] = {}
        self.target = target
        self.shared = shared
        self._inputs = {folded(name): name for name in target.input_names}
        self._wanted = {folded(name): name for name in wanted}
        self._source = Source(path, "")
        self.columns: set[str] = set()
        self._decimal_comma = False
        self._known = self._inputs.keys() | self._wanted.keys()
        self._snapshot: _Snapshot = like._snapshot if like else _Snapshot(path, self._known)

    def survey(self) -> int:
        """Read it through once, so that a file that cannot be used is refused before any row is bought."""
        rows = faults = 0
        first_fault = None
        for row in self:
            rows += 1
            if row.fault:
                faults += 1
                first_fault = first_fault or row.fault
        if first_fault and faults == rows:
            raise TrothError(first_fault)
        if not rows:
            raise error(
                Kind.USAGE, f"{self.path} has no rows", None, "give one JSON object a line, or a header and rows"
            )
        given = self.columns | self.shared.value.keys() | self.target.values.keys()
        needed = [name for name, field in self.target.config.items() if field.required and name not in given]
        needed += (name for name in self._wanted.values() if name not in self.columns)
        if needed:
            name = needed[0]
            near = closest(name, self.carried)
            help = (
                f"rename `{near}` to `{name}`"
                if near
                else f"add the column, or give every row the same with --set {name}=..."
            )
            raise error(
                Kind.INPUT, f"{self.path} has no column `{name}`", None, help, f"it has {listed(sorted(self.columns))}"
            )
        if self.key is not None:
            self._require_keys(self.key)
        return rows

    def _require_keys(self, column: str) -> None:
        if folded(column) not in map(folded, self.columns):
            raise error(
                Kind.INPUT, f"{self.path} has no column `{column}` for --key", None, suggest(column, self.columns)
            )
        first: dict[str, int] = {}
        for row in (row for row in self if not row.fault):
            if not (key := row.cells.get(folded(column), "").strip()):
                fault, help = "is empty", "give every row a key"
            elif ROUNDED.fullmatch(key):
                fault, help = f"is {key}", "a spreadsheet has rounded it: format the column as text, and type it again"
            elif first.setdefault(key, row.number) != row.number:
                fault, help = f"is `{excerpt(key, 60)}`, as is that of row {first[key]}", "give each row its own key"
            else:
                continue
            raise error(Kind.INPUT, f"the `{column}` of row {row.number} {fault}", row.span, help)

    def __iter__(self) -> Iterator[Row]:
        """One reader at a time."""
        if self._snapshot.is_workbook:
            yield from self._table_rows(self._snapshot.table())
            return
        copy = self._snapshot.file.fileno()
        with open(copy, encoding="utf-8-sig", errors="surrogateescape", newline="", closefd=False) as file:
            file.seek(0)
            if self.path.lower().endswith((".jsonl", ".ndjson", ".json")) or _JSON.match(file.read(200)):
                yield from self._json_rows(file)
            else:
                yield from self._table_rows(table_rows(self._source, self._lines(file), self._known))

    def _lines(self, file: TextIO) -> Iterator[str]:
        """From the start."""
        file.seek(0)
        for number, line in enumerate(iter(lambda: file.readline(DATA_BYTES + 1), ""), 1):
            if len(line) > DATA_BYTES:
                raise error(
                    Kind.TOO_LARGE, f"{self.path} has a line longer than {DATA_BYTES // MB} MB", None, "split that row"
                )
            require_text(self.path, line, number)
            yield line

    def _json_rows(self, file: TextIO) -> Iterator[Row]:
        if is_json_lines([*islice(filter(str.strip, self._lines(file)), 2)]):
            items: Iterator[tuple[int, str]] = (one for one in enumerate(self._lines(file), 1) if one[1].strip())
        else:
            items = json_items(read_source(self.path, DATA_BYTES))
        for number, (line, text) in enumerate(items, 1):
            span = Span(self._source, line)
            try:
                if not isinstance(cells := parse_unaudited(text.rstrip()), dict):
                    raise ValueError(f"it is {excerpt(text.strip(), 40)}")
                names = self._names(list(cells), span)
                usable = {
                    name: self._usable(name, cell, span) for name, cell in zip(names, cells.values(), strict=True)
                }
            except ValueError as fault:
                message = f"row {number} is not a JSON object: {json_fault(fault)}"
                yield self._faulty(
                    number, Diagnostic(Kind.SYNTAX, message, span, "write one whole object on each line")
                )
            except TrothError as fault:
                yield self._faulty(number, fault.cause)
            else:
                yield self._row(number, span, usable, is_table=False)

    def _usable(self, name: str, cell: Json, span: Span) -> Json:
        """A column that is only carried along may hold what no loop could be given. There, NaN is an empty cell."""
        try:
            return audit(cell)
        except ValueError as fault:
            if name.partition(".")[0] in self._inputs.values():
                raise error(
                    Kind.INPUT, f"the input `{name}` cannot be used: {fault}", span, "correct the value"
                ) from None
        require_shallow(text := json.dumps(cell))
        return json.loads(text, parse_constant=lambda _: None)

    def _table_rows(self, table: Iterator[TableRow]) -> Iterator[Row]:
        header = next(table)
        names = self._names(header.cells, header.span)
        self._decimal_comma |= header.separator == ";"
        for number, (span, cells, fault, _) in enumerate(table, 1):
            if fault:
                yield self._faulty(number, fault)
            else:
                yield self._row(number, span, dict(zip(names, cells, strict=True)), is_table=True)

    def _typed(self, name: str, cell: str) -> Json:
        """One number with a comma, which the survey will have met, puts every point in the file in doubt."""
        type_ = type_of(self.target, name)
        if type_ == "number" and not self._snapshot.is_workbook:  # There a number is a number.
            self._decimal_comma |= bool(COMMA_FRACTION.fullmatch(cell.strip()))
        return from_text(cell, type_, in_table=True, decimal_comma=self._decimal_comma)

    def _names(self, header: list[str], span: Span) -> list[str]:
        """Each column under the name of the input that it is, if it is one."""
        names = []
        for position, written in enumerate(header, 1):
            first, dot, rest = written.strip().partition(".")
            if first in self._inputs.values():
                names.append(first + dot + rest)
            elif folded(first) in self._inputs:
                names.append(self._inputs[folded(first)] + dot + rest)
            else:
                names.append(self._wanted.get(folded(written), written.strip() or f"#{position}"))
        if twice := [name for name, count in Counter(names).items() if count > 1]:
            raise error(Kind.SYNTAX, f"two columns are both `{twice[0]}`", span, "rename or remove one")
        return names

    def _row(self, number: int, span: Span, cells: dict[str, Json], *, is_table: bool) -> Row:
        settings, extra = list[tuple[str, Located]](), {}
        for name, cell in cells.items():
            if name.partition(".")[0] in self._inputs.values():
                self.columns.add(name.partition(".")[0])
                if cell is not None and (not is_table or cell.strip()):  # An empty cell leaves the default.
                    settings.append((name, written_at(self._typed(name, cell) if is_table else cell, span)))
            elif cell or not name.startswith("#"):  # Spreadsheets save empty, unnamed columns.
                extra[name] = cell
                self.carried[name] = None
                self.columns.add(name)
        if self._wanted:  # Even one that is an input too.
            extra |= {name: cells[name] for name in self._wanted.values() if name in cells}
        try:
            for at, (name, cell) in enumerate(settings) if self.target.takes_files else ():
                settings[at] = name, file_values(type_of(self.target, name), cell, self.path, confined=True)
            return Row(
                number, overlaid(self.shared, settings), {name: cell.value for name, cell in settings}, extra, span=span
            )
        except TrothError as fault:
            return self._faulty(number, fault.cause)

    @staticmethod
    def _faulty(number: int, fault: Diagnostic) -> Row:
        return Row(number, Located({}), {}, {}, fault)
