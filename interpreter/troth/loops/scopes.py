"""Which variable a name stands for, and whether a loop keeps to its own."""

from functools import lru_cache

from tree_sitter import Node

from ..sandbox.syntax import syntax_fault
from . import syntax as js
from .facts import STATE

SCOPES = (*js.FUNCTIONS, "statement_block", "for_statement", "for_in_statement", "catch_clause", "program")
# The globals that a loop may call, or read a member of, and still share a realm.
_NAMES = (
    "rlm render refuse warn digest console Array Boolean Date Error JSON Map Math Number Object Promise RangeError "
    "RegExp Set String TypeError AggregateError WeakMap WeakSet isFinite isNaN parseFloat parseInt "
    "encodeURIComponent decodeURIComponent"
)
_HARMLESS = frozenset(_NAMES.split())
_FREELY_READ = (*STATE, "NaN", "Infinity")
_LEAD_TO_BUILT_INS = ("prototype", "constructor", "__proto__", "getPrototypeOf", "setPrototypeOf")


class Scopes:
    """A `var` counts as declared in its block alone."""

    def __init__(self, syntax: js.Syntax) -> None:
        self._declared: set[tuple[int, str]] = set()
        for node in syntax.all("variable_declarator", "function_declaration", "class_declaration"):
            self._declare(js.around(node, SCOPES), js.field(node, "name"))
        for node in syntax.all("for_in_statement", "catch_clause"):
            self._declare(node, js.field(node, "left") if js.field(node, "kind") else js.field(node, "parameter"))
        for function in syntax.all(*js.FUNCTIONS):
            for parameter in js.parameters(function):
                self._declare(function, parameter)

    def of(self, name: Node) -> int | None:
        """The scope that declares it, unless it is a global."""
        text, scope = js.text_of(name), js.around(name, SCOPES)
        while scope and (scope.id, text) not in self._declared:
            scope = js.around(scope, SCOPES)
        return scope.id if scope else None

    def _declare(self, scope: Node | None, pattern: Node | None) -> None:
        if scope is None or pattern is None:
            return
        if "identifier" in pattern.type:
            self._declared.add((scope.id, js.text_of(pattern)))
        elif bound := js.field(pattern, "left") or js.field(pattern, "value"):
            self._declare(scope, bound)
        else:
            for part in js.parts(pattern):
                self._declare(scope, part)


scopes = lru_cache(maxsize=64)(Scopes)


@lru_cache(maxsize=256)
def may_share_realm(loop: str) -> bool:
    """Whether it would not notice that the globals and built-ins are frozen, which is what keeps runs apart."""
    syntax = js.syntax(loop)
    if syntax.root.has_error or syntax.all("this", "with_statement") or syntax_fault(loop):
        return False
    named = syntax.all("property_identifier", "shorthand_property_identifier_pattern", "string_fragment")
    if any(js.text_of(node) in _LEAD_TO_BUILT_INS for node in named):
        return False
    names = syntax.all("identifier", "shorthand_property_identifier", "shorthand_property_identifier_pattern")
    return all(scopes(syntax).of(name) is not None or _is_harmless(name) for name in names)


def _is_harmless(name: Node) -> bool:
    """A global that is only called, tested against, or has a member called or read."""
    text, parent = js.text_of(name), name.parent
    if text in _FREELY_READ or text not in _HARMLESS or parent is None:
        return text in _FREELY_READ
    if parent.type == "arguments":  # As in `filter(Boolean)`.
        return js.text_of(js.field(parent.parent, "function")).endswith((".map", ".filter", ".some", ".every"))
    use = name
    while use.parent and js.field(use.parent, "object") == use:
        use = use.parent
    holder = use.parent
    if holder is None or use in (js.field(holder, "function"), js.field(holder, "constructor")):
        return True
    if holder.type == "binary_expression":
        return js.text_of(js.field(holder, "operator")) not in ("||", "&&", "??")
    # Such as `Math.PI`, or `Number.isInteger` as a callback.
    return use != name and holder.type in ("arguments", "variable_declarator")
