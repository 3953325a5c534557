"""A journal's documents, as they were parsed when it was written. No later grammar reads them again."""

from collections.abc import Mapping
from functools import cache
from types import UnionType
from typing import Union, get_args, get_origin, get_type_hints

from msgspec import NODEFAULT, Raw, Struct
from msgspec.structs import asdict

from ..ir.clauses import Rule
from ..ir.diagnostics import Kind
from ..ir.encoding import decoded
from ..ir.errors import error
from ..ir.nodes import Composite, Document, Program, Service, Sidecar
from ..ir.source import Located, Source, Span, written_at
from ..ir.values import Json
from ..rules import KINDS
from .history import History

_FILES: dict[str, type] = {"composite": Composite, "service": Service, "program": Program, "sidecar": Sidecar}
# Where a field may hold one of several classes, `kind` tells which.
_BY_KIND: dict[object, Mapping[str, type]] = {Document: _FILES, Rule: KINDS}
_KIND_OF = {cls: name for classes in _BY_KIND.values() for name, cls in classes.items()}
_hints = cache(get_type_hints)


def stored(node: object) -> Json:
    """A node is an object of its fields, less those that have their defaults. Its places are all in one file."""
    if isinstance(node, Span):
        return [node.line, node.column, node.length]
    if isinstance(node, Located):
        return [node.value, stored(node.span)]
    if isinstance(node, Struct):
        defaults = dict(zip(reversed(node.__struct_fields__), reversed(node.__struct_defaults__), strict=False))
        parts = {name: part for name, part in asdict(node).items() if _is_set(defaults.get(name, NODEFAULT), part)}
        kind = {"kind": _KIND_OF[type(node)]} if type(node) in _KIND_OF else {}
        return kind | {name: stored(part) for name, part in parts.items()}
    if isinstance(node, Mapping):
        return {name: stored(part) for name, part in node.items()}
    if isinstance(node, tuple | frozenset):
        return list(map(stored, node if isinstance(node, tuple) else sorted(node)))
    return node


def _is_set(default: object, value: object) -> bool:
    return type(value) is not type(default) or value != default


def recorded_documents(history: History) -> dict[str, Document | Sidecar]:
    try:
        found = {
            path: _restored(Document, decoded(bytes(one)) if isinstance(one, Raw) else one, history.sources[path])
            for path, one in history.parsed.items()
            if one
        }
    except (LookupError, TypeError, ValueError, AttributeError):
        raise error(Kind.JOURNAL, "a document in the journal is damaged", None, "restore it from a copy") from None
    if older := [source for path, source in history.sources.items() if path not in found]:
        from .format_2 import read_all

        found |= read_all(older, history.started.lookup["contracts"])
    return found


def _restored(hint: object, value: Json, source: Source) -> Json:
    origin, arguments = get_origin(hint), get_args(hint)
    if value is None:
        return None
    if origin in (Union, UnionType):
        return _restored(arguments[0], value, source)
    if origin in (tuple, frozenset):
        return origin(_restored(arguments[0], item, source) for item in value)
    if origin is Mapping:
        return {name: _restored(arguments[1], part, source) for name, part in value.items()}
    if hint is Span:
        return Span(source, *value)
    if hint is Located:
        return written_at(value[0], Span(source, *value[1]))
    if isinstance(hint, type) and issubclass(hint, Struct):
        cls = _BY_KIND[hint][value["kind"]] if hint in _BY_KIND else hint
        return cls(
            **{name: _restored(_hints(cls)[name], part, source) for name, part in value.items() if name != "kind"}
        )
    return value
