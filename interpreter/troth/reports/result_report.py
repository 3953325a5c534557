"""A composite's Report, as one page or as one table."""

import csv
import io
from collections.abc import Iterator, Sequence

from ..documents.tables import safe_cell
from ..engine.results import Section
from ..ir.values import Json, as_text
from ..journal.history import History
from .html import render_page


def report_page(sections: Sequence[Section], history: History) -> str:
    scripted = any(seat.kind == "stand-in" for seat in history.seats.values())
    return render_page(
        "report.html", sections=sections, started=history.started, scripted=scripted, groups=_groups, words=_words
    )


def report_table(sections: Sequence[Section]) -> str:
    """The byte order mark is how a spreadsheet knows that it is UTF-8."""
    rows = [
        {"section": section["title"]} | dict(_flat(row))
        for section in sections
        for _, group in _groups(section)
        for row in group
    ]
    columns = list(dict.fromkeys(["section", *(name for row in rows for name in row)]))
    table = csv.writer(text := io.StringIO(), quoting=csv.QUOTE_NONNUMERIC)
    table.writerows(map(safe_cell, cells) for cells in (columns, *(map(row.get, columns) for row in rows)))
    return "\ufeff" + text.getvalue()


def _groups(section: Section) -> list[tuple[str, list[dict[str, Json]]]]:
    groups: dict[str, list[dict[str, Json]]] = {}
    for row in section["rows"]:
        groups.setdefault(_words(row.get(section.get("group_by", ""), "")), []).append(row)
    return list(groups.items())


def _flat(row: dict[str, Json], prefix: str = "") -> Iterator[tuple[str, Json]]:
    for name, value in row.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{name}.")
        else:
            yield prefix + name, _words(value) if isinstance(value, list) else value


def _words(value: Json) -> str:
    """A list has an item on each line."""
    return "\n".join(map(as_text, value)) if isinstance(value, list) else as_text(value)
