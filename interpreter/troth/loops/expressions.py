"""Check expressions: the names that they read, and the parts that they are made of."""

import re
from collections.abc import Iterator

from msgspec import Struct
from tree_sitter import Node

from . import syntax as js
from .syntax import Piece

_SELF_EVIDENT = ("string", "number", "true", "false", "null", "undefined", "regex", *js.FUNCTIONS)
_LEAD_ANYWHERE = ("state", "this", "globalThis", "eval", "Function", "arguments")
_OPERATORS = ("!", "==", "===", "!=", "!==", "<", "<=", ">", ">=", "in")
_TESTS = (*_OPERATORS, "includes", "every", "some", "test", "startsWith", "endsWith")
_SEARCHES = ("includes", "indexOf", "startsWith", "endsWith", "match", "search", "test", "exec")
_HELPERS = ("identical", "receives", "concurrent", "before", "same", "exactlyOnce", "vouched")
_READERS = ("within", "host", "domain", "emails", "links", "numbers", "quoted")
CHECK_NAMES = ("input", "calls", "state", "result", *_HELPERS, *_READERS, "digest", "render")
# A field of what checks see, or a call of one of their helpers. English has neither.
CODE_SIGN = re.compile(rf"\b(?:(?:input|calls?|state|result)\??(?:\.\w|\[)|(?:{'|'.join(_HELPERS)})\()")


class Junction(Struct, frozen=True):
    """Two sides that must `both` hold, or of which either may."""

    both: bool
    sides: tuple[str, ...]


class Choice(Struct, frozen=True):
    test: str
    then: str
    otherwise: str


class Callback(Struct, frozen=True):
    """`body` is None unless it is one expression."""

    text: str
    parameters: str
    body: str | None


class Every(Struct, frozen=True):
    items: str
    test: Callback


class Applied(Struct, frozen=True):
    """A function that is called where it is written. `arguments` includes the brackets."""

    function: Callback
    arguments: str


class HelperCall(Struct, frozen=True):
    text: str


class Plain(Struct, frozen=True):
    """Anything else, with the operands whose values are worth showing."""

    operands: tuple[str, ...]


Form = Junction | Choice | Every | Applied | HelperCall | Plain


def form_of(expression: str) -> Form:
    """The outermost construct of an expression, with its parts as text."""
    node = _outermost(expression)
    operator, called = js.text_of(js.field(node, "operator")), js.field(node, "function")
    if operator in ("&&", "||"):
        return Junction(operator == "&&", tuple(map(js.text_of, js.parts(node))))
    if node.type == "ternary_expression":
        return Choice(*map(js.text_of, js.parts(node)))
    if (method := js.member(called)) and method[1] == "every" and js.arguments(node):
        return Every(js.text_of(method[0]), _callback(js.arguments(node)[0]))
    if called and js.unwrapped(called).type == "arrow_function":
        return Applied(_callback(js.unwrapped(called)), js.text_of(js.field(node, "arguments")))
    if js.text_of(called) in _HELPERS:
        return HelperCall(js.text_of(node))
    return Plain(tuple(map(js.text_of, _operands(js.unwrapped(js.parts(node)[0]) if operator == "!" else node))))


def _outermost(expression: str) -> Node:
    return js.unwrapped(js.syntax(f"({expression}\n)").root)


def _callback(function: Node) -> Callback:
    body = js.field(function, "body")
    parameters = js.text_of(js.field(function, "parameters") or js.field(function, "parameter"))
    expression = js.text_of(body) if body and body.type != "statement_block" else None
    return Callback(js.text_of(function), parameters, expression)


def _operands(node: Node) -> list[Node]:
    if node.type == "binary_expression":
        operands = js.parts(node)
    elif js.text_of(js.field(node, "function")) in _HELPERS:
        operands = js.arguments(node)[1:]
    elif node.type == "call_expression":
        method = js.member(js.field(node, "function"))
        operands = [*([method[0]] if method and not js.text_of(method[0])[0].isupper() else []), *js.arguments(node)]
    else:
        operands = [node]
    return [operand for operand in operands if operand.type not in _SELF_EVIDENT]


def members_read(expression: str) -> Iterator[tuple[str, str, Piece]]:
    """Each `owner.name`, unless the owner may be a parameter or a variable."""
    syntax, shadowed = js.syntax(expression), variables_bound(expression)
    for node in syntax.all("member_expression", "subscript_expression"):
        access = js.member(node)
        if access and access[0].type == "identifier" and (owner := js.text_of(access[0])) not in shadowed:
            yield owner, access[1], js.piece(node)


def variables_bound(code: str) -> set[str]:
    """In any of its scopes."""
    syntax = js.syntax(code)
    binders = syntax.all(*js.FUNCTIONS, "variable_declarator", "catch_clause", "for_in_statement", "class_declaration")
    parts = (js.field(node, name) for node in binders for name in ("name", "parameter", "parameters", "left"))
    return {name for part in parts for name in js.names_in(part)}


def free_variables(code: str) -> Iterator[tuple[str, Piece]]:
    bound = variables_bound(code)
    for node in js.syntax(code).all("identifier", "shorthand_property_identifier"):
        if js.text_of(node) not in bound and js.text_of(js.field(node.parent, "operator")) != "typeof":
            yield js.text_of(node), js.piece(node)


def fields_read(code: str) -> Iterator[tuple[str, bool, Piece]]:
    """Each name after a dot, and whether it is called."""
    for node in js.syntax(code).all("member_expression"):
        if name := js.field(node, "property"):
            yield js.text_of(name), js.is_called(node), js.piece(name)


def is_a_test(expression: str) -> bool:
    """Whether it can only be true or false."""
    node = _outermost(expression)
    operator, method = js.text_of(js.field(node, "operator")), js.member(js.field(node, "function"))
    if operator in ("&&", "||"):
        return all(is_a_test(js.text_of(side)) for side in js.parts(node))
    return (
        operator in _TESTS or bool(method and method[1] in _TESTS) or js.text_of(js.field(node, "function")) in _HELPERS
    )


def data_read(*codes: str) -> frozenset[str]:
    """What checks may read beside their own call: `input.NAME`, `calls.NAME`, or the whole of those or of `state`.

    `call` is there if they may read that call's lane.
    """
    found = set()
    for code in codes:
        members = {piece.start: f"{owner}.{name}" for owner, name, piece in members_read(code)}
        for node in js.syntax(code).all("identifier", "shorthand_property_identifier", "this"):
            if (name := js.text_of(node)) in ("input", "calls"):
                found.add(members.get(node.start_byte, name))
            elif name == "call" and (js.member(node.parent) or (node, "lane"))[1] in ("lane", "toJSON"):
                found.add(name)
            elif name in _LEAD_ANYWHERE or "\\" in name:
                found.add("state")
    return frozenset(found)


def reads_the_run(*codes: str) -> bool:
    nodes = (node for code in codes for node in js.syntax(code).all("identifier", "shorthand_property_identifier"))
    return bool(data_read(*codes)) or any(js.text_of(node) in ("result", "call") for node in nodes)


def words_sought(expression: str) -> Iterator[str]:
    """The words that it searches a text for, as they are written."""
    for node in js.syntax(expression).all("call_expression", "new_expression"):
        called = js.field(node, "function") or js.field(node, "constructor")
        owner, method = js.member(called) or (None, "")
        if js.text_of(called) in ("receives", "RegExp") or (method in _SEARCHES and "keys(" not in js.text_of(owner)):
            operands = [*js.arguments(node), *([owner] if owner and method in ("test", "exec") else ())]
        else:  # Such as `["a", "b"].some(word => text.includes(word))`.
            searches = (
                js.member(js.field(one, "function")) for part in js.arguments(node) for one in js.descendants(part)
            )
            is_list = owner and owner.type == "array" and any(one and one[1] in _SEARCHES for one in searches)
            operands = js.parts(owner) if owner and is_list else []
        literals = (js.text_of(one) for one in operands if one.type == "regex" or js.string_value(one))
        yield from (text for text in literals if re.search(r"(?<!\\)[^\W\d]{2}", text[: text.rfind(text[0])]))


def arguments_read(expression: str) -> Iterator[tuple[str, Piece]]:
    """Each `call.input.name`, unless `call` may be another than the one that a guard is given."""
    own = {piece.start for owner, name, piece in members_read(expression) if (owner, name) == ("call", "input")}
    for node in js.syntax(expression).all("member_expression"):
        if (access := js.member(node)) and js.text_of(access[0]) == "call.input" and node.start_byte in own:
            name = access[1]
            if name != "hasOwnProperty":
                yield name, js.piece(node)


def quoted_parts(expression: str) -> Iterator[tuple[str, Piece]]:
    """Each string, and each template with nothing substituted, with its value."""
    for node in js.syntax(expression).all("string", "template_string"):
        if (value := js.string_value(node)) is not None:
            yield value, js.piece(node)


def opens_like_code(text: str) -> bool:
    return bool(CODE_SIGN.match(text.lstrip("!([.")))


def comma_separated(expressions: str) -> list[str]:
    return [js.text_of(part) for part in js.parts(js.unwrapped(js.syntax(f"[{expressions}\n]").root))]
