"""An input that is a list, from JSON Lines or from a table."""

import io
import json
from collections import Counter

from ..documents.files import is_json_lines, json_items
from ..documents.tables import folded, table_rows
from ..ir.diagnostics import Kind
from ..ir.errors import TrothError, error
from ..ir.source import Located, Source, Span
from ..ir.values import Json, json_fault, parse_json
from .inputs import from_text, overlaid


def read_json_lines(source: Source) -> Located:
    lines = [(number, line) for number, line in enumerate(source.text.split("\n"), 1) if line.strip()]
    items, spans = [], []
    for number, text in lines if is_json_lines([line for _, line in lines[:2]]) else json_items(source):
        spans.append(Span(source, number))
        try:
            items.append(parse_json(text))
        except ValueError as fault:
            is_json = not isinstance(fault, json.JSONDecodeError)
            message = f"this {'item cannot be used' if is_json else 'line is not JSON'}: {json_fault(fault)}"
            help = "correct the value" if is_json else "write one whole value on each line"
            raise error(Kind.SYNTAX, message, spans[-1], help) from None
    return _by_row(source, items, spans)


def read_table(source: Source, schema: Json) -> Located:
    """Each row is an object. `schema` is the list's: it gives the columns their names and types."""
    item = schema.get("items") if isinstance(schema.get("items"), dict) else {}
    fields: dict[str, Json] = {
        name: part for name, part in item.get("properties", {}).items() if isinstance(part, dict)
    }
    known = {folded(name): name for name in fields}
    header, *rows = table_rows(source, io.StringIO(source.text), known.keys())
    parts = (written.strip().partition(".") for written in header.cells)
    names = [known.get(folded(first), first) + dot + rest for first, dot, rest in parts]
    for name, count in Counter(names).items():
        if name and count > 1:
            raise error(Kind.SYNTAX, f"two columns are both `{name}`", header.span, "rename or remove one")
    items = []
    for span, cells, fault, _ in rows:
        if fault:
            raise TrothError(fault)
        filled = [(name, cell) for name, cell in zip(names, cells, strict=True) if cell.strip()]
        if not all(name for name, _ in filled):
            raise error(Kind.SYNTAX, "this row has a value in a column with no name", span, "name it in the header")
        values = [(name, Located(_typed(cell, fields.get(name, {}), header.separator))) for name, cell in filled]
        items.append(overlaid(Located({}), values).value)
    return _by_row(source, items, [row.span for row in rows])


def _by_row(source: Source, items: list[Json], spans: list[Span]) -> Located:
    return Located(items, lambda path: spans[int(path[0])] if path and spans else Span(source))


def _typed(cell: str, schema: Json, separator: str) -> Json:
    """Spreadsheets change the case of a choice."""
    for choice in schema.get("enum", ()):
        if str(choice).casefold() == cell.strip().casefold():
            return choice
    return from_text(cell, _type_of(schema), in_table=True, decimal_comma=separator == ";")


def _type_of(schema: Json) -> str:
    types = schema.get("type", "string") if isinstance(schema, dict) else "string"
    if types == "array":
        return _type_of(schema.get("items", {})).partition(" |")[0] + "[]"
    return " | ".join(name for name in ([types] if isinstance(types, str) else types) if name != "null") or "string"
