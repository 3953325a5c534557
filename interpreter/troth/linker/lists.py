"""An input that is a list, from JSON Lines or from a table."""

import io
from collections import Counter

from ..documents.tables import folded, table_rows
from ..documents.yaml_reader import read_data
from ..ir.codes import Kind
from ..ir.errors import TrothError, error
from ..ir.located import Located
from ..ir.source import Source, Span
from ..ir.values import Json, parse_json
from .inputs import from_text, overlaid


def read_json_lines(source: Source) -> Located:
    if source.text.lstrip().startswith("[") and _is_json(source.text):
        return read_data(source)
    items, spans = [], []
    for number, line in enumerate(source.text.split("\n"), 1):
        if line.strip():
            spans.append(Span(source, number))
            try:
                items.append(parse_json(line))
            except ValueError as fault:
                message = f"this line is not JSON: {getattr(fault, 'msg', fault)}"
                raise error(Kind.SYNTAX, message, spans[-1], "write one whole value on each line") from None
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
    for name in (name for name, count in Counter(names).items() if name and count > 1):
        raise error(Kind.SYNTAX, f"two columns are both `{name}`", header.span, "rename or remove one")
    items = []
    for span, cells, fault in rows:
        if fault:
            raise TrothError(fault)
        filled = [(name, cell) for name, cell in zip(names, cells, strict=True) if cell.strip()]
        if not all(name for name, _ in filled):
            raise error(Kind.SYNTAX, "this row has a value in a column with no name", span, "name it in the header")
        values = [(name, Located(_typed(cell, fields.get(name, {})))) for name, cell in filled]
        items.append(overlaid(Located({}), values).value)
    return _by_row(source, items, [row.span for row in rows])


def _is_json(text: str) -> bool:
    try:
        parse_json(text)
    except ValueError:
        return False
    return True


def _by_row(source: Source, items: list[Json], spans: list[Span]) -> Located:
    return Located(items, lambda path: spans[int(path[0])] if path and spans else Span(source))


def _typed(cell: str, schema: Json) -> Json:
    """Spreadsheets change the case of a choice."""
    for choice in schema.get("enum", ()):
        if str(choice).casefold() == cell.strip().casefold():
            return choice
    return from_text(cell, _type_of(schema))


def _type_of(schema: Json) -> str:
    types = schema.get("type", "string") if isinstance(schema, dict) else "string"
    if types == "array":
        return _type_of(schema.get("items", {})).partition(" |")[0] + "[]"
    return " | ".join(name for name in ([types] if isinstance(types, str) else types) if name != "null") or "string"
