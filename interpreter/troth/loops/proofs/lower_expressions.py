"""Lowering expressions and patterns. What has no case here becomes `Unsupported`."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress

from tree_sitter import Node as Syntax

from .. import syntax as js
from . import core
from .core import Node, Unknown
from .names import Names, name_of

_LINKS = ("member_expression", "subscript_expression", "call_expression")
_LOGICAL = ("&&", "||", "??")
# Through these, a loop can reach what is not its own, or change what other code does.
_FORBIDDEN_KEYS = ("stack", "constructor", "prototype", "__proto__", "caller", "arguments")
_DEEPEST = 120


def part(node: Syntax, name: str) -> Syntax:
    if found := node.child_by_field_name(name):
        return found
    raise Unknown(node, "syntax that the prover cannot read")


def has_token(node: Syntax, *tokens: str) -> bool:
    return any(child.type in tokens for child in node.children)


class ExpressionLowering(ABC):
    def __init__(self) -> None:
        self.names = Names()
        self._depth = 0

    @abstractmethod
    def lower_function(self, node: Syntax) -> Node: ...

    def lower(self, node: Syntax) -> Node:
        """A node of the type `x` is lowered by the method `_x`."""
        if (depth := self._depth) > _DEEPEST:
            raise Unknown(node, "code that nests this deeply")
        method: Callable[[Syntax], Node] | None = getattr(self, f"_{node.type}", None)
        if method is None:
            return core.Unsupported(node, f"`{node.type.replace('_', ' ')}`")
        self._depth += 1
        lowered = method(node)
        self._depth = depth
        return lowered

    def target(self, node: Syntax, *, first: bool) -> Node:
        """What a declaration, a parameter or an assignment writes to."""
        match node.type:
            case "identifier" | "shorthand_property_identifier_pattern":
                return self.write(node, first=first)
            case "assignment_pattern" | "object_assignment_pattern":
                return core.Default(node, self.target(part(node, "left"), first=first), self.lower(part(node, "right")))
            case "array_pattern" | "formal_parameters":
                return self.list_pattern(node, first=first)
            case "object_pattern":
                return self._pattern_of_object(node, first)
            case "member_expression" | "subscript_expression":
                place = self.lower(node)
                return place if isinstance(place, core.Get) else core.Unsupported(node, "a write to this")
        return core.Unsupported(node, "a write to this")

    def write(self, node: Syntax, *, first: bool) -> Node:
        variable = self.names.resolve(name := name_of(node))
        if variable is None or (variable.constant and not first):
            return core.Unsupported(node, f"a write to `{name}`, which is {'constant' if variable else 'not declared'}")
        variable.reassigned |= not first
        return core.Write(node, variable, first)

    def list_pattern(self, node: Syntax, *, first: bool) -> core.ListPattern:
        items, rest = _with_holes(node), None
        if items and items[-1] and items[-1].type == "rest_pattern":
            rest = self.target(js.parts(items.pop())[0], first=first)
        return core.ListPattern(node, [self.target(item, first=first) if item else None for item in items], rest)

    def _pattern_of_object(self, node: Syntax, first: bool) -> Node:
        targets, rest = [], None
        for entry in js.parts(node):
            if entry.type == "rest_pattern":
                rest = self.target(js.parts(entry)[0], first=first)
                continue
            key = self.key(js.field(entry, "key") or js.field(entry, "left") or entry)
            if not (isinstance(key, core.Constant) and isinstance(key.value, str)):
                return key if isinstance(key, core.Unsupported) else core.Unsupported(entry, "such a key in a pattern")
            targets.append((key.value, self.target(js.field(entry, "value") or entry, first=first)))
        return core.ObjectPattern(node, targets, rest)

    def noting_deletes(self, loop: Node, items: Syntax, item: Syntax, body: Syntax) -> Node:
        """Adds what is known after a loop over a list, if all that it does is `delete item.field`."""
        statements = map(js.unwrapped, js.parts(body) if body.type == "statement_block" else [body])
        deleted = [js.member(js.field(one, "argument")) if has_token(one, "delete") else None for one in statements]
        names = [one[1] for one in deleted if one and js.text_of(one[0]) == js.text_of(item)]
        if names and len(names) == len(deleted) and items.type == item.type == "identifier":
            return core.Block(loop.at, [loop, core.DeletedFromEach(loop.at, self.lower(items), names)])
        return loop

    def key(self, node: Syntax) -> Node:
        if node.type == "computed_property_name":
            node = js.parts(node)[0]
        key = core.Constant(node, name_of(node)) if "property_identifier" in node.type else self.lower(node)
        if node.type == "private_property_identifier":
            return core.Unsupported(node, "a private field")
        if isinstance(key, core.Constant) and key.value in _FORBIDDEN_KEYS:
            return core.Unsupported(node, f"`.{key.value}`")
        return key

    def _identifier(self, node: Syntax) -> Node:
        if variable := self.names.resolve(name := name_of(node)):
            return core.Read(node, variable)
        return core.Undefined(node) if name == "undefined" else core.Global(node, name)

    _undefined = _shorthand_property_identifier = _this = _identifier

    def _number(self, node: Syntax) -> Node:
        with suppress(ValueError, OverflowError):
            if not re.match(r"0\d", text := js.text_of(node)):
                return core.Constant(node, float(int(text, 0) if re.match(r"0[xXoObB]", text) else text))
        return core.Unsupported(node, "this kind of number")

    def _string(self, node: Syntax) -> Node:
        if substitutions := [child for child in node.named_children if child.type == "template_substitution"]:
            return core.Operation(node, "text", [self.lower(js.parts(one)[0]) for one in substitutions])
        return core.Constant(node, js.string_value(node))

    _template_string = _string

    def _true(self, node: Syntax) -> Node:
        return core.Constant(node, {"true": True, "false": False, "null": None}[node.type])

    _false = _null = _true

    def _regex(self, node: Syntax) -> Node:
        return core.Regex(node, js.text_of(js.field(node, "flags")))

    def _parenthesized_expression(self, node: Syntax) -> Node:
        return self.lower(js.parts(node)[0])

    _expression_statement = _else_clause = _parenthesized_expression

    def _sequence_expression(self, node: Syntax) -> Node:
        return core.Block(node, [*map(self.lower, js.parts(node))])

    def _spread_element(self, node: Syntax) -> Node:
        return core.Spread(node, self.lower(js.parts(node)[0]))

    def _array(self, node: Syntax) -> Node:
        hole = core.Unsupported(node, "a list with a hole")
        return core.ListOf(node, [self.lower(item) if item else hole for item in _with_holes(node)])

    def _object(self, node: Syntax) -> Node:
        entries: list[tuple[Node | None, Node]] = []
        for entry in js.parts(node):
            if entry.type == "spread_element":
                entries.append((None, self.lower(js.parts(entry)[0])))
            elif entry.type == "method_definition":
                entries.append((self.key(part(entry, "name")), self.lower_function(entry)))
            else:
                key, value = js.field(entry, "key") or entry, js.field(entry, "value") or entry
                entries.append((self.key(key), self.lower(value)))
        return core.ObjectOf(node, entries)

    def _await_expression(self, node: Syntax) -> Node:
        if not self.names.function.is_async:
            return core.Unsupported(node, "`await` outside an async function")
        return core.Await(node, self.lower(js.parts(node)[0]))

    def _ternary_expression(self, node: Syntax) -> Node:
        return core.Choice(
            node, *(self.lower(part(node, name)) for name in ("condition", "consequence", "alternative"))
        )

    def _unary_expression(self, node: Syntax) -> Node:
        operator, operand = part(node, "operator").type, self.lower(part(node, "argument"))
        if operator != "delete":
            return core.Operation(node, operator, [operand])
        if isinstance(operand, core.Get):
            return core.Delete(node, operand.subject, operand.key)
        return core.Unsupported(node, "this `delete`")

    def _binary_expression(self, node: Syntax) -> Node:
        operator = part(node, "operator").type
        left, right = self.lower(part(node, "left")), self.lower(part(node, "right"))
        if operator in _LOGICAL:
            return core.Logical(node, operator, left, right)
        return core.Operation(node, operator, [left, right])

    def _assignment_expression(self, node: Syntax) -> Node:
        return core.Assign(node, self.target(part(node, "left"), first=False), self.lower(part(node, "right")))

    def _augmented_assignment_expression(self, node: Syntax) -> Node:
        return self._modifying(
            node, part(node, "left"), part(node, "operator").type[:-1], self.lower(part(node, "right"))
        )

    def _update_expression(self, node: Syntax) -> Node:
        """Before or after, its value is some number with the same labels."""
        return self._modifying(node, part(node, "argument"), "-", core.Constant(node, 1))

    def _modifying(self, node: Syntax, place: Syntax, operator: str, operand: Node) -> Node:
        def change(target: Node, current: Node) -> Node:
            if operator in _LOGICAL:
                return core.Logical(node, operator, current, core.Assign(node, target, operand))
            return core.Assign(node, target, core.Operation(node, operator, [current, operand]))

        target = self.target(place, first=False)
        if isinstance(target, core.Write):
            return change(target, core.Read(place, target.variable))
        if not isinstance(target, core.Get):
            return target
        subject, key = core.Temporary(place), core.Temporary(place)
        field = core.Get(place, subject, key)
        return core.Holding(node, target.subject, subject, core.Holding(node, target.key, key, change(field, field)))

    def _new_expression(self, node: Syntax) -> Node:
        return core.New(node, self.lower(part(node, "constructor")), [*map(self.lower, js.arguments(node))])

    def _member_expression(self, node: Syntax) -> Node:
        guards: list[tuple[Node, core.Temporary]] = []
        chain = self._link(node, guards)
        for subject, held in reversed(guards):
            chain = core.Optional(node, subject, held, chain)
        start = node
        while start.type in _LINKS and not self._is_await(start):
            start = part(start, "function" if start.type == "call_expression" else "object")
        return core.Await(node, chain) if self._is_await(start) else chain

    _subscript_expression = _call_expression = _member_expression

    def _is_await(self, node: Syntax) -> bool:
        """The parser takes `await (a).b` to begin with a call."""
        calls = js.text_of(js.field(node, "function")) == "await" and len(js.arguments(node)) == 1
        return calls and self.names.function.is_async

    def _link(self, node: Syntax, guards: list[tuple[Node, core.Temporary]]) -> Node:
        if self._is_await(node):
            return self.lower(js.arguments(node)[0])
        calls = node.type == "call_expression"
        inner = part(node, "function" if calls else "object")
        subject = self._link(inner, guards) if inner.type in _LINKS else self.lower(inner)
        if has_token(node, "optional_chain", "?."):
            if calls and isinstance(subject, core.Get):
                return core.Unsupported(node, "an optional call of a method")
            held = core.Temporary(inner)
            guards.append((subject, held))
            subject = held
        if calls:
            if part(node, "arguments").type != "arguments":
                return core.Unsupported(node, "a tagged template")
            call = core.Call(node, subject, [*map(self.lower, js.arguments(node))])
            if (method := js.member(inner)) and method[1] == "forEach" and len(given := js.arguments(node)) == 1:
                is_plain = (
                    given[0].type == "arrow_function"
                    and len(js.parameters(given[0])) == 1
                    and not has_token(given[0], "async")
                )
                return (
                    self.noting_deletes(call, method[0], js.parameters(given[0])[0], part(given[0], "body"))
                    if is_plain
                    else call
                )
            return _as_clone(call)
        key = self.key(js.field(node, "property") or part(node, "index"))
        if isinstance(subject, core.Global) and (subject.name[0].isupper() or subject.name == "console"):
            if not isinstance(key, core.Constant):
                return core.Unsupported(node, f"a computed part of `{subject.name}`")
            return core.Global(node, f"{subject.name}.{key.value}")
        return core.Get(node, subject, key)


def _as_clone(call: core.Call) -> core.Call:
    """`JSON.parse(JSON.stringify(value))` is one step, so that the value's fields stay apart."""
    value = _given_to("JSON.stringify", _given_to("JSON.parse", call))
    return core.Call(call.at, core.Global(call.at, core.CLONE), [value]) if value else call


def _given_to(function: str, call: Node | None) -> Node | None:
    """The one argument, if this is a call of that built-in."""
    if type(call) is core.Call and isinstance(call.callee, core.Global) and call.callee.name == function:
        return call.arguments[0] if len(call.arguments) == 1 and type(call.arguments[0]) is not core.Spread else None
    return None


def _with_holes(node: Syntax) -> list[Syntax | None]:
    items: list[Syntax | None] = []
    after_item = False
    for child in node.children:
        if child.type == "," and not after_item:
            items.append(None)
        elif child.is_named and child.type != "comment":
            items.append(child)
        after_item = after_item if child.type == "comment" else child.is_named
    return items
