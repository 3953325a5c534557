"""An input that is a list, from JSON Lines or from a table.

An export has columns of its own. If the items declare an object `meta`, those go there.
"""

import io
import json
from collections import Counter
from functools import lru_cache

from ..documents.files import is_json_lines, json_items
from ..documents.tables import folded, table_rows
from ..ir.diagnostics import Kind
from ..ir.errors import TrothError, error
from ..ir.source import Located, Source, Span
from ..ir.values import Json, json_fault, parse_json
from ..ir.wording import closest
from .inputs import from_text, overlaid


def read_json_lines(source: Source, schema: Json) -> Located:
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
    fields = _fields(schema)
    return _by_row(source, [_gathered(item, fields) for item in items] if _has_meta(fields) else items, spans)


def read_table(source: Source, schema: Json) -> Located:
    """Each row is an object. `schema` is the list's: it gives the columns their names and types."""
    fields = _fields(schema)
    known = {folded(name): name for name in fields}
    header, *rows = table_rows(source, io.StringIO(source.text), known.keys())
    parts = (written.strip().partition(".") for written in header.cells)
    names = [known.get(folded(first), first) + dot + rest for first, dot, rest in parts]
    if _has_meta(fields):
        absent = frozenset(fields.keys() - names)
        names = [_column(name or f"#{at}", fields, absent, header.span) for at, name in enumerate(names, 1)]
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
        items.append(overlaid(Located({}), sorted(values, key=lambda value: "." in value[0])).value)
    return _by_row(source, items, [row.span for row in rows])


def _fields(schema: Json) -> dict[str, Json]:
    item = schema.get("items") if isinstance(schema.get("items"), dict) else {}
    return {name: part for name, part in item.get("properties", {}).items() if isinstance(part, dict)}


def _has_meta(fields: dict[str, Json]) -> bool:
    return "meta" in fields and _type_of(fields["meta"]) == "object"


@lru_cache(maxsize=1024)
def _meant(name: str, absent: frozenset[str]) -> str | None:
    """Only a close slip, since an export's own columns may be named anything."""
    slips = (one for one in sorted(absent) if sorted(one) == sorted(name) or one.startswith(f"{name}_"))
    return closest(name, absent, cutoff=0.85) or next(slips, None)


def _column(name: str, fields: dict[str, Json], absent: frozenset[str], header: Span) -> str:
    if name in fields or _type_of(fields.get(name.partition(".")[0], {})) == "object":
        return name
    own = "meta." + " ".join(name.replace(".", " ").split())
    if meant := _meant(folded(name), absent - {"meta"}):
        help = f"did you mean `{meant}`? If it is a column of your own, name it `{own}`"
        raise error(Kind.INPUT, f"the column `{name}` is not known", header, help)
    return own


def _gathered(item: Json, fields: dict[str, Json]) -> Json:
    """A key that looks like a slip stays, for the schema to name."""
    if not isinstance(item, dict) or item.keys() <= fields.keys():
        return item
    if not isinstance(meta := item.get("meta") or {}, dict):
        return item
    absent = frozenset(fields.keys() - item.keys() - {"meta"})
    own = {key: item[key] for key in item if key not in fields and key not in meta and not _meant(folded(key), absent)}
    return {key: item[key] for key in item if key not in own} | {"meta": meta | own}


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
