"""The part of a document's Definitions that some code needs."""

from collections.abc import Collection, Iterable
from functools import cached_property, lru_cache

from msgspec import Struct
from tree_sitter import Node

from ..ir.source import Code, Span
from ..sandbox.loop import LoopSource
from ..sandbox.syntax import built_in_names
from . import syntax as js
from .scopes import may_share_realm, scopes
from .syntax import Piece

_BETWEEN = "\n;\n"
_NAMES = ("identifier", "shorthand_property_identifier")
_CHANGING = ("push", "unshift", "pop", "shift", "splice", "sort", "reverse", "set", "add", "delete")
# No definition takes these from a loop.
_TROTHS_OWN = ("rlm", "render", "digest", "warn", "refuse", "console")


class Statement(Struct, frozen=True, eq=False, dict=True):
    """`reads` has the first mention of each name that it takes from outside itself."""

    node: Node
    declares: frozenset[str]
    reads: dict[str, Piece]

    @property
    def piece(self) -> Piece:
        return js.piece(self.node)

    @property
    def is_function(self) -> bool:
        values = [js.field(part, "value") for part in js.parts(self.node)]
        is_one_function = len(values) == 1 and values[0] is not None and values[0].type in js.FUNCTIONS
        return self.node.type == "function_declaration" or (is_one_function and not self.is_variable)

    @property
    def is_variable(self) -> bool:
        return self.node.children[0].type in ("let", "var")

    @cached_property
    def concerns(self) -> Collection[str]:
        """The names that it declares, or whose values it may change as it runs."""
        calls = (js.member(js.field(node, "function")) for node in js.descendants(self.node))
        changed = () if self.is_function else (js.text_of(one[0]) for one in calls if one and one[1] in _CHANGING)
        return self.declares.union(changed) if self.declares else self.reads

    @property
    def waits(self) -> bool:
        return any(child.type == "async" for node in js.descendants(self.node) for child in node.children)


class Definitions:
    """Those of a document, its sidecars and its programs share one scope."""

    def __init__(self, texts: tuple[str, ...]) -> None:
        self.syntax = syntax = js.syntax(_BETWEEN.join(texts))
        self._statements = [
            Statement(node, frozenset(_declared_by(node)), _outer_names(syntax, node, syntax.root.id))
            for node in js.parts(syntax.root)
        ]
        self.by_name = {name: one for one in self._statements for name in one.declares}

    def mentioned_in(self, code: str) -> set[str]:
        """Whether or not the code has a variable of that name."""
        return self.by_name.keys() & js.names_in(js.syntax(code).root) if self.by_name else set()

    def named_in(self, loop: str) -> list[str]:
        """The loop's own names win, and so do the sandbox's."""
        if not self.by_name:
            return []
        syntax = js.syntax(loop)
        names = self.by_name.keys() & _outer_names(syntax, syntax.root, None).keys()
        return sorted(name for name in names if not is_built_in(name))

    def needed(self, names: Iterable[str], without: Collection[str] = ()) -> list[Statement]:
        """What declares these names or may change their values, and all that that needs in turn."""
        wanted, found = set(names), list[Statement]()
        while True:
            wanted = wanted.intersection(self.by_name).difference(without)
            more = [one for one in self._statements if not wanted.isdisjoint(one.concerns)]
            if len(more) == len(found):
                return found
            found = more
            wanted.update(name for one in found for name in one.reads)

    def text_for(self, names: Iterable[str], without: Collection[str] = ()) -> str:
        return _BETWEEN.join(js.text_of(one.node) for one in self.needed(names, without))


definitions_in = lru_cache(maxsize=256)(Definitions)


def is_built_in(name: str) -> bool:
    return name in _TROTHS_OWN or name in built_in_names().globals


def texts_of(codes: Iterable[Code]) -> tuple[str, ...]:
    return tuple(code.text for code in codes)


def place_among(codes: tuple[Code, ...], piece: Piece) -> Span:
    """For a piece of their joined text."""
    row = piece.row
    for code in codes:
        if row < (rows := (code.text + _BETWEEN).count("\n")):
            break
        row -= rows
    return code.at(row, piece.byte, len(piece.text.partition("\n")[0]))


@lru_cache(maxsize=256)
def loop_source(loop: str, texts: tuple[str, ...], excepts: frozenset[str]) -> LoopSource:
    """A function that an `except` names is defined afresh for each call, so that it can keep nothing."""
    definitions = definitions_in(texts)
    if not (names := definitions.named_in(loop)):
        return LoopSource(may_share_realm(loop))
    kept = (
        f'const {name} = __release("{name}", () => {{ {definitions.text_for([name])}\n; return {name}; }});'
        for name in sorted(excepts & definitions.by_name.keys())
    )
    shares = may_share_realm(f"{definitions.text_for(names)}{_BETWEEN}{{\n{loop}\n}}")
    return LoopSource(shares, ", ".join(names), "\n".join([*kept, definitions.text_for(names, excepts)]))


def _declared_by(statement: Node) -> Iterable[str]:
    if statement.type in ("lexical_declaration", "variable_declaration"):
        return (name for part in js.parts(statement) for name in js.names_in(js.field(part, "name")))
    return [js.text_of(js.field(statement, "name"))] if statement.type.endswith("_declaration") else []


def _outer_names(syntax: js.Syntax, within: Node, top: int | None) -> dict[str, Piece]:
    names = (node for node in js.descendants(within) if node.type in _NAMES and scopes(syntax).of(node) in (None, top))
    return {js.text_of(node): js.piece(node) for node in reversed(list(names))}
